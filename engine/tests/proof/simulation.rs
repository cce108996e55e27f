//! Seeded schedules of appends, seals, imports, redactions and repairs on a disk that fails at any
//! step, and that tears, reorders and drops what was not synced.
//!
//! `TURNSEAL_SCHEDULES` sets how many run, and `TURNSEAL_SEED` the first seed.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use turnseal::store::{LogId, Mishap, Simulator, Store};
use turnseal::{Checkpoint, Event, KeyFolder, Recorder};

use crate::support::*;

const STEPS: usize = 10;
/// Signing an empty store, and a repair after a repair that died between a rename and its sync.
const ONCE_FAILED: [u64; 2] = [965, 8167];
const SESSIONS: [&str; 2] = ["a", "b"];

type Check<T = ()> = Result<T, String>;

struct World<'a> {
    rng: Rng,
    site: &'a Site,
    disk: Simulator,
    /// Each acknowledged event: its session and number, its secret, and its other text.
    appended: BTreeMap<(&'static str, u64), (String, String)>,
    /// The prompts in the agent's file, and how many of them an import has acknowledged.
    prompts: Vec<String>,
    imported: usize,
    redacted: Vec<String>,
    checkpoint: Option<Checkpoint>,
}

fn ensure(holds: bool, failure: impl Fn() -> String) -> Check {
    if holds { Ok(()) } else { Err(failure()) }
}

fn text<T>(result: Result<T, impl ToString>) -> Check<T> {
    result.map_err(|error| error.to_string())
}

impl World<'_> {
    fn recorder(&self, store: Arc<dyn Store>) -> Recorder {
        Recorder::new(store).with_keys(KeyFolder::new(self.site.path("keys")))
    }

    fn secret(&mut self) -> String {
        token(self.rng.u64(..))
    }

    /// Does one thing, and notes what it acknowledged.
    async fn act(&mut self, kind: u8, store: &Arc<dyn Store>) -> turnseal::Result<()> {
        let recorder = self.recorder(store.clone());
        match kind {
            0..=4 => {
                // Sizes for a batch, for a tail that must be sealed, and for a chunk of its own.
                let (session, len) = (
                    SESSIONS[self.rng.usize(..2)],
                    [9, 900, 120_000, 120_000, 140_000][usize::from(kind)],
                );
                let (secret, rest) = (self.secret(), "-".repeat(len));
                let seq = recorder
                    .append(&id(session), &[Event::text(format!("{secret} {rest}"))])
                    .await?
                    .start;
                self.appended.insert((session, seq), (secret, rest));
            }
            5 => {
                let prompt = self.secret();
                self.prompts.push(prompt);
                let report = recorder
                    .import(
                        &[self.site.write(ID, &transcript(ID, &self.prompts))],
                        Default::default(),
                    )
                    .await?;
                self.imported =
                    if report.notes.is_empty() { self.prompts.len() } else { self.imported };
            }
            6 | 7 => {
                let mut secrets: Vec<_> =
                    self.appended.values().map(|(secret, _)| secret).collect();
                secrets.extend(&self.prompts[..self.imported]);
                if let Some(secret) = self.rng.choice(secrets).cloned() {
                    recorder.redact(None, literal(&secret), &order()).await?;
                    self.redacted.push(secret);
                }
            }
            8 => self.checkpoint = Some(recorder.checkpoint().await?),
            _ => drop(recorder.repair(&[], &order()).await?),
        }
        Ok(())
    }

    /// One bad byte in a store at rest, which a repair must mend however often it is interrupted.
    async fn spoil(&mut self) -> Check {
        let store = text(self.disk.open())?;
        text(self.recorder(store.clone()).repair(&[], &order()).await)?;
        self.disk.cut_power();
        let files = self.disk.files().into_iter().filter(|(name, bytes)| {
            !bytes.is_empty() && name != "turnseal-store" && !name.starts_with("torn/")
        });
        if let Some((name, mut bytes)) = self.rng.choice(files.collect::<Vec<_>>()) {
            let at = self.rng.usize(..bytes.len());
            bytes[at] ^= self.rng.u8(1..);
            self.disk.overwrite(&name, bytes);
        }
        Ok(())
    }

    async fn run(&mut self) -> Check {
        let mut process = None;
        for _ in 0..STEPS {
            let kind = self.rng.u8(..10);
            if kind == 9 {
                process = None;
                self.spoil().await?;
            }
            let mut is_fatal = false;
            if self.rng.u8(..3) > 0 {
                let mishap = [Mishap::Death, Mishap::Death, Mishap::Glitch, Mishap::Full]
                    [self.rng.usize(..4)];
                let steps_max = [4, 12, 40][self.rng.usize(..3)];
                self.disk.fail_after(self.rng.usize(..steps_max), mishap);
                is_fatal = mishap == Mishap::Death;
            }
            let done = match process.take().map_or_else(|| self.disk.open(), Ok) {
                Ok(store) => self.act(kind, process.insert(store)).await,
                Err(error) => Err(error.into()),
            };
            let has_failed = self.disk.restart();
            ensure(has_failed || done.is_ok(), || {
                format!("step {kind} failed on a sound disk: {done:?}")
            })?;
            let is_cut = self.rng.bool();
            if has_failed && is_fatal || is_cut {
                process = None;
            }
            if is_cut {
                self.disk.cut_power();
            }
            if kind == 9 && done.is_err() {
                text(self.recorder(text(self.disk.open())?).repair(&[], &order()).await)?;
            }
            if is_cut {
                self.check().await?;
            }
        }
        self.disk.cut_power();
        self.check().await
    }

    async fn check(&self) -> Check {
        // A check opens a copy, so that its own writes settle nothing.
        let (files, copy) = (self.disk.files(), Simulator::new(0));
        files.iter().for_each(|(name, bytes)| copy.overwrite(name, bytes.clone()));
        let store = text(copy.open())?;
        let recorder = self.recorder(store.clone());
        let verification = text(match &self.checkpoint {
            Some(checkpoint) => recorder.verify_against(checkpoint, None).await,
            None => recorder.verify().await,
        })?;
        let verification = verification.allowing_erasures();
        ensure(verification.ok, || format!("{:?}", verification.problems))?;
        let is_amended = |session: &str| {
            verification.logs.iter().any(|log| log.session == session && !log.amendments.is_empty())
        };
        for ((session, seq), (secret, rest)) in &self.appended {
            let chunk = text(
                store
                    .read(&LogId { origin: store.origin(), name: session.to_string() }, *seq)
                    .await,
            )?;
            let found =
                chunk.and_then(|chunk| Some(chunk.records_from(*seq).next()?.1.payload.clone()));
            let is = |secret: &str| {
                found.as_deref()
                    == Some(
                        format!(r#"{{"type":"text_delta","text":"{secret} {rest}"}}"#).as_bytes(),
                    )
            };
            ensure(is(secret) || is_amended(session) && is(&masked(secret)), || {
                format!("record {seq} of {session} is lost")
            })?;
        }
        if self.imported > 0 {
            text(recorder.session(ID).await)?;
            let found = texts(&recorder, ID).await;
            let is_there = |(n, prompt): (usize, &String)| {
                found.get(n).is_some_and(|text| text == prompt || *text == masked(prompt))
            };
            ensure(self.prompts[..self.imported].iter().enumerate().all(is_there), || {
                "an imported line is lost".into()
            })?;
        }
        for (name, bytes) in &files {
            ensure(!self.redacted.iter().any(|secret| holds(bytes, secret)), || {
                format!("{name} holds a redacted secret")
            })?;
        }
        Ok(())
    }
}

async fn schedule(site: &Site, seed: u64, ignored_sync: Option<&'static str>) -> Check {
    let disk = Simulator::new(seed);
    disk.ignore_syncs(move |name| ignored_sync.is_some_and(|ignored| name.ends_with(ignored)));
    let (appended, prompts, redacted) = Default::default();
    World {
        rng: Rng::with_seed(!seed),
        site,
        disk,
        appended,
        prompts,
        imported: 0,
        redacted,
        checkpoint: None,
    }
    .run()
    .await
}

#[tokio::test]
async fn no_schedule_loses_what_was_acknowledged_or_keeps_what_was_redacted() {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (site, first) = (Site::new(), number("TURNSEAL_SEED", 0));
    for seed in (first..first + number("TURNSEAL_SCHEDULES", 100)).chain(ONCE_FAILED) {
        assert_eq!(schedule(&site, seed, None).await, Ok(()), "TURNSEAL_SEED={seed}");
    }
}

#[tokio::test]
async fn a_sync_that_is_left_out_is_noticed() {
    let site = Site::new();
    for ignored in [".tail", ".seg", ".seg.new", "logs/", "ledger", "ledger.new"] {
        let mut seeds = 0..500;
        while schedule(&site, seeds.next().expect(ignored), Some(ignored)).await.is_ok() {}
    }
}
