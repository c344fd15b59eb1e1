//! Finds the position of one random sample: the first of its candidates that passes.

use std::array::from_fn;

use super::focus::Focus;
use super::proposals::Proposals;
use crate::error::{Result, bail};
use crate::geometry::{Index, Window};
use crate::parse::text::counted;
use crate::read::{Reader, with_readers};
use crate::runtime::{Purpose, Random, check_cancel, parallel_map};
use crate::sampler::filter::Filter;
use crate::sampler::{Draw, Position, SampleSpace, WindowSource};
use crate::survey::Measure;

/// A sample that finds no place among this many candidates is an error.
const MAX_CANDIDATES: usize = 200_000;
/// The same for candidates around chosen pixels, each of which may cost a read.
const MAX_FOCUSED: usize = 10_000;

/// A deformation that fits at none of this many candidates is drawn again.
const CANDIDATES_PER_DEFORMATION: usize = 256;
/// After so many deformed windows that cannot show a class, an upright one keeps up its share.
const MOST_MISSED: usize = 32;
/// The deformations that are tried at the start.
const TRIED: usize = 64;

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
    /// The share of deformations that fit nowhere.
    pub unfit: f64,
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
        let mut deformation = None;
        for tried in 0..MAX_CANDIDATES {
            self.redraw(&mut deformation, tried, random);
            let start =
                from_fn(|axis| around.start[axis] + random.below(around.len(axis) as u64) as i64);
            let candidate = self.space.owned(first.placement, start)?;
            if let Some(good) = self.filtered(reader, candidate, deformation)? {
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
        let unfit = (self.unfit > 0.05).then(|| {
            format!(
                "about {:.0}% of the deformations need more ground than {} has in one piece, so \
                 milder ones take their place; use a smaller size, or larger cells",
                100.0 * self.unfit,
                self.space.dataset.title()
            )
        });
        let repeats = (self.count / 2 > places && !self.space.shape.follows_files()).then(|| {
            format!(
                "a window has only {} in {} for {} samples, so they repeat; use a smaller size, or \
                 larger parts",
                counted(places as usize, "place"),
                self.space.dataset.title(),
                self.count
            )
        });
        repeats.into_iter().chain(unfit).collect()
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

    /// The share of deformations that fit nowhere. It fails if none fits.
    pub(super) fn try_deformations(&self, seed: u64) -> Result<f64> {
        if self.space.deformations.is_none() {
            return Ok(0.0);
        }
        let finds_a_place = |number: usize| {
            let random = &mut Random::new(Purpose::Position, seed, 0, number as u64);
            let deformation = Some(random.next());
            for _ in 0..CANDIDATES_PER_DEFORMATION {
                if let Some(position) = self.proposals.draw(&self.space, random)?
                    && self.fits(Position { deformation, ..position })?
                {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        let found = parallel_map("placing windows", TRIED, finds_a_place)?;
        if !found.contains(&true) {
            bail!(
                Data,
                "{} has no room for the ground around a window that `rotate`, `scale` and `elastic` \
                 bring into view; use a smaller size, milder settings or larger cells, or set `pad` \
                 to leave blanks",
                self.space.dataset.title()
            );
        }
        Ok(found.iter().filter(|is_found| !**is_found).count() as f64 / TRIED as f64)
    }

    /// A deformation keeps its turn for many candidates, so that large ones are no rarer than small.
    fn redraw(&self, deformation: &mut Option<u64>, tried: usize, random: &mut Random) {
        if self.space.deformations.is_some() && tried.is_multiple_of(CANDIDATES_PER_DEFORMATION) {
            *deformation = Some(random.next());
        }
    }

    /// Whether the footprint of each view has data, and lies inside the part.
    fn fits(&self, position: Position) -> Result<bool> {
        let space = &self.space;
        if position.deformation.is_none() || space.shape.pad {
            return Ok(true);
        }
        let (windows, pixel) =
            (space.windows(position.placement)?, Window::new(position.start, [1; 3]));
        for deformation in space.deformations_of(&windows, position) {
            if space.dataset.positions(&windows.footprints(&deformation, false), &pixel)?.is_empty()
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn filtered(
        &self,
        reader: &mut Reader,
        candidate: Option<Position>,
        deformation: Option<u64>,
    ) -> Result<Option<Position>> {
        check_cancel()?;
        let in_step = |it| if deformation.is_none() { self.space.in_step(it) } else { Ok(it) };
        let position = match candidate
            .map(in_step)
            .transpose()?
            .map(|position| Position { deformation, ..position })
        {
            Some(position) if self.fits(position)? => position,
            _ => return Ok(None),
        };
        let (Some(filter), space) = (&self.filter, &self.space) else { return Ok(Some(position)) };
        let windows = space.windows(position.placement)?;
        for view in 0..space.views {
            let Some(deformation) = space.deformation(&windows, position, view) else {
                return Ok(filter
                    .passes(space, reader, (position, &windows), None)?
                    .then_some(position));
            };
            let filter = filter.over_footprint(&deformation, &windows.anchor);
            let footprints = windows.footprints(&deformation, space.shape.pad);
            if !filter.passes(space, reader, (position, &footprints), None)? {
                return Ok(None);
            }
        }
        Ok(Some(position))
    }

    fn first_good(
        &self,
        reader: &mut Reader,
        class: usize,
        random: &mut Random,
    ) -> Result<Position> {
        let most = if self.focus.is_some() { MAX_FOCUSED } else { MAX_CANDIDATES };
        let mut deformation = None;
        let mut missed = 0;
        for tried in 0..most {
            let candidate = if let Some(focus) = &self.focus {
                let is_deformed = self.space.deformations.is_some() && missed < MOST_MISSED;
                deformation = is_deformed.then(|| random.next());
                focus.draw(&self.space, reader, (class, deformation), random)?
            } else {
                self.redraw(&mut deformation, tried, random);
                self.proposals.draw(&self.space, random)?
            };
            missed += usize::from(candidate.is_none());
            if let Some(good) = self.filtered(reader, candidate, deformation)? {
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
