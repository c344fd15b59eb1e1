//! Rasters in any CRS whose pixels hold their own number, and where GDAL puts those pixels.

use std::collections::BTreeSet;
use std::path::Path;

use gdal::DriverManager;
use gdal::raster::Buffer;
use gdal::spatial_ref::{CoordTransform, SpatialRef};
use quadrat::{Dataset, GridSampler, LoaderOptions};

use super::ground::crs;

#[derive(Clone, Debug)]
pub struct Map {
    pub crs: String,
    pub corner: [f64; 2],
    pub pixel: f64,
    pub size: [usize; 2],
    /// The number of its first pixel.
    pub first: i32,
}

/// Points in another CRS, or `None` where they have no place.
pub fn transformed(from: &str, to: &str, points: &[[f64; 2]]) -> Vec<Option<[f64; 2]>> {
    let transform = CoordTransform::new(&crs(from), &crs(to)).unwrap();
    let place = |&[x, y]: &[f64; 2]| {
        let (mut x, mut y) = ([x], [y]);
        transform.transform_coords(&mut x, &mut y, &mut []).ok()?;
        Some([x[0], y[0]]).filter(|point| point.iter().all(|at| at.is_finite()))
    };
    gdal::config::set_error_handler(|_, _, _| ());
    points.iter().map(place).collect()
}

impl Map {
    pub fn new(crs: &str, corner: [f64; 2], pixel: f64, size: [usize; 2]) -> Self {
        Self { crs: crs.into(), corner, pixel, size, first: 1 }
    }

    pub fn degrees(corner: [f64; 2], pixel: f64, size: [usize; 2]) -> Self {
        Self::new("EPSG:4326", corner, pixel, size)
    }

    /// Its middle is at this longitude and latitude.
    pub fn around(crs: &str, middle: [f64; 2], pixel: f64, size: [usize; 2]) -> Self {
        let [x, y] = transformed("EPSG:4326", crs, &[middle])[0].unwrap();
        let [width, height] = size.map(|side| side as f64 * pixel);
        Self::new(crs, [x - width / 2.0, y + height / 2.0], pixel, size)
    }

    pub fn len(&self) -> usize {
        self.size[0] * self.size[1]
    }

    pub fn numbers(&self) -> std::ops::Range<i32> {
        self.first..self.first + self.len() as i32
    }

    pub fn numbered(&self, path: impl AsRef<Path>) {
        self.write(path, self.numbers().collect());
    }

    pub fn write<T: gdal::raster::GdalType + Copy>(&self, path: impl AsRef<Path>, values: Vec<T>) {
        let ([width, height], [left, top]) = (self.size, self.corner);
        std::fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
        let driver = DriverManager::get_driver_by_name("GTiff").unwrap();
        let mut file = driver.create_with_band_type::<T, _>(path, width, height, 1).unwrap();
        file.set_geo_transform(&[left, self.pixel, 0.0, top, 0.0, -self.pixel]).unwrap();
        file.set_spatial_ref(&SpatialRef::from_definition(&self.crs).unwrap()).unwrap();
        let mut values = Buffer::new((width, height), values);
        file.rasterband(1).unwrap().write((0, 0), (width, height), &mut values).unwrap();
    }

    /// The point at this share of each pixel's width and height, in the map's CRS.
    pub fn points(&self, [right, down]: [f64; 2]) -> Vec<[f64; 2]> {
        let point = |at: usize| {
            let [column, row] = [at % self.size[0], at / self.size[0]].map(|at| at as f64);
            [
                self.corner[0] + (column + right) * self.pixel,
                self.corner[1] - (row + down) * self.pixel,
            ]
        };
        (0..self.len()).map(point).collect()
    }

    /// The same as longitudes and latitudes, for those that are on the Earth.
    pub fn places(&self, share: [f64; 2]) -> Vec<Option<[f64; 2]>> {
        let points = self.points(share);
        let places = transformed(&self.crs, "EPSG:4326", &points);
        let back = Vec::from_iter(places.iter().map(|place| place.unwrap_or_default()));
        let back = transformed("EPSG:4326", &self.crs, &back);
        // PROJ finds ground beyond the edge of a sinusoidal map too.
        let is_on_map = |at: usize| {
            !(self.crs.contains("sinu") || self.crs == "ESRI:54009")
                || back[at].is_some_and(|it| (it[0] - points[at][0]).abs() < 1.0)
        };
        let place = |at: usize| places[at].filter(|place| place[1].abs() <= 90.0 && is_on_map(at));
        (0..points.len()).map(place).collect()
    }
}

/// The numbers of the pixels that a grid over a part shows as valid.
pub fn numbers_shown(part: &Dataset, size: usize) -> BTreeSet<i32> {
    let sampler = GridSampler::new(size).build(part).unwrap();
    let loader = LoaderOptions::new().batch_size(64).valid(true).build(&sampler).unwrap();
    let mut seen = BTreeSet::new();
    for batch in loader.iter().unwrap().map(Result::unwrap) {
        let numbers = batch.array::<i32>("image").unwrap();
        let pixels = numbers.iter().zip(batch.tensors["image_valid"].as_bytes());
        seen.extend(pixels.filter(|(_, valid)| **valid == 1).map(|(number, _)| *number));
    }
    seen
}
