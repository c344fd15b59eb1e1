//! A layer with its files found and indexed.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Asset, Footprints, LabelFile, Labels, Membership, Source};
use crate::dataset::config::{Composite, Kind, Layer, Quality, Resampling};
use crate::error::Result;
use crate::geometry::{Bounds, Grid, Index, Vector};
use crate::parse::period::Period;
use crate::storage::Address;

/// The pixels of a layer that keeps its own resolution, beside those of the scenes.
#[derive(Clone, Copy)]
pub(crate) struct Native {
    /// How many of the scene's one of them spans, along z, y and x.
    pub ratio: Vector,
    /// After how many of the scene's their borders meet again, or 1 if they never do.
    pub step: Index,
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
    pub has_date_axis: bool,
    pub native: Option<Native>,
    /// The rows of the manifest that give it no file.
    pub(in crate::dataset) absent_rows: HashSet<u32>,
    /// Empty until all files are placed.
    pub(in crate::dataset) footprints: Footprints,
    /// The images that its files are named after, each with the number of its only file.
    pub(in crate::dataset) namesakes: HashMap<u32, Option<u32>>,
}

impl OpenLayer {
    /// Whether it chooses among all of its dates, rather than show that of the scene.
    pub(crate) fn is_stack(&self) -> bool {
        self.is_series() || self.options.composite.is_some() || self.options.within.is_some()
    }

    /// Whether it asks for a step for each of several dates or periods.
    pub(in crate::dataset) fn is_series(&self) -> bool {
        self.options.dates.is_some() || self.options.period.is_some()
    }

    /// Whether it may show other dates than the sample's own.
    pub(crate) fn has_other_dates(&self) -> bool {
        self.options.setting_of_time().is_some()
    }

    /// Whether a sample lists the date of each of its steps.
    pub(crate) fn shows_dates(&self) -> bool {
        self.has_date_axis || (self.has_other_dates() && self.composite().is_none())
    }

    /// How it makes one step of several dates, if it does.
    pub(crate) fn composite(&self) -> Option<Composite> {
        let has_periods = self.options.period.is_some() && self.kind == Kind::Image;
        self.options.composite.or(has_periods.then_some(Composite::Median))
    }

    /// Whether a sample may have no file of it at all.
    pub(crate) fn may_be_absent(&self) -> bool {
        self.options.optional || !self.absent_rows.is_empty()
    }

    /// The place of one of its own assets among them.
    pub(crate) fn number_of(&self, asset: &Asset) -> usize {
        (std::ptr::from_ref(asset).addr() - self.assets().as_ptr().addr()) / size_of::<Asset>()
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
