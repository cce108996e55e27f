//! A server on a scratch store, and a client for it.

use std::io::{BufRead, BufReader};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::runtime::Runtime;
use turnseal::Recorder;
use turnseal::store::Patience;
use turnseal_server::{Access, Server, Settings};
use ureq::http::{Request, Response};

pub(crate) const TOKEN: &str = "sixteen-or-more-characters";

pub(crate) struct Served {
    pub(crate) runtime: Runtime,
    pub(crate) folder: tempfile::TempDir,
    pub(crate) address: String,
    pub(crate) patience: Patience,
}

impl Served {
    pub(crate) fn new() -> Self {
        Self::behind(None)
    }

    pub(crate) fn behind(public_url: Option<&str>) -> Self {
        let (runtime, folder) = (Runtime::new().unwrap(), tempfile::tempdir().unwrap());
        let mut access = Access::new("127.0.0.1:0".parse().unwrap());
        (access.token, access.public_url) = (Some(TOKEN.into()), public_url.map(str::to_owned));
        let recorder = Recorder::open(folder.path().join("store")).unwrap();
        let recorder = recorder.with_keys(turnseal::KeyFolder::new(folder.path().join("keys")));
        let patience = recorder.team().patience().clone();
        let server =
            runtime.block_on(Server::bind(recorder, Settings::builtin().unwrap(), access)).unwrap();
        let address = server.address().to_string();
        runtime.spawn(server.run());
        Self { runtime, folder, address, patience }
    }

    /// Another handle on the store, as another process would have.
    pub(crate) fn recorder(&self) -> Recorder {
        Recorder::open(self.folder.path().join("store")).unwrap()
    }

    /// A request with nothing but these headers. With a body, it is a POST.
    pub(crate) fn send(
        &self,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Response<ureq::Body> {
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let agent = config.timeout_global(Some(Duration::from_secs(60))).build().new_agent();
        let request = Request::builder().uri(format!("http://{}{path}", self.address));
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        match body {
            "" => agent.run(request.body(()).unwrap()),
            _ => agent.run(request.method("POST").body(body).unwrap()),
        }
        .unwrap()
    }

    pub(crate) fn call(&self, path: &str, headers: &[(&str, &str)], body: &str) -> (u16, Value) {
        let bearer = format!("Bearer {TOKEN}");
        let mut response =
            self.send(path, &[headers, &[("Authorization", &bearer)]].concat(), body);
        (
            response.status().as_u16(),
            serde_json::from_reader(response.body_mut().as_reader()).unwrap(),
        )
    }

    pub(crate) fn get(&self, path: &str) -> Value {
        let (status, answer) = self.call(path, &[], "");
        assert_eq!(status, 200, "{path}: {answer}");
        answer
    }

    pub(crate) fn append(&self, session: &str, events: Value) {
        let (status, answer) =
            self.call(&format!("/api/sessions/{session}/events"), &[], &events.to_string());
        assert_eq!(status, 200, "{answer}");
    }

    /// One call of the host protocol: its result, or the kind of its error.
    pub(crate) fn rpc(&self, method: &str, params: Value) -> Result<Value, String> {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        outcome(self.call("/api/host", &[], &call.to_string()).1)
    }

    /// The id and the data of each server-sent event.
    pub(crate) fn follow(
        &self,
        path: &str,
        headers: &[(&str, &str)],
    ) -> impl Iterator<Item = (String, Value)> + use<> {
        let body = self.send(&format!("{path}?token={TOKEN}"), headers, "").into_body();
        let mut lines = BufReader::new(body.into_reader()).lines().map(Result::unwrap);
        std::iter::repeat_with(move || {
            let fields: Vec<_> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
            let field = |name| fields.iter().find_map(|line| line.strip_prefix(name));
            Some((
                field("id: ").unwrap_or("").to_owned(),
                serde_json::from_str(field("data: ")?).unwrap(),
            ))
        })
        .flatten()
    }
}

pub(crate) fn turn(prompt: &str) -> Value {
    json!([
        {"type": "turn_started", "prompt": prompt},
        {"type": "item", "id": "c", "kind": "command", "tool": "sh", "text": "git push -f", "output": "x".repeat(9000)},
        {"type": "text_delta", "text": "Done."},
        {"type": "usage", "model": "gpt-5", "input": 1000},
        {"type": "turn_ended"},
    ])
}

pub(crate) fn outcome(mut answer: Value) -> Result<Value, String> {
    match answer["error"]["data"]["kind"].as_str() {
        Some(kind) => Err(kind.to_owned()),
        None => Ok(answer["result"].take()),
    }
}
