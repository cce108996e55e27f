//! Dates as people type them, in the local time zone or that of `--tz`.

use std::ops::Range;
use std::sync::OnceLock;

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, ZonedDateTime};
use turnseal::Timestamp;

static ZONE: OnceLock<TimeZone> = OnceLock::new();

/// The zone in which dates are read and printed.
pub(crate) fn zone() -> &'static TimeZone {
    ZONE.get_or_init(TimeZone::system)
}

pub(crate) fn set_zone(zone: TimeZone) {
    ZONE.get_or_init(|| zone);
}

pub(crate) fn zone_named(name: &str) -> Result<TimeZone, &'static str> {
    let zone = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name);
    zone.map_err(|_| "use a name such as Europe/Paris or UTC, or an offset such as +05:30")
}

/// A day, or an instant as an empty range.
pub(crate) fn parse(text: &str) -> Result<Range<Timestamp>, String> {
    relative_to(text.trim(), &ZonedDateTime::now().with_time_zone(zone().clone()))
        .ok_or_else(|| "use a date (2026-12-01), a time (2026-12-01T09:30), today, yesterday, or an age (7d, 12h)".into())
}

fn relative_to(text: &str, now: &ZonedDateTime) -> Option<Range<Timestamp>> {
    let stamp = |zoned: ZonedDateTime| Timestamp::from_millis(zoned.timestamp().as_millisecond());
    let local = |time: DateTime| time.to_zoned_datetime(now.time_zone().clone()).ok().map(stamp);
    let day = |date: Date| Some(local(date.into())?..local(date.tomorrow().ok()?.into())?);
    let instant = match text.to_ascii_lowercase().as_str() {
        "today" => return day(now.date()),
        "yesterday" => return day(now.date().yesterday().ok()?),
        _ if text.len() == 10 && text.parse::<Date>().is_ok() => return day(text.parse().ok()?),
        _ => (text.parse::<Timestamp>().ok())
            .or_else(|| local(text.parse().ok()?))
            .or_else(|| now.checked_sub(text.parse::<Span>().ok()?.abs()).ok().map(stamp))?,
    };
    Some(instant..instant)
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
            ("7d", "2026-12-02T23:00Z", "2026-12-02T23:00Z"),
            ("2026-12-01 09:30", "2026-12-01T07:30Z", "2026-12-01T07:30Z"),
            ("2026-12-01T09:30:00Z", "2026-12-01T09:30Z", "2026-12-01T09:30Z"),
        ] {
            assert_eq!(
                relative_to(text, &now),
                Some(start.parse().unwrap()..end.parse().unwrap()),
                "{text}"
            );
        }
        assert_eq!(relative_to("01/02/2026", &now), None);
    }
}
