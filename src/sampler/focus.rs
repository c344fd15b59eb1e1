//! Windows that are put around a chosen pixel: one of a class, a heavy one, or a feature's middle.

use std::array::from_fn;
use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;

use super::Place;
use super::lottery::WeightedIndex;
use crate::dataset::{Dataset, OpenLayer, SampleShape};
use crate::error::{Result, bail, error, listing, suggestion};
use crate::geometry::{Index, Region, Window, X};
use crate::read::Reader;
use crate::runtime::{Random, parallel_map};
use crate::survey::{Count, FeatureCentre, Measure, Tally, ordering_tile, spots};

/// The cells or the features that hold one class.
#[derive(Default)]
struct Class {
    items: Vec<u32>,
    lottery: WeightedIndex,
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
        let by_placement: Vec<&[Count]> =
            tally.counts.chunk_by(|a, b| a.placement == b.placement).collect();
        let are_inside = parallel_map("placing windows", by_placement.len(), |number| {
            let placement = &placements[by_placement[number][0].placement as usize];
            let usable = dataset.usable(placement, &placement.ground)?;
            Ok(Vec::from_iter(
                by_placement[number]
                    .iter()
                    .map(|count| !usable.clipped(&tally.window(placement, count)).is_empty()),
            ))
        })?;
        let inside = tally
            .counts
            .iter()
            .zip(0..)
            .zip(are_inside.concat())
            .filter(|(_, is_inside)| *is_inside);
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
        let spots = spots(dataset, layer)?;
        let layer = &dataset.layers()[layer];
        let found = spots
            .iter()
            .zip(0..)
            .map(|(spot, item)| (shares.map_or(0, |_| spot.value as i64), item, 1.0))
            .collect();
        Self::new(
            dataset,
            layer,
            Items::Features(spots),
            found,
            shares.unwrap_or(&IndexMap::new()),
            jitter,
        )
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
            class.lottery.add(amount);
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
            let key = named
                .iter()
                .find(|class| class.0 == *name)
                .map(|class| class.1)
                .or(name.parse().ok())
                .ok_or_else(|| {
                    error!(
                        Config,
                        "`{name}` is not a class of layer `{}`; {}",
                        layer.name,
                        suggestion(name, named.iter().map(|class| class.0.as_str()))
                    )
                })?;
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
        let mut lottery = WeightedIndex::default();
        wanted.values().for_each(|&share| lottery.add(share));
        Ok(Self {
            items,
            classes: wanted.keys().filter_map(|key| classes.remove(key)).collect(),
            shares: lottery,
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
        dataset: &Dataset,
        shape: &SampleShape,
        reader: &mut Reader,
        class: usize,
        random: &mut Random,
    ) -> Result<Option<Place>> {
        let Class { items, lottery } = &self.classes[class];
        let item = items[lottery.draw(random)] as usize;
        let ticket = random.unit();
        let jitter: Index =
            from_fn(|_| random.below(2 * self.jitter as u64 + 1) as i64 - self.jitter);
        let (placement, pixel) = match &self.items {
            Items::Features(spots) => (spots[item].placement, Some(spots[item].pixel)),
            Items::Cells(measure, tally) => (
                tally.counts[item].placement,
                pick_pixel(dataset, reader, measure, tally, &tally.counts[item], ticket)?,
            ),
        };
        pixel.map_or(Ok(None), |pixel| around(dataset, shape, placement as usize, pixel, jitter))
    }
}

/// The pixel at which `ticket` of the count's amount is reached.
fn pick_pixel(
    dataset: &Dataset,
    reader: &mut Reader,
    measure: &Measure,
    tally: &Tally,
    count: &Count,
    ticket: f64,
) -> Result<Option<Index>> {
    let whole = dataset.whole();
    let placement = &dataset.placements()[count.placement as usize];
    let mut left = ticket * count.amount;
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
    dataset: &Dataset,
    shape: &SampleShape,
    number: usize,
    pixel: Index,
    jitter: Index,
) -> Result<Option<Place>> {
    let placement = &dataset.placements()[number];
    let anchor = dataset.sample_windows(placement, shape)?.anchor;
    let (reach, ideal): (_, Index) = (
        Window::new(pixel, [1; 3]).origins_meeting(&anchor),
        from_fn(|axis| pixel[axis] - anchor.end[axis] / 2 + jitter[axis]),
    );
    let mut best: Option<(i64, Place)> = None;
    let near = if shape.follows_files() {
        vec![(number, placement)]
    } else {
        dataset.placements_near(&dataset.scene(placement).grid, &reach)?
    };
    for (number, other) in near.into_iter().filter(|(_, other)| other.scene == placement.scene) {
        let positions: Region =
            dataset.positions(other, &dataset.sample_windows(other, shape)?, &reach)?;
        for window in positions.windows() {
            let position: Index =
                from_fn(|axis| ideal[axis].clamp(window.start[axis], window.end[axis] - 1));
            let away = (0..3).map(|axis| (position[axis] - ideal[axis]).pow(2)).sum();
            if best.is_none_or(|(least, _)| away < least) {
                best = Some((away, Place { placement: number, position }));
            }
        }
    }
    Ok(best.map(|(_, place)| place))
}
