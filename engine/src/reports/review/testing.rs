//! Whether tests ran after the last edit, and which tests a range deletes, skips or weakens.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use turnseal_core::{ItemStatus, SessionId, path};
use turnseal_shell::{Effect, Script};

use super::answer::{TestChange, TestRun};
use super::commits::letters;
use super::range::Change;
use crate::read::{Place, Scope};
use crate::reports::CommandRow;

/// A line that declares a test, in the common frameworks.
const DECLARATION: &str = r#"(?x)^\s*(?:
    (?:async\s+)?def\s+test | func\s+[Tt]est[A-Z_] | \#\[(?:\w+::)*(?:rs)?test\b | @(?:Parameterized)?Test\b
    | \[(?:Fact|Theory|Test|TestMethod)\b | TEST(?:_[FP]|_CASE)?\( | (?:public\s+)?function\s+test[A-Z_]
    | x?(?:it|test|specify)(?:\.\w+)?[(\s]\s*["'`])"#;
const SKIP: &str = r"(?x)^\s*(?:
    \#\[ignore\b | @(?:Disabled|Ignore)\b | @(?:pytest\.mark|unittest)\.(?:skip|xfail|expectedFailure) | pytest\.skip\(
    | self\.skipTest\( | t\.Skip | x(?:it|describe|test)\b | (?:it|test|describe|this)\.(?:skip|only|todo|fixme)\b
    | \[Ignore\b | \[(?:Fact|Theory)\(Skip | GTEST_SKIP | \$this->markTestSkipped)";
const ASSERTION: &str = r"(?x)^\s*(?:await\s+|self\.|\$this->)?
    (?:(?:prop_)?[Aa]ssert|expect\s*\(|require\.[A-Z]|t\.(?:Error|Fatal)|(?:EXPECT|ASSERT)_|XCTAssert)";
const TEST_PATH: &str = r"(?i)(?:^|[/._-])(?:tests?|specs?)(?:[/._-]|$)|(?-i:Tests?\.)";

static PATTERNS: LazyLock<[Option<Regex>; 4]> =
    LazyLock::new(|| [DECLARATION, SKIP, ASSERTION, TEST_PATH].map(|text| Regex::new(text).ok()));

fn is_after(place: &Place, edit: &Place) -> bool {
    if place.session == edit.session { place.seq >= edit.seq } else { place.at > edit.at }
}

/// The commands that ran tests after all the `edits`, in or above `root` or the checkout of an edit.
pub(super) fn runs(
    scope: &Scope,
    commands: &[CommandRow],
    edits: &[(&Place, Option<&str>)],
    root: &str,
) -> Vec<TestRun> {
    let is_late =
        |row: &&CommandRow| edits.iter().rev().all(|(edit, _)| is_after(&row.place, edit));
    let roots: HashSet<_> = edits.iter().filter_map(|(_, root)| *root).chain([root]).collect();
    let is_near = |folder: String| {
        roots
            .iter()
            .any(|root| scope.projects.holds(root, &folder) || path::below(&folder, root).is_some())
    };
    let ran = commands
        .iter()
        .filter(|row| !matches!(row.status, ItemStatus::Declined | ItemStatus::Pending));
    let run = |row: &CommandRow| {
        let cwd = row.cwd.as_deref().or_else(|| scope.get(&row.place.session)?.cwd.as_deref());
        let script = Script::parse(&row.command, cwd.unwrap_or(""));
        let at = script
            .commands
            .iter()
            .rposition(|command| command.runs_tests() && command.folder().is_none_or(is_near))?;
        let (tests, later) = script.commands[at..].split_first()?;
        let writes_later =
            later.iter().flat_map(|command| &command.files).any(|file| file.effect != Effect::Read);
        if writes_later && edits.iter().any(|(edit, _)| edit.item == row.place.item) {
            return None;
        }
        let (before, rest) = row.command.rsplit_once(&*tests.source).unwrap_or_default();
        let is_masked = rest.trim_end().contains([';', '\n'])
            || rest.contains('|') && !before.contains("pipefail");
        let passed = match row.status {
            _ if before.trim_end().ends_with("||") || rest.trim_end().ends_with('&') => None,
            ItemStatus::Completed if row.exit_code == Some(0) && !is_masked => Some(true),
            ItemStatus::Failed
                if !rest.contains(['|', ';', '\n', '&']) || rest.trim() == "2>&1" =>
            {
                Some(false)
            }
            _ => None,
        };
        Some(TestRun { command: row.clone(), passed })
    };
    ran.filter(is_late).filter_map(run).collect()
}

/// Who added the line with a number, or else who removed a line with a text.
pub(super) type Culprit<'a> = &'a dyn Fn(&Change, Option<usize>, &str) -> Option<SessionId>;

/// A hunk deletes tests or weakens them if it has fewer than before, and they have not moved elsewhere.
pub(super) fn changes(all: &[Change], culprit: Culprit) -> Vec<TestChange> {
    let [Some(declaration), Some(skip), Some(assertion), Some(test_path)] = &*PATTERNS else {
        return Vec::new();
    };
    let added: HashSet<_> =
        all.iter().flat_map(Change::added).map(|(_, line)| letters(line)).collect();
    let removed: HashSet<_> = all.iter().flat_map(Change::removed).map(letters).collect();
    let asserts = |text: &&str| assertion.is_match(text);
    let has_fewer_assertions = all.iter().flat_map(Change::removed).filter(asserts).count()
        > all.iter().flat_map(Change::added).map(|(_, text)| text).filter(asserts).count();
    let mut found = Vec::new();
    for file in all {
        let mut note = |line: usize, change, text: &str, number| {
            let session = culprit(file, number, text);
            found.push(TestChange {
                path: file.path.clone(),
                line: line.max(1),
                change,
                text: text.trim().to_owned(),
                session,
            });
        };
        for (line, text) in file
            .added()
            .filter(|(_, text)| skip.is_match(text) && !removed.contains(&letters(text)))
        {
            note(line, "skipped", text, Some(line));
        }
        for hunk in &file.hunks {
            let lost = |pattern: &Regex| {
                // An attribute says less than the line below it.
                let each =
                    hunk.removed.iter().enumerate().filter(|(_, text)| pattern.is_match(text));
                let named = each.map(|(at, text)| {
                    hunk.removed
                        .get(at + 1)
                        .filter(|_| text.trim_start().starts_with(['#', '@', '[']))
                        .unwrap_or(text)
                });
                let named = Vec::from_iter(named);
                let has_fewer =
                    named.len() > hunk.added.iter().filter(|text| pattern.is_match(text)).count();
                Vec::from_iter(
                    named.into_iter().filter(|text| has_fewer && !added.contains(&letters(text))),
                )
            };
            let tests = lost(declaration);
            tests.iter().for_each(|text| note(hunk.line, "deleted", text, None));
            // A test that has moved may be reworded, so only the sum tells whether it lost assertions.
            let has_moved = hunk.removed.iter().any(|text| declaration.is_match(text))
                && !hunk.added.iter().any(|text| declaration.is_match(text));
            // Rust keeps tests beside the code.
            if tests.is_empty()
                && (!has_moved || has_fewer_assertions)
                && (test_path.is_match(&file.path) || file.path.ends_with(".rs"))
            {
                lost(assertion).iter().for_each(|text| note(hunk.line, "weakened", text, None));
            }
        }
    }
    found
}
