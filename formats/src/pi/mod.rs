//! pi sessions, versions 1 to 3, and OpenClaw's, which it calls version 4.
//!
//! Entries are read in file order. From version 2 they form a tree: an entry whose parent is not
//! the entry before it abandons a branch, whose turns are then undone.

mod carry;
mod layout;
mod messages;
pub(crate) mod openclaw;
pub(crate) mod tools;

use serde::{Deserialize, Serialize};
use turnseal_core::{
    Detail, Failure, FormatCode, Item, Outcome, Source, Timestamp, TitleOrigin, Tokens,
};

use crate::calls::Calls;
use crate::carry::mark;
use crate::database::DELETED;
use crate::format::{Elsewhere, Format, Home, Read, Repeat};
use crate::json::Json;
use crate::memory::Key;
use crate::sink::{Sink, TurnNumber};
use crate::unsupported::Lookalikes;

const SESSION: FormatCode = FormatCode(12);

pub(crate) const FORMAT: Format = Format {
    home: Some(Home {
        folder: ".pi/agent",
        moved_by: Some(("PI_CODING_AGENT_DIR", "")),
        session_folders: &["sessions"],
    }),
    elsewhere: &[
        Elsewhere::Variable("PI_CODING_AGENT_SESSION_DIR", ""),
        Elsewhere::Setting("settings.json", "sessionDir"),
    ],
    aliases: &["pi-coding-agent", "pi-acp"],
    sniffer: layout::sniffer,
    place: layout::place,
    carrier: Some(carry::CARRIER),
    lookalikes: Lookalikes { folders: &[(".omp", "oh-my-pi")], writer: |_| None },
    repeats: |entry, _| {
        matches!(entry.kind(), "compaction" | "branch_summary").then_some(Repeat::Wholly)
    },
    program_tool: Some("codemode"),
    ..Format::new("pi", &[SESSION])
};

/// Types that hold settings, or state for the model and for extensions.
const BOOKKEEPING: [&str; 5] =
    ["model_change", "thinking_level_change", "context_edit", "custom", "label"];

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reader {
    cwd: Option<String>,
    /// The model that answered last, which also writes summaries.
    model: Option<String>,
    last_entry: Option<Key>,
    /// The last turn on the path from the root to that entry.
    live_turn: TurnNumber,
    /// When the last message was written, if it was a tool's result.
    result_at: Option<Timestamp>,
    /// A failed request, and its time. It fails the turn unless pi tries again.
    failure: Option<(String, Option<Timestamp>)>,
    calls: Calls,
    is_openclaws: bool,
    is_subagent: bool,
    /// Keeps its turns' ids apart from those of the session's other files.
    prefix: Option<String>,
}

fn entry_key(id: &str) -> Key {
    Key::new("entry", id)
}

impl Read for Reader {
    fn new(code: FormatCode, source: Option<&Source>) -> Self {
        let key = source.map(|source| &source.key).filter(|_| code == openclaw::FILE);
        let prefix = key.map(|key| format!("{:06x}.", Key::new("file", key).0 >> 40));
        let is_subagent = source.is_some_and(|source| source.parent.is_some());
        Self { is_openclaws: code != SESSION, is_subagent, prefix, ..Self::default() }
    }

    fn line(&mut self, entry: Json, sink: &mut Sink) {
        sink.date(entry.get("timestamp").time());
        if let Some(prefix) = self.prefix.take() {
            sink.numbering.prefix = prefix;
        }
        if entry.kind() == "session" {
            return self.header(entry, sink);
        }
        let key = entry.text("id").map(entry_key);
        if key.is_some_and(|key| sink.memory.recall(key).is_some()) {
            return;
        }
        if mark::read(entry, sink) {
            // A branch can go back to it.
            (self.live_turn, self.last_entry) = (sink.numbering.turn, key);
            if let Some(key) = key {
                sink.memory.remember(key, self.live_turn);
            }
            return;
        }
        let is_aside = entry.text("appendMode") == Some("side");
        if key.is_some() && !is_aside {
            self.follow(
                entry.text(if entry.kind() == "leaf" { "targetId" } else { "parentId" }),
                sink,
            );
        }
        match entry.kind() {
            "message" => self.message(entry.get("message"), sink),
            "compaction" => self.summary(Detail::Compaction, "", entry, sink),
            "branch_summary" => self.branch_summary(entry, sink),
            "custom_message" => self.injected(entry, sink),
            "session_info" => sink.title(entry.text("name"), TitleOrigin::User),
            "reset" => self.remark(Detail::Notice, "the context was reset", None, sink),
            DELETED => self.remark(Detail::Notice, "the session was deleted", None, sink),
            "usage" | "leaf" => {}
            kind if BOOKKEEPING.contains(&kind) => {}
            kind => sink.unknown = Some(kind.to_owned()),
        }
        self.report_usage(entry, sink);
        if let Some(key) = key {
            sink.memory.remember(key, self.live_turn);
            self.last_entry = if is_aside { self.last_entry } else { Some(key) };
        }
    }

    fn finish(&mut self, sink: &mut Sink) {
        self.give_up(sink);
    }
}

impl Reader {
    fn header(&mut self, header: Json, sink: &mut Sink) {
        self.cwd = header.text("cwd").map(str::to_owned);
        let origin = header
            .text("parentSession")
            .or(header.text("branchedFrom"))
            .filter(|_| !self.is_openclaws);
        sink.cwd(self.cwd.as_deref());
        sink.forked_from(origin.and_then(layout::named_id).map(|id| FORMAT.session_id(id)));
    }

    /// Goes to an entry's parent, and undoes the turns that this leaves behind.
    fn follow(&mut self, parent: Option<&str>, sink: &mut Sink) {
        let parent = parent.map(entry_key);
        if parent == self.last_entry {
            return;
        }
        let Some(turn) = parent.map_or(Some(0), |parent| sink.memory.recall(parent)) else {
            return;
        };
        self.give_up(sink);
        if turn != self.live_turn && turn < sink.numbering.turn {
            sink.undo_from(turn + 1);
        }
        (self.live_turn, self.result_at, sink.numbering.open) = (turn, None, false);
    }

    fn start_turn(&mut self, prompt: Option<String>, sink: &mut Sink) {
        self.give_up(sink);
        sink.start_turn(prompt);
        self.live_turn = sink.numbering.turn;
    }

    /// Ends the turn as failed, at the time of its last request, if that failed.
    fn give_up(&mut self, sink: &mut Sink) {
        if let Some((message, at)) = self.failure.take() {
            let now = sink.at();
            sink.date(at);
            sink.end_turn(Outcome::Failed, Some(Failure::from_text(&message)));
            sink.date(now);
        }
    }

    /// Adds something that needs no reply to the live turn, or to a new one after a branch.
    fn remark(&mut self, detail: Detail, text: &str, output: Option<&str>, sink: &mut Sink) {
        let is_apart = self.live_turn == 0 || self.live_turn != sink.numbering.turn;
        if is_apart {
            self.start_turn(None, sink);
        }
        let item = Item { output: output.map(str::to_owned), ..sink.item(detail, text) };
        sink.put(item);
    }

    fn summary(&mut self, detail: Detail, text: &str, holder: Json, sink: &mut Sink) {
        self.remark(detail, text, holder.text("summary"), sink);
    }

    fn branch_summary(&mut self, holder: Json, sink: &mut Sink) {
        self.summary(Detail::Notice, "went back, with a summary of the branch", holder, sink);
    }

    /// An extension's message, which counts only if the user saw it.
    fn injected(&mut self, holder: Json, sink: &mut Sink) {
        if holder.flag("display") {
            self.remark(Detail::Notice, &holder.get("content").joined_text(), None, sink);
        }
    }

    /// Emits usage under a response id made of values that forks and migrations preserve. They
    /// change an entry's id, and the provider's id is often missing.
    fn report_usage(&mut self, entry: Json, sink: &mut Sink) {
        let holder = if entry.kind() == "message" { entry.get("message") } else { entry };
        let (usage, is_reply) = (holder.get("usage"), holder.text("role") == Some("assistant"));
        // OpenClaw writes what it delivers itself in the name of a provider of its own.
        if !usage.is_object() && !is_reply || holder.text("provider") == Some("openclaw") {
            return;
        }
        if is_reply {
            self.model = holder.text("model").map(str::to_owned);
        }
        let [input, output, cache_read, cache_write] =
            ["input", "output", "cacheRead", "cacheWrite"].map(|key| usage.count(key));
        let model = holder.text("model").or(self.model.as_deref());
        let response = holder.get("timestamp").time().or(entry.get("timestamp").time()).map(|at| {
            let own = holder.text("responseId").or(holder.text("toolCallId")).unwrap_or("");
            format!("pi/{}/{input}.{output}.{cache_read}.{cache_write}/{own}", at.millis())
        });
        sink.usage(response, model, Tokens { input, output, cache_read, cache_write });
        sink.bill(None, usage.get("cost").get("total").dollars());
    }
}
