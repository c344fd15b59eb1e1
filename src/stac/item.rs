//! What an item says of its assets.

use serde_json::Value;

use crate::error::{Result, bail, error, listing};
use crate::geometry::{Affine, Crs, Grid, Index};
use crate::storage::Address;

/// One scene.
#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub id: String,
    /// As RFC 3339 text. An item of one instant has it as both.
    pub start: Option<String>,
    pub end: Option<String>,
    pub assets: Vec<Asset>,
}

/// A file of an item. What the catalogue leaves out, or says differently of its bands, is `None`.
#[derive(Clone, Debug)]
pub(crate) struct Asset {
    pub key: String,
    pub address: Address,
    /// Its grid and shape.
    pub location: Option<(Grid, Index)>,
    pub nodata: Option<f64>,
    /// Scale and offset.
    pub scaling: Option<[f64; 2]>,
}

impl Item {
    /// With no `chosen` assets, it takes the item's only raster. `locate` follows an `href`.
    pub(super) fn read(
        item: &Value,
        chosen: &[String],
        extra: &[String],
        locate: impl Fn(&str) -> Result<Address>,
    ) -> Result<Self> {
        let id = item["id"]
            .as_str()
            .ok_or_else(|| error!(Data, "an item has no id; check the catalogue"))?;
        let extra = extra.iter().map(|name| Some(name.as_str()));
        let assets = names(chosen).chain(extra).map(|name| {
            let (key, asset) = choose(item, name)?;
            let href = asset["href"].as_str();
            let href =
                href.ok_or_else(|| error!(Data, "asset `{key}` has no href; check the catalogue"))?;
            Ok(Asset::read(key, locate(href)?, asset, &item["properties"]))
        });
        let assets =
            assets.collect::<Result<_>>().map_err(|error| error.at(format!("item `{id}`")))?;
        let [start, end] = times(item).map(|time| time.map(String::from));
        Ok(Self { id: id.into(), start, end, assets })
    }
}

pub(super) fn times(item: &Value) -> [Option<&str>; 2] {
    let property = |name| item["properties"][name].as_str();
    ["start_datetime", "end_datetime"].map(|name| property(name).or(property("datetime")))
}

pub(super) fn numbers(list: &Value) -> Option<Vec<f64>> {
    list.as_array()?.iter().map(Value::as_f64).collect()
}

/// The links of those `chosen` assets that the item has.
pub(super) fn hrefs<'a>(item: &'a Value, chosen: &[String]) -> impl Iterator<Item = &'a str> {
    names(chosen).filter_map(|name| choose(item, name).ok()?.1["href"].as_str())
}

/// `None` stands for the only raster.
fn names(chosen: &[String]) -> impl Iterator<Item = Option<&str>> {
    let names = chosen.iter().map(|name| Some(name.as_str()));
    chosen.is_empty().then_some(None).into_iter().chain(names)
}

/// The asset with this key, or else the one whose only band has this name.
fn choose<'a>(item: &'a Value, name: Option<&str>) -> Result<(&'a str, &'a Value)> {
    let assets = item["assets"].as_object().into_iter().flatten();
    let assets: Vec<(&str, &Value)> = assets.map(|(key, asset)| (key.as_str(), asset)).collect();
    if let Some(exact) = assets.iter().find(|(key, _)| Some(*key) == name) {
        return Ok(*exact);
    }
    let is_tiff = |asset: &Value| asset["type"].as_str().is_some_and(|kind| kind.contains("tiff"));
    let mut fitting = assets.clone();
    fitting.retain(|(_, asset)| name.is_none_or(|name| is_band(asset, name)));
    // Catalogues often offer each band a second time, as JPEG 2000.
    if fitting.iter().any(|(_, asset)| is_tiff(asset)) {
        fitting.retain(|(_, asset)| is_tiff(asset));
    }
    let keys = |assets: &[(&str, &Value)]| match assets {
        [] => "none".into(),
        _ => listing(&assets.iter().map(|(key, _)| key).collect::<Vec<_>>(), 50),
    };
    match (&fitting[..], name) {
        ([only], _) => Ok(*only),
        (_, None) => bail!(Config, "name the `assets` to read; it has {}", keys(&assets)),
        ([], Some(name)) => bail!(
            Data,
            "has no asset `{name}`; choose from those it has ({}), or leave it out with `where`",
            keys(&assets)
        ),
        (_, Some(name)) => {
            bail!(Data, "has several assets for `{name}`; choose one of {}", keys(&fitting))
        }
    }
}

fn is_band(asset: &Value, name: &str) -> bool {
    let lists = ["bands", "eo:bands"].into_iter().filter_map(|list| asset[list].as_array());
    let only_bands = lists.filter(|bands| bands.len() == 1).flatten();
    only_bands.chain([asset]).any(|band| {
        let mut names =
            ["eo:common_name", "common_name", "name"].into_iter().map(|field| &band[field]);
        names.any(|known| known.as_str().is_some_and(|known| known.eq_ignore_ascii_case(name)))
    })
}

impl Asset {
    fn read(key: &str, address: Address, asset: &Value, properties: &Value) -> Self {
        let lists = ["raster:bands", "bands", "eo:bands"].map(|list| asset[list].as_array());
        let bands = lists.into_iter().flatten().find(|bands| !bands.is_empty());
        // A band inherits what it does not say from its asset, and that from its item.
        let shared = |names: &[&str]| {
            let bands = bands.map_or(std::slice::from_ref(asset), Vec::as_slice);
            let mut values = bands.iter().map(|band| field(&[band, asset, properties], names));
            let first = values.next()?;
            values.all(|value| value == first).then_some(first)
        };
        let scaling = shared(&["scale", "raster:scale"]).zip(shared(&["offset", "raster:offset"]));
        let scaling = scaling.map(|(scale, offset)| (scale.as_f64(), offset.as_f64()));
        Self {
            key: key.into(),
            address,
            location: location(&[asset, properties]),
            nodata: shared(&["nodata"])
                .and_then(|value| value.as_f64().or_else(|| value.as_str()?.parse().ok())),
            scaling: scaling
                .filter(|terms| *terms != (None, None))
                .map(|(scale, offset)| [scale.unwrap_or(1.0), offset.unwrap_or(0.0)]),
        }
    }
}

/// The first of `names` in the first of `places` that has one, or null.
fn field<'a>(places: &[&'a Value], names: &[&str]) -> &'a Value {
    let mut values = places.iter().flat_map(|place| names.iter().map(|&name| &place[name]));
    values.find(|value| !value.is_null()).unwrap_or(&Value::Null)
}

/// Where these fields are missing or make no sense, the file itself is asked.
fn location(places: &[&Value]) -> Option<(Grid, Index)> {
    let [rows, columns] = numbers(field(places, &["proj:shape"]))?[..] else { return None };
    let is_count = |count: f64| count.fract() == 0.0 && (1.0..=i32::MAX.into()).contains(&count);
    let affine = match numbers(field(places, &["proj:transform"])) {
        Some(terms) => Affine(*terms.first_chunk()?),
        None => {
            let bounds = numbers(field(places, &["proj:bbox"]))?;
            let ([w, s, e, n] | [w, s, _, e, n, _]) = bounds[..] else { return None };
            Affine([(e - w) / columns, 0.0, w, 0.0, (s - n) / rows, n])
        }
    };
    let crs = crs(field(places, &["proj:code", "proj:epsg", "proj:wkt2", "proj:projjson"]))?;
    (is_count(rows) && is_count(columns) && affine.is_invertible())
        .then(|| (Grid::new(affine, Some(crs)), [1, rows as i64, columns as i64]))
}

fn crs(value: &Value) -> Option<Crs> {
    let text = match value {
        Value::Number(code) => format!("EPSG:{}", code.as_f64()?),
        Value::String(text) => text.clone(),
        Value::Object(_) => value.to_string(),
        _ => return None,
    };
    text.parse().ok()
}
