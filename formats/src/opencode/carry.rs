//! Writes the document that OpenCode imports, and knows its messages again in the database.
//!
//! Each message has the fields of both versions, and each version drops those that it does not
//! know. So the mark of a carried message is in its id.

use serde_json::{Value, json};
use turnseal_core::Timestamp;

use crate::carry::{Carrier, Draft, Launch, Message, Mover, Role, SessionCopy, mark};
use crate::sink::Sink;

pub(super) const CARRIER: Carrier = Carrier { write, mover: Mover::Text, provider: None, launches };

fn launches<'a>(id: &'a str, _: &'a str, file: &'a str) -> Vec<Launch<'a>> {
    let resume = vec!["opencode", "--session", id];
    vec![
        Launch {
            client: "OpenCode 2",
            commands: vec![vec!["opencode", "session", "import", file], resume.clone()],
            note: None,
        },
        Launch {
            client: "OpenCode 1",
            commands: vec![vec!["opencode", "import", file], resume],
            note: Some("`opencode run` needs --model for the first prompt"),
        },
    ]
}

fn write(draft: &Draft, messages: &[Message]) -> SessionCopy {
    let (heading, unique) = (&draft.heading, hex::encode(draft.unique("opencode")));
    // As in OpenCode's own ids, the low bits of the time come first, inverted.
    let id = format!("ses_{:09x}fff{}", !heading.at.millis() & 0xF_FFFF_FFFF, &unique[..14]);
    // These sort before any id that OpenCode will make. The first ends in the origin.
    let tail = |place: usize| {
        let origin = if place == 0 { heading.origin.as_str() } else { "" };
        format!("{place:012x}{unique}{}{}", mark::KEY, hex::encode(origin))
    };
    let tokens = json!({"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}});
    let each = messages.iter().enumerate().map(|(place, Message { role, text })| {
        let (own, at) = (format!("msg_{}", tail(place)), draft.time(place).millis());
        let parts = json!([{
            "id": format!("prt_{}", tail(place)), "sessionID": id, "messageID": own,
            "type": "text", "text": text,
        }]);
        match role {
            Role::User => json!({
                "id": own, "type": "user", "time": {"created": at}, "text": text,
                "info": {
                    "id": own, "sessionID": id, "role": "user", "time": {"created": at},
                    "agent": "build", "model": {"providerID": "turnseal", "modelID": "copy"},
                },
                "parts": parts,
            }),
            Role::Assistant => json!({
                "id": own, "type": "assistant", "time": {"created": at, "completed": at},
                "agent": "build", "model": {"providerID": "turnseal", "id": "copy"},
                "content": [{"type": "text", "text": text}], "finish": "stop",
                "info": {
                    "id": own, "sessionID": id, "role": "assistant",
                    "parentID": format!("msg_{}", tail(place.saturating_sub(1))),
                    "time": {"created": at, "completed": at}, "agent": "build", "mode": "build",
                    "providerID": "turnseal", "modelID": "copy", "finish": "stop",
                    "path": {"cwd": heading.cwd, "root": heading.cwd}, "cost": 0, "tokens": tokens,
                },
                "parts": parts,
            }),
        }
    });
    let info = json!({
        "id": id, "slug": "copy", "projectID": "global", "version": "turnseal",
        "directory": heading.cwd, "location": {"directory": heading.cwd},
        "title": heading.title.unwrap_or("A copied session"), "cost": 0, "tokens": tokens,
        "time": {"created": heading.at.millis(), "updated": draft.time(messages.len()).millis()},
    });
    let text = format!("{:#}\n", json!({"info": info, "messages": Value::from_iter(each)}));
    let name = format!("{id}.json");
    SessionCopy::new(id, &["turnseal", &name], text)
}

/// Whether the message with this id was carried from another session. The first announces that.
pub(super) fn read_mark(id: &str, at: Option<Timestamp>, sink: &mut Sink) -> bool {
    let Some(origin) = id.get(36..).and_then(|rest| rest.strip_prefix(mark::KEY)) else {
        return false;
    };
    let origin = hex::decode(origin).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    if let Some(origin) = origin.and_then(|origin| origin.parse().ok()) {
        mark::announce(origin, at, sink);
    }
    true
}
