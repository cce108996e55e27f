//! `session_index.jsonl`, which gains a line whenever any thread is named.

use turnseal_core::{SourceRole, TitleOrigin};

use super::{FORMAT, ROLLOUT};
use crate::Identity;
use crate::format::IndexFile;
use crate::json::Json;
use crate::sink::Sink;

pub(super) const FILE: &str = "session_index.jsonl";

pub(super) const INDEX: IndexFile = IndexFile {
    name: FILE,
    owner: |line| {
        let thread = line.text("id")?;
        let identity = Identity::new(FORMAT.agent, thread, ROLLOUT, SourceRole::Metadata, "names");
        Some((identity, line.get("updated_at").time()))
    },
};

pub(super) fn line(line: Json, sink: &mut Sink) {
    sink.date(line.get("updated_at").time());
    sink.title(line.text("thread_name"), TitleOrigin::User);
}
