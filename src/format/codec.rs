//! Decompression of whole blocks, into buffers of a known size.

use libdeflater::DecompressionError;
use serde::{Deserialize, Serialize};

use super::lzw;

/// What the codecs of one thread hold between blocks, at most.
pub(super) const STATE_BYTES: usize = 256 << 10;

pub(super) const TOO_LONG: &str = "it holds more data than a block has room for";
pub(super) const TOO_SHORT: &str = "its data ends too early";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Codec {
    None,
    Deflate,
    Lzw,
    Zstd,
    PackBits,
}

impl Codec {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Deflate => "deflate",
            Self::Lzw => "lzw",
            Self::Zstd => "zstd",
            Self::PackBits => "packbits",
        }
    }
}

/// The most that a block of `decoded` bytes may take in a file. LZW grows noise by half.
pub(super) fn max_stored(decoded: usize) -> usize {
    decoded + decoded / 2 + decoded / 256 + 1024
}

/// Decoders, each made on first use.
#[derive(Default)]
pub(crate) struct Codecs {
    deflate: Option<libdeflater::Decompressor>,
    zstd: Option<zstd::bulk::Decompressor<'static>>,
}

impl Codecs {
    /// Decodes at least `needed` bytes into `out`, which has room for the whole block.
    pub(super) fn decode(
        &mut self,
        codec: Codec,
        stored: &[u8],
        out: &mut [u8],
        needed: usize,
    ) -> Result<(), &'static str> {
        let decoded = match codec {
            Codec::None => {
                let len = stored.len().min(needed);
                out[..len].copy_from_slice(&stored[..len]);
                len
            }
            Codec::Deflate => self.inflate(stored, out)?,
            Codec::Lzw => {
                lzw::decode(stored, &mut out[..needed]).ok_or("it is not valid LZW data")?
            }
            Codec::Zstd => {
                // Padding may follow the frame.
                let len =
                    zstd::zstd_safe::find_frame_compressed_size(stored).unwrap_or(stored.len());
                self.zstd(&stored[..len], out)?
            }
            Codec::PackBits => unpack_bits(stored, &mut out[..needed]),
        };
        if decoded < needed { Err(TOO_SHORT) } else { Ok(()) }
    }

    pub(super) fn inflate(&mut self, stored: &[u8], out: &mut [u8]) -> Result<usize, &'static str> {
        self.deflate.get_or_insert_default().zlib_decompress(stored, out).map_err(explain)
    }

    pub(super) fn gunzip(&mut self, stored: &[u8], out: &mut [u8]) -> Result<usize, &'static str> {
        self.deflate.get_or_insert_default().gzip_decompress(stored, out).map_err(explain)
    }

    pub(super) fn zstd(&mut self, stored: &[u8], out: &mut [u8]) -> Result<usize, &'static str> {
        let decoded = self.zstd.get_or_insert_default().decompress_to_buffer(stored, out);
        decoded.map_err(|_| "it is not valid ZSTD data of the block's size")
    }
}

fn explain(error: DecompressionError) -> &'static str {
    match error {
        DecompressionError::BadData => "it is not valid DEFLATE data",
        DecompressionError::InsufficientSpace => TOO_LONG,
    }
}

fn unpack_bits(mut stored: &[u8], out: &mut [u8]) -> usize {
    let mut done = 0;
    while let [control, rest @ ..] = stored
        && done < out.len()
    {
        let control = usize::from(*control);
        let room = &mut out[done..];
        let (len, used) = match (control, rest) {
            (..=127, _) => {
                let len = (control + 1).min(rest.len()).min(room.len());
                room[..len].copy_from_slice(&rest[..len]);
                (len, len)
            }
            (129.., [value, ..]) => {
                let len = (257 - control).min(room.len());
                room[..len].fill(*value);
                (len, 1)
            }
            _ => (0, 0),
        };
        (stored, done) = (&rest[used..], done + len);
    }
    done
}
