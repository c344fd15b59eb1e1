//! The ground that a part has around some objects.

use std::collections::BTreeMap;

use crate::dataset::{Dataset, Placement};
use crate::error::Result;
use crate::evaluate::units::Units;
use crate::geometry::{Bounds, Index, PIXEL_TOLERANCE, Region, Window};

/// Objects are handled together if their centres lie in one square with this side.
const TILE: f64 = 512.0;

/// A part's pixels in a window of one scene.
pub(super) struct Ground<'a> {
    pub all: Region,
    /// The same, by the cell and the placement that have them.
    cells: Vec<(Index, &'a Placement, Region)>,
}

impl<'a> Ground<'a> {
    /// The ground of the placements that show the same objects as `first`, in its scene.
    pub(super) fn new(
        dataset: &'a Dataset,
        units: &Units,
        placements: &[&'a Placement],
        within: &Window,
    ) -> Result<Self> {
        let first = placements[0];
        let near = match placements.len() {
            1 => vec![first],
            _ => dataset.placements_near(dataset.grid(first), within)?.map(|it| it.1).collect(),
        };
        let mut cells = Vec::new();
        for placement in near {
            if placement.scene != first.scene
                || dataset.showing(placement) != dataset.showing(first)
            {
                continue;
            }
            let usable = dataset.usable(placement, within)?;
            if !usable.is_empty() {
                let divided = units.divide(dataset, placement, &usable)?.into_iter();
                cells.extend(divided.map(|(cell, pixels)| (cell, placement, pixels)));
            }
        }
        Ok(Self { all: Region::union_of(cells.iter().map(|it| it.2.clone())), cells })
    }

    /// The cell and the placement that hold an object's centre, if the part has it.
    pub(super) fn owner(&self, bounds: &Bounds) -> Option<(Index, &'a Placement)> {
        let centre = centre(bounds).start;
        self.cells.iter().find(|it| it.2.has(centre)).map(|it| (it.0, it.1))
    }

    /// The bounds of what the part has of a box.
    pub(super) fn cut(&self, bounds: &Bounds) -> Bounds {
        bounds.intersection(&Bounds::of_window(&self.all.clipped(&pixels(bounds)).hull()))
    }
}

/// The pixels that a box meets by more than rounding, and the one at its centre.
pub(super) fn pixels(bounds: &Bounds) -> Window {
    let centre = centre(bounds);
    let inner = bounds.grown(-PIXEL_TOLERANCE).hull(&Bounds::of_window(&centre));
    inner.to_window(&centre)
}

/// The pixel at a box's centre. Rounding does not move it from one that begins exactly there.
pub(super) fn centre(bounds: &Bounds) -> Window {
    let [x, y] = bounds.centre().map(|at| (at + PIXEL_TOLERANCE).floor() as i64);
    Window::new([0, y, x], [1; 3])
}

/// The numbers of some boxes, in groups that lie close together, each with the pixels around it.
pub(super) fn tiles(boxes: impl Iterator<Item = Bounds>) -> Vec<(Window, Vec<usize>)> {
    let mut tiles = BTreeMap::new();
    for (number, bounds) in boxes.enumerate() {
        let key = bounds.centre().map(|at| (at / TILE).floor() as i64);
        let (window, all) = tiles.entry(key).or_insert((pixels(&bounds), Vec::new()));
        *window = window.hull(&pixels(&bounds));
        all.push(number);
    }
    tiles.into_values().collect()
}
