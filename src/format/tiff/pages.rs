//! Which directories of a TIFF are pages, and which only belong to one.

use super::directory::{Directory, Parser};
use super::tag;
use crate::error::Result;

pub(super) const REDUCED: u64 = 1;
pub(super) const MASK: u64 = 4;

/// The main directories, of which there is at least one.
pub(super) struct Chain {
    pub directories: Vec<Directory>,
    /// For each: whether it is `REDUCED` or a `MASK`.
    kinds: Vec<u64>,
}

impl Chain {
    pub(super) fn read(parser: &mut Parser<'_>) -> Result<Self> {
        let (mut directories, mut kinds) = (Vec::new(), Vec::new());
        while let Some(directory) = parser.next_directory()? {
            kinds.push(
                parser.integer(&directory, tag::SUBFILE_TYPE)?.unwrap_or(0) & (REDUCED | MASK),
            );
            directories.push(directory);
        }
        match directories.is_empty() {
            true => Err(parser.damaged("it holds no image")),
            false => Ok(Self { directories, kinds }),
        }
    }

    /// The overviews and masks that follow a directory, each with its kind.
    pub(super) fn parts_of(&self, number: usize) -> impl Iterator<Item = (&Directory, u64)> {
        let later = self.directories[number + 1..].iter().zip(&self.kinds[number + 1..]);
        later.map(|(directory, &kind)| (directory, kind)).take_while(|part| part.1 != 0)
    }

    /// The numbers of the directories that are pages. There is at least one.
    pub(super) fn pages(&self, parser: &mut Parser<'_>) -> Result<Vec<usize>> {
        let mut full = (0..self.kinds.len()).filter(|&number| self.kinds[number] == 0);
        let mut pages = vec![full.next().unwrap_or(0)];
        let first = &self.directories[pages[0]];
        if first.get(tag::NDPI).is_some() {
            return Ok(pages);
        }
        // Slide scanners do not mark their thumbnails and levels.
        let [height, width] = sides(parser, first)?.map(|side| side as f64);
        for number in full {
            let [rows, columns] = sides(parser, &self.directories[number])?.map(|side| side as f64);
            let is_reduced = columns <= 0.75 * width
                && (rows - columns * height / width).abs() <= 1.0 + height / width;
            pages.extend((!is_reduced).then_some(number));
        }
        Ok(pages)
    }
}

/// Its height and width.
pub(super) fn sides(parser: &mut Parser<'_>, directory: &Directory) -> Result<[u64; 2]> {
    let mut side = |tag| parser.integer(directory, tag).map(Option::unwrap_or_default);
    Ok([side(tag::HEIGHT)?, side(tag::WIDTH)?])
}
