//! What was measured and proposed, as data, as a table and as a plot.

use std::fmt;

use indexmap::IndexMap;
use serde::Serialize;

use super::fit::Curve;
use super::proposal::rounded;
use super::variogram::Lag;
use crate::geometry::Length;
use crate::parse::setting::keywords;

keywords! {
    /// What a layer's variogram shows.
    Dependence {
        /// Pairs grow unlike up to the range, and no further.
        LevelsOff = "levels-off",
        /// They still grow unlike at the longest lag, so the range is at least that.
        Rising = "rising",
        /// Near pairs are no more alike than far ones.
        Independent = "independent",
        /// All values are the same.
        Constant = "constant",
        /// There are too few pairs to tell.
        Unknown = "unknown",
    }
}

/// The range of spatial dependence, and a cell size and a buffer to suit it. It prints as a table.
///
/// Lengths are in metres on the ground. Where the data has no CRS they are in pixels instead.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Suggestion {
    /// The longest range of any layer, in metres.
    pub range_m: Option<f64>,
    /// The side of a cell, in metres.
    pub cell_size_m: Option<f64>,
    /// The distance to keep between parts, in metres.
    pub buffer_m: Option<f64>,
    /// The range in pixels, where there is no CRS.
    pub range_px: Option<f64>,
    /// The side of a cell in pixels, where there is no CRS.
    pub cell_size_px: Option<f64>,
    /// The buffer in pixels, where there is no CRS.
    pub buffer_px: Option<f64>,
    /// The layers that were measured, by name.
    pub layers: IndexMap<String, Variogram>,
    /// Why scores may still be too good with this buffer. Show it to the user.
    pub warnings: Vec<String>,
}

/// The spatial dependence of one layer, in the unit of its [`Suggestion`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Variogram {
    /// What it shows.
    pub dependence: Dependence,
    /// The distance at which 95% of the dependence is gone. It is `None` if that is unknown.
    pub range: Option<f64>,
    /// The share of the variance that even neighbours do not have in common.
    pub nugget: Option<f64>,
    /// The pairs, from near to far.
    pub lags: Vec<Lag>,
    #[serde(skip)]
    #[cfg_attr(not(feature = "pictures"), allow(dead_code))]
    curve: Option<Curve>,
}

impl Variogram {
    /// No curve of three parameters can be told from another on fewer.
    const FEWEST_LAGS: usize = 5;

    /// `lags` is `None` for a constant layer.
    pub(super) fn new(lags: Option<Vec<Lag>>, has_classes: bool) -> Self {
        let plain =
            |dependence, range, nugget, lags| Self { dependence, range, nugget, lags, curve: None };
        let Some(lags) = lags else { return plain(Dependence::Constant, None, None, Vec::new()) };
        if lags.len() < Self::FEWEST_LAGS {
            return plain(Dependence::Unknown, None, None, lags);
        }
        let Some(curve) = Curve::fit(&lags, has_classes) else {
            return plain(Dependence::Independent, Some(0.0), Some(1.0), lags);
        };
        let longest = lags[lags.len() - 1].distance;
        Self {
            dependence: match curve.range <= longest {
                true => Dependence::LevelsOff,
                false => Dependence::Rising,
            },
            range: Some(curve.range.min(longest)),
            nugget: Some(curve.nugget / curve.at(longest)),
            lags,
            curve: Some(curve),
        }
    }

    fn finding(&self, is_in_metres: bool) -> String {
        let range = spelt(self.range.unwrap_or(0.0), is_in_metres);
        match self.dependence {
            Dependence::LevelsOff => format!("alike up to {range}"),
            Dependence::Rising => format!("alike beyond {range}, the longest lag"),
            Dependence::Independent => "near pairs are no more alike than far ones".into(),
            Dependence::Constant => "the same everywhere".into(),
            Dependence::Unknown => "too few pairs to tell".into(),
        }
    }
}

/// A length to two digits, as the command line takes it.
pub(super) fn spelt(length: f64, is_in_metres: bool) -> String {
    match rounded(length, f64::round) {
        length if !is_in_metres => format!("{length}px"),
        length if length >= 1000.0 => format!("{}km", length / 1000.0),
        length => format!("{length}m"),
    }
}

fn length(metres: Option<f64>, pixels: Option<f64>) -> Length {
    metres.map_or(Length::Pixels(pixels.unwrap_or(0.0)), Length::Metres)
}

impl Suggestion {
    /// The side of a cell, for [`Splitter::cell_size`](crate::Splitter::cell_size).
    pub fn cell_size(&self) -> Length {
        length(self.cell_size_m, self.cell_size_px)
    }

    /// The distance to keep between parts, for [`Splitter::buffer`](crate::Splitter::buffer).
    pub fn buffer(&self) -> Length {
        length(self.buffer_m, self.buffer_px)
    }

    pub(crate) fn flags(&self) -> String {
        let spell =
            |metres: Option<f64>, pixels| spelt(metres.or(pixels).unwrap_or(0.0), metres.is_some());
        let cell_size = spell(self.cell_size_m, self.cell_size_px);
        format!("--cell-size {cell_size} --buffer {}", spell(self.buffer_m, self.buffer_px))
    }

    /// A PNG plot of each layer's variogram, with its curve and its range.
    #[cfg(feature = "pictures")]
    pub fn to_png(&self) -> crate::error::Result<Vec<u8>> {
        use crate::picture::{Plot, Series};

        let is_in_metres = self.range_m.is_some();
        let series = |(name, layer): (&String, &Variogram)| {
            let ends = layer.lags.first().zip(layer.lags.last()).zip(layer.curve);
            let line = ends.into_iter().flat_map(|((first, last), curve)| {
                let factor = last.distance / first.distance;
                let steps = (0..=200).map(move |step| factor.powf(f64::from(step) / 200.0));
                steps.map(move |step| [first.distance * step, curve.at(first.distance * step)])
            });
            Series {
                name: format!("{name}: {}", layer.finding(is_in_metres)),
                dots: layer.lags.iter().map(|lag| [lag.distance, lag.semivariance]).collect(),
                line: line.collect(),
                mark: layer.range.filter(|_| layer.dependence == Dependence::LevelsOff),
            }
        };
        let plot = Plot {
            title: "Variogram".into(),
            subtitle: format!(
                "How unlike two places are, by their distance; 1 is unrelated. Suggested: {}",
                self.flags()
            ),
            series: self.layers.iter().map(series).collect(),
            spell: &|distance| spelt(distance, is_in_metres),
        };
        plot.to_png()
    }
}

impl fmt::Display for Suggestion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.layers.keys().map(|name| name.chars().count()).max().unwrap_or(0);
        for (name, layer) in &self.layers {
            writeln!(f, "{name:width$}  {}", layer.finding(self.range_m.is_some()))?;
        }
        write!(f, "Split with {}", self.flags())
    }
}
