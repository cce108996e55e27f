//! Writes sessions for pi to resume.

use serde_json::json;

use super::{FORMAT, layout};
use crate::carry::line::{Line, joined};
use crate::carry::{Carrier, Draft, Launch, Message, Mover, Role, SessionCopy, mark};

/// pi rewrites a file of an older version when it opens it.
const VERSION: u64 = 3;

pub(super) const CARRIER: Carrier = Carrier {
    write,
    mover: Mover::File(moved),
    provider: None,
    launches: |id, _, _| {
        vec![Launch { client: "pi", commands: vec![vec!["pi", "--session", id]], note: None }]
    },
};

fn write(draft: &Draft, messages: &[Message]) -> SessionCopy {
    let entry_id = |place: usize| format!("{place:08x}");
    let entry = |place: usize, kind: &str, key: &str, value| {
        json!({
            "type": kind, "id": entry_id(place), "parentId": place.checked_sub(1).map(entry_id),
            "timestamp": draft.time(place).to_string(), key: value,
            mark::KEY: mark::of(&draft.heading, place),
        })
    };
    let entries = messages.iter().enumerate().map(|(place, Message { role, text })| {
        let (content, at) = (json!([{"type": "text", "text": text}]), draft.time(place).millis());
        let message = match role {
            Role::User => json!({"role": "user", "content": content, "timestamp": at}),
            // pi knows no such model, and takes its default.
            Role::Assistant => json!({
                "role": "assistant", "content": content, "timestamp": at, "stopReason": "stop",
                "api": "turnseal", "provider": "turnseal", "model": "copy",
                "usage": {
                    "input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "totalTokens": 0,
                    "cost": {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0, "total": 0},
                },
            }),
        };
        entry(place, "message", "message", message)
    });
    let name = |title| entry(messages.len(), "session_info", "name", json!(title));
    file(draft, &joined(entries.chain(draft.heading.title.map(name))))
}

fn moved(draft: &Draft, transcript: &str) -> Option<SessionCopy> {
    let mut lines = Line::all(transcript);
    lines.next().filter(|header| header.get("version") == Some(VERSION))?;
    let entries = joined(lines.enumerate().map(|(place, mut line)| {
        line.push(mark::KEY, &mark::of(&draft.heading, place));
        line
    }));
    (!entries.is_empty()).then(|| file(draft, &entries))
}

fn file(draft: &Draft, entries: &str) -> SessionCopy {
    let (id, at, cwd) = (draft.uuid(FORMAT.agent), draft.heading.at, draft.heading.cwd);
    let header = json!({
        "type": "session", "version": VERSION, "id": id, "timestamp": at.to_string(), "cwd": cwd,
    });
    let (folder, name) = (layout::folder(cwd), format!("{}.jsonl", layout::stem(at, &id)));
    SessionCopy::new(id, &["sessions", &folder, &name], format!("{header}\n{entries}"))
}
