//! GeoPackage and FlatGeobuf, which GDAL writes.

use std::path::PathBuf;

use gdal::spatial_ref::{AxisMappingStrategy, SpatialRef};
use gdal::vector::sql::Dialect;
use gdal::vector::{
    Feature, Geometry, LayerAccess, LayerOptions, OGRFieldType, OGRwkbGeometryType,
};
use gdal::{Dataset, DriverManager};

use super::field::{FieldKind, FieldValue};
use super::polygon::Polygon;
use super::sink::{Failure, Schema, Sink};
use crate::output::Output;
use crate::runtime::{gdal_message, with_gdal};

pub(super) struct Ogr {
    dataset: Option<Dataset>,
    /// GDAL wants the format's extension, so the file has another name until it is done.
    paths: [PathBuf; 2],
    is_database: bool,
    wkb: Vec<u8>,
}

impl Ogr {
    pub(super) fn geopackage(output: &Output, schema: &Schema) -> Result<Box<dyn Sink>, Failure> {
        Self::create(output, schema, "GPKG", "layer.gpkg", &[])
    }

    /// An index would take memory for each feature.
    pub(super) fn flatgeobuf(output: &Output, schema: &Schema) -> Result<Box<dyn Sink>, Failure> {
        Self::create(output, schema, "FlatGeobuf", "layer.fgb", &["SPATIAL_INDEX=NO"])
    }

    fn create(
        output: &Output,
        schema: &Schema,
        driver: &str,
        name: &str,
        options: &[&str],
    ) -> Result<Box<dyn Sink>, Failure> {
        let (paths, is_database) = ([output.scratch(name), output.path()], driver == "GPKG");
        let dataset = with_gdal(|| {
            let driver = DriverManager::get_driver_by_name(driver)?;
            let mut dataset = driver.create_vector_only(&paths[0])?;
            let crs = schema.crs.map(|crs| SpatialRef::from_definition(&crs.to_string()));
            let mut crs = crs.transpose()?;
            if let Some(crs) = &mut crs {
                crs.set_axis_mapping_strategy(AxisMappingStrategy::TraditionalGisOrder);
            }
            let layer = dataset.create_layer(LayerOptions {
                name: schema.name,
                srs: crs.as_ref(),
                ty: OGRwkbGeometryType::wkbPolygon,
                options: Some(options),
            })?;
            let fields = schema.fields.iter().map(|field| match field.kind {
                FieldKind::Integer => (field.name.as_str(), OGRFieldType::OFTInteger64),
                FieldKind::Real => (field.name.as_str(), OGRFieldType::OFTReal),
                _ => (field.name.as_str(), OGRFieldType::OFTString),
            });
            layer.create_defn_fields(&Vec::from_iter(fields))?;
            if is_database {
                dataset.execute_sql("BEGIN", None, Dialect::DEFAULT)?;
            }
            Ok(dataset)
        });
        let dataset = Some(dataset.map_err(gdal_message)?);
        Ok(Box::new(Self { dataset, paths, is_database, wkb: Vec::new() }))
    }
}

impl Sink for Ogr {
    fn add(&mut self, polygon: &Polygon, values: &[FieldValue]) -> Result<(), Failure> {
        self.wkb.clear();
        polygon.write_wkb(&mut self.wkb)?;
        let dataset = self.dataset.as_ref().ok_or("it is closed")?;
        let added = with_gdal(|| {
            let layer = dataset.layer(0)?;
            let mut feature = Feature::new(layer.defn())?;
            feature.set_geometry(Geometry::from_wkb(&self.wkb)?)?;
            for (place, value) in values.iter().enumerate().filter(|it| it.1.kind().is_some()) {
                match *value {
                    FieldValue::Integer(value) => feature.set_field_integer64(place, value)?,
                    FieldValue::Real(value) => feature.set_field_double(place, value)?,
                    FieldValue::Text(value) => feature.set_field_string(place, value)?,
                    _ => {}
                }
            }
            feature.create(&layer)
        });
        Ok(added.map_err(gdal_message)?)
    }

    fn finish(mut self: Box<Self>) -> Result<(), Failure> {
        let dataset = self.dataset.take().ok_or("it is closed")?;
        let closed = with_gdal(|| {
            if self.is_database {
                dataset.execute_sql("COMMIT", None, Dialect::DEFAULT)?;
            }
            dataset.close()
        });
        closed.map_err(gdal_message)?;
        Ok(std::fs::rename(&self.paths[0], &self.paths[1])?)
    }
}

impl Drop for Ogr {
    fn drop(&mut self) {
        with_gdal(|| self.dataset = None);
    }
}
