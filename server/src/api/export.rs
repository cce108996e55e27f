//! The route that exports a session as a file.

use axum::http::header;
use axum::response::{IntoResponse, Response};
use schemars::{JsonSchema, SchemaGenerator};
use serde::Deserialize;
use serde_json::{Value, json};
use turnseal::{ExportFormat, ExportOptions, View};

use super::params::Params;
use super::session::{About, Moment};
use crate::answer::{Answer, BINARY};
use crate::app::App;
use crate::failure::{Code, Result};
use crate::{HtmlExport, HtmlOptions};

/// A file is made in memory, so that a failure can still be a status.
const FILE_BYTES_MAX: usize = 256 << 20;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Options {
    /// What to write.
    format: Format,
    /// Whether to add the sessions of its subagents, except to `native`.
    #[serde(default)]
    subagents: bool,
    /// For `native`, which file, by its number, name or path.
    source: Option<String>,
    #[serde(flatten)]
    moment: Moment,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    Native,
    Html,
    Md,
    Atif,
    Otlp,
}

pub(super) struct Download {
    name: String,
    bytes: Vec<u8>,
}

impl Answer for Download {
    fn content(_: &mut SchemaGenerator) -> Value {
        json!({ BINARY: {} })
    }

    fn respond(self) -> Response {
        let disposition = format!("attachment; filename=\"{}\"", self.name);
        let headers = [(header::CONTENT_TYPE, BINARY), (header::CONTENT_DISPOSITION, &disposition)];
        (headers, self.bytes).into_response()
    }
}

pub(super) async fn session(
    app: App,
    Params(About { session, own }): Params<About<Options>>,
) -> Result<Download> {
    let id = app.recorder.resolve(&session).await?;
    let job = Job { app: &app, id: id.as_str(), view: own.moment.view(), own: &own };
    let mut file = Download {
        name: id.short().replace(|c: char| !c.is_ascii_alphanumeric(), "-"),
        bytes: Vec::new(),
    };
    let extension = match own.format {
        Format::Native => job.native(&mut file).await.map(|()| ".jsonl"),
        Format::Html => job.html(&mut file).await.map(|()| ".html"),
        Format::Md => job.document(ExportFormat::Markdown, &mut file).await.map(|()| ".md"),
        Format::Atif => job.document(ExportFormat::Atif, &mut file).await.map(|()| ".atif.json"),
        Format::Otlp => job.document(ExportFormat::Otlp, &mut file).await.map(|()| ".otlp.json"),
    };
    file.name.push_str(extension?);
    Ok(file)
}

struct Job<'a> {
    app: &'a App,
    id: &'a str,
    view: View,
    own: &'a Options,
}

impl Job<'_> {
    async fn native(&self, file: &mut Download) -> Result<()> {
        let app = self.app.reading(self.app.mask_asked.or(Some(false)));
        let session = app.recorder.session_in(self.id, self.view).await?;
        let mut native = session.native(self.own.source.as_deref())?;
        while let Some(pieces) = native.next().await? {
            pieces.iter().try_for_each(|piece| file.add(piece))?;
        }
        Ok(())
    }

    async fn html(&self, file: &mut Download) -> Result<()> {
        let options = HtmlOptions {
            view: self.view,
            subagents: self.own.subagents,
            unmasked: !self.app.is_masked,
        };
        let mut export =
            HtmlExport::new(&self.app.recorder, self.id, &self.app.settings, options).await?;
        while let Some(text) = export.next().await? {
            file.add(text.as_bytes())?;
        }
        Ok(())
    }

    async fn document(&self, format: ExportFormat, file: &mut Download) -> Result<()> {
        let mut options = ExportOptions::default();
        (options.view, options.subagents) = (self.view, self.own.subagents);
        let mut export = self.app.recorder.export(self.id, format, None, options).await?;
        while let Some(text) = export.next().await? {
            file.add(text.as_bytes())?;
        }
        Ok(())
    }
}

impl Download {
    fn add(&mut self, bytes: &[u8]) -> Result<()> {
        if self.bytes.len() + bytes.len() > FILE_BYTES_MAX {
            let limit = FILE_BYTES_MAX >> 20;
            return Err(
                Code::TooLarge.with(format_args!("it is over {limit} MiB; use `turnseal export`"))
            );
        }
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }
}
