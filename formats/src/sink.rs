//! The sink, to which a format's reader writes its events, and the numbering of turns and items.
//!
//! Ids are counters, never line or record numbers, so they do not depend on blank lines or on how a
//! file's import was split.

use serde::{Deserialize, Serialize};
use turnseal_core::{
    Actor, Decision, Detail, Dollars, Event, Failure, Item, ItemStatus, ItemUpdate, Outcome,
    PlanStep, Route, SessionId, SessionInfo, Timestamp, TitleOrigin, Tokens,
};

use crate::json::Json;
use crate::memory::{Key, Memory};

/// How a file refers to other sessions' files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Links {
    /// Digests of this file's lines, by which a title or a copy in any file can refer to this
    /// session.
    pub digests: Vec<u64>,
    /// The digests of history that was copied here under new ids. It belongs to the first session
    /// that has them.
    pub copies: Vec<u64>,
    /// Titles, each for the session that has the digest.
    pub titles: Vec<(u64, String)>,
    /// The history that this file continues without copying it.
    pub continues: Option<Continuation>,
    /// The ordinal at which each turn starts, with its id, where the format numbers its lines.
    pub turn_ordinals: Vec<(u64, String)>,
}

/// The point in another file's history from which a file continues.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Continuation {
    /// The session with that history. After a revert, it is the file's own.
    pub session: SessionId,
    /// The first ordinal of it that is not inherited.
    pub ordinal: u64,
}

/// The setting that says when an agent asks before it acts.
pub(crate) const PERMISSION_MODE: &str = "permission_mode";

/// A turn's number within its file, from 1; 0 stands for what precedes the first.
pub(crate) type TurnNumber = u32;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Numbering {
    /// Keeps the ids of several files of one session apart.
    pub(crate) prefix: String,
    pub(crate) turn: TurnNumber,
    /// Whether the current turn has started and not ended.
    pub(crate) open: bool,
    /// Whether the current turn only holds unknown lines from before the conversation.
    is_placeholder: bool,
    items: u32,
    /// The value that each setting was last given.
    settings: Vec<(String, String)>,
}

pub(crate) struct Sink<'a> {
    pub(crate) numbering: &'a mut Numbering,
    pub(crate) memory: &'a mut Memory,
    pub(crate) links: &'a mut Links,
    pub(crate) events: Vec<Event>,
    /// The type of a line, or of a part of it, that the reader does not know.
    pub(crate) unknown: Option<String>,
    /// Each time that the line has given, with the number of events that came before it.
    pub(crate) times: Vec<(usize, Timestamp)>,
    /// The time of the last line that had one.
    pub(crate) earlier: Option<Timestamp>,
}

impl Sink<'_> {
    /// The events that `read` emits, and the type that it did not know, if any.
    pub(crate) fn collect(
        numbering: &mut Numbering,
        memory: &mut Memory,
        read: impl FnOnce(&mut Sink),
    ) -> (Vec<Event>, Option<String>) {
        let (links, events, times) = (&mut Links::default(), Vec::new(), Vec::new());
        let mut sink =
            Sink { numbering, memory, links, events, unknown: None, times, earlier: None };
        read(&mut sink);
        (sink.events, sink.unknown)
    }

    /// Dates the events that follow. A line's `timestamp`, if that is text, has been taken already.
    pub(crate) fn date(&mut self, at: Option<Timestamp>) {
        self.times.extend(at.map(|at| (self.events.len(), at)));
    }

    /// The time that the next event gets.
    pub(crate) fn at(&self) -> Option<Timestamp> {
        self.times.last().map(|(_, at)| *at).or(self.earlier)
    }

    pub(crate) fn turn_id(&self, turn: TurnNumber) -> String {
        format!("{}t{turn}", self.numbering.prefix)
    }

    pub(crate) fn start_turn(&mut self, prompt: Option<String>) {
        let Numbering { turn, open, items, is_placeholder, .. } = self.numbering;
        if !std::mem::take(is_placeholder) {
            (*turn, *items) = (turn.saturating_add(1), 0);
        }
        *open = true;
        self.events
            .push(Event::TurnStarted { turn: Some(self.turn_id(self.numbering.turn)), prompt });
    }

    /// Adds an item for a line that was not understood. One from before the first turn joins that
    /// turn.
    pub(crate) fn put_unknown(&mut self, text: String, excerpt: String) {
        if self.numbering.turn == 0 {
            self.start_turn(None);
            (self.numbering.open, self.numbering.is_placeholder) = (false, true);
        }
        let item = Item { output: Some(excerpt), ..self.item(Detail::Unknown, text) };
        self.put(item);
    }

    /// Whether the current line has started a turn.
    pub(crate) fn has_started_turn(&self) -> bool {
        self.events.iter().any(|event| matches!(event, Event::TurnStarted { .. }))
    }

    /// Starts a turn without a prompt, unless one is open.
    pub(crate) fn open_turn(&mut self) {
        if !self.numbering.open {
            self.start_turn(None);
        }
    }

    pub(crate) fn end_turn(&mut self, status: Outcome, failure: Option<Failure>) {
        if std::mem::take(&mut self.numbering.open) {
            self.events.push(Event::TurnEnded { turn: None, status, failure });
        }
    }

    pub(crate) fn fail_turn(&mut self, message: &str) {
        self.say(Detail::Error, message);
        self.end_turn(Outcome::Failed, Some(Failure::from_text(message)));
    }

    pub(crate) fn undo_from(&mut self, turn: TurnNumber) {
        self.events.push(Event::TurnsUndone { from: self.turn_id(turn) });
    }

    /// A completed item of the current turn, for the caller to fill in and [`Sink::put`].
    pub(crate) fn item(&mut self, detail: Detail, text: impl Into<String>) -> Item {
        self.some_turn();
        self.numbering.items = self.numbering.items.saturating_add(1);
        // The underscore keeps it apart from the ids of calls.
        Item::new(format!("_{}", self.numbering.items), detail, text)
    }

    pub(crate) fn say(&mut self, detail: Detail, text: impl Into<String>) {
        let item = self.item(detail, text);
        self.put(item);
    }

    /// Adds a reply or reasoning to the running turn, unless it is blank.
    pub(crate) fn speak(&mut self, detail: Detail, text: Option<&str>) {
        if let Some(text) = text.filter(|text| !text.trim().is_empty()) {
            self.open_turn();
            self.say(detail, text);
        }
    }

    /// Adds an item with a short text and a long output.
    pub(crate) fn quote(&mut self, detail: Detail, text: &str, output: Option<&str>) {
        let item = Item { output: output.map(str::to_owned), ..self.item(detail, text) };
        self.put(item);
    }

    /// Begins a turn with a person's prompt, or in a subagent's session with its task.
    pub(crate) fn prompt(&mut self, text: String, is_task: bool) {
        if is_task {
            self.start_turn(None);
            self.say(Detail::AgentMessage, text);
        } else {
            self.start_turn(Some(text));
        }
    }

    /// Adds a turn that is one of the person's own shell commands.
    pub(crate) fn own_command(&mut self, command: &str, ending: &ItemUpdate) {
        self.start_turn(None);
        let mut item = self.item(Detail::command(Actor::User, None), command);
        item.amend(ending);
        self.put(item);
        self.end_turn(Outcome::Completed, None);
    }

    /// Names a model that the session uses, the first time.
    pub(crate) fn model(&mut self, model: Option<&str>) {
        if let Some(model) = model.filter(|model| self.memory.is_new(Key::new("model", model))) {
            self.events
                .push(Event::Route(Route { model: Some(model.to_owned()), ..Route::default() }));
        }
    }

    /// Emits the first working directory that it is given, and each new branch.
    pub(crate) fn locate(&mut self, cwd: Option<&str>, branch: Option<&str>) {
        let cwd = cwd.filter(|_| self.memory.is_new(Key::new("located", ""))).map(str::to_owned);
        let branch =
            branch.filter(|name| self.memory.is_new(Key::new("branch", name))).map(str::to_owned);
        if cwd.is_some() || branch.is_some() {
            self.events.push(Event::SessionInfo(SessionInfo {
                cwd,
                branch,
                ..SessionInfo::default()
            }));
        }
    }

    /// Names the session that this one began as a copy of, the first time.
    pub(crate) fn forked_from(&mut self, session: Option<SessionId>) {
        if let Some(session) = session.filter(|_| self.memory.is_new(Key::new("forked", ""))) {
            let forked_from = Some(turnseal_core::ForkPoint { session, seq: None });
            self.events
                .push(Event::SessionInfo(SessionInfo { forked_from, ..SessionInfo::default() }));
        }
    }

    /// Adds an item to the current turn, whether or not that has ended.
    pub(crate) fn put(&mut self, item: Item) {
        self.some_turn();
        self.events.push(item.into());
    }

    /// Adds an item to `turn`, or replaces the one there that has its id.
    pub(crate) fn put_in(&mut self, turn: TurnNumber, item: Item) {
        self.events.push(Event::Item { turn: self.unless_current(turn), item });
    }

    pub(crate) fn update(&mut self, turn: TurnNumber, update: ItemUpdate) {
        self.events.push(Event::ItemUpdated { turn: self.unless_current(turn), update });
    }

    /// Ends a request for permission in the current turn.
    pub(crate) fn decide(&mut self, id: String, decision: Decision, by: Option<&str>) {
        let (decision, decided_by) = (Some(decision), by.map(str::to_owned));
        self.events.push(ItemUpdate { id, decision, decided_by, ..ItemUpdate::default() }.into());
    }

    pub(crate) fn title(&mut self, text: Option<&str>, origin: TitleOrigin) {
        self.events.extend(text.map(|text| Event::Title { text: text.to_owned(), origin }));
    }

    /// Emits the session's working directory.
    pub(crate) fn cwd(&mut self, cwd: Option<&str>) {
        let cwd = cwd.map(str::to_owned);
        self.events.push(Event::SessionInfo(SessionInfo { cwd, ..SessionInfo::default() }));
    }

    /// Emits a setting, if it is new or has changed.
    pub(crate) fn setting(&mut self, name: &'static str, value: Option<&str>) {
        let (Some(value), settings) = (value, &mut self.numbering.settings) else { return };
        if !settings.iter().any(|known| known.0 == name && known.1 == value) {
            settings.retain(|known| known.0 != name);
            settings.push((name.to_owned(), value.to_owned()));
            self.events.push(Event::Setting { name: name.to_owned(), value: value.to_owned() });
        }
    }

    /// Whether the current line has added or changed an item, which ends any text that was streaming.
    pub(crate) fn has_touched_items(&self) -> bool {
        self.events
            .iter()
            .any(|event| matches!(event, Event::Item { .. } | Event::ItemUpdated { .. }))
    }

    pub(crate) fn usage(&mut self, response: Option<String>, model: Option<&str>, tokens: Tokens) {
        self.usage_with_1h(response, model, tokens, None);
    }

    pub(crate) fn usage_with_1h(
        &mut self,
        response: Option<String>,
        model: Option<&str>,
        tokens: Tokens,
        cache_write_1h: Option<u64>,
    ) {
        let current = self.numbering.turn;
        let key = response.as_ref().map(|id| Key::new("response", id));
        let turn = key.and_then(|key| self.memory.remember(key, current)).filter(|turn| *turn > 0);
        let turn = self.unless_current(turn.unwrap_or(current));
        self.events.push(Event::Usage {
            turn,
            response,
            model: model.map(str::to_owned),
            tokens,
            cache_write_1h,
        });
    }

    /// Adds the service tier and the agent's own cost to the usage that was just emitted.
    pub(crate) fn bill(&mut self, tier: Option<&str>, cost: Option<Dollars>) {
        let tier = self::tier(tier);
        if let Some(Event::Usage { turn, response, .. }) = self.events.last()
            && (tier.is_some() || cost.is_some())
        {
            let (turn, response) = (turn.clone(), response.clone());
            self.events.push(Event::Billing { turn, response, tier, cost });
        }
    }

    /// The current turn, after starting the first if there is none.
    pub(crate) fn some_turn(&mut self) -> TurnNumber {
        if self.numbering.turn == 0 {
            self.start_turn(None);
        }
        self.numbering.turn
    }

    /// The id by which an event names `turn`, which is `None` for the current turn.
    pub(crate) fn unless_current(&self, turn: TurnNumber) -> Option<String> {
        (turn != self.numbering.turn).then(|| self.turn_id(turn))
    }
}

/// A tier of service, unless it is the standard one.
pub(crate) fn tier(name: Option<&str>) -> Option<String> {
    name.filter(|name| !matches!(*name, "standard" | "default" | "auto")).map(str::to_owned)
}

/// A call by the model that has no result yet.
pub(crate) fn call(id: &str, tool: &str, detail: Detail, text: impl Into<String>) -> Item {
    let tool = Some(tool.to_owned());
    Item { status: ItemStatus::InProgress, tool, ..Item::new(id, detail, text) }
}

/// A plan from a list of steps that hold their text under `key`.
pub(crate) fn plan(steps: Json, key: &str) -> Detail {
    let step = |step: Json| PlanStep {
        text: step.text(key).unwrap_or("").to_owned(),
        status: match step.text("status") {
            Some("completed" | "done") => ItemStatus::Completed,
            Some("in_progress" | "in-progress") => ItemStatus::InProgress,
            _ => ItemStatus::Pending,
        },
    };
    Detail::Plan { steps: steps.items().map(step).collect() }
}
