//! Periods as people type them.

use std::ops::Range;

use jiff::civil::{Date, DateTime, ISOWeekDate, Time, Weekday};
use jiff::tz::TimeZone;
use jiff::{Span, ZonedDateTime};
use turnseal_core::Timestamp;

use crate::Result;

const MONTHS: &str =
    "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
const NUMBERS: &str = "one two three four five six seven eight nine ten eleven twelve";
/// Any other number that stands alone is more likely an age without its unit.
const YEARS: Range<i16> = 1970..2100;

/// Text that [`parse_period`] does not take.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
#[non_exhaustive]
pub struct InvalidPeriod(Cause);

#[derive(Debug, PartialEq, thiserror::Error)]
enum Cause {
    #[error(
        "use a date (2026-12-01, 2026-12, 1 Dec), a time (2026-12-01T09:30), a name (yesterday, monday, last week), or an age (30min, 12h, 7d, 2 months ago)"
    )]
    Unknown,
    #[error("that is ambiguous: the day or the month could come first; write {0} or {1}")]
    DayOrMonth(String, String),
    #[error("that is ambiguous: m could be minutes or months; write {0}min or {0}mo")]
    MinutesOrMonths(String),
    #[error("that is ambiguous without a year of four digits; write it as in 2026-12-01")]
    ShortYear,
    #[error("the calendar has no such date")]
    NoSuchDate,
}

/// The first day, and how long it lasts.
type Days = (Date, Span);

/// The day, week, month, quarter or year that `text` names in `zone`, or for a time or an age its
/// millisecond. A weekday, or a date without a year, is the latest that has begun.
pub fn parse_period(text: &str, zone: &TimeZone) -> Result<Range<Timestamp>, InvalidPeriod> {
    relative_to(text.trim(), &ZonedDateTime::now().with_time_zone(zone.clone()))
        .map_err(InvalidPeriod)
}

fn relative_to(text: &str, now: &ZonedDateTime) -> Result<Range<Timestamp>, Cause> {
    let stamp = |zoned: ZonedDateTime| Timestamp::from_millis(zoned.timestamp().as_millisecond());
    let local = |time: DateTime| real(time.to_zoned_datetime(now.time_zone().clone())).map(stamp);
    let instant = |at: Timestamp| at..Timestamp::from_millis(at.millis() + 1);
    if text.contains([':', 'T', 't']) {
        if let Ok(at) = text.parse() {
            return Ok(instant(at));
        } else if let Ok(time) = text.parse() {
            return local(time).map(instant);
        }
    }
    let text = text.to_ascii_lowercase();
    if let Some(age) = age(&text)? {
        return real(now.checked_sub(age.abs())).map(stamp).map(instant);
    }
    let (date, time) = without_time(&text);
    let (first, length) = match time {
        Some(_) if date.is_empty() => day(now.date()),
        _ => days(date, now.date())?,
    };
    match time {
        Some(time) if length.get_days() == 1 => local(first.to_datetime(time)).map(instant),
        Some(_) => Err(Cause::Unknown),
        None => Ok(local(first.into())?..local(real(first.checked_add(length))?.into())?),
    }
}

/// `7d`, `2 weeks ago`, `an hour ago`, `last 3 days`, `past month`, and git's `2.weeks.ago`.
fn age(text: &str) -> Result<Option<Span>, Cause> {
    if let Some(count) = text.trim_end_matches("ago").trim().strip_suffix('m').map(str::trim)
        && count.parse::<u64>().is_ok()
    {
        return Err(Cause::MinutesOrMonths(count.to_owned()));
    }
    // As a span, `09:30:00` would be nine and a half hours.
    if text.contains(':') {
        return Ok(None);
    } else if let Ok(span) = text.parse() {
        return Ok(Some(span));
    }
    let words = text.split([' ', '.']).filter(|word| !matches!(*word, "" | "the" | "and"));
    let words = match &Vec::from_iter(words)[..] {
        ["now"] => return Ok(Some(Span::new())),
        ["past", unit] | ["last", unit @ ("hour" | "minute")] => vec!["1", *unit],
        ["last" | "past", rest @ ..] | [rest @ .., "ago"] | rest => rest.to_vec(),
    };
    let in_digits = |word: &str| match NUMBERS.split(' ').position(|name| name == word) {
        Some(at) => (at + 1).to_string(),
        None if matches!(word, "a" | "an") => "1".to_owned(),
        None => word.to_owned(),
    };
    Ok(Vec::from_iter(words.into_iter().map(in_digits)).join(" ").parse().ok())
}

/// What comes before a closing `14:30`, `at 9am` or `noon`, and that time.
fn without_time(text: &str) -> (&str, Option<Time>) {
    let mut halves = [("am", 0), ("pm", 12)].into_iter();
    let half = halves.find_map(|(name, hours)| Some((text.strip_suffix(name)?, hours)));
    let rest = half.map_or(text, |(rest, _)| rest.trim_end());
    let (date, clock) = rest.rsplit_once(' ').unwrap_or(("", rest));
    let numbers: Option<Vec<i8>> = clock.split(':').map(|part| part.parse().ok()).collect();
    let time = match (clock, numbers.as_deref(), half) {
        ("noon", ..) => Some(Time::constant(12, 0, 0, 0)),
        ("midnight", ..) => Some(Time::midnight()),
        (_, Some([hour @ 1..=12, rest @ ..]), Some((_, hours))) => time(hour % 12 + hours, rest),
        (_, Some([hour, rest @ ..]), None) if !rest.is_empty() => time(*hour, rest),
        _ => None,
    };
    match time {
        Some(_) => (date.strip_suffix(" at").unwrap_or(date), time),
        None => (text, None),
    }
}

fn time(hour: i8, rest: &[i8]) -> Option<Time> {
    let part = |at: usize| rest.get(at).copied().unwrap_or(0);
    Time::new(hour, part(0), part(1), 0).ok().filter(|_| rest.len() <= 2)
}

fn days(text: &str, today: Date) -> Result<Days, Cause> {
    let words = text.split([' ', ',', '-', '/', '.']);
    let words = Vec::from_iter(words.filter(|word| !matches!(*word, "" | "the" | "of")));
    let (is_last, words) = match &words[..] {
        ["last" | "previous", rest @ ..] => (true, rest),
        ["this", rest @ ..] | rest => (false, rest),
    };
    let back = |count: i8| real(today.checked_sub(Span::new().days(count)));
    let since_monday = today.weekday().to_monday_zero_offset();
    let (first, length) = match words {
        ["today"] => return Ok(day(today)),
        ["yesterday"] => return back(1).map(day),
        ["week"] => (back(since_monday)?, Span::new().weeks(1)),
        ["month"] => (today.first_of_month(), Span::new().months(1)),
        ["quarter"] => quarter(today.year(), (today.month() + 2) / 3)?,
        ["year"] => (today.first_of_year(), Span::new().years(1)),
        [first, rest @ ..] => {
            // `last friday` and `last may` are never the one that is running.
            return match numbered(WEEKDAYS, first) {
                Some(weekday) if rest.is_empty() => {
                    let skipped = i8::from(is_last);
                    back((since_monday + 1 - weekday - skipped).rem_euclid(7) + skipped).map(day)
                }
                Some(_) => calendar(rest, today),
                None if is_last => calendar(words, back(today.day())?),
                None => calendar(words, today),
            };
        }
        [] => return Err(Cause::Unknown),
    };
    Ok((if is_last { real(first.checked_sub(length))? } else { first }, length))
}

/// A word of a date.
#[derive(Clone, Copy)]
enum Part {
    Year(i16),
    Quarter(i8),
    Month(i8),
    Week(i8),
    /// A day, a month or a year cut short.
    Number(i8),
}

fn calendar(words: &[&str], today: Date) -> Result<Days, Cause> {
    use Part::{Month, Number, Quarter, Week, Year};
    if let [digits] = words
        && let (8, Ok(date)) = (digits.len(), digits.parse())
    {
        return Ok(day(date));
    }
    let parts: Option<Vec<_>> = words.iter().map(|word| part(word, words.len())).collect();
    let date = |year, month, number| real(Date::new(year, month, number)).map(day);
    let month = |year, month| Ok((real(Date::new(year, month, 1))?, Span::new().months(1)));
    let latest = |month: i8, number: i8| {
        today.year() - i16::from((month, number) > (today.month(), today.day()))
    };
    let either = |year: Option<i16>, a: i8, b: i8| {
        let read = |month, number| date(year.unwrap_or(latest(month, number)), month, number);
        match (read(b, a), read(a, b)) {
            (Ok((one, _)), Ok((other, _))) if a != b => {
                Err(Cause::DayOrMonth(one.to_string(), other.to_string()))
            }
            (one, other) => one.or(other),
        }
    };
    match parts.ok_or(Cause::Unknown)?[..] {
        [Year(y)] => Ok((real(Date::new(y, 1, 1))?, Span::new().years(1))),
        [Quarter(q)] => quarter(latest(q * 3 - 2, 1), q),
        [Year(y), Quarter(q)] | [Quarter(q), Year(y)] => quarter(y, q),
        [Year(y), Week(w)] => {
            Ok((real(ISOWeekDate::new(y, w, Weekday::Monday))?.date(), Span::new().weeks(1)))
        }
        [Month(m)] => month(latest(m, 1), m),
        [Year(y), Month(m) | Number(m)] | [Month(m) | Number(m), Year(y)] => month(y, m),
        [Month(m), Number(d)] | [Number(d), Month(m)] => date(latest(m, d), m, d),
        [Year(y), Month(m) | Number(m), Number(d)]
        | [Month(m), Number(d), Year(y)]
        | [Number(d), Month(m), Year(y)] => date(y, m, d),
        [Number(a), Number(b), Year(y)] => either(Some(y), a, b),
        [Number(a), Number(b)] => either(None, a, b),
        [Number(_) | Month(_), Number(_) | Month(_), Number(_)] => Err(Cause::ShortYear),
        _ => Err(Cause::Unknown),
    }
}

/// `count` is how many words the date has.
fn part(word: &str, count: usize) -> Option<Part> {
    let small = |digits: &str| digits.parse::<i8>().ok().filter(|_| digits.len() <= 2);
    let digits = ["st", "nd", "rd", "th"].iter().find_map(|end| word.strip_suffix(end));
    let year = word.parse().ok().filter(|year| count > 1 || YEARS.contains(year));
    let quarter = word.strip_prefix('q').and_then(small).filter(|q| (1..=4).contains(q));
    (numbered(MONTHS, word).map(Part::Month))
        .or(small(digits.unwrap_or(word)).map(Part::Number))
        .or(year.filter(|_| word.len() == 4).map(Part::Year))
        .or(quarter.map(Part::Quarter))
        .or(word.strip_prefix('w').and_then(small).map(Part::Week))
}

/// The number, from 1, of the name that `word` is, or shortens to three letters or more.
fn numbered(names: &str, word: &str) -> Option<i8> {
    let found = names.split(' ').zip(1..).find(|(name, _)| name.starts_with(word));
    found.filter(|_| word.len() >= 3).map(|(_, number)| number)
}

fn day(date: Date) -> Days {
    (date, Span::new().days(1))
}

fn quarter(year: i16, number: i8) -> Result<Days, Cause> {
    Ok((real(Date::new(year, number * 3 - 2, 1))?, Span::new().months(3)))
}

fn real<T, E>(result: Result<T, E>) -> Result<T, Cause> {
    result.map_err(|_| Cause::NoSuchDate)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// On a Thursday.
    fn read(text: &str) -> Result<Range<Timestamp>, Cause> {
        relative_to(text, &"2026-12-10T01:00+02:00[+02:00]".parse().unwrap())
    }

    fn local(time: &str) -> Timestamp {
        format!("{time}+02:00").parse().unwrap()
    }

    #[test]
    fn dates_and_names_are_local_days() {
        for (texts, first, end) in [
            ("2026-12-01|2026/12/1|2026.12.01|20261201|1 Dec|Dec 1st", "2026-12-01", "2026-12-02"),
            ("December 1, 2026|01-Dec-2026|Tue, 1st of Dec 2026", "2026-12-01", "2026-12-02"),
            ("25/11/2026|11/25/2026|25.11.2026|11/25", "2026-11-25", "2026-11-26"),
            ("05/05/2026", "2026-05-05", "2026-05-06"),
            ("24 dec", "2025-12-24", "2025-12-25"),
            ("today|thursday", "2026-12-10", "2026-12-11"),
            ("Yesterday|wed|last Wednesday", "2026-12-09", "2026-12-10"),
            ("last thursday", "2026-12-03", "2026-12-04"),
            ("friday|last fri", "2026-12-04", "2026-12-05"),
            ("this week|2026-W50", "2026-12-07", "2026-12-14"),
            ("last week|last-week", "2026-11-30", "2026-12-07"),
            ("2026-12|12/2026|december|Dec 2026|this month", "2026-12-01", "2027-01-01"),
            ("last month|last november", "2026-11-01", "2026-12-01"),
            ("last december", "2025-12-01", "2026-01-01"),
            ("august|last Aug", "2026-08-01", "2026-09-01"),
            ("last quarter|q3|2026-Q3|Q3 2026", "2026-07-01", "2026-10-01"),
            ("2025|last year", "2025-01-01", "2026-01-01"),
        ] {
            let [first, end] = [first, end].map(|date| local(&format!("{date}T00:00")));
            texts.split('|').for_each(|text| assert_eq!(read(text), Ok(first..end), "{text}"));
        }
    }

    #[test]
    fn times_and_ages_are_moments() {
        for (texts, time) in [
            ("2026-12-01 09:30|2026-12-01T07:30:00Z|2026/12/01 9:30", "2026-12-01T09:30"),
            ("yesterday 15:00|wednesday at 3pm|Dec 9, 3:00 PM", "2026-12-09T15:00"),
            ("00:30|00:30:00|12:30am|30min|last 30 minutes", "2026-12-10T00:30"),
            ("7d|a week ago|one week ago|1.week.ago|past week|last 7 days", "2026-12-03T01:00"),
            ("an hour ago|last hour|midnight", "2026-12-10T00:00"),
            ("20 years ago|20y", "2006-12-10T01:00"),
            ("now", "2026-12-10T01:00"),
        ] {
            let moment = local(time)..Timestamp::from_millis(local(time).millis() + 1);
            for text in texts.split('|') {
                assert_eq!(read(text), Ok(moment.clone()), "{text}");
            }
        }
    }

    #[test]
    fn a_refusal_names_its_cause() {
        let both = Cause::DayOrMonth("2026-02-01".to_owned(), "2026-01-02".to_owned());
        assert_eq!(read("01/02/2026"), Err(both));
        assert_eq!(read("3m"), Err(Cause::MinutesOrMonths("3".to_owned())));
        assert_eq!(read("25/11/26"), Err(Cause::ShortYear));
        assert_eq!(read("2026-02-30"), Err(Cause::NoSuchDate));
        for text in ["", "someday", "30", "3650", "last", "may 9am", "q99", "é"] {
            assert_eq!(read(text), Err(Cause::Unknown), "{text}");
        }
    }
}
