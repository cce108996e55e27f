//! `turnseal setup`

use anyhow::Result;
use serde_json::json;

use crate::context::{Context, Status};
use crate::input::confirm;
use crate::output::{note, warn};
use crate::render::PLAIN;
use crate::setup::plan::Plan;
use crate::setup::state::installed;
use crate::setup::target::Target;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only Claude Code's hooks
    #[arg(long)]
    hooks: bool,
    /// Only the service that runs `turnseal watch`
    #[arg(long)]
    service: bool,
    /// Undo what setup added
    #[arg(long)]
    remove: bool,
    /// Apply the changes without asking
    #[arg(long, short)]
    yes: bool,
    /// Only show the changes
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
}

pub(crate) fn run(args: &Args, context: &mut Context) -> Result<Status> {
    let target = Target::new(&context.store)?;
    let mut plan = Plan::default();
    if args.hooks || !args.service {
        plan.hooks(&target, args.remove)?;
    }
    if args.service || !args.hooks {
        plan.service(&target, args.remove, args.service)?;
    }
    plan.program(&target, installed(&context.store).ok())?;
    if !context.json {
        plan.show(&mut context.out)?;
    }
    plan.notes.iter().for_each(|note| warn("note", note));
    let is_wanted = !plan.changes.is_empty() && !args.dry_run;
    let is_applied = is_wanted && (args.yes || (!context.json && confirm("Apply this?")?));
    let left = if is_applied { plan.apply()? } else { Vec::new() };
    if context.json {
        let commands =
            Vec::from_iter(plan.before.iter().chain(&plan.after).map(|step| step.line()));
        let report = json!({"applied": is_applied, "changes": plan.changes, "commands": commands,
            "left_to_run": left, "notes": plan.notes, "installed": installed(&context.store).ok()});
        context.out.json_lines([report])?;
    } else if plan.changes.is_empty() || (is_applied && left.is_empty()) {
        let said = match (is_applied, args.remove) {
            (true, false) => "Installed. `turnseal setup --remove` undoes it.",
            (true, true) => "Removed.",
            (false, false) => "Nothing to change.",
            (false, true) => "Nothing to remove.",
        };
        context.out.line(PLAIN, said)?;
    }
    if !is_applied && !plan.changes.is_empty() {
        note!("nothing was changed; --yes applies this");
    }
    if !left.is_empty() {
        warn("hint", format!("the files are changed; to finish, run: {}", left.join("; ")));
    }
    Ok(if is_wanted == is_applied && left.is_empty() { Status::Success } else { Status::Failure })
}
