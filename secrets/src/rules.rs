//! What counts as a secret.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use regex::bytes::{Regex, RegexBuilder};
use regex_automata::nfa::thompson::WhichCaptures;
use regex_automata::util::syntax;
use regex_automata::{Input, MatchKind, PatternID, PatternSet, meta};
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
    pattern: Pattern,
    check: Check,
}

#[derive(Clone)]
enum Pattern {
    /// A place in [`RULES`].
    Builtin(usize),
    Own(Regex),
}

/// Tells in one pass which built-in rules match a text, which is mostly none. Their first letters
/// are so common that looking for those would only slow it.
static SIEVE: LazyLock<Option<meta::Regex>> = LazyLock::new(|| {
    let config = meta::Config::new().match_kind(MatchKind::All).which_captures(WhichCaptures::None);
    let config = config.utf8_empty(false).auto_prefilter(false).hybrid_cache_capacity(16 << 20);
    let patterns = Vec::from_iter(RULES.iter().map(|(_, pattern, _)| pattern));
    let bytes = syntax::Config::new().unicode(false).utf8(false);
    meta::Builder::new().configure(config).syntax(bytes).build_many(&patterns).ok()
});

/// The places of the built-in rules that match, or `None` if any may.
fn sift(text: &[u8]) -> Option<PatternSet> {
    let mut places = PatternSet::new(RULES.len());
    SIEVE.as_ref()?.which_overlapping_matches(&Input::new(text), &mut places);
    Some(places)
}

/// A built-in rule is compiled once it has matched.
fn builtin(place: usize) -> Option<&'static Regex> {
    static COMPILED: [OnceLock<Option<Regex>>; RULES.len()] = [const { OnceLock::new() }; _];
    let compile = || RegexBuilder::new(RULES[place].1).unicode(false).build().ok();
    COMPILED[place].get_or_init(compile).as_ref()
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
    fn own(name: &str, regex: Regex) -> Self {
        Self { name: name.to_owned(), pattern: Pattern::Own(regex), check: Check::None }
    }
}

impl Rules {
    /// The name of the one rule that [`Rules::pattern`] and [`Rules::literal`] make.
    pub const PATTERN: &str = "pattern";

    /// Rules for providers' keys and tokens, private keys, JWTs, URL passwords and assignments.
    pub fn builtin() -> Self {
        let rule = |(place, &(name, _, check)): (_, &(&str, _, _))| Rule {
            name: name.to_owned(),
            pattern: Pattern::Builtin(place),
            check,
        };
        Self {
            rules: RULES.iter().enumerate().map(rule).collect(),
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
            rules.rules.insert(at, Rule::own(name, regex));
        }
        for (number, pattern) in (1..).zip(&file.allow) {
            rules.allowed.push(compile(&format!("entry {number} of `allow`"), pattern)?);
        }
        Ok(rules)
    }

    /// One regular expression. It finds its group `secret`, or else all that it matches.
    pub fn pattern(pattern: &str) -> Result<Self, InvalidRules> {
        let rule = Rule::own(Self::PATTERN, compile("the pattern", pattern)?);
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

    /// Differs between rules that may find different things, so that what they found can be cached.
    pub fn digest(&self) -> u64 {
        let rules = self.rules.iter().map(|rule| match &rule.pattern {
            Pattern::Builtin(place) => (&rule.name, true, RULES[*place].1),
            Pattern::Own(regex) => (&rule.name, false, regex.as_str()),
        });
        let allowed = Vec::from_iter(self.allowed.iter().map(Regex::as_str));
        let described = serde_json::to_vec(&(Vec::from_iter(rules), allowed)).unwrap_or_default();
        xxhash_rust::xxh3::xxh3_64(&described)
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
        let mut sifted = None;
        for Rule { name, pattern, check } in &self.rules {
            let regex = match pattern {
                Pattern::Own(regex) => Some(regex),
                Pattern::Builtin(place) => {
                    let places = sifted.get_or_insert_with(|| sift(text)).as_ref();
                    let may_match = places.is_none_or(|set| set.contains(PatternID::must(*place)));
                    may_match.then(|| builtin(*place)).flatten()
                }
            };
            let Some(regex) = regex else { continue };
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
            if regex.capture_names().any(|group| group == Some("secret")) {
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
        assert!(SIEVE.is_some() && (0..RULES.len()).all(|place| builtin(place).is_some()));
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
