//! What the current session, day and window have cost. It reads only the latest sessions.

use jiff::tz::TimeZone;
use serde::Serialize;
use turnseal_core::Timestamp;

use super::prices::Prices;
use super::totals::{GroupBy, UsageRow, instant, sum};
use super::windows::{LENGTH, busy_hours, since_pause, starts};
use crate::read::{Filter, Focus, Reader, Scope};
use crate::{Error, Result, boxed};

/// How many of the latest sessions are read at first.
const SESSIONS_MIN: usize = 16;

/// What has been spent lately. A period without a response has no row.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CurrentUsage {
    /// By the session that was asked about, with its subagents.
    pub session: Option<UsageRow>,
    /// Since midnight.
    pub day: Option<UsageRow>,
    /// In the current [window](GroupBy::Window).
    pub window: Option<UsageRow>,
    /// When that window ends.
    pub window_ends_at: Option<Timestamp>,
}

#[boxed]
pub(crate) async fn current(
    reader: &Reader,
    filter: &Filter,
    (now, zone): (Timestamp, &TimeZone),
    prices: &Prices,
) -> Result<CurrentUsage> {
    let midnight = instant(now).to_zoned_datetime(zone.clone()).start_of_day();
    let midnight =
        midnight.map_or(now, |start| Timestamp::from_millis(start.timestamp().as_millisecond()));
    let of_agent =
        Filter { agent: filter.agent.clone(), until: Some(now.after(LENGTH)), ..Filter::default() };
    let (scope, start) = latest(reader, &of_agent, midnight, now).await?;
    let total = async |scope: &Scope, filter: Filter| {
        Ok::<_, Error>(sum(scope, &filter, &GroupBy::Each(Vec::new()), &[], prices).await?.pop())
    };
    let mut current = CurrentUsage {
        day: total(&scope, Filter { since: Some(midnight), ..of_agent.clone() }).await?,
        window_ends_at: start.map(|start| start.after(LENGTH)),
        ..CurrentUsage::default()
    };
    if start.is_some() {
        current.window = total(&scope, Filter { since: start, ..of_agent }).await?;
    }
    if let Some(session) = filter.session.as_deref() {
        let own = Filter { subagents: true, ..Some(session).into() };
        let catalog = match scope.catalog.resolve(session) {
            Ok(_) => scope.catalog,
            Err(_) => reader.catalog(Focus::Named(&[session])).await?,
        };
        current.session = match Scope::exact(catalog, &own).await {
            Err(Error::NoSuchSession(_)) => None,
            scope => total(&scope?, own).await?,
        };
    }
    Ok(current)
}

/// Enough of the latest sessions to hold the day and the window, and the start of any window.
async fn latest(
    reader: &Reader,
    filter: &Filter,
    midnight: Timestamp,
    now: Timestamp,
) -> Result<(Scope, Option<Timestamp>)> {
    let mut count = SESSIONS_MIN;
    loop {
        let catalog = reader.catalog(Focus::Latest(count)).await?;
        let mut times = Vec::from_iter(catalog.sessions.values().map(|(_, one)| one.updated_at()));
        times.sort_by(|a, b| b.cmp(a));
        // No session that was left out has a later response.
        let known_from = catalog.whole.and(times.get(count - 1).copied().flatten());
        let scope = Scope::exact(catalog, filter).await?;
        let mut hours = busy_hours(&scope, known_from).await?;
        hours.retain(|hour| *hour <= now);
        let is_idle =
            hours.last().or(known_from.as_ref()).is_none_or(|last| last.after(LENGTH) <= now);
        let settled = match known_from {
            Some(from) if from >= midnight => None,
            Some(from) if !is_idle => since_pause(&hours, from),
            _ => Some(&hours[..]),
        };
        match settled {
            Some(hours) => {
                return Ok((scope, starts(hours).pop().filter(|start| start.after(LENGTH) > now)));
            }
            None => count *= 4,
        }
    }
}
