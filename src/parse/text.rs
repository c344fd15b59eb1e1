//! Text as people save it, and as they read it.

use std::fmt::Display;
use std::io::Read;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use encoding_rs::{DecoderResult, UTF_8};

use crate::error::{Error, Result, bail, listing};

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
    let mut decoder = UTF_8.new_decoder();
    let room = decoder.max_utf8_buffer_length_without_replacement(bytes.len());
    let mut text = String::with_capacity(room.unwrap_or_default());
    // The input is not marked as ended, as a shell may have added a lone line feed to UTF-16.
    let (result, _) = decoder.decode_to_string_without_replacement(bytes, &mut text, false);
    let is_cut_short = decoder.encoding() == UTF_8 && !bytes.ends_with(text.as_bytes());
    if result != DecoderResult::InputEmpty || is_cut_short {
        bail!(Config, "is not UTF-8 text; save it as UTF-8");
    }
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// `3 files`, or `1 file`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `5 files (a, b, c and 2 more)`, if there are any.
pub(crate) fn some_files(files: &[impl Display]) -> Option<String> {
    (!files.is_empty()).then(|| format!("{} ({})", counted(files.len(), "file"), listing(files, 3)))
}

/// `256 x 512`.
pub(crate) fn dimensions(sides: &[impl ToString]) -> String {
    sides.iter().map(ToString::to_string).collect::<Vec<_>>().join(" x ")
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn utf16_may_end_in_a_stray_byte_but_utf8_may_not() {
        for bytes in [&b"\xff\xfe\xe9\0\n"[..], b"\xfe\xff\0\xe9", b"\xef\xbb\xbf\xc3\xa9"] {
            assert_eq!(decode(bytes).unwrap(), "é");
        }
        assert!(decode(b"caf\xe9").is_err() && decode(b"caf\xe9\n").is_err());
    }
}
