use serde_json::json;

use super::*;
use crate::{Event, Record, Timestamp};

/// Dense values of more than `nodes` nodes.
fn shapes(nodes: usize) -> Vec<String> {
    let list = |item: &str, count: usize| format!("[{}]", vec![item; count].join(","));
    let keys = Vec::from_iter((0..nodes / 2).map(|key| format!("\"k{key}\": 0")));
    let tree = (0..nodes.ilog2()).fold("0".to_owned(), |tree, _| list(&tree, 2));
    let mut shapes = Vec::from(["0", "[]", "{}", r#""\"]é""#].map(|item| list(item, nodes)));
    shapes.extend([list(&list("0", 500), nodes / 500), format!("{{{}}}", keys.join(" , "))]);
    shapes.extend([format!("[{tree},0]"), "[".repeat(nodes + 1) + &"]".repeat(nodes + 1)]);
    shapes
}

fn nodes(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(nodes).sum(),
        Value::Object(fields) => fields.values().map(|value| 1 + nodes(value)).sum(),
        _ => 0,
    }
}

/// `value` with the text in it read back.
fn restored(value: Value) -> Value {
    match value {
        Value::String(text) if text.starts_with(['[', '{']) => serde_json::from_str(&text).unwrap(),
        Value::Array(items) => items.into_iter().map(restored).collect(),
        Value::Object(fields) => {
            let mut fields = Map::from_iter(fields.into_iter().map(|(k, v)| (k, restored(v))));
            if let Some(Value::Object(rest)) = fields.remove(REST_KEY) {
                fields.extend(rest);
            }
            fields.into()
        }
        other => other,
    }
}

#[test]
fn thinning_keeps_small_fields_and_loses_no_text() {
    for shape in shapes(9000) {
        let text = format!(r#" {{"a":1,"in":[{{"x":{shape},"b":[2],"y":{shape}}}],"c":"3"}} "#);
        let text = JsonText::new(text.as_bytes()).unwrap();
        let value = thin(text, 1000).to_value();
        assert!(nodes(&value) <= 1010, "{}", &shape[..20]);
        assert_eq!(json!([value["a"], value["in"][0]["b"], value["c"]]), json!([1, [2], "3"]));
        if let Ok(whole) = serde_json::from_str::<Value>(text.as_str()) {
            assert!(restored(value) == whole, "{}", &shape[..20]);
            let expected = whole.to_string();
            assert!(serde_json::to_string(&text).unwrap() == expected);
            assert!(has_more_nodes(text.as_str().as_bytes(), nodes(&whole) - 1));
            assert!(!has_more_nodes(text.as_str().as_bytes(), nodes(&whole)));
        } else {
            assert!(serde_json::to_string(&text).is_err());
        }
    }
}

#[test]
fn an_event_is_whole_up_to_its_limit_and_then_refused_or_read_as_text() {
    let list = |count: usize| format!("[{}0]", "0,".repeat(count - 1));
    let custom =
        |list: &str| format!(r#"{{"type":"custom","name":"x","data":{{"n":{list},"m":1}}}}"#);
    let stored = |json: String| Record {
        payload: json.into(),
        ..Record::event(Timestamp::default(), &Event::text(""))
    };
    let most = EVENT_NODES_MAX - 11;
    let whole = stored(custom(&list(most)));
    let Event::Custom { data, .. } = whole.to_event().unwrap() else { panic!() };
    assert!(!whole.is_too_dense() && data["n"].as_array().unwrap().len() == most);

    let dense = list(most + 1);
    assert!(Event::parse(&custom(&dense)).unwrap_err().to_string().contains("at most 1000000"));
    let expected = Event::Custom { name: "x".into(), data: json!({"n": dense, "m": 1}) };
    let thinned = stored(custom(&dense));
    assert!(thinned.is_too_dense() && thinned.to_event().unwrap() == expected);
}
