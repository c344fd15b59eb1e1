//! Exact sets of pixels, stored as runs along each axis.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Index, Window, X, Y, Z};

/// A set of pixels. A rectangle takes one run an axis, whatever its size.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Region(Runs<Runs<Runs<bool>>>);

/// Sorted, disjoint stretches of one axis, each with the same cross-section all along. Neighbours
/// that touch differ, so equal sets are stored alike.
#[derive(Clone, Debug, Default, PartialEq)]
struct Runs<T>(SmallVec<[(i64, i64, T); 1]>);

/// Decides from membership of two sets. It must be false where both are.
type Rule = fn(bool, bool) -> bool;

/// A set on the remaining axes.
trait Section: Clone + Default + PartialEq {
    fn is_empty(&self) -> bool;
    fn combine(&self, other: &Self, rule: Rule) -> Self;
    /// What lies inside `start..end` on each axis, moved by `shift`.
    fn cut(&self, start: &[i64], end: &[i64], shift: &[i64]) -> Self;
    fn volume(&self) -> u64;
}

impl Section for bool {
    fn is_empty(&self) -> bool {
        !self
    }

    fn combine(&self, other: &Self, rule: Rule) -> Self {
        rule(*self, *other)
    }

    fn cut(&self, _: &[i64], _: &[i64], _: &[i64]) -> Self {
        *self
    }

    fn volume(&self) -> u64 {
        u64::from(*self)
    }
}

impl<T: Section> Runs<T> {
    fn single(start: i64, end: i64, section: T) -> Self {
        let mut runs = Self::default();
        runs.push(start, end, section);
        runs
    }

    fn at(&self, place: i64) -> Option<&T> {
        let run = self.0.get(self.0.partition_point(|run| run.1 <= place))?;
        (run.0 <= place).then_some(&run.2)
    }

    fn push(&mut self, start: i64, end: i64, section: T) {
        if start >= end || section.is_empty() {
            return;
        }
        match self.0.last_mut() {
            Some(last) if last.1 == start && last.2 == section => last.1 = end,
            _ => self.0.push((start, end, section)),
        }
    }
}

impl<T: Section> Section for Runs<T> {
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn combine(&self, other: &Self, rule: Rule) -> Self {
        let mut out = Self::default();
        let nothing = T::default();
        let mut sides = [&self.0[..], &other.0[..]];
        let mut at = i64::MIN;
        while sides.iter().any(|side| !side.is_empty()) {
            let [(ours, our_end), (theirs, their_end)] = sides.map(|side| match side.first() {
                Some((start, _, _)) if *start > at => (&nothing, *start),
                Some((_, end, section)) => (section, *end),
                None => (&nothing, i64::MAX),
            });
            let end = our_end.min(their_end);
            out.push(at, end, ours.combine(theirs, rule));
            at = end;
            sides = sides.map(|side| &side[usize::from(side.first().is_some_and(|r| r.1 <= at))..]);
        }
        out
    }

    fn cut(&self, start: &[i64], end: &[i64], shift: &[i64]) -> Self {
        let mut out = Self::default();
        let first = self.0.partition_point(|run| run.1 <= start[0]);
        for (from, to, section) in self.0[first..].iter().take_while(|run| run.0 < end[0]) {
            let section = section.cut(&start[1..], &end[1..], &shift[1..]);
            out.push(start[0].max(*from) + shift[0], end[0].min(*to) + shift[0], section);
        }
        out
    }

    fn volume(&self) -> u64 {
        let volumes =
            self.0.iter().map(|run| run.2.volume().saturating_mul((run.1 - run.0) as u64));
        volumes.fold(0, u64::saturating_add)
    }
}

impl From<Window> for Region {
    fn from(Window { start, end }: Window) -> Self {
        let row = Runs::single(start[X], end[X], true);
        Self(Runs::single(start[Z], end[Z], Runs::single(start[Y], end[Y], row)))
    }
}

impl Region {
    /// The given rows and columns, at every depth of `within`. Both come in
    /// ascending order, and two stretches of rows are the same or disjoint.
    pub(crate) fn from_spans(
        within: &Window,
        spans: impl Iterator<Item = (Range<i64>, Range<i64>)>,
    ) -> Self {
        let mut plane = Runs::default();
        let mut row = Runs::default();
        let mut spans = spans.peekable();
        while let Some((rows, columns)) = spans.next() {
            row.push(columns.start, columns.end, true);
            if spans.peek().is_none_or(|next| next.0 != rows) {
                plane.push(rows.start, rows.end, std::mem::take(&mut row));
            }
        }
        Self(Runs::single(within.start[Z], within.end[Z], plane))
    }

    /// The union of many, joined in pairs so that the work stays near linear.
    pub(crate) fn union_of(regions: impl IntoIterator<Item = Self>) -> Self {
        let mut regions: Vec<Self> = regions.into_iter().filter(|r| !r.is_empty()).collect();
        if regions.len() > 2 {
            regions.sort_unstable_by_key(|region| region.windows().next());
        }
        while regions.len() > 1 {
            let join =
                |pair: &[Self]| pair.get(1).map_or_else(|| pair[0].clone(), |b| pair[0].union(b));
            regions = regions.chunks(2).map(join).collect();
        }
        regions.pop().unwrap_or_default()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn volume(&self) -> u64 {
        self.0.volume()
    }

    pub(crate) fn has(&self, pixel: Index) -> bool {
        let row = self.0.at(pixel[Z]).and_then(|plane| plane.at(pixel[Y]));
        row.is_some_and(|row| row.at(pixel[X]).is_some())
    }

    pub(crate) fn union(&self, other: &Self) -> Self {
        Self(self.0.combine(&other.0, |a, b| a || b))
    }

    pub(crate) fn intersection(&self, other: &Self) -> Self {
        Self(self.0.combine(&other.0, |a, b| a && b))
    }

    pub(crate) fn without(&self, other: &Self) -> Self {
        Self(self.0.combine(&other.0, |a, b| a && !b))
    }

    pub(crate) fn clipped(&self, window: &Window) -> Self {
        Self(self.0.cut(&window.start, &window.end, &[0; 3]))
    }

    pub(crate) fn shifted(&self, by: Index) -> Self {
        Self(self.0.cut(&[i64::MIN; 3], &[i64::MAX; 3], &by))
    }

    /// The origins from which `kernel` lies inside.
    pub(crate) fn origins_holding(&self, kernel: &Window) -> Self {
        self.smeared(kernel.shape(), -1, Self::intersection).shifted(kernel.start.map(|at| -at))
    }

    /// All that `kernel` covers as its origin moves over this region.
    pub(crate) fn swept(&self, kernel: &Window) -> Self {
        self.smeared(kernel.shape(), 1, Self::union).shifted(kernel.start)
    }

    /// Joins the copies shifted by every step in `0..shape`, doubling the reach each time.
    fn smeared(&self, shape: Index, direction: i64, join: fn(&Self, &Self) -> Self) -> Self {
        let mut region = self.clone();
        for axis in [Y, X, Z] {
            let mut reach = 1;
            while reach < shape[axis] && !region.is_empty() {
                let step = reach.min(shape[axis] - reach);
                let mut shift = [0; 3];
                shift[axis] = step * direction;
                region = join(&region, &region.shifted(shift));
                reach += step;
            }
        }
        region
    }

    /// Disjoint windows that make up the region, in reading order.
    pub(crate) fn windows(&self) -> impl Iterator<Item = Window> {
        self.0.0.iter().flat_map(|(z0, z1, plane)| {
            plane.0.iter().flat_map(move |(y0, y1, row)| {
                let window =
                    move |&(x0, x1, _)| Window { start: [*z0, *y0, x0], end: [*z1, *y1, x1] };
                row.0.iter().map(window)
            })
        })
    }

    /// Each run of slices that are alike, with their pixels in slice 0.
    pub(crate) fn slabs(&self) -> impl Iterator<Item = (Range<i64>, Self)> {
        let slabs = self.0.0.iter();
        slabs.map(|(start, end, plane)| (*start..*end, Self(Runs::single(0, 1, plane.clone()))))
    }

    /// The smallest window that holds the region.
    pub(crate) fn hull(&self) -> Window {
        self.windows().reduce(|a, b| a.hull(&b)).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::runtime::{Purpose, Random};

    fn pixels(windows: impl IntoIterator<Item = Window>) -> BTreeSet<Index> {
        windows.into_iter().flat_map(|window| window.tiles([1; 3])).map(|p| p.start).collect()
    }

    #[test]
    fn set_operations_agree_with_brute_force() {
        for seed in 0..200 {
            let mut random = Random::new(Purpose::Sample, seed, 0, 0);
            let mut window = |most: u64| {
                let start = [3, 12, 12].map(|range| random.below(range) as i64 - 2);
                Window::new(start, [2, most, most].map(|range| 1 + random.below(range) as i64))
            };
            let [left, right] = [(); 2].map(|()| [(); 4].map(|()| window(9)));
            let kernel = window(4);
            let clip = window(9);
            let [a, b] = [left, right].map(|windows| Region::union_of(windows.map(Region::from)));
            let (set_a, set_b) = (pixels(left), pixels(right));

            assert_eq!(a.volume(), set_a.len() as u64);
            assert_eq!(pixels(a.union(&b).windows()), &set_a | &set_b);
            assert_eq!(pixels(a.intersection(&b).windows()), &set_a & &set_b);
            assert_eq!(pixels(a.without(&b).windows()), &set_a - &set_b);
            assert_eq!(pixels(a.clipped(&clip).windows()), &set_a & &pixels([clip]));
            let swept = pixels(set_a.iter().map(|&origin| kernel.shifted(origin)));
            assert_eq!(pixels(a.swept(&kernel).windows()), swept);
            let mut holding = pixels([a.hull().origins_meeting(&kernel)]);
            holding.retain(|&origin| pixels([kernel.shifted(origin)]).is_subset(&set_a));
            assert_eq!(pixels(a.origins_holding(&kernel).windows()), holding);
        }
    }
}
