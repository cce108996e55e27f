//! `turnseal review`

mod evidence;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context as _, Result, ensure};
use serde_json::{Value, json};
use turnseal::reports::{Breach, CommitRange, Review, ReviewRules, Waivers};

use crate::config;
use crate::context::{Context, Status, verdict};
use crate::flags::rules::RulesArgs;
use crate::flags::severity::Level;
use crate::gate::GateArgs;
use crate::input::read_text;
use crate::output::{Output, note, say, warn};
use crate::render::table::table;
use crate::render::{BOLD, PLAIN};
use crate::report::coverage::describe;

/// Without `--details`, a table has at most so many rows.
const ROWS_MAX: usize = 10;

#[derive(clap::Args)]
#[command(
    after_help = "It first imports what is new. The exit status is 1 if a finding is open, or a bundle\n\
    fails its check, and otherwise 2 if records are unreadable, damaged or not imported.\n\
    Example: turnseal review main..topic --format md"
)]
pub(crate) struct Args {
    /// Commits as git names them, such as main..topic or HEAD~3 [default: this branch against its base]
    range: Option<String>,
    /// A folder in the repository [default: the current one]
    #[arg(short = 'C', value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Print every row, the prompt behind each hunk, and the commands
    #[arg(long)]
    details: bool,
    /// What to write
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// The least severity that fails; lesser findings are only listed
    #[arg(long, value_enum, default_value_t = Level::Medium)]
    severity: Level,
    /// Accepted findings [default: .turnseal/waivers.toml in the repository, if it exists]
    #[arg(long, value_name = "FILE")]
    waivers: Option<PathBuf>,
    /// An earlier review's JSON; its findings do not fail this one
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Audit rules that add to or change the built-in ones [default: ~/.config/turnseal/audit.toml, if it exists]
    #[arg(long, value_name = "FILE", env = "TURNSEAL_AUDIT_RULES", hide_env_values = true)]
    rules: Option<PathBuf>,
    /// Also write the sessions behind the range to FILE, masked and signed
    #[arg(long, value_name = "FILE", conflicts_with = "from")]
    bundle: Option<PathBuf>,
    /// Review from such a bundle, with no store
    #[arg(long, value_name = "BUNDLE")]
    from: Option<PathBuf>,
    /// The public key that must have signed the bundle, or a file with one key on each line
    #[arg(long, requires = "from")]
    key: Option<String>,
    #[command(flatten)]
    gate: GateArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    #[value(alias = "markdown")]
    Md,
    Html,
    Sarif,
    AgentTrace,
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    ensure!(args.format == Format::Text || !context.json, "--format goes without --json");
    let range =
        CommitRange::read(args.folder.as_deref().unwrap_or(Path::new(".")), args.range.as_deref())
            .await?;
    let (audit, secrets) = (config::audit_rules(args.rules.clone())?, RulesArgs::usual().load()?);
    let prices = config::prices(std::env::var_os("TURNSEAL_PRICES").map(Into::into))?;
    let (waivers, baseline) = (args.waivers(&range)?, args.baseline()?);
    let (recorder, gate, proof) = match &args.from {
        Some(bundle) => match evidence::open(bundle, args.key.as_deref(), &range).await? {
            Ok((recorder, proof)) => (recorder, args.gate.without_store(), Some(proof)),
            Err(cause) => return refuse(bundle, &cause, args.format, context),
        },
        None => {
            args.gate.begin_store(context)?;
            args.gate.open(context).await.map(|(recorder, gate)| (recorder, gate, None))?
        }
    };
    let mut review = recorder
        .review(
            &range,
            &ReviewRules {
                audit: &audit,
                secrets: &secrets,
                prices: &prices,
                is_evidence: proof.is_some(),
                has_diff: false,
            },
        )
        .await?;
    review.coverage = gate.covering(review.coverage);
    for id in review.waive(&waivers, &baseline, args.severity.into(), SystemTime::now().into()) {
        note!("the waiver for {id} has expired");
    }
    if review.commits.is_empty() {
        note!("the range has no commits; name one such as HEAD~3");
    }
    if let Some(path) = &args.bundle {
        evidence::write(&recorder, &range, &review, path, &secrets).await?;
    }

    let mut notes = Vec::from_iter(proof.iter().map(|proof| ("Evidence", proof.to_string())));
    let (out, covered) = (&mut context.out, ("Coverage", describe(&review.coverage)));
    let printed = match args.format {
        Format::Text if context.json => {
            let mut json = serde_json::to_value(&review)?;
            json["evidence"] = json!(proof);
            out.json_lines([json])
        }
        Format::Text => print(&review, &notes, args.details, out),
        Format::Md | Format::Html => {
            notes.push(covered);
            out.text(
                PLAIN,
                if args.format == Format::Md {
                    review.markdown(&notes)
                } else {
                    review.html(&notes)
                },
            )
        }
        Format::Sarif => {
            let (mut log, properties) = (
                review.sarif(audit.rules()),
                json!({"coverage": review.coverage, "evidence": proof}),
            );
            log["runs"][0]["invocations"] = json!([{"executionSuccessful": gate.can_pass(&review.coverage), "properties": properties}]);
            out.json_lines([log])
        }
        Format::AgentTrace => out.json_lines([review.agent_trace()]),
    };
    gate.conclude(printed, review.open_findings().next().is_some(), &review.coverage, context)
}

fn refuse(bundle: &Path, cause: &str, format: Format, context: &mut Context) -> Result<Status> {
    warn("evidence", format_args!("{}: {cause}", bundle.display()));
    let printed = match format {
        Format::Text if context.json => {
            context.out.json_lines([json!({"evidence": {"refused": cause}})])
        }
        Format::Md => say!(
            context.out,
            "## What the agents did\n\nThe evidence was refused; the job's log says why."
        ),
        Format::Sarif => {
            let mut log = Breach::sarif(&[], &[]);
            let refusal =
                json!({"level": "error", "message": {"text": "The evidence was refused."}});
            log["runs"][0]["invocations"] =
                json!([{"executionSuccessful": false, "toolExecutionNotifications": [refusal]}]);
            context.out.json_lines([log])
        }
        _ => Ok(()),
    };
    verdict(printed, false)
}

impl Args {
    fn waivers(&self, range: &CommitRange) -> Result<Waivers> {
        let usual = Some(range.root().join(Waivers::FILE)).filter(|path| path.exists());
        let Some(path) = self.waivers.clone().or(usual) else { return Ok(Waivers::default()) };
        Waivers::from_toml(&read_text(&path)?).with_context(|| path.display().to_string())
    }

    fn baseline(&self) -> Result<HashSet<String>> {
        let Some(path) = &self.baseline else { return Ok(HashSet::new()) };
        let refusal =
            || format!("{} is not the output of `turnseal review --json`", path.display());
        let earlier: Value = serde_json::from_str(&read_text(path)?).with_context(refusal)?;
        let findings = earlier["findings"].as_array().with_context(refusal)?;
        Ok(findings
            .iter()
            .filter_map(|finding| finding["id"].as_str())
            .map(str::to_owned)
            .collect())
    }
}

fn print(
    review: &Review,
    notes: &[(&str, String)],
    is_whole: bool,
    out: &mut Output,
) -> Result<()> {
    for (label, line) in review.summary().iter().chain(notes) {
        out.text(BOLD, format_args!("{label:<10}"))?;
        say!(out, "{}", crate::output::safe::line(line))?;
    }
    for one in review.tables().into_iter().filter(|table| is_whole || !table.is_detail) {
        let shown = if is_whole { one.rows.len() } else { one.rows.len().min(ROWS_MAX) };
        let rest = one.rows.len() - shown;
        out.line(BOLD, format_args!("\n{}", one.title))?;
        table(out, one.headings, one.rows.into_iter().take(shown))?;
        if rest > 0 {
            say!(out, "and {rest} more")?;
        }
    }
    if !is_whole && !review.sessions.is_empty() {
        say!(out, "\n--details adds the prompt behind each hunk, and the commands.")?;
    }
    Ok(())
}
