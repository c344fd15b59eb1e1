//! Layers and samplers through the public API, with GDAL and brute force as judges.

mod bands;
mod files;
mod grids;
mod kernels;
mod pairing;
mod presets;
mod reading;
#[cfg(feature = "cli")]
mod recipes;
mod sampling;
mod settings;
mod sources;
mod spellings;
mod stats;
mod time;
mod validity;
mod vectors;
