//! One name for all spellings of a git remote, such as `example.com/team/app`.

use turnseal_core::path;
use turnseal_core::remote::without_credentials;

/// Hosts that are known to ignore the letter case of a repository's path.
const CASELESS: [&str; 4] = ["github.com", "gitlab.com", "bitbucket.org", "dev.azure.com"];

/// The name of a URL, of `user@host:path`, or of an absolute path.
pub(crate) fn name(url: &str) -> Option<String> {
    let url = without_credentials(url);
    let url = url.strip_prefix("file://").unwrap_or(&url).trim_end_matches(['/', '\\']);
    let url = url.strip_suffix(".git").unwrap_or(url);
    if path::is_absolute(url) {
        return Some(path::resolve("", url));
    }
    let (host, rest) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/')?,
        None => url.split_once(':').filter(|(host, _)| !host.contains('/'))?,
    };
    let host = host.rsplit('@').next()?.to_ascii_lowercase();
    // SSH and HTTPS reach one repository on different ports, and at some hosts by different names.
    let with_port = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let host = with_port.map_or(&*host, |(host, _)| host);
    let main = ["www.", "ssh.", "altssh."].iter().find_map(|door| host.strip_prefix(door));
    let host = main.filter(|main| CASELESS.contains(main)).unwrap_or(host);
    let rest = match (host, &Vec::from_iter(path::parts(rest))[..]) {
        (_, []) => return None,
        ("dev.azure.com", ["v3", team, project, name] | [team, project, "_git", name]) => {
            format!("{team}/{project}/{name}")
        }
        (_, parts) => parts.join("/"),
    };
    Some(format!("{host}/{}", if CASELESS.contains(&host) { rest.to_lowercase() } else { rest }))
}

/// A test for whether a remote's name matches `typed`: a URL, a host and owner, or a suffix.
pub(crate) fn test(typed: &str) -> impl Fn(&str) -> bool + use<> {
    let whole = name(typed).or_else(|| name(&format!("https://{typed}")));
    let end = format!("/{}", typed.strip_suffix(".git").unwrap_or(typed).to_lowercase());
    move |name| {
        whole.as_ref().is_some_and(|whole| path::below(whole, name).is_some())
            || !path::is_absolute(name) && name.to_lowercase().ends_with(&end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_has_one_name() {
        for (one, all) in [
            ("example.com/Al/app", "git@example.com:Al/app.git https://Example.COM/Al/app/"),
            ("example.com/Al/app", "ssh://git@example.com:2222/Al/app example.com:/Al/app.git/"),
            ("example.com/Al/app", "https://al:word@example.com/Al/app.git?key=word"),
            (
                "github.com/al/app",
                "ssh://git@ssh.github.com:443/Al/App.git git://github.com/al/app",
            ),
            ("dev.azure.com/al/p/app", "git@ssh.dev.azure.com:v3/al/p/app"),
            ("dev.azure.com/al/p/app", "https://al@dev.azure.com/al/p/_git/app"),
            ("/srv/app", "/srv/app.git file:///srv/app/.git"),
        ] {
            all.split(' ').for_each(|url| assert_eq!(name(url).as_deref(), Some(one), "{url}"));
        }
        for url in ["", "../app", "https://example.com/", "a/b:c"] {
            assert_eq!(name(url), None, "{url}");
        }
    }
}
