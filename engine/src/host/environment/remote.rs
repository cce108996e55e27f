//! A repository's URL, taken apart so that git gets its credentials without storing them.

use percent_encoding::percent_decode_str;

pub(super) const USERNAME: &str = "TURNSEAL_GIT_USERNAME";
pub(super) const PASSWORD: &str = "TURNSEAL_GIT_PASSWORD";

/// A URL in the form `scheme://userinfo@host/path`, split at the end of its userinfo.
struct Parts<'a> {
    scheme: &'a str,
    userinfo: &'a str,
    /// The host, port and path.
    rest: &'a str,
}

impl<'a> Parts<'a> {
    fn of(url: &'a str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://")?;
        let authority = rest.split('/').next()?;
        let at = authority.rfind('@')?;
        Some(Self { scheme, userinfo: &rest[..at], rest: &rest[at + 1..] })
    }

    /// Over HTTP a user name alone can be a token. Over SSH it names an account.
    fn takes_credentials(&self) -> bool {
        ["http", "https", "ftp", "ftps"].iter().any(|known| self.scheme.eq_ignore_ascii_case(known))
    }
}

/// The user name and password in a URL.
pub(super) struct Credentials {
    /// The scheme, host and port. No other site may be sent the credentials.
    pub(super) site: String,
    pub(super) username: String,
    /// Empty if the URL has none.
    pub(super) password: String,
}

impl Credentials {
    pub(super) fn of(url: &str) -> Option<Self> {
        let Parts { scheme, userinfo, rest } = Parts::of(url).filter(Parts::takes_credentials)?;
        let (username, password) = userinfo.split_once(':').unwrap_or((userinfo, ""));
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        Some(Self {
            site: format!("{scheme}://{}", host(rest)),
            username: decoded(username),
            password: decoded(password),
        })
    }

    /// git's credential protocol cannot quote control characters.
    pub(super) fn has_control_characters(&self) -> bool {
        self.username.chars().chain(self.password.chars()).any(char::is_control)
    }

    /// The setting for a credential helper that answers from the environment, and stores nothing.
    pub(super) fn helper(&self) -> String {
        let answer = format!(r#"printf 'username=%s\npassword=%s\n' "${USERNAME}" "${PASSWORD}""#);
        format!(r#"credential.{}.helper=!f() {{ test "$1" != get || {answer}; }}; f"#, self.site)
    }
}

fn host(place: &str) -> &str {
    place.split('/').next().unwrap_or(place)
}

pub(super) fn without_credentials(url: &str) -> String {
    // git puts its own path after the URL, so a query can only be a token that it cannot use.
    let url = if url.starts_with("http") { url.split('?').next().unwrap_or(url) } else { url };
    match Parts::of(url) {
        None => url.to_owned(),
        Some(parts) if parts.takes_credentials() => format!("{}://{}", parts.scheme, parts.rest),
        Some(Parts { scheme, userinfo, rest }) => {
            format!("{scheme}://{}@{rest}", userinfo.split(':').next().unwrap_or(userinfo))
        }
    }
}

/// Whether a `/` in a password has cut the URL short, so that its credentials cannot be told apart.
pub(super) fn has_unencoded_password(url: &str) -> bool {
    let Some((_, rest)) = url.split_once("://") else { return false };
    let authority = host(rest);
    let port = authority.rsplit(']').next().and_then(|tail| tail.split_once(':'));
    !authority.contains('@')
        && rest.contains('@')
        && port.is_some_and(|(_, port)| port.parse::<u16>().is_err())
}

/// A URL without its scheme and credentials, which may change from one run to the next.
pub(super) fn place(url: &str) -> &str {
    let url = url.trim().trim_end_matches('/').trim_end_matches(".git");
    match Parts::of(url) {
        Some(parts) => parts.rest,
        None => url.split_once("://").map_or(url, |(_, rest)| rest),
    }
}

/// `text` with the credentials taken out of every URL that has the same host as `url`.
pub(super) fn scrub(text: &str, url: &str) -> String {
    let own_host = host(place(url));
    let scrub_word = |word: &str| {
        let Some(separator) = word.find("://") else { return word.to_owned() };
        let lead = word[..separator].trim_end_matches(|c: char| c.is_ascii_alphabetic());
        let found = &word[lead.len()..];
        match host(place(found)).eq_ignore_ascii_case(own_host) {
            true => format!("{lead}{}", without_credentials(found)),
            false => word.to_owned(),
        }
    };
    text.split_inclusive(char::is_whitespace).map(scrub_word).collect()
}

/// `message` without the secret of `url`, which a server may have repeated.
pub(super) fn conceal(message: &str, url: &str) -> String {
    let mut message = scrub(message, url);
    if let Some(Credentials { username, password, .. }) = Credentials::of(url) {
        // A token stands as the password, or as the user name beside none or a fixed one.
        let is_token = password.is_empty() || password == "x-oauth-basic";
        let secret = if is_token { username } else { password };
        if !secret.is_empty() {
            message = message.replace(&secret, "***");
        }
    }
    message
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_token_is_the_same_origin() {
        assert_eq!(
            place("https://x:old@example.com/o/a.git\n"),
            place("https://x:new@example.com/o/a")
        );
        assert_ne!(place("https://example.com/o@1/a"), place("https://example.com/p@1/a"));
    }

    #[test]
    fn only_credentials_leave_a_url() {
        for (url, clean) in [
            ("https://x:p%40ss@example.com:8/o/a", "https://example.com:8/o/a"),
            ("https://token@example.com/o/a@1", "https://example.com/o/a@1"),
            ("ssh://git:secret@example.com/o/a", "ssh://git@example.com/o/a"),
            ("git@example.com:o/a", "git@example.com:o/a"),
        ] {
            assert_eq!(without_credentials(url), clean);
            assert!(!has_unencoded_password(url));
        }
        assert!(has_unencoded_password("https://x:half/half@example.com/o/a"));
    }

    #[test]
    fn urls_of_other_hosts_are_not_scrubbed() {
        let text = "\turl = \"https://x:old@a.example/o/b\"\n\turl = https://me@b.example/c\n";
        assert_eq!(scrub(text, "https://x:new@a.example/o/a"), text.replace("x:old@", ""));
    }
}
