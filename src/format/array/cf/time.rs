//! From a coordinate of time to instants and their bounds.

use std::sync::LazyLock;

use regex::Regex;

use super::coordinate::Coordinate;
use crate::error::{Result, bail, error};
use crate::format::Times;
use crate::format::array::{Group, Values};
use crate::parse::calendar::{Calendar, DAY, Date};
use crate::parse::period::Period;

const NANOSECONDS: i64 = 1_000_000_000;
/// The furthest that a time may lie from its origin, in seconds: some 30 million years.
const MAX_SECONDS: f64 = 1e15;

/// `days since 1970-1-1 12:00:00.0 +5:30`, of which all after the year may be left out.
static UNITS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"(?-u)^(\w+) +since +([+-]?\d{1,7}?)(?:-(\d\d?)(?:-(\d\d?))?|(\d\d)(\d\d)\b)?",
        r"(?:(?:t| +|_)(\d\d?)(?::(\d\d?)(?::(\d\d?)(\.\d*)?)?)?)?",
        r" *(?:z|utc|gmt)? *(?:([+ -])(\d\d?)(?::?(\d\d))?)?$",
    );
    Regex::new(pattern).expect("it is valid")
});

#[derive(Clone, Copy)]
enum Unit {
    Nanoseconds(i64),
    /// Of the calendar, whatever their length.
    Months(i64),
}

/// What a coordinate's numbers count.
struct Scale {
    calendar: Calendar,
    unit: Unit,
    origin: Date,
    /// The nanoseconds from the start of that date, in UTC.
    time: i64,
}

/// `None` if a coordinate has no dates.
pub(super) fn read(coordinate: &Coordinate, group: &dyn Group) -> Result<Option<Times>> {
    let repeated = |time: Period| {
        error!(
            Data,
            "has the time {time} twice in `{}`; merge those steps, or drop one of them",
            coordinate.name
        )
    };
    let Some(scale) = Scale::of(coordinate)? else {
        let periods = coordinate.values(group)?.and_then(|values| spelt(coordinate, values));
        let Some((periods, are_bounds)) = periods else { return Ok(None) };
        if let Some(time) = first_repeat(periods.clone()) {
            return Err(repeated(time));
        }
        return Ok(Some(Times {
            calendar: Calendar::default(),
            instants: periods.iter().map(|period| period.start).collect(),
            bounds: if are_bounds { periods.into() } else { [].into() },
        }));
    };
    let calendar = scale.calendar;
    let Some(instants) = scale.instants(coordinate, group)? else {
        bail!(
            Data,
            "has a time in `{}` that is missing or out of range; drop that step",
            coordinate.name
        );
    };
    let second = |instant: &i128| instant.div_euclid(NANOSECONDS.into()) as i64;
    let times: Vec<i64> = instants.iter().map(second).collect();
    if let Some(instant) = first_repeat(instants) {
        return Err(repeated(Period::second_at(calendar, second(&instant))));
    }
    let are_distinct = |periods: &Vec<Period>| {
        first_repeat(periods.iter().map(|period| period.start).collect()).is_none()
    };
    let bounds = spans(coordinate, group, calendar)?.filter(are_distinct);
    let seconds = || times.iter().map(|&time| Period::second_at(calendar, time)).collect();
    // The frames of a film are less than a second apart, and go by their numbers.
    let has_dates = bounds.is_some() || are_distinct(&seconds());
    let bounds = bounds.unwrap_or_default().into();
    Ok(has_dates.then(|| Times { calendar, instants: times.into(), bounds }))
}

/// Dates that are written out, in text or in the digits of numbers, and whether each says its
/// own length.
fn spelt(coordinate: &Coordinate, values: Values) -> Option<(Vec<Period>, bool)> {
    if let Values::Texts(texts) = values {
        let periods = texts.iter().map(|text| Period::parse(text).ok());
        return Some((periods.collect::<Option<_>>()?, true));
    }
    let numbers = coordinate.unpacked(values)?.values;
    let units = coordinate.variable.text("units").to_lowercase();
    let is_year = |text: &str| text.trim_end_matches('s').eq_ignore_ascii_case("year");
    // CDO writes `day as %Y%m%d.%f`.
    let (digits, may_have_fraction) = match units.split_once(" as %").map(|(unit, _)| unit) {
        Some("day") => (8, true),
        Some("month") => (6, true),
        Some("year") => (4, true),
        None if is_year(&units) || is_year(&coordinate.name) => (4, false),
        None if units.is_empty() || units.starts_with("yyyy") => (8, false),
        _ => return None,
    };
    let is_instant = digits == 8 && may_have_fraction;
    let period = |number: &f64| {
        let text = number.trunc().to_string();
        let fits = text.len() == digits && (may_have_fraction || number.fract() == 0.0);
        let period = Period::parse(&text).ok().filter(|_| fits && *number > 0.0)?;
        let time = period.start + (number.fract() * DAY as f64).round() as i64;
        Some(if is_instant { Period::second_at(Calendar::default(), time) } else { period })
    };
    Some((numbers.iter().map(period).collect::<Option<_>>()?, !is_instant))
}

fn first_repeat<T: Copy + Ord>(mut all: Vec<T>) -> Option<T> {
    all.sort_unstable();
    all.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0])
}

/// The periods that its `bounds` give, if each has a length.
fn spans(of: &Coordinate, group: &dyn Group, calendar: Calendar) -> Result<Option<Vec<Period>>> {
    let Some(bounds) = of.bounds(group)? else { return Ok(None) };
    let Some(scale) = Scale::of(&bounds)? else { return Ok(None) };
    let Some(ends) = Scale { calendar, ..scale }.instants(&bounds, group)? else { return Ok(None) };
    let span = |&[a, b]: &[i128; 2]| {
        let [start, end] = [a.min(b), a.max(b)].map(|it| it.div_euclid(NANOSECONDS.into()) as i64);
        // Some files end a day at 23:59:59.
        let end = end + i64::from(start % DAY == 0 && (end + 1) % DAY == 0);
        (start < end).then(|| Period::spanning(calendar, [start, end]))
    };
    Ok(ends.as_chunks().0.iter().map(span).collect())
}

impl Scale {
    fn of(coordinate: &Coordinate) -> Result<Option<Self>> {
        let Coordinate { name, variable, .. } = coordinate;
        let calendar = match variable.text("calendar") {
            _ if !coordinate.has_dates() => return Ok(None),
            "none" => return Ok(None),
            "" => Calendar::Standard,
            other => Calendar::named(other).ok_or_else(|| {
                error!(
                    Data,
                    "has the calendar `{other}` in `{name}`, which is not known; name one of CF's, \
                     such as standard, noleap or 360_day"
                )
            })?,
        };
        let units = variable.text("units");
        let unknown = || {
            error!(
                Data,
                "has the units `{units}` in `{name}`, which are not understood; write them like \
                 `days since 1970-01-01`"
            )
        };
        Self::parse(&units.to_lowercase(), calendar).ok_or_else(unknown).map(Some)
    }

    fn parse(units: &str, calendar: Calendar) -> Option<Self> {
        let parts = UNITS.captures(units)?;
        let number = |at| parts.get(at).and_then(|part| part.as_str().parse::<i64>().ok());
        let seconds = |count: i64| Unit::Nanoseconds(count * NANOSECONDS);
        let unit = match parts[1].strip_suffix('s').unwrap_or(&parts[1]) {
            "nanosecond" | "nanosec" | "nsec" | "n" => Unit::Nanoseconds(1),
            "microsecond" | "microsec" | "usec" | "u" => Unit::Nanoseconds(1_000),
            "millisecond" | "millisec" | "msec" => Unit::Nanoseconds(1_000_000),
            "m" if &parts[1] == "ms" => Unit::Nanoseconds(1_000_000),
            "second" | "sec" | "" => seconds(1),
            "minute" | "min" => seconds(60),
            "hour" | "hr" | "h" => seconds(3600),
            "day" | "d" => seconds(DAY),
            "week" => seconds(7 * DAY),
            "common_year" => seconds(365 * DAY),
            "month" | "mon" => Unit::Months(1),
            "year" | "yr" => Unit::Months(12),
            _ => return None,
        };
        let year = number(2)?;
        // These two have no year 0.
        let skips_zero = year < 0 && matches!(calendar, Calendar::Standard | Calendar::Julian);
        let [month, day] = [3, 4].map(|at| number(at).or(number(at + 2)).unwrap_or(1));
        let origin = [year + i64::from(skips_zero), month, day];
        let [hour, minute, second, zone_hour, zone_minute] =
            [7, 8, 9, 12, 13].map(|at| number(at).unwrap_or(0));
        let is_west = parts.get(11).is_some_and(|sign| sign.as_str() == "-");
        let zone = (zone_hour * 60 + zone_minute) * if is_west { -1 } else { 1 };
        let fraction = parts.get(10).and_then(|it| it.as_str().parse().ok()).unwrap_or(0.0f64);
        let time = ((hour * 60 + minute - zone) * 60 + second) * NANOSECONDS;
        let time = time + (fraction * 1e9).round() as i64;
        let exists = calendar.date(calendar.day(origin)) == origin;
        (exists && hour <= 24 && minute < 60 && second <= 60).then_some(Self {
            calendar,
            unit,
            origin,
            time,
        })
    }

    /// The nanoseconds from 1970 to each value. `None` if any is missing, as NumPy's NaT is.
    fn instants(&self, coordinate: &Coordinate, group: &dyn Group) -> Result<Option<Vec<i128>>> {
        let variable = &coordinate.variable;
        let is_packed =
            ["scale_factor", "add_offset"].iter().any(|key| variable.number(key).is_some());
        let start = self.start_of_month(0);
        Ok(match (coordinate.values(group)?, self.unit) {
            (Some(Values::Integers(counts)), Unit::Nanoseconds(unit)) if !is_packed => {
                let fill = variable.numbers("_FillValue").first().map(|fill| fill.to::<i64>());
                let instant = |&count: &i64| {
                    let is_missing = count == i64::MIN || (Some(count) == fill && count != 0);
                    let is_near = (count as f64 * unit as f64).abs() < MAX_SECONDS * 1e9;
                    (is_near && !is_missing).then(|| start + i128::from(count) * i128::from(unit))
                };
                counts.iter().map(instant).collect()
            }
            (values, _) => values.and_then(|it| coordinate.unpacked(it)).and_then(|numbers| {
                let instant = |&count: &f64| self.instant(start, count, numbers.precision);
                numbers.values.iter().map(instant).collect()
            }),
        })
    }

    /// The origin, `months` later.
    fn start_of_month(&self, months: i64) -> i128 {
        let [year, month, day] = self.origin;
        let day = day.min(self.calendar.last_day(year, month + months));
        let seconds = self.calendar.day([year, month + months, day]) * DAY;
        i128::from(seconds) * i128::from(NANOSECONDS) + i128::from(self.time)
    }

    /// The roundest time that could have been stored as `count`, with a relative error.
    fn instant(&self, origin: i128, count: f64, precision: f64) -> Option<i128> {
        let (start, within, unit) = match self.unit {
            Unit::Nanoseconds(unit) if (count * unit as f64).abs() < MAX_SECONDS * 1e9 => {
                (origin + count.trunc() as i128 * i128::from(unit), count.fract(), unit as f64)
            }
            Unit::Months(months) if count.abs() < MAX_SECONDS / 4e7 => {
                let [start, end] =
                    [0, 1].map(|more| self.start_of_month((count.floor() as i64 + more) * months));
                (start, count - count.floor(), (end - start) as f64)
            }
            _ => return None,
        };
        let instant = start + (within * unit).round() as i128;
        // A whole count is exact, however few digits there are to spare.
        let error = if within == 0.0 { 0.0 } else { (count.abs() * unit * precision).max(1e6) };
        let rounded = [3600, 60, 1].into_iter().map(|seconds| {
            let grain = i128::from(seconds * NANOSECONDS);
            (instant + grain / 2).div_euclid(grain) * grain
        });
        rounded.into_iter().find(|round| (round - instant).abs() as f64 <= error).or(Some(instant))
    }
}
