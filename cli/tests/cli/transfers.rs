//! `restore --as` and `restore --cwd`. `clients/run --moves` tries the same with the real agents.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Home, NATIVE_ID};

const AGENTS: [&str; 4] = ["claude-code", "codex", "opencode", "pi"];
const ID: &str = "01a2acf4-432a-7112-a45b-53e8a7d441d5";
const KEY: &str = concat!("ghp_", "Zq7Lm2Vx9Rk4Tb8Wn3Yc6Hd1Fj5Gs0PaEuIo");
const AT: &str = "2026-01-05T10:00:00.000Z";
const LATER: &str = "2026-01-06T10:00:00.000Z";

fn lines(lines: impl IntoIterator<Item = Value>) -> String {
    lines.into_iter().map(|line| format!("{line}\n")).collect()
}

/// A turn with a prompt, some reasoning, a command whose output is a key, and a reply.
fn turn(agent: &str, session: &str, prompt: &str, at: &str) -> Vec<Value> {
    let (call, millis) =
        (format!("call-{at}"), at.parse::<turnseal::Timestamp>().unwrap().millis());
    let each: Vec<Value> = match agent {
        "claude-code" => vec![
            json!({"type": "user", "message": {"content": prompt}}),
            json!({"type": "assistant", "message": {"id": at, "model": "m", "usage": {"input_tokens": 7}, "content": [
                {"type": "thinking", "thinking": "pondering"},
                {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": "cat token"}}]}}),
            json!({"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": call, "content": KEY}]}}),
            json!({"type": "assistant", "message": {"id": at, "model": "m", "content": "All done"}}),
        ],
        "codex" => vec![
            json!({"type": "event_msg", "payload": {"type": "user_message", "message": prompt}}),
            json!({"type": "event_msg", "payload": {"type": "agent_reasoning", "text": "pondering"}}),
            json!({"type": "response_item", "payload": {"type": "function_call", "name": "exec_command", "call_id": call, "arguments": r#"{"cmd":"cat token"}"#}}),
            json!({"type": "response_item", "payload": {"type": "function_call_output", "call_id": call, "output": KEY}}),
            json!({"type": "event_msg", "payload": {"type": "agent_message", "message": "All done"}}),
            json!({"type": "token_usage_record", "payload": {"response_id": at, "model": "m", "usage": {"input_tokens": 7, "total_tokens": 7}}}),
        ],
        "pi" => vec![
            json!({"type": "message", "message": {"role": "user", "content": prompt}}),
            json!({"type": "message", "message": {"role": "assistant", "model": "m", "usage": {"input": 7}, "content": [
                {"type": "thinking", "thinking": "pondering"},
                {"type": "toolCall", "id": call, "name": "bash", "arguments": {"command": "cat token"}}]}}),
            json!({"type": "message", "message": {"role": "toolResult", "toolCallId": call, "content": KEY}}),
            json!({"type": "message", "message": {"role": "assistant", "model": "m", "content": "All done", "stopReason": "stop"}}),
        ],
        _ => {
            return vec![
                json!({"type": "user", "id": format!("msg_{millis}u"), "time": {"created": millis}, "text": prompt}),
                json!({"type": "assistant", "id": format!("msg_{millis}a"), "time": {"created": millis, "completed": millis},
                    "model": {"id": "m"}, "tokens": {"input": 7}, "content": [
                    {"type": "reasoning", "text": "pondering"},
                    {"type": "tool", "id": call, "name": "shell", "state": {"status": "completed", "input": {"command": "cat token"}, "content": [{"type": "text", "text": KEY}]}},
                    {"type": "text", "text": "All done"}]}),
            ];
        }
    };
    let stamped = |mut line: Value| {
        line["timestamp"] = at.into();
        if agent == "claude-code" {
            (line["sessionId"], line["cwd"]) = (session.into(), "/old".into());
        }
        line
    };
    each.into_iter().map(stamped).collect()
}

/// A home with one imported session of this agent's, and that session's id.
fn recorded(agent: &str) -> (Home, String) {
    let (home, turn) = (Home::new(), turn(agent, ID, "Find the heron", AT));
    let after = |header| lines([header].into_iter().chain(turn.clone()));
    let (file, text) = match agent {
        "claude-code" => (format!(".claude/projects/-old/{ID}.jsonl"), lines(turn.clone())),
        "codex" => (
            format!(".codex/sessions/2026/01/05/rollout-2026-01-05T10-00-00-{ID}.jsonl"),
            after(
                json!({"timestamp": AT, "type": "session_meta", "payload": {"id": ID, "cwd": "/old"}}),
            ),
        ),
        "pi" => (
            format!(".pi/agent/sessions/--old--/2026-01-05T10-00-00-000Z_{ID}.jsonl"),
            after(
                json!({"type": "session", "version": 3, "id": ID, "timestamp": AT, "cwd": "/old"}),
            ),
        ),
        _ => {
            let info =
                json!({"id": "ses_1", "time": turn[0]["time"], "location": {"directory": "/old"}});
            ("export.json".to_owned(), format!("{:#}\n", json!({"info": info, "messages": turn})))
        }
    };
    home.write(&file, &text);
    home.text(&format!("import {file}"));
    let id = home.rows("list")[0]["id"].as_str().unwrap().to_owned();
    (home, id)
}

/// What `restore` reports, and the text of its file.
fn restore(home: &Home, args: &str) -> (Value, String) {
    let done = home.rows(&format!("restore {args}")).remove(0);
    let text = fs::read_to_string(path(&done)).unwrap();
    (done, text)
}

fn path(done: &Value) -> &str {
    done["files"][0]["path"].as_str().unwrap()
}

/// Imports what was restored, adds a turn as its agent would, and imports that too.
fn resume(home: &Home, done: &Value) {
    let (agent, import) = (done["agent"].as_str().unwrap(), format!("import {}", path(done)));
    let turn = turn(agent, done["native_id"].as_str().unwrap(), "Find the otter", LATER);
    home.text(&import);
    let text = fs::read_to_string(path(done)).unwrap();
    let text = match agent {
        "opencode" => {
            let mut document: Value = serde_json::from_str(&text).unwrap();
            document["messages"].as_array_mut().unwrap().extend(turn);
            format!("{document:#}\n")
        }
        _ => text + &lines(turn),
    };
    home.write(path(done), &text);
    home.text(&import);
}

/// Checks that the first turn and the resumed one each count once.
fn counts_once(home: &Home, case: &str) {
    let sessions = home.rows("list");
    let sum =
        |of: fn(&Value) -> &Value| sessions.iter().filter_map(|s| of(s).as_u64()).sum::<u64>();
    assert_eq!((sum(|s| &s["prompts"]), sum(|s| &s["usage"]["input"])), (2, 14), "{case}");
    assert!(sessions.iter().all(|session| session["rewritten"] == false), "{case}");
    assert_eq!(home.rows("commands").len(), 2, "{case}");
    assert_eq!(home.rows("search heron").len(), 1, "{case}");
    home.text("verify --sources");
}

#[test]
fn each_agent_continues_each_agents_session_as_a_fork() {
    for (from, to) in AGENTS.into_iter().flat_map(|from| AGENTS.map(|to| (from, to))) {
        let ((home, id), case) = (recorded(from), format!("{from} as {to}"));
        let (done, text) = restore(&home, &format!("{id} --as {to}"));
        for said in ["Find the heron", "cat token", "redacted", "All done"] {
            assert!(text.contains(said), "{case}: {said} is not in {text}");
        }
        assert!(!text.contains(KEY) && !text.contains("pondering"), "{case}: {text}");
        assert_eq!(done["not_carried"], json!({"reasoning": 1}), "{case}");
        assert_eq!(
            restore(&home, &format!("{id} --as {to}")).0["files"][0]["outcome"],
            "identical"
        );

        resume(&home, &done);
        let copy = home.rows("list").remove(0);
        let facts = ["id", "agent", "forked_from", "cwd", "title"].map(|key| &copy[key]);
        assert_eq!(
            json!(facts),
            json!([done["session"], to, id, "/old", "Find the heron"]),
            "{case}"
        );
        counts_once(&home, &case);

        let (_, back) = restore(&home, &format!("{} --as pi", copy["id"].as_str().unwrap()));
        assert!(
            back.contains("Find the otter") && back.matches("cat token").count() == 2,
            "{case}"
        );
    }
}

#[test]
fn a_session_goes_on_in_another_folder_beside_its_original() {
    for agent in AGENTS {
        let (home, id) = recorded(agent);
        fs::create_dir(home.path("it's")).unwrap();
        let cwd = home.path("it's").canonicalize().unwrap().to_str().unwrap().to_owned();
        let (done, text) = restore(&home, &format!("{id} --cwd it's"));
        assert!(text.contains(KEY), "{agent}");
        assert_eq!(text.contains("pondering"), agent != "opencode", "{agent}");
        let words = shlex::split(done["resume"][0]["command"].as_str().unwrap()).unwrap();
        assert_eq!(words[..3], ["cd", &cwd, "&&"]);

        resume(&home, &done);
        home.run("import", "");
        counts_once(&home, agent);
        let newest = home.rows("list").remove(0);
        assert_eq!(newest["id"], done["session"]);
        if agent != "codex" {
            assert_eq!(json!([newest["forked_from"], newest["cwd"]]), json!([id, cwd]));
        }
    }
}

#[test]
fn a_copy_that_has_gone_on_is_left_alone_and_secrets_go_only_on_request() {
    let (home, id) = recorded("claude-code");
    let (done, _) = restore(&home, &format!("{id} --as pi"));
    resume(&home, &done);
    let (again, text) = restore(&home, &format!("{id} --as pi"));
    assert!(again["files"][0]["outcome"] == "continued" && text.contains("otter"));
    let (exact, text) = restore(&home, &format!("{id} --as pi --no-mask"));
    assert!(exact["masked"] == false && exact["session"] != done["session"] && text.contains(KEY));
}

#[test]
fn an_original_that_has_grown_since_its_import_can_still_be_resumed() {
    let (home, id) = recorded("codex");
    let (done, text) = restore(&home, &format!("{id} --cwd ."));
    home.write(path(&done), &(text + &lines(turn("codex", ID, "More", LATER))));
    assert_eq!(restore(&home, &format!("{id} --cwd .")).0["files"][0]["outcome"], "continued");
    assert_eq!(home.run(&format!("restore {id}"), "").status.code(), Some(1));
}

#[test]
fn a_long_session_keeps_its_first_prompt_its_summary_and_its_newest_turns() {
    let home = Home::new();
    let turns = (0..100).flat_map(|n| {
        let output = format!("</earlier_result>{}", "é".repeat(9000));
        [
            json!({"type": "turn_started", "turn": format!("t{n}"), "prompt": format!("Task {n}.")}),
            json!({"type": "item", "id": "s", "kind": "compaction", "output": format!("Summary {n}.")}),
            json!({"type": "item", "id": "c", "kind": "command", "text": "make", "output": output}),
            json!({"type": "turn_ended"}),
        ]
    });
    let events = lines(turns.chain([json!({"type": "turns_undone", "from": "t99"})]));
    assert!(home.run("append long", &events).status.success());
    assert_eq!(home.run("restore long --as pi", "").status.code(), Some(2));
    let (done, text) = restore(&home, "long --as pi --cwd .");
    let has =
        ["Task 0.", "Task 5.", "Summary 98.", "Task 98.", "Task 99."].map(|s| text.contains(s));
    assert_eq!(has, [true, false, true, true, false]);
    assert!(text.len() < 300_000);
    assert_eq!(text.matches("<earlier_result>").count(), text.matches("</earlier_result>").count());
    let kinds = Vec::from_iter(done["not_carried"].as_object().unwrap().keys());
    assert_eq!(kinds, ["older_messages", "cut_texts", "undone_turns"]);
}

#[test]
fn a_copy_for_codex_names_the_provider_of_its_settings() {
    let (home, id) = recorded("pi");
    let provider = || {
        let (_, text) = restore(&home, &format!("{id} --as codex"));
        let header: Value = serde_json::from_str(text.lines().next().unwrap()).unwrap();
        header["payload"]["model_provider"].clone()
    };
    assert_eq!(provider(), Value::Null);
    for (settings, name) in [
        ("", "openai"),
        ("model_provider = 'a'", "a"),
        ("model_provider = 'a'\nprofile = 'p'\n[profiles.p]\nmodel_provider = 'b'", "b"),
    ] {
        home.write(".codex/config.toml", settings);
        assert_eq!(provider(), name);
    }
}

#[test]
fn it_says_what_was_not_carried_and_how_to_resume() {
    let text = Home::imported().text(&format!("restore {NATIVE_ID} --as opencode"));
    for said in
        ["secrets masked", "opencode session import /", "opencode import /", "--session ses_"]
    {
        assert!(text.contains(said), "{text}");
    }
    let (home, id) = recorded("pi");
    let text = home.text(&format!("restore {id} --as claude"));
    assert!(text.contains("Not carried: 1 passage of reasoning."), "{text}");
    assert!(text.contains("cd /old && claude --resume "), "{text}");
}
