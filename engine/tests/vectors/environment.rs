//! Paths, layout, markers and environment state.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use turnseal::environment::*;
use turnseal::testkit::entries;
use turnseal::{
    EnvironmentState, Event, LastSignal, MarkerOutcome, MarkerTarget, Projection, Timestamp,
};
use turnseal_core::environment::{checkout_under, contained, directory_name, sanitise};
use turnseal_core::js::digest;

use crate::{list, owned, read_files, replace_calls, text, write_files};

fn texts(value: &Value) -> Vec<&str> {
    list(value).iter().map(text).collect()
}

pub(crate) fn paths(input: &Value) -> Value {
    match text(&input["op"]) {
        "directoryName" => json!(directory_name(text(&input["slug"]))),
        "sanitize" => json!(sanitise(text(&input["segment"]))),
        "under" => json!(checkout_under(text(&input["parent"]), text(&input["slug"]))),
        _ => contained(text(&input["root"]), &texts(&input["segments"]))
            .map_or(json!({"error": "outside-root"}), Value::from),
    }
}

/// A sandbox that only answers `pwd`.
struct Probed(Value, AtomicUsize);

#[async_trait::async_trait]
impl Sandbox for Probed {
    fn working_directory(&self) -> Option<&str> {
        self.0["workingDirectory"].as_str()
    }

    fn is_local(&self) -> bool {
        self.0["provider"] == "local"
    }

    async fn run(&self, argv: &[&str], _: Option<&str>) -> io::Result<Ran> {
        assert_eq!(argv, ["pwd"]);
        self.1.fetch_add(1, Ordering::Relaxed);
        let exit_code = self.0["pwd"]["exitCode"].as_i64().map(|code| code as i32);
        Ok(Ran {
            exit_code,
            stdout: text(&self.0["pwd"]["stdout"]).to_owned(),
            stderr: String::new(),
        })
    }

    async fn real_path(&self, _: &str) -> io::Result<Option<String>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    async fn read(&self, _: &str) -> io::Result<String> {
        Err(io::ErrorKind::Unsupported.into())
    }

    async fn write(&self, _: &str, _: &str) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    async fn remove(&self, _: &str) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

pub(crate) async fn layout(input: &Value) -> Value {
    let own = text(&input["ownRepo"]);
    if input["op"] == "layout" {
        let layout = input["workdir"]
            .as_str()
            .map(|workdir| Layout::new(workdir, own, &texts(&input["repos"])).unwrap());
        let checkout = |c: &Checkout| json!({"slug": c.slug, "dir": c.dir, "prefix": c.prefix});
        return json!(layout.map(|layout| json!({"root": layout.root, "repos": layout.checkouts.iter().map(checkout).collect::<Vec<_>>()})));
    }
    let (sandbox, mut workdir, mut dirs) =
        (Probed(input.clone(), 0.into()), Workdir::new(own), Vec::new());
    for slug in texts(&input["ask"]) {
        dirs.push(
            workdir
                .resolve(&sandbox, slug)
                .await
                .map_or(json!({"error": "probe-failed"}), Value::from),
        );
    }
    json!({"dirs": dirs, "probes": sandbox.1.into_inner(), "remembered": workdir.known()})
}

fn failed_memory(steps: &[Value]) -> Value {
    let mut logs = HashMap::<&str, Vec<Event>>::new();
    let each = steps.iter().map(|step| {
        let (log, command) = (logs.entry(text(&step[1])).or_default(), text(&step[2]).to_owned());
        match text(&step[0]) {
            "record" => log.push(Event::SetupMarker {
                target: MarkerTarget::Workspace,
                command,
                outcome: MarkerOutcome::Failed,
            }),
            "evict" => log.push(Event::EnvironmentCleared),
            _ => {
                return json!(
                    EnvironmentState::fold(&entries(log.clone()))
                        .has_failed(&MarkerTarget::Workspace, &command)
                );
            }
        }
        Value::Null
    });
    each.collect()
}

pub(crate) async fn markers(input: &Value) -> Value {
    if input["op"] == "failedMemory" {
        return failed_memory(list(&input["steps"]));
    }
    let (root, single) = (tempfile::tempdir().unwrap(), input["op"] == "single");
    texts(&input["dirs"])
        .iter()
        .for_each(|dir| std::fs::create_dir_all(root.path().join(dir)).unwrap());
    write_files(root.path(), &input["files"], |content| replace_calls(content, "digest", digest));
    let given = if single { std::slice::from_ref(input) } else { list(&input["repos"]) };
    let spec =
        |repo: &Value| json!({"slug": repo["slug"], "url": "", "setup": repo["setupCommand"]});
    let (specs, setup) =
        (Value::from_iter(given.iter().map(spec)), &input["workspaceSetupCommand"]);
    let workspace = json!({"repositories": specs, "setup": setup, "single": single});
    let workspace: Workspace = serde_json::from_value(workspace).unwrap();
    let sandbox = Local::new(root.path()).unwrap();
    let markers = Markers::new(&sandbox, sandbox.working_directory().unwrap(), &workspace);

    let shown = |gates: Gates| {
        if single {
            json!(gates.repositories[0])
        } else {
            json!({"repos": gates.repositories, "workspace": gates.workspace})
        }
    };
    let before = shown(markers.gates().await);
    for mark in list(&input["mark"]).iter().chain((input["mark"] == true).then_some(&json!(0))) {
        let repository = mark.as_u64().map(|at| workspace.repositories[at as usize].slug.clone());
        markers.mark(&repository.map_or(MarkerTarget::Workspace, MarkerTarget::Repository)).await;
    }
    let earlier = input["files"]
        .as_object()
        .unwrap()
        .values()
        .filter_map(|content| text(content).strip_prefix("digest(")?.split(')').next());
    let commands: Vec<&str> = workspace
        .repositories
        .iter()
        .flat_map(|spec| &spec.setup)
        .chain(&workspace.setup)
        .map(String::as_str)
        .chain(earlier)
        .collect();
    let named = |content: String| {
        commands.iter().fold(content, |content, command| {
            content.replace(&digest(command), &format!("digest({command})"))
        })
    };
    json!({"before": before, "after": shown(markers.gates().await), "files": read_files(root.path(), named)})
}

pub(crate) fn targets(input: &Value) -> Value {
    let link = |given: &Value| Link {
        id: text(&given["id"]).to_owned(),
        position: given["position"].as_i64().unwrap(),
        created_at: Timestamp::from_millis(given["createdAt"].as_i64().unwrap()),
        in_environment: given["inEnvironment"] == true,
        integration: list(&input["connections"])
            .iter()
            .find(|c| c["id"] == given["connectionId"])
            .and_then(|c| owned(&c["integrationId"])),
        slug: owned(&given["slug"]),
    };
    let links: Vec<Link> = list(&input["links"]).iter().map(link).collect();
    let own = links.iter().find(|link| input["ownLinkId"] == link.id);
    let targets = Targets::new(
        text(&input["integrationId"]),
        if input["hasProject"] == true { &links } else { &[] },
        own,
    );
    json!({
        "ids": targets.links.iter().map(|link| &link.id).collect::<Vec<_>>(),
        "skipped": targets.skipped.iter().map(|(id, lacks)| json!({"id": id, "reason": format!("{lacks:?}").to_lowercase()})).collect::<Vec<_>>(),
        "found": texts(&input["find"]).iter().map(|slug| targets.find(slug).map(|link| &link.id)).collect::<Vec<_>>(),
    })
}

fn event(step: &Value) -> Event {
    let mut event = match text(&step["op"]) {
        "record" => {
            json!({"type": "environment_recorded", "environment": step["state"], "teardown": list(&step["teardown"])})
        }
        "patch" => json!({"type": "environment_patched", "slug": step["slug"]}),
        "note" => json!({"type": "environment_noted", "note": step["note"]}),
        _ => json!({"type": "environment_cleared"}),
    };
    event.as_object_mut().unwrap().extend(step["patch"].as_object().cloned().unwrap_or_default());
    let names = [
        ("workingDirectory", "working_directory"),
        ("defaultBranch", "default_branch"),
        ("setupStatus", "setup_status"),
        ("changeRequestUrl", "change_request_url"),
    ];
    Event::parse(
        &names.iter().fold(event.to_string(), |json, (theirs, ours)| json.replace(theirs, ours)),
    )
    .unwrap()
}

pub(crate) fn state(input: &Value) -> Value {
    let (state, previous) = (
        EnvironmentState::fold(&entries(list(&input["steps"]).iter().map(event))),
        &input["previous"],
    );
    let key = previous["snapshotKey"]
        .as_str()
        .map(|snapshot| previous["trackedKey"].as_str().unwrap_or(snapshot));
    let signal = state.signal(key.map(|cache_key| LastSignal { cache_key, in_window: previous["inWindow"] == true })).map(|signal| {
        let mut lines: Vec<&str> = signal.text.split('\n').collect();
        lines[0] = if signal.repositories == 1 { "<HEADING_ONE>" } else { "<HEADING_MANY>" };
        if signal.repositories != 1 {
            lines[1 + signal.repositories.max(1)] = "<ADVICE>";
        }
        let attributes = json!({"workingDirectory": signal.working_directory, "repositories": signal.repositories});
        json!({"cacheKey": signal.cache_key, "attributes": attributes, "text": lines.join("\n")})
    });
    let hashed = state.signal(None).map(|signal| signal.value["environment"].to_string());
    json!({"stateJson": hashed, "teardown": state.teardown(), "signal": signal})
}
