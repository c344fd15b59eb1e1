//! The steps between a chunk's numbers and its stored bytes. None may outgrow its buffer.

use serde::{Deserialize, Serialize};

use crate::format::codec::{Codecs, TOO_LONG, TOO_SHORT};
use crate::format::kernels;

const WRONG_SUM: &str = "its checksum is wrong";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Filter {
    Gzip,
    Zlib,
    Zstd,
    Lzf,
    /// Of values of that many bytes.
    Shuffle(u8),
    Fletcher32,
    #[cfg(feature = "zarr")]
    Blosc,
    #[cfg(feature = "zarr")]
    Crc32c,
}

impl Filter {
    pub(crate) fn shuffle(size: u64) -> Option<Self> {
        matches!(size, 1 | 2 | 4 | 8 | 16).then_some(Self::Shuffle(size as u8))
    }

    /// Whether a file could have named these.
    pub(crate) fn are_possible(filters: &[Self]) -> bool {
        let is_possible = |filter: &Self| match *filter {
            Self::Shuffle(size) => Self::shuffle(size.into()).is_some(),
            _ => true,
        };
        // HDF5 has a bit for each in a word.
        filters.len() <= 32 && filters.iter().all(is_possible)
    }

    /// The name of the compression among `filters`.
    pub(crate) fn codec(filters: &[Self]) -> &'static str {
        let name = |filter: &Self| match filter {
            Self::Gzip => Some("gzip"),
            Self::Zlib => Some("deflate"),
            Self::Zstd => Some("zstd"),
            Self::Lzf => Some("lzf"),
            #[cfg(feature = "zarr")]
            Self::Blosc => Some("blosc"),
            _ => None,
        };
        filters.iter().find_map(name).unwrap_or("none")
    }

    /// What `filters` take from the heap, for a chunk of `bytes`.
    pub(crate) fn heap_bytes(filters: &[Self], bytes: usize) -> usize {
        // Blosc's buffers for one of its own blocks.
        let has_blosc = filters.iter().any(|&filter| Self::codec(&[filter]) == "blosc");
        if has_blosc { 2 * bytes.min(2 << 20) } else { 0 }
    }

    /// Returns the length of its output.
    pub(crate) fn undo(
        self,
        codecs: &mut Codecs,
        input: &[u8],
        out: &mut [u8],
    ) -> Result<usize, &'static str> {
        match self {
            Self::Gzip => codecs.gunzip(input, out),
            Self::Zlib => codecs.inflate(input, out),
            Self::Zstd => codecs.zstd(input, out),
            Self::Lzf => lzf(input, out).ok_or("it is not valid LZF data of the chunk's size"),
            Self::Shuffle(size) => {
                let out = out.get_mut(..input.len()).ok_or(TOO_LONG)?;
                let whole = input.len() - input.len() % usize::from(size);
                kernels::unshuffle(&input[..whole], size.into(), false, &mut out[..whole]);
                out[whole..].copy_from_slice(&input[whole..]);
                Ok(input.len())
            }
            Self::Fletcher32 => {
                let (data, &[a, b, c, d]) = input.split_last_chunk().ok_or(TOO_SHORT)?;
                let stored =
                    [[a, b], [c, d]].map(|sum| u64::from(u16::from_le_bytes(sum)) % 65_535);
                if stored == fletcher(data) { put(data, out) } else { Err(WRONG_SUM) }
            }
            #[cfg(feature = "zarr")]
            Self::Blosc => super::blosc::decompress(input, out),
            #[cfg(feature = "zarr")]
            Self::Crc32c => {
                let (data, sum) = input.split_last_chunk().ok_or(TOO_SHORT)?;
                let is_right = crc32c::crc32c(data) == u32::from_le_bytes(*sum);
                if is_right { put(data, out) } else { Err(WRONG_SUM) }
            }
        }
    }
}

/// The buffers in which filters work.
pub(crate) struct FilterBuffers<'a> {
    pub codecs: &'a mut Codecs,
    pub stored: &'a mut [u8],
    /// Empty unless there are several filters.
    pub spare: &'a mut [u8],
}

impl FilterBuffers<'_> {
    /// Fills `out` from a chunk of `len` bytes, which `read` gives, and which went through
    /// `filters` in that order. The inner error says how it is damaged.
    pub(crate) fn unfilter<E>(
        &mut self,
        filters: &[Filter],
        len: u64,
        out: &mut [u8],
        read: impl FnOnce(&mut [u8]) -> Result<(), E>,
    ) -> Result<Result<(), &'static str>, E> {
        let room = if filters.is_empty() { &mut *out } else { &mut *self.stored };
        let Some(stored) = room.get_mut(..len as usize) else { return Ok(Err(TOO_LONG)) };
        read(stored)?;
        let mut input = &mut *self.stored;
        let mut spare = &mut *self.spare;
        let len =
            filters.iter().enumerate().rev().try_fold(len as usize, |len, (number, filter)| {
                let len =
                    filter.undo(self.codecs, &input[..len], if number == 0 { out } else { spare });
                std::mem::swap(&mut input, &mut spare);
                len
            });
        Ok(len.and_then(|len| if len == out.len() { Ok(()) } else { Err(TOO_SHORT) }))
    }
}

fn put(bytes: &[u8], out: &mut [u8]) -> Result<usize, &'static str> {
    out.get_mut(..bytes.len()).ok_or(TOO_LONG)?.copy_from_slice(bytes);
    Ok(bytes.len())
}

/// The two sums of HDF5's checksum.
fn fletcher(data: &[u8]) -> [u64; 2] {
    data.chunks(1 << 16).fold([0; 2], |[mut low, mut high], part| {
        let (words, odd) = part.as_chunks();
        for word in words.iter().copied().chain(odd.first().map(|&byte| [byte, 0])) {
            low += u64::from(u16::from_be_bytes(word));
            high += low;
        }
        [low % 65_535, high % 65_535]
    })
}

fn lzf(mut input: &[u8], out: &mut [u8]) -> Option<usize> {
    let mut done = 0usize;
    while let Some(control) = input.split_off_first().map(|&byte| usize::from(byte)) {
        if control < 32 {
            out.get_mut(done..=done + control)?.copy_from_slice(input.split_off(..=control)?);
            done += control + 1;
            continue;
        }
        let mut next = || input.split_off_first().map(|&byte| usize::from(byte));
        let end = done + 2 + if control >> 5 == 7 { 7 + next()? } else { control >> 5 };
        let from = done.checked_sub(((control & 31) << 8) + next()? + 1)?;
        let out = out.get_mut(..end)?;
        // A match may overlap itself, and then doubles with each copy.
        while done < end {
            let len = (done - from).min(end - done);
            out.copy_within(from..from + len, done);
            done += len;
        }
    }
    Some(done)
}
