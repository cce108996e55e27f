//! Flags that several commands take.

pub(crate) mod filter;
pub(crate) mod rules;
pub(crate) mod session;
pub(crate) mod severity;
pub(crate) mod sign_off;
