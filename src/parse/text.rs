//! Text as people save it, and as they read it.

use std::io::Read;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use crate::error::{Error, Result, bail, error};

/// The largest config, split or table that is read.
const MAX_TEXT_BYTES: u64 = 1 << 30;

/// Reads UTF-8, or UTF-16 with a byte-order mark, and turns every line ending into `\n`.
pub(crate) fn read(path: &Path) -> Result<String> {
    let name = path.display();
    let failed = |cause| Error::reading(&name, &cause);
    let file = std::fs::File::open(path).map_err(failed)?;
    let mut bytes = Vec::new();
    let metadata = file.metadata().map_err(failed)?;
    if metadata.file_type().is_char_device() {
        bail!(Config, "{name}: is a device, not a file; check the path");
    }
    // A pipe does not tell its length.
    if metadata.len() > MAX_TEXT_BYTES
        || file.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes).map_err(failed)? as u64
            > MAX_TEXT_BYTES
    {
        bail!(Config, "{name}: is larger than 1 GiB, the limit for text files; check the path");
    }
    decode(&bytes).map_err(|error| error.at(name))
}

pub(crate) fn decode(bytes: &[u8]) -> Result<String> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = rest.as_chunks().0.iter().map(|&pair| unit(pair)).collect();
        String::from_utf16(&units).ok()
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8(bytes.to_vec()).ok(),
    };
    let text = text.ok_or_else(|| error!(Config, "is not UTF-8 text; save it as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// `3 files`, or `1 file`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `256 x 512`.
pub(crate) fn dimensions(sides: &[impl ToString]) -> String {
    sides.iter().map(ToString::to_string).collect::<Vec<_>>().join(" x ")
}
