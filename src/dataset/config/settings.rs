//! What a dataset is made of: the contents of `quadrat.toml`.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Layer;
use crate::budget::Budget;
use crate::error::{Result, error};
use crate::format::MemoryArray;
use crate::geometry::Spacing;
use crate::parse::setting::{self, keywords, options};
use crate::parse::stored::check_version;
use crate::parse::text;
use crate::runtime::{Bytes, container};
use crate::storage::Remote;

const VERSION: u64 = 1;

keywords! {
    /// What to do where files of the first image layer overlap.
    Overlap {
        /// They are one picture, and their ground is drawn once.
        Mosaic = "mosaic",
        /// Each file gives samples of its own.
        Separate = "separate",
    }
}

options! {
    /// The layers and settings of a [`Dataset`](crate::Dataset), built in code or loaded from a TOML file.
    ///
    /// ```
    /// use quadrat::{Config, Layer};
    ///
    /// let data = Config::new()
    ///     .layer("image", Layer::image(["data/image"]))
    ///     .layer("mask", Layer::mask(["data/mask"]))
    ///     .open()?;
    /// # Ok::<(), quadrat::Error>(())
    /// ```
    #[derive(Clone, Serialize, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    pub struct Config {
        version: u64 = VERSION,
        /// The folder from which relative paths start.
        base: PathBuf => set(impl Into<PathBuf>),
        /// Brings every window to this CRS, in place of its own file's.
        #[serde(deserialize_with = "setting::some_text")]
        crs: Option<String> => into(String),
        /// Resamples everything to this pixel size: one number, `[y, x]`, or `[z, y, x]` for
        /// volumes. Without a unit, such as that of `1.5mm`, it is in the units of the CRS.
        resolution: Spacing => set(impl Into<Spacing>),
        /// What to do where files overlap. The default is a mosaic, unless that hides a file.
        overlap: Option<Overlap> => set(Overlap),
        /// Keeps windows inside the polygons of this vector file.
        #[serde(serialize_with = "crate::storage::hide_queries")]
        region: Option<String> => into(String),
        /// A CSV file with a row for each crop and a column of paths for each layer.
        manifest: Option<PathBuf> => into(PathBuf),
        /// A folder in which headers and surveys are saved, so that later starts read neither.
        index: Option<PathBuf> => into(PathBuf),
        /// Leaves out files whose headers cannot be read, with a warning.
        skip_unreadable: bool => set(bool),
        /// The budget of surveys and statistics, and the default of loaders. Without it, those
        /// take 512 MiB, and loaders as much more as their batches and cores need.
        memory: Option<Bytes> => set(Bytes),
        /// A budget that surveys, statistics and loaders share, in place of `memory`.
        #[serde(skip)]
        budget: Option<Budget> => set(Budget),
        /// How to reach remote files.
        remote: Remote => set(Remote),
        layers: IndexMap<String, Layer>,
    }
}

impl Config {
    /// The size of the budget of a survey, or of other work on the dataset itself.
    pub(crate) fn usual_memory(&self) -> Bytes {
        self.memory.unwrap_or_else(container::default_budget)
    }

    /// A config with no layers yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a TOML file. Relative paths in it start from its folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut config =
            Self::parse(&text::read(path)?).map_err(|error| error.at(path.display()))?;
        config.base = path.parent().unwrap_or(path).join(&config.base).components().collect();
        Ok(config)
    }

    fn parse(source: &str) -> Result<Self> {
        let wrong = |cause: toml::de::Error| {
            let before =
                source.get(..cause.span().map_or(0, |span| span.start)).unwrap_or_default();
            error!(
                Config,
                "line {}: {}",
                before.split('\n').count(),
                setting::explain(cause.message())
            )
        };
        // A later version may have keys that would otherwise be called misspelt.
        let table: toml::Table = source.parse().map_err(wrong)?;
        let version = table.get("version").and_then(toml::Value::as_integer);
        check_version(version.map_or(VERSION, i64::unsigned_abs), VERSION, "config")?;
        toml::from_str(source).map_err(wrong)
    }

    /// Adds an array in memory to the layer of that name, as [`Layer::array`] does.
    #[must_use]
    pub fn array(mut self, layer: &str, name: &str, array: MemoryArray) -> Self {
        let own = self.layers.entry(layer.into()).or_default();
        *own = std::mem::take(own).array(name, array);
        self
    }

    /// Adds a layer, or replaces the one of that name. The first image layer sets the grid.
    #[must_use]
    pub fn layer(mut self, name: impl Into<String>, layer: Layer) -> Self {
        self.layers.insert(name.into(), layer);
        self
    }
}

crate::storage::debug_redacted!(Config);
