//! Packing, band names and colours, from the attributes in which tools keep them.

use serde_json::Value;

use super::voxels;
use crate::format::{Attributes, Metadata};

/// The metadata of an array of `bands` bands, from its attributes and those of its file.
pub(crate) fn metadata(attributes: Attributes, bands: usize) -> Metadata {
    let number = |key| attributes.get(key).and_then(Value::as_f64);
    let scale = number("scale_factor");
    let offset = number("add_offset");
    let scaling =
        scale.or(offset).map(|_| vec![[scale.unwrap_or(1.0), offset.unwrap_or(0.0)]; bands]);
    let list =
        |key| attributes.get(key).and_then(Value::as_array).filter(|list| list.len() == bands);
    let each = list("scales").zip(list("offsets")).and_then(|(scales, offsets)| {
        let pair = |(scale, offset): (&Value, &Value)| Some([scale.as_f64()?, offset.as_f64()?]);
        scales.iter().zip(offsets).map(pair).collect()
    });
    let omero = attributes.get("omero").or_else(|| attributes.get("ome")?.get("omero"));
    let name = |band: usize| {
        let label = omero.and_then(|omero| omero["channels"][band]["label"].as_str());
        Some(label.or_else(|| list("long_name")?[band].as_str())?.to_owned())
    };
    Metadata {
        band_names: (0..bands).map(|band| name(band).unwrap_or_default()).collect(),
        colours: attributes
            .get("color_table")
            .and_then(|table| serde_json::from_value(table.clone()).ok()),
        scaling: scaling.or(each),
        has_control_points: false,
        time_step: None,
        unit: voxels::has_unit(&attributes).then(|| "nanometer".into()),
        attributes,
    }
}
