//! What each format does for a [`FeatureWriter`](super::FeatureWriter).

use super::field::{Field, FieldValue};
use super::polygon::Polygon;
use crate::geometry::Crs;

/// The writer puts the output's name in front of it.
pub(super) type Failure = Box<dyn std::error::Error + Send + Sync>;

/// What a file says of all its features.
pub(super) struct Schema<'a> {
    pub name: &'a str,
    pub crs: Option<&'a Crs>,
    pub fields: &'a [Field],
}

pub(super) trait Sink: Send {
    /// `values` has one for each field, which is of the field's kind or has no kind.
    fn add(&mut self, polygon: &Polygon, values: &[FieldValue]) -> Result<(), Failure>;

    fn finish(self: Box<Self>) -> Result<(), Failure>;
}
