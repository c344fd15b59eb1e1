//! Reads from any place in a gzip file, by way of saved states of the decompressor.

use std::collections::BTreeMap;
use std::sync::Mutex;

use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZError, MZFlush, MZStatus};

use crate::error::{Error, Result, error};
use crate::runtime::lock;
use crate::storage::{Address, File};

pub(super) const MAGIC: [u8; 2] = [0x1f, 0x8b];
pub(super) const STATE_BYTES: usize = size_of::<InflateState>() + size_of::<Position>();

/// A place in the stream, with all that it takes to go on from there.
#[derive(Clone, Default)]
pub(super) struct Position {
    /// The bytes before it, as stored and as inflated.
    stored: u64,
    inflated: u64,
    /// `None` between the members of the file.
    member: Option<Box<InflateState>>,
    checksum: crc32fast::Hasher,
}

/// The positions that are kept for one file: those at `first + n spacing`, and the latest.
pub(super) struct Checkpoints {
    first: u64,
    spacing: u64,
    kept: Mutex<(BTreeMap<u64, Position>, Position)>,
}

impl Checkpoints {
    pub(super) fn new(first: u64, spacing: u64) -> Self {
        Self { first, spacing, kept: Mutex::default() }
    }

    fn before(&self, offset: u64) -> Position {
        let (regular, latest) = &*lock(&self.kept);
        let near = regular.range(..=offset).next_back().map(|entry| entry.1).into_iter();
        let near = near.chain([latest]).filter(|position| position.inflated <= offset);
        near.max_by_key(|position| position.inflated).cloned().unwrap_or_default()
    }

    fn next_after(&self, offset: u64) -> u64 {
        let passed = offset.checked_sub(self.first).map_or(0, |far| far / self.spacing + 1);
        self.first.saturating_add(passed.saturating_mul(self.spacing))
    }
}

pub(super) struct Inflater<'a, 'f> {
    file: &'a mut File<'f>,
    name: &'a Address,
    buffer: &'a mut [u8],
    /// The part of the buffer that holds the bytes from the position on.
    held: std::ops::Range<usize>,
    at: Position,
}

impl<'a, 'f> Inflater<'a, 'f> {
    pub(super) fn new(file: &'a mut File<'f>, name: &'a Address, buffer: &'a mut [u8]) -> Self {
        Self { file, name, buffer, held: 0..0, at: Position::default() }
    }

    /// Fills `out` from `offset` on. What comes before passes through `spare`.
    pub(super) fn read_at(
        &mut self,
        checkpoints: &Checkpoints,
        offset: u64,
        mut out: &mut [u8],
        spare: &mut [u8],
    ) -> Result<()> {
        (self.at, self.held) = (checkpoints.before(offset), 0..0);
        while !out.is_empty() {
            let here = self.at.inflated;
            let next = checkpoints.next_after(here);
            let until = |end: u64, room: usize| (end - here).min(room as u64) as usize;
            let part = match here < offset {
                true => {
                    let len = until(next.min(offset), spare.len());
                    &mut spare[..len]
                }
                false => out.split_off_mut(..until(next, out.len())).unwrap_or_default(),
            };
            if self.read(part)? < part.len() {
                return Err(self.truncated());
            }
            if self.at.inflated == next {
                lock(&checkpoints.kept).0.entry(next).or_insert_with(|| self.at.clone());
            }
        }
        lock(&checkpoints.kept).1 = self.at.clone();
        Ok(())
    }

    /// Goes on a little, which checks the checksum if the member ends here.
    pub(super) fn finish(&mut self) -> Result<()> {
        match self.at.member {
            Some(_) => self.inflate(&mut [0; 1024]).map(drop),
            None => Ok(()),
        }
    }

    /// Fills `out`, or as much of it as the file holds, and returns that length.
    pub(super) fn read(&mut self, out: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        while filled < out.len() {
            if self.at.member.is_none() {
                if self.at.stored == self.file.version().len {
                    break;
                }
                self.begin_member()?;
            }
            filled += self.inflate(&mut out[filled..])?;
        }
        Ok(filled)
    }

    /// Fills `out`, or stops at the end of the member.
    fn inflate(&mut self, out: &mut [u8]) -> Result<usize> {
        let mut filled = 0;
        while filled < out.len() {
            self.refill()?;
            let Some(state) = &mut self.at.member else { break };
            let input = &self.buffer[self.held.clone()];
            let done = inflate(state, input, &mut out[filled..], MZFlush::None);
            self.at.checksum.update(&out[filled..][..done.bytes_written]);
            filled += done.bytes_written;
            self.at.inflated += done.bytes_written as u64;
            self.advance(done.bytes_consumed);
            match done.status {
                Ok(MZStatus::StreamEnd) => self.end_member()?,
                Ok(_) | Err(MZError::Buf) if done.bytes_consumed + done.bytes_written > 0 => {}
                Ok(_) | Err(MZError::Buf) => return Err(self.truncated()),
                Err(_) => return Err(self.damaged("it cannot be decompressed")),
            }
        }
        Ok(filled)
    }

    fn begin_member(&mut self) -> Result<()> {
        let [first, second, method, flags, ..] = self.bytes::<10>()?;
        if [first, second] != MAGIC || method != 8 {
            return Err(self.damaged("a part of it is not gzip"));
        }
        if flags & 4 != 0 {
            let extra = u16::from_le_bytes(self.bytes()?);
            (0..extra).try_for_each(|_| self.bytes::<1>().map(drop))?;
        }
        // A name and a comment, and then a checksum of the header.
        for _ in 0..(flags & (8 | 16)).count_ones() {
            while self.bytes()? != [0] {}
        }
        if flags & 2 != 0 {
            self.bytes::<2>()?;
        }
        self.at.member = Some(Box::new(InflateState::new(DataFormat::Raw)));
        Ok(())
    }

    fn end_member(&mut self) -> Result<()> {
        self.at.member = None;
        let checksum = std::mem::take(&mut self.at.checksum).finalize();
        match self.bytes::<8>()?.starts_with(&checksum.to_le_bytes()) {
            true => Ok(()),
            false => Err(self.damaged("its checksum is wrong")),
        }
    }

    fn bytes<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        for byte in &mut bytes {
            self.refill()?;
            *byte = *self.buffer[self.held.clone()].first().ok_or_else(|| self.truncated())?;
            self.advance(1);
        }
        Ok(bytes)
    }

    fn advance(&mut self, bytes: usize) {
        self.held.start += bytes;
        self.at.stored += bytes as u64;
    }

    fn refill(&mut self) -> Result<()> {
        let left = self.file.version().len - self.at.stored;
        if self.held.is_empty() && left > 0 {
            self.held = 0..left.min(self.buffer.len() as u64) as usize;
            self.file.read(self.at.stored, &mut self.buffer[self.held.clone()])?;
        }
        Ok(())
    }

    fn truncated(&self) -> Error {
        let name = self.name;
        error!(
            Read,
            "{name}: is truncated: it ends before its voxels do; copy or download it again"
        )
    }

    fn damaged(&self, cause: &str) -> Error {
        error!(Read, "{}: is damaged: {cause}; copy or write it again", self.name)
    }
}
