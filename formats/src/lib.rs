//! Turns the bytes of coding agents' files into events. Pure: it reads no file and no clock.
//!
//! A [`Probe`] tells a file's [`Format`] and session from its content, and a [`Decoder`] turns its
//! records into events. Decoders go by the shape of each line, and take any input: what they cannot
//! read becomes an `unknown` item.

mod acp;
mod atif;
pub mod bdk;
mod claude;
mod codex;
mod decoder;
mod document;
pub mod edits;
mod format;
mod gemini;
mod here_documents;
mod index;
mod json;
mod known_tools;
mod lines;
mod memory;
pub mod opencode;
mod pi;
pub mod play;
mod probe;
mod remainder;
mod restated;
pub mod runner;
mod salvage;
mod signed;
mod sink;
mod strangers;
mod stream;
mod text;
mod toolbox;
mod turn_state;

pub use decoder::{Decoder, Span, Tally};
pub use format::{Elsewhere, FORMATS, Format, Home, Identity, Placing};
pub use index::Index;
pub use known_tools::is_known_tool;
pub use lines::Encoding;
pub use probe::{Probe, Verdict};
pub use remainder::{Bookmark, landmarks, remainder};
pub use restated::{Reloading, bare_session_line};
pub use signed::signed_blocks;
pub use sink::{Continuation, Links};
pub use stream::{Grammar, Side, Sorter, before_open_text, is_message, wrapped};
