//! Prints the events of many sessions as they arrive, for `tail`. A message that arrives through
//! several channels is printed once.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use anyhow::Result;
use turnseal::read::{TrackEntry, TrackId};
use turnseal::{Detail, Event, Item, SessionId};

use super::player::{Player, Stage};
use super::transcript::Printer;
use super::{DIM, words};
use crate::output::{Output, safe};

/// The most sessions, and messages of one session, that are remembered before starting afresh.
const MEMORY_MAX: usize = 1024;
/// All recordings of a session count as one channel, since none repeats another.
const RECORDINGS: TrackId = TrackId { source: TrackId::HOOKS.source + 1, generation: 1 };
/// After this much silence from a recording, the other channels are printed again.
const LEAD: Duration = Duration::from_secs(1);

pub(crate) struct Feed {
    is_full: bool,
    sessions: HashMap<SessionId, Followed>,
    last: Option<(SessionId, TrackId)>,
}

#[derive(Default)]
struct Followed {
    about: Vec<String>,
    cwd: Option<String>,
    tracks: HashMap<TrackId, Track>,
    /// How often each message or call has been printed.
    printed: HashMap<u64, u32>,
    /// When a recording under way last had an event. It is ahead of every other channel.
    led_at: Option<Instant>,
    /// Whether the last thing printed was the end of a turn.
    has_ended: bool,
}

#[derive(Default)]
struct Track {
    stage: Stage,
    /// How often it has had each message or call, and the id of the last.
    seen: HashMap<u64, (u32, String)>,
    /// The items of this turn that another channel brought first.
    muted: Vec<String>,
}

impl Feed {
    pub(crate) fn new(is_full: bool) -> Self {
        Self { is_full, sessions: HashMap::new(), last: None }
    }

    pub(crate) fn print(
        &mut self,
        session: &SessionId,
        entries: Vec<TrackEntry>,
        out: &mut Output,
    ) -> Result<()> {
        if self.sessions.len() >= MEMORY_MAX {
            self.sessions.retain(|id, _| self.last.as_ref().is_some_and(|(last, _)| last == id));
        }
        for TrackEntry { entry, track, .. } in entries {
            let track = track.min(RECORDINGS);
            let followed = self.sessions.entry(session.clone()).or_default();
            followed.learn(track, &entry.event);
            if !Player::shows(&entry.event) || !followed.is_news(track, &entry.event) {
                continue;
            }
            let place = (session.clone(), track);
            let last = self.last.replace(place.clone());
            if let Some(last) = last.as_ref().filter(|last| **last != place) {
                self.play(last, out, |player| player.end_line())?;
            }
            if last.is_none_or(|(last, _)| last != *session) {
                let about = self
                    .sessions
                    .get(session)
                    .map(|followed| followed.about.join(" · "))
                    .unwrap_or_default();
                let parts = [session.short(), &words::second(entry.at), &about];
                out.line(
                    DIM,
                    format_args!("\n── {}", safe::line(parts.join(" · ").trim_end_matches(" · "))),
                )?;
            }
            self.play(&place, out, |player| player.play(entry.event))?;
        }
        Ok(())
    }

    fn play(
        &mut self,
        (session, track): &(SessionId, TrackId),
        out: &mut Output,
        work: impl FnOnce(&mut Player) -> Result<()>,
    ) -> Result<()> {
        let Some(followed) = self.sessions.get_mut(session) else { return Ok(()) };
        let stage = &mut followed.tracks.entry(*track).or_default().stage;
        let mut player = Player::resume(
            Printer::within(out, followed.cwd.clone(), self.is_full),
            std::mem::take(stage),
        );
        work(&mut player).map(|()| *stage = player.stage)
    }
}

impl Followed {
    fn learn(&mut self, track: TrackId, event: &Event) {
        if track == RECORDINGS {
            self.led_at = Some(Instant::now());
        }
        let (agent, cwd) = match event {
            Event::SourceOpened(source) => (Some(&source.agent), None),
            Event::SessionInfo(info) => (info.agent.as_ref(), info.cwd.as_ref()),
            Event::RunStarted(run) => (None, run.cwd.as_ref().filter(|_| self.cwd.is_none())),
            Event::RunEnded(_) => return self.led_at = None,
            _ => return,
        };
        self.cwd = cwd.cloned().or(self.cwd.take());
        for fact in agent.into_iter().chain(cwd) {
            if !self.about.contains(fact) && self.about.len() < 2 {
                self.about.push(fact.clone());
            }
        }
    }

    /// A run that is recorded, hooked and watched arrives three times.
    fn is_news(&mut self, track: TrackId, event: &Event) -> bool {
        let is_led = track != RECORDINGS && self.led_at.is_some_and(|at| at.elapsed() < LEAD);
        let is_news = match event {
            Event::TurnEnded { .. } => !is_led && !self.has_ended,
            // This is a placeholder for a call whose arguments are still to come.
            Event::Item { item, .. }
                if item.status.is_open()
                    && (item.detail == Detail::Notice
                        || item.detail == Detail::ToolCall && item.text.is_empty()) =>
            {
                false
            }
            event => !self.is_repeat(track, event, is_led) && !is_led,
        };
        if is_news && !matches!(event, Event::ItemUpdated { .. }) {
            self.has_ended = matches!(event, Event::TurnEnded { .. });
        }
        is_news
    }

    fn is_repeat(&mut self, track: TrackId, event: &Event, is_led: bool) -> bool {
        if self.printed.len() >= MEMORY_MAX {
            self.printed.clear();
            self.tracks.values_mut().for_each(|track| track.seen.clear());
        }
        let own = self.tracks.entry(track).or_default();
        let prompt;
        let item = match event {
            Event::TurnStarted { prompt: text, turn } => {
                own.muted.clear();
                own.seen.values_mut().for_each(|(_, id)| id.clear());
                let Some(text) = text else { return false };
                prompt = Item::new(turn.as_deref().unwrap_or("prompt"), Detail::UserMessage, text);
                &prompt
            }
            Event::ItemUpdated { update, .. } => return own.muted.contains(&update.id),
            Event::Item { item, .. } if !item.text.is_empty() => item,
            _ => return false,
        };
        let mut hasher = DefaultHasher::new();
        (std::mem::discriminant(&item.detail), item.text.trim().trim_matches('"'))
            .hash(&mut hasher);
        let (seen, id) = own.seen.entry(hasher.finish()).or_default();
        if *id != item.id {
            (*seen, *id) = (*seen + 1, item.id.clone());
            let printed = self.printed.entry(hasher.finish()).or_default();
            if *seen <= *printed || is_led {
                own.muted.push(item.id.clone());
            } else {
                *printed = *seen;
            }
        }
        own.muted.contains(&item.id)
    }
}
