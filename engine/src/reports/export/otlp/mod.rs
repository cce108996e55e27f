//! Export as OpenTelemetry GenAI spans in one OTLP/JSON request, with a trace for each turn.
//!
//! Only `chat` spans have token counts, since back ends sum them over a trace.

mod key;
mod span;

use serde_json::{Value, json};
use turnseal_core::{Detail, ItemStatus, SessionId, Timestamp, Tokens};
use turnseal_formats::models::provider;
use turnseal_projections::{Turn, TurnItem, TurnStatus};

use self::span::{Span, attributes, id};
use super::steps::{Reply, Step, call_id, prompt_tokens};
use super::{Writer, name};
use crate::read::SessionSummary;

#[derive(Default)]
pub(super) struct Otlp {
    has_content: bool,
    is_nested: bool,
    has_spans: bool,
    session: String,
    agent: String,
    /// The model of a response that names none, if the session has only one.
    model: Option<String>,
    provider: Option<&'static str>,
}

impl Otlp {
    pub(super) fn new(has_content: bool) -> Self {
        Self { has_content, ..Self::default() }
    }

    fn write(&mut self, trace: &str, span: Span, out: &mut String) {
        out.push_str(if std::mem::replace(&mut self.has_spans, true) { "," } else { "" });
        out.push_str(&span.encode(trace, &self.session).to_string());
    }

    fn content(&self, make: impl FnOnce() -> Option<String>) -> Option<String> {
        self.has_content.then(make).flatten()
    }

    fn invocation(&self, turn: &Turn, times: (Timestamp, Timestamp)) -> Span {
        let asked = (turn.items.iter().map(|entry| &entry.item))
            .filter(|item| matches!(item.detail, Detail::UserMessage | Detail::AgentMessage))
            .filter(|item| !item.sidechain)
            .map(|item| json!({"role": "user", "parts": [{"type": "text", "content": item.text}]}));
        let class = turn.failure.as_ref().map(|failure| failure.class).unwrap_or_default();
        Span {
            operation: "invoke_agent",
            subject: Some(self.agent.clone()),
            identity: String::new(),
            parent: None,
            times,
            error: (turn.status == TurnStatus::Failed).then(|| name(&class)),
            attributes: json!({
                key::PROVIDER: self.provider.unwrap_or("unknown"),
                key::AGENT: self.agent,
                key::INPUT: self.content(|| Some(Value::from_iter(asked).to_string())),
                "turnseal.turn.id": turn.id,
                "turnseal.turn.status": turn.status,
                "turnseal.turn.undone": turn.undone,
                "turnseal.seq": turn.seq,
            }),
        }
    }

    fn chat(
        &self,
        model: Option<&str>,
        tokens: Option<Tokens>,
        times: (Timestamp, Timestamp),
    ) -> Span {
        let model = model.or(self.model.as_deref());
        Span {
            operation: "chat",
            subject: model.map(str::to_owned),
            identity: "chat".to_owned(),
            parent: None,
            times,
            error: None,
            attributes: json!({
                key::PROVIDER: model.and_then(provider).or(self.provider).unwrap_or("unknown"),
                key::REQUEST_MODEL: model,
                key::RESPONSE_MODEL: model,
                key::INPUT_TOKENS: tokens.map(prompt_tokens),
                key::OUTPUT_TOKENS: tokens.map(|tokens| tokens.output),
                key::CACHE_READ: tokens.map(|tokens| tokens.cache_read),
                key::CACHE_WRITE: tokens.map(|tokens| tokens.cache_write),
                "turnseal.duration.estimated": true,
            }),
        }
    }

    /// The span of a tool call or a command. `tool` is the name for an item that has none.
    fn tool(&self, turn: &Turn, entry: &TurnItem, tool: &str) -> Span {
        let item = &entry.item;
        let tool = item.tool.as_deref().unwrap_or(tool);
        let is_span = |parent: &&String| {
            turn.items.iter().any(|other| other.item.id == **parent && other.item.is_tool_call())
        };
        let parent = item.parent.as_ref().filter(|parent| **parent != item.id).filter(is_span);
        let approvals = turn.items.iter().map(|other| &other.item);
        let approval = approvals
            .filter(|other| other.id == item.id || other.parent.as_ref() == Some(&item.id))
            .find_map(|other| match &other.detail {
                Detail::Approval { decision, decided_by, .. } => Some(((*decision)?, decided_by)),
                _ => None,
            });
        let command = match item.detail {
            Detail::Command { by, exit_code, .. } => Some((by, exit_code)),
            _ => None,
        };
        Span {
            operation: "execute_tool",
            subject: Some(tool.to_owned()),
            identity: format!("item {}", item.id),
            parent: Some(parent.map(|parent| format!("item {parent}")).unwrap_or_default()),
            times: (entry.started_at, entry.completed_at.unwrap_or(entry.started_at)),
            error: matches!(item.status, ItemStatus::Failed | ItemStatus::Declined)
                .then(|| name(&item.status)),
            attributes: json!({
                key::TOOL: tool,
                key::TOOL_TYPE: "function",
                key::CALL: item.is_tool_call().then(|| call_id(turn, entry)),
                key::ARGUMENTS: self.content(|| Some(arguments(entry).to_string())),
                key::RESULT: self.content(|| item.output.clone()),
                "turnseal.item.id": item.id,
                "turnseal.item.status": item.status,
                "turnseal.command.by": command.map(|(by, _)| by),
                "turnseal.command.exit_code": command.and_then(|(_, code)| code),
                "turnseal.permission.decision": approval.map(|(decision, _)| decision),
                "turnseal.permission.by": approval.and_then(|(_, by)| by.as_ref()),
                "turnseal.duration.estimated": true,
            }),
        }
    }
}

impl Writer for Otlp {
    fn begin(&mut self, session: &SessionSummary, out: &mut String) {
        (self.session, self.agent) = (session.id.to_string(), session.agent.clone());
        self.model = session.models.first().filter(|_| session.models.len() == 1).cloned();
        self.provider =
            session.models.iter().chain([&session.agent]).find_map(|name| provider(name));
        let resource = attributes(json!({
            "service.name": session.agent,
            "turnseal.session.id": session.id,
            "turnseal.session.native_id": session.native_id,
            "turnseal.session.parent": session.parent,
        }));
        let scope = json!({"name": "turnseal", "version": env!("CARGO_PKG_VERSION")});
        out.push_str(if self.is_nested { "," } else { r#"{"resourceSpans":["# });
        out.push_str(&format!(
            r#"{{"resource":{{"attributes":{resource}}},"scopeSpans":[{{"scope":{scope},"spans":["#
        ));
    }

    fn turn(&mut self, _number: usize, turn: &Turn, steps: &[Step], out: &mut String) {
        // A turn that is still queued has done nothing.
        let Some(start) = turn.started_at else { return };
        let (mut spans, mut idle_since) = (Vec::new(), start);
        for (position, step) in steps.iter().enumerate() {
            match step {
                Step::Reply(reply) => {
                    let reported = reply.response.as_ref().map(|response| response.at);
                    let end = reply.items.iter().map(|entry| entry.started_at).max().or(reported);
                    let end = end.unwrap_or(idle_since);
                    let mut chat =
                        self.chat(reply.model(), reply.tokens(), (idle_since.min(end), end));
                    (chat.identity, chat.parent) =
                        (format!("chat {position}"), Some(String::new()));
                    chat.attributes[key::OUTPUT] = json!(self.content(|| Some(said(turn, reply))));
                    chat.attributes["turnseal.usage.counted_in"] = json!(reply.counted_in);
                    spans.push(chat);
                    spans.extend(reply.calls().map(|call| self.tool(turn, call, "unknown")));
                    let done = reply.items.iter().filter_map(|entry| entry.completed_at);
                    idle_since = done.fold(end, Ord::max);
                }
                Step::Other(entry) if matches!(entry.item.detail, Detail::Command { .. }) => {
                    spans.push(self.tool(turn, entry, "shell"));
                }
                Step::Other(_) => {}
            }
        }
        let times = spans.iter().flat_map(|span| [span.times.0, span.times.1]).chain(turn.ended_at);
        let times = times.fold((start, start), |(first, last), at| (first.min(at), last.max(at)));
        let trace = id(&[&self.session, &turn.id, &start.to_string()], 16);
        for span in std::iter::once(self.invocation(turn, times)).chain(spans) {
            self.write(&trace, span, out);
        }
    }

    /// Writes nothing, as a subagent's resource names its parent.
    fn mention(&mut self, _subagent: &SessionId, _at: Timestamp, _out: &mut String) {}

    fn end(&mut self, session: &SessionSummary, rest: Tokens, out: &mut String) {
        if rest.total() > 0 {
            let mut span = self.chat(None, Some(rest), (session.updated_at, session.updated_at));
            span.attributes["turnseal.usage.outside_turns"] = json!(true);
            self.write(&id(&[&self.session], 16), span, out);
        }
        out.push_str("]}]}");
    }

    fn nested(&mut self, _out: &mut String) -> Box<dyn Writer + Send + Sync> {
        Box::new(Self { is_nested: true, ..Self::new(self.has_content) })
    }

    fn close(&mut self, out: &mut String) {
        out.push_str(if self.is_nested { "" } else { "]}\n" });
    }
}

/// A reply, as the conventions' output messages.
fn said(turn: &Turn, reply: &Reply) -> String {
    let part = |entry: &&TurnItem| match &entry.item {
        item if item.is_tool_call() => json!({
            "type": "tool_call",
            "id": call_id(turn, entry),
            "name": item.tool.as_deref().unwrap_or("unknown"),
            "arguments": arguments(entry),
        }),
        item if item.detail == Detail::Reasoning => {
            json!({"type": "reasoning", "content": item.text})
        }
        item => json!({"type": "text", "content": item.text}),
    };
    let parts = Value::from_iter(reply.items.iter().map(part));
    let reason = if reply.calls().next().is_some() { "tool_call" } else { "stop" };
    json!([{"role": "assistant", "parts": parts, "finish_reason": reason}]).to_string()
}

fn arguments(entry: &TurnItem) -> Value {
    entry.item.input.clone().unwrap_or_else(|| json!({"input": entry.item.text}))
}
