//! Boxes around the positions that windows can take, from which candidates are drawn.
//!
//! The boxes are coarse on purpose: a border that moves by a pixel then turns a few candidates
//! down, where exact boxes would shift them all.

use std::array::from_fn;

use indexmap::IndexMap;

use super::align::{Align, Ranks};
use super::weighted::WeightedIndex;
use crate::dataset::{Dataset, subject};
use crate::error::{Result, bail};
use crate::geometry::{Region, Window};
use crate::parse::setting::{self, keywords};
use crate::runtime::{Random, parallel_map};
use crate::sampler::{Position, SampleSpace};

/// A box is halved until at least one in this many of its positions is good.
const SPARSEST: u64 = 4;
/// Good positions are remembered if they make up no more boxes than this, else worked out again.
const MAX_EXACT: usize = 4;
/// For weights by area, a box is halved until its pixels' areas are this close to its middle one's,
/// or it is one of this many parts of its file.
const AREA_TOLERANCE: f64 = 0.02;
const MAX_PARTS: usize = 1024;

keywords! {
    /// What random windows are spread evenly over.
    Weight {
        /// Every position that a window can take.
        Position = "position",
        /// The ground, so that coarse pixels and low latitudes are drawn more often.
        Area = "area",
        /// The files, whatever their size.
        File = "file",
    }
}

struct Proposal {
    placement: u32,
    ranks: Window,
    exact: Option<Box<[Window]>>,
}

pub(super) struct Proposals {
    boxes: Vec<Proposal>,
    weights: WeightedIndex,
    align: Align,
    /// The good positions in all.
    pub positions: u64,
    /// The windows that it would take to tile them.
    pub tiles: f64,
}

impl Proposals {
    /// With `file_weights`, a file's share of the draws is in proportion to its weight.
    pub(super) fn new(
        space: &SampleSpace,
        align: Align,
        weight: Weight,
        file_weights: Option<&[f64]>,
    ) -> Result<Self> {
        let dataset = &space.dataset;
        let placements = dataset.placements();
        let found = parallel_map("placing windows", placements.len(), |number| {
            let placement = &placements[number];
            let mut boxes = Vec::new();
            let windows = space.windows(number)?;
            let positions = dataset.own_positions(&windows, &placement.window)?;
            let tiles = positions.swept(&windows.anchor).clipped(&placement.ground).volume() as f64
                / windows.anchor.volume() as f64;
            let numbering = Ranks::new(align, dataset, &windows);
            let ranks = numbering.of(positions);
            let is_even = |part: &Window| {
                if weight != Weight::Area
                    || part.volume() <= (ranks.hull().volume() / MAX_PARTS).max(1)
                {
                    return Ok(true);
                }
                let bounds = numbering.swept(part, &windows.anchor);
                let area = |at| dataset.grid(placement).ground_area(at);
                let middle = area(bounds.centre())?;
                bounds.grown(-0.5).corners().into_iter().try_fold(true, |is_even, corner| {
                    Ok(is_even && (area(corner)? - middle).abs() <= AREA_TOLERANCE * middle)
                })
            };
            subdivide(number as u32, &ranks, &is_even, &mut boxes)?;
            Ok((boxes, ranks.volume(), tiles))
        })?;

        let mut proposals = Self {
            boxes: Vec::new(),
            weights: WeightedIndex::default(),
            align,
            positions: 0,
            tiles: 0.0,
        };
        for (number, (boxes, positions, tiles)) in found.into_iter().enumerate() {
            let file_weight = file_weights
                .map(|weights| weights[number])
                .or((weight == Weight::File).then_some(1.0));
            for proposal in boxes.into_iter().filter(|_| file_weight != Some(0.0)) {
                let each = match file_weight {
                    Some(weight) => weight / positions as f64,
                    None if weight == Weight::Area => proposals.pixel_area(space, &proposal)?,
                    None => 1.0,
                };
                proposals.weights.add(each * proposal.ranks.volume() as f64);
                proposals.boxes.push(proposal);
            }
            proposals.positions = proposals.positions.saturating_add(positions);
            proposals.tiles += if positions > 0 { tiles.max(1.0) } else { 0.0 };
        }
        Ok(proposals)
    }

    /// The ground under a pixel in the middle of a box.
    fn pixel_area(&self, space: &SampleSpace, proposal: &Proposal) -> Result<f64> {
        let windows = space.windows(proposal.placement as usize)?;
        let bounds = Ranks::new(self.align, &space.dataset, &windows)
            .swept(&proposal.ranks, &windows.anchor);
        space.dataset.grid(&windows.placement).ground_area(bounds.centre())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.boxes.is_empty()
    }

    /// The next candidate, if it is a position that a window can take. It always uses four words.
    pub(super) fn draw(
        &self,
        space: &SampleSpace,
        random: &mut Random,
    ) -> Result<Option<Position>> {
        let Proposal { placement: number, ranks, exact } = &self.boxes[self.weights.draw(random)];
        let rank = from_fn(|axis| ranks.start[axis] + random.below(ranks.len(axis) as u64) as i64);
        let pixel = Window::new(rank, [1; 3]);
        if exact.as_ref().is_some_and(|exact| !exact.iter().any(|good| good.contains(&pixel))) {
            return Ok(None);
        }
        let windows = space.windows(*number as usize)?;
        let start = Ranks::new(self.align, &space.dataset, &windows).position(rank);
        let is_good = exact.is_some()
            || !space.dataset.own_positions(&windows, &Window::new(start, [1; 3]))?.is_empty();
        Ok(is_good.then(|| space.position(*number as usize, start)))
    }
}

fn subdivide(
    placement: u32,
    ranks: &Region,
    is_even: &dyn Fn(&Window) -> Result<bool>,
    boxes: &mut Vec<Proposal>,
) -> Result<()> {
    if ranks.is_empty() {
        return Ok(());
    }
    // The sides move out to multiples of about an eighth of the length.
    let hull = ranks.hull();
    let step = hull.shape().map(|side| 1 << (side / 8).max(1).ilog2());
    let steps = hull.tile_numbers(step);
    let coarse = Window {
        start: from_fn(|axis| steps.start[axis] * step[axis]),
        end: from_fn(|axis| steps.end[axis] * step[axis]),
    };
    if ranks.volume().saturating_mul(SPARSEST) < coarse.volume() as u64 || !is_even(&hull)? {
        return coarse
            .halves()
            .iter()
            .try_for_each(|half| subdivide(placement, &ranks.clipped(half), is_even, boxes));
    }
    let exact: Box<[Window]> = ranks.windows().take(MAX_EXACT + 1).collect();
    boxes.push(Proposal {
        placement,
        ranks: coarse,
        exact: Some(exact).filter(|exact| exact.len() <= MAX_EXACT),
    });
    Ok(())
}

/// A weight for each placement, from the first pattern that its file matches and from the manifest.
pub(super) fn file_weights(
    dataset: &Dataset,
    patterns: &IndexMap<String, f64>,
) -> Result<Option<Vec<f64>>> {
    let rows = dataset.manifest().map(|manifest| manifest.weights()).transpose()?.flatten();
    if rows.is_none() && patterns.is_empty() {
        return Ok(None);
    }
    let assets = || dataset.placements().iter().map(|placement| dataset.asset(placement));
    let mut weights: Vec<Option<f64>> = vec![None; dataset.placements().len()];
    for (pattern, &weight) in patterns {
        let regex = setting::regex("a key of file_weights", pattern)?;
        let matches: Vec<bool> =
            assets().map(|asset| regex.is_match(&subject(&regex, asset.address()))).collect();
        if !(0.0..f64::INFINITY).contains(&weight) || !matches.contains(&true) {
            bail!(
                Config,
                "file_weights has `{pattern}` = {weight}; each pattern must match a file, and \
                 each weight be 0 or more"
            );
        }
        for (own, is_match) in weights.iter_mut().zip(matches) {
            *own = own.or(is_match.then_some(weight));
        }
    }
    let of_row =
        |row: Option<u32>| rows.as_ref().zip(row).map_or(1.0, |(rows, row)| rows[row as usize]);
    let each = assets().zip(weights).map(|(asset, own)| own.unwrap_or(1.0) * of_row(asset.row));
    Ok(Some(each.collect()))
}
