//! The programs that a local sandbox runs.
#![cfg(unix)]

use serde_json::json;
use turnseal::environment::Sandbox;

use crate::environment::Site;
use crate::processes::until;

#[tokio::test]
async fn a_dropped_command_takes_its_grandchildren_with_it() {
    let site = Site::new();
    let sandbox = site.sandbox();
    tokio::select! {
        ran = sandbox.run(&["sh", "-c", "sh -c 'sleep 600 & echo $! > sleeper; wait' & wait"], None) => panic!("{ran:?}"),
        () = until(async || site.read("box/sleeper").ends_with('\n')) => {}
    }
    until(async || !site.is_alive("box/sleeper")).await;
}

#[tokio::test]
async fn a_server_that_a_finished_command_left_runs_on() {
    let site = Site::new();
    let script = "(until test -e stop; do sleep 0.01; done; echo yes > stopped) &";
    site.sandbox().run(&["sh", "-c", script], None).await.unwrap();
    std::fs::write(site.path("box/stop"), "").unwrap();
    until(async || site.read("box/stopped") == "yes\n").await;
}

#[tokio::test]
async fn output_is_whole_or_says_what_is_left_out() {
    let site = Site::new();
    let run = async |bytes: usize| {
        let script = format!("echo first; yes | head -c {bytes}; echo last");
        site.sandbox().run(&["sh", "-c", &script], None).await.unwrap().stdout
    };
    assert_eq!(run(9 << 20).await.len(), (9 << 20) + 11);
    let cut = run(16 << 20).await;
    assert!(
        cut.starts_with("first\n")
            && cut.ends_with("last\n")
            && cut.contains("[11 bytes are left out]")
    );
}

#[tokio::test]
async fn setup_commands_get_variables_that_are_not_recorded() {
    let site = Site::new();
    let mut repository = site.repository("o/a", "echo $ONE $TWO > ../own");
    repository["env"] = json!({"TWO": "own-value"});
    let env = json!({"ONE": "it's", "TWO": "shared"});
    let mut workspace =
        json!({"repositories": [repository], "setup": "echo $ONE $TWO > ../all", "env": env});
    site.prepare(&workspace).await.unwrap();
    assert_eq!([site.read("box/own"), site.read("box/all")], ["it's own-value\n", "it's shared\n"]);
    let events = crate::events(&turnseal::Recorder::open(site.path("store")).unwrap()).await;
    assert!(!format!("{events:?}").contains("own-value"));

    workspace["env"] = json!({"A;B": ""});
    assert!(site.prepare(&workspace).await.unwrap_err().to_string().contains("`A;B`"));
}
