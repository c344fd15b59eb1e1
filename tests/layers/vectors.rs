//! Vector labels, against gdal_rasterize and arithmetic.

use quadrat::{DataType, Dataset, GridSampler, LoaderOptions, RandomSampler};
use serde_json::{Value, json};

use crate::files::{Folder, Grid, UTM, corners};
use crate::reading::{assert_fails, assert_warns, draw, random, read, tiles, whole, with_valid};

fn scene(features: impl Fn(Grid) -> Vec<(Value, Value)>) -> (Folder, Grid) {
    let (folder, grid) = (Folder::new(), Grid::utm(64, 10.0));
    folder.flat("image.tif", grid, 1);
    folder.features("labels.geojson", UTM, &features(grid));
    (folder, grid)
}

fn config(file: &str, settings: &str) -> String {
    format!(
        "layers.image.paths = 'image.tif'
         [layers.mask]\npaths = '{file}'\nclass_field = 'class'\n{settings}"
    )
}

#[track_caller]
fn open(folder: &Folder, settings: &str) -> Dataset {
    folder.open(&config("labels.geojson", settings))
}

fn awkward(grid: Grid) -> Vec<(Value, Value)> {
    let strip = [[1.2, 62.1], [61.7, 20.3], [61.9, 20.8], [1.4, 62.6]];
    let rings = [corners([30.2, 25.7, 55.4, 50.1]), corners([36.3, 30.6, 44.8, 41.2])];
    vec![
        (grid.rectangle([4.5, 4.5, 14.5, 14.5]), json!(1)),
        (grid.shape("Polygon", &[&rings[0], &rings[1]]), json!(3)),
        (grid.shape("Polygon", &[&strip]), json!(2)),
        (grid.shape("LineString", &[&[[20.3, 2.2], [40.6, 17.9], [60.1, 3.4]]]), json!(4)),
        (grid.point(3.3, 30.8), json!(5)),
    ]
}

#[test]
fn shapes_burn_as_gdal_burns_them_in_every_window() {
    let (folder, grid) = scene(awkward);
    for (setting, flag) in [("", ""), ("all_touched = true", "-at")] {
        let theirs = folder.burnt(&format!("{flag} -a class labels.geojson"), grid);
        let data = open(&folder, setting);
        for sample in tiles(&data, 64).into_iter().chain(random(&data, 13, 100)) {
            let [top, left] = sample.origin();
            sample["mask"].assert_is(|_, y, x| theirs.at(0, top + y, left + x));
        }
    }
}

#[test]
fn any_format_and_crs_burns_onto_a_turned_image() {
    let (folder, grid) = scene(awkward);
    folder.flat("image.tif", grid.turned(30.0), 1);
    let theirs = folder.burnt("-a class labels.geojson", grid.turned(30.0));
    for (file, crs) in [("a.gpkg", 4326), ("a.fgb", 3857), ("a.shp", 32616)] {
        let only_areas = if file == "a.shp" { "-where class<4" } else { "" };
        let in_order = if file == "a.fgb" { "-lco SPATIAL_INDEX=NO" } else { "" };
        folder.run(
            "ogr2ogr",
            &format!("-t_srs EPSG:{crs} {only_areas} {in_order} {file} labels.geojson"),
        );
        let ours = whole(&folder.open(&config(file, "")), LoaderOptions::new());
        ours["mask"].assert_is(|_, y, x| match theirs.at(0, y, x) {
            4.0.. if file == "a.shp" => 0.0,
            class => class,
        });
    }
}

#[test]
fn lines_and_points_are_widened_by_the_buffer() {
    let (folder, grid) = scene(|grid| {
        let line = grid.shape("LineString", &[&[[10.2, 20.1], [50.3, 20.1]]]);
        vec![(line, json!(1)), (grid.point(30.4, 45.3), json!(2))]
    });
    folder.run("ogr2ogr", "-t_srs EPSG:4326 degrees.gpkg labels.geojson");
    for (file, buffer) in [("labels.geojson", "4.35px"), ("degrees.gpkg", "43.5m")] {
        let data = folder.open(&config(file, &format!("buffer = '{buffer}'")));
        for sample in tiles(&data, 8) {
            let own = Grid::of(&sample.meta);
            sample["mask"].assert_is(|_, y, x| {
                let [x, y] = grid.pixel(own.centre(y, x));
                let near_line = (x - x.clamp(10.2, 50.3)).hypot(y - 20.1) < 4.35;
                f64::from(near_line) + 2.0 * f64::from((x - 30.4).hypot(y - 45.3) < 4.35)
            });
        }
    }
}

fn fields(grid: Grid) -> Vec<(Value, Value)> {
    let field =
        |(class, at): (&str, f64)| (grid.rectangle([at, 8.0, at + 8.0, 20.0]), json!(class));
    [("wheat", 0.0), ("forêt", 16.0), ("barley", 32.0), ("wheat", 48.0)].map(field).into()
}

fn row_of_fields(data: &Dataset, options: LoaderOptions) -> [f64; 5] {
    let sample = whole(data, options);
    [0, 16, 32, 48, 60].map(|x| sample["mask"].at(0, 10, x))
}

#[test]
fn text_classes_have_a_stable_and_reported_table() {
    let (folder, grid) = scene(fields);
    let reversed = Vec::from_iter(fields(grid).into_iter().rev());
    folder.features("reversed.geojson", UTM, &reversed);
    for file in ["labels.geojson", "reversed.geojson"] {
        let data = folder.open(&config(file, ""));
        let table = &data.summary(8).unwrap().layers["mask"].classes;
        assert_eq!(json!(table), json!({ "barley": 1, "forêt": 2, "wheat": 3 }));
        assert_eq!(row_of_fields(&data, LoaderOptions::new()), [3.0, 2.0, 1.0, 3.0, 0.0]);
    }
    let own =
        open(&folder, "classes = { wheat = 1000, barley = 1000, 'forêt' = 0 }\nbackground = 9");
    assert_eq!(own.summary(8).unwrap().layers["mask"].data_type, DataType::I32);
    assert_eq!(row_of_fields(&own, LoaderOptions::new()), [1000.0, 0.0, 1000.0, 1000.0, 9.0]);
    let remapped = LoaderOptions::new().remap("mask", [(1000, 1), (9, 2)]);
    assert_eq!(row_of_fields(&own, remapped), [1.0, 0.0, 1.0, 1.0, 2.0]);
    let some = open(&folder, "where = \"class = 'wheat'\"");
    assert_eq!(row_of_fields(&some, LoaderOptions::new()), [1.0, 0.0, 0.0, 1.0, 0.0]);
    let partial = config("labels.geojson", "classes = { wheat = 1, barley = 2 }");
    assert_fails(folder.try_open(&partial), &["forêt", "`classes`"]);
}

#[test]
fn background_and_unlabelled_ground_differ() {
    let (folder, grid) = scene(fields);
    folder.features("surveyed.geojson", UTM, &[(grid.rectangle([0.0, 0.0, 64.0, 32.0]), json!(0))]);
    for (setting, near, far) in [
        ("outside = 'background'", 0.0, 0.0),
        ("outside = 'unlabelled'", -1.0, -1.0),
        ("labelled = 'surveyed.geojson'", 0.0, -1.0),
    ] {
        let sample = whole(&open(&folder, setting), with_valid().ignore(-1));
        let mask = &sample["mask"];
        assert_eq!([mask.at(0, 10, 0), mask.at(0, 10, 10), mask.at(0, 40, 0)], [3.0, near, far]);
        sample["mask_valid"].assert_is(|_, y, x| (mask.at(0, y, x) >= 0.0).into());
    }
    for (setting, value) in [("", 255.0), ("nodata = 99", 99.0)] {
        let data = open(&folder, &format!("outside = 'unlabelled'\n{setting}"));
        assert_eq!(row_of_fields(&data, LoaderOptions::new()), [3.0, 2.0, 1.0, 3.0, value]);
        assert_eq!(
            GridSampler::new(4).min_valid(1.0).valid_in(["mask"]).build(&data).unwrap().len(),
            24
        );
    }
}

#[test]
fn labels_that_could_silently_mislead_are_reported() {
    let (folder, grid) = scene(|grid| {
        [fields(grid), vec![(grid.rectangle([0.0, 40.0, 8.0, 48.0]), json!(null))]].concat()
    });
    let data = open(&folder, "");
    assert_warns(data.warnings(), &["labels.geojson", "no class"]);
    assert_eq!(whole(&data, with_valid())["mask_valid"].count(0.0), 64);

    folder.flat("far.tif", grid.moved(1000.0, 0.0), 1);
    let both = config("labels.geojson", "").replace("'image.tif'", "['image.tif', 'far.tif']");
    assert_fails(folder.try_open(&both), &["far.tif", "`outside`", "background"]);
    folder.open(&format!("{both}\noutside = 'background'"));
    let only_far = config("labels.geojson", "").replace("image.tif", "far.tif");
    assert_fails(folder.try_open(&only_far), &["labels.geojson", "CRS"]);

    folder.features(
        "case.geojson",
        UTM,
        &["Oak", "oak"].map(|name| (grid.point(1.0, 1.0), json!(name))),
    );
    assert_fails(folder.try_open(&config("case.geojson", "")), &["`Oak` and `oak`"]);
    folder.features("zero.geojson", UTM, &[(grid.rectangle([0.0, 0.0, 8.0, 8.0]), json!(0))]);
    assert_fails(folder.try_open(&config("zero.geojson", "")), &["class 0", "background"]);
}

#[test]
fn boxes_and_instances_follow_flips_and_turns() {
    let (folder, _) = scene(fields);
    let data = open(
        &folder,
        "[layers.instances]\npaths = 'labels.geojson'
         [layers.boxes]\npaths = 'labels.geojson'\nclass_field = 'class'",
    );
    let options = LoaderOptions::new().flips(true).turns(true).batch_size(7);
    let mut orientations = std::collections::BTreeSet::new();
    for sample in read(RandomSampler::new(40).count(120).build(&data), options) {
        let (boxes, instances) = (&sample.boxes["boxes"], &sample["instances"]);
        assert_eq!(instances.classes(), Vec::from_iter(0..=boxes.bounds.len() as i64));
        let holder = |y: usize, x: usize| {
            let [x, y] = [x as f32, y as f32].map(|at| at + 0.5);
            boxes.bounds.iter().position(|b| (b[0]..b[2]).contains(&x) && (b[1]..b[3]).contains(&y))
        };
        instances.assert_is(|_, y, x| holder(y, x).map_or(0.0, |place| place as f64 + 1.0));
        sample["mask"]
            .assert_is(|_, y, x| holder(y, x).map_or(0.0, |place| boxes.classes[place] as f64));
        assert!(boxes.bounds.as_flattened().iter().all(|at| (0.0..=40.0).contains(at)));
        orientations.insert((sample.meta.orientation.flipped, sample.meta.orientation.transposed));
    }
    assert_eq!(orientations.len(), 8);
}

#[test]
fn a_target_is_the_value_at_the_centre() {
    let (folder, _) = scene(fields);
    for (setting, elsewhere) in [("", 0.0), ("outside = 'unlabelled'", -1.0)] {
        let data = open(
            &folder,
            &format!("[layers.target]\npaths = 'labels.geojson'\nclass_field = 'class'\n{setting}"),
        );
        for sample in random(&data, 9, 200) {
            let class = sample["mask"].at(0, 4, 4);
            assert_eq!(sample["target"].values, [if class == 0.0 { elsewhere } else { class }]);
        }
    }
}

#[test]
fn windows_on_points_have_their_own_points_value() {
    let plots = [(20.5, 20.5, 1.25), (23.5, 21.5, 7.5), (50.5, 40.5, -3.0)];
    let (folder, _) =
        scene(|grid| plots.map(|(x, y, value)| (grid.point(x, y), json!(value))).into());
    let data = open(&folder, "kind = 'target'");
    for sample in draw(RandomSampler::new(16).count(40).centre_on("mask"), &data) {
        let [y, x] = sample.origin().map(|at| at as f64 + 8.5);
        assert!(plots.contains(&(x, y, sample["mask"].values[0])), "{x}, {y}");
    }
}

#[test]
fn a_geopackage_of_several_tables_needs_one_named() {
    let (folder, _) = scene(fields);
    folder.run("ogr2ogr", "-nln fields all.gpkg labels.geojson");
    folder.run("ogr2ogr", "-update -nln first -limit 1 all.gpkg labels.geojson");
    assert_fails(folder.try_open(&config("all.gpkg", "")), &["fields", "first", "`table`"]);
    let data = folder.open(&config("all.gpkg", "table = 'first'"));
    assert_eq!(row_of_fields(&data, LoaderOptions::new()), [1.0, 0.0, 0.0, 0.0, 0.0]);
}

#[cfg(feature = "cli")]
#[test]
fn the_command_line_burns_a_class_field() {
    let (folder, grid) = scene(awkward);
    folder.run(
        env!("CARGO_BIN_EXE_quadrat"),
        "sample --image image.tif --mask labels.geojson --class-field class --size 64 -o chips",
    );
    assert_eq!(
        folder.pixels("chips/mask/000000.tif"),
        folder.burnt("-a class labels.geojson", grid)
    );
}
