//! ImageJ's description: a `key=value` on each line.

use super::arrangement::{Arrangement, PageShape, UNNAMED, nanometres};

/// `resolution` is the pixels in a unit along y and x. `None` if the text is not ImageJ's.
pub(super) fn parse(
    text: &str,
    page: PageShape,
    pages: usize,
    resolution: [Option<f64>; 2],
) -> Option<Arrangement> {
    if !(text.starts_with("ImageJ=") || text.starts_with("SCIFIO=")) {
        return None;
    }
    let get = |key: &str| {
        text.lines().find_map(|line| Some(line.strip_prefix(key)?.strip_prefix('=')?.trim()))
    };
    let count = |key| get(key).and_then(|it| it.parse().ok()).filter(|&it| it > 0).unwrap_or(1u64);
    let [images, mut channels, slices, frames] =
        ["images", "channels", "slices", "frames"].map(count);
    // Some writers call the samples of a page channels.
    if channels == page.sides[0]
        && (!page.is_interleaved || images == slices.saturating_mul(frames))
    {
        channels = 1;
    }
    // The fastest axis comes first.
    let order = get("order").map(str::to_lowercase);
    let order = order.filter(|it| it.len() == 3 && "czt".chars().all(|letter| it.contains(letter)));
    let axis = |letter| match letter {
        'c' => (letter, channels),
        'z' => (letter, slices),
        _ => (letter, frames),
    };
    let axes = order.as_deref().unwrap_or("czt").chars().rev().map(axis);
    let mut stack = Arrangement::new(axes.filter(|axis| axis.1 > 1).collect());
    if stack.outer.is_empty() {
        stack.outer.push((UNNAMED, images.max(pages as u64)));
    }
    stack.may_be_contiguous = true;

    let unit = |key| nanometres(&get(key).or(get("unit"))?.replace("\\u00B5", "µ"));
    let spacing = get("spacing").and_then(|it| it.parse().ok()).map_or(1.0, f64::abs);
    let [height, width] = resolution.map(|pixels| pixels.unwrap_or(1.0).recip());
    // ImageJ makes centimetres of any picture's resolution for printing.
    let own = unit("unit").filter(|&own| stack.count() > 1 || own < 1e7);
    let scaled = |key, side: f64| Some(side * unit(key).or(own)?);
    let size = || Some([scaled("zunit", spacing)?, scaled("yunit", height)?, width * own?]);
    stack.voxel = size().zip(own);
    Some(stack)
}
