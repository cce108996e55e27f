//! The route that exports a session as a file, which is made as fast as its client reads.

use std::io;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use schemars::{JsonSchema, SchemaGenerator};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use turnseal::{ExportFormat, ExportOptions, SessionId};

use super::params::Params;
use super::session::{About, Moment};
use crate::answer::{Answer, BINARY};
use crate::app::App;
use crate::failure::{Code, Result};
use crate::{HtmlExport, HtmlOptions};

/// A failure within the first piece is still a status. A later one breaks the connection.
const PIECE_BYTES: usize = 1 << 20;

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
    body: Body,
}

impl Answer for Download {
    fn content(_: &mut SchemaGenerator) -> Value {
        json!({ BINARY: {} })
    }

    fn respond(self) -> Response {
        let disposition = format!("attachment; filename=\"{}\"", self.name);
        let headers = [(header::CONTENT_TYPE, BINARY), (header::CONTENT_DISPOSITION, &disposition)];
        (headers, self.body).into_response()
    }
}

pub(super) async fn session(
    app: App,
    Params(About { session, own }): Params<About<Options>>,
) -> Result<Download> {
    let recorder = app.recorder.clone();
    let id = app.work(async move { recorder.resolve(&session).await }).await??;
    let extension = match own.format {
        Format::Native => "jsonl",
        Format::Html => "html",
        Format::Md => "md",
        Format::Atif => "atif.json",
        Format::Otlp => "otlp.json",
    };
    let name = id.short().replace(|c: char| !c.is_ascii_alphanumeric(), "-") + "." + extension;
    let (sender, mut pieces) = mpsc::channel(1);
    let file = File { sender: sender.clone(), bytes: Vec::new() };
    let (seats, job) = (app.exports.clone(), Job { app, id, own });
    tokio::spawn(async move {
        tokio::select! {
            last = App::work_among(&seats, job.write(file)) => {
                drop(sender.send(last.flatten().map(Piece::Last)).await);
            }
            () = sender.closed() => {}
        }
    });
    let first = match next(&mut pieces).await? {
        Piece::Last(all) => return Ok(Download { name, body: all.into() }),
        Piece::More(first) => first,
    };
    let rest = stream::unfold(Some(pieces), async |pieces| {
        let mut pieces = pieces?;
        Some(match next(&mut pieces).await {
            Ok(Piece::More(bytes)) => (Ok(bytes), Some(pieces)),
            Ok(Piece::Last(bytes)) => (Ok(bytes), None),
            Err(failure) => {
                tracing::error!(error = failure.message, "an export broke off");
                (Err(io::Error::other(failure.message)), None)
            }
        })
    });
    Ok(Download { name, body: Body::from_stream(stream::iter([Ok(first)]).chain(rest)) })
}

enum Piece {
    More(Vec<u8>),
    Last(Vec<u8>),
}

async fn next(pieces: &mut mpsc::Receiver<Result<Piece>>) -> Result<Piece> {
    pieces.recv().await.unwrap_or_else(|| Err(Code::Failed.with("the export was stopped")))
}

/// The writing end of a download.
struct File {
    sender: mpsc::Sender<Result<Piece>>,
    bytes: Vec<u8>,
}

impl File {
    /// Waits while the client is behind.
    async fn add(&mut self, bytes: &[u8]) -> Result<()> {
        for bytes in bytes.chunks(PIECE_BYTES) {
            if self.bytes.len() + bytes.len() > PIECE_BYTES {
                let piece = Piece::More(std::mem::take(&mut self.bytes));
                let gone = |_| Code::Failed.with("the client has gone");
                self.sender.send(Ok(piece)).await.map_err(gone)?;
            }
            self.bytes.extend_from_slice(bytes);
        }
        Ok(())
    }
}

struct Job {
    app: App,
    id: SessionId,
    own: Options,
}

impl Job {
    /// Returns the last piece.
    async fn write(self, mut file: File) -> Result<Vec<u8>> {
        match self.own.format {
            Format::Native => self.native(&mut file).await,
            Format::Html => self.html(&mut file).await,
            Format::Md => self.document(ExportFormat::Markdown, &mut file).await,
            Format::Atif => self.document(ExportFormat::Atif, &mut file).await,
            Format::Otlp => self.document(ExportFormat::Otlp, &mut file).await,
        }?;
        Ok(file.bytes)
    }

    async fn native(&self, file: &mut File) -> Result<()> {
        let app = self.app.reading(self.app.mask_asked.or(Some(false)));
        let session = app.recorder.session_in(self.id.as_str(), self.own.moment.view()).await?;
        let mut native = session.native(self.own.source.as_deref())?;
        while let Some(pieces) = native.next().await? {
            for piece in pieces {
                file.add(&piece).await?;
            }
        }
        Ok(())
    }

    async fn html(&self, file: &mut File) -> Result<()> {
        let (App { recorder, is_masked, .. }, id) = (&self.app, self.id.as_str());
        let options = HtmlOptions {
            view: self.own.moment.view(),
            subagents: self.own.subagents,
            unmasked: !is_masked,
        };
        let mut export = HtmlExport::new(recorder, id, &self.app.settings, options).await?;
        while let Some(text) = export.next().await? {
            file.add(text.as_bytes()).await?;
        }
        Ok(())
    }

    async fn document(&self, format: ExportFormat, file: &mut File) -> Result<()> {
        let mut options = ExportOptions::default();
        (options.view, options.subagents) = (self.own.moment.view(), self.own.subagents);
        let mut export = self.app.recorder.export(self.id.as_str(), format, None, options).await?;
        while let Some(text) = export.next().await? {
            file.add(text.as_bytes()).await?;
        }
        Ok(())
    }
}
