//! A step's tool calls, and the results that stand beside them.

use std::collections::HashMap;

use turnseal_core::{Detail, Item, ItemStatus, ItemUpdate};

use super::{Reader, own};
use crate::json::Json;
use crate::sink::Sink;
use crate::{gemini, pi, toolbox};

impl Reader {
    pub(super) fn calls(&self, step: Json, sink: &mut Sink) {
        let (calls, results) = (step.get("tool_calls"), step.get("observation").get("results"));
        let only_call = calls.items().next().filter(|_| calls.items().count() == 1);
        let only_id = only_call.and_then(|call| call.text("tool_call_id"));
        let owner = |result| Json::text(result, "source_call_id").or(only_id);
        let mut unclaimed = HashMap::<_, Vec<_>>::new();
        for result in results.items() {
            unclaimed.entry(owner(result)).or_default().push(result);
        }
        for call in calls.items() {
            let (id, name) = (call.text("tool_call_id"), call.text("function_name").unwrap_or(""));
            let item_id = toolbox::unused_id(id, sink);
            let mut item =
                toolbox::call(&item_id, name, call.get("arguments"), self.cwd.as_deref());
            let claimed = id.and_then(|_| unclaimed.remove(&id)).unwrap_or_default();
            item.amend(&self.ended(&item, &claimed));
            if let Some(Item { detail, status, text, .. }) = own::item(call) {
                item = Item { detail, status, text, ..item };
            }
            self.put(step, item, sink);
        }
        for result in results.items() {
            if unclaimed.contains_key(&owner(result)) {
                self.notice(step, result.get("content").joined_text().trim(), sink);
            }
            for subagent in result.get("subagent_trajectory_ref").items() {
                let name = subagent.text("trajectory_id").or(subagent.text("trajectory_path"));
                self.notice(step, &format!("subagent {}", name.unwrap_or("without a name")), sink);
            }
        }
    }

    /// A call with a result that nothing marks as an error is taken to have succeeded.
    fn ended(&self, call: &Item, results: &[Json]) -> ItemUpdate {
        let contents = results.iter().map(|result| result.get("content")).filter(|c| c.exists());
        let contents: Vec<_> = contents.map(Json::joined_text).collect();
        let output = (!contents.is_empty()).then(|| contents.join("\n"));
        let extras = || results.iter().map(|result| result.get("extra"));
        let has_failed = extras().any(|extra| {
            ["is_error", "tool_result_is_error", "error"].iter().any(|key| extra.flag(key))
                || extra.text("error").is_some()
        });
        let status = match &output {
            _ if has_failed => ItemStatus::Failed,
            Some(_) => ItemStatus::Completed,
            None => ItemStatus::Unknown,
        };
        let tool = call.tool.as_deref().unwrap_or("");
        let (status, exit_code) = match extras().find_map(|extra| extra.get("exit_code").number()) {
            _ if !matches!(call.detail, Detail::Command { .. }) => (status, None),
            Some(code) => toolbox::exited(code),
            None if tool == gemini::tools::SHELL => {
                return gemini::tools::ended(&call.id, tool, status, output.as_deref());
            }
            None if pi::FORMAT.is_called(&self.agent) && !results.is_empty() => {
                pi::tools::command_ending(output.as_deref().unwrap_or(""), has_failed)
            }
            None => (status, None),
        };
        ItemUpdate { output, exit_code, ..ItemUpdate::ended(&call.id, status) }
    }
}
