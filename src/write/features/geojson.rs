//! GeoJSON as RFC 7946 has it: in longitude and latitude, whatever the CRS of the points.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use serde_json::{json, to_writer};

use super::field::FieldValue;
use super::polygon::Polygon;
use super::sink::{Failure, Schema, Sink};
use crate::geometry::{Grid, Projection, Ring, divided, edges, geojson};

pub(super) struct GeoJson {
    out: BufWriter<File>,
    plane: Grid,
    degrees: Grid,
    /// The names of the fields, as JSON.
    keys: Vec<String>,
    separator: &'static str,
}

impl GeoJson {
    pub(super) fn create(path: &Path, schema: &Schema) -> Result<Box<dyn Sink>, Failure> {
        let mut out = BufWriter::with_capacity(1 << 18, File::create(path)?);
        let name = json!(schema.name);
        write!(out, "{{\"type\":\"FeatureCollection\",\"name\":{name},\"features\":[")?;
        let plane = Grid::of_crs(schema.crs.cloned());
        let keys = schema.fields.iter().map(|field| json!(field.name).to_string()).collect();
        Ok(Box::new(Self { out, degrees: geojson::degrees(&plane)?, plane, keys, separator: "\n" }))
    }

    /// The open rings of a polygon in degrees: several polygons if it crosses 180°.
    fn in_degrees(&self, polygon: &Polygon) -> Result<Vec<Vec<Ring>>, Failure> {
        let projection = Projection::new(&self.plane, &self.degrees);
        let own = || {
            polygon.rings().map(|ring| &ring[1..]).map(|ring| match projection.is_affine() {
                true => ring.to_vec(),
                false => divided(ring, self.plane.unit()),
            })
        };
        let mut rings = Vec::from_iter(own());
        rings.iter_mut().try_for_each(|ring| projection.apply(ring))?;
        if rings.iter().flatten().any(|point| point[0].is_nan()) {
            return Ok(Vec::new());
        }
        let jumps = |ring: &Ring| edges(ring).any(|[a, b]| (a[0] - b[0]).abs() > 180.0);
        let is_whole = rings[0].iter().all(|point| point[0].abs() <= 180.0)
            && (projection.is_affine() || !rings.iter().any(jumps));
        if is_whole || self.degrees.wrap().is_none() {
            return Ok(vec![rings]);
        }
        let unbroken = own().map(|ring| projection.ring(&ring, f64::INFINITY));
        Ok(geojson::cut_at_180(unbroken.collect::<Result<_, _>>()?))
    }
}

impl Sink for GeoJson {
    fn add(&mut self, polygon: &Polygon, values: &[FieldValue]) -> Result<(), Failure> {
        let polygons = geojson::finished(self.in_degrees(polygon)?);
        let out = &mut self.out;
        let separator = std::mem::replace(&mut self.separator, ",\n");
        write!(out, "{separator}{{\"type\":\"Feature\",\"properties\":{{")?;
        for (place, (key, value)) in self.keys.iter().zip(values).enumerate() {
            write!(out, "{}{key}:", if place == 0 { "" } else { "," })?;
            match value {
                FieldValue::Integer(value) => to_writer(&mut *out, value)?,
                FieldValue::Real(value) => to_writer(&mut *out, value)?,
                FieldValue::Text(value) => to_writer(&mut *out, value)?,
                _ => out.write_all(b"null")?,
            }
        }
        match &polygons[..] {
            [] => {
                let [x, y] = polygon.points[0];
                return Err(format!(
                    "the polygon at ({x}, {y}) has no outline in degrees, which GeoJSON needs; \
                     check the CRS, or write a .gpkg"
                )
                .into());
            }
            [one] => {
                out.write_all(b"},\"geometry\":{\"type\":\"Polygon\",\"coordinates\":")?;
                to_writer(&mut *out, one)?;
            }
            several => {
                out.write_all(b"},\"geometry\":{\"type\":\"MultiPolygon\",\"coordinates\":")?;
                to_writer(&mut *out, several)?;
            }
        }
        Ok(out.write_all(b"}}")?)
    }

    fn finish(mut self: Box<Self>) -> Result<(), Failure> {
        self.out.write_all(b"\n]}\n")?;
        Ok(self.out.flush()?)
    }
}
