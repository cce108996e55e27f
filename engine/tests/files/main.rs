//! Agents' files, from import to what is read back. The fixtures are invented.
#![allow(clippy::unwrap_used)]

mod acp;
mod atif;
mod blame;
mod caches;
mod channels;
mod claude;
mod codex;
mod codex_calls;
mod cost;
mod folders;
mod gemini;
mod import;
mod inbox;
mod laws;
mod opencode;
mod opencode2;
mod pi;
mod pieces;
mod projects;
mod restore;
mod resumed;
mod search;
mod streams;
mod support;
