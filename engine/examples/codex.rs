//! Runs one turn of the real Codex, on the session's earlier thread if it has one.
//!
//! ```sh
//! cargo run -p turnseal --example codex -- STORE ~/.codex 'List the files'
//! ```

use std::process::Stdio;

use turnseal::Recorder;
use turnseal::runner::{CodexRequest, Stream};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [store, home, prompt] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: codex STORE CODEX_HOME PROMPT".into());
    };
    let recorder = Recorder::open(store)?;
    let mut writer = recorder.lock(&"codex-example".parse()?).await?;
    let mut turn = writer.begin(prompt).await?;
    let mut request = CodexRequest::default();
    request.home = home.into();
    request.cwd = std::env::current_dir()?.to_string_lossy().into_owned();
    request.standing.core = "Answer briefly.".into();
    let run = turn.plan_codex(Stream::CodexExec, request).await?;

    let mut codex = tokio::process::Command::new("codex");
    codex.args(["exec", "--json"]).args(run.resume().into_iter().flat_map(|id| ["resume", id]));
    codex.arg("--").arg(run.input()).env("CODEX_HOME", home);
    let mut codex = codex.stdin(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    // The pipe stays open until Codex has finished writing its rollout.
    let mut output = codex.stdout.take().ok_or("Codex has no output")?;
    let end = turn.follow(run, &mut output).await?;
    if end.status != turnseal::Outcome::Cancelled {
        codex.wait().await?;
    }

    println!(
        "{:?}, {} tokens: {}",
        end.status,
        end.usage.total(),
        end.terminal_text.unwrap_or_default()
    );
    writer.unlock().await?;
    Ok(recorder.close().await?)
}
