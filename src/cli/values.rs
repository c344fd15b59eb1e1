//! Parses the values of flags.

use std::path::PathBuf;

const PICTURES: [&str; 8] = ["gif", "jpeg", "jpg", "pdf", "svg", "tif", "tiff", "webp"];
const VECTORS: [&str; 7] = ["csv", "fgb", "gml", "gpkg", "kml", "parquet", "shp"];

pub(super) fn png(name: &str) -> Result<PathBuf, String> {
    unless(name, &PICTURES, "png")
}

pub(super) fn geojson(name: &str) -> Result<PathBuf, String> {
    unless(name, &VECTORS, "geojson")
}

pub(super) fn csv(name: &str) -> Result<PathBuf, String> {
    if name == "-" {
        return Err("it is not printed; name a file".into());
    }
    unless(name, &[&VECTORS[1..], &["geojson", "json", "xlsx"]].concat(), "csv")
}

/// Refuses the name of an output that promises another format than the one that is written.
fn unless(name: &str, others: &[&str], own: &str) -> Result<PathBuf, String> {
    let path = PathBuf::from(name);
    let extension = path.extension().unwrap_or_default();
    match others.iter().any(|other| extension.eq_ignore_ascii_case(other)) {
        true => Err(format!("it is written as {}; end its name in .{own}", own.to_uppercase())),
        false => Ok(path),
    }
}

pub(super) fn named(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it like NAME=VALUE")?;
    Ok((name.trim().into(), value.into()))
}

pub(super) fn weighted(text: &str) -> Result<(String, f64), &'static str> {
    text.rsplit_once('=')
        .and_then(|(name, weight)| Some((name.into(), weight.trim().parse().ok()?)))
        .ok_or("write it like NAME=0.5")
}

pub(super) fn remapped(text: &str) -> Result<(i64, i64), &'static str> {
    text.split_once('=')
        .and_then(|(from, to)| from.trim().parse().ok().zip(to.trim().parse().ok()))
        .ok_or("write it like 10=1")
}

pub(super) fn remapped_in_layer(text: &str) -> Result<(String, (i64, i64)), &'static str> {
    let (layer, classes) = text.split_once(':').unwrap_or(("mask", text));
    Ok((layer.into(), remapped(classes)?))
}
