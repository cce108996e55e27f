//! `turnseal blob`

use anyhow::Result;
use serde_json::json;
use turnseal::Event;
use turnseal::store::IfAbsent;

use crate::context::{Context, Status};
use crate::output::{note, safe};
use crate::render::PLAIN;
use crate::render::table::table;

#[derive(clap::Args)]
#[command(after_help = "Example: turnseal blob 3f2a sha256:9f86 > screenshot.png")]
pub(crate) struct Args {
    /// An id, a native id, or a unique prefix of either
    session: String,
    /// The blob to write out, or the start of its digest [default: list them]
    digest: Option<String>,
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    let session = context.store.open(IfAbsent::Fail)?.session(&args.session).await?;
    let (mut events, mut rows, mut found) = (session.events(), Vec::new(), None);
    while let Some(batch) = events.next().await? {
        for row in batch {
            let Event::Blob(blob) = row.entry.event else { continue };
            match args.digest.as_deref().map(|digest| digest.trim_start_matches("sha256:")) {
                None => rows.push((blob.bytes().len(), blob.digest, blob.media_type, blob.name)),
                Some(start) if blob.digest.starts_with(&format!("sha256:{start}")) => {
                    let is_alone = found
                        .as_ref()
                        .is_none_or(|other: &turnseal::Blob| other.digest == blob.digest);
                    anyhow::ensure!(is_alone, "several digests start with `{start}`");
                    found = Some(blob);
                }
                Some(_) => {}
            }
        }
    }
    if let Some(blob) = found {
        if blob.is_masked() {
            note!("secrets in it are masked");
        }
        match context.out.is_terminal {
            true => safe::lines(&String::from_utf8_lossy(&blob.bytes()))
                .try_for_each(|line| context.out.line(PLAIN, line))?,
            false => context.out.bytes(&blob.bytes())?,
        }
    } else if args.digest.is_some() || rows.is_empty() {
        note!("the session has no such blob");
        return Ok(if args.digest.is_some() { Status::Finding } else { Status::Success });
    } else if context.json {
        let row = |(bytes, digest, media_type, name)| json!({"digest": digest, "bytes": bytes, "media_type": media_type, "name": name});
        context.out.json_lines(rows.into_iter().map(row))?;
    } else {
        let row =
            |(bytes, digest, media_type, name): (usize, String, Option<String>, Option<String>)| {
                [
                    digest.chars().take(19).collect(),
                    bytes.to_string(),
                    media_type.unwrap_or_default(),
                    name.unwrap_or_default(),
                ]
            };
        table(&mut context.out, ["DIGEST", ">BYTES", "TYPE", "NAME"], rows.into_iter().map(row))?;
    }
    Ok(Status::Success)
}
