//! A contact sheet of samples, with their layers side by side.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use super::canvas::{Canvas, Font, LINE, Legend, MARGIN, Pixel, closed};
use super::tile::{Content, SIDE, Tile};
use crate::error::Result;
use crate::picture::palette::{GREY, INK, PALE, Rgb, WHITE, category};

/// Samples are put side by side up to this width.
const WIDTH: usize = 1320;
const MIN_WIDTH: usize = 480;
const HEAD: usize = MARGIN + 42;
const BETWEEN_TILES: usize = 4;
const BETWEEN_SAMPLES: usize = 24;
/// The height of a line of small text.
const LABEL: usize = 18;
/// A layer with more classes than this, such as one of instances, has no legend.
const MAX_LEGEND: usize = 40;
/// Class 0 of a mask, which is nearly always the background.
pub(super) const BACKGROUND: Rgb = [0x2b, 0x30, 0x38];

pub(crate) struct Sheet {
    title: String,
    samples: Vec<(String, Vec<Tile>)>,
    names: BTreeMap<String, BTreeMap<i64, String>>,
}

type Styles<'a> = IndexMap<&'a str, LayerStyle>;

/// How a layer looks all over the sheet.
struct LayerStyle {
    /// The values of black and of white. Bands share them, which keeps their balance.
    stretch: [f32; 2],
    colours: BTreeMap<i64, Rgb>,
}

impl Sheet {
    pub(crate) fn new(title: &str) -> Self {
        Self { title: title.into(), samples: Vec::new(), names: BTreeMap::new() }
    }

    /// Adds a sample, and keeps only as many of its pixels as will show.
    pub(crate) fn add(&mut self, caption: String, tiles: Vec<Tile>) {
        self.samples.push((caption, tiles.into_iter().map(Tile::shrunk).collect()));
    }

    /// Names a layer's classes in the legend.
    pub(crate) fn name_classes(&mut self, layer: &str, names: Vec<(i64, String)>) {
        self.names.insert(layer.into(), names.into_iter().collect());
    }

    pub(crate) fn to_png(&self) -> Result<Vec<u8>> {
        let styles = self.styles();
        let (places, [width, mut bottom]) = self.layout();
        let room = width - 2 * MARGIN;
        let legends = self.legends(&styles, room);
        let height = bottom + legends.iter().map(|(_, it)| LINE + it.height()).sum::<usize>();
        let mut canvas = Canvas::new([width, height + MARGIN / 2])?;
        canvas.text(&self.title, [MARGIN, MARGIN], room, &Font::title(), INK);
        for ((caption, tiles), at) in self.samples.iter().zip(places) {
            draw_sample(&mut canvas, caption, tiles, at, &styles);
        }
        for (layer, legend) in legends {
            canvas.text(layer, [MARGIN, bottom], room, &Font::small(), GREY);
            legend.draw(&mut canvas, [MARGIN, bottom + LABEL]);
            bottom += LINE + legend.height();
        }
        canvas.into_png()
    }

    /// Where each sample's first tile goes, and the width and height of the page up to the legends.
    pub(super) fn layout(&self) -> (Vec<Pixel>, Pixel) {
        let sizes = self.samples.iter().map(|(_, tiles)| size(tiles));
        let [width, height] = sizes.fold([SIDE, 0], |a, b| [a[0].max(b[0]), a[1].max(b[1])]);
        let step = [width + BETWEEN_SAMPLES, height + 2 * LABEL + BETWEEN_SAMPLES];
        let count = self.samples.len();
        let rows = count.div_ceil(((WIDTH - 2 * MARGIN + BETWEEN_SAMPLES) / step[0]).max(1));
        let columns = count.div_ceil(rows.max(1));
        let place = |n| [MARGIN + n % columns * step[0], HEAD + LABEL + n / columns * step[1]];
        let width = (2 * MARGIN + columns * step[0] - BETWEEN_SAMPLES).max(MIN_WIDTH);
        ((0..count).map(place).collect(), [width, HEAD + rows * step[1]])
    }

    fn styles(&self) -> Styles<'_> {
        let mut layers: IndexMap<&str, Vec<&Tile>> = IndexMap::new();
        for tile in self.samples.iter().flat_map(|(_, tiles)| tiles) {
            layers.entry(&tile.layer).or_default().push(tile);
        }
        let style = |(layer, tiles): (_, Vec<&Tile>)| {
            (layer, LayerStyle { stretch: stretch(&tiles), colours: self.colours(layer, &tiles) })
        };
        layers.into_iter().map(style).collect()
    }

    /// The colours of the classes that appear.
    fn colours(&self, layer: &str, tiles: &[&Tile]) -> BTreeMap<i64, Rgb> {
        let mut seen = BTreeSet::new();
        seen.extend(tiles.iter().flat_map(|tile| tile.classes()));
        // Named classes count even if absent, so that they look alike on every sheet.
        let mut all = seen.clone();
        all.extend(self.names.get(layer).into_iter().flat_map(BTreeMap::keys));
        let is_mask = matches!(tiles[0].content, Content::Classes(_));
        let background = (is_mask && all.remove(&0)).then_some((0, BACKGROUND));
        // Orange comes first, as it stands out best on imagery.
        let colours = all.into_iter().enumerate().map(|(n, class)| (class, category(n ^ 1)));
        colours.chain(background).filter(|(class, _)| seen.contains(class)).collect()
    }

    fn legends<'a>(&self, styles: &Styles<'a>, width: usize) -> Vec<(&'a str, Legend)> {
        let listed =
            styles.iter().filter(|(_, style)| (1..=MAX_LEGEND).contains(&style.colours.len()));
        let legends = listed.map(|(&layer, style)| {
            let name = |class: &i64| match self.names.get(layer).and_then(|all| all.get(class)) {
                Some(name) if *name != class.to_string() => format!("{class} {name}"),
                _ => class.to_string(),
            };
            let entries = style.colours.iter().map(|(class, colour)| (*colour, name(class)));
            (layer, Legend::new(entries, width))
        });
        legends.collect()
    }
}

/// The 2nd and 98th percentiles, or the extremes if those are equal.
fn stretch(tiles: &[&Tile]) -> [f32; 2] {
    let values = tiles.iter().flat_map(|tile| tile.planes()).flatten().copied();
    let mut values: Vec<f32> = values.filter(|value| value.is_finite()).collect();
    let Some(last) = values.len().checked_sub(1) else { return [0.0, 1.0] };
    let mut ranked = |rank| *values.select_nth_unstable_by(rank, f32::total_cmp).1;
    let [low, high] = [last / 50, last - last / 50].map(&mut ranked);
    if low < high { [low, high] } else { [0, last].map(ranked) }
}

/// The tiles that take a place of their own. Boxes do only if there is no image to lie on.
fn panels(tiles: &[Tile]) -> impl Iterator<Item = &Tile> {
    let has_image = tiles.iter().any(|tile| matches!(tile.content, Content::Image(_)));
    tiles.iter().filter(move |tile| !(has_image && matches!(tile.content, Content::Boxes(_))))
}

fn size(tiles: &[Tile]) -> Pixel {
    let sizes = panels(tiles).map(Tile::shown);
    sizes.reduce(|a, b| [a[0] + BETWEEN_TILES + b[0], a[1].max(b[1])]).unwrap_or_default()
}

fn draw_sample(
    canvas: &mut Canvas,
    caption: &str,
    tiles: &[Tile],
    [mut left, top]: Pixel,
    styles: &Styles,
) {
    let small = Font::small();
    let [width, height] = size(tiles);
    canvas.text(caption, [left, top + height + 5], width.max(SIDE), &small, INK);
    let boxes = tiles.iter().filter(|tile| matches!(tile.content, Content::Boxes(_)));
    let mut overlays: Vec<&Tile> = boxes.collect();
    for tile in panels(tiles) {
        let at = [left, top];
        let size = tile.shown();
        let style = &styles[tile.layer.as_str()];
        canvas.shade(at, size, |[x, y], _| {
            let chequer = if (x / 6 + y / 6) % 2 == 0 { PALE } else { WHITE };
            style.colour(tile, tile.nearest([x, y], size)).unwrap_or(chequer)
        });
        let mut names = vec![tile.layer.as_str()];
        draw_boxes(canvas, tile, at, size, style);
        if matches!(tile.content, Content::Image(_)) {
            for overlay in overlays.drain(..) {
                draw_boxes(canvas, overlay, at, size, &styles[overlay.layer.as_str()]);
                names.push(&overlay.layer);
            }
        }
        canvas.text(&names.join(" + "), [left, top - LABEL + 1], size[0], &small, GREY);
        left += size[0] + BETWEEN_TILES;
    }
}

fn draw_boxes(canvas: &mut Canvas, tile: &Tile, at: Pixel, size: Pixel, style: &LayerStyle) {
    let Content::Boxes(boxes) = &tile.content else { return };
    let place = |value: f32, axis: usize| {
        let share = (value / [tile.width, tile.height][axis] as f32).clamp(0.0, 1.0);
        at[axis] as f32 + (share * size[axis] as f32).round()
    };
    for ([left, top, right, bottom], class) in boxes {
        let (left, top) = (place(*left, 0), place(*top, 1));
        // A point still shows.
        let (right, bottom) = (place(*right, 0).max(left + 1.0), place(*bottom, 1).max(top + 1.0));
        if let Some(path) = closed([[[left, top], [right, top], [right, bottom], [left, bottom]]]) {
            canvas.stroke(&path, 2.0, style.colours[class], 255);
        }
    }
}

impl LayerStyle {
    /// The colour of a pixel, unless it is invalid.
    fn colour(&self, tile: &Tile, pixel: usize) -> Option<Rgb> {
        match &tile.content {
            Content::Image(planes) => {
                let [low, high] = self.stretch.map(f64::from);
                let level = |plane: &Vec<f32>| {
                    let value = f64::from(*plane.get(pixel).filter(|value| value.is_finite())?);
                    let share = if low < high { (value - low) / (high - low) } else { 0.5 };
                    Some((share * 255.0).round() as u8)
                };
                match &planes[..] {
                    [red, green, blue, ..] => Some([level(red)?, level(green)?, level(blue)?]),
                    _ => Some([level(planes.first()?)?; 3]),
                }
            }
            Content::Classes(classes) => Some(self.colours[&(*classes.get(pixel)?)?]),
            Content::Boxes(_) => Some(BACKGROUND),
        }
    }
}
