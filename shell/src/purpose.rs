//! What some commands are for: running tests, making a commit, or rewriting files in bulk.

use turnseal_core::path;

use crate::paths::locate;
use crate::script::{Command, Effect};

/// Programs that run tests, whatever their arguments.
#[rustfmt::skip]
const TESTERS: &[&str] = &[
    "ava", "bats", "behave", "ctest", "cucumber", "gotestsum", "jasmine", "jest", "karma", "mocha", "nose2",
    "nosetests", "nox", "pest", "phpunit", "prove", "py.test", "pytest", "rspec", "tox", "unittest", "vitest",
];
/// Programs that take the name of a task, of a script or of another program.
#[rustfmt::skip]
const LAUNCHERS: &[&str] = &[
    "bash", "bazel", "bun", "bundle", "bunx", "cabal", "cargo", "composer", "cypress", "dart", "deno", "dotnet",
    "flutter", "gmake", "go", "gradle", "gradlew", "hatch", "just", "lein", "make", "manage.py", "meson", "mise", "mix", "mvn", "mvnw", "ng", "ninja", "node", "npm", "npx", "nx", "pdm", "php", "pipenv", "pixi", "playwright",
    "pnpm", "poetry", "py", "python", "rails", "rake", "ruff", "sbt", "sh", "stack", "swift", "task", "turbo", "uv",
    "uvx", "xcodebuild", "yarn", "zig",
];
/// After these words, a launcher's arguments are names of packages or files.
const NOT_RUNNING: &[&str] = &[
    "add",
    "-c",
    "-e",
    "i",
    "info",
    "init",
    "install",
    "list",
    "ls",
    "new",
    "pip",
    "remove",
    "show",
    "uninstall",
    "view",
    "why",
];
/// With these, a test runner runs none.
const DRY: &[&str] = &[
    "--collect-only",
    "--co",
    "--dry-run",
    "--help",
    "-h",
    "--list",
    "--listTests",
    "--no-run",
    "--version",
];
#[rustfmt::skip]
const FORMATTERS: &[&str] = &[
    "autopep8", "black", "clang-format", "dos2unix", "fix", "fmt", "format", "gofmt", "goimports", "isort",
    "prettier", "rustfmt", "shfmt", "yapf",
];
const INTERPRETERS: &[&str] = &["bun", "deno", "node", "perl", "php", "py", "python", "ruby"];
/// The words with which a package manager changes a project's manifest, and the names of such files.
const MANAGING: &[&str] =
    &["add", "get", "i", "install", "remove", "tidy", "uninstall", "update", "upgrade", "version"];
const MANIFESTS: &[&str] =
    &["Cargo.toml", "Gemfile", "composer.json", "go.mod", "package.json", "pyproject.toml"];
const CHECKING: [&str; 3] = ["--check", "--diff", "--dry-run"];
const REWRITING_VERBS: &[&str] = &[
    "am",
    "apply",
    "checkout",
    "cherry-pick",
    "clean",
    "merge",
    "pull",
    "rebase",
    "reset",
    "restore",
    "revert",
    "stash",
    "switch",
];

impl Command {
    /// Whether it runs a project's tests, as far as its name and arguments tell.
    pub fn runs_tests(&self) -> bool {
        let is_task = |word: &str| {
            let stem = word.split([':', '.']).next().unwrap_or(word);
            TESTERS.contains(&word)
                || matches!(
                    stem,
                    "nextest"
                        | "runtests"
                        | "run_tests"
                        | "run-tests"
                        | "test"
                        | "tests"
                        | "--test"
                )
        };
        let is_check = || {
            matches!(self.name(), "gradle" | "gradlew" | "make" | "mvn" | "mvnw")
                && self.has(&["check", "verify"])
        };
        let is_script = self.program != "test" && is_task(&self.program);
        !self.has(DRY) && (is_script || self.launched().any(is_task) || is_check())
    }

    /// Whether it is git making a new commit.
    pub fn commits(&self) -> bool {
        self.git_verb().is_some_and(|(verb, _)| matches!(verb, "commit" | "merge" | "revert"))
    }

    /// The folder that it works in, after any `cd` and git's `-C`, if the line tells.
    pub fn folder(&self) -> Option<String> {
        let own = self.git_verb().map_or(0, |(_, rest)| self.args.len() - rest.len());
        let moves = self.args[..own].windows(2).filter(|pair| pair[0] == "-C");
        let folder = moves.fold(self.cwd.clone(), |folder, pair| locate(&folder, &pair[1]));
        Some(folder).filter(|folder| path::is_absolute(folder) && !folder.contains('$'))
    }

    /// Whether it may change the file at an absolute path, whether or not it names it. What a script
    /// in another file does is not seen.
    pub fn may_change(&self, cwd: &str, file: &str) -> bool {
        let name = file.rsplit(['/', '\\']).next().unwrap_or(file);
        let code = self
            .args
            .iter()
            .skip_while(|arg| !matches!(&***arg, "-c" | "-e" | "-r" | "--eval"))
            .take(2)
            .chain(&self.input);
        let written = self
            .files
            .iter()
            .filter(|access| access.effect != Effect::Read)
            .map(|access| access.abs_path.clone());
        written.chain(self.rewrites(cwd)).any(|path| covers(&path, file))
            || INTERPRETERS.contains(&self.name())
                && code.into_iter().any(|code| code.contains(name))
            || LAUNCHERS.contains(&self.name()) && self.has(MANAGING) && MANIFESTS.contains(&name)
    }

    /// The files, folders or globs in which it may rewrite any file, as formatters and git do.
    fn rewrites(&self, cwd: &str) -> Vec<String> {
        let formats =
            [self.name()].into_iter().chain(self.launched()).any(|word| FORMATTERS.contains(&word));
        let (rest, is_git) = match self.git_verb() {
            Some(("checkout" | "switch", [option, _])) if matches!(&**option, "-b" | "-c") => {
                return Vec::new();
            }
            Some((verb, rest)) if REWRITING_VERBS.contains(&verb) => (rest, true),
            None if (formats || self.has(&["--fix", "--write"])) && !self.has(&CHECKING) => {
                (&self.args[..], false)
            }
            None if self.program == "patch"
                || matches!(&*self.program, "find" | "xargs")
                    && self.has(&["-delete", "-i", "-pi", "mv", "rm"]) =>
            {
                (&[][..], false)
            }
            _ => return Vec::new(),
        };
        // Git's arguments are paths only after `--`.
        let named = rest.iter().skip_while(|word| is_git && *word != "--");
        let named =
            named.filter(|word| !word.starts_with('-') && (is_git || word.contains(['.', '/'])));
        let named = Vec::from_iter(named.map(|word| locate(cwd, word.trim_end_matches("/..."))));
        if named.is_empty() { vec![format!("{cwd}*")] } else { named }
    }

    /// Its program, without a version such as that of `python3.12`.
    fn name(&self) -> &str {
        self.program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
    }

    fn has(&self, words: &[&str]) -> bool {
        self.args.iter().any(|arg| words.contains(&&**arg))
    }

    /// The names that a launcher is given, without their folders.
    fn launched(&self) -> impl Iterator<Item = &str> {
        let words = self.args.iter().filter(|_| LAUNCHERS.contains(&self.name()));
        let words = words.take_while(|word| !NOT_RUNNING.contains(&word.as_str()));
        let is_program =
            |word: &&str| !word.contains('/') || word.ends_with(".sh") || word.contains("bin/");
        words.map(String::as_str).filter(is_program).filter_map(|word| word.rsplit('/').next())
    }

    /// If it is git, its subcommand and that one's arguments.
    pub fn git_verb(&self) -> Option<(&str, &[String])> {
        let mut args = &self.args[..];
        while let ("git" | "git.exe", [first, rest @ ..]) = (&*self.program, args) {
            args = match &**first {
                "-C" | "-c" | "--git-dir" | "--work-tree" | "--namespace" => rest.get(1..)?,
                option if option.starts_with('-') => rest,
                verb => return Some((verb, rest)),
            };
        }
        None
    }
}

/// Whether `path`, which may be a folder or a glob, may stand for `file`.
fn covers(path: &str, file: &str) -> bool {
    match path.find(['*', '?', '[', '{', '$']).zip(path.rfind(['*', '?', ']', '}', '$'])) {
        Some((first, last)) => {
            file.starts_with(&path[..first])
                && (path.contains('$') || file.contains(&path[last + 1..]))
        }
        None => path::below(path, file).is_some(),
    }
}

#[cfg(test)]
mod tests {
    use crate::Script;

    #[test]
    fn running_tests_is_told_from_naming_them() {
        let runs = |line| Script::parse(line, "/app").commands.iter().any(|one| one.runs_tests());
        let yes = "cargo +nightly test -p a; npm run test:unit; python3.12 -m pytest -q; uv run pytest; ./run_tests.sh; \
            go test ./...; mise run test:ci; ./gradlew check; timeout 9 npx vitest run; bash scripts/test.sh; node --test";
        let no = "test -f a; ls tests; pip install pytest; uv add pytest; cargo test --no-run; grep -r test .; \
            echo npm test; cargo check; pytest --version; go build ./cmd/test";
        yes.split(';').for_each(|line| assert!(runs(line), "{line}"));
        no.split(';').for_each(|line| assert!(!runs(line), "{line}"));
    }

    #[test]
    fn a_file_may_change_without_being_named() {
        let changes = |line| {
            Script::parse(line, "/app")
                .commands
                .iter()
                .any(|one| one.may_change("/app", "/app/src/a.py"))
        };
        let yes = "cargo fmt; npx prettier --write src; go fmt ./...; ruff format; git checkout main -- src/a.py; git stash; \
            sed -i s/a/b/ src/*.py; find . -exec sed -i s/a/b/ {} +; python3 -c 'open(\"src/a.py\", \"w\")'; rm -r src";
        let no = "cargo fmt --check; black lib/; git checkout -b topic; git status; echo format; python3 src/a.py; \
            cat src/a.py; npm install left-pad; rm -r src2";
        yes.split(';').for_each(|line| assert!(changes(line), "{line}"));
        no.split(';').for_each(|line| assert!(!changes(line), "{line}"));
    }
}
