//! GeoParquet 1.1: well-known binary, with a column of bounds by which readers skip row groups.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use gdal::spatial_ref::SpatialRef;
use parquet::basic::{Compression, ZstdLevel};
use parquet::data_type::{
    ByteArray, ByteArrayType, DataType, DoubleType, FloatType, Int32Type, Int64Type,
};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::{ColumnPath, Type};
use serde_json::{Value, json};

use super::field::{Field, FieldKind, FieldValue};
use super::polygon::Polygon;
use super::sink::{Failure, Schema, Sink};
use crate::geometry::Bounds;
use crate::runtime::{gdal_message, with_gdal};

/// A row group is written once it takes this much memory. Its lists may have room for as much again.
const GROUP_BYTES: usize = 8 << 20;
/// A value of bytes in a list, with its two allocations.
const BYTE_ARRAY_BYTES: usize = 96;
const SIDES: [&str; 4] = ["xmin", "ymin", "xmax", "ymax"];

pub(super) struct GeoParquet {
    file: SerializedFileWriter<File>,
    /// PROJJSON, or null.
    crs: Value,
    columns: Vec<Column>,
    geometry: Vec<ByteArray>,
    sides: [Vec<f64>; 4],
    bytes: usize,
    extent: Option<Bounds>,
}

/// A field's values in the row group that is being gathered. Only the list of its kind is used.
#[derive(Default)]
struct Column {
    kind: Option<FieldKind>,
    integers: Vec<i64>,
    reals: Vec<f64>,
    texts: Vec<ByteArray>,
    floats: Vec<f32>,
    int8s: Vec<i32>,
    /// Parquet's levels of definition and of repetition.
    defined: Vec<i16>,
    repeated: Vec<i16>,
}

impl Column {
    /// Returns the memory that the value takes.
    fn push(&mut self, value: &FieldValue) -> usize {
        let (len, bytes) = match *value {
            FieldValue::Integer(value) => (self.integers.push(value), (None, 8)).1,
            FieldValue::Real(value) if value.is_finite() => (self.reals.push(value), (None, 8)).1,
            FieldValue::Text(text) => {
                self.texts.push(text.into());
                (None, BYTE_ARRAY_BYTES + text.len())
            }
            FieldValue::Float32List(list) => {
                self.floats.extend(list);
                (Some(list.len()), 8 * list.len())
            }
            FieldValue::Int8List(list) => {
                self.int8s.extend(list.iter().map(|&value| i32::from(value)));
                (Some(list.len()), 8 * list.len())
            }
            FieldValue::Null | FieldValue::Real(_) => (None, 0),
        };
        self.repeated.push(0);
        match len {
            Some(len @ 1..) => {
                self.defined.extend(std::iter::repeat_n(2, len));
                self.repeated.extend(std::iter::repeat_n(1, len - 1));
            }
            _ => self.defined.push(value.kind().is_some().into()),
        }
        bytes + 4
    }

    fn write(&mut self, group: &mut SerializedRowGroupWriter<File>) -> Result<(), Failure> {
        let is_list = self.kind.is_some_and(FieldKind::is_list);
        let levels = [Some(&self.defined[..]), is_list.then_some(&self.repeated[..])];
        match self.kind {
            Some(FieldKind::Integer) => write::<Int64Type>(group, &mut self.integers, levels)?,
            Some(FieldKind::Real) => write::<DoubleType>(group, &mut self.reals, levels)?,
            Some(FieldKind::Float32List) => write::<FloatType>(group, &mut self.floats, levels)?,
            Some(FieldKind::Int8List) => write::<Int32Type>(group, &mut self.int8s, levels)?,
            _ => write::<ByteArrayType>(group, &mut self.texts, levels)?,
        }
        self.defined.clear();
        self.repeated.clear();
        Ok(())
    }
}

/// Writes the group's next column, and empties `values`.
fn write<T: DataType>(
    group: &mut SerializedRowGroupWriter<File>,
    values: &mut Vec<T::T>,
    [defined, repeated]: [Option<&[i16]>; 2],
) -> Result<(), Failure> {
    let mut column = group.next_column()?.ok_or("its schema lacks a column")?;
    column.typed::<T>().write_batch(values, defined, repeated)?;
    values.clear();
    Ok(column.close()?)
}

fn column_type(field: &Field) -> Result<String, Failure> {
    let name = &field.name;
    if !name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_') {
        return Err(format!("`{name}` is no name for a column").into());
    }
    let list =
        |item| format!("optional group {name} (LIST) {{ repeated group list {{ {item} }} }}");
    Ok(match field.kind {
        FieldKind::Integer => format!("optional int64 {name};"),
        FieldKind::Real => format!("optional double {name};"),
        FieldKind::Text => format!("optional binary {name} (STRING);"),
        FieldKind::Float32List => list("required float element;"),
        FieldKind::Int8List => list("required int32 element (INTEGER(8, true));"),
    })
}

fn message(fields: &[Field]) -> Result<Type, Failure> {
    let own = fields.iter().map(column_type).collect::<Result<String, _>>()?;
    let sides = SIDES.map(|side| format!("required double {side};")).concat();
    let all = format!("{own} required binary geometry; required group bbox {{ {sides} }}");
    Ok(parse_message_type(&format!("message schema {{ {all} }}"))?)
}

impl GeoParquet {
    pub(super) fn create(path: &Path, schema: &Schema) -> Result<Box<dyn Sink>, Failure> {
        let crs = schema.crs.map(|crs| {
            with_gdal(|| SpatialRef::from_definition(&crs.to_string())?.to_projjson())
                .map_err(gdal_message)
        });
        let crs = serde_json::from_str(crs.transpose()?.as_deref().unwrap_or("null"))?;
        // Statistics of pages would stay in memory until the end.
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::try_new(1)?))
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .set_column_statistics_enabled("geometry".into(), EnabledStatistics::None);
        for field in schema.fields {
            let path = match field.kind {
                FieldKind::Integer | FieldKind::Text => vec![field.name.as_str()],
                FieldKind::Int8List => vec![field.name.as_str(), "list", "element"],
                FieldKind::Real | FieldKind::Float32List => continue,
            };
            let path = ColumnPath::new(path.into_iter().map(String::from).collect());
            properties = properties.set_column_dictionary_enabled(path, true);
        }
        let (message, properties) = (message(schema.fields)?, properties.build());
        let column = |field: &Field| Column { kind: Some(field.kind), ..Column::default() };
        Ok(Box::new(Self {
            file: SerializedFileWriter::new(
                File::create(path)?,
                message.into(),
                Arc::new(properties),
            )?,
            crs,
            columns: schema.fields.iter().map(column).collect(),
            geometry: Vec::new(),
            sides: Default::default(),
            bytes: 0,
            extent: None,
        }))
    }

    fn write_group(&mut self) -> Result<(), Failure> {
        let mut group = self.file.next_row_group()?;
        self.columns.iter_mut().try_for_each(|column| column.write(&mut group))?;
        write::<ByteArrayType>(&mut group, &mut self.geometry, [None; 2])?;
        for side in &mut self.sides {
            write::<DoubleType>(&mut group, side, [None; 2])?;
        }
        self.bytes = 0;
        Ok(group.close().map(drop)?)
    }
}

impl Sink for GeoParquet {
    fn add(&mut self, polygon: &Polygon, values: &[FieldValue]) -> Result<(), Failure> {
        if polygon.wkb_len() > i32::MAX as usize / 2 {
            return Err("a polygon takes over 1 GiB; simplify it, or write a .fgb".into());
        }
        for (column, value) in self.columns.iter_mut().zip(values) {
            self.bytes += column.push(value);
        }
        let mut wkb = Vec::with_capacity(polygon.wkb_len());
        polygon.write_wkb(&mut wkb)?;
        self.bytes += BYTE_ARRAY_BYTES + wkb.len() + size_of::<Bounds>();
        self.geometry.push(wkb.into());
        let bounds = polygon.bounds();
        for (side, &at) in self.sides.iter_mut().zip([bounds.min, bounds.max].as_flattened()) {
            side.push(at);
        }
        self.extent = Some(self.extent.map_or(bounds, |extent| extent.hull(&bounds)));
        if self.bytes >= GROUP_BYTES { self.write_group() } else { Ok(()) }
    }

    fn finish(mut self: Box<Self>) -> Result<(), Failure> {
        if !self.geometry.is_empty() {
            self.write_group()?;
        }
        let covering = Value::from_iter(SIDES.map(|side| (side, json!(["bbox", side]))));
        let mut column = json!({
            "encoding": "WKB",
            "geometry_types": ["Polygon"],
            "crs": self.crs,
            "orientation": "counterclockwise",
            "covering": { "bbox": covering },
        });
        if let Some(Bounds { min, max }) = self.extent {
            column["bbox"] = json!([min, max].as_flattened());
        }
        let geo = json!({
            "version": "1.1.0",
            "primary_column": "geometry",
            "columns": { "geometry": column },
        });
        self.file.append_key_value_metadata(KeyValue::new("geo".into(), geo.to_string()));
        Ok(self.file.close().map(drop)?)
    }
}
