//! Finds the position of one random sample: the first of its candidates that passes.

use std::array::from_fn;

use super::focus::Focus;
use super::proposals::Proposals;
use crate::error::{Result, bail};
use crate::geometry::{Index, Window};
use crate::parse::text::counted;
use crate::read::{Reader, with_readers};
use crate::runtime::{Purpose, Random, check_cancel};
use crate::sampler::filter::Filter;
use crate::sampler::{Draw, Position, SampleSpace, WindowSource};
use crate::survey::Measure;

/// A sample that finds no place among this many candidates is an error.
const MAX_CANDIDATES: usize = 200_000;
/// The same for candidates around chosen pixels, each of which may cost a read.
const MAX_FOCUSED: usize = 10_000;

/// Index `i` belongs to stream `i mod mix`, which stays in a neighbourhood for as many windows as
/// would tile it.
pub(super) struct Pool {
    pub mix: u64,
    /// The windows along each side of a neighbourhood.
    pub windows: Index,
}

pub(super) struct Draws {
    pub space: SampleSpace,
    pub count: u64,
    pub is_fixed: bool,
    pub proposals: Proposals,
    pub focus: Option<Focus>,
    pub filter: Option<Filter>,
    pub pool: Option<Pool>,
}

impl WindowSource for Draws {
    fn count(&self) -> u64 {
        self.count
    }

    fn position(&self, draw: &mut Draw) -> Result<Position> {
        let Draw { seed, epoch, index, random, reader } = draw;
        let Some(Pool { mix, windows }) = &self.pool else {
            let class = self.focus.as_ref().map_or(0, |focus| focus.draw_class(random));
            return self.first_good(reader, class, random);
        };
        // A neighbourhood is chosen by a position in it, so as often as it has positions.
        let visit = *index / mix / windows.iter().product::<i64>() as u64 * mix + *index % mix;
        let first =
            self.first_good(reader, 0, &mut Random::new(Purpose::Order, *seed, *epoch, visit))?;
        let scene = self.space.dataset.scene(self.space.placement(first.placement));
        let sides: Index = from_fn(|axis| windows[axis] * self.space.shape.anchor()[axis]);
        let corner = from_fn(|axis| first.start[axis].div_euclid(sides[axis]) * sides[axis]);
        let around = Window::new(corner, sides).intersection(&scene.hull);
        for _ in 0..MAX_CANDIDATES {
            let start =
                from_fn(|axis| around.start[axis] + random.below(around.len(axis) as u64) as i64);
            if let Some(good) = self.filtered(reader, self.space.owned(first.placement, start)?)? {
                return Ok(good);
            }
        }
        Ok(first)
    }

    fn is_fixed(&self) -> bool {
        self.is_fixed
    }

    /// Says so if an epoch must repeat its windows, although they are not whole files.
    fn warnings(&self) -> Vec<String> {
        let places = self.proposals.positions;
        Vec::from_iter((self.count / 2 > places && !self.space.shape.follows_files()).then(|| {
            format!(
                "a window has only {} in {} for {} samples, so they repeat; use a smaller size, or \
                 larger parts",
                counted(places as usize, "place"),
                self.space.dataset.title(),
                self.count
            )
        }))
    }
}

impl Draws {
    /// The layers whose pixels it reads.
    pub(super) fn layers(&self) -> Vec<usize> {
        let filtered = self.filter.iter().map(|filter| &filter.measure);
        let measures = self.focus.iter().filter_map(Focus::measure).chain(filtered);
        measures.flat_map(Measure::layers).copied().collect()
    }

    /// Draws once from each class, so that an impossible request fails at the start.
    pub(super) fn try_out(&self, seed: u64) -> Result<()> {
        if self.focus.is_none() && self.filter.is_none() {
            return Ok(());
        }
        let dataset = &self.space.dataset;
        let shapes = Measure::Valid(self.layers()).shapes(dataset)?;
        let classes = self.focus.as_ref().map_or(1, Focus::classes);
        let draw = |reader: &mut Reader, class| {
            self.first_good(reader, class, &mut Random::new(Purpose::Position, seed, 0, 0))
        };
        with_readers(dataset, "placing windows", classes, (&shapes, 0), draw).map(drop)
    }

    fn filtered(
        &self,
        reader: &mut Reader,
        candidate: Option<Position>,
    ) -> Result<Option<Position>> {
        check_cancel()?;
        match (candidate, &self.filter) {
            (Some(position), Some(filter)) => {
                Ok(filter.passes(&self.space, reader, position, None)?.then_some(position))
            }
            _ => Ok(candidate),
        }
    }

    fn first_good(
        &self,
        reader: &mut Reader,
        class: usize,
        random: &mut Random,
    ) -> Result<Position> {
        let most = if self.focus.is_some() { MAX_FOCUSED } else { MAX_CANDIDATES };
        for _ in 0..most {
            let candidate = match &self.focus {
                Some(focus) => focus.draw(&self.space, reader, class, random)?,
                None => self.proposals.draw(&self.space, random)?,
            };
            if let Some(good) = self.filtered(reader, candidate)? {
                return Ok(good);
            }
        }
        let title = self.space.dataset.title();
        match &self.filter {
            Some(Filter { share, .. }) => bail!(
                Data,
                "none of {most} windows in {title} has a valid share of {share}; lower min_valid \
                 or the size"
            ),
            None => bail!(
                Data,
                "no window in {title} can hold one of the classes or features asked for; use a \
                 smaller size"
            ),
        }
    }
}
