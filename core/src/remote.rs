//! Removes credentials from the address of a git remote.

/// `url` without the parts that can hold a password or a token: its user, query and fragment.
///
/// The plain user of `git@host:path` stays.
pub fn without_credentials(url: &str) -> String {
    let url = url.trim();
    let Some((scheme, rest)) = url.split_once("://") else {
        let with_password = url.rsplit_once('@').filter(|(user, _)| user.contains(':'));
        let is_address = |rest: &&str| rest.contains(':');
        return with_password.map(|(_, rest)| rest).filter(is_address).unwrap_or(url).to_owned();
    };
    // A password that was not encoded can hold a slash, so an `@` in the path may be its end.
    let authority = rest.split('/').next().unwrap_or(rest);
    let is_host = authority.rsplit_once(':').is_none_or(|(_, port)| port.parse::<u16>().is_ok());
    let within = if is_host || authority.contains('@') { authority } else { rest };
    let rest = within.rfind('@').map_or(rest, |at| &rest[at + 1..]);
    format!("{scheme}://{}", rest.split(['?', '#']).next().unwrap_or(rest))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_names_the_repository_stays() {
        for (url, left) in [
            ("https://ann:pw@example.com/a/b.git", "https://example.com/a/b.git"),
            ("https://token@example.com:8443/a/b", "https://example.com:8443/a/b"),
            ("https://ann:p/w@x@example.com/a", "https://example.com/a"),
            ("https://example.com/a@1/b?token=t", "https://example.com/a@1/b"),
            ("ann:pw@example.com:a/b", "example.com:a/b"),
            ("git@example.com:a/b.git", "git@example.com:a/b.git"),
            (r"C:\work\a@b", r"C:\work\a@b"),
        ] {
            assert_eq!(super::without_credentials(url), left);
        }
    }
}
