//! Runs turnseal and its peers on one home directory, in turn, and prints the ratios.
//!
//! All get a scratch `HOME` with a copy of the sessions, a cleared environment and no network. It
//! needs Linux, `unshare`, `ip`, GNU `time`, and Python and npm to install the peers.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Parser;
use turnseal_benches::{Cost, Scratch, Tools, files, isolated};

/// How often each quick job runs.
const QUERY_RUNS: usize = 11;
const EVERY_SESSION: &str = "--include-one-shot --include-automated --include-children";

#[derive(Parser)]
struct Args {
    /// A folder that holds .claude/projects or .codex/sessions
    home: PathBuf,
    #[command(flatten)]
    tools: Tools,
    /// How often each tool imports; medians are printed
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// A rare text to search for, without spaces
    #[arg(long, default_value = "braQuartzSo")]
    needle: String,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let [ours, agentsview, ccusage] =
        [args.tools.turnseal()?, args.tools.agentsview()?, args.tools.ccusage()?];
    isolated(|| {
        let scratch = Scratch::with_sessions(&args.home)?;
        println!(
            "| Job | Peer | Wall s | Peer's | Ratio | CPU s | Peer's | Ratio | Peak MB | Peer's |"
        );
        println!("|{}", " --- |".repeat(10));
        let (mut imports, stores) = ([Vec::new(), Vec::new()], ["turnseal", "agentsview"]);
        for _ in 0..args.runs {
            stores.iter().for_each(|store| drop(fs::remove_dir_all(scratch.path(store))));
            imports[0].push(scratch.measure(&ours, "import", false)?);
            imports[1].push(scratch.measure(&agentsview, "sync", false)?);
        }
        row("First import", &agentsview, imports);
        let [size, peer_size] = stores.map(|store| {
            files(&scratch.path(store)).map(|(_, bytes)| bytes).sum::<u64>() as f64 / 1e6
        });

        let compare = |job: &str, own: &str, peer: &Path, theirs: &str, has_daemon| {
            let mut runs = [Vec::new(), Vec::new()];
            for _ in 0..QUERY_RUNS {
                runs[0].push(scratch.measure(&ours, own, false)?);
                runs[1].push(scratch.measure(peer, theirs, has_daemon)?);
            }
            row(job, peer, runs);
            anyhow::Ok(())
        };
        compare("Import, nothing new", "import", &agentsview, "sync", false)?;
        compare("Usage by day", "usage --json", &ccusage, "daily --offline --json", false)?;
        // agentsview searches only through its server.
        let _server = scratch.serve_agentsview(&agentsview)?;
        let own = format!("search {} --json", args.needle);
        let theirs = format!("session search {} {EVERY_SESSION} --json", args.needle);
        compare("Rare substring", &own, &agentsview, &theirs, true)?;

        let source = scratch.source_bytes as f64 / 1e6;
        println!(
            "\nOf {source:.0} MB, the store takes {size:.1} MB, and agentsview's {peer_size:.1} MB."
        );
        Ok(())
    })
}

fn row(job: &str, peer: &Path, runs: [Vec<Cost>; 2]) {
    let [ours, theirs] = runs.map(|runs| Cost::median(&runs));
    let pair = |a: f64, b: f64| format!("{a:.3} | {b:.3} | 1/{:.1}", b / a);
    let (wall, cpu) = (pair(ours.wall, theirs.wall), pair(ours.cpu, theirs.cpu));
    let peer = peer.file_name().unwrap_or_default().display();
    println!("| {job} | {peer} | {wall} | {cpu} | {:.0} | {:.0} |", ours.memory, theirs.memory);
}
