//! The windows of a grid, numbered in reading order.

use std::ops::Range;

use super::duty::{duty, duty_of, group_of, groups};
use super::runs::{Run, lay_out, reached};
use super::{Filter, Place, padding};
use crate::dataset::{Dataset, SampleShape};
use crate::error::Result;
use crate::geometry::{Index, Region, X, Y, Z};
use crate::read::with_readers;
use crate::runtime::parallel_map;

pub(crate) struct Tiling {
    /// Group by group, in reading order.
    runs: Vec<Run>,
    step: i64,
    pub unreached: u64,
    pub pixels: u64,
    /// The pixels of all windows that are padding, or an earlier window's.
    pub uncounted: u64,
    pub has_padding: bool,
}

impl Tiling {
    pub(super) fn new(dataset: &Dataset, shape: &SampleShape, stride: Index) -> Result<Self> {
        let groups = groups(dataset, shape);
        let stride = stride.map(|step| step.max(1));
        let runs = parallel_map("placing windows", groups.len(), |group| {
            lay_out(dataset, shape, groups[group].clone(), stride)
        })?;
        // The first scene's list grows, as a copy of it could double the memory.
        let runs = runs.into_iter().reduce(|mut all, more| {
            all.extend(more);
            all
        });
        Ok(Self::of_runs(runs.unwrap_or_default(), stride[X]))
    }

    fn of_runs(mut runs: Vec<Run>, step: i64) -> Self {
        let mut before = 0;
        runs.iter_mut()
            .for_each(|run| (run.before, before) = (before, before + u64::from(run.count)));
        let has_padding = runs.iter().any(|run| run.is_padded);
        Self { runs, step, unreached: 0, pixels: 0, uncounted: 0, has_padding }
    }

    pub(crate) fn len(&self) -> u64 {
        self.runs.last().map_or(0, |run| run.before + u64::from(run.count))
    }

    fn run_of(&self, number: u64) -> usize {
        self.runs.partition_point(|run| run.before <= number) - 1
    }

    pub(crate) fn place(&self, number: u64) -> Place {
        let run = &self.runs[self.run_of(number)];
        Place {
            placement: run.placement as usize,
            position: run.at(number - run.before, self.step),
        }
    }

    /// The pixels of a window's anchor that are not padding, or `None` if it has no padding.
    pub(crate) fn ground(
        &self,
        dataset: &Dataset,
        shape: &SampleShape,
        number: u64,
    ) -> Result<Option<Region>> {
        let is_padded = self.has_padding && self.runs[self.run_of(number)].is_padded;
        is_padded.then(|| padding::ground(dataset, shape, self.place(number))).transpose()
    }

    /// The inverse of [`place`](Self::place).
    pub(crate) fn number(
        &self,
        dataset: &Dataset,
        shape: &SampleShape,
        Place { placement, position }: Place,
    ) -> Option<u64> {
        let runs = &self.runs[self.runs_of(&group_of(dataset, shape, placement))];
        let earlier = runs[..runs.partition_point(|run| run.first <= position)].iter().rev();
        earlier.take_while(|run| run.first[..X] == position[..X]).find_map(|run| {
            let steps = ((position[X] - run.first[X]) / self.step) as u64;
            let is_here = run.placement as usize == placement
                && steps < run.count.into()
                && run.at(steps, self.step) == position;
            is_here.then_some(run.before + steps)
        })
    }

    /// The numbers of the windows on a scene's placements.
    pub(crate) fn numbers(&self, placements: &Range<usize>) -> Range<u64> {
        let runs = self.runs_of(placements);
        let before = |run: usize| self.runs.get(run).map_or(self.len(), |run| run.before);
        before(runs.start)..before(runs.end)
    }

    pub(super) fn of_placements(&self, keep: impl Fn(usize) -> bool) -> Self {
        Self::of_runs(
            self.runs.iter().copied().filter(|run| keep(run.placement as usize)).collect(),
            self.step,
        )
    }

    pub(super) fn filtered(
        &self,
        dataset: &Dataset,
        shape: &SampleShape,
        filter: &Filter,
    ) -> Result<Self> {
        let kept = with_readers(
            dataset,
            "placing windows",
            self.runs.len(),
            (&filter.measure.shapes(dataset)?, 0),
            |reader, run| {
                let run = self.runs[run];
                let mut kept = Vec::<Run>::new();
                for position in (0..run.count).map(|step| run.at(step.into(), self.step)) {
                    let place = Place { placement: run.placement as usize, position };
                    let ground = run
                        .is_padded
                        .then(|| padding::ground(dataset, shape, place))
                        .transpose()?;
                    if filter.passes(dataset, shape, reader, place, ground.as_ref())? {
                        match kept
                            .last_mut()
                            .filter(|last| last.at(last.count.into(), self.step) == position)
                        {
                            Some(last) => last.count += 1,
                            None => kept.push(Run { count: 1, first: position, ..run }),
                        }
                    }
                }
                Ok(kept)
            },
        )?;
        Ok(Self::of_runs(kept.concat(), self.step))
    }

    fn runs_of(&self, group: &Range<usize>) -> Range<usize> {
        // Groups come in the order of their placements, whatever the order inside each.
        let bound = |placement: usize| {
            self.runs.partition_point(|run| (run.placement as usize) < placement)
        };
        bound(group.start)..bound(group.end)
    }

    /// Counts the pixels that there are, those that no window reaches, and those that windows add.
    pub(super) fn measure(&mut self, dataset: &Dataset, shape: &SampleShape) -> Result<()> {
        let groups = groups(dataset, shape);
        let counts = parallel_map("placing windows", groups.len(), |group| {
            let (group, duty) = (&groups[group], duty_of(dataset, shape, groups[group].clone())?);
            let anchor = dataset.sample_windows(&dataset.placements()[group.start], shape)?.anchor;
            let reached = reached(&self.runs[self.runs_of(group)], self.step, &anchor, &duty);
            let numbers = self.numbers(group);
            let shown = (numbers.end - numbers.start).saturating_mul(anchor.volume() as u64);
            Ok([duty.volume() - reached, duty.volume(), shown.saturating_sub(reached)])
        })?;
        [self.unreached, self.pixels, self.uncounted] = [0, 1, 2]
            .map(|kind| counts.iter().map(|count| count[kind]).fold(0, u64::saturating_add));
        Ok(())
    }

    /// The pixels of a window that belong to the part, and that no earlier window has.
    pub(super) fn counted(
        &self,
        dataset: &Dataset,
        shape: &SampleShape,
        number: u64,
    ) -> Result<Region> {
        let (Place { placement, position }, own) = (self.place(number), self.run_of(number));
        let group = group_of(dataset, shape, placement);
        let relative = dataset.sample_windows(&dataset.placements()[placement], shape)?.anchor;
        let anchor = relative.shifted(position);
        let near = dataset
            .placements_near(&dataset.scene(&dataset.placements()[placement]).grid, &anchor)?;
        let duties = near
            .iter()
            .filter(|(placement, _)| group.contains(placement))
            .map(|(placement, _)| duty(dataset, shape, *placement, &anchor));
        let duty = Region::union_of(duties.collect::<Result<Vec<_>>>()?);

        let reach = anchor.origins_meeting(&relative);
        let mut earlier = Vec::new();
        let runs = &self.runs[self.runs_of(&group).start..=own];
        let first =
            runs.partition_point(|run| run.first < [reach.start[Z], reach.start[Y], i64::MIN]);
        for run in runs[first..].iter().filter(|run| reach.range(Y).contains(&run.first[Y])) {
            let steps = [reach.start[X], reach.end[X]]
                .map(|x| ((x - run.first[X]).max(0) as u64).div_ceil(self.step as u64));
            let end = steps[1].min(run.count.into()).min(number - run.before);
            earlier.extend(
                (steps[0]..end).map(|step| Region::from(relative.shifted(run.at(step, self.step)))),
            );
        }
        Ok(duty.without(&Region::union_of(earlier)))
    }
}
