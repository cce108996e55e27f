//! Rules for secrets that are recognised by the text around them, such as a URL's password.
//!
//! In a record's own JSON, the patterns see line feeds in place of the quotes.

use super::assignment::separator;
use super::names::{CREDENTIALS, SERVICES};
use super::{Builtin, Check, Form, rule};
use crate::anchor::Anchor::{self, Name, Prefix, Quoted, Shape, Text, UserInUrl, Word};

/// A rule whose pattern ends just before a command-line argument that is a password.
const fn option(pattern: &'static str, anchors: &'static [Anchor]) -> Builtin {
    rule("password-option", pattern, Check::Argument, anchors)
}

/// The lines of a manifest's `data`, which may have line numbers.
macro_rules! entries {
    () => {
        r#"\bdata:(?<secret>(?:\r?\n[^A-Za-z\n]*[\w.-]+: ["']?[[:alnum:]+/=]{4,}["']?)+)"#
    };
}

pub(super) const RULES: &[Builtin] = &[
    rule(
        "aws-secret-key",
        r#"A[KS]IA[A-Z0-9]{16}[\s,;:|"']{1,8}(?<secret>[[:alnum:]+/]{40})(?:[^[:alnum:]+/]|$)"#,
        Check::Random,
        &[Prefix("AKIA"), Prefix("ASIA")],
    ),
    rule(
        "azure-key",
        "(?:AccountKey|SharedAccessKey)=(?<secret>[[:alnum:]+/]{40,}={0,2})",
        Check::Anywhere,
        &[Prefix("Key=")],
    ),
    rule(
        "azure-key",
        r"\bsig=(?<secret>(?:[[:alnum:]+/]|%2[BbFf]){43}(?:=|%3[Dd]))",
        Check::Anywhere,
        &[Text("sig=")],
    ),
    rule(
        "slack-webhook",
        r"hooks\.slack\.com/(?:services|workflows|triggers)/(?<secret>[[:alnum:]+/]{24,})",
        Check::Anywhere,
        &[Text(".slack.com/")],
    ),
    rule(
        "discord-webhook",
        r"discord(?:app)?\.com/api/webhooks/[0-9]+/(?<secret>[\w-]{40,})",
        Check::Anywhere,
        &[Text("/webhooks/")],
    ),
    rule(
        "teams-webhook",
        r"/IncomingWebhook/(?<secret>[[:alnum:]]{32}/[\w/-]{36,})",
        Check::Anywhere,
        &[Text("/IncomingWebhook/")],
    ),
    rule(
        "url-password",
        r#"://[^\s:/?#"'<>]*:(?<secret>[^\s/?"'<>]{3,}|[0-9]*[^\s/?"'<>0-9][^\s@"'<>]{2,80})@[A-Za-z0-9\[]"#,
        Check::InUrl,
        &[UserInUrl],
    ),
    rule("url-password", r"://(?<secret>[\w-]{20,})@[[:alnum:]]", Check::Random, &[UserInUrl]),
    rule(
        "connection-string",
        r#"(?i:server|host|source|user|user id|uid|username|database|dbname)=[^\n,()"']{1,200}?[;& ](?i:password|pwd)=(?<secret>[^\s;&"'`\\]{4,})"#,
        Check::Literal,
        &[Name("password"), Name("pwd")],
    ),
    rule(
        "connection-string",
        r#"\w:(?<secret>[^\s:"'`]{4,})@tcp\("#,
        Check::Literal,
        &[Text("@tcp(")],
    ),
    rule(
        "connection-string",
        r#"oracle:thin:\w+/(?<secret>[^\s@"']{4,})@"#,
        Check::Literal,
        &[Text(":thin:")],
    ),
    rule(
        "authorization-header",
        r"Bearer (?<secret>[\w.~+/=-]{20,})",
        Check::Random,
        &[Prefix("Bearer ")],
    ),
    rule(
        "cookie",
        r#"(?:(?i:cookie)["'\n]?: ?["'\n]?|--cookie ["']?)(?<secret>[\w.-]+=[^\s;"']*(?:; ?[\w.-]+=[^\s;"']*)*)"#,
        Check::Cookies,
        &[Name("cookie"), Text("--cookie ")],
    ),
    rule("cookie", "_session=(?<secret>[[:alnum:]]{32,})", Check::Random, &[Prefix("_session=")]),
    rule(
        "password-option",
        r#"curl (?:(?:[^\n|;]|\\\r?\n)*?\s)?(?:-[A-Za-z]*u ?|--user[ =])['"]?[^\s:'"]*:(?<secret>[^\s'"`]{4,})"#,
        Check::InUrl,
        &[Text("curl ")],
    ),
    rule(
        "password-option",
        r#"--(?:\w+-)*(?:api-key|token|secret|secret-key) ['"]?(?<secret>[^\s'"]{8,})"#,
        Check::Random,
        &[Text("-api-key "), Text("-token "), Text("-secret "), Text("-secret-key ")],
    ),
    option(
        r"(?:--(?:\w+-)*pass(?:word|wd|phrase)|--requirepass| -(?:store|key)pass)[ =]",
        &[Text("-passw"), Text("-passphrase"), Text("repass"), Text("keypass")],
    ),
    option(r"-pass(?:in|out)? pass:", &[Text("ss pass:"), Text("sin pass:"), Text("sout pass:")]),
    option(r"sshpass +-p ?", &[Text("sshpass ")]),
    option(
        r"(?:mysql(?:dump|admin)?|mariadb(?:-dump)?) (?:[^\n|;&]*? )?-p",
        &[Text("mysql"), Text("mariadb")],
    ),
    option(
        r"(?:docker|podman|buildah|skopeo|oras|registry|az|oc|cf) login (?:[^\n|;&]*? )?-p ?",
        &[Text(" login ")],
    ),
    option(r"mongo(?:sh|dump|restore|export|import)? (?:[^\n|;&]*? )?-p ", &[Text("mongo")]),
    option(
        r"(?:redis|valkey)-cli (?:[^\n|;&]*? )?(?:-a|--pass) ",
        &[Text("s-cli "), Text("y-cli ")],
    ),
    option(r"sqlcmd (?:[^\n|;&]*? )?-P ?", &[Text("sqlcmd ")]),
    option(r"ldap(?:search|add|modify|delete|whoami) (?:[^\n|;&]*? )?-w ", &[Text("ldap")]),
    option(r"htpasswd -[A-Za-z]*b[A-Za-z]* (?:-\w+ )*[^\s-]\S* \w+ ", &[Text("htpasswd -")]),
    option(r"gh secret set \w+ (?:[^\n|;&]*? )?(?:-b|--body) ", &[Text("gh secret set ")]),
    option(
        r"(?:ENV|setx) [A-Z_]*(?:PASSWORD|SECRET|TOKEN|API_KEY) ",
        &[Text("ENV "), Text("setx ")],
    ),
    option(r"ConvertTo-SecureString (?:-String )?", &[Text("-SecureString ")]),
    option(
        r"config(?:ure)? set (?:-\S+ )*\S*(?i:secret|token|password|secret_access_key|api[_-]?key) ",
        &[Text("ig set "), Text("ure set ")],
    ),
    rule(
        "password-option",
        r#"echo (?:-n )?["']?(?<secret>[^\s"'|]{4,})["']? ?\| ?(?:sudo -S|[^\n|;]*--password-stdin)"#,
        Check::Literal,
        &[Text("sudo -S"), Text("-password-stdin")],
    ),
    rule(
        "password-option",
        r#"\w:(?<secret>[^\s"'|:]{4,})["']? ?\| ?(?:sudo )?chpasswd"#,
        Check::Literal,
        &[Text("chpasswd")],
    ),
    rule(
        "sql-password",
        r"(?i:(?:alter|create) (?:user|role) [^;]{0,200}?password|identified (?:with \w+ )?by) '(?<secret>[^'\n]{4,})'",
        Check::Literal,
        &[Word("password '"), Word("identified ")],
    ),
    rule(
        "netrc-password",
        r"login \S+\s+password (?<secret>\S{6,})",
        Check::Mixed,
        &[Text("login ")],
    ),
    rule(
        "pgpass-password",
        r#"(?:^|[\s"'\x92])[\w.*-]+:(?:54[0-9]{2}|6432|6543|25060|\*):[\w*-]+:[\w.*@-]+:(?<secret>[^\s"'`]{4,})"#,
        Check::Literal,
        &[Shape(":54##:"), Text(":6432:"), Text(":6543:"), Text(":25060:"), Text(":*:")],
    ),
    rule(
        "docker-auth",
        r#"auth["\n] ?: ?["\n](?<secret>[[:alnum:]+/]{16,}={0,2})["\n]"#,
        Check::Header,
        &[Name("auth")],
    ),
    rule(
        "kubernetes-secret",
        concat!(r"kind: Secret\r?\n(?:[^\n:]*:[^\n]*\n){0,30}?[^A-Za-z\n]*", entries!()),
        Check::Entries,
        &[Text(": Secret")],
    ),
    rule(
        "kubernetes-secret",
        concat!(entries!(), r"\r?\n[^A-Za-z\n]*kind: Secret\b"),
        Check::Entries,
        &[Text(": Secret")],
    ),
    rule(
        "xml-password",
        r"<(?i:password|passphrase)>(?<secret>[^\s<>]{6,})</",
        Check::Literal,
        &[Word("<password>"), Word("<passphrase>")],
    ),
    rule(
        "xml-password",
        r#"Password" value="(?<secret>[^\s<>"]{6,})""#,
        Check::Literal,
        &[Quoted("Password")],
    ),
    rule(
        "stated-secret",
        r#"(?i:password|api key|token) is:? ["'`]?(?<secret>[^\s"'`]{7,}[^\s"'`.,])"#,
        Check::Drawn,
        &[Word("password is"), Word("api key is"), Word("token is")],
    ),
    rule(
        "env-assignment",
        r#"name: ["']?[A-Z_]*(?:PASSWORD|SECRET|TOKEN|API_KEY)["']?\s+value: ["']?(?<secret>[^\s"']{6,})"#,
        Check::Literal,
        &[Text("PASSWORD"), Text("SECRET"), Text("TOKEN"), Text("API_KEY")],
    ),
    rule(
        "authorization-header",
        r#"(?i:authorization)["'\n]?[ \t]*[:=][ \t]*["'\n]?(?:(?i:bearer|basic|token|api-?key|bot) +)?(?<secret>[\w.~+/=-]{12,})"#,
        Check::Header,
        &[Name("authorization")],
    ),
    Builtin { name: "env-assignment", form: Form::Named(CREDENTIALS), check: Check::Assignment },
    Builtin { name: "env-assignment", form: Form::Named(SERVICES), check: Check::Assignment },
    rule(
        "env-assignment",
        concat!(r"(?:(?:SECRET|TOKEN|PASSWORD|KEY)_[A-Z0-9_]+|__CONTRIBSYS__COM)", separator!()),
        Check::Assignment,
        &[Text("SECRET_"), Text("TOKEN_"), Text("PASSWORD_"), Text("KEY_"), Text("SYS__COM")],
    ),
];
