//! Adds, finds and removes turnseal's hooks in Claude Code's `settings.json`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};

use super::json_text::JsonText;
use super::json_text::Key::{self, Index, Name};
use super::target::{self, Target};
use crate::store::agent_folders;

/// One of turnseal's hooks in a settings file.
pub(super) struct Entry {
    event: String,
    group: usize,
    position: usize,
    pub(super) program: String,
    pub(super) store: String,
}

impl Entry {
    fn path(&self) -> [Key<'_>; 5] {
        [Name("hooks"), Name(&self.event), Index(self.group), Name("hooks"), Index(self.position)]
    }
}

pub(super) fn settings_path() -> Result<PathBuf> {
    let folders = agent_folders()?;
    Ok(folders.of("claude-code").context("Claude Code has no folder")?.join("settings.json"))
}

pub(super) fn are_disabled(settings: &str) -> bool {
    let value = JsonText::parse(settings).and_then(|json| json.value());
    value.is_ok_and(|value| value["disableAllHooks"] == true)
}

pub(super) fn find(settings: &str, target: &Target) -> Result<Vec<Entry>> {
    Ok(entries(&JsonText::parse(settings)?.value()?, target))
}

/// The settings with exactly one hook of turnseal's for each of `events`, and none for any other.
pub(super) fn install(settings: Option<&str>, target: &Target, events: &[&str]) -> Result<String> {
    let mut json = JsonText::parse(settings.unwrap_or(""))?;
    let command = Value::from(target::shell_line(target.words("hook")));
    let group = json!({"hooks": [{"type": "command", "command": command}]});
    let all = || Map::from_iter(events.iter().map(|event| ((*event).to_owned(), json!([group]))));
    if json.is_blank() {
        json.fill(&json!({"hooks": all()}))?;
        return Ok(json.into_string() + if settings.is_none() { "\n" } else { "" });
    }
    let value = json.value()?;
    ensure!(value.is_object(), "it is not a JSON object");
    let Some(hooks) = value.get("hooks") else {
        json.append(&[], Some("hooks"), &all().into())?;
        return Ok(json.into_string());
    };
    ensure!(hooks.is_object(), "`hooks` is not an object");
    let found = entries(&value, target);
    for event in events.iter().filter(|event| found.iter().all(|entry| entry.event != **event)) {
        match hooks.get(event) {
            None => json.append(&[Name("hooks")], Some(event), &json!([group]))?,
            Some(groups) => {
                ensure!(groups.is_array(), "`hooks.{event}` is not a list");
                json.append(&[Name("hooks"), Name(event)], None, &group)?;
            }
        }
    }
    // From the last, so that a removal moves no entry that is still to come.
    for (at, entry) in found.iter().enumerate().rev() {
        let is_repeat = found[..at].iter().any(|earlier| earlier.event == entry.event);
        if is_repeat || !events.contains(&entry.event.as_str()) {
            drop_entry(&mut json, entry)?;
        } else if (&entry.program, &entry.store) != (&target.program, &target.store) {
            json.replace(&[&entry.path()[..], &[Name("command")]].concat(), &command)?;
        }
    }
    Ok(json.into_string())
}

/// The settings without turnseal's hooks, or `None` if the file was made only to hold them.
pub(super) fn remove(settings: &str, target: &Target) -> Result<Option<String>> {
    let mut json = JsonText::parse(settings)?;
    let found = entries(&json.value()?, target);
    found.iter().rev().try_for_each(|entry| drop_entry(&mut json, entry))?;
    let was_created = !found.is_empty() && settings.starts_with('{');
    Ok(Some(json.into_string()).filter(|rest| !(was_created && rest == "\n")))
}

/// A group that holds no other hook goes too.
fn drop_entry(json: &mut JsonText, entry: &Entry) -> Result<()> {
    let value = json.value()?;
    let is_alone = value["hooks"][&entry.event][entry.group]["hooks"].get(1).is_none();
    json.prune(&entry.path()[..if is_alone { 3 } else { 5 }])
}

fn entries(settings: &Value, target: &Target) -> Vec<Entry> {
    fn listed(list: &Value) -> impl Iterator<Item = (usize, &Value)> {
        list.as_array().into_iter().flatten().enumerate()
    }
    let mut found = Vec::new();
    for (event, groups) in settings["hooks"].as_object().into_iter().flatten() {
        for (group, hooks) in listed(groups) {
            found.extend(listed(&hooks["hooks"]).filter_map(|(position, hook)| {
                let (program, store) =
                    target::parse(&shlex::split(hook["command"].as_str()?)?, "hook")?;
                let name = Path::new(&program).file_name()?;
                let is_turnseal = name.to_string_lossy().starts_with("turnseal")
                    || Some(name) == Path::new(&target.program).file_name();
                is_turnseal.then(|| Entry { event: event.clone(), group, position, program, store })
            }));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    const EVENTS: [&str; 3] = ["SessionStart", "PreToolUse", "Stop"];

    fn target(program: &str) -> Target {
        Target { program: program.to_owned(), store: "/my store".to_owned(), variables: Vec::new() }
    }

    #[test]
    fn installing_and_removing_gives_back_every_byte() {
        let (old, new) = (target("/old/turnseal"), target("/it's new/turnseal"));
        let own = r#"{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint"}]}"#;
        let originals = [
            "",
            "\n",
            "{}",
            "{}\n",
            "{ }\n",
            "{\n}\n",
            "\u{FEFF}{}\r\n",
            r#"{"a":1.50,"é":"\u00e9"}"#,
            r#"{ "a": 1, "hooks": { } }"#,
            r#"{"hooks":{"Stop":[]}}"#,
            "{\n\t\"hooks\": {},\n\t\"z\": [1,2]\n}",
            "{\r\n    \"hooks\": {\r\n        \"Stop\": [\r\n        ]\r\n    }\r\n}\r\n",
            "{\n  \"hooks\": {\"Stop\": 1},\n  \"hooks\": {\n    \"Stop\": []\n  }\n}\n",
            &format!("{{\n  \"hooks\": {{\n    \"PreToolUse\": [\n      {own}\n    ]\n  }}\n}}\n"),
            &format!(r#"{{"hooks": {{"Stop": [{own}, {own}], "Other": []}}}}"#),
        ];
        for original in originals.map(Some).into_iter().chain([None]) {
            let first = install(original, &old, &EVENTS[1..]).unwrap();
            let moved = install(Some(&first), &new, &EVENTS).unwrap();
            let found = find(&moved, &new).unwrap();
            assert_eq!(found.len(), 3, "{moved}");
            assert!(found.iter().all(|entry| entry.program == new.program), "{moved}");
            assert_eq!(install(Some(&moved), &new, &EVENTS).unwrap(), moved);
            assert_eq!(install(Some(&moved), &old, &EVENTS[1..]).unwrap(), first);
            assert_eq!(remove(&moved, &old).unwrap().as_deref(), original, "{moved}");
        }
    }

    #[test]
    fn new_lines_follow_the_layout_of_the_file() {
        let installed =
            install(Some("{\r\n\t\"a\": 1\r\n}"), &target("/turnseal"), &["Stop"]).unwrap();
        assert!(installed.starts_with("{\r\n\t\"a\": 1,\r\n\t\"hooks\": {\r\n\t\t\"Stop\": [\r\n"));
        assert!(!installed.replace("\r\n", "").contains('\n'));
    }

    #[test]
    fn hooks_of_the_users_own_stay_even_beside_ours() {
        let hook = |command: &str| json!({"type": "command", "command": command});
        let ours = hook("/bin/turnseal hook --store /s");
        let theirs = [hook("turnseal hook"), hook("/bin/other hook --store /s")];
        let settings = json!({"hooks": {"Stop": [{"hooks": [ours, theirs[0], ours, theirs[1]]}]}});
        let target = target("/bin/turnseal");
        let installed = install(Some(&settings.to_string()), &target, &["Stop"]).unwrap();
        assert_eq!(find(&installed, &target).unwrap().len(), 1);
        let left = json!({"hooks": {"Stop": [{"hooks": theirs}]}}).to_string();
        assert_eq!(remove(&installed, &target).unwrap(), Some(left));
    }
}
