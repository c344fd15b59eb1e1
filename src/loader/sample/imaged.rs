//! Where a sample's labels have an image under them.

use crate::error::Result;
use crate::geometry::Window;
use crate::read::{EMPTY, VALID, are_all_valid};
use crate::runtime::Scratch;

/// A pixel has an image if every image layer is valid there, on at least one of its dates. Most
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

    /// Ends the image layer whose dates were added.
    pub(super) fn end_layer(&mut self, window: &Window) -> Result<()> {
        if std::mem::take(&mut self.dates) == Dates::AllHaveHoles {
            let states = self.states.bytes(self.hull.volume())?;
            if !std::mem::replace(&mut self.has_holes, true) {
                states.fill(VALID);
            }
            let best = self.best.bytes(window.volume())?;
            empty_where_invalid((states, &self.hull), (best, window), window);
        }
        Ok(())
    }

    /// Empties the states of a window where it has no image.
    pub(super) fn mark(&mut self, states: &mut [u8], window: &Window) -> Result<()> {
        if self.has_holes {
            let own = self.states.bytes(self.hull.volume())?;
            empty_where_invalid((states, window), (own, &self.hull), window);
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

fn empty_where_invalid(
    (states, window): (&mut [u8], &Window),
    (others, theirs): (&[u8], &Window),
    part: &Window,
) {
    for (to, from) in window.spans(part).zip(theirs.spans(part)) {
        for (state, &other) in states[to].iter_mut().zip(&others[from]) {
            *state = if other == VALID { *state } else { EMPTY };
        }
    }
}
