//! Lines of agents' streams.

use serde_json::{Value, json};

use super::claude::ID;
use super::with;

pub(crate) fn text(lines: &[Value]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

pub(crate) fn client(message: Value) -> Value {
    json!({"from": "client", "message": message})
}

/// Claude Code's output for a turn with these transcript lines.
pub(crate) fn claude_run(lines: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let init = json!({"type": "system", "subtype": "init", "cwd": "/app", "session_id": ID});
    [init]
        .into_iter()
        .chain(lines)
        .chain([json!({"type": "result", "subtype": "success"})])
        .collect()
}

pub(crate) fn partial(event: Value) -> Value {
    json!({"type": "stream_event", "event": event})
}

pub(crate) fn delta(text: &str) -> Value {
    partial(json!({"type": "content_block_delta", "delta": {"type": "text_delta", "text": text}}))
}

/// Claude Code asks to run the call that [`bash`](super::claude::bash) makes, and gets this answer.
pub(crate) fn permission(command: &str, behavior: &str) -> [Value; 2] {
    let request = json!({"subtype": "can_use_tool", "tool_name": "Bash", "tool_use_id": command, "input": {"command": command}});
    let response = json!({"request_id": command, "response": {"behavior": behavior}});
    [
        json!({"type": "control_request", "request_id": command, "request": request}),
        client(json!({"type": "control_response", "response": response})),
    ]
}

pub(crate) fn hook(name: &str, more: Value) -> Value {
    with(json!({"hook_event_name": name, "session_id": ID, "cwd": "/app", "prompt_id": "p"}), more)
}

pub(crate) fn tool_hook(name: &str, command: &str) -> Value {
    let id = (name != "PermissionRequest").then_some(command);
    hook(name, json!({"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": id}))
}

/// `codex exec --json` for a run that ends with the thread at this many output tokens.
pub(crate) fn codex_run(reply: &str, total: u64) -> Vec<Value> {
    vec![
        json!({"type": "thread.started", "thread_id": super::codex::THREAD}),
        json!({"type": "turn.started"}),
        json!({"type": "item.completed", "item": {"id": "item_0", "type": "agent_message", "text": reply}}),
        json!({"type": "turn.completed", "usage": {"output_tokens": total, "reasoning_output_tokens": 0}}),
    ]
}

pub(crate) mod acp {
    use super::*;

    pub(crate) fn request(id: u32, method: &str, params: Value) -> Value {
        client(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
    }

    pub(crate) fn reply(id: u32, result: Value) -> Value {
        json!({"jsonrpc": "2.0", "id": id, "result": result})
    }

    pub(crate) fn greeting(agent: &str) -> Vec<Value> {
        let answer = json!({"protocolVersion": 1, "agentInfo": {"name": agent}});
        vec![request(0, "initialize", json!({"protocolVersion": 1})), reply(0, answer)]
    }

    pub(crate) fn open(id: u32, session: &str) -> Vec<Value> {
        vec![
            request(id, "session/new", json!({"cwd": format!("/{session}")})),
            reply(id, json!({"sessionId": session})),
        ]
    }

    pub(crate) fn prompt(id: u32, session: &str, text: &str) -> Value {
        request(
            id,
            "session/prompt",
            json!({"sessionId": session, "prompt": [{"type": "text", "text": text}]}),
        )
    }

    pub(crate) fn update(session: &str, kind: &str, more: Value) -> Value {
        let update = with(json!({"sessionUpdate": kind}), more);
        json!({"jsonrpc": "2.0", "method": "session/update", "params": {"sessionId": session, "update": update}})
    }

    pub(crate) fn chunk(session: &str, text: &str) -> Value {
        update(session, "agent_message_chunk", json!({"content": {"type": "text", "text": text}}))
    }

    pub(crate) fn stop(id: u32, reason: &str) -> Value {
        reply(id, json!({"stopReason": reason}))
    }
}
