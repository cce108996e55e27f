//! Calls that wait for their results. Some providers give several calls one id, so a result belongs
//! to the latest call that waits under its id.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use turnseal_core::{Decision, Detail, Item, ItemStatus, ItemUpdate};

use crate::memory::Key;
use crate::sink::{Sink, TurnNumber};
use crate::toolbox;

/// Calls that never get a result must not make every snapshot larger.
const WAITING_CALLS_MAX: usize = 256;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Calls(VecDeque<Waiting>);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Waiting {
    key: Key,
    pub(crate) turn: TurnNumber,
    /// The id of its item.
    pub(crate) item: String,
    pub(crate) tool: String,
    pub(crate) is_command: bool,
    pub(crate) edited_file: Option<String>,
}

impl Calls {
    /// Adds a call's item to the current turn, and returns the id that it gets there.
    pub(crate) fn begin(&mut self, id: Option<&str>, item: Item, sink: &mut Sink) -> String {
        let item = Item { id: toolbox::unused_id(id, sink), ..item };
        self.wait(id.unwrap_or(""), Waiting::new(&item, sink));
        let id = item.id.clone();
        sink.put(item);
        id
    }

    /// Lets a call wait under `id`, as for the end of a command that has gone to the background.
    pub(crate) fn wait(&mut self, id: &str, call: Waiting) {
        if self.0.len() == WAITING_CALLS_MAX {
            self.0.pop_front();
        }
        self.0.push_back(Waiting { key: Key::new("call", id), ..call });
    }

    pub(crate) fn find(&self, id: &str) -> Option<&Waiting> {
        self.0.iter().rfind(|call| call.key == Key::new("call", id))
    }

    pub(crate) fn take(&mut self, id: &str) -> Option<Waiting> {
        self.0.remove(self.0.iter().rposition(|call| call.key == Key::new("call", id))?)
    }

    /// The oldest call of a tool, for a result that names no more.
    pub(crate) fn take_first(&mut self, tool: &str) -> Option<Waiting> {
        self.0.remove(self.0.iter().position(|call| call.tool == tool)?)
    }

    /// Gives up on the results that are still to come.
    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    /// The call that this `output` is the result of. If there is none, the output becomes a notice.
    pub(crate) fn answered(
        &mut self,
        id: Option<&str>,
        output: &str,
        sink: &mut Sink,
    ) -> Option<Waiting> {
        let call = self.take(id.unwrap_or(""));
        if call.is_none() {
            sink.quote(
                Detail::Notice,
                "the result of a call that is not in this file",
                Some(output),
            );
        }
        call
    }
}

impl Waiting {
    pub(crate) fn new(item: &Item, sink: &mut Sink) -> Self {
        Self {
            key: Key(0),
            turn: sink.some_turn(),
            item: item.id.clone(),
            tool: item.tool.clone().unwrap_or_default(),
            is_command: matches!(item.detail, Detail::Command { .. }),
            edited_file: matches!(item.detail, Detail::FileChange { .. })
                .then(|| item.text.clone()),
        }
    }

    pub(crate) fn update(&self, update: ItemUpdate, sink: &mut Sink) {
        sink.update(self.turn, ItemUpdate { id: self.item.clone(), ..update });
    }
}

/// The end of a call, for [`Waiting::update`].
pub(crate) fn ended(status: ItemStatus, output: impl Into<String>) -> ItemUpdate {
    ItemUpdate {
        output: Some(output.into()).filter(|text| !text.is_empty()),
        ..ItemUpdate::ended("", status)
    }
}

/// The end of a call that has failed or succeeded.
pub(crate) fn finished(has_failed: bool, output: impl Into<String>) -> ItemUpdate {
    ended(if has_failed { ItemStatus::Failed } else { ItemStatus::Completed }, output)
}

/// The end of a command: by its exit code if that is known, and else with `status`.
pub(crate) fn exited(
    code: Option<i32>,
    status: ItemStatus,
    output: impl Into<String>,
) -> ItemUpdate {
    let (status, exit_code) = code.map_or((status, None), toolbox::exited);
    ItemUpdate { exit_code, ..ended(status, output) }
}

/// The decision on a call, which does not end it.
pub(crate) fn decided(is_approved: bool, by: Option<&str>) -> ItemUpdate {
    let decision = Some(if is_approved { Decision::Approved } else { Decision::Denied });
    ItemUpdate { decision, decided_by: by.map(str::to_owned), ..ItemUpdate::default() }
}

/// The end of a call that was not allowed.
pub(crate) fn declined(by: Option<&str>, output: impl Into<String>) -> ItemUpdate {
    let ItemUpdate { decision, decided_by, .. } = decided(false, by);
    ItemUpdate { decision, decided_by, ..ended(ItemStatus::Declined, output) }
}
