//! A seeded sample of a layer's valid pixels, or of its targets.

use std::array::from_fn;

use super::space::{Position, Space, middle};
use super::tiles::{Tile, UsableTiles};
use crate::dataset::{Content, Dataset, Kind, Placement};
use crate::error::Result;
use crate::format::{Value, for_type};
use crate::geometry::{Index, Window};
use crate::read::{Reader, VALID, with_readers};
use crate::runtime::{Purpose, Random};
use crate::survey::feature_centres;

/// The tiles that are read at first, and those for a range that reaches from one to the next.
pub(super) const TILES: usize = 512;
pub(super) const MORE_TILES: usize = 2048;
/// The most tiles that are searched for valid pixels.
const SEARCHED_TILES: u64 = 1 << 18;
const POINTS: usize = 1 << 16;
/// Pixels are drawn in clusters of this many, which give the short lags.
const CLUSTER: usize = 4;
/// Of more bands, this many are taken at even steps.
pub(super) const BANDS: usize = 8;
/// The sample, and the copy that sorting it takes.
const SAMPLE_BYTES: usize = 2 * POINTS * size_of::<Observation>();

#[derive(Clone, Copy)]
pub(super) struct Observation {
    pub place: Position,
    /// Only points of one group are paired: a frame, and a date.
    pub group: (u32, Option<i64>),
    /// Its tile, or its own number if it is a target. Points of one tile tend to err together.
    pub origin: u32,
    pub values: [f64; BANDS],
}

pub(super) struct Sample {
    pub points: Vec<Observation>,
    pub has_classes: bool,
}

pub(super) struct Sampling<'a> {
    pub space: &'a Space<'a>,
    pub ground: &'a UsableTiles,
    pub layer: usize,
    pub tiles: usize,
    pub seed: u64,
}

impl Sampling<'_> {
    fn dataset(&self) -> &Dataset {
        self.space.dataset
    }

    pub(super) fn take(&self) -> Result<Sample> {
        let layer = &self.dataset().layers()[self.layer];
        let points = if layer.kind == Kind::Target { self.targets()? } else { self.pixels()? };
        let has_classes = match layer.kind {
            Kind::Mask => {
                !self.dataset().formats()?[self.layer].holds_values
                    && points.iter().all(|point| point.values[0].fract() == 0.0)
            }
            _ => layer.labels().is_some_and(|labels| !labels.classes.is_empty()),
        };
        Ok(Sample { points, has_classes })
    }

    fn group(&self, placement: &Placement) -> (u32, Option<i64>) {
        let time = self.dataset().scene(placement).time.filter(|_| self.ground.is_series);
        (self.space.frame(placement), time.map(|time| time.start))
    }

    fn targets(&self) -> Result<Vec<Observation>> {
        let dataset = self.dataset();
        let placements = dataset.placements();
        let mut found: Vec<(usize, Index, [f64; BANDS])> = Vec::new();
        if let Content::Values(columns) = &dataset.layers()[self.layer].content {
            let mut numbers: Vec<usize> =
                self.ground.shares.iter().map(|own| own.placement).collect();
            thin(&mut numbers, self.seed);
            for number in numbers {
                let placement = &placements[number];
                let row = dataset.asset(placement).row.unwrap_or(0) as usize;
                let values = of_bands(columns.len(), |column| columns[column][row]);
                found.extend(values.map(|values| (number, middle(placement), values)));
            }
        } else {
            let mut centres = feature_centres(dataset, self.layer)?;
            thin(&mut centres, self.seed);
            for centre in centres {
                let values = of_bands(1, |_| centre.value);
                found
                    .extend(values.map(|values| (centre.placement as usize, centre.pixel, values)));
            }
        }
        found.sort_by_key(|target| target.0);
        let mut points = Vec::new();
        for same in found.chunk_by(|a, b| a.0 == b.0) {
            let placement = &placements[same[0].0];
            let pixels: Vec<Index> = same.iter().map(|target| target.1).collect();
            for (place, &(.., values)) in
                self.space.places(placement, &pixels)?.into_iter().zip(same)
            {
                let origin = points.len() as u32;
                let group = self.group(placement);
                points.extend(place.map(|place| Observation { place, group, origin, values }));
            }
        }
        Ok(points)
    }

    fn pixels(&self) -> Result<Vec<Observation>> {
        let mut random = Random::new(Purpose::Position, self.seed, 0, 0);
        let mut tiles = self.ground.choose(self.tiles, &mut random);
        let mut points = self.draw(&tiles)?;
        let mut filled = points.chunk_by(|a, b| a.origin == b.origin).count();
        // Where labels are sparse, or most of the ground is nodata, more has to be searched.
        let mut searched = tiles.len();
        while filled < self.tiles / 4 && (searched as u64) < self.ground.tiles().min(SEARCHED_TILES)
        {
            searched *= 8;
            let wider = self.ground.choose(searched, &mut random);
            let has_any = self.read(&wider, |_, pixels| Ok(!pixels.valid.is_empty()))?;
            let kept = wider.into_iter().zip(has_any).filter(|(_, has_any)| *has_any);
            tiles = kept.map(|(tile, _)| tile).collect();
            filled = tiles.len();
        }
        if searched > self.tiles {
            points.clear();
            points = self.draw(&self.ground.only(&tiles).choose(self.tiles, &mut random))?;
        }
        Ok(points)
    }

    fn draw(&self, tiles: &[Tile]) -> Result<Vec<Observation>> {
        let clusters = POINTS / CLUSTER / tiles.len().max(1);
        let points = self.read(tiles, |number, pixels| {
            let placement = &self.dataset().placements()[tiles[number].placement];
            let mut random = Random::new(Purpose::Sample, self.seed, 0, number as u64);
            let drawn = pixels.clusters(clusters, &mut random);
            let point = |(place, pixel): (Option<Position>, &Index)| {
                let values = (pixels.values)(pixels.window.offset(*pixel))?;
                Some(Observation {
                    place: place?,
                    group: self.group(placement),
                    origin: number as u32,
                    values,
                })
            };
            let places = self.space.places(placement, &drawn)?;
            Ok(places.into_iter().zip(&drawn).filter_map(point).collect::<Vec<_>>())
        })?;
        Ok(points.concat())
    }

    fn read<T: Send>(
        &self,
        tiles: &[Tile],
        work: impl Fn(usize, &Pixels) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let dataset = self.dataset();
        let shape = Tile::shape(dataset);
        let mut shapes = vec![[0; 3]; dataset.layers().len()];
        shapes[self.layer] = shape;
        let extra = SAMPLE_BYTES + Window::of_shape(shape).volume() * size_of::<u32>();
        with_readers(dataset, "sampling pixels", tiles.len(), (&shapes, extra), |reader, number| {
            self.read_tile(reader, &tiles[number], |pixels| work(number, pixels))
        })
    }

    fn read_tile<T>(
        &self,
        reader: &mut Reader,
        tile: &Tile,
        work: impl FnOnce(&Pixels) -> Result<T>,
    ) -> Result<T> {
        let dataset = self.dataset();
        let placement = &dataset.placements()[tile.placement];
        let usable = dataset.usable(placement, &tile.window(dataset))?;
        let window = usable.hull();
        let data_type = dataset.formats()?[self.layer].data_type;
        // Of a mask, the first band stands for all.
        let is_image = dataset.layers()[self.layer].kind == Kind::Image;
        let (bytes, states) = reader.window(dataset.view(placement), self.layer, &window)?;
        let bands = bytes.len() / (window.volume() * data_type.size()).max(1);
        let mut scaling = dataset.scaling(self.layer)?;
        scaling.truncate(if is_image { bands } else { 1 });
        let mut valid = Vec::with_capacity(window.volume());
        for span in usable.windows().flat_map(|piece| window.spans(&piece)) {
            let offsets = span.start as u32..span.end as u32;
            match states[span].iter().min() {
                Some(&VALID) => valid.extend(offsets),
                _ => valid.extend(offsets.filter(|&offset| states[offset as usize] == VALID)),
            }
        }
        valid.sort_unstable();
        let values = |offset: usize| {
            of_bands(scaling.len(), |band| {
                let at = band * window.volume() + offset;
                let value =
                    for_type!(data_type, T => bytemuck::cast_slice::<_, T>(bytes)[at].to_f64());
                value * scaling[band][0] + scaling[band][1]
            })
        };
        work(&Pixels { window, valid, values: &values })
    }
}

fn thin<T>(targets: &mut Vec<T>, seed: u64) {
    Random::new(Purpose::Order, seed, 0, 0).shuffle(targets);
    targets.truncate(POINTS);
}

/// The values of the bands that are taken, and zeros after them, if all are finite.
fn of_bands(bands: usize, value: impl Fn(usize) -> f64) -> Option<[f64; BANDS]> {
    let taken = bands.min(BANDS);
    let values = from_fn(|band| if band < taken { value(band * bands / taken) } else { 0.0 });
    values.iter().all(|value: &f64| value.is_finite()).then_some(values)
}

/// A tile that has been read.
struct Pixels<'a> {
    window: Window,
    /// The offsets of its usable, valid pixels, in ascending order.
    valid: Vec<u32>,
    values: &'a dyn Fn(usize) -> Option<[f64; BANDS]>,
}

impl Pixels<'_> {
    /// Distinct valid pixels: some anywhere, and others around those at logarithmic distances.
    fn clusters(&self, count: usize, random: &mut Random) -> Vec<Index> {
        let pixel = |offset: u32| self.window.tile_at(offset as usize, [1; 3]).start;
        if self.valid.len() <= count * CLUSTER {
            return self.valid.iter().map(|&offset| pixel(offset)).collect();
        }
        let shape = self.window.shape();
        let axes = shape.iter().filter(|&&side| side > 1).count();
        // Beyond this, the clusters themselves are near enough to each other.
        let reach = (self.window.volume() as f64 / count as f64).powf(1.0 / axes as f64);
        let mut drawn = Vec::with_capacity(count * CLUSTER);
        for _ in 0..count {
            let first = pixel(self.valid[random.below(self.valid.len() as u64) as usize]);
            drawn.push(first);
            for _ in 1..CLUSTER {
                let lag = reach.powf(random.unit());
                let step = shape.map(|side| if side > 1 { random.unit() - 0.5 } else { 0.0 });
                let length = step.iter().map(|along| along * along).sum::<f64>().sqrt();
                let other =
                    from_fn(|axis| first[axis] + (step[axis] / length * lag).round() as i64);
                if self.window.contains(&Window::new(other, [1; 3]))
                    && self.valid.binary_search(&(self.window.offset(other) as u32)).is_ok()
                {
                    drawn.push(other);
                }
            }
        }
        drawn.sort_unstable();
        drawn.dedup();
        drawn
    }
}
