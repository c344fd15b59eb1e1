//! From what the windows hold to what a map holds.

use super::blend::Blender;
use super::plan::{OutputPlan, first_asset};
use super::{Blend, StitchOptions};
use crate::dataset::{Asset, Dataset};
use crate::error::{Result, bail};
use crate::format::{DataType, Metadata};
use crate::geometry::Window;
use crate::picture::palette;
use crate::sampler::Sampler;
use crate::storage::Storage;
use crate::write::WriteOptions;
use crate::write::blocks::{BlockLayout, FileFormat};
use crate::write::contents::Contents;

/// The values of the windows.
pub(super) struct InputSpec {
    pub bands: usize,
    pub data_type: DataType,
    pub is_volume: bool,
    /// The value that stands for nodata in such values, if one is known.
    pub nodata: Option<f64>,
    /// Whether a map may have pixels without a value.
    pub has_holes: bool,
    pub metadata: Metadata,
}

impl InputSpec {
    /// The outputs of a model for a sampler's windows on `maps`.
    pub(super) fn of_model(
        sampler: &Sampler,
        maps: &[OutputPlan],
        bands: usize,
        data_type: DataType,
    ) -> Result<Self> {
        let dataset = sampler.dataset();
        let input = dataset.formats()?[dataset.primary_number()];
        let first = &dataset.scenes()[maps[0].scenes[0].0];
        let has_own_unit =
            first.grid.crs.is_none() && dataset.primary().options.voxel_size.is_empty();
        let unit = has_own_unit
            .then(|| metadata_of(first_asset(dataset, first)))
            .transpose()?
            .and_then(|metadata| metadata.unit);
        let pixels: u64 = maps.iter().map(|map| Window::of_shape(map.shape).volume() as u64).sum();
        Ok(Self {
            bands,
            data_type,
            is_volume: dataset.is_volume(),
            nodata: input
                .nodata
                .map(|nodata| nodata.to_f64())
                .filter(|_| (input.bands, input.data_type) == (bands, data_type)),
            has_holes: marks_nodata(dataset)
                || !input.data_type.is_integer()
                || sampler.unreached().is_some_and(|(missed, all)| all - missed < pixels),
            metadata: Metadata { unit, ..Metadata::default() },
        })
    }
}

/// What all maps of a job have in common.
pub(super) struct OutputSpec {
    pub blender: Blender,
    pub write: WriteOptions,
    contents: Contents,
}

impl OutputSpec {
    pub(super) fn new(input: InputSpec, options: &StitchOptions) -> Result<Self> {
        let InputSpec { bands, data_type, is_volume, mut metadata, .. } = input;
        if data_type.is_complex() {
            bail!(Config, "complex values cannot be blended; make two bands of them");
        }
        let not_a_number = (!data_type.is_integer()).then_some(f64::NAN);
        let (map_bands, map_type, usual_nodata) = match bands {
            _ if !options.classes => (bands, data_type, input.nodata.or(not_a_number)),
            1 if data_type.is_integer() => {
                bail!(
                    Config,
                    "one band of {data_type} holds no scores to pick a class from; drop \
                     `classes`, and set blend to crop"
                )
            }
            ..=255 => (1, DataType::U8, Some(255.0)),
            256..=65_535 => (1, DataType::U16, Some(65_535.0)),
            _ => bail!(
                Config,
                "there are {bands} classes, but the limit is 65535; check the order of the axes"
            ),
        };
        if options.classes {
            let colour = |class| {
                let [red, green, blue] = palette::category(class);
                [red, green, blue, 255]
            };
            metadata = Metadata {
                colours: Some((0..bands.max(2)).map(colour).collect()),
                unit: metadata.unit,
                ..Metadata::default()
            };
        }
        metadata.colours = options.colours.clone().or(metadata.colours);
        metadata.band_names = options.band_names.clone().unwrap_or(metadata.band_names);
        let nodata = options.nodata.or(usual_nodata);
        let has_classes = metadata.colours.is_some();
        // Blending class numbers would invent classes.
        let may_be_classes =
            (has_classes && !options.classes) || (bands == 1 && data_type.is_integer());
        let usual_blend = if may_be_classes { Blend::Crop } else { Blend::Smooth };
        let blend = options.blend.unwrap_or(usual_blend);
        Ok(Self {
            blender: Blender { number: 0, blend, bands, data_type, picks_class: options.classes },
            write: options.write.clone(),
            contents: Contents {
                shape: [1; 3],
                is_volume,
                steps: None,
                bands: map_bands,
                data_type: map_type,
                grid: None,
                nodata,
                alpha: None,
                has_mask: input.has_holes && nodata.is_none(),
                has_classes,
                metadata,
            },
        })
    }

    pub(super) fn layout(&self, map: &OutputPlan) -> Result<BlockLayout> {
        let contents =
            Contents { shape: map.shape, grid: map.grid.clone(), ..self.contents.clone() };
        let layout =
            |format| BlockLayout::new(contents, format, &self.write, self.blender.pixel_bytes());
        FileFormat::of(&map.path).and_then(layout).map_err(|error| error.at(map.path.display()))
    }
}

/// Whether the first image layer has a way to mark pixels as invalid.
pub(super) fn marks_nodata(dataset: &Dataset) -> bool {
    let sources = dataset.primary().assets().iter().flat_map(Asset::all_sources);
    dataset.primary().quality.is_some()
        || sources
            .map(|source| source.opened())
            .any(|opened| opened.nodata.is_some() || opened.marker.is_some())
}

pub(super) fn metadata_of(asset: &Asset) -> Result<Metadata> {
    asset.main().opened().values.raster.metadata(&Storage::new(1, 0))
}
