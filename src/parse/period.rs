//! Stretches of time, in UTC whatever the machine's time zone.

use std::fmt;

use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime;
use jiff::tz::Offset;
use jiff::{Span, Timestamp};
use serde::{Deserialize, Serialize};

use crate::error::{Result, error};

/// The seconds from `start` up to but not including `end`. A date stands for all of its year,
/// month or day.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Period {
    pub start: i64,
    pub end: i64,
    unit: Unit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
enum Unit {
    Year,
    Month,
    Day,
    Second,
    /// Places on an array's time axis stand in for seconds.
    Step,
}

impl Period {
    pub(crate) const ALWAYS: Self = Self { start: i64::MIN, end: i64::MAX, unit: Unit::Step };

    pub(crate) fn step(step: u32) -> Self {
        Self { start: step.into(), end: i64::from(step) + 1, unit: Unit::Step }
    }

    pub(crate) fn is_step(&self) -> bool {
        self.unit == Unit::Step
    }

    /// Takes the year, and then as many as there are of month, day and time, however separated;
    /// seven digits are a year and a day of the year.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        if let Ok(instant) = text.trim().parse::<Timestamp>() {
            let start = instant.as_second();
            return Ok(Self { start, end: start + 1, unit: Unit::Second });
        }
        let groups = text.split(|c: char| !c.is_ascii_digit()).filter(|group| !group.is_empty());
        let mut digits: String = groups.map(|group| format!("{group:0>2}")).collect();
        digits.truncate(14);
        let format = match digits.len() {
            4 => "%Y",
            6 => "%Y%m",
            7 => "%Y%j",
            8 => "%Y%m%d",
            12 => "%Y%m%d%H%M",
            _ => "%Y%m%d%H%M%S",
        };
        Self::from_format(&digits, format).filter(|_| starts_plainly(text)).ok_or_else(|| {
            error!(
                Config,
                "`{text}` is not a date like 2019, 2019-12 or 20191231; for other orders set \
                 date_format"
            )
        })
    }

    pub(crate) fn parse_as(text: &str, format: &str) -> Result<Self> {
        Self::from_format(text, format).ok_or_else(|| {
            error!(Config, "`{text}` is not a date of the form {format}; check date_format")
        })
    }

    fn from_format(text: &str, format: &str) -> Option<Self> {
        let parts = strtime::parse(format, text).ok()?;
        let (start, unit) = match (parts.to_date(), parts.month()) {
            (Ok(date), _) if parts.hour().is_some() => {
                (date.to_datetime(parts.to_time().ok()?), Unit::Second)
            }
            (Ok(date), _) => (date.into(), Unit::Day),
            _ if parts.day().is_some() || parts.day_of_year().is_some() => return None,
            (_, Some(month)) => (Date::new(parts.year()?, month, 1).ok()?.into(), Unit::Month),
            (_, None) => (Date::new(parts.year()?, 1, 1).ok()?.into(), Unit::Year),
        };
        let length = match unit {
            Unit::Year => Span::new().years(1),
            Unit::Month => Span::new().months(1),
            Unit::Day => Span::new().days(1),
            _ => Span::new().seconds(1),
        };
        let seconds = |time: DateTime| Some(Offset::UTC.to_timestamp(time).ok()?.as_second());
        Some(Self { start: seconds(start)?, end: seconds(start.checked_add(length).ok()?)?, unit })
    }

    /// The whole days from this one's first to `last`'s last. Tiles of one pass, taken seconds
    /// apart, then have the same date.
    pub(crate) fn days_until(self, last: Self) -> Self {
        const DAY: i64 = 86_400;
        let (start, end) = (self.start.div_euclid(DAY), (last.end - 1).div_euclid(DAY) + 1);
        Self { start: start * DAY, end: end.max(start + 1) * DAY, unit: Unit::Day }
    }

    pub(crate) fn between(start: i64, end: i64) -> Self {
        Self { start, end, unit: Unit::Second }
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.start < other.end && other.start < self.end
    }
}

/// The start in ISO 8601, as precise as it was given.
impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format = match self.unit {
            Unit::Year => "%Y",
            Unit::Month => "%Y-%m",
            Unit::Day => "%Y-%m-%d",
            Unit::Second => "%Y-%m-%dT%H:%M:%SZ",
            Unit::Step => return self.start.fmt(f),
        };
        Timestamp::from_second(self.start).unwrap_or_default().strftime(format).fmt(f)
    }
}

/// Whether a date starts with a whole year, and with no letters between that and the next number,
/// which would make it a quarter, a week, or a day after the name of a month.
fn starts_plainly(text: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let from_year = text.trim_start_matches(|c| !is_digit(c));
    let rest = from_year.trim_start_matches(is_digit);
    let between = rest.split_once(is_digit).map_or("", |(between, _)| between);
    match from_year.len() - rest.len() {
        ..4 => false,
        4 => !between.contains(|c: char| c.is_ascii_alphabetic()),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_spans_what_it_names() {
        for (text, shown, days) in [
            ("2020", "2020", 366),
            ("2019-02", "2019-02", 28),
            ("2019-3-15", "2019-03-15", 1),
            ("2019_1_1", "2019-01-01", 1),
            ("20191231", "2019-12-31", 1),
            ("20190305T101112", "2019-03-05T10:11:12Z", 0),
            ("A1999322", "1999-11-18", 1),
            ("1999322", "1999-11-18", 1),
            ("2019:12:31 23:59:59", "2019-12-31T23:59:59Z", 0),
            ("2020-01-01T00:30:00+01:00", "2019-12-31T23:30:00Z", 0),
        ] {
            let period = Period::parse(text).unwrap();
            assert_eq!(
                (period.to_string().as_str(), (period.end - period.start) / 86_400),
                (shown, days)
            );
        }
        let ambiguous = ["20-1-12", "19-03-05", "2019Q2", "2019-W05", "2019-Mar-05"];
        for text in ["", "20190231", "2019400", "19"].into_iter().chain(ambiguous) {
            assert!(Period::parse(text).is_err(), "{text}");
        }
    }
}
