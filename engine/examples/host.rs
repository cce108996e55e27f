//! A small agent host that survives being killed at any point.
//!
//! ```sh
//! cargo run -p turnseal --example host -- STORE FOLDER workspace.json 'run ls' 'run rm notes.txt'
//! ```
//!
//! It prepares the workspace, takes up or reports the turn that a crash cut short, and works off its
//! queue. The model is a stand-in that calls the shell for a prompt that starts with `run`. The rest
//! is real: `rm` waits an hour for approval, which any process can give with `Recorder::decide`.

use std::time::{Duration, SystemTime};

use turnseal::environment::{Local, Sandbox, Workspace};
use turnseal::{ActiveTurn, Item, ItemStatus, ItemUpdate, Outcome, Recorder, Timestamp};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[tokio::main]
async fn main() -> Result<()> {
    host(&std::env::args().skip(1).collect::<Vec<_>>()).await
}

pub(crate) async fn host(args: &[String]) -> Result<()> {
    let [store, folder, workspace, prompts @ ..] = args else {
        return Err("usage: host STORE FOLDER WORKSPACE.json [PROMPT...]".into());
    };
    let (recorder, session) = (Recorder::open(store)?, "example".parse()?);
    for prompt in prompts {
        recorder.queue(&session, prompt).await?;
    }

    let mut writer = recorder.lock(&session).await?;
    if let Some((turn, _)) = writer.interrupted().await? {
        println!("{} was interrupted after {} items", turn.id, turn.items.len());
    }
    let sandbox = Local::new(folder)?;
    let workspace: Workspace = serde_json::from_slice(&std::fs::read(workspace)?)?;
    let cwd = writer.prepare(&sandbox, &workspace).await?.working_directory;

    if let Some((turn, mut requests)) = writer.resume().await? {
        run(turn, requests.pop(), &sandbox, &cwd).await?;
    }
    while let Some(turn) = writer.begin_next().await? {
        run(turn, None, &sandbox, &cwd).await?;
    }
    writer.unlock().await?;
    Ok(recorder.close().await?)
}

/// `request` is the approval that the turn was waiting for before a restart.
async fn run(
    mut turn: ActiveTurn<'_>,
    request: Option<String>,
    sandbox: &Local,
    cwd: &str,
) -> Result<()> {
    let (id, cancelled) = (turn.id().to_owned(), turn.cancelled());
    tokio::select! {
        answered = answer(&mut turn, request, sandbox, cwd) => match answered {
            Ok(()) => turn.finish().await?,
            Err(error) => turn.fail(&error.to_string()).await?,
        },
        _ = cancelled => turn.end(Outcome::Cancelled).await?,
    }
    println!("ended {id}");
    Ok(())
}

async fn answer(
    turn: &mut ActiveTurn<'_>,
    mut request: Option<String>,
    sandbox: &Local,
    cwd: &str,
) -> Result<()> {
    let Some(command) = turn.prompt().strip_prefix("run ").map(str::to_owned) else {
        return Ok(turn.text("Say `run`, and a command.").await?);
    };
    if request.is_none() {
        for word in ["I ", "will ", "run ", "that."] {
            turn.text(word).await?;
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        if command.starts_with("rm ") {
            let expires_at = Timestamp::from(SystemTime::now()).after(Duration::from_secs(3600));
            let approval = Item::approval("may-remove", &command, Some(expires_at));
            request = Some(turn.request_resumable(approval).await?);
        }
    }
    if let Some(request) = request {
        println!("approve {request}?");
        if turn.reply(&request).await?.status != ItemStatus::Completed {
            return Ok(turn.text("That was not approved.").await?);
        }
    }
    // The call is on disk before it has any effect.
    turn.record(Item::command("call", &command)).await?;
    turn.durable().await?;
    let ran = sandbox.run(&["sh", "-c", &command], Some(cwd)).await?;
    print!("{}", ran.stdout);
    turn.record(ItemUpdate::exited("call", ran.exit_code.unwrap_or(-1), ran.stdout)).await?;
    Ok(turn.text("Done.").await?)
}
