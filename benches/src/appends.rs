//! Durable appends, beside SQLite in WAL mode with `synchronous=FULL`.

use std::io::Write;
use std::path::Path;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Result, anyhow};
use rusqlite::Connection;
use turnseal::{Event, Recorder, SessionId};

/// The text of each event.
pub const DELTA: &str = "a few more words ";
const ROUNDS: usize = 9;
const PER_ROUND: usize = 640;

/// A database with a table of events.
pub fn sqlite(file: &Path) -> Result<Connection> {
    let connection = Connection::open(file)?;
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
         CREATE TABLE events (session TEXT, seq INTEGER, event TEXT, PRIMARY KEY (session, seq));",
    )?;
    Ok(connection)
}

/// Inserts one event.
pub fn insert(connection: &Connection, session: &str, seq: usize) -> Result<()> {
    let event = serde_json::to_string(&Event::text(DELTA))?;
    connection.prepare_cached("INSERT INTO events VALUES (?, ?, ?)")?.execute((
        session,
        i64::try_from(seq)?,
        event,
    ))?;
    Ok(())
}

/// Appends a second, by turnseal and by SQLite, from so many sessions that each wait for every append;
/// and those of a bare file, which bound what one growing log can do.
///
/// They take turns in short rounds, so that a slow spell of the disk falls on both. SQLite's writers
/// share one connection, as several would sleep on its lock.
pub fn appends_a_second(folder: &Path, sessions: usize) -> Result<[f64; 3]> {
    let (runtime, each) = (tokio::runtime::Runtime::new()?, PER_ROUND / sessions);
    let recorder = Recorder::open(folder.join(format!("appends-{sessions}")))?;
    let connection = Mutex::new(sqlite(&folder.join(format!("appends-{sessions}.db")))?);
    let ours = || {
        runtime.block_on(async {
            let mut writers = tokio::task::JoinSet::new();
            for number in 0..sessions {
                let (recorder, session) =
                    (recorder.clone(), format!("s{number}").parse::<SessionId>()?);
                writers.spawn(async move {
                    for _ in 0..each {
                        recorder.append(&session, &[Event::text(DELTA)]).await?;
                    }
                    anyhow::Ok(())
                });
            }
            writers.join_all().await.into_iter().collect::<Result<()>>()
        })
    };
    let write = |number: usize, round: usize| {
        (round * each..(round + 1) * each).try_for_each(|seq| {
            insert(
                &*connection.lock().map_err(|_| anyhow!("a writer failed"))?,
                &format!("s{number}"),
                seq,
            )
        })
    };
    let mut rates = [Vec::new(), Vec::new(), Vec::new()];
    let mut bare = std::fs::File::create(folder.join(format!("appends-{sessions}.bare")))?;
    for round in 0..ROUNDS {
        let began = Instant::now();
        ours()?;
        rates[0].push((each * sessions) as f64 / began.elapsed().as_secs_f64());
        let began = Instant::now();
        std::thread::scope(|scope| {
            let writers = Vec::from_iter(
                (0..sessions).map(|number| scope.spawn(move || write(number, round))),
            );
            writers
                .into_iter()
                .try_for_each(|writer| writer.join().map_err(|_| anyhow!("a writer failed"))?)
        })?;
        rates[1].push((each * sessions) as f64 / began.elapsed().as_secs_f64());
        let began = Instant::now();
        (0..PER_ROUND)
            .try_for_each(|_| bare.write_all(&[0; 128]).and_then(|()| bare.sync_data()))?;
        rates[2].push(PER_ROUND as f64 / began.elapsed().as_secs_f64());
    }
    Ok(rates.map(|mut rates| {
        rates.sort_by(f64::total_cmp);
        rates[ROUNDS / 2]
    }))
}
