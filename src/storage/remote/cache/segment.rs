//! One file of the disk cache: what was fetched of a stretch of one version of an object.
//!
//! It is a line of JSON with the version, then records that are only ever appended. A record cut
//! short by a kill or a full disk is ignored, and one that a crash damaged fails its checksum.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::buffer::{Buffer, CHUNK};
use crate::storage::FileVersion;

/// The offset in the object, then the length and the checksum.
const RECORD_HEAD: usize = 16;
const MAX_VERSION_BYTES: u64 = 4096;

pub(crate) struct Segment {
    path: PathBuf,
    file: File,
    pub version: FileVersion,
    records: Vec<Record>,
    /// Where the last whole record ends.
    end: u64,
}

struct Record {
    range: Range<u64>,
    checksum: u32,
    position: u64,
}

impl Segment {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let len = file.metadata()?.len();
        let mut line = Vec::new();
        let mut reader = BufReader::with_capacity(1024, &file);
        let mut end = reader.by_ref().take(MAX_VERSION_BYTES).read_until(b'\n', &mut line)? as u64;
        let version = serde_json::from_slice(line.strip_suffix(b"\n").unwrap_or_default())?;
        let mut records = Vec::new();
        let mut head = [0; RECORD_HEAD];
        while reader.read_exact(&mut head).is_ok() {
            let head = u128::from_le_bytes(head);
            let start = head as u64;
            let size = u64::from((head >> 64) as u32);
            let position = end + RECORD_HEAD as u64;
            if !(1..=CHUNK as u64).contains(&size) || position + size > len {
                break;
            }
            let range = start..start.saturating_add(size);
            records.push(Record { range, checksum: (head >> 96) as u32, position });
            reader.seek_relative(size as i64)?;
            end = position + size;
        }
        Ok(Self { path: path.into(), file, version, records, end })
    }

    /// Records that cover `range` in order, if there are such.
    fn cover(&self, range: &Range<u64>) -> Option<Vec<&Record>> {
        let mut at = range.start;
        let mut cover = Vec::new();
        while at < range.end {
            let holding = self.records.iter().filter(|record| record.range.contains(&at));
            let record = holding.max_by_key(|record| record.range.end)?;
            at = record.range.end;
            cover.push(record);
        }
        Some(cover)
    }

    pub(crate) fn holds(&self, range: &Range<u64>) -> bool {
        self.cover(range).is_some()
    }

    /// Appends `range` to a buffer that will hold `total` bytes. A damaged file is removed.
    pub(crate) fn read(&self, range: &Range<u64>, out: &mut Buffer, total: usize) -> Option<()> {
        let mut at = range.start;
        let mut bytes = Vec::new();
        for record in self.cover(range)? {
            let Range { start, end } = record.range;
            bytes.resize((end - start) as usize, 0);
            let read = self.file.read_exact_at(&mut bytes, record.position);
            if read.is_err() || checksum(start, &bytes) != record.checksum {
                let _ = std::fs::remove_file(&self.path);
                return None;
            }
            out.push(&bytes[(at - start) as usize..(end.min(range.end) - start) as usize], total);
            at = end;
        }
        Some(())
    }

    /// Marks it as used, so that it is evicted late.
    pub(crate) fn touch(&self) {
        let _ = self.file.set_modified(SystemTime::now());
    }

    /// The most that appending `parts` adds to a file.
    pub(crate) fn growth(parts: &[(u64, &[u8])]) -> u64 {
        parts.iter().map(|(_, bytes)| (RECORD_HEAD + bytes.len()) as u64).sum()
    }

    /// Adds bytes at their offsets, replacing a file of another version. The caller must hold the
    /// cache's lock.
    pub(crate) fn append(
        path: &Path,
        version: &FileVersion,
        parts: &[(u64, &[u8])],
    ) -> io::Result<()> {
        let old = Self::open(path).ok().filter(|old| old.version == *version);
        if old.is_none() {
            // Readers that have it open keep the old file.
            let _ = std::fs::remove_file(path);
        }
        let mut file = File::options().create(true).append(true).open(path)?;
        match &old {
            Some(old) => file.set_len(old.end)?,
            None => file.write_all((serde_json::to_string(version)? + "\n").as_bytes())?,
        }
        for &(start, bytes) in parts {
            if !old.as_ref().is_some_and(|old| old.holds(&(start..start + bytes.len() as u64))) {
                let size = bytes.len() as u128;
                let sum = u128::from(checksum(start, bytes));
                file.write_all(&(u128::from(start) | size << 64 | sum << 96).to_le_bytes())?;
                file.write_all(bytes)?;
            }
        }
        Ok(())
    }
}

fn checksum(start: u64, bytes: &[u8]) -> u32 {
    let mut sum = libdeflater::Crc::new();
    sum.update(&start.to_le_bytes());
    sum.update(bytes);
    sum.sum()
}
