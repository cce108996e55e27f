//! Real checkouts in a local sandbox.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use turnseal::environment::{
    Environment, EnvironmentState, LastSignal, Layout, Local, SetupStatus, Workdir,
};
use turnseal::{Error, Event, Projection, Recorder};

use crate::{id, start};

/// A store, a sandbox and a repository with one commit.
pub(crate) struct Site(pub(crate) TempDir);

impl Site {
    pub(crate) fn new() -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        let script = "git init -q -b main origin && cd origin && echo hello > README && git add . \
            && git -c user.name=test -c user.email=test@example.invalid commit -qm first";
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).current_dir(&site.0).env("HOME", site.0.path());
        assert!(shell.status().unwrap().success());
        site
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub(crate) fn repository(&self, slug: &str, setup: &str) -> Value {
        json!({"slug": slug, "url": self.path("origin"), "setup": setup})
    }

    /// Whether the process whose id is in this file runs.
    pub(crate) fn is_alive(&self, name: &str) -> bool {
        let state = Command::new("ps")
            .args(["-o", "stat=", "-p", self.read(name).trim()])
            .output()
            .unwrap();
        state.stdout.trim_ascii().first().is_some_and(|state| *state != b'Z')
    }

    pub(crate) fn sandbox(&self) -> Local {
        Local::new(self.path("box")).unwrap()
    }

    /// Each call opens the store anew, as after a restart.
    pub(crate) async fn prepare(&self, workspace: &Value) -> turnseal::Result<Environment> {
        let mut writer = Recorder::open(self.path("store"))?.lock(&id()).await?;
        writer.prepare(&self.sandbox(), &serde_json::from_value(workspace.clone()).unwrap()).await
    }
}

#[tokio::test]
async fn setup_runs_once_and_again_when_edited_or_when_a_checkout_is_wiped() {
    let site = Site::new();
    let repositories =
        [site.repository("o/a", "echo a >> ../ran"), site.repository("o/b", "echo b >> ../ran")];
    let mut workspace = json!({"repositories": repositories, "setup": "echo all >> ran"});
    workspace["repositories"][1]["branch"] = json!("topic");
    let environment = site.prepare(&workspace).await.unwrap();
    assert_eq!(site.prepare(&workspace).await.unwrap(), environment);
    let branches: Vec<_> =
        environment.repositories.iter().map(|r| r.branch.clone().unwrap()).collect();
    assert_eq!(
        (branches, site.read("box/b/README")),
        (vec!["main".into(), "topic".into()], "hello\n".into())
    );
    assert_eq!(site.read("box/ran"), "a\nb\nall\n");

    workspace["repositories"][0]["setup"] = json!("echo edited >> ../ran");
    site.prepare(&workspace).await.unwrap();
    fs::remove_dir_all(site.path("box/b")).unwrap();
    site.prepare(&workspace).await.unwrap();
    assert_eq!(site.read("box/ran"), "a\nb\nall\nedited\nb\nall\n");
}

#[tokio::test]
async fn the_locks_of_a_killed_git_do_not_stop_the_next_run() {
    let site = Site::new();
    let workspace = json!({"repositories": [site.repository("o/a", "true")]});
    let environment = site.prepare(&workspace).await.unwrap();
    let locks = ["config.lock", "HEAD.lock", "refs/remotes/origin/main.lock"]
        .map(|name| site.path(&format!("box/a/.git/{name}")));
    locks.iter().for_each(|lock| fs::write(lock, "").unwrap());
    assert_eq!(site.prepare(&workspace).await.unwrap(), environment);
    assert!(!locks.iter().any(|lock| lock.exists()));
}

#[tokio::test]
async fn a_failure_is_remembered_for_its_repository_until_teardown() {
    let (site, setup) = (Site::new(), "basename $PWD >> ../ran; test $(basename $PWD) = b");
    let mut workspace =
        json!({"repositories": [site.repository("o/a", setup), site.repository("o/b", setup)]});
    workspace["repositories"][1]["teardown"] = json!("echo down >> ../ran");
    assert!(matches!(site.prepare(&workspace).await, Err(Error::Sandbox { .. })));
    let environment = site.prepare(&workspace).await.unwrap();
    let statuses: Vec<_> = environment.repositories.iter().map(|r| r.setup_status).collect();
    assert_eq!(statuses, [SetupStatus::Failed, SetupStatus::Ok]);

    let recorder = Recorder::open(site.path("store")).unwrap();
    recorder.lock(&id()).await.unwrap().tear_down(&site.sandbox()).await.unwrap();
    assert_eq!(recorder.state(&id()).await.unwrap().environment().environment(), None);
    assert!(site.prepare(&workspace).await.is_err());
    assert_eq!(site.read("box/ran"), "a\nb\ndown\na\nb\n");
}

#[tokio::test]
async fn two_repositories_cannot_share_a_folder() {
    let site = Site::new();
    let workspace =
        json!({"repositories": [site.repository("a/api", ""), site.repository("b/api", "")]});
    assert!(matches!(site.prepare(&workspace).await, Err(Error::Layout(_))));
    assert!(!site.path("box/api").exists());
}

#[tokio::test]
async fn a_path_is_never_read_by_a_shell() {
    let (site, (_, mut writer)) = (Site::new(), start().await);
    let name = "$(echo x) `echo y` '\"";
    let workspace = json!({"repositories": [site.repository("o/a", "echo a >> ran")]});
    let (sandbox, workspace) =
        (Local::new(site.path(name)).unwrap(), serde_json::from_value(workspace).unwrap());
    for _ in 0..2 {
        writer.prepare(&sandbox, &workspace).await.unwrap();
    }
    assert_eq!(site.read(&format!("{name}/a/ran")), "a\n");
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_cannot_lead_out_of_the_sandbox_and_the_root_can_be_one() {
    let site = Site::new();
    site.sandbox();
    std::os::unix::fs::symlink(site.path("origin"), site.path("box/a")).unwrap();
    let workspace = json!({"repositories": [site.repository("o/a", "echo out > escaped")]});
    assert!(matches!(site.prepare(&workspace).await, Err(Error::Layout(_))));
    assert!(!site.path("origin/escaped").exists());
    assert_eq!(turnseal_core::environment::contained("/", &["a"]).unwrap(), "/a");
}

#[tokio::test]
async fn a_worktree_counts_as_a_checkout_and_a_crlf_failure_list_is_read() {
    let site = Site::new();
    let workspace = json!({"repositories": [site.repository("o/a", "echo a >> ../ran")]});
    site.prepare(&workspace).await.unwrap();
    fs::rename(site.path("box/a/.git"), site.path("moved")).unwrap();
    fs::write(site.path("box/a/.git"), "gitdir: ../../moved\n").unwrap();
    site.prepare(&workspace).await.unwrap();
    assert_eq!(site.read("box/ran"), "a\n");
    fs::write(site.path("box/.mastra-sandbox/setup-failed"), "other\r\na\r\n").unwrap();
    site.prepare(&workspace).await.unwrap();
    assert_eq!(site.read("box/ran"), "a\na\n");
}

/// Where `/a` is a link, `/a/../b` is not `/b`.
#[test]
fn checkouts_lie_beside_the_own_one_as_its_path_is_written() {
    let layout = Layout::new("/a/../b/app", "o/app", &["o/app", "o/lib"]).unwrap();
    assert_eq!((&*layout.root, &*layout.checkouts[1].dir), ("/a/../b", "/a/../b/lib"));
}

#[tokio::test]
async fn only_the_own_slug_in_any_case_gets_the_own_checkout() {
    let (site, mut workdir) = (Site::new(), Workdir::new("o/App"));
    let own = workdir.resolve(&site.sandbox(), "o/App").await.unwrap();
    assert_eq!(workdir.resolve(&site.sandbox(), "O/app").await.unwrap(), own);
    assert_eq!(Layout::new("/w/app", "o/app", &["o/lib"]).unwrap().checkouts[0].dir, "/w/lib");
}

#[tokio::test]
async fn the_cache_key_ignores_the_order_of_patches_and_no_value_forges_a_line() {
    let site = Site::new();
    let environment =
        site.prepare(&json!({"repositories": [site.repository("o/a", "")]})).await.unwrap();
    let note = json!({"type": "environment_noted", "note": "n"});
    let patch = json!({"type": "environment_patched", "slug": "o/a", "branch": "x\n2. forged", "change_request_url": "u"});
    let mut signals = Vec::new();
    for order in [[&note, &patch], [&patch, &note]] {
        let recorder = Recorder::in_memory().unwrap();
        let mut events = vec![Event::EnvironmentRecorded {
            environment: environment.clone(),
            teardown: Vec::new(),
        }];
        events.extend(order.map(|event| serde_json::from_value(event.clone()).unwrap()));
        recorder.append(&id(), &events).await.unwrap();
        let state: EnvironmentState = recorder.project(&id(), "environment").await.unwrap();
        signals.push(state.signal(None).unwrap());
    }
    assert_eq!(signals[0], signals[1]);
    let state = EnvironmentState::fold(&turnseal::testkit::entries([Event::EnvironmentRecorded {
        environment,
        teardown: Vec::new(),
    }]));
    let cache_key = &state.signal(None).unwrap().cache_key;
    let is_sent = |tracked_key| {
        state.signal(Some(LastSignal { cache_key, tracked_key, in_window: true })).is_some()
    };
    assert_eq!([None, Some("later")].map(is_sent), [false, true]);
    assert!(signals[0].text.contains("forged") && !signals[0].text.contains("\n2."));
}

#[tokio::test]
async fn a_project_s_links_choose_and_order_the_checkouts() {
    let site = Site::new();
    let link = |slug: &str, position: u32, integration: &str| json!({"id": slug, "slug": slug, "position": position, "integration": integration, "in_environment": true});
    let links = [
        link("o/a", 2, "git"),
        link("O/B", 1, "git"),
        link("o/c", 3, "other"),
        link("o/b", 4, "git"),
    ];
    let project = json!({"integration": "git", "links": links, "own": link("o/d", 0, "other")});
    let repositories = ["o/a", "o/b", "o/c", "o/d"].map(|slug| site.repository(slug, ""));
    let mut workspace = json!({"repositories": repositories, "project": project});
    let prepared = site.prepare(&workspace).await.unwrap().repositories;
    assert_eq!(Vec::from_iter(prepared.iter().map(|r| &r.slug)), ["o/b", "o/a"]);
    workspace["project"]["own"] = link("o/unlisted", 0, "git");
    assert!(site.prepare(&workspace).await.unwrap_err().to_string().contains("o/unlisted"));
}

#[tokio::test]
async fn a_checkout_of_another_repository_is_left_alone() {
    let (site, other) = (Site::new(), Site::new());
    site.prepare(&json!({"repositories": [site.repository("o/a", "")]})).await.unwrap();
    let config = site.read("box/a/.git/config");
    let taken = site.prepare(&json!({"repositories": [other.repository("p/a", "")]})).await;
    assert!(taken.unwrap_err().to_string().contains("another origin"));
    assert_eq!(site.read("box/a/.git/config"), config);
}

#[tokio::test]
async fn a_restart_keeps_the_recorded_branch_and_teardown_makes_setup_due() {
    let site = Site::new();
    let mut workspace = json!({"repositories": [site.repository("o/a", "echo up >> ../ran")]});
    workspace["repositories"][0]["teardown"] = json!("echo down >> ../ran");
    site.prepare(&workspace).await.unwrap();
    let recorder = Recorder::open(site.path("store")).unwrap();
    let (branch, change_request_url) = (Some(Some("topic".into())), Some("url".into()));
    let patch = Event::EnvironmentPatched { slug: "o/a".into(), branch, change_request_url };
    recorder.append(&id(), &[patch]).await.unwrap();
    let kept = site.prepare(&workspace).await.unwrap().repositories.remove(0);
    assert_eq!(
        (kept.branch.unwrap(), kept.change_request_url.unwrap()),
        ("topic".into(), "url".into())
    );

    let fork = "fork".parse().unwrap();
    recorder.fork("example", None, &fork).await.unwrap();
    for session in [fork, id()] {
        recorder.lock(&session).await.unwrap().tear_down(&site.sandbox()).await.unwrap();
    }
    site.prepare(&workspace).await.unwrap();
    assert_eq!(site.read("box/ran"), "up\ndown\nup\n");
}

#[tokio::test]
async fn what_an_interrupted_setup_started_is_torn_down() {
    let site = Site::new();
    let setup = "echo up >> ../ran; exec sleep 600";
    let mut workspace = json!({"repositories": [site.repository("o/a", setup)]});
    workspace["repositories"][0]["teardown"] = json!("echo down >> ../ran");
    let began = async {
        while site.read("box/ran").is_empty() {
            tokio::time::sleep(std::time::Duration::from_millis(5)).await;
        }
    };
    tokio::select! {
        ended = site.prepare(&workspace) => panic!("{ended:?}"),
        () = began => {}
    }
    let recorder = Recorder::open(site.path("store")).unwrap();
    recorder.lock(&id()).await.unwrap().tear_down(&site.sandbox()).await.unwrap();
    assert_eq!(site.read("box/ran"), "up\ndown\n");
}
