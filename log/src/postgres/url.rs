//! Parses a connection URL into settings.
//!
//! libpq's URLs differ from RFC 3986: they can list several hosts, and `+` and `#` are literal.
//! Errors never quote a value, since an unescaped password can end up in any part.

use percent_encoding::percent_decode_str;

use super::libpq::is_known;

const UNCLEAR: &str =
    "the URL is unclear; inside a name or password write @ / ? & % as %40 %2F %3F %26 %25";

pub(super) struct Url {
    /// Of two with one name, the later counts.
    pub(super) settings: Vec<(String, String)>,
    /// The user, hosts and database, as they were written.
    shown: String,
}

/// A URL without its password and parameters, fit for a message or a log.
pub fn without_secrets(url: &str) -> String {
    let (scheme, _) = url.split_once("://").unwrap_or_default();
    format!("{scheme}://{}", Url::parse(url).map_or_else(|_| "…".to_owned(), |url| url.shown))
}

impl Url {
    pub(super) fn parse(url: &str) -> Result<Self, String> {
        let Some(("postgres" | "postgresql", rest)) = url.split_once("://") else {
            return Err("a database's URL begins with postgres://".into());
        };
        let (login, rest) = match rest.split_once('@') {
            Some((login, rest)) if !login.contains('/') => (Some(login), rest),
            _ => (None, rest),
        };
        let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
        let after_mark = login.and_then(|login| login.split_once('?')).unwrap_or_default().1;
        let mut pairs = after_mark.split('&').filter_map(|pair| pair.split_once('='));
        let is_query = pairs.any(|(name, _)| is_known(name));
        if is_query || location.contains('@') || location.contains("password=") {
            return Err(UNCLEAR.into());
        }
        let (user, password) =
            login.map(|login| login.split_once(':').unwrap_or((login, ""))).unwrap_or_default();
        let (servers, database) = location.split_once('/').unwrap_or((location, ""));
        let servers = servers.split(',').map(host_and_port).collect::<Option<Vec<_>>>();
        let (hosts, ports): (Vec<_>, Vec<_>) = servers.ok_or(UNCLEAR)?.into_iter().unzip();
        let mut settings = Vec::new();
        for (name, value) in [
            ("user", user),
            ("password", password),
            ("host", &hosts.join(",")),
            ("port", &ports.join(",")),
            ("dbname", database),
        ] {
            if !value.is_empty() {
                settings.push((name.to_owned(), decode(value)?));
            }
        }
        let may_quote = !query.contains('@') && !query.contains("password=");
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').ok_or(UNCLEAR)?;
            let (name, value) = (decode(name)?, decode(value)?);
            settings.push(match (name.as_str(), value.as_str()) {
                ("ssl", "true") | ("requiressl", "1") => ("sslmode".into(), "require".into()),
                ("requiressl", "0") => ("sslmode".into(), "prefer".into()),
                ("keepalives_retries", _) => ("keepalives_count".into(), value),
                _ if is_known(&name) => (name, value),
                _ if may_quote => return Err(format!("there is no setting {name}")),
                _ => return Err("one of the URL's parameters is unknown".into()),
            });
        }
        let at = if login.is_some() { "@" } else { "" };
        Ok(Self { settings, shown: format!("{user}{at}{location}") })
    }
}

fn host_and_port(server: &str) -> Option<(&str, &str)> {
    let (host, port) = match server.strip_prefix('[') {
        Some(rest) => rest.strip_suffix(']').map(|host| (host, "")).or(rest.split_once("]:"))?,
        None => server.split_once(':').unwrap_or((server, "")),
    };
    port.bytes().all(|byte| byte.is_ascii_digit()).then_some((host, port))
}

fn decode(text: &str) -> Result<String, &'static str> {
    let decoded = percent_decode_str(text).decode_utf8().ok().filter(|text| !text.contains('\0'));
    decoded.map(String::from).ok_or("the URL has an escape that is %00, or is not UTF-8")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_is_a_setting() {
        for (url, expected) in [
            ("postgresql://", ""),
            ("postgres://u:p%40+#?@h:1/d", "user=u password=p@+#? host=h port=1 dbname=d"),
            ("postgres://[::1]:1,[::2],h:3", "host=::1,::2,h port=1,,3"),
            ("postgres://%2Frun/d?user=me@corp", "host=/run dbname=d user=me@corp"),
            ("postgres://:1?ssl=true&options=-c%20a%3Db", "port=1 sslmode=require options=-c a=b"),
        ] {
            let settings = Url::parse(url).unwrap().settings;
            let pairs: Vec<_> = settings.iter().map(|(name, is)| format!("{name}={is}")).collect();
            assert_eq!(pairs.join(" "), expected);
        }
    }

    #[test]
    fn what_is_shown_has_no_password() {
        for (url, shown) in [
            ("postgres://u:secret@h:1/d?pool=2", "postgres://u@h:1/d"),
            ("postgres://h/d?user=me@corp&password=secret", "postgres://h/d"),
            ("postgres://h/d?password=sec@ret", "postgres://h/d"),
            ("postgres://h?password=sec@ret", "postgres://…"),
            ("postgres://u:12/secret@h/d", "postgres://…"),
            ("postgres://h?ssl=true&password=sec@ret", "postgres://…"),
            ("postgres://h/d&password=secret", "postgres://…"),
            ("postgres://u:secret", "postgres://…"),
        ] {
            assert_eq!(without_secrets(url), shown);
        }
    }
}
