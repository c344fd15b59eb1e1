//! Decodes the pictures and looks at known places.

use std::collections::HashSet;

use tiny_skia::Pixmap;

use super::sheet::BACKGROUND;
use super::*;
use crate::geometry::{Bounds, Point, Ring};
use crate::picture::palette::{INK, PALE, RED, Rgb, WHITE, category};

struct Decoded(Pixmap);

impl Decoded {
    fn new(png: crate::Result<Vec<u8>>) -> Self {
        Self(Pixmap::decode_png(&png.unwrap()).unwrap())
    }

    fn at(&self, [x, y]: [usize; 2]) -> Rgb {
        let pixel = self.0.pixel(x as u32, y as u32).unwrap();
        [pixel.red(), pixel.green(), pixel.blue()]
    }

    /// The colours from row `top` down.
    fn below(&self, top: usize) -> HashSet<Rgb> {
        let [width, height] = [self.0.width(), self.0.height()].map(|side| side as usize);
        (top..height).flat_map(|y| (0..width).map(move |x| self.at([x, y]))).collect()
    }
}

fn square([x, y]: Point, side: f64) -> Ring {
    Bounds { min: [x, y], max: [x + side, y + side] }.corners().to_vec()
}

fn place(map: &Map, point: Point) -> [usize; 2] {
    map.viewport().to_page.apply(point).map(|at| at as usize)
}

fn tile(layer: &str, side: usize, content: Content) -> Tile {
    Tile { layer: layer.into(), width: side, height: side, content }
}

#[test]
fn a_map_shows_areas_footprints_and_offenders() {
    let mut map = Map {
        title: "Split".into(),
        footprints: vec![square([0.0, 0.0], 80.0), square([100.0, 0.0], 80.0)],
        areas: vec![
            (0, vec![square([0.0, 0.0], 100.0), square([20.0, 20.0], 20.0)]),
            (1, vec![square([100.0, 0.0], 100.0)]),
        ],
        offenders: vec![square([150.0, 50.0], 0.001)],
        legend: vec!["train".into(), "val".into(), "test".into()],
        metres_per_unit: Some(1.0),
        ..Map::default()
    };
    for y_down in [false, true] {
        map.y_down = y_down;
        let picture = Decoded::new(map.to_png());
        let at = |point| picture.at(place(&map, point));
        assert_eq!(at([60.0, 60.0]), category(0));
        assert_eq!(at([120.0, 10.0]), category(1));
        assert_eq!(at([30.0, 30.0]), PALE);
        assert_eq!(at([150.0, 50.0]), RED);
        assert_eq!(at([90.0, 90.0]), [191, 220, 236]);
        assert_eq!(place(&map, [0.0, 0.0])[1] < place(&map, [0.0, 9.0])[1], y_down);
        assert!(picture.below(0).is_superset(&[category(2), INK].into()));
    }
}

#[test]
fn tiny_footprints_show_without_outlines() {
    let corner = |n: u32| [f64::from(n % 400), f64::from(n / 400)];
    let map = Map {
        footprints: (0..100_000).map(|n| square(corner(n), 0.01)).collect(),
        areas: vec![(0, vec![square([0.0, 0.0], 400.0)])],
        ..Map::default()
    };
    let picture = Decoded::new(map.to_png());
    assert_eq!(picture.at(place(&map, [123.005, 45.005])), category(0));
}

#[test]
fn empty_and_degenerate_pictures_are_drawn() {
    let flat = |ring: Ring| Map { offenders: vec![ring], ..Map::default() };
    for map in [flat(vec![[5.0, 5.0]]), flat(vec![[0.0, 0.0], [f64::NAN, 1.0], [0.0, 9.0]])] {
        assert!(Decoded::new(map.to_png()).below(0).contains(&RED));
    }
    assert_eq!(Decoded::new(Map::default().to_png()).below(0), [WHITE].into());
    assert_eq!(Decoded::new(Sheet::new("").to_png()).below(0), [WHITE].into());
}

#[test]
fn scale_bars_are_round() {
    assert_eq!(map::scale_bar(30.0), Some((167, "5 km".into())));
    assert_eq!(map::scale_bar(2.0), Some((100, "200 m".into())));
    assert_eq!(map::scale_bar(5e-7 * 1.25), Some((160, "100 µm".into())));
    assert_eq!(map::scale_bar(0.0), None);
}

#[test]
fn a_hundred_categories_differ() {
    assert_eq!((0..100).map(category).collect::<HashSet<_>>().len(), 100);
}

#[test]
fn a_layer_has_one_stretch_and_one_set_of_colours() {
    let mut sheet = Sheet::new("Samples");
    let halves = (0..384 * 384).map(|at| if at % 384 < 192 { 100.0 } else { 300.0 });
    let mut halves: Vec<f32> = halves.collect();
    halves[0] = 1e9;
    sheet.add(
        "first".into(),
        vec![
            tile("image", 384, Content::Image(vec![halves])),
            tile("mask", 2, Content::Classes(vec![Some(0), Some(7), Some(9), None])),
        ],
    );
    let planes = [100.0, 200.0, 300.0].map(|value| vec![value, value, value, f32::NAN]);
    sheet.add(
        "second".into(),
        vec![
            tile("trees", 400, Content::Boxes(vec![([50.0, 50.0, 100.0, 100.0], 0)])),
            tile("image", 2, Content::Image(planes.to_vec())),
            tile("mask", 1, Content::Classes(vec![Some(9)])),
        ],
    );
    let (picture, (places, [_, bottom])) = (Decoded::new(sheet.to_png()), sheet.layout());
    let at = |sample: usize, x, y| picture.at([places[sample][0] + x, places[sample][1] + y]);
    assert_eq!([at(0, 95, 50), at(0, 96, 50)], [[0; 3], WHITE]);
    assert_eq!([at(1, 36, 36), at(1, 24, 36)], [[0, 128, 255], category(1)]);
    assert_eq!([at(1, 96, 96), at(1, 102, 96)], [PALE, WHITE]);
    assert_eq!([at(0, 200, 9), at(0, 380, 9)], [BACKGROUND, category(1)]);
    assert_eq!([at(0, 200, 150), at(1, 200, 150)], [category(0); 2]);
    assert!(picture.below(bottom).is_superset(&[BACKGROUND, category(0), category(1)].into()));
}

#[test]
fn instances_get_no_legend() {
    let mut sheet = Sheet::new("Samples");
    sheet.add(String::new(), vec![tile("ids", 10, Content::Classes((0..100).map(Some).collect()))]);
    assert_eq!(Decoded::new(sheet.to_png()).below(sheet.layout().1[1]), [WHITE].into());
}
