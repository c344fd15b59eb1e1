//! The CRS, grid and nodata of arrays that follow the CF or GeoZarr conventions.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::layout;
use super::node::Node;
use crate::error::{Result, bail, error};
use crate::format::array::Axes;
use crate::format::{DataType, Value as _, for_type};
use crate::format::{Decoder, Encoding, Raster};
use crate::geometry::{Affine, Crs, Grid, Window, X};
use crate::storage::Storage;

/// The most that a chunk of coordinates may take.
const MAX_COORDINATE_BYTES: usize = 64 << 20;

/// What an array, its grid mapping and its group say of its place on the ground.
pub(super) struct Geo<'a> {
    storage: &'a Storage,
    array: &'a Node,
    crs: Crs,
    stated: Option<Affine>,
}

impl<'a> Geo<'a> {
    /// `None` if the array has no CRS.
    pub(super) fn of(
        storage: &'a Storage,
        array: &'a Node,
        group: Option<&Node>,
    ) -> Result<Option<Self>> {
        let coordinates = array.attribute("coordinates").as_str().unwrap_or_default();
        let listed = coordinates.split(' ').find(|name| matches!(*name, "spatial_ref" | "crs"));
        let name = array.attribute("grid_mapping").as_str().and_then(|text| text.split(':').next());
        let mapping =
            name.or(listed).map(|name| sibling(storage, array, name)).transpose()?.flatten();
        let find = |keys: &[&str]| {
            let nodes = [Some(array), mapping.as_ref(), group].into_iter().flatten();
            nodes
                .flat_map(|node| keys.iter().map(|key| node.attribute(key).clone()))
                .find(|value| !value.is_null())
        };
        let Some(value) =
            find(&["proj:wkt2", "proj:code", "proj:epsg", "crs_wkt", "spatial_ref", "_CRS"])
        else {
            return Ok(None);
        };
        let text = match value.as_str().or(value["wkt"].as_str()) {
            Some(text) => text.to_owned(),
            None => format!(
                "EPSG:{}",
                value["url"]
                    .as_str()
                    .and_then(|url| url.rsplit('/').next())
                    .unwrap_or(&value.to_string())
            ),
        };
        let crs = text.parse().map_err(|_| {
            error!(
                Data,
                "{}: has the CRS {value}, which is not known; correct its attributes",
                array.address
            )
        })?;
        let stated =
            find(&["spatial:transform", "proj:transform", "GeoTransform"]).and_then(|value| {
                match value.as_str() {
                    Some(text) => {
                        let terms: Vec<f64> =
                            text.split_whitespace().map_while(|term| term.parse().ok()).collect();
                        terms.first_chunk().copied().map(Affine::from_gdal)
                    }
                    None => {
                        Vec::<f64>::deserialize(&value).ok()?.first_chunk().copied().map(Affine)
                    }
                }
            });
        Ok(Some(Self { storage, array, crs, stated }))
    }

    /// Coordinates win over a stated transform, which tools leave stale when they cut an array.
    pub(super) fn grid(self, axes: &Axes, shape: &[u64]) -> Result<Grid> {
        let names = self.array.axis_names();
        let line =
            |letter| match axes.find(letter).and_then(|dim| Some((names.get(dim)?, shape[dim]))) {
                Some((name, len)) => self.line(name, len),
                None => Ok(None),
            };
        let affine = match (line('x')?, line('y')?, self.stated) {
            (Some(x), Some(y), Some(stated @ Affine([a, _, c, _, e, f])))
                if x.fits(c, a) && y.fits(f, e) =>
            {
                Some(stated)
            }
            (Some(x), Some(y), _) => Some(Affine([x.step, 0.0, x.edge, 0.0, y.step, y.edge])),
            (_, _, stated) => stated,
        };
        match affine.filter(Affine::is_invertible) {
            Some(affine) => Ok(Grid::new(affine, Some(self.crs))),
            None => bail!(
                Data,
                "{}: has a CRS, but neither coordinates nor a transform; add them",
                self.array.address
            ),
        }
    }

    /// The coordinates called `name`, if there are `len` of them and at least two.
    fn line(&self, name: &str, len: u64) -> Result<Option<Line>> {
        let node = sibling(self.storage, self.array, name)?;
        let Some(node) =
            node.filter(|node| len > 1 && node.document["shape"] == Value::from([len]))
        else {
            return Ok(None);
        };
        let named = |error: crate::Error| error.at(&node.address);
        let layout = Arc::new(layout::parse(&node.document, "", Axes::line()).map_err(named)?);
        let header = layout.tiling.header(Encoding::Zarr(layout.clone()), false);
        header.check().map_err(named)?;
        if layout.tiling.chunk_bytes() > MAX_COORDINATE_BYTES {
            bail!(
                Data,
                "{}: has chunks over 64 MiB, the limit for coordinates; use smaller ones",
                node.address
            );
        }
        let raster = Raster::new(node.address.clone(), node.version.clone(), header);
        let mut decoder = Decoder::default();
        let whole = Window::of_shape(raster.header.shape);
        let data_type = raster.header.data_type;
        let mut at = |index: u64| -> Result<f64> {
            let index = index as i64;
            let block = raster.header.block;
            let window = Window::new([0, 0, index - index % block[X]], block).intersection(&whole);
            let pixels = raster.decode(self.storage, &window, &[0], &mut decoder)?;
            let mut bytes = [0; 16];
            let bytes = &mut bytes[..data_type.size()];
            pixels.copy_rows(0, [0, 0, index], [&mut *bytes]);
            Ok(for_type!(data_type, T => bytemuck::pod_read_unaligned::<T>(bytes).to_f64()))
        };
        let (first, last) = (at(0)?, at(len - 1)?);
        let step = (last - first) / (len - 1) as f64;
        let rounding = if data_type == DataType::F32 { 2.0 * f64::from(f32::EPSILON) } else { 0.0 };
        let slack = (step.abs() / 100.0).max(first.abs().max(last.abs()) * rounding);
        let line = Line { edge: first - step / 2.0, step, len: len as f64, slack };
        for index in [1, len / 4, len / 2, len - len / 4 - 1] {
            if (at(index)? - first - index as f64 * step).abs() > slack {
                bail!(
                    Data,
                    "{}: is not evenly spaced; resample the array to a regular grid",
                    node.address
                );
            }
        }
        Ok(Some(line))
    }
}

/// Evenly spaced coordinates, known to within `slack`.
#[derive(Clone, Copy)]
struct Line {
    edge: f64,
    step: f64,
    len: f64,
    slack: f64,
}

impl Line {
    fn fits(&self, edge: f64, step: f64) -> bool {
        [0.0, self.len]
            .iter()
            .all(|at| (edge - self.edge + at * (step - self.step)).abs() <= self.slack)
    }
}

pub(super) fn sibling(storage: &Storage, array: &Node, name: &str) -> Result<Option<Node>> {
    array.beside(name).map_or(Ok(None), |address| Node::read(storage, &address))
}

/// The value that the attributes call missing. In version 2, xarray and GDAL use the fill value.
pub(super) fn nodata(array: &Node) -> Option<f64> {
    let stated = ["_FillValue", "missing_value", "nodata"].map(|key| array.attribute(key));
    let is_fill =
        array.document["zarr_format"] == 2 && array.attribute("_ARRAY_DIMENSIONS").is_array();
    let number = |value: &Value| match value.as_str() {
        Some(text) => text.parse().ok().or_else(|| base64_double(text)),
        None => value.as_f64(),
    };
    stated.into_iter().chain(is_fill.then_some(&array.document["fill_value"])).find_map(number)
}

/// xarray writes a float in version 3 as the Base64 of a little-endian double.
fn base64_double(text: &str) -> Option<f64> {
    const DIGITS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let digits = text.strip_suffix('=').filter(|digits| digits.len() == 11)?;
    let bits = digits
        .chars()
        .try_fold(0u128, |bits, digit| Some(bits << 6 | DIGITS.find(digit)? as u128))?;
    Some(f64::from_le_bytes(((bits >> 2) as u64).to_be_bytes()))
}
