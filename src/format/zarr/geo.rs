//! The CRS, coordinates and nodata of arrays that follow the CF or GeoZarr conventions.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::Value;

use super::node::Node;
use super::parse::parse;
use crate::error::{Result, bail, error};
use crate::format::array::{Axes, Coordinates};
use crate::format::{Attributes, Decoder, Raster, Value as _, for_type};
use crate::geometry::{Affine, Crs, Window, X};
use crate::storage::Storage;

/// The most that a chunk of coordinates may take.
const MAX_COORDINATE_BYTES: usize = 64 << 20;

/// What an array, its grid mapping and its group say of its place. `None` if it has no CRS.
pub(super) fn crs_and_transform(
    storage: &Storage,
    array: &Node,
    group: Option<&Node>,
) -> Result<Option<(Crs, Option<Affine>)>> {
    let coordinates = array.attribute("coordinates").as_str().unwrap_or_default();
    let listed = coordinates.split(' ').find(|name| matches!(*name, "spatial_ref" | "crs"));
    let name = array.attribute("grid_mapping").as_str().and_then(|text| text.split(':').next());
    let mapping = name.or(listed).map(|name| sibling(storage, array, name)).transpose()?.flatten();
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
    let text = value.as_str().or(value["wkt"].as_str()).map(String::from).unwrap_or_else(|| {
        let code = value["url"].as_str().and_then(|url| url.rsplit('/').next());
        format!("EPSG:{}", code.unwrap_or(&value.to_string()))
    });
    let crs = text.parse().map_err(|_| {
        error!(
            Data,
            "{}: has the CRS {value}, which is not known; correct its attributes", array.address
        )
    })?;
    let stated = find(&["spatial:transform", "proj:transform", "GeoTransform"]);
    Ok(Some((crs, stated.as_ref().and_then(transform))))
}

/// Text has GDAL's order of terms, and a list has rasterio's.
fn transform(value: &Value) -> Option<Affine> {
    let Some(text) = value.as_str() else {
        return Vec::<f64>::deserialize(value).ok()?.first_chunk().copied().map(Affine);
    };
    let terms: Vec<f64> = text.split_whitespace().map_while(|term| term.parse().ok()).collect();
    terms.first_chunk().copied().map(Affine::from_gdal)
}

/// The coordinates called `name` beside an array, if there are `len` of them and at least two.
pub(super) fn coordinates(
    storage: &Storage,
    array: &Node,
    name: &str,
    len: u64,
) -> Result<Option<Coordinates>> {
    let fits = |node: &Node| len > 1 && node.document["shape"] == Value::from([len]);
    let Some(Node { address, version, document, .. }) = sibling(storage, array, name)?.filter(fits)
    else {
        return Ok(None);
    };
    let encoding = parse(&document, "", Axes::line()).map_err(|error| error.at(&address))?;
    if encoding.tiling.chunk_bytes() > MAX_COORDINATE_BYTES {
        bail!(
            Data,
            "{address}: has chunks over 64 MiB, the limit for coordinates; use smaller ones"
        );
    }
    let header = encoding.tiling.describe(Attributes::new()).header(Arc::new(encoding))?;
    header.check().map_err(|error| error.at(&address))?;
    let raster = Raster::new(address.clone(), version, header);
    let mut decoder = Decoder::default();
    let whole = Window::of_shape(raster.header.shape);
    let data_type = raster.header.data_type;
    let at = |index: u64| -> Result<f64> {
        let index = index as i64;
        let block = raster.header.block;
        let window = Window::new([0, 0, index - index % block[X]], block).intersection(&whole);
        let pixels = raster.decode(storage, &window, &[0], &mut decoder)?;
        let mut bytes = [0; 16];
        let bytes = &mut bytes[..data_type.size()];
        pixels.copy_rows(0, [0, 0, index], [&mut *bytes]);
        Ok(for_type!(data_type, T => bytemuck::pod_read_unaligned::<T>(bytes).to_f64()))
    };
    match Coordinates::read(len, data_type, at)? {
        None => {
            bail!(Data, "{address}: is not evenly spaced; resample the array to a regular grid")
        }
        found => Ok(found),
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
    Some(f64::from_le_bytes(BASE64_STANDARD.decode(text).ok()?.try_into().ok()?))
}
