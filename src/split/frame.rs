//! The plane in which a split is laid out.

use crate::dataset::{Dataset, Pixels, Scene, own_name};
use crate::error::{Result, error};
use crate::geometry::{Bounds, Crs, Grid, Point, Projection, Z};
use crate::runtime::Digest;

use super::ground_area::{is_large, is_uneven};

/// The lengths on the ground that a plane must be fit for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Needs {
    pub cell_size: bool,
    pub buffer: bool,
}

/// A CRS, and where it repeats, the x at which its one turn starts.
pub(crate) struct Frame {
    pub plane: Grid,
    pub west: Option<f64>,
}

impl Frame {
    /// The data's own CRS if it has just one that is projected and fit, else one of equal area.
    /// Each scene comes with the number that it stands for.
    pub(crate) fn of(counted: &[(&Scene, usize)], needs: Needs) -> Result<Self> {
        let scenes = &Vec::from_iter(counted.iter().map(|(scene, _)| *scene));
        let own = &scenes[0].grid.crs;
        let is_projected = own.as_ref().is_none_or(|crs| crs.full_turn().is_none());
        if is_projected
            && scenes.iter().all(|scene| scene.grid.crs == *own)
            && is_fit(scenes, needs)?
        {
            let plane = Grid::of_crs(own.clone());
            let each = scenes.iter().map(|it| Bounds::of_window(&it.hull).mapped(&it.grid.affine));
            let middle = each.reduce(|a, b| a.hull(&b)).map_or(0.0, |all| all.centre()[0]);
            return Ok(Self { west: plane.wrap().map(|wrap| middle - wrap.period / 2.0), plane });
        }
        let lon_lat = Grid::of_crs(Some(Crs::lon_lat()?));
        let mut corners = Vec::new();
        let mut inside = Vec::new();
        for &(scene, count) in counted {
            let bounds = Bounds::of_window(&scene.hull);
            let mut own: Vec<Point> =
                bounds.corners().into_iter().chain([bounds.centre()]).collect();
            own.extend(bounds.lattice(8).filter(|_| is_large(scene)));
            Projection::new(&scene.grid, &lon_lat).apply(&mut own)?;
            let weighted = |point: Point| point[0].is_finite().then_some((point, count as f64));
            inside.extend(own.split_off(5).into_iter().filter_map(weighted));
            corners.extend(own.into_iter().filter_map(weighted));
        }
        let on_sphere = |point: &Point| {
            let [lon, lat] = point.map(f64::to_radians);
            [lat.cos() * lon.cos(), lat.cos() * lon.sin(), lat.sin()]
        };
        let [x, y, z] = if corners.is_empty() { &inside } else { &corners }
            .iter()
            .map(|(point, weight)| on_sphere(point).map(|term| term * weight))
            .fold([0.0; 3], |sum, point| [0, 1, 2].map(|axis| sum[axis] + point[axis]));
        // Rounded, so that the frame does not depend on the last digits of any library.
        let middle = [y.atan2(x), z.atan2(x.hypot(y))]
            .map(|angle| (angle.to_degrees() * 100.0).round() / 100.0 + 0.0);
        let is_near = |(point, _): &(Point, f64)| {
            on_sphere(point).iter().zip(on_sphere(&middle)).map(|(a, b)| a * b).sum::<f64>() > 0.5
        };
        match corners.iter().chain(&inside).all(is_near) {
            true => Self::equal_area(&format!("laea +lat_0={} +lon_0={}", middle[1], middle[0])),
            false => Self::world(counted),
        }
    }

    /// A map of the whole Earth whose edge crosses as few scenes as can be.
    pub(crate) fn world(counted: &[(&Scene, usize)]) -> Result<Self> {
        let lon_lat = Grid::of_crs(Some(Crs::lon_lat()?));
        let mut spans = Vec::new();
        for &(scene, count) in counted {
            let projection = Projection::new(&scene.grid, &lon_lat);
            spans.extend(projection.bounds(&Bounds::of_window(&scene.hull))?.zip(Some(count)));
        }
        let crosses = |cut: f64, span: &Bounds| {
            (1e-6..span.size()[0] - 1e-6).contains(&(cut - span.min[0]).rem_euclid(360.0))
        };
        let meridians = (0..=180).flat_map(|degrees| [degrees, -degrees]);
        let meridian = meridians.min_by_key(|&meridian| {
            let crossed = spans.iter().filter(|(span, _)| crosses(f64::from(meridian + 180), span));
            crossed.map(|(_, count)| count).sum::<usize>()
        });
        Self::equal_area(&format!("cea +lat_ts=30 +lon_0={}", meridian.unwrap_or(0)))
    }

    fn equal_area(projection: &str) -> Result<Self> {
        let crs = format!("+proj={projection} +datum=WGS84 +units=m").parse()?;
        let plane = Grid::of_crs(Some(crs));
        Ok(Self { west: plane.wrap().map(|wrap| -wrap.period / 2.0), plane })
    }

    /// The bounds of the data, and its depths.
    pub(crate) fn extent(&self, dataset: &Dataset) -> Result<(Bounds, [f64; 2])> {
        let mut bounds = None::<Bounds>;
        let mut depths = [f64::MAX, f64::MIN];
        let last = dataset.last_repeats(Pixels::Usable)?.into_iter().enumerate();
        let distinct =
            last.filter(|(number, last)| number == last).map(|it| &dataset.placements()[it.0]);
        for placement in distinct.filter(|placement| dataset.includes(placement)) {
            let grid = dataset.grid(placement);
            let ground = match dataset.is_limited() {
                true => dataset.usable(placement, &placement.ground)?.hull(),
                false => placement.ground,
            };
            if !ground.is_empty() {
                let own = self.bounds(grid, &Bounds::of_window(&ground))?;
                bounds = bounds.into_iter().chain(own).reduce(|a, b| a.hull(&b));
                let ends = [ground.start[Z], ground.end[Z]].map(|z| grid.depth.apply(z as f64));
                depths = [depths[0].min(ends[0]).min(ends[1]), depths[1].max(ends[0]).max(ends[1])];
            }
        }
        let bounds = bounds.ok_or_else(|| {
            error!(Data, "{} has no ground to split; check its CRS and its region", dataset.title())
        })?;
        Ok((bounds, depths))
    }

    fn bounds(&self, grid: &Grid, bounds: &Bounds) -> Result<Option<Bounds>> {
        let projection = Projection::new(grid, &self.plane);
        let world = self.plane.wrap().zip(self.west).map(|(wrap, west)| wrap.world(west));
        let Some(world) = world.filter(|_| !projection.is_affine()) else {
            return projection.bounds(bounds);
        };
        if let Some(image) = projection.smooth_bounds(bounds)?.filter(|it| world.contains(it)) {
            return Ok(Some(image));
        }
        // Points on the edge of the map could land on either side of it.
        let mut points: Vec<Point> = bounds.grown_by([-0.25, 0.0]).lattice(64).collect();
        projection.near(world.centre()).apply(&mut points)?;
        Ok(Bounds::around(points).map(|image| {
            let pixel = grid.affine.steps()[0] * grid.unit();
            let is_round = image.size()[0] > 0.9 * world.size()[0];
            let across = if is_round { world.size()[0] } else { pixel };
            image.grown_by([across, pixel]).intersection(&world)
        }))
    }
}

/// Whether lengths on the ground can be laid out in the CRS that the scenes share.
fn is_fit(scenes: &[&Scene], needs: Needs) -> Result<bool> {
    if needs.cell_size && is_uneven(scenes.iter().copied())? {
        return Ok(false);
    }
    // A buffer cannot be drawn across the edge of an oval map.
    let is_oval = scenes[0].grid.crs.as_ref().is_some_and(Crs::is_oval);
    for scene in scenes.iter().filter(|_| needs.buffer && is_oval) {
        let bounds = Bounds::of_window(&scene.hull);
        let around = Vec::from_iter(bounds.grown(bounds.longest_side() / 16.0).lattice(8));
        if scene.grid.scales(&around)?.iter().any(Option::is_none) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Tells one arrangement of files that have spaces of their own from another.
pub(crate) fn layout(dataset: &Dataset) -> String {
    let mut digest = Digest::new();
    for asset in dataset.primary().assets() {
        digest.add(own_name(asset.address())).add(format_args!(
            "{:?} {:?}",
            asset.main().shape,
            asset.grid().affine.0
        ));
    }
    digest.finish()
}
