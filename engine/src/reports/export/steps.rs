//! Grouping a turn's items into the model's responses, each with its tokens.
//!
//! No item names its response. Agents report a response's tokens with its first item or after its
//! last, so the item just before a report is always that response's.

use std::collections::HashSet;

use turnseal_core::{Address, Detail, SessionId, Tokens};
use turnseal_projections::{Response, Turn, TurnItem};

use crate::read::Relation;

/// A shorter id was made up by a decoder or a host, and can recur in another turn.
const CALL_ID_BYTES_MIN: usize = 12;

pub(super) enum Step<'a> {
    Reply(Reply<'a>),
    /// Anything that the model did not produce.
    Other(&'a TurnItem),
}

#[derive(Default)]
pub(super) struct Reply<'a> {
    /// Its reasoning, messages and calls.
    pub(super) items: Vec<&'a TurnItem>,
    pub(super) response: Option<Response>,
    /// The session that counts the response, if this one holds a copy.
    pub(super) counted_in: Option<SessionId>,
    /// How many of the items came before the response's report.
    reported_after: usize,
}

/// Counts each response of a session once.
pub(super) struct Meter {
    relation: Relation,
    seen: HashSet<u64>,
    pub(super) spent: Tokens,
}

impl Meter {
    pub(super) fn new(relation: Relation) -> Self {
        Self { relation, seen: HashSet::new(), spent: Tokens::default() }
    }

    pub(super) fn steps<'a>(&mut self, turn: &'a Turn) -> Vec<Step<'a>> {
        let (mut steps, mut responses) = (Vec::new(), responses(turn).into_iter().peekable());
        for position in 0..=turn.items.len() {
            while let Some((_, response)) = responses.next_if(|(after, _)| *after <= position) {
                self.charge(response, &mut steps);
            }
            turn.items.get(position).into_iter().for_each(|item| add(item, &mut steps));
        }
        steps
    }

    fn charge(&mut self, mut response: Response, steps: &mut Vec<Step>) {
        if response.key.is_some_and(|key| !self.seen.insert(key)) {
            return;
        }
        let counted_in = self.relation.settle(&mut response).cloned();
        if counted_in.is_none() {
            self.spent = self.spent.plus(response.tokens);
        }
        let last = steps.iter_mut().enumerate().rev().find_map(|(position, step)| match step {
            Step::Reply(reply) => Some((position, reply)),
            Step::Other(_) => None,
        });
        match last {
            Some((_, last)) if last.response.is_none() => {
                *last = Reply::of(std::mem::take(&mut last.items), response, counted_in);
            }
            Some((position, last)) if last.reported_after < last.items.len() => {
                let since = &last.items[last.reported_after..];
                let first = since.iter().position(|item| item.started_at == response.at);
                let items = last.items.split_off(last.reported_after + first.unwrap_or(0));
                steps.insert(position + 1, Step::Reply(Reply::of(items, response, counted_in)));
            }
            _ => steps.push(Step::Reply(Reply::of(Vec::new(), response, counted_in))),
        }
    }
}

/// A turn's responses. Tokens that come from another channel count as one response.
fn responses(turn: &Turn) -> Vec<(usize, Response)> {
    if turn.responses.iter().map(|(_, response)| response.tokens).sum::<Tokens>() == turn.usage {
        return turn.responses.clone();
    }
    let model = turn.responses.iter().find_map(|(_, response)| response.model.clone());
    let at = turn.ended_at.or(turn.started_at).unwrap_or_default();
    let address = Address { seq: turn.seq, index: 0 };
    vec![(turn.items.len(), Response::unnamed(address, at, model, turn.usage))]
}

fn add<'a>(entry: &'a TurnItem, steps: &mut Vec<Step<'a>>) {
    let item = &entry.item;
    if !item.is_tool_call() && !matches!(item.detail, Detail::AssistantMessage | Detail::Reasoning)
    {
        return steps.push(Step::Other(entry));
    }
    // A model ends its response with its calls.
    let follows = |last: &&TurnItem| {
        last.item.sidechain == item.sidechain && (item.is_tool_call() || !last.item.is_tool_call())
    };
    match steps.last_mut() {
        Some(Step::Reply(reply)) if reply.items.last().is_some_and(follows) => {
            reply.items.push(entry)
        }
        _ => steps.push(Step::Reply(Reply { items: vec![entry], ..Reply::default() })),
    }
}

impl<'a> Reply<'a> {
    fn of(items: Vec<&'a TurnItem>, response: Response, counted_in: Option<SessionId>) -> Self {
        Self { reported_after: items.len(), items, response: Some(response), counted_in }
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = &'a TurnItem> {
        self.items.iter().copied().filter(|entry| entry.item.is_tool_call())
    }

    /// The text of its messages or of its reasoning, as `detail` says.
    pub(super) fn text(&self, detail: &Detail) -> String {
        let items = self.items.iter().map(|entry| &entry.item);
        let wanted = items.filter(|item| item.detail == *detail && !item.is_tool_call());
        wanted.map(|item| item.text.as_str()).collect::<Vec<_>>().join("\n\n")
    }

    pub(super) fn model(&self) -> Option<&str> {
        self.response.as_ref()?.model.as_deref()
    }

    /// Its tokens, if they are known and count in this session.
    pub(super) fn tokens(&self) -> Option<Tokens> {
        self.response.as_ref().filter(|_| self.counted_in.is_none()).map(|response| response.tokens)
    }
}

/// The provider's id for a call, or else one that is unique in the session.
pub(super) fn call_id<'a>(turn: &Turn, call: &'a TurnItem) -> &'a str {
    let own = call.item.id.get(turn.id.len() + 1..);
    own.filter(|own| own.len() >= CALL_ID_BYTES_MIN).unwrap_or(&call.item.id)
}

/// All input, cached or not.
pub(super) fn prompt_tokens(tokens: Tokens) -> u64 {
    Tokens { output: 0, ..tokens }.total()
}
