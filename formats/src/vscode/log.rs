//! Applies a log's changes. The last requests are held back, as text, since they can still change.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{member, request};
use crate::json::{Json, Parser};
use crate::memory::Key;
use crate::sink::{Sink, TurnNumber};

const WHOLE: u8 = 0;
const SET: u8 = 1;
const APPEND: u8 = 2;
const DELETE: u8 = 3;
/// A response can get its last parts after the next request has begun.
const HELD_MAX: usize = 2;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Log {
    /// Whether the line with the whole chat has come. Without it, the places in changes mean nothing.
    has_start: bool,
    /// For each request in the chat, a digest of its id, and its turn.
    requests: Vec<(Key, TurnNumber)>,
    held: VecDeque<Held>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Held {
    members: BTreeMap<String, String>,
    response: Vec<String>,
}

fn id_of(request: Json) -> Key {
    Key::new("request", request.text("requestId").unwrap_or(""))
}

impl Log {
    pub(super) fn change(&mut self, line: Json, sink: &mut Sink) {
        let (value, path) = (line.get("v"), Vec::from_iter(line.get("k").items()));
        let cut = line.get("i").number::<usize>();
        match (line.get("kind").number(), path.first().and_then(|key| key.str()), &path[..]) {
            (Some(WHOLE), ..) => {
                self.has_start = true;
                value.fields().for_each(|(key, value)| member(key, value, sink));
                self.splice(Some(0), value.get("requests"), sink);
            }
            (Some(APPEND), Some("requests"), [_]) => {
                self.splice(cut.filter(|_| self.has_start), value, sink)
            }
            (Some(SET), Some("requests"), [_]) => self.splice(Some(0), value, sink),
            (Some(kind @ SET..=DELETE), Some("requests"), [_, place, rest @ ..]) => {
                let (has_start, last) = (self.has_start, self.requests.len().checked_sub(1));
                let key = rest.first().and_then(|key| key.str()).unwrap_or("");
                let place = if has_start { place.number() } else { last };
                match place.and_then(|place| self.held_at(place)) {
                    Some(held) => held.change(kind, rest, cut, value),
                    None if has_start && matches!(key, "response" | "completionTokens") => {
                        sink.unknown = Some(format!("an earlier request's {key}"))
                    }
                    None => {}
                }
            }
            (Some(SET), Some(key), [_]) => member(key, value, sink),
            (Some(APPEND), Some(key), [_])
                if value.items().any(|one| one.get("requestId").exists()) =>
            {
                sink.unknown = Some(format!("requests in {key}"))
            }
            (Some(SET..=DELETE), ..) => {}
            _ => sink.unknown = Some(format!("kind {}", line.get("kind"))),
        }
    }

    fn held_at(&mut self, place: usize) -> Option<&mut Held> {
        self.held.get_mut(place.checked_add(self.held.len())?.checked_sub(self.requests.len())?)
    }

    /// Cuts the list of requests to `length`, and appends `new`. One that comes back stays.
    fn splice(&mut self, length: Option<usize>, new: Json, sink: &mut Sink) {
        let mut kept = length.unwrap_or(usize::MAX).min(self.requests.len());
        let mut new = new.items().peekable();
        while let Some(again) =
            new.next_if(|one| self.requests.get(kept).is_some_and(|known| known.0 == id_of(*one)))
        {
            if let Some(held) = self.held_at(kept) {
                *held = Held::of(again);
            }
            kept += 1;
        }
        if kept < self.requests.len() {
            self.flush(sink);
            self.requests.drain(kept..).take(1).for_each(|(_, turn)| sink.undo_from(turn));
        }
        for one in new {
            self.release(HELD_MAX - 1, sink);
            self.held.push_back(Held::of(one));
            self.requests.push((
                id_of(one),
                sink.numbering.turn.saturating_add(self.held.len() as TurnNumber),
            ));
        }
    }

    pub(super) fn flush(&mut self, sink: &mut Sink) {
        self.release(0, sink);
    }

    /// Reads the requests that are held, but for the last `kept`.
    fn release(&mut self, kept: usize, sink: &mut Sink) {
        for Held { members, response } in self.held.drain(..self.held.len().saturating_sub(kept)) {
            let members =
                String::from_iter(members.iter().map(|(key, json)| format!(r#""{key}":{json},"#)));
            let json = format!(r#"{{{members}"response":[{}]}}"#, response.join(","));
            if Parser::default().object(json.as_bytes(), |one| request::read(one, sink)).is_err() {
                sink.unknown = Some("request".to_owned());
            }
        }
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.held
            .iter()
            .flat_map(|held| held.members.values().chain(&held.response))
            .map(String::len)
            .sum()
    }
}

impl Held {
    fn of(request: Json) -> Self {
        let mut held = Self::default();
        request.fields().for_each(|(key, value)| held.set(key, value));
        held
    }

    fn set(&mut self, key: &str, value: Json) {
        if key == "response" {
            self.response = request::parts(value).map(|part| part.to_string()).collect();
        } else if request::MEMBERS.contains(&key) {
            self.members.insert(key.to_owned(), value.to_string());
        }
    }

    fn change(&mut self, kind: u8, path: &[Json], cut: Option<usize>, value: Json) {
        let Some((key, rest)) = path.split_first() else { return *self = Self::of(value) };
        let (text, rest) = match (key.str().unwrap_or(""), rest) {
            ("response", []) if kind == APPEND => {
                self.response.truncate(cut.unwrap_or(usize::MAX));
                return self.response.extend(value.items().map(|part| part.to_string()));
            }
            (key, []) if kind != APPEND => return self.set(key, value),
            ("response", [place, rest @ ..]) => {
                (place.number().and_then(|at: usize| self.response.get_mut(at)), rest)
            }
            (key, rest) => (self.members.get_mut(key), rest),
        };
        if let Some(text) = text
            && let Ok(mut whole) = turnseal_core::json::value(text.as_bytes())
            && change_within(&mut whole, kind, rest, cut, value).is_some()
        {
            *text = whole.to_string();
        }
    }
}

fn change_within(
    mut target: &mut Value,
    kind: u8,
    path: &[Json],
    cut: Option<usize>,
    value: Json,
) -> Option<()> {
    for step in path {
        target = match target {
            Value::Object(members) => members.entry(step.str()?).or_insert(Value::Null),
            list => list.get_mut(step.number::<usize>()?)?,
        };
    }
    *target = match kind {
        APPEND => {
            let kept = target
                .as_array_mut()
                .map(std::mem::take)
                .into_iter()
                .flatten()
                .take(cut.unwrap_or(usize::MAX));
            kept.chain(value.items().map(Json::to_value)).collect()
        }
        _ => value.to_value(),
    };
    Some(())
}
