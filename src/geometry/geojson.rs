//! Polygons as RFC 7946 wants them.

use super::{Crs, Grid, Ring, signed_area};
use crate::error::Result;

/// The grid of a file's geometry: degrees, or the frame's own plane if that is not on Earth.
pub(crate) fn degrees(frame: &Grid) -> Result<Grid> {
    Ok(Grid::of_crs(match &frame.crs {
        Some(crs) if crs.is_on_earth() => Some(Crs::lon_lat()?),
        other => other.clone(),
    }))
}

/// Rounds and closes the rings, and makes outlines anticlockwise and holes clockwise.
pub(crate) fn finished(polygons: Vec<Vec<Ring>>) -> Vec<Vec<Ring>> {
    let finish = |(number, mut ring): (usize, Ring)| {
        ring.as_flattened_mut().iter_mut().for_each(|at| *at = (*at * 1e9).round() / 1e9);
        let area = signed_area(&ring);
        if (area > 0.0) != (number == 0) {
            ring.reverse();
        }
        ring.push(ring[0]);
        // Rounding can leave nothing of what reached just beyond 180°.
        (area != 0.0).then_some(ring)
    };
    polygons
        .into_iter()
        .map(|rings| {
            rings.into_iter().filter(|it| !it.is_empty()).enumerate().filter_map(finish).collect()
        })
        .filter(|rings: &Vec<Ring>| !rings.is_empty())
        .collect()
}
