//! A client of PostgreSQL that is stopped at every point of its exchange, and a server that is.
#![allow(clippy::unwrap_used)]

mod relay;
mod support;

use std::io::ErrorKind;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use relay::Relay;
use support::{log, one, read_and_verify, record};
use tokio::task::JoinHandle;
use tokio::time::sleep;
use turnseal_core::{LogId, Record, Timestamp};
use turnseal_log::{
    Append, Checkpoint, Destroy, Error, IfAbsent, LogSlice, Patience, Provenance, Prover, Result,
    Row, ScratchDatabase, SignOff, SigningKey, Store,
};

const SYNC: u8 = b'S';
const COUNT: &str = "update turnseal.counter set count = count + $1::bigint returning count::text";

struct Scene {
    /// It reaches the database through the relay.
    victim: Arc<dyn Store>,
    other: Arc<dyn Store>,
    /// It gives up soon.
    rival: Arc<dyn Store>,
    relay: Relay,
    database: ScratchDatabase,
}

fn open(url: &str) -> Arc<dyn Store> {
    turnseal_log::postgres(url, IfAbsent::Create).unwrap()
}

fn listen(patience: &Patience) -> Arc<Mutex<Vec<String>>> {
    let told = Arc::new(Mutex::new(Vec::new()));
    let listener = told.clone();
    patience.on_wait(move |what| listener.lock().unwrap().push(what.to_owned()));
    told
}

async fn redact(store: &dyn Store, name: &str) -> Result<()> {
    let which = Destroy::Masking([(0, record("masked").payload)].into());
    store.destroy(&log(store, name), which, SignOff::new(Timestamp::from_millis(1), "me")).await
}

async fn cache(store: &dyn Store) -> Result<()> {
    store.tables().await?.write(vec![Row { table: "t", key: vec![1], value: Some(vec![2]) }]).await
}

async fn count(store: &dyn Store) -> Result<Vec<String>> {
    store.sql().unwrap().run(vec![(COUNT, "1".to_owned()); 2]).await
}

/// Appends to a store, and returns the whole log.
async fn grow(source: &dyn Store, append: Append) -> LogSlice {
    let (log, key) = (log(source, &append.name), SigningKey::generate(source.origin()).unwrap());
    source.append(append).await.unwrap();
    source.confirm(Vec::new()).await.unwrap();
    let ledger = source.ledger().await.unwrap();
    let inclusion = Prover::new(&ledger).include(&log).unwrap();
    let checkpoint = Checkpoint::sign(&ledger, &key).unwrap();
    let proof = Provenance::new(&checkpoint, &key.verifying_key(), inclusion);
    source.slice(&log, 0, Some(proof)).await.unwrap()
}

/// Another store's log of one record, and of two.
async fn slices() -> [LogSlice; 2] {
    let source = turnseal_log::memory().unwrap();
    [grow(&*source, one("s", "one")).await, grow(&*source, one("s", "two")).await]
}

/// A record that does not compress.
fn noise(bytes: usize) -> Record {
    let mut payload = vec![0; bytes];
    fastrand::Rng::with_seed(1).fill(&mut payload);
    Record { payload: payload.into(), ..record("") }
}

async fn receive(store: &dyn Store, slice: LogSlice) -> Result<()> {
    store.receive(vec![slice]).await?.remove(0).map(drop)
}

impl Scene {
    async fn new() -> Option<Self> {
        let database = ScratchDatabase::new().unwrap()?;
        let (relay, other) = (Relay::to(&database.url())?, open(&database.url()));
        let (victim, rival) = (open(&relay.url), open(&database.url()));
        rival.patience().set_limit(Duration::from_millis(50));
        other.patience().set_limit(Duration::from_secs(10));
        let counter = &["create table turnseal.counter as select 0::bigint as count"];
        other.sql().unwrap().migrate("test", counter).await.unwrap();
        Some(Self { victim, other, rival, relay, database })
    }

    /// Starts `work`, and stops its client after so many messages. Returns the type of the message
    /// that is held back, or `None` if the work needed no more.
    async fn stop(
        &self,
        messages: usize,
        work: impl Future<Output = Result<()>> + Send + 'static,
    ) -> (JoinHandle<Result<()>>, Option<u8>) {
        self.relay.stop_after(messages);
        let work = tokio::spawn(work);
        while !work.is_finished() && self.relay.withheld().is_none() {
            sleep(Duration::from_millis(1)).await;
        }
        (work, self.relay.withheld())
    }

    /// Does all that must not wait for a writer of the log `name`.
    async fn go_on(&self, name: &str) {
        let (other, own) = (&*self.other, format!("beside {name}"));
        other.append(one(&own, "secret")).await.unwrap();
        other.confirm(vec![log(other, name)]).await.unwrap();
        cache(other).await.unwrap();
        redact(other, &own).await.unwrap();
        other.scrub(false).await.unwrap();
        count(other).await.unwrap();
        other.read(&log(other, name), 0).await.unwrap();
        other.check_writable().await.unwrap();
    }

    async fn resume(&self, work: JoinHandle<Result<()>>) {
        self.relay.resume();
        work.await.unwrap().unwrap();
    }

    /// A log's texts, which must be sound, as must the ledger.
    async fn records(&self, name: &str) -> Vec<Record> {
        let (records, damage) = read_and_verify(&*self.other, name).await;
        assert_eq!(damage, []);
        records
    }

    /// Stops a redaction of `name` while it holds that log.
    async fn stop_holding(&self, name: &'static str) -> JoinHandle<Result<()>> {
        for messages in 0.. {
            let (victim, size) = (self.victim.clone(), self.records(name).await.len() as u64);
            let sign_off = SignOff::new(Timestamp::from_millis(1), "me");
            let forget = async move {
                victim.destroy(&log(&*victim, name), Destroy::Before(size), sign_off).await
            };
            let (work, withheld) = self.stop(messages, forget).await;
            let idle = "select from pg_stat_activity where datname = current_database()
                and state = 'idle in transaction' and backend_xid is not null";
            if withheld.unwrap() == b'B' && !self.database.query(idle).unwrap().is_empty() {
                return work;
            }
            self.resume(work).await;
        }
        unreachable!()
    }
}

fn is_busy<T>(result: Result<T>) -> bool {
    matches!(result, Err(Error::Busy { .. })) || result.map(|_| false).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stopped_append_holds_nothing_between_its_requests() {
    let Some(scene) = Scene::new().await else { return };
    for messages in 0.. {
        let (name, victim) = (format!("a{messages}"), scene.victim.clone());
        let mut append = one(&name, "stopped");
        append.key = Some("key".to_owned());
        let append = async move { victim.append(append).await.map(drop) };
        let (work, withheld) = scene.stop(messages, append).await;
        scene.go_on(&name).await;
        let was_busy = is_busy(scene.rival.append(one(&name, "rival")).await);
        assert!(!was_busy || withheld == Some(SYNC), "after {messages} messages");
        scene.resume(work).await;
        let records = scene.records(&name).await;
        assert!(records.contains(&record("stopped")));
        assert_eq!(records.len(), 2 - usize::from(was_busy));
        if withheld.is_none() {
            return assert!(messages > 6);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stopped_push_holds_at_most_its_own_log() {
    let Some(scene) = Scene::new().await else { return };
    // The second overlaps what the store has, and so is merged in a transaction.
    for is_merged in [false, true] {
        for messages in 0.. {
            let ([short, long], victim) = (slices().await, scene.victim.clone());
            if is_merged {
                receive(&*scene.other, short).await.unwrap();
            }
            let (id, sent): (LogId, _) = (long.log().clone(), long.clone());
            let push = async move { receive(&*victim, sent).await };
            let (work, withheld) = scene.stop(messages, push).await;
            scene.go_on(&format!("{is_merged}{messages}")).await;
            receive(&*scene.other, slices().await[0].clone()).await.unwrap();
            let was_busy = is_busy(receive(&*scene.rival, long.clone()).await);
            assert!(!was_busy || is_merged || withheld == Some(SYNC), "after {messages} messages");
            scene.resume(work).await;
            let head = long.provenance().inclusion().head();
            assert_eq!(scene.other.head(&id).await.unwrap(), head);
            assert_eq!(scene.other.slice(&id, 0, None).await.unwrap().seqs(), 0..2);
            if withheld.is_none() {
                break;
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stopped_redaction_holds_only_its_own_log() {
    let Some(scene) = Scene::new().await else { return };
    let mut refusals = 0;
    for messages in 0.. {
        let (name, victim) = (format!("a{messages}"), scene.victim.clone());
        scene.other.append(one(&name, "secret")).await.unwrap();
        let own = name.clone();
        let (work, withheld) =
            scene.stop(messages, async move { redact(&*victim, &own).await }).await;
        scene.go_on(&name).await;
        let was_busy = is_busy(scene.rival.append(one(&name, "rival")).await);
        scene.resume(work).await;
        let records = scene.records(&name).await;
        assert_eq!(records[0].payload, record("masked").payload);
        assert_eq!(records.contains(&record("rival")), !was_busy);
        refusals += usize::from(was_busy);
        if withheld.is_none() {
            return assert!(refusals > 0);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stopped_confirm_query_or_backup_holds_up_nobody() {
    let Some(scene) = Scene::new().await else { return };
    for job in ["confirm", "query", "backup"] {
        for messages in 0.. {
            let (name, victim) = (format!("{job}{messages}"), scene.victim.clone());
            scene.other.append(one(&name, "first")).await.unwrap();
            let (id, folder) = (log(&*victim, &name), tempfile::tempdir().unwrap());
            let work = async move {
                match job {
                    "confirm" => victim.confirm(vec![id]).await,
                    "query" => cache(&*victim).await.and(count(&*victim).await.map(drop)),
                    _ => victim.backup(folder.path().to_owned()).await,
                }
            };
            let (work, withheld) = scene.stop(messages, work).await;
            scene.other.append(one(&name, "second")).await.unwrap();
            scene.go_on(&name).await;
            scene.resume(work).await;
            // A backup's further messages read one log after another.
            if withheld.is_none() || job == "backup" && messages == 16 {
                break;
            }
        }
    }
    let survey = scene.other.survey().await.unwrap();
    assert_eq!(survey.damage, []);
    assert!(survey.logs.iter().all(|log| log.confirmed.is_sorted_by_key(|head| head.size)));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_server_ends_a_stopped_rewrite_and_its_waiters_leave_the_pool_free() {
    let Some(scene) = Scene::new().await else { return };
    scene.other.append(one("a", "first")).await.unwrap();
    scene.victim.patience().set_limit(Duration::from_secs(6));
    let work = scene.stop_holding("a").await;
    let url = scene.database.url();
    let store = open(&format!("{url}{}pool=2", if url.contains('?') { '&' } else { '?' }));
    let told = listen(store.patience());
    let waiters = [(); 4].map(|()| store.clone());
    let waiters =
        waiters.map(|store| tokio::spawn(async move { store.append(one("a", "x")).await }));
    store.append(one("b", "x")).await.unwrap();
    assert!(!waiters.iter().any(JoinHandle::is_finished));
    for waiter in waiters {
        waiter.await.unwrap().unwrap();
    }
    assert!(told.lock().unwrap().contains(&"another writer of a in the database".to_owned()));
    scene.relay.resume();
    work.await.unwrap().unwrap_err();
    assert!(scene.records("a").await.ends_with(&vec![record("x"); 4]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_silent_server_is_announced_and_given_up_on_until_it_is_back() {
    let Some(scene) = Scene::new().await else { return };
    let (store, patience) = (&*scene.victim, Patience::default());
    let lock = store.try_lock("x").await.unwrap().unwrap();
    let told = [store.patience(), &patience].map(|patience| {
        patience.set_limit(Duration::from_secs(3));
        listen(patience)
    });
    scene.relay.stop_after(0);
    let url = scene.relay.url.clone();
    let opened = tokio::task::spawn_blocking(move || {
        turnseal_log::postgres_with(&url, IfAbsent::Fail, patience).err()
    });
    let (appended, listed, locked) =
        tokio::join!(store.append(one("a", "x")), store.list_logs(), store.try_lock("y"));
    for error in [appended.err(), listed.err(), locked.err(), opened.await.unwrap()] {
        let Some(Error::Io { cause, .. }) = &error else { panic!("{error:?}") };
        assert_eq!(cause.kind(), ErrorKind::TimedOut);
    }
    store.check_writable().await.unwrap_err();
    for told in told {
        assert!(matches!(&told.lock().unwrap()[..], [what] if what.starts_with("the database ")));
    }
    scene.relay.resume();
    store.check_writable().await.unwrap();
    let mut append = one("a", "y");
    append.fence = Some(lock.fence());
    store.append(append).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_long_statement_and_a_slow_line_are_waited_for() {
    let Some(scene) = Scene::new().await else { return };
    let (store, other) = (&*scene.victim, &*scene.other);
    [store, other].iter().for_each(|store| store.patience().set_limit(Duration::from_secs(3)));
    let noise = noise(400 << 10);
    other.append(Append::new("a", vec![noise.clone()])).await.unwrap();
    scene.relay.slow_down(Duration::from_millis(45));
    let (id, long) = (log(store, "a"), vec![("select pg_sleep($1::float8)::text", "5".to_owned())]);
    let (chunk, slept) = tokio::join!(store.read(&id, 0), other.sql().unwrap().run(long));
    assert!(chunk.unwrap().unwrap().records_from(0).next() == Some((0, &noise)));
    assert_eq!(slept.unwrap(), [""]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_far_writer_is_not_starved_by_near_ones() {
    let Some(scene) = Scene::new().await else { return };
    let write = |store: Arc<dyn Store>, text: &'static str| async move {
        store.append(one("a", text)).await.unwrap();
        store.confirm(Vec::new()).await.unwrap();
    };
    scene.relay.slow_down(Duration::from_millis(5));
    let (far, mut near) = (tokio::spawn(write(scene.victim.clone(), "far")), 0);
    while !far.is_finished() {
        write(scene.other.clone(), "near").await;
        near += 1;
        assert!(near < 20_000);
    }
    far.await.unwrap();
    assert_eq!(scene.records("a").await.len(), near + 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_push_too_large_for_one_statement_arrives_whole() {
    let Some(scene) = Scene::new().await else { return };
    let (source, noise) = (turnseal_log::memory().unwrap(), noise(22 << 20));
    for _ in 0..3 {
        source.append(Append::new("s", vec![noise.clone()])).await.unwrap();
    }
    let slice = grow(&*source, one("s", "last")).await;
    let (id, bytes) = (slice.log().clone(), slice.bytes());
    assert!(bytes > 64 << 20);
    receive(&*scene.other, slice).await.unwrap();
    let stored = scene.other.slice(&id, 0, None).await.unwrap();
    assert_eq!((stored.seqs(), stored.bytes()), (0..4, bytes));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_database_that_is_full_or_read_only_is_not_writable() {
    let Some(scene) = Scene::new().await else { return };
    let (store, run) = (&*scene.other, |sql| scene.database.query(sql).unwrap());
    run("create function turnseal.no_room() returns trigger language plpgsql as 'begin raise disk_full; end';
        create trigger no_room before insert on turnseal.frames execute function turnseal.no_room()");
    let refusal = store.append(one("a", "x")).await.unwrap_err();
    assert!(matches!(refusal, Error::Io { cause, .. } if cause.kind() == ErrorKind::StorageFull));
    store.check_writable().await.unwrap_err();
    run("drop trigger no_room on turnseal.frames");
    store.check_writable().await.unwrap();
    assert_eq!(run("select count(*) from turnseal.frames"), [["0"]]);

    run("do $$ begin execute format('alter database %I set default_transaction_read_only = on',
        current_database()); end $$");
    let refusal = open(&scene.database.url()).check_writable().await.unwrap_err();
    assert!(refusal.to_string().contains("read-only"), "{refusal}");
}
