//! Tracks the texts and calls that are open while a turn plays, so as to close them however it
//! ends.

use turnseal_core::{Detail, Failure, Item, ItemStatus, Outcome, Tokens};

use super::dialect::{Act, Dialect, Ending, Wire};
use super::take::{Beat, Take, Voice};

pub(super) struct Stage {
    text: Option<(Voice, String)>,
    /// The calls that have begun and not ended, each with whether it runs yet.
    open: Vec<(usize, bool)>,
    has_step: bool,
    usage: Tokens,
}

/// A dialect with the wire that it writes to.
pub(super) struct Speaker {
    pub(super) dialect: Box<dyn Dialect>,
    pub(super) wire: Wire,
}

impl Speaker {
    fn act(&mut self, act: Act) {
        self.dialect.act(act, &mut self.wire);
    }
}

impl Stage {
    pub(super) fn new() -> Self {
        Self { text: None, open: Vec::new(), has_step: false, usage: Tokens::default() }
    }

    /// Plays a beat. A take can start in mid-turn, so this first plays whatever must come before
    /// the beat.
    pub(super) fn play(&mut self, take: &Take, beat: &Beat, speaker: &mut Speaker) {
        if !matches!(beat, Beat::Text(..)) {
            self.end_text(speaker);
        }
        match beat {
            Beat::Prompt(text) => speaker.act(Act::Prompt(text)),
            Beat::Step(step) => self.step(take.steps[*step], speaker),
            Beat::Text(voice, piece) => {
                if self.text.as_ref().is_none_or(|(open, _)| open != voice) {
                    self.end_text(speaker);
                    self.ensure_step(speaker);
                    speaker.act(Act::TextStart(*voice));
                }
                self.text.get_or_insert((*voice, String::new())).1.push_str(piece);
                speaker.act(Act::Text(*voice, piece));
            }
            Beat::TextEnd => {}
            Beat::Call(call) | Beat::Ask(call) => self.begin(take, *call, speaker),
            Beat::Result(call) => {
                self.begin(take, *call, speaker);
                self.close(*call, &take.calls[*call], speaker);
            }
            Beat::Compaction { is_manual } => {
                speaker.act(Act::Compaction { is_manual: *is_manual })
            }
            Beat::Warning(text) => speaker.act(Act::Warning(text)),
        }
    }

    pub(super) fn run(&mut self, take: &Take, call: usize, speaker: &mut Speaker) {
        if let Some(open) = self.open.iter_mut().find(|open| **open == (call, false)) {
            open.1 = true;
            speaker.act(Act::Run(&take.calls[call]));
        }
    }

    /// Ends a call otherwise than it was recorded.
    pub(super) fn cut(
        &mut self,
        take: &Take,
        at: usize,
        status: ItemStatus,
        speaker: &mut Speaker,
    ) {
        let mut call = Item { status, output: None, ..take.calls[at].clone() };
        if let Detail::Command { exit_code, .. } = &mut call.detail {
            *exit_code = None;
        }
        self.close(at, &call, speaker);
    }

    /// Ends what is open: calls get `status`.
    pub(super) fn clear(&mut self, take: &Take, status: ItemStatus, speaker: &mut Speaker) {
        self.end_text(speaker);
        while let Some((call, _)) = self.open.first().copied() {
            self.cut(take, call, status, speaker);
        }
    }

    pub(super) fn end(self, outcome: Outcome, failure: Option<&Failure>, speaker: &mut Speaker) {
        speaker.dialect.end(&Ending { outcome, failure, usage: self.usage }, &mut speaker.wire);
    }

    fn step(&mut self, tokens: Tokens, speaker: &mut Speaker) {
        (self.has_step, self.usage) = (true, self.usage.plus(tokens));
        speaker.act(Act::Step(tokens));
    }

    fn ensure_step(&mut self, speaker: &mut Speaker) {
        if !self.has_step {
            self.step(Tokens::default(), speaker);
        }
    }

    fn begin(&mut self, take: &Take, call: usize, speaker: &mut Speaker) {
        if self.open.iter().all(|(open, _)| *open != call) {
            self.ensure_step(speaker);
            self.open.push((call, false));
            speaker.act(Act::Call(&take.calls[call]));
        }
    }

    fn close(&mut self, at: usize, call: &Item, speaker: &mut Speaker) {
        self.open.retain(|(open, _)| *open != at);
        speaker.act(Act::Result(call));
    }

    fn end_text(&mut self, speaker: &mut Speaker) {
        if let Some((voice, whole)) = self.text.take() {
            speaker.act(Act::TextEnd(voice, &whole));
        }
    }
}
