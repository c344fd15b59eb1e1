//! Coordinate reference systems, each resolved once for the process.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use gdal::spatial_ref::{AxisMappingStrategy, CoordTransform, SpatialRef};

use super::Point;
use crate::error::{Error, Result, error};
use crate::runtime::{gdal_message, lock, with_gdal};
use crate::setting::serde_as_text;

/// A CRS with x as easting or longitude. Two are equal if they mean the same, however spelt.
#[derive(Clone)]
pub(crate) struct Crs(Arc<Definition>);

struct Definition {
    class: usize,
    wkt: String,
    /// `EPSG:32615`, if it has such a code.
    code: Option<String>,
    name: String,
    /// The PROJ string that defined it, if one did.
    recipe: Option<String>,
    geographic: bool,
    /// Metres in a unit, or degrees if it is geographic.
    unit: f64,
}

/// An object of GDAL's that a mutex keeps to one thread at a time.
struct Movable<T>(T);

// SAFETY: GDAL's spatial references and transformations may move between threads.
unsafe impl<T> Send for Movable<T> {}

type Transform = Arc<Mutex<Movable<CoordTransform>>>;

struct Registry {
    by_spelling: BTreeMap<String, Crs>,
    classes: Vec<Movable<SpatialRef>>,
    transforms: BTreeMap<(usize, usize), Transform>,
}

/// Locked only inside `with_gdal`, and so never across a fork.
static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
    by_spelling: BTreeMap::new(),
    classes: Vec::new(),
    transforms: BTreeMap::new(),
});

impl std::str::FromStr for Crs {
    type Err = Error;

    /// Takes a code such as `EPSG:4326`, WKT, or a PROJ string.
    fn from_str(text: &str) -> Result<Self> {
        with_gdal(|| {
            let mut registry = lock(&REGISTRY);
            if let Some(known) = registry.by_spelling.get(text) {
                return Ok(known.clone());
            }
            let crs = registry.define(text.trim()).map_err(|cause| {
                error!(Config, "`{text}` is not a CRS ({cause}); write it like EPSG:32615")
            })?;
            registry.by_spelling.insert(text.to_owned(), crs.clone());
            Ok(crs)
        })
    }
}

/// GDAL would fetch or open other text, and a user's file must not make us contact anyone.
fn is_definition(text: &str) -> bool {
    let is_word = |text: &str, also: &str| {
        !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || also.contains(c))
    };
    let lower = text.to_lowercase();
    let code = text.split_once(':').filter(|_| !lower.starts_with("dict:"));
    let wkt = text.split_once('[').filter(|_| text.ends_with(']'));
    text.parse::<u32>().is_ok()
        || matches!(lower.as_str(), "wgs84" | "crs84" | "nad83" | "nad27")
        || ["+", "proj=", "{"].iter().any(|start| lower.starts_with(start))
        || (lower.starts_with("urn:") && is_word(text, ":.,-_"))
        || code.is_some_and(|(authority, code)| is_word(authority, "_") && is_word(code, "_+."))
        || wkt.is_some_and(|(kind, _)| is_word(kind.trim(), "_"))
}

impl Registry {
    fn define(&mut self, text: &str) -> Result<Crs, String> {
        if !is_definition(text) {
            return Err("it is no code, WKT or PROJ string, and addresses are not followed".into());
        }
        let text = text.parse::<u32>().map_or(text.into(), |code| format!("EPSG:{code}"));
        let mut reference = SpatialRef::from_definition(&text).map_err(gdal_message)?;
        reference.set_axis_mapping_strategy(AxisMappingStrategy::TraditionalGisOrder);
        let geographic = reference.is_geographic();
        let same = self.classes.iter().position(|known| known.0 == reference);
        let definition = Definition {
            class: same.unwrap_or(self.classes.len()),
            wkt: reference.to_wkt().map_err(gdal_message)?,
            code: reference.authority().ok(),
            name: reference.name().unwrap_or_default(),
            recipe: text.starts_with('+').then_some(text),
            geographic,
            unit: match geographic {
                true => reference.angular_units().to_degrees(),
                false => reference.linear_units(),
            },
        };
        if same.is_none() {
            self.classes.push(Movable(reference));
        }
        Ok(Crs(Arc::new(definition)))
    }

    fn transform(&mut self, from: &Crs, to: &Crs) -> Result<Transform> {
        let key = (from.0.class, to.0.class);
        if let Some(known) = self.transforms.get(&key) {
            return Ok(known.clone());
        }
        let made =
            CoordTransform::new(&self.classes[key.0].0, &self.classes[key.1].0).map_err(|_| {
                let (from, to) = (from.name(), to.name());
                error!(
                    Data,
                    "coordinates cannot be taken from {from} to {to}; check the files' CRSs"
                )
            })?;
        Ok(self.transforms.entry(key).or_insert(Arc::new(Mutex::new(Movable(made)))).clone())
    }
}

impl Crs {
    pub(crate) fn lon_lat() -> Result<Self> {
        "EPSG:4326".parse()
    }

    pub(crate) fn wkt(&self) -> &str {
        &self.0.wkt
    }

    /// Its code if it has one, else its PROJ string or its name.
    pub(crate) fn name(&self) -> &str {
        self.0.code.as_ref().or(self.0.recipe.as_ref()).unwrap_or(&self.0.name)
    }

    /// The units in a full turn of longitude, if it is geographic.
    pub(crate) fn full_turn(&self) -> Option<f64> {
        self.0.geographic.then(|| (360.0 / self.0.unit).round())
    }

    /// The metres in a unit, if it is not geographic.
    pub(crate) fn metres_per_unit(&self) -> Option<f64> {
        (!self.0.geographic).then_some(self.0.unit)
    }

    /// Takes points to another CRS. Those that have no place there become NaN.
    pub(crate) fn transform(&self, to: &Self, points: &mut [Point]) -> Result<()> {
        let (mut xs, mut ys): (Vec<f64>, Vec<f64>) = points.iter().map(|&[x, y]| (x, y)).unzip();
        let mut succeeded = vec![0; points.len()];
        with_gdal(|| {
            let transform = lock(&REGISTRY).transform(self, to)?;
            let transform = lock(&transform);
            // SAFETY: the arrays all have the length given, and the transformation is locked.
            unsafe {
                gdal_sys::OCTTransformEx(
                    transform.0.to_c_hct(),
                    i32::try_from(xs.len()).unwrap_or(0),
                    xs.as_mut_ptr(),
                    ys.as_mut_ptr(),
                    std::ptr::null_mut(),
                    succeeded.as_mut_ptr(),
                );
            }
            Ok(())
        })?;
        for (index, point) in points.iter_mut().enumerate() {
            let placed = succeeded[index] != 0 && xs[index].is_finite() && ys[index].is_finite();
            *point = if placed { [xs[index], ys[index]] } else { [f64::NAN; 2] };
        }
        Ok(())
    }
}

impl PartialEq for Crs {
    fn eq(&self, other: &Self) -> bool {
        self.0.class == other.0.class
    }
}

/// Text from which the CRS can be parsed again: its code, its PROJ string, or its WKT.
impl fmt::Display for Crs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.code.as_ref().or(self.0.recipe.as_ref()).unwrap_or(&self.0.wkt))
    }
}

impl fmt::Debug for Crs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

serde_as_text!(Crs);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn definitions_are_read_and_files_are_not() {
        let lon_lat = Crs::lon_lat().unwrap();
        for text in ["4326", "epsg:4326", "WGS84", "urn:ogc:def:crs:EPSG::4326", lon_lat.wkt()] {
            assert_eq!(text.parse::<Crs>().unwrap(), lon_lat, "{text}");
        }
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("own.prj");
        std::fs::write(&file, lon_lat.wkt()).unwrap();
        let up = "../".repeat(std::env::current_dir().unwrap().components().count());
        let file = file.display();
        for text in [format!("{file}"), format!("src/{up}{file}"), format!("ESRI::{file}")] {
            assert!(text.parse::<Crs>().is_err(), "{text}");
        }
        assert!(!is_definition("utm[1].prj"));
    }

    #[test]
    fn a_compound_code_is_read_as_it_is_shown() {
        let code = "IGNF:RGF93LAMB93.IGN69";
        assert_eq!(code.parse::<Crs>().unwrap().to_string(), code);
    }
}
