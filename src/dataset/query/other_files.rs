//! Keeps the windows of a split by file away from the files of other parts.

use super::SampleWindows;
use crate::dataset::index::{Dataset, FileLimit, Membership, Placement};
use crate::error::Result;
use crate::geometry::{
    Bounds, Grid, Index, PIXEL_TOLERANCE, Region, Window, X, Y, Z, Zone, aligned_copies, reach,
};
use crate::runtime::lock;

/// A buffer is one number of pixels all over a file if it is at most this factor more than the
/// middle needs.
const UNEVEN: f64 = 1.1;

/// How far a placement's windows stay from another file.
struct Gap {
    /// The pixels that resampling and wider windows draw on.
    margin: [f64; 2],
    /// The buffer in pixels along z, y and x, if it is the same all over the placement.
    pixels: Option<[f64; 3]>,
}

impl FileLimit {
    /// The pixels of `within` that are far enough from all other files.
    pub(super) fn allowed(
        &self,
        dataset: &Dataset,
        windows: &SampleWindows,
        within: &Window,
        margin: [f64; 2],
    ) -> Result<Region> {
        let placement = &windows.placement;
        let grid = dataset.grid(placement);
        let own = dataset.asset(placement);
        let gap = Gap { margin, pixels: self.buffer_in_pixels(dataset, placement)? };
        // A crop's wider windows reach beyond its ground; those of a file stay on it.
        let wider = if own.row.is_some() { windows.hull().start.map(i64::abs) } else { [0; 3] };
        let around = Bounds::of_window(&within.grown(wider)).grown(gap.margin[1] + 1.0);
        let around = around.mapped(&grid.affine);
        let [across, down] = match gap.pixels {
            Some(pixels) => [pixels[X].max(pixels[Y]) * grid.affine.steps().iter().sum::<f64>(); 2],
            None => reach(grid.crs.as_ref(), &around, self.buffer[1])?,
        };
        let around =
            around.grown_by([across.min(grid.wrap().map_or(across, |it| it.period)), down]);
        let plane = Grid::of_crs(grid.crs.clone());

        let has_own_space = grid.crs.is_none() && own.row.is_some();
        let mut barred = Vec::new();
        let mut bar = |theirs: &Grid, taken: &Window| -> Result<()> {
            barred.push(self.near(grid, within, &gap, wider, theirs, taken)?);
            Ok(())
        };
        for set in dataset.repeats_around(&plane, &around)? {
            let Some(other) = self.first_excluded(dataset, set) else { continue };
            let theirs = dataset.asset(other);
            let is_elsewhere = has_own_space && own.address() != theirs.address();
            if !is_elsewhere {
                let taken = if theirs.row.is_some() { &other.ground } else { &other.window };
                bar(dataset.grid(other), taken)?;
            }
        }
        for number in self.footprints.around(&plane, &around, Membership::default())? {
            let file = &self.absent[number as usize];
            if file.space.as_ref().is_none_or(|space| space == own.address()) {
                bar(&file.grid, &file.window)?;
            }
        }
        Ok(Region::from(*within).without(&Region::union_of(barred)))
    }

    /// One of a set of repeats that is not among its files.
    fn first_excluded<'a>(&self, dataset: &'a Dataset, set: &[u32]) -> Option<&'a Placement> {
        let placement = |number: u32| &dataset.placements()[number as usize];
        let find = || set.iter().copied().find(|&it| !self.included[placement(it).asset as usize]);
        let found = match set {
            [_] => find(),
            _ => *lock(&self.excluded).entry(set[0]).or_insert_with(find),
        };
        found.map(placement)
    }

    fn buffer_in_pixels(
        &self,
        dataset: &Dataset,
        placement: &Placement,
    ) -> Result<Option<[f64; 3]>> {
        let grid = dataset.grid(placement);
        let depth = if dataset.is_volume() { self.buffer[0] / grid.depth.step.abs() } else { 0.0 };
        let bounds = Bounds::of_window(&placement.window).mapped(&grid.affine);
        let middle = Bounds { min: bounds.centre(), max: bounds.centre() };
        let [across, down] = reach(grid.crs.as_ref(), &bounds, self.buffer[1])?;
        let [least, _] = reach(grid.crs.as_ref(), &middle, self.buffer[1])?;
        let [width, height] = grid.affine.steps();
        let pixels = across / width.min(height);
        Ok((across == down && across <= least * UNEVEN).then_some([depth, pixels, pixels]))
    }

    /// The pixels of `within` that are too near to the pixels `taken` of the grid `theirs`.
    fn near(
        &self,
        grid: &Grid,
        within: &Window,
        gap: &Gap,
        wider: Index,
        theirs: &Grid,
        taken: &Window,
    ) -> Result<Region> {
        let whole = |pixels: f64| (pixels - PIXEL_TOLERANCE).ceil().min(1e12) as i64;
        let [depth_margin, margin] = gap.margin;
        if let Some(pixels) = gap.pixels {
            let margins = [depth_margin, margin, margin];
            let gaps: Index =
                [Z, Y, X].map(|axis| whole(margins[axis] + pixels[axis]) + wider[axis]);
            if let Some(copies) = aligned_copies(theirs, taken, grid, &within.grown(gaps)) {
                let grown = copies.iter().map(|(_, copy)| copy.grown(gaps).intersection(within));
                return Ok(Region::union_of(grown.map(Region::from)));
            }
        }
        let [a, b] = [taken.start[Z], taken.end[Z]]
            .map(|slice| grid.depth.undo(theirs.depth.apply(slice as f64)));
        let depth = depth_margin + gap.pixels.map_or(self.buffer[0], |it| it[Z]) + wider[Z] as f64;
        let mut within = *within;
        within.start[Z] = within.start[Z].max(-whole(depth - a.min(b)));
        within.end[Z] = within.end[Z].min(whole(a.max(b) + depth));
        let ring = Bounds::of_window(taken).corners().map(|corner| theirs.affine.apply(corner));
        let zone = Zone::with_buffer(theirs.crs.clone(), vec![ring.to_vec()], self.buffer[1])?;
        zone.touched(grid, &within, margin + wider[X].max(wider[Y]) as f64)
    }
}
