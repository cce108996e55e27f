//! Export as Markdown: messages as quotations, and calls collapsed with their output.
//!
//! Every piece of session text passes through [`inert`](super::inert).

use serde::Serialize;
use turnseal_core::{
    Actor, Detail, FileChange, Item, ItemStatus, RecordedTokens, SessionId, Timestamp, Tokens, path,
};
use turnseal_projections::{Turn, TurnStatus};

use super::inert::{fenced, plain, quoted};
use super::steps::Step;
use super::{Writer, name};
use crate::read::SessionSummary;

const SUMMARY_CHARS_MAX: usize = 100;

#[derive(Default)]
pub(super) struct Markdown {
    cwd: String,
}

impl Writer for Markdown {
    fn begin(&mut self, session: &SessionSummary, out: &mut String) {
        self.cwd = session.cwd.clone().unwrap_or_default();
        block(format!("# {}", plain(session.title.as_deref().unwrap_or("Untitled session"))), out);
        let amendments = session.amendments.iter().map(|amended| {
            format!("{} {} on {}", amended.count, words(&amended.fate), time(amended.at))
        });
        let facts = [
            ("Session", session.id.to_string()),
            ("Agent", session.agent.clone()),
            ("Subagent of", session.parent.iter().map(SessionId::to_string).collect()),
            ("Fork of", session.forked_from.iter().map(SessionId::to_string).collect()),
            ("Folder", self.cwd.clone()),
            ("Branch", session.branch.clone().unwrap_or_default()),
            ("Models", session.models.join(", ")),
            ("Time", format!("{} to {}", time(session.started_at), time(session.updated_at))),
            ("Tokens", tokens(session.recorded_usage)),
            ("Amended records", amendments.collect::<Vec<_>>().join("; ")),
            (
                "Rewritten",
                if session.rewritten { "a file changed after its import" } else { "" }.into(),
            ),
        ];
        let known = facts.iter().filter(|(_, value)| !value.is_empty());
        let list: Vec<_> =
            known.map(|(label, value)| format!("- **{label}:** {}", plain(value))).collect();
        block(list.join("\n"), out);
    }

    fn turn(&mut self, number: usize, turn: &Turn, steps: &[Step], out: &mut String) {
        block(
            format!("## Turn {number}{}", if turn.undone { " (undone by a rewind)" } else { "" }),
            out,
        );
        let replies = steps.iter().filter_map(|step| match step {
            Step::Reply(reply) => Some(reply),
            Step::Other(_) => None,
        });
        let owner = replies.clone().find_map(|reply| reply.counted_in.as_ref());
        let mut facts = vec![format!("record {}", turn.seq)];
        facts.extend(turn.started_at.map(time));
        facts.extend((turn.status != TurnStatus::Completed).then(|| words(&turn.status)));
        facts.extend(owner.map(|owner| format!("copied from session {owner}")));
        facts.push(tokens(replies.filter_map(|reply| reply.tokens()).sum::<Tokens>()));
        facts.retain(|fact| !fact.is_empty());
        block(format!("*{}*", plain(&facts.join(" · "))), out);
        turn.items.iter().for_each(|entry| self.item(&entry.item, out));
        let is_told = turn.items.iter().any(|entry| entry.item.detail == Detail::Error);
        if let Some(failure) = turn.failure.as_ref().filter(|_| !is_told) {
            block(format!("**Failed**\n\n{}", quoted(&failure.reason())), out);
        }
    }

    fn mention(&mut self, subagent: &SessionId, at: Timestamp, out: &mut String) {
        block(
            format!("*Subagent session {} began at {}.*", plain(subagent.as_str()), time(at)),
            out,
        );
    }

    fn end(&mut self, _session: &SessionSummary, rest: Tokens, out: &mut String) {
        if rest.total() > 0 {
            block(format!("*Spent outside these turns: {}.*", tokens(rest)), out);
        }
    }

    fn nested(&mut self, out: &mut String) -> Box<dyn Writer + Send + Sync> {
        block("---", out);
        Box::new(Self::default())
    }
}

impl Markdown {
    fn item(&self, item: &Item, out: &mut String) {
        let whose = if item.sidechain { " (subagent)" } else { "" };
        let speaker = match item.detail {
            Detail::UserMessage => "User",
            Detail::AssistantMessage => "Assistant",
            Detail::AgentMessage => "From another agent",
            Detail::Error => "Error",
            _ => "",
        };
        if !speaker.is_empty() {
            return block(format!("**{speaker}{whose}**\n\n{}", quoted(&item.text)), out);
        }
        let (label, subject, mut body) = self.describe(item);
        let output = item.output.as_deref().filter(|output| !output.trim().is_empty());
        body.extend(output.map(|output| fenced(output, "")));
        let mut line = format!("{}{whose}", plain(&label));
        if !subject.trim().is_empty() {
            line = format!("{line}: {}", plain(&start_of(&subject)));
        }
        line.extend(outcome(item).map(|outcome| format!(" ({})", plain(&outcome))));
        if body.is_empty() {
            return block(format!("*{line}*"), out);
        }
        block(
            format!("<details>\n<summary>{line}</summary>\n\n{}\n\n</details>", body.join("\n\n")),
            out,
        );
    }

    /// The label and subject of an item's line, and the blocks to fold under it.
    fn describe(&self, item: &Item) -> (String, String, Vec<String>) {
        let (text, tool) = (&item.text, item.tool.as_deref());
        let whole = || Vec::from_iter((start_of(text) != text.trim()).then(|| fenced(text, "")));
        let (label, subject, body) = match &item.detail {
            Detail::Command { by: Actor::User, .. } => {
                ("The user ran", text.clone(), vec![fenced(text, "sh")])
            }
            Detail::Command { .. } => ("Command", text.clone(), vec![fenced(text, "sh")]),
            Detail::FileChange { changes } if !changes.is_empty() => {
                let files: Vec<_> =
                    changes.iter().map(|change| self.relative(&change.path)).collect();
                (
                    "Edit",
                    files.join(", "),
                    changes.iter().flat_map(|change| self.change(change)).collect(),
                )
            }
            Detail::Plan { steps } => {
                let list = steps.iter().map(|step| {
                    let mark = if step.status == ItemStatus::Completed { 'x' } else { ' ' };
                    format!("- [{mark}] {}", plain(&step.text))
                });
                let mut body = Vec::from_iter((!text.trim().is_empty()).then(|| quoted(text)));
                body.extend(list.reduce(|list, step| list + "\n" + &step));
                ("Plan", String::new(), body)
            }
            Detail::Reasoning => ("Reasoning", String::new(), vec![quoted(text)]),
            Detail::Approval { .. } => ("Approval", text.clone(), whole()),
            Detail::InputRequest { .. } => ("Question", text.clone(), whole()),
            Detail::Compaction => ("Context compacted", text.clone(), whole()),
            Detail::Notice => ("Notice", text.clone(), whole()),
            Detail::Warning => ("Warning", text.clone(), whole()),
            Detail::Unknown => ("Not understood", text.clone(), whole()),
            _ => {
                let input = item.input.as_ref().map(|input| match input.as_str() {
                    Some(program) => fenced(program, ""),
                    None => fenced(&format!("{input:#}"), "json"),
                });
                let label = tool.filter(|tool| !tool.trim().is_empty()).unwrap_or("Call");
                (
                    label,
                    self.relative(text).to_owned(),
                    input.map_or_else(whole, |input| vec![input]),
                )
            }
        };
        (label.to_owned(), subject, body)
    }

    fn change(&self, change: &FileChange) -> impl Iterator<Item = String> {
        let mut line = format!("{} {}", words(&change.change), self.relative(&change.path));
        line.extend(change.moved_to.as_ref().map(|to| format!(", moved to {}", self.relative(to))));
        let diff = change.diff.as_deref().filter(|diff| !diff.is_empty());
        std::iter::once(plain(&line)).chain(diff.map(|diff| fenced(diff, "diff")))
    }

    fn relative<'a>(&self, file: &'a str) -> &'a str {
        let below = path::below(&self.cwd, file).filter(|rest| !rest.is_empty());
        below.filter(|_| !self.cwd.is_empty()).unwrap_or(file)
    }
}

fn outcome(item: &Item) -> Option<String> {
    match (&item.detail, item.status) {
        (Detail::Command { exit_code: Some(code), .. }, _) if *code != 0 => {
            Some(format!("exit {code}"))
        }
        (Detail::Approval { decision: Some(decision), decided_by, .. }, _) => {
            let by = decided_by.as_ref().map(|by| format!(" by {by}"));
            Some(words(decision) + &by.unwrap_or_default())
        }
        (Detail::Reasoning, _) | (_, ItemStatus::Completed) => None,
        (_, ItemStatus::Unknown) => Some("no result".to_owned()),
        (_, status) => Some(words(&status)),
    }
}

/// As much of the first line as a summary has room for.
fn start_of(text: &str) -> String {
    let text = text.trim();
    let start: String = text.lines().next().unwrap_or("").chars().take(SUMMARY_CHARS_MAX).collect();
    if start == text { start } else { start + "…" }
}

fn block(text: impl AsRef<str>, out: &mut String) {
    out.extend([text.as_ref(), "\n\n"]);
}

fn words(value: &impl Serialize) -> String {
    name(value).replace('_', " ")
}

fn time(at: Timestamp) -> String {
    format!("{:.19} UTC", at.to_string().replace('T', " "))
}

fn tokens(tokens: impl Into<RecordedTokens>) -> String {
    let counts = tokens.into().counts();
    let [input, output, cache_read, cache_write] =
        counts.map(|count| count.map_or("unknown".to_owned(), |count| count.to_string()));
    match counts.into_iter().flatten().max().unwrap_or(0) {
        0 => String::new(),
        _ => {
            format!("{input} in, {output} out, {cache_read} cache read, {cache_write} cache write")
        }
    }
}
