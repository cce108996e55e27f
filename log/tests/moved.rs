//! A store that is moved, deleted or replaced while it is open.
#![cfg(unix)]
#![allow(clippy::unwrap_used)]

#[allow(dead_code)]
mod support;

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use support::{log, one, read_and_verify, record};
use turnseal_log::{Error, IfAbsent, Row, ScratchDatabase, Store};

type Open = fn(&Path) -> Arc<dyn Store>;

const KINDS: [Open; 2] = [
    |folder| turnseal_log::local(folder, IfAbsent::Create).unwrap(),
    |folder| turnseal_log::sled_at(folder, IfAbsent::Create).unwrap(),
];

fn shell(folder: &Path, script: &str) -> String {
    let output = Command::new("sh").args(["-c", script]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn nothing_is_acknowledged_or_written_where_the_store_was() {
    const CONTENTS: &str = "find . -type f -exec cksum {} + | sort; find . -type d | sort";
    for open in KINDS {
        for (mishap, cause) in [
            ("mv store away", "moved or deleted"),
            ("rm -r store", "moved or deleted"),
            ("rm -r store/*", "moved or deleted"),
            ("mv store away; mkdir store", "moved or deleted"),
            ("mv store away; mv other store", "replaced"),
            ("mv store away; cp -a away store", "replaced"),
            ("cp -a store copy; rm -r store/*; cp -a copy/* store", "replaced"),
            ("cp -a other/* store", "replaced"),
        ] {
            let site = tempfile::tempdir().unwrap();
            open(&site.path().join("other")).append(one("a", "other")).await.unwrap();
            shell(site.path(), "touch -t 200101010000 other/*");
            let store = open(&site.path().join("store"));
            store.append(one("a", "first")).await.unwrap();
            let tables = store.tables().await.unwrap();
            let before = shell(site.path(), &format!("{mishap}; {CONTENTS}"));

            for name in ["a", "new"] {
                let refusal = store.append(one(name, "lost")).await.unwrap_err();
                assert!(matches!(refusal, Error::Moved { .. }), "{mishap}: {refusal}");
                let text = refusal.to_string();
                assert!(
                    text.contains(cause) && text.contains(site.path().to_str().unwrap()),
                    "{mishap}: {text}"
                );
            }
            assert!(store.size(&log(&*store, "a")).await.is_err());
            assert!(store.list_logs().await.is_err() && store.changes().await.is_err());
            assert!(store.try_lock("import").await.is_err());
            assert!(store.confirm(Vec::new()).await.is_err());
            let row = Row { table: "t", key: vec![1], value: Some(vec![2; 999]) };
            tables.write(vec![row]).await.unwrap();
            assert_eq!(shell(site.path(), CONTENTS), before, "{mishap}");
        }
    }
}

#[tokio::test]
async fn a_store_that_is_moved_back_goes_on() {
    for open in KINDS {
        let site = tempfile::tempdir().unwrap();
        let store = open(&site.path().join("store"));
        store.append(one("a", "first")).await.unwrap();
        shell(site.path(), "mv store away");
        store.append(one("a", "refused")).await.unwrap_err();
        shell(site.path(), "mv away store");
        assert_eq!(store.append(one("a", "second")).await.unwrap(), 1..2);
        store.confirm(Vec::new()).await.unwrap();
        drop(store);
        let found = read_and_verify(&*open(&site.path().join("store")), "a").await;
        assert_eq!(found, (vec![record("first"), record("second")], Vec::new()));
    }
}

#[tokio::test]
async fn a_schema_that_is_dropped_or_replaced_takes_no_append() {
    let Some(database) = ScratchDatabase::new().unwrap() else { return };
    let open = || turnseal_log::postgres(&database.url(), IfAbsent::Create).unwrap();
    let store = open();
    store.append(one("a", "first")).await.unwrap();
    database.query("alter schema turnseal rename to away").unwrap();
    store.append(one("a", "refused")).await.unwrap_err();

    let other = open();
    let refusal = store.append(one("a", "refused")).await.unwrap_err();
    assert!(matches!(refusal, Error::Moved { .. }), "{refusal}");
    drop(other);
    assert_eq!(database.query("select count(*) from turnseal.logs").unwrap(), [["0"]]);
    database.query("drop schema turnseal cascade; alter schema away rename to turnseal").unwrap();
    assert_eq!(store.append(one("a", "second")).await.unwrap(), 1..2);
}
