//! Parses the header of a classic netCDF file: CDF-1, CDF-2 or CDF-5.

use std::ops::Range;

use indexmap::IndexMap;
use serde_json::Value;

use crate::error::{Error, Result, bail, error};
use crate::format::array::Values;
use crate::format::container::{Contiguous, float, named, numbers, text};
use crate::format::values::NumberFormat;
use crate::format::{Attributes, DataType};
use crate::storage::{Address, File, HEAD_BYTES, Storage};

const MAX_HEADER_BYTES: usize = 16 << 20;
/// Larger attributes are left out.
const MAX_ATTRIBUTE_BYTES: usize = 1 << 20;
/// The library's own limits.
const MAX_RANK: u64 = 1024;
const MAX_NAME_BYTES: u64 = 256;

/// The tags of the three kinds of list.
const DIMENSIONS: u64 = 10;
const VARIABLES: u64 = 11;
const ATTRIBUTES: u64 = 12;

pub(super) const BIG_ENDIAN: NumberFormat = NumberFormat { big_endian: true, narrow: None };

pub(super) struct ClassicHeader {
    bytes: Vec<u8>,
    /// The name and length of each.
    pub dimensions: Vec<(String, u64)>,
    pub attributes: Vec<Attribute>,
    pub variables: IndexMap<String, Entry>,
}

pub(super) struct Attribute {
    name: String,
    data_type: Option<DataType>,
    /// Where its values are in the header.
    range: Range<usize>,
}

/// A variable.
pub(super) struct Entry {
    pub dimensions: Vec<usize>,
    pub attributes: Vec<Attribute>,
    /// `None` for characters.
    pub data_type: Option<DataType>,
    pub place: Contiguous,
}

pub(super) fn size(data_type: Option<DataType>) -> u64 {
    data_type.map_or(1, |data_type| data_type.size() as u64)
}

pub(super) fn is_classic(start: &[u8]) -> bool {
    matches!(start, [b'C', b'D', b'F', 1 | 2 | 5, ..])
}

/// Refuses a classic file that ends before its data does, for which the library makes up zeros.
/// Any other file passes.
pub(crate) fn check_length(storage: &Storage, address: &Address) -> Result<()> {
    let mut file = storage.open(address, None)?;
    if is_classic(&signature(&mut file)?) {
        ClassicHeader::read(&mut file).map_err(|error| named(error, address))?;
    }
    Ok(())
}

/// The first four bytes, or zeros if there are fewer.
pub(super) fn signature(file: &mut File<'_>) -> Result<[u8; 4]> {
    let mut start = [0; 4];
    if file.version().len >= 4 {
        file.read_table(0, &mut start)?;
    }
    Ok(start)
}

fn damaged(cause: &str) -> Error {
    error!(Read, "has a damaged netCDF header: {cause}; copy or write the file again")
}

impl ClassicHeader {
    /// Fails too if the file ends before its data does.
    pub(super) fn read(file: &mut File<'_>) -> Result<Self> {
        let len = file.version().len;
        let mut parser = Parser { file, bytes: Vec::new(), at: 0, count_bytes: 4 };
        let magic = parser.take(4)?;
        if !is_classic(&parser.bytes[magic]) {
            return Err(damaged("it does not start with CDF"));
        }
        let version = parser.bytes[3];
        parser.count_bytes = if version == 5 { 8 } else { 4 };
        // A file that was written as a stream does not state its number of records.
        let streaming = u64::MAX >> (64 - 8 * parser.count_bytes);
        let records = Some(parser.count()?).filter(|&count| count != streaming);
        let dimensions = parser.list(DIMENSIONS, |it| Ok((it.name()?, it.count()?)))?;
        let attributes = parser.attributes()?;
        let offset_bytes = if version == 1 { 4 } else { 8 };
        let variables = parser.list(VARIABLES, |it| it.variable(&dimensions, offset_bytes))?;
        let variables = variables.into_iter().collect();
        let mut header = Self { bytes: parser.bytes, dimensions, attributes, variables };
        header.lay_out(records, len)?;
        Ok(header)
    }

    /// Gives the unlimited dimension its length, and the variables along it their gaps.
    fn lay_out(&mut self, records: Option<u64>, len: u64) -> Result<()> {
        let Self { dimensions, variables, .. } = self;
        let has_records =
            |entry: &Entry| entry.dimensions.first().is_some_and(|&id| dimensions[id].1 == 0);
        // Those of one record, or of all that has no records.
        let bytes = |entry: &Entry| {
            let sides = entry.dimensions.iter().map(|&id| dimensions[id].1.max(1));
            sides.fold(size(entry.data_type), u64::saturating_mul).min(u64::MAX >> 1)
        };
        let interleaved: Vec<&Entry> = variables.values().filter(|it| has_records(it)).collect();
        let record = match interleaved[..] {
            [alone] => bytes(alone),
            _ => interleaved
                .iter()
                .fold(0u64, |sum, entry| sum.saturating_add(bytes(entry).next_multiple_of(4))),
        };
        let records = records.unwrap_or_else(|| {
            let start = interleaved.iter().map(|entry| entry.place.offset).min().unwrap_or(len);
            len.saturating_sub(start).div_ceil(record.max(1))
        });
        for entry in variables.values_mut() {
            let count = if has_records(entry) { records } else { 1 };
            if has_records(entry) {
                entry.place.gap = record - bytes(entry);
            }
            let Some(before) = count.checked_sub(1) else { continue };
            let last = entry.place.offset.saturating_add(before.saturating_mul(record));
            let end = last.saturating_add(bytes(entry));
            if end > len {
                bail!(
                    Read,
                    "is truncated: it has {len} bytes, but its data runs to byte {end} or beyond; \
                     copy it again"
                );
            }
        }
        dimensions.iter_mut().filter(|it| it.1 == 0).for_each(|it| it.1 = records);
        Ok(())
    }

    pub(super) fn shape(&self, entry: &Entry) -> Vec<u64> {
        entry.dimensions.iter().map(|&id| self.dimensions[id].1).collect()
    }

    /// A list of one number is that number.
    pub(super) fn json(&self, attributes: &[Attribute]) -> Attributes {
        let value = |attribute: &Attribute| {
            let bytes = &self.bytes[attribute.range.clone()];
            let Some(data_type) = attribute.data_type else { return Some(text(bytes).into()) };
            let mut values: Vec<Value> = match values(data_type, bytes)? {
                Values::Integers(all) if data_type == DataType::U64 => {
                    all.into_iter().map(|it| it.cast_unsigned().into()).collect()
                }
                Values::Integers(all) => all.into_iter().map(Value::from).collect(),
                Values::Singles(all) => all.into_iter().map(|it| float(it.into())).collect(),
                Values::Doubles(all) => all.into_iter().map(float).collect(),
                Values::Texts(_) => return None,
            };
            if values.len() > 1 { Some(values.into()) } else { values.pop() }
        };
        let kept = attributes.iter().filter(|it| it.range.len() <= MAX_ATTRIBUTE_BYTES);
        kept.filter_map(|it| Some((it.name.clone(), value(it)?))).collect()
    }
}

/// The numbers that `stored` holds.
pub(super) fn values(data_type: DataType, stored: &[u8]) -> Option<Values> {
    let mut aligned = vec![0u64; stored.len().div_ceil(8)];
    let bytes = &mut bytemuck::cast_slice_mut(&mut aligned)[..stored.len()];
    bytes.copy_from_slice(stored);
    BIG_ENDIAN.to_native(data_type, bytes);
    numbers(data_type, bytes)
}

struct Parser<'a, 'b> {
    file: &'a mut File<'b>,
    /// The start of the file, as far as it has been read.
    bytes: Vec<u8>,
    at: usize,
    /// The width of counts and lengths.
    count_bytes: u64,
}

impl Parser<'_, '_> {
    /// The place of the next `len` bytes, which are padded to a multiple of four.
    fn take(&mut self, len: u64) -> Result<Range<usize>> {
        let file_len = self.file.version().len;
        if len > file_len.saturating_sub(self.at as u64) {
            bail!(Read, "is truncated or damaged: it ends inside its header; copy it again");
        }
        let range = self.at..self.at + len as usize;
        if range.end > MAX_HEADER_BYTES {
            bail!(Read, "has a header of over 16 MiB, which is the limit; convert it to netCDF-4");
        }
        let had = self.bytes.len();
        if range.end > had {
            let wanted = (range.end.max(2 * had) as u64).next_multiple_of(HEAD_BYTES);
            self.bytes.resize(wanted.min(file_len) as usize, 0);
            self.file.read_table(had as u64, &mut self.bytes[had..])?;
        }
        self.at = range.end.next_multiple_of(4);
        Ok(range)
    }

    fn number(&mut self, len: u64) -> Result<u64> {
        let range = self.take(len)?;
        Ok(self.bytes[range].iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn count(&mut self) -> Result<u64> {
        self.number(self.count_bytes)
    }

    fn name(&mut self) -> Result<String> {
        match self.count()? {
            len @ 1..=MAX_NAME_BYTES => self.take(len).map(|range| text(&self.bytes[range])),
            _ => Err(damaged("a name is empty or too long")),
        }
    }

    fn data_type(&mut self) -> Result<Option<DataType>> {
        use DataType::*;
        match self.number(4)? as usize {
            1 => Ok(Some(I8)),
            2 => Ok(None),
            code @ 3..=11 => Ok(Some([I16, I32, F32, F64, U8, U16, U32, I64, U64][code - 3])),
            _ => Err(damaged("a type is unknown")),
        }
    }

    fn list<T>(&mut self, tag: u64, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        match (self.number(4)?, self.count()?) {
            (0, 0) => Ok(Vec::new()),
            (found, count) if found == tag => (0..count).map(|_| item(self)).collect(),
            _ => Err(damaged("a list is out of place")),
        }
    }

    fn attributes(&mut self) -> Result<Vec<Attribute>> {
        self.list(ATTRIBUTES, |parser| {
            let (name, data_type, count) = (parser.name()?, parser.data_type()?, parser.count()?);
            let range = parser.take(count.saturating_mul(size(data_type)))?;
            Ok(Attribute { name, data_type, range })
        })
    }

    fn variable(&mut self, known: &[(String, u64)], offset_bytes: u64) -> Result<(String, Entry)> {
        let name = self.name()?;
        let rank = self.count()?;
        if rank > MAX_RANK {
            return Err(damaged("a variable has too many dimensions"));
        }
        let dimension = |position| {
            let id = self.count()? as usize;
            match known.get(id) {
                Some((_, len)) if *len > 0 || position == 0 => Ok(id),
                Some(_) => Err(damaged("an unlimited dimension is not a variable's first")),
                None => Err(damaged("a variable has an unknown dimension")),
            }
        };
        let dimensions = (0..rank).map(dimension).collect::<Result<_>>()?;
        let (attributes, data_type) = (self.attributes()?, self.data_type()?);
        // The size that it states overflows for large variables, so it is worked out instead.
        self.count()?;
        let place = Contiguous { offset: self.number(offset_bytes)?, gap: 0 };
        Ok((name, Entry { dimensions, attributes, data_type, place }))
    }
}
