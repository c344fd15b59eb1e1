//! Measures how far the ground stays alike, and proposes a cell size and a buffer for a split.

mod extent;
mod fit;
mod points;
mod proposal;
mod space;
mod suggestion;
mod tiles;
mod variogram;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use self::extent::Extent;
use self::points::{MORE_TILES, Sampling, TILES};
use self::proposal::{FEWEST_CELLS, Proposal};
use self::space::Space;
use self::suggestion::spelt;
pub use self::suggestion::{Dependence, Suggestion, Variogram};
use self::tiles::{Tile, UsableTiles};
pub use self::variogram::Lag;
use crate::dataset::{Dataset, Kind, SampleShape};
use crate::error::{Result, bail};
use crate::geometry::{Size, X};
use crate::parse::setting::{self, options};

options! {
    /// The settings of a [`Suggestion`].
    ///
    /// ```
    /// # let data = quadrat::Config::load("data/quadrat.toml")?.open()?;
    /// let suggestion = quadrat::Suggest::new().size(64).run(&data)?;
    /// let splitter = quadrat::Splitter::cells("70,15,15".parse()?).size(64);
    /// let split = splitter.cell_size(suggestion.cell_size()).buffer(suggestion.buffer()).split(&data)?;
    /// # Ok::<(), quadrat::Error>(())
    /// ```
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    #[cfg_attr(feature = "cli", derive(clap::Args), group(skip))]
    pub struct Suggest {
        /// Makes sure that a cell holds a window of this size beside its buffer.
        #[arg(long)]
        size: Option<Size> => into(Size),
        /// Decides which pixels are compared.
        #[arg(long, default_value_t = 0)]
        seed: u64 => set(u64),
        /// The layers to measure. By default they are all images, masks and targets.
        #[serde(deserialize_with = "setting::texts")]
        #[arg(long = "layer", value_name = "NAME", value_delimiter = ',')]
        layers: Vec<String> => texts(),
    }
}

impl Suggest {
    /// The defaults, which each setter names.
    pub fn new() -> Self {
        Self::default()
    }

    /// Measures a dataset or a part, within its budget. It reads up to 512 tiles of each layer,
    /// and more only if the range is longer than a tile, or most have no valid pixel.
    pub fn run(&self, dataset: &Dataset) -> Result<Suggestion> {
        self.run_for(dataset, 0.0)
    }

    /// The same with cells that also suit a `buffer` that was chosen, in metres or else pixels.
    pub(crate) fn run_for(&self, dataset: &Dataset, buffer: f64) -> Result<Suggestion> {
        let numbers = self.layer_numbers(dataset)?;
        let window = self.window(dataset)?;
        dataset.formats()?;
        let space = Space::new(dataset)?;
        let ground = UsableTiles::of(&space)?;
        if ground.shares.is_empty() {
            bail!(Data, "{} has no ground to measure; check its region", dataset.title());
        }
        let extent = Extent::of(&space, &ground)?;
        let mut layers = IndexMap::new();
        for layer in numbers {
            dataset.expect_one_depth(layer)?;
            let sampling =
                Sampling { space: &space, ground: &ground, layer, tiles: TILES, seed: self.seed };
            layers.insert(dataset.layers()[layer].name.clone(), measure(sampling, &extent)?);
        }
        if layers.values().all(|layer| layer.dependence == Dependence::Unknown) {
            bail!(
                Data,
                "{} has too few valid pixels or targets to measure a range; check its nodata, or \
                 choose the cell size and the buffer yourself",
                dataset.title()
            );
        }

        let range = layers.values().filter_map(|layer| layer.range).fold(0.0, f64::max);
        // A buffer counts slices as it counts pixels, so thin slices need a wider one.
        let reach = range / space.pixels_per_slice.min(1.0);
        let mut proposal = Proposal::new(reach, window, &extent);
        proposal.cell_size = Proposal::new(reach.max(buffer), window, &extent).cell_size;
        let warnings = warnings(&space, &layers, &proposal, range);
        let in_metres = |length: f64| space.is_in_metres.then_some(length);
        let in_pixels = |length: f64| (!space.is_in_metres).then_some(length);
        Ok(Suggestion {
            range_m: in_metres(range),
            cell_size_m: in_metres(proposal.cell_size),
            buffer_m: in_metres(proposal.buffer),
            range_px: in_pixels(range),
            cell_size_px: in_pixels(proposal.cell_size.ceil()),
            buffer_px: in_pixels(proposal.buffer.ceil()),
            layers,
            warnings,
        })
    }

    fn layer_numbers(&self, dataset: &Dataset) -> Result<Vec<usize>> {
        let layers = dataset.layers();
        let has_values = |&number: &usize| {
            matches!(layers[number].kind, Kind::Image | Kind::Mask | Kind::Target)
        };
        if self.layers.is_empty() {
            return Ok((0..layers.len()).filter(has_values).collect());
        }
        let named = |name: &String| match dataset.layer_number(name)? {
            number if has_values(&number) => Ok(number),
            _ => bail!(
                Config,
                "layer `{name}` has no values to compare; name an image, a mask or a target"
            ),
        };
        self.layers.iter().map(named).collect()
    }

    /// The longest side of any layer's window, in pixels.
    fn window(&self, dataset: &Dataset) -> Result<Option<f64>> {
        let Some(size) = &self.size else { return Ok(None) };
        let shape = SampleShape::new(dataset, size, false)?;
        Ok(shape.layers.iter().chain([&shape.size]).flatten().max().map(|&side| side as f64))
    }
}

fn measure(sampling: Sampling, extent: &Extent) -> Result<Variogram> {
    let Sampling { space, ground, layer, tiles, seed } = sampling;
    let sample = sampling.take()?;
    let has_classes = sample.has_classes;
    let found = Variogram::new(variogram::measure(space, sample, seed)?, has_classes);
    // Long lags have only pairs of tiles to go by, which are far fewer than pairs of pixels.
    let dataset = space.dataset;
    let tile = Tile::shape(dataset)[X]
        .min(dataset.placements()[ground.shares[0].placement].ground.shape()[X]);
    let needs_more = found.dependence == Dependence::LevelsOff
        && found.range > Some(tile as f64 * extent.pixel)
        && dataset.layers()[layer].has_pixels()
        && (tiles as u64) < ground.tiles().min(MORE_TILES as u64);
    if needs_more { measure(Sampling { tiles: MORE_TILES, ..sampling }, extent) } else { Ok(found) }
}

fn warnings(
    space: &Space,
    layers: &IndexMap<String, Variogram>,
    proposal: &Proposal,
    range: f64,
) -> Vec<String> {
    let spell = |length| spelt(length, space.is_in_metres);
    let mut warnings = Vec::new();
    for (name, layer) in layers {
        warnings.extend(match layer.dependence {
            Dependence::Rising if space.dataset.has_own_spaces() => Some(format!(
                "layer `{name}` stays alike across whole files, so its range is unknown; split by \
                 file or by group"
            )),
            Dependence::Rising => Some(format!(
                "layer `{name}` does not level off within {}, so its range exceeds what this data \
                 can show; it may have a trend",
                spell(layer.range.unwrap_or(0.0))
            )),
            Dependence::Constant => {
                Some(format!("layer `{name}` has one value wherever it was read, and so no range"))
            }
            Dependence::Unknown => Some(format!(
                "layer `{name}` has too few valid pixels or targets to measure a range"
            )),
            Dependence::LevelsOff | Dependence::Independent => None,
        });
    }
    if proposal.falls_short {
        warnings.push(format!(
            "the range of {} exceeds what the data can afford, which is a buffer of {}; parts \
             will still be alike, so expect scores to be lower on new ground",
            spell(range),
            spell(proposal.buffer)
        ));
    }
    if proposal.is_crowded {
        warnings.push(format!(
            "the data holds fewer than {FEWEST_CELLS} cells that fit a window; use a smaller `size`"
        ));
    }
    warnings
}
