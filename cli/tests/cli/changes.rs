//! `blame` and `diff`, held to a real git repository.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use fastrand::Rng;

use crate::agents::Agent;
use crate::support::{Home, setting};

const WORDS: [&str; 12] = [
    "tide", "height", "harbour", "moon", "offset", "table", "reading", "chart", "depth", "clock",
    "range", "wind",
];
/// Lines that everyone writes.
const COMMON: [&str; 6] = [
    "",
    "    }",
    "    return result;",
    "    let mut result = Vec::new();",
    "    } else {",
    "#[derive(Debug, Clone)]",
];

/// Each line with the prompt that wrote it, or `None` for the person's.
type File = Vec<(String, Option<String>)>;

struct Repository {
    home: Home,
    rng: Rng,
    files: BTreeMap<String, File>,
    agents: [Agent; 2],
    steps: u32,
}

impl Repository {
    fn new(seed: u64) -> Self {
        let home = Home::new();
        let cwd = home.path("app").to_str().unwrap().to_owned();
        fs::create_dir(&cwd).unwrap();
        let agents = [Agent::claude(1, &cwd), Agent::codex(2, &cwd)];
        let new =
            Self { home, rng: Rng::with_seed(seed), files: BTreeMap::new(), agents, steps: 0 };
        new.git("init -q -b main");
        new
    }

    fn git(&self, args: &str) {
        let mut git = Command::new("git");
        git.env_clear().env("HOME", self.home.path("")).env("PATH", std::env::var("PATH").unwrap());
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
    fn change(&mut self, name: &str, agent: Option<usize>) {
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

    fn commit(&self) {
        self.git("add -A");
        self.git("commit -q --allow-empty -m step");
    }

    fn import(&self) {
        self.agents.iter().for_each(|agent| agent.save(&self.home));
        self.home.text("import");
    }
}

fn lines(file: &File) -> Vec<&str> {
    file.iter().map(|(line, _)| line.as_str()).collect()
}

fn text(file: &File) -> String {
    lines(file).join("\n") + "\n"
}

#[test]
fn blame_survives_rebase_squash_and_rename_and_spares_the_person() {
    let (mut written, mut right) = (0, 0);
    for seed in 0..setting("TURNSEAL_HISTORIES", 4) {
        let mut repo = Repository::new(seed);
        let authors = [None, Some(0), Some(1)];
        for (name, author) in ["a.rs", "b.rs", "c.rs"].into_iter().zip(authors) {
            repo.change(name, author);
        }
        repo.commit();
        repo.git("branch feature");
        for (branch, names) in [("main", &["c.rs"][..]), ("feature", &["a.rs", "b.rs"])] {
            repo.git(&format!("checkout -q {branch}"));
            for _ in 0..15 * names.len() {
                let (name, author) = (repo.rng.choice(names), repo.rng.choice(authors));
                repo.change(name.unwrap(), author.unwrap());
                repo.commit();
            }
        }
        for args in
            ["rebase -q main", "checkout -q main", "merge -q --squash feature", "mv b.rs moved.rs"]
        {
            repo.git(args);
        }
        repo.commit();
        let moved = repo.files.remove("b.rs").unwrap();
        repo.files.insert("moved.rs".to_owned(), moved);
        authors.into_iter().for_each(|author| repo.change("moved.rs", author));
        repo.import();

        for (name, file) in &repo.files {
            let rows = repo.home.rows(&format!("blame app/{name}"));
            assert_eq!(rows.len(), file.len());
            for (row, (line, prompt)) in rows.iter().zip(file) {
                let (named, is_common) = (row["prompt"].as_str(), COMMON.contains(&line.as_str()));
                assert!(prompt.is_some() || named.is_none(), "seed {seed}, {name}: {row}");
                written += u32::from(prompt.is_some() && !is_common);
                right += u32::from(prompt.is_some() && !is_common && named == prompt.as_deref());
            }
        }
    }
    println!("{right} of {written} lines");
    assert!(written > 100 && right * 100 >= written * 95, "{right} of {written}");
}

#[test]
fn a_patch_turns_the_files_before_a_session_into_those_after() {
    for seed in 0..setting("TURNSEAL_HISTORIES", 4) {
        for (agent, old) in [(0, "old é.rs"), (1, "new.rs")] {
            let mut repo = Repository::new(seed);
            repo.change("old é.rs", None);
            repo.commit();
            for _ in 0..12 {
                let name = repo.rng.choice([old, "src/new.rs"]).unwrap();
                repo.change(name, Some(agent));
            }
            repo.agents[agent].save(&repo.home);
            repo.home.text("import");
            repo.home.write("patch", &repo.home.text(&format!("diff {}", repo.agents[agent].id)));
            ["reset -q --hard", "clean -qfd", "apply ../patch"]
                .iter()
                .for_each(|args| repo.git(args));
            for (name, file) in &repo.files {
                let found = fs::read_to_string(repo.home.path("app").join(name)).unwrap();
                assert_eq!(found, text(file), "seed {seed}, {name}");
            }
        }
    }
}

#[test]
fn diff_says_where_the_record_does_not_suffice() {
    let (home, mut codex) = (Home::new(), Agent::codex(1, "/app"));
    codex.prompt("Tidy up").create("new.txt", "one\n").edit("old.txt", &["a", "b"], 1..2, &["c"]);
    codex.patch("*** Delete File: gone.txt\n").create("/etc/motd", "hi\n");
    codex
        .run("cat > notes.txt <<'EOF'\nkept\nEOF", "")
        .run("sed -i s/a/b/ other.txt", "")
        .save(&home);
    home.text("import");
    insta::assert_snapshot!(home.transcript(&[
        "diff 00000001",
        "diff 00000001 --stat",
        "blame nowhere.txt"
    ]));
}

#[test]
fn a_diff_tells_of_what_commands_did_to_files() {
    let (home, mut claude) = (Home::new(), Agent::claude(1, "/app"));
    claude.prompt("Go").create("tmp/a", "x\n").create("b", "on\n").create("kept", "x\n");
    claude.run("rm -r tmp; sed -i s/on/off/ b db.ini; echo > /tmp/log", "").save(&home);
    home.text("import");
    let files = home.rows("diff 00000001")[0]["files"].clone();
    let each = files.as_array().unwrap().iter();
    let each = each.map(|f| format!("{} {} {}", f["path"], f["caveats"], f["patch"].is_string()));
    let told = Vec::from_iter(each).join(", ").replace('"', "");
    assert_eq!(told, "b [by_command] false, db.ini [by_command] false, kept [] true");
}
