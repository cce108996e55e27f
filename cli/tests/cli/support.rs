//! A scratch home, in which the binary runs with a cleared environment.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const SAMPLE: &str = include_str!("../../src/commands/demo.jsonl");
pub(crate) const NATIVE_ID: &str = "71de5000-0000-4000-8000-000000000001";
pub(crate) const FILE: &str = "projects/-home-dev-tides/71de5000-0000-4000-8000-000000000001.jsonl";

pub(crate) struct Home(pub(crate) TempDir);

impl Home {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn imported() -> Self {
        let home = Self::new();
        home.write(Path::new(".claude").join(FILE), SAMPLE);
        assert_eq!(home.rows("import")[0]["sessions"], 1);
        home
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: impl AsRef<Path>, text: &str) {
        fs::create_dir_all(self.path(&name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub(crate) fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_turnseal"));
        command
            .env_clear()
            .env("HOME", self.0.path())
            .env("TZ", "UTC")
            .env("TURNSEAL_STORE", "store");
        command.current_dir(self.0.path()).args(args.split(' '));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn start(&self, args: &str, input: &str) -> Child {
        let mut child = self.command(args).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.to_owned());
        std::thread::spawn(move || stdin.write_all(input.as_bytes()));
        child
    }

    pub(crate) fn run(&self, args: &str, input: &str) -> Output {
        self.start(args, input).wait_with_output().unwrap()
    }

    pub(crate) fn text(&self, args: &str) -> String {
        let output = self.run(args, "");
        assert!(output.status.success(), "{args}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub(crate) fn rows(&self, args: &str) -> Vec<Value> {
        self.text(&format!("{args} --json"))
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Each command with its status and both streams.
    pub(crate) fn transcript(&self, commands: &[&str]) -> String {
        let each = commands.iter().map(|args| {
            let Output { status, stdout, stderr } = self.run(args, "");
            let printed = String::from_utf8([stdout, stderr].concat()).unwrap();
            format!("% turnseal {args}\n{printed}[status {}]\n\n", status.code().unwrap())
        });
        each.collect::<String>().replace(self.0.path().to_str().unwrap(), "~")
    }
}

pub(crate) fn delta(text: &str) -> String {
    format!("{}\n", json!({"type": "text_delta", "text": text}))
}

/// The value of an environment variable that scales a test.
pub(crate) fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}
