//! Classifies why a turn failed, from the provider's error text.

use serde::{Deserialize, Serialize};

/// Why a turn failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
pub struct Failure {
    /// What a host can do about it.
    #[serde(default)]
    pub class: FailureClass,
    /// The provider's own words.
    #[serde(default)]
    pub message: String,
}

/// The kinds of failure that call for different responses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FailureClass {
    /// Too many requests; retry later.
    RateLimited,
    /// The provider is down or overloaded.
    ServerError,
    /// The credentials were refused.
    AuthExpired,
    /// A plan's or account's allowance is spent.
    UsageCapped,
    /// The conversation no longer fits the model's context window; compact it or start anew.
    ContextOverflow,
    /// The stream ended without saying how the turn did.
    NoTerminal,
    /// Anything else.
    #[default]
    Error,
}

impl Failure {
    const NOTICE_CHARS_MAX: usize = 500;

    /// The failure that a provider's error text stands for. Blank text counts as none.
    pub fn from_text(text: &str) -> Self {
        let message = if crate::js::is_blank(text) { "" } else { text };
        Self { class: FailureClass::of(text), message: message.to_owned() }
    }

    /// The class's name; or for an unclassed failure, `error:` and its text or `unknown`.
    pub fn reason(&self) -> String {
        match (self.class, self.message.as_str()) {
            (FailureClass::Error, "") => "error:unknown".to_owned(),
            (FailureClass::Error, message) => format!("error:{message}"),
            (class, _) => serde_json::json!(class).as_str().unwrap_or_default().to_owned(),
        }
    }

    /// What to show a person: up to 500 characters, unless the text is blank or a bare number.
    pub fn notice(&self) -> Option<String> {
        let text = crate::js::trim(&self.message);
        (!text.bytes().all(|byte| byte.is_ascii_digit()))
            .then(|| text.chars().take(Self::NOTICE_CHARS_MAX).collect())
    }
}

impl FailureClass {
    /// The class of a provider's error text.
    ///
    /// A spent allowance outranks the 429 that reports it, since retrying will not help.
    pub fn of(text: &str) -> Self {
        let words = words(text);
        let says = |phrase: &str| words.contains(&format!(" {} ", phrase.trim()));
        let rule = RULES.iter().find(|(_, phrases)| phrases.split(',').any(says));
        rule.map_or(Self::Error, |&(class, _)| class)
    }
}

/// Phrases between commas, spelled as [`words`] spells them. The first class that fits wins.
const RULES: &[(FailureClass, &str)] = &[
    // A day's allowance, though it may be worded as a rate limit.
    (
        FailureClass::UsageCapped,
        "requests per day, tokens per day, free models per day, | limit | 0 | model,
         generaterequestsperdayperprojectpermodel",
    ),
    // A short wait, though it may be worded as a spent allowance.
    (
        FailureClass::RateLimited,
        "temporarily limiting requests, quota will reset after #seconds,
         please retry in #seconds, requests per minute |, tokens per min |, tokens per minute |",
    ),
    (
        FailureClass::ContextOverflow,
        "#413, request entity too large, | request too large |, prompt is too long,
         | prompt too long, input is too long for requested model, | conversation too long,
         too large to compact, ran out of room in the model, exceeds the context window,
         exceeds context window, exceed context limit, exceeds the available context size,
         context length exceeded, context window exceeded, context window exceeds limit,
         maximum context length, maximum prompt length, model s context length,
         exceeds the maximum number of tokens, exceeds the maximum allowed input length,
         exceeded model token limit, | prompt token count of, reduce the length of the messages",
    ),
    (
        FailureClass::UsageCapped,
        "#402, 402 payment required, | usage limit |, usage limit reached, usage limit exceeded,
         usage limit has been reached, hit your usage limit, reached your usage limit,
         chatgpt usage limit, specified api usage limits, hit your limit, hit your session limit,
         hit your weekly limit, limit | resets, limit reached | resets, hit your spend cap,
         out of extra usage, out of credits, credit balance is too low, insufficient credits,
         requires more credits, | key limit exceeded, | billing error |, insufficient quota,
         exceeded your current quota, | quota exceeded, exhausted your daily quota,
         exhausted your capacity, codex with your chatgpt plan",
    ),
    (
        FailureClass::AuthExpired,
        "#401, 401 unauthorized, | unauthorized |, | unauthenticated |, | authentication error |,
         | authentication failed |, invalid api key, invalid x api key, incorrect api key,
         api key not valid, api key expired, no api key found, please run /login,
         token has expired, oauth token revoked, oauth session expired, | invalid grant |,
         access token could not be refreshed, failed to refresh oauth token,
         | token refresh failed, credentials may have expired,
         security token included in the request is",
    ),
    // Google reports its own lack of capacity as a 429.
    (FailureClass::ServerError, "no capacity available for model"),
    (
        FailureClass::RateLimited,
        "#429, | rate limit |, | rate limited, rate limit error |, rate limit exceeded,
         rate limit reached, rate limited upstream, exceed your account s rate limit,
         | too many requests, 429 too many requests, | resource exhausted,
         resource has been exhausted, throttlingexception, | throttling error |,
         too many tokens | please wait",
    ),
    (
        FailureClass::ServerError,
        "#500, #502, #503, #504, #520, #522, #524, #529, | overloaded |, overloaded error |,
         529 overloaded, model is overloaded, provider is overloaded, server is overloaded,
         servers are currently overloaded, model is at capacity, experiencing high demand,
         experiencing high load, | server error |, internal server error, service unavailable,
         service is currently unavailable, bad gateway, gateway timeout,
         serviceunavailableexception, internalserverexception, bedrock is unable to process,
         you can retry your request",
    ),
];

/// The text as lowercase words between spaces. `|` stands for punctuation and for either end,
/// `#429` for an HTTP status, and `#seconds` for a time such as `1.5s`.
fn words(text: &str) -> String {
    let text = text.to_lowercase();
    let is_part = |c: char| c.is_alphanumeric() || "_-./".contains(c);
    let is_number = |word: &str| word.parse::<f32>().is_ok();
    let mut words = String::from(" | ");
    let mut before = ["", ""];
    let clauses = text.split(|c| !is_part(c) && !" '’".contains(c));
    for clause in clauses.flat_map(|clause| clause.split(". ")) {
        let tokens = clause.split(|c| !is_part(c)).map(|word| word.trim_end_matches(['.', '-']));
        let mut tokens = tokens.filter(|word| !word.is_empty()).peekable();
        while let Some(word) = tokens.next() {
            if is_status(before, word, tokens.peek().copied().unwrap_or("")) {
                words.extend(["#", word, " |"]);
            } else if word.strip_suffix("ms").or(word.strip_suffix('s')).is_some_and(is_number) {
                words.push_str("#seconds");
            } else if word.contains(['.', '/']) {
                // A path or an address stays one word.
                words.push_str(word);
            } else {
                words.push_str(&word.replace(['_', '-'], " "));
            }
            words.push(' ');
            before = [before[1], word];
        }
        if !words.ends_with("| ") {
            words.push_str("| ");
        }
    }
    words
}

/// Whether `word` is an HTTP status: three digits that open the text or follow a label, and that
/// count nothing.
fn is_status(before: [&str; 2], word: &str, after: &str) -> bool {
    let is_labelled = match before {
        ["exit" | "exited", _] => false,
        [_, "" | "error" | "apierror" | "status" | "statuscode" | "code" | "http"] => true,
        [_, "http/1.1" | "http/2"] | ["request", "rejected"] => true,
        _ => false,
    };
    let units = ["lines", "files", "tests", "errors", "bytes", "tokens", "seconds", "ms", "of"];
    let is_code = word.len() == 3 && word.bytes().all(|byte| byte.is_ascii_digit());
    is_code && is_labelled && !units.contains(&after)
}

#[cfg(test)]
mod tests;
