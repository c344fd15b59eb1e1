//! Stretches of time, in UTC whatever the machine's time zone.

use std::fmt;

use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime;
use jiff::tz::Offset;
use jiff::{Span, Timestamp};
use serde::{Deserialize, Serialize};

use super::calendar::Calendar::{self, ProlepticGregorian as Gregorian};
use super::calendar::DAY;
use crate::error::{Result, error};

/// The seconds from `start` up to but not including `end`. A date stands for all of its year,
/// month or day.
///
/// A date of another calendar is taken for the Gregorian date that is spelt the same. Days that
/// February lacks there, such as the 30th, share its last day with it in equal parts.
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
    /// A day, or a second of it, where this many days share the last one of February.
    SharedDay(u8),
    SharedSecond(u8),
}

impl Period {
    pub(crate) const ALWAYS: Self = Self { start: i64::MIN, end: i64::MAX, unit: Unit::Step };
    /// It overlaps nothing.
    pub(crate) const NEVER: Self = Self { start: i64::MAX, end: i64::MIN, unit: Unit::Step };

    pub(crate) fn step(step: u32) -> Self {
        Self { start: step.into(), end: i64::from(step) + 1, unit: Unit::Step }
    }

    pub(crate) fn is_step(&self) -> bool {
        self.unit == Unit::Step
    }

    /// The year, or else the month, the day or the second, that holds a time. Here and below,
    /// times are the seconds that [`Calendar::day`] gives.
    pub(crate) fn year_at(calendar: Calendar, time: i64) -> Self {
        let [year, ..] = calendar.date(time.div_euclid(DAY));
        let [start, end] = [year, year + 1].map(|year| Gregorian.day([year, 1, 1]) * DAY);
        Self { start, end, unit: Unit::Year }
    }

    pub(crate) fn month_at(calendar: Calendar, time: i64) -> Self {
        let [year, month, _] = calendar.date(time.div_euclid(DAY));
        let [start, end] = [month, month + 1].map(|month| Gregorian.day([year, month, 1]) * DAY);
        Self { start, end, unit: Unit::Month }
    }

    pub(crate) fn day_at(calendar: Calendar, time: i64) -> Self {
        let (start, shares) = gregorian(calendar, time - time.rem_euclid(DAY));
        let unit = if shares > 1 { Unit::SharedDay(shares) } else { Unit::Day };
        Self { start, end: start + DAY / i64::from(shares), unit }
    }

    pub(crate) fn second_at(calendar: Calendar, time: i64) -> Self {
        let (start, shares) = gregorian(calendar, time);
        let unit = if shares > 1 { Unit::SharedSecond(shares) } else { Unit::Second };
        Self { start, end: start + 1, unit }
    }

    /// From `start` up to a later `end`, in the largest unit that fits.
    pub(crate) fn spanning(calendar: Calendar, [start, end]: [i64; 2]) -> Self {
        let are_days = start % DAY == 0 && end % DAY == 0;
        if are_days
            && let Some(whole) = [Self::year_at(calendar, start), Self::month_at(calendar, start)]
                .into_iter()
                .find(|whole| whole.times_in(calendar) == [start, end])
        {
            return whole;
        }
        let at = if are_days { Self::day_at } else { Self::second_at };
        Self { end: at(calendar, end - 1).end, ..at(calendar, start) }
    }

    /// Its start and end in the calendar that it was made from.
    pub(crate) fn times_in(&self, calendar: Calendar) -> [i64; 2] {
        let own = |time: i64| {
            let [year, month, day] = Gregorian.date(time.div_euclid(DAY));
            let shares = shares(calendar, [year, month, day]);
            // A day that the calendar lacks ends its month.
            let day = day.min(calendar.last_day(year, month) + 1);
            calendar.day([year, month, day]) * DAY + time.rem_euclid(DAY) * i64::from(shares)
        };
        [own(self.start), own(self.end)]
    }

    /// The same, `seconds` later.
    pub(crate) fn shifted(self, seconds: i64) -> Option<Self> {
        let (start, end) = (self.start.checked_add(seconds)?, self.end.checked_add(seconds)?);
        Some(Self { start, end, ..self })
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

impl Period {
    /// The start in ISO 8601, as precise as it was given. Every sample spells all its dates.
    pub(crate) fn text(self) -> String {
        let (shares, fields) = match self.unit {
            Unit::Step => return self.start.to_string(),
            Unit::Year => (1, 0),
            Unit::Month => (1, 1),
            Unit::Day => (1, 2),
            Unit::Second => (1, 5),
            Unit::SharedDay(shares) => (shares.into(), 2),
            Unit::SharedSecond(shares) => (shares.into(), 5),
        };
        let [year, month, day] = Gregorian.date(self.start.div_euclid(DAY));
        let time = self.start.rem_euclid(DAY) * shares;
        let numbers = [month, day + time / DAY, time / 3600 % 24, time / 60 % 60, time % 60];
        let digits = |number: i64| [number / 10, number % 10].map(|it| char::from(b'0' + it as u8));
        let mut text = String::with_capacity(5 + 3 * fields);
        match year {
            0..=9999 => text.extend([year / 100, year % 100].into_iter().flat_map(digits)),
            _ => text += &format!("{year:04}"),
        }
        for (mark, number) in ['-', '-', 'T', ':', ':'].into_iter().zip(numbers).take(fields) {
            text.push(mark);
            text.extend(digits(number));
        }
        text.extend((fields == 5).then_some('Z'));
        text
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text())
    }
}

/// The Gregorian time for one of `calendar`, and how many of its days share that day.
fn gregorian(calendar: Calendar, time: i64) -> (i64, u8) {
    let number = time.div_euclid(DAY);
    if calendar == Gregorian || (calendar == Calendar::Standard && number >= 0) {
        return (time, 1);
    }
    let [year, month, day] = calendar.date(number);
    let host = if month == 2 { day.min(Gregorian.last_day(year, 2)) } else { day };
    let shares = shares(calendar, [year, month, host]);
    let within = ((day - host) * DAY + time.rem_euclid(DAY)) / i64::from(shares);
    (Gregorian.day([year, month, host]) * DAY + within, shares)
}

/// How many days of `calendar` share a Gregorian one.
fn shares(calendar: Calendar, [year, month, day]: [i64; 3]) -> u8 {
    match month == 2 && day >= 28 && day == Gregorian.last_day(year, 2) {
        true => 1 + (calendar.last_day(year, 2) - day).max(0) as u8,
        false => 1,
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
