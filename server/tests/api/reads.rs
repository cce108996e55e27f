//! Reading over HTTP.

use serde_json::{Value, json};

use crate::support::{Served, turn};

fn each(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[test]
fn pages_of_turns_and_of_rows_make_the_whole() {
    let served = Served::new();
    (0..5).for_each(|number| served.append("s", turn(&format!("Prompt {number}"))));
    let whole = served.get("/api/sessions/s/turns")["turns"].clone();
    let last = served.get("/api/sessions/s/turns?limit=3");
    let first = served
        .get(&format!("/api/sessions/s/turns?cursor={}", last["next_cursor"].as_str().unwrap()));
    assert_eq!(
        Value::from_iter(
            [first, last].iter().flat_map(|page| page["turns"].as_array().unwrap().clone())
        ),
        whole
    );
    assert_eq!(served.get("/api/sessions/s/turns?at=4")["turns"], json!([whole[0]]));
    let page = served.get("/api/commands?reverse=true&offset=1&limit=2");
    assert_eq!((each(&page["rows"], "seq"), &page["total"]), (json!([16, 11]), &json!(5)));
    assert_eq!(page["titles"], json!({"s": "Prompt 0"}));
    let events = served.get("/api/sessions/s/events?from=3&limit=2");
    assert_eq!((each(&events["rows"], "seq"), &events["next"]), (json!([3, 4]), &json!(5)));
}

#[test]
fn every_session_is_listed_once_even_in_a_ring_of_parents() {
    let served = Served::new();
    for (id, parent) in [("a", "b"), ("b", "a"), ("c", "b"), ("own", "own"), ("orphan", "gone")] {
        served.append(id, json!([{"type": "session_info", "parent": parent}]));
    }
    let rows = served.get("/api/sessions")["rows"].clone();
    let mut sizes: Vec<_> = rows
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["subagents"].as_array().unwrap().len())
        .collect();
    sizes.sort_unstable();
    assert_eq!(sizes, [0, 0, 2]);
    assert_eq!(served.get("/api/sessions?q=ORPH")["hidden"], 4);
}

#[test]
fn a_bad_parameter_is_named() {
    let served = Served::new();
    for (path, cause) in [
        ("commands?projet=a", "unknown parameter `projet`"),
        ("commands?limit=0", "`limit` takes a number from 1 to 10000"),
        ("commands?since=soon", "`since`: use a date"),
        ("commands?agent=a&agent=b", "`agent` is given twice"),
        ("usage?tz=Nowhere", "`tz` takes"),
        ("search", "missing parameter `q`"),
        ("search?q=(&regex=true", "unclosed group"),
    ] {
        let (status, error) = served.call(&format!("/api/{path}"), &[], "");
        assert!(status == 400 && error["message"].as_str().unwrap().contains(cause), "{error}");
    }
}

#[test]
fn a_scene_is_cut_short_and_its_timeline_costs_what_usage_says() {
    let served = Served::new();
    (0..3).for_each(|_| served.append("s", turn("Go")));
    let item = served.get("/api/sessions/s/scenes?from=1&limit=1")[0]["items"][1].clone();
    assert!(item["cut"] == true && item["output"].as_str().unwrap().len() < 5000);
    assert_eq!(served.get("/api/sessions/s/scenes/1/items/1")["output"], "x".repeat(9000));
    let timeline = served.get("/api/sessions/s/timeline?from=2");
    assert_eq!(each(&timeline["turns"], "seqs"), json!([[10, 11, 12]]));
    let costs = [&timeline["spent"], &served.get("/api/usage")["rows"][0]]
        .map(|row| row["cost"].as_f64().unwrap());
    assert!(costs[0] > 0.0 && (costs[0] - costs[1]).abs() < 1e-9);
}

#[test]
fn a_damaged_session_fails_verification_and_its_neighbour_does_not() {
    let served = Served::new();
    served.append("sound", turn("One"));
    ["First", "Mark", "Last"].into_iter().for_each(|prompt| served.append("flipped", turn(prompt)));
    assert_eq!(served.get("/api/verify?session=flipped")["ok"], true);
    for entry in std::fs::read_dir(served.folder.path().join("store/logs")).unwrap() {
        let file = entry.unwrap().path();
        let mut bytes = std::fs::read(&file).unwrap();
        if let Some(at) = bytes.windows(4).position(|window| window == b"Mark") {
            bytes[at] = b'D';
            std::fs::write(&file, bytes).unwrap();
        }
    }
    assert_eq!(served.get("/api/verify?session=flipped")["ok"], false);
    let sound = served.get("/api/verify?session=sound");
    assert_eq!((&sound["ok"], each(&sound["logs"], "session")), (&json!(true), json!(["sound"])));
}

#[test]
fn blame_reads_only_a_file_that_a_session_changed() {
    let served = Served::new();
    let file = served.folder.path().join("notes.txt");
    std::fs::write(&file, "\u{FEFF}one\r\ntwo\r\n").unwrap();
    let path = format!("/api/blame?file={}", file.display());
    assert_eq!(served.call(&path, &[], "").0, 404);
    let changes = json!([{"path": file, "change": "update"}]);
    served.append(
        "s",
        json!([{"type": "item", "id": "e", "kind": "file_change", "changes": changes}]),
    );
    assert_eq!(each(&served.get(&path)["rows"], "text"), json!(["one", "two"]));
}

#[test]
fn a_query_says_what_it_could_not_see() {
    let served = Served::new();
    let call =
        json!({"type": "item", "id": "t", "kind": "tool_call", "tool": "deploy", "text": ""});
    served.append("s", json!([{"type": "turn_started", "prompt": "Go"}, call]));
    for route in ["audit", "commands", "files", "usage", "search?q=Go", "verify"] {
        let coverage = &served.get(&format!("/api/{route}"))["coverage"];
        assert_eq!(
            (&coverage["sessions"], &coverage["unknown_calls"]),
            (&json!(1), &json!(1)),
            "{route}"
        );
    }
    let unmatched = &served.get("/api/secrets?project=legder")["coverage"]["unmatched"];
    assert_eq!(unmatched, &json!(["project legder"]));
}
