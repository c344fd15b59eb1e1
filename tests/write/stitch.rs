//! Maps from the windows of a grid sampler.

use std::f64::consts::PI;
use std::path::{Path, PathBuf};

use gdal::raster::GdalType;
use ndarray::{Array, Array3, Array4, ArrayD, Axis, s};
use quadrat::{
    Batch, Blend, Bytes, Config, Dataset, Element, ErrorKind, GridSampler, Layer, LoaderOptions,
    Meta, RandomSampler, Result, Sampler, Splitter, StitchOptions, WriteOptions,
};
use tempfile::tempdir;

use crate::judges::*;

const BLENDS: [Blend; 3] = [Blend::Average, Blend::Smooth, Blend::Crop];

fn open(path: &Path) -> Dataset {
    Config::new().layer("image", Layer::image([path])).open().unwrap()
}

fn load(sampler: &Sampler, options: LoaderOptions) -> Vec<Batch> {
    options
        .valid(true)
        .threads(1)
        .build(sampler)
        .unwrap()
        .iter()
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

fn identity<T: Element>(batch: &Batch) -> ArrayD<T> {
    batch.array("image").unwrap().to_owned()
}

fn stitch<T: Element>(
    options: &StitchOptions,
    sampler: &Sampler,
    path: &Path,
    batches: &[Batch],
    model: impl Fn(&Batch) -> ArrayD<T>,
) -> Result<Vec<PathBuf>> {
    let mut stitcher = options.build(sampler, path)?;
    batches.iter().try_for_each(|batch| stitcher.add(batch, model(batch).view()))?;
    stitcher.finish()
}

/// Shuffles the batches, and stitches them with plenty of memory or with none for open blocks.
fn stitch_somehow<T: Element>(
    dice: &mut Dice,
    options: StitchOptions,
    sampler: &Sampler,
    path: &Path,
    batches: &mut [Batch],
    model: impl Fn(&Batch) -> ArrayD<T>,
) {
    dice.shuffle(batches);
    let write = WriteOptions::new().block(16 * dice.roll(1..4));
    let run = |memory| {
        stitch(&options.clone().write(write.clone().memory(memory)), sampler, path, batches, &model)
    };
    run(dice.pick(&[least_memory(run), Bytes::mib(32)])).unwrap();
}

fn identity_gives_the_input<T: Element + GdalType>(
    seed: u64,
    nodata: T,
    value: fn(usize) -> T,
) -> bool {
    let (folder, mut dice) = (tempdir().unwrap(), Dice::new(seed));
    let (input, map) = (folder.path().join("input.tif"), folder.path().join("map.tif"));
    let shape = (dice.roll(1..4), dice.roll(1..130), dice.roll(1..130));
    let mut values = Array3::from_shape_simple_fn(shape, || value(dice.roll(0..1 << 31)));
    let has_nodata = seed.is_multiple_of(2);
    if has_nodata {
        values.slice_mut(s![.., ..dice.roll(0..shape.1), dice.roll(0..shape.2)..]).fill(nodata);
    }
    Scene { nodata: has_nodata.then_some(7.0), ..SCENE }.write(&input, values.view());

    let is_square = dice.roll(0..2) == 0;
    let height = dice.roll(8..70);
    let size = [height, if is_square { height } else { dice.roll(8..70) }];
    let stride = size.map(|side| dice.roll(side / 3..side + 1));
    let sampler = GridSampler::new(size)
        .stride(stride)
        .pad(true)
        .shuffle(true)
        .seed(seed)
        .build(&open(&input))
        .unwrap();
    let mut batches = load(
        &sampler,
        LoaderOptions::new().batch_size(dice.roll(1..9)).flips(true).turns(is_square),
    );
    let options = StitchOptions::new().blend(BLENDS[seed as usize % 3]);
    let options = if has_nodata { options.nodata(7.0) } else { options };
    stitch_somehow(&mut dice, options, &sampler, &map, &mut batches, identity::<T>);

    assert_eq!(transform_of(&map), UTM_FOR_GDAL);
    assert!(!has_nodata || nodata_of(&map) == Some(7.0));
    let bits =
        |values: &Array3<T>| bytemuck::cast_slice::<T, u8>(values.as_slice().unwrap()).to_vec();
    let made = read::<T>(&map);
    made.dim() == shape && bits(&made.as_standard_layout().to_owned()) == bits(&values)
}

#[test]
fn an_identity_model_gives_back_the_input_exactly() {
    let odd = |bits: usize| {
        [f32::INFINITY, -0.0, f32::MAX, 1e-42]
            .get(bits % 50)
            .copied()
            .unwrap_or(bits as f32 / 3.0 + 8.0)
    };
    for seed in 0..12 {
        assert!(identity_gives_the_input(seed, 7u8, |bits| bits as u8 | 8), "seed {seed}");
        assert!(identity_gives_the_input(seed + 12, 7i16, |bits| bits as i16 | 8), "seed {seed}");
        assert!(
            identity_gives_the_input(seed + 24, 7u32, |bits| (bits as u32 * 2) | 9),
            "seed {seed}"
        );
        assert!(identity_gives_the_input(seed + 36, 7f32, odd), "seed {seed}");
        assert!(
            identity_gives_the_input(seed + 48, 7f64, |bits| bits as f64 / 3.0 + 8.0),
            "seed {seed}"
        );
    }
}

/// Scores for three classes that differ from window to window, as band, z, y and x.
fn scores(meta: &Meta) -> Array4<f32> {
    let mut dice = Dice::new(meta.index);
    let [z, y, x] = meta.shape;
    Array::from_shape_simple_fn((3, z, y, x), || dice.roll(0..1 << 20) as f32 / (1 << 20) as f32)
}

fn model(batch: &Batch) -> ArrayD<f32> {
    let samples: Vec<_> = batch.meta.iter().map(scores).collect();
    let all =
        ndarray::stack(Axis(0), &samples.iter().map(|sample| sample.view()).collect::<Vec<_>>())
            .unwrap();
    if all.dim().2 == 1 { all.index_axis_move(Axis(2), 0).into_dyn() } else { all.into_dyn() }
}

/// Blends the scores of all windows at once, pixel by pixel.
fn reference(blend: Blend, batches: &[Batch], [depth, height, width]: [usize; 3]) -> Array4<f64> {
    let windows: Vec<_> =
        batches.iter().flat_map(|batch| &batch.meta).map(|meta| (meta, scores(meta))).collect();
    Array::from_shape_fn((3, depth, height, width), |(band, z, y, x)| {
        let covering = windows.iter().filter_map(|(meta, scores)| {
            let within: [i64; 3] =
                std::array::from_fn(|axis| [z, y, x][axis] as i64 - meta.origin[axis]);
            let value =
                scores.get((band, within[0] as usize, within[1] as usize, within[2] as usize))?;
            Some((
                f64::from(*value),
                (0..3).map(move |axis| (within[axis] as f64 + 0.5, meta.shape[axis] as f64)),
            ))
        });
        if blend == Blend::Crop {
            // Of two centres that are equally near, the later wins.
            let distances = covering.map(|(value, axes)| {
                (axes.map(|(at, len)| (at + 0.1 - len / 2.0).abs()).sum::<f64>(), value)
            });
            return distances.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1;
        }
        let hann = |(at, len): (f64, f64)| 0.5 - 0.5 * (2.0 * PI * at / len).cos();
        let weighted = covering.map(|(value, axes)| {
            (value, if blend == Blend::Smooth { axes.map(hann).product() } else { 1.0 })
        });
        let (sum, total) = weighted.fold((0.0, 0.0), |(sum, total), (value, weight)| {
            (sum + value * weight, total + weight)
        });
        sum / total
    })
}

fn assert_close(made: &ArrayD<f32>, expected: &Array4<f64>) {
    assert_eq!(made.len(), expected.len());
    assert!(
        made.iter()
            .zip(expected)
            .all(|(made, expected)| (f64::from(*made) - expected).abs() < 1e-5)
    );
}

#[test]
#[ignore = "needs the COG validator"]
fn each_blend_equals_a_reference_in_memory() {
    let (folder, mut dice) = (tempdir().unwrap(), Dice::new(3));
    let input = folder.path().join("input.tif");
    SCENE.write(&input, Array3::<u8>::ones((1, 70, 93)).view());
    let sampler = GridSampler::new([24, 31]).stride([9, 20]).build(&open(&input)).unwrap();
    let mut batches = load(&sampler, LoaderOptions::new().batch_size(3));
    for blend in BLENDS {
        let expected = reference(blend, &batches, [1, 70, 93]);
        let [map, classes] =
            ["map", "classes"].map(|name| folder.path().join(format!("{name}-{blend}.tif")));
        stitch_somehow(
            &mut dice,
            StitchOptions::new().blend(blend),
            &sampler,
            &map,
            &mut batches,
            model,
        );
        assert_close(&read::<f32>(&map).into_dyn(), &expected);

        stitch_somehow(
            &mut dice,
            StitchOptions::new().blend(blend).classes(true),
            &sampler,
            &classes,
            &mut batches,
            model,
        );
        for ((_, y, x), &class) in read::<u8>(&classes).indexed_iter() {
            let scores = expected.slice(s![.., 0, y, x]);
            assert!(scores.iter().all(|score| *score < scores[usize::from(class)] + 1e-5));
        }
        assert!(
            gdal::Dataset::open(&classes).unwrap().rasterband(1).unwrap().color_table().is_some()
        );
        assert_cloud_optimised(&[&map, &classes]);
    }
}

#[test]
#[ignore = "needs QUADRAT_PYTHON"]
#[cfg(feature = "zarr")]
fn volumes_are_stitched_from_cubes_and_from_slices() {
    let (folder, mut dice) = (tempdir().unwrap(), Dice::new(4));
    let input = folder.path().join("input.zarr");
    let script = "
import sys, numpy, zarr
array = zarr.create_array(sys.argv[1], shape=(21, 30, 37), chunks=(8, 8, 8), dtype='uint16')
array[...] = numpy.arange(21 * 30 * 37).reshape(21, 30, 37)
array.attrs.update(voxel_size=[40, 4, 4], offset=[80, 8, 8], units='nm')
";
    python(script, &[&input]);
    let cubes = GridSampler::new([8, 16, 12]).stride([5, 9, 7]).build(&open(&input)).unwrap();
    let slices = GridSampler::new([16, 12]).stride([9, 7]).build(&open(&input)).unwrap();
    let path = |name: &str| folder.path().join(format!("{name}.zarr"));
    for (name, sampler) in [("cubes", &cubes), ("slices", &slices)] {
        let mut batches = load(sampler, LoaderOptions::new().batch_size(5).flips(true));
        stitch_somehow(
            &mut dice,
            StitchOptions::new(),
            sampler,
            &path(name),
            &mut batches,
            identity::<u16>,
        );
    }
    for made in read_zarr::<u16>(&[&path("cubes").join("0"), &path("slices").join("0")]) {
        assert!(made.shape() == [21, 30, 37] && made.into_iter().eq(0..21 * 30 * 37));
    }
    let image = &zarr_json(&path("cubes"))["attributes"]["ome"]["multiscales"][0];
    let place = &image["datasets"][0]["coordinateTransformations"];
    assert_eq!(image["axes"][0]["unit"], "nanometer");
    assert_eq!(
        [&place[0]["scale"], &place[1]["translation"]],
        [&serde_json::json!([40.0, 4.0, 4.0]), &serde_json::json!([100.0, 10.0, 10.0])]
    );

    let mut batches = load(&cubes, LoaderOptions::new().batch_size(5));
    let paths = BLENDS.map(|blend| {
        stitch_somehow(
            &mut dice,
            StitchOptions::new().blend(blend),
            &cubes,
            &path(&blend.to_string()),
            &mut batches,
            model,
        );
        path(&blend.to_string()).join("0")
    });
    for (made, blend) in
        read_zarr::<f32>(&paths.each_ref().map(PathBuf::as_path)).iter().zip(BLENDS)
    {
        assert_close(made, &reference(blend, &batches, [21, 30, 37]));
    }
}

#[test]
fn nodata_stays_nodata_whatever_the_model_says() {
    let folder = tempdir().unwrap();
    let input = folder.path().join("input.tif");
    let values = Array3::from_shape_fn((2, 80, 80), |(_, y, x)| u16::from(x > y));
    Scene { nodata: Some(0.0), ..SCENE }.write(&input, values.view());
    let is_valid = values.index_axis(Axis(0), 0).mapv(|value| value > 0);
    let sampler = GridSampler::new(32).stride(20).min_valid(0.0001).build(&open(&input)).unwrap();
    let batches = load(&sampler, LoaderOptions::new().batch_size(4));
    let path = |name: &str| folder.path().join(name);
    let constant = |batch: &Batch| Array::from_elem((batch.meta.len(), 32, 32), 0.75f32).into_dyn();

    stitch(&StitchOptions::new(), &sampler, &path("scores.tif"), &batches, constant).unwrap();
    assert!(nodata_of(&path("scores.tif")).unwrap().is_nan());
    assert!(
        read::<f32>(&path("scores.tif"))
            .iter()
            .zip(&is_valid)
            .all(|(value, &is_valid)| if is_valid { *value == 0.75 } else { value.is_nan() })
    );

    stitch(&StitchOptions::new().classes(true), &sampler, &path("classes.tif"), &batches, constant)
        .unwrap();
    assert_eq!(nodata_of(&path("classes.tif")), Some(255.0));
    assert!(
        read::<u8>(&path("classes.tif"))
            .into_iter()
            .eq(is_valid.iter().map(|&is_valid| if is_valid { 1 } else { 255 }))
    );

    stitch(&StitchOptions::new(), &sampler, &path("whole.tif"), &batches, |batch| {
        constant(batch).mapv(|_| 0i32)
    })
    .unwrap();
    assert_eq!(mask_of(&path("whole.tif")), is_valid.mapv(|is_valid| 255 * u8::from(is_valid)));

    let mut stitcher = StitchOptions::new().build(&sampler, path("blind.tif")).unwrap();
    let error =
        stitcher.add_parts(&batches[0].meta, constant(&batches[0]).view(), None).unwrap_err();
    assert!(error.to_string().contains("`valid`"), "{error}");
}

/// Three dates of one place, and one of them in the next UTM zone. Each holds its own number.
#[test]
fn the_maps_of_parts_make_up_the_scene_and_have_nothing_of_each_other() {
    let folder = tempdir().unwrap();
    let input = folder.path().join("input.tif");
    let values = Array3::from_shape_fn((1, 70, 83), |(_, y, x)| (1 + 83 * y + x) as u16);
    SCENE.write(&input, values.view());
    let splitter = Splitter::cells("60,40".parse().unwrap()).cell_size("13px".parse().unwrap());
    let split = splitter.split(&open(&input)).unwrap();
    for (number, blend) in BLENDS.into_iter().enumerate() {
        let mut sum = Array3::<f32>::zeros(values.dim());
        for name in split.names() {
            let sampler =
                GridSampler::new(20).stride(15).build(&split.part(name).unwrap()).unwrap();
            let path = folder.path().join(format!("{name}{number}.tif"));
            let mut stitcher = StitchOptions::new().blend(blend).build(&sampler, &path).unwrap();
            for batch in load(&sampler, LoaderOptions::new().flips(true)) {
                let outputs = identity::<u16>(&batch).mapv(|value| f32::from(value) + 0.5);
                stitcher.add_parts(&batch.meta, outputs.view(), None).unwrap();
            }
            stitcher.finish().unwrap();
            sum += &read::<f32>(&path).mapv(|value| if value.is_nan() { 0.0 } else { value });
        }
        assert_eq!(sum, values.mapv(|value| f32::from(value) + 0.5));
    }
}

fn dated_scenes(folder: &Path) -> Config {
    let scenes = [
        ("a_2019", 32615, 60),
        ("a_2020", 32615, 60),
        ("a_2021", 32615, 60),
        ("b_2021", 32616, 40),
    ];
    for (value, (name, epsg, side)) in (1u8..).zip(scenes) {
        Scene { epsg, ..SCENE }.write(
            &folder.join(format!("input/{name}.tif")),
            Array3::from_elem((1, side, side), value).view(),
        );
    }
    Config::new().layer("image", Layer::image([folder.join("input")]).pattern(r"_(?P<date>\d{4})"))
}

#[test]
fn ranks_share_the_scenes_and_a_rerun_skips_those_that_are_finished() {
    let folder = tempdir().unwrap();
    let sampler = GridSampler::new(32).build(&dated_scenes(folder.path()).open().unwrap()).unwrap();
    let maps = folder.path().join("maps");
    let run = |options: StitchOptions, most_batches| {
        let mut stitcher = options.build(&sampler, &maps)?;
        let batches =
            stitcher.sampler().map(|own| load(own, LoaderOptions::new())).unwrap_or_default();
        batches
            .iter()
            .take(most_batches)
            .try_for_each(|batch| stitcher.add(batch, identity::<u8>(batch).view()))?;
        stitcher.finish().map(|paths| (batches.len(), paths.len()))
    };
    let rank = |rank| StitchOptions::new().rank(rank).world_size(2).resume(true).model_name("a");
    assert_eq!(run(rank(0), 100).unwrap(), (8, 4));
    assert!(run(rank(1), 6).unwrap_err().to_string().contains("2 of its windows never came"));
    assert_eq!(names_in(&maps).len(), 3);
    assert_eq!([run(rank(0), 100).unwrap(), run(rank(1), 100).unwrap()], [(0, 4), (4, 4)]);

    let names = names_in(&maps);
    assert_eq!(names, ["a_2019_2019.tif", "a_2020_2020.tif", "a_2021_2021.tif", "b_2021_2021.tif"]);
    for (value, name) in (1u8..).zip(names) {
        assert!(read::<u8>(&maps.join(name)).iter().all(|made| *made == value));
    }
    assert_eq!(run(StitchOptions::new(), 100).unwrap_err().kind(), ErrorKind::Write);
}

#[test]
fn scenes_join_into_one_map_only_on_one_grid_and_date() {
    let folder = tempdir().unwrap();
    let config = dated_scenes(folder.path());
    let run = |config: Config, name: &str| {
        let sampler = GridSampler::new(32).pad(true).build(&config.open()?)?;
        stitch(
            &StitchOptions::new(),
            &sampler,
            &folder.path().join(name),
            &load(&sampler, LoaderOptions::new()),
            identity::<u8>,
        )
    };
    assert!(run(config.clone(), "map.tif").unwrap_err().to_string().contains("different dates"));
    assert!(
        run(config.clone(), "{date}.tif")
            .unwrap_err()
            .to_string()
            .contains("set the dataset's `crs`")
    );
    assert!(run(config.clone(), "input/maps").unwrap_err().to_string().contains("the input"));

    let paths = run(config.crs("EPSG:32615"), "{date}.tif").unwrap();
    assert_eq!(paths, ["2019.tif", "2020.tif", "2021.tif"].map(|name| folder.path().join(name)));
    let file = gdal::Dataset::open(&paths[2]).unwrap();
    assert_eq!(file.spatial_ref().unwrap().auth_code().unwrap(), 32615);
    // The middle of the scene in the other zone, as GDAL places it.
    let [from, to] =
        [32616, 32615].map(|epsg| gdal::spatial_ref::SpatialRef::from_epsg(epsg).unwrap());
    let (mut xs, mut ys) = ([500_200.0], [3_999_800.0]);
    gdal::spatial_ref::CoordTransform::new(&from, &to)
        .unwrap()
        .transform_coords(&mut xs, &mut ys, &mut [])
        .unwrap();
    let [left, width, _, top, _, height] = file.geo_transform().unwrap();
    let at = |x: f64, y: f64| {
        let pixel = (((x - left) / width) as isize, ((y - top) / height) as isize);
        file.rasterband(1).unwrap().read_as::<u8>(pixel, (1, 1), (1, 1), None).unwrap().data()[0]
    };
    assert_eq!([at(500_300.0, 3_999_700.0), at(xs[0], ys[0])], [3, 4]);
}

#[test]
fn padding_is_ignored_and_wrong_batches_are_refused() {
    let folder = tempdir().unwrap();
    let (input, map) = (folder.path().join("input.tif"), folder.path().join("map.tif"));
    let values = Array3::from_shape_fn((1, 48, 48), |(_, y, x)| (y * 48 + x) as u16);
    SCENE.write(&input, values.view());
    let (data, options) = (open(&input), StitchOptions::new());
    let sampler = GridSampler::new(16).build(&data).unwrap();
    let batches: Vec<Batch> = (0..4)
        .flat_map(|rank| load(&sampler, LoaderOptions::new().rank(rank).world_size(4)))
        .collect();
    assert_eq!(batches.iter().filter(|batch| batch.meta[0].is_padding).count(), 3);

    let fails = |batches: &[Batch], model: &dyn Fn(&Batch) -> ArrayD<u16>, words: &str| {
        let error = stitch(&options, &sampler, &map, batches, model).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
        assert_eq!(names_in(folder.path()), ["input.tif"]);
    };
    fails(&batches[1..], &identity, "1 of its windows never came");
    fails(
        &[
            load(&sampler, LoaderOptions::new()).remove(0),
            load(&sampler, LoaderOptions::new()).remove(0),
        ],
        &identity,
        "twice",
    );
    fails(
        &load(&GridSampler::new(16).stride(5).build(&data).unwrap(), LoaderOptions::new()),
        &identity,
        "no window",
    );
    fails(&batches, &|_| ArrayD::zeros(vec![1, 16, 15]), "[16, 16]");
    fails(&batches, &|_| ArrayD::zeros(vec![2, 16, 16]), "1 samples");
    fails(
        &batches,
        &|batch| ArrayD::zeros(vec![1, 1 + batch.meta[0].index as usize, 16, 16]),
        "earlier ones",
    );
    assert!(options.build(&RandomSampler::new(16).build(&data).unwrap(), &map).is_err());
    assert!(
        options.clone().write(WriteOptions::new().force(true)).build(&sampler, &input).is_err()
    );

    stitch(&options, &sampler, &map, &batches, identity::<u16>).unwrap();
    assert_eq!(read::<u16>(&map), values);
}
