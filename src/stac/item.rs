//! What an item says of its assets.

use serde_json::Value;

use crate::error::{Result, bail, error, listing};
use crate::format::StatedBand;
use crate::geometry::{Affine, Crs, Grid, Index};
use crate::storage::Address;

/// One scene.
#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub id: String,
    /// As RFC 3339 text. An item of one instant has it as both.
    pub start: Option<String>,
    pub end: Option<String>,
    /// Its id and what else tells its product, platform and instruments, parted by spaces.
    pub product: String,
    /// Sentinel-2's processing baseline.
    pub baseline: Option<f64>,
    /// Whether Earth Search has taken Sentinel-2's offset off the values.
    pub is_offset_applied: Option<bool>,
    pub assets: Vec<Asset>,
}

/// A file of an item.
#[derive(Clone, Debug)]
pub(crate) struct Asset {
    pub key: String,
    pub address: Address,
    /// Its grid and shape.
    pub location: Option<(Grid, Index)>,
    /// One for each band, or one for all.
    pub bands: Vec<StatedBand>,
}

impl Item {
    /// Chooses all assets that are TIFF or JPEG 2000.
    pub(crate) const EVERY_RASTER: &str = "*";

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
        let extra = extra.iter().map(|name| choose(item, Some(name)));
        let assets = choose_all(item, chosen).into_iter().chain(extra).map(|found| {
            let (key, asset) = found?;
            let href = asset["href"].as_str();
            let href =
                href.ok_or_else(|| error!(Data, "asset `{key}` has no href; check the catalogue"))?;
            Ok(Asset::read(key, locate(href)?, asset, &item["properties"]))
        });
        let assets =
            assets.collect::<Result<_>>().map_err(|error| error.at(format!("item `{id}`")))?;
        let [start, end] = times(item).map(|time| time.map(String::from));
        let property = |names| field(&[&item["properties"]], names);
        let product = [
            property(&["s2:product_uri", "sentinel:product_id", "landsat:product_id"]),
            property(&["platform"]),
            &property(&["instruments"])[0],
        ];
        Ok(Self {
            id: id.into(),
            start,
            end,
            product: format!("{id} {}", product.map(text).join(" ")),
            baseline: number(property(&["s2:processing_baseline", "sentinel:processing_baseline"])),
            is_offset_applied: property(&[
                "earthsearch:boa_offset_applied",
                "sentinel:boa_offset_applied",
            ])
            .as_bool(),
            assets,
        })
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
    choose_all(item, chosen).into_iter().filter_map(|found| found.ok()?.1["href"].as_str())
}

fn choose_all<'a>(item: &'a Value, chosen: &[String]) -> Vec<Result<(&'a str, &'a Value)>> {
    match chosen {
        [] => vec![choose(item, None)],
        [only] if only == Item::EVERY_RASTER => {
            let is_raster = |asset: &Value| {
                let kind = text(field(&[asset], &["type", "href"])).to_lowercase();
                kind.contains("tif") || kind.contains("jp2")
            };
            let assets = item["assets"].as_object().into_iter().flatten();
            let rasters = assets.filter(|(_, asset)| is_raster(asset));
            let mut rasters = Vec::from_iter(rasters.map(|(key, asset)| Ok((&**key, asset))));
            if rasters.is_empty() {
                rasters
                    .push(Err(error!(Data, "has no TIFF or JPEG 2000; leave it out with `where`")));
            }
            rasters
        }
        _ => chosen.iter().map(|name| choose(item, Some(name))).collect(),
    }
}

/// The asset with this key, or else the one whose only band has this name. `None` stands for the
/// only raster.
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
        let (mut own, of_item) = (bands(asset), bands(properties));
        let named = |name: &str| {
            let is_named = |band: &&Vec<&Value>| text(field(band, &["name"])) == name;
            of_item.iter().find(is_named).filter(|_| !name.is_empty()).cloned()
        };
        if own.is_empty() {
            own = named(key).map_or_else(|| of_item.clone(), |band| vec![band]);
        }
        own.resize(own.len().max(1), Vec::new());
        // A band inherits what it does not say from its asset, and that from its item.
        let band = |band: &Vec<&Value>| {
            let namesake = named(text(field(band, &["name"]))).unwrap_or_default();
            let places = [band, &[asset][..], &namesake, &[properties]].concat();
            let term = |names| field(&places, names).as_f64();
            let terms = (term(&["scale", "raster:scale"]), term(&["offset", "raster:offset"]));
            let nodata = field(&places, &["nodata"]);
            StatedBand {
                name: text(field(band, &["name"])).into(),
                colour: text(field(&places, &["eo:common_name", "common_name"])).to_lowercase(),
                unit: text(field(&places, &["unit"])).into(),
                // Some catalogues give nanometres, and no optical band lies at 100 µm.
                wavelength: term(&["eo:center_wavelength", "center_wavelength"])
                    .map(|it| if (100.0..7000.0).contains(&it) { it / 1e3 } else { it } as f32),
                nodata: nodata.to_string().trim_matches('"').parse().ok(),
                scaling: (terms != (None, None))
                    .then(|| [terms.0.unwrap_or(1.0), terms.1.unwrap_or(0.0)]),
                ..StatedBand::default()
            }
        };
        let bands = own.iter().map(band).collect();
        Self { key: key.into(), address, location: location(&[asset, properties]), bands }
    }
}

/// For each band, what the lists of STAC 1.0 and 1.1 say of it.
fn bands(owner: &Value) -> Vec<Vec<&Value>> {
    let lists = ["raster:bands", "bands", "eo:bands"].map(|list| owner[list].as_array());
    let lists = || lists.into_iter().flatten().filter(|list| !list.is_empty());
    let count = lists().next().map_or(0, Vec::len);
    let band = |at| lists().filter(|list| list.len() == count).map(|list| &list[at]).collect();
    (0..count).map(band).collect()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| text(value).parse().ok())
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
