//! Short forms of numbers, times and names.

use serde::Serialize;
use turnseal::integrity::Fate;
use turnseal::read::Amended;
use turnseal::{ItemStatus, SessionId, Timestamp};

/// "1 file", "1,200 files".
pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(number), if number == 1 { "" } else { "s" })
}

/// "950", "12.3k", "4.5M".
pub(crate) fn compact(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        1000..999_950 => format!("{:.1}k", number as f64 / 1e3),
        999_950..999_950_000 => format!("{:.1}M", number as f64 / 1e6),
        _ => format!("{:.1}G", number as f64 / 1e9),
    }
}

pub(crate) fn size(bytes: u64) -> String {
    let compact = compact(bytes);
    let (number, prefix) = compact.split_at(compact.trim_end_matches(char::is_alphabetic).len());
    format!("{number} {prefix}B")
}

pub(crate) fn duration(millis: i64) -> String {
    match millis.max(0) / 1000 {
        0..10 => format!("{:.1}s", millis.max(0) as f64 / 1e3),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// In the local time zone, to the minute.
pub(crate) fn minute(at: Timestamp) -> String {
    local(at, "%Y-%m-%d %H:%M")
}

/// In the local time zone, to the second.
pub(crate) fn second(at: Timestamp) -> String {
    local(at, "%Y-%m-%d %H:%M:%S")
}

fn local(at: Timestamp, pattern: &str) -> String {
    let instant = jiff::Timestamp::from_millisecond(at.millis()).unwrap_or_default();
    crate::dates::zone().to_datetime(instant).strftime(pattern).to_string()
}

/// Describes an amendment: what happened to how many records, when, who ordered it and why.
pub(crate) fn amended(amended: &Amended) -> String {
    let Amended { at, by, reason, fate, .. } = amended;
    let (records, at) = (count(amended.count, "record"), minute(*at));
    let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    match fate {
        Fate::Lost => format!("{records} lost to damage, as a repair found on {at}"),
        Fate::MaskedInTransit => format!("{records} masked by the sender on {at}"),
        Fate::MaskedOnImport => {
            format!("{records} with more than secrets masked on import on {at}")
        }
        _ => format!("{records} {} on {at} by {by}{reason}", name(fate)),
    }
}

/// A status or a kind, as JSON names it.
pub(crate) fn name(value: &impl Serialize) -> String {
    serde_json::to_value(value)
        .ok()
        .and_then(|json| Some(json.as_str()?.replace('_', " ")))
        .unwrap_or_default()
}

/// How a call ended, unless it completed or its result is unknown.
pub(crate) fn ending(status: ItemStatus) -> Option<String> {
    (!matches!(status, ItemStatus::Completed | ItemStatus::Unknown)).then(|| name(&status))
}

/// The short form of a session's id. The name of any other log stays whole.
pub(crate) fn short_id(session: &str) -> String {
    session.parse::<SessionId>().map_or_else(|_| session.to_owned(), |id| id.short().to_owned())
}
