//! Folds a turn's events into its items.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use turnseal_core::{Detail, Entry, Event, Failure, Item, ItemStatus, Seq, Timestamp, Tokens};

use crate::router::PROMPT_ID;
use crate::{Outline, Projection, Response, TurnHead, TurnOrder, TurnStatus, Usage};

/// A prompt and all that came of it.
///
/// Its JSON holds no sequence number, so it does not depend on how a file's import was split.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Turn {
    /// Unique within the session.
    pub id: String,
    /// The record of its first event.
    #[serde(skip)]
    pub seq: Seq,
    /// How far it got.
    pub status: TurnStatus,
    /// Whether a rewind took it out of the conversation. Its work did happen.
    pub undone: bool,
    /// When it started.
    pub started_at: Option<Timestamp>,
    /// When it ended.
    pub ended_at: Option<Timestamp>,
    /// Why it failed.
    pub failure: Option<Failure>,
    /// The tokens of its responses.
    pub usage: Tokens,
    /// Its items, in order of first appearance.
    pub items: Vec<TurnItem>,
    /// The responses that its own events report, each with the number of items before its first report.
    #[serde(skip)]
    pub responses: Vec<(usize, Response)>,
}

/// An item in its latest state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TurnItem {
    /// The item. Within a [`Turn`], its id and its parent's begin with the turn's id and a colon.
    #[serde(flatten)]
    pub item: Item,
    /// Rises with every change to the item.
    pub revision: u64,
    /// When it first appeared.
    pub started_at: Timestamp,
    /// When it stopped being open, where recorded.
    pub completed_at: Option<Timestamp>,
}

impl TurnItem {
    fn touch(&mut self, at: Timestamp) {
        self.revision += 1;
        let is_open = self.item.status.is_open();
        self.completed_at = (!is_open).then(|| self.completed_at.unwrap_or(at));
    }
}

/// The content of one turn, folded from that turn's events alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TurnBody {
    items: Vec<TurnItem>,
    /// The record in which each first appears.
    seqs: Vec<Seq>,
    positions: HashMap<String, usize>,
    usage: Usage,
    /// For each response, how many items there were when it was first reported.
    reported_after: Vec<usize>,
}

impl TurnBody {
    /// The item with this id, as its events name it.
    pub fn item(&self, id: &str) -> Option<&Item> {
        self.find(id).map(|(_, item)| item)
    }

    pub(crate) fn find(&self, id: &str) -> Option<(usize, &Item)> {
        let position = *self.positions.get(id)?;
        Some((position, &self.items.get(position)?.item))
    }

    pub(crate) fn last(&self) -> Option<(usize, &Item)> {
        self.items.iter().map(|entry| &entry.item).enumerate().next_back()
    }

    /// The record in which each of its items first appears.
    pub fn seqs(&self) -> &[Seq] {
        &self.seqs
    }

    pub(crate) fn prompt(&self) -> Option<&str> {
        self.item(PROMPT_ID).map(|item| item.text.as_str())
    }

    pub(crate) fn item_count(&self) -> usize {
        self.items.len()
    }

    /// The turn that `head` describes. Once it has ended, no item is left open.
    pub fn into_turn(mut self, head: &TurnHead) -> Turn {
        for entry in &mut self.items {
            if head.status.has_ended() && entry.item.status.is_open() {
                entry.item.status = match entry.item.status {
                    ItemStatus::Pending => ItemStatus::Cancelled,
                    _ if !entry.item.is_streaming() => ItemStatus::Unknown,
                    _ if head.status == TurnStatus::Completed => ItemStatus::Completed,
                    _ => ItemStatus::Cancelled,
                };
                entry.revision += 1;
                entry.completed_at =
                    head.ended_at.filter(|_| entry.item.status != ItemStatus::Unknown);
            }
            for id in std::iter::once(&mut entry.item.id).chain(&mut entry.item.parent) {
                *id = format!("{}:{id}", head.id);
            }
        }
        Turn {
            id: head.id.clone(),
            seq: head.first.seq,
            status: head.status,
            undone: head.undone,
            started_at: head.started.map(|(_, at)| at),
            ended_at: head.ended_at,
            failure: head.failure.clone(),
            usage: self.usage.total(),
            items: self.items,
            responses: self
                .reported_after
                .into_iter()
                .zip(self.usage.responses().to_vec())
                .collect(),
        }
    }

    fn delta(&mut self, detail: Detail, label: &str, text: &str, entry: &Entry) {
        match self
            .items
            .last_mut()
            .filter(|last| last.item.is_streaming() && last.item.detail == detail)
        {
            Some(last) => {
                last.item.text.push_str(text);
                last.touch(entry.at);
            }
            None => {
                let mut id = format!("{label}:{}", entry.address.seq);
                // A host may have given an item this id, and text must not replace it.
                while self.positions.contains_key(&id) {
                    id.push('+');
                }
                let item = Item::new(id, detail, text);
                self.put(Item { status: ItemStatus::InProgress, ..item }, entry.at);
            }
        }
    }

    fn put(&mut self, item: Item, at: Timestamp) {
        self.seal(at);
        if let Some(known) = self.positions.get(&item.id).and_then(|at| self.items.get_mut(*at)) {
            known.item = item;
            return known.touch(at);
        }
        let completed_at = (!item.status.is_open()).then_some(at);
        self.positions.insert(item.id.clone(), self.items.len());
        self.items.push(TurnItem { item, revision: 0, started_at: at, completed_at });
    }

    /// Anything else that happens in a turn ends the text that was streaming.
    fn seal(&mut self, at: Timestamp) {
        if let Some(last) = self.items.last_mut().filter(|last| last.item.is_streaming()) {
            last.item.status = ItemStatus::Completed;
            last.touch(at);
        }
    }
}

impl Projection for TurnBody {
    fn apply(&mut self, entry: &Entry) {
        match &entry.event {
            Event::TurnQueued { prompt: Some(text), .. }
            | Event::TurnStarted { prompt: Some(text), .. } => {
                self.put(Item::new(PROMPT_ID, Detail::UserMessage, text), entry.at);
            }
            Event::TextDelta { text, .. } => {
                self.delta(Detail::AssistantMessage, "assistant", text, entry)
            }
            Event::ReasoningDelta { text, .. } => {
                self.delta(Detail::Reasoning, "reasoning", text, entry)
            }
            Event::Item { item, .. } => self.put(item.clone(), entry.at),
            Event::ItemUpdated { update, .. } => {
                let Some(position) = self.positions.get(&update.id).copied() else { return };
                self.seal(entry.at);
                if let Some(known) = self.items.get_mut(position) {
                    known.item.amend(update);
                    known.touch(entry.at);
                }
            }
            _ => {
                self.usage.apply(entry);
                self.reported_after.resize(self.usage.responses().len(), self.items.len());
            }
        }
        self.seqs.resize(self.items.len(), entry.address.seq);
    }
}

/// Every turn of a track, in memory. For a long session, keep an [`Outline`] and fold a
/// [`TurnBody`] for each turn that is wanted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Transcript {
    outline: Outline,
    bodies: Vec<TurnBody>,
}

impl Transcript {
    /// The turns, oldest first.
    pub fn turns(&self) -> Vec<Turn> {
        let heads = self.outline.heads();
        let order = TurnOrder::new("", Seq::MAX, heads.iter().map(|head| (0, head))).all();
        let turn = |at: usize| Some(self.bodies.get(at)?.clone().into_turn(heads.get(at)?));
        order.into_iter().filter_map(turn).collect()
    }
}

impl Projection for Transcript {
    fn apply(&mut self, entry: &Entry) {
        if let Some(position) = self.outline.place(entry) {
            self.bodies.resize_with(self.outline.heads().len(), TurnBody::default);
            self.bodies.get_mut(position).into_iter().for_each(|body| body.apply(entry));
        }
    }
}
