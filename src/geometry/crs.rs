//! Coordinate reference systems, each resolved once for the process.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use gdal::spatial_ref::{AxisMappingStrategy, CoordTransform, SpatialRef};

use super::{Point, Wrap};
use crate::error::{Error, Result, error};
use crate::parse::setting::serde_as_text;
use crate::runtime::{gdal_message, lock, with_gdal, with_proj};

/// The metres around the equator, and the radius and the flattening of WGS 84.
const EQUATOR: f64 = 40_075_017.0;
const RADIUS: f64 = 6_378_137.0;
const FLATTENING: f64 = 1.0 / 298.257_223_563;
/// A point that comes back from another CRS further away than this was not on the map.
const ROUND_TRIP_METRES: f64 = 1000.0;
/// PROJ's names of the projections that repeat along x.
const CYLINDRICAL: [&str; 6] = ["merc", "webmerc", "cea", "eqc", "mill", "gall"];
/// Those of the world maps with a curved edge, beyond which PROJ may find ground all the same.
const OVAL: [&str; 12] = [
    "sinu", "moll", "robin", "eqearth", "eck", "natearth", "igh", "goode", "hammer", "aitoff",
    "wintri", "vandg",
];

/// A CRS with x as easting or longitude. Two are equal if they mean the same on the ground, however
/// they are spelt and whatever they measure heights from.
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
    is_local: bool,
    is_oval: bool,
    wrap: Option<Wrap>,
    is_on_earth: OnceLock<bool>,
}

/// An object of GDAL's that a mutex keeps to one thread at a time.
struct Movable<T>(T);

// SAFETY: GDAL's spatial references and transformations may move between threads.
unsafe impl<T> Send for Movable<T> {}

/// The most threads that use one pair of CRSs at once.
const MAX_COPIES: usize = 8;

type Transform = Arc<Mutex<Movable<CoordTransform>>>;

struct Registry {
    by_spelling: BTreeMap<String, Crs>,
    classes: Vec<Movable<SpatialRef>>,
    transforms: BTreeMap<(usize, usize), Vec<Transform>>,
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

/// Measures a cylindrical projection.
fn cylinder(reference: &SpatialRef) -> Option<Wrap> {
    let mut angles = reference.geog_cs().ok()?;
    angles.set_axis_mapping_strategy(AxisMappingStrategy::TraditionalGisOrder);
    let transform = CoordTransform::new(&angles, reference).ok()?;
    let place = |degrees: Point| {
        let [mut x, mut y] = degrees.map(|angle| [angle.to_radians() / angles.angular_units()]);
        transform.transform_coords(&mut x, &mut y, &mut []).ok().map(|()| [x[0], y[0]])
    };
    // The edge of the map is between one of these pairs at most.
    let [a, b, c] = [place([-1.0, 0.0])?, place([89.0, 0.0])?, place([179.0, 0.0])?];
    let period = 4.0 * (b[0] - a[0]).abs().min((c[0] - b[0]).abs());
    let pole = |latitude: f64| {
        let y = place([0.0, latitude]).map(|[_, y]| y).filter(|y| (y - a[1]).abs() < period);
        y.unwrap_or(f64::INFINITY.copysign(latitude))
    };
    let poles = [pole(-90.0), pole(90.0)];
    (period.is_normal() && poles[0] < poles[1]).then_some(Wrap { period, poles })
}

impl Registry {
    fn define(&mut self, text: &str) -> Result<Crs, String> {
        if !is_definition(text) {
            return Err("it is no code, WKT or PROJ string, and addresses are not followed".into());
        }
        let text = text.parse::<u32>().map_or(text.into(), |code| format!("EPSG:{code}"));
        let mut reference = SpatialRef::from_definition(&text).map_err(gdal_message)?;
        reference.set_axis_mapping_strategy(AxisMappingStrategy::TraditionalGisOrder);
        let wkt = reference.to_wkt().map_err(gdal_message)?;
        let code = reference.authority().ok();
        let name = reference.name().unwrap_or_default();
        if reference.axes_count() > 2 {
            // SAFETY: the reference is live and ours alone, and the name may be null.
            unsafe { gdal_sys::OSRDemoteTo2D(reference.to_c_hsrs(), std::ptr::null()) };
            reference.set_axis_mapping_strategy(AxisMappingStrategy::TraditionalGisOrder);
        }
        let geographic = reference.is_geographic();
        let unit = match geographic {
            true => reference.angular_units().to_degrees(),
            false => reference.linear_units(),
        };
        let recipe = reference.is_projected().then(|| reference.to_proj4().ok()).flatten();
        let recipe = recipe.unwrap_or_default();
        let method = recipe.split(' ').find_map(|term| term.strip_prefix("+proj=")).unwrap_or("");
        let period = (360.0 / unit).round();
        let same = self.classes.iter().position(|known| known.0 == reference);
        let definition = Definition {
            class: same.unwrap_or(self.classes.len()),
            wkt,
            code,
            name,
            recipe: text.starts_with('+').then_some(text),
            geographic,
            unit,
            is_local: reference.is_local(),
            is_oval: OVAL.iter().any(|name| method.starts_with(name)),
            wrap: match geographic {
                true => Some(Wrap { period, poles: [-period / 4.0, period / 4.0] }),
                false => CYLINDRICAL.contains(&method).then(|| cylinder(&reference)).flatten(),
            },
            is_on_earth: OnceLock::new(),
        };
        if same.is_none() {
            self.classes.push(Movable(reference));
        }
        Ok(Crs(Arc::new(definition)))
    }

    fn transform(&mut self, from: &Crs, to: &Crs) -> Result<Transform> {
        let key = (from.0.class, to.0.class);
        let copies = self.transforms.entry(key).or_default();
        // Another copy is made only when all are in use.
        if let Some(idlest) = copies.iter().min_by_key(|copy| Arc::strong_count(copy))
            && (Arc::strong_count(idlest) == 1 || copies.len() == MAX_COPIES)
        {
            return Ok(idlest.clone());
        }
        let made =
            CoordTransform::new(&self.classes[key.0].0, &self.classes[key.1].0).map_err(|_| {
                let remedy = match from.is_local() || to.is_local() {
                    true => "one is a local CRS, so say where it lies with assume_crs",
                    false => "check the files' CRSs",
                };
                let (from, to) = (from.name(), to.name());
                error!(Data, "coordinates cannot be taken from {from} to {to}; {remedy}")
            })?;
        let made = Arc::new(Mutex::new(Movable(made)));
        copies.push(made.clone());
        Ok(made)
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

    /// The metres in a unit, which for degrees are those at the equator.
    pub(crate) fn nominal_metres(&self) -> f64 {
        self.full_turn().map_or(self.0.unit, |turn| EQUATOR / turn)
    }

    /// How it repeats, if it does.
    pub(crate) fn wrap(&self) -> Option<Wrap> {
        self.0.wrap
    }

    /// Whether it is a site's own grid, with no tie to the Earth.
    pub(crate) fn is_local(&self) -> bool {
        self.0.is_local
    }

    /// Whether it is a world map with a curved edge.
    pub(crate) fn is_oval(&self) -> bool {
        self.0.is_oval
    }

    /// Whether its points have a longitude and a latitude.
    pub(crate) fn is_on_earth(&self) -> bool {
        if let Some(known) = self.0.is_on_earth.get() {
            return *known;
        }
        // Found outside the cell's lock, which a fork could otherwise inherit.
        let found = Self::lon_lat().and_then(|to| self.convert(&to, &mut [])).is_ok();
        *self.0.is_on_earth.get_or_init(|| found)
    }

    /// Points in metres from the centre of the Earth, where no map has an edge or a pole.
    pub(crate) fn in_space(&self, mut points: Vec<Point>) -> Result<Vec<[f64; 3]>> {
        self.transform(&Self::lon_lat()?, &mut points)?;
        let squash = (1.0 - FLATTENING).powi(2);
        let place = |point: Point| {
            let [(east, greenwich), (north, level)] = point.map(|at| at.to_radians().sin_cos());
            let radius = RADIUS / (1.0 - (1.0 - squash) * north * north).sqrt();
            [radius * level * greenwich, radius * level * east, radius * squash * north]
        };
        Ok(points.into_iter().map(place).collect())
    }

    /// Takes points to another CRS. Those that have no place there become NaN. What lies beyond a
    /// pole, as half of a row that is centred on it does, is at the pole.
    pub(crate) fn transform(&self, to: &Self, points: &mut [Point]) -> Result<()> {
        if let Some(wrap) = self.wrap() {
            // PROJ refuses a longitude that is several turns away.
            let turned = |[x, y]: Point| match x.abs() > wrap.period {
                true => [wrap.nearest(x, 0.0), y],
                false => [x, y],
            };
            points.iter_mut().for_each(|point| *point = wrap.between_poles(turned(*point)));
        }
        let own = self.is_oval().then(|| points.to_vec());
        self.convert(to, points)?;
        if let Some(own) = own {
            let mut back = points.to_vec();
            to.convert(self, &mut back)?;
            for (point, (own, back)) in points.iter_mut().zip(own.into_iter().zip(back)) {
                if super::distance(own, back) * self.0.unit > ROUND_TRIP_METRES {
                    *point = [f64::NAN; 2];
                }
            }
        }
        Ok(())
    }

    fn convert(&self, to: &Self, points: &mut [Point]) -> Result<()> {
        let (mut xs, mut ys): (Vec<f64>, Vec<f64>) = points.iter().map(|&[x, y]| (x, y)).unzip();
        let mut succeeded = vec![0; points.len()];
        with_proj(|| {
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

/// A CRS as WKT, from a code such as a sample's [`Meta`](crate::Meta) has.
pub fn wkt(crs: &str) -> Result<String> {
    Ok(crs.parse::<Crs>()?.wkt().into())
}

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
