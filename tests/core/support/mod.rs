//! What the topics share.

mod chance;
mod earth;
mod folder;
mod ground;
mod raster;
mod samples;

pub use chance::{Dice, assert_even};
pub use earth::{Map, numbers_shown, transformed};
pub use folder::{Folder, alone, entries};
pub use ground::{assert_apart, cells, features, ground_of, outlines, polygons};
use quadrat::{Config, Dataset, Fractions, Length};
pub use raster::{Patch, Raster, read};
pub use samples::{all, assert_coordinates, metas, position, positions, record, refusal, whole};

/// The sample that comes with the repository: four tiles of 512 pixels, with masks.
pub fn sample_data() -> Dataset {
    Config::load("data/quadrat.toml").unwrap().open().unwrap()
}

pub fn shares(text: &str) -> Fractions {
    text.parse().unwrap()
}

pub fn length(text: &str) -> Length {
    text.parse().unwrap()
}

#[track_caller]
pub fn assert_near(got: f64, wanted: f64, tolerance: f64) {
    assert!((got - wanted).abs() <= tolerance, "{got} is not within {tolerance} of {wanted}");
}

#[track_caller]
pub fn assert_says(text: &str, phrases: &[&str]) {
    phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "no `{phrase}` in: {text}"));
}
