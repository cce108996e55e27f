//! Reads a chat's row track. A bubble comes again, whole, each time that it changes.

use serde::{Deserialize, Serialize};
use turnseal_core::{
    ChangeKind, Detail, Dollars, Item, ItemStatus, ItemUpdate, TitleOrigin, Tokens,
};

use crate::counts::CACHE_UNKNOWN;
use crate::database::DELETED;
use crate::json::{Json, embedded};
use crate::memory::Key;
use crate::sink::{Sink, TurnNumber};
use crate::text::uri_path;
use crate::{calls, toolbox};

pub(super) const PERSON: u64 = 1;
const SUMMARY: u64 = 22;
/// A return to one of so many last prompts is noticed.
const PROMPTS_MAX: usize = 256;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Bubbles {
    is_subagent: bool,
    model: Option<String>,
    prompts: Vec<(Key, TurnNumber)>,
}

/// Reads a member that is JSON text in some versions and an object in others.
fn within<T>(value: Json, read: impl Fn(Json) -> T) -> T {
    value.str().map_or_else(|| read(value), |text| embedded(text, &read))
}

impl Bubbles {
    pub(super) fn new(is_subagent: bool) -> Self {
        Self { is_subagent, model: None, prompts: Vec::new() }
    }

    pub(super) fn line(&mut self, line: Json, sink: &mut Sink) {
        // The session can have a transcript too, whose turns' ids must differ.
        "editor.".clone_into(&mut sink.numbering.prefix);
        match line.kind() {
            "session" => {
                self.choose(line.text("model"));
                sink.locate(line.text("cwd"), line.text("branch"));
                sink.title(line.text("title"), TitleOrigin::Generated);
                for (model, spent) in line.get("usage").fields() {
                    let cost = spent
                        .get("costInCents")
                        .dollars()
                        .and_then(|cents| Dollars::try_from(f64::from(cents) / 100.0).ok());
                    if cost.is_some() {
                        sink.usage(
                            Some(format!("cursor/{}/{model}", line.text("id").unwrap_or(""))),
                            Some(model),
                            Tokens::default(),
                        );
                        sink.bill(Some(CACHE_UNKNOWN), cost);
                    }
                }
            }
            "bubble" => self.bubble(line.get("bubble"), line.get("after").str(), sink),
            DELETED => sink.say(Detail::Notice, "the session was deleted"),
            kind => sink.unknown = Some(kind.to_owned()),
        }
    }

    /// `default` lets Cursor choose.
    fn choose(&mut self, model: Option<&str>) {
        if let Some(model) = model {
            self.model = (model != "default").then(|| model.to_owned());
        }
    }

    fn bubble(&mut self, bubble: Json, after: Option<&str>, sink: &mut Sink) {
        let id =
            bubble.text("bubbleId").map_or_else(|| toolbox::unused_id(None, sink), str::to_owned);
        let (key, text) = (Key::new("bubble", &id), bubble.text("text"));
        let known = sink.memory.recall(key);
        self.choose(bubble.get("modelInfo").text("modelName"));
        sink.locate(
            bubble
                .get("workspaceUris")
                .items()
                .next()
                .and_then(Json::str)
                .and_then(uri_path)
                .as_deref(),
            None,
        );
        if bubble.count("type") == PERSON {
            // A prompt that has been edited is sent again.
            if sink.memory.is_new(key.and(text.unwrap_or(""))) {
                let turn_of = |id| {
                    Some(self.prompts.iter().rfind(|known| known.0 == Key::new("bubble", id))?.1)
                };
                let kept = after.and_then(|id| if id.is_empty() { Some(0) } else { turn_of(id) });
                if let Some(kept) = kept.filter(|kept| *kept < sink.numbering.turn) {
                    sink.undo_from(kept + 1);
                }
                sink.prompt(text.unwrap_or("").to_owned(), self.is_subagent);
                self.prompts.drain(..self.prompts.len().saturating_sub(PROMPTS_MAX));
                self.prompts.push((key, sink.numbering.turn));
            }
            return;
        }
        let turn = known.unwrap_or_else(|| sink.some_turn());
        sink.memory.remember(key, turn);
        sink.model(self.model.as_deref());
        let thought = bubble.get("thinking").text("text");
        for (ending, detail, text) in
            [(".thinking", Detail::Reasoning, thought), (".text", Detail::AssistantMessage, text)]
        {
            if let Some(text) = text.filter(|text| !text.trim().is_empty()) {
                sink.put_in(turn, Item::new(format!("{id}{ending}"), detail, text));
            }
        }
        if bubble.count("capabilityType") == SUMMARY {
            sink.put_in(turn, Item::new(&id, Detail::Compaction, ""));
        }
        call(&id, bubble.get("toolFormerData"), turn, sink);
        let [input, output] =
            ["inputTokens", "outputTokens"].map(|key| bubble.get("tokenCount").count(key));
        if input.max(output) > 0 {
            sink.usage(
                Some(format!("cursor/{id}")),
                self.model.as_deref(),
                Tokens { input, output, ..Tokens::default() },
            );
            sink.bill(Some(CACHE_UNKNOWN), None);
        }
    }
}

fn call(id: &str, call: Json, turn: TurnNumber, sink: &mut Sink) {
    let Some(name) = call.text("name") else { return };
    // Newer versions leave the model's own arguments empty.
    let given =
        Some(call.get("rawArgs")).filter(|raw| within(*raw, |raw| raw.fields().next().is_some()));
    let item = within(given.unwrap_or(call.get("params")), |arguments| {
        toolbox::call(id, name, arguments, None)
    });
    let (printed, code, is_rejected) = within(call.get("result"), |result| {
        let code = ["exitCodeV2", "exitCode"].into_iter().find_map(|key| result.get(key).number());
        (
            result
                .text("output")
                .or(result.text("resultForModel"))
                .or(result.text("contents"))
                .map(str::to_owned),
            code,
            result.flag("rejected"),
        )
    });
    let error = within(call.get("error"), |error| {
        error.text("clientVisibleErrorMessage").map(str::to_owned)
    });
    let output = printed.or(error).or(call.text("result").map(str::to_owned)).unwrap_or_default();
    let statuses =
        [call.text("status"), call.get("additionalData").text("status"), call.text("userDecision")];
    let has = |words: &[&str]| statuses.iter().flatten().any(|status| words.contains(status));
    let ending = match statuses[0] {
        _ if is_rejected || has(&["rejected", "skipped"]) => calls::declined(Some("user"), output),
        Some("cancelled") => calls::ended(ItemStatus::Cancelled, output),
        _ if has(&["error"]) => {
            calls::exited(code.filter(|code| *code != 0), ItemStatus::Failed, output)
        }
        Some("completed") => calls::exited(code, ItemStatus::Completed, output),
        _ => calls::ended(ItemStatus::InProgress, output),
    };

    let changes =
        matches!(item.detail, Detail::FileChange { .. }).then(|| shown_diff(call)).flatten();
    let changes = changes.map(|diff| toolbox::changes(&item.text, ChangeKind::Update, diff));
    sink.put_in(turn, item);
    if has(&["accepted"]) {
        sink.update(turn, ItemUpdate { id: id.to_owned(), ..calls::decided(true, Some("user")) });
    }
    sink.update(turn, ItemUpdate { id: id.to_owned(), changes, ..ending });
}

/// The changed lines that the editor showed for an edit, whose call has no text.
fn shown_diff(call: Json) -> Option<String> {
    let lines = call.get("additionalData").get("precomputedDiff").get("lines").items();
    let signed = lines.filter_map(|line| {
        let sign = match line.kind() {
            "added" => '+',
            "removed" | "deleted" => '-',
            _ => return None,
        };
        Some(format!("{sign}{}\n", line.text("content").unwrap_or("")))
    });
    Some(String::from_iter(signed)).filter(|diff| !diff.is_empty())
}
