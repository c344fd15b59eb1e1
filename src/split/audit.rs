//! Measures what parts share, from the pixels that each may use.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use indexmap::IndexMap;
use rstar::RTree;
use rstar::primitives::{GeomWithData, Rectangle};

use super::shapes::{Shape, TOUCHING, shapes};
use super::{Audit, AuditPair, AuditPart, Split, SplitBy, frame};
use crate::dataset::{Dataset, Kind};
use crate::error::{Result, bail};
use crate::geometry::{Grid, Point, distance, edges, overlay};
use crate::runtime::report;

type Tree = RTree<GeomWithData<Rectangle<[f64; 3]>, usize>>;

impl Split {
    /// Measures what the parts share, as the split gives them, and how their classes are balanced.
    pub fn audit(&self) -> Result<Audit> {
        let part = |(number, name): (usize, &str)| {
            let limit = self.record.limit(&self.dataset, &self.record.only(number), false)?;
            Ok((name.to_owned(), self.dataset.limited(limit).named(name, "")))
        };
        let parts = self.names().enumerate().map(part).collect::<Result<IndexMap<_, _>>>()?;
        let mut audit = Audit::in_frame(&parts, Grid::of_crs(self.record.frame.crs.clone()))?;
        audit.has_leak &= self.record.by != SplitBy::Time;
        Ok(audit)
    }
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
        if let Some((_, lost)) =
            parts.iter().find(|(_, dataset)| dataset.core.scenes[0].grid.crs.is_none())
        {
            bail!(
                Data,
                "{}: has no CRS, so its ground cannot be compared; audit georeferenced files",
                lost.primary().assets()[0].address()
            );
        }
        let scenes: Vec<_> = parts.iter().flat_map(|(_, dataset)| &dataset.core.scenes).collect();
        Self::in_frame(&named, frame::plane_of(&scenes)?)
    }

    fn in_frame(parts: &IndexMap<String, Dataset>, frame: Grid) -> Result<Self> {
        let pixel = parts
            .values()
            .flat_map(|part| &part.core.scenes)
            .map(|scene| scene.pixel_size())
            .fold(f64::MAX, f64::min);
        let shapes = parts
            .values()
            .map(|part| shapes(part, &frame, pixel * frame::units_per_metre(&frame)))
            .collect::<Result<Vec<_>>>()?;
        let unit = if frame.crs.is_some() { "m" } else { "px" }.into();
        let mut audit = Self {
            has_leak: false,
            unit,
            parts: IndexMap::new(),
            pairs: Vec::new(),
            shapes,
            offenders: Vec::new(),
            frame,
        };
        for (first, (name, part)) in parts.iter().enumerate() {
            let files = audit.shapes[first]
                .iter()
                .map(|shape| part.asset(&part.core.sites[shape.site]))
                .map(|asset| (asset.address(), asset.row))
                .collect::<HashSet<_>>()
                .len();
            audit.parts.insert(name.clone(), AuditPart { files, classes: class_shares(part)? });
            for second in first + 1..parts.len() {
                audit.compare(parts, [first, second], pixel)?;
            }
        }
        Ok(audit)
    }

    fn compare(
        &mut self,
        parts: &IndexMap<String, Dataset>,
        pair: [usize; 2],
        pixel: f64,
    ) -> Result<()> {
        let ([ours, theirs], sliver) = (
            pair.map(|part| &self.shapes[part]),
            TOUCHING * pixel * frame::units_per_metre(&self.frame),
        );
        let tree: Tree = RTree::bulk_load(
            theirs
                .iter()
                .zip(0..)
                .map(|(shape, number)| GeomWithData::new(shape.envelope(0.0).into(), number))
                .collect(),
        );
        let (mut guilty, mut files, mut nearest) =
            ([BTreeMap::new(), BTreeMap::new()], BTreeSet::new(), None::<(f64, [Point; 2], f64)>);
        for (number, shape) in ours.iter().enumerate() {
            if number % 4096 == 0 {
                report("comparing parts", number as u64, ours.len() as u64)?;
            }
            // The first guess bounds the search; after it, only nearer shapes are looked at.
            let guess = nearest
                .is_none()
                .then(|| tree.nearest_neighbor(shape.envelope(0.0).lower()))
                .flatten();
            let reach = |other: &Shape| {
                distance(shape.ring[0], other.ring[0]).hypot(shape.depth_gap(other))
            };
            let reach = guess.map_or(nearest.map_or(0.0, |nearest| nearest.0), |guess| {
                reach(&theirs[guess.data])
            });
            for found in tree.locate_in_envelope_intersecting(shape.envelope(reach)) {
                let (other, mut ends) = (&theirs[found.data], shape.nearest(&theirs[found.data]));
                let is_near =
                    rstar::Envelope::intersects(&shape.envelope(-sliver), &other.envelope(0.0));
                let shared = if is_near {
                    overlay::shared_area(
                        vec![vec![shape.ring.clone()]],
                        vec![vec![other.ring.clone()]],
                    )
                } else {
                    0.0
                };
                let shortest = [shape, other]
                    .iter()
                    .map(|shape| edges(&shape.ring).map(|[a, b]| distance(a, b)).sum::<f64>())
                    .fold(f64::MAX, f64::min);
                if shared > 0.0 {
                    ends = [ends[0]; 2];
                }
                if shared > sliver * shortest / 4.0 {
                    guilty[0].insert(number, vec![shape.ring.clone()]);
                    guilty[1].insert(found.data, vec![other.ring.clone()]);
                    files.insert([(pair[0], shape), (pair[1], other)].map(|(part, shape)| {
                        parts[part].asset(&parts[part].core.sites[shape.site]).address().to_string()
                    }));
                }
                let depth = shape.depth_gap(other).max(0.0);
                let away = distance(ends[0], ends[1]).hypot(depth);
                nearest = nearest.filter(|nearest| nearest.0 <= away).or(Some((away, ends, depth)));
            }
        }

        let [first, second] = guilty.map(|shapes| shapes.into_values().collect::<Vec<_>>());
        let shared = overlay::shared(first.clone(), second.clone());
        let scale = if self.frame.crs.is_some() { 1.0 } else { pixel.recip() };
        let area = match shared.first() {
            Some(ring) => {
                overlay::shared_area(first, second)
                    * self.frame.ground_area(ring[0])?
                    * scale
                    * scale
            }
            None => 0.0,
        };
        let metres = |(_, [a, b], depth): (f64, [Point; 2], f64)| -> Result<f64> {
            let across = if distance(a, b) < sliver {
                0.0
            } else {
                self.frame.ground_steps(a, [[b[0] - a[0], b[1] - a[1]]])?[0]
            };
            Ok(across.hypot(depth) * scale)
        };
        let names = pair
            .map(|part| parts.get_index(part).map(|(name, _)| name.clone()).unwrap_or_default());
        self.pairs.push(AuditPair {
            parts: names,
            shared_area: area,
            distance: nearest.map(metres).transpose()?,
            offenders: files.into_iter().collect(),
        });
        self.has_leak |= !shared.is_empty();
        self.offenders.extend(shared);
        Ok(())
    }
}

fn class_shares(part: &Dataset) -> Result<IndexMap<String, BTreeMap<i64, f64>>> {
    if part.core.layers.iter().all(|layer| layer.kind == Kind::Image) {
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
