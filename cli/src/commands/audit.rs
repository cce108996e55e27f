//! `turnseal audit`

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use turnseal::{AuditRule, AuditRules, Breach, Severity};

use super::{Context, Status, read_text, report_damage, verdict};
use crate::config::{self, RulesArgs};
use crate::filter::FilterArgs;
use crate::output::{Output, warn};
use crate::render::table::table;
use crate::render::{GREEN, PLAIN, words};

#[derive(clap::Args)]
#[command(after_help = "The exit status is 1 if there are findings.\n\
    Example: turnseal audit --project . --since 7d --severity medium")]
pub(crate) struct Args {
    /// Only this session and its subagents [default: every session]
    session: Option<String>,
    /// Only findings that are at least this grave
    #[arg(long, value_enum, default_value_t = Level::Low)]
    severity: Level,
    /// Only findings of this rule; it can be repeated
    #[arg(long, value_name = "NAME")]
    rule: Vec<String>,
    /// What to write
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    /// Rules that add to or change the built-in ones [default: ~/.config/turnseal/audit.toml, if it exists]
    #[arg(long, value_name = "FILE", env = "TURNSEAL_AUDIT_RULES", hide_env_values = true)]
    rules: Option<PathBuf>,
    /// Print the built-in rules, as TOML
    #[arg(long)]
    print_rules: bool,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Level {
    Low,
    Medium,
    High,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Table,
    #[value(alias = "markdown")]
    Md,
    Sarif,
}

pub(super) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    if args.print_rules {
        return context.out.text(PLAIN, AuditRules::BUILTIN).map(|()| Status::Success);
    }
    ensure!(args.format == Format::Table || !context.json, "--format goes without --json or --csv");
    let (rules, filter) = (rules(args.rules.clone())?, args.filter.of(args.session.as_deref())?);
    let (wanted, secrets) = (args.wanted(&rules)?, RulesArgs::usual().load()?);
    let recorder = context.store.open(turnseal::store::IfAbsent::Fail)?;
    let mut found = recorder.audit(&filter, &rules, &secrets).await?;
    let audited = recorder.list_where(&filter).await?.sessions.len() as u64;
    if audited == 0 {
        warn("warning", "no session was audited");
    } else if filter.path.is_some() {
        warn("note", "with --path, secrets, rewritten sources and settings are not looked for");
    }
    found.rows.retain(|row| wanted.iter().any(|rule| rule.name == row.rule));
    let (rows, out) = (&found.rows, &mut context.out);
    let printed = match args.format {
        Format::Table if context.json => out.json_lines(rows),
        Format::Table => print(rows, &hidden(found.hidden), out),
        Format::Md => {
            let (report, sessions) =
                (Breach::markdown(rows, &wanted), words::count(audited, "session"));
            out.line(
                PLAIN,
                format_args!("{report}\nThis covers {sessions}.{}", hidden(found.hidden)),
            )
        }
        Format::Sarif => out.json_lines([Breach::sarif(rows, &wanted)]),
    };
    verdict(printed, report_damage(&[], found.damaged) == Status::Success && rows.is_empty())
}

pub(super) fn rules(given: Option<PathBuf>) -> Result<AuditRules> {
    let builtin = AuditRules::builtin()?;
    let Some(path) = given.or_else(|| config::file("audit.toml")) else { return Ok(builtin) };
    builtin.with_toml(&read_text(&path)?).with_context(|| path.display().to_string())
}

impl Args {
    fn wanted(&self, rules: &AuditRules) -> Result<Vec<AuditRule>> {
        let names: Vec<&str> = rules.rules().iter().map(|rule| &*rule.name).collect();
        for name in &self.rule {
            ensure!(names.contains(&&**name), "no rule is named {name}, only {}", names.join(", "));
        }
        let least = match self.severity {
            Level::Low => Severity::Low,
            Level::Medium => Severity::Medium,
            Level::High => Severity::High,
        };
        let is_named = |rule: &AuditRule| self.rule.is_empty() || self.rule.contains(&rule.name);
        let all = rules.rules().iter().filter(|rule| rule.severity >= least && is_named(rule));
        Ok(all.cloned().collect())
    }
}

fn hidden(sessions: u64) -> String {
    match sessions {
        0 => String::new(),
        _ => format!(" The filters hid {}.", words::count(sessions, "session")),
    }
}

fn print(rows: &[Breach], hidden: &str, out: &mut Output) -> Result<()> {
    if rows.is_empty() {
        return out.line(GREEN, format_args!("No findings.{hidden}"));
    }
    let line = |row: &Breach| {
        let erased = row.erased.then(|| "erased from its file".to_owned());
        let marks = erased.into_iter().chain(row.status.and_then(super::activity::ending));
        [
            words::name(&row.severity),
            row.rule.clone(),
            words::minute(row.at),
            row.session.short().to_owned(),
            row.turn.as_deref().unwrap_or("-").to_owned(),
            row.seq.to_string(),
            marks.map(|mark| format!("[{mark}] ")).collect::<String>() + &row.subject,
        ]
    };
    let headings = ["SEVERITY", "RULE", "TIME", "SESSION", "TURN", ">SEQ", "WHAT"];
    table(out, headings, rows.iter().map(line))?;
    let each = rows.chunk_by(|a, b| a.severity == b.severity);
    let each = each.map(|same| format!("{} {}", same.len(), words::name(&same[0].severity)));
    let total = words::count(rows.len() as u64, "finding");
    out.line(PLAIN, format_args!("\n{total}: {}.{hidden}", Vec::from_iter(each).join(", ")))
}
