//! Agents' files, from import to what is read back. The fixtures are invented.
#![allow(clippy::unwrap_used)]

mod caches;
mod claude;
mod codex;
mod import;
mod laws;
mod opencode;
mod restore;
mod support;
