//! From a range to a cell size and a buffer.

use super::extent::Extent;

/// Fewer cells cannot be assigned to three parts in useful shares, and more are not needed.
pub(super) const FEWEST_CELLS: f64 = 16.0;
const MOST_CELLS: f64 = 400.0;
/// A cell of this many buffers keeps over half of its ground, even among cells of other parts.
const BUFFERS_ACROSS: f64 = 4.0;
/// In pixels, the window that cells make room for if none is given and the data allows.
const USUAL_WINDOW: f64 = 256.0;

pub(super) struct Proposal {
    pub cell_size: f64,
    pub buffer: f64,
    /// Whether the buffer is less than the range.
    pub falls_short: bool,
    /// Whether the window alone leaves room for fewer than the fewest cells.
    pub is_crowded: bool,
}

impl Proposal {
    /// `window` is in pixels.
    pub(super) fn new(range: f64, window: Option<f64>, extent: &Extent) -> Self {
        let pixel = extent.pixel;
        let largest = rounded(extent.side(FEWEST_CELLS).max(pixel), f64::floor);
        let smallest = Some(extent.side(MOST_CELLS)).filter(|side| side.is_finite());
        let needed = window.unwrap_or(1.0) * pixel;
        // The buffer may take half of a cell's side, but less if the window needs the room.
        let affordable = (largest - needed).max(largest / 4.0).min(largest / 2.0);
        let buffer = rounded(range, f64::ceil).min(rounded(affordable, f64::floor).max(0.0));
        let wanted = (BUFFERS_ACROSS * buffer)
            .max(2.0 * (window.unwrap_or(USUAL_WINDOW) * pixel + buffer))
            .max(smallest.unwrap_or(0.0));
        // Borders cut pixels, so a window needs one more on each side.
        let least = needed + buffer + 2.0 * pixel;
        Self {
            cell_size: rounded(wanted, f64::ceil).min(largest).max(rounded(least, f64::ceil)),
            buffer,
            falls_short: buffer < range,
            is_crowded: window.is_some() && needed > largest,
        }
    }
}

/// To two significant digits, as no more are known.
pub(super) fn rounded(length: f64, round: fn(f64) -> f64) -> f64 {
    if !length.is_normal() {
        return length;
    }
    let power = length.log10().floor() as i32 - 1;
    let unit = 10f64.powi(power.abs());
    // What is round already must stay so, whatever the division leaves in its last digit.
    let digits = |scaled: f64| round((scaled * 1e9).round() / 1e9);
    if power < 0 { digits(length * unit) / unit } else { digits(length / unit) * unit }
}
