//! One polygon on its way into a file.

use std::io::{self, Write};

use crate::geometry::{Bounds, Point, signed_area};

/// Closed rings, the first anticlockwise and its holes clockwise.
#[derive(Default)]
pub(super) struct Polygon {
    pub points: Vec<Point>,
    /// Where each ring ends among the points.
    pub ends: Vec<u32>,
}

impl Polygon {
    pub(super) fn clear(&mut self) {
        self.points.clear();
        self.ends.clear();
    }

    /// Adds a ring, open or closed, in either direction. `false` if it is no ring.
    pub(super) fn push(&mut self, ring: impl IntoIterator<Item = Point>) -> bool {
        let start = self.points.len();
        self.points.extend(ring);
        let Some(&first) = self.points.get(start) else { return false };
        if self.points.last() != Some(&first) {
            self.points.push(first);
        }
        let ring = &mut self.points[start..];
        let area = signed_area(ring);
        if (area > 0.0) != self.ends.is_empty() {
            ring.reverse();
        }
        let is_ring = ring.len() >= 4 && area.is_finite();
        u32::try_from(self.points.len()).map(|end| self.ends.push(end)).is_ok() && is_ring
    }

    pub(super) fn rings(&self) -> impl Iterator<Item = &[Point]> {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        starts.zip(&self.ends).map(|(start, &end)| &self.points[start as usize..end as usize])
    }

    pub(super) fn bounds(&self) -> Bounds {
        let mut bounds = Bounds { min: self.points[0], max: self.points[0] };
        for point in &self.points[..self.ends[0] as usize] {
            for (axis, &at) in point.iter().enumerate() {
                bounds.min[axis] = if at < bounds.min[axis] { at } else { bounds.min[axis] };
                bounds.max[axis] = if at > bounds.max[axis] { at } else { bounds.max[axis] };
            }
        }
        bounds
    }

    pub(super) fn wkb_len(&self) -> usize {
        9 + 4 * self.ends.len() + size_of_val(&self.points[..])
    }

    /// Writes it as well-known binary, in this machine's byte order.
    pub(super) fn write_wkb(&self, out: &mut impl Write) -> io::Result<()> {
        const POLYGON: u32 = 3;
        out.write_all(&[u8::from(cfg!(target_endian = "little"))])?;
        out.write_all(bytemuck::bytes_of(&[POLYGON, self.ends.len() as u32]))?;
        self.rings().try_for_each(|ring| {
            out.write_all(&(ring.len() as u32).to_ne_bytes())?;
            out.write_all(bytemuck::cast_slice(ring))
        })
    }
}
