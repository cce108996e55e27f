//! Describes a recorded tool call for any protocol, whichever agent made it.

use serde_json::{Value, json};
use turnseal_core::{ChangeKind, Detail, FileChange, Item, ItemStatus, PlanStep, path};

/// The tool that was called.
pub(super) fn name(call: &Item) -> &str {
    call.tool.as_deref().unwrap_or(match call.detail {
        Detail::Command { .. } => "shell",
        Detail::FileChange { .. } => "edit",
        Detail::Plan { .. } => "plan",
        Detail::Approval { .. } => "permission",
        Detail::InputRequest { .. } => "question",
        _ => "tool",
    })
}

/// The call's arguments, always as an object.
pub(super) fn arguments(call: &Item) -> Value {
    match &call.input {
        Some(input) if input.is_object() => input.clone(),
        Some(input) => json!({"input": input}),
        None if call.text.is_empty() => json!({}),
        None => json!({"input": call.text}),
    }
}

/// Whether it is a call of one of these tools, with the arguments that it was recorded with.
pub(super) fn is_call_of(call: &Item, tools: &[&str]) -> bool {
    tools.contains(&name(call)) && call.input.as_ref().is_some_and(Value::is_object)
}

pub(super) fn has_failed(call: &Item) -> bool {
    matches!(call.status, ItemStatus::Failed | ItemStatus::Declined | ItemStatus::Cancelled)
}

/// What the call returned, or else why it returned nothing.
pub(super) fn output(call: &Item) -> &str {
    call.output.as_deref().unwrap_or(match call.status {
        ItemStatus::Declined => "Permission to use this tool was refused.",
        ItemStatus::Cancelled => "The call was cancelled.",
        _ => "",
    })
}

/// The recorded exit status of a command, or else the one that its own status implies.
pub(super) fn exit_code(call: &Item) -> Option<i32> {
    let Detail::Command { exit_code, .. } = call.detail else { return None };
    exit_code.or(match call.status {
        ItemStatus::Completed => Some(0),
        _ => None,
    })
}

/// The steps of a plan that has some.
pub(super) fn steps(call: &Item) -> Option<&[PlanStep]> {
    match &call.detail {
        Detail::Plan { steps } if !steps.is_empty() => Some(steps),
        _ => None,
    }
}

/// A step's status, in the words that ACP, Claude Code and OpenCode share.
pub(super) fn step_status(step: &PlanStep) -> &'static str {
    match step.status {
        ItemStatus::Completed => "completed",
        ItemStatus::InProgress => "in_progress",
        _ => "pending",
    }
}

/// A command line as Codex reports it: one quoted script for the shell.
pub(super) fn shell_line(script: &str) -> String {
    format!("/bin/bash -lc '{}'", script.replace('\'', r"'\''"))
}

/// One stretch of one file, before and after an edit.
#[derive(Default)]
pub(super) struct Hunk {
    /// Absolute, if the session's folder is.
    pub(super) path: String,
    pub(super) is_new_file: bool,
    pub(super) old: String,
    pub(super) new: String,
    /// Its lines in the recorded diff.
    pub(super) diff: String,
}

/// The hunks of an edit: at least one for each file, and none if the call is no edit.
pub(super) fn hunks(call: &Item, cwd: &str) -> Vec<Hunk> {
    let Detail::FileChange { changes } = &call.detail else { return Vec::new() };
    changes.iter().flat_map(|change| hunks_of(change, cwd)).collect()
}

pub(super) fn hunks_of(change: &FileChange, cwd: &str) -> Vec<Hunk> {
    let path = path::resolve(cwd, change.moved_to.as_ref().unwrap_or(&change.path));
    let is_new_file = change.change == ChangeKind::Add;
    let empty = || Hunk { path: path.clone(), is_new_file, ..Hunk::default() };
    let (mut hunks, mut hunk) = (Vec::new(), empty());
    let mut previous = "";
    for line in change.diff.as_deref().unwrap_or("").split_inclusive('\n') {
        if line.starts_with("@@") && !(hunk.old.is_empty() && hunk.new.is_empty()) {
            hunks.push(std::mem::replace(&mut hunk, empty()));
        }
        hunk.diff.push_str(line);
        let (sign, text) = line.split_at_checked(1).filter(|_| line != "\n").unwrap_or((" ", line));
        for (side, other) in [(&mut hunk.old, "+"), (&mut hunk.new, "-")] {
            match sign {
                " " | "+" | "-" if sign != other => side.push_str(text),
                // "\ No newline at end of file" is about the line before.
                "\\" if previous != other && side.ends_with('\n') => side.truncate(side.len() - 1),
                _ => {}
            }
        }
        previous = sign;
    }
    hunks.push(hunk);
    hunks
}

/// A call in the terms of an agent whose editing tools take one hunk at a time.
pub(super) struct Use {
    pub(super) id: String,
    pub(super) tool: String,
    pub(super) input: Value,
    pub(super) hunk: Option<Hunk>,
}

impl Use {
    pub(super) fn new(call: &Item, tool: &str, input: Value) -> Self {
        Self { id: call.id.clone(), tool: tool.to_owned(), input, hunk: None }
    }

    pub(super) fn as_recorded(call: &Item) -> Self {
        Self::new(call, name(call), arguments(call))
    }

    /// One use for each hunk, or the call as it was recorded if it has none.
    pub(super) fn per_hunk(
        call: &Item,
        cwd: &str,
        describe: impl Fn(&Hunk) -> (&'static str, Value),
    ) -> Vec<Self> {
        let each = |(at, hunk): (usize, Hunk)| {
            let (tool, input) = describe(&hunk);
            let id = if at == 0 { call.id.clone() } else { format!("{}_hunk{at}", call.id) };
            Self { id, tool: tool.to_owned(), input, hunk: Some(hunk) }
        };
        let uses: Vec<_> = hunks(call, cwd).into_iter().enumerate().map(each).collect();
        if uses.is_empty() { vec![Self::as_recorded(call)] } else { uses }
    }
}
