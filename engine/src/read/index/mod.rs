//! Which of a store's sessions a question needs, so that it need not load them all.

pub(crate) mod sql;

use turnseal_core::Timestamp;

use super::filter::Filter;

/// The sessions that a question is about. It may be given more.
#[derive(Clone, Copy)]
pub(crate) enum Focus<'a> {
    All,
    /// Those that these ids, native ids or prefixes name.
    Named(&'a [&'a str]),
    /// Those that were active from the first moment up to the second.
    Active(Option<Timestamp>, Option<Timestamp>),
    /// So many of the most recently updated: of all, of those without a parent, and of the heads of families.
    Latest(usize),
}

impl<'a> Focus<'a> {
    /// `session` is the filter's, if it has one.
    pub(crate) fn of(filter: &Filter, session: &'a [&'a str]) -> Self {
        match (session, filter.since, filter.until) {
            ([], None, None) => Self::All,
            ([], since, until) => Self::Active(since, until),
            _ => Self::Named(session),
        }
    }
}
