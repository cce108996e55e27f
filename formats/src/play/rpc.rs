//! The JSON-RPC that ACP and Codex's app-server share.

use serde_json::{Value, json};

pub(super) const INVALID_PARAMS: i32 = -32602;
pub(super) const INTERNAL_ERROR: i32 = -32603;

pub(super) enum Incoming {
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    /// An error has a null result.
    Response {
        id: Value,
        result: Value,
    },
}

/// What a line is, or else the error to answer it with.
pub(super) fn read(message: Option<Value>) -> Result<Incoming, Value> {
    let invalid = |id: &Value| error(id, -32600, "Invalid request");
    let mut fields = match message {
        Some(Value::Object(fields)) => fields,
        Some(_) => return Err(invalid(&Value::Null)),
        None => return Err(error(&Value::Null, -32700, "Parse error")),
    };
    let is_response = fields.contains_key("result") || fields.contains_key("error");
    let [params, result] = ["params", "result"].map(|key| fields.remove(key).unwrap_or_default());
    match (fields.remove("id"), fields.remove("method")) {
        (Some(id), Some(Value::String(method))) => Ok(Incoming::Request { id, method, params }),
        (None, Some(Value::String(method))) => Ok(Incoming::Notification { method, params }),
        (Some(id), None) if is_response => Ok(Incoming::Response { id, result }),
        (id, _) => Err(invalid(&id.unwrap_or_default())),
    }
}

pub(super) fn reply(id: &Value, result: Value) -> Value {
    json!({"id": id, "result": result})
}

pub(super) fn error(id: &Value, code: i32, message: &str) -> Value {
    json!({"id": id, "error": {"code": code, "message": message}})
}

pub(super) fn no_such_method(id: &Value, method: &str) -> Value {
    error(id, -32601, &format!("Method not found: {method}"))
}

/// Numbers the agent's own requests, of which one at a time awaits its answer.
#[derive(Default)]
pub(super) struct Asker {
    sent: u64,
    open: Option<u64>,
}

impl Asker {
    pub(super) fn request(&mut self, method: &str, params: Value) -> Value {
        let id = *self.open.insert(self.sent);
        self.sent += 1;
        json!({"id": id, "method": method, "params": params})
    }

    /// Whether `id` is that of the open request, which is then answered.
    pub(super) fn settle(&mut self, id: &Value) -> bool {
        self.open.take_if(|open| id == open).is_some()
    }

    /// Gives up on the open request, so that a late answer is ignored.
    pub(super) fn abandon(&mut self) -> Option<u64> {
        self.open.take()
    }
}
