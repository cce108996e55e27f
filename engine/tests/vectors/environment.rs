//! Paths, layout, markers and environment state.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use turnseal::environment::{EnvironmentState, LastSignal, MarkerOutcome, MarkerTarget, *};
use turnseal::testkit::entries;
use turnseal::{Event, Projection, Recorder, Timestamp};
use turnseal_core::environment::{checkout_under, contained, directory_name, sanitise};

use crate::{list, read_files, text, write_files};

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

/// A sandbox in which no program runs: `pwd` gets the scripted answer, and all others succeed.
struct Scripted {
    script: Value,
    files: Local,
    probes: AtomicUsize,
    /// A dry run changes no file. Any other run finds no marker, so that its commands are due.
    is_dry_run: bool,
}

impl Scripted {
    fn new(script: Value, folder: &Path, is_dry_run: bool) -> Self {
        Self { script, files: Local::new(folder).unwrap(), probes: 0.into(), is_dry_run }
    }
}

#[async_trait::async_trait]
impl Sandbox for Scripted {
    fn working_directory(&self) -> Option<&str> {
        self.script["workingDirectory"].as_str()
    }

    fn is_local(&self) -> bool {
        self.script["provider"] == "local"
    }

    async fn run(&self, argv: &[&str], _: Option<&str>) -> io::Result<Ran> {
        if argv != ["pwd"] {
            return Ok(Ran { exit_code: Some(0), ..Ran::default() });
        }
        self.probes.fetch_add(1, Ordering::Relaxed);
        let answer = &self.script["pwd"];
        let exit_code = answer["exitCode"].as_i64().map(|code| code as i32);
        Ok(Ran { exit_code, stdout: text(&answer["stdout"]).to_owned(), ..Ran::default() })
    }

    async fn real_path(&self, path: &str) -> io::Result<Option<String>> {
        self.files.real_path(path).await
    }

    async fn read(&self, path: &str) -> io::Result<String> {
        if self.is_dry_run || path.ends_with("/.mastra-sandbox/setup-failed") {
            return self.files.read(path).await;
        }
        Err(io::ErrorKind::NotFound.into())
    }

    async fn write(&self, path: &str, text: &str) -> io::Result<()> {
        if self.is_dry_run { Ok(()) } else { self.files.write(path, text).await }
    }

    async fn remove(&self, path: &str) -> io::Result<()> {
        if self.is_dry_run { Ok(()) } else { self.files.remove(path).await }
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
    let folder = tempfile::tempdir().unwrap();
    let sandbox = Scripted::new(input.clone(), folder.path(), true);
    let (mut workdir, mut dirs) = (Workdir::new(own), Vec::new());
    for slug in texts(&input["ask"]) {
        dirs.push(
            workdir
                .resolve(&sandbox, slug)
                .await
                .map_or(json!({"error": "probe-failed"}), Value::from),
        );
    }
    json!({"dirs": dirs, "probes": sandbox.probes.into_inner(), "remembered": workdir.known()})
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

/// Prepares the workspace in `root`, and returns the targets whose commands ran.
async fn prepare(root: &Path, workspace: &Workspace, is_dry_run: bool) -> Vec<MarkerTarget> {
    let script = json!({"provider": "local", "workingDirectory": root});
    let (recorder, id) = (Recorder::in_memory().unwrap(), "s".parse().unwrap());
    let mut writer = recorder.lock(&id).await.unwrap();
    writer.prepare(&Scripted::new(script, root, is_dry_run), workspace).await.unwrap();
    let (mut events, mut ran) = (recorder.subscribe(&id, 0), Vec::new());
    while let Some(entry) = events.try_next().await.unwrap() {
        if let Event::SetupMarker { target, .. } = entry.event {
            ran.push(target);
        }
    }
    ran
}

/// A gate is shown by a dry run of `prepare`, and a marker is written by a run with that one command.
pub(crate) async fn markers(input: &Value) -> Value {
    if input["op"] == "failedMemory" {
        return failed_memory(list(&input["steps"]));
    }
    let (folder, single) = (tempfile::tempdir().unwrap(), input["op"] == "single");
    let root = folder.path();
    let given = if single { std::slice::from_ref(input) } else { list(&input["repos"]) };
    // `prepare` refuses a workspace without repositories.
    let stand_in = [json!({"slug": "o/stand-in"})];
    for dir in texts(&input["dirs"]).into_iter().chain(["stand-in/.git"]) {
        std::fs::create_dir_all(root.join(dir)).unwrap();
    }
    write_files(root, &input["files"]);
    let workspace = |has_command: &dyn Fn(Value) -> bool| -> Workspace {
        let command = |command: &Value, name| has_command(name).then(|| command.clone());
        let spec = |(at, repo): (u64, &Value)| {
            let setup = command(&repo["setupCommand"], json!(at));
            json!({"slug": repo["slug"], "url": "", "default_branch": "main", "setup": setup})
        };
        let repos = if given.is_empty() { &stand_in } else { given };
        let specs = Value::from_iter((0..).zip(repos).map(spec));
        let setup = command(&input["workspaceSetupCommand"], json!("workspace"));
        serde_json::from_value(json!({"repositories": specs, "setup": setup, "single": single}))
            .unwrap()
    };
    let gates = async || {
        let ran = prepare(root, &workspace(&|_| true), true).await;
        let target = |repo: &Value| MarkerTarget::Repository(text(&repo["slug"]).to_owned());
        let repos = Vec::from_iter(given.iter().map(|repo| !ran.contains(&target(repo))));
        let workspace = !ran.contains(&MarkerTarget::Workspace);
        if single { json!(repos[0]) } else { json!({"repos": repos, "workspace": workspace}) }
    };
    let before = gates().await;
    for mark in list(&input["mark"]).iter().chain((input["mark"] == true).then_some(&json!(0))) {
        prepare(root, &workspace(&|name| name == *mark), false).await;
    }
    json!({"before": before, "after": gates().await, "files": read_files(root)})
}

pub(crate) fn targets(input: &Value) -> Value {
    let link = |given: &Value| {
        let connection =
            list(&input["connections"]).iter().find(|c| c["id"] == given["connectionId"]);
        json!({"id": given["id"], "position": given["position"], "slug": given["slug"],
            "created_at": Timestamp::from_millis(given["createdAt"].as_i64().unwrap()),
            "in_environment": given["inEnvironment"] == true,
            "integration": connection.map(|connection| &connection["integrationId"])})
    };
    let mut links: Vec<Value> = list(&input["links"]).iter().map(link).collect();
    let own = links.iter().find(|link| link["id"] == input["ownLinkId"]).cloned();
    links.retain(|_| input["hasProject"] == true);
    let project = json!({"integration": input["integrationId"], "links": links, "own": own});
    let workspace = json!({"repositories": [], "project": project});
    let project = serde_json::from_value::<Workspace>(workspace).unwrap().project.unwrap();
    let targets = project.targets();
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
    let last = previous["snapshotKey"].as_str().map(|cache_key| LastSignal {
        cache_key,
        tracked_key: previous["trackedKey"].as_str(),
        in_window: previous["inWindow"] == true,
    });
    let signal = state.signal(last).map(|signal| {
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
