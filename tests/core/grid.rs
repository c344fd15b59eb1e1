//! A grid covers all of a part, shows nothing else, and counts each pixel once.

use std::collections::BTreeSet;

use quadrat::{
    Batch, Config, Dataset, ErrorKind, GridSampler, Layer, LoaderOptions, RandomSampler, Sampler,
    Split, Splitter,
};
use serde_json::{Value, json};

use crate::support::*;

type Ground = BTreeSet<[i64; 2]>;

#[test]
fn the_last_windows_lie_flush_with_the_edges() {
    let folder = Folder::of_square(600);
    let sampler = GridSampler::new(512).stride(256).build(&folder.open()).unwrap();
    assert_eq!((sampler.len(), sampler.unreached()), (4, Some((0, 360_000))));
    assert_eq!(positions(&sampler), [[0, 0], [88, 0], [0, 88], [88, 88]]);
}

/// Every pixel of each window in turn, with whether it is set in the array of flags `name`.
fn flags(batch: &Batch, name: &str) -> Vec<([i64; 2], bool)> {
    let windows = batch.meta.iter().map(|meta| Patch::square(position(meta), meta.shape[2] as i64));
    let flags = batch.tensors[name].as_bytes().iter().map(|&flag| flag == 1);
    windows.flat_map(Patch::pixels).zip(flags).collect()
}

/// The windows show `ground` and nothing else, and count each pixel of `reached` once.
#[track_caller]
fn assert_counts(sampler: &Sampler, ground: &Ground, reached: &Ground) {
    let batch = whole(LoaderOptions::new().counted(true).valid(true), sampler);
    let area = batch.meta[0].shape[2].pow(2);
    let shown = flags(&batch, "image_valid");
    assert!(shown.iter().all(|(at, is_valid)| *is_valid == ground.contains(at)));
    let wanted = shown.chunks(area).flat_map(|window| {
        [0, 1].map(|band| window.iter().map(move |(at, is_valid)| at[band] * i64::from(*is_valid)))
    });
    let image = batch.array::<u16>("image").unwrap();
    assert!(image.iter().map(|&value| i64::from(value)).eq(wanted.flatten()));

    let counted = flags(&batch, "counted");
    assert!(counted.chunks(area).all(|window| window.iter().any(|pixel| pixel.1)));
    let mut counted = Vec::from_iter(counted.iter().filter(|pixel| pixel.1).map(|pixel| pixel.0));
    counted.sort_unstable();
    assert!(counted.iter().eq(reached), "{} of {} are counted", counted.len(), reached.len());
    let unreached = (ground.len() - reached.len()) as u64;
    assert_eq!(sampler.unreached(), Some((unreached, ground.len() as u64)));
    let warning = format!("no window reaches {unreached} of");
    assert_eq!(sampler.warnings().iter().any(|said| said.contains(&warning)), unreached > 0);
}

#[track_caller]
fn assert_covers(data: &Dataset, ground: &Ground, size: i64, stride: i64) {
    let grid = GridSampler::new(size as usize).stride(stride as usize).shuffle(stride % 2 == 0);
    let padded = grid.build(data).unwrap();
    assert_counts(&padded, ground, ground);

    let fits = Patch::fits(ground, size).into_iter().map(|at| Patch::square(at, size));
    let unpadded = grid.pad(false).build(data).unwrap();
    assert_counts(&unpadded, ground, &Patch::union(&Vec::from_iter(fits)));
    if unpadded.unreached() == padded.unreached() {
        assert_eq!(positions(&padded), positions(&unpadded));
    }
}

#[test]
fn ragged_and_overlapping_mosaics_are_covered() {
    for seed in 0..40 {
        let mut dice = Dice::new(seed);
        let (mut patches, size) = (dice.patches(6, 40, 3..30), dice.roll(4..11));
        patches.push(Patch::square([20, 20], 10));
        let folder = Folder::of_patches(&patches);
        for stride in [size, dice.roll(2..size)] {
            assert_covers(&folder.mosaic(), &Patch::union(&patches), size, stride);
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
        let split = splitter.seed(seed).split(&folder.mosaic()).unwrap();
        for name in split.names() {
            let (part, ground) = (split.part(name).unwrap(), ground_of(&split, name, &patches));
            assert_covers(&part, &ground, 8, dice.roll(3..9));
        }
    }
}

/// The corner of a square of 90 pixels that lies above a slanting line, and its pixels.
fn triangle(data: &Dataset) -> (Dataset, Ground) {
    let mut file: Value =
        serde_json::from_str(&polygons("part", &[("test", Patch::square([0, 0], 90))])).unwrap();
    let ring = [[0.0, 0.0], [88.5, 0.0], [0.0, 88.5], [0.0, 0.0]].map(|[x, y]: [f64; 2]| {
        [Raster::CORNER[0] + x * Raster::PIXEL, Raster::CORNER[1] - y * Raster::PIXEL]
    });
    file["features"][0]["geometry"]["coordinates"] = json!([ring]);
    let folder = Folder::new();
    let split = Split::load(folder.put("parts.geojson", file.to_string()), data).unwrap();
    let inside = Patch::square([0, 0], 90).pixels().filter(|[x, y]| x + y + 2 <= 88);
    (split.part("test").unwrap(), inside.collect())
}

#[test]
fn a_slanting_border_is_reached_by_windows_of_any_size() {
    let folder = Folder::of_square(90);
    let (part, ground) = triangle(&folder.open());
    for (size, stride) in [(5, 5), (32, 32), (32, 11), (64, 64), (128, 128)] {
        let sampler = GridSampler::new(size).stride(stride).build(&part).unwrap();
        assert_counts(&sampler, &ground, &ground);
    }
}

#[test]
fn padding_is_not_valid_for_min_valid() {
    let folder = Folder::of_square(90);
    let (part, ground) = triangle(&folder.open());
    let all = positions(&GridSampler::new(32).build(&part).unwrap());
    let valid = |at: &[i64; 2]| {
        Patch::square(*at, 32).pixels().filter(|at| ground.contains(at)).count() as f64 / 1024.0
    };
    for share in [0.5, 0.9, 1.0] {
        let kept = positions(&GridSampler::new(32).min_valid(share).build(&part).unwrap());
        assert_eq!(kept, Vec::from_iter(all.iter().copied().filter(|at| valid(at) >= share)));
    }
    assert!(all.iter().any(|at| valid(at) < 1.0));
}

/// A square of 90 pixels, whose mask holds the number of each pixel, from 1.
fn numbered() -> Folder {
    let folder = Folder::of_square(90);
    Raster::new(90, 90).write(folder.at("mask/0.tif"), 1, |_, at| number(&at) as u16);
    folder
}

fn number([x, y]: &[i64; 2]) -> i64 {
    1 + 90 * y + x
}

#[test]
fn the_padding_of_a_mask_is_no_class() {
    let folder = numbered();
    let (part, ground) = triangle(&folder.open());
    let sampler = GridSampler::new(64).build(&part).unwrap();
    let cast = LoaderOptions::new().cast(true);
    let pixels = flags(&whole(cast.clone().valid(true), &sampler), "mask_valid");
    for (options, padding) in [(cast.clone(), -100), (cast.ignore(-1), -1)] {
        let wanted =
            pixels.iter().map(|(at, _)| if ground.contains(at) { number(at) } else { padding });
        assert!(
            whole(options.clone(), &sampler)
                .array::<i64>("mask")
                .unwrap()
                .iter()
                .copied()
                .eq(wanted)
        );
        assert!(options.build(&sampler).unwrap().warnings().is_empty());
    }
}

#[test]
fn a_wider_layer_keeps_to_the_part() {
    let folder = numbered();
    let wider = Layer::image(["image"]).size(24);
    let config = Config::new().base(folder.path()).layer("image", wider);
    let config = config.layer("mask", Layer::mask(["mask"]));
    let (part, ground) = triangle(&config.open().unwrap());
    let sampler = GridSampler::new(16).build(&part).unwrap();
    assert_eq!(sampler.unreached(), Some((0, ground.len() as u64)));
    let batch = whole(LoaderOptions::new(), &sampler);
    let image =
        Vec::from_iter(batch.array::<u16>("image").unwrap().iter().map(|&at| i64::from(at)));
    for (columns, rows) in image.chunks(2 * 24 * 24).map(|sample| sample.split_at(24 * 24)) {
        assert!(columns.iter().zip(rows).all(|(&x, &y)| ground.contains(&[x, y])));
    }
}

#[test]
fn each_label_comes_once_on_any_number_of_ranks() {
    let folder = numbered();
    let (part, ground) = triangle(&folder.open());
    let mut wanted = Vec::from_iter(ground.iter().map(number));
    wanted.sort_unstable();
    for grid in [GridSampler::new(32).stride(25).shuffle(true), GridSampler::new(128)] {
        let sampler = grid.build(&part).unwrap();
        for (world_size, batch_size) in [(1, 4), (2, 1), (3, 1), (3, 2), (4, 3), (7, 2), (50, 2)] {
            let options = LoaderOptions::new().once(true).ignore(-1).flips(true).threads(2);
            let options = options.world_size(world_size).batch_size(batch_size);
            let mut labels = Vec::<i64>::new();
            for rank in 0..world_size {
                let batches = all(&options.clone().rank(rank).build(&sampler).unwrap());
                assert_eq!(
                    batches.len() as u64,
                    sampler.len().div_ceil(world_size * batch_size as u64)
                );
                for batch in batches {
                    let before = labels.len();
                    labels
                        .extend(batch.array::<i64>("mask").unwrap().iter().filter(|&&at| at != -1));
                    assert!(labels.len() > before, "a batch has no loss");
                }
            }
            labels.sort_unstable();
            assert_eq!(labels, wanted, "{world_size} ranks, batches of {batch_size}");
        }
    }
}

#[test]
fn once_is_refused_where_repeats_cannot_be_marked() {
    let once = |size: usize, folder: &Folder, options: LoaderOptions| {
        options.once(true).build(&GridSampler::new(size).build(&folder.open()).unwrap())
    };
    let says = |loader, phrase| assert_says(&refusal(ErrorKind::Config, loader), &[phrase]);
    let labelled = numbered();
    let bare = Folder::of_square(90);
    says(once(32, &labelled, LoaderOptions::new()), "`ignore`");
    says(once(32, &bare, LoaderOptions::new()), "`counted`");
    says(once(30, &bare, LoaderOptions::new().world_size(2)), "batch_size");
    says(once(30, &bare, LoaderOptions::new().drop_last(true)), "drop_last");
    let fitting = once(30, &labelled, LoaderOptions::new().world_size(2).batch_size(2));
    assert_eq!(fitting.unwrap().len(), 3);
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
        let sampler =
            GridSampler::new(size as usize).stride(stride).build(&folder.mosaic()).unwrap();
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
