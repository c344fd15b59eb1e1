//! The windows of a grid, numbered in reading order.

use std::ops::Range;

use super::Lattice;
use super::runs::{Run, lay_out, reached};
use crate::error::Result;
use crate::geometry::{Index, Region, Window, X, Y, Z};
use crate::read::{Reader, with_readers};
use crate::runtime::{Purpose, Random, parallel_map, permute};
use crate::sampler::filter::Filter;
use crate::sampler::{Draw, Position, SampleSpace, WindowSource};

pub(crate) struct Tiling {
    space: SampleSpace,
    /// Group by group, in reading order.
    runs: Vec<Run>,
    pub stride: Index,
    /// What its windows have passed.
    filter: Option<Filter>,
    pub(super) shuffle: bool,
    pub unreached: u64,
    pub pixels: u64,
    /// The pixels of all windows that are padding, or an earlier window's.
    pub uncounted: u64,
    pub has_padding: bool,
}

impl WindowSource for Tiling {
    fn count(&self) -> u64 {
        self.runs.last().map_or(0, |run| run.before + u64::from(run.count))
    }

    fn position(&self, draw: &mut Draw) -> Result<Position> {
        Ok(self.get(self.number_at(draw.seed, draw.epoch, draw.index)))
    }

    fn is_fixed(&self) -> bool {
        !self.shuffle
    }

    fn warnings(&self) -> Vec<String> {
        let Self { unreached, pixels, .. } = *self;
        let share = unreached as f64 / pixels as f64 * 100.0;
        let title = self.space.dataset.title();
        let warning = format!(
            "no window reaches {unreached} of the {pixels} pixels ({share:.2}%) of {title}"
        );
        Vec::from_iter((unreached > 0).then_some(warning))
    }
}

impl Tiling {
    /// `lattice` says where the windows of a scene may start.
    pub(super) fn new(
        space: &SampleSpace,
        stride: Index,
        lattice: impl Fn(usize) -> Lattice + Sync,
    ) -> Result<Self> {
        let groups = space.groups();
        let stride = stride.map(|step| step.max(1));
        let runs = parallel_map("placing windows", groups.len(), |group| {
            let scene = space.placement(groups[group].start).scene as usize;
            lay_out(space, groups[group].clone(), stride, lattice(scene))
        })?;
        // The first scene's list grows, as a copy of it could double the memory.
        let runs = runs.into_iter().reduce(|mut all, more| {
            all.extend(more);
            all
        });
        Ok(Self::of_runs(space, runs.unwrap_or_default(), stride))
    }

    fn of_runs(space: &SampleSpace, mut runs: Vec<Run>, stride: Index) -> Self {
        let mut before = 0;
        for run in &mut runs {
            run.before = before;
            before += u64::from(run.count);
        }
        let has_padding = runs.iter().any(|run| run.is_padded);
        let space = space.clone();
        Self {
            space,
            runs,
            stride,
            filter: None,
            shuffle: false,
            unreached: 0,
            pixels: 0,
            uncounted: 0,
            has_padding,
        }
    }

    fn run_of(&self, number: u64) -> usize {
        self.runs.partition_point(|run| run.before <= number) - 1
    }

    /// The number of the window that a sample is.
    pub(crate) fn number_at(&self, seed: u64, epoch: u64, index: u64) -> u64 {
        match self.shuffle {
            true => permute(index, self.count(), &mut Random::new(Purpose::Order, seed, epoch, 0)),
            false => index,
        }
    }

    pub(crate) fn get(&self, number: u64) -> Position {
        let run = &self.runs[self.run_of(number)];
        self.space.position(run.placement as usize, run.at(number - run.before, self.stride[X]))
    }

    /// The pixels of a window's anchor that are not padding, or `None` if it has no padding.
    pub(crate) fn ground(&self, number: u64) -> Result<Option<Region>> {
        if !self.has_padding || !self.runs[self.run_of(number)].is_padded {
            return Ok(None);
        }
        let position = self.get(number);
        self.space.unpadded(position.placement, &self.space.anchor(position)?).map(Some)
    }

    /// The inverse of [`get`](Self::get).
    pub(crate) fn number(&self, placement: usize, start: Index) -> Option<u64> {
        let runs = &self.runs[self.runs_of(&self.space.group_of(placement))];
        let earlier = runs[..runs.partition_point(|run| run.first <= start)].iter().rev();
        earlier.take_while(|run| run.first[..X] == start[..X]).find_map(|run| {
            let steps = ((start[X] - run.first[X]) / self.stride[X]) as u64;
            let is_here = run.placement as usize == placement
                && steps < run.count.into()
                && run.at(steps, self.stride[X]) == start;
            is_here.then_some(run.before + steps)
        })
    }

    /// The numbers of the windows that meet some pixels, among those tiled with a placement.
    pub(crate) fn numbers_meeting(&self, placement: usize, pixels: &Window) -> Result<Vec<u64>> {
        let reach = pixels.origins_meeting(&self.space.windows(placement)?.anchor);
        let runs = &self.runs[self.runs_of(&self.space.group_of(placement))];
        let [first, end] = [[reach.start[Z], reach.start[Y]], [reach.end[Z] - 1, reach.end[Y]]]
            .map(|row| runs.partition_point(|run| run.first[..X] < row[..]));
        let rows = runs[first..end].iter().filter(|run| reach.range(Y).contains(&run.first[Y]));
        let numbers = |run: &Run| {
            let [start, end] = [reach.start[X], reach.end[X]]
                .map(|x| ((x - run.first[X]).max(0) as u64).div_ceil(self.stride[X] as u64));
            run.before + start..run.before + end.min(run.count.into())
        };
        Ok(rows.flat_map(numbers).collect())
    }

    /// The numbers of the windows on a scene's placements.
    pub(crate) fn numbers(&self, placements: &Range<usize>) -> Range<u64> {
        let runs = self.runs_of(placements);
        let before = |run: usize| self.runs.get(run).map_or(self.count(), |run| run.before);
        before(runs.start)..before(runs.end)
    }

    pub(crate) fn of_scenes(&self, keep: impl Fn(usize) -> bool) -> Self {
        let is_kept = |run: &Run| keep(self.space.placement(run.placement as usize).scene as usize);
        Self::of_runs(&self.space, self.runs.iter().copied().filter(is_kept).collect(), self.stride)
    }

    /// The same grid, with windows that start only on each scene's lattice.
    pub(crate) fn on_lattice(&self, lattice: impl Fn(usize) -> Lattice + Sync) -> Result<Self> {
        let laid = Self::new(&self.space, self.stride, lattice)?;
        match &self.filter {
            Some(filter) => laid.filtered(filter),
            None => Ok(laid),
        }
    }

    /// The scene of some windows of a run, and their anchors with what lies between them.
    fn span(&self, run: &Run, steps: Range<u64>) -> Result<(usize, Window)> {
        let placement = run.placement as usize;
        let anchor = self.space.windows(placement)?.anchor;
        let [first, last] =
            [steps.start, steps.end - 1].map(|step| anchor.shifted(run.at(step, self.stride[X])));
        Ok((self.space.placement(placement).scene as usize, first.hull(&last)))
    }

    /// Boxes that hold all anchors and nothing else, each with its scene.
    pub(crate) fn spans(&self) -> impl Iterator<Item = Result<(usize, Window)>> {
        let width = self.space.shape.anchor()[X];
        self.runs.iter().flat_map(move |run| {
            let count = u64::from(run.count);
            let together = if self.stride[X] > width { 1 } else { count };
            (0..count).step_by(together as usize).map(move |at| self.span(run, at..at + together))
        })
    }

    /// Its windows for whose scene and anchor `meets` holds, as it must for any box around them.
    pub(crate) fn meeting(&self, meets: impl Fn(usize, &Window) -> bool) -> Result<Self> {
        let mut kept = Vec::new();
        for run in &self.runs {
            let test = |steps| self.span(run, steps).map(|(scene, span)| meets(scene, &span));
            if !test(0..run.count.into())? {
                continue;
            }
            let mut steps = Vec::new();
            for step in 0..run.count.into() {
                steps.extend(test(step..step + 1)?.then_some(step));
            }
            kept.extend(steps.chunk_by(|a, b| a + 1 == *b).map(|steps| Run {
                count: steps.len() as u32,
                first: run.at(steps[0], self.stride[X]),
                ..*run
            }));
        }
        kept.sort_by_key(|run| (self.space.group_of(run.placement as usize).start, run.first));
        Ok(Self::of_runs(&self.space, kept, self.stride))
    }

    pub(super) fn filtered(&self, filter: &Filter) -> Result<Self> {
        let (space, step) = (&self.space, &self.stride[X]);
        let passing = |reader: &mut Reader, run: usize| {
            let run = self.runs[run];
            let mut kept = Vec::<Run>::new();
            for number in run.before..run.before + u64::from(run.count) {
                let position = self.get(number);
                let windows = space.windows(position.placement)?;
                if filter.passes(
                    space,
                    reader,
                    (position, &windows),
                    self.ground(number)?.as_ref(),
                )? {
                    match kept.last_mut() {
                        Some(last) if last.at(last.count.into(), *step) == position.start => {
                            last.count += 1
                        }
                        _ => kept.push(Run { count: 1, first: position.start, ..run }),
                    }
                }
            }
            Ok(kept)
        };
        let shapes = filter.measure.shapes(&space.dataset)?;
        let kept = with_readers(
            &space.dataset,
            "placing windows",
            self.runs.len(),
            (&shapes, 0),
            passing,
        )?;
        Ok(Self {
            filter: Some(filter.clone()),
            ..Self::of_runs(space, kept.concat(), self.stride)
        })
    }

    fn runs_of(&self, group: &Range<usize>) -> Range<usize> {
        // Groups come in the order of their placements, whatever the order inside each.
        let bound = |placement: usize| {
            self.runs.partition_point(|run| (run.placement as usize) < placement)
        };
        bound(group.start)..bound(group.end)
    }

    /// Counts the pixels that there are, those that no window reaches, and those that windows add.
    pub(crate) fn measured(self) -> Result<Self> {
        let groups = self.space.groups();
        let counts = parallel_map("placing windows", groups.len(), |group| {
            let group = &groups[group];
            let coverage = self.space.coverage(group.clone(), None)?;
            let anchor = self.space.windows(group.start)?.anchor;
            let reached =
                reached(&self.runs[self.runs_of(group)], self.stride[X], &anchor, &coverage);
            let numbers = self.numbers(group);
            let shown = (numbers.end - numbers.start).saturating_mul(anchor.volume() as u64);
            Ok([coverage.volume() - reached, coverage.volume(), shown.saturating_sub(reached)])
        })?;
        let [unreached, pixels, uncounted] = [0, 1, 2]
            .map(|kind| counts.iter().map(|count| count[kind]).fold(0, u64::saturating_add));
        Ok(Self { unreached, pixels, uncounted, ..self })
    }

    /// The pixels of a window that belong to the part, and that no earlier window has.
    pub(crate) fn counted(&self, number: u64) -> Result<Region> {
        let Position { placement, start, .. } = self.get(number);
        let relative = self.space.windows(placement)?.anchor;
        let anchor = relative.shifted(start);
        let coverage =
            self.space.coverage(self.space.near_in_group(placement, &anchor)?, Some(&anchor))?;

        let reach = anchor.origins_meeting(&relative);
        let mut earlier = Vec::new();
        let runs =
            &self.runs[self.runs_of(&self.space.group_of(placement)).start..=self.run_of(number)];
        let first =
            runs.partition_point(|run| run.first < [reach.start[Z], reach.start[Y], i64::MIN]);
        for run in runs[first..].iter().filter(|run| reach.range(Y).contains(&run.first[Y])) {
            let steps = [reach.start[X], reach.end[X]]
                .map(|x| ((x - run.first[X]).max(0) as u64).div_ceil(self.stride[X] as u64));
            let end = steps[1].min(run.count.into()).min(number - run.before);
            earlier.extend(
                (steps[0]..end)
                    .map(|step| Region::from(relative.shifted(run.at(step, self.stride[X])))),
            );
        }
        Ok(coverage.without(&Region::union_of(earlier)))
    }
}
