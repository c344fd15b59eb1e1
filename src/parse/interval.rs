//! Lengths of time, and periods of one length that follow each other.

use std::fmt;
use std::str::FromStr;

use super::calendar::Calendar::ProlepticGregorian as Gregorian;
use super::calendar::DAY;
use super::period::Period;
use super::setting::{quantity, serde_as_text};
use crate::error::{Error, Result, error};

/// Each unit's spellings, and its months and seconds. `m` could be minutes or months.
const UNITS: [(&str, i64, i64); 7] = [
    ("year years y yr", 12, 0),
    ("month months mo", 1, 0),
    ("w week weeks", 0, 7 * DAY),
    ("d day days", 0, DAY),
    ("h hour hours hr", 0, 3600),
    ("min minute minutes", 0, 60),
    ("s second seconds sec", 0, 1),
];
const MAX_COUNT: f64 = 1e7;

/// A length of time, which may be negative. It parses from `6h`, `7d`, `1month` or `-2years`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    months: i64,
    seconds: i64,
}

impl Interval {
    /// So many days.
    pub fn days(days: i32) -> Self {
        Self { months: 0, seconds: i64::from(days) * DAY }
    }

    /// So many calendar months.
    pub fn months(months: i32) -> Self {
        Self { months: months.into(), seconds: 0 }
    }

    pub(crate) fn sign(self) -> i64 {
        (self.months + self.seconds).signum()
    }

    pub(crate) fn times(self, factor: i64) -> Self {
        Self { months: self.months * factor, seconds: self.seconds * factor }
    }

    /// A day that the later month lacks becomes its last.
    fn after(self, time: i64) -> i64 {
        if self.months == 0 || time.unsigned_abs() > 1 << 60 {
            return time.saturating_add(self.seconds);
        }
        let [year, month, day] = Gregorian.date(time.div_euclid(DAY));
        let months = year * 12 + month - 1 + self.months;
        let (year, month) = (months.div_euclid(12), months.rem_euclid(12) + 1);
        let day = day.min(Gregorian.last_day(year, month));
        Gregorian.day([year, month, day]) * DAY + time.rem_euclid(DAY)
    }
}

impl Period {
    /// The same, later by an interval.
    pub(crate) fn moved(mut self, by: Option<Interval>) -> Self {
        let Some(by) = by.filter(|_| self.start < self.end) else { return self };
        let length = self.end.saturating_sub(self.start);
        self.start = by.after(self.start);
        self.end = if length < 28 * DAY { self.start + length } else { by.after(self.end) };
        self
    }

    /// The same, with an interval more at both ends.
    pub(crate) fn widened(self, by: Option<Interval>) -> Self {
        let Some(by) = by.filter(|_| self.start < self.end) else { return self };
        Self::between(self.moved(Some(by.times(-1))).start, self.moved(Some(by)).end)
    }

    /// Orders dates from the nearest to `wanted`. Of two that are as near, the earlier is first.
    pub(crate) fn remoteness(&self, wanted: &Self) -> impl Ord + Copy + use<> {
        let middle = |period: &Self| i128::from(period.start) + i128::from(period.end);
        (!self.overlaps(wanted), middle(self).abs_diff(middle(wanted)), self.start)
    }
}

/// Periods of one length, numbered from that which starts at `origin`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Periods {
    origin: i64,
    length: Interval,
}

impl Periods {
    /// Months count from the January of `first`, and shorter lengths from its midnight.
    pub(crate) fn from(first: i64, length: Interval) -> Self {
        let around = if length.months == 0 { Period::day_at } else { Period::year_at };
        Self { origin: around(Gregorian, first).start, length }
    }

    pub(crate) fn get(&self, number: i64) -> Period {
        let ends = [number, number + 1].map(|at| self.length.times(at).after(self.origin));
        Period::spanning(Gregorian, ends)
    }

    /// The number of the period that holds a time.
    pub(crate) fn number(&self, time: i64) -> i64 {
        if self.length.months == 0 {
            return (time - self.origin).div_euclid(self.length.seconds);
        }
        let [now, first] = [time, self.origin].map(|time| Gregorian.date(time.div_euclid(DAY)));
        ((now[0] - first[0]) * 12 + now[1] - first[1]).div_euclid(self.length.months)
    }
}

impl FromStr for Interval {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let unsigned = text.trim().strip_prefix('-');
        let read = || {
            let (count, unit) = quantity(unsigned.unwrap_or(text))?;
            let is_named = |it: &&(&str, _, _)| it.0.split(' ').any(|name| name == unit);
            let (_, months, seconds) = UNITS.iter().find(is_named)?;
            let sign = if unsigned.is_some() { -1.0 } else { 1.0 };
            let [months, seconds] = [months, seconds].map(|each| sign * count * *each as f64);
            (count <= MAX_COUNT && months.fract() == 0.0 && seconds.fract() == 0.0)
                .then_some(Self { months: months as i64, seconds: seconds as i64 })
        };
        read().ok_or_else(|| {
            error!(
                Config,
                "`{text}` is not a length of time; write it like 6h, 7d, 1month or 2years"
            )
        })
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spell = |&(names, months, seconds): &(&str, i64, i64)| {
            let (own, each) =
                if months > 0 { (self.months, months) } else { (self.seconds, seconds) };
            let name = names.split(' ').next().filter(|name| *name != "w")?;
            (own != 0 && own % each == 0).then(|| format!("{}{name}", own / each))
        };
        f.write_str(&UNITS.iter().find_map(spell).unwrap_or("0d".into()))
    }
}

serde_as_text!(Interval);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn months_keep_to_the_calendar() {
        let moved = |date: &str, by: &str| {
            Period::parse(date).unwrap().moved(Some(by.parse().unwrap())).to_string()
        };
        assert_eq!(moved("2020-03-31", "-1month"), "2020-02-29");
        assert_eq!(moved("2020-02-29", "1 Year"), "2021-02-28");
        assert_eq!(moved("2020-12", "2months"), "2021-02");
        assert_eq!(moved("2020-01-01T00:00:00Z", "-1.5d"), "2019-12-30T12:00:00Z");
    }

    #[test]
    fn unclear_lengths_are_refused() {
        for text in ["1m", "7", "0.5month", "d", "--1d", "1e30d"] {
            assert!(text.parse::<Interval>().is_err(), "{text}");
        }
    }
}
