//! Reads an array by the CF conventions, and by those of the tools that write arrays.

use super::{ArrayDescription, Axes, Group, Tiling, Variable};
use crate::error::Result;

/// An array whose axes are known.
pub(crate) struct Cf<'a> {
    pub axes: Axes,
    variable: &'a Variable,
}

impl<'a> Cf<'a> {
    /// `hint` is what the user says of the axes.
    pub(crate) fn new(
        variable: &'a Variable,
        _: &'a dyn Group,
        hint: Option<&str>,
    ) -> Result<Self> {
        let axes = Axes::choose(hint, &variable.dimensions, variable.shape.len(), false)?;
        Ok(Self { axes, variable })
    }

    /// All that is known of the array. `_Unsigned` changes the data type of `tiling`.
    pub(crate) fn describe(&self, tiling: &mut Tiling) -> Result<ArrayDescription> {
        Ok(tiling.describe(self.variable.attributes.clone()))
    }
}
