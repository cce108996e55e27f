//! Puts each version of a tool call in its turn, under an id that no other call has.

use turnseal_core::{Actor, Detail, Item, ItemStatus, ItemUpdate, Timestamp, path};

use super::Reader;
use super::messages::{Trait, birth_key};
use super::tools::Call;
use crate::memory::Key;
use crate::sink::{Sink, TurnNumber};

/// One version of a call.
pub(super) struct Version {
    item: Item,
    inner: Vec<Item>,
    ends_turn: bool,
    start: Option<Timestamp>,
    end: Option<Timestamp>,
}

impl Version {
    pub(super) fn new(call: Call, [start, end]: [Option<Timestamp>; 2]) -> Self {
        Self { item: call.item(), inner: call.inner(), ends_turn: call.ends_turn(), start, end }
    }
}

impl Reader {
    /// `part` is the same for all versions of one call.
    pub(super) fn call(&mut self, message: &str, part: &str, version: Version, sink: &mut Sink) {
        let Version { mut item, inner, ends_turn, start, end } = version;
        let turn = self.turns.of(message, sink);
        let is_new = sink.memory.recall(Key::new("call", part)).is_none();
        if is_outdated(part, item.status.is_open(), sink) {
            return;
        }
        let id = new_call(message, part, &item.id, sink);
        item.id.clone_from(&id);
        self.locate(&mut item);
        if let Detail::Command { by, .. } = &mut item.detail
            && sink.memory.recall(shell_key(turn)).is_some()
            && !Trait::Request.is_of(message, sink)
        {
            (*by, item.tool) = (Actor::User, None);
        }
        self.step.has_call = true;
        if ends_turn {
            self.step.has_refusal = true;
            self.turns.refuse(turn);
        }
        // A host dates events as they come. Otherwise a finished call is emitted in two steps, so
        // that its item has both times.
        if !is_new || item.status.is_open() || self.is_hosted {
            sink.date(end.or(start));
            self.put(turn, item, sink);
        } else {
            let status = std::mem::replace(&mut item.status, ItemStatus::InProgress);
            let update =
                ItemUpdate { output: item.output.take(), ..ItemUpdate::ended(&id, status) };
            sink.date(start);
            self.put(turn, item, sink);
            sink.date(end);
            sink.update(turn, update);
        }
        for (place, mut item) in inner.into_iter().enumerate() {
            (item.id, item.parent) = (format!("{id}/{place}"), Some(id.clone()));
            self.locate(&mut item);
            self.put(turn, item, sink);
        }
    }

    /// A command runs in the session's folder, or in one that it names from there.
    pub(super) fn locate(&self, item: &mut Item) {
        if let (Detail::Command { cwd, .. }, Some(folder)) = (&mut item.detail, &self.cwd) {
            *cwd = Some(cwd.as_ref().map_or(folder.clone(), |own| path::resolve(folder, own)));
        }
    }
}

/// The id of a call's item, which its copy in a fork shares. Some providers use one id again and
/// again, and then a number follows it.
fn new_call(message: &str, part: &str, call: &str, sink: &mut Sink) -> String {
    let key = Key::new("call", part);
    let number = sink.memory.recall(key).unwrap_or_else(|| {
        let born = sink.memory.recall(birth_key(message));
        let mut is_free =
            |number: &u32| sink.memory.is_new(Key::new("name", call).and(number.to_le_bytes()));
        [0].into_iter().chain(born).find(&mut is_free).unwrap_or(key.0 as u32)
    });
    sink.memory.remember(key, number);
    sink.memory.remember(Key::new("called", message).and(call), number);
    numbered(call, number)
}

pub(super) fn known_call(message: &str, call: &str, sink: &mut Sink) -> String {
    numbered(call, sink.memory.recall(Key::new("called", message).and(call)).unwrap_or(0))
}

fn numbered(call: &str, number: u32) -> String {
    if number == 0 { call.to_owned() } else { format!("{call}.{number:x}") }
}

/// Set for a turn that is one of the user's own shell commands.
pub(super) fn shell_key(turn: TurnNumber) -> Key {
    Key::new("shell", turn.to_le_bytes())
}

/// Whether some version of this part has ended.
pub(super) fn has_ended(part: &str, sink: &mut Sink) -> bool {
    sink.memory.recall(Key::new("ended", part)).is_some()
}

/// Whether this version of a part is open although an earlier one had ended.
pub(super) fn is_outdated(part: &str, is_open: bool, sink: &mut Sink) -> bool {
    if !is_open {
        sink.memory.is_new(Key::new("ended", part));
    }
    is_open && has_ended(part, sink)
}
