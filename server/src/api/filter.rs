//! The filters that every query takes, and the page of rows that it returns.

use std::collections::{BTreeMap, HashSet};

use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use turnseal::read::{Coverage, FilterText, Window};
use turnseal::{Filter, Rows, SessionId};

use crate::app::App;
use crate::failure::{Code, Result};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Filters {
    #[serde(flatten)]
    text: FilterText,
    /// The name of the token that pushes the session to this store.
    owner: Option<String>,
    /// The time zone of dates, such as `Europe/Paris` or `+05:30`. By default it is the server's.
    tz: Option<String>,
}

impl Filters {
    pub(super) fn zone(&self, app: &App) -> Result<TimeZone> {
        let Some(name) = self.tz.as_ref().filter(|name| !name.is_empty()) else {
            return Ok(app.settings.zone.clone());
        };
        let zone = DateTimeParser::new().parse_time_zone(name);
        zone.map_err(|_| Code::Invalid.with("`tz` takes a name such as Europe/Paris, or an offset"))
    }

    pub(super) async fn of(&self, app: &App) -> Result<Filter> {
        let mut text = self.text.clone();
        let FilterText { session, project, branch, agent, user, model, path, since, until, .. } =
            &mut text;
        // An empty field of a form is no filter.
        for field in [session, project, branch, agent, user, model, path, since, until] {
            field.take_if(|given| given.is_empty());
        }
        let mut filter = text.parse(&self.zone(app)?).map_err(|cause| Code::Invalid.with(cause))?;
        if self.owner.as_ref().is_some_and(|owner| !owner.is_empty()) {
            let origins = app.recorder.team().origins().await?.into_iter();
            filter.origins = Some(
                origins
                    .filter(|known| known.owner == self.owner)
                    .map(|known| known.origin)
                    .collect(),
            );
        }
        Ok(filter)
    }
}

/// Whether `text` holds every word of `words`, in any letter case.
pub(super) fn holds(text: &str, words: Option<&str>) -> bool {
    words.is_none_or(|words| {
        let text = text.to_lowercase();
        words.to_lowercase().split_whitespace().all(|word| text.contains(word))
    })
}

/// Some rows of an answer.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub(super) struct Paged<T> {
    rows: Vec<T>,
    /// How many rows the whole answer has.
    total: usize,
    /// How many sessions the filters hid.
    hidden: u64,
    /// Whether records are known to be lost, so that rows may be missing.
    damaged: bool,
    /// All that a query could not see.
    #[serde(skip_serializing_if = "Option::is_none")]
    coverage: Option<Coverage>,
    /// The titles of the sessions that these rows point to.
    titles: BTreeMap<String, String>,
}

impl<T> Paged<T> {
    pub(super) fn new(window: Window, rows: Vec<T>, hidden: u64, damaged: bool) -> Self {
        let (total, rows) = (rows.len(), window.cut(rows));
        Self { rows, total, hidden, damaged, coverage: None, titles: BTreeMap::new() }
    }

    /// The rows in the window, with what their query could not see.
    pub(super) fn covered(app: &App, window: Window, rows: Vec<T>, mut coverage: Coverage) -> Self {
        coverage.unimported_files = app.unimported_files();
        let page = Self::new(window, rows, coverage.hidden, coverage.damaged);
        Self { coverage: Some(coverage), ..page }
    }

    /// The rows in the window, with their coverage and the title of the `session` of each.
    pub(super) async fn of(
        app: &App,
        window: Window,
        found: Rows<T>,
        session: impl Fn(&T) -> Option<&SessionId>,
    ) -> Result<Self> {
        let page = Self::covered(app, window, found.rows, found.coverage);
        page.titled(app, |row| session(row).map(SessionId::as_str)).await
    }

    pub(super) fn with_coverage(self, coverage: Coverage) -> Self {
        Self { coverage: Some(coverage), ..self }
    }

    /// Adds rows to the total that were counted but not read.
    pub(super) fn and_more(self, rows: u64) -> Self {
        Self { total: self.total + rows as usize, ..self }
    }

    pub(super) fn map<U>(self, each: impl FnMut(T) -> U) -> Paged<U> {
        let Self { rows, total, hidden, damaged, coverage, titles } = self;
        Paged {
            rows: rows.into_iter().map(each).collect(),
            total,
            hidden,
            damaged,
            coverage,
            titles,
        }
    }

    /// Adds the title of the `session` of each row.
    pub(super) async fn titled(
        self,
        app: &App,
        session: impl Fn(&T) -> Option<&str>,
    ) -> Result<Self> {
        let wanted: HashSet<&str> = self.rows.iter().filter_map(session).collect();
        if wanted.is_empty() {
            return Ok(self);
        }
        let named = app.recorder.summaries(&Vec::from_iter(wanted)).await?.into_iter();
        let titles = named.filter_map(|session| Some((session.id.to_string(), session.title?)));
        Ok(Self { titles: titles.collect(), ..self })
    }
}
