//! `turnseal checkpoint`, `turnseal key`, `turnseal bundle` and `turnseal detach`

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use turnseal::store::IfAbsent;

use crate::config::keys_folder;
use crate::context::{Context, Status};
use crate::flags::rules::RulesArgs;
use crate::flags::sign_off::SignOffArgs;
use crate::output::{note, safe, say, warning};
use crate::render::PLAIN;
use crate::render::words::{count, size};

#[derive(clap::Args)]
#[command(
    after_help = "Keep it where this machine cannot change it. `turnseal verify --checkpoint FILE` then\n\
    shows any change to what is recorded now.\n\
    Example: turnseal checkpoint > 2026-12-01.checkpoint"
)]
pub(crate) struct CheckpointArgs {
    /// Sign even if the store is damaged or does not extend the last checkpoint, as after restoring a backup
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("signed").args(["by", "reason"]).multiple(true).requires("new"),
    after_help = "The key is made on first use, in ~/.config/turnseal/keys or TURNSEAL_KEYS.\n\
    Example: turnseal key > laptop.pub"
)]
pub(crate) struct KeyArgs {
    /// Replace a key that is lost, which stays on the store's record
    #[arg(long)]
    new: bool,
    #[command(flatten)]
    sign_off: SignOffArgs,
}

#[derive(clap::Args)]
#[command(after_help = "Subagents come too, and secrets are masked unless you pass --no-mask.\n\
    Of other sessions it holds only a count and salted hashes.\n\
    Example: turnseal bundle 3f2a -o incident.bundle")]
pub(crate) struct BundleArgs {
    /// Ids, native ids, or unique prefixes of either
    #[arg(required = true, value_name = "SESSION")]
    sessions: Vec<String>,
    /// The file to create [default: the first session's id with .bundle]
    #[arg(long, short, value_name = "FILE", visible_alias = "out")]
    output: Option<PathBuf>,
    #[command(flatten)]
    rules: RulesArgs,
}

pub(crate) async fn checkpoint(args: CheckpointArgs, context: &mut Context) -> Result<Status> {
    let recorder = context.store.open(IfAbsent::Fail)?;
    let checkpoint = match args.force {
        true => recorder.checkpoint_anew().await?,
        false => recorder.checkpoint().await?,
    };
    context.out.text(PLAIN, checkpoint)?;
    context.out.flush()?;
    if std::io::stderr().is_terminal() {
        note!("keep this away from this machine; `turnseal key` prints the key that verifies it");
    }
    Ok(Status::Success)
}

pub(crate) async fn key(args: KeyArgs, context: &mut Context) -> Result<Status> {
    let recorder = context.store.open(IfAbsent::Fail)?;
    let key = match args.new {
        true => recorder.replace_key(&args.sign_off.order()).await?.to_string(),
        false => recorder.verifying_key().await?.to_string(),
    };
    if args.new {
        note!(
            "give this key to all who verify this store; a team's store that knows the old one needs `turnseal origins ORIGIN --reset`"
        );
        note!(
            "text that was redacted under a lost key is not recognised in new lines; run `turnseal secrets` after the next import"
        );
    }
    if context.json {
        context.out.json_lines([
            json!({ "key": key, "folder": keys_folder().map(|f| f.display().to_string()) }),
        ])?;
    } else {
        context.out.line(PLAIN, key)?;
    }
    Ok(Status::Success)
}

pub(crate) async fn bundle(args: BundleArgs, context: &mut Context) -> Result<Status> {
    let (recorder, rules) = (context.store.open(IfAbsent::Fail)?, args.rules.load()?);
    let queries: Vec<&str> = args.sessions.iter().map(String::as_str).collect();
    let path = match args.output {
        Some(path) => path,
        None => {
            let id = recorder.resolve(queries.first().unwrap_or(&"")).await?;
            let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
            format!("{}.bundle", id.short().replace(|c| !is_plain(c), "-").trim_start_matches('-'))
                .into()
        }
    };
    let bundled =
        recorder.bundle_with(&queries, &path, Some(&rules).filter(|_| !context.no_mask)).await?;
    if bundled.diverged {
        warning!(
            "this store does not extend the last checkpoint that its key signed; if it is a backup, the sessions may have grown since"
        );
    }
    let file = safe::line(&path.to_string_lossy());
    if context.json {
        let mut json = serde_json::to_value(&bundled)?;
        json["path"] = path.to_string_lossy().into();
        context.out.json_lines([json])?;
    } else {
        let (sessions, records) =
            (count(bundled.sessions.len() as u64, "session"), count(bundled.records, "record"));
        say!(context.out, "Wrote {sessions} with {records} to {file} ({}).", size(bundled.bytes))?;
        if bundled.masked > 0 {
            let masked = count(bundled.masked, "record");
            say!(context.out, "Secrets are masked in {masked} of it.")?;
        }
        say!(
            context.out,
            "Give the receiver this key by another way, for `turnseal verify FILE --key KEY`:"
        )?;
        context.out.line(PLAIN, &bundled.key)?;
    }
    Ok(Status::Success)
}

pub(crate) async fn detach(context: &mut Context) -> Result<Status> {
    let detached = context.store.open(IfAbsent::Fail)?.detach().await?;
    let (out, former) = (&mut context.out, detached.former.to_string_lossy());
    if context.json {
        let row = json!({ "origin": detached.origin, "key": detached.key, "former": former });
        return out.json_lines([row]).map(|()| Status::Success);
    }
    say!(out, "This is now a store of its own, {}. Its public key is:", detached.origin)?;
    out.line(PLAIN, &detached.key)?;
    say!(out, "The store as it was is in {}.", safe::line(&former))?;
    say!(out, "Earlier checkpoints verify against that. No erasure reaches it, so delete it when")?;
    say!(out, "you no longer need them.").map(|()| Status::Success)
}
