//! The arrays that a batch is made of.

use super::LoaderOptions;
use super::convert::Conversion;
use crate::dataset::{Asset, Dataset, Kind};
use crate::error::Result;
use crate::format::DataType;
use crate::geometry::{Index, Window};
use crate::read::Patch;
use crate::sampler::Sampler;

/// How much of a layer one sample has at one date.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Extent {
    pub bands: usize,
    pub shape: Index,
}

impl Extent {
    pub(super) fn values(&self) -> usize {
        Window::of_shape(self.shape).volume().saturating_mul(self.bands)
    }

    pub(super) fn hull(self, other: Self) -> Self {
        Self {
            bands: self.bands.max(other.bands),
            shape: std::array::from_fn(|axis| self.shape[axis].max(other.shape[axis])),
        }
    }

    /// That of each layer of a sample, and last of all that of its anchor.
    pub(super) fn all_of(dataset: &Dataset, patch: &Patch) -> Result<Vec<Self>> {
        let layers = dataset.formats()?.iter().zip(&patch.windows.layers).enumerate().map(
            |(layer, (format, relative))| Self {
                bands: patch
                    .delivered(layer)
                    .map(|mosaic| mosaic.bands)
                    .max()
                    .unwrap_or(format.bands),
                shape: relative.shape(),
            },
        );
        Ok(layers.chain([Self { bands: 1, shape: patch.windows.anchor.shape() }]).collect())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Values,
    Valid,
    Target,
    Counted,
}

pub(super) struct Field {
    pub name: String,
    pub data_type: DataType,
    pub role: Role,
    /// Its place among a sample's extents.
    pub layer: usize,
    dates: Option<usize>,
    has_bands: bool,
    /// How many of z, y and x are axes.
    axes: usize,
}

impl Field {
    /// The shape of one sample's array.
    pub(super) fn shape(&self, extents: &[Extent]) -> Vec<usize> {
        let Extent { bands, shape } = extents[self.layer];
        let sides = shape[3 - self.axes..].iter().map(|&side| side as usize);
        self.dates.into_iter().chain(self.has_bands.then_some(bands)).chain(sides).collect()
    }

    pub(super) fn sample_bytes(&self, extents: &[Extent]) -> usize {
        self.shape(extents).into_iter().fold(self.data_type.size(), usize::saturating_mul)
    }
}

pub(super) fn list(
    sampler: &Sampler,
    options: &LoaderOptions,
    conversions: &[Conversion],
) -> Result<Vec<Field>> {
    let dataset = sampler.dataset();
    let axes = 2 + usize::from(sampler.shape().has_depth);
    let flags = |name, role, layer, dates| Field {
        name,
        data_type: DataType::U8,
        role,
        layer,
        dates,
        has_bands: false,
        axes,
    };
    let mut fields = Vec::new();
    for (number, (layer, format)) in dataset
        .layers()
        .iter()
        .zip(dataset.formats()?)
        .enumerate()
        .filter(|(_, (layer, _))| layer.kind != Kind::Boxes)
    {
        fields.push(Field {
            name: layer.name.clone(),
            data_type: conversions[number].data_type(format.data_type),
            role: if layer.has_pixels() { Role::Values } else { Role::Target },
            layer: number,
            dates: layer.dates.delivered,
            has_bands: layer.kind == Kind::Image || format.bands > 1,
            axes: if layer.has_pixels() { axes } else { 0 },
        });
        if options.valid && layer.has_pixels() {
            fields.push(flags(
                format!("{}_valid", layer.name),
                Role::Valid,
                number,
                layer.dates.delivered,
            ));
        }
    }
    fields.extend(
        options
            .counted
            .then(|| flags("counted".into(), Role::Counted, dataset.layers().len(), None)),
    );
    Ok(fields)
}

/// The largest extents that a sample can have, and the name of a layer whose extent varies.
pub(super) fn largest(sampler: &Sampler) -> Result<(Vec<Extent>, Option<&str>)> {
    let dataset = sampler.dataset();
    let shape = sampler.shape();
    let layers = dataset.layers();
    let formats = dataset.formats()?;
    let has_fewer = |layer: usize| {
        layers[layer].assets().iter().map(Asset::bands).any(|bands| bands < formats[layer].bands)
    };
    let (mut largest, mut differs): (Vec<Extent>, _) =
        (Vec::new(), (0..layers.len()).find(|&layer| has_fewer(layer)));
    let placements = dataset.placements().iter().filter(|placement| dataset.includes(placement));
    for placement in placements.take(if shape.follows_files() { usize::MAX } else { 1 }) {
        let windows = dataset.sample_windows(placement, shape)?;
        let bands = formats.iter().map(|format| format.bands).chain([1]);
        let own: Vec<Extent> = windows
            .layers
            .iter()
            .chain([&windows.anchor])
            .zip(bands)
            .map(|(relative, bands)| Extent { bands, shape: relative.shape() })
            .collect();
        differs = differs
            .or((0..layers.len().min(largest.len())).find(|&layer| largest[layer] != own[layer]));
        largest = own
            .iter()
            .enumerate()
            .map(|(layer, extent)| extent.hull(*largest.get(layer).unwrap_or(extent)))
            .collect();
    }
    Ok((largest, differs.map(|layer| layers[layer].name.as_str())))
}
