//! Objects on a scene's grid, and how much they overlap.

use std::collections::HashMap;

use super::ground::{Ground, pixels};
use crate::error::Result;
use crate::geometry::{Bounds, Grid, Region, Window};
use crate::vector::{Features, Style};

/// A feature, with its box on a scene's grid.
#[derive(Clone, Copy)]
pub(super) struct Object<'a> {
    pub features: &'a Features,
    pub feature: usize,
    pub bounds: Bounds,
}

/// What is compared of an object: the pixels of its outline if it has any, or else its box.
pub(super) struct Shape {
    bounds: Bounds,
    pixels: Region,
}

impl Shape {
    /// The shape of each object. Without a grid to burn them on, they are boxes.
    pub(super) fn of_all(objects: &[Object], grid: Option<&Grid>) -> Result<Vec<Self>> {
        let as_box = |it: &Object| Self { bounds: it.bounds, pixels: Region::default() };
        let mut shapes = Vec::from_iter(objects.iter().map(as_box));
        let window = objects.iter().map(|it| pixels(&it.bounds)).reduce(|a, b| a.hull(&b));
        let Some((grid, window)) = grid.zip(window) else { return Ok(shapes) };
        let mut files = HashMap::<_, (_, HashMap<usize, Vec<usize>>)>::new();
        for (at, object) in objects.iter().enumerate() {
            let key = std::ptr::from_ref(object.features);
            let (_, places) = files.entry(key).or_insert((object.features, HashMap::new()));
            places.entry(object.feature).or_default().push(at);
        }
        for (features, places) in files.into_values() {
            let mut spans = HashMap::<usize, Vec<_>>::new();
            features.burn(grid, &window, &Style::default(), &mut |feature, row, columns| {
                if places.contains_key(&feature) {
                    spans.entry(feature).or_default().push((row..row + 1, columns));
                }
            })?;
            for (feature, spans) in spans {
                let region = Region::from_spans(&Window::of_shape([1; 3]), spans.into_iter());
                places[&feature].iter().for_each(|&at| shapes[at].pixels.clone_from(&region));
            }
        }
        Ok(shapes)
    }

    /// What the part has of it, unless that is all.
    pub(super) fn cut(&self, ground: &Ground) -> Option<Self> {
        let around = pixels(&self.bounds);
        let inside = ground.all.clipped(&around);
        (inside.volume() < around.volume() as u64).then(|| Self {
            bounds: ground.cut(&self.bounds),
            pixels: self.pixels.intersection(&inside),
        })
    }

    /// The area that two share, and that of each.
    pub(super) fn areas(&self, other: &Self) -> [f64; 3] {
        match self.pixels.is_empty() || other.pixels.is_empty() {
            true => [&self.bounds.intersection(&other.bounds), &self.bounds, &other.bounds]
                .map(Bounds::area),
            false => [&self.pixels.intersection(&other.pixels), &self.pixels, &other.pixels]
                .map(|pixels| pixels.volume() as f64),
        }
    }

    pub(super) fn iou(&self, other: &Self) -> f64 {
        let [both, own, theirs] = self.areas(other);
        if both > 0.0 { both / (own + theirs - both) } else { 0.0 }
    }
}
