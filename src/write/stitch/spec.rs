//! From what the windows hold to what a map holds.

use std::array::from_fn;
use std::sync::Arc;

use super::blend::Blender;
use super::plan::OutputPlan;
use super::{Blend, StitchOptions};
use crate::dataset::{Asset, Dataset, Opened};
use crate::error::{Result, bail};
use crate::format::DATE_ITEM;
use crate::format::{DataType, Meaning, Metadata, Number, Steps, UNSCALED};
use crate::geometry::{Index, Size, Window};
use crate::picture::palette;
use crate::sampler::Sampler;
use crate::storage::Storage;
use crate::write::WriteOptions;
use crate::write::blocks::{BlockLayout, FileFormat};
use crate::write::contents::{Contents, RECORD, may_be_classes};

/// A nodata value that is nearer to 0 may be a class, or a value that a model gives.
const LEAST_KEPT_NODATA: f64 = 9999.0;
/// A job's default shard is halved until it is no larger, as an upload holds it in memory.
const USUAL_SHARD_BYTES: usize = 32 << 20;

/// The values of the windows.
pub(super) struct InputSpec {
    pub bands: usize,
    pub data_type: DataType,
    pub is_volume: bool,
    /// The value that stands for nodata in such values, if one is known.
    pub nodata: Option<Number>,
    /// Whether a map may have pixels without a value.
    pub has_holes: bool,
    /// The unit of each band, or none.
    pub units: Vec<String>,
    pub metadata: Metadata,
}

impl InputSpec {
    /// The outputs of a model. They mean what only the model knows, so they take no scale, name or
    /// unit from its input.
    pub(super) fn of_model(
        dataset: &Dataset,
        has_holes: bool,
        (bands, data_type): (usize, DataType),
    ) -> Result<Self> {
        let input = dataset.formats()?[dataset.primary_number()];
        let is_alike = (input.bands, input.data_type) == (bands, data_type);
        Ok(Self {
            bands,
            data_type,
            is_volume: dataset.is_volume(),
            nodata: input.nodata.filter(|it| is_alike && it.to_f64().abs() >= LEAST_KEPT_NODATA),
            has_holes,
            units: Vec::new(),
            metadata: Metadata::default(),
        })
    }

    /// The values of a dataset's chips.
    pub(super) fn of_chips(dataset: &Dataset, has_gaps: bool) -> Result<Self> {
        let format = dataset.formats()?[0];
        let first = &dataset.primary().assets()[0];
        let own = first.main().opened().values.raster.metadata(&Storage::new(1, 0))?;
        let scaling = dataset.scaling(0)?;
        let bands = &first.main().opened().values.bands;
        let names = |chip: &Asset| chip.main().opened().values.raster.header.meaning.clone();
        // The bands of a stack's chips are named after their dates, which may differ.
        let are_named_alike = dataset
            .primary()
            .assets()
            .iter()
            .all(|chip| names(chip).band_names == names(first).band_names);
        let band_names = bands.iter().map(|&band| own.band_names[band].clone());
        Ok(Self {
            bands: format.bands,
            data_type: format.data_type,
            is_volume: dataset.is_volume(),
            nodata: format.nodata,
            has_holes: has_gaps || format.may_be_invalid || dataset.config().crs.is_some(),
            units: first.band_units(),
            metadata: Metadata {
                band_names: match are_named_alike && bands.len() == format.bands {
                    true => band_names.collect(),
                    false => Vec::new(),
                },
                colours: own.colours,
                scaling: scaling.iter().any(|own| *own != UNSCALED).then_some(scaling),
                ..Metadata::default()
            },
        })
    }
}

/// Whether a grid's windows may leave pixels of these maps without a value.
pub(super) fn has_holes(sampler: &Sampler, maps: &[OutputPlan]) -> Result<bool> {
    let dataset = sampler.dataset();
    let pixels: u64 = maps.iter().map(|map| Window::of_shape(map.hull).volume() as u64).sum();
    let is_spanned = |map: &OutputPlan| {
        map.frame(&Window::of_shape(map.hull)).contains(&Window::of_shape(map.shape))
    };
    Ok(dataset.formats()?[dataset.primary_number()].may_be_invalid
        || sampler.unreached().is_some_and(|(missed, all)| all - missed < pixels)
        || !maps.iter().all(is_spanned))
}

/// What all maps of a job have in common.
#[derive(Clone)]
pub(super) struct OutputSpec {
    pub blender: Blender,
    pub write: WriteOptions,
    contents: Contents,
}

impl OutputSpec {
    pub(super) fn new(input: InputSpec, options: &StitchOptions) -> Result<Self> {
        let InputSpec { bands, data_type, is_volume, mut metadata, mut units, .. } = input;
        if data_type.is_complex() {
            bail!(Config, "complex values cannot be blended; make two bands of them");
        }
        if options.threshold.is_some_and(|it| !options.classes || bands > 1 || !it.is_finite()) {
            bail!(Config, "`threshold` takes a finite number, `classes`, and one band of scores");
        }
        let takes_int8 = !(options.classes || data_type.is_integer() || options.nodata.is_some());
        if options.int8.is_some_and(|range| !(takes_int8 && range.is_finite() && range > 0.0)) {
            bail!(Config, "`int8` takes a number above 0 and floats, and no `classes` or `nodata`");
        }
        let int8_step = options.int8.map(|range| range / f64::from(i8::MAX));
        let not_a_number = (!data_type.is_integer()).then_some(f64::NAN.into());
        let scaling = metadata.scaling.clone().unwrap_or(vec![UNSCALED; bands]);
        let (map_bands, map_type, usual_nodata) = match bands {
            _ if int8_step.is_some() => (bands, DataType::I8, Some(f64::from(i8::MIN).into())),
            _ if !options.classes => (bands, data_type, input.nodata.or(not_a_number)),
            1 if options.threshold.is_none() && may_be_classes(1, data_type, &metadata) => {
                bail!(
                    Config,
                    "one band of {data_type} holds no scores to pick a class from; drop \
                     `classes` and set blend to crop, or set `threshold`"
                )
            }
            _ if scaling.iter().any(|own| *own != scaling[0] || own[0] <= 0.0) => {
                bail!(
                    Data,
                    "the scores have scales that differ or are negative; unscale them first"
                )
            }
            ..=255 => (1, DataType::U8, Some(255.0.into())),
            256..=65_535 => (1, DataType::U16, Some(65_535.0.into())),
            _ => bail!(
                Config,
                "there are {bands} classes, but the limit is 65535; check the order of the axes"
            ),
        };
        // Blending class numbers would invent classes.
        let are_classes = !options.classes && may_be_classes(bands, data_type, &metadata);
        if options.classes {
            let classes = bands.max(2);
            if let Some(nodata) = options.nodata.filter(|it| (0.0..classes as f64).contains(it)) {
                bail!(
                    Config,
                    "nodata is {nodata}, which is a class; drop it, or choose one from {classes}"
                );
            }
            let colour = |class| {
                let [red, green, blue] = palette::category(class);
                [red, green, blue, 255]
            };
            let colours = Some((0..classes).map(colour).collect());
            (metadata, units) = (Metadata { colours, ..Metadata::default() }, Vec::new());
        }
        metadata.scaling = int8_step.map(|step| vec![[step, 0.0]; bands]).or(metadata.scaling);
        metadata.colours = options.colours.clone().or(metadata.colours);
        metadata.band_names = options.band_names.clone().unwrap_or(metadata.band_names);
        let nodata = options.nodata.map(Number::from).or(usual_nodata);
        let are_classes = are_classes || (options.colours.is_some() && !options.classes);
        let blend = options.blend.unwrap_or(if are_classes { Blend::Crop } else { Blend::Smooth });
        let contents = Contents::new(map_bands, map_type, metadata);
        Ok(Self {
            blender: Blender {
                blend,
                bands,
                data_type,
                picks_class: options.classes,
                threshold: options.threshold,
                scaling: scaling.first().copied().unwrap_or(UNSCALED),
                int8_step,
            },
            write: options.write.clone(),
            contents: Contents {
                is_volume,
                nodata,
                has_mask: input.has_holes && nodata.is_none(),
                meaning: Arc::new(Meaning { units, ..Meaning::default() }),
                ..contents
            },
        })
    }

    pub(super) fn layout(&self, map: &OutputPlan) -> Result<BlockLayout> {
        let mut contents = map.placed(self.contents.clone());
        let Metadata { attributes, unit, .. } = &mut contents.metadata;
        *unit = map.has_unit.then(|| "nanometer".into());
        attributes.insert(RECORD.into(), map.record.as_str().into());
        let date = map.date.as_deref().filter(|_| map.dates.is_empty());
        attributes.extend(date.map(|date| (DATE_ITEM.into(), date.into())));
        let layout = |format| {
            if format == FileFormat::Zarr {
                contents.add_nodata_for_mask();
            }
            let write = match map.shard_unit {
                Some(unit) => self.sharded(&contents, unit)?,
                None => self.write.clone(),
            };
            let count = map.dates.len() as u32;
            contents.steps = (count > 0).then_some(Steps { count, numbers: None });
            BlockLayout::new(contents, format, &write, self.blender.pixel_bytes())
        };
        FileFormat::of(&map.path).and_then(layout).map_err(|error| error.at(map.path.display()))
    }

    /// The options with a block and a shard that divide `unit`, whatever the shape of the contents.
    fn sharded(&self, contents: &Contents, unit: Index) -> Result<WriteOptions> {
        let plain = WriteOptions { shard: None, ..self.write.clone() };
        let bytes = self.blender.pixel_bytes();
        let usual = BlockLayout::new(contents.clone(), FileFormat::Zarr, &plain, bytes)?;
        let block: Index = from_fn(|axis| match self.write.block {
            Some(_) => usual.block[axis],
            None => usual.block[axis].min(1 << unit[axis].trailing_zeros()),
        });
        let pixel = usual.value_bytes() / usual.pixels();
        let mut shard = unit;
        while self.write.shard.is_none()
            && shard != block
            && Window::of_shape(shard).volume() * pixel > USUAL_SHARD_BYTES
        {
            shard = from_fn(|axis| (shard[axis] / 2).max(block[axis]));
        }
        let size = |sides: Index| {
            let [z, y, x] = sides.map(|side| side as usize);
            Some(if contents.is_volume { Size::from([z, y, x]) } else { Size::from([y, x]) })
        };
        Ok(WriteOptions { block: size(block), shard: size(shard), ..plain })
    }
}

/// Whether the first image layer has a way to mark pixels as invalid, beside NaN.
pub(in crate::write) fn marks_nodata(dataset: &Dataset) -> bool {
    let sources = dataset.primary().assets().iter().flat_map(Asset::all_sources);
    let is_marked = |opened: &Opened| {
        let Meaning { missing, valid_range, .. } = &*opened.values.raster.header.meaning;
        opened.band_nodata(0).is_some()
            || opened.marker.is_some()
            || !missing.is_empty()
            || *valid_range != [None; 2]
    };
    dataset.primary().quality.is_some() || sources.into_iter().any(|it| is_marked(it.opened()))
}
