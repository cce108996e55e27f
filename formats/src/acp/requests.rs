//! The agent's requests to the user, for permission or for an answer.

use serde::{Deserialize, Serialize};
use turnseal_core::{Decision, Detail, Item, ItemStatus, ItemUpdate};

use super::calls::Calls;
use crate::json::Json;
use crate::sink::Sink;

const OPEN_REQUESTS_MAX: usize = 64;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Requests(Vec<Request>);

#[derive(Clone, Serialize, Deserialize)]
struct Request {
    id: String,
    call: Option<String>,
    /// The options that give permission, unless it is a question. Their ids say nothing by themselves.
    allowing: Option<Vec<String>>,
}

impl Requests {
    pub(super) fn permission(
        &mut self,
        id: String,
        params: Json,
        calls: &mut Calls,
        sink: &mut Sink,
    ) {
        let subjects = [params.get("toolCall"), params.get("subject").get("toolCall")];
        let subject =
            subjects.into_iter().find(|call| call.exists()).unwrap_or(params.get("subject"));
        let call = subject.text("toolCallId").map(str::to_owned);
        let proposed = calls.propose(subject, sink);
        let text = subject.text("command").or(proposed.as_deref()).or(params.text("title"));
        let allowing = (params.get("options").items())
            .filter(|option| option.text("kind").is_some_and(|kind| kind.starts_with("allow")))
            .filter_map(|option| option.text("optionId").map(str::to_owned));
        let item = Item::approval(format!("approval/{id}"), text.unwrap_or_default(), None);
        sink.put(Item { parent: call.clone(), ..item });
        self.keep(Request { id, call, allowing: Some(allowing.collect()) });
    }

    pub(super) fn question(&mut self, id: String, params: Json, sink: &mut Sink) {
        let (detail, text) = (Detail::InputRequest { expires_at: None }, params.text("message"));
        let item = Item::new(format!("question/{id}"), detail, text.unwrap_or(""));
        sink.put(Item { status: ItemStatus::Pending, ..item });
        self.keep(Request { id, call: None, allowing: None });
    }

    pub(super) fn answer(&mut self, id: &str, result: Json, calls: &mut Calls, sink: &mut Sink) {
        let Some(at) = self.0.iter().position(|request| request.id == id) else { return };
        let Request { call, allowing, .. } = self.0.remove(at);
        let Some(allowing) = allowing else {
            let status = match result.text("action") {
                Some("accept") => ItemStatus::Completed,
                Some("decline") => ItemStatus::Declined,
                _ => ItemStatus::Cancelled,
            };
            let output = result.get("content").to_input().map(|content| content.to_string());
            let ended = ItemUpdate::ended(format!("question/{id}"), status);
            return sink.events.push(ItemUpdate { output, ..ended }.into());
        };
        let item = format!("approval/{id}");
        match result.get("outcome").text("optionId") {
            Some(option) if allowing.iter().any(|allowing| allowing == option) => {
                sink.decide(item, Decision::Approved, Some("client"));
            }
            Some(_) => {
                sink.decide(item, Decision::Denied, Some("client"));
                call.into_iter().for_each(|call| calls.refuse(&call, sink));
            }
            None => sink.events.push(ItemUpdate::ended(item, ItemStatus::Cancelled).into()),
        }
    }

    fn keep(&mut self, request: Request) {
        self.0.truncate(OPEN_REQUESTS_MAX);
        self.0.insert(0, request);
    }
}
