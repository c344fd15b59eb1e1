//! Colours that stay apart for colour-blind readers.
#![cfg_attr(not(feature = "pictures"), allow(dead_code))]

pub(crate) type Rgb = [u8; 3];

pub(crate) const WHITE: Rgb = [255; 3];
pub(crate) const INK: Rgb = [0x1f, 0x26, 0x2e];
pub(crate) const GREY: Rgb = [0x66, 0x6e, 0x78];
pub(crate) const PALE: Rgb = [0xd9, 0xdc, 0xe0];
/// Kept for what is wrong; no category comes near it.
pub(crate) const RED: Rgb = [0xe0, 0x00, 0x1b];

/// Okabe and Ito's colours without their red, then three of Paul Tol's.
const DISTINCT: [Rgb; 9] = [
    [0x00, 0x72, 0xb2],
    [0xe6, 0x9f, 0x00],
    [0x00, 0x9e, 0x73],
    [0xcc, 0x79, 0xa7],
    [0x56, 0xb4, 0xe9],
    [0xf0, 0xe4, 0x42],
    [0x33, 0x22, 0x88],
    [0x99, 0x99, 0x33],
    [0x88, 0x22, 0x55],
];

/// From light to dark in even steps, for quantities.
pub(crate) const RAMP: [Rgb; 5] = [
    [0xf3, 0xe3, 0x8a],
    [0x9c, 0xcf, 0x8f],
    [0x45, 0xa3, 0x9c],
    [0x2b, 0x6a, 0x96],
    [0x2a, 0x2f, 0x6b],
];

/// The colour of the `n`th category. Past the first few, they return lighter or darker.
pub(crate) fn category(n: usize) -> Rgb {
    let round = n / DISTINCT.len();
    let colour = DISTINCT[n % DISTINCT.len()];
    // Steps of the golden ratio keep every round away from those before it.
    let share = (round.div_ceil(2) as f64 * 0.618_034).fract() as f32;
    if round % 2 == 1 { mix(colour, WHITE, share * 0.85) } else { mix(colour, INK, share * 0.7) }
}

/// The colour `share` of the way from `a` to `b`.
pub(crate) fn mix(a: Rgb, b: Rgb, share: f32) -> Rgb {
    std::array::from_fn(|i| (f32::from(a[i]) * (1.0 - share) + f32::from(b[i]) * share + 0.5) as u8)
}
