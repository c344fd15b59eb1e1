//! The fields of a NIfTI header, which the two versions keep in other places and sizes.

use crate::error::{Result, bail};
use crate::format::DataType;

/// The longer of the two headers.
pub(super) const MAX_HEADER_BYTES: usize = 540;
/// The intent that says that the fourth axis is time.
pub(super) const TIME_SERIES: f64 = 2001.0;
pub(super) const MILLIMETRES: u8 = 2;
pub(super) const SECONDS: u8 = 8;
const DESCRIPTION_BYTES: usize = 80;

/// For each code: the type of its values, and how many of them a voxel has.
pub(super) const TYPES: [(u16, DataType, usize); 14] = {
    use DataType::*;
    [
        (2, U8, 1),
        (4, I16, 1),
        (8, I32, 1),
        (16, F32, 1),
        (32, C64, 1),
        (64, F64, 1),
        (256, I8, 1),
        (512, U16, 1),
        (768, U32, 1),
        (1024, I64, 1),
        (1280, U64, 1),
        (1792, C128, 1),
        (128, U8, 3),
        (2304, U8, 4),
    ]
};

#[derive(Clone, Copy)]
enum Kind {
    Integer(usize),
    Single,
    Double,
}

use Kind::{Double, Integer, Single};

/// The offset and type of a number or a list of them, in version 1 and in version 2.
#[derive(Clone, Copy)]
pub(super) struct Field([(usize, Kind); 2]);

const SIZE: Field = Field([(0, Integer(4)); 2]);
pub(super) const DIM: Field = Field([(40, Integer(2)), (16, Integer(8))]);
pub(super) const INTENT: Field = Field([(68, Integer(2)), (504, Integer(4))]);
pub(super) const DATATYPE: Field = Field([(70, Integer(2)), (12, Integer(2))]);
pub(super) const BITPIX: Field = Field([(72, Integer(2)), (14, Integer(2))]);
pub(super) const PIXDIM: Field = Field([(76, Single), (104, Double)]);
pub(super) const VOX_OFFSET: Field = Field([(108, Single), (168, Integer(8))]);
/// The slope and the intercept.
pub(super) const SCALING: Field = Field([(112, Single), (176, Double)]);
pub(super) const UNITS: Field = Field([(123, Integer(1)), (500, Integer(4))]);
/// The codes of the qform and of the sform.
pub(super) const FORM_CODES: Field = Field([(252, Integer(2)), (344, Integer(4))]);
/// Three terms of a quaternion, and an offset.
pub(super) const QFORM: Field = Field([(256, Single), (352, Double)]);
/// Three rows of four.
pub(super) const SFORM: Field = Field([(280, Single), (400, Double)]);

const HEADER_BYTES: [usize; 2] = [348, MAX_HEADER_BYTES];
const DESCRIPTION: [usize; 2] = [148, 240];
const MAGIC: [(usize, &[u8]); 2] = [(344, b"n+1\0"), (4, b"n+2\0\r\n\x1a\n")];

pub(super) struct Fields {
    pub bytes: Vec<u8>,
    /// Counted from 0.
    version: usize,
    pub big_endian: bool,
}

impl Fields {
    /// A blank header, with all bytes up to the first voxel.
    pub(super) fn new(is_version_two: bool) -> Self {
        let version = usize::from(is_version_two);
        let bytes = vec![0; HEADER_BYTES[version] + 4];
        let mut fields = Self { bytes, version, big_endian: false };
        fields.set(SIZE, &[HEADER_BYTES[version] as f64]);
        fields.set(VOX_OFFSET, &[fields.first_free_byte() as f64]);
        let (at, magic) = MAGIC[version];
        fields.bytes[at..][..magic.len()].copy_from_slice(magic);
        fields
    }

    /// From the start of a file.
    pub(super) fn parse(start: &[u8]) -> Result<Self> {
        for (version, big_endian) in [(0, false), (0, true), (1, false), (1, true)] {
            let Some(bytes) = start.get(..HEADER_BYTES[version]) else { continue };
            let fields = Self { bytes: bytes.to_vec(), version, big_endian };
            let (at, magic) = MAGIC[version];
            if fields.get(SIZE) == [bytes.len() as f64] && bytes[at..].starts_with(&magic[..4]) {
                return Ok(fields);
            }
        }
        bail!(Read, "does not start with a whole NIfTI header; check that it is a NIfTI file")
    }

    pub(super) fn first_free_byte(&self) -> u64 {
        HEADER_BYTES[self.version] as u64 + 4
    }

    /// Where each number of a field is.
    fn places(&self, field: Field) -> impl Iterator<Item = (std::ops::Range<usize>, Kind)> + use<> {
        let (start, kind) = field.0[self.version];
        let size = match kind {
            Integer(size) => size,
            Single => 4,
            Double => 8,
        };
        (start..).step_by(size).map(move |at| (at..at + size, kind))
    }

    pub(super) fn get<const N: usize>(&self, field: Field) -> [f64; N] {
        let mut numbers = [0.0; N];
        for (number, (place, kind)) in numbers.iter_mut().zip(self.places(field)) {
            let mut bytes = [0; 8];
            let unused = 64 - 8 * place.len();
            bytes[..place.len()].copy_from_slice(&self.bytes[place.clone()]);
            if self.big_endian {
                bytes[..place.len()].reverse();
            }
            let bits = u64::from_le_bytes(bytes);
            *number = match kind {
                Integer(_) => ((bits << unused).cast_signed() >> unused) as f64,
                Single => f32::from_bits(bits as u32).into(),
                Double => f64::from_bits(bits),
            };
        }
        numbers
    }

    /// The same, with a single float as the decimal that it stands for: 0.8, not 0.80000001.
    pub(super) fn decimals<const N: usize>(&self, field: Field) -> [f64; N] {
        self.get(field).map(|number| match field.0[self.version].1 {
            Single => (number as f32).to_string().parse().unwrap_or(number),
            _ => number,
        })
    }

    pub(super) fn set(&mut self, field: Field, numbers: &[f64]) {
        for (&number, (place, kind)) in numbers.iter().zip(self.places(field)) {
            let bits = match kind {
                Integer(_) => (number as i64).cast_unsigned(),
                Single => (number as f32).to_bits().into(),
                Double => number.to_bits(),
            };
            self.bytes[place.clone()].copy_from_slice(&bits.to_le_bytes()[..place.len()]);
        }
    }

    pub(super) fn description(&self) -> String {
        let bytes = &self.bytes[DESCRIPTION[self.version]..][..DESCRIPTION_BYTES];
        String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into()
    }

    /// It is cut to 79 bytes.
    pub(super) fn set_description(&mut self, text: &str) {
        let text = &text[..text.floor_char_boundary(DESCRIPTION_BYTES - 1)];
        self.bytes[DESCRIPTION[self.version]..][..text.len()].copy_from_slice(text.as_bytes());
    }
}
