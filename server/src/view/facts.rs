//! Describes a session's folder, branch, model and checkouts in words, for the viewer's timeline.

use serde_json::json;
use turnseal::environment::{EnvironmentState, MarkerTarget};
use turnseal::live::GitState;
use turnseal::read::Address;
use turnseal::{Entry, Event, Projection, Timestamp};

/// Whether what an event means depends on earlier ones.
pub(super) fn is_cumulative(event: &Event) -> bool {
    matches!(
        event,
        Event::EnvironmentRecorded { .. }
            | Event::EnvironmentPatched { .. }
            | Event::EnvironmentNoted { .. }
            | Event::EnvironmentCleared
    )
}

/// The facts that `event` sets, by name. An empty value removes one.
pub(super) fn facts(event: Event, state: &mut EnvironmentState) -> Vec<(String, String)> {
    let named = |facts: &[(&str, Option<String>)]| {
        facts
            .iter()
            .filter_map(|(name, value)| Some(((*name).to_owned(), value.clone()?)))
            .collect()
    };
    match event {
        Event::SessionInfo(info) => named(&[("Folder", info.cwd), ("Branch", info.branch)]),
        Event::Route(route) => named(&[("Model", route.model), ("Effort", route.effort)]),
        Event::Setting { name, value } => vec![(name, value)],
        Event::RunStarted(start) => named(&[("Git", start.git.map(git))]),
        Event::RunEnded(exit) => {
            let signal = exit.signal.map(|signal| format!("signal {signal}"));
            named(&[
                ("Git", exit.git.map(git)),
                ("Exit", exit.exit_code.map(|code| code.to_string()).or(signal)),
            ])
        }
        Event::SetupMarker { target, command, outcome } => {
            let target = match target {
                MarkerTarget::Repository(slug) => slug,
                MarkerTarget::Workspace => "the workspace".to_owned(),
            };
            let outcome = json!(outcome);
            vec![(
                format!("Setup of {target}"),
                format!("{command}: {}", outcome.as_str().unwrap_or("")),
            )]
        }
        event => {
            state.apply(&Entry { address: Address::default(), at: Timestamp::default(), event });
            let environment = state.environment().cloned().unwrap_or_default();
            let lines = environment.repositories.into_iter().map(|repository| {
                let branch = repository.branch.as_deref().unwrap_or("no branch");
                let request = repository.change_request_url.map(|url| format!(", {url}"));
                format!(
                    "{} on {branch} in {}{}",
                    repository.slug,
                    repository.dir,
                    request.unwrap_or_default()
                )
            });
            let checkouts = lines.collect::<Vec<_>>().join("\n");
            named(&[
                ("Checkouts", Some(checkouts)),
                ("Note", Some(environment.note.unwrap_or_default())),
            ])
        }
    }
}

fn git(state: GitState) -> String {
    let head: String = state.head.as_deref().unwrap_or("no commit").chars().take(10).collect();
    let branch = state.branch.as_deref().unwrap_or("no branch");
    format!("{head} on {branch}, {} changed", state.dirty)
}
