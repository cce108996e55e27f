//! The user service that runs `turnseal watch`, and the commands that start and stop it.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::target::{self, NOTICE, Target};
use super::{launchd, systemd};

pub(super) struct Service {
    pub(super) path: PathBuf,
    manager: Manager,
}

enum Manager {
    Systemd,
    Launchd { user: u32, log: PathBuf },
}

/// A command for the service manager.
pub(crate) struct Step {
    words: Vec<String>,
    /// Whether to ignore a failure, as the command also fails when it has nothing to do.
    may_fail: bool,
}

pub(super) fn is_ours(text: &str) -> bool {
    text.contains(NOTICE)
}

impl Service {
    pub(super) fn of_this_system() -> Result<Option<Self>> {
        let missing = "no home directory; set HOME";
        if cfg!(target_os = "linux") {
            let path =
                dirs::config_dir().context(missing)?.join("systemd/user").join(systemd::UNIT);
            return Ok(Some(Self { path, manager: Manager::Systemd }));
        }
        if cfg!(target_os = "macos") {
            let home = dirs::home_dir().context(missing)?;
            let user = turnseal_platform::owner(&home.metadata().context(missing)?);
            return Ok(user.map(|user| Self::launchd(&home, user)));
        }
        Ok(None)
    }

    fn launchd(home: &std::path::Path, user: u32) -> Self {
        let path = home.join(format!("Library/LaunchAgents/{}.plist", launchd::LABEL));
        let log = home.join("Library/Logs/turnseal-watch.log");
        Self { path, manager: Manager::Launchd { user, log } }
    }

    pub(super) fn text(&self, target: &Target) -> Result<String> {
        Ok(match &self.manager {
            Manager::Systemd => systemd::unit(target),
            Manager::Launchd { log, .. } => {
                launchd::plist(target, log.to_str().context("the home directory is not UTF-8")?)
            }
        })
    }

    /// The program and the store that a service file of ours names.
    pub(super) fn command_in(&self, text: &str) -> Option<(String, String)> {
        let words = match self.manager {
            Manager::Systemd => systemd::words(text),
            Manager::Launchd { .. } => launchd::words(text),
        };
        target::parse(&words.filter(|_| is_ours(text))?, "watch")
    }

    /// The commands to run before the file is written, and after.
    pub(super) fn starting(&self, is_installed: bool) -> (Vec<Step>, Vec<Step>) {
        match self.manager {
            Manager::Systemd => {
                let [enable, restart] = ["enable", "restart"].map(unit_step);
                (Vec::new(), vec![reload(), enable, restart])
            }
            Manager::Launchd { user, .. } => {
                let (domain, path) = (format!("gui/{user}"), self.path.to_string_lossy());
                let before = if is_installed { self.stopping().0 } else { Vec::new() };
                (before, vec![Step::new(&["launchctl", "bootstrap", &domain, &path])])
            }
        }
    }

    /// The commands to run before the file is deleted, and after.
    pub(super) fn stopping(&self) -> (Vec<Step>, Vec<Step>) {
        match self.manager {
            Manager::Systemd => (["stop", "disable"].map(unit_step).into(), vec![reload()]),
            Manager::Launchd { user, .. } => {
                let job = format!("gui/{user}/{}", launchd::LABEL);
                (
                    vec![Step { may_fail: true, ..Step::new(&["launchctl", "bootout", &job]) }],
                    Vec::new(),
                )
            }
        }
    }
}

fn unit_step(verb: &str) -> Step {
    Step::new(&["systemctl", "--user", verb, systemd::UNIT])
}

fn reload() -> Step {
    Step::new(&["systemctl", "--user", "daemon-reload"])
}

impl Step {
    fn new(words: &[&str]) -> Self {
        Self { words: words.iter().map(|word| (*word).to_owned()).collect(), may_fail: false }
    }

    pub(crate) fn line(&self) -> String {
        target::shell_line(self.words.iter().map(String::as_str))
    }

    pub(super) fn run(&self) -> Result<()> {
        let (program, arguments) = self.words.split_first().context("an empty command")?;
        let output = Command::new(program).args(arguments).stdin(Stdio::null()).output();
        let output = output.with_context(|| format!("cannot run {program}"))?;
        let said = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success() || self.may_fail,
            "`{}` failed: {}",
            self.line(),
            said.trim()
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launchd_agent_is_unloaded_before_it_is_replaced() {
        let service = Service::launchd("/Users/a b".as_ref(), 501);
        let lines = |(before, after): (Vec<Step>, Vec<Step>)| {
            [before, after].map(|steps| steps.iter().map(Step::line).collect::<String>())
        };
        let load =
            "launchctl bootstrap gui/501 '/Users/a b/Library/LaunchAgents/turnseal.watch.plist'";
        let unload = "launchctl bootout gui/501/turnseal.watch";
        assert_eq!(lines(service.starting(false)), ["", load]);
        assert_eq!(lines(service.starting(true)), [unload, load]);
        assert_eq!(lines(service.stopping()), [unload, ""]);
    }

    #[test]
    fn either_file_gives_back_the_command_that_it_was_written_with() {
        let systemd = Service { path: PathBuf::new(), manager: Manager::Systemd };
        for service in [systemd, Service::launchd("/h".as_ref(), 1)] {
            for odd in ["/plain", "/a b/100%h", r#"/it's "$HOME" \$$ %% &amp; <string> ;"#] {
                let (program, store) = (format!("{odd}/turnseal"), format!("{odd}/store"));
                let target = Target { program, store, variables: Vec::new() };
                let text = service.text(&target).unwrap();
                assert_eq!(
                    service.command_in(&text),
                    Some((target.program, target.store)),
                    "{text}"
                );
            }
        }
    }
}
