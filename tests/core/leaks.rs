//! Ways to leak that are not geometry: missing files, reused names, and slips in a manifest.

use std::collections::BTreeSet;

use quadrat::{Config, Dataset, ErrorKind, GridSampler, Kind, Layer, Split, Splitter};
use serde_json::Value;

use crate::support::*;

fn of_files(folder: &Folder, names: impl IntoIterator<Item = String>) -> Dataset {
    folder.config().layer("image", Layer::image(names)).open().unwrap()
}

/// The file as version 1 has it, with outlines but no exact ground.
fn as_version_1(text: &str) -> String {
    let mut file: Value = text.parse().unwrap();
    file["quadrat"]["version"] = 1.into();
    for feature in file["features"].as_array_mut().unwrap() {
        feature.as_object_mut().unwrap().remove("ground");
    }
    file.to_string()
}

#[test]
fn a_job_with_only_its_own_files_shows_what_the_whole_dataset_would() {
    // Neighbours overlap; the second row goes round the Earth, and the third meets at the pole.
    let rows = [
        (Map::new("EPSG:32632", [5e5, 4e6], 10.0, [32, 32]), 240.0, "50m"),
        (Map::degrees([-180.0, 40.0], 1.0, [32, 32]), 30.0, "200km"),
        (Map::degrees([0.0, 90.0], 1.0, [30, 20]), 30.0, "60km"),
    ];
    for (first, step, buffer) in rows {
        let folder = Folder::new();
        for at in 0..12 {
            let corner = [first.corner[0] + step * f64::from(at), first.corner[1]];
            let map = Map { corner, first: 1 + at * 10_000, ..first.clone() };
            map.numbered(folder.at(&format!("image/{at:02}.tif")));
        }
        let split =
            Splitter::files(shares("1,1")).buffer(length(buffer)).split(&folder.open()).unwrap();
        let text = split.to_geojson().unwrap();
        for name in split.names() {
            let own = features(&split).into_iter().map(|it| it["properties"].clone());
            let own = own.filter(|it| it["part"] == name);
            let own = of_files(
                &folder,
                own.map(|it| format!("image/{}", it["source"].as_str().unwrap())),
            );
            let wanted = numbers_shown(&split.part(name).unwrap(), 1);
            let alone = |text: &str| {
                numbers_shown(&Split::from_geojson(text, &own).unwrap().part(name).unwrap(), 1)
            };
            assert!(wanted.len() < numbers_shown(&own, 1).len());
            assert_eq!(alone(&text), wanted, "{first:?}");
            if first.corner[1] != 90.0 {
                let from_outlines = alone(&as_version_1(&text));
                assert!(from_outlines.is_subset(&wanted), "{first:?}");
                assert!(from_outlines.len() * 10 > wanted.len() * 8, "{first:?}");
            }
        }
    }
}

#[test]
fn files_of_the_same_names_on_other_ground_are_refused() {
    let tiles = |first: i64| {
        Folder::of_patches(&[0, 1, 2, 3].map(|at| Patch::square([(first + at) * 20, 0], 20)))
    };
    let (old, new) = (tiles(1), tiles(0));
    let text = Splitter::files(shares("1,1")).split(&old.open()).unwrap().to_geojson().unwrap();
    for text in [as_version_1(&text), text] {
        let message = refusal(ErrorKind::Data, Split::from_geojson(&text, &new.open()));
        assert_says(&message, &["00.tif", "other ground", "split again"]);
        let resampled = tiles(1).config().resolution([20.0]).open().unwrap();
        assert_eq!(Split::from_geojson(&text, &resampled).unwrap().names().count(), 2);
    }
}

/// Six PNG files with no place on Earth.
fn pictures() -> Folder {
    let folder = Folder::of_square(16);
    for at in 0..6 {
        folder.run(&format!(
            "gdal_translate -q -of PNG -b 1 --config GDAL_PAM_ENABLED NO image/00.tif {at}.png"
        ));
    }
    folder
}

fn listed(folder: &Folder, manifest: &str) -> Dataset {
    let config = Config::new().manifest(folder.put("list.csv", manifest));
    config.layer("image", Layer::of_kind(Kind::Image)).open().unwrap()
}

#[test]
fn one_file_is_one_file_however_its_path_is_spelt() {
    let folder = pictures();
    std::os::unix::fs::symlink("0.png", folder.at("link.png")).unwrap();
    let whole = folder.at("0.png").display().to_string();
    for again in ["image/../0.png", "link.png", &format!("file://{whole}"), "0.png"] {
        let data = listed(
            &folder,
            &format!("image,part\n0.png,train\n1.png,train\n{again},test\n2.png,test"),
        );
        assert_says(
            &refusal(ErrorKind::Data, Splitter::manifest().split(&data)),
            &["row 4", "another part"],
        );
        for seed in 0..6 {
            let split = Splitter::files(shares("1,1")).seed(seed).split(&data).unwrap();
            let names =
                features(&split).into_iter().map(|it| it["properties"]["source"].to_string());
            assert_eq!(names.count(), 3);
        }
    }
}

#[test]
fn the_parts_of_a_manifest_are_followed_unless_another_method_is_asked_for() {
    let folder = pictures();
    let rows =
        String::from_iter((0..6).map(|at| format!("{at}.png,{}\n", ["train", "test"][at / 4])));
    let line = "quadrat split --manifest list.csv -o split.geojson --force --json";
    folder.put("list.csv", format!("image,Part\n{rows}"));
    let summary = folder.json(line);
    assert!(summary["by"] == "manifest" && summary["parts"]["test"]["files"] == 2);
    assert_eq!(folder.json(&format!("{line} --by file"))["by"], "file");
    assert_eq!(folder.json(&format!("{line} --cell-size 8px"))["by"], "cells");
    assert_says(&folder.ends_with(2, &format!("{line} --fractions 80,20")).1, &["`part`", "--by"]);

    folder.put("list.csv", format!("image,split\n{rows}"));
    assert_says(&folder.ends_with(2, line).1, &["--part-field split"]);
    assert_eq!(folder.json(&format!("{line} --part-field split"))["by"], "manifest");
}

#[test]
fn names_that_look_alike_are_one_part_and_a_stray_mark_is_refused() {
    let folder = pictures();
    let (composed, apart) = ("caf\u{e9}", "cafe\u{301}");
    let data = listed(&folder, &format!("image,part\n0.png,{composed}\n1.png,{apart}\n2.png,test"));
    let split = Splitter::manifest().split(&data).unwrap();
    assert!(split.names().eq([composed, "test"]));
    assert_eq!(split.part(apart).unwrap().summary(1).unwrap().pixels, 2 * 256);
    let groups = Splitter::groups(shares("1,1,1"), "part").split(&data);
    assert_says(&refusal(ErrorKind::Data, groups), &["only 2 groups"]);

    for stray in ["train.", "train\u{200b}", "'train", "Test:"] {
        let data = listed(&folder, &format!("image,part\n0.png,train\n1.png,{stray}\n2.png,val"));
        assert_says(
            &refusal(ErrorKind::Data, Splitter::manifest().split(&data)),
            &["row 3", "slip"],
        );
    }
    let squares = [("north", Patch::square([0, 0], 8)), ("north.", Patch::square([8, 8], 8))];
    let drawn =
        Split::load(folder.put("drawn.geojson", polygons("part", &squares)), &folder.open());
    assert_says(&refusal(ErrorKind::Data, drawn), &["feature 2", "`north`"]);
}

#[test]
fn automatic_cells_leave_no_ground_that_a_window_cannot_cover() {
    let patch = Raster::new(229, 236).patch;
    let folder = Folder::of_patches(&[patch]);
    for seed in 0..6 {
        let splitter =
            Splitter::cells(shares("70,15,15")).size(32).buffer(length("140m")).seed(seed);
        let split = splitter.split(&folder.open()).unwrap();
        for name in split.names() {
            let part = split.part(name).unwrap();
            let pixels = BTreeSet::from_iter(positions(&GridSampler::new(1).build(&part).unwrap()));
            let inside = |at: &[i64; 2]| {
                [[0, 0], [31, 0], [0, 31], [31, 31]]
                    .iter()
                    .all(|by| pixels.contains(&[at[0] + by[0], at[1] + by[1]]))
            };
            let corners = BTreeSet::from_iter(pixels.iter().copied().filter(inside));
            let is_covered = |&&[x, y]: &&[i64; 2]| {
                (x - 31..=x).any(|x| corners.range([x, y - 31]..=[x, y]).next().is_some())
            };
            assert_eq!(
                pixels.iter().filter(is_covered).count(),
                pixels.len(),
                "{name} of seed {seed}"
            );
            let after_buffer = split.summary().parts[name].after_buffer.unwrap();
            assert_near(after_buffer, pixels.len() as f64 / (229.0 * 236.0), 1e-9);
        }
    }
}
