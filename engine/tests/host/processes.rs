//! Several processes on one store. Each child is this test program, running [`child`].
#![cfg(unix)]

#[allow(dead_code)]
#[path = "../../examples/host.rs"]
mod example;

use std::collections::HashSet;
use std::fs::File;
use std::process::{Child, Command};
use std::time::Duration;

use serde_json::json;
use turnseal::TurnStatus::{Completed, Interrupted, Queued, Running, Waiting};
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

/// A child that gets SIGKILL when it is dropped.
struct Process(Child);

impl Process {
    fn new(site: &Site, paths: &[&str], prompts: &[&str]) -> Self {
        let paths = paths.iter().map(|name| json!(site.path(name)));
        let args: Vec<_> = paths.chain(prompts.iter().map(|prompt| json!(prompt))).collect();
        let mut command = Command::new(std::env::current_exe().unwrap());
        let printed = File::options().create(true).append(true).open(site.path("printed")).unwrap();
        command.args(["--ignored", "--exact", "processes::child", "--nocapture"]).stdout(printed);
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
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

pub(crate) async fn until(mut is_so: impl AsyncFnMut() -> bool) {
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

#[tokio::test]
async fn a_setup_does_not_outlive_its_killed_host() {
    let (site, _) = site_with(["sleep 600 & echo $! > ../sleeper; wait", ""]);
    let host = Process::host(&site, &[]);
    until(async || site.read("box/sleeper").ends_with('\n')).await;
    assert!(site.is_alive("box/sleeper"));
    drop(host);
    until(async || !site.is_alive("box/sleeper")).await;
}

/// `TURNSEAL_KILLS` sets the number of kills.
#[tokio::test]
async fn the_example_host_loses_nothing_and_runs_no_tool_twice_wherever_it_is_killed() {
    let kills = std::env::var("TURNSEAL_KILLS").map_or(15, |kills| kills.parse().unwrap());
    let (site, recorder) = site_with(["touch ../setting-up; sleep 0.02", ""]);
    let (mut random, mut queued, mut approved) =
        (fastrand::Rng::with_seed(7), Vec::new(), Vec::new());
    let mut approve = async || {
        if let Some(turn) = recorder.latest_turn(&id()).await.unwrap() {
            let request = format!("{}:may-remove", turn.id);
            approved.extend(
                recorder
                    .decide(&id(), &request, Decision::Approved, "test")
                    .await
                    .map(|()| turn.id),
            );
        }
    };
    for kill in 0..kills {
        let tool = format!("{}echo {kill} >> ran", ["", "", "rm -f none; "][kill % 3]);
        let turn = recorder.queue(&id(), format!("run {tool}")).await.unwrap();
        let _ = std::fs::remove_file(site.path("box/setting-up"));
        if kill % 3 == 0 {
            let _ = std::fs::remove_dir_all(site.path("box/.mastra-sandbox"));
        }
        let (host, size) = (Process::host(&site, &[]), recorder.next_seq(&id()).await.unwrap());
        match kill % 3 {
            0 => until(async || site.path("box/setting-up").exists()).await,
            _ => {
                until(async || {
                    let latest = recorder.latest_turn(&id()).await.unwrap();
                    if latest.as_ref().is_none_or(|latest| latest.id != turn) {
                        approve().await;
                        return false;
                    }
                    assert!(recorder.next_seq(&id()).await.unwrap() > size);
                    kill % 3 == 1 || latest.is_some_and(|latest| latest.status == Waiting)
                })
                .await
            }
        }
        if kill % 3 == 2 && random.bool() {
            approve().await;
        }
        tokio::time::sleep(Duration::from_micros(random.u64(..40_000))).await;
        drop(host);
        queued.push(turn);
    }
    approve().await;
    let mut host = Process::host(&site, &[]);
    until(async || {
        approve().await;
        host.0.try_wait().unwrap().is_some()
    })
    .await;
    host.succeed();

    let (turns, printed, ran) =
        (turns(&recorder).await, site.read("printed"), site.read("box/ran"));
    assert_eq!(Vec::from_iter(turns.iter().map(|turn| turn.id.clone())), queued);
    assert_eq!(ran.lines().count(), HashSet::<&str>::from_iter(ran.lines()).len(), "{ran}");
    for (number, turn) in turns.iter().enumerate() {
        let status = |id: &str| {
            turn.items
                .iter()
                .find(|entry| entry.item.id.ends_with(id))
                .map(|entry| entry.item.status)
        };
        let has_run = ran.lines().any(|line| line == number.to_string());
        assert!(turn.status == Completed || !printed.contains(&format!("ended {}\n", turn.id)));
        assert!(matches!((turn.status, has_run), (Completed, true) | (Interrupted, _)), "{turn:?}");
        assert!(!has_run || status(":call").is_some(), "{turn:?}");
        assert_eq!(
            status(":may-remove") == Some(ItemStatus::Completed),
            approved.contains(&turn.id)
        );
    }
    assert_eq!(approved.len(), kills / 3);
    assert!(recorder.verify().await.unwrap().problems.is_empty());
}
