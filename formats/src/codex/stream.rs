//! `codex exec --json` and the app-server's traffic, as sessions of their own.
//!
//! The items are read by the decoders that hosts use. This adds what a host would: turns and prompts.

use serde::{Deserialize, Serialize};
use turnseal_core::{
    Decision, Detail, Event, ForkPoint, FormatCode, Item, SessionInfo, TitleOrigin, remote,
};

use super::app_server::AppServer;
use super::exec::Exec;
use super::{APP_SERVER, EXEC, layout, usage};
use crate::json::Json;
use crate::sink::{Sink, TurnNumber};
use crate::stream::{self, Dialect, Grammar, Side, Traffic, call_id};
use crate::turn_state::{Said, TurnState};

pub(super) const DIALECTS: &[Dialect] = &[
    Dialect {
        grammar: Some(Grammar {
            program: "codex",
            modes: &["exec", "e"],
            switches: &[
                "--json",
                "--experimental-json",
                "--full-auto",
                "--yolo",
                "--dangerously-bypass-approvals-and-sandbox",
                "--skip-git-repo-check",
                "--ephemeral",
                "--ignore-user-config",
                "--ignore-rules",
                "--oss",
                "--last",
                "--all",
            ],
            lists: &["-i", "--image"],
            resumes: &["resume", "fork"],
        }),
        // Early versions name no thread.
        always_names: false,
        ..Dialect::new(EXEC, is_exec, |line| line.text("thread_id"))
    },
    Dialect {
        traffic: Traffic::Calls,
        parent: |message| {
            let spawn = described(message).get("source").get("subAgent").get("thread_spawn");
            described(message).text("parentThreadId").or(spawn.text("parent_thread_id"))
        },
        ..Dialect::new(APP_SERVER, is_app_server, |message| {
            described(message).text("id").or(message.get("params").text("threadId"))
        })
    },
];

const OPEN_REQUESTS_MAX: usize = 64;

fn is_exec(line: Json) -> bool {
    let is_old_header =
        ["workdir", "provider", "approval"].iter().all(|key| line.text(key).is_some());
    is_old_header || line.kind() == "thread.started" && line.text("thread_id").is_some()
}

fn is_app_server(message: Json) -> bool {
    let method = message.text("method").unwrap_or("");
    message.get("result").text("userAgent").is_some()
        || described(message).text("modelProvider").is_some()
        || method.starts_with("turn/") && message.get("params").text("threadId").is_some()
}

/// The thread that a message describes.
fn described(message: Json<'_>) -> Json<'_> {
    let held = ["result", "params"].map(|key| message.get(key).get("thread"));
    held.into_iter().find(|thread| thread.exists()).unwrap_or(Json::NOTHING)
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stream {
    reader: Reader,
    turn: TurnState,
    has_described: bool,
    /// The server's requests for permission, each with its item's id.
    asking: Vec<(String, String)>,
    /// The client's request to take turns back, with the first of them.
    reverting: Option<(String, TurnNumber)>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Reader {
    Exec(Exec),
    AppServer(AppServer),
}

fn turn_key(id: &str) -> crate::memory::Key {
    crate::memory::Key::new("turn", id)
}

impl Stream {
    pub(super) fn new(code: FormatCode) -> Self {
        let reader = match code {
            EXEC => Reader::Exec(Exec::default()),
            _ => Reader::AppServer(AppServer::default()),
        };
        Self {
            reader,
            turn: TurnState::default(),
            has_described: false,
            asking: Vec::new(),
            reverting: None,
        }
    }

    pub(super) fn marks_ends(&self) -> bool {
        !matches!(&self.reader, Reader::Exec(exec) if exec.ends_unmarked)
    }

    pub(super) fn line(&mut self, line: Json, sink: &mut Sink) {
        let (side, line) = stream::open(line, sink);
        match (side, &self.reader) {
            (Side::Client, Reader::Exec(_)) => {}
            (Side::Client, _) => self.client(line, sink),
            (_, Reader::Exec(_)) => self.exec(line, sink),
            (_, Reader::AppServer(_)) => self.server(line, sink),
        }
        for said in self.turn.take_said() {
            match said {
                Said::Thread(_) => {}
                Said::End(end) => {
                    sink.some_turn();
                    sink.end_turn(end.status, end.failure);
                }
                Said::Event(event) => match *event {
                    // Made-up ids must not meet the sink's own.
                    Event::Item { item, .. } if item.id.starts_with('_') => {
                        let id = sink.item(Detail::Notice, "").id;
                        sink.put(Item { id, ..item });
                    }
                    Event::Item { item, .. } => {
                        if item.detail == Detail::Unknown {
                            let kind = item.input.as_ref().and_then(|input| input["type"].as_str());
                            sink.unknown = Some(kind.unwrap_or("").to_owned());
                        } else {
                            sink.put(item);
                        }
                    }
                    event => sink.events.push(event),
                },
            }
        }
    }

    fn exec(&mut self, line: Json, sink: &mut Sink) {
        let Reader::Exec(exec) = &mut self.reader else { return };
        if let Some(cwd) = line.text("workdir") {
            describe(Some(cwd), None, sink);
            super::permissions(line.get("approval"), line.get("sandbox"), sink);
        }
        match line.kind() {
            "" if line.text("prompt").is_some() && !sink.numbering.open => {
                sink.start_turn(line.text("prompt").map(str::to_owned));
            }
            "turn.started" => sink.open_turn(),
            // Versions that count reasoning apart report the thread's total, and older ones the run's.
            "turn.completed" => {
                let (counts, tokens) = (line.get("usage"), usage::tokens(line.get("usage")));
                sink.open_turn();
                match counts.get("reasoning_output_tokens").exists() {
                    true => sink.events.push(Event::UsageTotal { turn: None, tokens }),
                    false => sink.usage(None, None, tokens),
                }
                return sink.end_turn(turnseal_core::Outcome::Completed, None);
            }
            _ => {}
        }
        exec.line(line, &mut self.turn);
    }

    fn server(&mut self, message: Json, sink: &mut Sink) {
        let Reader::AppServer(server) = &mut self.reader else { return };
        let (params, thread) = (message.get("params"), described(message));
        sink.date(message.get("emittedAtMs").time());
        sink.date(params.get("startedAtMs").time().or(params.get("completedAtMs").time()));
        if thread.exists() && !std::mem::replace(&mut self.has_described, true) {
            describe(thread.text("cwd"), thread.text("forkedFromId"), sink);
            let url = thread.get("gitInfo").text("originUrl").map(remote::without_credentials);
            sink.events.extend(url.map(|url| Event::GitRemote { url }));
        }
        let result = message.get("result");
        super::permissions(result.get("approvalPolicy"), result.get("sandbox"), sink);
        let item = params.get("item");
        match message.text("method").unwrap_or("") {
            "turn/started" => {
                sink.start_turn(None);
                let id = params.get("turn").text("id").unwrap_or("");
                sink.memory.remember(turn_key(id), sink.numbering.turn);
            }
            "item/started" if item.kind() == "userMessage" => {
                let (id, text) =
                    (item.text("id").unwrap_or("prompt"), item.get("content").joined_text());
                sink.put(Item::new(id, Detail::UserMessage, text));
            }
            "thread/name/updated" => sink.title(params.text("threadName"), TitleOrigin::User),
            // Outside a turn it restates what a resumed thread had spent.
            "thread/tokenUsage/updated" if !sink.numbering.open => self.turn.rest(),
            method if method.ends_with("/requestApproval") => {
                self.asking.truncate(OPEN_REQUESTS_MAX);
                let item = format!("{}/approval", params.text("itemId").unwrap_or("item"));
                self.asking.splice(..0, call_id(message).map(|id| (id, item)));
            }
            "" => {
                let reverted =
                    self.reverting.take_if(|(id, _)| Some(&*id) == call_id(message).as_ref());
                if let Some((_, first)) = reverted.filter(|_| message.get("result").exists()) {
                    sink.undo_from(first);
                }
            }
            _ => {}
        }
        server.line(message, &mut self.turn);
    }

    fn client(&mut self, message: Json, sink: &mut Sink) {
        let (params, id) = (message.get("params"), call_id(message));
        super::permissions(params.get("approvalPolicy"), params.get("sandboxPolicy"), sink);
        match message.text("method") {
            Some("turn/interrupt") if sink.numbering.open => {
                sink.events.push(Event::TurnCancelling { turn: None });
            }
            Some("thread/rollback") => {
                let count = params.get("numTurns").number().unwrap_or(0);
                let first = sink.numbering.turn.saturating_sub(count).saturating_add(1);
                self.reverting = id.map(|id| (id, first));
            }
            Some("thread/revert") => {
                let first =
                    params.text("beforeTurnId").and_then(|id| sink.memory.recall(turn_key(id)));
                self.reverting = id.zip(first);
            }
            Some(_) => {}
            None => {
                let Some(at) = self.asking.iter().position(|(asked, _)| Some(asked) == id.as_ref())
                else {
                    return;
                };
                // An acceptance that amends the policy is an object.
                let answer = message.get("result").get("decision");
                let decision = match answer.str() {
                    _ if !answer.exists() => return,
                    Some("decline" | "cancel") => Decision::Denied,
                    _ => Decision::Approved,
                };
                sink.decide(self.asking.remove(at).1, decision, Some("client"));
            }
        }
    }
}

fn describe(cwd: Option<&str>, forked_from: Option<&str>, sink: &mut Sink) {
    let forked_from =
        forked_from.map(|id| ForkPoint { session: layout::session_id(id), seq: None });
    let info = SessionInfo { cwd: cwd.map(str::to_owned), forked_from, ..SessionInfo::default() };
    sink.events.push(Event::SessionInfo(info));
}
