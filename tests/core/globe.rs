//! Longitudes repeat, poles are points, and a metre is a metre on the ground.

use std::collections::BTreeSet;

use gdal::vector::LayerAccess;
use geo::GeodesicArea;
use quadrat::{Audit, Dataset, GridSampler, Layer, LoaderOptions, Resampling, Split, Splitter};
use serde_json::json;

use crate::support::*;

const GEOSTATIONARY: &str = "+proj=geos +h=35785831 +lon_0=140.7 +datum=WGS84 +units=m";

/// Global grids of 2°, by their first column and with or without a repeated one.
fn globes() -> [Map; 5] {
    [
        Map::degrees([-180.0, 90.0], 2.0, [180, 90]),
        Map::degrees([0.0, 90.0], 2.0, [180, 90]),
        Map::degrees([-1.0, 91.0], 2.0, [180, 91]),
        Map::degrees([-181.0, 91.0], 2.0, [181, 91]),
        Map::degrees([0.0, 90.0], 2.0, [181, 90]),
    ]
}

/// Scenes across 180° or Greenwich, around the poles, and of a whole disc.
fn scenes() -> Vec<Map> {
    vec![
        Map::around("EPSG:32760", [180.0, -17.0], 9000.0, [60, 50]),
        Map::around("EPSG:32630", [0.0, 51.0], 9000.0, [60, 50]),
        Map::around("EPSG:3857", [179.0, 60.0], 3e4, [60, 50]),
        Map::around("EPSG:3413", [10.0, 89.0], 7e4, [61, 50]),
        Map::around("EPSG:3031", [0.0, -90.0], 7e4, [60, 60]),
        Map::around(GEOSTATIONARY, [140.7, 0.0], 19e4, [60, 60]),
        Map::degrees([-9.3, 50.1], 0.7, [40, 30]),
        Map::degrees([170.3, 10.1], 0.7, [40, 30]),
        Map::degrees([-180.0, 90.0], 2.0, [180, 90]),
        Map::degrees([0.0, 90.0], 2.0, [180, 90]),
    ]
}

/// Each pixel of the image with a value of the layer `other`: its number, and that value.
fn beside(data: &Dataset, other: &str) -> Vec<(i32, f32)> {
    let sampler = GridSampler::new(10).build(data).unwrap();
    let options = LoaderOptions::new().cast(true).valid(true).counted(true);
    let batch = whole(options, &sampler);
    let values: Vec<f32> = match batch.array::<f32>(other) {
        Ok(values) => values.iter().copied().collect(),
        Err(_) => batch.array::<i64>(other).unwrap().iter().map(|&class| class as f32).collect(),
    };
    let flags =
        [format!("{other}_valid"), "counted".into()].map(|it| batch.tensors[&it].as_bytes());
    let numbers = batch.array::<f32>("image").unwrap();
    let pixels = numbers.iter().zip(values).enumerate();
    let kept = pixels.filter(|(at, _)| flags.iter().all(|flags| flags[*at] == 1));
    kept.map(|(_, (number, value))| (*number as i32, value)).collect()
}

#[test]
fn a_global_layer_is_read_at_every_longitude_and_blended_across_its_edge() {
    let wave = |[lon, lat]: [f64; 2]| (lon.to_radians().sin() * 100.0 + lat) as f32;
    for (scene, globe) in scenes().iter().flat_map(|scene| globes().map(|globe| (scene, globe))) {
        let folder = Folder::new();
        scene.numbered(folder.at("image/a.tif"));
        globe.write(folder.at("globe.tif"), globe.points([0.5; 2]).into_iter().map(wave).collect());
        let data = folder.config().layer("globe", Layer::image(["globe.tif"])).open().unwrap();
        let (places, read) = (scene.places([0.5; 2]), beside(&data, "globe"));
        let on_earth = places.iter().flatten().count() as u64;
        assert_eq!(data.summary(1).unwrap().pixels, on_earth, "{scene:?} {globe:?}");
        assert!(read.len() as u64 > on_earth * 8 / 10);
        for (number, value) in read {
            let place = places[number as usize - 1].unwrap();
            // Nearest would be off by up to 1.7. Far from the equator, kernels widen.
            let is_plain = place[1].abs() < 62.0 && scene.crs != GEOSTATIONARY;
            let error = (value - wave(place)).abs();
            assert!(
                error < if is_plain { 0.15 } else { 60.0 },
                "{scene:?} {globe:?} {place:?}: {error}"
            );
        }
    }
}

#[test]
fn the_nearest_pixel_is_found_in_a_layer_of_any_extent() {
    let layers = [
        Map::degrees([0.0, 90.0], 2.0, [180, 90]),
        Map::degrees([190.0, 60.0], 2.0, [175, 60]),
        Map::around("EPSG:3413", [0.0, 90.0], 1e5, [50, 50]),
        Map::around("EPSG:32601", [180.0, 20.0], 4e4, [50, 50]),
        Map::around(GEOSTATIONARY, [140.7, 0.0], 19e4, [60, 60]),
    ];
    for layer in layers {
        let (folder, scene) = (Folder::new(), Map::degrees([-180.0, 90.0], 0.9, [400, 200]));
        scene.numbered(folder.at("image/a.tif"));
        layer.numbered(folder.at("other.tif"));
        let other = Layer::image(["other.tif"]).resampling(Resampling::Nearest);
        let data = folder.config().layer("other", other).open().unwrap();
        let in_layer = |[x, y]: [f64; 2]| {
            let turn = if layer.crs == "EPSG:4326" { 360.0 } else { 1e9 };
            [(x - layer.corner[0]).rem_euclid(turn), layer.corner[1] - y].map(|at| at / layer.pixel)
        };
        let placed = transformed(&scene.crs, &layer.crs, &scene.points([0.5; 2]));
        let placed = Vec::from_iter(placed.into_iter().map(|at| at.map(in_layer)));
        let is_inside =
            |at: &&[f64; 2]| (0..2).all(|axis| (0.0..layer.size[axis] as f64).contains(&at[axis]));
        let covered = placed.iter().flatten().filter(is_inside).count() as f64;
        assert_near(data.summary(1).unwrap().pixels as f64, covered, 3.0);
        for (number, value) in beside(&data, "other") {
            let [x, y] = placed[number as usize - 1].unwrap();
            let (column, row) =
                ((value as usize - 1) % layer.size[0], (value as usize - 1) / layer.size[0]);
            let away = (column as f64 + 0.5 - x).abs().max((row as f64 + 0.5 - y).abs());
            assert!(away < 0.53, "{layer:?} {number}: {away}");
        }
    }
}

fn rectangles(field: &str, all: &[(&str, [f64; 4])]) -> String {
    let feature = |(name, [west, south, east, north]): &(&str, [f64; 4])| {
        let ring = [[west, south], [east, south], [east, north], [west, north], [west, south]];
        let geometry = json!({ "type": "Polygon", "coordinates": [ring] });
        json!({ "type": "Feature", "properties": { field: name }, "geometry": geometry })
    };
    json!({ "type": "FeatureCollection", "features": Vec::from_iter(all.iter().map(feature)) })
        .to_string()
}

#[test]
fn regions_and_drawn_parts_hold_across_the_edges_of_the_map_and_the_poles() {
    // Cut at 180° as RFC 7946 asks, across Greenwich, and around each pole.
    let drawn = [
        ("a", [175.3, -30.3, 180.0, 66.3]),
        ("a", [-180.0, -30.3, -160.3, 66.3]),
        ("a", [-20.3, 30.3, 2.3, 66.3]),
        ("a", [-180.0, 80.3, 180.0, 90.0]),
        ("a", [-180.0, -90.0, 180.0, -80.3]),
    ];
    let is_drawn = |[lon, lat]: [f64; 2]| {
        let lon = (lon + 180.0).rem_euclid(360.0) - 180.0;
        drawn.iter().any(|(_, [w, s, e, n])| (w..=e).contains(&&lon) && (s..=n).contains(&&lat))
    };
    for scene in scenes().into_iter().chain(globes()).filter(|scene| scene.crs != GEOSTATIONARY) {
        let folder = Folder::new();
        scene.numbered(folder.at("image/a.tif"));
        let path = folder.put("drawn.geojson", rectangles("part", &drawn));
        let inside = |spread: f64| {
            let steps = [0.5 - spread, 0.5, 0.5 + spread];
            let places =
                Vec::from_iter((0..9).map(|at| scene.places([steps[at % 3], steps[at / 3]])));
            let is_inside = |at: usize| places.iter().all(|places| places[at].is_none_or(is_drawn));
            BTreeSet::from_iter(scene.numbers().filter(|number| is_inside(*number as usize - 1)))
        };
        let (most, least) = (inside(0.49), inside(0.8));
        let region = folder.config().region("drawn.geojson").open().unwrap();
        let part = Split::load(&path, &folder.open()).unwrap().part("a").unwrap();
        for shown in [region, part].map(|data| numbers_shown(&data, 1)) {
            assert!(shown.is_subset(&most), "{scene:?}: {:?}", &shown - &most);
            assert!(
                least.is_subset(&shown) && !least.is_empty(),
                "{scene:?}: {:?}",
                &least - &shown
            );
        }
    }
}

#[test]
fn labels_are_burnt_where_they_lie_on_any_map() {
    let oval = Map::new("ESRI:54009", [-18.1e6, 9.1e6], 2e5, [181, 91]);
    let ring = |[w, s, e, n]: [f64; 4]| [[w, s], [e, s], [e, n], [w, n], [w, s]];
    // Each is a box with a hole.
    let shapes = [
        [[-180.0, -90.0, 180.0, 90.0], [-100.3, -80.3, 175.3, 80.3]],
        [[100.3, -90.0, 260.3, 90.0], [170.3, -10.3, 181.3, 10.3]],
    ];
    for (scene, [outer, hole]) in
        scenes().into_iter().chain([oval]).flat_map(|it| shapes.map(|shape| (it.clone(), shape)))
    {
        let holds = |[w, s, e, n]: [f64; 4], [lon, lat]: [f64; 2]| {
            (lon - w).rem_euclid(360.0) <= e - w && (s..=n).contains(&lat)
        };
        let is_inside = |place: [f64; 2]| holds(outer, place) && !holds(hole, place);
        let places = [[0.5, 0.5], [0.45, 0.45], [0.55, 0.55]].map(|share| scene.places(share));
        if !places[0].iter().flatten().any(|place| is_inside(*place)) {
            continue;
        }
        let folder = Folder::new();
        scene.numbered(folder.at("image/a.tif"));
        let geometry = json!({ "type": "Polygon", "coordinates": [ring(outer), ring(hole)] });
        folder.put("sea.geojson", json!({ "type": "Feature", "geometry": geometry }).to_string());
        let data = folder.config().layer("mask", Layer::mask(["sea.geojson"])).open().unwrap();
        for (number, class) in beside(&data, "mask") {
            let wanted = places.each_ref().map(|it| it[number as usize - 1].is_some_and(is_inside));
            assert!(wanted.contains(&(class == 1.0)), "{scene:?} {outer:?} {number}");
        }
    }
}

#[test]
fn hemispheres_keep_a_buffer_and_little_more() {
    let halves = [("west", [-180.0, -90.0, 0.0, 90.0]), ("east", [0.0, -90.0, 180.0, 90.0])];
    let folder = Folder::new();
    globes()[0].numbered(folder.at("image/a.tif"));
    let splitter = Splitter::polygons(folder.put("halves.geojson", rectangles("part", &halves)));
    let split = splitter.buffer(length("500km")).split(&folder.open()).unwrap();
    // Half of the buffer is 3.9% of a hemisphere. Whole pixels of 2° and the poles cost more.
    assert!((0.4..0.4805).contains(&split.summary().parts["west"].after_buffer.unwrap()));
    assert!(split.audit().unwrap().pairs[0].distance >= Some(5e5));
}

#[test]
fn a_copy_of_a_polar_split_has_the_same_parts() {
    let folder = Folder::new();
    Map::around("EPSG:3031", [0.0, -90.0], 4e4, [60, 60]).numbered(folder.at("image/a.tif"));
    let splitter = Splitter::cells(shares("60,40")).cells_across(5).buffer(length("100km"));
    let split = splitter.split(&folder.open()).unwrap();
    split.save(folder.at("split.geojson"), false).unwrap();
    folder.run("ogr2ogr copy.gpkg split.geojson");
    let copy = Split::load(folder.at("copy.gpkg"), &folder.open()).unwrap();
    for name in split.names() {
        let [own, copied] =
            [&split, &copy].map(|split| numbers_shown(&split.part(name).unwrap(), 1));
        assert_eq!(own, copied, "{name}");
    }
}

#[test]
fn a_common_crs_gives_a_globe_or_a_pole_pixels_of_a_like_size() {
    let cases = [
        (globes()[1].clone(), "EPSG:6933"),
        (globes()[0].clone(), "EPSG:3857"),
        (Map::around("EPSG:3031", [0.0, -90.0], 4e4, [100, 100]), "EPSG:4326"),
    ];
    for (map, crs) in cases {
        let folder = Folder::new();
        map.numbered(folder.at("image/a.tif"));
        let pixels = folder.config().crs(crs).open().unwrap().summary(1).unwrap().pixels;
        assert!((0.5..3.0).contains(&(pixels as f64 / map.len() as f64)), "{crs}: {pixels}");
    }
    let folder = Folder::new();
    globes()[0].numbered(folder.at("image/a.tif"));
    let in_a_zone = folder.config().crs("EPSG:32633").resolution([5e5]).open();
    assert_says(&refusal(quadrat::ErrorKind::Data, in_a_zone), &["a.tif", "more of the Earth"]);
}

#[test]
fn no_pixel_of_a_mask_on_an_oval_map_reaches_two_parts() {
    let folder = Folder::new();
    globes()[0].numbered(folder.at("image/a.tif"));
    Map::new("ESRI:54009", [-18.1e6, 9.1e6], 2e5, [181, 91]).numbered(folder.at("mask/a.tif"));
    let split = Splitter::cells(shares("1,1")).cells_across(6).split(&folder.open()).unwrap();
    let [train, val] = ["train", "val"].map(|name| {
        BTreeSet::from_iter(beside(&split.part(name).unwrap(), "mask").iter().map(|it| it.1 as i32))
    });
    assert!(train.is_disjoint(&val) && train.len().min(val.len()) > 3000);
}

#[test]
fn shares_of_a_globe_are_of_its_ground_and_its_cells_tile_the_earth() {
    for globe in globes() {
        let folder = Folder::new();
        globe.numbered(folder.at("image/a.tif"));
        let split = Splitter::cells(shares("70,15,15")).size(4).split(&folder.open()).unwrap();
        assert_eq!(
            split.dataset().summary(1).unwrap().lon_lat_bounds,
            Some([-180.0, -90.0, 180.0, 90.0])
        );
        split.save(folder.at("split.geojson"), false).unwrap();
        let file = gdal::Dataset::open(folder.at("split.geojson")).unwrap();
        for (name, wanted) in split.names().zip([0.7, 0.15, 0.15]) {
            let mut layer = file.layer(0).unwrap();
            layer.set_attribute_filter(&format!("part = '{name}'")).unwrap();
            let mut share = 0.0;
            for feature in layer.features() {
                let cell = feature.geometry().unwrap();
                let [west, east] = [cell.envelope().MinX, cell.envelope().MaxX];
                let [south, north] = [cell.envelope().MinY, cell.envelope().MaxY];
                assert!(cell.is_valid() && west >= -180.0 && east <= 180.0);
                let sines = north.to_radians().sin() - south.to_radians().sin();
                share += cell.area() / (north - south) / 360.0 * sines / 2.0;
            }
            assert_near(share, wanted, 0.02);
            assert_near(split.summary().parts[name].share, share, 0.015);
        }
    }
}

#[test]
fn a_cell_size_is_on_the_ground() {
    let maps = [
        (Map::around("EPSG:3857", [9.0, 60.0], 100.0, [300, 300]), 5e3),
        (Map::around("EPSG:3857", [9.0, 55.0], 2e4, [200, 300]), 3e5),
        (Map::around("EPSG:3413", [0.0, 90.0], 1000.0, [200, 200]), 4e4),
        (Map::around("EPSG:2263", [-74.0, 40.7], 100.0, [200, 200]), 1e3),
    ];
    for (map, side) in maps {
        let folder = Folder::new();
        map.numbered(folder.at("image/a.tif"));
        let splitter = Splitter::cells(shares("1,1")).cell_size(quadrat::Length::Metres(side));
        let split = splitter.split(&folder.open()).unwrap();
        assert_near(split.summary().cell_size.unwrap(), side, side / 100.0);
        for feature in features(&split).iter().filter(|it| it["geometry"]["type"] == "Polygon") {
            let ring: Vec<[f64; 2]> =
                serde_json::from_value(feature["geometry"]["coordinates"][0].clone()).unwrap();
            let area = geo::Polygon::new(ring.into(), Vec::new()).geodesic_area_unsigned();
            assert_near(area.sqrt(), side, side / 100.0);
        }
    }
}

#[test]
fn a_label_buffer_is_on_the_ground_at_every_latitude() {
    let maps = [
        (Map::around("EPSG:3857", [9.0, 60.0], 0.5, [60, 60]), 3.0),
        (Map::around("EPSG:3857", [9.0, 55.0], 3e4, [60, 250]), 2e5),
        (Map::degrees([-6.0, 75.0], 0.5, [60, 140]), 2e5),
    ];
    for (map, metres) in maps {
        let folder = Folder::new();
        map.numbered(folder.at("image/a.tif"));
        let geometry = json!({ "type": "LineString", "coordinates": [[9.0, -20.0], [9.0, 82.0]] });
        folder.put("road.geojson", json!({ "type": "Feature", "geometry": geometry }).to_string());
        let road = Layer::mask(["road.geojson"]).buffer(quadrat::Length::Metres(metres));
        let data = folder.config().layer("mask", road).open().unwrap();
        let places = map.places([0.5; 2]);
        for (number, class) in beside(&data, "mask") {
            use geo::{Distance, Geodesic};
            let place = places[number as usize - 1].unwrap();
            let away = Geodesic.distance(geo::Point::from(place), [9.0, place[1]].into()) / metres;
            assert!(
                (away - 1.0).abs() < 0.1 || (class == 1.0) == (away < 1.0),
                "{map:?} {place:?}"
            );
        }
    }
}

#[test]
fn an_audit_finds_ground_that_is_shared_under_another_longitude_or_projection() {
    let open = |map: &Map| {
        let folder = Folder::new();
        map.numbered(folder.at("image/a.tif"));
        folder.open()
    };
    let audit =
        |a: &Map, b: &Map| Audit::of([("a", open(a)), ("b", open(b))]).unwrap().pairs.remove(0);
    // A degree at the equator.
    let (across, down) = (111_319.5, 110_574.3);
    let west = Map::degrees([-12.0, 1.0], 1.0, [4, 2]);
    let shared = audit(&west, &Map::degrees([351.0, 1.0], 0.5, [20, 4]));
    assert_near(shared.shared_area / (across * down), 2.0, 0.001);
    let beside =
        audit(&Map::degrees([175.0, 1.0], 1.0, [4, 2]), &Map::degrees([-180.0, 0.5], 0.1, [9, 9]));
    assert_near(beside.distance.unwrap() / across, 1.0, 0.001);

    let cap = Map::degrees([0.0, 90.0], 1.0, [360, 2]);
    let over_the_pole = audit(&Map::around("EPSG:3413", [0.0, 90.0], 3000.0, [200, 200]), &cap);
    assert_near(over_the_pole.shared_area / (std::f64::consts::PI * 223_388f64.powi(2)), 1.0, 0.03);
    let across_the_pole = [0.0, 180.0].map(|lon| Map::degrees([lon, 89.0], 0.5, [2, 2]));
    assert_near(audit(&across_the_pole[0], &across_the_pole[1]).distance.unwrap(), 223_380.0, 50.0);
    let disc = Map::around(GEOSTATIONARY, [140.7, 0.0], 19e4, [60, 60]);
    assert!(audit(&disc, &Map::degrees([-150.0, 5.0], 1.0, [5, 5])).shared_area > 0.0);
    // The rim is 81.3° from the middle, and the last whole pixel can be 20° short of it.
    let behind = audit(&disc, &Map::degrees([-100.0, 5.0], 1.0, [5, 5]));
    assert!(
        behind.shared_area == 0.0 && (38.0..62.0).contains(&(behind.distance.unwrap() / across))
    );
}

#[test]
fn a_vertical_datum_makes_no_other_grid() {
    let folder = Folder::new();
    for (crs, x) in [("EPSG:2953", 0.0), ("EPSG:2953+6647", 64.0)] {
        let map = Map::new(crs, [2_480_000.0 + x, 7_440_000.0], 1.0, [64, 64]);
        map.numbered(folder.at(&format!("image/{x}.tif")));
    }
    assert_eq!(folder.open().summary(1).unwrap().scenes, 1);
    assert_eq!(GridSampler::new(32).build(&folder.open()).unwrap().len(), 8);
}

#[test]
fn a_local_crs_can_be_split_and_can_be_placed() {
    let (folder, corner) = (Folder::new(), [900_000.0, 6_500_000.0]);
    let local = Map::new(r#"LOCAL_CS["site",UNIT["metre",1]]"#, corner, 2.0, [60, 60]);
    local.numbered(folder.at("image/a.tif"));
    let splitter = Splitter::cells(shares("1,1")).cell_size(length("30m")).buffer(length("8m"));
    let split = splitter.split(&folder.open()).unwrap();
    split.save(folder.at("split.geojson"), false).unwrap();
    let loaded = Split::load(folder.at("split.geojson"), &folder.open()).unwrap();
    assert_eq!((cells(&loaded).len(), cells(&loaded)), (16, cells(&split)));
    assert_near(loaded.audit().unwrap().pairs[0].distance.unwrap(), 8.0, 1e-6);

    Map::new("EPSG:2154", corner, 2.0, [60, 60]).numbered(folder.at("placed.tif"));
    let beside_placed =
        |layer| folder.config().layer("image", Layer::image(["placed.tif"])).layer("site", layer);
    let refused = beside_placed(Layer::image(["image"])).open().unwrap_err();
    assert_says(&refused.to_string(), &["local CRS", "assume_crs"]);
    let data = beside_placed(Layer::image(["image"]).assume_crs("EPSG:2154")).open().unwrap();
    assert_eq!(beside(&data, "site"), beside(&data, "image"));
}
