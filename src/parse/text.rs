//! Text as people save it, and as they read it.

use std::fmt::Display;
use std::io::{BufReader, Cursor, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use encoding_rs::{DecoderResult, Encoding, UTF_8};

use crate::error::{Error, Result, bail, error, listing};

/// The largest config, split or table that is read.
const MAX_TEXT_BYTES: u64 = 1 << 30;

/// Reads UTF-8, or UTF-16 with a byte-order mark, and turns every line ending into `\n`.
pub(crate) fn read(path: &Path) -> Result<String> {
    decode(&bytes(path)?).map_err(|error| error.at(path.display()))
}

/// The same for a file of labels, whose `encoding` the user can name.
pub(crate) fn read_as(path: &Path, encoding: Option<&'static Encoding>) -> Result<String> {
    decode_as(&bytes(path)?, encoding).map_err(|error| error.at(path.display()))
}

/// The encoding of that name, as people and Python spell it.
pub(crate) fn encoding(name: &str) -> Result<&'static Encoding> {
    let plain = name.trim().to_lowercase().replace('_', "-");
    let label = match plain.strip_prefix("cp").unwrap_or(&plain) {
        "874" => "windows-874",
        "932" => "shift_jis",
        "936" => "gbk",
        "949" => "euc-kr",
        "950" => "big5",
        "latin-1" => "latin1",
        _ => &plain,
    };
    let known = Encoding::for_label(label.as_bytes()).filter(|it| it.is_ascii_compatible());
    known.ok_or_else(|| {
        error!(Config, "`{name}` is no known encoding; give one like cp1252, gbk or shift_jis")
    })
}

/// UTF-8 as it comes, less its byte-order mark. Only UTF-16 is read at once.
pub(crate) fn stream(mut input: impl Read) -> Result<impl Read> {
    let failed = |cause| error!(Read, "cannot be read: {cause}");
    let mut start = Vec::new();
    input.by_ref().take(3).read_to_end(&mut start).map_err(failed)?;
    match Encoding::for_bom(&start) {
        Some((encoding, _)) if encoding == UTF_8 => start.clear(),
        Some(_) => {
            input.by_ref().take(MAX_TEXT_BYTES).read_to_end(&mut start).map_err(failed)?;
            start = decode(&start)?.into();
        }
        None => {}
    }
    Ok(BufReader::with_capacity(1 << 16, Cursor::new(start).chain(input)))
}

pub(crate) fn bytes(path: &Path) -> Result<Vec<u8>> {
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
    Ok(bytes)
}

pub(crate) fn decode(bytes: &[u8]) -> Result<String> {
    decoded(bytes, UTF_8).ok_or_else(|| error!(Config, "is not UTF-8 text; save it as UTF-8"))
}

pub(crate) fn decode_as(bytes: &[u8], encoding: Option<&'static Encoding>) -> Result<String> {
    let encoding = encoding.unwrap_or(UTF_8);
    decoded(bytes, encoding).ok_or_else(|| {
        let name = encoding.name();
        error!(Config, "is not {name} text; save it as UTF-8, or name its `encoding`")
    })
}

/// A byte-order mark overrides `encoding`.
fn decoded(bytes: &[u8], encoding: &'static Encoding) -> Option<String> {
    let mut decoder = encoding.new_decoder();
    let room = decoder.max_utf8_buffer_length_without_replacement(bytes.len());
    let mut text = String::with_capacity(room.unwrap_or_default());
    // The input is not marked as ended, as a shell may have added a lone line feed to UTF-16.
    let (result, _) = decoder.decode_to_string_without_replacement(bytes, &mut text, false);
    let is_cut_short = decoder.encoding() == UTF_8 && !bytes.ends_with(text.as_bytes());
    (result == DecoderResult::InputEmpty && !is_cut_short)
        .then(|| text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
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
