//! Boxes, points and WKT from a table.

use gdal::vector::Geometry;
use indexmap::IndexMap;

use super::features::Builder;
use super::ogr::{self, REPORT_EVERY};
use super::paths::PathKind;
use super::{Cell, FeatureQuery, Features, Label};
use crate::error::{Result, bail, error, listing};
use crate::geometry::{Bounds, Crs};
use crate::parse::table::{Row, Table};
use crate::parse::{numbers, text};
use crate::runtime::{report, with_gdal};
use crate::storage::Address;

/// What the columns of a geometry hold.
#[derive(Clone, Copy, PartialEq)]
enum Columns {
    Box,
    Wkt,
    Point,
    LonLat,
}

/// In order of preference.
const GEOMETRY_COLUMNS: [(Columns, &[&str]); 7] = [
    (Columns::Box, &["xmin", "ymin", "xmax", "ymax"]),
    (Columns::Wkt, &["wkt"]),
    (Columns::Wkt, &["geometry"]),
    (Columns::Point, &["x", "y"]),
    (Columns::LonLat, &["lon", "lat"]),
    (Columns::LonLat, &["longitude", "latitude"]),
    (Columns::Box, &["minx", "miny", "maxx", "maxy"]),
];
const IMAGE_COLUMNS: [&str; 3] = ["image_path", "image", "file"];

pub(super) fn read(
    address: &Address,
    query: &FeatureQuery,
) -> Result<Vec<(Option<String>, Features)>> {
    let Some(path) = address.path() else {
        bail!(Config, "{address}: a CSV file must be local; download it");
    };
    if query.filter.or(query.layer).is_some() {
        bail!(Config, "{address}: a CSV file takes no filter or layer; remove that setting");
    }
    let table = Table::parse(address.to_string(), &text::read_as(path, query.encoding)?)?;
    let Some((kind, columns)) = GEOMETRY_COLUMNS.iter().find_map(|(kind, names)| {
        Some((*kind, names.iter().map(|name| table.column(name)).collect::<Option<Vec<_>>>()?))
    }) else {
        bail!(
            Config,
            "{address}: has no coordinates among {}; name the columns xmin, ymin, xmax and ymax, \
             or x and y, or lon and lat, or wkt",
            listing(table.columns(), 20)
        );
    };
    let image = IMAGE_COLUMNS.iter().find_map(|name| table.column(name));
    let image = image.filter(|_| kind != Columns::LonLat && query.columns.is_none());
    let field = query.field.map(|name| table.require(name)).transpose()?;
    let numeric = field.is_some_and(|field| table.is_numeric(field));
    let kept = query.columns.into_iter().flatten().map(|name| {
        // A code such as `007` is no number.
        let is_code = |text: &str| {
            text.len() > 1 && text.starts_with('0') && text.bytes().all(|it| it.is_ascii_digit())
        };
        let column = table.require(name)?;
        // Nor is an id such as `1.10`, which must come back as it was typed.
        let is_whole = |text: &str| text.parse::<i64>().is_ok_and(|it| it.to_string() == text);
        let is_text =
            |text| is_code(text) || (query.id == Some(name) && !text.is_empty() && !is_whole(text));
        Ok((column, table.is_numeric(column) && !table.rows().any(|row| is_text(row.text(column)))))
    });
    let kept: Vec<(usize, bool)> = kept.collect::<Result<_>>()?;

    let mut builders: IndexMap<Option<&str>, Builder> = IndexMap::new();
    let total = table.rows().count() as u64;
    for (done, row) in table.rows().enumerate() {
        let image = image.map(|column| row.text(column));
        if image == Some("") {
            bail!(Data, "{}: names no image; fill it in or remove the row", row.place());
        }
        let builder = builders.entry(image).or_default();
        add(builder, &row, kind, &columns)?;
        for &(column, is_numeric) in &kept {
            builder.cells.all.push(match row.text(column).parse() {
                _ if numbers::is_empty(row.text(column)) => Cell::Missing,
                _ if !is_numeric => Cell::of_text(row.text(column)),
                Ok(whole) => Cell::Whole(whole),
                _ => row.number(column)?.map_or(Cell::Missing, Cell::Number),
            });
        }
        builder.end_feature(match field {
            Some(field) if numeric && !numbers::is_empty_number(row.text(field)) => {
                Label::of_number(row.number(field)?)
            }
            Some(field) => Label::of_text(row.text(field)),
            None => Label::Missing,
        });
        if done % REPORT_EVERY == 0 {
            report("reading features", done as u64, total)?;
        }
    }
    if builders.is_empty() {
        builders.insert(None, Builder::default());
    }
    let crs = match query.crs {
        _ if image.is_some() => None,
        None if kind == Columns::LonLat => Some(Crs::lon_lat()?),
        // Degrees stay degrees, whatever the CRS of the layer's other files.
        Some(crs) if kind == Columns::LonLat && crs.full_turn().is_none() => Some(Crs::lon_lat()?),
        crs => crs.cloned(),
    };
    let sets = builders.into_iter();
    Ok(sets.map(|(image, set)| (image.map(Into::into), set.finish(crs.clone()))).collect())
}

fn add(builder: &mut Builder, row: &Row, kind: Columns, columns: &[usize]) -> Result<()> {
    if columns.iter().all(|&column| numbers::is_empty(row.text(column))) {
        return Ok(());
    }
    let number = |at: usize| {
        let lacking = || error!(Data, "{}: lacks a coordinate; fill it in", row.place());
        row.number(columns[at])?.ok_or_else(lacking)
    };
    let added = match kind {
        Columns::Wkt => with_gdal(|| match Geometry::from_wkt(row.text(columns[0])) {
            Ok(geometry) => ogr::add(builder, &geometry),
            Err(_) => bail!(Data, "its geometry is not WKT; write it like POINT (10 20)"),
        }),
        Columns::Box => match [[number(0)?, number(1)?], [number(2)?, number(3)?]] {
            [min, max] if min[0] <= max[0] && min[1] <= max[1] => {
                builder.part(PathKind::Ring, [Bounds { min, max }.corners().to_vec()])
            }
            _ => Err(error!(Data, "its box ends before it starts; swap the minimum and maximum")),
        },
        Columns::LonLat if number(1)?.abs() > 90.0 => {
            Err(error!(Data, "its latitude is beyond the poles; check the order of the columns"))
        }
        Columns::Point | Columns::LonLat => {
            builder.part(PathKind::Point, [vec![[number(0)?, number(1)?]]])
        }
    };
    added.map_err(|error| error.at(row.place()))
}
