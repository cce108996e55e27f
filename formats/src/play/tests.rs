use std::cmp::Ordering;

use serde_json::{Value, json};
use turnseal_core::{
    Address, Detail, Entry, Event, Failure, FailureClass, Item, ItemStatus, Outcome, Timestamp,
    Tokens,
};

use super::{Next, Protocol, Script, StandIn, Take};
use crate::runner::{RunEnd, Said, Stream, StreamDecoder};

/// Events a second apart. One that is marked `early` or `late` lies outside the part to play.
fn take(events: &Value) -> Take {
    let mut take = Take::default();
    for (event, second) in events.as_array().unwrap().iter().zip(0..) {
        let place = match event["place"].as_str() {
            Some("early") => Ordering::Less,
            Some("late") => Ordering::Greater,
            _ => Ordering::Equal,
        };
        let (at, event) =
            (Timestamp::from_millis(second * 1000), serde_json::from_value(event.clone()));
        take.push(Entry { address: Address::default(), at, event: event.unwrap() }, place);
    }
    take
}

fn script(turns: &[Value]) -> Script {
    let mut script = Script::new("s", Some("/app"), Some("model"));
    turns.iter().for_each(|events| script.push(take(events), Outcome::Completed, None));
    script
}

fn work() -> Value {
    json!([
        {"type": "turn_started", "prompt": "Fix it"},
        {"type": "reasoning_delta", "text": "Hm."},
        {"type": "item", "id": "p", "kind": "plan", "steps": [{"text": "Look", "status": "pending"}]},
        {"type": "item", "id": "c", "kind": "command", "status": "in_progress", "text": "echo 'a' $B"},
        {"type": "usage", "response": "r1", "input": 5, "output": 1, "cache_read": 100},
        {"type": "usage", "response": "r1", "input": 5, "output": 7, "cache_read": 100},
        {"type": "item_updated", "id": "c", "status": "failed", "exit_code": 3, "output": "no"},
        {"type": "item", "id": "e", "kind": "file_change", "changes": [
            {"path": "a.txt", "change": "update", "diff": "@@ -1,2 +1,2 @@\n keep\n-old\n+new\n"}]},
        {"type": "item", "id": "t", "kind": "tool_call", "tool": "Read", "input": {"path": "x"}, "output": "y"},
        {"type": "text_delta", "text": "Do"},
        {"type": "text_delta", "text": "ne."},
        {"type": "usage", "input": 2, "output": 3, "cache_write": 10},
    ])
}

const WORK_TOKENS: Tokens = Tokens { input: 7, output: 10, cache_read: 100, cache_write: 10 };

fn guarded(decision: &str, status: &str) -> Value {
    json!([
        {"type": "item", "id": "c", "kind": "command", "status": "in_progress", "text": "make"},
        {"type": "item", "id": "a", "kind": "approval", "status": "pending", "parent": "c"},
        {"type": "item_updated", "id": "a", "decision": decision},
        {"type": "item_updated", "id": "c", "status": status},
        {"type": "text_delta", "text": "After."},
    ])
}

struct Host(StandIn);

impl Host {
    fn new(script: Script, protocol: &str, arguments: &str, asks_always: bool) -> Self {
        let arguments: Vec<String> = arguments.split(' ').map(str::to_owned).collect();
        Self(StandIn::new(script, Protocol::named(protocol).unwrap(), &arguments, asks_always))
    }

    fn acp(script: Script, asks_always: bool) -> Self {
        let mut host = Self::new(script, "acp", "", asks_always);
        assert_eq!(
            host.send(json!({"id": 0, "method": "session/new"}))[0]["result"]["sessionId"],
            "s"
        );
        host
    }

    fn run(&mut self) -> Vec<Value> {
        while let Next::Advance { .. } = self.0.awaits() {
            self.0.advance();
        }
        self.0.take_messages()
    }

    fn send(&mut self, message: Value) -> Vec<Value> {
        self.0.hear(message.to_string().as_bytes());
        self.run()
    }

    fn prompt(&mut self) -> Vec<String> {
        let params = json!({"sessionId": "s", "prompt": []});
        gist(self.send(json!({"id": "p", "method": "session/prompt", "params": params})))
    }

    fn choose(&mut self, id: u64, option: &str) -> Vec<String> {
        let outcome = json!({"outcome": "selected", "optionId": option});
        gist(self.send(json!({"id": id, "result": {"outcome": outcome}})))
    }
}

/// Each ACP message in a few words.
fn gist(messages: Vec<Value>) -> Vec<String> {
    let words = |message: Value| {
        let (update, asked) = (&message["params"]["update"], &message["params"]["toolCall"]);
        let kind = if asked.is_object() { &json!("ask") } else { &update["sessionUpdate"] };
        let shown = [kind, &asked["toolCallId"], &update["toolCallId"], &update["status"]];
        let ends = [
            &update["content"]["text"],
            &message["result"]["stopReason"],
            &message["error"]["message"],
        ];
        shown.into_iter().chain(ends).filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
    };
    messages.into_iter().map(words).collect()
}

fn pick<'a>(messages: &'a [Value], pointer: &str) -> Vec<&'a Value> {
    messages.iter().filter_map(|message| message.pointer(pointer)).collect()
}

/// The last state of each item, and the turn's end, as a host's decoder reads them.
fn decoded(stream: Stream, messages: &[Value]) -> (Vec<Item>, RunEnd) {
    let mut decoder = StreamDecoder::new(stream, Tokens::default(), None);
    let text: String = messages.iter().map(|message| format!("{message}\n")).collect();
    let (mut items, mut ends) = (Vec::<Item>::new(), Vec::new());
    for said in [decoder.push(text.as_bytes()), decoder.finish()].concat() {
        match said {
            Said::End(end) => ends.push(end),
            Said::Event(event) => {
                let Event::Item { item, .. } = *event else { continue };
                match items.iter_mut().find(|known| known.id == item.id) {
                    Some(known) => *known = item,
                    None => items.push(item),
                }
            }
            _ => {}
        }
    }
    assert_eq!(ends.len(), 1);
    (items, ends.remove(0))
}

fn turn_of_app_server(host: &mut Host) -> Vec<Value> {
    let opened = host.send(json!({"id": 1, "method": "thread/start"}));
    let params = json!({"threadId": opened[0]["result"]["thread"]["id"], "input": []});
    [opened, host.send(json!({"id": 2, "method": "turn/start", "params": params}))].concat()
}

fn streams(script: impl Fn() -> Script) -> [(Stream, Vec<Value>); 3] {
    let host = |protocol| Host::new(script(), protocol, "", false);
    [
        (Stream::CodexExec, host("codex").run()),
        (Stream::OpenCodeRun, host("opencode").run()),
        (Stream::CodexAppServer, turn_of_app_server(&mut host("codex-app-server"))),
    ]
}

#[test]
fn the_decoders_read_back_what_was_played() {
    for (stream, messages) in streams(|| script(&[work()])) {
        let (mut items, end) = decoded(stream.clone(), &messages);
        assert_eq!((end.status, end.usage), (Outcome::Completed, WORK_TOKENS), "{stream:?}");
        assert_eq!(end.terminal_text.as_deref(), Some("Done."));
        items.retain(|item| !matches!(item.detail, Detail::Plan { .. }));
        let texts: Vec<_> = items.iter().map(|item| item.text.as_str()).collect();
        assert_eq!(texts, ["Hm.", "echo 'a' $B", "/app/a.txt", "x", "Done."], "{stream:?}");
        assert!(matches!(items[1].detail, Detail::Command { exit_code: Some(3), .. }));
        assert_eq!((items[1].status, items[1].output.as_deref()), (ItemStatus::Failed, Some("no")));
        let Detail::FileChange { changes } = &items[2].detail else { panic!("{:?}", items[2]) };
        let diff = (stream != Stream::CodexExec).then_some("@@ -1,2 +1,2 @@\n keep\n-old\n+new\n");
        assert_eq!(changes[0].diff.as_deref(), diff);
    }
}

#[test]
fn a_failure_is_told_once_and_keeps_its_class() {
    let failed = || {
        let mut script = script(&[]);
        let events = json!([{"type": "text_delta", "text": "So"},
            {"type": "item", "id": "x", "kind": "error", "text": "429 slow down"}]);
        script.push(take(&events), Outcome::Failed, Some(Failure::from_text("429 slow down")));
        script
    };
    for (stream, messages) in streams(failed) {
        let failure = decoded(stream, &messages).1.failure.unwrap();
        assert_eq!(
            (failure.class, failure.message.as_str()),
            (FailureClass::RateLimited, "429 slow down")
        );
    }
    assert_eq!(Host::acp(failed(), false).prompt(), ["agent_message_chunk So", "429 slow down"]);
    let mut claude = Host::new(failed(), "claude", "-p", false);
    let messages = claude.run();
    assert_eq!(pick(&messages, "/subtype"), ["init", "success"]);
    assert_eq!(pick(&messages, "/error"), ["rate_limit"]);
    assert_eq!(claude.0.awaits(), Next::Exit { has_failed: true });
}

#[test]
fn a_turn_with_nothing_to_play_is_left_out_unless_it_failed() {
    let mut script = script(&[json!([{"type": "item", "id": "n", "kind": "notice"}])]);
    assert!(script.is_empty());
    script.push(take(&json!([{"type": "turn_ended", "status": "failed"}])), Outcome::Failed, None);
    assert_eq!(Host::acp(script, false).prompt(), ["the turn failed"]);
}

#[test]
fn text_is_played_once_however_it_was_recorded() {
    let delta = |text| json!({"type": "text_delta", "text": text});
    let item = |status, text| json!({"type": "item", "id": "m", "kind": "assistant_message", "status": status, "text": text});
    let (opener, whole) = (item("in_progress", ""), item("completed", "abc"));
    let notice = json!({"type": "item", "id": "n", "kind": "notice"});
    for (events, cuts) in [
        (json!([delta("a"), delta("bc")]), &["a", "bc"][..]),
        (json!([whole]), &["abc"]),
        (json!([whole, whole]), &["abc"]),
        (json!([opener, delta("a"), delta("bc"), whole]), &["a", "bc"]),
        (json!([opener, delta("a"), whole]), &["a", "bc"]),
        (json!([opener, whole]), &["abc"]),
        (json!([opener, delta("a"), notice, delta("bc"), whole]), &["a", "bc"]),
        (json!([delta("a"), delta("bc"), whole]), &["a", "bc"]),
        (json!([item("in_progress", "a"), item("in_progress", "ab"), whole]), &["a", "b", "c"]),
    ] {
        let messages = Host::new(script(std::slice::from_ref(&events)), "claude", "", false).run();
        assert_eq!(pick(&messages, "/event/delta/text"), cuts, "{events}");
        let blocks = pick(&messages, "/message/content/0/text");
        assert_eq!(blocks.iter().filter_map(|text| text.as_str()).collect::<String>(), "abc");
    }
}

#[test]
fn a_call_given_again_is_one_call_and_ids_differ_between_turns() {
    let call = |status, text| json!({"type": "item", "id": "c", "kind": "command", "status": status, "text": text});
    let events = json!([
        call("pending", ""),
        call("in_progress", "ls"),
        call("completed", "ls"),
        call("completed", "ls")
    ]);
    let messages = Host::new(script(&[events.clone(), events]), "claude", "", false).run();
    assert_eq!(pick(&messages, "/message/content/0/input/command"), ["ls", "ls"]);
    assert_eq!(pick(&messages, "/message/content/0/tool_use_id"), ["c", "c-1"]);
}

#[test]
fn claudes_stream_uses_its_own_tools_and_counts_each_response_once() {
    let messages = Host::new(script(&[work()]), "stream-json", "", false).run();
    assert_eq!(pick(&messages, "/message/content/0/name"), ["TodoWrite", "Bash", "Edit", "Read"]);
    assert_eq!(pick(&messages, "/message/content/0/input/old_string"), ["keep\nold\n"]);
    assert_eq!(pick(&messages, "/message/content/0/content")[1], "Exit code 3\nno");
    let count =
        |kind| pick(&messages, "/event/type").into_iter().filter(|seen| *seen == kind).count();
    assert_eq!([count("message_start"), count("message_stop")], [5, 5]);
    assert_eq!([count("content_block_start"), count("content_block_stop")], [6, 6]);
    let result = messages.last().unwrap();
    assert_eq!(
        (&result["result"], &result["usage"]["output_tokens"]),
        (&json!("Done."), &json!(10))
    );
}

#[test]
fn claude_waits_for_prompts_and_withdraws_a_request_when_interrupted() {
    let arguments = "--input-format=stream-json --permission-prompt-tool stdio";
    let mut host =
        Host::new(script(&[guarded("approved", "completed")]), "claude", arguments, false);
    assert!(host.run().is_empty());
    let control = |subtype| json!({"type": "control_request", "request_id": "1", "request": {"subtype": subtype}});
    assert_eq!(pick(&host.send(control("initialize")), "/response/subtype"), ["success"]);
    assert_eq!(pick(&host.send(control("rewind_files")), "/response/subtype"), ["error"]);
    assert_eq!(pick(&host.send(json!({"type": "user"})), "/request/input/command"), ["make"]);
    let stopped = host.send(control("interrupt"));
    let kinds = ["control_response", "control_cancel_request", "user", "user", "result"];
    assert_eq!(pick(&stopped, "/type"), kinds);
    assert_eq!(pick(&stopped, "/subtype"), ["error_during_execution"]);
}

#[test]
fn the_answer_to_a_recorded_approval_decides_how_the_turn_goes_on() {
    let (running, after) = ("tool_call_update c in_progress", "agent_message_chunk After.");
    let (completed, failed) = ("tool_call_update c completed", "tool_call_update c failed");
    for (recorded, option, expected) in [
        (
            guarded("approved", "completed"),
            "allow_once",
            &[running, completed, after, "end_turn"][..],
        ),
        (guarded("approved", "completed"), "reject_once", &[failed, "end_turn"]),
        (guarded("approved", "completed"), "no such option", &[failed, "end_turn"]),
        (guarded("denied", "declined"), "reject_once", &[failed, after, "end_turn"]),
    ] {
        let mut host = Host::acp(script(&[recorded]), true);
        assert_eq!(host.prompt(), ["tool_call c pending", "ask c"]);
        assert!(host.choose(7, "allow_once").is_empty());
        assert_eq!(host.choose(0, option), expected);
    }
}

#[test]
fn an_approval_without_a_parent_is_about_the_call_that_it_names_or_stands_alone() {
    let events = json!([
        {"type": "item", "id": "a", "kind": "approval", "status": "pending", "text": "Run make?"},
        {"type": "item_updated", "id": "a", "decision": "approved"},
        {"type": "item", "id": "c", "kind": "command", "text": "make"},
        {"type": "item", "id": "b", "kind": "approval", "status": "pending", "text": "Deploy?"},
        {"type": "item_updated", "id": "b", "decision": "approved"},
    ]);
    let mut host = Host::acp(script(&[events]), false);
    assert_eq!(host.prompt(), ["tool_call c pending", "ask c"]);
    assert_eq!(
        host.choose(0, "allow_once")[1..],
        ["tool_call_update c completed", "tool_call b pending", "ask b"]
    );
    assert_eq!(host.choose(1, "allow_once")[1..], ["tool_call_update b completed", "end_turn"]);
}

#[test]
fn a_cancel_ends_the_turn_and_the_next_prompt_plays_the_next() {
    let mut host = Host::acp(script(&[work(), work()]), true);
    assert_eq!(host.prompt().last().unwrap(), "ask c");
    let cancel = json!({"method": "session/cancel", "params": {"sessionId": "s"}});
    assert_eq!(gist(host.send(cancel)), ["tool_call_update c failed", "cancelled"]);
    assert!(host.prompt().last().unwrap().starts_with("ask c-"));
    assert!(host.choose(0, "allow_once").is_empty());
    assert!(host.choose(1, "allow_always").last().unwrap().starts_with("ask e-"));
    host.0.hang_up();
    assert_eq!(gist(host.run()).last().unwrap(), "cancelled");
    assert_eq!(host.0.awaits(), Next::Exit { has_failed: false });
}

#[test]
fn the_app_server_asks_and_reports_a_refusal() {
    let script = script(&[guarded("approved", "completed")]);
    let mut host = Host::new(script, "codex-app-server", "", false);
    let mut messages = turn_of_app_server(&mut host);
    messages.extend(host.send(json!({"id": 0, "result": {"decision": "decline"}})));
    let (items, end) = decoded(Stream::CodexAppServer, &messages);
    assert_eq!(
        (items.len(), items[0].status, end.status),
        (2, ItemStatus::Declined, Outcome::Completed)
    );
}

#[test]
fn a_part_of_a_turn_is_well_formed() {
    let events = json!([
        {"type": "item", "id": "c", "kind": "command", "status": "in_progress", "place": "early"},
        {"type": "item_updated", "id": "c", "status": "completed"},
        {"type": "text_delta", "text": "a"},
        {"type": "text_delta", "text": "b", "place": "late"},
    ]);
    let expected = [
        "tool_call c pending",
        "tool_call_update c completed",
        "agent_message_chunk a",
        "cancelled",
    ];
    assert_eq!(Host::acp(script(&[events]), false).prompt(), expected);
}

#[test]
fn waits_are_the_recorded_ones_less_the_time_that_a_person_took() {
    let mut agent = Host::new(script(&[guarded("approved", "completed")]), "codex", "", false).0;
    let mut waited = 0;
    while let Next::Advance { wait_millis } = agent.awaits() {
        waited += wait_millis;
        agent.advance();
    }
    assert_eq!(waited, 3000);
}

#[test]
fn bad_requests_get_their_errors() {
    let mut host = Host::acp(script(&[]), false);
    for (line, code) in [
        ("{", -32700),
        ("[]", -32600),
        (r#"{"id": 1}"#, -32600),
        (r#"{"id": 1, "method": "session/fork"}"#, -32601),
        (r#"{"id": 1, "method": "session/prompt", "params": 3}"#, -32602),
        (r#"{"id": 1, "method": "session/load", "params": {"sessionId": "t"}}"#, -32002),
    ] {
        host.0.hear(line.as_bytes());
        assert_eq!(pick(&host.run(), "/error/code"), [code], "{line}");
    }
    assert!(host.send(json!({"method": "_vendor/note"})).is_empty());
    assert_eq!(host.prompt(), ["turnseal replay: the recording has no more turns"]);
}

#[test]
fn each_hunk_is_a_diff_of_its_own() {
    let diff = "@@ -1 +1 @@\n-é\n+b\n@@ -9 +9 @@\n\n-y\n\\ No newline at end of file\n+z\n";
    let changes = json!([{"path": "a", "change": "update", "diff": diff}, {"path": "/n", "change": "add", "diff": "+n\n"}]);
    let events = json!([{"type": "item", "id": "e", "kind": "file_change", "changes": changes}]);
    let params = json!({"sessionId": "s"});
    let messages = Host::acp(script(&[events]), false)
        .send(json!({"id": 1, "method": "session/load", "params": params}));
    let expected = json!([
        {"type": "diff", "path": "/app/a", "oldText": "é\n", "newText": "b\n"},
        {"type": "diff", "path": "/app/a", "oldText": "\ny", "newText": "\nz\n"},
        {"type": "diff", "path": "/n", "oldText": null, "newText": "n\n"},
    ]);
    assert_eq!(messages[0]["params"]["update"]["content"], expected);
}
