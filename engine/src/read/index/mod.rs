//! Selecting the sessions that a query needs, so that it need not load them all.

pub(crate) mod sql;

use turnseal_core::Timestamp;

use super::filter::Filter;

/// The sessions that a query is about. The index may select more.
#[derive(Clone, Copy)]
pub(crate) enum Focus<'a> {
    All,
    /// Those that these ids, native ids or prefixes name.
    Named(&'a [&'a str]),
    /// Those that were active between the two times.
    Active(Option<Timestamp>, Option<Timestamp>),
    /// This many each of the latest sessions, the latest without a parent, and the latest families.
    Latest(usize),
}

impl<'a> Focus<'a> {
    /// `session` holds the session that the filter names, if any.
    pub(crate) fn of(filter: &Filter, session: &'a [&'a str]) -> Self {
        match (session, filter.since, filter.until) {
            ([], None, None) => Self::All,
            ([], since, until) => Self::Active(since, until),
            _ => Self::Named(session),
        }
    }
}
