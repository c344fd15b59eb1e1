//! Finds the window of a place.

use std::collections::HashMap;

use crate::dataset::{Dataset, SampleShape, SampleWindows};
use crate::error::Result;
use crate::geometry::{Bounds, Index, PIXEL_TOLERANCE, Point, Projection, Window, X, Y};
use crate::parse::interval::Interval;
use crate::parse::period::Period;
use crate::vector::Features;

/// Why a place has no window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Miss {
    NoGeometry,
    NoDate,
    Outside,
    NoImageThen,
    DoesNotFit,
    SeveralDates,
    /// It can be read, but not in this part. Where its middle is in the part, `is_near`.
    Elsewhere {
        is_near: bool,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Found {
    pub placement: u32,
    pub start: Index,
    pub size: Index,
    /// What its stacks may show.
    pub time: Option<Period>,
    /// Where its middle lies in its pixel.
    pub point: [f32; 2],
}

/// The placements that a dataset has on each piece of ground: one for each date, ascending.
struct Dated<'a> {
    dataset: &'a Dataset,
    /// By the first of a set of repeats.
    sets: HashMap<u32, Vec<(Option<Period>, u32)>>,
    /// The seconds in the longest date.
    longest: i64,
}

impl<'a> Dated<'a> {
    fn new(dataset: &'a Dataset) -> Self {
        let (mut sets, mut longest) = (HashMap::<_, Vec<_>>::new(), 0);
        for (number, placement) in dataset.placements().iter().enumerate().rev() {
            if dataset.includes(placement) {
                let time = dataset.scene(placement).time;
                longest = time.map_or(longest, |time| longest.max(time.end - time.start));
                sets.entry(dataset.repeats_of(number)[0]).or_default().push((time, number as u32));
            }
        }
        for set in sets.values_mut() {
            set.sort_by_key(|it| it.0);
            set.dedup_by_key(|it| it.0);
        }
        Self { dataset, sets, longest }
    }

    /// Those of some sets that overlap a time, from the nearest to it, and then from the top down.
    fn during(&self, sets: &[&[u32]], time: Option<Period>) -> Vec<(Option<Period>, u32)> {
        let mut found = Vec::new();
        for set in sets.iter().filter_map(|set| self.sets.get(&set[0])) {
            let Some(time) = time else {
                found.extend(set);
                continue;
            };
            let before =
                |end: i64| set.partition_point(|it| it.0.is_none_or(|own| own.start < end));
            let near = &set[before(time.start.saturating_sub(self.longest))..before(time.end)];
            let undated = set.first().filter(|first| first.0.is_none());
            found.extend(
                near.iter().filter(|it| it.0.is_some_and(|own| own.overlaps(&time))).chain(undated),
            );
        }
        found.sort_by_key(|&(own, number): &(Option<Period>, u32)| {
            let asset = self.dataset.placements()[number as usize].asset;
            (own.zip(time).map(|(own, time)| own.remoteness(&time)), std::cmp::Reverse(asset))
        });
        found
    }
}

pub(super) struct Locator<'a> {
    part: Dated<'a>,
    whole: Dated<'a>,
    features: &'a Features,
    shape: &'a SampleShape,
    /// Whether each window is as large as its place.
    follows_places: bool,
    within: Option<Interval>,
    /// Whether the dates are the places' own, and not one for all.
    has_own_dates: bool,
}

impl<'a> Locator<'a> {
    pub(super) fn new(
        [part, whole]: [&'a Dataset; 2],
        features: &'a Features,
        (shape, follows_places): (&'a SampleShape, bool),
        (within, has_own_dates): (Option<Interval>, bool),
    ) -> Self {
        Self {
            part: Dated::new(part),
            whole: Dated::new(whole),
            features,
            shape,
            follows_places,
            within,
            has_own_dates,
        }
    }

    /// A place's date decides its image in the whole dataset, so that it is in one part alone.
    pub(super) fn find(&self, feature: usize, date: Option<Period>) -> Result<Result<Found, Miss>> {
        let dataset = self.part.dataset;
        let shift = dataset.scenes()[0].shift;
        let [x, y] = self.features.centre(feature);
        let middle = [x + shift[0], y + shift[1]];
        let sets =
            dataset.repeats_around(self.features.grid(), &Bounds { min: middle, max: middle })?;
        let time = date.map(|date| date.widened(self.within));
        let is_part = dataset.part().is_some();
        let mut candidates = self.part.during(&sets, time);
        let mut is_readable = false;
        if is_part && time.is_some() && !dataset.primary().is_stack() {
            match self.first_fitting(&self.whole, &self.whole.during(&sets, time), feature, time)? {
                Ok(found) => {
                    let own = dataset.scene(&dataset.placements()[found.placement as usize]).time;
                    candidates.retain(|candidate| candidate.0 == own);
                    is_readable = true;
                }
                Err(_) => candidates.clear(),
            }
        }
        // Its stacks may have dates in two parts, but its label must not be in both.
        let instant = |date: Period| date.start.midpoint(date.end - 1);
        let own = date.filter(|_| self.has_own_dates && dataset.primary().is_stack()).map(instant);
        if own.is_some_and(|at| !dataset.meets_time(&Period::between(at, at + 1))) {
            candidates.clear();
        }
        let miss = match self.first_fitting(&self.part, &candidates, feature, time)? {
            Ok(found) => return Ok(Ok(found)),
            Err(Miss::SeveralDates) => return Ok(Err(Miss::SeveralDates)),
            Err(miss) => miss,
        };
        let all = self.whole.during(&sets, time);
        let in_whole = match is_part && !is_readable {
            true => self.first_fitting(&self.whole, &all, feature, time)?.err(),
            false => (!is_part).then_some(miss),
        };
        Ok(Err(match in_whole {
            None | Some(Miss::SeveralDates) => {
                Miss::Elsewhere { is_near: miss == Miss::DoesNotFit }
            }
            Some(_) if all.is_empty() && !sets.is_empty() => Miss::NoImageThen,
            Some(miss) => miss,
        }))
    }

    fn first_fitting(
        &self,
        Dated { dataset, .. }: &Dated,
        candidates: &[(Option<Period>, u32)],
        feature: usize,
        time: Option<Period>,
    ) -> Result<Result<Found, Miss>> {
        let mut best = Err(Miss::Outside);
        let mut taken = None;
        for &(own, number) in candidates {
            if taken.is_some() && (time.is_some() || taken == Some(own)) {
                continue;
            }
            match self.on(dataset, number, feature, time)? {
                Ok(_) if taken.is_some() => return Ok(Err(Miss::SeveralDates)),
                Ok(found) => (best, taken) = (Ok(found), Some(own)),
                Err(miss) => best = best.map_err(|known| miss.max(known)),
            }
        }
        Ok(best)
    }

    fn on(
        &self,
        dataset: &Dataset,
        number: u32,
        feature: usize,
        time: Option<Period>,
    ) -> Result<Result<Found, Miss>> {
        let placement = &dataset.placements()[number as usize];
        let scene = dataset.scene(placement);
        let is_pixel = !self.follows_places && self.shape.anchor() == [1; 3];
        let mut points: Vec<Point> = vec![self.features.centre(feature)];
        points.extend(self.features.points(feature).take_while(|_| !is_pixel));
        points.iter_mut().for_each(|[x, y]| (*x, *y) = (*x + scene.shift[0], *y + scene.shift[1]));
        let projection = Projection::new(self.features.grid(), &scene.grid);
        let (middle, outline) = points.split_at_mut(1);
        // A point on the edge of a global grid is in its first column, not after its last.
        let [x, y] = Bounds::of_window(&placement.window).centre();
        projection.near([x - 1e-7, y]).apply(middle)?;
        // A place across the edge of a global grid stays in one piece.
        if !outline.is_empty() {
            projection.near(middle[0]).apply(outline)?;
        }
        let bounds = Bounds::around(points.into_iter().skip(usize::from(!is_pixel)))
            .filter(|it| it.corners().as_flattened().iter().all(|at| at.abs() < 1e12));
        let Some(bounds) = bounds else { return Ok(Err(Miss::Outside)) };

        let own = bounds.grown(-PIXEL_TOLERANCE).to_window(&placement.window);
        let size =
            if self.follows_places { own.shape().map(|side| side.max(1)) } else { self.shape.size };
        let resized = self.follows_places.then(|| self.shape.resized(size));
        let mut windows =
            dataset.sample_windows(placement, resized.as_ref().unwrap_or(self.shape))?;
        // An image of one date gives its own to the other layers.
        let time = time.filter(|_| dataset.primary().is_stack() || scene.time.is_none());
        windows.keep_to(time);
        let (sides, [x, y]) = (windows.anchor.shape(), bounds.centre());
        let first = |axis: usize, at: f64| match self.follows_places && own.len(axis) > 0 {
            true => own.start[axis],
            // A point on a border belongs to the pixel after it, however it was rounded.
            false => (at + 1e-7 - (sides[axis] - 1) as f64 / 2.0).floor() as i64,
        };
        let start = [placement.window.start[0], first(Y, y), first(X, x)];
        let in_step = if self.follows_places {
            Vec::new()
        } else {
            dataset.starts_in_step(&windows, start)?
        };
        let fits = |windows: &SampleWindows, start| {
            Ok(!dataset.positions(windows, &Window::new(start, [1; 3]))?.is_empty())
        };
        let point = [x, y].map(|at| ((at + 1e-7).rem_euclid(1.0) as f32).clamp(1e-3, 0.999));
        let middle = [start[0], (y + 1e-7).floor() as i64, (x + 1e-7).floor() as i64];
        // Of an even window's two middle pixels, the one that must have data is then the place's.
        let centred = std::array::from_fn(|axis| middle[axis] - sides[axis] / 2);
        let last = (self.shape.needs_only_centre && centred != start).then_some(centred);
        let starts = Vec::from_iter(in_step.into_iter().chain([start]).chain(last));
        for &start in &starts {
            if fits(&windows, start)? {
                return Ok(Ok(Found { placement: number, start, size, time, point }));
            }
            // The whole dataset chooses among them, or two parts could each take one.
            let pixel = Window::new(start, [1; 3]);
            if starts.len() > 1 && !self.whole.dataset.positions(&windows, &pixel)?.is_empty() {
                return Ok(Err(match fits(&dataset.pixel_windows(placement)?, middle)? {
                    true => Miss::DoesNotFit,
                    false => Miss::Outside,
                }));
            }
        }
        let is_on_data = fits(&dataset.pixel_windows(placement)?, middle)?;
        // A window may start on one file of a mosaic and have its middle on another.
        let scene_placements = dataset.repeats_near(&scene.grid, &Window::new(start, [1; 3]))?;
        for set in scene_placements.into_iter().filter(|set| is_on_data && !set.contains(&number)) {
            let is_own = |it: &&u32| scene.placements.contains(&(**it as usize));
            let Some(&other) = set.iter().rfind(is_own) else { continue };
            let placement = &dataset.placements()[other as usize];
            let mut windows =
                dataset.sample_windows(placement, resized.as_ref().unwrap_or(self.shape))?;
            windows.keep_to(time);
            if fits(&windows, start)? {
                return Ok(Ok(Found { placement: other, start, size, time, point }));
            }
        }
        Ok(Err(match is_on_data {
            true if is_pixel => Miss::NoImageThen,
            true => Miss::DoesNotFit,
            false => Miss::Outside,
        }))
    }
}
