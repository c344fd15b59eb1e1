//! Dots and curves over a logarithmic axis.

use tiny_skia::PathBuilder;

use super::canvas::{Canvas, Font, LINE, Legend, MARGIN, paint};
use crate::error::Result;
use crate::geometry::Point;
use crate::picture::palette::{GREY, INK, PALE, category};

const WIDTH: usize = 1000;
/// The edges of the area between the axes.
const LEFT: usize = MARGIN + 40;
const RIGHT: usize = WIDTH - MARGIN - 16;
const TOP: usize = MARGIN + 72;
const BOTTOM: usize = TOP + 440;
/// The step between the lines across.
const RULE: f64 = 0.25;

pub(crate) struct Series {
    pub name: String,
    pub dots: Vec<Point>,
    pub line: Vec<Point>,
    /// An x at which to draw an upright line.
    pub mark: Option<f64>,
}

/// Every x is above 0, and every y from 0 to a few.
pub(crate) struct Plot<'a> {
    pub title: String,
    pub subtitle: String,
    pub series: Vec<Series>,
    /// The label of an x.
    pub spell: &'a dyn Fn(f64) -> String,
}

struct Axes {
    /// The logarithms of the first and the last x.
    ends: [f64; 2],
    top: f64,
}

impl Axes {
    fn around(dots: impl Iterator<Item = Point> + Clone) -> Self {
        let logarithms = dots.clone().map(|[x, _]| x.log10());
        let first = logarithms.clone().reduce(f64::min).unwrap_or(0.0);
        let last = logarithms.reduce(f64::max).unwrap_or(1.0);
        let highest = dots.map(|[_, y]| y).fold(1.0, f64::max);
        Self { ends: [first - 0.05, last + 0.05], top: (highest / RULE + 0.1).ceil() * RULE }
    }

    fn place(&self, [x, y]: Point) -> [f32; 2] {
        let across = (x.log10() - self.ends[0]) / (self.ends[1] - self.ends[0]);
        let up = (y / self.top).min(1.0);
        [LEFT as f64 + across * (RIGHT - LEFT) as f64, BOTTOM as f64 - up * (BOTTOM - TOP) as f64]
            .map(|at| at as f32)
    }

    fn draw(&self, canvas: &mut Canvas, spell: &dyn Fn(f64) -> String) {
        let style = Font::small();
        for step in 0..=(self.top / RULE).round() as u32 {
            let y = f64::from(step) * RULE;
            let row = self.place([1.0, y])[1] as usize;
            canvas.rectangle([LEFT, row], [RIGHT - LEFT, 1], if step == 0 { INK } else { PALE });
            canvas.text(&format!("{y:.2}"), [MARGIN, row - 7], LEFT - MARGIN, &style, GREY);
        }
        let digits: &[f64] =
            if self.ends[1] - self.ends[0] < 5.0 { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let powers = self.ends[0].floor() as i32..=self.ends[1].ceil() as i32;
        let ticks =
            powers.flat_map(|power| digits.iter().map(move |digit| digit * 10f64.powi(power)));
        for x in ticks.filter(|x| (self.ends[0]..=self.ends[1]).contains(&x.log10())) {
            let column = self.place([x, 0.0])[0] as usize;
            let label = spell(x);
            let start = column.saturating_sub(style.width(&label) / 2);
            canvas.rectangle([column, TOP], [1, BOTTOM - TOP], PALE);
            canvas.text(&label, [start, BOTTOM + 8], WIDTH, &style, GREY);
        }
    }
}

impl Plot<'_> {
    pub(crate) fn to_png(&self) -> Result<Vec<u8>> {
        let room = WIDTH - 2 * MARGIN;
        let names = self.series.iter().enumerate().map(|(n, own)| (category(n), own.name.clone()));
        let legend = Legend::new(names, room);
        let foot = BOTTOM + 2 * LINE;
        let mut canvas = Canvas::new([WIDTH, foot + legend.height() + MARGIN / 2])?;
        let axes = Axes::around(self.series.iter().flat_map(|own| own.dots.iter().copied()));
        axes.draw(&mut canvas, self.spell);

        for (number, series) in self.series.iter().enumerate() {
            let colour = category(number);
            let mut line = PathBuilder::new();
            for [x, y] in series.line.iter().map(|&point| axes.place(point)) {
                if line.is_empty() { line.move_to(x, y) } else { line.line_to(x, y) }
            }
            line.finish().inspect(|line| canvas.stroke(line, 2.0, colour, 200));
            let dots = series.dots.iter().map(|&dot| axes.place(dot));
            for dot in dots.filter_map(|[x, y]| PathBuilder::from_circle(x, y, 3.5)) {
                canvas.fill(&dot, &paint(colour, 255));
            }
            if let Some(mark) = series.mark {
                let column = axes.place([mark, 0.0])[0] as usize;
                for row in (TOP..BOTTOM).step_by(10) {
                    canvas.rectangle([column, row], [2, 6], colour);
                }
            }
        }
        canvas.heading(&self.title, &self.subtitle, room);
        legend.draw(&mut canvas, [MARGIN, foot]);
        canvas.into_png()
    }
}
