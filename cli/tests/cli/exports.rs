//! Sessions as Markdown, ATIF and OTLP/JSON.

use std::collections::HashSet;

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use crate::support::*;

fn append(home: &Home, session: &str, events: impl IntoIterator<Item = Value>) {
    let lines: String = events.into_iter().map(|event| format!("{event}\n")).collect();
    let output = home.run(&format!("append {session}"), &lines);
    assert!(output.status.success(), "{output:?}");
}

/// A turn with `text` in every place that an export takes text from.
fn turn_of(text: &str) -> [Value; 10] {
    let change = json!({"path": text, "change": "update", "moved_to": text, "diff": text});
    let step = json!({"text": text, "status": "pending"});
    [
        json!({"type": "turn_started", "prompt": text}),
        json!({"type": "reasoning_delta", "text": text}),
        json!({"type": "text_delta", "text": text}),
        json!({"type": "item", "id": "c", "kind": "command", "tool": "sh", "text": text, "output": text}),
        json!({"type": "item", "id": "t", "kind": "tool_call", "tool": text, "text": text, "input": {"a": text}}),
        json!({"type": "item", "id": "e", "kind": "file_change", "changes": [change]}),
        json!({"type": "item", "id": "p", "kind": "plan", "text": text, "steps": [step]}),
        json!({"type": "item", "id": "a", "kind": "approval", "text": text, "decision": "denied", "decided_by": text}),
        json!({"type": "item", "id": "n", "kind": "notice", "text": text}),
        json!({"type": "usage", "model": text, "input": 1}),
    ]
}

fn document(home: &Home, args: &str) -> Value {
    serde_json::from_str(&home.text(&format!("export {args}"))).unwrap()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn spans(request: &Value) -> Vec<&Value> {
    let resources = list(&request["resourceSpans"]);
    resources.flat_map(|resource| list(&resource["scopeSpans"][0]["spans"])).collect()
}

fn attribute<'a>(span: &'a Value, key: &str) -> Option<&'a str> {
    let value = &list(&span["attributes"]).find(|attribute| attribute["key"] == key)?["value"];
    value["stringValue"].as_str().or(value["intValue"].as_str())
}

#[test]
fn markdown_reads_well() {
    insta::assert_snapshot!(Home::imported().text("export 71de --format md"));
}

#[test]
fn no_session_text_is_html_a_link_an_image_or_a_heading_of_the_document() {
    #[rustfmt::skip]
    let pieces = [
        "<img src=x>", "</summary>", "</details>", "<!--", "<script>", "<https://a.example>",
        "[a](b)", "![a](b)", "[a]: b", "[a]", "[^a]", "](b)", "`", "``", "```", "````", "~~~",
        "```mermaid", "\n", "\n", "\n\n", "\r", "\r\n", "    ", "\t", " ", "\\", "|", "|-|-|", "- ", "1. ",
        "> ", "## ", "===", "*", "$", "&lt;", "a", "\u{1b}[2J", "\u{202e}",
    ];
    let (home, turns) = (Home::new(), setting("TURNSEAL_EXPORT_TURNS", 200) as usize);
    let mut random = fastrand::Rng::with_seed(setting("TURNSEAL_SEED", 1));
    let mut text = || String::from_iter((0..12).map(|_| random.choice(pieces).unwrap()));
    append(&home, "s", (0..turns).flat_map(|_| turn_of(&text())));
    let markdown = home.text("export s --format md");
    assert!(!markdown.contains(['\u{1b}', '\u{202e}', '\r']));
    let options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES | Options::ENABLE_MATH;
    let (mut depth, mut headings, mut open) = (0, 0, 0);
    for (event, place) in Parser::new_ext(&markdown, options).into_offset_iter() {
        let source = &markdown[place];
        match event {
            Event::Html(html) if html.starts_with("<summary>") => {
                assert_eq!(html.matches('<').count(), 2, "{html}");
            }
            Event::Html(html) if &*html == "<details>\n" => open += 1,
            Event::Html(html) if &*html == "</details>\n" => open -= 1,
            Event::Html(_)
            | Event::InlineHtml(_)
            | Event::FootnoteReference(_)
            | Event::Start(Tag::Link { .. } | Tag::Image { .. }) => panic!("{source}"),
            Event::Start(tag) => {
                assert!(!format!("{tag:?}").contains("mermaid"), "{source}");
                headings += usize::from(depth == 0 && matches!(tag, Tag::Heading { .. }));
                depth += 1;
            }
            Event::End(_) => depth -= 1,
            _ => {}
        }
        assert!(matches!(open, 0 | 1), "{source}");
    }
    assert_eq!((headings, open), (1 + turns, 0));
}

#[test]
fn secrets_are_masked_in_every_format_unless_asked_for() {
    let (home, token) =
        (Home::new(), format!("ghp_{}", "Zq8x".repeat(2) + "k3Vb7Nw2Lp9Rt4Ys6Hd1Fg5Jc0Ma"));
    append(&home, "s", turn_of(&format!("use {token} here")));
    let (start, end) = token.split_at(20);
    append(&home, "s", [start, end].map(|text| json!({"type": "text_delta", "text": text})));
    for format in ["md", "atif", "otlp", "otlp --content"] {
        let masked = home.text(&format!("export s --format {format}"));
        assert!(masked.contains("here") && !masked.contains(end), "{format}: {masked}");
        assert!(home.text(&format!("export s --format {format} --no-mask")).contains(&token));
    }
}

#[test]
fn a_trajectory_obeys_the_rules_and_imports_as_the_same_session() {
    let home = Home::imported();
    let trajectory = document(&home, "71de --format atif");
    for (step, number) in list(&trajectory["steps"]).zip(1..) {
        assert!(step["step_id"] == number && step["message"].is_string());
        assert!(step["source"] == "agent" || step.get("metrics").is_none());
        for result in list(&step["observation"]["results"]) {
            let mut calls = list(&step["tool_calls"]).map(|call| &call["tool_call_id"]);
            assert!(result.get("source_call_id").is_none_or(|id| calls.any(|call| call == id)));
        }
    }
    let other = Home::new();
    other.write("trajectory.json", &trajectory.to_string());
    other.text("import trajectory.json");
    for (query, keys) in [
        ("list", &["native_id", "agent", "cwd", "prompts", "tool_calls", "models", "usage"][..]),
        ("commands", &["command", "by", "status", "exit_code"]),
        ("files", &["abs_path", "change"]),
    ] {
        let [here, there] = [&home, &other].map(|home| {
            let cells = |row: &Value| Vec::from_iter(keys.iter().map(|key| row[key].clone()));
            Vec::from_iter(home.rows(query).iter().map(cells))
        });
        assert!(!here.is_empty());
        assert_eq!(here, there, "{query}");
    }
}

#[test]
fn spans_form_a_trace_for_each_turn_and_count_each_token_once() {
    let home = Home::imported();
    let (request, summary) = (document(&home, "71de --format otlp"), home.rows("list").remove(0));
    assert_eq!(request, document(&home, "71de --format otlp"));
    let spans = spans(&request);
    let ids: HashSet<_> = spans.iter().map(|span| (&span["traceId"], &span["spanId"])).collect();
    assert_eq!(ids.len(), spans.len());
    for span in &spans {
        let text = |key: &str| span[key].as_str().unwrap();
        assert_eq!((text("traceId").len(), text("spanId").len()), (32, 16));
        let [start, end] =
            ["startTimeUnixNano", "endTimeUnixNano"].map(|key| text(key).parse::<u64>().unwrap());
        assert!(start <= end);
        match span.get("parentSpanId") {
            Some(parent) => assert!(ids.contains(&(&span["traceId"], parent))),
            None => assert_eq!(span["name"], "invoke_agent claude-code"),
        }
        assert_eq!(attribute(span, "error.type").is_some(), span["status"]["code"] == 2);
    }
    let count = |name| {
        spans.iter().filter(|span| attribute(span, "gen_ai.operation.name") == Some(name)).count()
    };
    assert_eq!(summary["turns"], count("invoke_agent"));
    assert_eq!(summary["tool_calls"], count("execute_tool"));
    let sum = |key| -> u64 {
        spans
            .iter()
            .filter_map(|span| attribute(span, key))
            .map(|n| n.parse::<u64>().unwrap())
            .sum()
    };
    let used = |key: &str| summary["usage"][key].as_u64().unwrap();
    assert_eq!(sum("gen_ai.usage.output_tokens"), used("output"));
    assert_eq!(
        sum("gen_ai.usage.input_tokens"),
        used("input") + used("cache_read") + used("cache_write")
    );
    assert!(!request.to_string().contains("pytest"));
    assert!(home.text("export 71de --format otlp --content").contains("pytest"));
}

#[test]
fn subagents_are_named_and_added_on_request() {
    let home = Home::imported();
    let line = json!({"type": "user", "uuid": "u", "isSidechain": true, "agentId": "a1",
        "sessionId": NATIVE_ID, "timestamp": "2026-03-14T09:26:02Z",
        "message": {"role": "user", "content": "Survey the moons"}});
    let folder = FILE.trim_end_matches(".jsonl");
    home.write(format!(".claude/{folder}/subagents/agent-a1.jsonl"), &format!("{line}\n"));
    home.text("import");
    for format in ["md", "atif", "otlp --content"] {
        let args = format!("export {NATIVE_ID} --format {format}");
        let alone = home.transcript(&[&args]);
        assert!(!alone.contains("moons") && alone.contains("leaves out 1 subagent session"));
        assert!(home.text(&format!("{args} --subagents")).contains("Survey the moons"), "{format}");
    }
    let whole = document(&home, &format!("{NATIVE_ID} --format atif --subagents"));
    let named = list(&whole["steps"])
        .find_map(|step| step["observation"]["results"][0].get("subagent_trajectory_ref"));
    assert_eq!(
        named.unwrap()[0]["trajectory_id"],
        whole["subagent_trajectories"][0]["trajectory_id"]
    );
    let request = document(&home, &format!("{NATIVE_ID} --format otlp --subagents"));
    assert_eq!(list(&request["resourceSpans"]).count(), 2);
}

#[test]
fn a_session_without_turns_is_still_a_whole_document() {
    let home = Home::new();
    append(&home, "s", [json!({"type": "title", "text": "Nothing yet"})]);
    assert!(home.text("export s --format md").starts_with("# Nothing yet\n"));
    assert_eq!(list(&document(&home, "s --format atif")["steps"]).count(), 1);
    assert!(spans(&document(&home, "s --format otlp")).is_empty());
}

#[test]
fn a_flag_that_does_not_fit_the_format_is_refused() {
    let home = Home::imported();
    for flags in ["--format md --content", "--format atif --source 1", "--subagents"] {
        let text = home.transcript(&[&format!("export 71de {flags}")]);
        assert!(text.contains("goes with --format") && text.contains("status 2"), "{text}");
    }
}
