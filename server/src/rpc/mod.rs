//! The host protocol: JSON-RPC 2.0 that gives the session engine to programs in any language.
//!
//! Each method is one handler in [`methods`], whose signature also gives its schema.

mod blobs;
mod connection;
mod environment;
mod error;
mod events;
mod held;
mod keys;
mod lines;
mod outbox;
mod presences;
mod runner;
mod sessions;
mod table;
mod turns;
mod writers;

use std::sync::LazyLock;

use serde_json::Value;

pub(crate) use self::connection::Connection;
pub use self::lines::serve_host;
pub(crate) use self::lines::serve_lines;
use self::table::Table;

/// It rises when a change would break a client.
const PROTOCOL: u32 = 1;

static METHODS: LazyLock<Table> = LazyLock::new(methods);

#[rustfmt::skip]
fn methods() -> Table {
    let mut table = Table::default();
    table.add("hello", "The versions of the protocol and of turnseal", sessions::hello);
    table.add("create", "Create a session, unless one has this id", sessions::create);
    table.add("append", "Append events durably, all or none", events::append);
    table.add("events", "Read a session's events, or wait for the next", events::read);
    table.add("state", "A session's route, queue, latest turn and environment", sessions::state);
    table.add("page", "A page of turns, from the newest backwards", sessions::page);
    table.add("summary", "The main facts about a session", sessions::summary);
    table.add("list", "Sessions, newest first", sessions::list);
    table.add("queue", "Queue a turn", sessions::queue);
    table.add("steer", "Send a message into the running turn", sessions::steer);
    table.add("cancel", "Stop the running turn and its subagents, or dequeue a turn", sessions::cancel);
    table.add("decide", "Decide a pending approval", sessions::decide);
    table.add("answer", "Answer a pending question", sessions::answer);
    table.add("set_title", "Set a session's title", sessions::set_title);
    table.add("hold_route", "Set the route of the next turn", sessions::hold_route);
    table.add("close", "Close a session to further events", sessions::close);
    table.add("reopen", "Let a closed session take events again", sessions::reopen);
    table.add("fork", "Create a session as a copy of another", sessions::fork);
    table.add("forget", "Erase a session and its subagents for good", sessions::forget);
    table.add("context", "The messages that the model is to be sent", sessions::context);
    table.add("blob.put", "Store an attachment or a large output", blobs::put);
    table.add("blob.get", "Read a blob", blobs::get);
    table.add("transcript.append", "Add lines to an agent's own session file", events::append_lines);
    table.add("transcript.read", "Read those lines", events::read_lines);
    table.add("kv.get", "A key's entry", keys::get);
    table.add("kv.list", "The entries whose keys start with a prefix", keys::list);
    table.add("kv.put", "Set a key", keys::put);
    table.add("kv.delete", "Remove a key", keys::delete);
    table.add("outbox.open", "Take a consumer's place in a session", outbox::open);
    table.add("outbox.next", "The events that the consumer has not acknowledged", outbox::next);
    table.add("outbox.acknowledge", "Note that events have been delivered", outbox::acknowledge);
    table.add("outbox.close", "Give that place up", outbox::close);

    table.add("lock", "Take a session's lock", writers::lock);
    table.add("unlock", "Make every event durable, and free the lock", writers::unlock);
    table.add("begin", "Begin a turn", writers::begin);
    table.add("begin_next", "Begin the next queued turn", writers::begin_next);
    table.add("wait_for_prompt", "Wait until there is a turn to begin", writers::wait_for_prompt);
    table.add("resume", "Take up the turn that was waiting when its host stopped", writers::resume);
    table.add("record", "Take events, to be stored together", writers::record);
    table.add("rewind", "Undo a turn and all later ones", writers::rewind);
    table.add("request", "Store an approval or a question", turns::request);
    table.add("reply", "Wait until a request is settled", turns::reply);
    table.add("signals", "Wait until the turn is cancelled or steered", turns::signals);
    table.add("steering", "Take the messages that were sent into the turn", turns::steering);
    table.add("attach", "Add a blob to the turn", blobs::attach);
    table.add("end", "End the turn durably", turns::end);
    table.add("runner.plan", "Plan a turn of Claude Code, Codex or OpenCode", runner::plan);
    table.add("runner.feed", "Record some of its output", runner::feed);
    table.add("runner.conclude", "End the turn as that output did", runner::conclude);

    table.add("prepare", "Check out repositories and run their setup commands", environment::prepare);
    table.add("tear_down", "Run the teardown commands", environment::tear_down);
    table.add("keep_snapshots", "Record a git working tree around each turn", environment::keep_snapshots);
    table.add("check_out_snapshot", "Make a working tree from the last snapshot", environment::check_out_snapshot);
    table
}

/// Every method of the host protocol, with the JSON Schema of its parameters and its result.
pub fn host_schema() -> Value {
    METHODS.schema()
}
