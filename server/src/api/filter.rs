//! The filters and the paging that every query takes.

use std::collections::{BTreeMap, HashSet};

use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use turnseal::{Coverage, Filter, Rows, SessionId, parse_period};

use crate::app::App;
use crate::failure::{Code, Result};

const ROWS_DEFAULT: usize = 100;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Filters {
    /// One session: its whole id or native id.
    session: Option<String>,
    /// Whether that session's subagents come with it. They do by default.
    subagents: Option<bool>,
    /// A folder, as an absolute path or a name, with its subfolders and git worktrees.
    project: Option<String>,
    /// A git branch.
    branch: Option<String>,
    /// An agent, such as `claude` or `codex`.
    agent: Option<String>,
    /// Part of a model's name.
    model: Option<String>,
    /// A file or folder that was changed or named; unless it is absolute, at any depth.
    path: Option<String>,
    /// From this on: `2026-12-01`, `2026-12-01T09:30`, `today`, `yesterday`, or an age such as `7d`.
    since: Option<String>,
    /// Up to and including this.
    until: Option<String>,
    /// The time zone of dates, such as `Europe/Paris` or `+05:30`. By default it is the server's.
    tz: Option<String>,
}

impl Filters {
    pub(super) fn zone(&self, app: &App) -> Result<TimeZone> {
        let Some(name) = given(&self.tz) else { return Ok(app.settings.zone.clone()) };
        let zone = DateTimeParser::new().parse_time_zone(name);
        zone.map_err(|_| Code::Invalid.with("`tz` takes a name such as Europe/Paris, or an offset"))
    }

    pub(super) fn of(&self, app: &App) -> Result<Filter> {
        let zone = self.zone(app)?;
        let period = |name: &str, text| {
            let period = given(text).map(|text| parse_period(&text, &zone)).transpose();
            period.map_err(|cause| Code::Invalid.with(format_args!("`{name}`: {cause}")))
        };
        let mut filter = Filter::default();
        [filter.session, filter.project, filter.branch, filter.agent, filter.model, filter.path] =
            [&self.session, &self.project, &self.branch, &self.agent, &self.model, &self.path]
                .map(given);
        filter.subagents = self.subagents.unwrap_or(true);
        filter.since = period("since", &self.since)?.map(|period| period.start);
        filter.until = period("until", &self.until)?.map(|period| period.end);
        Ok(filter)
    }
}

/// An empty field of a form is no filter.
fn given(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.is_empty())
}

/// Whether `text` holds every word of `words`, in any letter case.
pub(super) fn holds(text: &str, words: Option<&str>) -> bool {
    words.is_none_or(|words| {
        let text = text.to_lowercase();
        words.to_lowercase().split_whitespace().all(|word| text.contains(word))
    })
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Window {
    /// How many rows to skip.
    offset: Option<usize>,
    /// The most rows to give, by default 100.
    #[schemars(range(min = 1, max = 10_000))]
    limit: Option<usize>,
    /// Whether to start from the other end.
    #[serde(default)]
    reverse: bool,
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
    /// With rows at the end that were counted and not read.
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

impl Window {
    /// How many of the first rows it needs, unless that is all.
    pub(super) fn reach(&self) -> Option<usize> {
        (!self.reverse)
            .then(|| self.offset.unwrap_or(0).saturating_add(self.limit.unwrap_or(ROWS_DEFAULT)))
    }

    pub(super) fn cut<T>(&self, mut rows: Vec<T>, hidden: u64, damaged: bool) -> Paged<T> {
        if self.reverse {
            rows.reverse();
        }
        let (total, limit) = (rows.len(), self.limit.unwrap_or(ROWS_DEFAULT));
        let rows = rows.into_iter().skip(self.offset.unwrap_or(0)).take(limit).collect();
        Paged { rows, total, hidden, damaged, coverage: None, titles: BTreeMap::new() }
    }

    /// The rows in the window, with what their query could not see.
    pub(super) fn covered<T>(&self, app: &App, rows: Vec<T>, mut coverage: Coverage) -> Paged<T> {
        coverage.unimported_files = app.unimported_files();
        let page = self.cut(rows, coverage.hidden, coverage.damaged);
        Paged { coverage: Some(coverage), ..page }
    }

    /// The rows in the window, with the title of the `session` of each.
    pub(super) async fn page<T>(
        &self,
        app: &App,
        found: Rows<T>,
        session: impl Fn(&T) -> Option<&SessionId>,
    ) -> Result<Paged<T>> {
        let page = self.covered(app, found.rows, found.coverage);
        page.titled(app, |row| session(row).map(SessionId::as_str)).await
    }
}
