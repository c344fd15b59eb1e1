//! Features from any format that GDAL reads.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::path::{Path, PathBuf};
use std::ptr;

use gdal::Dataset;
use gdal::vector::{Feature, Geometry, Layer, LayerAccess, OGRFieldType};
use gdal_sys::{OGRGeometryH, OGRwkbGeometryType as Type};

use super::decoder::Decoder;
use super::features::Builder;
use super::paths::PathKind;
use super::{Cell, FeatureQuery, Features, Label, Purpose, contents, open};
use crate::error::{Result, bail, error, listing, suggestion};
use crate::geometry::{Crs, Point};
use crate::runtime::{gdal_message, report};
use crate::storage::Address;

/// The features between two reports of progress.
pub(super) const REPORT_EVERY: usize = 4096;

pub(super) fn read(address: &Address, query: &FeatureQuery) -> Result<Features> {
    let read = |path: &Path| -> Result<_> {
        let (path, table) = match address.has_extension("zip") {
            true => choose_member(path, query.layer)?,
            false => (path.into(), query.layer),
        };
        // Told of no encoding, the driver of shapefiles hands over their bytes as they are.
        let dataset = open::dataset(&path, query.encoding.map_or(&[], |_| &["ENCODING="]))?;
        let Some(mut layer) = choose_layer(&dataset, table)? else {
            return Ok((Builder::default(), None, false, false));
        };
        let driver = dataset.driver().short_name();
        let crs = crs_of(&layer)?;
        // GDAL takes GeoJSON that names no CRS for degrees.
        let is_geojson = driver.starts_with("GeoJSON");
        let is_implied = is_geojson
            && crs.as_ref().is_some_and(|crs| crs.full_turn().is_some())
            && contents::first_key(&path, &["crs"]).is_none();
        Ok((read_layer(&mut layer, query)?, crs, is_geojson, is_implied))
    };
    let (builder, crs, is_geojson, is_implied) = open::with_path(address, read)?;
    let crs = crs.filter(|crs| !(crs.is_local() && query.crs.is_some()));
    let features = builder.finish(None);
    let turn = crs.as_ref().and_then(Crs::full_turn);
    let off_the_globe = turn.zip(features.bounds()).is_some_and(|(turn, bounds)| {
        bounds.corners().iter().any(|[_, y]| y.abs() > turn / 4.0 + 1.0)
    });
    if off_the_globe && !is_geojson {
        bail!(Data, "{address}: has latitudes beyond the poles; correct its CRS");
    }
    let crs = crs.filter(|_| !off_the_globe).or(query.crs.cloned());
    Ok(features.in_crs(crs, !is_implied || query.crs.is_some()))
}

/// The file to read in an archive, and the table to read in that. Of several files, `table`
/// chooses one.
fn choose_member<'a>(archive: &Path, table: Option<&'a str>) -> Result<(PathBuf, Option<&'a str>)> {
    let mut members = open::zipped(archive);
    let stem = |member: &PathBuf| member.file_stem().unwrap_or_default().to_string_lossy().into();
    let mut names: Vec<String> = members.iter().map(stem).collect();
    if names.iter().collect::<std::collections::HashSet<_>>().len() < names.len() {
        let root = format!("{}}}/", archive.display());
        let inner = |it: &PathBuf| Some(it.to_string_lossy().split_once(&root)?.1.to_owned());
        names = members.iter().filter_map(inner).collect();
    }
    match (members.len(), table) {
        (0, _) => bail!(Read, "holds no vector file, or is no whole ZIP archive; unpack it"),
        (1, _) => Ok((members.swap_remove(0), table)),
        (_, Some(name)) => Ok((members.swap_remove(find("layer", name, &names)?), None)),
        _ => bail!(Config, "has several layers; set `table` to one of {}", listing(&names, 20)),
    }
}

/// Where `name` is among `names`, preferring its own case.
pub(super) fn find(what: &str, name: &str, names: &[String]) -> Result<usize> {
    let exact = names.iter().position(|known| known == name);
    let loose = || names.iter().position(|known| known.to_lowercase() == name.to_lowercase());
    exact.or_else(loose).ok_or_else(|| {
        let advice = suggestion(name, names.iter().map(String::as_str));
        error!(Config, "has no {what} `{name}`; {advice}")
    })
}

/// Where a query's field is among `names`, and each of its columns that is there.
pub(super) fn fields_of(
    query: &FeatureQuery,
    names: &[String],
) -> Result<(Option<usize>, Vec<Option<usize>>)> {
    let field = query.field.map(|name| find("field", name, names)).transpose()?;
    let column = |name: &String| match find("field", name, names) {
        Err(_) if query.purpose == Purpose::Predictions => Ok(None),
        found => found.map(Some),
    };
    Ok((field, query.columns.into_iter().flatten().map(column).collect::<Result<_>>()?))
}

fn choose_layer<'a>(dataset: &'a Dataset, name: Option<&str>) -> Result<Option<Layer<'a>>> {
    // Plain tables, such as the styles that QGIS saves, are no candidates.
    let (mut layers, tables): (Vec<Layer>, Vec<Layer>) =
        dataset.layers().partition(|layer| layer.defn().geom_fields().next().is_some());
    let names: Vec<String> = layers.iter().map(Layer::name).collect();
    match name {
        _ if layers.is_empty() && !tables.is_empty() => {
            bail!(Data, "has tables but no geometries; give a file of polygons, lines or points")
        }
        Some(name) => Ok(Some(layers.swap_remove(find("layer", name, &names)?))),
        None if layers.len() > 1 => {
            bail!(Config, "has several layers; set `table` to one of {}", listing(&names, 20))
        }
        None => Ok(layers.pop()),
    }
}

fn crs_of(layer: &Layer) -> Result<Option<Crs>> {
    // A GeoPackage spells "none" as an "Undefined geographic SRS" or the like.
    let reference = layer.spatial_ref();
    let defined = reference.filter(|it| !it.name().unwrap_or_default().starts_with("Undefined"));
    let Some(reference) = defined else { return Ok(None) };
    let wkt = reference.to_wkt().map_err(|cause| {
        error!(Data, "has an unusable CRS ({}); reproject it with ogr2ogr", gdal_message(cause))
    })?;
    wkt.parse().map(Some)
}

fn read_layer(layer: &mut Layer, query: &FeatureQuery) -> Result<Builder> {
    let mut builder = Builder::default();
    let total = layer.try_feature_count();
    let decoder = Decoder::new(layer, query.encoding);
    let names = decoder.field_names(layer);
    let types = Vec::from_iter(layer.defn().fields().map(|field| field.field_type()));
    // SAFETY: touches only this thread's error state.
    unsafe { gdal_sys::CPLErrorReset() };
    // An empty GeoJSON file has no fields to name.
    if names.is_empty() && layer.features().next().is_none() {
        return last_failure().map(|()| builder);
    }
    let (field, columns) = fields_of(query, &names)?;
    if let Some(filter) = query.filter {
        // A database finds fault with a filter only when it first runs.
        let is_set = decoder.set_filter(layer, filter)?;
        drop(layer.features().next());
        if !is_set || last_failure().is_err() {
            let fields = listing(&names, 20);
            bail!(Config, "cannot be filtered by `{filter}`; write an SQL condition on {fields}");
        }
    }
    builder.fields = names;
    layer.reset_feature_reading();
    for (done, feature) in layer.features().enumerate() {
        last_failure()?;
        let number = feature.fid().unwrap_or(done as u64);
        let place = |error: crate::Error| error.at(format_args!("feature {number}"));
        if let Some(geometry) = feature.geometry() {
            add(&mut builder, geometry).map_err(place)?;
        }
        for column in &columns {
            let cell = column.map(|at| cell(&feature, at, types[at], &decoder));
            builder.cells.all.push(cell.transpose().map_err(place)?.unwrap_or(Cell::Missing));
        }
        let label = field.map(|at| label(&feature, at, types[at], &decoder));
        builder.end_feature(label.transpose().map_err(place)?.unwrap_or(Label::Missing));
        if done % REPORT_EVERY == 0 {
            report("reading features", done as u64, total.unwrap_or(0))?;
        }
    }
    last_failure().map(|()| builder)
}

/// Drivers pass over what they cannot read, and only leave a message.
fn last_failure() -> Result<()> {
    // SAFETY: reads this thread's error state, whose message is never null.
    unsafe {
        if gdal_sys::CPLGetLastErrorType() >= gdal_sys::CPLErr::CE_Failure {
            let cause = CStr::from_ptr(gdal_sys::CPLGetLastErrorMsg()).to_string_lossy();
            bail!(Read, "cannot be read to its end ({cause}); check it with ogrinfo");
        }
    }
    Ok(())
}

fn cell(
    feature: &Feature,
    field: usize,
    kind: OGRFieldType::Type,
    decoder: &Decoder,
) -> Result<Cell> {
    // SAFETY: the feature is live, and the field is one of its layer's.
    let is_set = unsafe { gdal_sys::OGR_F_IsFieldSetAndNotNull(feature.c_feature(), field as i32) };
    Ok(match kind {
        _ if is_set == 0 => Cell::Missing,
        OGRFieldType::OFTInteger | OGRFieldType::OFTInteger64 => {
            feature.field_as_integer64(field).ok().flatten().map_or(Cell::Missing, Cell::Whole)
        }
        OGRFieldType::OFTReal => {
            let number = feature.field_as_double(field).ok().flatten();
            number.filter(|number| !number.is_nan()).map_or(Cell::Missing, Cell::Number)
        }
        // GDAL writes `2020/01/31 10:00:00+02`.
        OGRFieldType::OFTDate | OGRFieldType::OFTDateTime => {
            Cell::of_text(&decoder.field(feature, field)?.replace('/', "-").replace(' ', "T"))
        }
        _ => Cell::of_text(&decoder.field(feature, field)?),
    })
}

fn label(
    feature: &Feature,
    field: usize,
    kind: OGRFieldType::Type,
    decoder: &Decoder,
) -> Result<Label> {
    Ok(match cell(feature, field, kind, decoder)? {
        Cell::Text(text) => Label::of_text(&text),
        other => Label::of_number(other.number()),
    })
}

/// Adds the parts of a geometry to the current feature, with curves as short straight lines.
pub(super) fn add(builder: &mut Builder, geometry: &Geometry) -> Result<()> {
    // SAFETY: the handle lives as long as `geometry`, and the straightened copy is ours to free.
    unsafe {
        let handle = geometry.c_geometry();
        if handle.is_null() {
            return Ok(());
        }
        if gdal_sys::OGR_G_HasCurveGeometry(handle, 0) == 0 {
            return add_straight(builder, handle);
        }
        let straight = gdal_sys::OGR_G_GetLinearGeometry(handle, 0.0, ptr::null_mut());
        if straight.is_null() {
            bail!(Data, "has a curve that GDAL cannot follow; repair or remove it");
        }
        let added = add_straight(builder, straight);
        gdal_sys::OGR_G_DestroyGeometry(straight);
        added
    }
}

/// # Safety
///
/// `geometry` must be a live handle.
unsafe fn add_straight(builder: &mut Builder, geometry: OGRGeometryH) -> Result<()> {
    // SAFETY: members live as long as their geometry, and each buffer has room for all points.
    unsafe {
        let points = |path: OGRGeometryH| {
            let mut points = vec![[0.0; 2]; gdal_sys::OGR_G_GetPointCount(path) as usize];
            if !points.is_empty() {
                let x = points.as_mut_ptr().cast::<f64>();
                let stride = size_of::<Point>() as i32;
                let (y, z) = (x.add(1), ptr::null_mut());
                gdal_sys::OGR_G_GetPoints(path, x.cast(), stride, y.cast(), stride, z, 0);
            }
            points
        };
        let mut members = (0..gdal_sys::OGR_G_GetGeometryCount(geometry))
            .map(|member| gdal_sys::OGR_G_GetGeometryRef(geometry, member));
        match gdal_sys::OGR_GT_Flatten(gdal_sys::OGR_G_GetGeometryType(geometry)) {
            _ if gdal_sys::OGR_G_IsEmpty(geometry) != 0 => Ok(()),
            Type::wkbPoint => builder.part(PathKind::Point, [points(geometry)]),
            Type::wkbLineString => builder.part(PathKind::Line, [points(geometry)]),
            Type::wkbPolygon | Type::wkbTriangle => {
                builder.part(PathKind::Ring, members.map(points))
            }
            _ => members.try_for_each(|member| add_straight(builder, member)),
        }
    }
}
