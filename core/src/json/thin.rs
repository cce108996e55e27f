//! Cuts JSON down to a number of nodes, by leaving its largest arrays and objects as text.
//!
//! A node costs up to a hundred times its text, so a long line of small values must not become
//! nodes. The members of an array or object share its allowance equally, and those that need less
//! leave theirs to the others. So a small field survives beside any amount of dense data.

use std::collections::VecDeque;

use serde_json::{Map, Value};

use super::scan::{LEVELS_MAX, Member, Sizes, measure, members};

/// The key under which the fields that an object has no room for lie, as text.
pub const REST_KEY: &str = "…";
/// An object with too many fields keeps this many at each end.
const END_FIELDS_MAX: usize = 64;
/// With a smaller allowance, an array or object is not taken apart.
const NODES_MIN: usize = 16;

/// A value, and how much of it may become nodes.
#[derive(Debug)]
pub enum Part<'a> {
    /// All of it.
    Whole(&'a str),
    /// None: an array or object that stays text.
    Text(&'a str),
    /// Some of each item.
    Array(Vec<Part<'a>>),
    /// Some of each field, by its key in quotes; and the text of two or more other fields.
    Object(Vec<(&'a str, Part<'a>)>, Option<&'a str>),
}

impl<'a> Part<'a> {
    /// `text` must be one valid value, without space around it.
    pub(super) fn of(text: &'a str, allowance: usize) -> Self {
        let mut sizes = Sizes::new();
        let (end, nodes) = measure(text.as_bytes(), 0, |at, size| _ = sizes.insert(at, size));
        Self::within(text, &sizes, &Member { key: 0..0, value: 0..end, nodes }, allowance, 0)
    }

    fn within(text: &'a str, sizes: &Sizes, of: &Member, allowance: usize, level: usize) -> Self {
        let own = &text[of.value.clone()];
        if of.nodes <= allowance.max(1) {
            return Self::Whole(own);
        } else if allowance < NODES_MIN || level >= LEVELS_MAX {
            return Self::Text(own);
        }
        let is_object = own.starts_with('{');
        let count_max = (allowance - 1) / (1 + usize::from(is_object));
        let mut all = members(text.as_bytes(), of.value.start, Some(sizes));
        let (mut kept, mut rest) = (Vec::from_iter(all.by_ref().take(count_max + 1)), None);
        if kept.len() > count_max {
            if !is_object {
                return Self::Text(own);
            }
            let ends = END_FIELDS_MAX.min(allowance / 8);
            let (later, mut last) = (kept.split_off(ends), VecDeque::new());
            let start = later[0].key.start;
            for field in later.into_iter().chain(all) {
                last.push_back(field);
                if last.len() > ends {
                    rest = last.pop_front().map(|field| &text[start..field.value.end]);
                }
            }
            kept.extend(last);
        }
        let keys = if is_object { kept.len() } else { 0 };
        let share = share(&kept, allowance - 1 - keys);
        let part = |member: &Member| Self::within(text, sizes, member, share, level + 1);
        if is_object {
            let field = |field: &Member| (&text[field.key.clone()], part(field));
            Self::Object(kept.iter().map(field).collect(), rest)
        } else {
            Self::Array(kept.iter().map(part).collect())
        }
    }

    /// What is left as text becomes a string, and so does what exceeds the parser's limits.
    pub(super) fn to_value(&self) -> Value {
        match self {
            Self::Whole(text) => serde_json::from_str(text).unwrap_or_else(|_| (*text).into()),
            Self::Text(text) => (*text).into(),
            Self::Array(items) => items.iter().map(Self::to_value).collect(),
            Self::Object(fields, rest) => {
                let fields = fields.iter().map(|(key, part)| (unquoted(key), part.to_value()));
                let rest = rest.map(|rest| (REST_KEY.to_owned(), ["{", rest, "}"].concat().into()));
                Map::from_iter(fields.chain(rest)).into()
            }
        }
    }
}

/// The most nodes that each member may have, so that all have no more than `allowance`.
fn share(members: &[Member], mut allowance: usize) -> usize {
    let mut needs = Vec::from_iter(members.iter().map(|member| member.nodes));
    needs.sort_unstable();
    for (at, need) in needs.iter().enumerate() {
        let equal = allowance / (needs.len() - at);
        if *need > equal {
            return equal;
        }
        allowance -= need;
    }
    usize::MAX
}

/// A key with half a surrogate pair keeps its escapes.
pub(super) fn unquoted(key: &str) -> String {
    serde_json::from_str(key).unwrap_or_else(|_| key.trim_matches('"').to_owned())
}
