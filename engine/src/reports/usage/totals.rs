//! Usage summed by period, project, person, commit or another key.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Serialize;
use turnseal_core::{Person, RecordedTokens, Timestamp, Tokens};
use turnseal_formats::Format;
use turnseal_projections::Response;

use super::commits::CommitWork;
use super::prices::{PricedBy, Prices};
use super::{rounded, spending, windows};
use crate::read::{Filter, Reader, Rows, Scope, SessionSummary, scope};
use crate::{Result, boxed};

/// Stands for a model or a project that the record does not name.
const UNKNOWN: &str = "unknown";
const NO_COMMIT: &str = "none";

/// How to group usage into rows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum GroupBy {
    /// A day in this zone, as `2026-12-01`.
    Day(TimeZone),
    /// A week in this zone, as the date of its Monday.
    Week(TimeZone),
    /// A month in this zone, as `2026-12`.
    Month(TimeZone),
    /// A git remote, as `example.com/team/app`; or else the main work tree or the session's folder.
    Project,
    /// A model, as the agent names it.
    Model,
    /// An agent.
    Agent,
    /// A session's id.
    Session,
    /// A turn, as `SESSION/TURN`. Responses outside any turn have their session's id alone.
    Turn,
    /// The git branch that the session was on at the time.
    Branch,
    /// Who captured the session, as [`Person::key`](crate::Person::key) names them.
    Person,
    /// A commit's id, or `none`.
    Commit(CommitWork),
    /// A window of five hours, as its start in this zone. One begins at the full hour before the first
    /// response that no earlier window holds, as those of Claude's subscriptions do.
    Window(TimeZone),
    /// Each of these. A row's key is their keys, with ` / ` between them.
    Each(Vec<GroupBy>),
}

/// The total usage of the responses in one group.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct UsageRow {
    /// The group's name, as [`GroupBy`] describes it.
    pub key: String,
    /// With [`GroupBy::Each`], the parts of that name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<String>,
    /// The tokens of all its responses, priced or not.
    #[serde(skip)]
    pub tokens: Tokens,
    /// The same, without the counts that none of their agents has recorded.
    #[serde(flatten)]
    pub recorded_tokens: RecordedTokens,
    /// How many responses it has.
    pub responses: u64,
    /// The cost of the priced responses in US dollars, or `None` if none is priced.
    pub cost: Option<f64>,
    /// What `cost` leaves out.
    pub unpriced: Unpriced,
    /// The models of its responses.
    pub models: BTreeSet<String>,
    /// The part of `cost` that agents recorded themselves, since no table has a price for it.
    pub recorded_cost: f64,
}

/// Responses for which neither a table nor the agent has a price.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Unpriced {
    /// Their input, output and cache tokens together.
    pub tokens: u64,
    /// Their models, as `MODEL (TIER)` where the tier is not the standard one.
    pub models: BTreeSet<String>,
}

#[boxed]
pub(crate) async fn usage(
    reader: &Reader,
    filter: &Filter,
    by: &GroupBy,
    prices: &Prices,
) -> Result<Rows<UsageRow>> {
    let mut starts = Vec::new();
    if by.parts().iter().any(|by| matches!(by, GroupBy::Window(_))) {
        // The filter's period, project and model do not move the windows.
        let Filter { agent, user, .. } = filter.clone();
        let all = scope(reader, &Filter { agent, user, ..Filter::default() }).await?;
        starts = windows::starts(&windows::busy_hours(&all, None).await?);
    }
    let scope = scope(reader, filter).await?;
    Ok(scope.answer(sum(&scope, filter, by, &starts, prices).await?))
}

/// `windows` has the start of each window, if rows are grouped by them.
pub(super) async fn sum(
    scope: &Scope,
    filter: &Filter,
    by: &GroupBy,
    windows: &[Timestamp],
    prices: &Prices,
) -> Result<Vec<UsageRow>> {
    let (groups, pricer) = (by.parts(), prices.pricer());
    let with_turns = groups.iter().any(|by| matches!(by, GroupBy::Turn));
    let with_branches = groups.iter().any(|by| matches!(by, GroupBy::Branch));
    let work = groups.iter().find_map(|by| match by {
        GroupBy::Commit(work) => Some(work),
        _ => None,
    });
    let window_of =
        |at| windows[..windows.partition_point(|start| *start <= at)].last().copied().unwrap_or(at);
    let sums = spending(scope, filter, with_turns, |session, turns, responses| {
        let (mut days, mut rows) = (Days::new(&groups), BTreeMap::<Vec<String>, UsageRow>::new());
        let own = responses.filter(|(_, owner)| owner.is_none());
        let window = |at| (!windows.is_empty()).then(|| window_of(at));
        let mut place = |one: &Response| {
            let branch = with_branches.then(|| branch_at(session, one.at)).flatten();
            let commit = work.and_then(|work| work.at(&session.id, one.at));
            (days.of(one.at), turns.at(one.address), window(one.at), branch, commit)
        };
        let mut own = own.map(|(one, _)| (place(one), one)).peekable();
        while let Some((place @ (day, turn, window, branch, commit), first)) = own.next() {
            let model = first.model.as_deref().unwrap_or(UNKNOWN);
            let key = groups.iter().map(|by| match (by, turn) {
                (GroupBy::Day(_), _) => day.to_string(),
                (GroupBy::Week(_), _) => monday(day).to_string(),
                (GroupBy::Month(_), _) => day.strftime("%Y-%m").to_string(),
                (GroupBy::Window(zone), _) => zone
                    .to_datetime(instant(window.unwrap_or(first.at)))
                    .strftime("%Y-%m-%d %H:%M")
                    .to_string(),
                (GroupBy::Project, _) => {
                    scope.projects.name(session).unwrap_or_else(|| UNKNOWN.to_owned())
                }
                (GroupBy::Branch, _) => branch.unwrap_or(UNKNOWN).to_owned(),
                (GroupBy::Commit(_), _) => commit.unwrap_or(NO_COMMIT).to_owned(),
                (GroupBy::Person, _) => session
                    .captured_by
                    .as_ref()
                    .and_then(Person::key)
                    .unwrap_or_else(|| UNKNOWN.to_owned()),
                (GroupBy::Model, _) => model.to_owned(),
                (GroupBy::Agent, _) => session.agent.clone(),
                (GroupBy::Turn, Some(turn)) => format!("{}/{turn}", session.id),
                (GroupBy::Session | GroupBy::Turn | GroupBy::Each(_), _) => session.id.to_string(),
            });
            let key = key.collect();
            let (row, tariff) = (rows.entry(key).or_default(), pricer.tariff(first));
            row.models.insert(model.to_owned());
            row.add(first, model, tariff.cost(first));
            // Neighbours mostly share their day, turn and model, which spares a key for each.
            while let Some((_, one)) =
                own.next_if(|next| next.0 == place && next.1.model == first.model)
            {
                row.add(one, model, tariff.cost(one));
            }
        }
        let recorded = Format::recorded_by(&session.agent);
        rows.values_mut().for_each(|row| row.recorded_tokens = recorded(row.tokens));
        Vec::from_iter(rows)
    });
    let mut rows = BTreeMap::<Vec<String>, UsageRow>::new();
    for (key, row) in sums.await?.into_iter().flatten() {
        rows.entry(key).or_default().merge(row);
    }
    let finish = |(keys, row): (Vec<String>, UsageRow)| UsageRow {
        key: keys.join(" / "),
        keys: if keys.len() > 1 { keys } else { Vec::new() },
        cost: row.cost.map(rounded),
        recorded_cost: rounded(row.recorded_cost),
        ..row
    };
    Ok(rows.into_iter().map(finish).collect())
}

/// Before a session names a branch, it is taken to be on the first that it names.
fn branch_at(session: &SessionSummary, at: Timestamp) -> Option<&str> {
    let made = session.switches.partition_point(|(switched, _)| *switched <= at);
    session.switches.get(made.saturating_sub(1)).map(|(_, branch)| &**branch)
}

pub(super) fn instant(at: Timestamp) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(at.millis()).unwrap_or_default()
}

impl GroupBy {
    fn parts(&self) -> Vec<&Self> {
        match self {
            Self::Each(all) => all.iter().flat_map(Self::parts).collect(),
            one => vec![one],
        }
    }

    /// Sorts rows by cost, highest first. Periods keep their order.
    pub fn rank(&self, rows: &mut [UsageRow]) {
        if !matches!(
            self.parts()[..],
            [Self::Day(_) | Self::Week(_) | Self::Month(_) | Self::Window(_), ..]
        ) {
            let cost = |row: &UsageRow| row.cost.unwrap_or(0.0);
            rows.sort_by(|a, b| {
                cost(b).total_cmp(&cost(a)).then(b.tokens.total().cmp(&a.tokens.total()))
            });
        }
    }
}

/// Converts times to dates if rows are grouped by period. It caches the last minute's date.
struct Days<'a> {
    zone: Option<&'a TimeZone>,
    last: Option<(i64, Date)>,
}

impl<'a> Days<'a> {
    fn new(groups: &[&'a GroupBy]) -> Self {
        let zone = groups.iter().find_map(|by| match by {
            GroupBy::Day(zone) | GroupBy::Week(zone) | GroupBy::Month(zone) => Some(zone),
            _ => None,
        });
        Self { zone, last: None }
    }

    fn of(&mut self, at: Timestamp) -> Date {
        let (Some(zone), minute) = (self.zone, at.millis().div_euclid(60_000)) else {
            return Date::ZERO;
        };
        self.last.take_if(|(known, _)| *known != minute);
        self.last.get_or_insert_with(|| (minute, zone.to_datetime(instant(at)).date())).1
    }
}

fn monday(day: Date) -> Date {
    day.saturating_sub(jiff::Span::new().days(day.weekday().to_monday_zero_offset()))
}

impl UsageRow {
    /// The sum of these rows, with the key `total`.
    pub fn total(rows: &[Self]) -> Self {
        let mut total = Self { key: "total".to_owned(), ..Self::default() };
        rows.iter().cloned().for_each(|row| total.merge(row));
        Self { cost: total.cost.map(rounded), recorded_cost: rounded(total.recorded_cost), ..total }
    }

    fn merge(&mut self, other: Self) {
        self.tokens = self.tokens.plus(other.tokens);
        self.recorded_tokens = self.recorded_tokens.plus(other.recorded_tokens);
        self.responses += other.responses;
        self.recorded_cost += other.recorded_cost;
        self.cost = self.cost.into_iter().chain(other.cost).reduce(|a, b| a + b);
        self.unpriced.tokens = self.unpriced.tokens.saturating_add(other.unpriced.tokens);
        self.unpriced.models.extend(other.unpriced.models);
        self.models.extend(other.models);
    }

    fn add(&mut self, response: &Response, model: &str, cost: Option<(f64, PricedBy)>) {
        let tokens = response.tokens;
        (self.tokens, self.responses) = (self.tokens.plus(tokens), self.responses + 1);
        match cost {
            Some((cost, by)) => {
                *self.cost.get_or_insert(0.0) += cost;
                if by == PricedBy::Agent {
                    self.recorded_cost += cost;
                }
            }
            None => {
                self.unpriced.tokens = self.unpriced.tokens.saturating_add(tokens.total());
                if let Some(tier) = &response.tier {
                    self.unpriced.models.insert(format!("{model} ({tier})"));
                } else if !self.unpriced.models.contains(model) {
                    self.unpriced.models.insert(model.to_owned());
                }
            }
        }
    }
}
