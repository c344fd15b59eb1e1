//! From an array's metadata to the way its chunks are stored.

use serde::Deserialize;
use serde_json::{Value, json};
use zarrs_metadata::FillValueMetadata;
use zarrs_metadata::v2::ArrayMetadataV2;
use zarrs_metadata::v3::ArrayMetadataV3;

use super::encoding::ZarrEncoding;
use super::shard::{MAX_CHUNKS, Sharding};
use crate::error::{Error, Result, bail, error};
use crate::format::array::{Axes, Filter, Tiling};
use crate::format::values::{Narrow, NumberFormat};
use crate::format::{DataType, Value as _, for_type};

/// The most filters that a chunk may have gone through.
const MAX_FILTERS: usize = 8;

fn invalid(cause: impl std::fmt::Display) -> Error {
    error!(Read, "has metadata that is not valid Zarr ({cause}); write it again")
}

/// The axes are chosen by the shape, before the rest is parsed.
pub(super) fn check_shape(document: &Value) -> Result<()> {
    let shape = Vec::<u64>::deserialize(&document["shape"]);
    shape.map(drop).map_err(|cause| invalid(format_args!("its shape: {cause}")))
}

fn unsupported(what: impl std::fmt::Display) -> Error {
    error!(
        Data,
        "uses {what}, which is not supported; write it again as numbers in a regular grid, with \
         zstd, blosc or gzip"
    )
}

/// The encoding of the array that `document` describes, which lies at `path`.
pub(super) fn parse(document: &Value, path: &str, axes: Axes) -> Result<ZarrEncoding> {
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
        numbers: NumberFormat { big_endian: false, narrow },
        fill,
    };
    let mut encoding = ZarrEncoding {
        path: path.into(),
        document: None,
        key,
        tiling,
        filters: Vec::new(),
        sharding: None,
    };
    match list(&document["codecs"]) {
        [shards] if name(shards) == "sharding_indexed" => encoding.add_shards(shards)?,
        codecs => encoding.add_codecs(codecs)?,
    }
    encoding.tiling.check()?;
    Ok(encoding)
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
    // NumPy's spelling: the byte order, the kind and the bytes, as in `<u2`.
    let name = match array.dtype.to_string().split_at_checked(2) {
        Some(("|b", "1")) => "bool".into(),
        Some((kind, bytes)) => {
            let bits = 8 * usize::from(bytes.parse::<u8>().unwrap_or(0));
            match kind {
                "|u" | "<u" | ">u" => format!("uint{bits}"),
                "|i" | "<i" | ">i" => format!("int{bits}"),
                "<f" | ">f" => format!("float{bits}"),
                "<c" | ">c" => format!("complex{bits}"),
                _ => String::new(),
            }
        }
        None => String::new(),
    };
    let fill = Some(&array.fill_value).filter(|fill| !fill.is_null());
    Ok((array.shape, values(&document["dtype"], &name, fill)?))
}

fn values_v3(document: &Value) -> Result<(Vec<u64>, Values)> {
    let array: ArrayMetadataV3 = serde_json::from_str(&document.to_string()).map_err(invalid)?;
    if let Some((field, _)) =
        array.additional_fields.iter().find(|(_, field)| field.must_understand())
    {
        return Err(unsupported(format!("the extension `{field}`")));
    }
    let spelling = &document["data_type"];
    Ok((array.shape, values(spelling, name(spelling), Some(&array.fill_value))?))
}

fn values(spelling: &Value, name: &str, fill: Option<&FillValueMetadata>) -> Result<Values> {
    let refused = |_| unsupported(format!("the data type {spelling}"));
    let (data_type, narrow) = match name {
        "bool" => (DataType::U8, None),
        "float16" => (DataType::F32, Some(Narrow::Half)),
        name => (name.parse().map_err(refused)?, None),
    };
    let bytes = fill.map_or(Some(Vec::new()), |fill| fill_bytes(name, data_type, fill));
    let bytes = bytes.ok_or_else(|| invalid(format!("its fill value is no {spelling}")))?;
    let mut words = [0u64; 2];
    bytemuck::bytes_of_mut(&mut words)[..bytes.len()].copy_from_slice(&bytes);
    Ok((data_type, narrow, words))
}

/// A fill value as it is stored, in native byte order.
fn fill_bytes(name: &str, data_type: DataType, fill: &FillValueMetadata) -> Option<Vec<u8>> {
    let parts = |data_type| match fill.as_array()? {
        [real, imaginary] => {
            Some([fill_bytes("", data_type, real)?, fill_bytes("", data_type, imaginary)?].concat())
        }
        _ => None,
    };
    let whole = fill.as_u64().or(fill.as_bool().filter(|_| name == "bool").map(u64::from));
    Some(match data_type {
        DataType::F32 if name == "float16" => fill.as_f16()?.to_ne_bytes().into(),
        DataType::F32 => fill.as_f32()?.to_ne_bytes().into(),
        DataType::F64 => fill.as_f64()?.to_ne_bytes().into(),
        DataType::C64 => parts(DataType::F32)?,
        DataType::C128 => parts(DataType::F64)?,
        DataType::U64 => whole?.to_ne_bytes().into(),
        DataType::I64 => fill.as_i64()?.to_ne_bytes().into(),
        _ => {
            let value = whole.map(|value| value as f64).or(fill.as_i64().map(|value| value as f64));
            let value = value.filter(|&value| data_type.holds(value))?;
            for_type!(data_type, T => bytemuck::bytes_of(&T::from_f64(value)).into())
        }
    })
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

impl ZarrEncoding {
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
