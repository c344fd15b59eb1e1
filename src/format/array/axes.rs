//! What each axis of an array stands for.

use serde::{Deserialize, Serialize};

use crate::error::{Result, bail};

/// One of the letters `tczyx` for each axis, in the array's order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Axes(Box<str>);

impl Axes {
    /// From what the user says, else from the array's `names`, else from its rank. An unknown
    /// axis of an array that `is_map` is first taken for bands, and otherwise for depth.
    pub(crate) fn choose(
        hint: Option<&str>,
        names: &[String],
        rank: usize,
        is_map: bool,
    ) -> Result<Self> {
        if !(2..=5).contains(&rank) {
            bail!(
                Data,
                "has {rank} axes, but windows are read from arrays of 2 to 5; choose another array"
            );
        }
        let letters = match hint {
            Some(hint) => hint.trim().to_lowercase(),
            None => from_names(names, is_map)
                .filter(|letters| are_valid(letters, rank))
                .unwrap_or_else(|| "tczyx"[5 - rank..].into()),
        };
        if !are_valid(&letters, rank) {
            bail!(
                Config,
                "has {rank} axes, which `{letters}` does not fit; give one of the letters tczyx \
                 for each, with y and x among them"
            );
        }
        Ok(Self(letters.into()))
    }

    pub(super) fn of_bands(is_volume: bool) -> Self {
        Self(if is_volume { "czyx" } else { "cyx" }.into())
    }

    /// Those of a list of coordinates.
    pub(crate) fn line() -> Self {
        Self("x".into())
    }

    pub(crate) fn fit(&self, rank: usize) -> bool {
        are_valid(&self.0, rank)
    }

    pub(crate) fn find(&self, letter: char) -> Option<usize> {
        self.0.find(letter)
    }

    pub(crate) fn letters(&self) -> impl Iterator<Item = char> {
        self.0.chars()
    }

    /// Of a number for each axis, that of `letter`, or 1 if there is no such axis.
    pub(crate) fn side(&self, letter: char, sides: &[u64]) -> i64 {
        self.find(letter).map_or(1, |dim| sides[dim].min(i64::MAX as u64) as i64)
    }

    /// The same for z, y and x.
    pub(crate) fn spatial_sides(&self, sides: &[u64]) -> [i64; 3] {
        ['z', 'y', 'x'].map(|letter| self.side(letter, sides))
    }

    /// The places of the axes that a block spans. Without z, time takes its place.
    pub(crate) fn of_block(&self) -> [Option<usize>; 3] {
        [self.find('z').or(self.find('t')), self.find('y'), self.find('x')]
    }

    /// The block that a chunk makes.
    pub(crate) fn block(&self, chunk: &[u64]) -> [i64; 3] {
        self.of_block().map(|dim| dim.map_or(1, |dim| chunk[dim].min(i64::MAX as u64) as i64))
    }

    /// The places of z, y and x.
    pub(crate) fn spatial(&self) -> [Option<usize>; 3] {
        ['z', 'y', 'x'].map(|letter| self.find(letter))
    }
}

fn are_valid(letters: &str, rank: usize) -> bool {
    let known = "tczyx".chars().filter(|&letter| letters.contains(letter)).count();
    letters.len() == rank && known == rank && letters.contains('y') && letters.contains('x')
}

/// The axis that a common word stands for.
pub(super) fn letter_of(name: &str) -> Option<char> {
    match name.to_lowercase().as_str() {
        "t" | "time" | "date" | "valid_time" => Some('t'),
        "c" | "c^" | "channel" | "channels" | "band" | "bands" | "coil" | "coils" => Some('c'),
        "z" | "depth" | "slice" | "slices" => Some('z'),
        "y" | "lat" | "latitude" | "northing" | "row" => Some('y'),
        "x" | "lon" | "longitude" | "easting" | "col" | "column" => Some('x'),
        _ => None,
    }
}

fn from_names(names: &[String], is_map: bool) -> Option<String> {
    let known: Vec<Option<char>> = names.iter().map(|name| letter_of(name)).collect();
    let spare = if is_map { "xyctz" } else { "xyzct" };
    let mut spare = spare.chars().filter(|&letter| !known.contains(&Some(letter)));
    let reversed: String =
        known.iter().rev().map(|letter| letter.or_else(|| spare.next())).collect::<Option<_>>()?;
    Some(reversed.chars().rev().collect())
}
