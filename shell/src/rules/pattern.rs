//! A regular expression that must match a whole text.

use regex::Regex;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) enum Pattern {
    /// Most are plain words with `|` between, and compiling them would slow the start of an audit.
    Words(Vec<String>),
    Regex(Regex),
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        if pattern.chars().all(|c| c.is_ascii_alphanumeric() || "|-_ :=/".contains(c)) {
            return Ok(Self::Words(pattern.split('|').map(str::to_owned).collect()));
        }
        // Parse it without the anchors first, or `a)|(b` would be valid and escape them.
        let whole =
            regex_syntax::parse(&pattern).map_err(|error| error.to_string()).and_then(|_| {
                Regex::new(&format!("^(?s:{pattern})$")).map_err(|error| error.to_string())
            });
        whole.map(Self::Regex).map_err(|error| {
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("not a regular expression: {cause}")
        })
    }
}

impl Pattern {
    pub(super) fn matches(&self, text: &str) -> bool {
        match self {
            Self::Words(words) => words.iter().any(|word| word == text),
            Self::Regex(regex) => regex.is_match(text),
        }
    }
}
