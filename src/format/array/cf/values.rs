//! What an array's attributes say of its values: sign, packing, missing values, units and names.

use serde_json::Value;

use crate::error::{Result, bail};
use crate::format::array::{Variable, voxels};
use crate::format::{Attributes, DataType, Meaning, Number, UNSCALED, Value as _, for_type};

/// The most values beside nodata that may stand for a missing pixel.
const MAX_MISSING: usize = 256;

/// The type that `_Unsigned` makes of the stored one, since classic netCDF has no unsigned types.
pub(super) fn data_type(variable: &Variable, stored: DataType) -> DataType {
    use DataType::*;
    let is_unsigned = match variable.items("_Unsigned") {
        [Value::Bool(is_unsigned)] => Some(*is_unsigned),
        _ => variable.text("_Unsigned").to_lowercase().parse().ok(),
    };
    let pairs = [[I8, U8], [I16, U16], [I32, U32], [I64, U64]];
    let pair = pairs.into_iter().find(|pair| pair.contains(&stored));
    pair.zip(is_unsigned).map_or(stored, |(pair, is_unsigned)| pair[usize::from(is_unsigned)])
}

/// The nodata value and the meaning of `bands` bands of `stored` values.
pub(super) fn meaning(
    variable: &Variable,
    group: &Attributes,
    stored: DataType,
    bands: usize,
) -> Result<(Option<Number>, Meaning)> {
    let data_type = data_type(variable, stored);
    let numbers = |key: &str| {
        let numbers = variable.numbers(key).into_iter();
        Vec::from_iter(numbers.map(|number| reinterpreted(number, stored, data_type)))
    };
    let stated = ["_FillValue", "missing_value", "nodata"].map(numbers).concat();
    if stated.len() > MAX_MISSING {
        bail!(Data, "has over {MAX_MISSING} missing values; give it a valid_range instead");
    }
    let mut missing: Vec<Number> = Vec::new();
    for number in stated.into_iter().filter_map(|number| data_type.nodata(number)) {
        if !missing.iter().any(|known| known.is_same(number)) {
            missing.push(number);
        }
    }
    let fill = (!missing.is_empty()).then(|| missing.remove(0));
    let scaling = scaling(variable, bands)?;
    let ends = match numbers("valid_range")[..] {
        [least, most] => [Some(least), Some(most)],
        _ => ["valid_min", "valid_max"].map(|key| numbers(key).first().copied()),
    };
    let has_floats = ["valid_range", "valid_min", "valid_max"]
        .iter()
        .any(|key| variable.items(key).iter().any(Value::is_f64));
    // CF gives the range in the type of the stored numbers, and else it is that of quantities.
    let packing = scaling.first().filter(|_| has_floats && data_type.is_integer());
    let unpacked = packing.and_then(|&packing| valid_range(packed(ends, packing), data_type));
    let meaning = Meaning {
        band_names: band_names(variable, group, bands),
        units: units(variable, bands),
        valid_range: unpacked.or_else(|| valid_range(ends, data_type)).unwrap_or_default(),
        missing_colour: Some(numbers("NODATA_VALUES"))
            .filter(|it| it.len() == bands)
            .unwrap_or_default(),
        scaling,
        missing,
        ..Meaning::default()
    };
    Ok((fill, meaning))
}

/// The number with the same bits, if `_Unsigned` has changed the type.
fn reinterpreted(number: Number, stored: DataType, data_type: DataType) -> Number {
    if data_type.holds(number) || stored == data_type || !stored.holds(number) {
        return number;
    }
    let turn = 1i128 << (8 * stored.size());
    Number::from(match number.to_f64() < 0.0 {
        true => i128::from(number.to::<i64>()) + turn,
        false => i128::from(number.to::<u64>()) - turn,
    })
}

fn scaling(variable: &Variable, bands: usize) -> Result<Vec<[f64; 2]>> {
    let terms = |one: &str, each: &str, default: f64| {
        // Alone, either list may be about something else, such as the voxels.
        let has_both =
            [["scales", "scale_factor"], ["offsets", "add_offset"]].iter().all(|[list, one]| {
                variable.numbers(list).len() == bands || !variable.items(one).is_empty()
            });
        let key = if variable.items(one).is_empty() && has_both { each } else { one };
        let terms = Vec::from_iter(variable.numbers(key).iter().map(|term| term.to_f64()));
        match terms[..] {
            [] if variable.items(key).is_empty() => Ok(vec![default; bands]),
            [term] if term.is_finite() => Ok(vec![term; bands]),
            _ if terms.len() == bands && terms.iter().all(|term| term.is_finite()) => Ok(terms),
            _ => bail!(
                Data,
                "has the attribute {key} = {}, which is not one finite number, or one for each \
                 band; correct it",
                variable.attributes[key]
            ),
        }
    };
    let scales = terms("scale_factor", "scales", 1.0)?;
    let offsets = terms("add_offset", "offsets", 0.0)?;
    let pairs = Vec::from_iter(scales.into_iter().zip(offsets).map(<[f64; 2]>::from));
    Ok(if pairs.iter().all(|&pair| pair == UNSCALED) { Vec::new() } else { pairs })
}

/// The whole numbers to which the ends of a range of quantities are packed.
fn packed(ends: [Option<Number>; 2], [scale, offset]: [f64; 2]) -> [Option<Number>; 2] {
    let [a, b] = ends.map(|end| Some(((end?.to_f64() - offset) / scale).round().into()));
    if scale < 0.0 { [b, a] } else { [a, b] }
}

/// The range in values of the type, less the ends that leave out none. `None` if it leaves out all.
fn valid_range(ends: [Option<Number>; 2], data_type: DataType) -> Option<[Option<Number>; 2]> {
    let nearest = |value: f64| for_type!(data_type, T => T::from_f64(value).to_f64());
    let [lowest, highest] = [f64::NEG_INFINITY, f64::INFINITY].map(nearest);
    let fitted = |end: Option<Number>, inwards: fn(f64) -> f64| match end? {
        Number::Float(value) if value.is_nan() => None,
        Number::Float(value) if data_type.is_integer() => Some(inwards(value).into()),
        whole if data_type.is_integer() => Some(whole),
        number => Some(nearest(number.to_f64()).into()),
    };
    let least = fitted(ends[0], f64::ceil).filter(|least| least.to_f64() > lowest);
    let most = fitted(ends[1], f64::floor).filter(|most| most.to_f64() < highest);
    let is_empty = least.map_or(lowest, Number::to_f64) > most.map_or(highest, Number::to_f64);
    (!is_empty).then_some([least, most])
}

fn texts(items: &[Value], bands: usize) -> Option<Vec<String>> {
    let text = |item: &Value| item.as_str().unwrap_or_default().to_owned();
    (items.len() == bands).then(|| items.iter().map(text).collect())
}

fn units(variable: &Variable, bands: usize) -> Vec<String> {
    let own = match variable.items("units") {
        _ if voxels::measures_voxels(variable) => None,
        [one] => one.as_str().map(|unit| vec![unit.trim().to_owned(); bands]),
        each => texts(each, bands),
    };
    let units = texts(variable.items("band_units"), bands).or(own);
    units.filter(|units| units.iter().any(|unit| !unit.is_empty())).unwrap_or_default()
}

fn band_names(variable: &Variable, group: &Attributes, bands: usize) -> Vec<String> {
    let omero = [&variable.attributes, group]
        .into_iter()
        .find_map(|owner| owner.get("omero").or_else(|| owner.get("ome")?.get("omero")));
    // A single text describes the variable, and names no band.
    let long_names = variable.attributes.get("long_name").and_then(Value::as_array);
    let long_names = long_names.filter(|names| names.len() == bands);
    let name = |band: usize| {
        let label = omero.and_then(|omero| omero["channels"][band]["label"].as_str());
        label.or_else(|| long_names?[band].as_str()).unwrap_or_default().to_owned()
    };
    let names = Vec::from_iter((0..bands).map(name));
    if names.iter().all(String::is_empty) { Vec::new() } else { names }
}
