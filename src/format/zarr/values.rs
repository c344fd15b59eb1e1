//! Reads all of a small array, such as one of coordinates: numbers, dates or text.

use serde_json::{Value, json};

use super::encoding::ZarrEncoding;
use super::node::Node;
use super::parse::parse;
use crate::error::{Result, bail, error};
use crate::format::array::{Axes, Dims, Values};
use crate::format::codec::{Codecs, TOO_LONG, TOO_SHORT, max_stored};
use crate::format::values::repeat;
use crate::format::{DataType, Extent, Value as _, for_type, product};
use crate::runtime::check_cancel;
use crate::storage::{Storage, if_found};

/// The most that a chunk may take, and all of an array's text.
const MAX_BYTES: usize = 64 << 20;
const MAX_CHUNKS: usize = 1_000_000;
/// The room for each text in a chunk whose texts have no fixed length.
const TEXT_BYTES: usize = 1024;
/// The remote chunks that are asked for at once. A time axis often has one for each step.
const AHEAD: usize = 128;

/// The data types that no raster has.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// NumPy's `datetime64`: its unit in CF's word, and how many of those it counts in.
    Time(&'static str, u64),
    /// Of this many bytes each.
    Bytes(usize),
    Utf32(usize),
    /// Each text comes after its length.
    Utf8,
}

impl Kind {
    pub(super) fn of(document: &Value) -> Option<Self> {
        let time = |unit: &str, count| {
            let short = ["Y", "M", "W", "D", "h", "m", "s", "ms", "us", "ns"];
            let words =
                ["years", "months", "weeks", "days", "hours", "minutes", "s", "ms", "us", "ns"];
            Some(Self::Time(words[short.iter().position(|&known| known == unit)?], count))
        };
        if let Some(dtype) = document["dtype"].as_str() {
            return match dtype.get(1..)?.split_at_checked(1)? {
                ("M", rest) => {
                    let unit = rest.strip_prefix("8[")?.strip_suffix(']')?;
                    let word = unit.trim_start_matches(|c: char| c.is_ascii_digit());
                    time(word, unit[..unit.len() - word.len()].parse().unwrap_or(1))
                }
                ("S", len) => len.parse().ok().map(Self::Bytes),
                ("U", len) => len.parse::<usize>().ok()?.checked_mul(4).map(Self::Utf32),
                ("O", _) => (document["filters"][0]["id"] == "vlen-utf8").then_some(Self::Utf8),
                _ => None,
            };
        }
        let data_type = &document["data_type"];
        let settings = &data_type["configuration"];
        let len = settings["length_bytes"].as_u64().map(|len| len as usize);
        match data_type.as_str().or(data_type["name"].as_str())? {
            "numpy.datetime64" => {
                time(settings["unit"].as_str()?, settings["scale_factor"].as_u64()?)
            }
            "null_terminated_bytes" => len.map(Self::Bytes),
            "fixed_length_utf32" => len.map(Self::Utf32),
            "string" => Some(Self::Utf8),
            _ => None,
        }
    }

    /// The document of an array of numbers whose chunks lie and are compressed as these are.
    fn as_numbers(self, document: &Value) -> Value {
        let mut document = document.clone();
        let is_time = matches!(self, Self::Time(..));
        let fill = document["fill_value"].as_i64().unwrap_or(i64::MIN);
        document["fill_value"] = if is_time { fill } else { 0 }.into();
        if let Some(dtype) = document["dtype"].as_str() {
            document["dtype"] = if dtype.starts_with('>') { ">i8" } else { "<i8" }.into();
        } else {
            document["data_type"] = "int64".into();
        }
        if let (Self::Utf8, Some(filters)) = (self, document.get_mut("filters")) {
            *filters = Value::Null;
        }
        for path in ["/codecs/0", "/codecs/0/configuration/codecs/0"] {
            if let Some(codec) = document.pointer_mut(path).filter(|it| it["name"] == "vlen-utf8") {
                *codec = json!({"name": "bytes"});
            }
        }
        document
    }
}

/// `None` if it holds values of another type.
pub(super) fn read(storage: &Storage, node: &Node) -> Result<Option<Values>> {
    let kind = Kind::of(&node.document);
    let document = kind.map_or_else(|| node.document.clone(), |it| it.as_numbers(&node.document));
    let spelling = document.get("dtype").unwrap_or(&document["data_type"]).as_str();
    // Durations, and other types that say nothing of a raster.
    if spelling.is_none_or(|name| name.contains("m8") || name == "|O") {
        return Ok(None);
    }
    let encoding = parse(&document, "", Axes::line()).map_err(|error| error.at(&node.address))?;
    let reader = Reader { storage, node, encoding: &encoding };
    match kind {
        Some(Kind::Time(..)) | None => reader.numbers(),
        Some(kind) => reader.texts(kind).map(Some),
    }
}

struct Reader<'a> {
    storage: &'a Storage,
    node: &'a Node,
    encoding: &'a ZarrEncoding,
}

impl Reader<'_> {
    fn numbers(&self) -> Result<Option<Values>> {
        let tiling = &self.encoding.tiling;
        let (data_type, format, len) = (tiling.data_type, tiling.numbers, tiling.chunk_bytes());
        let fill = &bytemuck::bytes_of(&tiling.fill)[..format.size(data_type)];
        let native = |stored: Option<&[u8]>| -> Result<_, &'static str> {
            let count = len / fill.len();
            let [mut out, mut extra] =
                [data_type.size(), fill.len()].map(|size| vec![0u64; (count * size).div_ceil(8)]);
            let bytes = &mut bytemuck::cast_slice_mut(&mut out)[..count * data_type.size()];
            format.widened(bytes, bytemuck::cast_slice_mut(&mut extra), |out| match stored {
                Some(stored) if stored.len() != len => Err(TOO_SHORT),
                Some(stored) => {
                    out.copy_from_slice(stored);
                    format.to_native(data_type, out);
                    Ok(())
                }
                None => {
                    repeat(fill, out);
                    Ok(())
                }
            })?;
            Ok(out)
        };
        macro_rules! all {
            ($convert:ident) => {
                self.gather(len, |stored| {
                    let words = native(stored)?;
                    Ok(for_type!(data_type, T => {
                        let bytes = &bytemuck::cast_slice::<_, u8>(&words)[..len / fill.len() * size_of::<T>()];
                        bytemuck::cast_slice::<_, T>(bytes).iter().map(|it| it.$convert()).collect()
                    }))
                })?
            };
        }
        Ok(match data_type {
            DataType::C64 | DataType::C128 => None,
            DataType::F32 => Some(Values::Singles(all!(to_f32))),
            DataType::F64 => Some(Values::Doubles(all!(to_f64))),
            _ => Some(Values::Integers(all!(to_i64))),
        })
    }

    fn texts(&self, kind: Kind) -> Result<Values> {
        let tiling = &self.encoding.tiling;
        let count = product(tiling.chunk.iter().map(|&side| side as usize));
        let (width, room) = match kind {
            Kind::Bytes(width) | Kind::Utf32(width) => (width.max(1), product([count, width])),
            _ => (TEXT_BYTES, product([count + 16, TEXT_BYTES]).min(MAX_BYTES)),
        };
        let letter = |bytes: &[u8; 4]| match tiling.numbers.big_endian {
            true => char::from_u32(u32::from_be_bytes(*bytes)),
            false => char::from_u32(u32::from_le_bytes(*bytes)),
        };
        let fixed = |bytes: &[u8]| {
            let text: String = match kind {
                Kind::Utf32(_) => bytes.as_chunks().0.iter().filter_map(letter).collect(),
                _ => String::from_utf8_lossy(bytes).into(),
            };
            text.trim_end_matches('\0').to_owned()
        };
        let mut total = 0;
        let texts = self.gather(room, |stored| {
            total += stored.map_or(count, <[u8]>::len);
            match (stored, kind) {
                _ if total > MAX_BYTES => Err(TOO_LONG),
                (None, _) => Ok(vec![String::new(); count]),
                (Some(stored), Kind::Utf8) => counted_texts(stored, count).ok_or(TOO_SHORT),
                (Some(stored), _) => {
                    Ok(stored.chunks_exact(width).take(count).map(fixed).collect())
                }
            }
        })?;
        Ok(Values::Texts(texts))
    }

    /// The array in C order, from what `items` makes of each chunk, which is `None` if it was
    /// never written and has at most `room` bytes.
    fn gather<T: Clone + Default>(
        &self,
        room: usize,
        mut items: impl FnMut(Option<&[u8]>) -> Result<Vec<T>, &'static str>,
    ) -> Result<Vec<T>> {
        let tiling = &self.encoding.tiling;
        let address = &self.node.address;
        if room.max(tiling.chunk_bytes()) > MAX_BYTES {
            bail!(
                Data,
                "{address}: has chunks over 64 MiB, the limit for coordinates; use smaller ones"
            );
        }
        let sides = || tiling.shape.iter().zip(&tiling.chunk);
        let counts: Dims = sides().map(|(side, chunk)| side.div_ceil(*chunk)).collect();
        let count = product(counts.iter().map(|&count| count as usize));
        if count > MAX_CHUNKS || product([count, tiling.chunk_bytes()]) > 16 * MAX_BYTES {
            bail!(
                Data,
                "{address}: has over {MAX_CHUNKS} chunks or 1 GiB of them, the limit for \
                 coordinates; write it again in a few chunks that fit it"
            );
        }
        let strides = tiling.strides(&tiling.chunk);
        let mut all = vec![T::default(); tiling.shape.iter().product::<u64>() as usize];
        let mut chunks = indices(counts);
        let mut codecs = Codecs::default();
        while let batch = Vec::from_iter(chunks.by_ref().take(AHEAD))
            && !batch.is_empty()
        {
            check_cancel()?;
            let find = |chunk: &Dims| self.encoding.extent(self.storage, address, None, chunk);
            let extents: Vec<_> = batch.iter().map(find).collect::<Result<_>>()?;
            let request = |Extent { address, version, range }: &Extent| {
                let start = range.start..range.end.min(range.start + (16 << 10));
                self.storage.prefetch(address, version.as_ref(), &[start])
            };
            let _ahead = Vec::from_iter(extents.iter().flatten().map(request));
            for (chunk, extent) in batch.iter().zip(&extents) {
                let damaged = |cause| {
                    error!(Read, "{address}: a chunk is damaged: {cause}; copy or write it again")
                };
                let bytes = extent.as_ref().map_or(Ok(None), |it| self.stored(it, room))?;
                let bytes = bytes.map(|bytes| self.unfiltered(&mut codecs, bytes, room));
                let items =
                    bytes.transpose().and_then(|it| items(it.as_deref())).map_err(damaged)?;
                let within =
                    sides().zip(chunk).map(|((side, len), at)| (side - at * len).min(*len));
                for index in indices(within.collect()) {
                    let from = index.iter().zip(&strides).map(|(at, by)| at * by).sum::<u64>();
                    let to = (0..index.len()).fold(0, |to, dim| {
                        to * tiling.shape[dim] + chunk[dim] * tiling.chunk[dim] + index[dim]
                    });
                    all[to as usize] =
                        items.get(from as usize).ok_or(TOO_SHORT).map_err(damaged)?.clone();
                }
            }
        }
        Ok(all)
    }

    fn stored(&self, extent: &Extent, room: usize) -> Result<Option<Vec<u8>>> {
        let Extent { address, version, range } = extent;
        let Some(mut file) = if_found(self.storage.open(address, version.as_ref()))? else {
            return Ok(None);
        };
        let len = range.end.min(file.version().len) - range.start;
        if len > max_stored(room) as u64 {
            bail!(Read, "{address}: is damaged: {TOO_LONG}; copy or write it again");
        }
        let mut bytes = vec![0; len as usize];
        file.read(range.start, &mut bytes)?;
        file.verify().map(|()| Some(bytes))
    }

    fn unfiltered(
        &self,
        codecs: &mut Codecs,
        stored: Vec<u8>,
        room: usize,
    ) -> Result<Vec<u8>, &'static str> {
        self.encoding.filters.iter().rev().try_fold(stored, |input, filter| {
            let mut out = vec![0; max_stored(room)];
            let len = filter.undo(codecs, &input, &mut out)?;
            out.truncate(len);
            Ok(out)
        })
    }
}

/// Every index into `shape`, in C order.
fn indices(shape: Dims) -> impl Iterator<Item = Dims> {
    (0..shape.iter().product()).map(move |mut number: u64| {
        let mut index = shape.clone();
        for at in index.iter_mut().rev() {
            (*at, number) = (number % *at, number / *at);
        }
        index
    })
}

/// The codec `vlen-utf8`: the number of texts, and then each after its length.
fn counted_texts(stored: &[u8], count: usize) -> Option<Vec<String>> {
    let mut rest = stored.get(4..)?;
    let next = |_| {
        let len = u32::from_le_bytes(*rest.split_off(..4)?.first_chunk()?);
        Some(String::from_utf8_lossy(rest.split_off(..len as usize)?).into())
    };
    (0..count).map(next).collect()
}
