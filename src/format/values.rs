//! From numbers as a file stores them to values of a [`DataType`].

use serde::{Deserialize, Serialize};

use crate::format::DataType;

/// Stored numbers that are narrower than their data type.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Narrow {
    /// 16-bit floats, read as `f32`.
    Half,
    /// Pairs of `i16`, read as pairs of `f32`.
    Short,
    /// Pairs of `i32`, read as pairs of `f64`.
    Long,
}

impl Narrow {
    /// Fills `out` from `stored`, which is in native byte order and half as long.
    pub(super) fn widen(self, stored: &[u8], out: &mut [u8]) {
        fn map<const A: usize, const B: usize>(
            stored: &[u8],
            out: &mut [u8],
            widen: impl Fn([u8; A]) -> [u8; B],
        ) {
            for (out, stored) in out.as_chunks_mut().0.iter_mut().zip(stored.as_chunks().0) {
                *out = widen(*stored);
            }
        }
        match self {
            Self::Half => map(stored, out, |bytes| half(u16::from_ne_bytes(bytes)).to_ne_bytes()),
            Self::Short => {
                map(stored, out, |bytes| f32::from(i16::from_ne_bytes(bytes)).to_ne_bytes())
            }
            Self::Long => {
                map(stored, out, |bytes| f64::from(i32::from_ne_bytes(bytes)).to_ne_bytes())
            }
        }
    }
}

fn half(bits: u16) -> f32 {
    let sign = u32::from(bits >> 15) << 31;
    let rest = u32::from(bits & 0x7fff) << 13;
    let magnitude = match bits & 0x7c00 {
        0x7c00 => rest | 0x7f80_0000,
        // The factor makes up for the exponents' different biases, for subnormal numbers too.
        _ => (f32::from_bits(rest) * f32::from_bits((127 + 112) << 23)).to_bits(),
    };
    f32::from_bits(sign | magnitude)
}

/// How a file stores the values of a data type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct NumberFormat {
    pub big_endian: bool,
    pub narrow: Option<Narrow>,
}

impl NumberFormat {
    /// The bytes in a stored value.
    pub(super) fn size(self, data_type: DataType) -> usize {
        data_type.size() >> usize::from(self.narrow.is_some())
    }

    /// Whether values of `data_type` can be stored so.
    pub(super) fn fit(self, data_type: DataType) -> bool {
        self.narrow.is_none_or(|narrow| {
            data_type
                == match narrow {
                    Narrow::Half => DataType::F32,
                    Narrow::Short => DataType::C64,
                    Narrow::Long => DataType::C128,
                }
        })
    }

    /// The room that stored values need beside `bytes` of decoded ones.
    pub(super) fn extra_bytes(self, bytes: usize) -> usize {
        self.narrow.map_or(0, |_| bytes / 2)
    }

    /// Brings stored values into native byte order.
    pub(super) fn to_native(self, data_type: DataType, stored: &mut [u8]) {
        fn swap<T: bytemuck::Pod>(bytes: &mut [u8], swap: impl Fn(T) -> T) {
            bytemuck::cast_slice_mut(bytes).iter_mut().for_each(|value| *value = swap(*value));
        }
        if self.big_endian != cfg!(target_endian = "big") {
            match self.size(data_type) >> usize::from(data_type.is_complex()) {
                2 => swap(stored, u16::swap_bytes),
                4 => swap(stored, u32::swap_bytes),
                8 => swap(stored, u64::swap_bytes),
                _ => {}
            }
        }
    }

    /// Fills `out` with what `read` gives as stored values in native order, by way of `extra`.
    pub(super) fn widened<T>(
        self,
        out: &mut [u8],
        extra: &mut [u8],
        read: impl FnOnce(&mut [u8]) -> T,
    ) -> T {
        let Some(narrow) = self.narrow else { return read(out) };
        let stored = &mut extra[..out.len() / 2];
        let result = read(stored);
        narrow.widen(stored, out);
        result
    }
}

/// Fills `out` with copies of `value`.
pub(super) fn repeat(value: &[u8], out: &mut [u8]) {
    if value.iter().all(|&byte| byte == value[0]) {
        return out.fill(value[0]);
    }
    out.chunks_exact_mut(value.len()).for_each(|out| out.copy_from_slice(value));
}
