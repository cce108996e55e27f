//! The rules that find secrets: the built-in ones, and those of a user's TOML file.

#[cfg(feature = "toml")]
mod file;

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use regex::bytes::{Regex, RegexBuilder};

use crate::builtin::{Builtin, COUNT, Check, RULES};
use crate::prefilter::candidate_rules;
use crate::visible::Visible;

/// Rules that find secrets, and exceptions to them.
#[derive(Clone)]
pub struct Rules {
    rules: Vec<Rule>,
    allowed: Vec<Regex>,
    masks_on_import: bool,
}

#[derive(Clone)]
struct Rule {
    name: Cow<'static, str>,
    pattern: Pattern,
    check: Check,
}

#[derive(Clone)]
enum Pattern {
    /// A place in [`RULES`].
    Builtin(usize),
    Own(Regex),
}

/// A built-in rule is compiled once the prefilter has found one of its anchors.
fn builtin(place: usize) -> Option<&'static Regex> {
    static COMPILED: [OnceLock<Option<Regex>>; COUNT] = [const { OnceLock::new() }; _];
    let compile = || RegexBuilder::new(&RULES[place].pattern()).unicode(false).build().ok();
    COMPILED[place].get_or_init(compile).as_ref()
}

/// Why rules could not be made.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidRules(String);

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
        Self { name: name.to_owned().into(), pattern: Pattern::Own(regex), check: Check::None }
    }
}

impl Rules {
    /// The name of the one rule that [`Rules::pattern`] and [`Rules::literal`] make.
    pub const PATTERN: &str = "pattern";

    /// Rules for providers' keys and tokens, private keys, JWTs, URL passwords and assignments.
    pub fn builtin() -> Self {
        let rule = |(place, rule): (_, &Builtin)| Rule {
            name: rule.name.into(),
            pattern: Pattern::Builtin(place),
            check: rule.check,
        };
        Self {
            rules: RULES.iter().enumerate().map(rule).collect(),
            allowed: Vec::new(),
            masks_on_import: false,
        }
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

    /// Rules that find these weak passwords only after a word such as `password`.
    pub fn where_passwords(texts: &[Vec<u8>]) -> Option<Self> {
        const BEFORE: &str = r#"(?i-u:(?:pass(?:word|wd|phrase)?|pwd|secret)(?: is)?[ \n"'`=:]{1,5}|sshpass -p ?["']?|\s-p["']?)"#;
        let texts = texts.iter().filter_map(|text| std::str::from_utf8(text).ok());
        let mut texts = Vec::from_iter(texts.map(regex::escape));
        texts.sort_by_key(|text| std::cmp::Reverse(text.len()));
        let pattern = format!(r"{BEFORE}(?<secret>{})(?-u:\b{{end-half}})", texts.join("|"));
        Self::pattern(&pattern).ok().filter(|_| !texts.is_empty())
    }

    /// The names of the rules.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().map(|rule| &*rule.name)
    }

    /// Whether any rule is not a built-in one.
    pub fn has_own_rules(&self) -> bool {
        self.own().next().is_some()
    }

    /// Whether a rule that is not a built-in one has this name.
    pub fn is_own(&self, name: &str) -> bool {
        self.own().any(|rule| rule.name == name)
    }

    fn own(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(|rule| matches!(rule.pattern, Pattern::Own(_)))
    }

    /// Differs between rules that may find different things, so that what they found can be cached.
    pub fn digest(&self) -> u64 {
        static PATTERNS: LazyLock<Vec<String>> =
            LazyLock::new(|| RULES.iter().map(Builtin::pattern).collect());
        let rules = self.rules.iter().map(|rule| match &rule.pattern {
            Pattern::Builtin(place) => (&rule.name, true, PATTERNS[*place].as_str()),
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

    /// Whether they may find anything in a line that hides none of its text in escapes.
    pub(crate) fn may_find(&self, raw: &[u8]) -> bool {
        self.has_own_rules() || !candidate_rules(raw).is_empty()
    }

    pub(crate) fn find<'a>(&'a self, text: &[u8], mut found: impl FnMut(&'a str, Range<usize>)) {
        let Some(visible) = Visible::of(text) else { return self.find_in(text, &mut found) };
        let mut seen = HashSet::new();
        let mut once = |name, range: Range<usize>| {
            if seen.insert(range.clone()) {
                found(name, range);
            }
        };
        self.find_in(text, &mut once);
        self.find_in(&visible.text, &mut |name, range| once(name, visible.origin(range)));
    }

    fn find_in<'a>(&'a self, text: &[u8], found: &mut dyn FnMut(&'a str, Range<usize>)) {
        let mut candidates = None;
        for Rule { name, pattern, check } in &self.rules {
            let regex = match pattern {
                Pattern::Own(regex) => Some(regex),
                Pattern::Builtin(place) => {
                    let places = candidates.get_or_insert_with(|| candidate_rules(text));
                    places.contains(*place).then(|| builtin(*place)).flatten()
                }
            };
            let Some(regex) = regex else { continue };
            let mut take = |range: Option<Range<usize>>| {
                let secrets = range.map(|range| check.secrets(text, range)).unwrap_or_default();
                let is_allowed =
                    |s: &Range<usize>| self.allowed.iter().any(|a| a.is_match(&text[s.clone()]));
                secrets
                    .into_iter()
                    .filter(|secret| !secret.is_empty() && !is_allowed(secret))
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
    use proptest::prelude::*;
    use proptest::string::bytes_regex;

    use super::*;
    use crate::Finder;
    use crate::document::search;
    use crate::json::Level;

    /// The built-in rules, each run on every text.
    fn unfiltered() -> Rules {
        let mut rules = Rules::builtin();
        for (place, rule) in rules.rules.iter_mut().enumerate() {
            rule.pattern = Pattern::Own(builtin(place).unwrap().clone());
        }
        rules
    }

    /// A rule's place, and a text that its pattern matches.
    fn matches() -> impl Strategy<Value = (usize, Vec<u8>)> {
        let of = |(place, rule): (usize, &Builtin)| {
            let pattern = format!(
                "(?-u){}",
                rule.pattern().replace(r"\b", "").replace("^|", "").replace("|$", "")
            );
            (Just(place), bytes_regex(&pattern).unwrap().boxed())
        };
        proptest::strategy::Union::new(RULES.iter().enumerate().map(of))
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(3000))]

        #[test]
        fn the_prefilter_changes_no_find(
            (place, text) in matches(),
            value in "( ?[a-zA-Z0-9]{6,24})?",
            noise in prop::sample::select(vec!["", "", "\u{1b}[1m", "\\", "\"", "\n"]),
            at in any::<prop::sample::Index>(),
            escaped in prop::sample::select(vec!['/', 'e', '-', ':', '\0']),
            depth in 0..4,
        ) {
            prop_assert!(candidate_rules(&text).contains(place), "{}", text.escape_ascii());

            let mut text = String::from_utf8_lossy(&text).replace('\u{fffd}', "\u{e9}") + &value;
            let at = at.index(text.len());
            if text.is_char_boundary(at) {
                text.insert_str(at, noise);
            }
            for level in 0..depth {
                text = serde_json::json!([text]).to_string();
                let escape = match escaped {
                    '/' => r"\/".to_owned(),
                    other => format!("\\u{:04x}", u32::from(other)),
                };
                if level == 0 {
                    text = text.replacen(escaped, &escape, 1);
                }
            }
            let finds = |rules: &Rules| {
                let hits = search(&[Finder::Rules(rules)], text.as_bytes(), Level::default());
                Vec::from_iter(hits.into_iter().map(|hit| (hit.rule.to_owned(), hit.spans)))
            };
            prop_assert_eq!(finds(&Rules::builtin()), finds(&UNFILTERED), "{}", text);
        }
    }

    static UNFILTERED: LazyLock<Rules> = LazyLock::new(unfiltered);

    #[test]
    fn every_built_in_rule_compiles() {
        assert!((0..RULES.len()).all(|place| builtin(place).is_some()));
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
