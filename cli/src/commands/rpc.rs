//! `turnseal rpc`

use std::io::IsTerminal;

use anyhow::{Context as _, Result};
use turnseal::store::IfAbsent;

use crate::context::{Context, Status};
use crate::render::PLAIN;

#[derive(clap::Args)]
#[command(
    after_help = r#"It speaks JSON-RPC 2.0, one message a line, and frees its locks when its input ends.
Example: echo '{"jsonrpc":"2.0","id":1,"method":"list"}' | turnseal rpc"#
)]
pub(crate) struct Args {
    /// Print the JSON Schema of every method instead
    #[arg(long)]
    schema: bool,
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    if args.schema {
        return context
            .out
            .line(PLAIN, format!("{:#}", turnseal_server::host_schema()))
            .map(|()| Status::Success);
    }
    let recorder = context.store.open(IfAbsent::Create)?;
    // Ctrl-C reaches the host too, which may still want to end its turn.
    if !std::io::stdin().is_terminal() {
        tokio::spawn(async { while tokio::signal::ctrl_c().await.is_ok() {} });
    }
    let served =
        turnseal_server::serve_host(&recorder, tokio::io::stdin(), tokio::io::stdout()).await;
    let closed = recorder.close().await;
    served.context("standard input")?;
    Ok(closed.map(|()| Status::Success)?)
}
