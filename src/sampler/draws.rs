//! Finds the place of one random sample: the first of its candidates that passes.

use std::array::from_fn;

use super::focus::Focus;
use super::proposals::Proposals;
use super::{Filter, Place};
use crate::dataset::{Dataset, SampleShape};
use crate::error::{Result, bail};
use crate::geometry::{Index, Window};
use crate::read::{Reader, with_readers};
use crate::runtime::{Purpose, Random, check_cancel};
use crate::survey::Measure;

/// A sample that finds no place among this many candidates is an error.
const MAX_CANDIDATES: usize = 200_000;
/// The same for candidates around chosen pixels, each of which may cost a read.
const MAX_FOCUSED: usize = 10_000;

/// Index `i` draws from lane `i mod mix`, which stays in a neighbourhood for as many windows as
/// would tile it.
pub(super) struct Pool {
    pub mix: u64,
    /// The windows along each side of a neighbourhood.
    pub windows: Index,
}

pub(super) struct Draws {
    pub count: u64,
    pub is_fixed: bool,
    pub proposals: Proposals,
    pub focus: Option<Focus>,
    pub filter: Option<Filter>,
    pub pool: Option<Pool>,
}

impl Draws {
    pub(super) fn measures(&self) -> impl Iterator<Item = &Measure> {
        self.focus
            .iter()
            .filter_map(Focus::measure)
            .chain(self.filter.iter().map(|filter| &filter.measure))
    }

    /// Draws once from each class, so that an impossible request fails at the start.
    pub(super) fn try_out(&self, dataset: &Dataset, shape: &SampleShape, seed: u64) -> Result<()> {
        let layers = self.measures().flat_map(|measure| measure.layers()).copied().collect();
        if self.focus.is_none() && self.filter.is_none() {
            return Ok(());
        }
        let shapes = Measure::Valid(layers).shapes(dataset)?;
        let classes = self.focus.as_ref().map_or(1, Focus::classes);
        let draw = |reader: &mut Reader, class| {
            self.first_good(
                dataset,
                shape,
                reader,
                class,
                &mut Random::new(Purpose::Position, seed, 0, 0),
            )
        };
        with_readers(dataset, "placing windows", classes, (&shapes, 0), draw).map(drop)
    }

    pub(super) fn place(
        &self,
        dataset: &Dataset,
        shape: &SampleShape,
        reader: &mut Reader,
        [seed, epoch, index]: [u64; 3],
    ) -> Result<Place> {
        let mut random = Random::new(Purpose::Position, seed, epoch, index);
        let Some(Pool { mix, windows }) = &self.pool else {
            let class = self.focus.as_ref().map_or(0, |focus| focus.draw_class(&mut random));
            return self.first_good(dataset, shape, reader, class, &mut random);
        };
        // A neighbourhood is chosen by a position in it, so as often as it has positions.
        let visit = index / mix / windows.iter().product::<i64>() as u64 * mix + index % mix;
        let anchor = self.first_good(
            dataset,
            shape,
            reader,
            0,
            &mut Random::new(Purpose::Order, seed, epoch, visit),
        )?;
        let placement = &dataset.placements()[anchor.placement];
        let sides: Index = from_fn(|axis| windows[axis] * shape.anchor()[axis]);
        let corner = from_fn(|axis| anchor.position[axis].div_euclid(sides[axis]) * sides[axis]);
        let around = Window::new(corner, sides).intersection(&dataset.scene(placement).hull);
        for _ in 0..MAX_CANDIDATES {
            let position =
                from_fn(|axis| around.start[axis] + random.below(around.len(axis) as u64) as i64);
            let place = dataset
                .owner(placement, shape, position)?
                .map(|placement| Place { placement, position });
            if let Some(place) = self.filtered(dataset, shape, reader, place)? {
                return Ok(place);
            }
        }
        Ok(anchor)
    }

    fn filtered(
        &self,
        dataset: &Dataset,
        shape: &SampleShape,
        reader: &mut Reader,
        place: Option<Place>,
    ) -> Result<Option<Place>> {
        check_cancel()?;
        match (place, &self.filter) {
            (Some(place), Some(filter)) => {
                Ok(filter.passes(dataset, shape, reader, place, None)?.then_some(place))
            }
            _ => Ok(place),
        }
    }

    fn first_good(
        &self,
        dataset: &Dataset,
        shape: &SampleShape,
        reader: &mut Reader,
        class: usize,
        random: &mut Random,
    ) -> Result<Place> {
        let most = if self.focus.is_some() { MAX_FOCUSED } else { MAX_CANDIDATES };
        for _ in 0..most {
            let place = match &self.focus {
                Some(focus) => focus.draw(dataset, shape, reader, class, random)?,
                None => self.proposals.draw(dataset, shape, random)?,
            };
            if let Some(place) = self.filtered(dataset, shape, reader, place)? {
                return Ok(place);
            }
        }
        match &self.filter {
            Some(Filter { share, .. }) => bail!(
                Data,
                "none of {most} windows in {} has a valid share of {share}; lower min_valid or \
                 the size",
                dataset.title()
            ),
            None => bail!(
                Data,
                "no window in {} can hold one of the classes or features asked for; use a smaller \
                 size",
                dataset.title()
            ),
        }
    }
}
