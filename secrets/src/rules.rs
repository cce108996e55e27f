//! What counts as a secret.

use std::collections::HashSet;
use std::ops::Range;

use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use crate::builtin::{Check, RULES};
use crate::shown::Shown;

/// Rules that find secrets, and exceptions to them.
#[derive(Clone)]
pub struct Rules {
    rules: Vec<Rule>,
    allowed: Vec<Regex>,
    masks_on_import: bool,
}

#[derive(Clone)]
struct Rule {
    name: String,
    regex: Regex,
    has_group: bool,
    check: Check,
}

/// Why rules could not be made.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidRules(String);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    mask_on_import: bool,
    disable: Vec<String>,
    allow: Vec<String>,
    rule: Vec<UserRule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct UserRule {
    name: String,
    pattern: String,
}

fn compile(what: &str, pattern: &str) -> Result<Regex, InvalidRules> {
    RegexBuilder::new(pattern).multi_line(true).crlf(true).build().map_err(|error| {
        // The library's message repeats the pattern, which may itself be the secret.
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        InvalidRules(format!("{what} is not a regular expression: {cause}"))
    })
}

impl Rule {
    fn new(name: &str, regex: Regex, check: Check) -> Self {
        let has_group = regex.capture_names().any(|group| group == Some("secret"));
        Self { name: name.to_owned(), regex, has_group, check }
    }
}

impl Rules {
    /// The name of the one rule that [`Rules::pattern`] and [`Rules::literal`] make.
    pub const PATTERN: &str = "pattern";

    /// Rules for providers' keys and tokens, private keys, JWTs, URL passwords and assignments.
    pub fn builtin() -> Self {
        let rule = |(name, pattern, check): &(&str, &str, Check)| {
            Some(Rule::new(name, RegexBuilder::new(pattern).unicode(false).build().ok()?, *check))
        };
        Self {
            rules: RULES.iter().filter_map(rule).collect(),
            allowed: Vec::new(),
            masks_on_import: false,
        }
    }

    /// The built-in rules as a TOML file changes them, with `disable`, `allow` and `[[rule]]`.
    pub fn from_toml(text: &str) -> Result<Self, InvalidRules> {
        let file: File = toml::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            InvalidRules(format!("line {}: {}", before.matches('\n').count() + 1, error.message()))
        })?;
        let mut rules = Self { masks_on_import: file.mask_on_import, ..Self::builtin() };
        if let Some(name) =
            file.disable.iter().find(|name| rules.names().all(|known| known != *name))
        {
            return Err(InvalidRules(format!(
                "`disable` names `{name}`, which is no built-in rule"
            )));
        }
        rules.rules.retain(|rule| !file.disable.contains(&rule.name));
        for (at, UserRule { name, pattern }) in file.rule.iter().enumerate() {
            let regex = compile(&format!("the pattern of rule `{name}`"), pattern)?;
            rules.rules.insert(at, Rule::new(name, regex, Check::None));
        }
        for (number, pattern) in (1..).zip(&file.allow) {
            rules.allowed.push(compile(&format!("entry {number} of `allow`"), pattern)?);
        }
        Ok(rules)
    }

    /// One regular expression. It finds its group `secret`, or else all that it matches.
    pub fn pattern(pattern: &str) -> Result<Self, InvalidRules> {
        let rule = Rule::new(Self::PATTERN, compile("the pattern", pattern)?, Check::None);
        Ok(Self { rules: vec![rule], allowed: Vec::new(), masks_on_import: false })
    }

    /// One piece of text, exactly.
    pub fn literal(text: &str) -> Result<Self, InvalidRules> {
        Self::pattern(&regex::escape(text))
    }

    /// The names of the rules.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().map(|rule| rule.name.as_str())
    }

    /// Whether the file asks for imports to be masked.
    pub fn masks_on_import(&self) -> bool {
        self.masks_on_import
    }

    pub(crate) fn find<'a>(&'a self, text: &[u8], mut found: impl FnMut(&'a str, Range<usize>)) {
        let Some(shown) = Shown::of(text) else { return self.find_in(text, &mut found) };
        let mut seen = HashSet::new();
        let mut once = |name, range: Range<usize>| {
            if seen.insert(range.clone()) {
                found(name, range);
            }
        };
        self.find_in(text, &mut once);
        self.find_in(&shown.text, &mut |name, range| once(name, shown.origin(range)));
    }

    fn find_in<'a>(&'a self, text: &[u8], found: &mut dyn FnMut(&'a str, Range<usize>)) {
        for Rule { name, regex, has_group, check } in &self.rules {
            let mut take = |range: Option<Range<usize>>| {
                let secret =
                    range.and_then(|range| check.apply(text, range)).filter(|s| !s.is_empty());
                let is_allowed =
                    |s: &Range<usize>| self.allowed.iter().any(|a| a.is_match(&text[s.clone()]));
                secret
                    .filter(|secret| !is_allowed(secret))
                    .into_iter()
                    .for_each(|secret| found(name, secret));
            };
            if *has_group {
                regex
                    .captures_iter(text)
                    .for_each(|groups| take(groups.name("secret").map(|m| m.range())));
            } else {
                regex.find_iter(text).for_each(|whole| take(Some(whole.range())));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_rule_compiles() {
        assert_eq!(Rules::builtin().rules.len(), RULES.len());
    }

    #[test]
    fn a_bad_file_is_refused_with_its_place_and_without_its_patterns() {
        let refusal = |text| Rules::from_toml(text).err().unwrap().to_string();
        assert!(refusal("\nalow = []").starts_with("line 2: unknown field `alow`"));
        assert_eq!(
            refusal("disable = ['jtw']"),
            "`disable` names `jtw`, which is no built-in rule"
        );
        assert_eq!(
            refusal("allow = ['(hush']"),
            "entry 1 of `allow` is not a regular expression: unclosed group"
        );
    }
}
