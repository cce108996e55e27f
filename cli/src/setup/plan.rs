//! Works out, shows and applies the changes of `turnseal setup`.

use anyhow::{Context as _, Result, bail};

use super::change::{self, Change};
use super::copy::{self, is_copy};
use super::service::{self, Service, Step};
use super::state::{Installed, Part};
use super::target::Target;
use super::{client, hooks};
use crate::output::{Output, safe, say, warn};
use crate::render::diff::diff;

const SLED_SERVICE: &str = "a sled: store admits one process at a time, so it cannot be shared with a \
    running service; name a folder with --store";

/// The changes to files, and the commands to run before and after them. Nothing is applied until
/// the whole plan is made.
#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) before: Vec<Step>,
    pub(crate) changes: Vec<Change>,
    pub(crate) after: Vec<Step>,
    pub(crate) notes: Vec<String>,
    /// Whether the hooks will be installed, if the plan decides that.
    has_hooks: Option<bool>,
    /// The same for the service.
    has_service: Option<bool>,
}

impl Plan {
    pub(crate) fn hooks(&mut self, target: &Target, remove: bool) -> Result<()> {
        let path = hooks::settings_path()?;
        let before = change::read(&path)?;
        let after = if remove {
            // A link leads to a file of the user's own, which stays even if it ends up empty.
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
        self.has_hooks = Some(!remove);
        Ok(())
    }

    /// Where no service can be installed, that is an error if it `is_required`, and else a note.
    pub(crate) fn service(
        &mut self,
        target: &Target,
        remove: bool,
        is_required: bool,
    ) -> Result<()> {
        let service = match Service::of_this_system()? {
            None => {
                Err("this system has neither systemd nor launchd; run `turnseal watch` yourself")
            }
            Some(_) if target.is_sled() && !remove => Err(SLED_SERVICE),
            Some(service) => Ok(service),
        };
        let service = match service {
            Ok(service) => service,
            Err(reason) if is_required => bail!(reason),
            Err(reason) => {
                self.notes.push(format!("no service: {reason}"));
                return Ok(());
            }
        };
        let before = change::read(&service.path)?;
        if before.as_deref().is_some_and(|text| !service::is_ours(text)) {
            let foreign = format!("{} was not written by `turnseal setup`", service.path.display());
            if !remove {
                bail!("{foreign}; move it away, or pass --hooks");
            }
            self.notes.push(format!("{foreign}, and stays"));
            return Ok(());
        }
        let after = (!remove).then(|| service.text(target)).transpose()?;
        let steps = if remove { service.stopping() } else { service.starting(before.is_some()) };
        if let Some(change) = Change::new("service", service.path, before, after) {
            self.changes.push(change);
            (self.before, self.after) = steps;
        }
        self.has_service = Some(!remove);
        Ok(())
    }

    /// Renews the copy of the program if this plan installs a part that runs it, and deletes it once
    /// no part does. It goes last. Unless what is `installed` is known, the copy stays.
    pub(crate) fn program(&mut self, target: &Target, installed: Option<Installed>) -> Result<()> {
        let will_run_copy = |planned: Option<bool>, part: Option<Part>| match planned {
            Some(is_installed) => is_installed && is_copy(&target.program),
            None => part.is_some_and(|part| is_copy(&part.program)),
        };
        let is_known = installed.is_some();
        let (hooks, service) = installed.map(|it| (it.hooks, it.service)).unwrap_or_default();
        let by_hooks = will_run_copy(self.has_hooks, hooks);
        let by_service = will_run_copy(self.has_service, service);
        if is_copy(&target.program) && [self.has_hooks, self.has_service].contains(&Some(true)) {
            let renewal = copy::renewal()?;
            if by_service && !renewal.is_empty() && self.after.is_empty() {
                let restart = Service::of_this_system()?.map(|service| service.starting(true));
                (self.before, self.after) = restart.unwrap_or_default();
            }
            self.changes.splice(..0, renewal);
        } else if is_known && !by_hooks && !by_service {
            self.changes.extend(copy::removal()?);
        }
        Ok(())
    }

    pub(crate) fn show(&self, out: &mut Output) -> Result<()> {
        for change in &self.changes {
            diff(out, change.diff.lines())?;
            out.bytes(b"\n")?;
        }
        for step in self.before.iter().chain(&self.after) {
            say!(out, "$ {}", safe::line(&step.line()))?;
        }
        out.flush()
    }

    /// Returns the commands that failed or were not reached.
    pub(crate) fn apply(&self) -> Result<Vec<String>> {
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
