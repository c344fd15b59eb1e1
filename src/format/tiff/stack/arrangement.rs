//! How pages make up an array, and what each of its axes stands for.

use crate::error::{Result, bail};
use crate::format::array::{Axes, voxels};
use crate::format::product;

/// The letter of an axis of which the file does not say what it is.
pub(super) const UNNAMED: char = '?';
/// The letter of an axis of length 1 that the array lacks.
pub(super) const ABSENT: char = '-';

/// The layout of each page.
#[derive(Clone, Copy)]
pub(super) struct PageShape {
    /// Samples, rows and columns.
    pub sides: [u64; 3],
    /// Whether the samples of a pixel lie side by side.
    pub is_interleaved: bool,
}

/// What a description says.
pub(super) struct Arrangement {
    /// The letter and length of each axis that runs across pages, from the slowest.
    pub outer: Vec<(char, u64)>,
    /// The letters of a page's samples, rows and columns.
    pub inner: [char; 3],
    /// The directory of each page, if they are not simply the file's pages in order.
    pub directories: Option<Vec<usize>>,
    /// Whether further pages may follow the pixels of the first, without directories.
    pub may_be_contiguous: bool,
    /// A voxel's size along z, y and x in nanometres, and the nanometres in the file's unit.
    pub voxel: Option<([f64; 3], f64)>,
    pub band_names: Vec<String>,
    pub date: Option<String>,
}

impl Arrangement {
    pub(super) fn new(outer: Vec<(char, u64)>) -> Self {
        Self {
            outer,
            inner: ['c', 'y', 'x'],
            directories: None,
            may_be_contiguous: false,
            voxel: None,
            band_names: Vec::new(),
            date: None,
        }
    }

    pub(super) fn count(&self) -> usize {
        product(self.outer.iter().map(|axis| axis.1 as usize))
    }

    /// Whether a page is an image, with its samples for bands.
    pub(super) fn has_upright_pages(&self) -> bool {
        matches!(self.inner, ['c' | ABSENT, 'y', 'x'])
    }

    /// Gives every axis a letter, or marks it as absent.
    pub(super) fn name_axes(&mut self, page: PageShape, hint: Option<&str>) -> Result<()> {
        let has_samples = page.sides[0] > 1;
        let hint = hint.map(|hint| hint.trim().to_lowercase());
        let rank = |own: &Self| own.outer.len() + 2 + usize::from(has_samples);
        if hint.as_ref().is_none_or(|hint| hint.len() != rank(self)) {
            self.outer.retain(|axis| axis.1 > 1);
        }
        if !has_samples {
            self.inner[0] = ABSENT;
        }
        let Some(hint) = hint else { return self.name_the_unnamed(page) };
        let mut letters = Vec::from_iter(hint.chars());
        if has_samples && letters.len() + 1 == rank(self) && !letters.contains(&'c') {
            letters.insert(letters.len().saturating_sub(2), 'c');
        }
        let spelt = String::from_iter(&letters);
        Axes::choose(Some(&spelt), &[], letters.len().max(rank(self)), false)?;
        if has_samples {
            // Bands are spelt before y and x as often as after them, however they are stored.
            let last = letters.len() - 1;
            let from = match (page.is_interleaved, spelt.ends_with("yx")) {
                (true, true) => spelt.find('c').unwrap_or(last - 2),
                (false, _) if !spelt.ends_with("yxc") => last - 2,
                _ => last,
            };
            self.inner[0] = letters.remove(from);
        }
        self.inner[1..].copy_from_slice(&letters.split_off(letters.len() - 2));
        if letters.len() > self.outer.len() {
            // The axes that the file lacks have one step. Those that it names keep their names.
            let own = Vec::from_iter(self.outer.iter().map(|axis| axis.0));
            if own.iter().all(|letter| letters.contains(letter)) {
                letters.retain(|letter| !own.contains(letter));
                letters.extend(own);
            }
            self.outer
                .splice(..0, vec![(UNNAMED, 1); letters.len().saturating_sub(self.outer.len())]);
        }
        self.outer.iter_mut().zip(letters).for_each(|(axis, letter)| axis.0 = letter);
        Ok(())
    }

    fn name_the_unnamed(&mut self, page: PageShape) -> Result<()> {
        let taken = Vec::from_iter(self.outer.iter().map(|axis| axis.0).chain(self.inner));
        let mut spare = "xyzct".chars().filter(|letter| !taken.contains(letter));
        let outer = self.outer.iter_mut().map(|axis| &mut axis.0);
        for letter in outer.chain(&mut self.inner).rev().filter(|letter| **letter == UNNAMED) {
            *letter = spare.next().unwrap_or(UNNAMED);
        }
        let axes = self.outer.iter().copied().chain(self.inner.into_iter().zip(page.sides));
        let (letters, sides): (String, Vec<u64>) = axes.filter(|axis| axis.0 != ABSENT).unzip();
        if Axes::choose(Some(&letters), &[], sides.len(), false).is_err() {
            bail!(
                Data,
                "has the axes `{letters}` of lengths {sides:?}; set `axes` to one of the letters \
                 tczyx for each"
            );
        }
        Ok(())
    }
}

/// The nanometres in a unit of length, if it is a known one.
pub(super) fn nanometres(unit: &str) -> Option<f64> {
    let scale = voxels::nanometres(&unit.into());
    (scale != 1.0 || unit == "nm" || unit.starts_with("nanomet")).then_some(scale)
}
