//! Stops each kind of process at every step of I/O, and interleaves them at random. The others must
//! give right answers, and only a writer of the same thing may fail with `Busy`.
//!
//! `TURNSEAL_SCHEDULES` sets how many random schedules run, and `TURNSEAL_SEED` the first seed.
#![allow(clippy::expect_used, clippy::unwrap_used)]

mod process;
mod races;
#[path = "../support/mod.rs"]
#[allow(dead_code)]
mod support;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use process::Process;
use support::{log, one, read_and_verify, record};
use turnseal_core::{Record, Timestamp};
use turnseal_log::{
    Checkpoint, Destroy, Error, IfAbsent, Mishap, Result, SignOff, SigningKey, Simulator, Store,
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    /// Appends to log `a`: batches, and a chunk that seals them.
    Write,
    /// Likewise, but a sync fails, and then another record of that length takes the number.
    TakeBack,
    /// Appends to log `b`.
    WriteOther,
    Redact,
    Confirm,
    /// A confirm whose sync of the ledger fails.
    FailToConfirm,
    Read,
    Verify,
    BackUp,
}

use Role::*;

const ROLES: [Role; 8] =
    [Write, TakeBack, WriteOther, Redact, Confirm, FailToConfirm, Read, Verify];

impl Role {
    fn waits_for(self, other: Self) -> bool {
        let groups: [&[Self]; 3] =
            [&[Write, TakeBack, Redact], &[WriteOther], &[Confirm, FailToConfirm]];
        groups.iter().any(|group| group.contains(&self) && group.contains(&other))
    }
}

#[derive(Clone)]
struct World {
    disk: Simulator,
    is_torn: bool,
    /// Each record of `a` that was acknowledged or shown to a reader, but for the first, a secret.
    known: Arc<Mutex<BTreeMap<u64, Record>>>,
    is_redacted: Arc<AtomicBool>,
    signed: Arc<Mutex<Vec<Checkpoint>>>,
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(work)
}

impl World {
    /// Log `a` has a chunk, a batch that the ledger covers, one that it does not, and maybe half of
    /// a third.
    fn new(seed: u64, is_torn: bool) -> Self {
        let (known, is_redacted, signed) = Default::default();
        let world = Self { disk: Simulator::new(seed), is_torn, known, is_redacted, signed };
        block_on(async {
            let store = world.disk.open().unwrap();
            let mut secret = one("a", "secret");
            secret.seal = true;
            store.append(secret).await.unwrap();
            world.write(&*store, "first", false).await.unwrap();
            store.confirm(Vec::new()).await.unwrap();
            world.write(&*store, "second", false).await.unwrap();
            if is_torn {
                let mut files = world.disk.files().into_iter();
                let (name, mut tail) = files.find(|(name, _)| name.ends_with(".tail")).unwrap();
                tail.extend_from_within(..90);
                world.disk.overwrite(&name, tail);
            }
        });
        world
    }

    fn note(&self, seq: u64, record: &Record) {
        let earlier = self.known.lock().unwrap().insert(seq, record.clone());
        assert!(earlier.is_none_or(|earlier| earlier == *record), "record {seq} has changed");
    }

    async fn write(&self, store: &dyn Store, text: &str, seal: bool) -> Result<()> {
        let mut append = one("a", text);
        append.seal = seal;
        store.append(append).await.map(|seqs| self.note(seqs.start, &record(text)))
    }

    /// All that is known by now must be there, and all that is there becomes known.
    async fn read(&self, store: &dyn Store) -> Result<()> {
        let end = self.known.lock().unwrap().last_key_value().unwrap().0 + 1;
        let (is_redacted, log) = (self.is_redacted.load(Ordering::SeqCst), log(store, "a"));
        assert!(store.size(&log).await? >= end);
        let mut next = 0;
        while let Some(chunk) = store.read(&log, next).await? {
            for (seq, found) in chunk.records_from(next) {
                match seq {
                    0 => assert!(!is_redacted || *found != record("secret")),
                    _ => self.note(seq, found),
                }
            }
            next = chunk.seqs().end;
        }
        assert!(next >= end, "{next} records of {end}");
        Ok(())
    }

    /// `failing` is the end of the name of the file whose next sync fails.
    async fn act(&self, role: Role, store: &dyn Store, failing: &Mutex<&str>) -> Result<()> {
        let fail = |file| *failing.lock().unwrap() = file;
        let is_excused = |done| match done {
            Err(Error::Io { .. }) => Ok(()),
            done => done,
        };
        match role {
            Write => {
                for (text, seal) in [("batch", false), ("chunk", true), ("later", false)] {
                    self.write(store, text, seal).await?;
                }
            }
            TakeBack => {
                for (file, seal) in [(".tail", false), (".seg", true)] {
                    fail(file);
                    is_excused(self.write(store, "taken", seal).await)?;
                    self.write(store, "given", seal).await?;
                }
            }
            WriteOther => _ = store.append(one("b", "other")).await?,
            Redact => {
                let sign_off = SignOff::new(Timestamp::from_millis(2), "test");
                store.destroy(&log(store, "a"), Destroy::Before(1), sign_off).await?;
                self.is_redacted.store(true, Ordering::SeqCst);
            }
            Confirm => {
                store.confirm(vec![log(store, "a")]).await?;
                self.sign(store).await?;
            }
            FailToConfirm => {
                fail("ledger");
                is_excused(store.confirm(vec![log(store, "a")]).await)?;
            }
            Read => {
                self.read(store).await?;
                self.read(store).await?;
                self.sign(store).await?;
            }
            Verify => {
                let survey = store.survey().await?;
                assert_eq!(survey.damage, []);
                assert!(self.is_torn || survey.torn.is_empty(), "{:?}", survey.torn);
                assert_eq!(store.list_logs().await?.damage, []);
            }
            BackUp => {
                let (folder, known) =
                    (tempfile::tempdir().unwrap(), self.known.lock().unwrap().len());
                store.backup(folder.path().to_owned()).await?;
                let copy = turnseal_log::local(folder.path(), IfAbsent::Fail)?;
                let (records, damage) = read_and_verify(&*copy, "a").await;
                assert!(records.len() > known && damage.is_empty(), "{damage:?}");
            }
        }
        Ok(())
    }

    async fn sign(&self, store: &dyn Store) -> Result<()> {
        let checkpoint =
            Checkpoint::sign(&store.ledger().await?, &SigningKey::generate(store.origin())?)?;
        self.signed.lock().unwrap().push(checkpoint);
        Ok(())
    }

    fn start(&self, role: Role) -> Process<Result<()>> {
        let world = self.clone();
        Process::start(move |gate| {
            let failing = Arc::new(Mutex::new(""));
            let (disk, file, has_written) =
                (world.disk.clone(), failing.clone(), Mutex::new(false));
            let store = world.disk.open_stepped(move |step| {
                gate();
                let mut file = file.lock().unwrap();
                let is_its = !file.is_empty() && step.ends_with(*file);
                let has_written = std::mem::replace(
                    &mut *has_written.lock().unwrap(),
                    is_its && step.starts_with("append"),
                );
                if has_written && is_its && step.starts_with("sync ") {
                    *file = "";
                    disk.fail_after(0, Mishap::Glitch);
                }
            })?;
            store.patience().set_limit(Duration::ZERO);
            block_on(world.act(role, &*store, &failing))
        })
    }

    /// Ends a process that may have met these others.
    fn finish(process: Process<Result<()>>, role: Role, met: &[Role], case: &str) {
        match process.finish() {
            Ok(Ok(())) => {}
            Ok(Err(Error::Busy { what })) if met.iter().any(|other| role.waits_for(*other)) => {
                assert!(what.starts_with("another "), "{what}");
            }
            ended => unreachable!("{role:?} in {case}: {ended:?}"),
        }
    }

    fn check_after_power_cut(&self, case: &str) {
        self.disk.cut_power();
        block_on(async {
            let store = self.disk.open().unwrap();
            self.read(&*store).await.expect(case);
            assert_eq!(read_and_verify(&*store, "a").await.1, [], "{case}");
            let ledger = store.ledger().await.unwrap();
            for checkpoint in self.signed.lock().unwrap().iter() {
                assert!(ledger.extends(checkpoint).is_ok(), "{case}");
            }
        });
    }
}

fn stop_at_every_step(role: Role, others: &[Role]) {
    for steps in 1.. {
        let (world, case) = (World::new(steps, steps % 2 == 0), format!("{role:?} at {steps}"));
        let mut stopped = world.start(role);
        let has_more = stopped.run(steps as usize);
        let mut others = others.to_vec();
        Rng::with_seed(steps).shuffle(&mut others);
        for other in others {
            World::finish(world.start(other), other, &[role], &case);
        }
        World::finish(stopped, role, &[], &case);
        world.check_after_power_cut(&case);
        if !has_more {
            return assert!(steps > 15, "{case}");
        }
    }
}

#[test]
fn a_stopped_writer_holds_up_only_writers_of_the_same_thing() {
    for role in [Write, TakeBack, Redact, Confirm, FailToConfirm] {
        stop_at_every_step(role, &[Write, WriteOther, Redact, Confirm, Read, Verify]);
    }
}

#[test]
fn a_stopped_reader_holds_up_nobody_and_goes_on_rightly() {
    for role in [Read, Verify, BackUp] {
        stop_at_every_step(role, &[Write, Redact, Confirm]);
    }
}

#[test]
fn no_interleaving_shows_damage_or_a_record_that_is_taken_back() {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let first = number("TURNSEAL_SEED", 0);
    for seed in first..first + number("TURNSEAL_SCHEDULES", 300) {
        let (mut rng, case) = (Rng::with_seed(seed), format!("TURNSEAL_SEED={seed}"));
        let world = World::new(seed, rng.bool());
        let mut roles = vec![Read, [Write, TakeBack][rng.usize(..2)]];
        roles.extend(rng.choose_multiple(ROLES, 2));
        let mut processes: Vec<_> = roles.iter().map(|role| world.start(*role)).collect();
        let (mut running, burst) = (vec![0, 1, 2, 3], [3, 8, 30][rng.usize(..3)]);
        while let Some(at) = rng.choice(running.iter().copied()) {
            if !processes[at].run(rng.usize(1..burst)) {
                running.retain(|other| *other != at);
            }
        }
        for (at, process) in processes.into_iter().enumerate() {
            let mut met = roles.clone();
            let role = met.remove(at);
            World::finish(process, role, &met, &case);
        }
        world.check_after_power_cut(&case);
    }
}

#[test]
fn a_confirm_that_can_wait_leaves_its_heads_owed() {
    let world = World::new(0, false);
    let (stop, stopped) = std::sync::mpsc::sync_channel::<()>(0);
    let holder = world.disk.open_stepped(move |step| {
        if step == "sync ledger" {
            let _ = [stop.send(()), stop.send(())];
        }
    });
    let holder = holder.unwrap();
    let holder = std::thread::spawn(move || block_on(holder.confirm(vec![log(&*holder, "a")])));
    stopped.recv().unwrap();
    block_on(async {
        let store = world.disk.open().unwrap();
        store.patience().set_limit(Duration::from_millis(20));
        store.append(one("b", "x")).await.unwrap();
        store.confirm_unless_busy(Vec::new()).await.unwrap();
        let refusal = store.confirm(Vec::new()).await.unwrap_err();
        assert_eq!(refusal.to_string(), "gave up waiting for another writer of the ledger");
        drop(stopped);
        holder.join().unwrap().unwrap();
        assert_eq!(store.list_logs().await.unwrap().unconfirmed, [log(&*store, "b")]);
        store.confirm(Vec::new()).await.unwrap();
        assert_eq!(store.list_logs().await.unwrap().unconfirmed, []);
    });
}

#[tokio::test]
async fn a_writer_of_an_earlier_release_is_waited_for_and_its_reader_is_not() {
    let folder = tempfile::tempdir().unwrap();
    let store = turnseal_log::local(folder.path(), IfAbsent::Create).unwrap();
    store.append(one("a", "x")).await.unwrap();
    let locks = std::fs::read_dir(folder.path().join("locks")).unwrap().map(Result::unwrap);
    let mut old = locks.filter(|lock| lock.file_name().to_str().unwrap().starts_with("log-"));
    let old = old.find(|lock| lock.file_name().len() == "log-00".len()).unwrap();
    let old = std::fs::File::open(old.path()).unwrap();
    old.lock_shared().unwrap();
    store.append(one("a", "x")).await.unwrap();

    old.unlock().and_then(|()| old.lock()).unwrap();
    let (say, said) = std::sync::mpsc::channel();
    store.patience().on_wait(move |what| say.send(what.to_owned()).unwrap());
    let waiting = store.clone();
    let waiting = std::thread::spawn(move || block_on(waiting.append(one("a", "x"))));
    assert_eq!(said.recv().unwrap(), "another writer of a");
    assert_eq!(store.size(&log(&*store, "a")).await.unwrap(), 2);
    old.unlock().unwrap();
    assert_eq!(waiting.join().unwrap().unwrap(), 2..3);
}
