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
        let text = text.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
        let has_status = |codes: &[&str]| {
            let is_part = |c: char| c.is_alphanumeric() || "_-./".contains(c);
            text.split(|c| !is_part(c)).any(|word| codes.contains(&word.trim_end_matches('.')))
        };
        if says(&[
            "usage limit",
            "usage_limit",
            "insufficient_quota",
            "current quota",
            "credit balance",
        ]) {
            Self::UsageCapped
        } else if has_status(&["401"])
            || says(&["invalid api key", "authentication_error", "token has expired"])
        {
            Self::AuthExpired
        } else if has_status(&["429"]) || says(&["rate limit", "rate_limit", "too many requests"]) {
            Self::RateLimited
        } else if has_status(&["500", "502", "503", "504", "529"])
            || says(&["overloaded", "service unavailable", "internal server error"])
        {
            Self::ServerError
        } else {
            Self::Error
        }
    }
}

#[cfg(test)]
mod tests {
    use super::FailureClass::{self, *};

    #[test]
    fn reasons_and_notices_treat_blank_text_as_none() {
        let said = |text| {
            let failure = super::Failure::from_text(text);
            (failure.reason(), failure.notice())
        };
        assert_eq!(said(" \n"), ("error:unknown".into(), None));
        assert_eq!(said("429"), ("rate_limited".into(), None));
        assert_eq!(
            said(" Unavailable. "),
            ("error: Unavailable. ".into(), Some("Unavailable.".into()))
        );
    }

    #[test]
    fn provider_texts_are_classed() {
        for (text, class) in [
            ("429", RateLimited),
            ("unexpected status 503 Service Unavailable", ServerError),
            ("API Error: 401 Incorrect API key provided", AuthExpired),
            ("429: You've hit your usage limit.", UsageCapped),
            ("Unavailable.", Error),
            ("request req-429-a read 1500 bytes", Error),
        ] {
            assert_eq!(FailureClass::of(text), class, "{text}");
        }
    }
}
