//! A layer with its files found and indexed.

use std::collections::{BTreeSet, HashMap};

use super::{Asset, Footprints, LabelFile, Labels, Membership, Source};
use crate::dataset::config::{Kind, Layer, Quality, Resampling};
use crate::error::Result;
use crate::geometry::{Bounds, Grid};
use crate::parse::period::Period;
use crate::storage::Address;

/// The dates that a sample has of a layer. Both are `None` if it shows only its scene's date.
#[derive(Clone, Copy)]
pub(crate) struct Dates {
    /// How many are chosen and read. That many must cover a window.
    pub read: Option<usize>,
    /// The length of the array's date axis.
    pub delivered: Option<usize>,
}

#[derive(Clone)]
pub(crate) enum Content {
    /// From the lowest in a mosaic to the highest: by date, then by name.
    Rasters(Vec<Asset>),
    Labels(Labels),
    /// For each column of the manifest, a value for each row.
    Values(Vec<Vec<f64>>),
}

#[derive(Clone)]
pub(crate) struct OpenLayer {
    pub name: String,
    pub kind: Kind,
    pub options: Layer,
    pub resampling: Resampling,
    pub quality: Option<Quality>,
    pub band_names: Vec<String>,
    pub content: Content,
    /// The axes on which a volume's shape is not its partner's.
    pub mismatched: [bool; 3],
    pub dates: Dates,
    /// Empty until all files are placed.
    pub(in crate::dataset) footprints: Footprints,
    /// The images that its files are named after, each with the number of its only file.
    pub(in crate::dataset) namesakes: HashMap<u32, Option<u32>>,
}

impl OpenLayer {
    /// Whether it chooses among all of its dates, rather than show that of the scene.
    pub(crate) fn is_stack(&self) -> bool {
        self.dates.read.is_some()
    }

    /// Its rasters, if it has any.
    pub(crate) fn assets(&self) -> &[Asset] {
        match &self.content {
            Content::Rasters(assets) => assets,
            _ => &[],
        }
    }

    pub(in crate::dataset) fn assets_mut(&mut self) -> &mut [Asset] {
        match &mut self.content {
            Content::Rasters(assets) => assets,
            _ => &mut [],
        }
    }

    pub(crate) fn labels(&self) -> Option<&Labels> {
        match &self.content {
            Content::Labels(labels) => Some(labels),
            _ => None,
        }
    }

    /// Whether it gives a value for each pixel.
    pub(crate) fn has_pixels(&self) -> bool {
        !matches!(self.kind, Kind::Boxes | Kind::Target)
    }

    pub(in crate::dataset) fn label_files(&self) -> &[LabelFile] {
        self.labels().map_or(&[], |labels| &labels.files)
    }

    /// Each file's grid, and its bounds on that.
    pub(in crate::dataset) fn places(&self) -> Vec<(&Grid, Option<Bounds>)> {
        let rasters = self.assets().iter();
        let rasters = rasters.map(|asset| (asset.grid(), Some(Bounds::of_window(&asset.extent()))));
        let vectors = self.label_files().iter().map(|file| &file.features);
        rasters.chain(vectors.map(|features| (features.grid(), features.bounds()))).collect()
    }

    /// The address of every file, some more than once.
    pub(in crate::dataset) fn addresses(&self) -> impl Iterator<Item = &Address> {
        let rasters = self.assets().iter().flat_map(Asset::all_sources).map(Source::address);
        rasters.chain(self.label_files().iter().map(|file| &file.address))
    }

    pub(in crate::dataset) fn periods(&self) -> BTreeSet<Period> {
        let vectors = self.label_files().iter().map(|file| file.time);
        self.assets().iter().map(|asset| asset.time).chain(vectors).flatten().collect()
    }

    /// The number of the one file that has an image's name.
    pub(in crate::dataset) fn only_namesake(&self, image: &Asset) -> Option<u32> {
        *self.namesakes.get(&image.namesake?)?
    }

    pub(in crate::dataset) fn namesakes_and_times(
        &mut self,
    ) -> Vec<(&mut Option<u32>, &mut Option<Period>)> {
        match &mut self.content {
            Content::Rasters(all) => {
                all.iter_mut().map(|it| (&mut it.namesake, &mut it.time)).collect()
            }
            Content::Labels(all) => {
                all.files.iter_mut().map(|it| (&mut it.namesake, &mut it.time)).collect()
            }
            Content::Values(_) => Vec::new(),
        }
    }

    /// Makes its files findable, once they are placed and dated.
    pub(in crate::dataset) fn index(&mut self) -> Result<()> {
        let membership = |number: usize| match self.assets().get(number) {
            Some(&Asset { row, time, .. }) => Membership { row, time },
            None => {
                let LabelFile { row, time, .. } = self.label_files()[number];
                Membership { row, time }
            }
        };
        self.footprints = Footprints::new(&self.places(), membership)?;
        let mut namesakes = HashMap::new();
        for ((namesake, _), number) in self.namesakes_and_times().into_iter().zip(0..) {
            let Some(namesake) = *namesake else { continue };
            namesakes.entry(namesake).and_modify(|only| *only = None).or_insert(Some(number));
        }
        self.namesakes = namesakes;
        Ok(())
    }
}
