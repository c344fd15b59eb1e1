//! Where the windows of a map may overlap.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::geometry::{Index, Window, X, Y, Z};

/// The distinct extents of some windows along each axis. Two different windows that share a pixel
/// differ along some axis, so the pixel lies in two extents there.
#[derive(Default)]
pub(super) struct Extents {
    along: [BTreeSet<(i64, i64)>; 3],
    last: Option<Index>,
    may_repeat: bool,
}

impl Extents {
    pub(super) fn add(&mut self, window: &Window) {
        self.may_repeat |= self.last.replace(window.start) >= Some(window.start);
        for axis in [Z, Y, X].into_iter().filter(|_| !self.may_repeat) {
            self.along[axis].insert((window.start[axis], window.end[axis]));
        }
    }

    /// `None` if any pixel may be in several windows.
    pub(super) fn overlaps(self) -> Option<Overlaps> {
        let shared = |extents: BTreeSet<(i64, i64)>| {
            let (mut all, mut reached) = (Vec::<Range<i64>>::new(), i64::MIN);
            for (start, end) in extents {
                let twice = start..end.min(reached);
                match all.last_mut() {
                    _ if twice.is_empty() => {}
                    Some(last) if last.end >= start => last.end = last.end.max(twice.end),
                    _ => all.push(twice),
                }
                reached = reached.max(end);
            }
            all
        };
        (!self.may_repeat).then(|| Overlaps(self.along.map(shared)))
    }
}

/// For each axis, the stretches that lie in two extents, in order.
pub(super) struct Overlaps([Vec<Range<i64>>; 3]);

impl Overlaps {
    /// Cuts a part of a window into pieces, and says of each whether no other window has it.
    pub(super) fn cut(&self, part: &Window) -> Vec<(Window, bool)> {
        let (mut pieces, mut alone) = (Vec::new(), vec![*part]);
        for axis in [Z, Y, X] {
            let first = self.0[axis].partition_point(|it| it.end <= part.start[axis]);
            let shared = self.0[axis][first..].iter().take_while(|it| it.start < part.end[axis]);
            for whole in std::mem::take(&mut alone) {
                let between = |start: i64, end: i64| {
                    let mut piece = whole;
                    piece.start[axis] = start.max(whole.start[axis]);
                    piece.end[axis] = end.min(whole.end[axis]);
                    (piece.start[axis] < piece.end[axis]).then_some(piece)
                };
                let mut from = i64::MIN;
                for stretch in shared.clone() {
                    alone.extend(between(from, stretch.start));
                    pieces.extend(between(stretch.start, stretch.end).map(|it| (it, false)));
                    from = stretch.end;
                }
                alone.extend(between(from, i64::MAX));
            }
        }
        pieces.extend(alone.into_iter().map(|it| (it, true)));
        pieces
    }
}
