//! Digests of each turn's content, by which the turn is recognised in another channel.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use turnseal_core::{Detail, Entry, Event, Item, ItemStatus, Tokens};

use crate::router::{PROMPT_ID, Router};
use crate::{Projection, digest};

/// Digests of each turn's prompts, replies, commands and responses.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Digests {
    router: Router,
    turns: HashMap<u64, TurnDigests>,
    /// Each item's position in its turn's `items`.
    places: HashMap<u64, usize>,
    streaming: Option<Streaming>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct TurnDigests {
    items: Vec<ItemDigest>,
    pub(crate) responses: Vec<u64>,
    /// The tokens of responses that have no id.
    pub(crate) unnamed: Tokens,
    pub(crate) total: Option<Tokens>,
    pub(crate) has_approvals: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct ItemDigest {
    kind: Kind,
    is_call: bool,
    /// Absent if channels differ in the item's text, or some lack the item.
    digest: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Kind {
    Prompt,
    Reply,
    Other,
}

/// A reply that is coming in deltas.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Streaming {
    turn: String,
    item: String,
    text: String,
}

impl ItemDigest {
    fn new(kind: Kind, text: &str) -> Self {
        // OpenCode puts quotes round a prompt that came as an argument.
        let text = text.trim().trim_matches('"');
        let scope = match kind {
            Kind::Prompt => "prompt",
            Kind::Reply => "reply",
            Kind::Other => "command",
        };
        Self { kind, is_call: false, digest: (!text.is_empty()).then(|| digest(scope, text)) }
    }

    fn of(item: &Item) -> Option<Self> {
        let digested = match item.detail {
            Detail::UserMessage => Self::new(Kind::Prompt, &item.text),
            Detail::AssistantMessage => Self::new(Kind::Reply, &item.text),
            Detail::Command { .. } => Self::new(Kind::Other, &item.text),
            _ if item.is_tool_call() => Self::new(Kind::Other, ""),
            _ => return None,
        };
        let is_call = item.is_models_call() && digested.kind != Kind::Prompt;
        Some(Self { is_call, digest: digested.digest.filter(|_| !item.sidechain), ..digested })
    }
}

impl TurnDigests {
    /// The digests of its items, in order.
    pub(crate) fn all(&self) -> impl DoubleEndedIterator<Item = u64> {
        self.items.iter().filter_map(|digested| digested.digest)
    }

    /// The digests of its replies and commands.
    pub(crate) fn work(&self) -> impl DoubleEndedIterator<Item = u64> {
        self.items
            .iter()
            .filter(|digested| digested.kind != Kind::Prompt)
            .filter_map(|digested| digested.digest)
    }

    pub(crate) fn last_reply(&self) -> Option<u64> {
        self.items
            .iter()
            .rev()
            .filter(|digested| digested.kind == Kind::Reply)
            .find_map(|digested| digested.digest)
    }

    pub(crate) fn prompts(&self) -> u64 {
        self.items.iter().filter(|digested| digested.kind == Kind::Prompt).count() as u64
    }

    pub(crate) fn calls(&self) -> u64 {
        self.items.iter().filter(|digested| digested.is_call).count() as u64
    }
}

impl Digests {
    /// Ends the track.
    pub fn finish(&mut self) {
        if let Some(Streaming { turn, item, text }) = self.streaming.take() {
            self.put(&turn, &item, ItemDigest::new(Kind::Reply, &text));
        }
    }

    pub(crate) fn of(&self, turn: &str) -> Option<&TurnDigests> {
        self.turns.get(&digest("", turn))
    }

    /// Whether a turn reports its tokens only as a running total.
    pub fn has_totals(&self) -> bool {
        self.turns.values().any(|turn| turn.total.is_some())
    }

    fn turn(&mut self, turn: &str) -> &mut TurnDigests {
        self.turns.entry(digest("", turn)).or_default()
    }

    fn put(&mut self, turn: &str, item: &str, digested: ItemDigest) {
        let items = &mut self.turns.entry(digest("", turn)).or_default().items;
        let place = *self.places.entry(digest(turn, item)).or_insert(items.len());
        match items.get_mut(place) {
            Some(known) => *known = digested,
            None => items.push(digested),
        }
    }

    fn take_in(&mut self, turn: &str, entry: &Entry) {
        let begin = |item: String, text: &str| Streaming {
            turn: turn.to_owned(),
            item,
            text: text.to_owned(),
        };
        match &entry.event {
            Event::TextDelta { text, .. } => match &mut self.streaming {
                Some(streaming) if streaming.turn == turn => streaming.text.push_str(text),
                _ => {
                    self.finish();
                    self.streaming = Some(begin(format!("{:?}", entry.address), text));
                }
            },
            Event::ReasoningDelta { .. } | Event::ItemUpdated { .. } => self.finish(),
            Event::TurnQueued { prompt: Some(text), .. }
            | Event::TurnStarted { prompt: Some(text), .. } => {
                self.put(turn, PROMPT_ID, ItemDigest::new(Kind::Prompt, text));
            }
            Event::Item { item, .. } => {
                self.finish();
                match ItemDigest::of(item) {
                    Some(digested)
                        if digested.kind == Kind::Reply
                            && item.status == ItemStatus::InProgress =>
                    {
                        self.streaming = Some(begin(item.id.clone(), &item.text));
                    }
                    Some(digested) => self.put(turn, &item.id, digested),
                    None if item.is_request() => self.turn(turn).has_approvals = true,
                    None => {}
                }
            }
            Event::Usage { response: Some(id), .. } => {
                let (key, responses) = (digest("response", id), &mut self.turn(turn).responses);
                if responses.last() != Some(&key) {
                    responses.push(key);
                }
            }
            Event::Usage { tokens, .. } => {
                let turn = self.turn(turn);
                turn.unnamed = turn.unnamed.plus(*tokens);
            }
            Event::UsageTotal { tokens, .. } => self.turn(turn).total = Some(*tokens),
            _ => {}
        }
    }
}

impl Projection for Digests {
    fn apply(&mut self, entry: &Entry) {
        let mut router = std::mem::take(&mut self.router);
        if let Some(turn) = router.route(entry) {
            self.take_in(turn, entry);
        }
        self.router = router;
    }
}
