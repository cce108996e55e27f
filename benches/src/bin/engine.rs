//! Measures the session engine beside SQLite in WAL mode with `synchronous=FULL`.
//!
//! The contenders take turns in short rounds, so that a slow spell of the disk falls on all alike.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use turnseal::store::{self, IfAbsent};
use turnseal::{Event, Item, ItemUpdate, Outcome, Recorder, SessionId};
use turnseal_benches::{DELTA, insert, sqlite};

const ROUNDS: usize = 20;
const PER_ROUND: usize = 100;
const DELTAS: usize = 1_000_000;
const EVENTS_PER_TURN: usize = 20;
const PAGE_TURNS: usize = 30;

/// Prints the figures as Markdown.
#[derive(Parser)]
struct Args {
    /// Where the scratch stores go; it should be on a real disk.
    #[arg(default_value = "target")]
    folder: PathBuf,
}

/// Times in microseconds.
#[derive(Default)]
struct Samples(Vec<f64>);

impl Samples {
    async fn take(
        &mut self,
        count: usize,
        mut work: impl AsyncFnMut() -> Result<()>,
    ) -> Result<()> {
        for _ in 0..count {
            let start = Instant::now();
            work().await?;
            self.0.push(start.elapsed().as_secs_f64() * 1e6);
        }
        Ok(())
    }

    fn median(&mut self) -> f64 {
        self.0.sort_by(f64::total_cmp);
        self.0[self.0.len() / 2]
    }
}

fn row(name: &str, own: f64, other: f64) {
    println!("| {name} | {own:.0} | {other:.0} | {:.2} |", own / other);
}

async fn append(recorder: &Recorder, session: &SessionId) -> Result<()> {
    Ok(recorder.append(session, &[Event::text(DELTA)]).await.map(drop)?)
}

async fn beside_sqlite(folder: &Path) -> Result<()> {
    let (local, connection) =
        (Recorder::open(folder.join("local"))?, sqlite(&folder.join("peer.db"))?);
    let sled = Recorder::new(store::sled_at(folder.join("sled"), IfAbsent::Create)?);
    let (session, mut seqs) = ("single".parse()?, 0..);
    let [mut on_local, mut on_sled, mut on_sqlite, mut on_pool] = <[Samples; 4]>::default();
    // An async host cannot wait for the disk on its own thread, with either store.
    let shared = Arc::new(Mutex::new(sqlite(&folder.join("pooled.db"))?));
    let pooled = async |seq| {
        let shared = shared.clone();
        spawn_blocking(move || insert(&shared.blocking_lock(), "single", seq)).await?
    };
    for _ in 0..ROUNDS {
        on_local.take(PER_ROUND, async || append(&local, &session).await).await?;
        on_pool.take(PER_ROUND, async || pooled(seqs.next().unwrap_or(0)).await).await?;
        on_sled.take(PER_ROUND, async || append(&sled, &session).await).await?;
        on_sqlite
            .take(PER_ROUND, async || insert(&connection, "single", seqs.next().unwrap_or(0)))
            .await?;
    }
    println!("| Figure | turnseal | SQLite | Ratio |\n| --- | --- | --- | --- |");
    row("One durable append, local store, µs", on_local.median(), on_sqlite.median());
    row("The same, with SQLite behind `spawn_blocking`", on_local.median(), on_pool.median());
    row("One durable append, sled store, µs", on_sled.median(), on_sqlite.median());

    let (start, mut writer) = (Instant::now(), local.lock(&"stream".parse()?).await?);
    let mut turn = writer.begin("Go on.").await?;
    for _ in 0..DELTAS {
        turn.text(DELTA).await?;
    }
    turn.finish().await?;
    let (own, start) = (DELTAS as f64 / start.elapsed().as_secs_f64(), Instant::now());
    for first in (0..DELTAS).step_by(1000) {
        let transaction = connection.unchecked_transaction()?;
        (first..first + 1000).try_for_each(|seq| insert(&transaction, "stream", seq))?;
        transaction.commit()?;
    }
    row("Deltas a second", own, DELTAS as f64 / start.elapsed().as_secs_f64());
    Ok(())
}

fn turn(number: usize) -> Vec<Event> {
    let mut events = vec![
        Event::prompt(format!("Do step {number}.")),
        Item::command("call", format!("make step-{number}")).into(),
        ItemUpdate::exited("call", 0, "done").into(),
    ];
    events.resize(EVENTS_PER_TURN - 1, Event::text(DELTA));
    events.push(Event::TurnEnded { turn: None, status: Outcome::Completed, failure: None });
    events
}

async fn page(recorder: &Recorder, session: &SessionId) -> Result<()> {
    let page = recorder.page(session, None, PAGE_TURNS).await?;
    ensure!(page.turns.len() == PAGE_TURNS, "the page is short");
    Ok(())
}

async fn by_size(folder: &Path) -> Result<()> {
    let mut sessions = Vec::new();
    for events in [1_000_000, 1000] {
        let (folder, session) = (folder.join(events.to_string()), "sized".parse()?);
        let recorder = Recorder::open(&folder)?;
        for first in (0..events / EVENTS_PER_TURN).step_by(10) {
            recorder
                .append(&session, &(first..first + 10).flat_map(turn).collect::<Vec<_>>())
                .await?;
        }
        let mut samples = <[Samples; 5]>::default();
        samples[3].take(3, async || page(&Recorder::open(&folder)?, &session).await).await?;
        let open =
            async || Ok(recorder.session("sized").await?.page(None, PAGE_TURNS).await.map(drop)?);
        samples[4].take(5, open).await?;
        page(&recorder, &session).await?;
        sessions.push((recorder, session, samples));
    }
    for _ in 0..ROUNDS {
        for (recorder, session, [_, pages, ..]) in &mut sessions {
            pages.take(2, async || page(recorder, session).await).await?;
        }
    }
    for round in 0..ROUNDS {
        for (recorder, session, [appends, _, fresh, ..]) in &mut sessions {
            appends.take(10, async || append(recorder, session).await).await?;
            recorder.append(session, &turn(round)).await?;
            fresh.take(1, async || page(recorder, session).await).await?;
        }
    }
    println!(
        "\n| Figure, µs | 1,000,000 events | 1,000 events | Ratio |\n| --- | --- | --- | --- |"
    );
    let names = [
        "One durable append",
        "The last page of 30 turns",
        "The same, after a new turn",
        "The same, the first time in a process",
        "The same, through a newly opened `Session`",
    ];
    for (index, name) in names.into_iter().enumerate() {
        let [large, small] = [0, 1].map(|size| sessions[size].2[index].median());
        row(name, large, small);
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let scratch = tempfile::tempdir_in(Args::parse().folder)?;
    beside_sqlite(scratch.path()).await?;
    by_size(scratch.path()).await
}
