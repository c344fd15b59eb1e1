//! The settings of a job.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::area::Area;
use crate::budget::Budget;
use crate::error::{Result, bail};
use crate::geometry::{Crs, Length};
use crate::parse::setting::{self, keywords, options};
use crate::runtime::Bytes;
use crate::storage::Remote;
use crate::write::features::FeatureFormat;

keywords! {
    /// What the numbers of a map are. Of several bands of scores the highest wins, and one band
    /// gives class 1 above a threshold.
    MapHolds {
        /// The class of each pixel.
        Classes = "classes",
        /// Scores from 0 to 1.
        Probabilities = "probabilities",
        /// Scores that a softmax or a sigmoid turns into probabilities.
        Logits = "logits",
        /// Any other scores, such as heights. They give no confidence.
        Scores = "scores",
    }
}

options! {
    /// A layer with a polygon for each region of one class in a map.
    ///
    /// ```
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("cover.gpkg");
    /// let made = quadrat::Polygonize::new(["data/mask"], path).min_area("1ha".parse()?).run()?;
    /// assert!(made.features > 0);
    /// # Ok::<(), quadrat::Error>(())
    /// ```
    #[derive(Clone, Serialize, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    #[cfg_attr(feature = "cli", derive(clap::Args), group(skip))]
    pub struct Polygonize {
        /// The maps: files, folders, globs or URLs
        #[serde(deserialize_with = "setting::texts")]
        #[serde(serialize_with = "crate::storage::hide_queries")]
        #[arg(value_name = "MAP", required = true)]
        source: Vec<String>,
        /// A name that ends in .gpkg, .parquet, .fgb or .geojson
        #[arg(short = 'o', long = "output", value_name = "FILE")]
        path: PathBuf,
        /// Leaves out regions that are smaller than this, such as `10m2`, `1ha` or `16px`.
        #[arg(long, value_name = "AREA")]
        min_area: Option<Area> => set(Area),
        /// How far a simplified border may lie from the pixels' edges, such as `0.5m` or `1px`.
        #[arg(long, value_name = "LENGTH")]
        simplify: Option<Length> => set(Length),
        /// The classes that give no polygons, such as the background.
        #[arg(long, value_name = "CLASS", value_delimiter = ',', allow_hyphen_values = true)]
        ignore: Vec<i64> => set(impl Into<Vec<i64>>),
        #[arg(skip)]
        class_names: BTreeMap<i64, String>,
        /// What the map holds, where that is in doubt: `classes`, `probabilities`, `logits` or
        /// `scores`.
        #[arg(long, value_name = "WHAT")]
        holds: Option<MapHolds> => set(MapHolds),
        /// One band of scores gives class 1 above this. By default the scores must be from 0 to 1,
        /// and it is 0.5; 0 suits logits.
        #[arg(long, allow_negative_numbers = true)]
        threshold: Option<f64> => set(f64),
        /// Writes a square for each pixel, with its bands as the list `embedding`, in GeoParquet.
        #[arg(long)]
        pixels: bool => set(bool),
        /// Takes each map's date from its tags, so that maps of different dates stay apart even
        /// where they only touch or partly overlap.
        #[arg(long)]
        date_tags: bool => set(bool),
        /// The CRS of the layer; by default that of the maps.
        #[serde(deserialize_with = "setting::some_text")]
        #[arg(long)]
        crs: Option<String> => into(String),
        /// How to reach remote maps.
        #[arg(skip)]
        remote: Remote => set(Remote),
        /// The memory budget; by default 512 MiB, or a quarter of a container's limit.
        #[arg(long, value_name = "SIZE")]
        memory: Option<Bytes> => set(Bytes),
        /// The most threads that read; by default the number of cores.
        #[arg(long, value_name = "N")]
        threads: Option<usize> => set(usize),
        /// Replaces an earlier output.
        #[arg(long)]
        force: bool => set(bool),
        /// A budget to share with other work, in place of `memory`.
        #[serde(skip)]
        #[arg(skip)]
        budget: Option<Budget> => set(Budget),
    }
}

crate::storage::debug_redacted!(Polygonize);

impl Polygonize {
    /// For the maps in these files, folders, globs or URLs. `path` ends in `.gpkg`, `.parquet`,
    /// `.fgb` or `.geojson`.
    pub fn new(
        source: impl IntoIterator<Item = impl AsRef<Path>>,
        path: impl Into<PathBuf>,
    ) -> Self {
        let source = source.into_iter().map(|map| map.as_ref().to_string_lossy().into());
        Self { source: source.collect(), path: path.into(), ..Self::default() }
    }

    /// The names of classes, in place of any that the map has.
    #[must_use]
    pub fn class_names(mut self, names: impl IntoIterator<Item = (i64, impl ToString)>) -> Self {
        let names = names.into_iter().map(|(class, name)| (class, name.to_string()));
        self.class_names = names.collect();
        self
    }

    /// Refuses what is wrong whatever the maps. Call it before you spend hours on making them.
    pub fn check(&self) -> Result<()> {
        if !matches!(FeatureFormat::of(&self.path)?, FeatureFormat::GeoParquet) && self.pixels {
            let path = self.path.display();
            bail!(Config, "{path}: only GeoParquet holds embeddings; end the name in .parquet");
        }
        self.crs.as_deref().map(str::parse::<Crs>).transpose()?;
        let for_regions = [
            ("min_area", self.min_area.is_some()),
            ("simplify", self.simplify.is_some()),
            ("ignore", !self.ignore.is_empty()),
            ("class_names", !self.class_names.is_empty()),
            ("holds", self.holds.is_some()),
            ("threshold", self.threshold.is_some()),
        ];
        if let Some((name, _)) = for_regions.iter().find(|(_, is_set)| *is_set && self.pixels) {
            bail!(Config, "`{name}` applies to regions, not to `pixels`; remove one of them");
        }
        let area = self.min_area.map(|(Area::SquareMetres(it) | Area::Pixels(it))| it);
        let length = self.simplify.map(|(Length::Metres(it) | Length::Pixels(it))| it);
        if [area, length].iter().flatten().any(|size| !(0.0..f64::INFINITY).contains(size)) {
            bail!(Config, "`min_area` and `simplify` must be finite, and not negative");
        }
        if self.threshold.is_some_and(|threshold| !threshold.is_finite()) {
            bail!(Config, "`threshold` must be a finite number");
        }
        if self.threads == Some(0) {
            bail!(Config, "`threads` is 0; give at least 1");
        }
        if self.source.is_empty() {
            bail!(Config, "`source` names no map; give a file or a folder");
        }
        Ok(())
    }
}
