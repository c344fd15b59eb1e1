//! Sources of pixels that a user writes.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use quadrat::{
    ArraySpec, Config, DataType, Dataset, Error, ErrorKind, GridSampler, Kind, Layer,
    LoaderOptions, PixelRequest, PixelSource, RandomSampler, Result, Splitter,
};

use crate::reading::{assert_fails, draw, random, tiles, try_read, whole, with_valid};

/// Each value spells out its band, slice, row and column.
fn value(band: usize, z: usize, y: usize, x: usize) -> f64 {
    (((band * 100 + z) * 1000 + y) * 1000 + x) as f64
}

struct Counting {
    spec: ArraySpec,
    block: Option<[usize; 3]>,
    /// The pixels that were asked for.
    asked: Arc<AtomicUsize>,
}

impl PixelSource for Counting {
    fn spec(&self) -> Result<ArraySpec> {
        Ok(self.spec.clone())
    }

    fn block(&self) -> Option<[usize; 3]> {
        self.block
    }

    fn read(&self, request: PixelRequest<'_>) -> Result<()> {
        let PixelRequest { start: [front, top, left], shape, bands, .. } = request;
        self.asked.fetch_add(shape.iter().product(), SeqCst);
        for ((band, z, y, x), out) in request.output::<i32>()?.indexed_iter_mut() {
            *out = value(bands[band], front + z, top + y, left + x) as i32;
        }
        Ok(())
    }
}

fn counting(spec: ArraySpec) -> Counting {
    Counting { spec, block: None, asked: Arc::default() }
}

/// A square of `side` pixels of `metres`, with its left edge `east` metres from the first's.
fn on_map(side: usize, metres: f64, east: f64) -> ArraySpec {
    let transform = [metres, 0.0, 500_000.0 + east, 0.0, -metres, 5_000_000.0];
    ArraySpec::new(&[side, side], DataType::I32).crs("EPSG:32633").transform(transform)
}

fn image(source: impl PixelSource) -> Layer {
    Layer::of_kind(Kind::Image).source("own", source)
}

fn open(image: Layer) -> Result<Dataset> {
    Config::new().layer("image", image).open()
}

#[test]
fn parts_give_the_pixels_and_places_that_arithmetic_does() {
    for block in [None, Some([1, 48, 80])] {
        let names = ["red", "green", "blue"].map(String::from).to_vec();
        let source =
            Counting { block, ..counting(on_map(600, 10.0, 0.0).bands(3).band_names(names)) };
        let mask =
            Layer::of_kind(Kind::Mask).source("coarse.csv", counting(on_map(300, 20.0, 0.0)));
        let config = Config::new().layer("image", image(source).bands(["blue", "1"]));
        let data = config.layer("mask", mask).open().unwrap();
        let split = Splitter::cells("60,20,20".parse().unwrap()).size(32).split(&data).unwrap();
        let origins = ["train", "test"].map(|part| {
            let samples = random(&split.part(part).unwrap(), 32, 60);
            for sample in &samples {
                let [top, left] = sample.origin();
                let corner = [500_000.0 + 10.0 * left as f64, 5_000_000.0 - 10.0 * top as f64];
                assert_eq!(sample.meta.transform, [10.0, 0.0, corner[0], 0.0, -10.0, corner[1]]);
                assert_eq!(
                    (sample.file(), sample.meta.crs.as_deref()),
                    ("own", Some("EPSG:32633"))
                );
                assert_eq!(sample["image"].shape, [2, 32, 32]);
                sample["image"].assert_is(|band, y, x| value([2, 0][band], 0, top + y, left + x));
                sample["mask"].assert_is(|_, y, x| value(0, 0, (top + y) / 2, (left + x) / 2));
            }
            Vec::from_iter(samples.iter().map(|sample| sample.origin()))
        });
        for a in &origins[0] {
            assert!(origins[1].iter().all(|b| a[0].abs_diff(b[0]).max(a[1].abs_diff(b[1])) >= 32));
        }
    }
}

#[test]
fn blocks_are_read_once() {
    let source = Counting { block: Some([1, 64, 64]), ..counting(on_map(100, 10.0, 0.0)) };
    let asked = source.asked.clone();
    random(&open(image(source)).unwrap(), 50, 200);
    assert_eq!(asked.load(SeqCst), 100 * 100);
}

#[test]
fn sources_make_a_mosaic_and_take_dates_from_their_names() {
    let layer =
        image(counting(on_map(8, 10.0, 0.0))).source("right", counting(on_map(8, 10.0, 80.0)));
    let samples = tiles(&open(layer).unwrap(), [8, 16]);
    assert_eq!(samples.len(), 1);
    samples[0]["image"].assert_is(|_, y, x| value(0, 0, y, x % 8));

    let dated = |layer: Layer, name| layer.source(name, counting(on_map(8, 10.0, 0.0)));
    let layer = ["20200101", "20200102"].into_iter().fold(Layer::of_kind(Kind::Image), dated);
    let samples = tiles(&open(layer.pattern(r"(?<date>\d{8})")).unwrap(), 8);
    let dates = Vec::from_iter(samples.iter().filter_map(|sample| sample.meta.time.as_deref()));
    assert_eq!(dates, ["2020-01-01", "2020-01-02"]);
}

#[test]
fn a_volume_is_read_along_three_axes() {
    let spec = ArraySpec::new(&[20, 30, 40], DataType::I32).voxel_size([2.0, 1.0, 1.0]);
    let data = open(image(counting(spec))).unwrap();
    for sample in draw(RandomSampler::new([4, 8, 16]).count(20), &data) {
        let [front, top, left] = sample.meta.origin.map(|at| at as usize);
        sample["image"].assert_is(|z, y, x| value(0, front + z, top + y, left + x));
    }
}

#[test]
fn nodata_is_invalid_and_no_survey_of_a_source_is_saved() {
    let folder = tempfile::tempdir().unwrap();
    let layer = image(counting(on_map(8, 10.0, 0.0).nodata(value(0, 0, 2, 3))));
    let data = Config::new().layer("image", layer).index(folder.path()).open().unwrap();
    whole(&data, with_valid())["image_valid"].assert_is(|_, y, x| f64::from((y, x) != (2, 3)));
    draw(RandomSampler::new(2).count(5).min_valid(1.0), &data);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn mistakes_name_the_source() {
    struct Broken {
        panics: bool,
    }

    impl PixelSource for Broken {
        fn spec(&self) -> Result<ArraySpec> {
            Ok(on_map(8, 10.0, 0.0))
        }

        fn read(&self, _: PixelRequest<'_>) -> Result<()> {
            assert!(!self.panics);
            Err(Error::new(ErrorKind::Read, "the sensor is off"))
        }
    }

    let read = |layer| {
        let sampler = GridSampler::new(8).build(&open(layer)?)?;
        try_read(&sampler, LoaderOptions::new()).map(drop)
    };
    assert_fails(read(image(Broken { panics: false })), &["own: the sensor is off"]);
    assert_fails(read(image(Broken { panics: true })), &["own: ", "panicked"]);
    let square = || on_map(8, 10.0, 0.0);
    for (spec, words) in [
        (ArraySpec::new(&[8, 8], DataType::U8), "gives int32 values, but its spec says uint8"),
        (ArraySpec::new(&[8], DataType::I32), "the shape is [8]"),
        (ArraySpec::new(&[0, 8], DataType::I32), "has a side of 0"),
        (square().band_names(vec!["a".into(), "b".into()]), "2 band names for 1 bands"),
        (square().nodata(0.5), "which int32 cannot hold"),
        (square().mask(true), "has no mask"),
    ] {
        assert_fails(read(image(counting(spec))), &["own: ", words]);
    }
    let boxes = Layer::of_kind(Kind::Boxes).source("boxes", counting(square()));
    let config = Config::new().layer("image", image(counting(square()))).layer("boxes", boxes);
    assert_fails(config.open(), &["boxes: is a source of pixels"]);
}
