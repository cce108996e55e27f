//! The methods that record a turn which Claude Code, Codex or OpenCode runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use turnseal::runner::{CodexRequest, Run, RunEnd, Stream};
use turnseal::{ActiveTurn, Event, Failure, Outcome, Tokens};

use super::blobs::decoded;
use super::connection::Call;
use super::environment::ensure_local;
use super::error::{Error, Kind, Result};
use super::held::Held;
use super::writers::WriterParams;

/// A kind of output.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum RunnerStream {
    ClaudeCode,
    CodexExec,
    CodexAppServer,
    OpencodeRun,
    OpencodeEvents,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CodexSettings {
    /// Codex's own folder.
    home: String,
    cwd: String,
    /// The standing instructions, which are sent whenever the thread lacks them.
    #[serde(default)]
    instructions: String,
    /// The model to record.
    model: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PlanParams {
    writer: u64,
    stream: RunnerStream,
    codex: Option<CodexSettings>,
    /// For `opencode_events`, the session to follow.
    opencode_session: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Plan {
    /// The text to give the runner.
    input: String,
    /// The runner's session to resume.
    resume: Option<String>,
}

pub(super) async fn plan(call: Call, given: PlanParams) -> Result<Plan> {
    let mut held = call.connection.writers.get(given.writer).await?;
    let mut turn = held.turn()?;
    let needs = |name: &str| Kind::Invalid.with(format_args!("this stream needs `{name}`"));
    let codex = || {
        ensure_local(&call)?;
        let (CodexSettings { home, cwd, instructions, model }, mut request) =
            (given.codex.ok_or_else(|| needs("codex"))?, CodexRequest::default());
        (request.home, request.cwd, request.standing.core, request.model) =
            (home.into(), cwd, instructions, model);
        Ok::<_, Error>(request)
    };
    let run = match given.stream {
        RunnerStream::ClaudeCode => turn.plan_claude().await?,
        RunnerStream::CodexExec => turn.plan_codex(Stream::CodexExec, codex()?).await?,
        RunnerStream::CodexAppServer => turn.plan_codex(Stream::CodexAppServer, codex()?).await?,
        RunnerStream::OpencodeRun => turn.plan_opencode(Stream::OpenCodeRun).await?,
        RunnerStream::OpencodeEvents => {
            let session = given.opencode_session.ok_or_else(|| needs("opencode_session"))?;
            turn.plan_opencode(Stream::OpenCodeEvents { session }).await?
        }
    };
    let plan = Plan { input: run.input().into(), resume: run.resume().map(Into::into) };
    held.run = Some((turn.id().into(), run));
    Ok(plan)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FeedParams {
    writer: u64,
    base64: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Fed {
    events: Vec<Event>,
    /// Whether the runner's turn has ended.
    is_over: bool,
}

pub(super) async fn feed(call: Call, given: FeedParams) -> Result<Fed> {
    let (bytes, mut held) =
        (decoded(&given.base64)?, call.connection.writers.get(given.writer).await?);
    let (mut turn, mut run) = planned(&mut held)?;
    let fed = turn.feed(&mut run, &bytes).await;
    held.run = Some((turn.id().into(), run));
    Ok(fed.map(|(events, is_over)| Fed { events, is_over })?)
}

/// How a runner's turn ended.
#[derive(Serialize, JsonSchema)]
pub(super) struct Concluded {
    status: Outcome,
    failure: Option<Failure>,
    /// The final reply.
    terminal_text: Option<String>,
    usage: Tokens,
    /// The thread's running total, where the runner reports one.
    total: Option<Tokens>,
}

pub(super) async fn conclude(call: Call, given: WriterParams) -> Result<Concluded> {
    let mut held = call.connection.writers.get(given.writer).await?;
    let (turn, run) = planned(&mut held)?;
    let RunEnd { status, failure, terminal_text, usage, total, .. } = turn.conclude(run).await?;
    Ok(Concluded { status, failure, terminal_text, usage, total })
}

fn planned(held: &mut Held) -> Result<(ActiveTurn<'_>, Run)> {
    let (run, turn) = (held.run.take(), held.turn()?);
    let (_, run) = run
        .filter(|(id, _)| id == turn.id())
        .ok_or_else(|| Kind::Invalid.with("call `runner.plan` first"))?;
    Ok((turn, run))
}
