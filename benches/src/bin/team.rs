//! Measures a team's store: a push beside `COPY`, and queries at two sizes.
//!
//! It makes its databases on the server that `TURNSEAL_TEST_POSTGRES` names, as `.ci/postgres run`
//! sets it, and needs `psql` and GNU `time`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde_json::json;
use turnseal::store::{self, Append, IfAbsent, Record};
use turnseal::{Event, KeyFolder, Recorder, Timestamp};
use turnseal_benches::{Cost, Running, Scratch, Tools, files};

const RUNS: usize = 5;
const QUERY_RUNS: usize = 21;
const SESSIONS_PER_ORIGIN: usize = 1000;
/// The generated sessions go back from 2026-01-01, at 100 a day.
const LAST_MILLIS: i64 = 1_767_225_600_000;
const APART_MILLIS: i64 = 864_000;

#[derive(Parser)]
struct Args {
    /// A folder that holds .claude/projects or .codex/sessions
    home: PathBuf,
    #[command(flatten)]
    tools: Tools,
    /// The sessions in the large store, in thousands
    #[arg(long, default_value_t = 100)]
    thousands: usize,
}

struct Bench {
    scratch: Scratch,
    turnseal: PathBuf,
    server: String,
}

fn psql(url: &str, statement: &str) -> Result<String> {
    let output = Command::new("psql").args(["-XqAt", url, "-c", statement]).output()?;
    ensure!(output.status.success(), "{statement}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

fn timed(work: impl FnOnce() -> Result<()>) -> Result<Cost> {
    let began = Instant::now();
    work().map(|()| Cost { wall: began.elapsed().as_secs_f64(), cpu: f64::NAN, memory: f64::NAN })
}

impl Bench {
    /// The URL of an empty store, with no earlier work left for the server to write.
    fn database(&self, name: &str) -> Result<String> {
        psql(&self.server, &format!("drop database if exists turnseal_bench_{name} with (force)"))?;
        psql(&self.server, &format!("create database turnseal_bench_{name}"))?;
        let url =
            format!("{}/turnseal_bench_{name}", self.server.rsplit_once('/').context("no URL")?.0);
        self.run(&format!("token create bench --role admin --store {url}"))?;
        psql(&url, "checkpoint").map(|_| url)
    }

    fn run(&self, args: &str) -> Result<Cost> {
        self.scratch.measure(&self.turnseal, args, false)
    }

    fn copy(&self, table: &str, file: &Path) -> Result<Cost> {
        let url = self.database("copy")?;
        psql(&url, &format!("create table copied ({table})"))?;
        timed(|| psql(&url, &format!("\\copy copied from '{}' binary", file.display())).map(drop))
    }

    fn push_through_server(&self) -> Result<Cost> {
        let (url, mut address) = (self.database("served")?, String::new());
        let mut command = self.scratch.command(&self.turnseal);
        command
            .args(["serve", "--listen", "0", "--store", &url])
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut server = Running(command.spawn()?);
        BufReader::new(server.0.stdout.as_mut().context("no output")?).read_line(&mut address)?;
        let (address, token) =
            address.split_once("/?token=").context("the server did not start")?;
        fs::write(self.scratch.path("home/token"), token)?;
        self.run(&format!("push {address} --token-file token"))
    }

    fn push(&self) -> Result<()> {
        let (frames, lines) = (self.scratch.path("frames"), self.scratch.path("lines"));
        write_lines(&self.scratch.path("home"), &lines)?;
        self.run("import")?;
        let (mut runs, mut url) = (<[Vec<Cost>; 6]>::default(), String::new());
        for _ in 0..RUNS {
            url = self.database("pushed")?;
            runs[0].push(self.run(&format!("push {url} --no-views"))?);
            psql(&url, &format!("\\copy turnseal.frames to '{}' binary", frames.display()))?;
            runs[1].push(self.run(&format!("push {url}"))?);
            runs[2].push(self.run(&format!("push {url}"))?);
            runs[3].push(self.push_through_server()?);
            runs[4].push(self.copy("like turnseal.frames including all", &frames)?);
            runs[5].push(self.copy("line bytea", &lines)?);
        }
        let [push, views, again, served, copy, copy_lines] =
            runs.map(|runs| Cost::median(&runs).wall);
        println!("| Job | Wall s | Speed, as a part of COPY's of the frames | Of the lines |");
        println!("|{}", " --- |".repeat(4));
        for (job, wall) in [
            ("COPY of the frames", copy),
            ("COPY of the source's lines", copy_lines),
            ("push to the database", push),
            ("push through a server", served),
            ("The views of all that was pushed", views),
            ("push with nothing new", again),
        ] {
            println!("| {job} | {wall:.3} | {:.2} | {:.2} |", copy / wall, copy_lines / wall);
        }
        let sizes = "select format('%s MB in all, of which frames take %s and the cache %s',
            sum(pg_total_relation_size(relid))::bigint / 1000000, pg_total_relation_size('turnseal.frames') / 1000000,
            pg_total_relation_size('turnseal.cache') / 1000000) from pg_stat_user_tables";
        println!(
            "\n{} MB of sessions take {}.\n",
            self.scratch.source_bytes / 1_000_000,
            psql(&url, sizes)?
        );
        Ok(())
    }

    /// A store of so many thousand sessions, each thousand from an origin of its own.
    async fn fill(&self, thousands: usize) -> Result<String> {
        let url = self.database(&format!("of_{thousands}"))?;
        let (hub, began) = (Recorder::new(store::postgres(&url, IfAbsent::Fail)?), Instant::now());
        for origin in 0..thousands {
            let laptop = store::memory()?;
            for number in origin * SESSIONS_PER_ORIGIN..(origin + 1) * SESSIONS_PER_ORIGIN {
                laptop.append(session(number)?).await?;
            }
            Recorder::new(laptop)
                .with_keys(KeyFolder::new(self.scratch.path("keys")))
                .push(&hub, &[], false)
                .await?;
            hub.team().refresh_views().await?;
        }
        eprintln!(
            "{thousands},000 sessions were made, pushed and indexed in {:.0?}",
            began.elapsed()
        );
        psql(&url, "vacuum analyze").map(|_| url)
    }

    fn queries(&self, urls: &[String; 2], thousands: usize) -> Result<()> {
        println!(
            "| Query, ms | 1,000 sessions | {thousands},000 | Ratio |\n|{}",
            " --- |".repeat(4)
        );
        for query in
            ["list -n 50", "usage --since 2025-12-29 --until 2025-12-31", "show session-500"]
        {
            let mut runs = [Vec::new(), Vec::new()];
            for _ in 0..QUERY_RUNS {
                for (url, runs) in urls.iter().zip(&mut runs) {
                    runs.push(self.run(&format!("{query} --json --store {url}"))?);
                }
            }
            let [small, large] = runs.map(|runs| Cost::median(&runs).wall * 1e3);
            println!("| `{query}` | {small:.1} | {large:.1} | {:.2} |", large / small);
        }
        Ok(())
    }
}

/// Five turns, each with a command and a response.
fn session(number: usize) -> Result<Append> {
    let at = Timestamp::from_millis(LAST_MILLIS - (number as i64 + 1) * APART_MILLIS);
    let turn = |turn| {
        [
            json!({"type": "turn_started", "prompt": format!("Step {turn} of task {number}")}),
            json!({"type": "item", "id": "c", "kind": "command", "tool": "sh", "text": "cargo test", "output": "ok"}),
            json!({"type": "usage", "model": "gpt-5", "input": 1000, "output": 100}),
            json!({"type": "turn_ended"}),
        ]
    };
    let record =
        |event: serde_json::Value| Ok(Record::event(at, &Event::parse(&event.to_string())?));
    Ok(Append::new(
        format!("session-{number}"),
        (0..5).flat_map(turn).map(record).collect::<Result<_>>()?,
    ))
}

/// Every line of the sessions as a row, in the binary format of `COPY`.
fn write_lines(home: &Path, to: &Path) -> Result<()> {
    let mut out = BufWriter::new(File::create(to)?);
    out.write_all(b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0")?;
    for (file, _) in files(home) {
        for line in fs::read(file)?.split_inclusive(|byte| *byte == b'\n') {
            out.write_all(
                &[&1_i16.to_be_bytes()[..], &i32::try_from(line.len())?.to_be_bytes(), line]
                    .concat(),
            )?;
        }
    }
    out.write_all(&(-1_i16).to_be_bytes())?;
    Ok(out.into_inner()?.sync_all()?)
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    let server =
        std::env::var("TURNSEAL_TEST_POSTGRES").context("run this under `.ci/postgres run`")?;
    let bench = Bench {
        scratch: Scratch::with_sessions(&args.home)?,
        turnseal: args.tools.turnseal()?,
        server,
    };
    bench.push()?;
    let urls = [bench.fill(1).await?, bench.fill(args.thousands).await?];
    bench.queries(&urls, args.thousands)
}
