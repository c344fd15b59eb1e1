//! Points in a plane, and the edges between them.

/// Positions closer than this many pixels are the same; files carry that much rounding.
pub(crate) const PIXEL_TOLERANCE: f64 = 1e-3;
/// How closely, in pixels, an outline follows its true curve in another CRS.
pub(crate) const CURVE_TOLERANCE: f64 = 0.02;

/// x, then y: easting and northing, longitude and latitude, or column and row.
pub(crate) type Point = [f64; 2];

/// A closed line. The last point joins the first.
pub(crate) type Ring = Vec<Point>;

/// The point `share` of the way from `a` to `b`.
pub(crate) fn between(a: Point, b: Point, share: f64) -> Point {
    [a[0] + (b[0] - a[0]) * share, a[1] + (b[1] - a[1]) * share]
}

pub(crate) fn distance(a: Point, b: Point) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

/// The edges of a ring, the closing one included.
pub(crate) fn edges(ring: &[Point]) -> impl Iterator<Item = [Point; 2]> {
    ring.iter().zip(ring.iter().cycle().skip(1)).map(|(&a, &b)| [a, b])
}

/// The x at which an edge passes `y`. A vertex at that height counts for one of its edges only.
pub(crate) fn crossing([a, b]: [Point; 2], y: f64) -> Option<f64> {
    ((a[1] > y) != (b[1] > y)).then(|| a[0] + (b[0] - a[0]) * (y - a[1]) / (b[1] - a[1]))
}

/// Whether a point is inside the rings that have these sides, by the even-odd rule.
pub(crate) fn encloses(sides: impl Iterator<Item = [Point; 2]>, [x, y]: Point) -> bool {
    sides.filter(|&side| crossing(side, y).is_some_and(|at| at > x)).count() % 2 == 1
}

/// The area inside a ring, open or closed. It is positive if the ring runs anticlockwise.
pub(crate) fn signed_area(ring: &[Point]) -> f64 {
    let Some(&[x, y]) = ring.first() else { return 0.0 };
    let turn = |(a, b): (&Point, &Point)| (a[0] - x) * (b[1] - y) - (b[0] - x) * (a[1] - y);
    ring.iter().zip(&ring[1..]).map(turn).sum::<f64>() / 2.0
}

/// A ring with enough points to keep its course in another CRS. A unit of it has `metres`.
/// Neighbours get the same points along an edge that they share.
pub(crate) fn divided(ring: &[Point], metres: f64) -> Ring {
    /// An edge of this many metres bends by about 5 mm.
    const LONGEST: f64 = 500.0;
    /// Enough for an edge that goes round the Earth.
    const MAX_PIECES: f64 = 1e5;
    let mut points = Ring::with_capacity(ring.len());
    for [a, b] in edges(ring) {
        let pieces = (distance(a, b) * metres / LONGEST).ceil().min(MAX_PIECES) as usize;
        points.push(a);
        points.extend((1..pieces).map(|piece| match a < b {
            true => between(a, b, piece as f64 / pieces as f64),
            false => between(b, a, (pieces - piece) as f64 / pieces as f64),
        }));
    }
    points
}
