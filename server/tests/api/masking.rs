//! Every route, on a store with a made-up key in every field.

use serde_json::json;

use crate::support::{Served, TOKEN};

const BODY: &str = "Zq7Lm2Vx9Rk4Tb8Wn3Yc6Hd1Fj5Gs0PaEuIo";
const PASSWORD: &str = "vT8qLz31mKpW7xNc";
/// They have no end. The first is followed below, and the second tells only ids and sizes.
const STREAMS: [&str; 3] = ["/api/sessions/{session}/stream", "/api/changes", "/api/host"];

fn leaks(text: &str) -> bool {
    let mut parts = [BODY, PASSWORD].into_iter().flat_map(|secret| secret.as_bytes().windows(5));
    parts.any(|part| text.contains(std::str::from_utf8(part).unwrap()))
}

fn planted() -> Served {
    let (served, key) = (Served::new(), format!("ghp_{BODY}"));
    let (path, diff) = (served.folder.path().join("keys.txt"), format!("@@ -0,0 +1 @@\n+{key}\n"));
    std::fs::write(&path, format!("{key}\n")).unwrap();
    let changes = json!([{"path": path, "change": "add", "diff": diff}, {"path": format!("/app/{key}"), "change": "delete"}]);
    let long = format!("deploy {key} ").repeat(300);
    served.append(
        "run",
        json!([
            {"type": "session_info", "cwd": format!("/app/{key}"), "branch": key},
            {"type": "environment_recorded", "environment": {"working_directory": "/app", "note": key}},
            {"type": "turn_started", "turn": "t", "prompt": long},
            {"type": "item", "id": "c", "kind": "command", "text": format!("git push -f {key}"), "output": format!("DB_PASSWORD={PASSWORD}\n{long}"), "status": "failed"},
            {"type": "item", "id": "e", "kind": "file_change", "text": "", "changes": changes},
            {"type": "text_delta", "text": &key[..17]},
            {"type": "text_delta", "text": &key[17..]},
            {"type": "usage", "model": "gpt-5", "input": 1},
            {"type": "turn_ended", "status": "failed", "failure": {"message": key}},
        ]),
    );
    served.append(
        "helper",
        json!([
            {"type": "session_info", "parent": "run"},
            {"type": "environment_noted", "note": PASSWORD},
            {"type": "turn_started", "turn": "t", "prompt": format!("deploy with {PASSWORD}")},
            {"type": "item", "id": "c", "kind": "command", "text": format!("login {PASSWORD}")},
            {"type": "turn_ended"},
        ]),
    );
    served.runtime.block_on(served.recorder().kv().put("config", &key)).unwrap();
    served
}

#[test]
fn no_route_shows_a_secret_unless_it_is_asked_to() {
    let (served, bearer) = (planted(), format!("Bearer {TOKEN}"));
    let text = |path: &str| {
        let mut response = served.send(path, &[("Authorization", &bearer)], "");
        let body = response.body_mut().read_to_string().unwrap();
        assert_eq!(response.status(), 200, "{path}: {body}");
        body
    };
    let (document, mut masked) = (turnseal_server::openapi(), 0);
    let routes = document["paths"].as_object().unwrap().iter();
    for (route, _) in
        routes.filter(|(route, item)| item["get"].is_object() && !STREAMS.contains(&&***route))
    {
        let queries = match route.rsplit('/').next().unwrap() {
            "search" => vec!["?q=deploy".to_owned()],
            "blame" => vec![format!("?file={}", served.folder.path().join("keys.txt").display())],
            "export" => ["md", "html", "atif", "otlp"].map(|f| format!("?format={f}")).into(),
            "usage" => ["session", "project"].map(|by| format!("?by={by}")).into(),
            // The browser tests review a repository with a secret.
            "review" => Vec::new(),
            "{erasure}" => Vec::new(),
            _ => vec![String::new()],
        };
        for (query, session) in queries.iter().flat_map(|query| [(query, "run"), (query, "helper")])
        {
            let values = [("{session}", session), ("{seq}", "2"), ("{turn}", "0"), ("{item}", "1")];
            let path = values.iter().fold(route.clone(), |path, (name, to)| path.replace(name, to));
            let body = text(&(path + query));
            assert!(!leaks(&body), "{route}{query}: {body}");
            masked += usize::from(body.contains("[redacted]"));
        }
    }
    assert!(masked > 40, "{masked}");
    assert!(text("/api/sessions/run/turns?mask=false").contains(BODY));

    assert!(!leaks(&text("/api/audit?mask=false")) && !leaks(&text("/api/secrets?mask=false")));

    let events = served.follow("/api/sessions/run/stream", &[]).take(9);
    let events = String::from_iter(events.map(|(_, event)| event.to_string()));
    assert!(events.contains("[redacted]") && !leaks(&events));
}

#[test]
fn a_route_takes_no_prefix_of_an_id() {
    let served = Served::new();
    served.append("user-10", json!([{"type": "turn_started", "prompt": "Hello"}]));
    for path in [
        "sessions/user-1",
        "sessions/user-1/turns",
        "commands?session=user-1",
        "verify?session=user-1",
    ] {
        assert_eq!(served.call(&format!("/api/{path}"), &[], "").0, 404, "{path}");
    }
}
