//! A real git repository, in which two agents and a person write code.

use std::collections::BTreeMap;
use std::fs;
use std::process::{Command, Output};

use fastrand::Rng;
use serde_json::Value;

use crate::agents::Agent;
use crate::support::Home;

const WORDS: [&str; 12] = [
    "tide", "height", "harbour", "moon", "offset", "table", "reading", "chart", "depth", "clock",
    "range", "wind",
];
/// Lines that everyone writes.
pub(crate) const COMMON: [&str; 6] = [
    "",
    "    }",
    "    return result;",
    "    let mut result = Vec::new();",
    "    } else {",
    "#[derive(Debug, Clone)]",
];

/// Each line with the prompt that wrote it, or `None` for the person's.
pub(crate) type File = Vec<(String, Option<String>)>;

pub(crate) struct Repository {
    pub(crate) home: Home,
    pub(crate) rng: Rng,
    pub(crate) files: BTreeMap<String, File>,
    pub(crate) agents: [Agent; 2],
    steps: u32,
    /// The hour and minute of the next commit.
    pub(crate) time: &'static str,
}

impl Repository {
    pub(crate) fn new(seed: u64) -> Self {
        let home = Home::new();
        let cwd = home.path("app").to_str().unwrap().to_owned();
        fs::create_dir(&cwd).unwrap();
        let agents = [Agent::claude(1, &cwd), Agent::codex(2, &cwd)];
        let new = Self {
            home,
            rng: Rng::with_seed(seed),
            files: BTreeMap::new(),
            agents,
            steps: 0,
            time: "09:05",
        };
        new.git("init -q -b main");
        new
    }

    pub(crate) fn git(&self, args: &str) {
        let mut git = Command::new("git");
        git.env_clear().env("HOME", self.home.path("")).env("PATH", std::env::var("PATH").unwrap());
        let date = format!("2026-12-01T{}:00Z", self.time);
        git.env("GIT_AUTHOR_DATE", &date).env("GIT_COMMITTER_DATE", date);
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]);
        let output = git.args(args.split(' ')).current_dir(self.home.path("app")).output().unwrap();
        assert!(output.status.success(), "git {args}: {output:?}");
    }

    fn code(&mut self, count: usize, author: &Option<String>) -> File {
        let line = |_| {
            let [a, b, c, d] = [(); 4].map(|()| self.rng.choice(WORDS).unwrap());
            let text = match self.rng.u8(..4) {
                0 => self.rng.choice(COMMON).unwrap().to_owned(),
                _ => format!("    let {a}_{b} = {c}.{d}({});", self.rng.u8(..)),
            };
            (text, author.clone())
        };
        (0..count).map(line).collect()
    }

    /// One change by an agent, or with `None` by the person.
    pub(crate) fn change(&mut self, name: &str, agent: Option<usize>) {
        self.steps += 1;
        let prompt = agent.map(|_| format!("step {}", self.steps));
        let mut file = self.files.remove(name).unwrap_or_default();
        let start = self.rng.usize(..=file.len());
        let range = start..file.len().min(start + self.rng.usize(..4));
        let count = if file.is_empty() { 40 } else { self.rng.usize(1..12) };
        let new = self.code(count, &prompt);
        if let Some((agent, prompt)) = agent.map(|at| &mut self.agents[at]).zip(prompt) {
            agent.clock = self.steps * 20;
            match file.is_empty() {
                true => agent.prompt(&prompt).create(name, &text(&new)),
                false => {
                    agent.prompt(&prompt).edit(name, &lines(&file), range.clone(), &lines(&new))
                }
            };
        }
        file.splice(range, new);
        self.home.write(format!("app/{name}"), &text(&file));
        self.files.insert(name.to_owned(), file);
    }

    pub(crate) fn commit(&self) {
        self.git("add -A");
        self.git("commit -q --allow-empty -m step");
    }

    /// Runs turnseal in the repository.
    pub(crate) fn run(&self, args: &str) -> Output {
        let mut command = self.home.command(args);
        command.current_dir(self.home.path("app")).env("TURNSEAL_STORE", self.home.path("store"));
        command.env("PATH", std::env::var("PATH").unwrap()).output().unwrap()
    }

    /// The exit status and the JSON of a review.
    pub(crate) fn review(&self, args: &str) -> (i32, Value) {
        let output = self.run(format!("review --json {args}").trim_end());
        let json = serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| String::from_utf8_lossy(&output.stderr).into());
        (output.status.code().unwrap(), json)
    }

    pub(crate) fn import(&self) {
        self.agents.iter().for_each(|agent| agent.save(&self.home));
        self.home.text("import");
    }
}

pub(crate) fn lines(file: &File) -> Vec<&str> {
    file.iter().map(|(line, _)| line.as_str()).collect()
}

pub(crate) fn text(file: &File) -> String {
    lines(file).join("\n") + "\n"
}
