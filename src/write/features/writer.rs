//! Checks features, and hands them to the format that a path names.

use std::path::Path;

use super::field::{Field, FieldValue};
use super::flatgeobuf::FlatGeobuf;
use super::geojson::GeoJson;
use super::geopackage::GeoPackage;
use super::geoparquet::GeoParquet;
use super::polygon::Polygon;
use super::sink::{Schema, Sink};
use crate::error::{Result, bail, error};
use crate::geometry::{Crs, Point};
use crate::output::Output;

/// A larger polygon's buffer is not kept for the next.
const KEPT_POINTS: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FeatureFormat {
    GeoPackage,
    GeoParquet,
    FlatGeobuf,
    GeoJson,
}

impl FeatureFormat {
    pub(crate) fn of(path: &Path) -> Result<Self> {
        Ok(match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
            "gpkg" => Self::GeoPackage,
            "parquet" | "geoparquet" => Self::GeoParquet,
            "fgb" => Self::FlatGeobuf,
            "geojson" | "json" => Self::GeoJson,
            _ => bail!(
                Config,
                "{}: names no format for polygons; end it in .gpkg, .parquet, .fgb or .geojson",
                path.display()
            ),
        })
    }

    /// The memory that each point of a polygon takes while it is added.
    pub(crate) fn point_bytes(self) -> usize {
        match self {
            Self::GeoPackage | Self::FlatGeobuf => 20,
            Self::GeoParquet => 96,
            Self::GeoJson => 80,
        }
    }
}

/// A layer of polygons that is being written. It appears at [`finish`](Self::finish), and dropping
/// it before then leaves nothing.
pub(crate) struct FeatureWriter {
    /// Closed before the output's folder is removed.
    sink: Box<dyn Sink>,
    output: Output,
    fields: Vec<Field>,
    polygon: Polygon,
    count: u64,
}

impl FeatureWriter {
    /// The most memory that it takes, beside copies of the polygon that is being added.
    pub(crate) const BYTES: usize = 24 << 20;

    /// Begins a layer that has the name of the file. Points are given in `crs`.
    pub(crate) fn create(
        path: &Path,
        crs: Option<&Crs>,
        fields: &[Field],
        force: bool,
    ) -> Result<Self> {
        let format = FeatureFormat::of(path)?;
        let output = Output::file(path, force)?;
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let schema = Schema { name: &name, crs, fields };
        let sink: Result<Box<dyn Sink>, _> = match format {
            FeatureFormat::GeoParquet => GeoParquet::create(&output.path(), &schema),
            FeatureFormat::GeoJson => GeoJson::create(&output.path(), &schema),
            FeatureFormat::GeoPackage => GeoPackage::create(&output, &schema),
            FeatureFormat::FlatGeobuf => FlatGeobuf::create(&output.path(), &schema),
        };
        let sink = sink.map_err(|cause| output.failed(cause))?;
        Ok(Self { sink, output, fields: fields.into(), polygon: Polygon::default(), count: 0 })
    }

    /// Adds a polygon: its outline and then its holes, open or closed and in either direction.
    /// `values` has one for each field.
    pub(crate) fn add(
        &mut self,
        rings: impl IntoIterator<Item = impl IntoIterator<Item = Point>>,
        values: &[FieldValue],
    ) -> Result<()> {
        self.count += 1;
        let refused = |why| self.output.failed(error!(Data, "feature {} {why}", self.count));
        let fits = |(field, value): (&Field, &FieldValue)| {
            value.kind().is_none_or(|kind| kind == field.kind)
        };
        if values.len() != self.fields.len() || !self.fields.iter().zip(values).all(fits) {
            return Err(refused("has values that do not fit the layer's fields"));
        }
        self.polygon.clear();
        if !rings.into_iter().all(|ring| self.polygon.push(ring)) || self.polygon.ends.is_empty() {
            return Err(refused("needs rings of three or more finite points"));
        }
        self.sink.add(&self.polygon, values).map_err(|cause| self.output.failed(cause))?;
        if self.polygon.points.capacity() > KEPT_POINTS {
            self.polygon = Polygon::default();
        }
        Ok(())
    }

    /// Puts the file in its place, and returns how many features it has.
    pub(crate) fn finish(self) -> Result<u64> {
        self.sink.finish().map_err(|cause| self.output.failed(cause))?;
        self.output.finish().map(|()| self.count)
    }
}
