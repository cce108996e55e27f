//! The rules that apply unless they are switched off.

use std::ops::Range;

use crate::sieve::Anchor::{self, Name, Prefix, Text, UserInUrl};

/// What a match must also pass.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Check {
    None,
    /// It stands apart from the text before it, so that it is no chance part of a base64 blob.
    Apart,
    /// It is no placeholder or variable.
    Literal,
    /// It is no placeholder, and has both letters and digits.
    Random,
    /// It ends the name of a setting, and the secret is the value that follows.
    Assignment,
}

/// Each rule's name, pattern, check and anchors. The secret is the group `secret`, or else the whole
/// match. Where two rules find the same text, the first names it.
pub(crate) const RULES: &[(&str, &str, Check, &[Anchor])] = &[
    ("anthropic-key", r"sk-ant-[A-Za-z0-9_-]{20,}", Check::None, &[Prefix("sk-ant-")]),
    ("openrouter-key", r"sk-or-v1-[A-Za-z0-9]{32,}", Check::None, &[Prefix("sk-or-v1-")]),
    (
        "openai-key",
        r"sk-(?:(?:proj|svcacct|admin|None)-[A-Za-z0-9_-]{20,}|[A-Za-z0-9]{20,})",
        Check::Apart,
        &[Prefix("sk-")],
    ),
    (
        "aws-access-key",
        r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",
        Check::Apart,
        &[Prefix("AKIA"), Prefix("ASIA"), Prefix("ABIA"), Prefix("ACCA")],
    ),
    (
        "google-key",
        r"AIza[A-Za-z0-9_-]{30,}|GOCSPX-[A-Za-z0-9_-]{20,}|ya29\.[A-Za-z0-9_.-]{30,}",
        Check::Apart,
        &[Prefix("AIza"), Prefix("GOCSPX-"), Prefix("ya29.")],
    ),
    (
        "azure-key",
        r"(?:AccountKey|SharedAccessKey)=(?<secret>[A-Za-z0-9+/]{40,}={0,2})",
        Check::None,
        &[Prefix("Key=")],
    ),
    (
        "github-token",
        r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9_]{22,}",
        Check::Apart,
        &[
            Prefix("ghp_"),
            Prefix("gho_"),
            Prefix("ghu_"),
            Prefix("ghs_"),
            Prefix("ghr_"),
            Prefix("_pat_"),
        ],
    ),
    (
        "gitlab-token",
        r"gl(?:pat|rt|dt|ptt)-[A-Za-z0-9_-]{20,}(?:\.[A-Za-z0-9]+)*",
        Check::Apart,
        &[Prefix("glpat-"), Prefix("glrt-"), Prefix("gldt-"), Prefix("glptt-")],
    ),
    (
        "slack-token",
        r"(?:xox[abeoprs]|xapp)-[0-9][A-Za-z0-9-]{10,}",
        Check::Apart,
        &[Prefix("xox"), Prefix("xapp-")],
    ),
    (
        "slack-webhook",
        r"hooks\.slack\.com/(?:services|workflows)/(?<secret>[A-Za-z0-9/]{24,})",
        Check::None,
        &[Text(".slack.com/")],
    ),
    (
        "discord-webhook",
        r"discord(?:app)?\.com/api/webhooks/[0-9]+/(?<secret>[A-Za-z0-9_-]{40,})",
        Check::None,
        &[Text("/webhooks/")],
    ),
    (
        "stripe-key",
        r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9+/=]{24,}",
        Check::Apart,
        &[Prefix("k_live_"), Prefix("k_test_"), Prefix("whsec_")],
    ),
    ("huggingface-token", r"hf_[A-Za-z0-9]{30,}", Check::Apart, &[Prefix("hf_")]),
    ("groq-key", r"gsk_[A-Za-z0-9]{40,}", Check::Apart, &[Prefix("gsk_")]),
    ("xai-key", r"xai-[A-Za-z0-9]{40,}", Check::Apart, &[Prefix("xai-")]),
    ("perplexity-key", r"pplx-[A-Za-z0-9]{40,}", Check::Apart, &[Prefix("pplx-")]),
    ("npm-token", r"npm_[A-Za-z0-9]{30,}", Check::Apart, &[Prefix("npm_")]),
    ("pypi-token", r"pypi-Ag[A-Za-z0-9_-]{40,}", Check::Apart, &[Prefix("pypi-Ag")]),
    ("docker-token", r"dckr_(?:pat|oat)_[A-Za-z0-9_-]{20,}", Check::None, &[Prefix("dckr_")]),
    ("digitalocean-token", r"do[opr]_v1_[a-f0-9]{64}", Check::None, &[Prefix("_v1_")]),
    ("sendgrid-key", r"SG\.[A-Za-z0-9_-]{16,}\.[A-Za-z0-9_-]{32,}", Check::Apart, &[Prefix("SG.")]),
    ("shopify-token", r"shp(?:at|ca|pa|ss)_[a-fA-F0-9]{32}", Check::None, &[Prefix("shp")]),
    ("telegram-token", r"[0-9]{8,10}:AA[A-Za-z0-9_-]{33}", Check::None, &[Prefix(":AA")]),
    ("vault-token", r"hv[sb]\.[A-Za-z0-9_-]{24,}", Check::Apart, &[Prefix("hvs."), Prefix("hvb.")]),
    (
        "jwt",
        r"eyJ[A-Za-z0-9_-]{8,}\.ey[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}",
        Check::None,
        &[Prefix("eyJ")],
    ),
    // Between its lines may lie line numbers, a diff's marks, or the commas of a list of lines.
    (
        "private-key",
        concat!(
            r"-----BEGIN[ A-Z0-9]* PRIVATE KEY[ A-Z]*-----",
            r"(?:(?:[^A-Za-z]|\\[nr])*[A-Za-z-]+: [^\n]*)*",
            r"(?:(?:[^A-Za-z]|\\[nr])*[A-Za-z0-9+/=]{16,})+",
            r"(?:(?:(?:[^A-Za-z]|\\[nr])*[A-Za-z0-9+/=]{1,15}){0,2}?(?:[^A-Za-z]|\\[nr])*",
            r"-----END[ A-Z0-9]* PRIVATE KEY[ A-Z]*-----)?",
        ),
        Check::None,
        &[Text("VATE KEY")],
    ),
    (
        "private-key",
        r"AGE-SECRET-KEY-1[A-Z0-9]{58}|PRIVATE\+KEY\+[!-*,-~]+\+[0-9a-f]{8}\+[A-Za-z0-9+/]{44}",
        Check::None,
        &[Text("KEY-1"), Text("+KEY+")],
    ),
    (
        "url-password",
        r#"://[^\s:/?#"'<>]*:(?<secret>[^\s/?"'<>]{3,}|[0-9]*[^\s/?"'<>0-9][^\s@"'<>]{2,80})@[A-Za-z0-9\[]"#,
        Check::Literal,
        &[UserInUrl],
    ),
    ("url-password", r"://(?<secret>[A-Za-z0-9_-]{20,})@[A-Za-z0-9]", Check::Random, &[UserInUrl]),
    (
        "authorization-header",
        r"Bearer (?<secret>[A-Za-z0-9._~+/=-]{20,})",
        Check::Random,
        &[Prefix("Bearer ")],
    ),
    (
        "password-option",
        r#"curl [^\n|;]*?(?:-u|--user) ['"]?[^\s:'"]+:(?<secret>[^\s'"]{4,})"#,
        Check::Literal,
        &[Text("curl ")],
    ),
    (
        "password-option",
        r#"--(?:password|api-key|token|secret) ['"]?(?<secret>[^\s'"]{8,})"#,
        Check::Random,
        &[Text("-password "), Text("-api-key "), Text("-token "), Text("-secret ")],
    ),
    (
        "password-option",
        r#"mysql(?:dump|admin)? [^\n|;]*?-p['"]?(?<secret>[^\s'"]{8,})"#,
        Check::Random,
        &[Text("mysql")],
    ),
    ("netrc-password", r"login \S+\s+password (?<secret>\S{6,})", Check::Random, &[Text("login ")]),
    (
        "docker-auth",
        r#"auth["\n] ?: ?["\n](?<secret>[A-Za-z0-9+/]{16,}={0,2})["\n]"#,
        Check::Random,
        &[Name("auth")],
    ),
    (
        "env-assignment",
        r#"name: ["']?[A-Z_]*(?:PASSWORD|SECRET|TOKEN|API_KEY)["']?\s+value: ["']?(?<secret>[^\s"']{6,})"#,
        Check::Literal,
        &[Text("PASSWORD"), Text("SECRET"), Text("TOKEN"), Text("API_KEY")],
    ),
    (
        "authorization-header",
        r#"(?i:authorization)["'\n]?[ \t]*[:=][ \t]*["'\n]?(?i:bearer|basic|token) +(?<secret>[A-Za-z0-9._~+/=-]{12,})"#,
        Check::Literal,
        &[Name("authorization")],
    ),
    (
        "env-assignment",
        concat!(
            r"(?:(?i:secret|token|passw(?:or)?d|passphrase|key|pass|pwd|credentials?|auth|key_base|_pat)[0-9]?",
            r#"|(?:SECRET|TOKEN|PASSWORD|KEY)_[A-Z0-9_]+)(?:\\?["'\n]\]?|: (?:&(?:'static )?)?[Ss]tr(?:ing)?)?[ \t]*(?:=>|:=|[=:])[ \t]*"#,
        ),
        Check::Assignment,
        &[
            Name("secret"),
            Name("token"),
            Name("password"),
            Name("passwd"),
            Name("passphrase"),
            Name("key"),
            Name("pass"),
            Name("pwd"),
            Name("credential"),
            Name("credentials"),
            Name("auth"),
            Name("key_base"),
            Name("_pat"),
            Text("SECRET_"),
            Text("TOKEN_"),
            Text("PASSWORD_"),
            Text("KEY_"),
        ],
    ),
];

/// Whether the rule knows a key by its own form, rather than by what stands around it.
pub(crate) fn knows_by_form(rule: &str) -> bool {
    RULES.iter().any(|(name, pattern, check, _)| {
        *name == rule
            && matches!(check, Check::None | Check::Apart)
            && !pattern.contains("<secret>")
    })
}

impl Check {
    /// The secret of a match, if the match passes.
    pub(crate) fn apply(self, text: &[u8], found: Range<usize>) -> Option<Range<usize>> {
        match self {
            Self::None => Some(found),
            Self::Apart => is_apart(&text[..found.start]).then_some(found),
            Self::Literal => (!is_placeholder(&text[found.clone()])).then_some(found),
            Self::Random => {
                Self::Literal.apply(text, found).filter(|found| is_mixed(&text[found.clone()]))
            }
            Self::Assignment => crate::assignment::secret(text, found),
        }
    }
}

pub(crate) fn is_mixed(value: &[u8]) -> bool {
    value.iter().any(u8::is_ascii_digit) && value.iter().any(u8::is_ascii_alphabetic)
}

fn is_apart(before: &[u8]) -> bool {
    let is_blob = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
    let is_escape = matches!(before, [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _]);
    // A word, a flag or a colour code can run into a token; 32 characters without a break are a blob.
    let run = before.iter().rev().take(32).take_while(|byte| is_blob(byte)).count();
    let ends_word = matches!(before, [.., b'-' | b'_'] | [.., b'0'..=b'9' | b'[', b'm' | b'K']);
    run == 0 || run < 32 && (is_escape || ends_word)
}

/// Whether a value only stands for a secret: a variable, a mask, or words of an example.
pub(crate) fn is_placeholder(value: &[u8]) -> bool {
    let is_varied = [u8::is_ascii_uppercase, u8::is_ascii_lowercase, u8::is_ascii_digit]
        .iter()
        .all(|class| value.iter().any(class));
    let value = String::from_utf8_lossy(value).to_ascii_lowercase();
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['(', '{'])
            || !is_varied && name.chars().all(|c| c.is_ascii_alphanumeric() || "_:".contains(c))
    });
    let is_wrapped = ["<>", "{}", "[]", "%%"]
        .iter()
        .any(|pair| value.starts_with(&pair[..1]) && value.ends_with(&pair[1..]));
    is_variable
        || is_wrapped
        || ["your", "example", "placeholder", "xxx", "dummy"]
            .iter()
            .any(|word| value.starts_with(word))
        || ["...", "\u{2026}", "-here", "_here"].iter().any(|end| value.ends_with(end))
        || ["${", "{{", "***", "redacted"].iter().any(|part| value.contains(part))
        || ["pass", "password", "passwd", "pwd", "secret", "token", "changeme"].contains(&&*value)
}
