//! Finds a file's format and session from its content.

use crate::document::Document;
use crate::format::Sniffer;
use crate::json::Parser;
use crate::lines::Lines;
use crate::sorter::is_stream_line;
use crate::{FORMATS, Format, Identity, malformed};

/// How many lines, or pieces of a document, may mean nothing to any format before the file is given up.
const FOREIGN_LINES_MAX: u32 = 200;

/// What a file turned out to be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// A transcript.
    Found(Identity),
    /// An agent's saved output or traffic, which a [`Sorter`](crate::Sorter) must divide among its
    /// sessions.
    Stream,
    /// Nothing but white space, or a chat that nobody has used.
    Empty,
    /// Its first line, or the document that it opens, is still being written.
    Unfinished,
    /// No format knows it; the text says why.
    Foreign(String),
    /// A session of this agent, which turnseal does not support.
    Unsupported(String),
    /// No line identifies it, and one is over
    /// [`RECORD_BYTES_MAX`](turnseal_core::RECORD_BYTES_MAX).
    LineTooLong,
}

/// Reads the start of a file until it can give a [`Verdict`].
pub struct Probe {
    lines: Lines,
    judge: Judge,
}

#[derive(Default)]
struct Judge {
    path: String,
    document: Document,
    pieces: u32,
    /// Whether it opens as a document that is laid out over many lines.
    is_spread: bool,
    parser: Parser,
    sniffers: Vec<Box<dyn Sniffer>>,
    lines: u32,
    found: Option<Identity>,
    is_stream: bool,
    /// The unsupported agent that wrote the file, if a line has shown that.
    lookalike: Option<String>,
    has_overlong_line: bool,
    /// Why the first line did not parse, or `Ok` if it did.
    first: Option<Result<(), String>>,
}

impl Probe {
    /// A probe for the file at `path`, whose name and folders can bear on its identity.
    pub fn new(path: &str) -> Self {
        let sniffers = FORMATS.iter().filter_map(|format| (format.sniffer)(path)).collect();
        Self {
            lines: Lines::default(),
            judge: Judge { path: path.to_owned(), sniffers, ..Judge::default() },
        }
    }

    /// Takes the next bytes, and returns the verdict once more would not change it.
    pub fn push(&mut self, bytes: &[u8]) -> Option<Verdict> {
        self.lines.push_checked(bytes, |number, text, is_too_long| {
            self.judge.has_overlong_line |= is_too_long;
            if !is_too_long {
                self.judge.line(number, text);
            }
        });
        self.judge.settled().or_else(|| self.judge.has_given_up().then(|| self.judge.foreign()))
    }

    /// The verdict at the end of the file.
    pub fn finish(mut self) -> Verdict {
        let alone = self.judge.lines == 0;
        let unfinished = self.lines.unfinished().filter(|_| !self.lines.is_overlong());
        let torn = unfinished.filter(|(number, text)| !self.judge.line(*number, text));
        self.judge.has_overlong_line |= self.lines.is_overlong();
        let so_far = || self.judge.so_far().map(|identity| self.judge.owned(identity));
        if let Some(verdict) = self.judge.settled().or_else(so_far) {
            return verdict;
        }
        match torn.as_ref().map(|(_, text)| &text[..]) {
            _ if self.judge.has_overlong_line => Verdict::LineTooLong,
            Some(text) if has_bare_returns(text) => Verdict::Foreign(
                "its lines end in a carriage return alone; convert them to line feeds".into(),
            ),
            // A byte order mark, or its start, can be all that has been written.
            Some([b'{', ..] | [0xEF | 0xFE | 0xFF] | [0xEF, 0xBB]) if alone => Verdict::Unfinished,
            _ if self.judge.lines == 0 => Verdict::Empty,
            _ if self.judge.sniffers.iter().any(|sniffer| sniffer.is_unused()) => Verdict::Empty,
            _ if self.judge.is_spread && self.judge.document.is_open() => Verdict::Unfinished,
            _ => self.judge.foreign(),
        }
    }
}

impl Judge {
    /// Returns whether the line is a JSON object.
    fn line(&mut self, number: u64, text: &[u8]) -> bool {
        if self.settled().is_some() || self.has_given_up() {
            return true;
        }
        self.lines = self.lines.saturating_add(1);
        let text = String::from_utf8_lossy(text);
        let text = text.as_bytes();
        // An object on a line of its own within a document is no line of a session.
        let parsed = match self.is_spread && self.document.is_open() {
            true => Ok(()),
            false => self.record(text),
        };
        if parsed.is_err() && !has_bare_returns(text) {
            for record in
                malformed::records(text).into_iter().filter(|part| part.len() < text.len())
            {
                if self.settled().is_none() {
                    let _ = self.record(record);
                }
            }
        }
        if self.found.is_none() && !self.document.has_ended() {
            self.is_spread |= self.lines == 1 && text == b"{";
            self.document.line(text, |piece| {
                self.pieces = self.pieces.saturating_add(1);
                let _ = self.parser.object(piece, |piece| {
                    let mut sniffers = self.sniffers.iter_mut();
                    self.found = self
                        .found
                        .take()
                        .or_else(|| sniffers.find_map(|s| s.piece(piece, FORMATS)));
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

    fn record(&mut self, text: &[u8]) -> Result<(), String> {
        self.parser.object(text, |line| {
            let is_claimed = || self.sniffers.iter().any(|sniffer| sniffer.so_far().is_some());
            let writer = FORMATS.iter().find_map(|format| (format.lookalikes.writer)(line));
            self.lookalike = writer.filter(|_| !is_claimed()).map(str::to_owned);
            self.found = self.sniffers.iter_mut().find_map(|sniffer| sniffer.line(line));
        })
    }

    /// The verdict, if some line has given it.
    fn settled(&self) -> Option<Verdict> {
        let found = || self.found.clone().map(|identity| self.owned(identity));
        let unsupported = self.lookalike.clone().map(Verdict::Unsupported);
        unsupported.or_else(found).or(self.is_stream.then_some(Verdict::Stream))
    }

    /// The verdict on a file with this identity, which is refused if it lies in a lookalike's
    /// folder.
    fn owned(&self, identity: Identity) -> Verdict {
        let owner = Format::of(&identity.agent).and_then(|own| own.lookalikes.owner_of(&self.path));
        owner.map_or(Verdict::Found(identity), |agent| Verdict::Unsupported(agent.to_owned()))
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

fn has_bare_returns(text: &[u8]) -> bool {
    memchr::memmem::find(text, b"}\r{").is_some()
}
