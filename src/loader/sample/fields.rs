//! Lists the arrays that a batch is made of.

use std::collections::HashSet;

use super::convert::Conversion;
use crate::dataset::{Asset, Dataset, DateCount, Kind, OpenLayer};
use crate::error::{Result, bail};
use crate::format::DataType;
use crate::geometry::Window;
use crate::loader::LoaderOptions;
use crate::loader::batch::{Extent, Fact, Field, Role};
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
    let layers = dataset.layers().iter().enumerate();
    for (number, layer) in layers.clone().filter(|(_, layer)| layer.kind != Kind::Boxes) {
        let (dates, format) =
            (sampler.space().dates[number].len, dataset.delivered_format(number)?);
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
        if may_lack_steps(layer) {
            let name = format!("{}_present", layer.name);
            fields.push(Field { axes: 0, ..flags(name, Role::Present, number, dates) });
        }
    }
    if options.counted {
        fields.push(flags("counted".into(), Role::Counted, dataset.layers().len(), None));
    }
    let mut add = |name: String, fact, data_type, layer, dates| {
        let (own, has_bands) =
            (flags(name, Role::Fact(fact), layer, dates), fact == Fact::Wavelengths);
        fields.push(Field { data_type, has_bands, axes: 0, ..own });
    };
    let primary = dataset.primary_number();
    if options.metadata {
        add("lonlat".into(), Fact::Centre, DataType::F64, primary, None);
    }
    for (number, layer) in layers.filter(|(_, layer)| options.metadata && layer.kind == Kind::Image)
    {
        let (name, dates) =
            (|fact| format!("{}_{fact}", layer.name), sampler.space().dates[number].len);
        add(name("days"), Fact::Days, DataType::F64, number, dates);
        add(name("date"), Fact::Date, DataType::I64, number, dates);
        add(name("gsd"), Fact::PixelSize, DataType::F32, number, None);
        add(name("wavelengths"), Fact::Wavelengths, DataType::F32, number, None);
    }
    for (column, name, data_type) in
        sampler.space().places.iter().flat_map(|it| it.numeric_columns())
    {
        add(name.into(), Fact::Column(column), data_type, primary, None);
    }
    check_names(dataset, options, &fields)?;
    Ok(fields)
}

/// Whether a step of a layer can have no valid pixel by design.
pub(in crate::loader) fn may_lack_steps(layer: &OpenLayer) -> bool {
    let is_padded = layer.options.period.is_some() || layer.options.dates == Some(DateCount::All);
    layer.has_pixels() && (is_padded || layer.may_be_absent())
}

fn check_names(dataset: &Dataset, options: &LoaderOptions, fields: &[Field]) -> Result<()> {
    let boxes = dataset.layers().iter().filter(|layer| layer.kind == Kind::Boxes);
    let boxes = boxes.flat_map(|layer| [layer.name.clone(), format!("{}_classes", layer.name)]);
    let arrays = fields.iter().map(|field| &field.name).chain(&options.side_arrays).cloned();
    let mut seen = HashSet::from(["meta".to_owned()]);
    match arrays.chain(boxes).find(|name| !seen.insert(name.clone())) {
        Some(name) => bail!(
            Config,
            "a batch would have two arrays called `{name}`; rename the layer or the column"
        ),
        None => Ok(()),
    }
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
    if sampler.space().places.as_ref().is_some_and(|places| places.differ_in_size()) {
        differs = Some(dataset.primary_number());
    }
    let placements = dataset.placements().iter().filter(|placement| dataset.includes(placement));
    for placement in placements.take(if shape.follows_files() { usize::MAX } else { 1 }) {
        let windows = dataset.sample_windows(placement, shape)?;
        let own = |(layer, window): (&OpenLayer, &Window)| {
            layer.native.map_or(window.shape(), |native| native.shape(window.shape()))
        };
        let bands = formats.iter().map(|format| format.bands).chain([1]);
        let shapes = layers.iter().zip(&windows.layers).map(own).chain([windows.anchor.shape()]);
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
