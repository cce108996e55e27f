//! Chooses the hook events that the installed version of Claude Code accepts.

use std::process::Stdio;

pub(super) type Version = [u32; 3];

/// Before this version, one unknown event makes the client ignore the whole settings file.
const TOLERANT: Version = [2, 1, 101];
/// Each event, with a version from which it is safe to name.
const EVENTS: [(&str, Version); 17] = [
    ("SessionStart", [1, 0, 62]),
    ("SessionEnd", [1, 0, 85]),
    ("UserPromptSubmit", [1, 0, 54]),
    ("PreToolUse", [0, 0, 0]),
    ("PostToolUse", [0, 0, 0]),
    ("PostToolUseFailure", [2, 0, 77]),
    ("PermissionRequest", [2, 0, 45]),
    ("PermissionDenied", TOLERANT),
    ("PostToolBatch", TOLERANT),
    ("PreSkillShellCommand", TOLERANT),
    ("SubagentStart", [2, 0, 43]),
    ("SubagentStop", [1, 0, 41]),
    ("PreCompact", [1, 0, 48]),
    ("PostCompact", [2, 1, 76]),
    ("Stop", [0, 0, 0]),
    ("StopFailure", [2, 1, 78]),
    ("Interrupt", TOLERANT),
];

/// The version of the `claude` on `PATH`.
pub(super) fn version() -> Option<Version> {
    let output =
        turnseal_platform::command("claude").arg("--version").stdin(Stdio::null()).output().ok()?;
    let printed = String::from_utf8(output.stdout).ok().filter(|_| output.status.success())?;
    let mut numbers = printed.split(['.', ' ', '-', '\n']).map(|number| number.parse().ok());
    Some([numbers.next()??, numbers.next()??, numbers.next()??])
}

/// The events to hook for a client, and what its user should know of that.
pub(super) fn events(version: Option<Version>) -> (Vec<&'static str>, Option<String>) {
    let dotted = |version: Version| version.map(|number| number.to_string()).join(".");
    let named = |is_safe: bool| -> Vec<_> {
        let events =
            EVENTS.iter().filter(|(_, since)| (version.unwrap_or(TOLERANT) >= *since) == is_safe);
        events.map(|(event, _)| *event).collect()
    };
    let note = match version {
        None => Some(format!(
            "no `claude` on PATH to ask for its version; one older than {} ignores a settings file with these events",
            dotted(TOLERANT)
        )),
        Some(old) if old < TOLERANT => Some(format!(
            "Claude Code {} may reject {}, so run `turnseal setup` again after an upgrade",
            dotted(old),
            named(false).join(", ")
        )),
        Some(_) => None,
    };
    (named(true), note)
}
