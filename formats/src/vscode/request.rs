//! Reads a request, which is one turn: the prompt, and the parts of the response.

use turnseal_core::{Detail, Dollars, Outcome, Tokens, path};

use super::calls::{Rounds, file_of};
use crate::counts::INPUT_UNKNOWN;
use crate::json::Json;
use crate::memory::Key;
use crate::sink::Sink;

/// The members that are read, besides `response`.
#[rustfmt::skip]
pub(super) const MEMBERS: &[&str] = &[
    "completionTokens", "confirmation", "copilotCredits", "isCanceled", "isSystemInitiated", "message",
    "modelId", "modelState", "requestId", "result", "timestamp",
];
/// The kinds of part that only show progress, or belong to a call.
#[rustfmt::skip]
const DECORATIONS: &[&str] = &[
    "autoModeResolution", "clearToPreviousToolInvocation", "codeblockUri", "command",
    "disabledClaudeHooks", "elicitation2", "extensions", "mcpAuthenticationRequired",
    "mcpServersStarting", "mcpServersStartingSlow", "multiDiffData", "planReview",
    "prepareToolInvocation", "progressMessage", "progressTask", "progressTaskSerialized", "pullRequest",
    "questionCarousel", "treeData", "undoStop", "voiceProgress",
];
const DOLLARS_PER_CREDIT: f64 = 0.01;
/// A remote extension dates the rounds, by a clock that may lag this much.
const CLOCK_SKEW_MILLIS: i64 = 5000;

/// An old response can be one string.
pub(super) fn parts(response: Json<'_>) -> impl Iterator<Item = Json<'_>> {
    response.str().map(|_| response).into_iter().chain(response.items())
}

pub(super) fn read(request: Json, sink: &mut Sink) {
    let (message, result) = (request.get("message"), request.get("result"));
    let text = message.str().or(message.text("text")).unwrap_or("");
    sink.date(request.get("timestamp").time());
    if request.flag("isSystemInitiated") || request.get("confirmation").exists() {
        sink.start_turn(None);
        sink.say(Detail::Notice, text);
    } else {
        sink.start_turn(Some(text.to_owned()));
    }
    respond(request, sink);
    let about = result.get("metadata");
    let summaries = about
        .get("summaries")
        .items()
        .chain([about.get("summary")])
        .filter_map(|one| one.text("text"));
    for summary in summaries {
        if sink.memory.is_new(Key::new("summary", summary)) {
            sink.quote(Detail::Compaction, "", Some(summary));
        }
    }
    spend(request, about, sink);
    sink.date(request.get("modelState").get("completedAt").time());
    match (request.get("modelState").count("value"), result.get("errorDetails").text("message")) {
        (2, _) => sink.end_turn(Outcome::Cancelled, None),
        _ if request.flag("isCanceled") => sink.end_turn(Outcome::Cancelled, None),
        (_, Some(error)) => sink.fail_turn(error),
        (3, None) => sink.fail_turn("the request failed"),
        (1, None) => sink.end_turn(Outcome::Completed, None),
        _ => {}
    }
}

fn respond(request: Json, sink: &mut Sink) {
    let parts = Vec::from_iter(parts(request.get("response")));
    let (mut rounds, mut reply) =
        (Rounds::of(request.get("result").get("metadata"), &parts), String::new());
    let say = |reply: &mut String, sink: &mut Sink| {
        // Bare fences wrap each edit.
        let text = std::mem::take(reply);
        let text = text
            .strip_suffix("\n```\n")
            .filter(|_| text.matches("```").count() % 2 == 1)
            .unwrap_or(&text);
        let text = text
            .strip_prefix("\n```\n")
            .filter(|_| text.matches("```").count() % 2 == 1)
            .unwrap_or(text);
        sink.speak(
            Detail::AssistantMessage,
            Some(text.trim()).filter(|text| !text.trim_matches(['`', '\n']).is_empty()),
        );
    };
    for (place, part) in parts.iter().enumerate() {
        let (kind, content) = (part.text("kind").unwrap_or(""), part.get("content").text("value"));
        sink.locate(file_of(part.get("baseUri")).as_deref(), None);
        match kind {
            "" => reply.push_str(part.str().or(part.text("value")).unwrap_or("")),
            "markdownContent" | "markdownVuln" => reply.push_str(content.unwrap_or("")),
            "inlineReference" => {
                let target = part.get("inlineReference");
                let file = || {
                    Some(path::file_name(target.text("path").or(target.get("uri").text("path"))?))
                };
                reply.push_str(
                    part.text("name").or(target.text("name")).or_else(file).unwrap_or(""),
                );
            }
            kind if DECORATIONS.contains(&kind) => {}
            _ => {
                say(&mut reply, sink);
                action(kind, &parts[place..], &mut rounds, sink);
            }
        }
    }
    rounds.finish(sink);
    say(&mut reply, sink);
}

/// The first of `parts`, which is no text of the reply.
fn action(kind: &str, parts: &[Json], rounds: &mut Rounds, sink: &mut Sink) {
    let [part, later @ ..] = parts else { return };
    let words = |key| part.text(key).or(part.get(key).text("value"));
    match kind {
        "thinking" => {
            let value = part.get("value");
            sink.speak(
                Detail::Reasoning,
                Some(&String::from_iter(
                    value.str().into_iter().chain(value.items().filter_map(Json::str)),
                )),
            );
        }
        "toolInvocationSerialized" | "toolInvocation" => rounds.call(*part, later, sink),
        "textEditGroup" | "notebookEditGroup" | "externalEdit" | "workspaceEdit" => {
            rounds.edit(*part, sink)
        }
        "warning" => sink.say(Detail::Warning, words("content").unwrap_or("")),
        "info" | "systemNotification" | "confirmation" | "elicitationSerialized" | "hook" => {
            let text =
                ["content", "title", "stopReason", "systemMessage"].into_iter().find_map(words);
            text.into_iter().for_each(|text| sink.say(Detail::Notice, text));
        }
        kind => sink.unknown = Some(format!("response/{kind}")),
    }
}

/// Only the output is summed over a turn's requests to the model.
fn spend(request: Json, about: Json, sink: &mut Sink) {
    let chosen = request.text("modelId").and_then(|id| id.rsplit('/').next());
    let model = chosen.filter(|model| *model != "auto").or(about.text("resolvedModel"));
    sink.model(model);
    // A fork gives a copied request a new id and time, and leaves its rounds as they were.
    let first_round =
        about.get("toolCallRounds").items().next().and_then(|round| round.get("timestamp").time());
    let is_copy = first_round.zip(request.get("timestamp").time()).is_some_and(|(round, asked)| {
        round.millis() < asked.millis().saturating_sub(CLOCK_SKEW_MILLIS)
    });
    let digest = about.text("modelMessageId").map(|id| Key::new("vscode", id).0);
    sink.links.digests.extend(digest);
    sink.links.copies.extend(digest.filter(|_| is_copy));
    if let output @ 1.. = request.count("completionTokens")
        && !is_copy
    {
        let credits = request.get("copilotCredits").dollars().map(f64::from);
        sink.usage(
            request.text("requestId").map(|id| format!("vscode/{id}")),
            model,
            Tokens { output, ..Tokens::default() },
        );
        sink.bill(
            Some(INPUT_UNKNOWN),
            credits.and_then(|credits| Dollars::try_from(credits * DOLLARS_PER_CREDIT).ok()),
        );
    }
}
