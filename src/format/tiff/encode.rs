//! TIFF's directories as bytes.

use std::iter::once;

use super::tag;

// Pixels are stored as they lie in memory, under a little-endian signature.
const _: () = assert!(cfg!(target_endian = "little"));

pub(super) const ASCII: u16 = 2;
const SHORT: u16 = 3;
const LONG: u16 = 4;
pub(super) const DOUBLE: u16 = 12;
const LONG8: u16 = 16;

#[derive(Clone)]
pub(crate) struct Tag {
    pub code: u16,
    pub kind: u16,
    pub count: usize,
    pub bytes: Vec<u8>,
}

impl Tag {
    pub(crate) fn shorts(code: u16, values: impl IntoIterator<Item = u16>) -> Self {
        Self::of(code, SHORT, values.into_iter().map(u16::to_le_bytes))
    }

    pub(crate) fn longs(code: u16, values: impl IntoIterator<Item = u32>) -> Self {
        Self::of(code, LONG, values.into_iter().map(u32::to_le_bytes))
    }

    pub(crate) fn long8s(code: u16, values: impl IntoIterator<Item = u64>) -> Self {
        Self::of(code, LONG8, values.into_iter().map(u64::to_le_bytes))
    }

    pub(crate) fn text(code: u16, text: &str) -> Self {
        Self::of(code, ASCII, text.bytes().chain(once(0)).map(|byte| [byte]))
    }

    pub(super) fn of<const N: usize>(
        code: u16,
        kind: u16,
        values: impl Iterator<Item = [u8; N]>,
    ) -> Self {
        let bytes: Vec<u8> = values.flatten().collect();
        Self { code, kind, count: bytes.len() / N, bytes }
    }

    fn is_table(&self) -> bool {
        matches!(self.code, tag::TILE_OFFSETS | tag::TILE_BYTE_COUNTS)
    }
}

pub(crate) struct Directory(Vec<Tag>);

impl Directory {
    pub(crate) fn new(mut tags: Vec<Tag>) -> Self {
        tags.sort_by_key(|tag| tag.code);
        Self(tags)
    }
}

/// The signature, `note`, the directories, and last the tile tables, so that a reader's first
/// request gets every directory.
pub(crate) fn encode(directories: &[Directory], note: &str, is_big: bool) -> Vec<u8> {
    let mut head = Head { bytes: Vec::new(), word: if is_big { 8 } else { 4 } };
    head.bytes.extend(if is_big { &b"II+\0\x08\0\0\0"[..] } else { b"II*\0" });
    let mut link = head.push_word(&[]);
    head.bytes.extend(note.as_bytes());
    let mut tables = Vec::new();
    for Directory(tags) in directories {
        head.point_here(link);
        head.bytes.extend(&tags.len().to_le_bytes()[..if is_big { 8 } else { 2 }]);
        let mut values = Vec::new();
        for tag in tags {
            head.bytes.extend([tag.code, tag.kind].map(u16::to_le_bytes).as_flattened());
            head.push_word(&(tag.count as u64).to_le_bytes()[..head.word]);
            if tag.bytes.len() <= head.word {
                head.push_word(&tag.bytes);
            } else {
                if tag.is_table() { &mut tables } else { &mut values }
                    .push((head.push_word(&[]), tag));
            }
        }
        link = head.push_word(&[]);
        head.push_values(&values);
    }
    head.push_values(&tables);
    head.bytes
}

struct Head {
    bytes: Vec<u8>,
    /// The bytes in an offset.
    word: usize,
}

impl Head {
    /// Pads `bytes` to a word, and returns where that is.
    fn push_word(&mut self, bytes: &[u8]) -> usize {
        let at = self.bytes.len();
        self.bytes.extend(bytes);
        self.bytes.resize(at + self.word, 0);
        at
    }

    /// Makes the word at `link` the offset of what comes next, which is even.
    fn point_here(&mut self, link: usize) {
        self.bytes.resize(self.bytes.len().next_multiple_of(2), 0);
        let here = (self.bytes.len() as u64).to_le_bytes();
        self.bytes[link..link + self.word].copy_from_slice(&here[..self.word]);
    }

    fn push_values(&mut self, values: &[(usize, &Tag)]) {
        for (link, tag) in values {
            self.point_here(*link);
            self.bytes.extend(&tag.bytes);
        }
    }
}
