//! Lists the arrays that a batch is made of.

use super::convert::Conversion;
use crate::dataset::{Asset, Kind};
use crate::error::Result;
use crate::format::DataType;
use crate::geometry::Window;
use crate::loader::LoaderOptions;
use crate::loader::batch::{Extent, Field, Role};
use crate::sampler::Sampler;

pub(in crate::loader) fn list(
    sampler: &Sampler,
    options: &LoaderOptions,
    conversions: &[Conversion],
) -> Result<Vec<Field>> {
    let dataset = sampler.dataset();
    let axes = 2 + usize::from(sampler.shape().has_depth);
    let views = sampler.space().views;
    let flags = |name, role, layer, dates| Field {
        name,
        data_type: DataType::U8,
        role,
        layer,
        views,
        dates,
        has_bands: false,
        axes,
    };
    let mut fields = Vec::new();
    let layers = dataset.layers().iter().zip(dataset.formats()?).enumerate();
    for (number, (layer, format)) in layers.filter(|(_, (layer, _))| layer.kind != Kind::Boxes) {
        let dates = layer.dates.delivered;
        fields.push(Field {
            name: layer.name.clone(),
            data_type: conversions[number].data_type(format.data_type),
            role: if layer.has_pixels() { Role::Values } else { Role::Target },
            layer: number,
            views,
            dates,
            has_bands: layer.kind == Kind::Image || format.bands > 1,
            axes: if layer.has_pixels() { axes } else { 0 },
        });
        let is_cast_later = matches!(conversions[number], Conversion::Later { .. });
        if (options.valid || is_cast_later) && layer.has_pixels() {
            fields.push(flags(format!("{}_valid", layer.name), Role::Valid, number, dates));
        }
    }
    if options.counted {
        fields.push(flags("counted".into(), Role::Counted, dataset.layers().len(), None));
    }
    Ok(fields)
}

/// The largest extents that a sample can have, and the name of a layer whose extent varies.
pub(in crate::loader) fn largest(sampler: &Sampler) -> Result<(Vec<Extent>, Option<&str>)> {
    let dataset = sampler.dataset();
    let shape = sampler.shape();
    let layers = dataset.layers();
    let formats = dataset.formats()?;
    let has_fewer = |layer: usize| {
        layers[layer].assets().iter().map(Asset::bands).any(|bands| bands < formats[layer].bands)
    };
    let mut largest = Vec::<Extent>::new();
    let mut differs = (0..layers.len()).find(|&layer| has_fewer(layer));
    let placements = dataset.placements().iter().filter(|placement| dataset.includes(placement));
    for placement in placements.take(if shape.follows_files() { usize::MAX } else { 1 }) {
        let windows = dataset.sample_windows(placement, shape)?;
        let bands = formats.iter().map(|format| format.bands).chain([1]);
        let shapes = windows.layers.iter().chain([&windows.anchor]).map(Window::shape);
        for (layer, (shape, bands)) in shapes.zip(bands).enumerate() {
            let own = Extent { bands, shape };
            let Some(known) = largest.get_mut(layer) else {
                largest.push(own);
                continue;
            };
            differs = differs.or((*known != own && layer < layers.len()).then_some(layer));
            *known = known.hull(own);
        }
    }
    Ok((largest, differs.map(|layer| layers[layer].name.as_str())))
}
