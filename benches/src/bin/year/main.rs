//! Plays a year of use, and prints what each job costs in its first week and in its last.

mod agents;
mod jobs;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

use self::jobs::Year;

const WEEKS: usize = 52;

/// Prints the figures as Markdown.
#[derive(Parser)]
struct Args {
    /// The binary to measure.
    #[arg(long, default_value = "target/release/turnseal")]
    turnseal: PathBuf,
    /// Where the scratch stores go; it should be on a real disk.
    #[arg(long, default_value = "target")]
    folder: PathBuf,
    /// Do only one in so many of everything.
    #[arg(long, default_value_t = 1)]
    fraction: usize,
    /// Leave the stores in the folder.
    #[arg(long)]
    keep: bool,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Args { turnseal, folder, fraction, keep } = Args::parse();
    let mut scratch = tempfile::tempdir_in(folder)?;
    scratch.disable_cleanup(keep);
    let mut year = Year::new(turnseal.canonicalize()?, scratch.path().canonicalize()?, fraction);
    year.play(0).await?;
    let first = year.measure().await?;
    for week in 1..WEEKS {
        year.play(week).await?;
        eprint!(".");
    }
    let last = year.measure().await?;
    year.verify()?;
    println!("\n| Figure | First week | Last week | Ratio |\n| --- | --- | --- | --- |");
    for ((name, first), (_, last)) in first.into_iter().zip(last) {
        println!("| {name} | {first:.1} | {last:.1} | {:.1} |", last / first);
    }
    Ok(())
}
