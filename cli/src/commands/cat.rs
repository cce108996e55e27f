//! `turnseal cat`

use anyhow::Result;
use serde_json::json;
use turnseal::Seq;
use turnseal::read::path;
use turnseal::reports::UnknownText;
use turnseal::store::IfAbsent;

use crate::context::{Context, Status, verdict};
use crate::output::{safe, warn};
use crate::render::PLAIN;

#[derive(clap::Args)]
#[command(after_help = "It never guesses: the exit status is 1 if the record cannot tell.\n\
    Example: turnseal cat 3f2a src/main.rs --at 40")]
pub(crate) struct Args {
    /// An id, a native id, or a unique prefix of either
    session: String,
    /// The file, from the session's folder or from the current one
    path: String,
    /// As it stood after this record [default: as the session left it]
    #[arg(long, value_name = "SEQ")]
    at: Option<Seq>,
}

pub(crate) async fn run(Args { session, path, at }: Args, context: &mut Context) -> Result<Status> {
    let recorder = context.store.open(IfAbsent::Fail)?;
    let mut text = recorder.file_text(&session, &path, at).await?;
    if text == Err(UnknownText::Unwritten) {
        let from_here =
            path::resolve(&std::env::current_dir().unwrap_or_default().to_string_lossy(), &path);
        text = recorder.file_text(&session, &from_here, at).await?;
    }
    let out = &mut context.out;
    let printed = match &text {
        _ if context.json => {
            let unknown = text.as_ref().err().map(ToString::to_string);
            out.json_lines([json!({"path": path, "text": text.as_ref().ok(), "unknown": unknown})])
        }
        Ok(text) if out.is_terminal => safe::lines(text).try_for_each(|line| out.line(PLAIN, line)),
        Ok(text) => out.bytes(text.as_bytes()),
        Err(cause) => {
            warn("note", format_args!("the record cannot tell what {path} held: {cause}"));
            Ok(())
        }
    };
    verdict(printed, text.is_ok())
}
