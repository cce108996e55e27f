//! The year's stores, what each week adds to them, and the jobs that are timed.
//!
//! A job whose size on disk is the figure, or whose cost should follow one thing, has its own store.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use turnseal::store::{self, IfAbsent};
use turnseal::{Recorder, Rules};
use turnseal_benches::files;

use crate::WEEKS;
use crate::agents::{claude_turn, gemini_chat, host_event, native_id};

const SESSIONS: usize = 20_000;
const APPENDS: usize = 1_000_000;
const KEYS: usize = 100_000;
const REWRITES: usize = 283;
const GROWTHS: usize = 1500;
const SUBAGENTS: usize = 1000;
const RUNS: usize = 11;

pub(crate) struct Year {
    turnseal: PathBuf,
    folder: PathBuf,
    fraction: usize,
    week: usize,
    /// The milliseconds of each import of the rewritten file this week.
    rewrites: Vec<f64>,
}

fn median(mut runs: Vec<f64>) -> f64 {
    runs.sort_by(f64::total_cmp);
    runs.get(runs.len() / 2).copied().unwrap_or(f64::NAN)
}

async fn millis(work: impl Future<Output = Result<()>>) -> Result<f64> {
    let started = Instant::now();
    work.await.map(|()| started.elapsed().as_secs_f64() * 1e3)
}

impl Year {
    pub(crate) fn new(turnseal: PathBuf, folder: PathBuf, fraction: usize) -> Self {
        Self { turnseal, folder, fraction, week: 0, rewrites: Vec::new() }
    }

    /// This week's share of a year's `total`.
    fn share(&self, total: usize) -> Range<usize> {
        let by = |week: usize| (total / self.fraction * week).div_ceil(WEEKS);
        by(self.week)..by(self.week + 1)
    }

    fn open(&self, store: &str) -> Result<Recorder> {
        Ok(Recorder::open(self.folder.join(store))?)
    }

    fn megabytes(&self, name: &str) -> f64 {
        files(&self.folder.join(name)).map(|(_, bytes)| bytes).sum::<u64>() as f64 / 1e6
    }

    fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&self.folder))?;
        Ok(fs::write(&path, text).map(|()| path)?)
    }

    /// Runs the binary on a store, in a scratch home, and returns its milliseconds.
    fn run(&self, store: &str, args: &str) -> Result<f64> {
        let mut command = Command::new(&self.turnseal);
        command.env_clear().env("HOME", self.folder.join("home")).current_dir(&self.folder);
        command.args(["--store", store]).args(args.split(' ')).stdout(Stdio::null());
        let (started, output) = (Instant::now(), command.output()?);
        ensure!(output.status.success(), "{args}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(started.elapsed().as_secs_f64() * 1e3)
    }

    /// The median time of a command, each time after `before` if there is one.
    fn time(&self, store: &str, before: Option<&str>, args: &str) -> Result<f64> {
        let once = |_| {
            before.map(|before| self.run(store, before)).transpose()?;
            self.run(store, args)
        };
        Ok(median((0..RUNS).map(once).collect::<Result<_>>()?))
    }

    pub(crate) async fn play(&mut self, week: usize) -> Result<()> {
        self.week = week;
        tokio::try_join!(self.sessions(), self.keys())?;
        self.growing_file().await?;
        self.subagents()?;
        self.rewrites.clear();
        for turns in self.share(REWRITES) {
            let path = [self.write("session-1.json", &gemini_chat(turns + 1))?];
            let import = async {
                Ok(self.open("rewritten")?.import(&path, Default::default()).await.map(drop)?)
            };
            self.rewrites.push(millis(import).await?);
        }
        for store in ["main", "keys"] {
            self.run(store, &format!("push ./{store}-team"))?;
        }
        Ok(())
    }

    async fn sessions(&self) -> Result<()> {
        let mut paths = Vec::new();
        for number in self.share(SESSIONS) {
            let text = String::from_iter((0..4).map(|turn| claude_turn(number, None, turn, 1000)));
            paths.push(self.write(&format!("sessions/{}.jsonl", native_id(number)), &text)?);
        }
        let (recorder, session) = (self.open("main")?, "host".parse()?);
        recorder.import(&paths, Default::default()).await?;
        for number in self.share(APPENDS) {
            recorder.append(&session, &[host_event(number)]).await?;
        }
        Ok(recorder.close().await?)
    }

    /// Each write enters the ledger, as that of a `kv put` does.
    async fn keys(&self) -> Result<()> {
        let recorder = self.open("keys")?;
        recorder.append(&"host".parse()?, &[host_event(0)]).await?;
        for number in self.share(KEYS) {
            recorder.kv().put(&format!("key-{number}"), &number).await?;
            recorder.clone().close().await?;
        }
        Ok(())
    }

    async fn growing_file(&self) -> Result<()> {
        let path = [self.folder.join(format!("{}.jsonl", native_id(0)))];
        let sled =
            Recorder::new(store::sled_at(self.folder.join("growing-sled"), IfAbsent::Create)?);
        let local = self.open("growing-local")?;
        for turn in self.share(GROWTHS) {
            let mut file = File::options().create(true).append(true).open(&path[0])?;
            file.write_all(claude_turn(0, None, turn, 2000).as_bytes())?;
            for recorder in [&sled, &local] {
                recorder.import(&path, Default::default()).await?;
            }
        }
        Ok(())
    }

    fn subagents(&self) -> Result<()> {
        let parent = format!("projects/-home-dev-project0/{}", native_id(0));
        self.write(&format!("{parent}.jsonl"), &claude_turn(0, None, 0, 1000))?;
        for number in self.share(SUBAGENTS) {
            self.write(
                &format!("{parent}/subagents/agent-a{number}.jsonl"),
                &claude_turn(0, Some(number), 1, 1000),
            )?;
        }
        self.run("family", "import projects").map(drop)
    }

    /// The first read of the host's session by a new recorder.
    async fn first_read(&self, read: impl AsyncFn(Recorder) -> Result<()>) -> Result<f64> {
        let mut runs = Vec::new();
        for _ in 0..RUNS {
            runs.push(millis(async { read(self.open("main")?).await }).await?);
        }
        Ok(median(runs))
    }

    pub(crate) async fn measure(&self) -> Result<Vec<(&'static str, f64)>> {
        let (host, week, put) = ("host".parse()?, self.week, Some("kv put other 1"));
        let page = async |recorder: Recorder| Ok(recorder.page(&host, None, 30).await.map(drop)?);
        let events = async |recorder: Recorder| {
            let (end, recorder) =
                (recorder.next_seq(&host).await?, recorder.with_masking(Rules::builtin()));
            Ok(recorder.events("host", end.saturating_sub(100)..end).await.map(drop)?)
        };
        self.run("keys", &format!("kv export bdk-{week}"))?;
        let show = format!("show {}", native_id(self.share(SESSIONS).start));
        let restore =
            self.run("family", &format!("restore {} --to restored-{week}", native_id(0)))?;
        Ok(vec![
            ("Sessions", self.share(SESSIONS).end as f64),
            ("`show`, ms", self.time("main", put, &show)?),
            ("`list -n 50`, ms", self.time("main", put, "list -n 50")?),
            ("`checkpoint` of those sessions, ms", self.time("main", put, "checkpoint")?),
            ("`push` of them, ms", self.time("main", put, "push ./main-team")?),
            ("Events of one session", self.share(APPENDS).end as f64),
            ("A new recorder's first `page`, ms", self.first_read(page).await?),
            ("Its first 100 `events`, masked, ms", self.first_read(events).await?),
            ("Keys, each a write to the ledger", self.share(KEYS).end as f64),
            ("`kv put`, ms", self.time("keys", None, "kv put other 1")?),
            ("`kv get`, ms", self.time("keys", put, "kv get key-7")?),
            ("`checkpoint` after those writes, ms", self.time("keys", put, "checkpoint")?),
            ("`push` after them, ms", self.time("keys", put, "push ./keys-team")?),
            (
                "`kv import` of them, ms",
                self.run(&format!("imported-{week}"), &format!("kv import bdk-{week}"))?,
            ),
            ("A rewritten file, kB", self.megabytes("session-1.json") * 1e3),
            ("The store of all its versions, kB", self.megabytes("rewritten") * 1e3),
            ("Of that, the log, kB", self.megabytes("rewritten/logs") * 1e3),
            ("Importing one more, ms", median(self.rewrites.clone())),
            ("Imports of a growing file", self.share(GROWTHS).end as f64),
            ("Its local store, MB", self.megabytes("growing-local")),
            ("Its `sled:` store, MB", self.megabytes("growing-sled")),
            ("Subagents", self.share(SUBAGENTS).end as f64),
            ("`restore`, ms a subagent", restore / self.share(SUBAGENTS).end as f64),
        ])
    }

    pub(crate) fn verify(&self) -> Result<()> {
        let stores = ["main", "main-team", "keys", "rewritten", "family", "sled:growing-sled"];
        stores.into_iter().try_for_each(|store| self.run(store, "verify").map(drop))
    }
}
