//! Layers of polygons of any length, written in fixed memory as GeoPackage, GeoParquet, FlatGeobuf
//! or GeoJSON.

mod field;
mod flatgeobuf;
mod geojson;
mod geopackage;
mod geoparquet;
mod polygon;
mod sink;
mod writer;

pub(crate) use field::{Field, FieldKind, FieldValue};
pub(crate) use writer::{FeatureFormat, FeatureWriter};
