//! The tools of the MCP server. Every result is masked, and limited in size.

use anyhow::{Context, Result};
use rmcp::model::{Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use turnseal::read::Window;
use turnseal::{Filter, Pattern, Recorder, TurnItem};

use crate::flags::filter::FilterArgs;
use crate::store::Location;

/// The rows of a page: by default, and at most.
const ROWS: (usize, usize) = (20, 100);
/// A page ends after about this many bytes.
const PAGE_BYTES: usize = 40_000;
/// The characters of a text that a row or an item shows, and that `read_item` gives at a time.
const CHARS: (usize, usize) = (2000, 20_000);

pub(super) struct Tools {
    pub(super) store: Location,
}

#[derive(Deserialize, JsonSchema)]
struct Query {
    /// Only this session, with its subagents: its whole id
    session: Option<String>,
    #[serde(flatten)]
    filter: FilterArgs,
    /// How many rows to pass over: the `next_offset` of the page before
    #[serde(default)]
    offset: usize,
    /// The most rows to give: 20 unless told, and at most 100
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// A plain substring, unless `regex` is set
    text: String,
    /// Take the text as a regular expression
    #[serde(default)]
    regex: bool,
    /// Match in any letter case
    #[serde(default)]
    ignore_case: bool,
    #[serde(flatten)]
    query: Query,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Read {
    /// Its whole id
    session: String,
    /// Start at this turn, or at this item: the `next` of the page before, or what a hit names
    from: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReadItem {
    /// Its whole id
    session: String,
    /// The item's id
    item: String,
    /// How many characters to pass over: the `next_offset` of the page before
    #[serde(default)]
    offset: usize,
}

fn tool<T: JsonSchema + 'static>(name: &'static str, description: &'static str) -> Tool {
    let annotations = ToolAnnotations::new().read_only(true).open_world(false);
    Tool::new(name, description, Map::new()).with_input_schema::<T>().annotate(annotations)
}

impl Tools {
    pub(super) fn described() -> Vec<Tool> {
        vec![
            tool::<Search>(
                "search",
                "Find text in the prompts, replies, reasoning, tool input and tool output of earlier sessions. Newest first.",
            ),
            tool::<Query>("list_sessions", "List earlier sessions, newest first."),
            tool::<Read>(
                "read_session",
                "Read a page of a session's conversation. Long texts are cut; read_item has them whole.",
            ),
            tool::<ReadItem>("read_item", "Read one message or tool call whole, a page at a time."),
            tool::<Query>(
                "list_commands",
                "List the shell commands that were run, with their exit status. Newest first.",
            ),
            tool::<Query>(
                "list_files",
                "List the changes that editing tools made to files. Newest first.",
            ),
        ]
    }

    /// The answer, or `None` if there is no such tool. The store is opened for each call, so that it
    /// is current, and free for others in between.
    pub(super) async fn call(&self, name: &str, arguments: Value) -> Result<Option<Value>> {
        let recorder = self.store.open_or_empty()?.with_prefixes(false);
        Ok(Some(match name {
            "search" => {
                let Search { text, regex, ignore_case, query } = serde_json::from_value(arguments)?;
                let pattern =
                    if regex { Pattern::regex } else { Pattern::text }(&text, ignore_case)?;
                let hits = recorder.search(&pattern, &query.filter()?, None).await?.rows;
                query.page(hits, true)
            }
            "list_sessions" => {
                let query: Query = serde_json::from_value(arguments)?;
                let sessions = recorder.list_where(&query.filter()?).await?.sessions;
                let rows = sessions.iter().map(|s| {
                    json!({"session": s.id, "agent": s.agent, "parent": s.parent, "title": s.title, "cwd": s.cwd,
                        "branch": s.branch, "updated_at": s.updated_at, "turns": s.turns, "status": s.status})
                });
                query.page(rows.collect(), false)
            }
            "list_commands" => {
                let query: Query = serde_json::from_value(arguments)?;
                query.page(recorder.commands(query.filter()?).await?.rows, true)
            }
            "list_files" => {
                let query: Query = serde_json::from_value(arguments)?;
                query.page(recorder.files(query.filter()?).await?.rows, true)
            }
            "read_session" => read(&recorder, serde_json::from_value(arguments)?).await?,
            "read_item" => read_item(&recorder, serde_json::from_value(arguments)?).await?,
            _ => return Ok(None),
        }))
    }
}

async fn read(recorder: &Recorder, Read { session, from }: Read) -> Result<Value> {
    let session = recorder.session(&session).await?;
    let first = from.as_deref().map_or(Ok(0), |from| turn_of(&session, from))?;
    let (mut turns, mut room, mut next) = (Vec::new(), PAGE_BYTES, None);
    for place in first..session.outline().len() {
        let Some(turn) = session.turns(place..place + 1).await?.turns.pop() else { break };
        let start = turn.items.iter().position(|entry| Some(&entry.item.id) == from.as_ref());
        let mut items = Vec::new();
        for entry in &turn.items[start.unwrap_or(0)..] {
            if room == 0 {
                next = Some(entry.item.id.clone());
                break;
            }
            let mut item = brief(entry);
            each_string(&mut item, &mut |text| *text = cut(text));
            room = room.saturating_sub(item.to_string().len());
            items.push(item);
        }
        let shown = json!({"id": turn.id, "status": turn.status, "undone": turn.undone, "started_at": turn.started_at, "items": items});
        turns.extend((next.is_none() || !items.is_empty()).then_some(shown));
        if next.is_some() {
            break;
        }
    }
    let summary = session.summary();
    Ok(
        json!({"session": summary.id, "title": summary.title, "total_turns": summary.turns, "turns": turns, "next": next}),
    )
}

async fn read_item(
    recorder: &Recorder,
    ReadItem { session, item, offset }: ReadItem,
) -> Result<Value> {
    let session = recorder.session(&session).await?;
    let place = turn_of(&session, &item)?;
    let turns = session.turns(place..place + 1).await?.turns;
    let found = turns.iter().flat_map(|turn| &turn.items).find(|entry| entry.item.id == item);
    let found = &found.with_context(|| format!("the session has no item `{item}`"))?.item;
    let mut whole = found.text.clone();
    whole.extend(found.input.iter().map(|input| format!("\n\nInput:\n{input:#}")));
    whole.extend(found.output.iter().map(|output| format!("\n\nOutput:\n{output}")));
    let mut rest = whole.chars().skip(offset);
    let text: String = rest.by_ref().take(CHARS.1).collect();
    Ok(
        json!({"item": item, "kind": found.detail.name(), "text": text, "next_offset": rest.next().map(|_| offset + CHARS.1)}),
    )
}

impl Query {
    /// One page of `rows`, or with `reverse` of the rows from last to first.
    fn page(&self, rows: Vec<impl Serialize>, reverse: bool) -> Value {
        let (total, limit) = (rows.len(), self.limit.unwrap_or(ROWS.0).clamp(1, ROWS.1));
        let window = Window { offset: Some(self.offset), limit: Some(limit), reverse };
        let mut rows = Vec::from_iter(window.cut(rows).iter().map(|row| json!(row)));
        let mut room = PAGE_BYTES;
        rows.retain_mut(|row| {
            each_string(row, &mut |text| *text = cut(text));
            let fits = room > 0;
            room = room.saturating_sub(row.to_string().len());
            fits
        });
        let next = Some(self.offset.saturating_add(rows.len())).filter(|next| *next < total);
        json!({"rows": rows, "total": total, "next_offset": next})
    }

    fn filter(&self) -> Result<Filter> {
        self.filter.of(self.session.as_deref())
    }
}

/// The place of the turn that is, or holds, `id`.
fn turn_of(session: &turnseal::Session, id: &str) -> Result<usize> {
    let holds = |turn: &str| {
        id.strip_prefix(turn).is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
    };
    session
        .outline()
        .iter()
        .position(|head| holds(&head.id))
        .with_context(|| format!("the session has no turn or item `{id}`"))
}

fn brief(TurnItem { item, .. }: &TurnItem) -> Value {
    let mut fields = json!({"id": item.id, "kind": item.detail.name(), "status": item.status, "text": item.text, "tool": item.tool, "output": item.output});
    fields
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|_, value| !value.is_null()));
    fields
}

fn cut(text: &str) -> String {
    match text.char_indices().nth(CHARS.0) {
        Some((end, _)) => {
            format!("{}… [{} more characters]", &text[..end], text[end..].chars().count())
        }
        None => text.to_owned(),
    }
}

fn each_string(value: &mut Value, change: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => change(text),
        Value::Array(parts) => parts.iter_mut().for_each(|part| each_string(part, change)),
        Value::Object(fields) => fields.values_mut().for_each(|field| each_string(field, change)),
        _ => {}
    }
}
