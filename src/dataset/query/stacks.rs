//! The dates that the stacks of a sample can show together.

use std::ops::Range;

use super::{SampleWindows, View};
use crate::dataset::index::{Asset, Dataset};
use crate::error::{Result, bail};
use crate::geometry::{Index, Region, Window};

/// The dates of one layer that a window may show.
struct Series<'a> {
    layer: usize,
    /// By date, and from the top of each date's mosaic down.
    assets: Vec<&'a Asset>,
    /// The assets of each date, and which of `covers` is theirs.
    dates: Vec<(Range<usize>, usize)>,
    covers: Vec<Region>,
}

impl<'a> Series<'a> {
    /// With what each date covers of `within`.
    fn new(view: View<'a>, layer: usize, window: &Window, within: &Window) -> Result<Self> {
        let mut assets = view.assets(layer, window)?;
        assets.sort_by_key(|asset| asset.time);
        let (mut dates, mut covers) = (Vec::new(), Vec::new());
        let (mut start, mut before) = (0, &assets[..0]);
        for same in assets.chunk_by(|a, b| a.time == b.time) {
            let is_alike = |(a, b): (&&Asset, &&Asset)| {
                a.has_pixels_of(b) && !view.is_own(a) && !view.is_own(b)
            };
            if same.len() != before.len() || !same.iter().zip(before).all(is_alike) {
                covers.push(view.cover(same, within)?);
            }
            dates.push((start..start + same.len(), covers.len() - 1));
            (start, before) = (start + same.len(), same);
        }
        Ok(Self { layer, assets, dates, covers })
    }

    /// The last of its dates that goes with an asset's.
    fn date_of(&self, other: &Asset) -> Option<usize> {
        let time = |date: &(Range<usize>, usize)| self.assets[date.0.start].time;
        let wanted = other.time?;
        let later =
            self.dates.partition_point(|it| time(it).is_some_and(|it| it.start < wanted.end));
        later
            .checked_sub(1)
            .filter(|&date| time(&self.dates[date]).is_some_and(|it| it.overlaps(&wanted)))
    }
}

/// The layers that share their dates, with the dates that all of them have.
pub(crate) struct Stack<'a> {
    series: Vec<Series<'a>>,
    /// For each common date, its number in each series.
    dates: Vec<usize>,
}

impl<'a> Stack<'a> {
    fn new(series: Vec<Series<'a>>) -> Self {
        let (first, others) = (&series[0], &series[1..]);
        let mut dates = Vec::with_capacity(first.dates.len() * series.len());
        for (date, (assets, _)) in first.dates.iter().enumerate() {
            let (start, asset) = (dates.len(), first.assets[assets.start]);
            dates.push(date);
            dates.extend(others.iter().filter_map(|other| other.date_of(asset)));
            if dates.len() - start < series.len() {
                dates.truncate(start);
            }
        }
        Self { series, dates }
    }

    /// The number of dates.
    pub(crate) fn len(&self) -> usize {
        self.dates.len() / self.series.len()
    }

    /// Each layer with its files of a date.
    pub(crate) fn on(&self, date: usize) -> impl Iterator<Item = (usize, &[&'a Asset])> {
        let own = self.series.iter().zip(&self.dates[date * self.series.len()..]);
        own.map(|(it, &date)| (it.layer, &it.assets[it.dates[date].0.clone()]))
    }

    /// Which cover each series has on a date.
    fn covers(&self, date: usize) -> impl Iterator<Item = usize> {
        let own = self.series.iter().zip(&self.dates[date * self.series.len()..]);
        own.map(|(series, &date)| series.dates[date].1)
    }
}

impl Dataset {
    /// The dates that a sample reads for layers that share them.
    pub(crate) fn stack_depth(&self, layers: &[usize]) -> usize {
        layers.iter().filter_map(|&layer| self.layers()[layer].dates.read).max().unwrap_or(1)
    }

    /// The positions in `within` at which such layers have enough dates in common.
    pub(super) fn stack_positions(
        &self,
        windows: &SampleWindows,
        layers: &[usize],
        within: &Window,
    ) -> Result<Region> {
        let series = |&layer: &usize| {
            let required = &windows.required[layer];
            let needed = within.swept(required);
            let mut series = Series::new(windows.view(self), layer, &needed, &needed)?;
            series.covers.iter_mut().for_each(|cover| *cover = cover.origins_holding(required));
            Ok(series)
        };
        let stack = Stack::new(layers.iter().map(series).collect::<Result<_>>()?);
        let dates = Vec::from_iter(0..stack.len());
        let runs = dates.chunk_by(|&a, &b| stack.covers(a).eq(stack.covers(b))).map(|run| {
            let covers = stack.series.iter().zip(stack.covers(run[0]));
            let all = Region::from(*within);
            (covers.fold(all, |all, (it, cover)| all.intersection(&it.covers[cover])), run.len())
        });
        Ok(in_at_least(self.stack_depth(layers), runs))
    }

    /// The dates that such layers can read at a position, in order of time.
    pub(crate) fn stack_at<'a>(
        &'a self,
        windows: &'a SampleWindows,
        layers: &[usize],
        position: Index,
    ) -> Result<Stack<'a>> {
        let series = |&layer: &usize| {
            let (view, window) = windows.layer(self, layer, position);
            Series::new(view, layer, &window, &windows.required[layer].shifted(position))
        };
        let mut stack = Stack::new(layers.iter().map(series).collect::<Result<_>>()?);
        let each = |series: &Series| Vec::from_iter(series.covers.iter().map(Region::volume));
        let volumes = Vec::from_iter(stack.series.iter().map(each));
        let covered = |date| stack.covers(date).zip(&volumes).map(|(it, all)| all[it]).sum::<u64>();
        let covered = Vec::from_iter((0..stack.len()).map(covered));
        let count = self.stack_depth(layers);
        let Some(rank) = covered.len().checked_sub(count) else {
            let file = self.asset(&windows.placement).address();
            bail!(Data, "{file}: has fewer than {count} dates there; lower `dates`");
        };
        // Borders in another CRS can differ by a pixel from when the position was chosen.
        let least = *covered.clone().select_nth_unstable(rank).1;
        let dates = stack.dates.chunks(layers.len()).zip(covered).filter(|it| it.1 >= least);
        stack.dates = dates.flat_map(|it| it.0).copied().collect();
        Ok(stack)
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
