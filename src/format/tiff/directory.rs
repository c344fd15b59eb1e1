//! The directories of a TIFF, and the values of their tags. It trusts nothing in the file.

use std::collections::HashSet;
use std::fmt::Display;

use super::encode::Tag;
use crate::error::{Error, Result, error};
use crate::storage::HEAD_BYTES;

const MAX_ENTRIES: u64 = 4096;
/// The most pages, overviews and masks together.
const MAX_DIRECTORIES: usize = 100_000;
/// The longest value that is read whole. Block tables never are.
const MAX_VALUE_BYTES: u64 = 16 << 20;
/// The most that is read of all values together, as many tags may point at the same bytes.
const MAX_TOTAL_BYTES: u64 = 64 << 20;
/// The most whole numbers in a tag: more than one for each band.
const MAX_INTEGERS: u64 = 1 << 16;

/// Fills a buffer from an offset that lies within the file.
pub(crate) type Fetch<'a> = &'a mut dyn FnMut(u64, &mut [u8]) -> Result<()>;

/// A tag, and where its values are.
#[derive(Clone, Copy)]
pub(super) struct TagEntry {
    tag: u16,
    kind: u16,
    pub count: u64,
    pub offset: u64,
}

impl TagEntry {
    /// The bytes in a value, if it is a whole number.
    pub(super) fn integer_size(&self) -> Option<usize> {
        matches!(self.kind, 1 | 3 | 4 | 6 | 8 | 9 | 13 | 16..=18).then(|| self.size())
    }

    fn size(&self) -> usize {
        match self.kind {
            3 | 8 => 2,
            4 | 9 | 11 | 13 => 4,
            5 | 10 | 12 | 16..=18 => 8,
            _ => 1,
        }
    }

    fn len(&self) -> u64 {
        self.count.saturating_mul(self.size() as u64)
    }
}

pub(super) struct Directory {
    pub offset: u64,
    entries: Vec<TagEntry>,
}

impl Directory {
    pub(super) fn get(&self, tag: u16) -> Option<TagEntry> {
        self.entries.iter().find(|entry| entry.tag == tag).copied()
    }
}

/// A whole number of up to 8 bytes.
pub(super) fn integer(bytes: &[u8], big_endian: bool) -> u64 {
    let push = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
    if big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rev().fold(0, push) }
}

pub(super) struct Parser<'a> {
    pub name: &'a dyn Display,
    pub len: u64,
    fetch: Fetch<'a>,
    /// The bytes fetched last, and their offset.
    held: (u64, Vec<u8>),
    pub big_endian: bool,
    /// The bytes in an offset: 4, or 8 in a BigTIFF.
    word: usize,
    next: u64,
    seen: HashSet<u64>,
    /// The bytes of the values that were read.
    spent: u64,
}

impl<'a> Parser<'a> {
    /// `None` if the file is no TIFF.
    pub(super) fn new(name: &'a dyn Display, len: u64, fetch: Fetch<'a>) -> Result<Option<Self>> {
        let (held, next, seen, spent) = Default::default();
        let mut parser =
            Self { name, len, fetch, held, big_endian: false, word: 4, next, seen, spent };
        (parser.big_endian, parser.word) = match parser.bytes(0, len.min(4))? {
            b"II*\0" => (false, 4),
            b"MM\0*" => (true, 4),
            b"II+\0" => (false, 8),
            b"MM\0+" => (true, 8),
            _ => return Ok(None),
        };
        parser.next = parser.integer_at(parser.word as u64, parser.word)?;
        Ok(Some(parser))
    }

    pub(super) fn damaged(&self, cause: impl Display) -> Error {
        error!(Read, "{}: is damaged: {cause}; copy or write it again", self.name)
    }

    /// Fails unless the file has `len` bytes at `offset`.
    pub(super) fn expect(&self, offset: u64, len: u64) -> Result<()> {
        match offset.saturating_add(len) {
            end if end > self.len => Err(error!(
                Read,
                "{}: is truncated: it has {} bytes, but its header runs to byte {end}; copy or \
                 download it again",
                self.name,
                self.len
            )),
            _ => Ok(()),
        }
    }

    fn bytes(&mut self, offset: u64, len: u64) -> Result<&[u8]> {
        self.expect(offset, len)?;
        let (start, held) = &mut self.held;
        if offset < *start || offset + len > *start + held.len() as u64 {
            *start = offset;
            held.resize(len.max(HEAD_BYTES).min(self.len - offset) as usize, 0);
            (self.fetch)(offset, held)?;
        }
        Ok(&held[(offset - *start) as usize..][..len as usize])
    }

    fn integer_at(&mut self, offset: u64, size: usize) -> Result<u64> {
        let big_endian = self.big_endian;
        Ok(integer(self.bytes(offset, size as u64)?, big_endian))
    }

    pub(super) fn next_directory(&mut self) -> Result<Option<Directory>> {
        if self.next == 0 {
            return Ok(None);
        }
        let (directory, next) = self.directory_at(self.next)?;
        self.next = next;
        Ok(Some(directory))
    }

    /// Also the offset of the one that follows it.
    pub(super) fn directory_at(&mut self, start: u64) -> Result<(Directory, u64)> {
        let word = self.word;
        let big_endian = self.big_endian;
        if !self.seen.insert(start) {
            return Err(self.damaged("its directories form a loop"));
        }
        if self.seen.len() > MAX_DIRECTORIES {
            return Err(error!(
                Data,
                "{}: has over {MAX_DIRECTORIES} pages, overviews and masks; convert it to Zarr",
                self.name
            ));
        }
        let (count_size, entry_size) = if word == 4 { (2, 12) } else { (8, 20) };
        let count = self.integer_at(start, count_size)?;
        if count > MAX_ENTRIES {
            return Err(
                self.damaged(format!("it claims {count} tags, over the limit of {MAX_ENTRIES}"))
            );
        }
        let first = start + count_size as u64;
        let len = count * entry_size as u64;
        self.spend(len)?;
        let places = (first..).step_by(entry_size);
        let entries = self.bytes(first, len)?.chunks(entry_size).zip(places).map(|(bytes, at)| {
            let field = |from: usize, size| integer(&bytes[from..][..size], big_endian);
            let tag = field(0, 2) as u16;
            let kind = field(2, 2) as u16;
            let count = field(4, word);
            let mut entry = TagEntry { tag, kind, count, offset: at + 4 + word as u64 };
            if entry.len() > word as u64 {
                entry.offset = field(4 + word, word);
            }
            entry
        });
        let entries = entries.filter(|entry| matches!(entry.kind, 1..=13 | 16..=18)).collect();
        Ok((Directory { offset: start, entries }, self.integer_at(first + len, word)?))
    }

    /// Whether it has read the directory at this offset.
    pub(super) fn has_seen(&self, offset: u64) -> bool {
        self.seen.contains(&offset)
    }

    fn spend(&mut self, bytes: u64) -> Result<()> {
        self.spent += bytes;
        match self.spent > MAX_TOTAL_BYTES {
            true => Err(self.damaged("its tags together are over the limit of 64 MiB")),
            false => Ok(()),
        }
    }

    fn value(&mut self, entry: TagEntry) -> Result<&[u8]> {
        if entry.len() > MAX_VALUE_BYTES {
            return Err(self.damaged(format!("its tag {} is over the limit of 16 MiB", entry.tag)));
        }
        self.spend(entry.len())?;
        self.bytes(entry.offset, entry.len())
    }

    /// The whole numbers of a tag; none if it is absent or holds something else.
    pub(super) fn integers(&mut self, directory: &Directory, tag: u16) -> Result<Vec<u64>> {
        let found = directory.get(tag).and_then(|entry| Some((entry, entry.integer_size()?)));
        let Some((entry, size)) = found else { return Ok(Vec::new()) };
        let big_endian = self.big_endian;
        if entry.count > MAX_INTEGERS {
            return Err(self.damaged(format!("its tag {tag} has over {MAX_INTEGERS} numbers")));
        }
        Ok(self.value(entry)?.chunks(size).map(|bytes| integer(bytes, big_endian)).collect())
    }

    pub(super) fn integer(&mut self, directory: &Directory, tag: u16) -> Result<Option<u64>> {
        Ok(self.integers(directory, tag)?.first().copied())
    }

    /// `None` if the tag holds something else than doubles.
    pub(super) fn doubles(&mut self, directory: &Directory, tag: u16) -> Result<Option<Vec<f64>>> {
        let Some(entry) = directory.get(tag) else { return Ok(Some(Vec::new())) };
        let big_endian = self.big_endian;
        let doubles =
            self.value(entry)?.chunks(8).map(|bytes| f64::from_bits(integer(bytes, big_endian)));
        Ok((entry.kind == 12).then(|| doubles.collect()))
    }

    /// The first fraction of a tag.
    pub(super) fn rational(&mut self, directory: &Directory, tag: u16) -> Result<Option<f64>> {
        let Some(entry) = directory.get(tag).filter(|it| it.kind == 5) else { return Ok(None) };
        let big_endian = self.big_endian;
        let mut terms = self.value(entry)?.chunks(4).map(|bytes| integer(bytes, big_endian) as f64);
        Ok(terms.next().zip(terms.next()).map(|(above, below)| above / below))
    }

    pub(super) fn raw(&mut self, directory: &Directory, tag: u16) -> Result<&[u8]> {
        directory.get(tag).map_or(Ok(&[]), |entry| self.value(entry))
    }

    pub(super) fn text(&mut self, directory: &Directory, tag: u16) -> Result<String> {
        let text = self.raw(directory, tag)?.split(|&byte| byte == 0).next().unwrap_or_default();
        Ok(String::from_utf8_lossy(text).into_owned())
    }
}

/// Those of `codes` that the first directory of a TIFF in memory has, as they are stored.
pub(crate) fn read_tags(file: &[u8], codes: &[u16]) -> Option<Vec<Tag>> {
    let fetch = &mut |at: u64, out: &mut [u8]| {
        out.copy_from_slice(&file[at as usize..][..out.len()]);
        Ok(())
    };
    let mut parser = Parser::new(&"", file.len() as u64, fetch).ok()??;
    let directory = parser.next_directory().ok()??;
    let read = |entry: TagEntry| {
        let bytes = parser.value(entry).ok()?.to_vec();
        Some(Tag { code: entry.tag, kind: entry.kind, count: entry.count as usize, bytes })
    };
    codes.iter().filter_map(|&code| directory.get(code)).map(read).collect()
}
