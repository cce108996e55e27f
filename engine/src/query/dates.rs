//! Dates as people type them.

use std::ops::Range;

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, ZonedDateTime};
use turnseal_core::Timestamp;

/// Text that [`parse_period`] does not take.
#[derive(Debug, thiserror::Error)]
#[error(
    "use a date (2026-12-01), a time (2026-12-01T09:30), today, yesterday, or an age (30min, 12h, 7d, 1mo)"
)]
#[non_exhaustive]
pub struct InvalidPeriod;

/// The day that `text` names in `zone`, or for a time or an age its millisecond.
pub fn parse_period(text: &str, zone: &TimeZone) -> Result<Range<Timestamp>, InvalidPeriod> {
    relative_to(text.trim(), &ZonedDateTime::now().with_time_zone(zone.clone()))
        .ok_or(InvalidPeriod)
}

fn relative_to(text: &str, now: &ZonedDateTime) -> Option<Range<Timestamp>> {
    let stamp = |zoned: ZonedDateTime| Timestamp::from_millis(zoned.timestamp().as_millisecond());
    let local = |time: DateTime| time.to_zoned_datetime(now.time_zone().clone()).ok().map(stamp);
    let day = |date: Date| Some(local(date.into())?..local(date.tomorrow().ok()?.into())?);
    let instant = match text.to_ascii_lowercase().as_str() {
        "today" => return day(now.date()),
        "yesterday" => return day(now.date().yesterday().ok()?),
        // It could mean minutes or months.
        text if text.strip_suffix('m').is_some_and(|n| n.trim().parse::<u64>().is_ok()) => {
            return None;
        }
        _ if text.len() == 10 && text.parse::<Date>().is_ok() => return day(text.parse().ok()?),
        _ => (text.parse::<Timestamp>().ok())
            .or_else(|| local(text.parse().ok()?))
            .or_else(|| now.checked_sub(text.parse::<Span>().ok()?.abs()).ok().map(stamp))?,
    };
    Some(instant..Timestamp::from_millis(instant.millis() + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_are_local_days_and_ages_count_back() {
        let now: ZonedDateTime = "2026-12-10T01:00+02:00[+02:00]".parse().unwrap();
        for (text, start, end) in [
            ("2026-12-01", "2026-11-30T22:00Z", "2026-12-01T22:00Z"),
            ("Yesterday", "2026-12-08T22:00Z", "2026-12-09T22:00Z"),
            ("7d", "2026-12-02T23:00Z", "2026-12-02T23:00:00.001Z"),
            ("2026-12-01 09:30", "2026-12-01T07:30Z", "2026-12-01T07:30:00.001Z"),
            ("2026-12-01T09:30:00Z", "2026-12-01T09:30Z", "2026-12-01T09:30:00.001Z"),
        ] {
            assert_eq!(
                relative_to(text, &now),
                Some(start.parse().unwrap()..end.parse().unwrap()),
                "{text}"
            );
        }
        assert_eq!(relative_to("01/02/2026", &now), None);
        assert_eq!(relative_to("1m", &now), None);
    }
}
