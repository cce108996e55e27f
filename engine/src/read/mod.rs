//! Reading sessions: cached read models, the session index, filters and coverage.
//!
//! Start at [`Reader`](reader::Reader). A query works on a [`Scope`](scope::Scope), the sessions
//! that pass its filter, or on one open [`Session`](session::Session).

pub(crate) mod catalog;
pub(crate) mod filter;
pub(crate) mod index;
pub(crate) mod listing;
pub(crate) mod model;
pub(crate) mod naming;
pub(crate) mod projects;
pub(crate) mod reader;
pub(crate) mod running;
pub(crate) mod scope;
pub(crate) mod session;
mod spelling;
pub(crate) mod summary;
pub(crate) mod window;
