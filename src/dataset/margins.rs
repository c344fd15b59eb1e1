//! How far beyond a window resampling draws on source pixels.

use super::{Asset, Dataset, Site, Source, Stamps};
use crate::error::Result;
use crate::geometry::{Affine, Bounds, Point, Projection, Window};

/// A file's pixels count as having one size if none is larger than the middle one by this factor.
const UNEVEN: f64 = 1.1;

impl Dataset {
    /// How many pixels beyond a window in `within` resampling draws on: along z, and across.
    pub(super) fn margins(
        &self,
        site: &Site,
        stamps: &Stamps,
        within: &Window,
    ) -> Result<[f64; 2]> {
        let grid = &self.scene(site).grid;
        let mut margins = [0.0f64; 2];
        let layers = self.core.layers.iter().enumerate();
        for (number, layer) in layers.filter(|(_, layer)| !layer.assets().is_empty()) {
            let assets = self.visible(number, site, within, stamps.is_solo)?;
            for source in assets.into_iter().flat_map(Asset::all_sources) {
                if grid.offset_of(&source.grid, &Window::of_shape(source.shape)).is_some() {
                    continue;
                }
                let depth = (source.grid.depth.step / grid.depth.step).abs();
                let sides = [depth, self.source_pixel(site, source)?];
                // Half a pixel more keeps the whole of the farthest one inside.
                let reach = layer.resampling.radius() + 0.5;
                margins = [0, 1].map(|axis| margins[axis].max(reach * sides[axis].max(1.0)));
            }
        }
        Ok([if self.core.is_volume { margins[0] } else { 0.0 }, margins[1]])
    }

    /// The most pixels of a site's grid that one pixel of a file spans, where the two meet.
    fn source_pixel(&self, site: &Site, source: &Source) -> Result<f64> {
        let own = Bounds::of_window(&site.window);
        let theirs = Bounds::of_window(&Window::of_shape(source.shape));
        let inwards = Projection::new(&self.scene(site).grid, &source.grid).near(theirs.centre());
        let spread =
            |bounds: &Bounds| bounds.grown_by(bounds.size().map(|side| -side / 6.0)).lattice(2);
        let mut places = vec![own.centre()];
        if !inwards.is_affine() {
            // Points of the file, for one that is so small that those of the site miss it.
            let mut back: Vec<Point> = spread(&theirs).collect();
            inwards.reversed().near(own.centre()).apply(&mut back)?;
            places.extend(spread(&own).chain(back.into_iter().filter(|at| own.holds(*at))));
        }
        let steps = |&[x, y]: &Point| [[x, y], [x + 0.125, y], [x, y + 0.125]];
        let mut points: Vec<Point> = places.iter().flat_map(steps).collect();
        inwards.apply(&mut points)?;
        let side = |&[[x, y], right, down]: &[Point; 3]| {
            let [a, b, d, e] = [right[0] - x, down[0] - x, right[1] - y, down[1] - y];
            let pixel = Bounds { min: [0.0; 2], max: [0.125; 2] };
            pixel.unmapped(&Affine([a, b, 0.0, d, e, 0.0])).longest_side()
        };
        let points = points.as_chunks().0;
        let on_file = points.iter().filter(|points| theirs.holds(points[0])).map(side);
        let largest = on_file.fold(0.0, f64::max);
        let middle = Some(side(&points[0])).filter(|side| side.is_normal()).unwrap_or(1.0);
        let is_even = largest == 0.0 || (largest / middle).max(middle / largest) <= UNEVEN;
        Ok(if is_even { middle } else { largest })
    }
}
