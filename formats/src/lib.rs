//! Everything that turnseal knows about particular coding agents: where their files lie, how those are
//! recognised and decoded, and how they are put back. Each agent is one module and one entry in
//! [`FORMATS`].
//!
//! A [`Probe`] finds a file's [`Format`] and session from its content, and a [`Decoder`] turns its
//! records into events. Decoders go by the shape of each line and accept any input: what they cannot
//! read becomes an `unknown` item. They use no file and no clock. Only agents' [`database`]s are read
//! from disk here, through a [`Container`].

mod acp;
mod amp;
mod antigravity;
mod atif;
pub mod bdk;
mod calls;
pub mod carry;
mod claude;
mod cline;
mod codex;
mod companions;
mod container;
mod copilot;
mod counts;
mod cursor;
pub mod database;
mod decoder;
mod dense;
mod document;
mod droid;
pub mod edits;
mod forgotten;
mod format;
mod framing;
mod gemini;
mod goose;
mod header;
mod here_documents;
mod identity;
mod index;
mod json;
mod kimi;
mod known_tools;
mod lines;
mod malformed;
mod memory;
pub mod models;
pub mod opencode;
mod pi;
pub mod play;
mod probe;
mod qwen;
mod registry;
pub mod runner;
mod signed;
mod sink;
mod sorter;
mod stream;
mod text;
mod toolbox;
mod turn_state;
mod unsupported;
mod vscode;
mod zed;

pub use container::{Container, is_private, is_row_track};
pub use decoder::{Decoder, Span, Tally};
pub use forgotten::{Bookmark, landmarks, new_part};
pub use format::{Elsewhere, Format, Home, Placing, SETTINGS_FOLDERS};
pub use identity::Identity;
pub use index::Index;
pub use known_tools::is_known_tool;
pub use lines::Encoding;
pub use probe::{Probe, Verdict};
pub use registry::{FORMATS, worktree_folders, worktree_homes};
pub use signed::signed_blocks;
pub use sink::{Continuation, Links};
pub use sorter::{Sorter, is_message};
pub use stream::{Grammar, Reloading, Side, before_open_text, wrapped};
pub use unsupported::unsupported_paths;
