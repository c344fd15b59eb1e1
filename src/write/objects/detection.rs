//! What one window shows of one object, in the pixels of a scene.

use crate::dataset::Scene;
use crate::error::Result;
use crate::geometry::{Affine, Bounds, Point, Projection, Region, Window, X, Y};

#[derive(Clone)]
pub(super) struct Detection {
    pub scene: usize,
    pub class: i64,
    pub score: f64,
    /// Its box, or the bounds of its mask.
    pub bounds: Bounds,
    pub mask: Option<Region>,
    /// The ground that its window shows around it.
    pub sight: Bounds,
}

/// The pixels of a raster that some bounds meet.
pub(super) fn pixels(bounds: Bounds) -> Window {
    bounds.to_window(&Window::of_shape([1; 3]))
}

impl Detection {
    /// The same on the grid of another scene, to which `affine` leads.
    pub(super) fn moved(&self, affine: &Affine) -> Self {
        // A turned box has wider bounds, which would seem to disagree. So it is kept upright.
        let [a, b, _, d, e, _] = affine.0;
        let [along_x, along_y] = affine.steps();
        let linear = Affine(match a.abs() >= d.abs() {
            true => [along_x.copysign(a), 0.0, 0.0, 0.0, along_y.copysign(e), 0.0],
            false => [0.0, along_y.copysign(b), 0.0, along_x.copysign(d), 0.0, 0.0],
        });
        let centre = self.bounds.centre();
        let upright = Affine::translation(affine.apply(centre))
            .after(&linear)
            .after(&Affine::translation(centre.map(|at| -at)));
        Self {
            bounds: self.bounds.mapped(&upright),
            sight: self.sight.mapped(&upright),
            mask: self.mask.as_ref().map(|mask| resampled(mask, affine)),
            ..*self
        }
    }
}

/// The pixels of another grid whose centres lie in a mask.
fn resampled(mask: &Region, affine: &Affine) -> Region {
    let within = pixels(Bounds::of_window(&mask.hull()).mapped(affine));
    let is_inside = |&(row, column): &(i64, i64)| {
        let [x, y] = affine.undo([column as f64 + 0.5, row as f64 + 0.5]);
        mask.has([0, y.floor() as i64, x.floor() as i64])
    };
    let all = within.range(Y).flat_map(|row| within.range(X).map(move |at| (row, at)));
    let spans = all.filter(is_inside).map(|(row, column)| (row..row + 1, column..column + 1));
    Region::from_spans(&within, spans)
}

/// What takes the pixels of one scene near `at` to those of another, if they have a place there.
pub(super) fn affine_between(from: &Scene, to: &Scene, at: Point) -> Result<Option<Affine>> {
    const STEP: f64 = 16.0;
    let mut points = [at, [at[0] + STEP, at[1]], [at[0], at[1] + STEP]];
    let middle = Bounds::of_window(&to.hull).centre();
    Projection::new(&from.grid, &to.grid).near(middle).apply_together(&mut points)?;
    let [[x, y], right, below] = points;
    let [a, b, d, e] = [right[0] - x, below[0] - x, right[1] - y, below[1] - y].map(|it| it / STEP);
    let affine = Affine([a, b, x, d, e, y]).after(&Affine::translation(at.map(|at| -at)));
    Ok((affine.0.iter().all(|it| it.is_finite()) && affine.is_invertible()).then_some(affine))
}
