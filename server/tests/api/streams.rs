//! Server-sent events.

use serde_json::json;
use turnseal::Event;

use crate::support::{Served, turn};

#[test]
fn followers_get_each_event_once_and_in_order_whoever_appends() {
    let served = Served::new();
    served.append("s", json!([{"type": "text_delta", "text": "0"}]));
    let followers = [(); 20].map(|()| served.follow("/api/sessions/s/stream", &[]));
    let (other, id) = (served.recorder(), "s".parse().unwrap());
    for number in 1..60 {
        let event = Event::text(number.to_string());
        match number % 2 {
            0 => served.append("s", json!([event])),
            _ => drop(served.runtime.block_on(other.append(&id, &[event])).unwrap()),
        }
    }
    let expected: Vec<_> = (0..60).map(|number| json!(number.to_string())).collect();
    for follower in followers {
        assert_eq!(
            Vec::from_iter(follower.take(60).map(|(_, row)| row["event"]["text"].clone())),
            expected
        );
    }
}

#[test]
fn a_stream_resumes_after_any_event_also_within_a_record() {
    let served = Served::new();
    let (file, line) = (served.folder.path().join("a.jsonl"), |role: &str, n: u32| {
        let message = json!({"id": format!("m{n}"), "content": [{"type": "text", "text": "Hi"}], "usage": {"input_tokens": 1}});
        json!({"type": role, "sessionId": "native", "uuid": n.to_string(), "timestamp": "2026-01-01T00:00:00Z", "message": message})
    });
    std::fs::write(
        &file,
        format!("{}\n{}\n{}\n", line("user", 1), line("assistant", 2), line("user", 3)),
    )
    .unwrap();
    served.runtime.block_on(served.recorder().import(&[file], Default::default())).unwrap();

    let all: Vec<_> = served
        .follow("/api/sessions/native/stream", &[])
        .take_while(|(_, row)| row["seq"] != 3)
        .collect();
    assert!(all.iter().any(|(id, _)| id.ends_with(".1")));
    for pair in all.windows(2) {
        let mut resumed =
            served.follow("/api/sessions/native/stream", &[("Last-Event-ID", &pair[0].0)]);
        assert_eq!(resumed.next().as_ref(), Some(&pair[1]));
    }
    assert_eq!(served.call("/api/sessions/native/stream", &[("Last-Event-ID", "x")], "").0, 400);
}

#[test]
fn news_of_a_new_session_follows_the_reset() {
    let served = Served::new();
    let mut changes = served.follow("/api/changes", &[]).map(|(_, data)| data);
    assert_eq!(changes.next(), Some(json!({})));
    served.append("new", turn("Go"));
    assert!(changes.any(|change| change == json!({"session": "new", "records": 5})));
}
