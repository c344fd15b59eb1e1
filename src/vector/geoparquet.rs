//! Features from a local GeoParquet file, which many builds of GDAL cannot read.

use std::fs::File;
use std::path::Path;

use gdal::vector::Geometry;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::Type;
use serde_json::Value;

use super::features::Builder;
use super::ogr::{self, REPORT_EVERY};
use super::{Cell, FeatureQuery, Features, Label};
use crate::error::{Error, ErrorKind, Result, bail, error};
use crate::geometry::Crs;
use crate::runtime::{catch_panic, report, with_gdal};
use crate::storage::Address;

/// Whether it falls to us to read a file.
pub(super) fn is_needed(address: &Address) -> bool {
    address.has_extension("parquet geoparquet")
        && with_gdal(|| gdal::DriverManager::get_driver_by_name("Parquet").is_err())
}

pub(super) fn read(address: &Address, query: &FeatureQuery) -> Result<Features> {
    let Some(path) = address.path() else {
        bail!(Config, "{address}: this GDAL lacks Parquet, so the file must be local; download it");
    };
    if query.filter.or(query.layer).is_some() {
        bail!(
            Config,
            "{address}: this GDAL lacks Parquet, so it takes no filter or layer; remove that"
        );
    }
    // The library panics on some types and some damage.
    catch_panic(ErrorKind::Read, || read_file(path, query)).map_err(|error| error.at(address))
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    error!(Read, "cannot be read as GeoParquet ({cause}); write it again")
}

fn read_file(path: &Path, query: &FeatureQuery) -> Result<Features> {
    let file = SerializedFileReader::new(File::open(path).map_err(damaged)?).map_err(damaged)?;
    let metadata = file.metadata().file_metadata();
    let geo = metadata.key_value_metadata().into_iter().flatten().find(|it| it.key == "geo");
    let geo =
        geo.and_then(|it| it.value.as_deref()).ok_or_else(|| damaged("it has no geometry"))?;
    let geo: Value = serde_json::from_str(geo).map_err(damaged)?;
    let name = geo["primary_column"].as_str().unwrap_or("geometry");
    if geo["columns"][name]["encoding"] != "WKB" {
        bail!(Read, "has geometries that are not WKB; write it with that encoding");
    }
    let crs = match geo["columns"][name].get("crs") {
        None => Some(Crs::lon_lat()?),
        Some(Value::Null) => query.crs.cloned(),
        Some(Value::String(text)) => Some(text.parse()?),
        Some(projjson) => Some(projjson.to_string().parse()?),
    };

    let all = metadata.schema().get_fields();
    let names = Vec::from_iter(all.iter().map(|field| field.name().to_owned()));
    let geometry = ogr::find("field", name, &names)?;
    let (field, columns) = ogr::fields_of(query, &names)?;
    let mut wanted =
        Vec::from_iter(columns.iter().flatten().copied().chain(field).chain([geometry]));
    wanted.sort_unstable();
    wanted.dedup();
    let projection = Type::group_type_builder(metadata.schema().name())
        .with_fields(wanted.iter().map(|&at| all[at].clone()).collect())
        .build();

    let mut builder = Builder::default();
    builder.fields = names.into_iter().filter(|own| own != name).collect();
    let rows = file.get_row_iter(Some(projection.map_err(damaged)?)).map_err(damaged)?;
    for (done, row) in rows.enumerate() {
        let row = row.map_err(damaged)?.into_columns();
        let value = |column: usize| &row[wanted.partition_point(|&at| at < column)].1;
        if let Field::Bytes(bytes) = value(geometry) {
            with_gdal(|| {
                ogr::add(&mut builder, &Geometry::from_wkb(bytes.data()).map_err(damaged)?)
            })
            .map_err(|error| error.at(format_args!("feature {done}")))?;
        }
        let cell_of = |column: Option<usize>| column.map_or(Cell::Missing, |at| cell(value(at)));
        builder.cells.all.extend(columns.iter().map(|&column| cell_of(column)));
        builder.end_feature(match cell_of(field) {
            Cell::Text(text) => Label::of_text(&text),
            other => Label::of_number(other.number()),
        });
        if done % REPORT_EVERY == 0 {
            report("reading features", done as u64, metadata.num_rows() as u64)?;
        }
    }
    Ok(builder.finish(crs))
}

fn cell(field: &Field) -> Cell {
    match field.to_json_value() {
        Value::Null => Cell::Missing,
        Value::Bool(flag) => Cell::Whole(flag.into()),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => Cell::Whole(whole),
            None => number.as_f64().map_or(Cell::Missing, Cell::Number),
        },
        Value::String(text) => Cell::of_text(&text),
        other => Cell::of_text(&other.to_string()),
    }
}
