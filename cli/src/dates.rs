//! The time zone of dates: the local one, or that of `--tz`.

use std::ops::Range;
use std::sync::OnceLock;

use jiff::tz::TimeZone;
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

pub(crate) fn parse(text: &str) -> Result<Range<Timestamp>, String> {
    turnseal::read::parse_period(text, zone()).map_err(|error| error.to_string())
}
