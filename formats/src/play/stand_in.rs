//! The stand-in for an agent, which decides which turn plays and reacts to the host's messages.

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::Value;
use turnseal_core::{Detail, Failure, Item, ItemStatus, Outcome};

use super::dialect::{Answer, Heard, Job, Wire};
use super::stage::{Speaker, Stage};
use super::take::{Beat, Take};
use super::{Protocol, Script, calls};

/// What a [`StandIn`] is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// A call of [`StandIn::advance`], after this much recorded time.
    Advance {
        /// The time.
        wait_millis: i64,
    },
    /// A line from the host, or the end of its input.
    Input,
    /// Nothing: the agent exits.
    Exit {
        /// Whether it does so with an error.
        has_failed: bool,
    },
}

/// Plays a [`Script`] to a host.
pub struct StandIn {
    script: Script,
    speaker: Speaker,
    asks_always: bool,
    /// The host's waiting requests, each with whether it has been cancelled. They are played one at
    /// a time.
    jobs: VecDeque<(Job, bool)>,
    playing: Option<Playing>,
    /// The next take of each thread that has played.
    cursors: HashMap<usize, usize>,
    /// The tools that a thread has allowed for good.
    allowed: HashSet<(usize, String)>,
    has_hung_up: bool,
    has_failed: bool,
}

struct Playing {
    thread: usize,
    take: usize,
    cue: usize,
    stage: Stage,
    /// The calls that have a recorded approval.
    guarded: HashSet<usize>,
    /// The call that waits for an answer.
    asking: Option<usize>,
}

impl StandIn {
    /// An agent that was started with `arguments`. With `asks_always`, it requests permission for
    /// every command and edit, and not only where the recording does.
    pub fn new(
        script: Script,
        protocol: Protocol,
        arguments: &[String],
        asks_always: bool,
    ) -> Self {
        let dialect = (protocol.dialect)(arguments);
        let turns = if dialect.is_driven() { 0 } else { (script.takes.len() - script.past).max(1) };
        let first = script.takes.iter().find_map(|take| take.cues.first());
        let wire = Wire {
            name: script.name.clone(),
            cwd: script.cwd.clone(),
            model: script.model.clone(),
            now: first.map(|cue| cue.at).unwrap_or_default(),
            ..Wire::default()
        };
        Self {
            has_hung_up: !dialect.is_driven(),
            script,
            speaker: Speaker { dialect, wire },
            asks_always,
            jobs: (0..turns).map(|_| (Job::default(), false)).collect(),
            playing: None,
            cursors: HashMap::new(),
            allowed: HashSet::new(),
            has_failed: false,
        }
    }

    /// Whether it has a use for its host's messages.
    pub fn is_listening(&self) -> bool {
        !self.has_hung_up
    }

    /// What it is waiting for.
    pub fn awaits(&self) -> Next {
        match &self.playing {
            Some(Playing { asking: Some(_), .. }) => Next::Input,
            Some(playing) => {
                let cue = self.script.takes[playing.take].cues.get(playing.cue);
                let cue = cue.filter(|_| playing.cue > 0);
                Next::Advance { wait_millis: cue.map_or(0, |cue| cue.wait_millis) }
            }
            None if !self.jobs.is_empty() => Next::Advance { wait_millis: 0 },
            None if self.has_hung_up => {
                Next::Exit { has_failed: self.has_failed && self.speaker.dialect.reports_failure() }
            }
            None => Next::Input,
        }
    }

    /// The messages that it has for the host, each to go on a line of its own.
    pub fn take_messages(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.speaker.wire.messages)
    }

    /// Takes a line from the host.
    pub fn hear(&mut self, line: &[u8]) {
        if line.trim_ascii().is_empty() {
            return;
        }
        let Speaker { dialect, wire } = &mut self.speaker;
        match dialect.hear(turnseal_core::json::value(line).ok(), wire) {
            Some(Heard::Job(job)) => self.jobs.push_back((job, false)),
            Some(Heard::Cancel { thread }) => self.cancel(thread),
            Some(Heard::Answer(answer)) => self.answer(answer),
            None => {}
        }
    }

    /// The host's input has ended. The prompts that it sent are still played, each as far as its
    /// first request for permission.
    pub fn hang_up(&mut self) {
        self.has_hung_up = true;
        self.answer(Answer::Cancel);
    }

    /// Plays what is due.
    pub fn advance(&mut self) {
        let Some(playing) = &mut self.playing else { return self.start() };
        if playing.asking.is_some() {
            return;
        }
        let take = &self.script.takes[playing.take];
        let Some(cue) = take.cues.get(playing.cue) else {
            return self.stop(unfinished(take), None);
        };
        playing.cue += 1;
        self.speaker.wire.now = cue.at;
        playing.stage.play(take, &cue.beat, &mut self.speaker);
        let (call, is_asked) = match cue.beat {
            Beat::Ask(call) => (call, true),
            Beat::Call(call) if !playing.guarded.contains(&call) => {
                (call, self.asks_always && needs_permission(&take.calls[call]))
            }
            _ => return,
        };
        let item = &take.calls[call];
        if is_asked
            && !self.allowed.contains(&(playing.thread, calls::name(item).to_owned()))
            && self.speaker.dialect.ask(item, &mut self.speaker.wire)
        {
            playing.asking = Some(call);
            if self.has_hung_up {
                self.answer(Answer::Cancel);
            }
        } else {
            playing.stage.run(take, call, &mut self.speaker);
        }
    }

    fn start(&mut self) {
        let Some((job, is_cancelled)) = self.jobs.pop_front() else { return };
        let (thread, is_load) = (job.thread, job.is_load);
        let (past, end) = (self.script.past, self.script.takes.len());
        // Unless the script has a past, all of it is the history of a session that is loaded.
        let first = if is_load && past == 0 { end } else { past };
        let at = *self.cursors.entry(thread).or_insert(first);
        let take = self.script.takes.get(at);
        let Speaker { dialect, wire } = &mut self.speaker;
        let model = take.and_then(|take| take.model.as_ref());
        wire.model.clone_from(model.unwrap_or(&self.script.model));
        wire.now = take.and_then(|take| take.cues.first()).map_or(wire.now, |cue| cue.at);
        dialect.begin(job, wire);
        match take {
            _ if is_load => self.load(at),
            _ if is_cancelled => self.end(Stage::new(), Outcome::Cancelled, None),
            Some(take) => {
                let asked = take.cues.iter().filter_map(|cue| match cue.beat {
                    Beat::Ask(call) => Some(call),
                    _ => None,
                });
                let (stage, guarded) = (Stage::new(), asked.collect());
                self.playing =
                    Some(Playing { thread, take: at, cue: 0, stage, guarded, asking: None });
                self.cursors.insert(thread, at + 1);
            }
            None => {
                let failure =
                    Failure::from_text("turnseal replay: the recording has no more turns");
                self.end(Stage::new(), Outcome::Failed, Some(&failure));
            }
        }
    }

    fn load(&mut self, turns: usize) {
        for take in self.script.takes.iter().take(turns) {
            let mut stage = Stage::new();
            take.cues.iter().for_each(|cue| stage.play(take, &cue.beat, &mut self.speaker));
            stage.clear(take, unfinished(take), &mut self.speaker);
        }
        self.end(Stage::new(), Outcome::Completed, None);
    }

    fn cancel(&mut self, thread: usize) {
        let is_prompt = |job: &Job| job.thread == thread && !job.is_load;
        if self.playing.as_ref().is_some_and(|playing| playing.thread == thread) {
            self.stop(ItemStatus::Cancelled, Some(Outcome::Cancelled));
        } else if let Some((_, is_cancelled)) = self.jobs.iter_mut().find(|(job, _)| is_prompt(job))
        {
            *is_cancelled = true;
        }
    }

    fn answer(&mut self, answer: Answer) {
        let Some(playing) = &mut self.playing else { return };
        let Some(call) = playing.asking.take() else { return };
        let take = &self.script.takes[playing.take];
        let was_refused = take.calls[call].status == ItemStatus::Declined;
        match answer {
            Answer::Allow | Answer::AllowAlways => {
                if answer == Answer::AllowAlways {
                    self.allowed
                        .insert((playing.thread, calls::name(&take.calls[call]).to_owned()));
                }
                playing.stage.run(take, call, &mut self.speaker);
            }
            Answer::Refuse if was_refused => {}
            // The rest of the turn rests on a call that has now not run.
            Answer::Refuse => {
                playing.stage.cut(take, call, ItemStatus::Declined, &mut self.speaker);
                self.stop(ItemStatus::Cancelled, Some(Outcome::Completed));
            }
            Answer::Cancel => self.stop(ItemStatus::Cancelled, Some(Outcome::Cancelled)),
        }
    }

    /// Ends the turn that is playing, with `outcome` or else as recorded.
    fn stop(&mut self, open_calls: ItemStatus, outcome: Option<Outcome>) {
        let Some(Playing { take, mut stage, .. }) = self.playing.take() else { return };
        let take = &self.script.takes[take];
        stage.clear(take, open_calls, &mut self.speaker);
        let failure = take.failure.clone().filter(|_| outcome.is_none());
        self.end(stage, outcome.unwrap_or(take.outcome), failure.as_ref());
    }

    fn end(&mut self, stage: Stage, outcome: Outcome, failure: Option<&Failure>) {
        self.has_failed = outcome != Outcome::Completed;
        stage.end(outcome, failure, &mut self.speaker);
    }
}

/// The status of the calls whose results a take lacks.
fn unfinished(take: &Take) -> ItemStatus {
    if take.outcome == Outcome::Completed { ItemStatus::Unknown } else { ItemStatus::Cancelled }
}

fn needs_permission(call: &Item) -> bool {
    matches!(call.detail, Detail::Command { .. } | Detail::FileChange { .. })
}
