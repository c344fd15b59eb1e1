//! Measures what parts share, from the pixels that each may show.
//!
//! It uses none of the means by which parts are kept apart: no frame, no zone and no patch. Pixels
//! are compared with pixels, and distances are taken in space, where the Earth has no edge.

mod findings;
mod outline;
mod overlap;
mod shown;

use std::collections::{BTreeMap, BTreeSet};

pub use findings::{Audit, AuditPair, AuditPart};
use indexmap::IndexMap;
use outline::Outline;
use rstar::RTree;
use rstar::primitives::{GeomWithData, Rectangle};
pub(super) use shown::Shown;
use shown::{Position, TOUCHING};

use super::methods::files;
use super::{ground_area, lengths};
use crate::dataset::{Dataset, Kind};
use crate::error::{Result, bail};
use crate::geometry::{Crs, Region};
use crate::runtime::parallel_map;

/// The mean radius of the Earth, to turn a straight line into a way over the ground.
const RADIUS: f64 = 6_371_008.8;

type Tree = RTree<GeomWithData<Rectangle<Position>, usize>>;

/// How much is measured beside shared ground.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    SharedGround,
    Distances,
    Classes,
}

fn tree(all: &[Shown]) -> Tree {
    let entry = |(shown, number): (&Shown, usize)| GeomWithData::new(shown.envelope.into(), number);
    RTree::bulk_load(all.iter().zip(0..).map(entry).collect())
}

/// One part, as it is compared.
struct ComparedPart<'a> {
    name: &'a str,
    dataset: &'a Dataset,
    shown: Vec<Shown>,
    tree: Tree,
    outline: Option<Outline>,
}

impl Audit {
    /// Audits named datasets, such as folders of georeferenced chips that another tool made.
    pub fn of(parts: impl IntoIterator<Item = (impl Into<String>, Dataset)>) -> Result<Self> {
        let parts: Vec<(String, Dataset)> =
            parts.into_iter().map(|(name, dataset)| (name.into(), dataset)).collect();
        let named: IndexMap<String, Dataset> = parts.iter().cloned().collect();
        if named.len() < 2 || named.len() < parts.len() {
            bail!(Config, "an audit needs at least two parts, each with a name of its own");
        }
        Dataset::check_classes(named.iter().map(|(name, dataset)| (name.as_str(), dataset)))?;
        let crs = |dataset: &Dataset| dataset.scenes()[0].grid.crs.clone();
        let is_lost = |dataset: &Dataset| {
            crs(dataset).is_none_or(|own| {
                !own.is_on_earth() && parts.iter().any(|it| crs(&it.1) != Some(own.clone()))
            })
        };
        if let Some((_, lost)) = parts.iter().find(|(_, dataset)| is_lost(dataset)) {
            bail!(
                Data,
                "{}: has no CRS that places it beside the other parts, so its ground cannot be \
                 compared; audit georeferenced files",
                lost.primary().assets()[0].address()
            );
        }
        Self::measure(&named, Detail::Classes)
    }

    pub(super) fn measure(parts: &IndexMap<String, Dataset>, detail: Detail) -> Result<Self> {
        let mut sides = Vec::new();
        for (name, dataset) in parts {
            let shown = shown::of_part(dataset, lengths::depth_per_length(&parts[0]))?;
            let outline = (detail != Detail::SharedGround).then(|| Outline::new(&shown));
            let tree = tree(&shown);
            sides.push(ComparedPart { name, dataset, tree, outline: outline.transpose()?, shown });
        }
        let scenes = || parts.values().flat_map(|part| part.distinct_scenes());
        let pixel = scenes().map(|scene| scene.pixel_size()).fold(f64::MAX, f64::min);
        let crs = parts[0].scenes()[0].grid.crs.as_ref();
        let mut audit = Self {
            has_leak: false,
            unit: if crs.is_some() { "m" } else { "px" }.into(),
            parts: IndexMap::new(),
            pairs: Vec::new(),
            datasets: parts.values().cloned().collect(),
            shared: Vec::new(),
        };
        for (first, ours) in sides.iter().enumerate() {
            let placements = ours.shown.iter().flat_map(|shown| &shown.placements);
            let files = files::count(ours.dataset, placements);
            let classes = (detail == Detail::Classes).then(|| class_shares(ours.dataset));
            let classes = classes.transpose()?.unwrap_or_default();
            audit.parts.insert(ours.name.into(), AuditPart { files, classes });
            for theirs in &sides[first + 1..] {
                audit.compare(ours, theirs, pixel, crs)?;
            }
        }
        Ok(audit)
    }

    fn compare(
        &mut self,
        ours: &ComparedPart,
        theirs: &ComparedPart,
        pixel: f64,
        crs: Option<&Crs>,
    ) -> Result<()> {
        let touching = TOUCHING * pixel;
        let found = parallel_map("comparing parts", ours.shown.len(), |number| {
            let own = &ours.shown[number];
            let mut shared = Vec::new();
            let mut depth = f64::INFINITY;
            for near in theirs.tree.locate_in_envelope_intersecting(own.envelope) {
                let other = &theirs.shown[near.data];
                let gap = own.depth_gap(other.depths);
                if gap < depth || gap < -touching {
                    let pixels = overlap::shared(own, other)?;
                    depth = if pixels.is_empty() { depth } else { depth.min(gap.max(0.0)) };
                    shared
                        .extend((gap < -touching && !pixels.is_empty()).then_some((other, pixels)));
                }
            }
            Ok((shared, depth))
        })?;

        // The steps of an array are many placements, but one file.
        let paths = |part: &ComparedPart, shown: &Shown| {
            BTreeSet::from_iter(shown.placements.iter().map(|&it| files::path(part.dataset, it)))
        };
        let mut offenders = BTreeSet::new();
        let mut shared = Vec::new();
        let mut least = f64::INFINITY;
        for (own, (others, depth)) in ours.shown.iter().zip(found) {
            least = least.min(depth);
            for (other, _) in &others {
                let others = paths(theirs, other);
                for path in paths(ours, own) {
                    offenders.extend(others.iter().map(|other| [path.clone(), other.clone()]));
                }
            }
            let pixels = Region::union_of(others.into_iter().map(|(_, pixels)| pixels));
            shared.extend((!pixels.is_empty()).then(|| own.only(pixels)));
        }
        if let Some((ours, theirs)) = ours.outline.as_ref().zip(theirs.outline.as_ref()) {
            least = ours.distance(theirs, least, touching)?;
        }
        let scale = if crs.is_some() { 1.0 } else { pixel.recip() };
        let over_ground = |straight: f64| match crs.is_some_and(Crs::is_on_earth) {
            true => 2.0 * RADIUS * (straight / (2.0 * RADIUS)).min(1.0).asin(),
            false => straight * scale,
        };
        self.pairs.push(AuditPair {
            parts: [ours.name.into(), theirs.name.into()],
            shared_area: area(&shared)? * scale * scale,
            distance: least.is_finite().then(|| over_ground(least)),
            offenders: offenders.into_iter().collect(),
        });
        self.has_leak |= !shared.is_empty();
        self.shared.extend(shared);
        Ok(())
    }
}

/// The ground under pixels that may overlap each other.
fn area(all: &[Shown]) -> Result<f64> {
    let tree = tree(all);
    let areas = parallel_map("measuring", all.len(), |number| {
        let mut own = all[number].clone();
        let near = tree.locate_in_envelope_intersecting(own.envelope);
        for earlier in near.filter(|near| near.data < number) {
            own.pixels = own.pixels.without(&overlap::shared(&own, &all[earlier.data])?);
            if own.pixels.is_empty() {
                break;
            }
        }
        ground_area::measured(&own.grid, &own.hull, &own.pixels)
    })?;
    Ok(areas.into_iter().fold(0.0, |sum, area| sum + area))
}

fn class_shares(part: &Dataset) -> Result<IndexMap<String, BTreeMap<i64, f64>>> {
    if part.layers().iter().all(|layer| layer.kind == Kind::Image) {
        return Ok(IndexMap::new());
    }
    let shares = |counts: BTreeMap<i64, u64>| {
        let all = counts.values().sum::<u64>() as f64;
        counts.into_iter().map(|(class, count)| (class, count as f64 / all)).collect()
    };
    Ok(part
        .stats_of(|kind| kind != Kind::Image)?
        .layers
        .into_iter()
        .filter(|(_, layer)| layer.valid == 0 || !layer.classes.is_empty())
        .map(|(name, layer)| (name, shares(layer.classes)))
        .collect())
}
