//! From files to batches, through the public API and the command. GDAL builds the inputs, and
//! GDAL, brute force or arithmetic judges.
#![cfg(feature = "cli")]

mod anywhere;
mod assignment;
mod audit;
mod budget;
mod command;
mod convert;
mod epochs;
mod files;
mod globe;
mod golden;
mod grid;
mod index;
mod leaks;
mod loader;
mod own_sampler;
mod parts;
mod pixels;
mod random;
mod scenes;
mod split_file;
mod stored;
mod support;
