//! `turnseal fork`, `turnseal close` and `turnseal title`

use std::time::SystemTime;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use turnseal::store::IfAbsent;
use turnseal::{Seq, SessionId, TitleOrigin};

use crate::context::{Context, Status};
use crate::output::{note, safe};
use crate::render::PLAIN;

#[derive(clap::Args)]
#[command(
    after_help = "It prints the new session's id.\nExample: turnseal fork 3f2a second-try --at 120"
)]
pub(crate) struct ForkArgs {
    /// An id, a native id, or a unique prefix of either
    session: String,
    /// The new session's id [default: made up]
    new: Option<SessionId>,
    /// The last record to copy [default: all]
    #[arg(long, value_name = "SEQ")]
    at: Option<Seq>,
}

#[derive(clap::Args)]
#[command(
    after_help = "A closed session stays readable. Its open turns are cancelled, and appends are refused.\n\
    Example: turnseal close 3f2a"
)]
pub(crate) struct CloseArgs {
    /// An id, a native id, or a unique prefix of either
    session: String,
    /// Let a closed session take events again
    #[arg(long)]
    reopen: bool,
}

#[derive(clap::Args)]
#[command(after_help = "Example: turnseal title 3f2a 'Fix the tide table'")]
pub(crate) struct TitleArgs {
    /// An id, a native id, or a unique prefix of either
    session: String,
    /// The new title, which no generated one then replaces [default: print the title]
    text: Option<String>,
    /// Set it as a generated title, which gives way to a person's
    #[arg(long, requires = "text")]
    generated: bool,
}

pub(crate) async fn fork(args: ForkArgs, context: &mut Context) -> Result<Status> {
    let recorder = context.store.open(IfAbsent::Fail)?;
    let made_up = || {
        SessionId::derive(&[
            "fork",
            &args.session,
            &format!("{:?} {}", SystemTime::now(), std::process::id()),
        ])
    };
    let id = args.new.clone().unwrap_or_else(made_up);
    let point = recorder.fork(&args.session, args.at, &id).await?;
    recorder.close().await?;
    print(json!({"id": id, "forked_from": point}), id.as_str(), context)
}

pub(crate) async fn close(args: CloseArgs, context: &mut Context) -> Result<Status> {
    let recorder = context.store.open(IfAbsent::Fail)?;
    let id = recorder.resolve(&args.session).await?;
    let generation = if args.reopen {
        recorder.reopen(&id).await?;
        recorder.state(&id).await?.generation()
    } else {
        recorder.close_session(&id).await?
    };
    recorder.close().await?;
    let text = format!("{} is {}.", id.short(), if args.reopen { "open" } else { "closed" });
    print(json!({"id": id, "closed": !args.reopen, "generation": generation}), &text, context)
}

pub(crate) async fn title(args: TitleArgs, context: &mut Context) -> Result<Status> {
    let recorder = context.store.open(IfAbsent::Fail)?;
    let id = recorder.resolve(&args.session).await?;
    if let Some(text) = &args.text {
        ensure!(!text.trim().is_empty(), "a title cannot be blank");
        recorder
            .set_title(
                &id,
                text,
                if args.generated { TitleOrigin::Generated } else { TitleOrigin::User },
            )
            .await?;
    }
    if let Some(text) = &args.text {
        let stored = recorder.exact().session(id.as_str()).await?;
        if stored.summary().title.as_deref() != Some(text.trim()) {
            note!("a person has given this session its title, which stands");
        }
    }
    let title = recorder.session(id.as_str()).await?.summary().title.clone();
    recorder.close().await?;
    print(json!({"id": id, "title": title}), title.as_deref().unwrap_or("(untitled)"), context)
}

fn print(row: Value, text: &str, context: &mut Context) -> Result<Status> {
    let printed = if context.json {
        context.out.json_lines([row])
    } else {
        context.out.line(PLAIN, safe::line(text))
    };
    printed.map(|()| Status::Success)
}
