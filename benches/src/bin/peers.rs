//! Runs turnseal and its peers on one home directory, in turn, and prints the ratios.
//!
//! All get a scratch `HOME` with a copy of the sessions, a cleared environment and no network. It
//! needs Linux, `unshare`, `ip`, GNU `time`, `rg`, `zstd` and `openssl`, and Python and npm to install
//! the peers.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use turnseal_benches::{Cost, NEEDLE, Scratch, Tools, appends_a_second, files, isolated};

/// How often each quick job runs.
const QUERY_RUNS: u8 = 11;
const ALL: &str = "find . -name '*.jsonl' -exec cat {} +";

#[derive(Parser)]
struct Args {
    /// A folder that holds .claude/projects or .codex/sessions [default: a generated one]
    home: Option<PathBuf>,
    /// The size of the generated home
    #[arg(long, default_value_t = 300, conflicts_with = "home")]
    mb: u64,
    /// A much larger home, to see how turnseal alone scales to it
    #[arg(long, value_name = "HOME")]
    large: Option<PathBuf>,
    #[command(flatten)]
    tools: Tools,
    /// How often each slow job runs; medians are printed
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// Compare masked output with `--no-mask`, in place of the peers
    #[arg(long)]
    masking: bool,
    /// A rare text to search for, without spaces
    #[arg(long, default_value = NEEDLE)]
    needle: String,
}

struct Bench {
    scratch: Scratch,
    turnseal: PathBuf,
    /// Claude Code's largest file and its median one.
    sessions: [PathBuf; 2],
}

type Job<'a> = &'a dyn Fn() -> Result<Cost>;

/// The medians of two jobs that take turns.
fn in_turn(runs: u8, jobs: [Job; 2]) -> Result<[Cost; 2]> {
    let mut costs = [Vec::new(), Vec::new()];
    for _ in 0..runs {
        for (job, costs) in jobs.iter().zip(&mut costs) {
            costs.push(job()?);
        }
    }
    Ok(costs.map(|runs| Cost::median(&runs)))
}

fn row(job: &str, beside: &str, [ours, theirs]: [Cost; 2]) {
    let pair = |a: f64, b: f64| match a / b {
        // GNU time counts CPU in hundredths of a second.
        ratio if !ratio.is_normal() => format!("{a:.3} | {b:.3} | "),
        ratio if ratio < 0.5 => format!("{a:.3} | {b:.3} | 1/{:.1}", 1.0 / ratio),
        ratio => format!("{a:.3} | {b:.3} | {ratio:.2}"),
    };
    let (wall, cpu) = (pair(ours.wall, theirs.wall), pair(ours.cpu, theirs.cpu));
    println!("| {job} | {beside} | {wall} | {cpu} | {:.0} | {:.0} |", ours.memory, theirs.memory);
}

impl Bench {
    fn new(scratch: Scratch, turnseal: &Path) -> Result<Self> {
        let is_session = |path: &Path| {
            path.extension().is_some_and(|kind| kind == "jsonl")
                && !path.iter().any(|part| part == "subagents")
        };
        let mut all = Vec::from_iter(
            files(&scratch.path("home/.claude")).filter(|(path, _)| is_session(path)),
        );
        all.sort_by_key(|(_, bytes)| *bytes);
        let largest = all.last().context("the home has no session of Claude Code")?.0.clone();
        Ok(Self {
            sessions: [largest, all[all.len() / 2].0.clone()],
            scratch,
            turnseal: turnseal.to_owned(),
        })
    }

    fn run(&self, args: &str) -> Result<Cost> {
        self.scratch.measure(&self.turnseal, args, false)
    }

    /// A store is not deleted, as ext4 is then slow to make new files for some seconds.
    fn set_aside(&self, store: &str) -> Result<()> {
        let path = self.scratch.path(store);
        if path.exists() {
            fs::rename(path, tempfile::tempdir_in(self.scratch.path(""))?.keep().join("old"))?;
        }
        Ok(())
    }

    fn first_import(&self) -> Result<Cost> {
        self.set_aside("turnseal")?;
        self.run("import")
    }

    fn id(&self, place: usize) -> String {
        self.sessions[place].file_stem().unwrap_or_default().display().to_string()
    }

    fn last_page(&self, place: usize) -> Result<Cost> {
        self.run(&format!("show {} --limit 30", self.id(place)))
    }

    fn search(&self, needle: &str, runs: u8) -> Result<[Cost; 2]> {
        let search = || self.run(&format!("search {needle} --json"));
        let scan =
            || self.scratch.measure(Path::new("rg"), &format!("--hidden -lF {needle} ."), false);
        in_turn(runs, [&search, &scan])
    }

    /// What masking adds, once the sessions have been searched for secrets, and the first time.
    fn beside_no_mask(&self, runs: u8) -> Result<()> {
        let pair = |job: &str, runs, before: &dyn Fn() -> Result<()>, args: &str| {
            let run = |flag| before().and_then(|()| self.run(&format!("{args}{flag}")));
            let costs = in_turn(runs, [&|| run(""), &|| run(" --no-mask")])?;
            row(job, "`--no-mask`", costs);
            anyhow::Ok(())
        };
        let fresh = || self.first_import().map(drop);
        pair("`list`, after the first import", runs, &fresh, "list")?;
        self.run("list")?;
        for (job, args) in [
            ("`list`", "list".to_owned()),
            ("`show`, median session", format!("show {}", self.id(1))),
            ("`show`, largest session", format!("show {}", self.id(0))),
        ] {
            pair(job, QUERY_RUNS * 3, &|| Ok(()), &args)?;
        }
        let (no_team, push) = (|| self.set_aside("team"), "push ../team");
        pair("`push` to a folder", runs, &no_team, push)?;
        pair("`push`, after the first import", runs, &|| fresh().and(no_team()), push)
    }

    fn beside_peers(
        &self,
        args: &Args,
        [agentsview, ccusage, replay]: &[PathBuf; 3],
    ) -> Result<()> {
        let scratch = &self.scratch;
        let sync = || scratch.measure(agentsview, "sync", false);
        let first_sync = || {
            self.set_aside("agentsview")?;
            sync()
        };
        row(
            "First import",
            "agentsview",
            in_turn(args.runs, [&|| self.first_import(), &first_sync])?,
        );
        fs::create_dir(scratch.path("floor"))?;
        let floor = format!(
            "{ALL} | zstd -q -3 --single-thread -fo ../floor/all.zst && {ALL} | openssl dgst -sha256"
        );
        row(
            "First import",
            "`zstd -3`, then `openssl dgst`",
            in_turn(args.runs, [&|| self.first_import(), &|| scratch.measure_line(&floor)])?,
        );
        let sizes = ["turnseal", "floor", "agentsview"].map(|name| scratch.megabytes(name));
        row(
            "Import, nothing new",
            "agentsview",
            in_turn(QUERY_RUNS, [&|| self.run("import"), &sync])?,
        );

        row(
            "A small query: `list -n 10`",
            "`true`",
            in_turn(
                QUERY_RUNS,
                [&|| self.run("list -n 10"), &|| scratch.measure(Path::new("true"), "", false)],
            )?,
        );
        let usage = || scratch.measure(ccusage, "daily --offline --json", false);
        row("`usage`", "ccusage", in_turn(QUERY_RUNS, [&|| self.run("usage --json"), &usage])?);
        row("Rare substring", "`rg`", self.search(&args.needle, QUERY_RUNS)?);
        row(
            "Last page, largest session",
            "The median session's",
            in_turn(QUERY_RUNS, [&|| self.last_page(0), &|| self.last_page(1)])?,
        );
        let export = || self.run(&format!("export {} --format html", self.id(0)));
        let render = || {
            scratch.measure_line(&format!(
                "node '{}' '{}' -o ../out.html",
                replay.display(),
                self.sessions[0].display()
            ))
        };
        row("HTML of the largest", "claude-replay", in_turn(args.runs, [&export, &render])?);

        let roots = [("claude", ".claude"), ("codex", ".codex")]
            .into_iter()
            .filter(|(_, folder)| scratch.path("home").join(folder).exists());
        let roots = String::from_iter(roots.map(|(name, folder)| {
            format!(" --root {name}={}", scratch.path("home").join(folder).display())
        }));
        let capture = scratch.path("capture").display().to_string();
        scratch.measure(agentsview, &format!("archive capture {capture}{roots}"), false)?;
        fs::remove_dir_all(scratch.path("agentsview"))?;
        scratch.measure(
            agentsview,
            &format!("archive import --seed --spec {capture}/capture.json"),
            false,
        )?;
        let check = || scratch.measure(agentsview, "archive verify", false);
        let afresh = || self.set_aside("home/.config").and_then(|()| self.run("verify"));
        row(
            "`verify`, the first time",
            "`agentsview archive verify`",
            in_turn(args.runs, [&afresh, &check])?,
        );
        row(
            "`verify`, later",
            "`agentsview archive verify`",
            in_turn(args.runs, [&|| self.run("verify"), &check])?,
        );

        let ([own, packed, peer], source) = (sizes, scratch.source_bytes as f64 / 1e6);
        println!(
            "\nOf {source:.0} MB the store takes {own:.1} MB, {:.2} times the {packed:.1} MB of `zstd -3`; agentsview's takes {peer:.1} MB.",
            own / packed
        );
        println!(
            "\n| Durable appends a second | turnseal | SQLite | Ratio | One file's `write` and `fdatasync` |\n|{}",
            " --- |".repeat(5)
        );
        for sessions in [1, 64] {
            let [ours, theirs, bare] = appends_a_second(&scratch.path(""), sessions)?;
            println!(
                "| From {sessions} | {ours:.0} | {theirs:.0} | {:.2} | {bare:.0} |",
                ours / theirs
            );
        }
        Ok(())
    }

    fn beside_large(&self, large: &Self, needle: &str) -> Result<()> {
        let growth = large.scratch.source_bytes as f64 / self.scratch.source_bytes as f64;
        let [small_import, large_import] =
            in_turn(1, [&|| self.first_import(), &|| large.first_import()])?;
        println!(
            "\n| With {growth:.1} times the bytes | Small | Large | Ratio |\n|{}",
            " --- |".repeat(4)
        );
        let row = |job: &str, small: f64, large: f64| {
            println!("| {job} | {small:.1} | {large:.1} | {:.2} |", large / small)
        };
        let per_byte =
            |cost: Cost, bench: &Self| cost.wall * 1e9 / bench.scratch.source_bytes as f64;
        row("First import, ns a byte", per_byte(small_import, self), per_byte(large_import, large));
        row("First import, peak MB", small_import.memory, large_import.memory);
        let [small, big] = in_turn(QUERY_RUNS, [&|| self.last_page(1), &|| large.last_page(1)])?;
        row("`show`, ms", small.wall * 1e3, big.wall * 1e3);
        let [small, big] =
            in_turn(QUERY_RUNS, [&|| self.run("list -n 50"), &|| large.run("list -n 50")])?;
        row("`list -n 50`, ms", small.wall * 1e3, big.wall * 1e3);
        let share = |bench: &Self| {
            bench.search(needle, 5).map(|[ours, theirs]| 100.0 * ours.wall / theirs.wall)
        };
        row("Rare substring, % of `rg`'s time", share(self)?, share(large)?);
        Ok(())
    }
}

fn main() -> Result<()> {
    let args = Args::parse();
    let turnseal = args.tools.turnseal()?;
    let tools = &args.tools;
    let peers = match args.masking {
        true => None,
        false => Some([tools.agentsview()?, tools.ccusage()?, tools.claude_replay()?]),
    };
    isolated(|| {
        let scratch = args
            .home
            .as_deref()
            .map_or_else(|| Scratch::generated(args.mb), Scratch::with_sessions)?;
        let bench = Bench::new(scratch, &turnseal)?;
        println!(
            "| Job | Beside | Wall s | Its | Ratio | CPU s | Its | Ratio | Peak MB | Its |\n|{}",
            " --- |".repeat(10)
        );
        if args.masking {
            bench.beside_no_mask(args.runs)?;
        }
        peers.iter().try_for_each(|peers| bench.beside_peers(&args, peers))?;
        match &args.large {
            Some(home) => bench
                .beside_large(&Bench::new(Scratch::with_sessions(home)?, &turnseal)?, &args.needle),
            None => Ok(()),
        }
    })
}
