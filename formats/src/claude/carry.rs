//! Writes transcripts for Claude Code to resume.

use serde_json::json;

use super::FORMAT;
use super::layout::project_folder;
use crate::carry::line::{Line, joined};
use crate::carry::{Carrier, Draft, Launch, Message, Mover, Role, SessionCopy, mark};

pub(super) const CARRIER: Carrier = Carrier {
    write,
    mover: Mover::File(moved),
    provider: None,
    launches: |id, _, _| {
        let commands = vec![vec!["claude", "--resume", id]];
        vec![Launch { client: "Claude Code", commands, note: None }]
    },
};

/// Lines that would tie a moved session to the old folder, or add the old costs to its own.
const LEFT_BEHIND: [&str; 6] = [
    "cost-state",
    "file-history-delta",
    "file-history-snapshot",
    "queue-operation",
    "relocated",
    "worktree-state",
];

fn write(draft: &Draft, messages: &[Message]) -> SessionCopy {
    let (id, heading) = (draft.uuid(FORMAT.agent), &draft.heading);
    let uuid = |place: usize| draft.uuid(&place.to_string());
    let lines = messages.iter().enumerate().map(|(place, Message { role, text })| {
        let message = match role {
            Role::User => json!({"role": "user", "content": text}),
            // Under any other model's name, Claude Code could ask for that model.
            Role::Assistant => json!({
                "role": "assistant", "id": uuid(place), "type": "message", "model": "<synthetic>",
                "content": [{"type": "text", "text": text}], "stop_reason": "end_turn",
                "usage": {"input_tokens": 0, "output_tokens": 0},
            }),
        };
        json!({
            "parentUuid": place.checked_sub(1).map(uuid), "isSidechain": false,
            "type": message["role"], "message": message, "uuid": uuid(place),
            "timestamp": draft.time(place).to_string(), "cwd": heading.cwd, "sessionId": id,
            mark::KEY: mark::of(heading, place),
        })
    });
    let title = |title| json!({"type": "custom-title", "customTitle": title, "sessionId": id});
    let text = joined(lines.chain(heading.title.map(title)));
    file(draft, id, text)
}

fn moved(draft: &Draft, transcript: &str) -> Option<SessionCopy> {
    let id = draft.uuid(FORMAT.agent);
    let goes = |line: &Line| {
        line.get::<String>("type").is_some_and(|kind| !LEFT_BEHIND.contains(&kind.as_str()))
    };
    let lines = Line::all(transcript).filter(goes).enumerate().map(|(place, mut line)| {
        line.replace("sessionId", &id);
        line.replace("cwd", draft.heading.cwd);
        line.remove("forkedFrom");
        line.push(mark::KEY, &mark::of(&draft.heading, place));
        line
    });
    let text = joined(lines);
    (!text.is_empty()).then(|| file(draft, id, text))
}

fn file(draft: &Draft, id: String, text: String) -> SessionCopy {
    let (project, name) = (project_folder(draft.heading.cwd), format!("{id}.jsonl"));
    SessionCopy::new(id, &["projects", &project, &name], text)
}
