//! Where a sample's labels have an image under them.

use crate::error::Result;
use crate::geometry::{Index, Window, X, Y, Z};
use crate::read::{EMPTY, VALID, are_all_valid};
use crate::runtime::Scratch;

/// A pixel has an image if every image layer that is not optional is valid there, on at least one of its dates. Most
/// samples have one everywhere, and then none of its buffers is touched.
#[derive(Default)]
pub(super) struct Imaged {
    /// Around all layers' windows.
    hull: Window,
    has_holes: bool,
    states: Scratch,
    /// The dates of the current layer so far, and the best of their states.
    dates: Dates,
    best: Scratch,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Dates {
    #[default]
    None,
    AllHaveHoles,
    OneIsWhole,
}

impl Imaged {
    pub(super) fn start(&mut self, hull: Window) {
        (self.hull, self.has_holes, self.dates) = (hull, false, Dates::None);
    }

    pub(super) fn has_holes(&self) -> bool {
        self.has_holes
    }

    /// Takes one date of an image layer. Without states it is valid everywhere.
    pub(super) fn add_date(&mut self, states: Option<&[u8]>) -> Result<()> {
        let states = states.filter(|it| self.dates != Dates::OneIsWhole && !are_all_valid(it));
        let Some(states) = states else {
            self.dates = Dates::OneIsWhole;
            return Ok(());
        };
        let best = self.best.bytes(states.len())?;
        match std::mem::replace(&mut self.dates, Dates::AllHaveHoles) {
            Dates::None => best.copy_from_slice(states),
            _ => best.iter_mut().zip(states).for_each(|(best, &state)| *best = state.max(*best)),
        }
        Ok(())
    }

    /// Ends the image layer whose dates were added. They have `shape`, over the scene's `window`.
    pub(super) fn end_layer(&mut self, window: &Window, shape: Index) -> Result<()> {
        if std::mem::take(&mut self.dates) == Dates::AllHaveHoles {
            let states = self.states.bytes(self.hull.volume())?;
            if !std::mem::replace(&mut self.has_holes, true) {
                states.fill(VALID);
            }
            let own = Pixels::of_layer(window, shape);
            let best = self.best.bytes(own.all.volume())?;
            empty_where_invalid((states, Pixels { all: self.hull, part: *window }), (best, own));
        }
        Ok(())
    }

    /// Empties the states of such a layer where it has no image.
    pub(super) fn mark(&mut self, states: &mut [u8], window: &Window, shape: Index) -> Result<()> {
        if self.has_holes {
            let own = self.states.bytes(self.hull.volume())?;
            let own = (&*own, Pixels { all: self.hull, part: *window });
            empty_where_invalid((states, Pixels::of_layer(window, shape)), own);
        }
        Ok(())
    }

    /// Whether any pixel of `part` has an image.
    pub(super) fn meets(&mut self, part: &Window) -> Result<bool> {
        if !self.has_holes {
            return Ok(true);
        }
        let states = self.states.bytes(self.hull.volume())?;
        Ok(self
            .hull
            .spans(&part.intersection(&self.hull))
            .any(|span| states[span].contains(&VALID)))
    }
}

/// The pixels that an array holds, and those of them that show a layer's ground.
struct Pixels {
    all: Window,
    part: Window,
}

impl Pixels {
    fn of_layer(window: &Window, shape: Index) -> Self {
        let all = Window::new(window.start, shape);
        Self { all, part: all }
    }
}

/// Where their pixels differ in size, each goes by the other's under its centre.
fn empty_where_invalid((states, own): (&mut [u8], Pixels), (others, theirs): (&[u8], Pixels)) {
    let [sides, their_sides] = [own.part.shape(), theirs.part.shape()];
    let under = |axis: usize, at: i64| (2 * at + 1) * their_sides[axis] / (2 * sides[axis]);
    for ((z, y), to) in Window::of_shape(sides).rows().zip(own.all.spans(&own.part)) {
        let [slice, top, left] = theirs.part.start;
        let row = &others[theirs.all.offset([slice + under(Z, z), top + under(Y, y), left])..];
        let keep = |state: &mut u8, other: u8| *state = if other == VALID { *state } else { EMPTY };
        match sides[X] == their_sides[X] {
            true => states[to].iter_mut().zip(row).for_each(|(state, &other)| keep(state, other)),
            false => {
                (0..).zip(&mut states[to]).for_each(|(x, it)| keep(it, row[under(X, x) as usize]))
            }
        }
    }
}
