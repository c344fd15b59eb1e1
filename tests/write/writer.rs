//! The writer alone, with no dataset behind it.

use std::path::{Path, PathBuf};

use gdal::raster::GdalType;
use gdal::{Dataset, Metadata};
use ndarray::{Array2, Array3, Array4, Axis, s};
use quadrat::{
    ArraySpec, Bytes, Codec, DataType, Element, ErrorKind, Reduction, WriteOptions, Writer,
};
use serde_json::json;
use tempfile::tempdir;

use crate::judges::*;

/// Writes `values` in shuffled windows of uneven sizes, with the least memory or with plenty.
fn write_in_pieces<T: Element>(
    path: &Path,
    spec: &ArraySpec,
    options: WriteOptions,
    values: &Array4<T>,
    is_volume: bool,
    dice: &mut Dice,
) {
    let create = |memory| Writer::create(path, spec, &options.clone().memory(memory).threads(3));
    let memory = dice.pick(&[least_memory(create), Bytes::mib(64)]);
    let mut writer = create(memory).unwrap();
    let (_, depth, height, width) = values.dim();
    let mut windows = Vec::new();
    for z in dice.cuts(depth, 20) {
        for y in dice.cuts(height, 70) {
            windows.extend(dice.cuts(width, 90).into_iter().map(|x| (z.clone(), y.clone(), x)));
        }
    }
    dice.shuffle(&mut windows);
    for (z, y, x) in windows {
        let origin = [z.start, y.start, x.start];
        let view = values.slice(s![.., z, y, x]);
        let packed = view.to_owned();
        let view = dice.pick(&[view.view(), packed.view()]);
        match is_volume {
            true => writer.write(&origin, view).unwrap(),
            false => writer.write(&origin[1..], view.index_axis(Axis(1), 0)).unwrap(),
        }
    }
    writer.finish().unwrap();
}

fn random_cogs<T: Element + GdalType>(folder: &Path, value: fn(usize) -> T) -> Vec<PathBuf> {
    let case = |seed: u64| {
        let mut dice = Dice::new(seed * 100 + T::TYPE as u64);
        let (bands, height, width) = (dice.roll(1..7), dice.roll(1..300), dice.roll(1..400));
        let values = Array4::from_shape_simple_fn((bands, 1, height, width), || {
            value(dice.roll(0..1 << 31))
        });
        let spec = ArraySpec::new(&[height, width], T::TYPE).bands(bands);
        let options = WriteOptions::new()
            .block([16 * dice.roll(1..6), 16 * dice.roll(1..6)])
            .codec([Codec::Zstd, Codec::Deflate, Codec::None][seed as usize % 3])
            .predictor(seed < 3);
        let path = folder.join(format!("{}-{seed}.tif", T::TYPE));
        write_in_pieces(&path, &spec, options, &values, false, &mut dice);
        assert!(read::<T>(&path) == values.index_axis(Axis(1), 0), "{}", path.display());
        path
    };
    (0..5).map(case).collect()
}

#[test]
#[ignore = "needs the COG validator"]
fn gdal_reads_back_windows_in_any_alignment_and_order() {
    let folder = tempdir().unwrap();
    let folder = folder.path();
    let paths = [
        random_cogs(folder, |bits| bits as u8),
        random_cogs(folder, |bits| bits as u16),
        random_cogs(folder, |bits| bits as i16),
        random_cogs(folder, |bits| bits as u32 * 2),
        random_cogs(folder, |bits| -(bits as i32)),
        random_cogs(folder, |bits| bits as f32 / 7.0 - 1e8),
        random_cogs(folder, |bits| bits as f64 / 7.0 - 1e8),
    ]
    .concat();
    assert_eq!(names_in(folder).len(), paths.len());
    assert_cloud_optimised(&paths.iter().map(PathBuf::as_path).collect::<Vec<_>>());
}

#[test]
#[ignore = "needs QUADRAT_PYTHON"]
fn zarr_python_and_tensorstore_read_back_chunks_and_shards() {
    let folder = tempdir().unwrap();
    let (mut paths, mut expected) = (Vec::new(), Vec::new());
    for seed in 0..12 {
        let mut dice = Dice::new(seed);
        let (is_volume, bands) = (seed % 2 == 0, dice.roll(1..4));
        let shape =
            [if is_volume { dice.roll(1..50) } else { 1 }, dice.roll(1..150), dice.roll(1..150)];
        // The top is empty, so that some chunks and shards are left out.
        let values =
            Array4::from_shape_fn((bands, shape[0], shape[1], shape[2]), |(_, _, y, _)| {
                if y < 50 { -7 } else { dice.roll(0..1000) as i16 }
            });
        let axes = usize::from(!is_volume);
        let size = |sides: Vec<usize>| {
            sides[axes..]
                .iter()
                .map(usize::to_string)
                .collect::<Vec<_>>()
                .join(",")
                .parse::<quadrat::Size>()
                .unwrap()
        };
        let block: Vec<usize> = (0..3).map(|_| dice.roll(9..40)).collect();
        let mut options = WriteOptions::new()
            .block(size(block.clone()))
            .codec([Codec::Zstd, Codec::Deflate, Codec::None][seed as usize % 3]);
        if seed % 4 < 2 {
            options =
                options.shard(size(block.iter().map(|side| side * dice.roll(1..4)).collect()));
        }
        let spec = ArraySpec::new(&shape[axes..], DataType::I16).bands(bands).nodata(-7.0);
        let path = folder.path().join(format!("{seed}.zarr"));
        write_in_pieces(&path, &spec, options, &values, is_volume, &mut dice);
        paths.push(path.join("0"));
        let shape = [&[bands][usize::from(bands == 1)..], &shape[axes..]].concat();
        assert_eq!(zarr_json(&paths[seed as usize])["shape"], json!(shape));
        expected.push(values.into_shape_with_order(shape).unwrap());
    }
    let arrays = read_zarr::<i16>(&paths.iter().map(PathBuf::as_path).collect::<Vec<_>>());
    assert!(arrays == expected);
}

#[test]
#[ignore = "needs QUADRAT_PYTHON"]
fn a_shard_may_be_larger_than_the_budget_and_slices_may_sweep_over_it() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("volume.zarr");
    let mut dice = Dice::new(1);
    let values = Array3::from_shape_simple_fn((40, 512, 512), || dice.roll(0..60_000) as u16);
    let spec = ArraySpec::new(&[40, 512, 512], DataType::U16)
        .voxel_size([40.0, 4.0, 4.0])
        .origin([380.0, 6.0, -2.0])
        .unit("nanometer");
    let options = WriteOptions::new().block(32).shard([64, 512, 512]).overviews(1);
    let options = options.resampling(Reduction::Average);
    let mut writer = Writer::create(&path, &spec, &options.memory(Bytes::mib(6))).unwrap();
    for z in 0..40 {
        writer.write(&[z, 0, 0], values.slice(s![z..=z, .., ..])).unwrap();
    }
    writer.finish().unwrap();

    assert!(path.join("0/c/0/0/0").metadata().unwrap().len() > 18 << 20);
    let ome = &zarr_json(&path)["attributes"]["ome"];
    assert_eq!(ome["version"], "0.5");
    let image = &ome["multiscales"][0];
    assert_eq!(image["axes"][0], json!({"name": "z", "type": "space", "unit": "nanometer"}));
    assert_eq!(
        image["datasets"][1]["coordinateTransformations"],
        json!([
            {"type": "scale", "scale": [80.0, 8.0, 8.0]},
            {"type": "translation", "translation": [420.0, 10.0, 2.0]},
        ])
    );
    let levels = read_zarr::<u16>(&[&path.join("0"), &path.join("1")]);
    let means = ndarray::Zip::from(values.exact_chunks((2, 2, 2))).map_collect(|cube| {
        ((cube.iter().map(|&value| u32::from(value)).sum::<u32>() + 4) / 8) as u16
    });
    assert!(levels == [values.into_dyn(), means.into_dyn()]);
}

#[test]
#[ignore = "needs the COG validator"]
fn overviews_leave_out_nodata_and_masked_pixels() {
    let folder = tempdir().unwrap();
    let mut dice = Dice::new(2);
    let values = Array2::from_shape_simple_fn((101, 135), || dice.roll(0..4) as u8 * 20);
    let mask = Array2::from_shape_simple_fn((101, 135), || dice.roll(0..2) as u8 * 255);
    for reduction in [Reduction::Average, Reduction::Mode, Reduction::Nearest] {
        let path = folder.path().join(format!("{reduction}.tif"));
        let spec = ArraySpec::new(&[101, 135], DataType::U8).nodata(0.0).mask(true);
        let options = WriteOptions::new().block(32).resampling(reduction);
        let mut writer = Writer::create(&path, &spec, &options).unwrap();
        writer.write_masked(&[0, 0], values.view(), mask.view()).unwrap();
        writer.finish().unwrap();
        assert_cloud_optimised(&[&path]);

        let file = Dataset::open(&path).unwrap();
        let band = file.rasterband(1).unwrap();
        assert_eq!(read_band::<u8>(&band.open_mask_band().unwrap()), mask);
        let sizes: Vec<_> = (0..3).map(|level| band.overview(level).unwrap().size()).collect();
        assert_eq!(
            (band.overview_count().unwrap(), sizes),
            (3, vec![(68, 51), (34, 26), (17, 13)])
        );
        let overview = band.overview(0).unwrap();
        let small_mask = read_band::<u8>(&overview.open_mask_band().unwrap());
        for ((y, x), &got) in read_band::<u8>(&overview).indexed_iter() {
            let under = s![2 * y..(2 * y + 2).min(101), 2 * x..(2 * x + 2).min(135)];
            let (values, mask) = (values.slice(under), mask.slice(under));
            let pairs = values.iter().zip(mask).filter(|(value, flag)| **value > 0 && **flag > 0);
            let valid: Vec<usize> = pairs.map(|(&value, _)| value.into()).collect();
            let count = |value: usize| valid.iter().filter(|&&other| other == value).count();
            let mut flag = *mask.iter().max().unwrap();
            match reduction {
                Reduction::Nearest => {
                    flag = mask[(0, 0)];
                    assert_eq!(got, values[(0, 0)]);
                }
                _ if valid.is_empty() => assert_eq!(got, 0),
                Reduction::Mode => {
                    assert!(valid.iter().all(|&other| count(other) <= count(got.into())))
                }
                _ => {
                    let mean = valid.iter().sum::<usize>() as f64 / valid.len() as f64;
                    assert_eq!(got, mean.round() as u8);
                }
            }
            assert_eq!(small_mask[(y, x)], flag);
        }
    }
}

#[test]
fn a_geotiff_keeps_its_place_and_meaning_and_names_stay_text() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("classes.tif");
    let name = "</Item> & \"forêt\" &amp; <b>";
    let spec = ArraySpec::new(&[40, 50], DataType::U8)
        .crs("EPSG:32615")
        .transform(UTM)
        .nodata(255.0)
        .band_names(vec![name.into()])
        .colours(vec![[1, 2, 3, 255], [200, 100, 0, 255]])
        .scaling(vec![[0.1, -5.0]]);
    let mut writer = Writer::create(&path, &spec, &WriteOptions::new().block(16)).unwrap();
    writer.write(&[5, 7], Array2::<u8>::ones((3, 20)).view()).unwrap();
    writer.finish().unwrap();

    let file = Dataset::open(&path).unwrap();
    assert_eq!(file.geo_transform().unwrap(), UTM_FOR_GDAL);
    assert_eq!(file.spatial_ref().unwrap().auth_code().unwrap(), 32615);
    assert_eq!(file.metadata_item("LAYOUT", "IMAGE_STRUCTURE").unwrap(), "COG");
    let band = file.rasterband(1).unwrap();
    assert_eq!(band.description().unwrap(), name);
    assert_eq!(
        (band.no_data_value(), band.scale(), band.offset()),
        (Some(255.0), Some(0.1), Some(-5.0))
    );
    let colour = band.color_table().unwrap().entry_as_rgb(1).unwrap();
    assert_eq!((colour.r, colour.g, colour.b), (200, 100, 0));
    let mut expected = Array2::from_elem((40, 50), 255u8);
    expected.slice_mut(s![5..8, 7..27]).fill(1);
    assert_eq!(read_band::<u8>(&band), expected);
}

#[test]
#[ignore = "needs QUADRAT_PYTHON"]
fn a_zarr_raster_has_coordinates_a_crs_and_a_mask() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("scene.zarr");
    let spec = ArraySpec::new(&[20, 40], DataType::F32).crs("EPSG:32615").transform(UTM);
    let options = WriteOptions::new().block(16).overviews(1);
    let mut writer = Writer::create(&path, &spec.nodata(f64::NAN).mask(true), &options).unwrap();
    writer.write(&[0, 0], Array2::<f32>::ones((10, 40)).view()).unwrap();
    writer.finish().unwrap();

    let attributes = &zarr_json(&path.join("data"))["attributes"];
    assert_eq!(attributes["proj:code"], "EPSG:32615");
    assert_eq!(attributes["spatial:transform"], json!(UTM));
    let script = "
import sys, numpy, zarr
store = zarr.open_group(sys.argv[1], mode='r')
print(store['x'][0], store['y'][19], store['1/x'][1], store['spatial_ref'].attrs['GeoTransform'])
print(numpy.isnan(store['data'][10:]).all(), store['data'][:10].sum(), store['mask'][:].mean())
";
    let printed = python(script, &[&path]);
    let place = "500005.0 3999805.0 500030.0 500000.0 10.0 0.0 4000000.0 0.0 -10.0";
    assert_eq!(printed, format!("{place}\nTrue 400.0 127.5\n"));
}

#[test]
fn wrong_settings_are_refused_before_anything_is_written() {
    let folder = tempdir().unwrap();
    let (flat, plain) = (ArraySpec::new(&[64, 64], DataType::U8), WriteOptions::new);
    let cases = [
        ("a.png", flat.clone(), plain(), ".tif or .zarr"),
        ("a.tif", ArraySpec::new(&[4, 4, 4], DataType::U8), plain(), "no z"),
        ("a.tif", ArraySpec::new(&[0, 4], DataType::U8), plain(), "each side"),
        ("a.zarr", ArraySpec::new(&[1 << 30; 3], DataType::U8), plain(), "make it larger"),
        ("a.tif", flat.clone().bands(usize::MAX), plain(), "65535"),
        ("a.tif", flat.clone().nodata(-1.0), plain(), "cannot hold"),
        ("a.tif", flat.clone().bands(2).band_names(vec!["red".into()]), plain(), "one for each"),
        ("a.tif", flat.clone().bands(3).colours(vec![[0; 4]]), plain(), "colours"),
        ("a.tif", flat.clone().crs("EPSG:4326"), plain(), "add a transform"),
        ("a.tif", flat.clone().transform([0.0; 6]), plain(), "no size"),
        ("a.tif", flat.clone(), plain().block(100), "multiples of 16"),
        ("a.tif", flat.clone(), plain().block(1 << 20), "make it smaller"),
        ("a.tif", flat.clone(), plain().shard(512), "no shards"),
        ("a.tif", flat.clone(), plain().level(23), "1 to 22"),
        ("a.tif", flat.clone(), plain().threads(0), "at least 1"),
        ("a.zarr", flat.clone(), plain().block(16).shard(40), "a multiple"),
        ("a.zarr", flat.clone(), plain().block(15).overviews(1), "even"),
    ];
    for (name, spec, options, words) in cases {
        let error = Writer::create(folder.path().join(name), &spec, &options).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Config, "{error}");
        assert!(error.to_string().contains(words) && error.to_string().contains(name), "{error}");
    }
    assert!(names_in(folder.path()).is_empty());
}

#[test]
fn wrong_windows_are_refused_and_overlap_ends_the_output() {
    let folder = tempdir().unwrap();
    let spec = ArraySpec::new(&[32, 32], DataType::U8);
    let create =
        || Writer::create(folder.path().join("a.tif"), &spec, &WriteOptions::new().block(16));
    let half = Array2::<u8>::ones((8, 16));
    let mut writer = create().unwrap();
    for (result, words) in [
        (writer.write(&[0, 0], Array2::<u16>::ones((2, 2)).view()), "uint16"),
        (writer.write(&[0, 0], Array3::<u8>::ones((2, 2, 2)).view()), "[1, y, x]"),
        (writer.write(&[0, 0, 0], half.view()), "[y, x]"),
        (writer.write(&[30, usize::MAX], half.view()), "edge"),
        (writer.write_masked(&[0, 0], half.view(), half.view()), "no mask"),
    ] {
        assert!(result.as_ref().unwrap_err().to_string().contains(words), "{result:?}");
    }
    // As many pixels as the block has, but not all of them.
    writer.write(&[0, 0], half.view()).unwrap();
    assert!(writer.write(&[4, 0], half.view()).unwrap_err().to_string().contains("overlap"));
    assert!(writer.finish().is_err());

    let mut writer = create().unwrap();
    writer.write(&[0, 0], Array2::<u8>::ones((32, 32)).view()).unwrap();
    assert!(writer.write(&[4, 0], half.view()).unwrap_err().to_string().contains("overlap"));
    assert!(names_in(folder.path()).is_empty());
}

#[test]
fn an_earlier_output_goes_only_with_force_and_only_at_the_end() {
    for name in ["a.tif", "a.zarr"] {
        let folder = tempdir().unwrap();
        let path = folder.path().join(name);
        let spec = ArraySpec::new(&[64, 64], DataType::U8);
        let begin = |force, value: u8| {
            let mut writer = Writer::create(&path, &spec, &WriteOptions::new().force(force))?;
            writer.write(&[0, 0], Array2::from_elem((64, 64), value).view()).map(|()| writer)
        };
        let stored =
            || std::fs::read(&path).or_else(|_| std::fs::read(path.join("0/c/0/0"))).unwrap();
        begin(false, 1).unwrap().finish().unwrap();
        let first = stored();

        assert_eq!(begin(false, 2).err().unwrap().kind(), ErrorKind::Write);
        drop(begin(true, 2).unwrap());
        let writer = begin(true, 2).unwrap();
        let stopped = quadrat::watch(|_| false, || writer.finish());
        assert_eq!(stopped.unwrap_err().kind(), ErrorKind::Cancelled);
        assert_eq!((stored(), names_in(folder.path())), (first.clone(), vec![name.to_owned()]));

        begin(true, 2).unwrap().finish().unwrap();
        assert_ne!(stored(), first);
    }
}
