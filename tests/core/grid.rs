//! A grid covers all that any window can, and counts it once.

use std::collections::{BTreeMap, BTreeSet};

use quadrat::{Dataset, ErrorKind, GridSampler, LoaderOptions, RandomSampler, Splitter};

use crate::support::*;

#[test]
fn the_last_windows_lie_flush_with_the_edges() {
    let folder = Folder::of_square(600);
    let sampler = GridSampler::new(512).stride(256).build(&folder.open()).unwrap();
    assert_eq!((sampler.len(), sampler.unreached()), (4, Some((0, 360_000))));
    assert_eq!(positions(&sampler), [[0, 0], [88, 0], [0, 88], [88, 88]]);
}

#[track_caller]
fn assert_covers(data: &Dataset, ground: &BTreeSet<[i64; 2]>, size: i64, stride: i64) {
    let fits =
        Vec::from_iter(Patch::fits(ground, size).into_iter().map(|at| Patch::square(at, size)));
    let (reachable, grid) = (Patch::union(&fits), GridSampler::new(size as usize));
    let sampler = grid.stride(stride as usize).shuffle(stride % 2 == 0).build(data).unwrap();
    let batch = whole(LoaderOptions::new().counted(true), &sampler);
    assert_coordinates(&batch, "image");
    let corners: Vec<_> = batch.meta.iter().map(position).collect();
    assert_eq!(BTreeSet::from_iter(&corners).len() as u64, sampler.len(), "a window came twice");
    let mut counts = BTreeMap::new();
    let shown = corners.iter().flat_map(|&at| Patch::square(at, size).pixels());
    for (pixel, flag) in shown.zip(batch.tensors["counted"].as_bytes()) {
        *counts.entry(pixel).or_insert(0) += flag;
    }
    let wrong: Vec<_> = counts.iter().filter(|(_, count)| **count != 1).take(5).collect();
    assert!(wrong.is_empty(), "size {size}, stride {stride}: {wrong:?}");
    assert!(counts.keys().eq(&reachable), "{} of {} are covered", counts.len(), reachable.len());
    let unreached = (ground.len() - reachable.len()) as u64;
    assert_eq!(sampler.unreached(), Some((unreached, ground.len() as u64)));
}

#[test]
fn ragged_and_overlapping_mosaics_are_covered() {
    for seed in 0..40 {
        let mut dice = Dice::new(seed);
        let (mut patches, size) = (dice.patches(6, 40, 3..30), dice.roll(4..11));
        patches.push(Patch::square([20, 20], 10));
        let folder = Folder::of_patches(&patches);
        for stride in [size, dice.roll(2..size)] {
            assert_covers(&folder.open(), &Patch::union(&patches), size, stride);
        }
    }
}

#[test]
fn parts_are_covered() {
    for seed in 0..10 {
        let mut dice = Dice::new(seed);
        let patches = dice.patches(4, 30, 20..45);
        let splitter = Splitter::cells(shares("50,30,20")).cell_size(length("11px")).size(8);
        let folder = Folder::of_patches(&patches);
        let split = splitter.seed(seed).split(&folder.open()).unwrap();
        for name in split.names() {
            let (part, ground) = (split.part(name).unwrap(), ground_of(&split, name, &patches));
            assert_covers(&part, &ground, 8, dice.roll(3..9));
        }
    }
}

#[test]
fn a_stride_beyond_the_size_reports_the_gaps() {
    let folder = Folder::of_square(50);
    let sampler = GridSampler::new(8).stride(20).build(&folder.open()).unwrap();
    assert_eq!((sampler.len(), sampler.unreached()), (9, Some((2500 - 9 * 64, 2500))));
}

#[test]
fn a_shuffle_gives_the_same_windows_in_a_new_order_each_epoch() {
    let folder = Folder::of_square(70);
    let plain = positions(&GridSampler::new(8).build(&folder.open()).unwrap());
    let sampler = GridSampler::new(8).shuffle(true).build(&folder.open()).unwrap();
    let loader = LoaderOptions::new().batch_size(100).build(&sampler).unwrap();
    let epochs = [(); 2].map(|()| Vec::from_iter(all(&loader)[0].meta.iter().map(position)));
    assert!(epochs[0] != epochs[1] && epochs[0] != plain);
    assert!(epochs.iter().all(|epoch| BTreeSet::from_iter(epoch) == BTreeSet::from_iter(&plain)));
}

#[test]
fn only_a_grid_counts_pixels() {
    let sampler = RandomSampler::new(8).build(&sample_data()).unwrap();
    assert_eq!(sampler.unreached(), None);
    let refused = LoaderOptions::new().counted(true).build(&sampler);
    assert_says(&refusal(ErrorKind::Config, refused), &["grid"]);
}

#[test]
fn pixels_between_windows_are_counted() {
    for seed in 0..20 {
        let mut dice = Dice::new(seed);
        let (mut patches, size) = (dice.patches(6, 40, 3..30), dice.roll(2..6));
        patches.push(Patch::square([20, 20], 20));
        let (folder, ground) = (Folder::of_patches(&patches), Patch::union(&patches));
        let stride = [dice.roll(1..10) as usize, (size + dice.roll(1..4)) as usize];
        let sampler = GridSampler::new(size as usize).stride(stride).build(&folder.open()).unwrap();
        let shown =
            Vec::from_iter(positions(&sampler).into_iter().map(|at| Patch::square(at, size)));
        let unreached = ground.len() - Patch::union(&shown).len();
        assert_eq!(sampler.unreached(), Some((unreached as u64, ground.len() as u64)));
    }
}

#[test]
fn thousands_of_rows_are_covered_and_counted() {
    let folder = Folder::of_patches(&[Patch { x: 0, y: 0, width: 11, height: 15_000 }]);
    for (down, rows, missed_rows) in [(1, 14_999, 0), (3, 5000, 5000)] {
        let sampler = GridSampler::new(2).stride([down, 2]).build(&folder.open()).unwrap();
        // A grid with gaps adds no window flush with the edge.
        let (across, columns) = if missed_rows > 0 { (5, 10) } else { (6, 11) };
        let unreached = 11 * 15_000 - columns * (15_000 - missed_rows);
        assert_eq!(
            (sampler.len(), sampler.unreached()),
            (rows * across, Some((unreached, 165_000)))
        );
    }
}
