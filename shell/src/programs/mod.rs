//! What well-known programs do, judged from their arguments: which files they use, what they print,
//! and which other commands they run.

mod cmd;
pub(crate) mod cmdlets;
pub(crate) mod effects;
pub(crate) mod find;
pub(crate) mod folders;
pub(crate) mod inline;
pub(crate) mod output;
pub(crate) mod wrappers;
