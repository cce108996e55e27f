//! Preparing the checkouts that a session works in.

mod git;
mod markers;
mod prepare;
mod remote;

pub(crate) mod workspace;
