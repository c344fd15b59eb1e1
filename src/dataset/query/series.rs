//! The dates of one layer that a window may show.

use std::ops::Range;

use super::View;
use crate::dataset::index::Asset;
use crate::error::Result;
use crate::geometry::{Region, Window};
use crate::parse::period::Period;

pub(super) struct Series<'a> {
    pub layer: usize,
    /// Whether a sample must have it.
    pub is_required: bool,
    /// By date, and from the top of each date's mosaic down.
    assets: Vec<&'a Asset>,
    /// The assets of each date, and which of `covers` is theirs.
    dates: Vec<(Range<usize>, usize)>,
    pub covers: Vec<Region>,
}

impl<'a> Series<'a> {
    /// With what each date covers of `within`.
    pub(super) fn new(
        view: View<'a>,
        layer: usize,
        window: &Window,
        within: &Window,
    ) -> Result<Self> {
        let mut assets = view.assets(layer, window)?;
        assets.sort_by_key(|asset| asset.time);
        let (mut dates, mut covers) = (Vec::with_capacity(assets.len()), Vec::new());
        let (mut start, mut before) = (0, &assets[..0]);
        for same in assets.chunk_by(|a, b| a.time == b.time) {
            let is_alike = |(a, b): (&&Asset, &&Asset)| {
                a.has_pixels_of(b) && !view.is_own(a) && !view.is_own(b)
            };
            if same.len() != before.len() || !same.iter().zip(before).all(is_alike) {
                covers.push(view.cover(same, within)?);
            }
            dates.push((start..start + same.len(), covers.len() - 1));
            (start, before) = (start + same.len(), same);
        }
        Ok(Self { layer, is_required: !view.is_optional(layer), assets, dates, covers })
    }

    pub(super) fn len(&self) -> usize {
        self.dates.len()
    }

    pub(super) fn time(&self, date: usize) -> Period {
        self.assets[self.dates[date].0.start].time.unwrap_or(Period::ALWAYS)
    }

    /// The assets of some dates.
    pub(super) fn assets(&self, dates: &Range<usize>) -> &[&'a Asset] {
        match &self.dates[dates.clone()] {
            [] => &[],
            [first, .., last] | [first @ last] => &self.assets[first.0.start..last.0.end],
        }
    }

    /// Which of `covers` some dates have.
    pub(super) fn covers_of(&self, dates: &Range<usize>) -> Range<usize> {
        match &self.dates[dates.clone()] {
            [] => 0..0,
            [first, .., last] | [first @ last] => first.1..last.1 + 1,
        }
    }

    /// The dates that overlap a time.
    pub(super) fn during(&self, wanted: &Period) -> Range<usize> {
        let starts_before = |date: &(Range<usize>, usize)| {
            self.assets[date.0.start].time.is_some_and(|time| time.start < wanted.end)
        };
        let end = self.dates.partition_point(starts_before);
        end - (0..end).rev().take_while(|&date| self.time(date).overlaps(wanted)).count()..end
    }
}
