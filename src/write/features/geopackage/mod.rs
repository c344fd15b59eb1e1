//! GeoPackage. GDAL makes the empty layer, and its rows and index are appended as pages.

mod index;
mod pages;

use std::io::Write;
use std::path::{Path, PathBuf};

use gdal::errors::GdalError;
use gdal::spatial_ref::{AxisMappingStrategy, SpatialRef};
use gdal::vector::sql::Dialect;
use gdal::vector::{LayerAccess, LayerOptions, OGRFieldType, OGRwkbGeometryType};
use gdal::{Dataset, DatasetOptions, DriverManager, GdalOpenFlags};
use index::SpatialIndex;
use pages::{Pages, Table, push_varint};

use super::field::{FieldKind, FieldValue};
use super::polygon::Polygon;
use super::sink::{Failure, Schema, Sink};
use crate::geometry::Bounds;
use crate::output::Output;
use crate::runtime::{gdal_message, with_gdal};

/// SQLite reads no longer row.
const MAX_ROW_BYTES: usize = 1_000_000_000;
/// Versions of GDAL before 3.9 would say that a layer without a CRS is in degrees.
const WITHOUT_CRS: [&str; 3] = [
    "INSERT OR IGNORE INTO gpkg_spatial_ref_sys \
     (srs_name, srs_id, organization, organization_coordsys_id, definition) \
     VALUES ('Undefined SRS', 99999, 'GDAL', 99999, 'LOCAL_CS[\"Undefined SRS\",\
     LOCAL_DATUM[\"unknown\",32767],UNIT[\"unknown\",0],AXIS[\"Easting\",EAST],\
     AXIS[\"Northing\",NORTH]]')",
    "UPDATE gpkg_contents SET srs_id = 99999",
    "UPDATE gpkg_geometry_columns SET srs_id = 99999",
];

pub(super) struct GeoPackage {
    /// GDAL wants the format's extension, so the file has another name until it is done.
    paths: [PathBuf; 2],
    pages: Pages,
    table: Table,
    index: SpatialIndex,
    srs: i32,
    count: u64,
    extent: Option<Bounds>,
    /// A row's bytes before and after its polygon.
    head: Vec<u8>,
    tail: Vec<u8>,
}

fn create_layer(path: &Path, schema: &Schema) -> Result<(), GdalError> {
    let mut dataset = DriverManager::get_driver_by_name("GPKG")?.create_vector_only(path)?;
    let crs = schema.crs.map(|crs| SpatialRef::from_definition(&crs.to_string()));
    let mut crs = crs.transpose()?;
    if let Some(crs) = &mut crs {
        crs.set_axis_mapping_strategy(AxisMappingStrategy::TraditionalGisOrder);
    }
    // The format and SQLite keep some names for themselves.
    let lower = schema.name.to_lowercase();
    let is_free = lower.starts_with(char::is_alphanumeric)
        && !["gpkg", "sqlite_", "rtree_"].iter().any(|start| lower.starts_with(start));
    let layer = dataset.create_layer(LayerOptions {
        name: &format!("{}{}", if is_free { "" } else { "layer_" }, schema.name),
        srs: crs.as_ref(),
        ty: OGRwkbGeometryType::wkbPolygon,
        options: None,
    })?;
    let fields = schema.fields.iter().map(|field| match field.kind {
        FieldKind::Integer => (field.name.as_str(), OGRFieldType::OFTInteger64),
        FieldKind::Real => (field.name.as_str(), OGRFieldType::OFTReal),
        _ => (field.name.as_str(), OGRFieldType::OFTString),
    });
    layer.create_defn_fields(&Vec::from_iter(fields))?;
    dataset.close()
}

/// Runs statements, and returns the number that each query among them gives.
fn run_sql(path: &Path, statements: &[impl AsRef<str>]) -> Result<Vec<i64>, Failure> {
    let run = || {
        let open_flags = GdalOpenFlags::GDAL_OF_VECTOR | GdalOpenFlags::GDAL_OF_UPDATE;
        let dataset = Dataset::open_ex(path, DatasetOptions { open_flags, ..Default::default() })?;
        let mut numbers = Vec::new();
        for statement in statements {
            if let Some(mut rows) = dataset.execute_sql(statement, None, Dialect::DEFAULT)?
                && let Some(row) = rows.features().next()
            {
                numbers.extend(row.field_as_integer64(0)?);
            }
        }
        dataset.close().map(|()| numbers)
    };
    Ok(with_gdal(run).map_err(failure)?)
}

/// GDAL tells of a full disk only by what the file then lacks.
fn failure(error: GdalError) -> String {
    format!("the disk may be full, as GDAL says: {}", gdal_message(error))
}

impl GeoPackage {
    pub(super) fn create(output: &Output, schema: &Schema) -> Result<Box<dyn Sink>, Failure> {
        let path = output.scratch("layer.gpkg");
        with_gdal(|| create_layer(&path, schema)).map_err(failure)?;
        let mut statements = Vec::from_iter(
            WITHOUT_CRS.iter().filter(|_| schema.crs.is_none()).map(ToString::to_string),
        );
        // The file has one layer, so no statement needs its name, which is the user's text.
        let of_index = |part| format!("'rtree_' || table_name || '_geom_{part}'");
        let tables =
            ["table_name".into()].into_iter().chain(["node", "rowid", "parent"].map(of_index));
        statements.extend(tables.map(|table| {
            format!(
                "SELECT rootpage + 0 FROM sqlite_master, gpkg_contents \
                 WHERE type = 'table' AND name = {table}"
            )
        }));
        statements.push("SELECT srs_id + 0 FROM gpkg_geometry_columns".into());
        let [table, node, rowid, parent, srs] = run_sql(&path, &statements)?[..] else {
            return Err("GDAL made no spatial index; use one whose SQLite has R-trees".into());
        };
        let pages = Pages::open(&path)?;
        Ok(Box::new(Self {
            table: Table::new(&pages, table as u32),
            index: SpatialIndex::new(&pages, [node, rowid, parent].map(|page| page as u32)),
            paths: [path, output.path()],
            pages,
            srs: srs as i32,
            count: 0,
            extent: None,
            head: Vec::new(),
            tail: Vec::new(),
        }))
    }
}

impl Sink for GeoPackage {
    fn add(&mut self, polygon: &Polygon, values: &[FieldValue]) -> Result<(), Failure> {
        let bounds @ Bounds { min, max } = polygon.bounds();
        let Self { head, tail, .. } = self;
        // A record lists the types of its values first. That of the key is null.
        head.clear();
        tail.clear();
        head.extend([0, 0]);
        push_varint(head, 12 + 2 * (40 + polygon.wkb_len() as u64));
        for value in values {
            let (kind, bytes): (u64, &[u8]) = match *value {
                FieldValue::Integer(value @ -128..128) => (1, &[value as u8]),
                FieldValue::Integer(value) => (6, &value.to_be_bytes()),
                FieldValue::Real(value) if value.is_finite() => (7, &value.to_be_bytes()),
                FieldValue::Text(text) => (13 + 2 * text.len() as u64, text.as_bytes()),
                _ => (0, &[]),
            };
            push_varint(head, kind);
            tail.extend(bytes);
        }
        head[0] =
            u8::try_from(head.len()).ok().filter(|&len| len < 128).ok_or("too many fields")?;
        // Version 0, little-endian, with bounds along x and y.
        head.extend(b"GP\x00\x03");
        head.extend(self.srs.to_le_bytes());
        head.extend([min[0], max[0], min[1], max[1]].map(f64::to_le_bytes).as_flattened());
        let len = head.len() + polygon.wkb_len() + tail.len();
        if len > MAX_ROW_BYTES {
            return Err("a polygon takes over 1 GB; simplify it, or write a .fgb".into());
        }
        self.count += 1;
        self.table.add(&mut self.pages, (self.count, len), |out| {
            out.write_all(head)?;
            polygon.write_wkb(out)?;
            out.write_all(tail)
        })?;
        self.extent = Some(self.extent.map_or(bounds, |extent| extent.hull(&bounds)));
        Ok(self.index.add(&mut self.pages, self.count, &bounds)?)
    }

    fn finish(self: Box<Self>) -> Result<(), Failure> {
        let Self { paths: [path, done], mut pages, table, index, count, extent, .. } = *self;
        table.finish(&mut pages)?;
        index.finish(&mut pages)?;
        pages.finish()?;
        if let Some(Bounds { min: [west, south], max: [east, north] }) = extent {
            let statements = [
                format!(
                    "UPDATE gpkg_contents \
                     SET min_x = {west:?}, min_y = {south:?}, max_x = {east:?}, max_y = {north:?}"
                ),
                format!(
                    "INSERT INTO sqlite_sequence SELECT table_name, {count} FROM gpkg_contents"
                ),
                format!("UPDATE gpkg_ogr_contents SET feature_count = {count}"),
            ];
            run_sql(&path, &statements)?;
        }
        Ok(std::fs::rename(path, done)?)
    }
}
