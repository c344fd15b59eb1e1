//! The calendars of the CF conventions. Years are astronomical: the one before 1 is 0.

use serde::{Deserialize, Serialize};

/// The seconds in a day.
pub(crate) const DAY: i64 = 86_400;
/// The first day of the Gregorian calendar, 15 October 1582.
const REFORM: i64 = -141_427;
/// The days before each month of a common year.
const BEFORE_MONTH: [i64; 12] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];

/// A year, and a month and a day that are counted from 1.
pub(crate) type Date = [i64; 3];

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Calendar {
    #[default]
    ProlepticGregorian,
    /// Julian until 4 October 1582, and Gregorian from the next day on.
    Standard,
    Julian,
    NoLeap,
    AllLeap,
    Days360,
}

impl Calendar {
    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name.trim().to_lowercase().as_str() {
            "proleptic_gregorian" => Self::ProlepticGregorian,
            "standard" | "gregorian" | "utc" | "tai" => Self::Standard,
            "julian" => Self::Julian,
            "noleap" | "no_leap" | "365_day" | "365" => Self::NoLeap,
            "all_leap" | "366_day" | "366" => Self::AllLeap,
            "360_day" | "360" => Self::Days360,
            _ => return None,
        })
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::ProlepticGregorian => "proleptic_gregorian",
            Self::Standard => "standard",
            Self::Julian => "julian",
            Self::NoLeap => "noleap",
            Self::AllLeap => "all_leap",
            Self::Days360 => "360_day",
        }
    }

    /// The number of a date, counted from 1970. A month or a day that is too large runs on.
    pub(crate) fn day(self, [year, month, day]: Date) -> i64 {
        let (year, month) = (year + (month - 1).div_euclid(12), (month - 1).rem_euclid(12));
        // The last year whose February is over.
        let past = year - i64::from(month < 2);
        let leap_days = match self {
            Self::Standard => {
                let gregorian = Self::ProlepticGregorian.day([year, month + 1, day]);
                let is_julian = gregorian < REFORM;
                return if is_julian {
                    Self::Julian.day([year, month + 1, day])
                } else {
                    gregorian
                };
            }
            Self::Days360 => return (year - 1970) * 360 + month * 30 + day - 1,
            Self::ProlepticGregorian => {
                past.div_euclid(4) - past.div_euclid(100) + past.div_euclid(400) - 477
            }
            Self::Julian => past.div_euclid(4) - 479,
            Self::NoLeap => 0,
            Self::AllLeap => past - 1969,
        };
        (year - 1970) * 365 + leap_days + BEFORE_MONTH[month as usize] + day - 1
    }

    /// The inverse of `day`.
    pub(crate) fn date(self, day: i64) -> Date {
        let days_in_400_years = match self {
            Self::Standard if day < REFORM => return Self::Julian.date(day),
            Self::Standard => return Self::ProlepticGregorian.date(day),
            Self::ProlepticGregorian => 146_097,
            Self::Julian => 146_100,
            Self::NoLeap => 146_000,
            Self::AllLeap => 146_400,
            Self::Days360 => 144_000,
        };
        // Months from January 1970, of which the mean length gives one or two too many.
        let mut months = (day * 4800).div_euclid(days_in_400_years) + 1;
        loop {
            let first = self.day([1970, months + 1, 1]);
            if first <= day {
                return [1970 + months.div_euclid(12), months.rem_euclid(12) + 1, day - first + 1];
            }
            months -= 1;
        }
    }

    /// The number that the last day of a month has in it.
    pub(crate) fn last_day(self, year: i64, month: i64) -> i64 {
        self.date(self.day([year, month + 1, 1]) - 1)[2]
    }
}
