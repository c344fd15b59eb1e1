//! The split file, as other programs read it and as people edit it.

use gdal::vector::LayerAccess;
use quadrat::{ErrorKind, Result, Split, Splitter};
use serde_json::{Value, json};

use crate::support::*;

/// A hundred cells of 100 pixels, in `split.geojson`.
fn made() -> (Folder, Split) {
    let folder = Folder::of_square(100);
    let split = Splitter::cells(shares("60,20,20")).cells_across(10).split(&folder.open()).unwrap();
    split.save(folder.at("split.geojson"), false).unwrap();
    (folder, split)
}

fn edited(folder: &Folder, edit: impl FnOnce(&mut Value)) -> Result<Split> {
    let mut file: Value = serde_json::from_str(&folder.text("split.geojson")).unwrap();
    edit(&mut file);
    Split::load(folder.put("edited.geojson", file.to_string()), &folder.open())
}

fn pixels(split: &Split) -> Vec<u64> {
    split.names().map(|name| split.part(name).unwrap().summary(1).unwrap().pixels).collect()
}

fn first_of<'a>(file: &'a mut Value, part: &str) -> &'a mut Value {
    let mut features = file["features"].as_array_mut().unwrap().iter_mut();
    features.find(|feature| feature["properties"]["part"] == part).unwrap()
}

#[test]
fn gdal_finds_each_cell_where_it_is() {
    let (folder, split) = made();
    folder.run("ogr2ogr -t_srs EPSG:32632 cells.gpkg split.geojson");
    let (file, mut cells) = (gdal::Dataset::open(folder.at("cells.gpkg")).unwrap(), cells(&split));
    for feature in file.layer(0).unwrap().features() {
        let field =
            |name| feature.field_as_string(feature.field_index(name).unwrap()).unwrap().unwrap();
        let [column, row] = ["column", "row"].map(|name| field(name).parse::<i64>().unwrap());
        assert_eq!(cells.remove(&[column, row]), Some(field("part")));
        let geometry = feature.geometry().unwrap();
        assert_near(geometry.envelope().MinX, 500_000.0 + 100.0 * column as f64, 1e-3);
        assert_near(geometry.envelope().MaxY, 4_000_000.0 - 100.0 * row as f64, 1e-3);
        assert_near(geometry.area(), 10_000.0, 0.1);
    }
    assert!(cells.is_empty());
}

#[test]
fn it_loads_as_it_was_saved_also_after_an_editor_changed_its_encoding() {
    let (folder, split) = made();
    let text = folder.text("split.geojson");
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in
        [text.clone().into_bytes(), format!("\u{feff}{}", text.replace('\n', "\r\n")).into(), utf16]
    {
        let loaded = Split::load(folder.put("saved.geojson", bytes), split.dataset()).unwrap();
        assert_eq!(loaded.to_geojson().unwrap(), text);
    }
    assert_says(
        &refusal(ErrorKind::Write, split.save(folder.at("split.geojson"), false)),
        &["force"],
    );
}

#[test]
fn cells_can_be_reassigned_and_deleted_by_hand() {
    let (folder, _) = made();
    let give = |to: &'static str| {
        move |file: &mut Value| first_of(file, "train")["properties"]["part"] = json!(to)
    };
    assert_eq!(pixels(&edited(&folder, give("val")).unwrap()), [5900, 2100, 2000]);
    assert_eq!(pixels(&edited(&folder, give("spare")).unwrap()), [5900, 2000, 2000, 100]);

    let deleted =
        edited(&folder, |file| drop(file["features"].as_array_mut().unwrap().pop())).unwrap();
    assert_eq!(pixels(&deleted).iter().sum::<u64>(), 9900);
    assert_says(&deleted.summary().warnings.join("\n"), &["1.0% of the data is in no part"]);
}

#[test]
fn a_cell_in_two_parts_goes_to_neither_and_fails_the_audit() {
    let (folder, _) = made();
    let split = edited(&folder, |file| {
        let mut copy = first_of(file, "train").clone();
        copy["properties"]["part"] = json!("val");
        file["features"].as_array_mut().unwrap().push(copy);
    });
    let split = split.unwrap();
    assert_eq!(pixels(&split), [5900, 2000, 2000]);
    assert_says(&split.summary().warnings.join("\n"), &["two parts"]);
    assert_near(split.audit().unwrap().pairs[0].shared_area, 10_000.0, 10.0);
    assert_says(
        &folder.ends_with(1, "quadrat audit --image image --split edited.geojson").0,
        &["LEAK"],
    );
}

#[test]
fn a_copy_that_gdal_made_gives_the_same_parts() {
    let (folder, split) = made();
    for copy in ["copy.geojson", "copy.gpkg", "copy.shp"] {
        folder.run(&format!("ogr2ogr {copy} split.geojson"));
        let loaded = Split::load(folder.at(copy), split.dataset()).unwrap();
        for name in split.names() {
            let of = |split: &Split| split.part(name).unwrap().summary(1).unwrap().pixels;
            assert_eq!(of(&loaded), of(&split), "{copy}");
        }
    }
}

#[test]
fn a_shape_that_was_redrawn_counts_as_drawn() {
    let (folder, _) = made();
    let redraw = |file: &mut Value| {
        let other = first_of(file, "test")["geometry"].clone();
        first_of(file, "train")["geometry"] = other;
    };
    let split = edited(&folder, redraw).unwrap();
    let of = |name| split.part(name).unwrap().summary(1).unwrap().pixels;
    assert_eq!([of("train"), of("val"), of("test")], [5900, 2000, 1900]);
    let buffered = edited(&folder, |file| {
        redraw(file);
        file["quadrat"]["buffer"] = json!(20.0);
    });
    assert_eq!(buffered.unwrap().summary().buffer, 20.0);
}

#[test]
fn a_copy_in_another_format_keeps_the_buffer() {
    let folder = Folder::of_patches(&[0, 1, 2, 3].map(|at| Patch::square([at * 40, 0], 40)));
    for splitter in [Splitter::cells(shares("1,1")).cells_across(8), Splitter::files(shares("1,1"))]
    {
        let split = splitter.buffer(length("60m")).split(&folder.open()).unwrap();
        split.save(folder.at("split.geojson"), true).unwrap();
        for copy in ["copy.gpkg", "copy.shp", "copy.fgb", "copy.json"] {
            let _ = std::fs::remove_file(folder.at(copy));
            folder.run(&format!("ogr2ogr -noNativeData -overwrite {copy} split.geojson"));
            let loaded = Split::load(folder.at(copy), split.dataset()).unwrap();
            assert_eq!(loaded.summary().buffer, 60.0, "{copy}");
            assert_apart(&loaded, 4, 60.0, Raster::EPSG);
        }
    }
}

#[test]
fn a_copy_that_has_lost_its_buffer_is_refused() {
    let (folder, _) = made();
    let strip = |columns: &'static [&str]| {
        move |file: &mut Value| {
            file.as_object_mut().unwrap().remove("quadrat");
            for feature in file["features"].as_array_mut().unwrap() {
                let properties = feature["properties"].as_object_mut().unwrap();
                properties.retain(|name, _| columns.contains(&name.as_str()));
            }
        }
    };
    assert_eq!(pixels(&edited(&folder, strip(&["part"])).unwrap()).iter().sum::<u64>(), 10_000);
    let message = refusal(ErrorKind::Config, edited(&folder, strip(&["part", "row", "column"])));
    assert_says(&message, &["edited.geojson", "lost its buffer", "`polygons` and `buffer`"]);
    let stated = Splitter::polygons(folder.at("edited.geojson")).buffer(length("0"));
    assert_eq!(pixels(&stated.split(&folder.open()).unwrap()).iter().sum::<u64>(), 10_000);
}

#[test]
fn a_crs_is_never_fetched_or_read_from_a_file() {
    let (folder, _) = made();
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let host = server.local_addr().unwrap();
    // It hangs up at once, so that a request fails the test rather than stall it.
    std::thread::spawn(move || server.incoming().for_each(drop));
    let file = folder.put("crs.txt", "+proj=utm +zone=32 +datum=WGS84").display().to_string();
    for crs in [format!("HTTP://{host}"), format!("ESRI::http://{host}"), file] {
        let split = edited(&folder, |file| file["quadrat"]["crs"] = json!(crs));
        assert_says(&refusal(ErrorKind::Config, split), &["addresses are not followed"]);
    }
}

#[test]
fn a_damaged_or_foreign_file_is_explained() {
    let (folder, split) = made();
    type Edit = fn(&mut Value);
    let edits: [(Edit, &str); 11] = [
        (|file| file["features"][4]["properties"]["part"] = Value::Null, "feature 5 has no `part`"),
        (|file| file["quadrat"]["transform"] = json!([0, 0, 0, 0, 0, 0]), "impossible"),
        (|file| file["quadrat"]["buffer"] = json!(-1), "impossible"),
        (|file| file["quadrat"]["transform"][2] = json!(1e308), "impossible"),
        (|file| file["features"][0]["rings"] = json!([[[1e308, 0]]]), "impossible `rings`"),
        (|file| file["quadrat"]["parts"]["a,b"] = json!(1), "cannot name a part"),
        (
            |file| (0..300).for_each(|n| file["quadrat"]["parts"][n.to_string()] = json!(1)),
            "impossible",
        ),
        (|file| file["quadrat"]["depth"][1] = json!(1e-4), "smaller than the data's pixels"),
        (
            |file| {
                file["quadrat"]["transform"][0] = json!(0.01);
                file["features"] = json!([]);
            },
            "smaller than the data's pixels",
        ),
        (|file| file["quadrat"]["by"] = json!("sells"), "cells"),
        (|file| file["features"] = json!([]), "covers none"),
    ];
    for (edit, words) in edits {
        assert_says(&edited(&folder, edit).unwrap_err().to_string(), &["edited.geojson", words]);
    }
    let cut = folder.put("cut.geojson", &folder.text("split.geojson")[..3000]);
    assert_says(
        &refusal(ErrorKind::Config, Split::load(cut, split.dataset())),
        &["cut.geojson", "not a whole"],
    );
    let elsewhere = Split::load(folder.at("split.geojson"), &sample_data());
    assert_says(&refusal(ErrorKind::Data, elsewhere), &["covers none"]);
}

#[test]
fn the_names_of_parts_stay_text() {
    let (folder, names) = (Folder::of_square(40), ["\"q\\uo\"te", "<b>é}"]);
    let fractions = quadrat::Fractions::new(names.map(|name| (name, 1.0))).unwrap();
    let split = Splitter::cells(fractions).split(&folder.open()).unwrap();
    assert!(
        Split::from_geojson(&split.to_geojson().unwrap(), split.dataset())
            .unwrap()
            .names()
            .eq(names)
    );
    assert!(split.to_png().unwrap().starts_with(b"\x89PNG"));
}
