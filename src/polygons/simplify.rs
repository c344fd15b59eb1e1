//! Simplifies each border once, for the regions on both of its sides.
//!
//! A border runs from one point where three regions meet to the next, and is simplified by Douglas
//! and Peucker's method. A stretch becomes a straight line only if no other point of any outline
//! lies in its convex hull. No line then passes over a point, so none can cross another, and every
//! polygon stays valid. Only the points of the last rows are kept for that test.

use std::collections::{HashMap, HashSet, VecDeque};

use super::corners::{CornerId, Corners, EAST, NO_CORNER, NORTH, NOWHERE, Place, SOUTH, WEST};
use super::ground;
use super::maps::Map;
use crate::error::Result;
use crate::geometry::{Affine, Grid, Length, Point};

/// A border that has been open for this many rows is simplified as far as it has come.
const ROWS: u32 = 256;
/// Below this depth a stretch is halved, as the teeth of a comb would be split off one by one.
const MAX_DEPTH: u32 = 48;

#[derive(Clone, Copy, Default, PartialEq)]
enum Fate {
    #[default]
    Undecided,
    Kept,
    Dropped,
}

/// What is known of a corner, beside its place and the next.
#[derive(Clone, Copy, Default)]
struct Detail {
    previous: CornerId,
    /// The corner of the region on the other side, where just two meet.
    twin: CornerId,
    fate: Fate,
    /// A bit for each way in which a border leaves its point.
    ways: u8,
}

/// The points on the line above a row, from left to right.
#[derive(Default)]
struct Line {
    columns: Vec<u32>,
    /// A corner at each, which may since have been used for another.
    corners: Vec<CornerId>,
}

/// Measures steps between pixels in units of the tolerance.
enum Measure {
    Everywhere(Affine),
    /// For a map whose scale varies: those of its cells that were needed lately.
    ByCell {
        grid: Grid,
        metres: f64,
        steps: [u32; 2],
        known: HashMap<Place, Affine>,
    },
}

impl Measure {
    fn at(&mut self, [x, y]: Place) -> Result<Affine> {
        let Self::ByCell { grid, metres, steps, known } = self else {
            return Ok(if let Self::Everywhere(same) = self { *same } else { Affine::IDENTITY });
        };
        let cell = [x / steps[0], y / steps[1]];
        if let Some(known) = known.get(&cell) {
            return Ok(*known);
        }
        let centre = [0, 1].map(|axis| (f64::from(cell[axis]) + 0.5) * f64::from(steps[axis]));
        let metre = grid.scales(&[centre])?[0].map(|scale| scale.metre_in_pixels());
        let [[a, d], [b, e]] = [[1.0, 0.0], [0.0, 1.0]].map(|step| match metre {
            Some(metre) => metre.undo(step).map(|it| it / *metres),
            None => step.map(|it| it * 1e9),
        });
        Ok(*known.entry(cell).or_insert(Affine([a, b, 0.0, d, e, 0.0])))
    }
}

pub(super) struct Simplifier {
    measure: Measure,
    /// For each corner.
    details: Vec<Detail>,
    lines: VecDeque<Line>,
    /// The row of the first of them, and the points of all.
    first_row: u32,
    points: usize,
    /// The ends of the borders that became one line, which no other border may become too.
    straightened: HashSet<[Place; 2]>,
    border: Vec<CornerId>,
    places: Vec<Place>,
    hull: Hull,
}

impl Simplifier {
    pub(super) fn new(map: &Map, tolerance: Length) -> Result<Self> {
        let grid = &map.grid;
        // A tolerance of 0 leaves every corner.
        let measure = match tolerance {
            Length::Pixels(pixels) => {
                Measure::Everywhere(Affine::scaling([1.0 / pixels.max(1e-9); 2]))
            }
            Length::Metres(metres) if ground::is_true(map)? => {
                let [a, b, _, d, e, _] =
                    grid.affine.0.map(|it| it * grid.unit() / metres.max(1e-15));
                Measure::Everywhere(Affine([a, b, 0.0, d, e, 0.0]))
            }
            Length::Metres(metres) => {
                let (steps, known) = (ground::steps(map), HashMap::new());
                Measure::ByCell { grid: grid.clone(), metres: metres.max(1e-15), steps, known }
            }
        };
        let (details, lines, first_row, points, straightened, border, places, hull) =
            Default::default();
        Ok(Self { measure, details, lines, first_row, points, straightened, border, places, hull })
    }

    pub(super) fn bytes(&self) -> usize {
        self.details.len() * size_of::<Detail>()
            + self.points * 2 * size_of::<u32>()
            + self.straightened.capacity() * 2 * size_of::<[Place; 2]>()
            + self.border.capacity() * (size_of::<CornerId>() + 2 * size_of::<Place>())
    }

    fn detail(&mut self, id: CornerId) -> &mut Detail {
        &mut self.details[id as usize]
    }

    fn is_undecided(&self, id: CornerId) -> bool {
        self.details[id as usize].fate == Fate::Undecided
    }

    pub(super) fn keeps(&self, id: CornerId) -> bool {
        self.details[id as usize].fate != Fate::Dropped
    }

    fn decide(&mut self, id: CornerId, fate: Fate) {
        if self.is_undecided(id) {
            let twin = self.detail(id).twin;
            (self.detail(id).fate, self.detail(twin).fate) = (fate, fate);
        }
    }

    /// Settles the borders that reach the oldest lines, and forgets those lines.
    pub(super) fn begin_row(&mut self, row: u32, corners: &Corners) -> Result<()> {
        if let Some(last) = self.lines.back_mut() {
            last.columns.shrink_to_fit();
            last.corners.shrink_to_fit();
        }
        if row - self.first_row == 2 * ROWS {
            for (line, y) in (0..ROWS as usize).zip(self.first_row..) {
                let ids = std::mem::take(&mut self.lines[line].corners);
                for id in ids.into_iter().filter(|&id| corners[id].place[1] == y) {
                    self.settle(id, corners)?;
                }
            }
            self.points -=
                self.lines.drain(..ROWS as usize).map(|it| it.columns.len()).sum::<usize>();
            self.first_row += ROWS;
            let first_row = self.first_row;
            self.straightened.retain(|ends| ends.iter().all(|[_, y]| *y >= first_row));
            if let Measure::ByCell { known, .. } = &mut self.measure {
                known.clear();
            }
        }
        self.lines.push_back(Line::default());
        Ok(())
    }

    /// Takes a point of the current line: the ways that leave it, the corner that each leads to,
    /// and the corners that now follow each other.
    pub(super) fn add_point(
        &mut self,
        x: u32,
        ways: [bool; 4],
        own: [CornerId; 4],
        links: [(CornerId, CornerId); 4],
        corners: &Corners,
    ) {
        let ways = ways.iter().rev().fold(0u8, |bits, &way| bits << 1 | u8::from(way));
        let fate = if ways.count_ones() == 2 { Fate::Undecided } else { Fate::Kept };
        self.details.resize(corners.len(), Detail::default());
        let both = own.iter().fold(NO_CORNER, |both, id| both ^ id);
        for id in own {
            *self.detail(id) = Detail { previous: NO_CORNER, twin: both ^ id, fate, ways };
        }
        links.into_iter().for_each(|(from, to)| self.detail(to).previous = from);
        if let Some(line) = self.lines.back_mut() {
            line.columns.push(x);
            line.corners.push(own.into_iter().max().unwrap_or(NO_CORNER));
            self.points += 1;
        }
    }

    /// Notes that a corner has another one after it than before.
    pub(super) fn relink(&mut self, id: CornerId, corners: &Corners) {
        self.detail(corners[id].next).previous = id;
    }

    /// Decides on every corner of a ring that has closed.
    pub(super) fn settle_ring(&mut self, start: CornerId, corners: &Corners) -> Result<()> {
        let mut id = start;
        loop {
            self.settle(id, corners)?;
            id = corners[id].next;
            if id == start {
                return Ok(());
            }
        }
    }

    /// Decides on the corners of the border that this one lies on, as far as that is known.
    fn settle(&mut self, id: CornerId, corners: &Corners) -> Result<()> {
        if !self.is_undecided(id) {
            return Ok(());
        }
        let mut first = id;
        while let previous = self.details[first as usize].previous
            && self.is_undecided(first)
            && previous != NO_CORNER
        {
            first = previous;
            if first == id {
                break;
            }
        }
        let mut border = std::mem::take(&mut self.border);
        border.clear();
        border.push(first);
        self.decide(first, Fate::Kept);
        let mut last = first;
        while let next = corners[last].next
            && next != NO_CORNER
        {
            border.push(next);
            last = next;
            if !self.is_undecided(next) {
                break;
            }
        }
        self.decide(last, Fate::Kept);
        self.places.clear();
        self.places.extend(border.iter().map(|&id| corners[id].place));

        let mut stretches = vec![(0, border.len() - 1, 0)];
        let is_loop = self.places[0] == self.places[border.len() - 1];
        while let Some((from, to, depth)) = stretches.pop() {
            if to - from < 2 {
                continue;
            }
            let (farthest, is_near) = self.farthest(from, to)?;
            let ends = [self.places[from], self.places[to]];
            let key = [ends[0].min(ends[1]), ends[0].max(ends[1])];
            let is_whole = depth == u32::from(is_loop);
            if is_near
                && ends[0] != ends[1]
                && !self.doubles_a_side(border[from], from, to)
                && self.is_clear(from, to)
                && (!is_whole || self.straightened.insert(key))
            {
                border[from + 1..to].iter().for_each(|&id| self.decide(id, Fate::Dropped));
                continue;
            }
            let middle = if depth < MAX_DEPTH { farthest } else { from.midpoint(to) };
            self.decide(border[middle], Fate::Kept);
            stretches.extend([(from, middle, depth + 1), (middle, to, depth + 1)]);
        }
        self.border = border;
        Ok(())
    }

    /// The point between two that is farthest from the line that joins them, and whether it is
    /// within the tolerance.
    fn farthest(&mut self, from: usize, to: usize) -> Result<(usize, bool)> {
        let (origin, measure) =
            (self.places[from], self.measure.at(self.places[from.midpoint(to)])?);
        let step = |place: Place| -> Point {
            measure.apply([0, 1].map(|axis| f64::from(place[axis]) - f64::from(origin[axis])))
        };
        let [across, down] = step(self.places[to]);
        let inverse = (across * across + down * down).max(f64::MIN_POSITIVE).recip();
        let mut best = (from + 1, -1.0);
        for at in from + 1..to {
            let [x, y] = step(self.places[at]);
            let share = ((x * across + y * down) * inverse).clamp(0.0, 1.0);
            let squared = (x - share * across).powi(2) + (y - share * down).powi(2);
            best = if squared > best.1 { (at, squared) } else { best };
        }
        Ok((best.0, best.1 <= 1.0))
    }

    /// Whether another border runs straight from one of two points towards the other.
    fn doubles_a_side(&self, id: CornerId, from: usize, to: usize) -> bool {
        let way = |[x, y]: Place| match self.places[from] {
            [own, row] if row == y => Some(if x > own { EAST } else { WEST }),
            [column, own] if column == x => Some(if y > own { SOUTH } else { NORTH }),
            _ => None,
        };
        let straight = way(self.places[to]).filter(|&it| Some(it) != way(self.places[from + 1]));
        straight.is_some_and(|way| self.details[id as usize].ways >> way & 1 == 1)
    }

    /// Whether the hull of a stretch has no points but its own.
    fn is_clear(&mut self, from: usize, to: usize) -> bool {
        let own = &self.places[from..=to];
        if own.iter().any(|[_, y]| *y < self.first_row) {
            return false;
        }
        let inside = self.hull.rows(own).map(|(y, left, right)| {
            let columns = &self.lines[(y - self.first_row) as usize].columns;
            let rest = &columns[columns.partition_point(|&x| x < left)..];
            rest.iter().take(own.len() + 1).take_while(|&&x| x <= right).count()
        });
        inside.sum::<usize>() == own.len()
    }
}

/// The buffers in which convex hulls are found.
#[derive(Default)]
struct Hull {
    /// For each row, the least x, and the least of its negative.
    extremes: Vec<[i64; 2]>,
    chain: Vec<[i64; 2]>,
}

impl Hull {
    /// Each row that the hull of `points` meets, with the first and the last column inside it.
    fn rows(&mut self, points: &[Place]) -> impl Iterator<Item = (u32, u32, u32)> {
        let (top, bottom) = points
            .iter()
            .fold((NOWHERE[1], 0), |(top, bottom), &[_, y]| (y.min(top), y.max(bottom)));
        self.extremes.clear();
        self.extremes.resize((bottom - top) as usize + 1, [i64::MAX; 2]);
        for &[x, y] in points {
            let [left, right] = &mut self.extremes[(y - top) as usize];
            (*left, *right) = ((*left).min(x.into()), (*right).min(-i64::from(x)));
        }
        for side in 0..2 {
            self.chain.clear();
            let rows = (0..).zip(&self.extremes).filter(|(_, both)| both[side] != i64::MAX);
            for (y, x) in rows.map(|(y, both)| (y, both[side])) {
                while let [.., [ax, ay], [bx, by]] = self.chain[..]
                    && (bx - ax) * (y - ay) >= (x - ax) * (by - ay)
                {
                    self.chain.pop();
                }
                self.chain.push([x, y]);
            }
            for (&[ax, ay], &[bx, by]) in self.chain.iter().zip(&self.chain[1..]) {
                for y in ay + 1..by {
                    // Rounded up, towards the inside.
                    self.extremes[y as usize][side] =
                        ax - ((ax - bx) * (y - ay)).div_euclid(by - ay);
                }
            }
        }
        (top..).zip(&self.extremes).map(|(y, &[left, right])| (y, left as u32, -right as u32))
    }
}
