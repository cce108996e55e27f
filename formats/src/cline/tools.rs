//! Tool calls and their results in the current layout, where one call can run several commands.

use turnseal_core::{Actor, Detail, Item, ItemStatus, ItemUpdate};

use super::Reader;
use crate::json::{Json, embedded};
use crate::sink::{self, Sink};
use crate::text::number_after;
use crate::{calls, toolbox};

const SHELL: &str = "run_commands";
const REFUSALS: [&str; 2] = ["was not approved", "is disabled by policy"];

/// The command lines in any of the shapes that the tool accepts.
fn commands(input: Json) -> Vec<String> {
    let named =
        ["commands", "cmd"].map(|key| input.get(key)).into_iter().find(|value| value.exists());
    match (input.str(), input.text("command"), named) {
        (Some(line), ..) => vec![line.to_owned()],
        (_, Some(program), _) => {
            let arguments = input.get("args").items().filter_map(Json::str);
            let quoted = arguments.map(|word| shlex::try_quote(word).unwrap_or(word.into()));
            vec![Vec::from_iter([program.into()].into_iter().chain(quoted)).join(" ")]
        }
        (.., Some(inner)) => commands(inner),
        _ => input.items().flat_map(commands).collect(),
    }
}

impl Reader {
    pub(super) fn call(&mut self, block: Json, sink: &mut Sink) {
        let (id, name, input) =
            (block.text("id"), block.text("name").unwrap_or(""), block.get("input"));
        let lines = if name == SHELL { commands(input) } else { Vec::new() };
        let command = |line: &String| Item {
            status: ItemStatus::InProgress,
            ..Item::new("", Detail::command(Actor::Agent, None), line)
        };
        let item = match &lines[..] {
            [] if name == "editor"
                && !input.get("old_text").exists()
                && !input.get("insert_line").exists() =>
            {
                toolbox::creating(toolbox::call("", name, input, None))
            }
            [] => toolbox::call("", name, input, None),
            [only] => {
                Item { tool: Some(name.to_owned()), input: input.to_input(), ..command(only) }
            }
            all => Item {
                input: input.to_input(),
                ..sink::call("", name, Detail::ToolCall, format!("{} commands", all.len()))
            },
        };
        let own = self.calls.begin(id, item, sink);
        for (place, line) in lines.iter().enumerate().filter(|_| lines.len() > 1) {
            let item =
                Item { id: format!("{own}/{place}"), parent: Some(own.clone()), ..command(line) };
            self.calls
                .wait(&format!("{}/{place}", id.unwrap_or("")), calls::Waiting::new(&item, sink));
            sink.put(item);
        }
    }

    pub(super) fn result(&mut self, result: Json, sink: &mut Sink) {
        let (id, content) = (result.text("tool_use_id"), result.get("content"));
        let text = content.str().map_or_else(|| content.to_string(), str::to_owned);
        let Some(call) = self.calls.answered(id, &text, sink) else { return };
        let mut endings =
            Vec::from_iter(content.items().filter_map(|one| ending(one, call.tool == SHELL)));
        endings.extend(
            content.str().and_then(|text| embedded(text, |one| ending(one, call.tool == SHELL))),
        );
        let output =
            Vec::from_iter(endings.iter().filter_map(|one| one.output.as_deref())).join("\n");
        let whole = match &endings[..] {
            _ if result.flag("is_error") && REFUSALS.iter().any(|words| text.contains(words)) => {
                calls::declined(None, &text)
            }
            _ if result.flag("is_error") || embedded(&text, |mcp| mcp.flag("isError")) => {
                calls::finished(true, &text)
            }
            [] => calls::finished(
                false,
                Some(content.joined_text()).filter(|text| !text.is_empty()).unwrap_or(text),
            ),
            [only] => only.clone(),
            all => calls::finished(
                all.iter().any(|one| one.status != Some(ItemStatus::Completed)),
                if call.tool == SHELL { "" } else { &output },
            ),
        };
        for place in 0.. {
            let Some(command) = self.calls.take(&format!("{}/{place}", id.unwrap_or(""))) else {
                break;
            };
            let unanswered = || ItemUpdate {
                output: None,
                ..if result.flag("is_error") {
                    whole.clone()
                } else {
                    calls::ended(ItemStatus::Unknown, "")
                }
            };
            command.update(endings.get(place).cloned().unwrap_or_else(unanswered), sink);
        }
        call.update(whole, sink);
    }
}

/// How one of a call's operations ended, if `one` tells that.
fn ending(one: Json, is_command: bool) -> Option<ItemUpdate> {
    let (error, has_succeeded) = (
        one.text("error").unwrap_or(""),
        one.get("success").exists().then(|| one.flag("success"))?,
    );
    let output = Some(one.get("result").joined_text())
        .filter(|text| !text.is_empty())
        .unwrap_or_else(|| error.to_owned());
    Some(match (is_command, has_succeeded) {
        (true, true) => calls::exited(Some(0), ItemStatus::Completed, output),
        (true, false) if error.contains("was aborted") => {
            calls::ended(ItemStatus::Cancelled, output)
        }
        (true, false) => {
            calls::exited(number_after(error, "exited with code "), ItemStatus::Failed, output)
        }
        (false, _) => calls::finished(!has_succeeded, output),
    })
}
