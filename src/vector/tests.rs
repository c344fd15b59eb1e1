//! Reading, burning and boxes, with GDAL and arithmetic as judges.

use std::f64::consts::TAU;
use std::path::{Path, PathBuf};
use std::process::Command;

use gdal::vector::Geometry;
use gdal::{Dataset, DriverManager};
use tempfile::TempDir;

use super::view::View;
use super::*;
use crate::error::ErrorKind;
use crate::geometry::{Affine, Bounds, Crs, Grid, Point, Window, X, Y, between, distance};
use crate::runtime::{Purpose, Random, with_gdal};
use crate::storage::Address;

const WHOLE: Window = Window { start: [0; 3], end: [1, 64, 64] };
const TOUCHED: Style = Style { all_touched: true, buffer: [0.0; 2], metres: None, elastic: None };

fn random(seed: u64) -> Random {
    Random::new(Purpose::Sample, seed, 0, 0)
}

fn north_up(crs: Option<&str>, [west, north]: Point, pixel: f64) -> Grid {
    Grid::new(Affine([pixel, 0.0, west, 0.0, -pixel, north]), crs.map(|crs| crs.parse().unwrap()))
}

fn save(name: &str, text: &str) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, text).unwrap();
    (folder, path)
}

fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// A table of the shapes, with `n` counting from 1.
fn table(shapes: &[impl AsRef<str>]) -> (TempDir, PathBuf) {
    let rows = shapes.iter().zip(1..).map(|(wkt, n)| format!("\"{}\",{n}\n", wkt.as_ref()));
    save("shapes.csv", &format!("WKT,n\n{}", rows.collect::<String>()))
}

fn load(shapes: &[impl AsRef<str>], crs: Option<&str>) -> Features {
    let crs = crs.map(|crs| crs.parse().unwrap());
    let query = FeatureQuery { crs: crs.as_ref(), ..FeatureQuery::default() };
    Features::read(&Address::local(table(shapes).1), &query).unwrap()
}

fn list(points: impl IntoIterator<Item = Point>) -> String {
    points.into_iter().map(|[x, y]| format!("{x} {y}")).collect::<Vec<_>>().join(",")
}

/// The number, from 1, of the last feature on each pixel.
fn burnt(features: &Features, grid: &Grid, window: &Window, style: &Style) -> Vec<u32> {
    let mut pixels = vec![0; window.volume()];
    let mut paint =
        |feature: usize, row, columns: std::ops::Range<i64>| {
            assert!(window.contains(&Window {
                start: [0, row, columns.start],
                end: [1, row + 1, columns.end]
            }));
            columns.for_each(|x| pixels[window.offset([0, row, x])] = feature as u32 + 1);
        };
    features.burn(grid, window, style, &mut paint).unwrap();
    pixels
}

fn assert_crops_agree(features: &Features, grid: &Grid, whole: &Window, style: &Style) {
    let pixels = burnt(features, grid, whole, style);
    let mut random = random(7);
    for _ in 0..12 {
        let [y, x] = [Y, X].map(|axis| random.below(whole.len(axis) as u64) as i64);
        let window = Window::new([0, y, x], [1, 13, 17]).intersection(whole);
        let crop: Vec<u32> = whole.spans(&window).flat_map(|row| pixels[row].to_vec()).collect();
        assert_eq!(burnt(features, grid, &window, style), crop, "{window:?}");
    }
}

fn blank(driver: &str, path: &Path, grid: &Grid, whole: &Window) -> Dataset {
    let driver = DriverManager::get_driver_by_name(driver).unwrap();
    let mut raster =
        driver.create_with_band_type::<u32, _>(path, whole.len(X), whole.len(Y), 1).unwrap();
    raster.set_geo_transform(&grid.affine.to_gdal()).unwrap();
    raster.set_projection(grid.crs.as_ref().map_or("", Crs::wkt)).unwrap();
    raster
}

fn pixels_of(raster: &Dataset) -> Vec<u32> {
    raster.rasterband(1).unwrap().read_band_as().unwrap().into_shape_and_vec().1
}

fn assert_burns_as_gdal(wkt: &str, grid: &Grid, style: &Style) {
    let expected = with_gdal(|| {
        let mut raster = blank("MEM", Path::new(""), grid, &WHOLE);
        let options =
            gdal::raster::RasterizeOptions { all_touched: style.all_touched, ..Default::default() };
        let shapes = [Geometry::from_wkt(wkt).unwrap()];
        gdal::raster::rasterize(&mut raster, &[1], &shapes, &[1.0], Some(options)).unwrap();
        pixels_of(&raster)
    });
    let features = load(&[wkt], None);
    let pixels = burnt(&features, grid, &WHOLE, style);
    let wrong = (0..pixels.len()).filter(|&at| pixels[at] != expected[at]);
    let wrong: Vec<_> = wrong.map(|at| (at % 64, at / 64, pixels[at])).collect();
    assert!(wrong.is_empty(), "{wkt} with {style:?} differs at {wrong:?}");
    assert_crops_agree(&features, grid, &WHOLE, style);
}

/// Compares with the program, which reprojects.
fn assert_file_burns_as_gdal(path: &Path, grid: &Grid, whole: &Window) {
    let features = Features::read(&Address::local(path), &FeatureQuery::default()).unwrap();
    for style in [Style::default(), TOUCHED] {
        let (_folder, target) = save("burnt.tif", "");
        with_gdal(|| drop(blank("GTiff", &target, grid, whole)));
        let flags = style.all_touched.then_some("-at");
        run(Command::new("gdal_rasterize").args(["-burn", "1"]).args(flags).arg(path).arg(&target));
        let expected = with_gdal(|| pixels_of(&Dataset::open(&target).unwrap()));
        let pixels = burnt(&features, grid, whole, &style);
        let wrong = pixels.iter().zip(&expected).filter(|(a, b)| **a.min(&&1) != **b).count();
        assert_eq!((wrong, expected.contains(&1)), (0, true), "{path:?} with {style:?}");
        assert_crops_agree(&features, grid, whole, &style);
    }
}

/// A closed, ragged ring.
fn star(random: &mut Random, [x, y]: Point, radius: f64, corners: usize) -> Vec<Point> {
    let corner = |corner: usize| {
        let (sin, cos) = (TAU * corner as f64 / corners as f64).sin_cos();
        let radius = radius * (0.8 + 0.2 * random.unit());
        [x + radius * cos, y + radius * sin]
    };
    let mut ring: Vec<Point> = (0..corners).map(corner).collect();
    ring.push(ring[0]);
    ring
}

#[test]
fn ties_fall_as_in_gdal() {
    let square = [[2.5, 2.5], [9.5, 2.5], [9.5, 9.5], [2.5, 9.5], [2.5, 2.5]];
    let hole = [[4.5, 4.5], [4.5, 7.5], [7.5, 7.5], [7.5, 4.5], [4.5, 4.5]];
    let strip = [[1.1, 1.3], [1.3, 1.2], [60.4, 50.2], [60.2, 50.3], [1.1, 1.3]];
    let south_up = Grid::new(Affine([1.0, 0.0, 8.0, 0.0, 1.0, 8.0]), None);
    for grid in [north_up(None, [0.0, 64.0], 1.0), north_up(None, [5e5, 4e6], 30.0), south_up] {
        let ring = |ring: &[Point]| list(ring.iter().map(|&at| grid.affine.apply(at)));
        let reversed: Vec<Point> = square.into_iter().rev().collect();
        for wkt in [
            format!("POLYGON(({}))", ring(&square)),
            format!("POLYGON(({}))", ring(&reversed)),
            format!("POLYGON(({}),({}))", ring(&square), ring(&hole)),
            format!("POLYGON(({}))", ring(&strip)),
            format!("MULTIPOLYGON((({})),(({})))", ring(&square), ring(&hole)),
            format!("LINESTRING({})", ring(&[[1.5, 1.5], [9.5, 5.5], [12.5, 11.5]])),
            format!("MULTIPOINT({})", ring(&[[3.0, 3.0], [0.0, 0.0], [64.0, 9.0], [-0.5, 7.0]])),
        ] {
            assert_burns_as_gdal(&wkt, &grid, &Style::default());
        }
        for shape in [square, strip, square.map(|at| at.map(f64::floor))] {
            assert_burns_as_gdal(&format!("POLYGON(({}))", ring(&shape)), &grid, &TOUCHED);
        }
    }
}

#[test]
fn random_shapes_burn_as_in_gdal() {
    let turned = Grid::new(Affine([8.0, 5.0, 5e5, 5.0, -8.0, 4e6]), None);
    for seed in 0..200 {
        let mut random = random(seed);
        let grid = if seed % 3 == 0 { turned.clone() } else { north_up(None, [5e5, 4e6], 0.3) };
        let count = 3 + random.below(5);
        let mut point = || [random.unit() * 90.0 - 13.0, random.unit() * 90.0 - 13.0];
        let points: Vec<Point> = (0..count).map(|_| point()).collect();
        let text = |points: &[Point]| list(points.iter().map(|&at| grid.affine.apply(at)));
        let wkt = match seed % 4 {
            0 => format!("POLYGON(({},{}))", text(&points), text(&points[..1])),
            1 => format!("LINESTRING({})", text(&points)),
            2 => format!(
                "GEOMETRYCOLLECTION(POINT({}),LINESTRING({}))",
                text(&points[..1]),
                text(&points[1..])
            ),
            _ => {
                let rings = [(40.0, 700), (11.0, 90)];
                let [outer, hole] = rings.map(|(r, n)| text(&star(&mut random, points[0], r, n)));
                format!("POLYGON(({outer}),({hole}))")
            }
        };
        assert_burns_as_gdal(&wkt, &grid, &Style::default());
        assert_burns_as_gdal(&wkt, &grid, &TOUCHED);
    }
}

#[test]
fn other_crss_burn_as_in_gdal() {
    let mut random = random(1);
    let (folder, source) = table(&[
        format!("POLYGON(({}))", list(star(&mut random, [-93.0, 45.0], 3.0, 5000))),
        format!("LINESTRING({})", list(star(&mut random, [-93.0, 45.0], 4.5, 300))),
        "POLYGON((-103 49,-83 49,-83 49.3,-103 49.3,-103 49))".into(),
    ]);
    let path = folder.path().join("shapes.gpkg");
    run(Command::new("ogr2ogr").args(["-a_srs", "EPSG:4326"]).arg(&path).arg(source));
    let grid = north_up(Some("EPSG:32615"), [1e5, 5.6e6], 4000.0);
    assert_file_burns_as_gdal(&path, &grid, &Window::of_shape([1, 260, 200]));
}

#[test]
#[ignore = "needs QUADRAT_CORPUS"]
fn the_corpus_burns_as_in_gdal() {
    let corpus = std::env::var_os("QUADRAT_CORPUS").expect("QUADRAT_CORPUS is not set");
    let scenes = Path::new(&corpus).join("scenes");
    for (scene, labels, image) in [
        ("landsat7-chiapas-landcover", "training_data.shp", "training_data.gtif"),
        ("landsat8-elkton-bands", "L8-Labels-Elkton-VA.geojson", "L8-B2-Elkton-VA.tiff"),
        ("landsat8-newyork-timeseries", "ny_samples.gpkg", "LC08_L1TP_013032_20180131_B4.TIF"),
        ("spacenet-atlanta-buildings", "geotiff_labels.geojson", "sample_geotiff.tif"),
        ("spacenet-vegas-roads", "sample_roads_for_masking.geojson", "road_mask_input.tif"),
    ] {
        let (grid, (width, height)) = with_gdal(|| {
            let image = Dataset::open(scenes.join(scene).join(image)).unwrap();
            let affine = Affine::from_gdal(image.geo_transform().unwrap());
            (Grid::new(affine, Some(image.projection().parse().unwrap())), image.raster_size())
        });
        let whole = Window::of_shape([1, height as i64, width as i64]);
        assert_file_burns_as_gdal(&scenes.join(scene).join(labels), &grid, &whole);
    }
    let crowns = Address::local(scenes.join("neon-tree-crowns/OSBS_029.csv"));
    let sets = Reader::new(FeatureQuery { field: Some("label"), ..FeatureQuery::default() })
        .read(&crowns)
        .unwrap();
    let [(image, features)] = &sets[..] else { panic!("one image") };
    assert_eq!(image.as_deref(), Some("OSBS_029.tif"));
    assert_eq!(features.labels(), [Label::Text("Tree".into())]);
    assert_eq!(features.centre(0), [215.0, 78.5]);
}

#[test]
fn longitudes_wrap() {
    let shapes = [
        "POLYGON((179 -1,180 -1,180 1,179 1,179 -1))",
        "POLYGON((-180 -1,-179 -1,-179 1,-180 1,-180 -1))",
        "POLYGON((-1 -1,1 -1,1 1,-1 1,-1 -1))",
    ];
    let features = load(&shapes, Some("EPSG:4326"));
    for grid in [
        north_up(Some("EPSG:4326"), [179.68, 0.32], 0.01),
        north_up(Some("EPSG:4326"), [-180.32, 0.32], 0.01),
        north_up(Some("EPSG:32601"), [134_000.0, 32_000.0], 1000.0),
    ] {
        let pixels = burnt(&features, &grid, &WHOLE, &Style::default());
        assert_eq!(pixels[32 * 64..][..64], [[1; 32], [2; 32]].concat(), "{grid:?}");
    }
}

#[test]
fn a_polygon_that_leaves_the_projection_still_burns() {
    let features = load(&["POLYGON((0 0,170 0,170 60,0 60,0 0))"], Some("EPSG:4326"));
    let grid = north_up(Some("+proj=ortho +lat_0=0 +lon_0=10 +R=6371000"), [0.0, 320.0], 10.0);
    let pixels = burnt(&features, &grid, &WHOLE, &Style::default());
    assert_eq!(pixels, [[1; 32 * 64], [0; 32 * 64]].concat());
}

#[test]
fn a_buffer_takes_the_centres_within_its_radius() {
    let grid = Grid::of_crs(None);
    let style = Style { buffer: [6.0, 3.0], ..Style::default() };
    for (a, b) in [([-4.0, 9.3], [50.2, 40.1]), ([20.2, 65.0], [20.2, 65.0])] {
        let wkt = match a == b {
            true => format!("POINT({})", list([a])),
            false => format!("LINESTRING({})", list([a, b])),
        };
        let features = load(&[wkt], None);
        for (at, pixel) in burnt(&features, &grid, &WHOLE, &style).into_iter().enumerate() {
            let centre = [(at % 64) as f64 + 0.5, (at / 64) as f64 + 0.5];
            let radii = (0..=500)
                .map(|step| between(a, b, f64::from(step) / 500.0))
                .map(|on| distance([on[0] / 6.0, on[1] / 3.0], [centre[0] / 6.0, centre[1] / 3.0]));
            let nearest = radii.fold(f64::MAX, f64::min);
            assert!((nearest - 1.0).abs() < 0.002 || (nearest < 1.0) == (pixel == 1), "{centre:?}");
        }
        assert_crops_agree(&features, &grid, &WHOLE, &style);
    }
}

#[test]
fn boxes_are_those_of_the_intersections() {
    let mut random = random(2);
    let mut shape = |n: usize| {
        let centre = [random.unit() * 400.0, random.unit() * 400.0];
        let radius = 2.0 + 150.0 * random.unit().powi(6);
        let rings = [(1.0, 5 + n), (0.5, 9)];
        let [outer, hole] = rings.map(|(r, n)| list(star(&mut random, centre, radius * r, n)));
        match n % 3 {
            0 => format!("LINESTRING({outer})"),
            _ => format!("POLYGON(({outer}),({hole}))"),
        }
    };
    let shapes: Vec<String> = (0..300).map(&mut shape).collect();
    let features = load(&shapes, None);
    for window in Window::of_shape([1, 400, 400]).tiles([1, 31, 37]).step_by(7) {
        let Bounds { min, max } = Bounds::of_window(&window);
        let expected: Vec<(usize, [f64; 4])> = with_gdal(|| {
            let frame = Geometry::bbox(min[0], min[1], max[0], max[1]).unwrap();
            let parts = shapes.iter().map(|wkt| Geometry::from_wkt(wkt).unwrap());
            let parts = parts.map(|shape| shape.intersection(&frame).unwrap()).enumerate();
            let bounds = parts.filter(|(_, part)| !part.is_empty()).map(|(n, p)| (n, p.envelope()));
            bounds.map(|(n, it)| (n, [it.MinX, it.MinY, it.MaxX, it.MaxY])).collect()
        });
        let boxes = features.boxes(features.grid(), &window, &Style::default(), |_| true).unwrap();
        assert_eq!(boxes.len(), expected.len());
        for ((feature, bounds), (n, sides)) in boxes.into_iter().zip(expected) {
            let error = distance(bounds.min, [sides[0], sides[1]])
                + distance(bounds.max, [sides[2], sides[3]]);
            assert!(feature == n && error < 1e-3, "{bounds:?} is not {sides:?}");
        }
    }
}

#[test]
fn a_window_sees_little_of_a_long_ring() {
    let corner = |n: u32| (TAU * f64::from(n) / 1e5).sin_cos();
    let ring = (0..100_000).map(corner).map(|(sin, cos)| [1e4 * cos, 1e4 * sin]);
    let features = load(&[format!("POLYGON(({}))", list(ring))], None);
    for (start, filled) in [([0, 0, 0], 64), ([0, -32, 9968], 32), ([0, 9000, 9000], 0)] {
        let window = WHOLE.shifted(start);
        let view =
            View::new(&features, features.grid(), &Bounds::of_window(&window), false, |_| true)
                .unwrap();
        assert!(view.points(&view.paths[0]).len() < 400);
        let pixels = burnt(&features, features.grid(), &window, &Style::default());
        assert_eq!(pixels.iter().sum::<u32>(), filled * 64);
    }
}

#[test]
fn pixel_boxes_stay_whole_on_their_image() {
    let text = "Image;XMin;YMin;XMax;YMax;Class\r\na.tif;3;4;70;9;2,5\r\nb.tif;;;;;\r\n\
                a.tif;64;0;70;5;1\r\n";
    let (_folder, path) = save("boxes.CSV", text);
    let query = FeatureQuery { field: Some("class"), ..FeatureQuery::default() };
    let sets = Reader::new(query).read(&Address::local(path)).unwrap();
    let counts: Vec<_> =
        sets.iter().map(|(at, set)| (at.as_deref(), set.len(), set.empty())).collect();
    assert_eq!(counts, [(Some("a.tif"), 2, 0), (Some("b.tif"), 0, 1)]);
    let grid = north_up(Some("EPSG:32617"), [404_211.9, 3_285_142.9], 0.1);
    let features = sets[0].1.placed_on(grid.clone());
    assert_eq!(features.labels()[features.label_of(0)], Label::Number(2.5));
    let boxes = features.boxes(&grid, &WHOLE, &Style::default(), |_| true).unwrap();
    assert_eq!(boxes, [(0, Bounds { min: [3.0, 4.0], max: [64.0, 9.0] })]);
}

#[test]
fn centres_lie_on_their_features() {
    let features = load(
        &[
            "POLYGON Z((0 0 1,10 0 1,10 10 1,0 10 1,0 0 1),(1 1 1,6 1 1,6 9 1,1 9 1,1 1 1))",
            "LINESTRING(0 0,4 0,4 2)",
            "MULTIPOINT(7 8,1 2)",
            "CURVEPOLYGON(CIRCULARSTRING(0 0,20 0,0 0))",
        ],
        None,
    );
    for (feature, centre) in [[8.0, 5.0], [3.0, 0.0], [7.0, 8.0], [10.0, 0.0]].iter().enumerate() {
        assert!(distance(features.centre(feature), *centre) < 0.05, "{feature}");
    }
    assert_eq!(features.rings(0).iter().map(Vec::len).collect::<Vec<_>>(), [4, 4]);
    assert!(features.polygons(1).is_empty());
    let circle = &features.rings(3)[0];
    assert!(circle.len() > 30);
    assert!(circle.iter().all(|&at| (distance(at, [10.0, 0.0]) - 10.0).abs() < 1e-6));
}

const PLOTS: &str = r#"{"type": "FeatureCollection", "features": [
{"type": "Feature", "properties": {"Crop": "rye", "n": 10}, "geometry": {"type": "Point", "coordinates": [1, 2]}},
{"type": "Feature", "properties": {"Crop": "hay", "n": 1}, "geometry": null},
{"type": "Feature", "properties": {"Crop": null, "n": 9}, "geometry": {"type": "Point", "coordinates": [3, 4]}},
{"type": "Feature", "properties": {"Crop": "oat"}, "geometry": {"type": "Point", "coordinates": [5, 6]}}]}"#;

#[test]
fn fields_filters_and_missing_parts_are_read() {
    let (_folder, path) = save("plots.geojson", PLOTS);
    let labels = |field, filter| {
        let query = FeatureQuery { field: Some(field), filter, ..FeatureQuery::default() };
        let set = Features::read(&Address::local(&path), &query).unwrap();
        let numbers: Vec<usize> = (0..set.len()).map(|feature| set.label_of(feature)).collect();
        format!("{} {numbers:?} {}", crate::error::listing(set.labels(), 9), set.empty())
    };
    assert_eq!(labels("crop", None), "(missing), oat, rye [2, 0, 1] 1");
    assert_eq!(labels("N", None), "(missing), 9, 10 [2, 1, 0] 1");
    assert_eq!(labels("crop", Some("n > 9")), "rye [0] 0");
    std::fs::write(&path, r#"{"type": "Point", "coordinates": [1, 2]}"#).unwrap();
    assert_eq!(Features::read(&Address::local(&path), &FeatureQuery::default()).unwrap().len(), 1);
    std::fs::write(&path, r#"{"type": "FeatureCollection", "features": []}"#).unwrap();
    assert_eq!(labels("crop", Some("n > 9")), " [] 0");
}

#[test]
fn a_crs_is_supplied_only_where_the_file_has_none() {
    let utm: Crs = "EPSG:32615".parse().unwrap();
    for (name, text, expected) in [
        ("a.geojson", PLOTS, Crs::lon_lat().unwrap()),
        ("a.geojson", &PLOTS.replace("[1, 2]", "[500000, 4000000]"), utm.clone()),
        ("a.csv", "x,y\n1,2\n", utm.clone()),
        ("a.csv", "lat,lon\n1,2\n", Crs::lon_lat().unwrap()),
    ] {
        let query = FeatureQuery { crs: Some(&utm), ..FeatureQuery::default() };
        let features = Features::read(&Address::local(save(name, text).1), &query).unwrap();
        assert_eq!(features.grid().crs, Some(expected), "{text}");
    }
}

#[test]
fn mistakes_are_named() {
    let (folder, plots) = save("plots.geojson", PLOTS);
    let [package, shapes, missing] = ["a.gpkg", "a.shp", "b.shp"].map(|it| folder.path().join(it));
    run(Command::new("ogr2ogr").args(["-nln", "east"]).args([&package, &plots]));
    run(Command::new("ogr2ogr").args(["-update", "-nln", "west"]).args([&package, &plots]));
    run(Command::new("ogr2ogr").args([&shapes, &plots]));
    std::fs::File::options().write(true).open(&shapes).unwrap().set_len(140).unwrap();
    let fails = |path: &Path, query: FeatureQuery, words: &str| {
        let error = Features::read(&Address::local(path), &query).err().expect(words);
        let message = error.to_string();
        assert!(
            message.starts_with(path.to_str().unwrap()) && message.contains(words),
            "{message}"
        );
        error.kind()
    };
    let plain = FeatureQuery::default();
    let west = FeatureQuery { layer: Some("WEST"), ..plain };
    assert_eq!(Features::read(&Address::local(&package), &west).unwrap().len(), 3);
    assert_eq!(fails(&missing, plain, "no such file"), ErrorKind::NotFound);
    fails(&shapes, plain, "cannot be read to its end");
    fails(&package, plain, "set `table` to one of east, west");
    fails(
        &package,
        FeatureQuery { filter: Some("m = 1"), ..west },
        "cannot be filtered by `m = 1`",
    );
    fails(&plots, FeatureQuery { filter: Some("m = 1"), ..plain }, "cannot be filtered by `m = 1`");
    fails(&plots, FeatureQuery { field: Some("crops"), ..plain }, "did you mean `Crop`?");
    for (name, text, words) in [
        ("a.geojson", &PLOTS[..200], "cannot be read"),
        ("a.csv", "a,b\n1,2\n", "has no coordinates"),
        ("a.csv", "x,y\n1,\n", "row 2: lacks a coordinate"),
        ("a.csv", "x,y\n1,1e300\n", "row 2: has the impossible coordinate"),
        ("a.csv", "lon,lat\n1,120\n", "beyond the poles"),
        ("a.csv", "xmin,ymin,xmax,ymax\n5,1,2,3\n", "ends before it starts"),
        ("a.csv", "wkt\nPOINT(\n", "is not WKT"),
        ("a.csv", "image,x,y\na.tif,1,2\n", "pixel positions"),
    ] {
        fails(&save(name, text).1, plain, words);
    }
}
