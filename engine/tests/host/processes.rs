//! Several processes on one store. Each child is this test program, running [`child`].
#![cfg(unix)]

#[allow(dead_code)]
#[path = "../../examples/host.rs"]
mod example;

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::json;
use turnseal::TurnStatus::{Completed, Interrupted, Queued, Running};
use turnseal::environment::SetupStatus;
use turnseal::{Decision, ItemStatus, Recorder};

use crate::environment::Site;
use crate::{id, prompts, statuses, turns};

const ARGS: &str = "TURNSEAL_TEST_CHILD";

#[tokio::test]
#[ignore = "run by the tests beside it"]
async fn child() {
    let Ok(args) = std::env::var(ARGS) else { return };
    let args: Vec<String> = serde_json::from_str(&args).unwrap();
    let [store] = &args[..] else { return example::host(&args).await.unwrap() };
    let kv = Recorder::open(store).unwrap().kv();
    for _ in 0..200 {
        let mut entry = kv.get("count").await.unwrap().unwrap();
        while let Err(mismatch) = kv
            .put_if_version("count", entry.version, &(entry.value::<u64>().unwrap() + 1))
            .await
            .unwrap()
        {
            entry = mismatch.current.unwrap();
        }
    }
}

/// A child in a process group of its own, which is killed with it.
struct Process(Child);

impl Process {
    fn new(site: &Site, paths: &[&str], prompts: &[&str]) -> Self {
        let paths = paths.iter().map(|name| json!(site.path(name)));
        let args: Vec<_> = paths.chain(prompts.iter().map(|prompt| json!(prompt))).collect();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .args(["--ignored", "--exact", "processes::child"])
            .process_group(0)
            .stdout(Stdio::null());
        command.env_clear().env("PATH", std::env::var("PATH").unwrap()).env("HOME", site.0.path());
        // git sets these for a hook, and `prepare` must not touch that hook's repository.
        command.env("GIT_DIR", site.path("origin/.git"));
        Self(command.env(ARGS, json!(args).to_string()).spawn().unwrap())
    }

    fn host(site: &Site, prompts: &[&str]) -> Self {
        Self::new(site, &["store", "box", "workspace.json"], prompts)
    }

    fn succeed(mut self) {
        assert!(self.0.wait().unwrap().success());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.0.try_wait().unwrap().is_none() {
            Command::new("sh")
                .args(["-c", &format!("kill -KILL -{}", self.0.id())])
                .status()
                .unwrap();
            self.0.wait().unwrap();
        }
    }
}

async fn until(mut is_so: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !is_so().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), wait).await.unwrap();
}

fn site_with(setups: [&str; 2]) -> (Site, Recorder) {
    let site = Site::new();
    let repositories = [site.repository("o/a", setups[0]), site.repository("o/b", setups[1])];
    std::fs::write(site.path("workspace.json"), json!({"repositories": repositories}).to_string())
        .unwrap();
    let recorder = Recorder::open(site.path("store")).unwrap();
    (site, recorder)
}

#[tokio::test]
async fn eight_processes_lose_no_increment() {
    let (site, recorder) = site_with(["", ""]);
    recorder.kv().put("count", &0).await.unwrap();
    let children = [(); 8].map(|()| Process::new(&site, &["store"], &[]));
    children.into_iter().for_each(Process::succeed);
    assert_eq!(recorder.kv().get("count").await.unwrap().unwrap().json, "1600");
}

#[tokio::test]
async fn the_example_host_comes_back_from_a_kill_in_mid_setup_and_one_in_mid_turn() {
    let (site, recorder) =
        site_with(["echo a >> ../ran", "echo b >> ../ran; test -e ../go || sleep 600"]);
    let host =
        Process::host(&site, &["run true", "run touch began; sleep 600", "run cat a/README"]);
    until(async || site.read("box/ran") == "a\nb\n").await;
    drop(host);
    assert_eq!(statuses(&recorder).await, [Queued; 3]);

    std::fs::write(site.path("box/go"), "").unwrap();
    let host = Process::host(&site, &[]);
    until(async || site.path("box/began").exists()).await;
    assert!(recorder.try_lock(&id()).await.unwrap().is_none());
    assert_eq!(statuses(&recorder).await, [Queued, Completed, Running]);
    drop(host);
    assert_eq!(statuses(&recorder).await, [Queued, Completed, Interrupted]);

    Process::host(&site, &[]).succeed();
    let turns = turns(&recorder).await;
    assert_eq!(statuses(&recorder).await, [Completed, Interrupted, Completed]);
    assert_eq!(prompts(&turns)[2], "run cat a/README");
    let cut = &turns[1].items;
    assert_eq!((&*cut[1].item.text, cut[2].item.status), ("I will run that.", ItemStatus::Unknown));
    assert_eq!(turns[2].items[2].item.output.as_deref(), Some("hello\n"));
    assert_eq!(site.read("box/ran"), "a\nb\nb\n");
    let state = recorder.state(&id()).await.unwrap();
    let repositories = &state.environment().environment().unwrap().repositories;
    assert_eq!(
        repositories.iter().map(|r| r.setup_status).collect::<Vec<_>>(),
        [SetupStatus::Ok; 2]
    );
    assert!(recorder.verify().await.unwrap().problems.is_empty());
}

#[tokio::test]
async fn another_process_approves_a_command() {
    let (site, recorder) = site_with(["", ""]);
    let host = Process::host(&site, &["run rm a/README"]);
    until(async || recorder.decide(&id(), "may-remove", Decision::Approved, "test").await.is_ok())
        .await;
    host.succeed();
    assert!(site.path("box/b/README").exists() && !site.path("box/a/README").exists());
}
