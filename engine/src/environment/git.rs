//! Bringing a checkout up to date. Each step can be repeated, so a killed run leaves nothing in the way.

use super::{Ran, RepositorySpec, Sandbox};
use crate::{Error, Result};

struct Git<'a> {
    sandbox: &'a dyn Sandbox,
    repository: &'a RepositorySpec,
    dir: &'a str,
}

/// Fetches the repository into `dir` and switches to its branch, keeping any work that is there.
/// Without one of its own, it stays on the `recorded` branch. Returns that branch and the default one.
pub(super) async fn check_out(
    sandbox: &dyn Sandbox,
    repository: &RepositorySpec,
    dir: &str,
    recorded: Option<&String>,
) -> Result<(String, String)> {
    let git = Git { sandbox, repository, dir };
    git.checked("create", git.run_in(None, &["init", "--quiet", "--", dir]).await?)?;
    let origin = git.run(&["config", "--get", "remote.origin.url"]).await?.stdout;
    if place(&origin) != place(&repository.url)
        && git.run(&["show-ref", "--quiet"]).await?.succeeded()
    {
        return Err(
            git.failed("check out", format!("{dir} holds a repository with another origin"))
        );
    }
    git.must("configure", &["config", "--", "remote.origin.url", &repository.url]).await?;
    git.must(
        "configure",
        &["config", "--replace-all", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*"],
    )
    .await?;
    git.must("fetch", &["fetch", "--quiet", "origin"]).await?;
    let default = match &repository.default_branch {
        Some(branch) => branch.clone(),
        None => {
            let listing = git.must("fetch", &["ls-remote", "--symref", "origin", "HEAD"]).await?;
            let head = listing
                .lines()
                .find_map(|line| line.strip_prefix("ref: refs/heads/")?.strip_suffix("\tHEAD"));
            head.ok_or_else(|| {
                git.failed("check out", "it has no default branch; name one".to_owned())
            })?
            .to_owned()
        }
    };
    let branch = repository.branch.as_ref().or(recorded).unwrap_or(&default).clone();
    if branch.starts_with('-') {
        return Err(git.failed("check out", format!("`{branch}` is not a branch name")));
    }
    let remote = format!("refs/remotes/origin/{branch}");
    if git.has(&format!("refs/heads/{branch}")).await? {
        git.must("check out", &["switch", "--quiet", &branch]).await?;
        // It fails, and changes nothing, where the branch has commits or edits of its own in the way.
        git.run(&["merge", "--quiet", "--ff-only", &remote]).await?;
    } else if git.has(&remote).await? {
        git.must("check out", &["switch", "--quiet", "--create", &branch, &remote]).await?;
    } else {
        git.must(
            "check out",
            &[
                "switch",
                "--quiet",
                "--no-track",
                "--create",
                &branch,
                &format!("refs/remotes/origin/{default}"),
            ],
        )
        .await?;
    }
    Ok((branch, default))
}

/// A URL without its scheme and credentials, which may change from one run to the next.
fn place(url: &str) -> &str {
    let url = url.trim().trim_end_matches('/').trim_end_matches(".git");
    let Some((_, rest)) = url.split_once("://") else { return url };
    let host_end = rest.find('/').unwrap_or(rest.len());
    rest[..host_end].rfind('@').map_or(rest, |at| &rest[at + 1..])
}

impl Git<'_> {
    async fn has(&self, reference: &str) -> Result<bool> {
        Ok(self.run(&["show-ref", "--verify", "--quiet", reference]).await?.succeeded())
    }

    async fn must(&self, verb: &str, args: &[&str]) -> Result<String> {
        self.checked(verb, self.run(args).await?)
    }

    async fn run(&self, args: &[&str]) -> Result<Ran> {
        self.run_in(Some(self.dir), args).await
    }

    async fn run_in(&self, cwd: Option<&str>, args: &[&str]) -> Result<Ran> {
        let argv = [&["git", "-c", "protocol.ext.allow=never"], args].concat();
        self.sandbox
            .run(&argv, cwd)
            .await
            .map_err(|cause| self.failed("run git for", cause.to_string()))
    }

    fn checked(&self, verb: &str, ran: Ran) -> Result<String> {
        if ran.succeeded() { Ok(ran.stdout) } else { Err(self.failed(verb, ran.complaint())) }
    }

    /// A URL can hold a token, so none is repeated.
    fn failed(&self, verb: &str, cause: String) -> Error {
        let RepositorySpec { slug, url, .. } = self.repository;
        let cause = if url.contains('@') { cause.replace(url, "its URL") } else { cause };
        Error::Sandbox { action: format!("{verb} {slug}"), cause }
    }
}

#[cfg(test)]
mod tests {
    use super::place;

    #[test]
    fn a_new_token_is_the_same_origin() {
        assert_eq!(
            place("https://x:old@example.com/o/a.git\n"),
            place("https://x:new@example.com/o/a")
        );
        assert_ne!(place("https://example.com/o@1/a"), place("https://example.com/p@1/a"));
    }
}
