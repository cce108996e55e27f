//! Roles, pushes through the server, and what those who run it rely on.

use std::collections::BTreeSet;
use std::io::{Read, Write};

use serde_json::Value;
use turnseal::team::{Peer, Remote, Role};
use turnseal::{Error, Event, KeyFolder, Recorder};
use turnseal_server::{Access, Server, Settings};

use crate::support::{Served, TOKEN, turn};

/// Every route, with who besides admin may use it: p for push, r for read and u for usage.
const ROUTES: [(&str, &str); 44] = [
    ("GET /api/activity", "r"),
    ("GET /api/audit", "r"),
    ("GET /api/blame", "r"),
    ("GET /api/changes", "r"),
    ("GET /api/commands", "r"),
    ("GET /api/erasures", "r"),
    ("POST /api/erasures", ""),
    ("GET /api/erasures/{erasure}", ""),
    ("GET /api/me", "pru"),
    ("GET /api/review", "r"),
    ("POST /api/sessions/{session}/decisions", ""),
    ("GET /api/facets", "r"),
    ("GET /api/failures", "r"),
    ("GET /api/files", "r"),
    ("GET /api/host", ""),
    ("POST /api/host", ""),
    ("GET /api/kv", ""),
    ("GET /api/openapi.json", "pru"),
    ("GET /api/origins", "r"),
    ("GET /api/paths", "r"),
    ("GET /api/responses", "r"),
    ("GET /api/search", "r"),
    ("GET /api/secrets", "r"),
    ("GET /api/sessions", "r"),
    ("GET /api/sessions/{session}", "r"),
    ("GET /api/sessions/{session}/diff", "r"),
    ("GET /api/sessions/{session}/environment", "r"),
    ("GET /api/sessions/{session}/events", "r"),
    ("GET /api/sessions/{session}/export", "r"),
    ("GET /api/sessions/{session}/records/{seq}", "r"),
    ("GET /api/sessions/{session}/scenes", "r"),
    ("GET /api/sessions/{session}/scenes/{turn}/items/{item}", "r"),
    ("GET /api/sessions/{session}/stream", "r"),
    ("GET /api/sessions/{session}/timeline", "r"),
    ("GET /api/sessions/{session}/turns", "r"),
    ("GET /api/sync/inventory", "pr"),
    ("GET /api/usage", "ru"),
    ("GET /api/verify", "r"),
    ("GET /healthz", "pru-"),
    ("GET /metrics", "ru"),
    ("POST /api/sessions/{session}/events", ""),
    ("POST /api/sync/fetch", "r"),
    ("POST /api/sync/parcels", "p"),
    ("POST /api/sync/witness", "p"),
];

impl Served {
    fn token(&self, name: &str, role: Role) -> String {
        self.runtime.block_on(self.recorder().team().create_token(name, role)).unwrap().1
    }

    fn ask(&self, token: &str, path: &str, body: &str) -> ureq::http::Response<ureq::Body> {
        self.send(path, &[("Authorization", &format!("Bearer {token}"))], body)
    }

    fn remote(&self, token: &str) -> Remote {
        Remote::new(&format!("http://{}", self.address), token).unwrap()
    }

    fn laptop(&self, prompt: &str) -> Recorder {
        let laptop = Recorder::in_memory()
            .unwrap()
            .with_keys(KeyFolder::new(self.folder.path().join("keys")));
        self.runtime
            .block_on(laptop.append(&prompt.parse().unwrap(), &[Event::prompt(prompt)]))
            .unwrap();
        laptop
    }
}

#[test]
fn every_route_answers_its_roles_and_no_other() {
    let document = turnseal_server::openapi();
    let described = document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods
            .as_object()
            .unwrap()
            .keys()
            .map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    assert_eq!(
        BTreeSet::from_iter(described),
        ROUTES.iter().map(|(route, _)| route.to_string()).collect()
    );

    let served = Served::new();
    served.append("s", turn("hello"));
    let revoked = served.token("gone", Role::Admin);
    served.runtime.block_on(served.recorder().team().revoke_tokens("gone")).unwrap();
    let roles = [("p", Role::Push), ("r", Role::Read), ("u", Role::Usage), ("", Role::Admin)];
    let callers = roles.map(|(mark, role)| (mark, served.token("someone", role), 403));
    let strangers = [String::new(), revoked, format!("turnseal_{}", "0".repeat(64))]
        .map(|token| ("-", token, 401));
    for (route, allowed) in ROUTES {
        let (method, path) = route.split_once(' ').unwrap();
        let path = ["{seq}", "{turn}", "{item}", "{erasure}"]
            .iter()
            .fold(path.replace("{session}", "s"), |path, part| path.replace(part, "0"));
        let path = path.replace("inventory", &format!("inventory?origin={}", "1".repeat(32)));
        for (mark, token, refusal) in callers.iter().chain(&strangers) {
            let status = served
                .ask(token, &path, if method == "POST" { "{}" } else { "" })
                .status()
                .as_u16();
            let expected = if allowed.contains(mark) { &[200, 400][..] } else { &[*refusal] };
            assert!(expected.contains(&status), "{route} as `{mark}`: {status}");
        }
    }
}

#[test]
fn the_role_usage_learns_no_text() {
    let served = Served::new();
    served.append("s", turn("confidential"));
    let token = served.token("finance", Role::Usage);
    let text =
        |token| served.ask(token, "/api/usage?by=session", "").body_mut().read_to_string().unwrap();
    assert!(text(TOKEN).contains("confidential") && !text(&token).contains("confidential"));
    assert_eq!(serde_json::from_str::<Value>(&text(&token)).unwrap()["rows"][0]["input"], 1000);
    for filter in ["path=x", "branch=x", "session=s"] {
        assert_eq!(served.ask(&token, &format!("/api/usage?{filter}"), "").status(), 403);
    }
}

#[test]
fn a_push_token_reaches_its_own_origins_alone() {
    let served = Served::new();
    let [first, renewed, other] =
        ["one", "one", "other"].map(|name| served.remote(&served.token(name, Role::Push)));
    let (laptop, runner, reader) =
        (served.laptop("a"), served.laptop("b"), served.remote(&served.token("r", Role::Read)));
    served.runtime.block_on(async {
        assert_eq!(laptop.push(&first, &[], false).await.unwrap().sessions, 1);
        assert_eq!(runner.push(&first, &[], false).await.unwrap().sessions, 1);
        laptop.append(&"a".parse().unwrap(), &[Event::text("more")]).await.unwrap();
        for refused in [
            laptop.push(&other, &[], false).await,
            laptop.push(&reader, &[], false).await,
            laptop.pull(&first).await,
        ] {
            assert!(matches!(refused, Err(Error::Remote { status: Some(403), .. })), "{refused:?}");
        }
        assert_eq!(laptop.push(&renewed, &[], false).await.unwrap().records, 1);
        let origin = laptop.inventory(None).await.unwrap().store;
        served.recorder().team().give_origin(origin, "other").await.unwrap();
        assert!(
            laptop.push(&other, &[], false).await.is_ok()
                && laptop.push(&first, &[], false).await.is_err()
        );
        served.recorder().team().give_origin(origin, "one").await.unwrap();
        assert_eq!(runner.pull(&reader).await.unwrap().records, 2);
    });
    assert_eq!(served.get("/api/origins")["origins"][0]["owner"], "one");
    let own = served.get("/api/sync/inventory")["store"].clone();
    let tokens =
        serde_json::json!({"wants": [{"log": {"origin": own, "name": "/tokens"}, "from": 0}]});
    assert_eq!(served.call("/api/sync/fetch", &[], &tokens.to_string()).0, 404);
    let metrics = served.ask(TOKEN, "/metrics", "").body_mut().read_to_string().unwrap();
    assert!(metrics.contains("turnseal_pushed_records_total 3\n"), "{metrics}");
    assert!(
        metrics.contains("turnseal_requests_total{route=\"parcels\",status=\"200\"} 3\n"),
        "{metrics}"
    );
}

#[test]
fn a_stream_ends_when_its_token_is_revoked() {
    let served = Served::new();
    let mut stream = served.ask(&served.token("reader", Role::Read), "/api/changes", "");
    served.runtime.block_on(served.recorder().team().revoke_tokens("reader")).unwrap();
    assert!(stream.body_mut().read_to_string().unwrap().starts_with("event: reset"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_that_stops_finishes_what_has_begun() {
    let (recorder, mut access) =
        (Recorder::in_memory().unwrap(), Access::new("127.0.0.1:0".parse().unwrap()));
    access.token = Some(TOKEN.into());
    let server =
        Server::bind(recorder.clone(), Settings::builtin().unwrap(), access).await.unwrap();
    let (address, (stop, stopped)) = (server.address(), tokio::sync::oneshot::channel::<()>());
    let running = tokio::spawn(server.run_until(async { drop(stopped.await) }));
    let begin = |line: &str, headers: &str| {
        let mut socket = std::net::TcpStream::connect(address).unwrap();
        write!(socket, "{line}?token={TOKEN} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n")
            .unwrap();
        socket.read_exact(&mut [0; 12]).unwrap();
        socket
    };
    let body = turn("hello").to_string();
    let mut stream = begin("GET /api/changes", "");
    let mut append = begin(
        "POST /api/sessions/s/events",
        &format!("Content-Length: {}\r\nExpect: 100-continue\r\n", body.len()),
    );

    drop(stop);
    stream.read_to_end(&mut Vec::new()).unwrap();
    assert!(std::net::TcpStream::connect(address).is_err());
    append.write_all(body.as_bytes()).unwrap();
    assert!(std::io::read_to_string(append).unwrap().contains("200 OK"));
    running.await.unwrap();
    assert_eq!(recorder.next_seq(&"s".parse().unwrap()).await.unwrap(), 5);
}
