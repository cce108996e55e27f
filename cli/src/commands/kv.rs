//! `turnseal kv`

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde::Serialize;
use serde_json::json;
use turnseal::bdk::KvTransfer;
use turnseal::store::IfAbsent;
use turnseal::{JsonText, Kv, KvEntry, Mismatch, Seq};

use crate::context::{Context, Status};
use crate::input::read_text;
use crate::output::{note, say, warn, warning};
use crate::render::table::table;
use crate::render::{PLAIN, words};

#[derive(clap::Args)]
#[command(
    after_help = "The exit status is 1 for a missing key, or a condition that does not hold.\n\
    Example: turnseal kv put counter 2 --if-version 0"
)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a key's value, or with --json its version too
    #[command(after_help = "Example: turnseal kv get counter")]
    Get {
        /// The key
        key: String,
    },
    /// Set a key, and print its new version
    #[command(after_help = "Example: turnseal kv put counter 2 --if-version 0")]
    Put {
        /// The key
        key: String,
        /// JSON, such as 7 or '"text"' [default: read standard input]
        #[arg(allow_negative_numbers = true)]
        value: Option<String>,
        /// Only if the key does not exist
        #[arg(long, conflicts_with = "if_version")]
        if_absent: bool,
        /// Only if the key has this version
        #[arg(long, value_name = "VERSION")]
        if_version: Option<Seq>,
    },
    /// Remove a key, whether or not it exists
    #[command(after_help = "Example: turnseal kv delete counter")]
    Delete {
        /// The key
        key: String,
    },
    /// List keys with their values
    #[command(after_help = "Example: turnseal kv list user/")]
    List {
        /// Only keys that start with this
        prefix: Option<String>,
    },
    /// Take in the keys of a @cursor/bdk store
    #[command(after_help = "Example: turnseal kv import .agent-serve/kv")]
    Import {
        /// Its folder, usually .agent-serve/kv
        dir: PathBuf,
    },
    /// Write all keys into a @cursor/bdk store
    #[command(after_help = "Example: turnseal kv export .agent-serve/kv")]
    Export {
        /// Its folder
        dir: PathBuf,
    },
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    let recorder = match args.action {
        Action::Get { .. } | Action::List { .. } => context.store.open_or_empty()?,
        Action::Export { .. } | Action::Delete { .. } => context.store.open(IfAbsent::Fail)?,
        _ => context.store.open(IfAbsent::Create)?,
    };
    let status = act(args.action, &recorder.kv(), context).await;
    recorder.close().await?;
    status
}

async fn act(action: Action, kv: &Kv, context: &mut Context) -> Result<Status> {
    let out = &mut context.out;
    match action {
        Action::Get { key } => match kv.get(&key).await? {
            Some(entry) if context.json => out.json_lines([row(&entry)])?,
            Some(entry) => out.json_lines([entry.text()?])?,
            None => {
                note!("there is no key `{key}`");
                return Ok(Status::Finding);
            }
        },
        Action::Put { key, value, if_absent, if_version } => {
            let text = value.map_or_else(|| read_text(Path::new("-")), Ok)?;
            let value = JsonText::new(text.as_bytes())
                .context("the value is not JSON; text needs double quotes")?;
            let written = match if_version {
                Some(version) => kv.put_if_version(&key, version, &value).await?,
                None if if_absent => kv.put_if_absent(&key, &value).await?,
                None => Ok(kv.put(&key, &value).await?),
            };
            return put(&key, written, context);
        }
        Action::Delete { key } => {
            kv.delete(&key).await?;
            out.json_lines(context.json.then(|| json!({"ok": true, "key": key})))?;
        }
        Action::List { prefix } => match kv.list(&prefix.unwrap_or_default()).await? {
            entries if context.json => out.json_lines(entries.iter().map(row))?,
            entries if entries.is_empty() => note!("no keys"),
            entries => table(
                out,
                [">VERSION", "KEY", "VALUE"],
                entries.into_iter().map(|e| [e.version.to_string(), e.key, e.json]),
            )?,
        },
        Action::Import { dir } => return transferred(&kv.import_bdk(&dir).await?, context),
        Action::Export { dir } => return transferred(&kv.export_bdk(&dir).await?, context),
    }
    Ok(Status::Success)
}

#[derive(Serialize)]
struct Row<'a> {
    key: &'a str,
    version: Seq,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<JsonText<'a>>,
    /// A corrupt value, which must fail no listing.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<&'a str>,
}

#[derive(Serialize)]
struct Refusal<'a> {
    ok: bool,
    key: &'a str,
    current: Option<Row<'a>>,
}

fn row(entry: &KvEntry) -> Row<'_> {
    let value = entry.text().ok();
    let text = value.is_none().then_some(entry.json.as_str());
    Row { key: &entry.key, version: entry.version, value, text }
}

fn put(key: &str, written: Result<Seq, Mismatch>, context: &mut Context) -> Result<Status> {
    match (&written, context.json) {
        (Ok(version), true) => {
            context.out.json_lines([json!({"ok": true, "key": key, "version": version})])?
        }
        (Ok(version), false) => context.out.line(PLAIN, version)?,
        (Err(Mismatch { current }), true) => context.out.json_lines([Refusal {
            ok: false,
            key,
            current: current.as_ref().map(row),
        }])?,
        (Err(Mismatch { current: Some(entry) }), false) => {
            warn("not written", format_args!("`{key}` has version {}", entry.version))
        }
        (Err(Mismatch { current: None }), false) => {
            warn("not written", format_args!("there is no key `{key}`"))
        }
    }
    Ok(if written.is_ok() { Status::Success } else { Status::Finding })
}

fn transferred(transfer: &KvTransfer, context: &mut Context) -> Result<Status> {
    transfer.problems.iter().for_each(|(place, cause)| warning!("{place}: {cause}"));
    if context.json {
        context.out.json_lines([transfer])?;
    } else {
        let changed = words::count(transfer.changed, "key");
        say!(context.out, "{changed} changed, {} unchanged.", transfer.unchanged)?;
    }
    Ok(if transfer.problems.is_empty() { Status::Success } else { Status::Finding })
}
