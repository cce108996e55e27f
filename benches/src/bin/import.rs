//! Imports one home directory with turnseal and with agentsview, in turn, and prints the ratios.
//!
//! Each run gets a fresh store, a scratch `HOME` with a copy of the sessions, a cleared environment
//! and no network. It needs Linux, `unshare`, GNU `time`, and Python to install the peer.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};
use clap::Parser;
use turnseal_benches::{Tools, files};

#[derive(Parser)]
struct Args {
    /// A folder that holds .claude/projects or .codex/sessions
    home: PathBuf,
    #[command(flatten)]
    tools: Tools,
    /// The runs of each tool; medians are printed
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
}

const FIGURES: [&str; 5] = [
    "Import, wall s",
    "Import, CPU s",
    "Import, peak memory MB",
    "Store MB",
    "Nothing new, wall s",
];

fn main() -> Result<()> {
    let args = Args::parse();
    let scratch = tempfile::tempdir()?;
    let (home, store) = (scratch.path().join("home"), scratch.path().join("store"));
    let source_bytes = copy_sessions(&args.home, &home)?;
    let [ours, peer] = args.tools.locate(scratch.path())?;

    let mut runs = [Vec::new(), Vec::new()];
    for _ in 0..args.runs {
        for (runs, (binary, verb)) in runs.iter_mut().zip([(&ours, "import"), (&peer, "sync")]) {
            let [wall, cpu, memory] = measure(binary, verb, &home, &store)?;
            let size = files(&store).map(|(_, bytes)| bytes).sum::<u64>() as f64 / 1e6;
            runs.push([wall, cpu, memory, size, measure(binary, verb, &home, &store)?[0]]);
            fs::remove_dir_all(&store)?;
        }
    }

    let [ours, peer] = runs.map(|runs| medians(&runs));
    println!("| Figure | turnseal | agentsview | Ratio |\n| --- | --- | --- | --- |");
    for ((name, ours), peer) in FIGURES.iter().zip(ours).zip(peer) {
        println!("| {name} | {ours:.2} | {peer:.2} | 1/{:.1} |", peer / ours);
    }
    let source = source_bytes as f64 / 1e6;
    println!("\nThe store is {:.1}% of the source's {source:.0} MB.", ours[3] / source * 100.0);
    Ok(())
}

fn copy_sessions(from: &Path, to: &Path) -> Result<u64> {
    let mut total = 0;
    for folder in [".claude/projects", ".codex/sessions"] {
        for (file, bytes) in files(&from.join(folder)) {
            let copy = to.join(file.strip_prefix(from)?);
            fs::create_dir_all(copy.parent().unwrap_or(to))?;
            fs::copy(&file, &copy)?;
            // Otherwise the first tool to sync would pay for writing the copy.
            fs::File::open(&copy)?.sync_all()?;
            total += bytes;
        }
    }
    ensure!(total > 0, "{} holds no sessions", from.display());
    Ok(total)
}

/// Wall seconds, CPU seconds and peak megabytes.
fn measure(binary: &Path, verb: &str, home: &Path, store: &Path) -> Result<[f64; 3]> {
    let started = std::time::Instant::now();
    let output = Command::new("unshare")
        .args(["--net", "--map-root-user", "time", "-f", "%U %S %M"])
        .arg(binary)
        .arg(verb)
        .env_clear()
        .envs([("HOME", home), ("TURNSEAL_STORE", store), ("AGENTSVIEW_DATA_DIR", store)])
        .envs([("PATH", "/usr/bin:/bin"), ("AGENTSVIEW_NO_DAEMON", "1")])
        .output()?;
    let (wall, report) = (started.elapsed().as_secs_f64(), String::from_utf8_lossy(&output.stderr));
    let last = report.lines().last().unwrap_or("");
    match last.split(' ').filter_map(|word| word.parse().ok()).collect::<Vec<f64>>()[..] {
        [user, system, kibibytes] if output.status.success() => {
            Ok([wall, user + system, kibibytes * 1024.0 / 1e6])
        }
        _ => bail!("{} failed: {report}", binary.display()),
    }
}

fn medians(runs: &[[f64; FIGURES.len()]]) -> [f64; FIGURES.len()] {
    std::array::from_fn(|figure| {
        let mut values: Vec<f64> = runs.iter().map(|run| run[figure]).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    })
}
