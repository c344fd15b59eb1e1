//! What the loader does to values and to their orientation.

use std::collections::BTreeMap;

use quadrat::{Batch, GridSampler, Layer, LoaderOptions, Normalize, RandomSampler};

use crate::support::*;

const SIDE: i64 = 24;

fn is_missing([x, y]: [i64; 2]) -> bool {
    (x + 2 * y) % 7 == 0
}

fn value(band: usize, at: [i64; 2]) -> f32 {
    match is_missing(at) {
        true if at[0] % 2 == 0 => f32::NAN,
        true => -9999.0,
        false => (at[0] * 3 + at[1] + 100 * band as i64) as f32,
    }
}

/// 255 is nodata.
fn class([x, y]: [i64; 2]) -> u8 {
    [10, 12, 200, 255][(x / 2 + y) as usize % 4]
}

fn folder() -> Folder {
    let (folder, raster) = (Folder::new(), Raster::new(SIDE, SIDE));
    raster.nodata(-9999.0).write(folder.at("image/a.tif"), 2, value);
    raster.nodata(255.0).write(folder.at("mask/a.tif"), 1, |_, at| class(at));
    folder
}

fn load(options: LoaderOptions, image: Layer) -> Batch {
    let folder = folder();
    let data = folder.config().layer("image", image).open().unwrap();
    whole(options, &GridSampler::new(SIDE as usize).build(&data).unwrap())
}

fn plain(options: LoaderOptions) -> Batch {
    load(options, Layer::image(["image"]))
}

fn pixels() -> impl Iterator<Item = [i64; 2]> {
    Patch::square([0, 0], SIDE).pixels()
}

#[track_caller]
fn assert_image(batch: &Batch, wanted: impl Fn(usize, f64) -> f64) {
    let image = batch.array::<f32>("image").unwrap();
    assert_eq!(image.shape(), [1, 2, 24, 24]);
    let places = (0..2).flat_map(|band| pixels().map(move |at| (band, at)));
    for (&got, (band, at)) in image.iter().zip(places) {
        let wanted = if is_missing(at) { 0.0 } else { wanted(band, value(band, at).into()) };
        assert_near(got.into(), wanted, 1e-4);
    }
}

#[track_caller]
fn assert_mask(batch: &Batch, wanted: impl Fn([i64; 2]) -> i64) {
    assert_eq!(
        batch.array::<i64>("mask").unwrap().as_slice().unwrap(),
        Vec::from_iter(pixels().map(wanted))
    );
}

#[test]
fn a_cast_applies_scale_and_offset_and_zeroes_what_is_missing() {
    let layer = Layer::image(["image"]).scale([0.5, 2.0]).offset([-1.0]);
    let batch = load(LoaderOptions::new().cast(true), layer.clone());
    assert_image(&batch, |band, value| value * [0.5, 2.0][band] - 1.0);
    assert_mask(&batch, |at| if is_missing(at) { -100 } else { class(at).into() });

    let batch =
        load(LoaderOptions::new().normalize("image", Normalize::new([3.0, 50.0], [4.0])), layer);
    assert_image(&batch, |band, value| (value * [0.5, 2.0][band] - 1.0 - [3.0, 50.0][band]) / 4.0);
    assert_eq!(batch.tensors["mask"].as_bytes(), Vec::from_iter(pixels().map(class)));
}

#[test]
fn statistics_normalise_the_valid_pixels() {
    let valid = || pixels().filter(|at| !is_missing(*at)).map(|at| f64::from(value(0, at)));
    let mean = valid().sum::<f64>() / valid().count() as f64;
    let std =
        (valid().map(|value| (value - mean).powi(2)).sum::<f64>() / valid().count() as f64).sqrt();
    let batch = plain(LoaderOptions::new().normalize_with(&folder().open().stats().unwrap()));
    assert_image(&batch, |band, value| (value - mean - 100.0 * band as f64) / std);
}

#[test]
fn classes_are_remapped_and_ignored_where_either_layer_is_invalid() {
    let options = LoaderOptions::new().remap("mask", [(10, 0), (200, 10), (-5, 1)]);
    let remapped = |at| match class(at) {
        10 => 0,
        200 => 10,
        other => other.into(),
    };
    assert_mask(&plain(options.clone()), |at| if is_missing(at) { -100 } else { remapped(at) });
    let ignored = |at| if is_missing(at) || class(at) == 255 { -100 } else { remapped(at) };
    assert_mask(&plain(options.ignore(-100)), ignored);
}

#[test]
fn each_layer_has_its_own_validity() {
    let batch = plain(LoaderOptions::new().valid(true));
    let flags =
        |is_valid: fn([i64; 2]) -> bool| Vec::from_iter(pixels().map(|at| u8::from(is_valid(at))));
    assert_eq!(batch.tensors["image_valid"].as_bytes(), flags(|at| !is_missing(at)));
    assert_eq!(batch.tensors["mask_valid"].as_bytes(), flags(|at| class(at) != 255));
    assert!(batch.tensors["mask_valid"].is_boolean() && !batch.tensors["mask"].is_boolean());
}

/// The pixel of the lattice under the centre of each pixel of a window.
fn ground([a, b, c, d, e, f]: [f64; 6], height: usize, width: usize) -> Vec<[i64; 2]> {
    let place = |at: [i64; 2]| {
        let [x, y] = at.map(|at| at as f64 + 0.5);
        let away = [a * x + b * y + c - Raster::CORNER[0], Raster::CORNER[1] - (d * x + e * y + f)];
        away.map(|metres| (metres / Raster::PIXEL).floor() as i64)
    };
    Raster::new(width as i64, height as i64).patch.pixels().map(place).collect()
}

#[test]
fn flips_and_turns_move_all_layers_and_the_transform_alike() {
    let folder = Folder::of_square(80);
    Raster::new(80, 80).nodata(255.0).write(folder.at("mask/a.tif"), 1, |_, at| class(at));
    for (flips, turns, [height, width], ways) in
        [(true, false, [7, 20], 4), (false, true, [19, 19], 4), (true, true, [19, 19], 8)]
    {
        let context = Layer::image(["image"]).size([height + 6, width + 6]);
        let data = folder.config().layer("context", context).open().unwrap();
        let sampler = RandomSampler::new([height, width]).count(240).build(&data).unwrap();
        let options = LoaderOptions::new().flips(flips).turns(turns).valid(true).ignore(-1);
        let batches = all(&options.build(&sampler).unwrap());
        for batch in &batches {
            let meta = &batch.meta[0];
            for (layer, more) in [("image", 0), ("context", 6)] {
                let (height, width) = (height + more, width + more);
                let under = ground(meta.transform_of(height, width), height, width);
                let wanted =
                    [0, 1].map(|band| Vec::from_iter(under.iter().map(|at| at[band] as u16)));
                assert_eq!(batch.array::<u16>(layer).unwrap().as_slice().unwrap(), wanted.concat());
            }
            let under = ground(meta.transform, height, width);
            assert_eq!(under.iter().min(), Some(&[meta.origin[2], meta.origin[1]]));
            let classes =
                under.iter().map(|&at| if class(at) == 255 { -1 } else { class(at).into() });
            assert!(batch.array::<i64>("mask").unwrap().iter().copied().eq(classes.clone()));
            assert!(
                batch.tensors["mask_valid"]
                    .as_bytes()
                    .iter()
                    .copied()
                    .eq(classes.map(|class| u8::from(class >= 0)))
            );
            let [a, b, _, d, e, _] = meta.transform;
            assert!(flips || a * e - b * d < 0.0, "a turn must not mirror");
        }
        let drawn = batches.iter().map(|batch| format!("{:?}", batch.meta[0].orientation));
        let kinds = std::collections::BTreeSet::from_iter(drawn.clone());
        assert_eq!(kinds.len(), ways);
        assert_even(kinds, drawn);
        let unflipped = metas(&sampler).into_iter().map(|meta| meta.origin);
        assert!(unflipped.eq(batches.iter().map(|batch| batch.meta[0].origin)));
    }
}

#[test]
fn counted_pixels_follow_the_flips() {
    let folder = Folder::of_square(30);
    let sampler = GridSampler::new(12).stride(7).build(&folder.open()).unwrap();
    let batch = whole(LoaderOptions::new().flips(true).turns(true).counted(true), &sampler);
    let under = batch.meta.iter().flat_map(|meta| ground(meta.transform, 12, 12));
    let mut counts = BTreeMap::new();
    under
        .zip(batch.tensors["counted"].as_bytes())
        .for_each(|(at, flag)| *counts.entry(at).or_insert(0) += flag);
    assert!(counts.len() == 900 && counts.values().all(|count| *count == 1));
}
