//! The ground that a split by file remembers of each file, for jobs that do not have them all.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::dataset::{AbsentFile, Dataset, Placement};
use crate::error::Result;
use crate::geometry::{Affine, Bounds, Depth, Grid, Index, Projection, Window};

/// Pixels of a grid. Where files have spaces of their own, it lies in the file's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FileGround {
    #[serde(flatten)]
    pub grid: Grid,
    pub start: Index,
    pub end: Index,
    /// Whether it is a whole file as that has it, rather than a crop or the bounds of an outline.
    pub is_whole: bool,
}

fn moved(grid: &Grid, by: [f64; 2]) -> Grid {
    Grid { affine: Affine::translation(by).after(&grid.affine), ..grid.clone() }
}

impl FileGround {
    pub(crate) fn of_placement(dataset: &Dataset, placement: &Placement) -> Self {
        let scene = dataset.scene(placement);
        let asset = dataset.asset(placement);
        let is_whole = dataset.manifest().is_none() || placement.ground == placement.window;
        let (grid, Window { start, end }) =
            if is_whole { (asset.grid(), asset.extent()) } else { (&scene.grid, placement.ground) };
        Self { grid: moved(grid, scene.shift.map(|at| -at)), start, end, is_whole }
    }

    /// Bounds in a plane, at all depths.
    pub(crate) fn of_bounds(plane: &Grid, bounds: &Bounds) -> Self {
        let ([x, y], [width, height]) = (bounds.min, bounds.size());
        let grid = Grid {
            affine: Affine([width, 0.0, x, 0.0, height, y]),
            crs: plane.crs.clone(),
            depth: Depth { origin: -1e12, step: 2e12 },
        };
        Self { grid, start: [0; 3], end: [1; 3], is_whole: false }
    }

    pub(crate) fn window(&self) -> Window {
        Window { start: self.start, end: self.end }
    }

    pub(crate) fn is_sound(&self) -> bool {
        let numbers =
            self.grid.affine.0.into_iter().chain([self.grid.depth.origin, self.grid.depth.step]);
        let indices = self.start.into_iter().chain(self.end).map(|at| at as f64);
        numbers.chain(indices).all(|number| number.abs() < 1e15)
            && self.grid.affine.is_invertible()
            && self.grid.depth.step.is_normal()
            && !self.window().is_empty()
    }

    /// Whether a placement's file can be the one that was here. It may have lost ground since.
    pub(crate) fn fits(&self, dataset: &Dataset, placement: &Placement) -> Result<bool> {
        let asset = dataset.asset(placement);
        let grid = moved(asset.grid(), dataset.scene(placement).shift.map(|at| -at));
        if grid.crs.is_some() != self.grid.crs.is_some() {
            return Ok(false);
        }
        let now = Bounds::of_window(&asset.extent());
        let then = Bounds::of_window(&self.window());
        if grid == self.grid && now == then {
            return Ok(true);
        }
        let outwards = Projection::new(&self.grid, &grid).near(now.centre());
        if !self.is_whole {
            return Ok(now.holds(outwards.point(then.centre())?));
        }
        let mut points = Vec::from_iter(now.grown(-0.5).lattice(4));
        outwards.reversed().near(then.centre()).apply(&mut points)?;
        Ok(Bounds::around(points).is_some_and(|now| then.grown(1.0).contains(&now)))
    }
}

/// The ground of files that are in other parts and that the dataset does not show, or no longer
/// all of. Each comes with its source, and with the placement that has it now.
pub(crate) fn absent<'a>(
    dataset: &Dataset,
    sources: &HashMap<&str, &Placement>,
    others: impl Iterator<Item = (&'a str, &'a FileGround, Option<&'a Placement>)>,
) -> Vec<AbsentFile> {
    let has_crs = dataset.scenes()[0].grid.crs.is_some();
    let place = |(source, ground, placement): (&str, &FileGround, Option<&Placement>)| {
        let is_shown = placement
            .is_some_and(|placement| FileGround::of_placement(dataset, placement) == *ground);
        if is_shown || ground.grid.crs.is_some() != has_crs {
            return None;
        }
        let window = ground.window();
        if !dataset.has_own_spaces() {
            return Some(AbsentFile { grid: ground.grid.clone(), window, space: None });
        }
        let host = sources.get(source)?;
        let grid = moved(&ground.grid, dataset.scene(host).shift);
        Some(AbsentFile { grid, window, space: Some(dataset.asset(host).address().clone()) })
    };
    others.filter_map(place).collect()
}
