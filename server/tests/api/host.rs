//! The host protocol over HTTP.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::{Served, TOKEN, outcome};

struct Connection(BufReader<TcpStream>);

impl Connection {
    fn to(served: &Served) -> Self {
        let mut stream = TcpStream::connect(&served.address).unwrap();
        let head = format!(
            "Host: localhost\r\nAuthorization: Bearer {TOKEN}\r\nConnection: Upgrade\r\nUpgrade: turnseal-rpc"
        );
        write!(stream, "GET /api/host HTTP/1.1\r\n{head}\r\n\r\n").unwrap();
        let mut stream = BufReader::new(stream);
        let head = Vec::from_iter(
            (&mut stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()),
        );
        assert!(head[0].contains(" 101 "), "{head:?}");
        Self(stream)
    }

    fn send(&mut self, id: u64, method: &str, params: Value) {
        let line = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
            .to_string()
            + "\n";
        self.0.get_mut().write_all(line.as_bytes()).unwrap();
    }

    fn answer(&mut self) -> Value {
        serde_json::from_str(&(&mut self.0).lines().next().unwrap().unwrap()).unwrap()
    }

    fn call(&mut self, method: &str, params: Value) -> Result<Value, String> {
        self.send(0, method, params);
        outcome(self.answer())
    }
}

#[test]
fn a_lock_is_freed_with_its_connection_and_what_it_recorded_stays() {
    let served = Served::new();
    let (mut first, mut second) = (Connection::to(&served), Connection::to(&served));
    let writer = first.call("lock", json!({"session": "s"})).unwrap()["writer"].take();
    first.send(1, "begin", json!({"writer": writer, "prompt": "Go"}));
    for number in 0..100 {
        first.send(2, "record", json!({"writer": writer, "events": [{"type": "text_delta", "text": format!("{number} ")}]}));
    }
    (0..101).for_each(|_| drop(outcome(first.answer()).unwrap()));
    assert_eq!(second.call("lock", json!({"session": "s"})).unwrap()["writer"], Value::Null);
    assert_eq!(second.call("unlock", json!({"writer": writer})), Err("invalid".into()));
    drop(first);
    let locked = second.call("lock", json!({"session": "s", "wait_ms": 60_000})).unwrap();
    assert_eq!(
        locked["interrupted"]["items"][1]["text"],
        String::from_iter((0..100).map(|number| format!("{number} ")))
    );
}

#[test]
fn a_wait_holds_up_no_call_and_can_be_ended() {
    let served = Served::new();
    let mut connection = Connection::to(&served);
    connection.send(1, "events", json!({"session": "s", "types": ["title"], "wait_ms": 600_000}));
    connection.call("queue", json!({"session": "s", "prompt": "Go"})).unwrap();
    connection.send(2, "$/cancelRequest", json!({"id": 1}));
    let answer = connection.answer();
    assert_eq!((&answer["id"], &answer["result"]["entries"]), (&json!(1), &json!([])));
}

#[test]
fn an_expired_or_abandoned_request_is_approved_by_no_route() {
    let served = Served::new();
    let mut host = Connection::to(&served);
    let writer = host.call("lock", json!({"session": "s"})).unwrap()["writer"].take();
    let turn =
        host.call("begin", json!({"writer": writer, "prompt": "Go"})).unwrap()["turn"]["id"].take();
    let refuses = |id: &str| {
        let update =
            json!({"type": "item_updated", "turn": turn, "id": id, "decision": "approved"});
        let whole = json!({"type": "item", "id": id, "kind": "approval", "decision": "approved"});
        for events in
            [json!([update]), json!([update, {"type": "text_delta", "text": "."}]), json!([whole])]
        {
            let (status, answer) = served.call("/api/sessions/s/events", &[], &events.to_string());
            assert_eq!((status, &answer["code"]), (409, &json!("not_pending")));
            assert_eq!(
                served.rpc("append", json!({"session": "s", "events": events})),
                Err("not_pending".into())
            );
        }
        let decision = json!({"session": "s", "request": id, "decision": "approved", "by": "web"});
        assert_eq!(served.rpc("decide", decision), Err("not_pending".into()));
    };
    for (id, expires_at) in [("old", json!("2020-01-01T00:00:00Z")), ("new", Value::Null)] {
        host.call("request", json!({"writer": writer, "item": {"id": id, "kind": "approval", "expires_at": expires_at}})).unwrap();
    }
    refuses("old");
    host.call("unlock", json!({"writer": writer})).unwrap();
    refuses("new");
}

#[test]
fn halves_of_a_character_are_joined_across_requests_and_their_retries() {
    let served = Served::new();
    for (key, text) in [("a", r"a\ud83c"), ("b", r"\udf0a"), ("b", r"\udf0a")] {
        let body = format!(r#"[{{"type":"text_delta","text":"{text}"}}]"#);
        assert_eq!(
            served.call("/api/sessions/s/events", &[("Idempotency-Key", key)], &body).0,
            200
        );
    }
    assert_eq!(
        served.rpc("page", json!({"session": "s"})).unwrap()["turns"][0]["items"][0]["text"],
        "a🌊"
    );
}

#[test]
fn a_server_for_other_machines_runs_no_program() {
    let served = Served::behind(Some("https://turnseal.example.com"));
    let mut host = Connection::to(&served);
    let writer = host.call("lock", json!({"session": "s"})).unwrap()["writer"].take();
    let folder = served.folder.path().join("box");
    assert_eq!(
        host.call("tear_down", json!({"writer": writer, "folder": folder})),
        Err("forbidden".into())
    );
    assert!(!folder.exists());
}

#[test]
fn every_method_is_in_the_reference() {
    let reference = std::fs::read_to_string("../docs/reference/host-protocol.md").unwrap();
    for name in turnseal_server::host_schema()["methods"].as_object().unwrap().keys() {
        assert!(reference.contains(&format!("`{name}`")), "{name}");
    }
}
