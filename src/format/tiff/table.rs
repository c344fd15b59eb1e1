//! Where each block of a TIFF is stored.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::directory::{Directory, Parser, integer};
use crate::error::Result;
use crate::storage::File;

/// Tables of up to this many blocks are kept in the header.
const MAX_INLINE: u64 = 16;

/// A block's offset and length. Without a length it was never written.
pub(super) type BlockRange = [u64; 2];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum BlockTable {
    Inline(Box<[BlockRange]>),
    /// For the offsets and for the lengths: where they start, and the bytes in each.
    Stored([(u64, u8); 2]),
}

impl BlockTable {
    /// `None` unless the two tags list `blocks` blocks.
    pub(super) fn parse(
        parser: &mut Parser<'_>,
        directory: &Directory,
        tags: [u16; 2],
        blocks: u64,
    ) -> Result<Option<Self>> {
        let column = |tag| {
            let entry = directory.get(tag).filter(|entry| entry.count == blocks)?;
            Some((entry.offset, entry.integer_size()? as u8))
        };
        let [Some(offsets), Some(lengths)] = tags.map(column) else { return Ok(None) };
        if blocks > MAX_INLINE {
            for (start, size) in [offsets, lengths] {
                parser.expect(start, blocks.saturating_mul(size.into()))?;
            }
            return Ok(Some(Self::Stored([offsets, lengths])));
        }
        let places = parser
            .integers(directory, tags[0])?
            .into_iter()
            .zip(parser.integers(directory, tags[1])?);
        Ok(Some(Self::Inline(places.map(BlockRange::from).collect())))
    }

    /// Whether it lists `blocks` blocks, in a file of `len` bytes.
    pub(super) fn lists(&self, blocks: usize, len: u64) -> bool {
        match self {
            Self::Inline(places) => places.len() == blocks,
            Self::Stored(columns) => columns.iter().all(|&(start, size)| {
                (1..=8).contains(&size)
                    && start.saturating_add(blocks as u64 * u64::from(size)) <= len
            }),
        }
    }

    /// Appends the places of `blocks` to `out`.
    pub(super) fn read(
        &self,
        file: &mut File<'_>,
        big_endian: bool,
        blocks: Range<usize>,
        out: &mut SmallVec<[BlockRange; 4]>,
    ) -> Result<()> {
        let columns = match self {
            Self::Inline(places) => {
                out.extend_from_slice(&places[blocks]);
                return Ok(());
            }
            Self::Stored(columns) => columns,
        };
        let first = out.len();
        out.resize(first + blocks.len(), [0; 2]);
        let mut bytes = SmallVec::<[u8; 64]>::new();
        for (field, &(start, size)) in columns.iter().enumerate() {
            let size = usize::from(size);
            bytes.resize(blocks.len() * size, 0);
            file.read_table(start + (blocks.start * size) as u64, &mut bytes)?;
            for (place, bytes) in out[first..].iter_mut().zip(bytes.chunks(size)) {
                place[field] = integer(bytes, big_endian);
            }
        }
        Ok(())
    }
}
