//! The saved index: a folder of compressed JSON files, each replaced whole, so that any number of
//! processes may use it at once.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::dataset::config::Config;
use crate::error::{Error, Result, error};
use crate::output::Output;
use crate::parse::stored;
use crate::runtime::Bytes;

/// Version 1 knew less of what files mean, so what it holds is read afresh.
const VERSION: u64 = 2;
const MAX_BYTES: u64 = 4 << 30;
/// A file may inflate to this many bytes, or to `MAX_RATIO` times its length.
const SMALL_BYTES: u64 = 16 << 20;
const MAX_RATIO: u64 = 256;
/// The start of a frame that ZSTD passes over.
const SKIPPED_FRAME: u32 = 0x184d_2a50;

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u64,
    content: T,
}

pub(crate) struct SavedIndex {
    folder: PathBuf,
}

impl SavedIndex {
    pub(crate) fn of(config: &Config) -> Option<Self> {
        Some(Self { folder: config.base.join(config.index.as_ref()?) })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.json.zst"))
    }

    /// The folder that holds the index. Files below it are stored by relative paths.
    pub(in crate::dataset) fn root(&self) -> &Path {
        self.folder.parent().unwrap_or(&self.folder)
    }

    pub(crate) fn load<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let path = self.path(name);
        let file = match File::open(&path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file.map_err(|cause| Error::reading(path.display(), &cause))?,
        };
        let stored = match inflate(file) {
            Ok(json) if stored::version(&json).is_ok_and(|version| version == 1) => {
                return Ok(None);
            }
            Ok(json) => stored::from_json::<Stored<T>>(&json, VERSION, "saved index"),
            Err(cause) => Err(error!(Read, "is damaged ({cause})")),
        };
        let advise = |cause| error!(Read, "{}: {cause}; delete it to index afresh", path.display());
        stored.map(|stored| Some(stored.content)).map_err(advise)
    }

    pub(crate) fn store(&self, name: &str, content: &impl Serialize) -> Result<()> {
        let output = Output::shared_file(&self.path(name), true)?;
        let write = || {
            let mut compressed = zstd::Encoder::new(File::create(output.path())?, 1)?;
            compressed.include_checksum(true)?;
            let mut text = BufWriter::new(Counted(compressed, 0));
            serde_json::to_writer(&mut text, &Stored { version: VERSION, content })?;
            let Counted(compressed, len) = text.into_inner()?;
            pad(compressed.finish()?, len)
        };
        write().map_err(|cause: io::Error| output.failed(cause))?;
        output.finish()
    }
}

fn inflate(file: File) -> io::Result<Vec<u8>> {
    let most = file.metadata()?.len().saturating_mul(MAX_RATIO).clamp(SMALL_BYTES, MAX_BYTES);
    let mut text = zstd::Decoder::new(file)?;
    let mut json = Vec::new();
    text.window_log_max(SMALL_BYTES.ilog2())?;
    match text.take(most + 1).read_to_end(&mut json)? as u64 > most {
        true => Err(io::Error::other(format!("it inflates beyond {}", Bytes::rounded(most)))),
        false => Ok(json),
    }
}

/// Lengthens a file that holds `len` bytes so well that it would be taken for damaged.
fn pad(mut file: File, len: u64) -> io::Result<()> {
    let lacking = len.min(MAX_BYTES).div_ceil(MAX_RATIO).saturating_sub(file.stream_position()?);
    if len > SMALL_BYTES && lacking > 0 {
        file.write_all([SKIPPED_FRAME, lacking as u32].map(u32::to_le_bytes).as_flattened())?;
        io::copy(&mut io::repeat(0).take(lacking), &mut file)?;
    }
    Ok(())
}

/// A writer, and the bytes that it has taken.
struct Counted<W>(W, u64);

impl<W: Write> Write for Counted<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&len| self.1 += len as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_stored_may_inflate_far() {
        let folder = tempfile::tempdir().unwrap();
        let index = SavedIndex { folder: folder.path().into() };
        let text = " ".repeat(17 << 20);
        index.store("a", &text).unwrap();
        assert!(index.load("a").unwrap() == Some(text.clone()));
        std::fs::write(index.path("a"), zstd::encode_all(text.as_bytes(), 1).unwrap()).unwrap();
        let message = index.load::<String>("a").unwrap_err().to_string();
        assert!(message.contains("inflates beyond 16 MiB"), "{message}");
    }
}
