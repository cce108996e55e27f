//! Tells a file's format and session from its content.

use turnseal_core::RECORD_BYTES_MAX;

use crate::document::Document;
use crate::format::Sniffer;
use crate::json::Parser;
use crate::lines::Lines;
use crate::stream::is_stream_line;
use crate::{FORMATS, Identity};

/// How many lines, or pieces of a document, may mean nothing to any format before the file is given up.
const FOREIGN_LINES_MAX: u32 = 200;

/// What a file turned out to be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// A transcript.
    Found(Identity),
    /// An agent's output or traffic, for a [`Sorter`](crate::Sorter) to deal out to its sessions.
    Stream,
    /// Nothing but white space.
    Empty,
    /// Its first line, or the document that it opens, is still being written.
    Unfinished,
    /// No format knows it; the text says why.
    Foreign(String),
    /// A line is over [`RECORD_BYTES_MAX`].
    LineTooLong,
}

/// Reads the start of a file until it can give a [`Verdict`].
pub struct Probe {
    lines: Lines,
    judge: Judge,
}

#[derive(Default)]
struct Judge {
    document: Document,
    pieces: u32,
    /// Whether it opens as a document that is laid out over many lines.
    is_spread: bool,
    parser: Parser,
    sniffers: Vec<Box<dyn Sniffer>>,
    lines: u32,
    found: Option<Identity>,
    is_stream: bool,
    /// Why the first line did not parse, or `Ok` if it did.
    first: Option<Result<(), String>>,
}

impl Probe {
    /// A probe for the file at `path`, whose name and folders can bear on its identity.
    pub fn new(path: &str) -> Self {
        let sniffers = FORMATS.iter().filter_map(|format| (format.sniffer)(path)).collect();
        Self { lines: Lines::default(), judge: Judge { sniffers, ..Judge::default() } }
    }

    /// Takes the next bytes, and returns the verdict once more would not change it.
    pub fn push(&mut self, bytes: &[u8]) -> Option<Verdict> {
        self.lines.push(bytes, |number, text| {
            self.judge.line(number, text);
        });
        if let Some(identity) = self.judge.found.clone() {
            Some(Verdict::Found(identity))
        } else if self.judge.is_stream {
            Some(Verdict::Stream)
        } else if self.lines.pending_bytes() > RECORD_BYTES_MAX {
            Some(self.judge.so_far().map_or(Verdict::LineTooLong, Verdict::Found))
        } else if self.judge.has_given_up() {
            Some(self.judge.foreign())
        } else {
            None
        }
    }

    /// The verdict at the end of the file.
    pub fn finish(mut self) -> Verdict {
        let alone = self.judge.lines == 0;
        let unfinished = self.lines.unfinished();
        let torn = unfinished.filter(|(number, text)| !self.judge.line(*number, text));
        if self.judge.is_stream {
            return Verdict::Stream;
        }
        if let Some(identity) = self.judge.found.clone().or_else(|| self.judge.so_far()) {
            return Verdict::Found(identity);
        }
        match torn.as_ref().map(|(_, text)| &text[..]) {
            Some(text) if memchr::memmem::find(text, b"}\r{").is_some() => Verdict::Foreign(
                "its lines end in a carriage return alone; convert them to line feeds".into(),
            ),
            // A byte order mark, or its start, can be all that has been written.
            Some([b'{', ..] | [0xEF | 0xFE | 0xFF | 0] | [0xEF, 0xBB]) if alone => {
                Verdict::Unfinished
            }
            _ if self.judge.lines == 0 => Verdict::Empty,
            _ if self.judge.is_spread && self.judge.document.is_open() => Verdict::Unfinished,
            _ => self.judge.foreign(),
        }
    }
}

impl Judge {
    /// Returns whether the line is a JSON object.
    fn line(&mut self, number: u64, text: &[u8]) -> bool {
        if self.found.is_some() || self.is_stream || self.has_given_up() {
            return true;
        }
        self.lines = self.lines.saturating_add(1);
        let text = String::from_utf8_lossy(text);
        let text = text.as_bytes();
        // An object on a line of its own within a document is no line of a session.
        let parsed = match self.is_spread && self.document.is_open() {
            true => Ok(()),
            false => self.parser.object(text, |line| {
                self.found = self.sniffers.iter_mut().find_map(|sniffer| sniffer.line(line));
            }),
        };
        if self.found.is_none() && !self.document.has_ended() {
            self.is_spread |= self.lines == 1 && text == b"{";
            self.document.line(text, |piece| {
                self.pieces = self.pieces.saturating_add(1);
                let _ = self.parser.object(piece, |piece| {
                    let mut sniffers = self.sniffers.iter_mut();
                    self.found =
                        self.found.take().or_else(|| sniffers.find_map(|s| s.piece(piece)));
                });
            });
        }
        self.is_stream = self.found.is_none()
            && !self.is_spread
            && self.so_far().is_none()
            && is_stream_line(&mut self.parser, text);
        let is_object = parsed.is_ok();
        self.first.get_or_insert(parsed.map_err(|cause| match text {
            [b'[', ..] => "it is one JSON array, and a session has one JSON object a line".into(),
            _ => format!("line {number}: {cause}"),
        }));
        is_object
    }

    fn has_given_up(&self) -> bool {
        let read = if self.is_spread && self.document.is_open() { self.pieces } else { self.lines };
        read > FOREIGN_LINES_MAX
            && !self.sniffers.iter().any(|sniffer| sniffer.is_promising())
            && self.so_far().is_none()
    }

    fn so_far(&self) -> Option<Identity> {
        self.sniffers.iter().find_map(|sniffer| sniffer.so_far())
    }

    fn foreign(&self) -> Verdict {
        Verdict::Foreign(match &self.first {
            _ if self.is_spread => "it is a JSON document of no known agent".into(),
            Some(Err(cause)) => cause.clone(),
            _ => "its lines are JSON of no known agent".into(),
        })
    }
}
