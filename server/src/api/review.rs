//! The route that reviews commits of a repository on this machine.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use axum::Extension;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use turnseal::Filter;
use turnseal::reports::{CommitRange, Review, ReviewRules, Severity, Waivers};
use turnseal::team::Role;

use super::params::Params;
use crate::app::App;
use crate::caller::Caller;
use crate::failure::{Code, Result};

/// How many of the latest sessions may supply the default folder.
const RECENT_SESSIONS: usize = 50;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Question {
    /// A folder in the repository. By default it is that of the latest session in one.
    folder: Option<String>,
    /// Commits as git names them. By default it is the current branch against its base.
    range: Option<String>,
}

/// A review, with each file's diff.
#[derive(Serialize, JsonSchema)]
pub(super) struct Reviewed {
    /// The repository's root.
    root: PathBuf,
    /// The whole review in a few lines, each with its label.
    overview: Vec<(&'static str, String)>,
    #[serde(flatten)]
    review: Review,
}

pub(super) async fn range(
    app: App,
    Extension(caller): Extension<Caller>,
    Params(question): Params<Question>,
) -> Result<Reviewed> {
    if !app.is_local {
        return Err(Code::Forbidden
            .with("a server for other machines does not read its machine's repositories"));
    }
    let folder = folder(&app, &caller, question.folder).await?;
    let range = CommitRange::read(&folder, question.range.as_deref())
        .await
        .map_err(|cause| Code::Invalid.with(cause))?;
    let (audit, secrets, prices) =
        (&app.settings.audit, &app.settings.secrets, &app.settings.prices);
    let rules = ReviewRules { audit, secrets, prices, is_evidence: false, has_diff: true };
    let mut review = app.recorder.review(&range, &rules).await?;
    review.coverage.unimported_files = app.unimported_files();
    review.waive(
        &waivers(&range.root().join(Waivers::FILE))?,
        &HashSet::new(),
        Severity::Medium,
        SystemTime::now().into(),
    );
    Ok(Reviewed { root: range.root().to_owned(), overview: review.summary().into(), review })
}

/// Only an admin may name a repository in which no session has worked.
async fn folder(app: &App, caller: &Caller, given: Option<String>) -> Result<PathBuf> {
    let exact = app.recorder.exact();
    let sessions = match &given {
        Some(given) if caller.role == Role::Admin => return Ok(given.into()),
        Some(_) => exact.list().await?.sessions,
        None => exact.list_latest(&Filter::default(), RECENT_SESSIONS).await?.sessions,
    };
    let fits = |cwd: &String| given.as_ref().is_none_or(|given| given == cwd);
    let is_checkout = |cwd: &String| {
        Path::new(cwd).is_dir()
            && Path::new(cwd).ancestors().any(|above| above.join(".git").exists())
    };
    let found = sessions
        .into_iter()
        .filter(|session| session.origin.is_none())
        .filter_map(|session| session.cwd)
        .filter(fits)
        .find(is_checkout);
    found
        .map(Into::into)
        .ok_or_else(|| Code::Invalid.with("name the folder of a session in a git repository"))
}

fn waivers(file: &Path) -> Result<Waivers> {
    let invalid = |cause: String| Code::Invalid.with(format_args!("{}: {cause}", file.display()));
    match file.is_file() {
        true => {
            let text = std::fs::read_to_string(file).map_err(|cause| invalid(cause.to_string()))?;
            Waivers::from_toml(&text).map_err(|cause| invalid(cause.to_string()))
        }
        false => Ok(Waivers::default()),
    }
}
