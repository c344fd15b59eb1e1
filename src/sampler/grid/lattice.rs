//! The places at which windows may start, if a model's outputs are coarser than its input.

use std::array::from_fn;

use crate::geometry::Index;

#[derive(Clone, Copy)]
pub(crate) struct Lattice {
    pub origin: Index,
    pub step: Index,
}

impl Lattice {
    pub(crate) const ANYWHERE: Self = Self { origin: [0; 3], step: [1; 3] };

    pub(super) fn is_anywhere(&self) -> bool {
        self.step == Self::ANYWHERE.step
    }

    /// The last such place up to `at`.
    pub(super) fn before(&self, at: Index) -> Index {
        from_fn(|axis| at[axis] - (at[axis] - self.origin[axis]).rem_euclid(self.step[axis]))
    }

    /// The first from `at` on.
    pub(super) fn after(&self, at: Index) -> Index {
        self.before(from_fn(|axis| at[axis] + self.step[axis] - 1))
    }
}
