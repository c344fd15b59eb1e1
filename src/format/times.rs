//! The times that a file's coordinates give, and the periods that they stand for.

use std::sync::Arc;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::steps::MAX_STEPS;
use crate::parse::calendar::{Calendar, DAY};
use crate::parse::period::Period;

/// One for each step, or one for an array without steps. They differ, in any order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Times {
    pub calendar: Calendar,
    /// In the seconds that [`Calendar::day`] gives.
    #[serde(with = "Runs")]
    pub instants: Arc<[i64]>,
    /// The period of each, or none if the file does not say.
    #[serde(with = "Runs")]
    pub bounds: Arc<[Period]>,
}

/// Gives the year, the month, the day or the second that holds an instant.
type PeriodAt = fn(Calendar, i64) -> Period;

/// What the instants of a series stand for, in each of its calendars.
pub(crate) struct Cadence(Vec<(Calendar, PeriodAt)>);

impl Times {
    pub(super) fn fits(&self, count: usize) -> bool {
        let is_near = |instant: &i64| instant.unsigned_abs() < 1 << 52;
        self.instants.len() == count
            && [0, count].contains(&self.bounds.len())
            && self.instants.iter().all(is_near)
    }
}

impl Cadence {
    /// All files are judged together, as midnight alone could be an hour, a day or a month.
    pub(crate) fn of<'a>(series: impl IntoIterator<Item = &'a Times>) -> Self {
        let mut calendars: Vec<(Calendar, Vec<i64>)> = Vec::new();
        for times in series.into_iter().filter(|times| times.bounds.is_empty()) {
            match calendars.iter_mut().find(|(calendar, _)| *calendar == times.calendar) {
                Some((_, all)) => all.extend(&*times.instants),
                None => calendars.push((times.calendar, times.instants.to_vec())),
            }
        }
        let judged = |(calendar, all)| (calendar, kind_of_period(calendar, all));
        Self(calendars.into_iter().map(judged).collect())
    }

    pub(crate) fn period(&self, times: &Times, step: u32) -> Period {
        times.bounds.get(step as usize).copied().unwrap_or_else(|| {
            let known = self.0.iter().find(|(calendar, _)| *calendar == times.calendar);
            let period_at = known.map_or(Period::second_at as PeriodAt, |known| known.1);
            period_at(times.calendar, times.instants[step as usize])
        })
    }
}

/// Whether times without bounds stand for years, months, days or seconds.
fn kind_of_period(calendar: Calendar, mut times: Vec<i64>) -> PeriodAt {
    times.sort_unstable();
    times.dedup();
    let of_day = times.first().map_or(0, |time| time.rem_euclid(DAY));
    let steps_by_days = times.iter().all(|time| time.rem_euclid(DAY) == of_day);
    let otherwise = match steps_by_days && (times.len() > 1 || of_day == 0) {
        true => Period::day_at,
        false => Period::second_at,
    };
    let are_apart = times.windows(2).all(|pair| pair[1] - pair[0] >= 17 * DAY);
    if times.len() < 2 || !are_apart {
        return otherwise;
    }
    let dates = Vec::from_iter(times.iter().map(|time| calendar.date(time.div_euclid(DAY))));
    let months = Vec::from_iter(dates.iter().map(|[year, month, _]| year * 12 + month));
    // There may be gaps, as between the winters of several years.
    let follow = |by: i64| {
        let gaps = || months.windows(2).map(|pair| pair[1] - pair[0]);
        gaps().all(|gap| gap >= by) && 2 * gaps().filter(|&gap| gap == by).count() >= gaps().len()
    };
    let all_in = |month: i64| dates.iter().all(|date| date[1] == month);
    // A scene is taken at no round time.
    let are_round = times.iter().all(|time| time % 1800 == 0);
    let are_first = are_round && dates.iter().all(|date| date[2] == 1);
    let are_middle = are_round && dates.iter().all(|date| (14..=17).contains(&date[2]));
    let are_last = (are_round || (steps_by_days && of_day == DAY - 1))
        && dates.iter().all(|&[year, month, day]| day == calendar.last_day(year, month));
    if follow(12) && ((are_first && all_in(1)) || (are_last && all_in(12))) {
        Period::year_at
    } else if follow(1) && (are_first || are_middle || are_last) {
        Period::month_at
    } else {
        otherwise
    }
}

/// Saves evenly spaced times as the first, the seconds from one to the next, and their number.
struct Runs;

trait Time: Copy + PartialEq + Serialize + for<'de> Deserialize<'de> {
    fn start(self) -> i64;
    fn later(self, seconds: i64) -> Option<Self>;
}

impl Time for i64 {
    fn start(self) -> i64 {
        self
    }

    fn later(self, seconds: i64) -> Option<Self> {
        self.checked_add(seconds)
    }
}

impl Time for Period {
    fn start(self) -> i64 {
        self.start
    }

    fn later(self, seconds: i64) -> Option<Self> {
        self.shifted(seconds)
    }
}

impl Runs {
    fn serialize<T: Time, S: Serializer>(mut times: &[T], out: S) -> Result<S::Ok, S::Error> {
        let mut runs = Vec::new();
        while let Some(&first) = times.first() {
            let stride = times.get(1).map_or(0, |next| next.start().saturating_sub(first.start()));
            let goes_on = |pair: &&[T]| pair[0].later(stride) == Some(pair[1]);
            let count = 1 + times.windows(2).take_while(goes_on).count();
            runs.push((first, stride, count as u32));
            times = &times[count..];
        }
        runs.serialize(out)
    }

    fn deserialize<'de, T: Time, D: Deserializer<'de>>(input: D) -> Result<Arc<[T]>, D::Error> {
        let runs = Vec::<(T, i64, u32)>::deserialize(input)?;
        if runs.iter().map(|run| u64::from(run.2)).sum::<u64>() > MAX_STEPS {
            return Err(D::Error::custom("too many steps"));
        }
        let times = |(first, stride, count): (T, i64, u32)| {
            std::iter::successors(Some(first), move |time| time.later(stride)).take(count as usize)
        };
        Ok(runs.into_iter().flat_map(times).collect())
    }
}
