//! Random windows are spread evenly over all that brute force finds.

use std::collections::BTreeSet;

use quadrat::{Align, Dataset, ErrorKind, LoaderOptions, Order, Overlap, RandomSampler, Splitter};

use crate::support::*;

/// Enough draws that an outcome which is missed cannot be chance.
const EACH: usize = 20;

#[track_caller]
fn assert_draws(sampler: RandomSampler, data: &Dataset, fits: Vec<[i64; 2]>) {
    let sampler = sampler.count((EACH * fits.len()) as u64).build(data).unwrap();
    assert_even(fits, positions(&sampler));
}

#[test]
fn draws_are_even_on_ragged_and_overlapping_mosaics() {
    for seed in 0..8 {
        let patches = Dice::new(seed).patches(5, 20, 4..18);
        let (folder, size) = (Folder::of_patches(&patches), 3 + seed as usize % 4);
        let fits = Patch::fits(&Patch::union(&patches), size as i64);
        assert_draws(RandomSampler::new(size).seed(seed), &folder.mosaic(), fits);
    }
}

#[test]
fn separate_files_each_offer_all_their_positions() {
    let patches = Dice::new(1).patches(4, 8, 8..16);
    let folder = Folder::of_patches(&patches);
    let source = |number: usize| folder.at(&format!("image/{number:02}.tif")).display().to_string();
    let of_file = |number: usize| {
        Patch::fits(&Patch::union(&patches[number..=number]), 5)
            .into_iter()
            .map(move |at| (source(number), at))
    };
    let fits: Vec<_> = (0..4).flat_map(of_file).collect();
    let data = folder.config().overlap(Overlap::Separate).open().unwrap();
    let sampler = RandomSampler::new(5).count((EACH * fits.len()) as u64).build(&data).unwrap();
    assert_even(fits, metas(&sampler).iter().map(|meta| (meta.source.clone(), position(meta))));
}

#[test]
fn draws_are_even_in_parts() {
    for seed in 0..3 {
        let patches = Dice::new(seed).patches(4, 20, 14..26);
        let splitter = Splitter::cells(shares("60,40")).cell_size(length("7px")).size(4).seed(seed);
        let folder = Folder::of_patches(&patches);
        let split = splitter.split(&folder.mosaic()).unwrap();
        for name in split.names() {
            let fits = Patch::fits(&ground_of(&split, name, &patches), 4);
            assert_draws(RandomSampler::new(4), &split.part(name).unwrap(), fits);
        }
    }
}

#[test]
fn aligned_draws_are_even_over_the_positions_that_touch_the_fewest_blocks() {
    let patches = [
        Patch { x: 0, y: 0, width: 48, height: 50 },
        Patch { x: 48, y: 16, width: 39, height: 45 },
    ];
    let folder = Folder::of_patches(&patches);
    let splitter = Splitter::cells(shares("80,20")).cell_size(length("27px"));
    let split = splitter.split(&folder.open()).unwrap();
    let grounds = [
        (folder.open(), Patch::union(&patches)),
        (split.part("train").unwrap(), ground_of(&split, "train", &patches)),
    ];
    for (data, ground) in grounds {
        for size in [10, 16, 27] {
            let blocks = |at: i64| (at + size - 1) / 16 - at / 16;
            let mut fits = Patch::fits(&ground, size);
            fits.retain(|at| at.map(blocks) == [blocks(0); 2]);
            assert_draws(RandomSampler::new(size as usize).align(Align::Block), &data, fits);
        }
    }
}

#[test]
fn a_pooled_order_leaves_every_position_as_likely() {
    for seed in 0..3 {
        let patches = Dice::new(seed).patches(4, 24, 6..20);
        let (folder, fits) =
            (Folder::of_patches(&patches), Patch::fits(&Patch::union(&patches), 2));
        let sampler =
            RandomSampler::new(2).order(Order::Pooled).count(5000).build(&folder.mosaic());
        let loader = LoaderOptions::new().build(&sampler.unwrap()).unwrap();
        // Samples of one epoch depend on each other, so each comes from another.
        let draw = |epoch: u64| position(&loader.get(epoch, epoch * 37 % 5000).unwrap().meta[0]);
        assert_even(fits.clone(), (0..(EACH * fits.len()) as u64).map(draw));
    }
}

#[test]
fn a_pooled_batch_mixes_neighbourhoods_that_each_rank_keeps_to() {
    let folder = Folder::new();
    Raster::new(1024, 1024).write(folder.at("image/a.tif"), 1, |_, _| 0u8);
    let sampler = RandomSampler::new(8).order(Order::Pooled).count(4096).build(&folder.open());
    let around: Vec<_> =
        positions(&sampler.unwrap()).iter().map(|at| at.map(|at| at / 64)).collect();
    assert!(around.chunks(16).all(|batch| BTreeSet::from_iter(batch).len() >= 8));
    // Each of 16 lanes stays for the 64 windows that would tile its neighbourhood.
    for visits in around.chunks(16 * 64) {
        assert!(BTreeSet::from_iter(visits).len() <= 16);
        assert!(BTreeSet::from_iter(visits.iter().skip(1).step_by(4)).len() <= 4);
    }
    assert!(BTreeSet::from_iter(&around).len() > 48);
}

#[test]
fn files_are_drawn_by_their_positions_and_their_corners_are_seen() {
    let patches = [
        Patch { x: 0, y: 0, width: 17, height: 18 },
        Patch { x: 100, y: 0, width: 21, height: 24 },
    ];
    let folder = Folder::of_patches(&patches);
    let drawn = positions(&RandomSampler::new(16).count(10_000).build(&folder.open()).unwrap());
    assert_near(drawn.iter().filter(|at| at[0] < 100).count() as f64 / 1e4, 0.1, 0.012);
    assert!(
        [[0, 0], [1, 2], [100, 0], [105, 0], [100, 8], [105, 8]]
            .iter()
            .all(|at| drawn.contains(at))
    );
}

#[test]
fn a_batch_draws_on_as_many_files_as_chance_gives() {
    let patches =
        Vec::from_iter((0..100).map(|at| Patch::square([at % 10 * 30, at / 10 * 30], 20)));
    let folder = Folder::of_patches(&patches);
    let sampler = RandomSampler::new(8).count(3200).build(&folder.open()).unwrap();
    let loader = LoaderOptions::new().batch_size(32).memory(quadrat::Bytes::mib(8)).build(&sampler);
    let files = |batch: &quadrat::Batch| {
        BTreeSet::from_iter(batch.meta.iter().map(|meta| &meta.source)).len()
    };
    let mean = all(&loader.unwrap()).iter().map(files).sum::<usize>() as f64 / 100.0;
    assert_near(mean, 100.0 * (1.0 - 0.99f64.powi(32)), 0.8);
}

#[test]
fn files_as_large_as_the_window_have_one_position_and_smaller_ones_are_padded_or_explained() {
    let of_size = |width, height| Folder::of_patches(&[Patch { x: 0, y: 0, width, height }]);
    let (sampler, small) = (RandomSampler::new(128).count(40), of_size(56, 67));
    for (width, fits) in [(128, vec![[0, 0]]), (129, vec![[0, 0], [1, 0]])] {
        assert_draws(sampler.clone(), &of_size(width, 128).open(), fits);
    }
    assert_says(
        &refusal(ErrorKind::Data, sampler.build(&small.open())),
        &["128", "67 x 56", "pad"],
    );
    let padded = sampler.clone().count(1).pad(true).build(&small.open()).unwrap();
    let batch = whole(LoaderOptions::new().valid(true), &padded);
    let (image, valid) =
        (batch.array::<u16>("image").unwrap(), batch.array::<u8>("image_valid").unwrap());
    for [x, y] in Patch::square([0, 0], 128).pixels().map(|at| at.map(|at| at as usize)) {
        let wanted = if x < 56 && y < 67 { (x as u16, y as u16, 1) } else { (0, 0, 0) };
        assert_eq!((image[[0, 0, y, x]], image[[0, 1, y, x]], valid[[0, y, x]]), wanted);
    }

    Raster::new(128, 128).at(500, 0).coordinates(small.at("image/large.tif"));
    assert_says(&sampler.build(&small.open()).unwrap().warnings().join("\n"), &["00.tif", "pad"]);
}
