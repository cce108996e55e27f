//! Appending over HTTP.

use serde_json::json;

use crate::support::{Served, turn};

const EVENTS: &str = "/api/sessions/s/events";

#[test]
fn of_racing_appends_that_expect_one_number_one_is_written() {
    let (served, body) = (Served::new(), turn("Go").to_string());
    let append = || served.call(&format!("{EVENTS}?expected_seq=0"), &[], &body);
    let mut answers = std::thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(append)).map(|t| t.join().unwrap())
    });
    answers.sort_by_key(|(status, _)| *status);
    assert_eq!(
        answers[0],
        (200, json!({"session": "s", "first_seq": 0, "next_seq": 5, "replayed": false}))
    );
    assert!(answers[1..].iter().all(|(status, error)| *status == 409 && error["next_seq"] == 5));
    assert_eq!(served.get("/api/sessions/s")["summary"]["records"], 5);
}

#[test]
fn a_retry_with_its_key_writes_nothing_though_the_log_has_moved_on() {
    let served = Served::new();
    let append = || {
        served.call(
            &format!("{EVENTS}?expected_seq=0"),
            &[("Idempotency-Key", "a")],
            &turn("Go").to_string(),
        )
    };
    assert_eq!(append().1["replayed"], false);
    served.append("s", json!([{"type": "turn_started"}]));
    assert_eq!(
        append(),
        (200, json!({"session": "s", "first_seq": 0, "next_seq": 5, "replayed": true}))
    );
    let (status, error) =
        served.call(EVENTS, &[("Idempotency-Key", "a")], &turn("Other").to_string());
    assert_eq!((status, &error["code"]), (409, &json!("key_reused")));
    let summary = served.get("/api/sessions/s")["summary"].clone();
    assert_eq!((&summary["records"], &summary["status"]), (&json!(6), &json!("running")));
}

#[test]
fn a_bad_event_is_named_and_none_of_its_batch_is_written() {
    let served = Served::new();
    for (body, status, cause) in [
        (
            r#"[{"type":"turn_started"},{"type":"text_delta","txt":""}]"#,
            400,
            "event 2: missing field `text`",
        ),
        (r#"[{"type":"turn_started","promt":"x"}]"#, 400, "event 1: unknown field `promt`"),
        (r#"{"type":"turn_started"}"#, 400, "no JSON list"),
        (r#"[{"type":"session_closed"},{"type":"turn_started"}]"#, 400, "no event can follow"),
        (&" ".repeat((16 << 20) + 1), 413, "16 MiB"),
    ] {
        let (answered, error) = served.call(EVENTS, &[], body);
        assert!(
            answered == status && error["message"].as_str().unwrap().contains(cause),
            "{error}"
        );
    }
    assert_eq!(served.get("/api/sessions")["total"], 0);
}

#[test]
fn an_open_turn_runs_until_it_ends_and_a_closed_session_takes_nothing() {
    let served = Served::new();
    let status = || served.get("/api/sessions/s")["summary"]["status"].clone();
    served.append("s", json!([{"type": "turn_started", "prompt": "Go"}]));
    served.append("s", json!([]));
    assert_eq!(status(), "running");
    served.append("s", json!([{"type": "turn_ended"}]));
    assert_eq!(status(), "completed");
    served.append("s", json!([{"type": "session_closed"}]));
    let (status, error) = served.call(EVENTS, &[], &turn("More").to_string());
    assert_eq!((status, &error["code"]), (409, &json!("closed")));
}
