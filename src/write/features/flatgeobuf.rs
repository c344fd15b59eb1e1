//! FlatGeobuf. It gets no spatial index, which would need all features before the first is written.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::path::Path;

use super::field::{FieldKind, FieldValue};
use super::polygon::Polygon;
use super::sink::{Failure, Schema, Sink};
use crate::geometry::Bounds;

const MAGIC: &[u8; 8] = b"fgb\x03fgb\x00";
const POLYGON: u8 = 3;

/// A FlatBuffer with its length in front, built from its root on.
#[derive(Default)]
struct Buffer(Vec<u8>);

impl Buffer {
    /// Where the pointer to the root table is.
    const ROOT: usize = 4;

    fn clear(&mut self) {
        self.0.clear();
        self.0.resize(8, 0);
    }

    /// Pads it until its length is `rest` over a multiple of `unit`.
    fn align(&mut self, unit: usize, rest: usize) {
        self.0.resize((self.0.len() + unit - rest).next_multiple_of(unit) + rest - unit, 0);
    }

    fn put(&mut self, at: usize, bytes: &[u8]) {
        self.0[at..][..bytes.len()].copy_from_slice(bytes);
    }

    fn point_here(&mut self, from: usize) {
        self.put(from, &((self.0.len() - from) as u32).to_le_bytes());
    }

    /// Adds a table with the fields of these numbers, and returns where each is. All take
    /// four bytes, and the last has room for eight.
    fn table<const N: usize>(&mut self, from: usize, fields: [usize; N]) -> [usize; N] {
        self.align(2, 0);
        let (list, len) = (self.0.len(), 6 + 2 * fields.into_iter().max().unwrap_or(0));
        self.0.resize(list + len, 0);
        self.put(list, [len, 8 + 4 * N].map(|it| (it as u16).to_le_bytes()).as_flattened());
        self.align(8, 4 * N % 8);
        self.point_here(from);
        let start = self.0.len();
        self.0.extend(((start - list) as u32).to_le_bytes());
        self.0.resize(start + 8 + 4 * N, 0);
        std::array::from_fn(|place| {
            self.put(list + 4 + 2 * fields[place], &(4 + 4 * place as u16).to_le_bytes());
            start + 4 + 4 * place
        })
    }

    /// Begins a list, whose items are appended next.
    fn list(&mut self, from: usize, count: usize) {
        self.align(8, 4);
        self.point_here(from);
        self.0.extend((count as u32).to_le_bytes());
    }

    fn text(&mut self, from: usize, text: &str) {
        self.list(from, text.len());
        self.0.extend(text.bytes().chain([0]));
    }

    /// Sets its length, which counts `more` bytes that follow it.
    fn close(&mut self, more: usize) -> Result<(), Failure> {
        let len = i32::try_from(self.0.len() - 4 + more);
        self.put(0, &len.map_err(|_| "a polygon takes over 2 GiB; simplify it")?.to_le_bytes());
        Ok(())
    }
}

pub(super) struct FlatGeobuf {
    out: BufWriter<File>,
    header: Buffer,
    /// Where the header has the count and the extent, which are known last.
    places: [usize; 2],
    count: u64,
    extent: Option<Bounds>,
    feature: Buffer,
    properties: Vec<u8>,
}

impl FlatGeobuf {
    pub(super) fn create(path: &Path, schema: &Schema) -> Result<Box<dyn Sink>, Failure> {
        let mut header = Buffer::default();
        header.clear();
        // The index's node size stays 0, which says that there is none.
        let (name, extent, kind, columns, count) = match schema.crs {
            None => {
                let [name, extent, kind, columns, _, count] =
                    header.table(Buffer::ROOT, [0, 1, 2, 7, 9, 8]);
                (name, extent, kind, columns, count)
            }
            Some(crs) => {
                let [name, extent, kind, columns, _, place, count] =
                    header.table(Buffer::ROOT, [0, 1, 2, 7, 9, 10, 8]);
                let code = crs.name().strip_prefix("EPSG:").and_then(|code| code.parse().ok());
                let [number, wkt] = header.table(place, [1, 4]);
                header.put(number, &i32::to_le_bytes(code.unwrap_or(0)));
                header.text(wkt, crs.wkt());
                (name, extent, kind, columns, count)
            }
        };
        header.text(name, schema.name);
        header.put(kind, &[POLYGON]);
        header.list(columns, schema.fields.len());
        let pointers = header.0.len();
        header.0.resize(pointers + 4 * schema.fields.len(), 0);
        for (place, field) in schema.fields.iter().enumerate() {
            let [name, kind] = header.table(pointers + 4 * place, [0, 1]);
            let code = match field.kind {
                FieldKind::Integer => 7,
                FieldKind::Real => 10,
                _ => 11,
            };
            header.put(kind, &[code]);
            header.text(name, &field.name);
        }
        header.list(extent, 4);
        let places = [count, header.0.len()];
        header.0.extend([0; 32]);
        header.close(0)?;
        let mut out = BufWriter::with_capacity(1 << 20, File::create(path)?);
        out.write_all(&[MAGIC, &header.0[..]].concat())?;
        let (count, extent, feature, properties) = Default::default();
        Ok(Box::new(Self { out, header, places, count, extent, feature, properties }))
    }
}

impl Sink for FlatGeobuf {
    fn add(&mut self, polygon: &Polygon, values: &[FieldValue]) -> Result<(), Failure> {
        let Self { feature, properties, .. } = self;
        properties.clear();
        for (column, value) in (0u16..).zip(values).filter(|(_, value)| value.kind().is_some()) {
            properties.extend(column.to_le_bytes());
            match *value {
                FieldValue::Integer(value) => properties.extend(value.to_le_bytes()),
                FieldValue::Real(value) => properties.extend(value.to_le_bytes()),
                FieldValue::Text(text) => {
                    properties.extend(u32::try_from(text.len())?.to_le_bytes());
                    properties.extend(text.as_bytes());
                }
                _ => {}
            }
        }
        feature.clear();
        let [geometry, values] = feature.table(Buffer::ROOT, [0, 1]);
        feature.list(values, properties.len());
        feature.0.extend(&properties[..]);
        let [ends, points] = feature.table(geometry, [0, 1]);
        feature.list(ends, polygon.ends.len());
        feature.0.extend(polygon.ends.iter().flat_map(|end| end.to_le_bytes()));
        feature.list(points, 2 * polygon.points.len());
        feature.close(size_of_val(&polygon.points[..]))?;
        self.out.write_all(&feature.0)?;
        for point in &polygon.points {
            self.out.write_all(point.map(f64::to_le_bytes).as_flattened())?;
        }
        let bounds = polygon.bounds();
        self.extent = Some(self.extent.map_or(bounds, |extent| extent.hull(&bounds)));
        self.count += 1;
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<(), Failure> {
        let [count, extent] = self.places;
        self.header.put(count, &self.count.to_le_bytes());
        if let Some(Bounds { min: [west, south], max: [east, north] }) = self.extent {
            self.header
                .put(extent, [west, south, east, north].map(f64::to_le_bytes).as_flattened());
        }
        self.out.rewind()?;
        self.out.write_all(&[MAGIC, &self.header.0[..]].concat())?;
        Ok(self.out.flush()?)
    }
}
