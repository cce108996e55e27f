//! The routes that query across sessions: search, activity, audit and usage.

use std::collections::{HashMap, HashSet};

use axum::Extension;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use turnseal::integrity::Secret;
use turnseal::read::{Place, Window};
use turnseal::reports::{
    ActivityRow, Breach, CommandRow, Diff, FileRow, Hit, Severity, Touch, Trouble,
};
use turnseal::team::Role;
use turnseal::{GroupBy, Pattern, ResponseRow, Rows, UsageRow};

use super::filter::{Filters, Paged, holds};
use super::params::{Nothing, Params};
use crate::app::App;
use crate::caller::Caller;
use crate::failure::{Code, Result};

/// A question with the parameters of `T`, and those that all share.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Query<T = Nothing> {
    #[serde(flatten)]
    own: T,
    #[serde(flatten)]
    filters: Filters,
    #[serde(flatten)]
    window: Window,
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
    let found = app.recorder.search(&pattern, &query.filters.of(&app)?, None).await?;
    Paged::of(&app, query.window, found, |hit| Some(&hit.place.session)).await
}

pub(super) async fn activity(app: App, Params(query): Params<Query>) -> Result<Paged<ActivityRow>> {
    let found = app.recorder.activity(query.filters.of(&app)?).await?;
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
    let mut found = app.recorder.commands(query.filters.of(&app)?).await?;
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
    let filter = query.filters.of(app)?;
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
    #[serde(flatten)]
    place: Place,
}

pub(super) async fn paths(app: App, Params(query): Params<Query<Files>>) -> Result<Paged<PathRow>> {
    let found = changes(&app, &query).await?;
    let (mut rows, mut known, mut seen) = (Vec::new(), HashMap::new(), HashSet::new());
    for FileRow { place, abs_path, change, .. } in found.rows.into_iter().rev() {
        let at = *known.entry(abs_path.clone()).or_insert(rows.len());
        let is_new_session = seen.insert((at, place.session.clone()));
        if at == rows.len() {
            rows.push(PathRow { abs_path, changes: 0, sessions: 0, change, place });
        }
        rows[at].changes += 1;
        rows[at].sessions += usize::from(is_new_session);
    }
    let page = Paged::covered(&app, query.window, rows, found.coverage);
    page.titled(&app, |row| Some(row.place.session.as_str())).await
}

pub(super) async fn diff(app: App, Params(filters): Params<Filters>) -> Result<Diff> {
    Ok(app.recorder.diff(filters.of(&app)?).await?)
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

pub(super) async fn audit(app: App, Params(query): Params<Query<Audit>>) -> Result<Paged<Finding>> {
    let (Audit { severity, rule }, rules) = (&query.own, &app.settings.audit);
    let mut found =
        app.recorder.audit(&query.filters.of(&app)?, rules, &app.settings.secrets).await?;
    found.rows.retain(|row| {
        Some(row.severity) >= *severity && rule.as_ref().is_none_or(|rule| row.rule == *rule)
    });
    let page =
        Paged::of(&app.reading(Some(true)), query.window, found, |row| Some(&row.session)).await?;
    Ok(page.map(|breach| {
        let rule = rules.rules().iter().find(|rule| rule.name == breach.rule);
        Finding { description: rule.map(|rule| rule.description.clone()), breach }
    }))
}

pub(super) async fn secrets(app: App, Params(query): Params<Query>) -> Result<Paged<Secret>> {
    let filter = query.filters.of(&app)?;
    let found = app.recorder.secrets(filter, &app.settings.secrets).await?;
    let page = Paged::covered(&app, query.window, found.rows, found.coverage);
    page.titled(&app.reading(Some(true)), |row| Some(row.session.as_str())).await
}

pub(super) async fn failures(app: App, Params(query): Params<Query>) -> Result<Paged<Trouble>> {
    let found = app.recorder.troubled_turns(&query.filters.of(&app)?).await?;
    Paged::of(&app, query.window, found, |row| Some(&row.session)).await
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Usage {
    /// What each row stands for.
    #[serde(default)]
    by: By,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum By {
    #[default]
    Day,
    Week,
    Month,
    Project,
    Model,
    Agent,
    Session,
    Turn,
}

/// Periods in order, and anything else dearest first.
#[derive(Serialize, JsonSchema)]
pub(super) struct Totals {
    #[serde(flatten)]
    page: Paged<UsageRow>,
    /// Where the prices come from.
    prices: Vec<String>,
}

pub(super) async fn usage(
    app: App,
    Extension(caller): Extension<Caller>,
    Params(query): Params<Query<Usage>>,
) -> Result<Totals> {
    let (filter, may_read) = (query.filters.of(&app)?, caller.role != Role::Usage);
    // These filters would let the caller test guesses about what a session holds.
    if !may_read
        && [&filter.session, &filter.branch, &filter.path].iter().any(|given| given.is_some())
    {
        return Err(
            Code::Forbidden.with("the role usage may not filter by session, branch or path")
        );
    }
    let (by, zone, prices) = (query.own.by, query.filters.zone(&app)?, &app.settings.prices);
    let group = match by {
        By::Day => GroupBy::Day(zone),
        By::Week => GroupBy::Week(zone),
        By::Month => GroupBy::Month(zone),
        By::Project => GroupBy::Project,
        By::Model => GroupBy::Model,
        By::Agent => GroupBy::Agent,
        By::Session => GroupBy::Session,
        By::Turn => GroupBy::Turn,
    };
    let mut found = app.recorder.usage(&filter, &group, prices).await?;
    group.rank(&mut found.rows);
    let page = Paged::covered(&app, query.window, found.rows, found.coverage);
    let page = page.titled(&app, |row| (may_read && by == By::Session).then_some(&row.key)).await?;
    Ok(Totals { page, prices: prices.sources() })
}

pub(super) async fn responses(
    app: App,
    Params(query): Params<Query>,
) -> Result<Paged<ResponseRow>> {
    let found = app.recorder.responses(&query.filters.of(&app)?, &app.settings.prices).await?;
    Paged::of(&app, query.window, found, |row| Some(&row.session)).await
}
