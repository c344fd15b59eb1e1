//! Unions and differences of polygons, each given as its outer ring and its holes.

use geo::orient::{Direction, Orient};
use geo::{Area, BooleanOps, LineString, MultiPolygon, Polygon, unary_union};

use super::Ring;

fn union(polygons: Vec<Vec<Ring>>) -> MultiPolygon {
    let polygon = |rings: Vec<Ring>| {
        let mut rings = rings.into_iter().map(LineString::from);
        Some(Polygon::new(rings.next()?, rings.collect()).orient(Direction::Default))
    };
    unary_union(&polygons.into_iter().filter_map(polygon).collect::<Vec<_>>())
}

fn rings_of(polygon: &Polygon) -> Vec<Ring> {
    let rings = [polygon.exterior()].into_iter().chain(polygon.interiors());
    rings.map(|ring| ring.coords().skip(1).map(|at| [at.x, at.y]).collect()).collect()
}

fn rings(polygons: &MultiPolygon) -> Vec<Ring> {
    polygons.iter().flat_map(rings_of).collect()
}

/// The separate pieces of what some polygons cover.
pub(crate) fn polygons(polygons: Vec<Vec<Ring>>) -> Vec<Vec<Ring>> {
    union(polygons).iter().map(rings_of).collect()
}

/// The outline of polygons that may overlap.
pub(crate) fn merged(polygons: Vec<Vec<Ring>>) -> Vec<Ring> {
    rings(&union(polygons))
}

/// The outline of what `polygons` cover and `others` do not.
pub(crate) fn without(polygons: Vec<Vec<Ring>>, others: Vec<Vec<Ring>>) -> Vec<Ring> {
    rings(&union(polygons).difference(&union(others)))
}

pub(crate) fn shared_area(polygons: Vec<Vec<Ring>>, others: Vec<Vec<Ring>>) -> f64 {
    union(polygons).intersection(&union(others)).unsigned_area()
}
