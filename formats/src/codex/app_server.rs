//! The responses, notifications and requests that `codex app-server` writes.

use serde::{Deserialize, Serialize};
use turnseal_core::{Detail, Event, Item, ItemStatus, ItemUpdate, Outcome, Route, Tokens};

use super::processes::Processes;
use super::{exec, shell, usage};
use crate::json::Json;
use crate::sink;
use crate::turn_state::TurnState;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct AppServer {
    thread: Option<String>,
    last_total: Option<Tokens>,
    /// The calls that wait for approval.
    asking: Vec<String>,
    has_started: bool,
    processes: Processes,
    /// The tier of service that the thread asks for.
    tier: Option<String>,
}

impl AppServer {
    pub(crate) fn line(&mut self, line: Json, turn: &mut TurnState) {
        let (params, result) = (line.get("params"), line.get("result"));
        if let Some((id, model)) = result.get("thread").text("id").zip(result.text("model")) {
            (self.thread, turn.model) = (Some(id.to_owned()), Some(model.to_owned()));
            let [provider, effort] =
                ["modelProvider", "reasoningEffort"].map(|key| result.text(key).map(str::to_owned));
            turn.thread(id);
            self.tier = result.text("serviceTier").map(str::to_owned);
            return turn.emit(Event::Route(Route { provider, model: turn.model.clone(), effort }));
        }
        // Subagents' threads share the connection.
        if params
            .text("threadId")
            .zip(self.thread.as_deref())
            .is_some_and(|(named, own)| named != own)
        {
            return;
        }
        match line.text("method").unwrap_or("") {
            "turn/started" => (self.has_started, turn.is_between_turns) = (true, false),
            // An earlier, cancelled turn can leave messages on the connection.
            method
                if !self.has_started
                    && (method.starts_with("item/") || method == "turn/completed") => {}
            "item/started" => self.started(params.get("item"), turn),
            "item/commandExecution/terminalInteraction" => self.typed(params, turn),
            "thread/settings/updated" => {
                self.tier = params.get("threadSettings").text("serviceTier").map(str::to_owned);
            }
            "item/completed" => self.completed(params.get("item"), turn),
            "item/agentMessage/delta" => turn.emit(Event::text(params.text("delta").unwrap_or(""))),
            "item/commandExecution/requestApproval" | "item/fileChange/requestApproval" => {
                self.approval(line, turn)
            }
            "thread/tokenUsage/updated" => self.usage(params.get("tokenUsage"), turn),
            "warning" => turn.say(Detail::Warning, params.text("message").unwrap_or("")),
            "error" => turn.may_fail(params.get("error").text("message").unwrap_or("")),
            "turn/completed" => match params.get("turn").text("status") {
                Some("interrupted") => turn.end(Outcome::Cancelled),
                Some("failed") => {
                    turn.fail(params.get("turn").get("error").text("message").unwrap_or(""))
                }
                _ => turn.end(Outcome::Completed),
            },
            _ => {}
        }
    }

    fn started(&mut self, item: Json, turn: &mut TurnState) {
        if let Some((id, process)) = item.text("id").zip(item.get("processId").number()) {
            let command = shell::unwrapped(item.text("command").unwrap_or(""));
            self.processes.start(0, id, &command, item.text("cwd").map(shell::folder).as_deref());
            self.processes.returned(id, Some(process));
        }
        exec::item(item, false, turn);
    }

    fn typed(&mut self, params: Json, turn: &mut TurnState) {
        let (process, keys) = (params.get("processId").number(), params.text("stdin"));
        if let Some((detail, text)) = self.processes.type_in(process, keys.unwrap_or("")) {
            let (item, parent) =
                (turn.item(detail, text), params.text("itemId").map(str::to_owned));
            turn.put(Item { status: ItemStatus::Unknown, parent, ..item });
        }
    }

    /// The item's input is the whole request, which holds the `id` to answer with.
    fn approval(&mut self, request: Json, turn: &mut TurnState) {
        let params = request.get("params");
        let call = params.text("itemId").unwrap_or("item");
        let text =
            params.text("command").map_or_else(|| "change files".to_owned(), shell::unwrapped);
        let item = Item::approval(format!("{call}/approval"), text, None);
        self.asking.push(call.to_owned());
        turn.put(Item { input: request.to_input(), parent: Some(call.to_owned()), ..item });
    }

    /// The server does not repeat the client's decision, but the call's end shows it.
    fn completed(&mut self, item: Json, turn: &mut TurnState) {
        if let Some(at) = self.asking.iter().position(|call| Some(call.as_str()) == item.text("id"))
        {
            let is_declined = exec::call_status(item, true) == ItemStatus::Declined;
            let decision = if is_declined {
                turnseal_core::Decision::Denied
            } else {
                turnseal_core::Decision::Approved
            };
            let id = format!("{}/approval", self.asking.remove(at));
            turn.emit(ItemUpdate { id, decision: Some(decision), ..ItemUpdate::default() }.into());
        }
        self.processes.returned(item.text("id").unwrap_or(""), None);
        exec::item(item, true, turn);
    }

    /// Counts new tokens. A report can repeat, and one outside a turn only restates an old total.
    fn usage(&mut self, usage: Json, turn: &mut TurnState) {
        let [total, last] = ["total", "last"].map(|key| {
            let counts =
                ["inputTokens", "cachedInputTokens", "cacheWriteInputTokens", "outputTokens"];
            usage::split(counts.map(|name| usage.get(key).count(name)))
        });
        let is_new = self.last_total.replace(total) != Some(total) && total != turn.baseline;
        if is_new && !turn.is_between_turns {
            turn.spend(None, last);
            let tier = sink::tier(self.tier.as_deref()).filter(|_| last.total() > 0);
            if tier.is_some() {
                turn.emit(Event::Billing { turn: None, response: None, tier, cost: None });
            }
        }
        turn.end.total = Some(total);
    }
}
