//! The built-in rules for secrets, which apply unless a rules file disables them.

mod assignment;
mod check;
mod context;
mod keys;
mod names;
mod placeholder;

pub(crate) use check::Check;

use crate::anchor::Anchor;

/// A rule. Several can have one name.
#[derive(Clone, Copy)]
pub(crate) struct Builtin {
    pub(crate) name: &'static str,
    form: Form,
    pub(crate) check: Check,
}

#[derive(Clone, Copy)]
enum Form {
    /// One of these prefixes, and then this pattern.
    Prefixed(&'static [&'static str], &'static str),
    /// One of these words in any case, and then what stands between a name and its value.
    Named(&'static [&'static str]),
    /// A pattern and its anchors. The secret is the group `secret`, or else the whole match.
    Pattern(&'static str, &'static [Anchor]),
}

pub(crate) const COUNT: usize = keys::RULES.len() + context::RULES.len();

/// Where two rules find the same text, the first names it.
pub(crate) static RULES: [Builtin; COUNT] = {
    let mut all = [keys::RULES[0]; COUNT];
    let (first, rest) = all.split_at_mut(keys::RULES.len());
    first.copy_from_slice(keys::RULES);
    rest.copy_from_slice(context::RULES);
    all
};

const fn rule(
    name: &'static str,
    pattern: &'static str,
    check: Check,
    anchors: &'static [Anchor],
) -> Builtin {
    Builtin { name, form: Form::Pattern(pattern, anchors), check }
}

impl Builtin {
    pub(crate) fn pattern(&self) -> String {
        let any = |texts: &[&str]| Vec::from_iter(texts.iter().map(|t| regex::escape(t))).join("|");
        match self.form {
            Form::Prefixed(prefixes, rest) => format!("(?:{}){rest}", any(prefixes)),
            Form::Named(words) => format!("(?i:{})[0-9]?{}", any(words), assignment::separator!()),
            Form::Pattern(pattern, _) => pattern.to_owned(),
        }
    }

    pub(crate) fn anchors(&self) -> Vec<Anchor> {
        match self.form {
            Form::Prefixed(prefixes, _) => prefixes.iter().copied().map(Anchor::Prefix).collect(),
            Form::Named(words) => words.iter().copied().map(Anchor::Name).collect(),
            Form::Pattern(_, anchors) => anchors.to_vec(),
        }
    }
}

/// Whether the rule recognises a key by its own form, rather than by the text around it.
pub(crate) fn knows_by_form(name: &str) -> bool {
    keys::RULES.iter().any(|rule| rule.name == name)
}
