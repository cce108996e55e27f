//! Reads text from files and standard input, and asks the user to confirm.

use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;

use anyhow::{Context as _, Result};
use turnseal::store::RECORD_BYTES_MAX;

use crate::output::Output;

/// Decodes `input` to UTF-8 as its byte order mark says. Without one, the bytes pass unchanged.
pub(crate) fn decoded(input: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

/// The text of a file, or for `-` of standard input.
pub(crate) fn read_text(file: &Path) -> Result<String> {
    let read = || {
        let input: Box<dyn Read> = if file == Path::new("-") {
            Box::new(io::stdin())
        } else {
            Box::new(std::fs::File::open(file)?)
        };
        io::read_to_string(decoded(input.take(RECORD_BYTES_MAX as u64)))
    };
    read().with_context(|| format!("cannot read {}", file.display()))
}

/// Asks a yes-or-no question on the terminal. Without a terminal, the answer is no.
pub(crate) fn confirm(question: &str) -> Result<bool> {
    if !io::stdin().is_terminal() {
        return Ok(false);
    }
    write!(io::stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).context("cannot read the answer")?;
    Ok(["y", "yes"].contains(&answer.trim().to_ascii_lowercase().as_str()))
}

/// Asks before an `action` that cannot be undone, once all output so far is on the screen.
pub(crate) fn agrees(action: &str, out: &mut Output) -> Result<bool> {
    out.flush()?;
    confirm(&format!("This cannot be undone. Really {action}?"))
}
