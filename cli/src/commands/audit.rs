//! `turnseal audit`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::json;
use turnseal::AuditRules;
use turnseal::reports::{AuditRule, Breach, Severity};

use crate::config;
use crate::context::{Context, Status};
use crate::flags::filter::FilterArgs;
use crate::flags::rules::RulesArgs;
use crate::flags::severity::Level;
use crate::gate::GateArgs;
use crate::output::{Output, note, say};
use crate::render::table::table;
use crate::render::{PLAIN, words};
use crate::report::coverage::describe;

#[derive(clap::Args)]
#[command(
    after_help = "It first imports what is new. The exit status is 1 if there are findings, and otherwise 2 if\n\
    records are unreadable, damaged or not imported, or a filter names what no session has.\n\
    Example: turnseal audit --project . --since 7d --severity medium"
)]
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
    gate: GateArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Table,
    #[value(alias = "markdown")]
    Md,
    Sarif,
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    if args.print_rules {
        return context.out.text(PLAIN, AuditRules::BUILTIN).map(|()| Status::Success);
    }
    ensure!(args.format == Format::Table || !context.json, "--format goes without --json or --csv");
    let (rules, filter) =
        (config::audit_rules(args.rules.clone())?, args.filter.of(args.session.as_deref())?);
    let (wanted, secrets) = (args.wanted(&rules)?, RulesArgs::usual().load()?);
    let (recorder, gate) = args.gate.open(context).await?;
    let mut found = recorder.audit(&filter, &rules, &secrets).await?;
    let coverage = gate.covering(found.coverage);
    if filter.path.is_some() && coverage.sessions > 0 {
        note!("with --path, secrets, rewritten sources and settings are not looked for");
    }
    found.rows.retain(|row| wanted.iter().any(|rule| rule.name == row.rule));
    let (rows, out) = (&found.rows, &mut context.out);
    let printed = match args.format {
        Format::Table if context.json => out.json_lines(rows),
        Format::Table if rows.is_empty() => gate.print_nothing("No findings.", &coverage, out),
        Format::Table => print(rows, out),
        Format::Md => {
            let (report, covered) = (Breach::markdown(rows, &wanted), describe(&coverage));
            say!(
                out,
                "{report}\nCoverage: {}.",
                covered.replace(|c: char| "\n\r<>[]`".contains(c), " ")
            )
        }
        Format::Sarif => {
            let mut log = Breach::sarif(rows, &wanted);
            let is_whole = gate.can_pass(&coverage);
            log["runs"][0]["invocations"] =
                json!([{"executionSuccessful": is_whole, "properties": {"coverage": coverage}}]);
            out.json_lines([log])
        }
    };
    gate.conclude(printed, !rows.is_empty(), &coverage, context)
}

impl Args {
    fn wanted(&self, rules: &AuditRules) -> Result<Vec<AuditRule>> {
        let names: Vec<&str> = rules.rules().iter().map(|rule| &*rule.name).collect();
        for name in &self.rule {
            ensure!(names.contains(&&**name), "no rule is named {name}, only {}", names.join(", "));
        }
        let least = Severity::from(self.severity);
        let is_named = |rule: &AuditRule| self.rule.is_empty() || self.rule.contains(&rule.name);
        let all = rules.rules().iter().filter(|rule| rule.severity >= least && is_named(rule));
        let wanted = Vec::from_iter(all.cloned());
        ensure!(
            !wanted.is_empty(),
            "no rule is left to judge by; lower --severity, or name another --rule"
        );
        Ok(wanted)
    }
}

fn print(rows: &[Breach], out: &mut Output) -> Result<()> {
    let line = |row: &Breach| {
        let erased = row.erased.then(|| "erased from its file".to_owned());
        let labels = erased.into_iter().chain(row.status.and_then(words::ending));
        [
            words::name(&row.severity),
            row.rule.clone(),
            words::minute(row.at),
            row.session.short().to_owned(),
            row.turn.as_deref().unwrap_or("-").to_owned(),
            row.seq.to_string(),
            labels.map(|label| format!("[{label}] ")).collect::<String>() + &row.subject,
        ]
    };
    let headings = ["SEVERITY", "RULE", "TIME", "SESSION", "TURN", ">SEQ", "WHAT"];
    table(out, headings, rows.iter().map(line))?;
    let each = rows.chunk_by(|a, b| a.severity == b.severity);
    let each = each.map(|same| format!("{} {}", same.len(), words::name(&same[0].severity)));
    let total = words::count(rows.len() as u64, "finding");
    say!(out, "\n{total}: {}.", Vec::from_iter(each).join(", "))
}
