//! Preparing the checkouts that a session works in.

mod git;
pub(crate) mod markers;
pub(crate) mod prepare;
mod remote;
pub(crate) mod sandbox;
