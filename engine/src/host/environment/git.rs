//! Bringing a checkout up to date. Each step can be repeated, so a killed run can be retried.

use turnseal_core::path;

use super::remote;
use super::remote::{Credentials, place};
use super::workspace::RepositorySpec;
use crate::host::sandbox::{Ran, Sandbox};
use crate::{Error, Result};

/// Lists the files of a repository, and of its submodules, in which git has noted a URL with an `@`.
const FIND_URLS: &str = r#"find "$0" -name objects -prune -o -type f \
    '(' -name 'config*' -o -name FETCH_HEAD -o -path "$0*/logs/*" ')' \
    -exec grep -l '://[^/ ]*@' {} +"#;

/// Removes the locks that a killed git has left. Git holds these for moments, so one that outlasts
/// the wait has no owner. The index's is left alone: `git commit` holds it while its editor is open.
const REMOVE_STALE_LOCKS: &str = r#"cd -- "$0/.git" 2>/dev/null || exit 0
    set -f
    locks=$(find config.lock HEAD.lock packed-refs.lock refs -type f -name '*.lock' 2>/dev/null)
    [ -z "$locks" ] || { sleep 2; rm -f -- $locks; }"#;

struct Git<'a> {
    sandbox: &'a dyn Sandbox,
    repository: &'a RepositorySpec,
    dir: &'a str,
    credentials: Option<Credentials>,
    /// Whether the user's own credential helpers supply the password.
    asks_helpers: bool,
}

/// Fetches the repository into `dir` and switches to its branch, keeping any work that is there.
/// If it names no branch, the `recorded` one is used. Returns the branch and the default branch.
pub(super) async fn check_out(
    sandbox: &dyn Sandbox,
    repository: &RepositorySpec,
    dir: &str,
    recorded: Option<&String>,
) -> Result<(String, String)> {
    let credentials = Credentials::of(&repository.url);
    let mut git = Git { sandbox, repository, dir, credentials, asks_helpers: false };
    if remote::has_unencoded_password(&repository.url)
        || git.credentials.as_ref().is_some_and(Credentials::has_control_characters)
    {
        let cause = "the credentials in its URL hold a control character or an unencoded `/`";
        return Err(git.failed("fetch", cause.to_owned()));
    }
    let cleared = sandbox.run(&["sh", "-c", REMOVE_STALE_LOCKS, dir], None).await;
    cleared.map_err(|cause| git.failed("create", cause.to_string()))?;
    git.checked("create", git.run_in(None, &["init", "--quiet", "--", dir]).await?)?;
    let origin = git.run(&["config", "--get", "remote.origin.url"]).await?.stdout;
    if place(&origin) != place(&repository.url)
        && git.run(&["show-ref", "--quiet"]).await?.succeeded()
    {
        return Err(
            git.failed("check out", format!("{dir} holds a repository with another origin"))
        );
    }
    git.remove_stored_credentials().await?;
    let url = remote::without_credentials(&repository.url);
    git.must("configure", &["config", "--", "remote.origin.url", &url]).await?;
    git.must(
        "configure",
        &["config", "--replace-all", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*"],
    )
    .await?;
    git.fetch().await?;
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
        // The merge fails, and changes nothing, if local commits or edits are in the way.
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

impl Git<'_> {
    /// Fetches from the origin. A user name without a password is first tried as a token, and then
    /// as an account whose password the user's credential helpers have.
    async fn fetch(&mut self) -> Result<()> {
        const FETCH: &[&str] = &["fetch", "--quiet", "origin"];
        let fetched = self.must("fetch", FETCH).await.map(drop);
        let lacks_password = self.credentials.as_ref().is_some_and(|c| c.password.is_empty());
        if fetched.is_err() && lacks_password {
            self.asks_helpers = true;
            if self.run(FETCH).await?.succeeded() {
                return Ok(());
            }
        }
        fetched
    }

    /// Cleans a checkout that was cloned with credentials in its URL.
    async fn remove_stored_credentials(&self) -> Result<()> {
        const VERB: &str = "remove credentials from";
        let failed = |cause: std::io::Error| self.failed(VERB, cause.to_string());
        let folder = self.must(VERB, &["rev-parse", "--git-common-dir"]).await?;
        let folder = match folder.trim_end_matches('\n') {
            folder if path::is_absolute(folder) => folder.to_owned(),
            folder => format!("{}/{folder}", self.dir),
        };
        let found = self.sandbox.run(&["sh", "-c", FIND_URLS, &folder], None).await;
        for file in found.map_err(failed)?.stdout.lines() {
            let text = self.sandbox.read(file).await.map_err(failed)?;
            let clean = remote::scrub(&text, &self.repository.url);
            if clean != text {
                self.sandbox.write(file, &clean).await.map_err(failed)?;
            }
        }
        Ok(())
    }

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
        let (mut options, mut secrets) = (Vec::new(), Vec::new());
        if let Some(credentials) = &self.credentials {
            secrets.push((remote::USERNAME, credentials.username.as_str()));
            secrets.push((remote::PASSWORD, credentials.password.as_str()));
            if self.asks_helpers {
                let site = &credentials.site;
                options
                    .push(format!("--config-env=credential.{site}.username={}", remote::USERNAME));
            } else {
                // The empty value drops the user's helpers, which would store what ours answers.
                options.extend(["-c", "credential.helper=", "-c"].map(String::from));
                options.push(credentials.helper());
            }
        }
        let mut argv = vec!["git", "-c", "protocol.ext.allow=never"];
        argv.extend(options.iter().map(String::as_str));
        argv.extend(args);
        let ran = self.sandbox.run_with_secrets(&argv, cwd, &secrets).await;
        ran.map_err(|cause| self.failed("run git for", cause.to_string()))
    }

    fn checked(&self, verb: &str, ran: Ran) -> Result<String> {
        if ran.succeeded() { Ok(ran.stdout) } else { Err(self.failed(verb, ran.complaint())) }
    }

    fn failed(&self, verb: &str, cause: String) -> Error {
        let RepositorySpec { slug, url, .. } = self.repository;
        Error::Sandbox { action: format!("{verb} {slug}"), cause: remote::conceal(&cause, url) }
    }
}
