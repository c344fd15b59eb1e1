//! Makes maps of georeferenced chips.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::blend_writer::BlendWriter;
use super::plan::{self, Label, OutputPlan};
use super::resizing::Scale;
use super::sampled::{self, refuse_several_layers};
use super::spec::InputSpec;
use super::{StitchOptions, ranks, record};
use crate::dataset::{Config, Dataset, Layer, Overlap, Placement, Scene};
use crate::error::{Result, bail, listing};
use crate::geometry::{Region, Window};
use crate::parse::text::counted;
use crate::read::{self, MemoryEstimate, Reader};
use crate::runtime::Scratch;
use crate::write::blocks::Fragment;

/// What [`StitchOptions::stitch_chips`] made.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Stitched {
    /// The maps that were written.
    pub maps: Vec<PathBuf>,
    /// The chips that went into them.
    pub chips: usize,
    /// The number of maps that were finished already, or are another rank's.
    pub skipped: usize,
    /// What was found among the chips that could hurt a map. Show it to the user.
    pub warnings: Vec<String>,
}

impl fmt::Display for Stitched {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let maps: Vec<_> = self.maps.iter().map(|path| path.display()).collect();
        match maps.len() {
            0 => write!(f, "Stitched nothing.")?,
            _ => write!(f, "Stitched {} into {}.", counted(self.chips, "chip"), listing(&maps, 3))?,
        }
        match self.skipped {
            0 => Ok(()),
            skipped => write!(f, " Skipped {}.", counted(skipped, "map")),
        }
    }
}

impl StitchOptions {
    /// Blends the chips of an image layer into maps.
    ///
    /// `output` is as for [`build`](Self::build), where a scene is all the chips on one grid.
    /// With `crs`, they are all brought to one grid in that CRS.
    pub fn stitch_chips(
        &self,
        chips: Layer,
        crs: Option<&str>,
        output: impl AsRef<Path>,
    ) -> Result<Stitched> {
        if self.output_scale.is_some() || self.source_grid || self.int8.is_some() {
            bail!(
                Config,
                "chips keep their grid and type; drop output_scale, source_grid and int8"
            );
        }
        chips.paths.iter().try_for_each(|path| refuse_several_layers(Path::new(path)))?;
        chips.paths.iter().try_for_each(|path| refuse_arrays(Path::new(path)))?;
        let mut config = Config::new().layer("chips", chips).overlap(Overlap::Separate);
        config.crs = crs.map(Into::into);
        let dataset = config.open()?;
        if let Some(lost) = dataset.primary().assets().iter().find(|asset| asset.row.is_some()) {
            bail!(
                Data,
                "{}: has no georeferencing, so its place in a map is not known; give only chips \
                 that have",
                lost.address()
            );
        }
        let all = plan::outputs(&dataset, output.as_ref(), labels(&dataset)?, (Scale::ONE, false))?;
        let count = all.len();
        let record_of = |map: &OutputPlan| record::of(&dataset, map, self, &[], std::iter::empty());
        // The chips stand for the model.
        let maps = ranks::share(all, self, true, |planned| planned.scenes.len() as u64, record_of)?;
        if !maps.is_empty() {
            self.blend_chips(&dataset, &maps)?;
        }
        Ok(Stitched {
            chips: maps.iter().map(|planned| planned.scenes.len()).sum(),
            skipped: count - maps.len(),
            maps: maps.into_iter().map(|planned| planned.path).collect(),
            warnings: dataset.warnings().to_vec(),
        })
    }

    fn blend_chips(&self, dataset: &Dataset, maps: &[OutputPlan]) -> Result<()> {
        let format = dataset.formats()?[0];
        let placements = dataset.placements();
        let is_covered = |planned: &OutputPlan| {
            let windows = chips_of(dataset, planned).into_iter().map(|chip| chip.0.into());
            Region::union_of(windows).volume() == Window::of_shape(planned.shape).volume() as u64
        };
        let input = InputSpec::of_chips(dataset, !maps.iter().all(is_covered))?;
        let largest = placements.iter().fold(Window::default(), |hull, placement| {
            hull.hull(&Window::of_shape(placement.window.shape()))
        });
        let estimate = MemoryEstimate::new(dataset, &[largest.shape()])?;

        let reading = estimate.reader + estimate.shared + largest.volume();
        let budget = self.write.choose_budget()?;
        let mut writer = BlendWriter::new(input, maps, self, budget.resources(), Some(reading))?;
        let mut reader = Reader::new(budget.resources().clone());
        let mut flags = Scratch::default();

        for planned in maps {
            let chips = chips_of(dataset, planned);
            let mut map = writer.open(planned, chips.iter().map(|chip| Ok(chip.0)))?;
            for (window, placement) in chips {
                map.report()?;
                let (values, states) =
                    reader.window(dataset.view(placement), 0, &placement.window)?;
                let valid = flags.bytes(states.len())?;
                for (flag, &state) in valid.iter_mut().zip(states) {
                    *flag = u8::from(state == read::VALID);
                }
                let fragment = Fragment::whole(window, format.bands, values, Some(valid));
                for id in map.blocks_in(&fragment.frame) {
                    writer.add(&mut map, id, &fragment)?;
                }
            }
            writer.finish(map)?;
        }
        budget.resources().storage.close_idle();
        Ok(())
    }
}

/// Each chip is a scene, and takes the name of the first that lies on its grid.
fn labels(dataset: &Dataset) -> Result<Vec<Label>> {
    let mut labels = plan::labels(dataset);
    let path = |scene| plan::first_asset(dataset, scene).address().path();
    let dates = sampled::dates(&Vec::from_iter(dataset.scenes().iter().map(path)))?;
    let mut firsts: Vec<(&Scene, String)> = Vec::new();
    for ((label, scene), date) in labels.iter_mut().zip(dataset.scenes()).zip(dates) {
        let is_aligned = |first: &Scene| first.grid.offset_of(&scene.grid, &scene.hull).is_some();
        match firsts.iter().find(|(first, _)| is_aligned(first)) {
            Some((_, name)) => label.name.clone_from(name),
            None => firsts.push((scene, label.name.clone())),
        }
        label.date = label.date.take().or(date);
    }
    Ok(labels)
}

/// Each chip with its window on the map: row by row, so that few blocks are open at once.
fn chips_of<'a>(dataset: &'a Dataset, map: &OutputPlan) -> Vec<(Window, &'a Placement)> {
    let mut chips = Vec::new();
    for &(scene, offset) in &map.scenes {
        let placements = &dataset.placements()[dataset.scenes()[scene].placements.clone()];
        chips.extend(placements.iter().map(|chip| (chip.window.shifted(offset), chip)));
    }
    chips.sort_by_key(|chip| chip.0);
    chips
}

fn refuse_arrays(folder: &Path) -> Result<()> {
    if folder.join("000000.npy").exists() {
        bail!(
            Data,
            "{}: .npy chips do not know their place; sample with --format tif, or use a Stitcher, \
             which also joins volumes",
            folder.display()
        );
    }
    Ok(())
}
