//! Independent readers of what was written, and seeded inputs.

use std::path::Path;
use std::process::Command;

use gdal::Dataset;
use gdal::raster::{Buffer, GdalType, RasterBand};
use gdal::spatial_ref::SpatialRef;
use ndarray::{Array2, Array3, ArrayD, ArrayView2, ArrayView3, Axis};
use quadrat::Element;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

pub const UTM: [f64; 6] = [10.0, 0.0, 500_000.0, 0.0, -10.0, 4_000_000.0];
pub const UTM_FOR_GDAL: [f64; 6] = [500_000.0, 10.0, 0.0, 4_000_000.0, 0.0, -10.0];

pub struct Dice(ChaCha8Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    pub fn roll(&mut self, range: std::ops::Range<usize>) -> usize {
        range.start + self.0.next_u32() as usize % range.len()
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.roll(0..items.len())].clone()
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        (1..items.len()).for_each(|last| items.swap(last, self.roll(0..last + 1)));
    }

    /// Cuts `0..len` into runs of up to `most`.
    pub fn cuts(&mut self, len: usize, most: usize) -> Vec<std::ops::Range<usize>> {
        let mut runs = Vec::new();
        let mut at = 0;
        while at < len {
            let end = len.min(at + self.roll(1..most + 1));
            runs.push(at..end);
            at = end;
        }
        runs
    }
}

pub fn read_band<T: GdalType + Copy>(band: &RasterBand<'_>) -> Array2<T> {
    let ((width, height), values) = band.read_band_as::<T>().unwrap().into_shape_and_vec();
    Array2::from_shape_vec((height, width), values).unwrap()
}

/// Every band, as GDAL reads it.
pub fn read<T: GdalType + Copy>(path: &Path) -> Array3<T> {
    let file = Dataset::open(path).unwrap();
    let bands: Vec<Array2<T>> = file.rasterbands().map(|band| read_band(&band.unwrap())).collect();
    ndarray::stack(Axis(0), &bands.iter().map(|band| band.view()).collect::<Vec<_>>()).unwrap()
}

pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    names
}

fn run(python: &str, script: &str, paths: &[&Path]) -> String {
    let output = Command::new(python).arg("-c").arg(script).args(paths).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Runs a script with NumPy, zarr-python, TensorStore and h5py, and returns what it prints.
pub fn python(script: &str, paths: &[&Path]) -> String {
    run(&std::env::var("QUADRAT_PYTHON").expect("QUADRAT_PYTHON is not set"), script, paths)
}

/// Asks GDAL's validator, in the Python that GDAL was installed for.
pub fn assert_cloud_optimised(paths: &[&Path]) {
    const IMPORT: &str =
        "from osgeo_utils.samples.validate_cloud_optimized_geotiff import validate";
    let check = "import sys\nfor path in sys.argv[1:]:\n  \
                 warnings, errors, _ = validate(path, full_check=True)\n  \
                 assert not errors, (path, errors)";
    run(
        &std::env::var("QUADRAT_GDAL_PYTHON").expect("QUADRAT_GDAL_PYTHON is not set"),
        &format!("{IMPORT}\n{check}"),
        paths,
    );
}

/// Arrays as zarr-python and TensorStore both read them.
pub fn read_zarr<T: Element>(paths: &[&Path]) -> Vec<ArrayD<T>> {
    let script = "
import sys, numpy, tensorstore, zarr
for index, path in enumerate(sys.argv[2:]):
    first = zarr.open_array(path, mode='r')[...]
    spec = {'driver': 'zarr3', 'kvstore': {'driver': 'file', 'path': path}}
    second = tensorstore.open(spec).result().read().result()
    assert first.dtype == second.dtype and numpy.array_equal(first, second, equal_nan=True)
    first.tofile(f'{sys.argv[1]}/{index}')
    print(first.dtype, *first.shape)
";
    let folder = tempfile::tempdir().unwrap();
    let printed = python(script, &[&[folder.path()], paths].concat());
    let array = |(index, line): (usize, &str)| {
        let mut words = line.split(' ');
        assert_eq!(words.next().unwrap(), T::TYPE.to_string());
        let shape: Vec<usize> = words.map(|side| side.parse().unwrap()).collect();
        let bytes = std::fs::read(folder.path().join(index.to_string())).unwrap();
        let values = bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect();
        ArrayD::from_shape_vec(shape, values).unwrap()
    };
    printed.lines().enumerate().map(array).collect()
}

pub fn zarr_json(node: &Path) -> serde_json::Value {
    serde_json::from_slice(&std::fs::read(node.join("zarr.json")).unwrap()).unwrap()
}

/// The smallest budget that a job accepts, from its refusal of a smaller one.
pub fn least_memory<T>(attempt: impl Fn(quadrat::Bytes) -> quadrat::Result<T>) -> quadrat::Bytes {
    let error = attempt(quadrat::Bytes(1)).err().unwrap();
    assert_eq!(error.kind(), quadrat::ErrorKind::Budget, "{error}");
    let message = error.to_string();
    message.split("at least ").nth(1).unwrap().split('.').next().unwrap().parse().unwrap()
}

/// A GeoTIFF for GDAL to write.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub epsg: u32,
    /// Its first pixel on the grid of [`UTM`], as y and x.
    pub origin: [usize; 2],
    pub nodata: Option<f64>,
    pub options: &'a [&'a str],
}

pub const SCENE: Scene<'_> = Scene { epsg: 32615, origin: [0, 0], nodata: None, options: &[] };

impl Scene<'_> {
    pub fn write<T: GdalType + Copy>(&self, path: &Path, values: ArrayView3<'_, T>) -> Dataset {
        let (bands, height, width) = values.dim();
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        let options = self.options.iter().copied().collect();
        let driver = gdal::DriverManager::get_driver_by_name("GTiff").unwrap();
        let mut file = driver
            .create_with_band_type_with_options::<T, _>(path, width, height, bands, &options)
            .unwrap();
        let mut transform = UTM_FOR_GDAL;
        transform[0] += 10.0 * self.origin[1] as f64;
        transform[3] -= 10.0 * self.origin[0] as f64;
        file.set_geo_transform(&transform).unwrap();
        file.set_spatial_ref(&SpatialRef::from_epsg(self.epsg).unwrap()).unwrap();
        for (index, values) in values.outer_iter().enumerate() {
            let mut band = file.rasterband(index + 1).unwrap();
            band.set_no_data_value(self.nodata).unwrap();
            write_band(&mut band, values);
        }
        file
    }
}

pub fn write_band<T: GdalType + Copy>(band: &mut RasterBand<'_>, values: ArrayView2<'_, T>) {
    let size = (values.ncols(), values.nrows());
    band.write((0, 0), size, &mut Buffer::new(size, values.iter().copied().collect())).unwrap();
}

pub fn nodata_of(path: &Path) -> Option<f64> {
    Dataset::open(path).unwrap().rasterband(1).unwrap().no_data_value()
}

pub fn mask_of(path: &Path) -> Array2<u8> {
    read_band(&Dataset::open(path).unwrap().rasterband(1).unwrap().open_mask_band().unwrap())
}

pub fn transform_of(path: &Path) -> [f64; 6] {
    Dataset::open(path).unwrap().geo_transform().unwrap()
}
