//! Where windows and parts lie, from their georeferencing alone.

use std::collections::{BTreeMap, BTreeSet};

use gdal::spatial_ref::{AxisMappingStrategy, CoordTransform, SpatialRef};
use geo::{BoundingRect, Distance, Euclidean, Polygon};
use quadrat::{Dataset, GridSampler, RandomSampler, Split};
use serde_json::{Value, json};

use super::{Patch, Raster, metas};

pub fn features(split: &Split) -> Vec<Value> {
    let file: Value = serde_json::from_str(&split.to_geojson().unwrap()).unwrap();
    file["features"].as_array().unwrap().clone()
}

/// The part of each cell, by column and row.
pub fn cells(split: &Split) -> BTreeMap<[i64; 2], String> {
    let cell = |feature: &Value| {
        let own = &feature["properties"];
        let place = ["column", "row"].map(|key| own[key].as_i64().unwrap());
        (place, own["part"].as_str().unwrap().to_owned())
    };
    features(split).iter().map(cell).collect()
}

/// The pixels of the patches that lie in a part's cells, which start at the top left corner.
pub fn ground_of(split: &Split, part: &str, patches: &[Patch]) -> BTreeSet<[i64; 2]> {
    let (cells, mut ground) = (cells(split), Patch::union(patches));
    let side = (split.summary().cell_size.unwrap() / Raster::PIXEL).round() as i64;
    let corner = [0, 1].map(|axis| ground.iter().map(|at| at[axis]).min().unwrap());
    ground.retain(|at| cells[&[0, 1].map(|axis| (at[axis] - corner[axis]) / side)] == part);
    ground
}

/// GeoJSON of rectangles on the usual lattice, each with a name in the column `field`.
pub fn polygons(field: &str, rectangles: &[(&str, Patch)]) -> String {
    let feature = |(name, Patch { x, y, width, height }): &(&str, Patch)| {
        let ring = [[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]].map(|[right, down]| {
            let [x, y] = [x + right * width, y + down * height].map(|at| at as f64 * Raster::PIXEL);
            [Raster::CORNER[0] + x, Raster::CORNER[1] - y]
        });
        let geometry = json!({ "type": "Polygon", "coordinates": [ring] });
        json!({ "type": "Feature", "properties": { field: name }, "geometry": geometry })
    };
    let crs = json!({ "type": "name", "properties": { "name": format!("EPSG:{}", Raster::EPSG) } });
    let features: Vec<Value> = rectangles.iter().map(feature).collect();
    json!({ "type": "FeatureCollection", "crs": crs, "features": features }).to_string()
}

pub(super) fn crs(definition: &str) -> SpatialRef {
    let mut crs = SpatialRef::from_definition(definition).unwrap();
    crs.set_axis_mapping_strategy(AxisMappingStrategy::TraditionalGisOrder);
    crs
}

/// Random windows and those of a grid, which hug the borders, in the CRS `epsg`. Each is a
/// thousandth of a pixel too small, so that neighbours do not touch.
pub fn outlines(part: &Dataset, size: usize, epsg: u32) -> Vec<Polygon> {
    let mut windows = metas(&RandomSampler::new(size).count(120).build(part).unwrap());
    windows.extend(metas(&GridSampler::new(size).pad(false).build(part).unwrap()));
    let (mut transforms, mut outlines) = (BTreeMap::new(), Vec::new());
    for meta in windows {
        let ([a, b, c, d, e, f], near, far) = (meta.transform, 1e-3, size as f64 - 1e-3);
        let corners = [[near, near], [far, near], [far, far], [near, far]];
        let mut xs = corners.map(|[x, y]| a * x + b * y + c);
        let mut ys = corners.map(|[x, y]| d * x + e * y + f);
        let transform = transforms.entry(meta.crs.unwrap()).or_insert_with_key(|own| {
            CoordTransform::new(&crs(own), &crs(&format!("EPSG:{epsg}"))).unwrap()
        });
        transform.transform_coords(&mut xs, &mut ys, &mut []).unwrap();
        outlines.push(Polygon::new(xs.into_iter().zip(ys).collect(), Vec::new()));
    }
    outlines
}

/// No window of one part meets one of another, or comes nearer to it than `buffer` metres.
#[track_caller]
pub fn assert_apart(split: &Split, size: usize, buffer: f64, epsg: u32) {
    let boxed = |outline: Polygon| (outline.bounding_rect().unwrap(), outline);
    let of_part = |name| outlines(&split.part(name).unwrap(), size, epsg).into_iter().map(boxed);
    let parts: Vec<Vec<_>> = split.names().map(|name| of_part(name).collect()).collect();
    for (place, ours) in parts.iter().enumerate() {
        for (around, window) in ours {
            for (other_around, other) in parts[..place].iter().flatten() {
                let [a, b] = [around.min() - other_around.max(), other_around.min() - around.max()];
                if a.x.max(a.y).max(b.x).max(b.y) <= buffer {
                    let gap = Euclidean.distance(window, other);
                    // A metre of UTM is within a thousandth of one on the ground.
                    assert!(gap > buffer * 0.999, "{gap} between {window:?} and {other:?}");
                }
            }
        }
    }
}
