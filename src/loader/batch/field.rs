//! The name, type and shape of one array of a batch.

use crate::format::DataType;
use crate::geometry::{Index, Window};

/// How much of a layer one sample has at one date.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::loader) struct Extent {
    pub bands: usize,
    pub shape: Index,
}

impl Extent {
    pub(in crate::loader) fn values(&self) -> usize {
        Window::of_shape(self.shape).volume().saturating_mul(self.bands)
    }

    pub(in crate::loader) fn hull(self, other: Self) -> Self {
        Self {
            bands: self.bands.max(other.bands),
            shape: std::array::from_fn(|axis| self.shape[axis].max(other.shape[axis])),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::loader) enum Role {
    Values,
    Valid,
    Target,
    Counted,
    /// Whether each step has a valid pixel.
    Present,
    Fact(Fact),
}

/// A number that describes a sample or one of its layers.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::loader) enum Fact {
    Centre,
    Days,
    Date,
    PixelSize,
    Wavelengths,
    /// One of the columns of the sample's place.
    Column(usize),
}

#[derive(Clone)]
pub(in crate::loader) struct Field {
    pub name: String,
    pub data_type: DataType,
    pub role: Role,
    /// Its place among a sample's extents.
    pub layer: usize,
    pub views: usize,
    pub dates: Option<usize>,
    pub has_bands: bool,
    /// How many of z, y and x are axes.
    pub axes: usize,
}

impl Field {
    /// The shape of one view of a sample.
    pub(in crate::loader) fn shape(&self, extents: &[Extent]) -> Vec<usize> {
        let Extent { bands, shape } = extents[self.layer];
        let sides = shape[3 - self.axes..].iter().map(|&side| side as usize);
        let bands = match self.role {
            Role::Fact(Fact::Centre) => Some(2),
            Role::Fact(Fact::Date) => Some(5),
            _ => self.has_bands.then_some(bands),
        };
        self.dates.into_iter().chain(bands).chain(sides).collect()
    }

    pub(in crate::loader) fn sample_bytes(&self, extents: &[Extent]) -> usize {
        self.shape(extents)
            .into_iter()
            .fold(self.views * self.data_type.size(), usize::saturating_mul)
    }
}
