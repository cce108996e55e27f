//! Writes rollouts for Codex to resume, in the envelope layout, which old and new versions read.

use serde_json::json;

use super::FORMAT;
use crate::carry::line::joined;
use crate::carry::{
    Carrier, Draft, Launch, Message, Mover, ProviderSetting, Role, SessionCopy, mark,
};

pub(super) const CARRIER: Carrier = Carrier {
    write,
    mover: Mover::ById,
    provider: Some(ProviderSetting { file: "config.toml", read: provider }),
    launches: |id, cwd, _| {
        let commands = vec![vec!["codex", "--cd", cwd, "resume", id]];
        vec![Launch { client: "Codex", commands, note: None }]
    },
};

/// Codex resumes no thread that names another provider than its own. One that names none has to be
/// continued in a new chat, or by `codex exec`.
#[cfg(feature = "settings")]
fn provider(settings: &str) -> Option<String> {
    let settings: serde_json::Value = toml::from_str(settings).ok()?;
    let profile = settings["profile"].as_str().map(|name| &settings["profiles"][name]);
    let named = profile.into_iter().chain([&settings]).find_map(|of| of["model_provider"].as_str());
    Some(named.unwrap_or("openai").to_owned())
}

#[cfg(not(feature = "settings"))]
fn provider(_: &str) -> Option<String> {
    None
}

fn write(draft: &Draft, messages: &[Message]) -> SessionCopy {
    let (id, heading) = (draft.uuid(FORMAT.agent), &draft.heading);
    let at = heading.at.to_string();
    let header = json!({"timestamp": at, "type": "session_meta", "payload": {
        "id": id, "timestamp": at, "cwd": heading.cwd,
        "originator": "turnseal", "cli_version": "0.0.0", "source": "cli",
        "model_provider": heading.provider,
    }});
    // The model is sent the items, and the person is shown the events.
    let payloads = messages.iter().flat_map(|Message { role, text }| {
        let (role, part, event) = match role {
            Role::User => ("user", "input_text", "user_message"),
            Role::Assistant => ("assistant", "output_text", "agent_message"),
        };
        let content = json!([{"type": part, "text": text}]);
        [
            ("response_item", json!({"type": "message", "role": role, "content": content})),
            ("event_msg", json!({"type": event, "message": text})),
        ]
    });
    let lines = payloads.enumerate().map(|(place, (kind, payload))| {
        json!({"timestamp": at, "type": kind, "payload": payload, mark::KEY: mark::of(heading, place)})
    });
    let text = joined([header].into_iter().chain(lines));
    let name = format!("rollout-{}-{id}.jsonl", at[..19].replace(':', "-"));
    SessionCopy::new(id, &["sessions", &at[..4], &at[5..7], &at[8..10], &name], text)
}
