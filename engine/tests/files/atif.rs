//! The pitfalls of ATIF trajectories.

use serde_json::{Value, json};
use turnseal::{Order, Redact, Rules, Tokens};

use crate::support::{Home, jsonl, with};

fn step(source: &str, message: &str) -> Value {
    json!({"step_id": 1, "source": source, "message": message})
}

fn spending(extra: Value) -> Value {
    let metrics =
        json!({"prompt_tokens": 20, "completion_tokens": 5, "cached_tokens": 8, "extra": extra});
    with(step("agent", "Done."), json!({"metrics": metrics}))
}

fn calling(name: &str, arguments: Value, result: Value) -> Value {
    let calls = json!([{"tool_call_id": "c", "function_name": name, "arguments": arguments}]);
    with(step("agent", ""), json!({"tool_calls": calls, "observation": {"results": [result]}}))
}

fn trajectory(agent: &str, steps: impl IntoIterator<Item = Value>) -> Value {
    let steps: Vec<_> = steps.into_iter().collect();
    let agent = json!({"name": agent, "version": "1", "model_name": "vendor/large"});
    json!({"schema_version": "ATIF-v1.7", "session_id": "run", "agent": agent, "steps": steps})
}

pub(crate) fn sample() -> Value {
    let call = calling("bash", json!({"command": "ls"}), json!({"content": "é"}));
    trajectory("helper", [step("user", "Go"), call, spending(json!({}))])
}

async fn read(document: Value) -> Home {
    Home::with("trajectory.json", format!("{document:#}")).await
}

#[tokio::test]
async fn a_conversion_is_the_session_of_the_agent_that_it_names() {
    let home = read(trajectory("Gemini-CLI", [step("user", "Go")])).await;
    let header =
        json!({"sessionId": "run", "projectHash": "0", "startTime": "2026-07-01T10:00:00Z"});
    home.put("chat.jsonl", jsonl(0, [header])).await;
    let agents: Vec<_> = home.list().await.iter().map(|s| json!(s)["agent"].clone()).collect();
    assert_eq!(agents, ["gemini"]);
}

#[tokio::test]
async fn context_blanks_and_copied_steps_are_no_prompts() {
    let home = read(trajectory(
        "a",
        [
            with(step("user", "Earlier"), json!({"is_copied_context": true})),
            with(spending(json!({})), json!({"is_copied_context": true})),
            step("user", "<session_context>**Workspace Directories:**\n  - /app\n"),
            with(step("user", "Go"), json!({"timestamp": "2026-07-01T10:00:00"})),
            step("user", "\n"),
            with(
                step("system", "So far"),
                json!({"extra": {"context_management": {"type": "compaction"}}}),
            ),
            with(step("agent", "Gone."), json!({"reasoning_content": "Hm."})),
            step("oracle", ""),
        ],
    ))
    .await;
    let story = home.story().await.concat();
    assert!(story.starts_with("user_message: Go | compaction:  | reasoning: Hm. | assistant_message: Gone. | unknown: "), "{story}");
    let summary = home.summary("run").await;
    assert_eq!((summary.prompts, summary.usage), (1, Tokens::default()));
    assert_eq!((summary.cwd.unwrap(), summary.models), ("/app".into(), vec!["large".into()]));
    assert_eq!(summary.started_at.to_string(), "2026-07-01T10:00:00.000Z");
}

#[tokio::test]
async fn a_call_ends_as_its_producer_marks_it_even_under_one_id() {
    let failure = json!({"content": "Command exited with code 2", "extra": {"is_error": true}});
    let home = read(trajectory(
        "pi",
        [
            calling("bash", json!({"command": "a"}), failure),
            calling(
                "run_shell_command",
                json!({"command": "b"}),
                json!({"content": "Output: x\nExit Code: 3"}),
            ),
            calling(
                "shell",
                json!({"command": ["sh", "-c", "c"]}),
                json!({"extra": {"exit_code": 4}}),
            ),
            calling(
                "write",
                json!({"path": "/good"}),
                json!({"source_call_id": "c", "content": "Ok"}),
            ),
            calling(
                "edit",
                json!({"filePath": "/bad"}),
                json!({"content": "No", "extra": {"error": "No"}}),
            ),
            calling("replace", json!({"file_path": "/untold"}), json!({"source_call_id": "c"})),
        ],
    ))
    .await;
    let codes = [("a".into(), Some(2)), ("b".into(), Some(3)), ("c".into(), Some(4))];
    assert_eq!(home.commands().await, codes);
    assert_eq!(home.files().await, ["Update /good"]);
    assert_eq!(home.summary("run").await.tool_calls, 6);
}

#[tokio::test]
async fn each_token_counts_once_whichever_producer_wrote_it() {
    let totals =
        json!({"final_metrics": {"total_prompt_tokens": 99, "total_completion_tokens": 9}});
    let marked = || spending(json!({"cache_write_tokens": 3, "reasoning_tokens": 2}));
    for (agent, step, [input, output, cache_read, cache_write]) in [
        ("pi", marked(), [9, 5, 8, 3]),
        ("opencode", marked(), [12, 7, 8, 3]),
        ("opencode", spending(json!({"cache_creation_input_tokens": 3})), [9, 5, 8, 3]),
        ("a", step("agent", "Done."), [99, 9, 0, 0]),
    ] {
        let home = read(with(trajectory(agent, [step]), totals.clone())).await;
        assert_eq!(
            home.summary("run").await.usage,
            Tokens { input, output, cache_read, cache_write }
        );
    }
}

#[tokio::test]
async fn members_can_come_in_any_order_and_layout() {
    let steps = (0..150).flat_map(|_| [step("user", "Go"), spending(json!({}))]);
    let usual = trajectory("a", steps);
    let reversed: Value = usual.as_object().unwrap().clone().into_iter().rev().collect();
    let facts = async |text: String| {
        let summary = Home::with("trajectory.json", text).await.summary("run").await;
        (summary.id, summary.prompts, summary.usage, summary.models)
    };
    let expected = facts(format!("{usual:#}")).await;
    assert_eq!(expected.1, 150);
    assert_eq!(facts(format!("{reversed:#}")).await, expected);
    assert_eq!(facts(format!("{reversed}")).await, expected);
    assert_eq!(facts(format!("{usual}\n{reversed}\n")).await, expected);
}

#[tokio::test]
async fn without_an_id_a_trajectory_is_known_by_how_it_begins() {
    let run = |at: &str, more: usize| {
        let opening = [step("user", "Go"), with(step("agent", "Gone."), json!({"timestamp": at}))];
        let steps = opening.into_iter().chain(vec![step("user", "More"); more]);
        format!("{:#}", with(trajectory("a", steps), json!({"session_id": "unknown"})))
    };
    let home = Home::with("one/trajectory.json", run("2026-07-01T10:00:00Z", 0)).await;
    assert_eq!(home.put("copy.json", run("2026-07-01T10:00:00Z", 0)).await.records, 0);
    home.put("one/trajectory.json", run("2026-07-01T10:00:00Z", 1)).await;
    home.put("two/trajectory.json", run("2026-07-01T09:00:00Z", 0)).await;
    assert_eq!(home.list().await.iter().map(|s| s.prompts).collect::<Vec<_>>(), [2, 1]);
}

#[tokio::test]
async fn trajectories_that_share_a_run_do_not_replace_one_another() {
    let home = read(trajectory("a", [step("user", "First")])).await;
    home.put("second.json", trajectory("a", [step("user", "Second")]).to_string()).await;
    let session = home.session().await;
    assert_eq!(session.summary().prompts, 2);
}

#[tokio::test]
async fn an_embedded_subagent_is_a_sidechain() {
    let listing = calling("Bash", json!({"command": "ls"}), json!({"content": "a"}));
    let child = trajectory("helper", [step("user", "List"), listing, spending(json!({}))]);
    let parent = trajectory("a", [step("user", "Go"), spending(json!({}))]);
    let home = read(with(parent, json!({"subagent_trajectories": [child]}))).await;
    assert_eq!(
        home.story().await[1],
        "agent_message: List | command: ls | assistant_message: Done."
    );
    assert!(home.turns().await[1].items.iter().all(|entry| entry.item.sidechain));
    let summary = home.summary("run").await;
    assert_eq!((summary.prompts, summary.usage.output), (1, 10));
}

#[tokio::test]
async fn other_documents_with_steps_are_no_session() {
    let home =
        read(with(trajectory("a", [step("user", "Go")]), json!({"schema_version": "2"}))).await;
    home.put(
        "ci.json",
        json!({"agent": {"name": "linux"}, "steps": [{"run": "make"}]}).to_string(),
    )
    .await;
    assert!(home.list().await.is_empty());
}

#[tokio::test]
async fn a_redacted_document_still_reads_and_is_not_imported_again() {
    let document =
        trajectory("a", [step("user", "A=1\nDB_PASSWORD=tr0ub\"4dor"), step("agent", "Ok")]);
    for text in [format!("{document}"), format!("{document:#}")] {
        let home = Home::with("trajectory.json", &text).await;
        let secrets = Redact::Matches(Rules::builtin());
        home.recorder.redact(None, secrets, &Order::by("test")).await.unwrap();
        assert_eq!(
            home.story().await,
            ["user_message: A=1\nDB_PASSWORD=[redacted]* | assistant_message: Ok"]
        );
        assert!(serde_json::from_slice::<Value>(&home.native().await).is_ok());
        assert_eq!(home.put("trajectory.json", &text).await.records, 0);
    }
}
