//! Tells alpha from a band of data that is only tagged so, as GDAL tags the fourth of four bytes.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::{Decoder, Meaning, Raster};
use crate::error::Result;
use crate::geometry::{Window, X, Y};
use crate::storage::Storage;

/// The most blocks of a file that are looked at, and the pixels above 0 that are enough.
const MAX_BLOCKS: usize = 9;
const ENOUGH: usize = 16_384;
/// The side of a window that stands for a block, where any window can be read.
const SIDE: i64 = 128;
/// The most rows and columns of a block that are looked at.
const MAX_SIDE: usize = 512;
/// What stands for opaque, in 8 bits and in 16.
const OPAQUE: [u16; 3] = [255, 32_767, 65_535];
/// A measurement or a feathered edge has more values than this.
const FEW_LEVELS: usize = 4;

/// Whether `band` is alpha, if its name or a catalogue's says.
pub(crate) fn by_name(meaning: &Meaning, band: usize) -> Option<bool> {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        let words =
            "(?i)(alpha|mask|opacity|transparen)|infra.?red|(?:^|[^a-z])(?:n|n?ir)(?:[^a-z]|$)";
        Regex::new(words).expect("the pattern is valid")
    });
    // The colour `alpha` is the very tag that is in doubt.
    let colour = meaning.band_colours.get(band).filter(|colour| *colour != "alpha");
    let mut names = meaning.band_names.get(band).into_iter().chain(colour);
    names.find_map(|name| Some(WORDS.captures(name)?.get(1).is_some()))
}

/// Whether the band that is tagged as alpha is alpha, if some blocks of the file tell. The blocks
/// depend on the file alone.
fn by_pixels(storage: &Storage, raster: &Raster) -> Result<Option<bool>> {
    let header = &raster.header;
    let bands = Vec::from_iter(0..header.bands);
    let extent = Window::of_shape(header.shape);
    let tile = if header.is_direct { [1, SIDE, SIDE] } else { header.block };
    let (mut decoder, mut seen, mut tally) = (Decoder::default(), HashSet::new(), Tally::default());
    for turn in 0..MAX_BLOCKS {
        // The middle comes first, and the others are spread evenly.
        let at = |axis: usize, stride: f64| {
            let pixel = (0.5 + turn as f64 * stride).fract() * header.shape[axis] as f64;
            pixel as i64 / tile[axis] * tile[axis]
        };
        let block = Window::new([0, at(Y, 0.569_84), at(X, 0.754_88)], tile).intersection(&extent);
        if tally.shown >= ENOUGH || !seen.insert(block.start) {
            continue;
        }
        let pixels = raster.decode(storage, &block, &bands, &mut decoder)?;
        let size = header.data_type.size();
        let mut bytes = vec![0; block.len(X).min(MAX_SIDE) * size];
        let x = block.start[X] + ((block.len(X) - bytes.len() / size) / 2) as i64;
        for y in block.range(Y).step_by(block.len(Y).div_ceil(MAX_SIDE)) {
            let row = |&band: &usize| {
                pixels.copy_rows(band, [0, y, x], [&mut bytes[..]]);
                let value = |bytes: &[u8]| match *bytes {
                    [first, second] => u16::from_ne_bytes([first, second]),
                    _ => bytes[0].into(),
                };
                bytes.chunks_exact(size).map(value).collect()
            };
            tally.add(&Vec::from_iter(bands.iter().map(row)));
        }
    }
    Ok(tally.is_alpha())
}

/// What was seen of the last band.
#[derive(Default)]
struct Tally {
    /// Pixels above 0, but for those that are saturated in every band.
    shown: usize,
    highest: u16,
    /// Those of `shown` that have the highest value.
    at_highest: usize,
    /// Its values above 0, until they are more than a few.
    levels: Vec<u16>,
    /// Pixels that are off the line between their neighbours.
    rough: usize,
    /// Whether a pixel of 0 is neither black nor white in the other bands.
    hides_colour: bool,
}

impl Tally {
    /// Takes a row of each band.
    fn add(&mut self, rows: &[Vec<u16>]) {
        let Some((last, others)) = rows.split_last() else { return };
        for (x, &value) in last.iter().enumerate() {
            let all_are = |level: u16| others.iter().all(|row| row[x] == level);
            let is_white = OPAQUE.into_iter().any(all_are);
            if value == 0 {
                self.hides_colour |= !is_white && !all_are(0);
            } else if !(is_white && all_are(value)) {
                if value > self.highest {
                    (self.highest, self.at_highest) = (value, 0);
                }
                self.shown += 1;
                self.at_highest += usize::from(value == self.highest);
                if self.levels.len() <= FEW_LEVELS && !self.levels.contains(&value) {
                    self.levels.push(value);
                }
                if let Some(&[left, _, right]) = last.get(x.wrapping_sub(1)..x + 2) {
                    let bend = i32::from(left) + i32::from(right) - 2 * i32::from(value);
                    self.rough += usize::from(bend.abs() > 2 + i32::from(self.highest >> 8));
                }
            }
        }
    }

    fn is_alpha(&self) -> Option<bool> {
        let reaches_opaque = OPAQUE.contains(&self.highest);
        match () {
            () if self.shown == 0 => None,
            () if reaches_opaque && self.at_highest * 4 >= self.shown => Some(true),
            // Classes, or one level of transparency, whose zeros would hide nothing.
            () if self.levels.len() <= FEW_LEVELS => self.hides_colour.then_some(false),
            // A feathered edge is a ramp, where a measurement has texture.
            () if self.rough * 10 < self.shown && reaches_opaque => Some(true),
            () if self.rough * 10 < self.shown => None,
            () => Some(false),
        }
    }
}

/// Whether the band that each of `rasters` tags as alpha is alpha, as names or a few of the files
/// tell; `None` if they disagree. Where nothing tells, the tag holds.
pub(crate) fn is_alpha(
    storage: &Storage,
    rasters: impl IntoIterator<Item = Raster>,
) -> Result<Option<bool>> {
    const VOTES: usize = 3;
    let mut votes = Vec::new();
    for raster in rasters {
        let Some(band) = raster.header.alpha else { continue };
        votes.extend(match by_name(&raster.header.meaning, band) {
            None => by_pixels(storage, &raster)?,
            named => named,
        });
        if votes.len() == VOTES {
            break;
        }
    }
    let first = votes.first().copied().unwrap_or(true);
    Ok(votes.iter().all(|&vote| vote == first).then_some(first))
}
