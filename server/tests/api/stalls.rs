//! Clients that stop reading or come in crowds, a store that takes no writes, and a silent server.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;
use turnseal::store::Patience;
use turnseal::team::{Peer, Remote};

use crate::support::{Served, TOKEN, turn};

const EXPORT: &str = "/api/sessions/native/export?format=native";

/// Sends a request, and reads nothing.
fn ask(served: &Served, path: &str) -> TcpStream {
    let mut stream = TcpStream::connect(&served.address).unwrap();
    let head = format!("Host: localhost\r\nAuthorization: Bearer {TOKEN}\r\nConnection: close");
    stream.write_all(format!("GET {path} HTTP/1.1\r\n{head}\r\n\r\n").as_bytes()).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream
}

fn status(mut stream: &TcpStream) -> u16 {
    let mut start = [0; 12];
    stream.read_exact(&mut start).unwrap();
    str::from_utf8(&start[9..]).unwrap().parse().unwrap()
}

fn until(mut is_so: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Imports a file that is larger than a socket's buffers, and returns it.
fn import_large(served: &Served) -> String {
    let line = |uuid: u32| {
        let message = json!({"content": format!("{uuid}")});
        let line = json!({"type": "user", "sessionId": "native", "uuid": uuid.to_string(),
            "timestamp": "2026-01-01T00:00:00Z", "message": message});
        format!("{line}{}\n", " ".repeat(100_000))
    };
    let (file, text) =
        (served.folder.path().join("a.jsonl"), String::from_iter((0..160).map(line)));
    std::fs::write(&file, &text).unwrap();
    served.runtime.block_on(served.recorder().import(&[file], Default::default())).unwrap();
    text
}

#[test]
fn exports_that_are_not_read_hold_up_no_query_and_are_dropped() {
    let served = Served::new();
    let text = import_large(&served);
    served.patience.set_limit(Duration::from_secs(2));
    let stalled = [(); 18].map(|()| ask(&served, EXPORT));
    assert_eq!(served.get("/api/sessions")["total"], 1);
    assert_eq!(served.get("/healthz")["status"], "ok");
    // The last two begin only once others have been dropped.
    assert!(stalled.iter().all(|stream| status(stream) == 200));
    until(|| {
        let metrics = served.send(&format!("/metrics?token={TOKEN}"), &[], "").into_body();
        std::io::read_to_string(metrics.into_reader()).unwrap().contains("turnseal_connections 1\n")
    });
    for mut stream in stalled {
        let mut bytes = Vec::new();
        drop(stream.read_to_end(&mut bytes));
        assert!(bytes.len() < text.len() && !bytes.ends_with(b"\r\n0\r\n\r\n"));
    }
}

#[test]
fn a_slow_reader_gets_its_whole_export() {
    let served = Served::new();
    let text = import_large(&served);
    served.patience.set_limit(Duration::from_secs(2));
    let mut body =
        served.send(&format!("{EXPORT}&token={TOKEN}"), &[], "").into_body().into_reader();
    let mut bytes = Vec::new();
    for _ in 0..40 {
        body.by_ref().take(32 << 10).read_to_end(&mut bytes).unwrap();
        std::thread::sleep(Duration::from_millis(100));
    }
    body.read_to_end(&mut bytes).unwrap();
    assert!(bytes == text.as_bytes());
}

#[test]
fn streams_leave_room_for_requests_and_requests_for_health_checks() {
    let served = Served::new();
    let limits = std::fs::read_to_string("/proc/self/limits").unwrap_or_default();
    let files = limits.lines().find_map(|line| line.strip_prefix("Max open files"));
    if files.and_then(|line| line.split_whitespace().next()?.parse::<u32>().ok()) < Some(2048) {
        return eprintln!("skipped: this process may not open both ends of 640 connections");
    }
    let streams = (0..640).map(|_| ask(&served, "/api/changes"));
    let mut streams = Vec::from_iter(streams.filter(|stream| status(stream) == 200));
    assert_eq!(streams.len(), 512);
    served.append("s", turn("Go"));
    streams.pop();
    until(|| {
        let stream = ask(&served, "/api/changes");
        status(&stream) == 200 && {
            streams.push(stream);
            true
        }
    });

    // Each holds its connection with a body that never comes.
    let unfinished = || {
        let mut stream = TcpStream::connect(&served.address).unwrap();
        let head = "HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n";
        write!(stream, "POST /api/sessions/s/events?token={TOKEN} {head}").unwrap();
        stream
    };
    let _crowd = [(); 160].map(|()| unfinished());
    assert_eq!(status(&ask(&served, "/api/sessions")), 503);
    assert_eq!(status(&ask(&served, "/healthz")), 200);
}

#[test]
fn health_follows_whether_the_store_can_be_written() {
    let served = Served::new();
    let [store, away] = ["store", "away"].map(|name| served.folder.path().join(name));
    assert_eq!(served.call("/healthz", &[], "").0, 200);
    std::fs::rename(&store, &away).unwrap();
    assert_eq!(served.call("/healthz", &[], "").0, 503);
    std::fs::rename(&away, &store).unwrap();
    assert_eq!(served.call("/healthz", &[], "").0, 200);
}

/// Asks for the inventory of a mock server that answers each request as `answer` does. Returns the
/// error, and the waits that were announced.
fn inventory_from(answer: fn(&str, &TcpStream)) -> (Option<String>, Vec<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            std::thread::spawn(move || {
                let mut head = [0; 4096];
                let count = stream.read(&mut head).unwrap();
                answer(str::from_utf8(&head[..count]).unwrap(), &stream);
            });
        }
    });
    let (patience, told) = (Patience::default(), Arc::new(Mutex::new(Vec::new())));
    let listener = told.clone();
    patience.on_wait(move |what| listener.lock().unwrap().push(what.to_owned()));
    patience.set_limit(Duration::from_secs(3));
    let remote = Remote::new(&url, TOKEN).unwrap().with_patience(patience);
    let answered = tokio::runtime::Runtime::new().unwrap().block_on(remote.inventory(None));
    (answered.err().map(|error| error.to_string()), told.lock().unwrap().clone())
}

/// Sends an inventory in 50 pieces, with a pause after each.
fn send_inventory(mut stream: &TcpStream, pause: Duration) {
    let body = json!({"store": "0".repeat(32), "witnessed": 0, "logs": []}).to_string();
    write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 100\r\n\r\n").unwrap();
    for piece in format!("{body:100}").as_bytes().chunks(2) {
        stream.write_all(piece).unwrap();
        std::thread::sleep(pause);
    }
}

#[test]
fn a_client_gives_up_on_a_silent_server_and_says_so() {
    let (error, told) = inventory_from(|_, _| std::thread::sleep(Duration::from_secs(60)));
    assert!(error.unwrap().ends_with("the server did not answer for 3 s"));
    assert!(matches!(&told[..], [what] if what.starts_with("the server http://127.0.0.1:")));
}

#[test]
fn a_client_waits_for_a_server_that_is_at_work() {
    let answer = |head: &str, stream: &TcpStream| {
        std::thread::sleep(Duration::from_secs(if head.contains("/healthz") { 0 } else { 5 }));
        send_inventory(stream, Duration::ZERO);
    };
    assert_eq!(inventory_from(answer).0, None);
}

#[test]
fn a_client_waits_for_an_answer_that_trickles() {
    let answer = |head: &str, stream: &TcpStream| {
        if !head.contains("/healthz") {
            send_inventory(stream, Duration::from_millis(100));
        }
    };
    assert_eq!(inventory_from(answer).0, None);
}
