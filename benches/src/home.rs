//! A home directory of made-up Claude Code sessions, the same for each size.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use fastrand::Rng;
use serde_json::{Value, json};
use turnseal::Timestamp;

/// A text that is in one session of fifty.
pub const NEEDLE: &str = "braQuartzSo";
const SYLLABLES: [&str; 16] = [
    "ba", "con", "de", "er", "fig", "han", "in", "ler", "map", "no", "or", "par", "re", "ser",
    "ta", "ul",
];
/// 2026-06-01.
const FIRST_MILLIS: i64 = 1_780_272_000_000;

struct Author {
    rng: Rng,
    /// Lines of code, which sessions repeat as real ones do the files that they read.
    lines: Vec<String>,
}

impl Author {
    fn words(&mut self, count: usize) -> String {
        let mut word = |_| {
            let syllables = self.rng.usize(1..4);
            String::from_iter((0..syllables).map(|_| SYLLABLES[self.rng.usize(..SYLLABLES.len())]))
        };
        Vec::from_iter((0..count).map(&mut word)).join(" ")
    }

    fn code(&mut self) -> String {
        let (count, first) = (1 << self.rng.u32(1..8), self.rng.usize(..self.lines.len() - 128));
        self.lines[first..first + count].join("\n")
    }

    fn uuid(&mut self) -> String {
        let hex = format!("{:032x}", self.rng.u128(..));
        format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
    }

    fn response(&mut self, content: Value) -> Value {
        let usage = json!({"input_tokens": self.rng.u32(1..50), "cache_read_input_tokens": self.rng.u32(9000..90_000),
            "cache_creation_input_tokens": self.rng.u32(..3000), "output_tokens": self.rng.u32(20..900)});
        let id = format!("msg_{:x}", self.rng.u64(..));
        json!({"id": id, "role": "assistant", "model": "claude-sonnet-4-5-20250929", "content": [content], "usage": usage})
    }

    /// The messages of a prompt, some commands and a reply.
    fn turn(&mut self, mention: &str) -> Vec<Value> {
        let mut messages = vec![json!({"role": "user", "content": self.words(20) + mention})];
        for _ in 0..self.rng.usize(1..9) {
            let (id, command) =
                (format!("toolu_{:x}", self.rng.u64(..)), format!("grep -n {}", self.words(2)));
            messages.push(self.response(json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}})));
            messages.push(json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": self.code()}]}));
        }
        let reply = json!({"type": "text", "text": self.words(60)});
        messages.push(self.response(reply));
        messages
    }

    fn session(&mut self, home: &Path, number: usize, bytes: u64) -> Result<u64> {
        let (id, project) = (self.uuid(), format!("project{}", number % 12));
        let folder = home.join(format!(".claude/projects/-home-dev-{project}"));
        fs::create_dir_all(&folder)?;
        let mut file = BufWriter::new(File::create(folder.join(format!("{id}.jsonl")))?);
        let (mut written, mut parent, mut at) =
            (0, Value::Null, FIRST_MILLIS + number as i64 * 3_600_000);
        while written < bytes {
            let mention = if number.is_multiple_of(50) && written == 0 {
                format!(" useZe{NEEDLE}cket")
            } else {
                String::new()
            };
            for message in self.turn(&mention) {
                at += self.rng.i64(200..9000);
                let mut line = json!({"parentUuid": parent, "isSidechain": false, "type": message["role"], "uuid": self.uuid(),
                    "sessionId": id, "cwd": format!("/home/dev/{project}"), "gitBranch": "main", "version": "2.1.38",
                    "timestamp": Timestamp::from_millis(at), "message": message});
                if let Some(response) = message["id"].as_str() {
                    line["requestId"] = response.replace("msg", "req").into();
                }
                let text = format!("{line}\n");
                file.write_all(text.as_bytes())?;
                (written, parent) = (written + text.len() as u64, line["uuid"].take());
            }
        }
        file.into_inner()?.sync_all()?;
        Ok(written)
    }
}

/// Writes about `megabytes` of sessions, of which the first takes a seventh, up to 42 MB.
pub fn generate(home: &Path, megabytes: u64) -> Result<()> {
    let mut author = Author { rng: Rng::with_seed(1), lines: Vec::new() };
    author.lines = (0..4000)
        .map(|_| format!("    let {} = \"{}\";", author.words(1), author.words(4)))
        .collect();
    let total = megabytes * 1_000_000;
    let (mut written, mut number) = (author.session(home, 0, (total / 7).min(42_000_000))?, 1);
    while written < total {
        let bytes = 8000 << author.rng.u32(..9);
        (written, number) = (written + author.session(home, number, bytes)?, number + 1);
    }
    Ok(())
}
