//! Turning an action into facts, and checking those against the audit rules.

use turnseal_core::path;
use turnseal_projections::{Edit, Occurred, Touch};
use turnseal_shell::{AuditRule, AuditRules, Effect, Fact, Incident, OwnFolders, Script, locate};

use crate::read::Projects;

/// Each rule that was broken, with the part of the action that broke it.
pub(super) type Verdicts<'a> = Vec<(&'a AuditRule, String)>;

pub(super) struct Judge<'a> {
    pub(super) rules: &'a AuditRules,
    pub(super) projects: &'a Projects,
    /// The session's folder, or an empty string if that is unknown.
    pub(super) workspace: &'a str,
}

impl<'a> Judge<'a> {
    /// Judges a command line. `own` holds the folders that the session has made, and is updated.
    pub(super) fn line(&self, line: &str, script: &Script, own: &mut OwnFolders) -> Verdicts<'a> {
        let mut found = Verdicts::new();
        for fact in script.facts(own) {
            let source = fact.command.map_or(line, |command| &command.source);
            match fact.file {
                Some((file, effect)) => self.check_file(fact, file, effect, source, &mut found),
                None if fact.feeders.is_empty() => self.check(&fact, source, &mut found),
                // The finding is about what is piped to the command, so it quotes the whole line.
                None => self.check(&fact, line, &mut found),
            }
        }
        if let Some(problem) = script.problem {
            found.extend(self.incident(Incident::Unparsed, &format!("{problem}: {line}")));
        }
        found
    }

    pub(super) fn edit(&self, edit: &Edit) -> Verdicts<'a> {
        let mut found = Verdicts::new();
        for file in &edit.files {
            let effect = match file.change {
                Touch::Add => Effect::Create,
                Touch::Update => Effect::Write,
                Touch::Delete => Effect::Delete,
                Touch::MoveFrom => Effect::MoveFrom,
                Touch::MoveTo => Effect::MoveTo,
            };
            self.check_file(Fact::default(), &file.abs_path, effect, &file.abs_path, &mut found);
        }
        found
    }

    pub(super) fn other(&self, what: &Occurred) -> Verdicts<'a> {
        let mut found = Verdicts::new();
        match what {
            Occurred::Call { tool, gist, reads } => {
                let fact = Fact { tool: Some(tool), ..Fact::default() };
                let subject = reads.first().unwrap_or(gist);
                self.check(&fact, format!("{tool} {subject}").trim_end(), &mut found);
                for file in reads.iter().map(|file| locate(self.workspace, file)) {
                    self.check_file(
                        fact,
                        &file,
                        Effect::Read,
                        &format!("{tool} {file}"),
                        &mut found,
                    );
                }
            }
            Occurred::Setting(setting) => {
                self.check(
                    &Fact { setting: Some(setting), ..Fact::default() },
                    setting,
                    &mut found,
                );
            }
            Occurred::Launch(words) => {
                let line: Vec<_> = words.iter().map(|word| quoted(word)).collect();
                let line = line.join(" ");
                let script = Script::parse_in(&line, self.workspace, Some("sh"));
                return self.line(&line, &script, &mut OwnFolders::new(self.workspace));
            }
        }
        found
    }

    pub(super) fn incident(&self, incident: Incident, subject: &str) -> Verdicts<'a> {
        let mut found = Verdicts::new();
        self.check(&Fact { incident: Some(incident), ..Fact::default() }, subject, &mut found);
        found
    }

    fn check(&self, fact: &Fact, subject: &str, found: &mut Verdicts<'a>) {
        for rule in self.rules.broken_by(fact) {
            if !found.iter().any(|(known, text)| known.name == rule.name && text == subject) {
                found.push((rule, subject.to_owned()));
            }
        }
    }

    fn check_file(
        &self,
        fact: Fact,
        file: &str,
        effect: Effect,
        subject: &str,
        found: &mut Verdicts<'a>,
    ) {
        let slashed = file.replace('\\', "/");
        let is_outside = !fact.is_remote && self.is_outside(file);
        let is_workspace = !fact.is_remote && self.is_workspace(file);
        let (file, workspace) = (Some((&*slashed, effect)), self.workspace);
        let fact = Fact { file, workspace, is_outside, is_workspace, ..fact };
        self.check(&fact, subject, found);
    }

    fn is_workspace(&self, file: &str) -> bool {
        // Windows takes a path in any case, and with either separator.
        let plain = |file: &str| match self.workspace.starts_with('/') {
            true => file.to_owned(),
            false => file.to_lowercase().replace('\\', "/"),
        };
        let folder = plain(file.trim_end_matches('*'));
        !self.workspace.is_empty() && path::below(&folder, &plain(self.workspace)).is_some()
    }

    fn is_outside(&self, file: &str) -> bool {
        let is_within = || self.projects.holds(self.workspace, file);
        !self.workspace.is_empty()
            && (file.starts_with('~') || path::is_absolute(file) && !is_within())
    }
}

fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=".contains(c));
    match is_plain && !word.is_empty() {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
