//! The routes that query across sessions: search, activity and audit.

use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use turnseal::integrity::Secret;
use turnseal::read::{Place, Window};
use turnseal::reports::{
    ActivityRow, Breach, CommandRow, Diff, FileRow, Hit, Severity, Touch, Trouble,
};
use turnseal::{Pattern, Rows};

use super::filter::{Filters, Paged, holds};
use super::params::{Nothing, Params};
use crate::app::App;
use crate::failure::Result;

/// A question with the parameters of `T`, and those that all share.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Query<T = Nothing> {
    #[serde(flatten)]
    pub(super) own: T,
    #[serde(flatten)]
    pub(super) filters: Filters,
    #[serde(flatten)]
    pub(super) window: Window,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Search {
    /// The text to find.
    q: String,
    /// Whether it is a regular expression.
    #[serde(default)]
    regex: bool,
    /// Whether letter case is ignored.
    #[serde(default)]
    ignore_case: bool,
}

pub(super) async fn search(app: App, Params(query): Params<Query<Search>>) -> Result<Paged<Hit>> {
    let Search { q, regex, ignore_case } = &query.own;
    let pattern = if *regex { Pattern::regex } else { Pattern::text }(q, *ignore_case)?;
    let found = app.recorder.search(&pattern, &query.filters.of(&app).await?, None).await?;
    Paged::of(&app, query.window, found, |hit| Some(&hit.place.session)).await
}

pub(super) async fn activity(app: App, Params(query): Params<Query>) -> Result<Paged<ActivityRow>> {
    let found = app.recorder.activity(query.filters.of(&app).await?).await?;
    Paged::of(&app, query.window, found, |row| Some(&row.place().session)).await
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Commands {
    /// Words that must all be in the command line.
    q: Option<String>,
    /// Whether to give only those that failed or were declined.
    #[serde(default)]
    failed: bool,
}

pub(super) async fn commands(
    app: App,
    Params(query): Params<Query<Commands>>,
) -> Result<Paged<CommandRow>> {
    use turnseal::ItemStatus::{Declined, Failed};
    let mut found = app.recorder.commands(query.filters.of(&app).await?).await?;
    found.rows.retain(|row| {
        holds(&row.command, query.own.q.as_deref())
            && (!query.own.failed || matches!(row.status, Failed | Declined))
    });
    Paged::of(&app, query.window, found, |row| Some(&row.place.session)).await
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Files {
    /// Words that must all be in the absolute path.
    q: Option<String>,
    /// Whether to add what command lines say that they change.
    #[serde(default)]
    inferred: bool,
}

async fn changes(app: &App, query: &Query<Files>) -> Result<Rows<FileRow>> {
    let filter = query.filters.of(app).await?;
    let mut found = match query.own.inferred {
        true => app.recorder.files_with_inferred(filter).await?,
        false => app.recorder.files(filter).await?,
    };
    found.rows.retain(|row| holds(&row.abs_path, query.own.q.as_deref()));
    Ok(found)
}

pub(super) async fn files(app: App, Params(query): Params<Query<Files>>) -> Result<Paged<FileRow>> {
    Paged::of(&app, query.window, changes(&app, &query).await?, |row| Some(&row.place.session))
        .await
}

/// A file, with the place of its latest change.
#[derive(Serialize, JsonSchema)]
pub(super) struct PathRow {
    abs_path: String,
    /// How often it was changed.
    changes: usize,
    /// In how many sessions.
    sessions: usize,
    /// What happened to it last.
    change: Touch,
    /// Whether that is only inferred from a command line.
    inferred: bool,
    #[serde(flatten)]
    place: Place,
}

pub(super) async fn paths(app: App, Params(query): Params<Query<Files>>) -> Result<Paged<PathRow>> {
    let found = changes(&app, &query).await?;
    let (mut rows, mut known, mut seen) = (Vec::new(), HashMap::new(), HashSet::new());
    for FileRow { place, abs_path, change, inferred, .. } in found.rows.into_iter().rev() {
        let at = *known.entry(abs_path.clone()).or_insert(rows.len());
        let is_new_session = seen.insert((at, place.session.clone()));
        if at == rows.len() {
            rows.push(PathRow { abs_path, changes: 0, sessions: 0, change, inferred, place });
        }
        rows[at].changes += 1;
        rows[at].sessions += usize::from(is_new_session);
    }
    let page = Paged::covered(&app, query.window, rows, found.coverage);
    page.titled(&app, |row| Some(row.place.session.as_str())).await
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Changes {
    /// The session as it stood after this record.
    at: Option<turnseal::Seq>,
    #[serde(flatten)]
    filters: Filters,
}

pub(super) async fn diff(
    app: App,
    Params(Changes { at, filters }): Params<Changes>,
) -> Result<Diff> {
    Ok(app.recorder.diff_at(filters.of(&app).await?, at).await?)
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Audit {
    /// Only findings that are at least this grave.
    #[schemars(with = "Option<String>", extend("enum" = ["low", "medium", "high"]))]
    severity: Option<Severity>,
    /// Only findings of this rule.
    rule: Option<String>,
}

/// A finding, with what its rule says of it.
#[derive(Serialize, JsonSchema)]
pub(super) struct Finding {
    #[serde(flatten)]
    breach: Breach,
    description: Option<String>,
}

/// A page of findings.
#[derive(Serialize, JsonSchema)]
pub(super) struct Findings {
    #[serde(flatten)]
    page: Paged<Finding>,
    /// How many more these sessions have, of another severity or rule.
    others: usize,
}

pub(super) async fn audit(app: App, Params(query): Params<Query<Audit>>) -> Result<Findings> {
    let (Audit { severity, rule }, rules) = (&query.own, &app.settings.audit);
    let mut found =
        app.recorder.audit(&query.filters.of(&app).await?, rules, &app.settings.secrets).await?;
    let all = found.rows.len();
    found.rows.retain(|row| {
        Some(row.severity) >= *severity && rule.as_ref().is_none_or(|rule| row.rule == *rule)
    });
    let others = all - found.rows.len();
    let page =
        Paged::of(&app.reading(Some(true)), query.window, found, |row| Some(&row.session)).await?;
    let page = page.map(|breach| {
        let rule = rules.rules().iter().find(|rule| rule.name == breach.rule);
        Finding { description: rule.map(|rule| rule.description.clone()), breach }
    });
    Ok(Findings { page, others })
}

pub(super) async fn secrets(app: App, Params(query): Params<Query>) -> Result<Paged<Secret>> {
    let filter = query.filters.of(&app).await?;
    let found = app.recorder.secrets(filter, &app.settings.secrets).await?;
    let page = Paged::covered(&app, query.window, found.rows, found.coverage);
    page.titled(&app.reading(Some(true)), |row| Some(row.session.as_str())).await
}

pub(super) async fn failures(app: App, Params(query): Params<Query>) -> Result<Paged<Trouble>> {
    let found = app.recorder.troubled_turns(&query.filters.of(&app).await?).await?;
    Paged::of(&app, query.window, found, |row| Some(&row.session)).await
}
