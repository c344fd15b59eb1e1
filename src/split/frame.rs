//! The plane in which a split is laid out, and lengths in it.

use crate::dataset::{Dataset, Scene, own_name};
use crate::error::{Result, bail, error};
use crate::geometry::{Bounds, Crs, Grid, Length, Point, Projection, Z};
use crate::runtime::Digest;

/// The data's own CRS if it has just one that is projected, else one of equal area around it.
pub(super) fn plane(dataset: &Dataset) -> Result<Grid> {
    plane_of(&Vec::from_iter(&dataset.core.scenes))
}

pub(super) fn plane_of(scenes: &[&Scene]) -> Result<Grid> {
    let own = &scenes[0].grid.crs;
    if own.as_ref().is_none_or(|crs| crs.full_turn().is_none())
        && scenes.iter().all(|scene| scene.grid.crs == *own)
    {
        return Ok(Grid::of_crs(own.clone()));
    }
    let lon_lat = Grid::of_crs(Some(Crs::lon_lat()?));
    let mut points = Vec::new();
    for scene in scenes {
        let bounds = Bounds::of_window(&scene.hull);
        let mut own: Vec<Point> = bounds.corners().into_iter().chain([bounds.centre()]).collect();
        Projection::new(&scene.grid, &lon_lat).apply(&mut own)?;
        points.extend(own.into_iter().filter(|point| point[0].is_finite()));
    }
    let on_sphere = |point: &Point| {
        let [lon, lat] = point.map(f64::to_radians);
        [lat.cos() * lon.cos(), lat.cos() * lon.sin(), lat.sin()]
    };
    let [x, y, z] = points
        .iter()
        .map(on_sphere)
        .fold([0.0; 3], |sum, point| [0, 1, 2].map(|axis| sum[axis] + point[axis]));
    // Rounded, so that the frame does not depend on the last digits of any library.
    let middle = [y.atan2(x), z.atan2(x.hypot(y))]
        .map(|angle| (angle.to_degrees() * 100.0).round() / 100.0 + 0.0);
    let is_near = |point: &Point| {
        on_sphere(point).iter().zip(on_sphere(&middle)).map(|(a, b)| a * b).sum::<f64>() > 0.5
    };
    let definition = match points.iter().all(is_near) {
        true => format!("+proj=laea +lat_0={} +lon_0={}", middle[1], middle[0]),
        false => format!("+proj=cea +lat_ts=30 +lon_0={}", facing_the_data(scenes, &lon_lat)?),
    };
    Ok(Grid::of_crs(Some(format!("{definition} +datum=WGS84 +units=m").parse()?)))
}

/// A central meridian whose opposite, where the map is cut, crosses no scene if there is any such.
fn facing_the_data(scenes: &[&Scene], lon_lat: &Grid) -> Result<i32> {
    let mut spans = Vec::new();
    for scene in scenes {
        spans
            .extend(Projection::new(&scene.grid, lon_lat).bounds(&Bounds::of_window(&scene.hull))?);
    }
    let crosses = |cut: f64, span: &Bounds| {
        (1e-6..span.size()[0] - 1e-6).contains(&(cut - span.min[0]).rem_euclid(360.0))
    };
    let meridians = (0..=180).flat_map(|degrees| [degrees, -degrees]);
    Ok(meridians
        .min_by_key(|&meridian| {
            spans.iter().filter(|span| crosses(f64::from(meridian + 180), span)).count()
        })
        .unwrap_or(0))
}

/// Tells one arrangement of files that have spaces of their own from another.
pub(super) fn layout(dataset: &Dataset) -> String {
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

/// The frame's units in a metre.
pub(super) fn units_per_metre(frame: &Grid) -> f64 {
    1.0 / frame.crs.as_ref().and_then(Crs::metres_per_unit).unwrap_or(1.0)
}

/// The longest side of any scene's pixels, in metres or in the plane's units.
pub(super) fn coarsest_pixel(dataset: &Dataset) -> f64 {
    let sides = dataset
        .core
        .scenes
        .iter()
        .flat_map(|scene| scene.grid.pixel_size(Bounds::of_window(&scene.hull).centre()));
    sides.fold(0.0, f64::max)
}

pub(super) fn coarsest_slice(dataset: &Dataset) -> f64 {
    dataset.core.scenes.iter().map(|scene| scene.grid.depth.step.abs()).fold(0.0, f64::max)
}

/// Whether cells are so small that there would be many to a pixel.
pub(super) fn is_finer_than_pixels(dataset: &Dataset, cells: &Grid) -> bool {
    let [width, height] = cells.affine.steps();
    let narrowest = cells.affine.determinant().abs() / width.max(height) / units_per_metre(cells);
    let slice = if dataset.core.is_volume { coarsest_slice(dataset) } else { 1.0 };
    2.0 * narrowest < coarsest_pixel(dataset) || 2.0 * cells.depth.step.abs() < slice
}

/// The depth that has as many slices as a unit of length has pixels. Cells and buffers count
/// voxels on every axis, however flat those are.
pub(super) fn depth_per_length(dataset: &Dataset) -> f64 {
    if dataset.core.is_volume { coarsest_slice(dataset) / coarsest_pixel(dataset) } else { 1.0 }
}

/// A length in metres, or in the plane's units where there is no CRS.
pub(super) fn ground_length(dataset: &Dataset, length: Length, name: &str) -> Result<f64> {
    match length {
        Length::Metres(metres) | Length::Pixels(metres) if !(0.0..1e12).contains(&metres) => {
            bail!(Config, "{name} is {length}; it must be from 0 to 10^12")
        }
        Length::Pixels(pixels) => Ok(pixels * coarsest_pixel(dataset)),
        Length::Metres(metres) if metres == 0.0 || dataset.core.scenes[0].grid.crs.is_some() => {
            Ok(metres)
        }
        Length::Metres(_) => bail!(
            Config,
            "{name} is {length}, but the data has no CRS to measure that in; give it in pixels, \
             like 256px"
        ),
    }
}

/// The bounds of the data in a frame, and its depths.
pub(super) fn extent(dataset: &Dataset, frame: &Grid) -> Result<(Bounds, [f64; 2])> {
    let (mut bounds, mut depths) = (None::<Bounds>, [f64::MAX, f64::MIN]);
    for site in dataset.core.sites.iter().filter(|site| dataset.includes(site)) {
        let grid = &dataset.scene(site).grid;
        let ground = if dataset.is_limited() {
            dataset.usable(site, &site.ground)?.hull()
        } else {
            site.ground
        };
        if !ground.is_empty() {
            bounds = bounds
                .into_iter()
                .chain(Projection::new(grid, frame).bounds(&Bounds::of_window(&ground))?)
                .reduce(|a, b| a.hull(&b));
            let ends = [ground.start[Z], ground.end[Z]].map(|slice| grid.depth.apply(slice as f64));
            depths = [depths[0].min(ends[0]).min(ends[1]), depths[1].max(ends[0]).max(ends[1])];
        }
    }
    Ok((
        bounds.ok_or_else(|| {
            error!(Data, "{} has no ground to split; check its CRS and its region", dataset.title())
        })?,
        depths,
    ))
}

/// The frame's units in a metre on the ground at a point, in the direction that has the most. It is
/// never less than their nominal number.
pub(super) fn stretch(frame: &Grid, at: Point) -> f64 {
    const DIAGONAL: f64 = std::f64::consts::FRAC_1_SQRT_2;
    let steps = frame
        .ground_steps(at, [[1.0, 0.0], [0.0, 1.0], [DIAGONAL, DIAGONAL], [DIAGONAL, -DIAGONAL]]);
    steps.into_iter().flatten().map(f64::recip).fold(units_per_metre(frame), f64::max)
}
