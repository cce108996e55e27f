//! The route that says which session wrote each line of a file on this machine.

use std::io::Read;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use turnseal::Filter;
use turnseal::read::Window;
use turnseal::reports::BlameLine;

use super::filter::{Filters, Paged};
use super::params::Params;
use crate::app::App;
use crate::failure::{Code, Result};

const FILE_BYTES_MAX: u64 = 4 << 20;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Question {
    /// The absolute path of a file that some session has changed.
    file: String,
    #[serde(flatten)]
    filters: Filters,
    #[serde(flatten)]
    window: Window,
}

/// A page of a file's lines.
#[derive(Serialize, JsonSchema)]
pub(super) struct Blame {
    #[serde(flatten)]
    page: Paged<BlameLine>,
    /// How many lines of the whole file have an author who passes the filters.
    written: usize,
}

pub(super) async fn file(app: App, Params(question): Params<Question>) -> Result<Blame> {
    let (file, filter) = (&question.file, question.filters.of(&app).await?);
    if !app.is_local {
        return Err(
            Code::Forbidden.with("a server for other machines does not read its machine's files")
        );
    }
    let mut changed = Filter::default();
    changed.path = Some(file.clone());
    let changes = app.recorder.files_with_inferred(changed).await?.rows;
    if !changes.iter().any(|row| row.abs_path == *file) {
        return Err(Code::NotFound.with(format_args!("no session has changed {file}")));
    }
    let found = app.recorder.blame(file, &read(file)?, &filter).await?;
    let written = found.rows.iter().filter(|line| line.author.is_some()).count();
    let page =
        Paged::of(&app, question.window, found, |line| Some(&line.author.as_ref()?.place.session))
            .await?;
    Ok(Blame { page, written })
}

fn read(file: &str) -> Result<String> {
    // Opening a pipe would wait for ever.
    if !turnseal::read::path::is_absolute(file) || !std::path::Path::new(file).is_file() {
        return Err(Code::NotFound.with(format_args!("{file} is not on this machine")));
    }
    let mut bytes = Vec::new();
    let read = std::fs::File::open(file)
        .and_then(|file| file.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| Code::Forbidden.with(format_args!("{file}: {cause}")))? as u64
        > FILE_BYTES_MAX
    {
        let limit = FILE_BYTES_MAX >> 20;
        return Err(
            Code::TooLarge.with(format_args!("{file} is over {limit} MiB; use `turnseal blame`"))
        );
    }
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| Code::Invalid.with(format_args!("{file} is not UTF-8 text")))?;
    Ok(text.trim_start_matches('\u{FEFF}').to_owned())
}
