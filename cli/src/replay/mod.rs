//! Plays a recorded session, for `replay` and `demo`.

pub(crate) mod agent;
pub(crate) mod pace;
pub(crate) mod terminal;
