//! Waivers: the findings that a team has accepted, each with a reason and until a date.

use std::collections::HashSet;

use serde::Deserialize;
use turnseal_core::Timestamp;
use turnseal_shell::Severity;

use super::answer::Review;

/// The contents of a file of waivers.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Waivers {
    #[serde(default)]
    waiver: Vec<toml::Spanned<Waiver>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Waiver {
    id: String,
    reason: String,
    expires: toml::Value,
}

/// Why a file of waivers cannot be used, and where.
#[derive(Debug, thiserror::Error)]
#[error("line {0}: {1}")]
pub struct InvalidWaivers(usize, String);

impl Waiver {
    /// The last day on which it holds, in UTC.
    fn last_day(&self) -> Option<jiff::civil::Date> {
        self.expires
            .as_datetime()
            .map(ToString::to_string)
            .as_deref()
            .or(self.expires.as_str())?
            .parse()
            .ok()
    }
}

impl Waivers {
    /// Where a repository keeps them, from its root.
    pub const FILE: &str = ".turnseal/waivers.toml";

    /// Reads `[[waiver]]` tables, each with a finding's `id`, a `reason` and the date when it `expires`.
    pub fn from_toml(text: &str) -> Result<Self, InvalidWaivers> {
        let fault = |offset: usize, cause: &str| {
            InvalidWaivers(
                text.get(..offset).unwrap_or("").matches('\n').count() + 1,
                cause.to_owned(),
            )
        };
        let all: Self = toml::from_str(text)
            .map_err(|error| fault(error.span().unwrap_or_default().start, error.message()))?;
        for one in &all.waiver {
            if one.get_ref().reason.trim().is_empty() {
                return Err(fault(one.span().start, "`reason` is empty"));
            } else if one.get_ref().last_day().is_none() {
                return Err(fault(one.span().start, "`expires` is a date, as in 2027-03-01"));
            }
        }
        Ok(all)
    }
}

impl Review {
    /// Waives the findings that have a waiver which holds at `now`, whose ids are in `baseline`, or that
    /// are less grave than `least`. Returns the ids of those that stay open because their waiver has expired.
    pub fn waive(
        &mut self,
        waivers: &Waivers,
        baseline: &HashSet<String>,
        least: Severity,
        now: Timestamp,
    ) -> Vec<String> {
        let now = jiff::Timestamp::from_millisecond(now.millis()).unwrap_or_default();
        let (today, mut expired) = (jiff::tz::TimeZone::UTC.to_datetime(now).date(), Vec::new());
        for finding in &mut self.findings {
            let own = waivers
                .waiver
                .iter()
                .map(toml::Spanned::get_ref)
                .filter(|one| one.id == finding.id);
            finding.waived = match own.max_by_key(|one| one.last_day()) {
                Some(waiver) if waiver.last_day() >= Some(today) => Some(waiver.reason.clone()),
                _ if baseline.contains(&finding.id) => Some("in the baseline".to_owned()),
                _ if finding.breach.severity < least => Some("minor".to_owned()),
                lapsed => {
                    expired.extend(lapsed.map(|waiver| waiver.id.clone()));
                    None
                }
            };
        }
        expired
    }
}
