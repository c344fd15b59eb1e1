//! The CRS and the transform that an array, its grid mapping or its group states.

use std::fmt::Write;

use serde_json::Value;

use crate::error::{Result, bail, error};
use crate::format::Attributes;
use crate::format::array::{Group, Variable};
use crate::geometry::{Affine, Crs};

/// The attributes that hold nothing but a CRS.
const CRS_KEYS: [&str; 6] =
    ["proj:wkt2", "proj:code", "proj:epsg", "crs_wkt", "spatial_ref", "_CRS"];
/// Those that count only if they hold one.
const LOOSE_KEYS: [&str; 4] = ["epsg_code", "srid", "esri_pe_string", "crs"];
const PROJ_KEYS: [&str; 4] = ["proj4", "proj4text", "proj4string", "proj4_params"];

/// CF's projections, and PROJ's names for them.
const PROJECTIONS: [(&str, &str); 16] = [
    ("albers_conical_equal_area", "aea"),
    ("azimuthal_equidistant", "aeqd"),
    ("geostationary", "geos"),
    ("lambert_azimuthal_equal_area", "laea"),
    ("lambert_conformal_conic", "lcc"),
    ("lambert_cylindrical_equal_area", "cea"),
    ("latitude_longitude", "longlat"),
    ("mercator", "merc"),
    ("oblique_mercator", "omerc"),
    ("orthographic", "ortho"),
    ("polar_stereographic", "stere"),
    ("rotated_latitude_longitude", "ob_tran"),
    ("sinusoidal", "sinu"),
    ("stereographic", "stere"),
    ("transverse_mercator", "tmerc"),
    ("vertical_perspective", "nsper"),
];

/// Whether these attributes of an array or a group state a CRS, or lead to one.
pub(crate) fn names_a_crs(attributes: &Attributes) -> bool {
    CRS_KEYS.iter().chain(&["grid_mapping", "coordinates"]).any(|key| attributes.contains_key(*key))
}

/// An array, its grid mapping and its group, of which the first to say a thing is believed.
pub(super) struct Mapping([Variable; 3]);

impl Mapping {
    /// An array that names no grid mapping takes that of its group if it `has_map_axes`, since
    /// xarray drops the name from whatever it computes.
    pub(super) fn find(array: &Variable, group: &dyn Group, has_map_axes: bool) -> Result<Self> {
        let listed = array.text("coordinates");
        let is_likely = |name: &&str| has_map_axes || listed.split(' ').any(|it| it == *name);
        let usual = ["spatial_ref", "crs"].into_iter().filter(is_likely);
        let mut mapping = None;
        for name in named_mapping(array).into_iter().chain(usual) {
            if mapping.is_none() {
                mapping = group.variable(name)?;
            }
        }
        let group = Variable { attributes: group.attributes().clone(), ..Variable::default() };
        Ok(Self([array.clone(), mapping.unwrap_or_default(), group]))
    }

    fn stated<'a>(&'a self, keys: &'a [&str]) -> impl Iterator<Item = &'a Value> {
        self.0.iter().flat_map(move |owner| keys.iter().filter_map(|key| owner.items(key).first()))
    }

    /// The height of a geostationary satellite, by which its angles become metres.
    pub(super) fn satellite_height(&self) -> Option<f64> {
        self.0[1].number("perspective_point_height")
    }

    /// `unit` is the metres in a unit of the coordinates, in which CF gives a false easting.
    pub(super) fn crs(&self, unit: f64) -> Result<Option<Crs>> {
        if let Some(value) = self.stated(&CRS_KEYS).next() {
            let unknown =
                || error!(Data, "has the CRS {value}, which is not known; correct its attributes");
            return parse(value).ok_or_else(unknown).map(Some);
        }
        let coded = self.stated(&LOOSE_KEYS).find_map(parse);
        let spelt = || self.stated(&PROJ_KEYS).find_map(parse);
        let name = self.0[1].text("grid_mapping_name");
        if coded.is_some() || name.is_empty() {
            return Ok(coded.or_else(spelt));
        }
        match recipe(&self.0[1], unit).and_then(|recipe| recipe.parse().ok()).or_else(spelt) {
            None => bail!(
                Data,
                "has the grid mapping `{name}`, which is not known or lacks a parameter; give it \
                 the attribute crs_wkt"
            ),
            crs => Ok(crs),
        }
    }

    /// Text has GDAL's order of terms, and a list has rasterio's.
    pub(super) fn transform(&self) -> Option<Affine> {
        let keys = ["spatial:transform", "proj:transform", "GeoTransform"];
        let mut places = self.0.iter().flat_map(|owner| keys.map(|key| (owner, key)));
        let (owner, key) = places.find(|(owner, key)| !owner.items(key).is_empty())?;
        let terms = owner.numbers(key).first_chunk()?.map(|term| term.to_f64());
        let is_gdal = key == "GeoTransform" && !owner.text(key).is_empty();
        Some(if is_gdal { Affine::from_gdal(terms) } else { Affine(terms) })
    }
}

fn parse(value: &Value) -> Option<Crs> {
    let text = value.as_str().or(value["wkt"].as_str()).map(String::from).unwrap_or_else(|| {
        let code = value["url"].as_str().and_then(|url| url.rsplit('/').next());
        format!("EPSG:{}", code.unwrap_or(&value.to_string()))
    });
    // PROJ's old spelling of a code.
    text.trim().trim_start_matches("+init=").parse().ok()
}

/// The only name in `grid_mapping`, or of several as in `a: x y b: lat lon`, that of its own axes.
fn named_mapping(array: &Variable) -> Option<&str> {
    let words = Vec::from_iter(array.text("grid_mapping").split_whitespace());
    let axis = words.iter().position(|word| array.dimensions.iter().any(|name| name == word));
    let own = words[..axis.unwrap_or(0)].iter().rfind(|word| word.ends_with(':'));
    own.or(words.first())?.split(':').next()
}

/// The PROJ string for a grid mapping's parameters, which GDAL reads only from version 3.9 on.
fn recipe(mapping: &Variable, unit: f64) -> Option<String> {
    let name = mapping.text("grid_mapping_name");
    let method = PROJECTIONS.iter().find(|known| known.0 == name)?.1;
    let any = |keys: &[&str]| keys.iter().find_map(|key| mapping.number(key));
    let parallel = |at: usize| mapping.numbers("standard_parallel").get(at).map(|it| it.to_f64());
    let latitude = any(&["latitude_of_projection_origin"]);
    let longitude = any(&[
        "straight_vertical_longitude_from_pole",
        "longitude_of_central_meridian",
        "longitude_of_projection_origin",
    ]);
    let scale = any(&["scale_factor_at_projection_origin", "scale_factor_at_central_meridian"]);
    let mut text = format!("+proj={method}");
    let mut terms = match method {
        "longlat" => Vec::new(),
        "ob_tran" => {
            text += " +o_proj=longlat";
            vec![
                ("o_lon_p", any(&["north_pole_grid_longitude"]).or(Some(0.0))),
                ("o_lat_p", Some(any(&["grid_north_pole_latitude"])?)),
                ("lon_0", Some(180.0 + any(&["grid_north_pole_longitude"])?)),
            ]
        }
        "aea" | "lcc" => vec![
            ("lat_1", Some(parallel(0)?)),
            ("lat_2", parallel(1).or(parallel(0))),
            ("lat_0", latitude.or(parallel(0).filter(|_| method == "lcc"))),
        ],
        "geos" | "nsper" => {
            let axis = |key| mapping.text(key).to_lowercase();
            if axis("sweep_angle_axis") == "x" || axis("fixed_angle_axis") == "y" {
                text += " +sweep=x";
            }
            vec![("h", Some(any(&["perspective_point_height"])?)), ("lat_0", latitude)]
        }
        "omerc" => vec![
            ("lat_0", latitude),
            ("lonc", longitude),
            ("alpha", Some(any(&["azimuth_of_central_line"])?)),
            ("gamma", Some(90.0)),
            ("k_0", scale),
        ],
        _ if name == "polar_stereographic" => vec![
            ("lat_0", Some(90f64.copysign(parallel(0).or(latitude)?))),
            parallel(0).map_or(("k_0", scale), |parallel| ("lat_ts", Some(parallel))),
        ],
        "cea" | "merc" => vec![scale.map_or(("lat_ts", parallel(0)), |scale| ("k_0", Some(scale)))],
        _ => vec![("lat_0", latitude), ("k_0", scale)],
    };
    if !matches!(method, "longlat" | "ob_tran") {
        let [east, north] =
            ["false_easting", "false_northing"].map(|key| Some(mapping.number(key)? * unit));
        let longitude = longitude.filter(|_| method != "omerc");
        terms.extend([("lon_0", longitude), ("x_0", east), ("y_0", north)]);
    }
    let meridian = any(&["longitude_of_prime_meridian"]).filter(|&degrees| degrees != 0.0);
    terms.push(("pm", meridian));
    for (key, value) in terms.into_iter().filter_map(|(key, value)| Some((key, value?))) {
        let _ = write!(text, " +{key}={value}");
    }
    text += &figure(mapping);
    if let shifts @ ([_, _, _] | [_, _, _, _, _, _, _]) = &mapping.numbers("towgs84")[..] {
        let _ = write!(
            text,
            " +towgs84={}",
            Vec::from_iter(shifts.iter().map(|it| it.to_string())).join(",")
        );
    }
    Some(if text == "+proj=longlat +datum=WGS84" { "EPSG:4326".into() } else { text })
}

/// The terms for the Earth's shape, which is that of WGS 84 unless it is stated.
fn figure(mapping: &Variable) -> String {
    // Some servers give kilometres.
    let length = |key| mapping.number(key).map(|it| if it < 1e4 { it * 1e3 } else { it });
    let major = length("semi_major_axis").or(length("earth_radius"));
    let flattening = mapping.number("inverse_flattening").filter(|&inverse| inverse > 0.0);
    match (major, flattening, length("semi_minor_axis")) {
        (None, ..) | (Some(6_378_137.0), Some(298.257_223..298.257_224), _) => {
            " +datum=WGS84".into()
        }
        (Some(major), Some(inverse), _) => format!(" +a={major} +rf={inverse}"),
        (Some(major), None, Some(minor)) => format!(" +a={major} +b={minor}"),
        (Some(radius), None, None) => format!(" +R={radius}"),
    }
}
