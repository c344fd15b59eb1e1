//! Windows that are put around a chosen pixel: one of a class, a heavy one, or a feature's middle.

use std::array::from_fn;
use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;

use super::weighted::WeightedIndex;
use crate::dataset::{Dataset, OpenLayer};
use crate::error::{Result, bail, listing, suggestion};
use crate::geometry::{Index, Window, X, times};
use crate::read::Reader;
use crate::runtime::{Random, parallel_map};
use crate::sampler::{Position, SampleSpace};
use crate::survey::{Count, FeatureCentre, Measure, Tally, feature_centres, ordering_tile};

/// The cells or the features that hold one class.
#[derive(Default)]
struct Class {
    items: Vec<u32>,
    weights: WeightedIndex,
}

enum Items {
    Cells(Measure, Arc<Tally>),
    Features(Vec<FeatureCentre>),
}

pub(super) struct Focus {
    items: Items,
    classes: Vec<Class>,
    shares: WeightedIndex,
    /// How far the pixel may lie from the window's centre.
    jitter: i64,
}

impl Focus {
    /// Pixels of a mask, by class, or pixels in proportion to their values.
    pub(super) fn on_pixels(
        dataset: &Dataset,
        measure: Measure,
        shares: &IndexMap<String, f64>,
        jitter: u32,
    ) -> Result<Self> {
        let tally = Tally::of(dataset, &measure)?;
        let placements = dataset.placements();
        let by_placement = Vec::from_iter(tally.counts.chunk_by(|a, b| a.placement == b.placement));
        let are_inside = parallel_map("placing windows", by_placement.len(), |number| {
            let placement = &placements[by_placement[number][0].placement as usize];
            let usable = dataset.usable(placement, &placement.ground)?;
            let is_inside = |count| !usable.clipped(&tally.window(placement, count)).is_empty();
            Ok(Vec::from_iter(by_placement[number].iter().map(is_inside)))
        })?;
        let inside = tally.counts.iter().zip(0..).zip(are_inside.concat()).filter(|it| it.1);
        let found = inside.map(|((count, item), _)| (count.key, item, count.amount)).collect();
        let layer = &dataset.layers()[measure.layers()[0]];
        Self::new(dataset, layer, Items::Cells(measure, tally), found, shares, jitter)
    }

    /// Features, each as likely as any other, or as any other of its class if there are `shares`.
    pub(super) fn on_features(
        dataset: &Dataset,
        layer: usize,
        shares: Option<&IndexMap<String, f64>>,
        jitter: u32,
    ) -> Result<Self> {
        let centres = feature_centres(dataset, layer)?;
        let layer = &dataset.layers()[layer];
        let class = |centre: &FeatureCentre| shares.map_or(0, |_| centre.value as i64);
        let found = centres.iter().zip(0..).map(|(it, item)| (class(it), item, 1.0)).collect();
        let none = IndexMap::new();
        Self::new(dataset, layer, Items::Features(centres), found, shares.unwrap_or(&none), jitter)
    }

    fn new(
        dataset: &Dataset,
        layer: &OpenLayer,
        items: Items,
        found: Vec<(i64, u32, f64)>,
        shares: &IndexMap<String, f64>,
        jitter: u32,
    ) -> Result<Self> {
        let mut classes = BTreeMap::<i64, Class>::new();
        for (key, item, amount) in found {
            let class = classes.entry(key).or_default();
            class.items.push(item);
            class.weights.add(amount);
        }
        if classes.is_empty() {
            bail!(
                Data,
                "layer `{}` has nothing in {} to put a window around; check the layer, or split \
                 with `balance`",
                layer.name,
                dataset.title()
            );
        }
        let mut wanted = BTreeMap::from_iter(
            classes.keys().filter(|_| shares.is_empty()).map(|&key| (key, 1.0)),
        );
        for (name, &share) in shares {
            let named = layer.labels().map_or(&[][..], |labels| &labels.classes);
            let known = named.iter().find(|class| class.0 == *name).map(|class| class.1);
            let Some(key) = known.or(name.parse().ok()) else {
                let advice = suggestion(name, named.iter().map(|class| class.0.as_str()));
                bail!(Config, "`{name}` is not a class of layer `{}`; {advice}", layer.name);
            };
            if !(0.0..f64::INFINITY).contains(&share) {
                bail!(Config, "the share of class {name} is {share}; it must be 0 or more");
            }
            if share > 0.0 && !classes.contains_key(&key) {
                let present = listing(&Vec::from_iter(classes.keys()), 20);
                bail!(
                    Data,
                    "class {name} of layer `{}` does not occur in {}, which has {present}; drop \
                     it, or split with `balance`",
                    layer.name,
                    dataset.title()
                );
            }
            wanted.extend((share > 0.0).then_some((key, share)));
        }
        if wanted.is_empty() {
            bail!(Config, "all shares are 0; give at least one class a share");
        }
        let mut weights = WeightedIndex::default();
        wanted.values().for_each(|&share| weights.add(share));
        Ok(Self {
            items,
            classes: wanted.keys().filter_map(|key| classes.remove(key)).collect(),
            shares: weights,
            jitter: jitter.into(),
        })
    }

    pub(super) fn measure(&self) -> Option<&Measure> {
        match &self.items {
            Items::Cells(measure, _) => Some(measure),
            Items::Features(_) => None,
        }
    }

    pub(super) fn classes(&self) -> usize {
        self.classes.len()
    }

    /// A sample keeps its class through all of its candidates, so the shares hold wherever a class
    /// lies.
    pub(super) fn draw_class(&self, random: &mut Random) -> usize {
        self.shares.draw(random)
    }

    /// The next candidate of a class, if a window can hold its pixel. It always uses five words.
    pub(super) fn draw(
        &self,
        space: &SampleSpace,
        reader: &mut Reader,
        (class, deformation): (usize, Option<u64>),
        random: &mut Random,
    ) -> Result<Option<Position>> {
        let Class { items, weights } = &self.classes[class];
        let item = items[weights.draw(random)] as usize;
        let share = random.unit();
        let jitter: Index =
            from_fn(|_| random.below(2 * self.jitter as u64 + 1) as i64 - self.jitter);
        let (placement, pixel) = match &self.items {
            Items::Features(centres) => (centres[item].placement, Some(centres[item].pixel)),
            Items::Cells(measure, tally) => (
                tally.counts[item].placement,
                pick_pixel(&space.dataset, reader, measure, tally, &tally.counts[item], share)?,
            ),
        };
        pixel
            .map_or(Ok(None), |pixel| around(space, placement as usize, pixel, jitter, deformation))
    }
}

/// The pixel at which `share` of the count's amount is reached.
fn pick_pixel(
    dataset: &Dataset,
    reader: &mut Reader,
    measure: &Measure,
    tally: &Tally,
    count: &Count,
    share: f64,
) -> Result<Option<Index>> {
    let whole = dataset.whole();
    let placement = &dataset.placements()[count.placement as usize];
    let mut left = share * count.amount;
    let mut picked = None;
    measure.scan(
        &whole,
        reader,
        placement,
        (&whole.usable(placement, &tally.window(placement, count))?, ordering_tile(dataset)),
        |mut at, numbers| {
            for &number in numbers {
                if let Some((_, amount)) =
                    measure.count(number).filter(|(key, _)| *key == count.key && left >= 0.0)
                {
                    (left, picked) = (left - amount, Some(at));
                }
                at[X] += 1;
            }
        },
    )?;
    Ok(picked)
}

/// The window that holds `pixel` as near to its centre, plus `jitter`, as the part allows.
fn around(
    space: &SampleSpace,
    number: usize,
    pixel: Index,
    mut jitter: Index,
    deformation: Option<u64>,
) -> Result<Option<Position>> {
    let windows = space.windows(number)?;
    let anchor = windows.anchor;
    let at = |placement, start| Position { deformation, ..space.position(placement, start) };
    let views = space.deformations_of(&windows, at(number, [0; 3]));
    if let Some(first) = views.first() {
        // It counts in the pixels of the deformed window.
        let most = first.inner_half(anchor.shape()).map(|half| (half - 1.0).max(0.0));
        let step = from_fn(|axis| (jitter[axis] as f64).clamp(-most[axis], most[axis]));
        jitter = times(&first.matrix, step).map(|step| step as i64);
    }
    let reach = Window::new(pixel, [1; 3]).origins_meeting(&anchor);
    let ideal: Index = from_fn(|axis| pixel[axis] - anchor.end[axis] / 2 + jitter[axis]);
    let mut best: Option<(i64, Position)> = None;
    let near =
        if space.shape.follows_files() { vec![number] } else { space.near(number, &reach)? };
    for other in near {
        let windows = space.windows(other)?;
        let mut positions = space.dataset.positions(&windows, &reach)?;
        for view in views.iter().filter(|_| !space.shape.pad) {
            let footprints = windows.footprints(view, false);
            positions = positions.intersection(&space.dataset.positions(&footprints, &reach)?);
        }
        for window in positions.windows() {
            let start: Index =
                from_fn(|axis| ideal[axis].clamp(window.start[axis], window.end[axis] - 1));
            let away = (0..3).map(|axis| (start[axis] - ideal[axis]).pow(2)).sum();
            let within = from_fn(|axis| pixel[axis] - start[axis]);
            let is_shown = views.iter().all(|view| view.shows(anchor.shape(), within));
            if is_shown && best.is_none_or(|(least, _)| away < least) {
                best = Some((away, at(other, start)));
            }
        }
    }
    Ok(best.map(|(_, position)| position))
}
