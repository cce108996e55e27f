//! Opens a home's largest session in the viewer and in agentsview, and follows a writer from many
//! connections.
//!
//! It needs what `peers` does, and Chromium and `npm ci` in `server/`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde_json::json;
use turnseal_benches::{Running, Scratch, Tools, files, isolated};

const ADDRESS: &str = "127.0.0.1:7325";
const TOKEN: &str = "nobody-else-is-in-this-namespace";
const FOLLOWERS: usize = 200;
const EVENTS: usize = 2000;
const PAUSE: Duration = Duration::from_millis(10);

#[derive(Parser)]
struct Args {
    /// A folder that holds .claude/projects
    home: PathBuf,
    #[command(flatten)]
    tools: Tools,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let (ours, agentsview) = (args.tools.turnseal()?, args.tools.agentsview()?);
    isolated(|| {
        let scratch = Scratch::with_sessions(&args.home)?;
        let largest = files(&scratch.path("home/.claude")).max_by_key(|(_, bytes)| *bytes);
        let (file, bytes) = largest.context("there is no session of Claude Code")?;
        scratch.measure(&ours, "import", false)?;
        scratch.measure(&agentsview, "sync", false)?;
        let mut serve = scratch.command(&ours);
        serve.args(["serve", "--listen", ADDRESS]).env("TURNSEAL_TOKEN", TOKEN);
        let server = Running(serve.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
        let peer = scratch.serve_agentsview(&agentsview)?;

        println!("The session has {:.0} MB.\n", bytes as f64 / 1e6);
        let id = file.file_stem().unwrap_or_default().display();
        let mut browser = scratch.command("node");
        browser.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../server/browser/measure.js"));
        browser.arg(format!("http://{ADDRESS}/?token={TOKEN}#/sessions/{id}"));
        browser.arg(format!("http://127.0.0.1:8080/sessions/{id}"));
        ensure!(browser.status()?.success(), "the browser failed");
        drop(peer);
        follow(&scratch, &ours, &server)
    })
}

/// The writer is another process. Each event bears the time at which it was handed to that.
fn follow(scratch: &Scratch, turnseal: &Path, server: &Running) -> Result<()> {
    let mut append = scratch.command(turnseal);
    append.args(["append", "followed"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut writer = Running(append.spawn()?);
    let (mut input, output) =
        writer.0.stdin.take().zip(writer.0.stdout.take()).context("no pipe")?;
    let (mut acknowledged, began) = (BufReader::new(output).lines(), Instant::now());
    let mut write = |event: serde_json::Value| {
        input.write_all(format!("{event}\n").as_bytes())?;
        anyhow::Ok(acknowledged.next().context("the writer has stopped")??)
    };
    write(json!({"type": "turn_started"}))?;
    let followers: Vec<_> =
        (0..FOLLOWERS).map(|_| std::thread::spawn(move || delays(began))).collect();
    std::thread::sleep(Duration::from_secs(3));
    for _ in 0..EVENTS {
        write(json!({"type": "text_delta", "text": began.elapsed().as_micros().to_string()}))?;
        std::thread::sleep(PAUSE);
    }
    let mut all = Vec::new();
    for follower in followers {
        all.extend(follower.join().ok().context("a follower has panicked")??);
    }
    all.sort();
    let [median, high] = [50, 99].map(|percent| all[all.len() * percent / 100].as_secs_f64() * 1e3);
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.0.id()))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("").trim();
    println!(
        "\n{FOLLOWERS} followers each got all {EVENTS} events in order, after a median of {median:.0} ms \
         and {high:.0} ms at the 99th percentile. The server's peak memory was {peak}."
    );
    Ok(())
}

fn delays(began: Instant) -> Result<Vec<Duration>> {
    let mut connection = TcpStream::connect(ADDRESS)?;
    connection.set_read_timeout(Some(Duration::from_secs(30)))?;
    // An answer in HTTP/1.0 is not cut into chunks.
    let path = format!("/api/sessions/followed/stream?from=1&token={TOKEN}");
    write!(connection, "GET {path} HTTP/1.0\r\nHost: {ADDRESS}\r\n\r\n")?;
    let (mut lines, mut delays) = (BufReader::new(connection).lines(), Vec::new());
    while delays.len() < EVENTS {
        let line = lines.next().context("a stream has ended")??;
        let Some(data) = line.strip_prefix("data: ") else { continue };
        let row: serde_json::Value = serde_json::from_str(data)?;
        ensure!(row["seq"] == delays.len() + 1, "an event is missing before {row}");
        let sent = row["event"]["text"].as_str().context("no text")?.parse()?;
        delays.push(began.elapsed() - Duration::from_micros(sent));
    }
    Ok(delays)
}
