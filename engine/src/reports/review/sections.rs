//! A review in words and tables, for a terminal, a pull request's comment or a page.

use std::fmt::Write;

use turnseal_core::{Decision, ItemStatus, SessionId};

use super::answer::{Review, ReviewFinding, ReviewedFile, TestRun};
use crate::reports::CommandRow;
use crate::reports::export::inert::plain;
use crate::reports::export::name;

/// A cell is cut to so many characters.
const CELL_CHARS_MAX: usize = 200;
/// GitHub refuses a comment of over 65,536 characters.
const MARKDOWN_BYTES_MAX: usize = 60_000;
const STYLE: &str = ":root{color-scheme:light dark}body{font:15px/1.5 system-ui,sans-serif;max-width:70em;margin:2em auto;padding:0 1em}\
    table{border-collapse:collapse}td,th{text-align:left;vertical-align:top;padding:.2em 1em .2em 0;border-top:1px solid #8884}\
    td:last-child{overflow-wrap:anywhere}summary{font-weight:600;margin:1em 0 .5em;cursor:pointer}";

/// One table of a review. Its cells are untrusted text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReviewTable {
    /// What it lists.
    pub title: &'static str,
    /// Whether it is too long for a first look.
    pub is_detail: bool,
    /// Its columns.
    pub headings: [&'static str; 4],
    /// Its rows.
    pub rows: Vec<[String; 4]>,
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn short(session: Option<&SessionId>) -> String {
    session.map_or("unknown", SessionId::short).to_owned()
}

fn outcome(run: &TestRun) -> &'static str {
    run.passed.map_or("ended in a way that is not recorded", |passed| {
        if passed { "passed" } else { "failed" }
    })
}

fn is_denied(row: &CommandRow) -> bool {
    row.status == ItemStatus::Declined
}

fn is_approved(row: &CommandRow) -> bool {
    row.permission.as_ref().is_some_and(|permission| permission.decision == Decision::Approved)
}

impl Review {
    /// The findings that fail it.
    pub fn open_findings(&self) -> impl Iterator<Item = &ReviewFinding> {
        self.findings.iter().filter(|finding| finding.waived.is_none())
    }

    /// The whole review in a few lines, each with its label. They hold no text of a session.
    pub fn summary(&self) -> [(&'static str, String); 6] {
        let sum = |of: fn(&ReviewedFile) -> usize| self.files.iter().map(of).sum::<usize>();
        let (added, by_agents) = (sum(|file| file.added), sum(|file| file.by_agents));
        let start = self.base.as_ref().map(|base| format!("{base:.8}..")).unwrap_or_default();
        let number =
            |is: fn(&CommandRow) -> bool| self.commands.iter().filter(|row| is(row)).count();
        let cost = self.usage.iter().filter_map(|row| row.cost).reduce(|a, b| a + b);
        let is_partial = self.coverage.unmetered_sessions > 0
            || self.usage.iter().any(|row| row.unpriced.tokens > 0);
        let cost = match cost {
            None if self.sessions.is_empty() => "no cost".to_owned(),
            None => "cost unknown".to_owned(),
            Some(cost) => format!("{}${cost:.2}", if is_partial { "at least " } else { "" }),
        };
        let tests = match self.test_runs.last() {
            Some(last) => format!("ran after the last edit; the last run {}", outcome(last)),
            None => "no run is on record after the last edit".to_owned(),
        };
        let changed = ["deleted", "skipped", "weakened"].map(|kind| {
            match self.test_changes.iter().filter(|one| one.change == kind).count() {
                0 => String::new(),
                number => format!("; {number} {kind}"),
            }
        });
        let open = self.open_findings().count();
        [
            (
                "Range",
                format!(
                    "{start}{:.8}, {} in {}",
                    self.head,
                    count(self.commits.len(), "commit"),
                    count(self.files.len(), "file")
                ),
            ),
            (
                "Lines",
                format!(
                    "{added} added: {by_agents} by agents, {} with no session behind them",
                    added - by_agents
                ),
            ),
            ("Sessions", format!("{}, {cost}", self.sessions.len())),
            (
                "Commands",
                format!(
                    "{}: {} approved when asked, {} denied",
                    self.commands.len(),
                    number(is_approved),
                    number(is_denied)
                ),
            ),
            ("Tests", tests + &changed.concat()),
            ("Findings", format!("{open} open, {} waived or minor", self.findings.len() - open)),
        ]
    }

    /// Its tables, without the empty ones.
    pub fn tables(&self) -> Vec<ReviewTable> {
        let findings = self.findings.iter().map(|ReviewFinding { id, breach, waived }| {
            let waived = waived.as_ref().map(|reason| format!("[{reason}] ")).unwrap_or_default();
            let ending = breach
                .status
                .filter(|status| matches!(status, ItemStatus::Declined | ItemStatus::Failed));
            let ending = ending.map(|status| format!("[{}] ", name(&status)));
            [
                id.clone(),
                format!("{} {}", name(&breach.severity), breach.rule),
                short(Some(&breach.session)),
                waived + &ending.unwrap_or_default() + &breach.subject,
            ]
        });
        let test_changes = self.test_changes.iter().map(|one| {
            [
                one.change.to_owned(),
                short(one.session.as_ref()),
                format!("{}:{}", one.path, one.line),
                one.text.clone(),
            ]
        });
        let commits = self.commits.iter().map(|one| {
            let sessions = Vec::from_iter(one.sessions.iter().map(SessionId::short)).join(" ");
            let sessions = if sessions.is_empty() { "-".to_owned() } else { sessions };
            [
                format!("{:.8}", one.commit),
                format!("{:.10}", one.at.to_string()),
                sessions,
                one.subject.clone(),
            ]
        });
        let files = self.files.iter().map(|one| {
            [
                one.added.to_string(),
                one.by_agents.to_string(),
                one.removed.to_string(),
                one.path.clone(),
            ]
        });
        let sessions = self.summaries.iter().map(|one| {
            let cost =
                self.usage.iter().find(|row| row.key == one.id.as_str()).and_then(|row| row.cost);
            [
                short(Some(&one.id)),
                one.agent.clone(),
                cost.map_or("unknown".to_owned(), |cost| format!("${cost:.2}")),
                one.title.clone().unwrap_or_default(),
            ]
        });
        let hunks = self.files.iter().flat_map(|file| {
            file.hunks.iter().map(|hunk| {
                let (author, place) =
                    (hunk.author.as_ref(), format!("{}:{}", file.path, hunk.line));
                let prompt = author.and_then(|author| author.prompt.clone()).unwrap_or_default();
                [
                    place,
                    hunk.lines.to_string(),
                    short(author.map(|author| &author.place.session)),
                    prompt,
                ]
            })
        });
        let commands = self.commands.iter().map(|row| {
            let result =
                row.exit_code.map_or_else(|| name(&row.status), |code| format!("exit {code}"));
            let approved = if is_approved(row) { ", approved" } else { "" };
            [
                short(Some(&row.place.session)),
                row.place.seq.to_string(),
                result + approved,
                row.command.clone(),
            ]
        });
        let table = |title, is_detail, headings, rows: &mut dyn Iterator<Item = [String; 4]>| {
            let cut = |cell: String| match cell.char_indices().nth(CELL_CHARS_MAX) {
                Some((end, _)) => format!("{}…", &cell[..end]),
                None => cell,
            };
            ReviewTable { title, is_detail, headings, rows: rows.map(|row| row.map(cut)).collect() }
        };
        let tables = [
            table("Findings", false, ["ID", "RULE", "SESSION", "WHAT"], &mut { findings }),
            table("Changed tests", false, ["CHANGE", "SESSION", "PLACE", "LINE"], &mut {
                test_changes
            }),
            table("Sessions", false, ["SESSION", "AGENT", "COST", "TITLE"], &mut { sessions }),
            table("Commits", false, ["COMMIT", "DAY", "SESSIONS", "SUBJECT"], &mut { commits }),
            table("Files", false, ["ADDED", "BY AGENTS", "REMOVED", "PATH"], &mut { files }),
            table("Prompts", true, ["PLACE", "LINES", "SESSION", "PROMPT"], &mut { hunks }),
            table("Commands", true, ["SESSION", "RECORD", "RESULT", "COMMAND"], &mut { commands }),
        ];
        tables.into_iter().filter(|table| !table.rows.is_empty()).collect()
    }

    /// Markdown that fits a pull request's comment, with `notes` below the summary. Text from sessions
    /// cannot act as markup, nor mention anyone.
    pub fn markdown(&self, notes: &[(&str, String)]) -> String {
        let inert = |text: &str| plain(text).replace('|', "&#124;").replace('@', "@\u{200b}");
        let mut text = "## What the agents did\n\n".to_owned();
        for (label, line) in self.summary().iter().chain(notes) {
            let _ = writeln!(text, "- **{label}:** {}", inert(line));
        }
        for ReviewTable { title, headings, rows, .. } in self.tables() {
            let open = if title == "Findings" { " open" } else { "" };
            let _ = write!(
                text,
                "\n<details{open}><summary>{title} ({})</summary>\n\n| {} |\n|---|---|---|---|\n",
                rows.len(),
                headings.join(" | ")
            );
            for row in rows {
                if text.len() > MARKDOWN_BYTES_MAX {
                    text.push_str("| … | | | The rest does not fit. |\n");
                    break;
                }
                let _ = writeln!(text, "| {} |", row.map(|cell| inert(&cell)).join(" | "));
            }
            text.push_str("\n</details>\n");
        }
        text
    }

    /// A page that needs no other file and runs no script, with `notes` below the summary.
    pub fn html(&self, notes: &[(&str, String)]) -> String {
        let mut text = format!(
            "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">\
            <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\
            <title>Review of {:.8}</title><style>{STYLE}</style>\n<main><h1>What the agents did</h1><table>\n",
            self.head
        );
        for (label, line) in self.summary().iter().chain(notes) {
            let _ = writeln!(text, "<tr><th scope=\"row\">{label}<td>{}", plain(line));
        }
        text.push_str("</table>\n");
        for ReviewTable { title, is_detail, headings, rows } in self.tables() {
            let open = if is_detail { "" } else { " open" };
            let _ = writeln!(
                text,
                "<details{open}><summary>{title} ({})</summary><table><tr><th>{}",
                rows.len(),
                headings.join("<th>")
            );
            rows.into_iter().for_each(|row| {
                text.extend(["<tr><td>", &row.map(|cell| plain(&cell)).join("<td>"), "\n"])
            });
            text.push_str("</table></details>\n");
        }
        text + "</main></html>\n"
    }
}
