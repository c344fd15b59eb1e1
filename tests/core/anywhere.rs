//! Splits over random CRSs, extents, cell sizes and buffers, judged by GDAL and brute force.
//! `QUADRAT_SEEDS=0..2000` runs other seeds than the usual few.

use std::collections::BTreeMap;

use geo::{Distance, Geodesic};
use quadrat::{ErrorKind, Layer, Length, Overlap, Split, Splitter};
use rstar::RTree;
use rstar::primitives::GeomWithData;
use serde_json::Value;

use crate::support::*;

const SINUSOIDAL: &str = "+proj=sinu +R=6371007.181 +units=m";
const GEOSTATIONARY: &str = "+proj=geos +h=35785831 +lon_0=140.7 +datum=WGS84 +units=m";
/// Points of a pixel: its centre, and just inside its corners.
const SHARES: [[f64; 2]; 5] = [[0.5, 0.5], [0.02, 0.02], [0.98, 0.02], [0.02, 0.98], [0.98, 0.98]];

fn pick<T: Copy>(dice: &mut Dice, choices: &[T]) -> T {
    choices[dice.roll(0..choices.len() as i64) as usize]
}

/// Rasters, and the metres in a typical pixel.
fn world(dice: &mut Dice, kind: u64) -> (Vec<Map>, f64) {
    let size = [(); 2].map(|()| dice.roll(40..70) as usize);
    let anywhere = dice.roll(-180..180) as f64;
    let lon = pick(dice, &[0.0, 180.0, -179.9, anywhere]);
    let lat = dice.roll(-75..76) as f64;
    let utm = |lon: f64| format!("EPSG:{}", 32601 + ((lon + 180.0) / 6.0) as u32 % 60);
    let metres = pick(dice, &[30.0, 1000.0, 8000.0]);
    match kind {
        0 => {
            let (pixel, west) = (pick(dice, &[3.0, 4.0, 5.0]), pick(dice, &[-180.0, 0.0, 20.0]));
            // Pixels may be centred on the poles and on the first meridian, which may come twice.
            let (centred, repeated) = (dice.roll(0..2) as usize, dice.roll(0..2) as usize);
            let half = pixel * centred as f64 / 2.0;
            let size = [(360.0 / pixel) as usize + repeated, (180.0 / pixel) as usize + centred];
            (vec![Map::degrees([west - half, 90.0 + half], pixel, size)], pixel * 1e5)
        }
        1 => {
            let pixel = pick(dice, &[0.01, 0.25, 1.0, 2.5]);
            let top =
                (lat + pixel * size[1] as f64 / 2.0).clamp(pixel * size[1] as f64 - 90.0, 90.0);
            let west = pick(dice, &[lon, lon.rem_euclid(360.0)]) - pixel * 20.0;
            (vec![Map::degrees([west, top], pixel, size)], pixel * 1e5)
        }
        2 => {
            let (top, west) = (pick(dice, &[90.0, -50.0]), pick(dice, &[-180.0, 0.0]));
            (vec![Map::degrees([west, top], 2.0, [180, 20])], 2e5)
        }
        3 => {
            let (crs, pole) =
                pick(dice, &[("EPSG:3413", 90.0), ("EPSG:3031", -90.0), ("EPSG:6931", 90.0)]);
            let (away, metres) = (pick(dice, &[1.0, 0.97]), pick(dice, &[25e3, 1e5]));
            (vec![Map::around(crs, [lon, pole * away], metres, size)], metres)
        }
        4 => {
            let metres = pick(dice, &[100.0, 2e4, 1e5]);
            (vec![Map::around("EPSG:3857", [lon, lat * 0.9], metres, size)], metres * 0.7)
        }
        5 => {
            let (crs, half) = pick(
                dice,
                &[("EPSG:3857", 20_037_508.342_789_244), ("EPSG:6933", 17_367_530.445_161_37)],
            );
            let rows = if crs == "EPSG:3857" { 60 } else { 36 };
            let pixel = half / 45.0;
            (vec![Map::new(crs, [-half, pixel * rows as f64 / 2.0], pixel, [90, rows])], 3e5)
        }
        6 => (vec![Map::around(GEOSTATIONARY, [140.7, 0.0], 17e4, [66, 66])], 25e4),
        7 => match dice.roll(0..2) {
            0 => (vec![Map::around(SINUSOIDAL, [0.0, 0.0], 4e5, [100, 50])], 4e5),
            _ => (vec![Map::around(SINUSOIDAL, [lon * 0.98, lat], 2e4, size)], 2e4),
        },
        8 => {
            let chip = |_| {
                let middle = [dice.roll(-180..180), dice.roll(-80..84)].map(|at| at as f64);
                Map::around(&utm(middle[0]), middle, 2e4, [16, 16])
            };
            ((0..14).map(chip).collect(), 3e5)
        }
        _ => {
            // The same ground in two CRSs.
            let (other, pixel) = match dice.roll(0..3) {
                0 => (utm(lon + 5.0), metres),
                1 => ("EPSG:4326".into(), metres / 1e5),
                _ => ("EPSG:3857".into(), metres * 1.5),
            };
            let maps = [(utm(lon), metres), (other, pixel)];
            (
                maps.map(|(crs, pixel)| Map::around(&crs, [lon, lat], pixel, size)).into(),
                metres * 2.0,
            )
        }
    }
}

/// The part of the cell in which each pixel's centre lies, by the split file alone.
fn parts_by_file(split: &Split, maps: &[Map]) -> BTreeMap<i32, String> {
    let file: Value = split.to_geojson().unwrap().parse().unwrap();
    let (member, cells) = (&file["quadrat"], cells(split));
    let frame = member["crs"].as_str().unwrap();
    let [side, left, top] = [0, 2, 5].map(|at| member["transform"][at].as_f64().unwrap());
    let turn = member["west"].as_f64().map(|west| {
        let ends = transformed("EPSG:4326", frame, &[[10.25, 0.0], [10.75, 0.0]]);
        (west, (ends[1].unwrap()[0] - ends[0].unwrap()[0]) * 720.0)
    });
    let mut parts = BTreeMap::new();
    for map in maps {
        let placed = transformed(&map.crs, frame, &map.points([0.5; 2]));
        for (number, [x, y]) in map.numbers().zip(placed).filter_map(|(n, at)| Some((n, at?))) {
            let x = turn.map_or(x, |(west, turn)| west + (x - west).rem_euclid(turn));
            let cell = [x - left, top - y].map(|at| at / side);
            let is_clear = cell.iter().all(|at| (at - at.round()).abs() > 1e-6);
            let part = cells.get(&cell.map(|at| at.floor() as i64)).filter(|_| is_clear);
            parts.extend(part.map(|part| (number, part.clone())));
        }
    }
    parts
}

fn on_sphere(place: [f64; 2]) -> [f64; 3] {
    let [lon, lat] = place.map(f64::to_radians);
    [lat.cos() * lon.cos(), lat.cos() * lon.sin(), lat.sin()]
}

/// Whether the seed's data could be split as it asks.
fn trial(seed: u64) -> bool {
    let (mut dice, folder) = (Dice::new(seed), Folder::new());
    let (mut maps, pixel) = world(&mut dice, seed % 10);
    let mut first = 1;
    for (number, map) in maps.iter_mut().enumerate() {
        map.first = first;
        map.numbered(folder.at(&format!("image/{number}.tif")));
        first += map.len() as i32;
    }
    let buffer = pixel * pick(&mut dice, &[0.0, 0.0, 0.3, 1.0, 2.2]);
    let splitter = Splitter::cells(shares("50,25,25")).seed(seed).buffer(Length::Metres(buffer));
    let splitter = match dice.roll(0..3) {
        0 => splitter.size(3),
        1 => splitter.cells_across(dice.roll(4..9) as u32),
        _ => splitter.cell_size(Length::Metres(pixel * dice.roll(80..160) as f64 / 10.0)),
    };
    let case = format!("seed {seed}: {splitter:?} on {:?}", &maps[..maps.len().min(2)]);
    let image = Layer::image(["image"]).resampling(quadrat::Resampling::Nearest);
    let data = folder.config().layer("image", image).overlap(Overlap::Separate).open().unwrap();
    let split = match splitter.split(&data) {
        Ok(split) => split,
        Err(error) => {
            let reasons =
                ["no ground of its own", "cannot hold", "there are only", "smaller than a"];
            let is_reason = reasons.iter().any(|reason| error.to_string().contains(reason));
            assert!(is_reason && error.kind() != ErrorKind::Read, "{case}: {error}");
            return false;
        }
    };
    let text = split.to_geojson().unwrap();
    let loaded =
        Split::from_geojson(&text, &data).unwrap_or_else(|error| panic!("{case}: {error}"));
    assert!(loaded.to_geojson().unwrap() == text, "{case}");

    let by_file = parts_by_file(&split, &maps);
    let mut shown = BTreeMap::new();
    for name in split.names() {
        for number in numbers_shown(&loaded.part(name).unwrap(), 1) {
            assert_eq!(shown.insert(number, name), None, "{case}: {number}");
            assert!(by_file.get(&number).is_none_or(|part| part == name), "{case}: {number}");
        }
    }

    // No point of a pixel comes nearer than the buffer to one of another part.
    let mut points = BTreeMap::<&str, Vec<_>>::new();
    for (map, share) in maps.iter().flat_map(|map| SHARES.map(|share| (map, share))) {
        for (number, place) in map.numbers().zip(map.places(share)) {
            if let (Some(name), Some(place)) = (shown.get(&number), place) {
                points.entry(name).or_default().push(GeomWithData::new(on_sphere(place), place));
            }
        }
    }
    let trees =
        BTreeMap::from_iter(points.into_iter().map(|(name, it)| (name, RTree::bulk_load(it))));
    let audit = split.audit().unwrap();
    assert!(!audit.has_leak, "{case}");
    for pair in &audit.pairs {
        let [Some(ours), Some(theirs)] = pair.parts.each_ref().map(|it| trees.get(it.as_str()))
        else {
            continue;
        };
        let away = |own: &GeomWithData<[f64; 3], [f64; 2]>| {
            let other = theirs.nearest_neighbor(*own.geom()).unwrap();
            Geodesic.distance(geo::Point::from(own.data), other.data.into())
        };
        let least = ours.iter().map(away).fold(f64::MAX, f64::min);
        assert!(least >= buffer * 0.999, "{case}: {least} m apart");
        let found = pair.distance.unwrap();
        // The edge of an oval map cuts pixels, and is no part of their outline.
        let slack = if maps[0].crs == SINUSOIDAL { pixel } else { pixel / 100.0 };
        assert!(found <= least * 1.005 + slack, "{case}: {found} for {least}");
        assert!(found >= least * 0.99 - pixel * 2.0, "{case}: {found} for {least}");
    }

    // Without a buffer, a pixel is lost only beside a border.
    let map = &maps[0];
    for number in map.numbers().filter(|_| buffer == 0.0 && maps.len() == 1) {
        let [width, height] = map.size.map(|side| side as i32);
        let [column, row] = [(number - 1) % width, (number - 1) / width];
        let beside = (0..25).map(|at| by_file.get(&(number + (at / 5 - 2) * width + at % 5 - 2)));
        let is_inside = (2..width - 2).contains(&column) && (2..height - 2).contains(&row);
        let is_deep =
            is_inside && beside.clone().all(|part| part.is_some() && part == by_file.get(&number));
        // The corner of a cell can reach between the centres of pixels that are thin or sheared.
        let latitude = map.corner[1] - f64::from(row) * map.pixel;
        let is_thin = map.crs == SINUSOIDAL || (map.crs == "EPSG:4326" && latitude.abs() > 70.0);
        assert!(!is_deep || is_thin || shown.contains_key(&number), "{case}: {number}");
    }
    true
}

#[test]
fn parts_share_no_pixel_and_keep_their_buffer_anywhere() {
    let range = std::env::var("QUADRAT_SEEDS").unwrap_or("0..20".into());
    let (first, end) = range.split_once("..").unwrap();
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    let outcomes = Vec::from_iter(seeds.map(|seed| std::panic::catch_unwind(|| trial(seed))));
    let made = outcomes.iter().filter(|outcome| matches!(outcome, Ok(true))).count();
    let failed = outcomes.iter().filter(|outcome| outcome.is_err()).count();
    println!("{made} of {} splits were made and right, and {failed} wrong", outcomes.len());
    assert!(failed == 0 && made * 4 >= outcomes.len() * 3);
}
