//! From an array's metadata to the way its chunks are stored.

use serde::Deserialize;
use serde_json::{Value, json};
use zarrs::array::{ArrayMetadataV2, ArrayMetadataV3, DataType as ZarrType, FillValue};

use super::Layout;
use super::shard::{MAX_CHUNKS, Sharding};
use crate::error::{Error, Result, bail, error};
use crate::format::DataType;
use crate::format::array::{Axes, Filter, Tiling};
use crate::format::values::{Narrow, Numbers};

/// The most filters that a chunk may have gone through.
const MAX_FILTERS: usize = 8;

fn invalid(cause: impl std::fmt::Display) -> Error {
    error!(Read, "has metadata that is not valid Zarr ({cause}); write it again")
}

fn unsupported(what: impl std::fmt::Display) -> Error {
    error!(
        Data,
        "uses {what}, which is not supported; write it again as numbers in a regular grid, with \
         zstd, blosc or gzip"
    )
}

/// The layout of the array that `document` describes, which lies at `path`.
pub(super) fn parse(document: &Value, path: &str, axes: Axes) -> Result<Layout> {
    let is_v2 = document["zarr_format"] == 2;
    let (shape, (data_type, narrow, fill)) =
        if is_v2 { values_v2(document)? } else { values_v3(document)? };
    let converted = is_v2.then(|| as_v3(document, shape.len()));
    let document = converted.as_ref().unwrap_or(document);

    let grid = &document["chunk_grid"];
    let keys = &document["chunk_key_encoding"];
    if name(grid) != "regular" {
        return Err(unsupported(format!("the chunk grid `{}`", name(grid))));
    }
    if document["storage_transformers"].get(0).is_some() {
        return Err(unsupported("a storage transformer"));
    }
    let key = match (name(keys), keys["configuration"]["separator"].as_str()) {
        ("default", None | Some("/")) => ("c/".into(), '/'),
        ("default", Some(".")) => ("c.".into(), '.'),
        ("v2", None | Some(".")) => (String::new(), '.'),
        ("v2", Some("/")) => (String::new(), '/'),
        _ => return Err(unsupported(format!("the chunk keys {keys}"))),
    };
    let tiling = Tiling {
        axes,
        chunk: chunk_shape(grid, shape.len())?,
        order: (0..shape.len()).collect(),
        shape,
        data_type,
        numbers: Numbers { big_endian: false, narrow },
        fill,
    };
    let mut layout = Layout { path: path.into(), key, tiling, filters: Vec::new(), sharding: None };
    match list(&document["codecs"]) {
        [shards] if name(shards) == "sharding_indexed" => layout.add_shards(shards)?,
        codecs => layout.add_codecs(codecs)?,
    }
    layout.tiling.check()?;
    Ok(layout)
}

fn name(extension: &Value) -> &str {
    extension.as_str().or(extension["name"].as_str()).unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn chunk_shape(extension: &Value, rank: usize) -> Result<Vec<u64>> {
    let shape = &extension["configuration"]["chunk_shape"];
    let sides = Vec::<u64>::deserialize(shape)
        .ok()
        .filter(|sides| sides.len() == rank && !sides.contains(&0));
    sides.ok_or_else(|| invalid(format!("chunks of {shape} do not fit {rank} axes")))
}

/// A data type, how it is stored, and its fill value.
type Values = (DataType, Option<Narrow>, [u64; 2]);

fn values_v2(document: &Value) -> Result<(Vec<u64>, Values)> {
    let array: ArrayMetadataV2 = serde_json::from_str(&document.to_string()).map_err(invalid)?;
    let kind = ZarrType::from_metadata(&array.dtype).ok();
    let values =
        values(&document["dtype"], kind, |kind| kind.fill_value_v2(&array.fill_value).ok())?;
    Ok((array.shape, values))
}

fn values_v3(document: &Value) -> Result<(Vec<u64>, Values)> {
    let array: ArrayMetadataV3 = serde_json::from_str(&document.to_string()).map_err(invalid)?;
    if let Some((field, _)) =
        array.additional_fields.iter().find(|(_, field)| field.must_understand())
    {
        return Err(unsupported(format!("the extension `{field}`")));
    }
    let kind = ZarrType::from_metadata(&array.data_type).ok();
    let values =
        values(&document["data_type"], kind, |kind| kind.fill_value_v3(&array.fill_value).ok())?;
    Ok((array.shape, values))
}

fn values(
    spelling: &Value,
    kind: Option<ZarrType>,
    fill: impl Fn(&ZarrType) -> Option<FillValue>,
) -> Result<Values> {
    let refused = || unsupported(format!("the data type {spelling}"));
    let kind = kind.ok_or_else(refused)?;
    let (data_type, narrow) = match &*kind.name_v3().unwrap_or_default() {
        "bool" => (DataType::U8, None),
        "float16" => (DataType::F32, Some(Narrow::Half)),
        name => (name.parse().map_err(|_| refused())?, None),
    };
    let fill = fill(&kind).ok_or_else(|| invalid(format!("its fill value is no {spelling}")))?;
    let mut words = [0u64; 2];
    bytemuck::bytes_of_mut(&mut words)
        .iter_mut()
        .zip(fill.as_ne_bytes())
        .for_each(|(to, from)| *to = *from);
    Ok((data_type, narrow, words))
}

/// What a version 2 document says of chunks, in the words of version 3.
fn as_v3(document: &Value, rank: usize) -> Value {
    let is_big = document["dtype"].as_str().is_some_and(|dtype| dtype.starts_with('>'));
    let mut codecs = Vec::new();
    if document["order"] == "F" {
        let order = Vec::from_iter((0..rank).rev());
        codecs.push(json!({"name": "transpose", "configuration": {"order": order}}));
    }
    let endian = if is_big { "big" } else { "little" };
    codecs.push(json!({"name": "bytes", "configuration": {"endian": endian}}));
    let steps = list(&document["filters"])
        .iter()
        .chain([&document["compressor"]])
        .filter(|step| !step.is_null());
    codecs.extend(steps.map(|step| json!({"name": step["id"], "configuration": step})));
    let separator = &document["dimension_separator"];
    json!({
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": document["chunks"]}},
        "chunk_key_encoding": {"name": "v2", "configuration": {"separator": separator}},
        "codecs": codecs,
    })
}

impl Layout {
    fn add_codecs(&mut self, codecs: &[Value]) -> Result<()> {
        let mut has_bytes = false;
        for codec in codecs {
            let settings = &codec["configuration"];
            let filter = match (name(codec).trim_start_matches("numcodecs."), has_bytes) {
                ("transpose", false) => {
                    let before = &self.tiling.order;
                    let order = Vec::<usize>::deserialize(&settings["order"]).unwrap_or_default();
                    if order.len() != before.len() || !before.iter().all(|dim| order.contains(dim))
                    {
                        return Err(invalid(format!(
                            "{} is no order of its axes",
                            settings["order"]
                        )));
                    }
                    self.tiling.order = order.iter().map(|&dim| before[dim]).collect();
                    continue;
                }
                ("bytes", false) => {
                    (self.tiling.numbers.big_endian, has_bytes) =
                        (settings["endian"] == "big", true);
                    continue;
                }
                ("gzip", true) => Some(Filter::Gzip),
                ("zlib", true) => Some(Filter::Zlib),
                ("zstd", true) => Some(Filter::Zstd),
                ("blosc", true) => Some(Filter::Blosc),
                ("crc32c", true) if settings["location"] != "start" => Some(Filter::Crc32c),
                ("fletcher32", true) => Some(Filter::Fletcher32),
                ("shuffle", true) => Filter::shuffle(settings["elementsize"].as_u64().unwrap_or(4)),
                ("sharding_indexed", _) => return Err(unsupported("shards inside other codecs")),
                _ => None,
            };
            self.filters
                .push(filter.ok_or_else(|| unsupported(format!("the codec `{}`", name(codec))))?);
        }
        if !has_bytes || self.filters.len() > MAX_FILTERS {
            return Err(invalid(format!(
                "it needs the codec `bytes`, and at most {MAX_FILTERS} after it"
            )));
        }
        Ok(())
    }

    fn add_shards(&mut self, codec: &Value) -> Result<()> {
        let settings = &codec["configuration"];
        let inner = chunk_shape(codec, self.tiling.shape.len())?;
        let sides = || self.tiling.chunk.iter().zip(&inner);
        if sides().any(|(shard, chunk)| shard % chunk != 0) {
            return Err(invalid("its chunks do not divide its shards"));
        }
        let index = list(&settings["index_codecs"]);
        let has_checksum = match index.iter().map(name).collect::<Vec<_>>()[..] {
            ["bytes"] => false,
            ["bytes", "crc32c"] => true,
            ref others => {
                return Err(unsupported(format!("a shard index with the codecs {others:?}")));
            }
        };
        let sharding = Sharding {
            chunks: sides().map(|(shard, chunk)| shard / chunk).collect(),
            index_is_first: settings["index_location"] == "start",
            big_endian: index[0]["configuration"]["endian"] == "big",
            has_checksum,
        };
        if sharding.count() > MAX_CHUNKS {
            bail!(
                Data,
                "has {} chunks in a shard, but the limit is {MAX_CHUNKS}; write it with smaller \
                 shards",
                sharding.count()
            );
        }
        (self.tiling.chunk, self.sharding) = (inner, Some(sharding));
        self.add_codecs(list(&settings["codecs"]))
    }
}
