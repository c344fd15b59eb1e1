//! The dates that the stacks of a sample can show together.

use std::cmp::Reverse;
use std::ops::Range;

use super::series::Series;
use super::{SampleWindows, View};
use crate::dataset::index::{Asset, Choice, Dataset, OpenLayer, StackGroup};
use crate::error::{Result, bail};
use crate::geometry::{Index, Region, Window};
use crate::parse::period::Period;

/// The steps among which a group of layers chooses: dates or periods, in order of time or else of
/// preference.
pub(crate) struct Stack<'a> {
    pub view: View<'a>,
    pub group: &'a StackGroup,
    series: Vec<Series<'a>>,
    /// That of each step, before any `time_offset`.
    times: Vec<Period>,
    /// For each step, the dates of each series that go with it.
    dates: Vec<Range<usize>>,
}

impl<'a> Stack<'a> {
    /// `windows` gives a layer's window, and the part of it whose cover matters.
    fn new(
        view: View<'a>,
        group: &'a StackGroup,
        windows: impl Fn(usize) -> [Window; 2],
    ) -> Result<Self> {
        let series = |&layer: &usize| {
            let [window, within] = windows(layer);
            Series::new(view, layer, &window, &within)
        };
        let series = group.layers.iter().map(series).collect::<Result<_>>()?;
        let mut stack = Self { view, group, series, times: Vec::new(), dates: Vec::new() };
        let (first, options) = (&stack.series[0], &stack.layer(0).options);
        (stack.times, stack.dates) = match &group.choice {
            Choice::Composite => {
                (vec![view.time.unwrap_or(Period::ALWAYS)], Vec::from_iter(Some(0..first.len())))
            }
            Choice::Nearest => {
                let wanted = view.wanted(first.layer).unwrap_or(Period::ALWAYS);
                let mut dates = Vec::from_iter(0..first.len());
                dates.sort_by_key(|&date| first.time(date).remoteness(&wanted));
                dates.into_iter().map(|date| (first.time(date), date..date + 1)).unzip()
            }
            Choice::Dates(_) | Choice::All(_) => stack.common_dates(),
            Choice::Periods(periods, span, _) => {
                let mut numbers = span.clone();
                if let Some(time) = view.time.map(|time| time.widened(options.within)) {
                    let all = [span.start, span.end - 1].map(|number| periods.get(number));
                    let [start, end] = [time.start.max(all[0].start), time.end.min(all[1].end)];
                    numbers = if start < end {
                        periods.number(start)..periods.number(end - 1) + 1
                    } else {
                        0..0
                    };
                }
                let times = numbers.map(|number| periods.get(number));
                let times = Vec::from_iter(times.filter(|time| view.dataset.meets_time(time)));
                let dates = |time| {
                    (0..stack.series.len())
                        .map(|place| stack.dates_at(place, time))
                        .collect::<Vec<_>>()
                };
                let dates = times.iter().flat_map(dates).collect();
                (times, dates)
            }
        };
        Ok(stack)
    }

    /// All that any window on the view's placement could choose among.
    pub(super) fn of_placement(view: View<'a>, group: &'a StackGroup) -> Result<Self> {
        // Files that only touch it give no window a whole date.
        let ground = view.placement.ground;
        let inner = ground.grown(ground.shape().map(|side| -i64::from(side > 2)));
        Self::new(view, group, |_| [inner, Window::default()])
    }

    fn layer(&self, place: usize) -> &'a OpenLayer {
        &self.view.dataset.layers()[self.group.layers[place]]
    }

    fn dates_at(&self, place: usize, step: &Period) -> Range<usize> {
        let options = &self.layer(place).options;
        let within = options.within.filter(|_| options.period.is_none());
        self.series[place].during(&step.moved(options.time_offset).widened(within))
    }

    /// The dates of the first layer that all required layers have.
    fn common_dates(&self) -> (Vec<Period>, Vec<Range<usize>>) {
        let (first, count) = (&self.series[0], self.series.len());
        let back = self.layer(0).options.time_offset.map(|offset| offset.times(-1));
        let (mut times, mut dates) =
            (Vec::with_capacity(first.len()), Vec::with_capacity(first.len() * count));
        for date in 0..first.len() {
            let (start, time) = (dates.len(), first.time(date).moved(back));
            dates.push(date..date + 1);
            dates.extend((1..count).map(|place| {
                let all = self.dates_at(place, &time);
                let is_exact = self.layer(place).options.within.is_none();
                if is_exact { all.start.max(all.end.saturating_sub(1))..all.end } else { all }
            }));
            match self
                .series
                .iter()
                .zip(&dates[start..])
                .any(|(it, own)| it.is_required && own.is_empty())
            {
                true => dates.truncate(start),
                false => times.push(time),
            }
        }
        (times, dates)
    }

    /// The number of steps.
    pub(crate) fn len(&self) -> usize {
        self.times.len()
    }

    /// The same, and the most dates that each layer has in one step.
    pub(super) fn most_dates(&self) -> (usize, Vec<usize>) {
        let most = |place: usize| (0..self.len()).map(|step| self.step(step)[place].len()).max();
        (self.len(), (0..self.series.len()).map(|place| most(place).unwrap_or(0)).collect())
    }

    fn step(&self, step: usize) -> &[Range<usize>] {
        &self.dates[step * self.series.len()..][..self.series.len()]
    }

    /// Each layer with its files of a step.
    pub(crate) fn on(&self, step: usize) -> impl Iterator<Item = (usize, &[&'a Asset])> {
        self.series.iter().zip(self.step(step)).map(|(it, dates)| (it.layer, it.assets(dates)))
    }

    /// The time that a step stands for in one of the layers, and the files of each of its dates.
    pub(crate) fn dates_of(
        &self,
        step: usize,
        place: usize,
    ) -> (Option<Period>, impl Iterator<Item = &[&'a Asset]>) {
        let (series, dates, layer) =
            (&self.series[place], self.step(step)[place].clone(), self.layer(place));
        let time = match layer.options.period {
            Some(_) => Some(self.times[step].moved(layer.options.time_offset)),
            None => dates.clone().next().map(|date| series.time(date)),
        };
        (time, dates.map(|date| series.assets(&(date..date + 1))))
    }

    /// The steps that a sample must have one by one. Periods and composites need none.
    pub(crate) fn needed(&self) -> usize {
        match self.group.choice {
            _ if !self.series.iter().any(|series| series.is_required) => 0,
            Choice::Dates(count) | Choice::All(count) => count,
            Choice::Nearest => 1,
            Choice::Periods(..) | Choice::Composite => 0,
        }
    }

    /// The first steps of the runs of `count` periods in a row. Those in which every required
    /// layer has a date are preferred.
    pub(crate) fn runs(&self, count: usize) -> Vec<usize> {
        let is_whole = |first: &usize| {
            self.times[*first..][..count].windows(2).all(|pair| pair[0].end == pair[1].start)
        };
        let all = Vec::from_iter((0..(self.len() + 1).saturating_sub(count)).filter(is_whole));
        let has_dates = |first: &usize| {
            let mut required = (0..self.series.len()).filter(|&it| self.series[it].is_required);
            required.all(|place| (*first..first + count).any(|it| !self.step(it)[place].is_empty()))
        };
        let good = Vec::from_iter(all.iter().copied().filter(has_dates));
        if good.is_empty() { all } else { good }
    }

    /// The positions in `within` at which a group has enough dates. `required` is what of each
    /// layer's window must have data.
    pub(super) fn positions(
        view: View<'a>,
        group: &'a StackGroup,
        required: &[Window],
        within: &Window,
    ) -> Result<Region> {
        let all = Region::from(*within);
        if group.layers.iter().all(|&layer| view.is_optional(layer)) {
            return Ok(all);
        }
        let mut stack = Self::new(view, group, |layer| [within.swept(&required[layer]); 2])?;
        for series in &mut stack.series {
            // The dates of a composite fill each other's gaps.
            if view.dataset.layers()[series.layer].composite().is_some() {
                series.covers = vec![Region::union_of(std::mem::take(&mut series.covers))];
            }
            let window = &required[series.layer];
            series.covers.iter_mut().for_each(|cover| *cover = cover.origins_holding(window));
        }
        let in_all = |covers: &dyn Fn(usize) -> Range<usize>| {
            let required = stack.series.iter().enumerate().filter(|it| it.1.is_required);
            required.fold(all.clone(), |all, (place, series)| match &series.covers[covers(place)] {
                [only] => all.intersection(only),
                several => all.intersection(&Region::union_of(several.iter().cloned())),
            })
        };
        if stack.needed() == 0 {
            let count = if let Choice::Periods(.., Some(count)) = group.choice { count } else { 1 };
            let has_steps = !stack.runs(count).is_empty();
            return Ok(if has_steps {
                in_all(&|it| 0..stack.series[it].covers.len())
            } else {
                Region::default()
            });
        }
        let covers =
            |step: usize, place: usize| stack.series[place].covers_of(&stack.step(step)[place]);
        let steps = Vec::from_iter(0..stack.len());
        let runs = steps
            .chunk_by(|&a, &b| (0..stack.series.len()).all(|it| covers(a, it) == covers(b, it)));
        Ok(in_at_least(
            stack.needed(),
            runs.map(|run| (in_all(&|it| covers(run[0], it)), run.len())),
        ))
    }

    /// Keeps of each step the date that suits each layer best, and of the steps those that cover
    /// the window best. A stack of all dates keeps at most `most`.
    fn narrowed(mut self, most: usize) -> Result<Self> {
        let each = |series: &Series| Vec::from_iter(series.covers.iter().map(Region::volume));
        let volumes = Vec::from_iter(self.series.iter().map(each));
        let count = self.series.len();
        let volume = |series: &Series, place: usize, date: usize| {
            volumes[place][series.covers_of(&(date..date + 1)).start]
        };
        for place in (0..count).filter(|&place| {
            self.view.dataset.layers()[self.group.layers[place]].composite().is_none()
        }) {
            let (series, offset) = (&self.series[place], self.layer(place).options.time_offset);
            for (dates, time) in self.dates.iter_mut().skip(place).step_by(count).zip(&self.times) {
                let rank = |&date: &usize| {
                    let nearness = (dates.len() > 1)
                        .then(|| series.time(date).remoteness(&time.moved(offset)));
                    (Reverse(volume(series, place, date)), nearness)
                };
                let best =
                    dates.clone().min_by_key(rank).filter(|&date| volume(series, place, date) > 0);
                *dates = best.map_or(0..0, |date| date..date + 1);
            }
        }
        let wanted = match self.group.choice {
            Choice::Periods(..) | Choice::Composite => return Ok(self),
            Choice::Dates(count) => count,
            Choice::All(_) => most,
            Choice::Nearest => 1,
        };
        let covered = |step: usize| {
            let counted = (0..count).filter(|&place| place == 0 || self.series[place].is_required);
            let dates =
                counted.flat_map(|place| self.step(step)[place].clone().map(move |it| (place, it)));
            dates.map(|(place, date)| volume(&self.series[place], place, date)).sum::<u64>()
        };
        let covered = Vec::from_iter((0..self.len()).map(covered));
        if covered.len() < self.needed() {
            let file = self.view.dataset.asset(self.view.placement).address();
            bail!(Data, "{file}: has fewer than {} dates there; lower `dates`", self.needed());
        }
        // Borders in another CRS can differ by a pixel from when the position was chosen.
        let least = match covered.len().checked_sub(wanted) {
            Some(rank) => *covered.clone().select_nth_unstable(rank).1,
            None => 0,
        };
        let is_fixed = self.needed() == wanted && !matches!(self.group.choice, Choice::All(_));
        let least = if is_fixed { least } else { least.max(1) };
        if covered.iter().any(|&own| own < least) {
            let kept = Vec::from_iter((0..self.len()).filter(|&step| covered[step] >= least));
            self.dates = kept.iter().flat_map(|&step| self.step(step)).cloned().collect();
            self.times = kept.iter().map(|&step| self.times[step]).collect();
        }
        Ok(self)
    }
}

impl Dataset {
    /// What a group can read at a position: one stack, or one for each of its layer's `steps`.
    pub(crate) fn stacks_at<'a>(
        &'a self,
        (windows, position): (&'a SampleWindows, Index),
        group: &'a StackGroup,
        most: usize,
    ) -> impl Iterator<Item = Result<Stack<'a>>> {
        windows.view(self).steps(group.layers[0]).into_iter().map(move |view| {
            let own = |layer: usize| {
                [windows.layers[layer], windows.required[layer]].map(|it| it.shifted(position))
            };
            Stack::new(view, group, own)?.narrowed(most)
        })
    }
}

/// The pixels that are in `count` or more of the regions, each of which counts several times.
fn in_at_least(count: usize, regions: impl Iterator<Item = (Region, usize)>) -> Region {
    // Each pixel has a counter, and each of its bits is a region. It starts `count` short of
    // overflowing, so that the pixels wanted are those that overflow.
    let width = count.next_power_of_two().ilog2() as usize;
    let regions = Vec::from_iter(regions);
    let all = Region::union_of(regions.iter().map(|(region, _)| region.clone()));
    let start = (all, (1 << width) - count);
    let mut bits = vec![Region::default(); width];
    let mut enough = Region::default();
    for (region, times) in [start].into_iter().chain(regions) {
        let times = times.min(1 << width);
        for place in (0..=width).filter(|place| times >> place & 1 == 1) {
            let mut carry = region.without(&enough);
            for bit in &mut bits[place..] {
                if carry.is_empty() {
                    break;
                }
                let both = bit.intersection(&carry);
                (*bit, carry) = (bit.union(&carry).without(&both), both);
            }
            enough = enough.union(&carry);
        }
    }
    enough
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::{Purpose, Random};

    #[test]
    fn overlaps_are_counted_as_by_brute_force() {
        let mut random = Random::new(Purpose::Sample, 2, 0, 0);
        for count in 1..40 {
            let mut run = |_| {
                let [x, len, times] = [20, 20, 6].map(|range| random.below(range) as i64 + 1);
                (Window::new([0, 0, x], [1, 1, len]), times as usize)
            };
            let runs = Vec::from_iter((0..12).map(&mut run));
            let pixels = (0..50).map(|x| Window::new([0, 0, x], [1; 3]));
            let is_in_enough = |pixel: &Window| {
                runs.iter().filter(|it| it.0.contains(pixel)).map(|it| it.1).sum::<usize>() >= count
            };
            let expected = Region::union_of(pixels.filter(is_in_enough).map(Region::from));
            let regions = runs.iter().map(|&(window, times)| (window.into(), times));
            assert_eq!(in_at_least(count, regions), expected);
        }
    }
}
