//! Writes results to standard output, and warnings to standard error.

mod csv;
pub(crate) mod safe;

use std::fmt::{self, Display};
use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::sync::OnceLock;

use anstyle::Style;
use anyhow::Result;
use serde::Serialize;
use turnseal::Rules;
use turnseal::integrity::Masker;

/// Standard output was closed, as by `head`. The command then ends without an error.
#[derive(Debug)]
pub(crate) struct ClosedPipe;

impl Display for ClosedPipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("standard output is closed")
    }
}

impl std::error::Error for ClosedPipe {}

pub(crate) struct Output {
    writer: BufWriter<Stdout>,
    colour: bool,
    pub(crate) is_terminal: bool,
    /// The columns to fit lines into; output that is not a terminal is never cut or wrapped.
    pub(crate) width: Option<usize>,
    /// With `--csv`, the rows so far. Any of them can add a column.
    pub(crate) rows: Option<Vec<serde_json::Value>>,
}

impl Output {
    pub(crate) fn stdout() -> Self {
        let stdout = io::stdout();
        let is_terminal = stdout.is_terminal();
        let colour =
            is_terminal && anstream::AutoStream::choice(&stdout) != anstream::ColorChoice::Never;
        let columns =
            terminal_size::terminal_size_of(&stdout).map_or(100, |(width, _)| width.0.into());
        let width = is_terminal.then_some(columns.max(40));
        Self {
            writer: BufWriter::with_capacity(64 << 10, stdout),
            colour,
            is_terminal,
            width,
            rows: None,
        }
    }

    pub(crate) fn bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.writer.write_all(bytes).map_err(refusal)
    }

    /// Prints text that has been through [`safe`], without a line feed.
    pub(crate) fn text(&mut self, style: Style, text: impl Display) -> Result<()> {
        let style = if self.colour { style } else { Style::new() };
        write!(self.writer, "{style}{text}{style:#}").map_err(refusal)
    }

    pub(crate) fn line(&mut self, style: Style, text: impl Display) -> Result<()> {
        self.text(style, text)?;
        self.bytes(b"\n")
    }

    /// One value as JSON, without a line feed.
    pub(crate) fn json(&mut self, value: &impl Serialize) -> Result<()> {
        let mut serializer = serde_json::Serializer::with_formatter(&mut self.writer, Inert);
        value.serialize(&mut serializer).map_err(|error| refusal(error.into()))
    }

    pub(crate) fn json_lines<T: Serialize>(
        &mut self,
        values: impl IntoIterator<Item = T>,
    ) -> Result<()> {
        if let Some(rows) = &mut self.rows {
            return Ok(values
                .into_iter()
                .try_for_each(|value| serde_json::to_value(value).map(|row| rows.push(row)))?);
        }
        values.into_iter().try_for_each(|value| self.json(&value).and_then(|()| self.bytes(b"\n")))
    }

    pub(crate) fn finish(&mut self) -> Result<()> {
        if let Some(rows) = self.rows.take() {
            self.bytes(&csv::csv(rows)?)?;
        }
        self.flush()
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        self.writer.flush().map_err(refusal)
    }
}

fn refusal(error: io::Error) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => ClosedPipe.into(),
        _ => anyhow::Error::new(error).context("cannot write to standard output"),
    }
}

/// Also escapes the characters that JSON allows raw but that a terminal or a line splitter acts on.
struct Inert;

impl serde_json::ser::Formatter for Inert {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        writer: &mut W,
        mut text: &str,
    ) -> io::Result<()> {
        if text.bytes().any(|byte| byte >= 0x7F) {
            while let Some((at, active)) = text.char_indices().find(|(_, c)| safe::is_active(*c)) {
                write!(writer, "{}\\u{:04x}", &text[..at], u32::from(active))?;
                text = &text[at + active.len_utf8()..];
            }
        }
        writer.write_all(text.as_bytes())
    }
}

static WARNING_MASKER: OnceLock<Masker> = OnceLock::new();

/// Has [`warn`] mask by these rules, and not by the built-in ones.
pub(crate) fn mask_warnings_by(rules: &Rules) {
    let _ = WARNING_MASKER.set(Masker::new(rules));
}

/// Masks the secrets in text that did not come through a masking recorder.
pub(crate) fn masked(text: &str) -> String {
    match WARNING_MASKER.get() {
        Some(masker) => masker.mask(text),
        None => Masker::new(&Rules::builtin()).mask(text),
    }
}

/// Prints a labelled line on standard error, with secrets masked. The text may hold anything.
pub(crate) fn warn(label: &str, text: impl Display) {
    let _ = writeln!(io::stderr(), "{label}: {}", safe::line(&masked(&text.to_string())));
}

/// Prints a line without a style on an [`Output`], from a format string.
macro_rules! say {
    ($out:expr, $($text:tt)+) => { $out.line(anstyle::Style::new(), format_args!($($text)+)) };
}

/// Prints `note: …` through [`warn`], from a format string.
macro_rules! note {
    ($($text:tt)+) => { $crate::output::warn("note", format_args!($($text)+)) };
}

/// Prints `warning: …` through [`warn`], from a format string.
macro_rules! warning {
    ($($text:tt)+) => { $crate::output::warn("warning", format_args!($($text)+)) };
}

pub(crate) use {note, say, warning};
