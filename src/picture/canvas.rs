//! A white page, with text, lines and legends.

use ab_glyph::{Font as _, FontRef, ScaleFont, point};
use tiny_skia::{Color, FillRule, Paint, Path, PathBuilder, Pixmap, Stroke, Transform};

use crate::error::{Result, bail, error};
use crate::picture::palette::{GREY, INK, Rgb, mix};

/// The white border of a picture.
pub(super) const MARGIN: usize = 24;
/// The height of a line of body text.
pub(super) const LINE: usize = 22;
const SWATCH: usize = 14;
/// The most pixels in a picture: 256 MiB of memory.
const MAX_PIXELS: usize = 1 << 26;

/// Left and top, or width and height.
pub(super) type Pixel = [usize; 2];

pub(super) struct Font {
    face: FontRef<'static>,
    size: f32,
}

impl Font {
    pub(super) fn title() -> Self {
        Self::new(dejavu::sans::bold(), 22.0)
    }

    pub(super) fn body() -> Self {
        Self::new(dejavu::sans::regular(), 15.0)
    }

    pub(super) fn small() -> Self {
        Self::new(dejavu::sans::regular(), 13.0)
    }

    fn new(font: &'static [u8], size: f32) -> Self {
        Self { face: FontRef::try_from_slice(font).expect("the built-in font is sound"), size }
    }

    fn advance(&self, letter: char) -> f32 {
        self.face.as_scaled(self.size).h_advance(self.face.glyph_id(letter))
    }

    pub(super) fn width(&self, text: &str) -> usize {
        text.chars().map(|letter| self.advance(letter)).sum::<f32>().ceil() as usize
    }

    /// The text, without its middle if need be: file names differ at both ends.
    fn fitted(&self, text: &str, room: usize) -> String {
        if self.width(text) <= room {
            return text.into();
        }
        let fitting = |letters: &mut dyn Iterator<Item = char>| -> Vec<char> {
            let mut left = (room as f32 - self.advance('…')) / 2.0;
            let fits = |letter: &char| {
                left -= self.advance(*letter);
                left >= 0.0
            };
            letters.take_while(fits).collect()
        };
        let head = fitting(&mut text.chars());
        let tail = fitting(&mut text.chars().rev());
        head.into_iter().chain(['…']).chain(tail.into_iter().rev()).collect()
    }
}

pub(super) struct Canvas(Pixmap);

impl Canvas {
    pub(super) fn new([width, height]: Pixel) -> Result<Self> {
        let small = width.saturating_mul(height) <= MAX_PIXELS;
        let Some(mut page) = small.then(|| Pixmap::new(width as u32, height as u32)).flatten()
        else {
            bail!(Config, "a picture of {width} × {height} pixels is too large; show less in it");
        };
        page.fill(Color::WHITE);
        Ok(Self(page))
    }

    /// Gives each pixel of a rectangle a new colour, from its place there and its old colour.
    pub(super) fn shade(&mut self, at: Pixel, size: Pixel, colour: impl Fn(Pixel, Rgb) -> Rgb) {
        let width = self.0.width() as usize;
        let rows = self.0.data_mut().as_chunks_mut::<4>().0.chunks_mut(width);
        for (y, row) in rows.skip(at[1]).take(size[1]).enumerate() {
            for (x, [r, g, b, _]) in row.iter_mut().skip(at[0]).take(size[0]).enumerate() {
                [*r, *g, *b] = colour([x, y], [*r, *g, *b]);
            }
        }
    }

    pub(super) fn rectangle(&mut self, at: Pixel, size: Pixel, colour: Rgb) {
        self.shade(at, size, |_, _| colour);
    }

    pub(super) fn fill(&mut self, path: &Path, paint: &Paint) {
        self.0.fill_path(path, paint, FillRule::EvenOdd, Transform::identity(), None);
    }

    pub(super) fn stroke(&mut self, path: &Path, width: f32, colour: Rgb, opacity: u8) {
        let stroke = Stroke { width, ..Stroke::default() };
        self.0.stroke_path(path, &paint(colour, opacity), &stroke, Transform::identity(), None);
    }

    /// Writes one line, at most `room` wide, with its top left corner `at`.
    pub(super) fn text(&mut self, text: &str, at: Pixel, room: usize, style: &Font, colour: Rgb) {
        let mut x = at[0] as f32;
        let baseline = at[1] as f32 + style.face.as_scaled(style.size).ascent().round();
        for letter in style.fitted(&text.replace(char::is_control, " "), room).chars() {
            let glyph = style.face.glyph_id(letter);
            let glyph = glyph.with_scale_and_position(style.size, point(x, baseline));
            x += style.advance(letter);
            let Some(outline) = style.face.outline_glyph(glyph) else { continue };
            let corner = outline.px_bounds().min;
            outline.draw(|x, y, cover| {
                let at = [(corner.x + x as f32) as usize, (corner.y + y as f32) as usize];
                self.shade(at, [1, 1], |_, old| mix(old, colour, cover.min(1.0)));
            });
        }
    }

    pub(super) fn heading(&mut self, title: &str, subtitle: &str, room: usize) {
        self.text(title, [MARGIN, MARGIN], room, &Font::title(), INK);
        self.text(subtitle, [MARGIN, MARGIN + 30], room, &Font::body(), GREY);
    }

    pub(super) fn into_png(self) -> Result<Vec<u8>> {
        self.0.encode_png().map_err(|cause| error!(Write, "cannot encode the picture: {cause}"))
    }
}

pub(super) fn paint([r, g, b]: Rgb, opacity: u8) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color_rgba8(r, g, b, opacity);
    paint
}

/// Closed lines as one path, unless there is nothing to draw.
pub(super) fn closed<R: IntoIterator<Item = [f32; 2]>>(
    rings: impl IntoIterator<Item = R>,
) -> Option<Path> {
    let mut path = PathBuilder::new();
    for mut ring in rings.into_iter().map(IntoIterator::into_iter) {
        let Some([x, y]) = ring.next() else { continue };
        path.move_to(x, y);
        ring.for_each(|[x, y]| path.line_to(x, y));
        path.close();
    }
    path.finish()
}

/// Swatches and their names, flowing over as many lines as they need.
pub(super) struct Legend {
    entries: Vec<(Pixel, Rgb, String)>,
    width: usize,
}

impl Legend {
    pub(super) fn new(entries: impl IntoIterator<Item = (Rgb, String)>, width: usize) -> Self {
        let style = Font::body();
        let mut next = [0, 0];
        let place = |(colour, name): (Rgb, String)| {
            let needed = SWATCH * 3 / 2 + style.width(&name);
            let at =
                if next[0] > 0 && next[0] + needed > width { [0, next[1] + LINE] } else { next };
            next = [at[0] + needed + LINE, at[1]];
            (at, colour, name)
        };
        Self { entries: entries.into_iter().map(place).collect(), width }
    }

    pub(super) fn height(&self) -> usize {
        self.entries.last().map_or(0, |([_, y], ..)| y + LINE)
    }

    pub(super) fn draw(&self, canvas: &mut Canvas, [left, top]: Pixel) {
        let style = Font::body();
        let indent = SWATCH * 3 / 2;
        for ([x, y], colour, name) in &self.entries {
            canvas.rectangle([left + x, top + y], [SWATCH; 2], *colour);
            canvas.text(name, [left + x + indent, top + y], self.width - indent, &style, INK);
        }
    }
}
