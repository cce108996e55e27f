//! Export in the Agent Trajectory Interchange Format, with one step on each line.
//!
//! ATIF refuses unknown keys, so each item's kind and outcome go in `extra.turnseal`, where import
//! reads them back.

use serde_json::{Value, json};
use turnseal_core::{Detail, Item, ItemStatus, SessionId, Timestamp, Tokens};
use turnseal_projections::{Turn, TurnItem};

use super::Writer;
use super::steps::{Reply, Step, call_id, prompt_tokens};
use crate::read::SessionSummary;

const VERSION: &str = "ATIF-v1.7";

#[derive(Default)]
pub(super) struct Atif {
    embeds: bool,
    is_embedded: bool,
    has_embedded: bool,
    steps: u64,
    /// The sum of the steps that have metrics, if any has.
    spent: Option<Tokens>,
}

impl Atif {
    pub(super) fn new(embeds: bool) -> Self {
        Self { embeds, ..Self::default() }
    }

    fn step(&mut self, step: Value, out: &mut String) {
        self.steps += 1;
        let separator = if self.steps > 1 { "," } else { "" };
        out.push_str(&format!("{separator}\n{{\"step_id\":{},{}}}", self.steps, members(step)));
    }

    fn metrics(&mut self, tokens: Tokens) -> Value {
        self.spent = Some(self.spent.unwrap_or_default().plus(tokens));
        json!({
            "prompt_tokens": prompt_tokens(tokens),
            "completion_tokens": tokens.output,
            "cached_tokens": tokens.cache_read,
            "extra": {"cache_creation_input_tokens": tokens.cache_write},
        })
    }

    fn reply(&mut self, turn: &Turn, reply: &Reply) -> Value {
        let calls: Vec<_> = reply.calls().map(|entry| call(turn, entry)).collect();
        let results: Vec<_> = reply.calls().filter_map(|entry| result(turn, entry)).collect();
        let (first, reported) = (reply.items.first(), reply.response.as_ref().map(|r| r.at));
        json!({
            "timestamp": first.map(|entry| entry.started_at).or(reported),
            "source": "agent",
            "model_name": reply.model(),
            "message": reply.text(&Detail::AssistantMessage),
            "reasoning_content": Some(reply.text(&Detail::Reasoning)).filter(|text| !text.is_empty()),
            "tool_calls": (!calls.is_empty()).then_some(calls),
            "observation": (!results.is_empty()).then(|| json!({"results": results})),
            "metrics": reply.tokens().map(|tokens| self.metrics(tokens)),
            "extra": present(json!({
                "is_sidechain": first.is_some_and(|entry| entry.item.sidechain).then_some(true),
                "tokens_counted_in": reply.counted_in,
            })),
        })
    }
}

impl Writer for Atif {
    fn begin(&mut self, session: &SessionSummary, out: &mut String) {
        let only_model = session.models.first().filter(|_| session.models.len() == 1);
        let head = json!({
            "schema_version": VERSION,
            "session_id": session.native_id.as_deref().unwrap_or(session.id.as_str()),
            "trajectory_id": session.id,
            "agent": present(json!({
                "name": session.agent,
                "version": "unknown",
                "model_name": only_model,
                "extra": present(json!({"cwd": session.cwd, "git_branch": session.branch})),
            })),
            "extra": present(json!({
                "title": session.title,
                "parent": session.parent,
                "forked_from": session.forked_from,
            })),
        });
        out.push_str(&format!("{{{},\"steps\":[", members(head)));
    }

    fn turn(&mut self, _number: usize, turn: &Turn, steps: &[Step], out: &mut String) {
        for step in steps {
            let mut step = match step {
                Step::Reply(reply) => self.reply(turn, reply),
                Step::Other(entry) => other(entry),
            };
            step["extra"]["turn"] = present(json!({
                "id": turn.id,
                "status": turn.status,
                "undone": turn.undone.then_some(true),
            }));
            self.step(step, out);
        }
    }

    fn mention(&mut self, subagent: &SessionId, at: Timestamp, out: &mut String) {
        let reference = match self.embeds {
            true => json!({"trajectory_id": subagent}),
            false => json!({"trajectory_path": format!("{subagent}.json")}),
        };
        let observation = json!({"results": [{"subagent_trajectory_ref": [reference]}]});
        self.step(
            json!({"timestamp": at, "source": "system", "message": "", "observation": observation}),
            out,
        );
    }

    fn end(&mut self, _session: &SessionSummary, rest: Tokens, out: &mut String) {
        if rest.total() > 0 {
            let (metrics, extra) = (self.metrics(rest), json!({"outside_turns": true}));
            self.step(
                json!({"source": "agent", "message": "", "metrics": metrics, "extra": extra}),
                out,
            );
        }
        // A trajectory needs a step.
        if self.steps == 0 {
            self.step(json!({"source": "system", "message": ""}), out);
        }
        let totals = present(json!({
            "total_prompt_tokens": self.spent.map(prompt_tokens),
            "total_completion_tokens": self.spent.map(|spent| spent.output),
            "total_cached_tokens": self.spent.map(|spent| spent.cache_read),
            "total_steps": self.steps,
        }));
        out.push_str(&format!("\n],\"final_metrics\":{totals}"));
    }

    fn nested(&mut self, out: &mut String) -> Box<dyn Writer + Send + Sync> {
        let is_first = !std::mem::replace(&mut self.has_embedded, true);
        out.push_str(if is_first { ",\"subagent_trajectories\":[\n" } else { ",\n" });
        Box::new(Self { is_embedded: true, ..Self::new(true) })
    }

    fn close(&mut self, out: &mut String) {
        out.push_str(if self.has_embedded { "]}" } else { "}" });
        out.push_str(if self.is_embedded { "" } else { "\n" });
    }
}

fn call(turn: &Turn, entry: &TurnItem) -> Value {
    let item = &entry.item;
    let arguments = match (&item.input, &item.detail) {
        (Some(input), _) if input.is_object() => input.clone(),
        (Some(input), _) => json!({"input": input}),
        (None, Detail::Command { .. }) => json!({"command": item.text}),
        (None, _) => json!({}),
    };
    json!({
        "tool_call_id": call_id(turn, entry),
        "function_name": item.tool.as_deref().unwrap_or("unknown"),
        "arguments": arguments,
        "extra": {"turnseal": described(item, Some(&item.text))},
    })
}

fn result(turn: &Turn, entry: &TurnItem) -> Option<Value> {
    let is_error = matches!(entry.item.status, ItemStatus::Failed | ItemStatus::Declined);
    (entry.item.output.is_some() || is_error).then(|| {
        present(json!({
            "source_call_id": call_id(turn, entry),
            "content": entry.item.output,
            "extra": is_error.then(|| json!({"is_error": true})),
        }))
    })
}

fn other(entry: &TurnItem) -> Value {
    let item = &entry.item;
    let is_message = matches!(item.detail, Detail::UserMessage | Detail::AgentMessage);
    json!({
        "timestamp": entry.started_at,
        "source": if is_message { "user" } else { "system" },
        "message": item.text,
        "observation": item.output.as_ref().map(|output| json!({"results": [{"content": output}]})),
        "extra": present(json!({
            "is_sidechain": item.sidechain.then_some(true),
            "turnseal": described(item, None),
        })),
    })
}

/// An item without what the standard fields hold.
fn described(item: &Item, text: Option<&str>) -> Value {
    let mut described = json!(item.detail);
    (described["id"], described["status"]) = (json!(item.id), json!(item.status));
    (described["text"], described["parent"]) = (json!(text), json!(item.parent));
    present(described)
}

/// An object without its null members.
fn present(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|members| members.retain(|_, v| !v.is_null()));
    object
}

/// The JSON of an object's members, for more to be written around them.
fn members(object: Value) -> String {
    let text = present(object).to_string();
    text.strip_prefix('{').and_then(|text| text.strip_suffix('}')).unwrap_or("").to_owned()
}
