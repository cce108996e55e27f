//! `turnseal secrets`

use std::collections::BTreeMap;

use anyhow::Result;
use turnseal::integrity::Secret;

use crate::context::{Context, Status};
use crate::flags::filter::FilterArgs;
use crate::flags::rules::RulesArgs;
use crate::gate::GateArgs;
use crate::output::{Output, safe, say, warn};
use crate::render::table::table;
use crate::render::words::{count, short_id};

#[derive(clap::Args)]
#[command(
    after_help = "It searches every field of every record, and never prints a secret whole.\n\
    It first imports what is new. The exit status is 1 if it finds any, and otherwise 2 if records\n\
    are unreadable, damaged or not imported, or a filter names what no session has.\n\
    Example: turnseal secrets --since 30d"
)]
pub(crate) struct Args {
    /// Only this session and its subagents
    session: Option<String>,
    /// List every place, not only the first in each session
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    rules: RulesArgs,
    #[command(flatten)]
    gate: GateArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    let (rules, filter) = (args.rules.load()?, args.filter.of(args.session.as_deref())?);
    let (recorder, gate) = args.gate.open(context).await?;
    let secrets = recorder.secrets(&filter, &rules).await?;
    let coverage = gate.covering(secrets.coverage);
    let printed = match context.json {
        true => context.out.json_lines(&secrets.rows),
        false if secrets.rows.is_empty() => {
            gate.print_nothing("No secrets found.", &coverage, &mut context.out)
        }
        false => print(&secrets.rows, &args, &mut context.out),
    };
    secrets.damage.iter().for_each(|damage| warn("damage", damage));
    gate.conclude(printed, !secrets.rows.is_empty(), &coverage, context)
}

fn print(secrets: &[Secret], args: &Args, out: &mut Output) -> Result<()> {
    let distinct = secrets.iter().map(|secret| secret.number).max().unwrap_or(0);
    let mut groups = BTreeMap::<_, (&Secret, u64)>::new();
    for secret in secrets {
        groups
            .entry((secret.number, &secret.session, args.all.then_some(secret.seq)))
            .or_insert((secret, 0))
            .1 += 1;
    }
    let rows = groups.into_values().map(|(secret, places)| {
        let Secret { number, session, seq, rule, field, masked, .. } = secret;
        let field = field.clone().unwrap_or_else(|| "-".to_owned());
        [
            number.to_string(),
            rule.clone(),
            short_id(session),
            seq.to_string(),
            places.to_string(),
            field,
            masked.clone(),
        ]
    });
    table(out, [">#", "RULE", "SESSION", ">SEQ", ">RECORDS", "FIELD", "SECRET"], rows)?;
    let scope = args
        .session
        .as_ref()
        .map(|session| format!(" {}", safe::line(session)))
        .unwrap_or_default();
    let (found, places) = (count(distinct as u64, "secret"), count(secrets.len() as u64, "place"));
    let advice = match secrets.iter().all(Secret::arrived_masked) {
        true => "they arrived masked".to_owned(),
        false => format!("`turnseal redact{scope} --secrets` masks them here"),
    };
    say!(out, "\n{found} in {places}. Revoke what is real; {advice}.")
}
