//! Each kind of split gives the shares, files or dates that were asked for.

use std::collections::{BTreeMap, BTreeSet};

use quadrat::{Dataset, ErrorKind, Fractions, GridSampler, Layer, RandomSampler, Split, Splitter};

use crate::support::*;

fn pixels(part: &Dataset) -> u64 {
    part.summary(1).unwrap().pixels
}

/// The names of the files that a part's windows fall on.
fn sources(split: &Split, part: &str) -> BTreeSet<String> {
    let windows = metas(&GridSampler::new(8).build(&split.part(part).unwrap()).unwrap());
    windows.iter().map(|meta| meta.source.rsplit_once('/').unwrap().1.to_owned()).collect()
}

#[test]
fn shares_of_ragged_mosaics_are_within_a_cell_of_those_asked_for_and_told_truly() {
    for seed in 0..12 {
        let mut dice = Dice::new(seed);
        let (patches, side) = (dice.patches(5, 100, 30..90), dice.roll(10..25));
        let asked =
            [dice.roll(40..80), dice.roll(5..30), dice.roll(5..30)].map(|share| share as f64);
        let fractions = Fractions::new(["a", "b", "c"].into_iter().zip(asked)).unwrap();
        let (folder, all) = (Folder::of_patches(&patches), Patch::union(&patches).len() as f64);
        let splitter = Splitter::cells(fractions).cell_size(length(&format!("{side}px")));
        let split = splitter.seed(seed).split(&folder.mosaic()).unwrap();
        for ((name, part), share) in split.summary().parts.iter().zip(asked) {
            let (ground, share) =
                (ground_of(&split, name, &patches), share / asked.iter().sum::<f64>());
            assert_eq!(pixels(&split.part(name).unwrap()), ground.len() as u64);
            assert_near(part.share, ground.len() as f64 / all, 1e-9);
            assert_near(part.share, share, (side * side) as f64 / all);
            assert_near(part.requested.unwrap(), share, 1e-12);
            assert_eq!(part.cells, Some(cells(&split).values().filter(|own| *own == name).count()));
        }
    }
}

#[test]
fn no_part_is_empty_or_too_narrow_for_the_window() {
    for seed in 0..20 {
        let mut dice = Dice::new(seed);
        let mut patches = dice.patches(4, 150, 5..60);
        patches.push(Patch::square([40, 40], 100));
        let (folder, size) = (Folder::of_patches(&patches), dice.roll(10..26) as usize);
        let splitter = Splitter::cells(shares("98,1,1")).size(size).seed(seed);
        let splitter = match seed % 3 {
            0 => splitter,
            1 => splitter.cell_size(length(&format!("{}px", dice.roll(4..30)))),
            _ => splitter.buffer(length("4px")),
        };
        let split = splitter.split(&folder.mosaic()).unwrap();
        for name in split.names() {
            let ground = ground_of(&split, name, &patches);
            let sampler = RandomSampler::new(size).count(1).build(&split.part(name).unwrap());
            let window = Patch::square(positions(&sampler.unwrap())[0], size as i64);
            assert!(window.pixels().all(|at| ground.contains(&at)));
        }
    }
}

#[test]
fn a_split_that_cannot_be_made_is_explained() {
    let folder = Folder::of_square(64);
    let cells = || Splitter::cells(shares("70,15,15"));
    let cases = [
        (cells().size(60), ErrorKind::Data, "smaller"),
        (cells().cells_across(1), ErrorKind::Data, "only 1"),
        (cells().cell_size(length("1m")), ErrorKind::Config, "smaller than a pixel"),
        (cells().cells_across(4).buffer(length("5km")), ErrorKind::Data, "buffer"),
        (cells().balance("image"), ErrorKind::Config, "no classes"),
        (Splitter::files(shares("1,1")), ErrorKind::Data, "only 1"),
        (Splitter::files(shares("1,1")).cells_across(3), ErrorKind::Config, "does not apply"),
        (Splitter::time([("a", "2019"), ("b", "2020")]), ErrorKind::Data, "no dates"),
    ];
    for (splitter, kind, words) in cases {
        assert_says(&refusal(kind, splitter.split(&folder.open())), &[words]);
    }
    for wrong in ["100", "70,0,30", "1,2,3,4", "a=1,a=2", "a=1,2", "nan,1"] {
        refusal(ErrorKind::Config, wrong.parse::<Fractions>());
    }
    let few = cells().cells_across(2).split(&folder.open()).unwrap();
    assert_says(&few.summary().warnings.join("\n"), &["`val` has only 1 cell"]);
}

#[test]
fn shares_by_valid_area_ignore_nodata() {
    let (folder, raster) = (Folder::new(), Raster::new(256, 256).nodata(0.0));
    let is_valid = |[x, y]: [i64; 2]| x > 2 * y;
    raster.write(folder.at("image/a.tif"), 1, |_, at| u8::from(is_valid(at)));
    let all = raster.patch.pixels().filter(|&at| is_valid(at)).count() as f64;
    for (seed, side) in [32, 32, 25, 40].into_iter().enumerate() {
        let splitter = Splitter::cells(shares("60,20,20")).cell_size(length(&format!("{side}px")));
        let split = splitter.valid_area(true).seed(seed as u64).split(&folder.open()).unwrap();
        for (name, part) in &split.summary().parts {
            let valid =
                ground_of(&split, name, &[raster.patch]).into_iter().filter(|&at| is_valid(at));
            let share = valid.count() as f64 / all;
            assert_near(share, part.requested.unwrap(), 0.03);
            assert_near(part.share, share, 0.02);
        }
    }
}

#[test]
fn balance_gives_each_part_its_share_of_a_rare_class() {
    let (folder, raster) = (Folder::of_square(320), Raster::new(320, 320));
    let is_rare = |[x, y]: [i64; 2]| y / 32 == 4 && y % 32 < 3 && x % 32 < 3;
    raster.write(folder.at("mask/a.tif"), 1, |_, at| u8::from(is_rare(at)));
    for seed in 0..5 {
        let splitter = Splitter::cells(shares("60,20,20")).cell_size(length("32px")).seed(seed);
        let split = splitter.balance("mask").split(&folder.open()).unwrap();
        let cells = cells(&split);
        for (name, fraction) in [("train", 6), ("val", 2), ("test", 2)] {
            let own = || cells.iter().filter(|(_, part)| *part == name);
            assert_eq!(
                (own().filter(|(at, _)| at[1] == 4).count(), own().count()),
                (fraction, 10 * fraction)
            );
        }
    }
}

#[test]
fn folds_are_equal_and_join_without_a_buffer_between_them() {
    let folder = Folder::of_square(100);
    let splitter = Splitter::cells(Fractions::folds(5).unwrap()).cell_size(length("20px"));
    let split = splitter.split(&folder.open()).unwrap();
    let of = |split: &Split, name: &str| pixels(&split.part(name).unwrap());
    assert!(split.names().eq(["fold1", "fold2", "fold3", "fold4", "fold5"]));
    assert!(split.names().all(|name| of(&split, name) == 2000));
    assert_eq!(
        ["not:fold2", "fold1, fold3", "not:fold1,fold3"].map(|name| of(&split, name)),
        [8000, 4000, 6000]
    );
    assert_says(&refusal(ErrorKind::Config, split.part("not:fold6")), &["fold6", "did you mean"]);

    let split = splitter.buffer(length("4px")).split(&folder.open()).unwrap();
    assert_eq!(of(&split, "fold1,fold2,fold3,fold4,fold5"), 10_000);
    let windows = |name| positions(&GridSampler::new(4).build(&split.part(name).unwrap()).unwrap());
    let (held_out, rest) = (windows("fold2"), windows("not:fold2"));
    let gap = |a: &[i64; 2], b: &[i64; 2]| {
        (0..2).map(|axis| ((a[axis] - b[axis]).abs() - 4).max(0).pow(2)).sum::<i64>()
    };
    assert_eq!(held_out.iter().flat_map(|a| rest.iter().map(move |b| gap(a, b))).min(), Some(16));
}

/// Five cities of two tiles, each on two dates.
fn cities() -> (Folder, Dataset) {
    let folder = Folder::new();
    for (city, y) in ["ash", "elm", "fir", "oak", "yew"].into_iter().zip(0..) {
        for (tile, date) in [(0, "20190501"), (0, "20201231"), (1, "20190501"), (1, "20201231")] {
            Raster::new(16, 16)
                .at(tile * 50, y * 50)
                .coordinates(folder.at(&format!("image/{city}_{tile}_{date}.tif")));
        }
    }
    let data =
        folder.config().layer("image", Layer::image(["image"]).pattern(r"(?<date>\d{8})")).open();
    (folder, data.unwrap())
}

#[test]
fn files_on_the_same_ground_and_files_of_a_group_stay_together() {
    let (_folder, data) = cities();
    let splitters = [
        (Splitter::files(shares("60,20,20")), 5),
        (Splitter::groups(shares("60,20,20"), "^([a-z]+)_"), 3),
    ];
    for (splitter, letters) in splitters {
        let split = splitter.seed(3).split(&data).unwrap();
        let mut parts = BTreeMap::new();
        for (name, count) in [("train", 12), ("val", 4), ("test", 4)] {
            let files = sources(&split, name);
            assert_eq!((files.len(), split.summary().parts[name].files), (count, count));
            assert!(
                files
                    .iter()
                    .all(|file| *parts.entry(file[..letters].to_owned()).or_insert(name) == name)
            );
        }
    }
    let missed = Splitter::groups(shares("1,1"), "^(ash|elm)").split(&data);
    assert_says(&refusal(ErrorKind::Data, missed), &["fir_0", "does not match"]);
}

#[test]
fn a_split_by_time_follows_dates_and_says_that_it_shares_ground() {
    let (_folder, data) = cities();
    let split = Splitter::time([("train", "..2019-05"), ("test", "2020..2020-12-31")])
        .split(&data)
        .unwrap();
    for (name, date) in [("train", "20190501"), ("test", "20201231")] {
        let files = sources(&split, name);
        assert!(files.len() == 10 && files.iter().all(|file| file.contains(date)));
    }
    assert_says(&split.summary().warnings.join("\n"), &["share ground"]);
    let audit = split.audit().unwrap();
    assert!(!audit.has_leak);
    assert_near(audit.pairs[0].shared_area, 10.0 * 160.0 * 160.0, 300.0);
    let by = |test| Splitter::time([("train", "2019"), ("test", test)]).split(&data);
    assert_says(&refusal(ErrorKind::Config, by("2019-12..")), &["overlap"]);
    assert_says(&refusal(ErrorKind::Data, by("2021")), &["`test`"]);
}

#[test]
fn drawn_polygons_are_a_split_in_any_format_and_crs() {
    let folder = Folder::of_square(100);
    let [west, east] = [(0, 60), (50, 50)].map(|(x, width)| Patch { x, y: 0, width, height: 100 });
    let drawn = folder.put("drawn.geojson", polygons("part", &[("train", west), ("test", east)]));
    let columns = |split: &Split, name| {
        let xs = Vec::from_iter(
            positions(&GridSampler::new(5).build(&split.part(name).unwrap()).unwrap())
                .iter()
                .map(|at| at[0]),
        );
        [*xs.iter().min().unwrap(), xs.iter().max().unwrap() + 5]
    };
    let split = Split::load(&drawn, &folder.open()).unwrap();
    assert_eq!([columns(&split, "train"), columns(&split, "test")], [[0, 50], [60, 100]]);
    assert_says(&split.summary().warnings.join("\n"), &["overlap"]);

    folder.put(
        "named.geojson",
        polygons("role", &[("train", Patch { width: 50, ..west }), ("test", east)]),
    );
    folder.run("ogr2ogr -t_srs EPSG:4326 named.gpkg named.geojson");
    let splitter = Splitter::polygons(folder.at("named.gpkg")).buffer(length("70m"));
    assert_says(
        &splitter.split(&folder.open()).unwrap_err().to_string(),
        &["named.gpkg", "part", "role"],
    );
    let split = splitter.part_field("role").split(&folder.open()).unwrap();
    assert_eq!([columns(&split, "train")[1], columns(&split, "test")[0]], [46, 54]);
    assert_apart(&split, 5, 70.0, Raster::EPSG);
}

#[test]
fn extending_assigns_new_ground_and_changes_nothing_old() {
    for by in ["--cell-size 200m --buffer 20m", "--by file"] {
        let folder = Folder::of_patches(&Vec::from_iter(
            (0..6).map(|at| Patch::square([100 + at * 50, 100], 50)),
        ));
        folder.run(&format!("quadrat split --image image {by} --fractions 4,1,1 -o old.geojson"));
        // Above and left of the first cell, beside the last, and in another zone.
        for at in 0..6 {
            Raster::new(50, 50)
                .at(at * 90, 45)
                .coordinates(folder.at(&format!("image/new{at}.tif")));
        }
        folder.run("gdalwarp -q -t_srs EPSG:32633 image/new0.tif image/zone.tif");
        let data = folder.mosaic();
        let old = Split::load(folder.at("old.geojson"), &data).unwrap();
        assert_says(&old.summary().warnings.join("\n"), &["in no part", "extend"]);
        folder.run(
            "quadrat split --image image --overlap mosaic --extend old.geojson -o new.geojson",
        );
        let new = Split::load(folder.at("new.geojson"), &data).unwrap();
        let (before, after) = (features(&old), features(&new));
        assert!(after.len() > before.len() && before.iter().all(|feature| after.contains(feature)));
        assert!(!new.summary().warnings.join("\n").contains("in no part"));
        new.summary()
            .parts
            .values()
            .for_each(|part| assert_near(part.share, part.requested.unwrap(), 0.05));
        assert_apart(&new, 8, new.summary().buffer, Raster::EPSG);
        assert_eq!(features(&new.extend().unwrap()), after);
    }
}
