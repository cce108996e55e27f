//! `session_index.jsonl`, which gains a line whenever any thread is named.

use turnseal_core::{Event, SourceRole, TitleOrigin};

use super::{FORMAT, ROLLOUT};
use crate::Identity;
use crate::index::Layout;
use crate::json::Json;
use crate::sink::Sink;

pub(super) const FILE: &str = "session_index.jsonl";

pub(super) const INDEX: Layout = Layout {
    file: FILE,
    owner: |line| {
        let thread = line.text("id")?;
        let identity = Identity::new(FORMAT.agent, thread, ROLLOUT, SourceRole::Metadata, "names");
        Some((identity, line.get("updated_at").time()))
    },
};

pub(super) fn line(line: Json, sink: &mut Sink) {
    let title = |name: &str| Event::Title { text: name.to_owned(), origin: TitleOrigin::User };
    sink.date(line.get("updated_at").time());
    sink.events.extend(line.text("thread_name").map(title));
}
