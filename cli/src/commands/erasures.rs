//! `turnseal erasures`

use std::ops::Range;

use anyhow::{Result, bail};
use turnseal::integrity::{Erasure, ErasureState, Fate};
use turnseal::store::IfAbsent;
use turnseal::{Error, Recorder, Seq};

use crate::context::{Context, Status, verdict};
use crate::flags::rules::RulesArgs;
use crate::flags::sign_off::SignOffArgs;
use crate::input::agrees;
use crate::output::{Output, safe, say, warn};
use crate::render::table::table;
use crate::render::words::{self, short_id};
use crate::render::{DIM, PLAIN};

const SHORT_ID_CHARS: usize = 8;

#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "A request is another store's erasure of records that this one still has. An unsigned erasure\n\
    has happened here without the store's key. The exit status is 1 while either waits.\n\
    Example: turnseal erasures --store team"
)]
pub(crate) struct Args {
    /// Also list requests that were decided, and erasures from before the store signed them
    #[arg(long)]
    all: bool,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print one, with the text that accepting it would mask
    #[command(after_help = "Example: turnseal erasures show 7c1e")]
    Show {
        /// Its id, or a unique prefix of it
        id: String,
    },
    /// Carry out requests, or sign for erasures that have happened
    #[command(after_help = "Example: turnseal erasures accept 7c1e --reason 'a customer name'")]
    Accept {
        #[command(flatten)]
        decision: Decision,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// Keep the records that requests ask to erase
    #[command(after_help = "Example: turnseal erasures refuse 7c1e --reason 'under review'")]
    Refuse(Decision),
}

#[derive(clap::Args)]
struct Decision {
    /// Their ids, or unique prefixes of them
    #[arg(required_unless_present = "all", value_name = "ID")]
    ids: Vec<String>,
    /// Every one that waits
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    #[command(flatten)]
    sign_off: SignOffArgs,
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    let recorder = context.store.open(IfAbsent::Fail)?;
    let mut erasures = recorder.erasures().list().await?;
    let (decision, is_agreed) = match args.action {
        None => {
            erasures.retain(|erasure| args.all || is_waiting(erasure));
            return verdict(print(&erasures, context), !erasures.iter().any(is_waiting));
        }
        Some(Action::Show { id }) => return show(&recorder, named(&erasures, &id)?, context).await,
        Some(Action::Accept { decision, yes }) => (decision, Some(yes)),
        Some(Action::Refuse(decision)) => (decision, None),
    };
    let chosen = decision.ids.iter().map(|id| named(&erasures, id).cloned());
    let mut chosen = chosen.collect::<Result<Vec<_>>>()?;
    chosen.extend(erasures.iter().filter(|erasure| decision.all && is_waiting(erasure)).cloned());
    let ids = Vec::from_iter(chosen.iter().map(|erasure| erasure.id.as_str()));
    let amount = words::count(ids.len() as u64, "erasure");
    if is_agreed == Some(false) {
        rows(&chosen, &mut context.out)?;
        for erasure in &chosen {
            print_loss(erasure, texts(&recorder, erasure).await?, &mut context.out)?;
        }
        if !agrees(&format!("accept {amount}"), &mut context.out)? {
            bail!("nothing was changed; --yes would accept {amount}");
        }
    }
    let (order, mut done) = (decision.sign_off.order(), "Refused");
    if is_agreed.is_some() {
        done = recorder.erasures().accept(&ids, &order).await.map(|()| "Accepted")?;
    } else {
        recorder.erasures().refuse(&ids, &order).await?;
    }
    match context.json {
        true => context.out.json_lines([serde_json::json!({ "erasures": ids })])?,
        false => say!(context.out, "{done} {amount}.")?,
    }
    Ok(Status::Success)
}

fn is_waiting(erasure: &Erasure) -> bool {
    matches!(erasure.state, ErasureState::Unsigned | ErasureState::Requested)
}

fn named<'a>(erasures: &'a [Erasure], start: &str) -> Result<&'a Erasure> {
    let mut found = erasures.iter().filter(|one| !start.is_empty() && one.id.starts_with(start));
    match (found.next(), found.next()) {
        (Some(one), None) => Ok(one),
        (None, _) => Err(Error::NoSuchErasure(start.to_owned()).into()),
        _ => bail!("more than one erasure begins with `{start}`"),
    }
}

fn print(erasures: &[Erasure], context: &mut Context) -> Result<()> {
    if context.json {
        context.out.json_lines(erasures)
    } else if erasures.is_empty() {
        context.out.line(PLAIN, "No erasure waits for a decision.")
    } else {
        rows(erasures, &mut context.out)?;
        context.out.flush()?;
        if erasures.iter().any(is_waiting) {
            warn("hint", "`turnseal erasures show ID` tells more; then `accept` or `refuse` it");
        }
        Ok(())
    }
}

fn rows(erasures: &[Erasure], out: &mut Output) -> Result<()> {
    let row = |one: &Erasure| {
        let records: Seq = one.records.iter().map(|Range { start, end }| end - start).sum();
        [
            one.id.chars().take(SHORT_ID_CHARS).collect(),
            words::name(&one.state),
            short_id(&one.session),
            words::name(&one.fate),
            records.to_string(),
            words::minute(one.at),
            one.by.clone(),
            one.reason.clone().unwrap_or_default(),
        ]
    };
    let headings = ["ID", "STATE", "SESSION", "FATE", ">RECORDS", "TIME", "BY", "REASON"];
    table(out, headings, erasures.iter().map(row))
}

async fn texts(recorder: &Recorder, erasure: &Erasure) -> Result<Vec<(Seq, String)>> {
    Ok(recorder.erasures().texts(&erasure.id, &RulesArgs::usual().load()?).await?)
}

async fn show(recorder: &Recorder, erasure: &Erasure, context: &mut Context) -> Result<Status> {
    let texts = texts(recorder, erasure).await?;
    if context.json {
        let mut json = serde_json::to_value(erasure)?;
        json["texts"] = serde_json::to_value(&texts)?;
        return context.out.json_lines([json]).map(|()| Status::Success);
    }
    rows(std::slice::from_ref(erasure), &mut context.out)?;
    print_loss(erasure, texts, &mut context.out).map(|()| Status::Success)
}

/// Says what accepting a request would take away.
fn print_loss(erasure: &Erasure, texts: Vec<(Seq, String)>, out: &mut Output) -> Result<()> {
    let session = safe::line(&short_id(&erasure.session));
    let is_open = matches!(erasure.state, ErasureState::Requested | ErasureState::Refused);
    if is_open && erasure.fate == Fate::Forgotten {
        out.line(
            DIM,
            format_args!("\nIt would erase what `turnseal show {session}` has up to then."),
        )?;
    } else if !texts.is_empty() {
        out.line(DIM, format_args!("\nIt would mask in {session}, by record:"))?;
    }
    let print = |(seq, text): (Seq, String)| say!(out, "{seq:>6}  {}", safe::line(&text));
    texts.into_iter().try_for_each(print)
}
