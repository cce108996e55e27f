//! Sessions as a reader sees them: cached read models, the session index, filters and coverage.
//!
//! Its handle is [`Reader`](reader::Reader). A question starts with a [`Scope`](scope::Scope), the
//! sessions that pass its filter, or with one open [`Session`](session::Session).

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
