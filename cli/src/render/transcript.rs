//! Turns and items, as `show` and `replay` print them.
//!
//! Every item starts with a mark in the first column, and session text never reaches that column,
//! so a reply cannot pass itself off as a command or a prompt.

use anstyle::Style;
use anyhow::Result;
use turnseal::read::{TurnHead, path};
use turnseal::{Actor, Detail, FileChange, Item, ItemStatus, Session, SessionSummary, TurnStatus};
use unicode_width::UnicodeWidthStr;

use super::{BOLD, CYAN, DIM, GREEN, PLAIN, RED, YELLOW, words};
use crate::output::{Output, safe};

const DIFF_LINES_MAX: usize = 24;
/// How much of a note shows where there is no terminal to fit it to.
const NOTE_COLUMNS: usize = 200;

pub(crate) struct Printer<'a> {
    pub(crate) out: &'a mut Output,
    /// Whether to print outputs, reasoning and diffs whole.
    full: bool,
    cwd: Option<String>,
    /// Whether the last thing printed was a message; `None` at the start of a turn.
    after_message: Option<bool>,
}

/// The mark and style of an item that is printed as running text.
fn message_look(detail: &Detail) -> Option<(&'static str, Style)> {
    match detail {
        Detail::UserMessage => Some(("›", BOLD)),
        Detail::AssistantMessage => Some(("●", PLAIN)),
        Detail::AgentMessage => Some(("»", PLAIN)),
        Detail::Error => Some(("✗", RED)),
        _ => None,
    }
}

impl<'a> Printer<'a> {
    pub(crate) fn new(out: &'a mut Output, summary: &SessionSummary, full: bool) -> Self {
        Self::within(out, summary.cwd.clone(), full)
    }

    /// A printer that shortens paths within `cwd`.
    pub(crate) fn within(out: &'a mut Output, cwd: Option<String>, full: bool) -> Self {
        Self { out, full, cwd, after_message: None }
    }

    pub(crate) fn heading(&mut self, session: &Session) -> Result<()> {
        let summary = session.summary();
        let SessionSummary { id, usage, .. } = summary;
        self.out.line(BOLD, safe::line(summary.title.as_deref().unwrap_or("(untitled)")))?;
        let mut identity = vec![id.to_string(), summary.agent.clone()];
        identity.extend(summary.cwd.iter().chain(&summary.branch).chain(&summary.models).cloned());
        let mut figures = vec![
            words::count(summary.prompts, "prompt"),
            words::count(summary.tool_calls, "tool call"),
        ];
        if usage.total() > 0 {
            let [input, output, read, written] = summary
                .recorded_usage
                .counts()
                .map(|count| count.map_or("unknown".to_owned(), words::compact));
            figures.push(format!(
                "tokens: {input} in, {output} out, {read} cache read, {written} cache write"
            ));
        } else if summary.turns > 0 && summary.recorded_usage.output.is_none() {
            figures.push("tokens: not recorded".to_owned());
        }
        let relatives = [("subagent of", &summary.parent), ("fork of", &summary.forked_from)];
        let relative =
            relatives.into_iter().find_map(|(role, other)| Some((role, other.as_ref()?)));
        identity.extend(relative.map(|(role, other)| format!("{role} {}", other.short())));
        identity.extend(summary.origin.as_ref().map(|origin| format!("from store {origin}")));
        for parts in [identity, figures] {
            self.out.line(DIM, safe::line(&parts.join(" · ")))?;
        }
        if !session.subagents().is_empty() {
            let ids: Vec<&str> =
                session.subagents().iter().map(turnseal::SessionId::short).collect();
            self.out.line(DIM, safe::line(&format!("subagents: {}", ids.join(" "))))?;
        }
        for amended in &summary.amendments {
            self.out.line(YELLOW, safe::line(&words::amended(amended)))?;
        }
        if summary.rewritten {
            let text = "A file of this session was rewritten after import. --sources lists the versions, and --generation N reads one.";
            self.out.line(YELLOW, text)?;
        }
        Ok(())
    }

    /// `number` counts from 1. With `outcome`, the rule also says how the turn went.
    pub(crate) fn turn_rule(
        &mut self,
        number: usize,
        head: &TurnHead,
        outcome: bool,
    ) -> Result<()> {
        let started_at = head.started.map(|(_, at)| at);
        let mut parts = vec![format!("turn {number}"), format!("seq {}", head.first.seq)];
        parts.extend(started_at.map(words::second));
        let took = started_at.zip(head.ended_at).map(|(start, end)| end.millis() - start.millis());
        parts.extend(took.filter(|millis| outcome && *millis > 0).map(words::duration));
        let is_odd = outcome && head.status != TurnStatus::Completed;
        parts.extend(is_odd.then(|| words::name(&head.status)));
        parts.extend(head.undone.then(|| "undone by a rewind".to_owned()));
        let rule = format!("── {} ", parts.join(" · "));
        let rest =
            "─".repeat(self.out.width.unwrap_or(0).min(100).saturating_sub(rule.width()).max(2));
        self.after_message = None;
        self.out.bytes(b"\n")?;
        self.out.line(if is_odd || head.undone { YELLOW } else { DIM }, rule + &rest)
    }

    pub(crate) fn item(&mut self, item: &Item) -> Result<()> {
        if self.begin(item)? {
            self.outcome(item)?;
            self.details(item)?;
        }
        Ok(())
    }

    /// Prints a message whole; or the start of any other item's line, and then returns true.
    pub(crate) fn begin(&mut self, item: &Item) -> Result<bool> {
        let is_prose = item.detail == Detail::Reasoning && self.full;
        if let Some((mark, style)) = message_look(&item.detail).or(is_prose.then_some(("~", DIM))) {
            self.mark(mark, style, true, item.sidechain)?;
            let text = Some(item.text.trim()).filter(|text| !text.is_empty());
            return self.prose(style, text.unwrap_or("(no text)"), item.sidechain).map(|()| false);
        }
        let (mark, style, text) = self.describe(item);
        self.mark(mark, style, false, item.sidechain)?;
        let is_note = item.tool.is_none() && !matches!(item.detail, Detail::Command { .. });
        let room = self.out.width.map(|width| width - 16).or(is_note.then_some(NOTE_COLUMNS));
        self.out.text(style, safe::fit(text, room.filter(|_| !self.full)))?;
        Ok(true)
    }

    /// Starts a line with an item's mark. Messages stand apart from what surrounds them.
    pub(crate) fn mark(
        &mut self,
        mark: &str,
        style: Style,
        is_message: bool,
        sidechain: bool,
    ) -> Result<()> {
        if self.after_message.replace(is_message).is_some_and(|after| after || is_message) {
            self.out.bytes(b"\n")?;
        }
        self.out.text(DIM, if sidechain { "┆ " } else { "" })?;
        self.out.text(style, format_args!("{mark} "))
    }

    /// The mark, style and safe one-line text of an item that is no message.
    pub(crate) fn describe(&self, item: &Item) -> (&'static str, Style, String) {
        let tool = item.tool.as_deref().unwrap_or("");
        let flat = |text: &str| {
            safe::lines(text)
                .map(|line| line.trim().to_owned())
                .filter(|l| !l.is_empty())
                .collect::<Vec<_>>()
                .join(" ")
        };
        let labelled = |label: &str, text: &str| {
            format!("{} {}", safe::line(label), flat(text)).trim().to_owned()
        };
        match &item.detail {
            Detail::Command { by: Actor::User, .. } => ("!", CYAN, safe::line(&item.text)),
            Detail::Command { .. } => ("$", CYAN, safe::line(&item.text)),
            Detail::FileChange { changes } => {
                let each: Vec<String> = changes.iter().map(|change| self.change(change)).collect();
                (
                    "±",
                    CYAN,
                    if each.is_empty() {
                        labelled(tool, &item.text)
                    } else {
                        safe::line(&each.join(", "))
                    },
                )
            }
            Detail::Plan { steps } if !steps.is_empty() => {
                let done = steps.iter().filter(|step| step.status == ItemStatus::Completed).count();
                let current = steps.iter().find(|step| step.status == ItemStatus::InProgress);
                let now = current.map(|step| format!("· {}", step.text)).unwrap_or_default();
                ("≡", CYAN, labelled(&format!("plan: {done} of {} done", steps.len()), &now))
            }
            Detail::Plan { .. } => ("≡", CYAN, "plan".to_owned()),
            Detail::Approval { .. } => ("?", YELLOW, labelled("approval:", &item.text)),
            Detail::InputRequest { .. } => ("?", YELLOW, flat(&item.text)),
            Detail::Compaction => ("≈", DIM, labelled("context compacted", &item.text)),
            Detail::Reasoning => ("~", DIM, flat(&item.text)),
            Detail::Warning | Detail::Unknown => ("△", YELLOW, flat(&item.text)),
            Detail::ToolCall => ("→", CYAN, labelled(tool, self.relative(&item.text))),
            _ => ("·", DIM, flat(&item.text)),
        }
    }

    /// Whether an ended item has anything to show beyond its line.
    pub(crate) fn has_result(&self, item: &Item) -> bool {
        let is_plain = matches!(
            item.detail,
            Detail::ToolCall | Detail::Command { exit_code: None | Some(0), .. }
        );
        self.full || !is_plain || item.status != ItemStatus::Completed
    }

    /// Ends an item's line with how it went, where that is worth saying.
    pub(crate) fn outcome(&mut self, item: &Item) -> Result<()> {
        let (style, text) = match (&item.detail, item.status) {
            (Detail::Command { exit_code: Some(code), .. }, _) if *code != 0 => {
                (RED, format!("exit {code}"))
            }
            (Detail::Approval { decision: Some(decision), .. }, _) => (DIM, words::name(decision)),
            (Detail::Reasoning, _) | (_, ItemStatus::Completed) => return self.out.bytes(b"\n"),
            (_, ItemStatus::Failed) => (RED, "failed".to_owned()),
            (_, ItemStatus::Unknown) => (DIM, "no result".to_owned()),
            (_, status) => (YELLOW, words::name(&status)),
        };
        self.out.line(style, format_args!("  [{text}]"))
    }

    /// What goes below an item's line: a diff, a plan, an answer, and with `full` its output.
    pub(crate) fn details(&mut self, item: &Item) -> Result<()> {
        match &item.detail {
            Detail::FileChange { changes } if self.full || item.status == ItemStatus::Completed => {
                for change in changes {
                    if changes.len() > 1 && change.diff.is_some() {
                        self.quoted(self.relative(&change.path).to_owned().as_str(), |_| BOLD)?;
                    }
                    self.quoted(change.diff.as_deref().unwrap_or(""), |line| {
                        match line.bytes().next() {
                            Some(b'+') => GREEN,
                            Some(b'-') => RED,
                            _ => DIM,
                        }
                    })?;
                }
            }
            Detail::Plan { steps } if self.full || steps.is_empty() => {
                self.quoted(&item.text, |_| PLAIN)?;
                for step in steps {
                    self.quoted(&format!("[{}] {}", words::name(&step.status), step.text), |_| {
                        PLAIN
                    })?;
                }
            }
            _ => {}
        }
        let is_wanted = self.full || matches!(item.detail, Detail::InputRequest { .. });
        self.quoted(item.output.as_deref().filter(|_| is_wanted).unwrap_or(""), |_| DIM)
    }

    fn quoted(&mut self, text: &str, style: impl Fn(&str) -> Style) -> Result<()> {
        let (total, room) =
            (text.lines().count(), self.out.width.filter(|_| !self.full).map(|width| width - 4));
        let shown = if self.full || total <= DIFF_LINES_MAX + 1 { total } else { DIFF_LINES_MAX };
        for line in safe::lines(text).take(shown) {
            self.out.text(DIM, "  │ ")?;
            self.out.line(style(&line), safe::fit(line, room))?;
        }
        if shown < total {
            self.out
                .line(DIM, format_args!("  │ … {} more lines; --full shows them", total - shown))?;
        }
        Ok(())
    }

    /// Running text, after its mark.
    fn prose(&mut self, style: Style, text: &str, sidechain: bool) -> Result<()> {
        let margin = if sidechain { "┆   " } else { "  " };
        let columns = self.out.width.map_or(usize::MAX, |width| width - margin.width());
        let mut is_first = true;
        for line in safe::lines(text) {
            let indent = &line[..(line.len() - line.trim_start_matches(' ').len()).min(16)];
            for piece in
                textwrap::wrap(&line, textwrap::Options::new(columns).subsequent_indent(indent))
            {
                if !std::mem::take(&mut is_first) {
                    self.out
                        .text(DIM, if piece.is_empty() { margin.trim_end() } else { margin })?;
                }
                self.out.line(style, piece)?;
            }
        }
        Ok(())
    }

    fn change(&self, change: &FileChange) -> String {
        let file = self.relative(&change.path);
        match &change.moved_to {
            Some(to) => format!("move {file} to {}", self.relative(to)),
            None => format!("{} {file}", words::name(&change.change)),
        }
    }

    fn relative<'p>(&self, file: &'p str) -> &'p str {
        self.cwd
            .as_ref()
            .and_then(|cwd| path::below(cwd, file))
            .filter(|rest| !rest.is_empty())
            .unwrap_or(file)
    }
}
