//! `turnseal setup`: Claude Code's hooks and a user service for `watch`.

mod change;
mod client;
mod hooks;
mod json_text;
mod launchd;
mod service;
mod state;
mod systemd;
mod target;

use std::io::{self, IsTerminal, Write};

use anyhow::{Context as _, Result, bail};
use serde_json::json;

use self::change::Change;
use self::service::{Service, Step};
pub(crate) use self::state::{Part, installed};
use self::target::Target;
use super::{Context, Status};
use crate::output::{Output, warn};
use crate::render::{BOLD, CYAN, GREEN, PLAIN, RED, safe};

const SLED_SERVICE: &str = "a sled: store admits one process at a time, so it cannot be shared with a \
    running service; name a folder with --store";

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

/// All that is to be done. Nothing is done unless all of it could be worked out.
#[derive(Default)]
struct Plan {
    before: Vec<Step>,
    changes: Vec<Change>,
    after: Vec<Step>,
    notes: Vec<String>,
}

pub(super) fn run(args: &Args, context: &mut Context) -> Result<Status> {
    let target = Target::new(&context.store)?;
    let mut plan = Plan::default();
    if args.hooks || !args.service {
        plan.hooks(&target, args)?;
    }
    if args.service || !args.hooks {
        plan.service(&target, args)?;
    }
    if !context.json {
        plan.show(&mut context.out)?;
    }
    plan.notes.iter().for_each(|note| warn("note", note));
    let is_wanted = !plan.changes.is_empty() && !args.dry_run;
    let is_applied = is_wanted && (args.yes || (!context.json && is_agreed()?));
    let left = if is_applied { plan.apply()? } else { Vec::new() };
    if context.json {
        let commands = Vec::from_iter(plan.before.iter().chain(&plan.after).map(Step::line));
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
        warn("note", "nothing was changed; --yes applies this");
    }
    if !left.is_empty() {
        warn("hint", format!("the files are changed; to finish, run: {}", left.join("; ")));
    }
    Ok(if is_wanted == is_applied && left.is_empty() { Status::Success } else { Status::Failure })
}

impl Plan {
    fn hooks(&mut self, target: &Target, args: &Args) -> Result<()> {
        let path = hooks::settings_path()?;
        let before = change::read(&path)?;
        let after = if args.remove {
            // Behind a link lies someone's own file, which stays even if nothing is left in it.
            let kept = path.is_symlink().then(|| "{}\n".to_owned());
            let without = |text| Ok(hooks::remove(text, target)?.or(kept));
            before.as_deref().map_or(Ok(None), without)
        } else {
            let (events, note) = client::events(client::version());
            self.notes.extend(note);
            if target.is_sled() {
                let note = "a sled: store admits one process at a time, so hooks that run at once can miss it";
                self.notes.push(note.to_owned());
            }
            if before.as_deref().is_some_and(hooks::are_disabled) {
                self.notes.push("`disableAllHooks` is set, so Claude Code runs no hook".to_owned());
            }
            hooks::install(before.as_deref(), target, &events).map(Some)
        };
        let after = after.with_context(|| format!("cannot change {}", path.display()))?;
        self.changes.extend(Change::new("hooks", path, before, after));
        Ok(())
    }

    fn service(&mut self, target: &Target, args: &Args) -> Result<()> {
        let service = match Service::of_this_system()? {
            None => {
                Err("this system has neither systemd nor launchd; run `turnseal watch` yourself")
            }
            Some(_) if target.is_sled() && !args.remove => Err(SLED_SERVICE),
            Some(service) => Ok(service),
        };
        let service = match service {
            Ok(service) => service,
            Err(reason) if args.service => bail!(reason),
            Err(reason) => {
                self.notes.push(format!("no service: {reason}"));
                return Ok(());
            }
        };
        let before = change::read(&service.path)?;
        if before.as_deref().is_some_and(|text| !service::is_ours(text)) {
            let foreign = format!("{} was not written by `turnseal setup`", service.path.display());
            if !args.remove {
                bail!("{foreign}; move it away, or pass --hooks");
            }
            self.notes.push(format!("{foreign}, and stays"));
            return Ok(());
        }
        let after = (!args.remove).then(|| service.text(target)).transpose()?;
        let steps =
            if args.remove { service.stopping() } else { service.starting(before.is_some()) };
        if let Some(change) = Change::new("service", service.path, before, after) {
            self.changes.push(change);
            (self.before, self.after) = steps;
        }
        Ok(())
    }

    fn show(&self, out: &mut Output) -> Result<()> {
        for change in &self.changes {
            for (number, line) in change.diff.lines().enumerate() {
                let style = match line.chars().next() {
                    _ if number < 2 => BOLD,
                    Some('+') => GREEN,
                    Some('-') => RED,
                    Some('@') => CYAN,
                    _ => PLAIN,
                };
                out.line(style, safe::line(line))?;
            }
            out.bytes(b"\n")?;
        }
        for step in self.before.iter().chain(&self.after) {
            out.line(PLAIN, format_args!("$ {}", safe::line(&step.line())))?;
        }
        out.flush()
    }

    /// Returns the commands that failed or were not reached.
    fn apply(&self) -> Result<Vec<String>> {
        self.changes.iter().try_for_each(Change::ensure_current)?;
        let mut left = Vec::new();
        let mut take = |step: &Step| {
            let has_run = left.is_empty()
                && step.run().inspect_err(|error| warn("error", format!("{error:#}"))).is_ok();
            left.extend((!has_run).then(|| step.line()));
        };
        self.before.iter().for_each(&mut take);
        self.changes.iter().try_for_each(Change::apply)?;
        self.after.iter().for_each(take);
        Ok(left)
    }
}

fn is_agreed() -> Result<bool> {
    if !io::stdin().is_terminal() {
        return Ok(false);
    }
    write!(io::stderr(), "Apply this? [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).context("cannot read the answer")?;
    Ok(["y", "yes"].contains(&answer.trim().to_ascii_lowercase().as_str()))
}
