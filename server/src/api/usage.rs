//! The routes that give tokens and cost.

use axum::Extension;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use turnseal::team::Role;
use turnseal::{GroupBy, ResponseRow, UsageRow};

use super::filter::Paged;
use super::params::Params;
use super::queries::Query;
use crate::app::App;
use crate::caller::Caller;
use crate::failure::{Code, Result};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Usage {
    /// What each row stands for.
    #[serde(default)]
    by: By,
    /// Only what these rows of other groupings hold, each as in `model:gpt-5`. A key is matched whole.
    #[serde(default)]
    within: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum By {
    #[default]
    Day,
    Week,
    Month,
    Window,
    Project,
    Model,
    Agent,
    Person,
    Branch,
    Session,
    Turn,
}

impl By {
    fn group(self, zone: &TimeZone) -> GroupBy {
        match self {
            Self::Day => GroupBy::Day(zone.clone()),
            Self::Week => GroupBy::Week(zone.clone()),
            Self::Month => GroupBy::Month(zone.clone()),
            Self::Window => GroupBy::Window(zone.clone()),
            Self::Project => GroupBy::Project,
            Self::Model => GroupBy::Model,
            Self::Agent => GroupBy::Agent,
            Self::Person => GroupBy::Person,
            Self::Branch => GroupBy::Branch,
            Self::Session => GroupBy::Session,
            Self::Turn => GroupBy::Turn,
        }
    }
}

/// Periods in order, and anything else dearest first.
#[derive(Serialize, JsonSchema)]
pub(super) struct Totals {
    #[serde(flatten)]
    page: Paged<UsageRow>,
    /// The sum of the whole answer's rows.
    sum: UsageRow,
    /// Where the prices come from.
    prices: Vec<String>,
}

/// A grouping and the key of one of its rows.
fn row_of(text: &str) -> Result<(By, &str)> {
    let row = text
        .split_once(':')
        .and_then(|(by, key)| Some((serde_json::from_value(by.into()).ok()?, key)));
    row.ok_or_else(|| Code::Invalid.with("`within` takes a grouping and a key, as in model:gpt-5"))
}

pub(super) async fn totals(
    app: App,
    Extension(caller): Extension<Caller>,
    Params(query): Params<Query<Usage>>,
) -> Result<Totals> {
    let (filter, may_read) = (query.filters.of(&app).await?, caller.role != Role::Usage);
    let within = query.own.within.iter().map(|text| row_of(text)).collect::<Result<Vec<_>>>()?;
    let (mut all, wanted): (Vec<By>, Vec<&str>) = within.into_iter().unzip();
    let (by, zone, prices) = (query.own.by, query.filters.zone(&app)?, &app.settings.prices);
    all.push(by);
    // These would let the caller test guesses about what a session holds.
    let is_telling =
        [&filter.session, &filter.branch, &filter.path].iter().any(|given| given.is_some())
            || all.contains(&By::Branch);
    if is_telling && !may_read {
        return Err(Code::Forbidden.with(
            "the role usage may not filter by session, branch or path, nor group by branch",
        ));
    }
    let group = GroupBy::Each(all.iter().map(|by| by.group(&zone)).collect());
    let mut found = app.recorder.usage(&filter, &group, prices).await?;
    found.rows.retain_mut(|row| {
        let mut keys = std::mem::take(&mut row.keys);
        row.key = keys.pop().unwrap_or_else(|| row.key.clone());
        keys == wanted
    });
    by.group(&zone).rank(&mut found.rows);
    let sum = UsageRow::total(&found.rows);
    let page = Paged::covered(&app, query.window, found.rows, found.coverage);
    let page = page.titled(&app, |row| (may_read && by == By::Session).then_some(&row.key)).await?;
    Ok(Totals { page, sum, prices: prices.sources() })
}

pub(super) async fn responses(
    app: App,
    Params(query): Params<Query>,
) -> Result<Paged<ResponseRow>> {
    let found =
        app.recorder.responses(&query.filters.of(&app).await?, &app.settings.prices).await?;
    Paged::of(&app, query.window, found, |row| Some(&row.session)).await
}
