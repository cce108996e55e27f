//! The state of a session's environment, and the description of it that the agent is given.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use turnseal_core::environment::same_slug;
use turnseal_core::{
    Entry, Environment, Event, MarkerOutcome, MarkerTarget, Repository, Teardown, js,
};

use crate::Projection;

/// A session's checkouts, its teardown commands, and the setup commands that failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EnvironmentState {
    environment: Option<Environment>,
    teardown: Vec<Teardown>,
    failed: BTreeSet<(MarkerTarget, String)>,
}

/// A description of the environment for the agent's context.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Signal {
    /// Its id and its tag.
    pub id: &'static str,
    /// Always `snapshot`: the signal describes the whole environment, not a change to it.
    pub mode: &'static str,
    /// Changes whenever the environment does.
    pub cache_key: String,
    /// The only checkout, or else the root.
    pub working_directory: String,
    /// How many checkouts there are.
    pub repositories: usize,
    /// What the agent reads.
    pub text: String,
    /// `{"environment": …}`, with the keys that Mastra uses.
    pub value: Value,
}

/// The last [`Signal`] that the agent was given.
#[derive(Clone, Copy, Debug)]
pub struct LastSignal<'a> {
    /// Its key.
    pub cache_key: &'a str,
    /// The key that the host has tracked since, if any. It counts in place of `cache_key`.
    pub tracked_key: Option<&'a str>,
    /// Whether it is still in the agent's context.
    pub in_window: bool,
}

impl EnvironmentState {
    /// The environment, if one is recorded.
    pub fn environment(&self) -> Option<&Environment> {
        self.environment.as_ref()
    }

    /// What to run when it is given up.
    pub fn teardown(&self) -> &[Teardown] {
        &self.teardown
    }

    /// Whether exactly this command has failed for `target`.
    pub fn has_failed(&self, target: &MarkerTarget, command: &str) -> bool {
        self.failed.contains(&(target.clone(), command.to_owned()))
    }

    /// The signal to send, unless there is no environment or the agent's context still holds it.
    pub fn signal(&self, given: Option<LastSignal>) -> Option<Signal> {
        let environment = self.environment.as_ref()?;
        let value = canonical(environment);
        let cache_key =
            format!("environment:{}", &js::digest(&value.to_string())["sha256:".len()..][..16]);
        if given.is_some_and(|given| {
            given.in_window && given.tracked_key.unwrap_or(given.cache_key) == cache_key
        }) {
            return None;
        }
        let Environment { working_directory: root, repositories, note } = environment;
        let list = repositories.iter().map(line).collect::<Vec<_>>().join("\n");
        let (working_directory, text) = match &repositories[..] {
            [only] => (
                &only.dir,
                format!(
                    "You work in {}, checked out at {}.\n{list}",
                    escape(&only.slug),
                    escape(&only.dir)
                ),
            ),
            _ => {
                let heading =
                    format!("You have {} repositories under {}.", repositories.len(), escape(root));
                (
                    root,
                    format!(
                        "{heading}\n{list}\nRun each command within the checkout that it is meant for."
                    ),
                )
            }
        };
        Some(Signal {
            id: "factory-environment",
            mode: "snapshot",
            cache_key,
            working_directory: working_directory.clone(),
            repositories: repositories.len(),
            text: text
                + &note.as_ref().map(|note| format!("\n{}", escape(note))).unwrap_or_default(),
            value: json!({ "environment": value }),
        })
    }
}

/// The JSON that the cache key is a hash of. Its keys always have the same order.
fn canonical(environment: &Environment) -> Value {
    let repository = |repository: &Repository| {
        let Repository {
            slug,
            dir,
            branch,
            default_branch,
            position,
            setup_status,
            change_request_url,
        } = repository;
        let mut value = json!({"slug": slug, "dir": dir, "branch": branch, "defaultBranch": default_branch,
            "position": position, "setupStatus": setup_status});
        change_request_url.iter().for_each(|url| value["changeRequestUrl"] = json!(url));
        value
    };
    let repositories: Vec<Value> = environment.repositories.iter().map(repository).collect();
    let mut value =
        json!({"workingDirectory": environment.working_directory, "repositories": repositories});
    environment.note.iter().for_each(|note| value["note"] = json!(note));
    value
}

fn line(repository: &Repository) -> String {
    let [slug, dir, default] =
        [&repository.slug, &repository.dir, &repository.default_branch].map(|text| escape(text));
    let branch = repository.branch.as_deref().map_or_else(|| "(detached)".to_owned(), escape);
    let status = json!(repository.setup_status);
    let request = repository.change_request_url.as_deref().filter(|url| !url.is_empty());
    let request =
        request.map(|url| format!(", change request {}", escape(url))).unwrap_or_default();
    let (position, status) = (repository.position, status.as_str().unwrap_or(""));
    format!("{position}. {slug} at {dir} on {branch} (default {default}, setup {status}){request}")
}

/// Line breaks are escaped too, so that no value can forge a line.
fn escape(text: &str) -> String {
    let pairs = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('\n', "&#10;"), ('\r', "&#13;")];
    pairs.into_iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to))
}

impl Projection for EnvironmentState {
    fn apply(&mut self, entry: &Entry) {
        match (&entry.event, &mut self.environment) {
            (Event::EnvironmentRecorded { environment, teardown }, _) => {
                (self.environment, self.teardown) = (Some(environment.clone()), teardown.clone());
            }
            (Event::EnvironmentPatched { slug, branch, change_request_url }, Some(environment)) => {
                for repository in
                    environment.repositories.iter_mut().filter(|r| same_slug(&r.slug, slug))
                {
                    repository.branch = branch.clone().unwrap_or(repository.branch.take());
                    repository.change_request_url =
                        change_request_url.clone().or(repository.change_request_url.take());
                }
            }
            (Event::EnvironmentNoted { note }, Some(environment)) => {
                environment.note = note.clone().filter(|note| !note.is_empty());
            }
            (Event::EnvironmentCleared, _) => *self = Self::default(),
            (Event::SetupMarker { target, command, outcome }, _) => {
                let key = (target.clone(), command.clone());
                self.failed.remove(&key);
                self.failed.extend((*outcome == MarkerOutcome::Failed).then_some(key));
            }
            _ => {}
        }
    }
}
