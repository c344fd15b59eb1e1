//! The file formats and their codecs.

use std::path::Path;

use libdeflater::CompressionLvl;

use crate::error::{Result, bail, error};
use crate::runtime::Scratch;
use crate::write::Codec;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FileFormat {
    Cog,
    Zarr,
    Nifti { is_gzip: bool },
}

impl FileFormat {
    pub(crate) fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "zarr" => Ok(Self::Zarr),
            "tif" | "tiff" | "gtif" | "gtiff" | "cog" => Ok(Self::Cog),
            "nii" => Ok(Self::Nifti { is_gzip: false }),
            "gz" if Self::of(&path.with_extension("")).ok()
                == Some(Self::Nifti { is_gzip: false }) =>
            {
                Ok(Self::Nifti { is_gzip: true })
            }
            _ => bail!(
                Config,
                "the name does not tell the format; end it in .tif or .zarr, or in .nii or .nii.gz"
            ),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Compression {
    pub codec: Codec,
    pub level: u8,
    /// Each format frames DEFLATE in its own way.
    format: FileFormat,
}

impl Compression {
    pub(crate) fn new(
        chosen: Option<Codec>,
        level: Option<u8>,
        format: FileFormat,
    ) -> Result<Self> {
        let codec = match format {
            FileFormat::Nifti { is_gzip: true } => Codec::Deflate,
            FileFormat::Nifti { is_gzip: false } => Codec::None,
            _ => chosen.unwrap_or(Codec::Zstd),
        };
        if chosen.is_some_and(|chosen| chosen != codec) {
            bail!(Config, "the name of a NIfTI file sets its codec, here {codec}; drop `codec`");
        }
        let (usual, highest) = match codec {
            Codec::Zstd => (1, 22),
            Codec::Deflate => (6, 12),
            Codec::None if level.is_some() => bail!(Config, "codec none has no level; drop it"),
            Codec::None => (1, 1),
        };
        let level = level.unwrap_or(usual);
        if !(1..=highest).contains(&level) {
            bail!(Config, "level is {level}; {codec} takes 1 to {highest}");
        }
        Ok(Self { codec, level, format })
    }

    /// The most that `len` bytes can grow to, with any codec.
    pub(crate) fn bound(len: usize) -> usize {
        len + len / 128 + 1024
    }

    /// A ceiling on the codec's own tables, for blocks of `len` bytes.
    pub(crate) fn state_bytes(self, len: usize) -> usize {
        let mib = match (self.codec, self.level) {
            (Codec::None, _) => return 0,
            (Codec::Deflate, ..10) => return 1 << 20,
            (Codec::Deflate, _) => return 10 << 20,
            (Codec::Zstd, ..3) => 1,
            (Codec::Zstd, ..7) => 4,
            (Codec::Zstd, ..10) => 12,
            (Codec::Zstd, ..13) => 48,
            (Codec::Zstd, ..20) => 96,
            (Codec::Zstd, _) => 700,
        };
        (1 << 20) + (20 * len.next_power_of_two()).min(mib << 20)
    }
}

/// What a thread needs to store blocks.
#[derive(Default)]
pub(crate) struct EncodeBuffers {
    pub compressor: Compressor,
    /// A block in the file's order, and then its fragment of the next overview.
    pub arranged: Scratch,
    /// A compressed block, or a fragment on its way to or from the disk.
    pub packed: Scratch,
}

/// A thread's codec state, made on first use. It serves one [`Compression`].
#[derive(Default)]
pub(crate) struct Compressor {
    deflate: Option<libdeflater::Compressor>,
    zstd: Option<zstd::bulk::Compressor<'static>>,
}

impl Compressor {
    /// Compresses into `out`, which holds [`Compression::bound`], and returns the length.
    pub(crate) fn compress(
        &mut self,
        how: Compression,
        bytes: &[u8],
        out: &mut [u8],
    ) -> Result<usize> {
        let Compression { codec, level, format } = how;
        let failed = |cause: &dyn std::fmt::Display| error!(Write, "{codec} failed: {cause}");
        match codec {
            Codec::None => {
                out[..bytes.len()].copy_from_slice(bytes);
                Ok(bytes.len())
            }
            Codec::Deflate => {
                let level = CompressionLvl::new(level.into()).unwrap_or_default();
                let deflate =
                    self.deflate.get_or_insert_with(|| libdeflater::Compressor::new(level));
                match format {
                    FileFormat::Cog => deflate.zlib_compress(bytes, out),
                    _ => deflate.gzip_compress(bytes, out),
                }
                .map_err(|cause| failed(&cause))
            }
            Codec::Zstd => {
                let new = || zstd::bulk::Compressor::new(level.into());
                let zstd = self.zstd.take().map_or_else(new, Ok);
                zstd.and_then(|zstd| self.zstd.insert(zstd).compress_to_buffer(bytes, out))
                    .map_err(|cause| failed(&cause))
            }
        }
    }
}
