//! What only a store in PostgreSQL has: its schema, its views, and rows that can be tampered with.

use serde_json::json;
use turnseal::integrity::Nature;
use turnseal::store::{self, Error as StoreError, IfAbsent};
use turnseal::{Error, Event, Filter, GroupBy, Prices, Recorder};

use crate::support::*;
use crate::team::push;

/// A Claude Code transcript with one response and one command on each of `days`.
fn work(id: &str, days: &[u32]) -> String {
    let turn = |day: &u32| {
        let line = |kind: &str, message| {
            let (uuid, time) = (format!("{kind}{day}"), format!("2026-07-{day:02}T10:00:00Z"));
            let line = json!({"type": kind, "uuid": uuid, "sessionId": id, "cwd": "/app", "timestamp": time,
                "requestId": format!("r{day}"), "message": message});
            format!("{line}\n")
        };
        let call = json!({"type": "tool_use", "id": format!("c{day}"), "name": "Bash", "input": {"command": format!("touch f{day}")}});
        let usage = json!({"input_tokens": day * 100, "output_tokens": 1});
        line("user", json!({"content": format!("day\0{day}")}))
            + &line(
                "assistant",
                json!({"id": format!("m{day}"), "model": "claude-sonnet-4-5", "content": [call], "usage": usage}),
            )
    };
    days.iter().map(turn).collect()
}

async fn input_on(recorder: &Recorder, day: u32) -> u64 {
    let mut filter = Filter::default();
    [filter.since, filter.until] =
        [day, day + 1].map(|day| format!("2026-07-{day:02}T00:00:00Z").parse().ok());
    let rows = recorder.usage(&filter, &GroupBy::Agent, &Prices::builtin()).await.unwrap().rows;
    rows.iter().map(|row| row.tokens.input).sum()
}

#[tokio::test]
async fn the_views_show_tokens_that_are_not_on_record_as_null() {
    let Some(hub) = Site::in_database() else { return };
    let (laptop, cursors) = (
        Site::new(),
        json!({"role": "user", "message": {"content": "<user_query>Go</user_query>"}}),
    );
    laptop.import(&laptop.open(), ID, &format!("{cursors}\n")).await;
    push(&laptop, &hub).await;
    hub.open().team().refresh_views().await.unwrap();
    assert_eq!(
        hub.query("select agent, input_tokens is null from turnseal.sessions"),
        [["cursor", "t"]]
    );
}

#[tokio::test]
async fn the_views_count_copied_history_once_whichever_copy_comes_first() {
    let Some(hub) = Site::in_database() else { return };
    let (first, second) = (Site::new(), Site::new());
    second.import(&second.open(), FORK, &work(FORK, &[2, 3])).await;
    first.import(&first.open(), ID, &work(ID, &[1, 2])).await;
    let usage = "select native_id, sum(usage.input_tokens), count(cost_usd)
        from turnseal.usage join turnseal.sessions using (session) group by 1 order by 1";
    push(&second, &hub).await;
    assert_eq!(hub.open().team().refresh_views().await.unwrap(), 1);
    assert_eq!(hub.query(usage), [[FORK, "500", "2"]]);

    push(&first, &hub).await;
    assert_eq!([input_on(&hub.open(), 2).await, input_on(&hub.open(), 3).await], [200, 300]);
    assert_eq!(hub.query(usage), [[ID, "300", "2"], [FORK, "300", "1"]]);
    assert_eq!(
        hub.query("select command from turnseal.commands order by at").concat(),
        ["touch f1", "touch f2", "touch f3"]
    );
    assert_eq!(
        hub.query("select path, inferred from turnseal.files order by at")[2],
        ["/app/f3", "t"]
    );
    assert_eq!(
        hub.query("select input_tokens, turns from turnseal.sessions order by started_at"),
        [["300", "2"]; 2]
    );

    first.import(&first.open(), ID, &work(ID, &[1, 2, 4])).await;
    push(&first, &hub).await;
    assert_eq!(hub.open().team().refresh_views().await.unwrap(), 1);
    assert_eq!(hub.query(usage), [[ID, "700", "3"], [FORK, "300", "1"]]);
    assert_eq!(hub.open().team().refresh_views().await.unwrap(), 0);

    hub.open().forget(&[ID], &order()).await.unwrap();
    assert_eq!(hub.query(usage), [[FORK, "500", "2"]]);
    assert_eq!(hub.query("select sessions, families from turnseal.view_state"), [["1", "1"]]);
}

#[tokio::test]
async fn a_page_reads_few_sessions_and_counts_the_rest() {
    let Some(hub) = Site::in_database() else { return };
    let recorder = hub.open();
    for day in 1..=9 {
        hub.import(&recorder, &format!("s{day}"), &work(&format!("s{day}"), &[day])).await;
    }
    let (all, page) = (
        recorder.list().await.unwrap(),
        recorder.list_latest(&Filter::default(), 2).await.unwrap(),
    );
    assert_eq!(
        (&page.sessions[..], page.older.sessions, page.older.families),
        (&all.sessions[..2], 7, 7)
    );
    let mut filter = Filter::default();
    filter.since = "2026-07-07T10:00:00Z".parse().ok();
    let period = recorder.list_where(&filter).await.unwrap();
    assert_eq!((&period.sessions[..], period.hidden), (&all.sessions[..3], 6));
    let recorder = recorder.with_prefixes(true);
    assert_eq!(recorder.resolve(all.sessions[4].id.short()).await.unwrap(), all.sessions[4].id);
    assert!(
        matches!(recorder.resolve("s").await, Err(Error::Ambiguous { matches, .. }) if matches.len() == 9)
    );
}

#[tokio::test]
async fn a_changed_or_deleted_row_is_found_and_repaired() {
    let Some(hub) = Site::in_database() else { return };
    let recorder = hub.open();
    for text in ["one", "two", "three"] {
        say(&recorder, "a", text).await;
    }
    let checkpoint = recorder.checkpoint().await.unwrap();
    hub.query("update turnseal.frames set frame = set_byte(frame, 40, get_byte(frame, 40) # 1) where first = 1");
    let problem = recorder.verify().await.unwrap().problems.remove(0);
    assert_eq!((problem.records, problem.nature), (Some(1..=1), Nature::Accident));
    recorder.repair(&[], &order()).await.unwrap();
    assert!(recorder.verify_against(&checkpoint, None).await.unwrap().ok);

    hub.query("delete from turnseal.frames where first = 1");
    let problem = recorder.verify().await.unwrap().problems.remove(0);
    assert_eq!((problem.records, problem.nature), (Some(1..=1), Nature::Missing));
    assert!(recorder.repair(&[], &order()).await.unwrap().verification.ok);
    say(&recorder, "a", "four").await;
    assert_eq!(texts(&recorder, "a").await, ["one", "three", "four"]);
    assert!(!recorder.verify_against(&checkpoint, None).await.unwrap().ok);

    hub.query("delete from turnseal.logs");
    assert!(!recorder.verify().await.unwrap().ok);
}

#[tokio::test]
async fn the_next_push_replaces_what_a_repair_has_found_damaged() {
    let Some(hub) = Site::in_database() else { return };
    let laptop = Site::new();
    say(&laptop.open(), "a", "hello").await;
    push(&laptop, &hub).await;
    hub.query(r"update turnseal.frames set frame = '\x00' where log = (select id from turnseal.logs where name = 'a')");
    assert!(!hub.open().repair(&[], &order()).await.unwrap().verification.ok);
    assert_eq!(push(&laptop, &hub).await.records, 1);
    assert!(hub.open().verify().await.unwrap().ok);
    assert_eq!(texts(&hub.open(), "a").await, ["hello"]);
}

#[tokio::test]
async fn small_appends_are_joined_and_a_backup_is_a_local_store() {
    let Some(hub) = Site::in_database() else { return };
    let (recorder, copy) = (hub.open(), Site::new());
    for number in 0..150 {
        recorder.append_once(&id("a"), &number.to_string(), &[Event::text("x")]).await.unwrap();
    }
    assert!(hub.query("select count(*) from turnseal.frames")[0][0].parse::<u32>().unwrap() < 64);
    let checkpoint = recorder.checkpoint().await.unwrap();
    assert!(recorder.backup(&copy.path("store")).await.unwrap().ok);
    let key = recorder.verifying_key().await.unwrap();
    assert!(copy.open().verify_against(&checkpoint, Some(&key)).await.unwrap().ok);
    assert_eq!(copy.open().append_once(&id("a"), "7", &[Event::text("x")]).await.unwrap(), 7..8);
}

#[tokio::test]
async fn a_lock_that_went_with_its_connection_fences_its_holder_once_it_is_taken() {
    let Some(hub) = Site::in_database() else { return };
    let open = || store::postgres(&hub.database.as_ref().unwrap().url(), IfAbsent::Create).unwrap();
    let (old, new) = (open(), open());
    let lost = old.try_lock("x").await.unwrap().unwrap();
    // Without its token the holder cannot take the lock again, as if the next had been quicker.
    hub.query("delete from turnseal.locks");
    hub.query(
        "select pg_terminate_backend(pid, 5000) from pg_locks where locktype = 'advisory'
        and database = (select oid from pg_database where datname = current_database())",
    );
    let taken = new.try_lock("x").await.unwrap().unwrap();
    let append = |fence| {
        let mut append = store::Append::new(
            "a",
            vec![store::Record::event(Default::default(), &Event::text("x"))],
        );
        append.fence = Some(fence);
        append
    };
    assert!(matches!(old.append(append(lost.fence())).await, Err(StoreError::Fenced(_))));
    drop(lost);
    assert_eq!(new.append(append(taken.fence())).await.unwrap(), 0..1);
    assert!(old.is_locked("x").await.unwrap());
}

#[tokio::test]
async fn migrations_run_once_and_a_later_schema_is_left_alone() {
    let Some(hub) = Site::in_database() else { return };
    let url = hub.database.as_ref().unwrap().url();
    assert!(matches!(store::postgres(&url, IfAbsent::Fail), Err(StoreError::Absent(_))));
    let opened: Vec<_> = std::thread::scope(|scope| {
        let open = || scope.spawn(|| store::postgres(&url, IfAbsent::Create).unwrap());
        [open(), open(), open()].map(|thread| thread.join().unwrap()).into()
    });
    assert!(opened.iter().all(|store| store.origin() == opened[0].origin()));

    let sql = opened[0].sql().unwrap();
    sql.migrate("host", &["create table turnseal.mine (a int)"]).await.unwrap();
    let broken = &["", "insert into turnseal.mine values (1)", "nonsense"];
    assert!(sql.migrate("host", broken).await.is_err());
    sql.migrate("host", &["", "insert into turnseal.mine values (2)"]).await.unwrap();
    assert_eq!(hub.query("select a from turnseal.mine"), [["2"]]);

    hub.query("insert into turnseal.migrations values ('store', 99)");
    assert!(matches!(store::postgres(&url, IfAbsent::Create), Err(StoreError::Newer { .. })));
}

#[tokio::test]
async fn the_views_show_no_secret_of_a_session_or_of_its_family() {
    let Some(site) = Site::in_database() else { return };
    let (recorder, password, mut info) =
        (site.open(), "vT8qLz31mKpW7xNc", turnseal::SessionInfo::default());
    info.parent = Some(id("parent"));
    recorder.create(&id("helper"), info).await.unwrap();
    run(&recorder, "helper", &format!("login {password}")).await;
    recorder.team().refresh_views().await.unwrap();
    say(&recorder, "parent", &format!("DB_PASSWORD={password}")).await;
    recorder.team().refresh_views().await.unwrap();
    let shown = |sql| site.query(sql).concat().concat();
    assert_eq!(
        shown("select command from turnseal.commands"),
        format!("login {}", masked(password))
    );
    assert!(!shown("select title from turnseal.sessions").contains(password));
}

#[tokio::test]
async fn an_erasure_deletes_the_snapshots_that_earlier_versions_cached() {
    let Some(site) = Site::in_database() else { return };
    let recorder = site.open();
    say(&recorder, "s", "tide").await;
    site.query(r"insert into turnseal.cache values ('\x730061', 'projection', 'tide')");
    recorder.forget(&["s"], &order()).await.unwrap();
    assert_eq!(
        site.query("select count(*) from turnseal.cache where name = 'projection'"),
        [["0"]]
    );
}
