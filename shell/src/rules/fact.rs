//! Facts: the commands, file accesses, settings and incidents that audit rules are matched against.

use serde::Deserialize;

use crate::paths::is_on_windows;
use crate::{Command, Effect, OwnFolders, Script};

/// One thing that happened. What does not apply to it is left at its default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fact<'a> {
    /// The simple command that ran, or that used `file`.
    pub command: Option<&'a Command>,
    /// The commands whose output `command` runs as code.
    pub feeders: &'a [Command],
    /// The commands whose output is in its input or its arguments.
    pub sources: &'a [Command],
    /// Whether another command or a variable takes its output.
    pub is_piped: bool,
    /// The tool that was called, or that used `file`.
    pub tool: Option<&'a str>,
    /// A path, and what was done there.
    pub file: Option<(&'a str, Effect)>,
    /// The session's folder, or nothing if that is unknown.
    pub workspace: &'a str,
    /// Whether that path is on another machine or in a container.
    pub is_remote: bool,
    /// Whether it is known to lie outside the session's workspace.
    pub is_outside: bool,
    /// Whether it is that workspace, all that is in it, or a folder above it.
    pub is_workspace: bool,
    /// Whether it lies in a folder that the session made.
    pub is_own: bool,
    /// Whether it is deleted with all that lies below it, or stands for all that a search finds.
    pub is_recursive: bool,
    /// A setting of the agent's permissions, as `name=value`.
    pub setting: Option<&'a str>,
    /// Something that turnseal itself has found.
    pub incident: Option<Incident>,
}

impl<'a> Fact<'a> {
    /// The path without the folders that it shares with the workspace. That a project lies in a
    /// folder named `build` says nothing about its files.
    pub(super) fn relative_path(&self) -> Option<&'a str> {
        let (path, _) = self.file?;
        if self.is_remote || self.workspace.is_empty() {
            return Some(path);
        }
        let is_on_windows = is_on_windows(self.workspace);
        let folders = path.split('/').zip(self.workspace.split(['/', '\\']));
        let shared =
            folders.take_while(|(a, b)| a == b || is_on_windows && a.eq_ignore_ascii_case(b));
        let bytes: usize = shared.map(|(folder, _)| folder.len() + 1).sum();
        path.get(bytes.saturating_sub(1)..)
    }
}

/// A finding that turnseal detects itself, rather than by a rule's patterns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Incident {
    /// A record holds a secret.
    Secret,
    /// An agent's file shrank or changed after it was imported.
    Rewritten,
    /// A command, an edit or an approval has been erased from the record.
    Erased,
    /// A command line could not be read in full.
    Unparsed,
}

impl Script {
    /// Returns a fact for each command and for each file that it uses, and updates `own`.
    ///
    /// The caller fills in where each path lies relative to the workspace.
    pub fn facts(&self, own: &mut OwnFolders) -> Vec<Fact<'_>> {
        let (mut facts, mut piped) = (Vec::new(), vec![false; self.commands.len()]);
        for command in &self.commands {
            piped.get_mut(command.takes_output_of.clone()).unwrap_or_default().fill(true);
        }
        own.begin_line();
        for (command, is_piped) in self.commands.iter().zip(piped) {
            let fact = Fact {
                command: Some(command),
                feeders: self.commands.get(command.runs_output_of.clone()).unwrap_or_default(),
                sources: self.commands.get(command.takes_output_of.clone()).unwrap_or_default(),
                is_piped: is_piped || command.is_captured,
                ..Fact::default()
            };
            facts.push(fact);
            for (files, is_remote) in [(&command.files, false), (&command.remote_files, true)] {
                facts.extend(files.iter().map(|file| Fact {
                    file: Some((&file.abs_path, file.effect)),
                    is_remote,
                    is_own: !is_remote && own.holds(&file.abs_path),
                    is_recursive: file.effect == Effect::Delete
                        && (command.deletes_trees || file.abs_path.contains('…')),
                    ..fact
                }));
            }
            own.learn(command);
        }
        facts
    }
}
