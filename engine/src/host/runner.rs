//! Recording a turn that Claude Code, Codex or OpenCode runs.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tokio::io::{AsyncRead, AsyncReadExt};
use turnseal_core::standing::{Access, Doubt, Standing};
use turnseal_core::{Detail, Event, Item, SessionInfo, Tokens};
use turnseal_formats::runner::{
    FreshReason, RolloutFacts, RunEnd, Said, Stream, StreamDecoder, ThreadState, ThreadTurn,
    rollout_folders,
};
use turnseal_projections::Lifecycle;

use super::turn::{ActiveTurn, is_cancelled};
use crate::Result;
use crate::read::SessionSummary;

const CLAUDE: &str = "claude-code";
const CODEX: &str = "codex";
const OPENCODE: &str = "opencode";

/// The settings for one turn of Codex.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CodexRequest {
    /// Codex's own folder, such as `~/.codex`, where a thread's compactions are counted.
    pub home: PathBuf,
    /// The folder to run in.
    pub cwd: String,
    /// The standing instructions.
    pub standing: Standing,
    /// Which files Codex can read. That decides whether the instructions are sent in the input.
    pub access: Access,
    /// Text blocks to send in place of the turn's prompt, unless they are blank.
    pub blocks: Vec<String>,
    /// The model to record, since `exec --json` names none.
    pub model: Option<String>,
}

/// One turn of a runner: what to start it with, and the reader of what it writes.
pub struct Run {
    decoder: StreamDecoder,
    stream: Stream,
    runner: &'static str,
    input: String,
    resume: Option<String>,
    fresh_reason: Option<FreshReason>,
    codex: Option<(ThreadTurn, PathBuf, Option<String>)>,
    end: Option<RunEnd>,
}

impl Run {
    /// The text to give the runner: the prompt, after any instructions that are due.
    pub fn input(&self) -> &str {
        &self.input
    }

    /// The runner's thread to resume, or `None` to start one.
    pub fn resume(&self) -> Option<&str> {
        self.resume.as_deref()
    }

    /// Why no thread is resumed.
    pub fn fresh_reason(&self) -> Option<FreshReason> {
        self.fresh_reason
    }
}

impl ActiveTurn<'_> {
    /// Decides whether Codex resumes the session's thread, and which instructions it must be sent.
    pub async fn plan_codex(&mut self, stream: Stream, request: CodexRequest) -> Result<Run> {
        let stored = self
            .writer
            .pipe
            .read(|session| session.runner_state(CODEX).filter(|state| !state.is_null()).cloned())
            .await?;
        let resumed = ThreadTurn::resumable(stored.as_ref(), &request.cwd);
        let facts = match &resumed {
            Ok(state) => rollout_facts(&request.home, &state.thread).await,
            Err(_) => None,
        };
        let compactions = facts.map(|facts| facts.compactions);
        let (turn, briefing) =
            ThreadTurn::plan(stored, &request.cwd, &request.standing, compactions, request.access);
        let warning = match (resumed.as_ref().err(), briefing.doubt) {
            (Some(FreshReason::CwdMismatch), _) => {
                Some("the working directory changed, so a new thread starts")
            }
            (Some(FreshReason::Malformed), _) => {
                Some("the stored thread is unreadable, so a new one starts")
            }
            (_, Some(Doubt::Compacted)) => {
                Some("the thread was compacted, so its instructions are sent again")
            }
            (_, Some(Doubt::CountUnknown)) => {
                Some("the thread's rollout is unreadable, so its instructions are sent again")
            }
            _ => None,
        };
        if let Some(warning) = warning {
            self.record(Item::new("thread-warning", Detail::Warning, warning)).await?;
        }
        Ok(Run {
            decoder: StreamDecoder::new(stream.clone(), turn.before.spent(), request.model.clone())
                .resuming(resumed.as_ref().ok().map(|state| state.thread.clone())),
            stream,
            runner: CODEX,
            input: briefing.input(&request.blocks, self.prompt()),
            fresh_reason: resumed.as_ref().err().copied(),
            resume: resumed.ok().map(|state| state.thread),
            codex: Some((turn, request.home, request.model)),
            end: None,
        })
    }

    /// Plans a turn of OpenCode, which resumes the session that it named last.
    pub async fn plan_opencode(&mut self, stream: Stream) -> Result<Run> {
        self.plan(OPENCODE, stream).await
    }

    /// Plans a turn of Claude Code, which resumes the session that it named last.
    pub async fn plan_claude(&mut self) -> Result<Run> {
        self.plan(CLAUDE, Stream::ClaudeCode).await
    }

    async fn plan(&mut self, runner: &'static str, stream: Stream) -> Result<Run> {
        let stored = |session: &Lifecycle| Some(session.runner_state(runner)?.as_str()?.to_owned());
        let (resume, input) = (self.writer.pipe.read(stored).await?, self.prompt().to_owned());
        let decoder = StreamDecoder::new(stream.clone(), Tokens::default(), None);
        let fresh_reason = resume.is_none().then_some(FreshReason::NoSession);
        Ok(Run { decoder, stream, runner, input, resume, fresh_reason, codex: None, end: None })
    }

    /// Records the runner's output until its turn ends, the output ends, or the turn is cancelled,
    /// and then ends the turn likewise. The host must stop the runner.
    pub async fn follow(
        mut self,
        mut run: Run,
        mut output: impl AsyncRead + Unpin,
    ) -> Result<RunEnd> {
        let (mut cancelled, mut buffer) = (std::pin::pin!(self.cancelled()), vec![0; 64 << 10]);
        self.feed(&mut run, &[]).await?;
        while run.end.is_none() {
            let read = tokio::select! {
                read = output.read(&mut buffer) => read,
                cancelled = &mut cancelled => {
                    cancelled?; break;
                }
            };
            // Output that cannot be read has ended.
            let Ok(read @ 1..) = read else { break };
            self.feed(&mut run, &buffer[..read]).await?;
        }
        self.conclude(run).await
    }

    /// Records some of the runner's output, for a host that must also answer it. It returns the
    /// events, and whether the runner's turn is over; then call [`ActiveTurn::conclude`].
    ///
    /// What belongs to the runner's next turn is kept for that one.
    pub async fn feed(&mut self, run: &mut Run, bytes: &[u8]) -> Result<(Vec<Event>, bool)> {
        self.writer.pipe.room().await?;
        self.writer.unread.take_if(|(stream, _)| *stream != run.stream);
        let (_, unread) =
            self.writer.unread.get_or_insert_with(|| (run.stream.clone(), Vec::new()));
        unread.extend(bytes);
        let said = run.decoder.push_turn(unread, run.end.is_some());
        Ok((self.take(run, said)?, run.end.is_some()))
    }

    /// Ends the turn as the runner's output did, or as cancelled if it was stopped before that. It
    /// stores what the next turn needs to resume.
    pub async fn conclude(mut self, mut run: Run) -> Result<RunEnd> {
        self.feed(&mut run, &[]).await?;
        if run.end.is_none()
            && self.writer.pipe.read(|session| is_cancelled(session, &self.turn.id)).await?
        {
            self.writer.unread = Some((run.stream.clone(), run.decoder.take_unfinished()));
            run.end = Some(run.decoder.cancel());
        } else if run.end.is_none() {
            let said = run.decoder.finish();
            self.take(&mut run, said)?;
        }
        let mut end = run.end.unwrap_or_default();
        if let Some((thread, home, model)) = &mut run.codex {
            // `exec` reports nothing for a turn that fails, but its rollout has what was spent.
            if end.total.is_none() && end.usage.total() == 0 {
                end.total =
                    rollout_facts(home, &thread.before.thread).await.and_then(|facts| facts.total);
                end.usage =
                    end.total.map(|total| total.since(thread.before.spent())).unwrap_or_default();
                if end.usage.total() > 0 {
                    self.record(Event::Usage {
                        turn: None,
                        response: None,
                        model: model.take(),
                        tokens: end.usage,
                        cache_write_1h: None,
                    })
                    .await?;
                }
            }
            if let Some(state) = thread.ended(end.status, end.total.map(Into::into)) {
                self.record(Event::RunnerState { runner: CODEX.to_owned(), state }).await?;
            }
        }
        self.end_with(end.status, end.failure.clone()).await.map(|()| end)
    }

    fn take(&mut self, run: &mut Run, said: Vec<Said>) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        for said in said {
            match said {
                Said::Event(event) => events.push(*event),
                Said::End(end) => run.end = Some(end),
                Said::Thread(id) => {
                    let state = run.codex.as_mut().map_or_else(
                        || Some(id.clone().into()),
                        |(thread, ..)| thread.started(&id),
                    );
                    let (agent, native_id) = (Some(run.runner.to_owned()), Some(id));
                    let info = Event::SessionInfo(SessionInfo {
                        agent,
                        native_id,
                        ..SessionInfo::default()
                    });
                    events.extend(state.into_iter().flat_map(|state| {
                        [info.clone(), Event::RunnerState { runner: run.runner.to_owned(), state }]
                    }));
                }
                _ => {}
            }
        }
        self.writer.pipe.push(events.iter().cloned()).map(|()| events)
    }
}

/// The runner state with which a new session resumes the thread of `external`, if that has one.
pub(super) fn inherited_state(external: &SessionSummary) -> Option<Event> {
    let thread = external.native_id.clone()?;
    let state = if external.agent == CODEX {
        // The baseline keeps what the thread has spent from being charged to the next turn.
        let (cwd, baseline) =
            (external.cwd.clone().unwrap_or_default(), Some(external.usage.into()));
        ThreadState { thread, cwd, baseline, ..ThreadState::default() }.to_value()
    } else {
        thread.into()
    };
    Some(Event::RunnerState { runner: external.agent.clone(), state })
}

/// What a thread's rollout says, or `None` if it cannot be found or read.
async fn rollout_facts(home: &Path, thread: &str) -> Option<RolloutFacts> {
    let (home, thread) = (home.to_owned(), thread.to_owned());
    tokio::task::spawn_blocking(move || read_rollout(&home, &thread)).await.ok()?
}

/// How often a Codex thread has been compacted, and its running total, from its rollout in `home`.
/// It blocks, and gives `None` rather than a guess.
pub fn read_rollout(home: &Path, thread: &str) -> Option<RolloutFacts> {
    let ending = format!("-{thread}.jsonl");
    let is_own = |name: &str| name.starts_with("rollout-") && name.ends_with(&ending);
    let entries = rollout_folders(thread)
        .into_iter()
        .flat_map(|folder| fs::read_dir(home.join(folder)).into_iter().flatten());
    let entry = entries.flatten().find(|entry| entry.file_name().to_str().is_some_and(is_own))?;
    let (mut file, mut facts) =
        (fs::File::open(entry.path()).ok()?.chain(io::Cursor::new("\n")), RolloutFacts::default());
    let mut buffer = vec![0; 256 << 10];
    while let read @ 1.. = file.read(&mut buffer).ok()? {
        facts.push(&buffer[..read]);
    }
    Some(facts)
}
