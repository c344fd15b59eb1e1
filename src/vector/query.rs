//! What to take from a file of features.

use encoding_rs::Encoding;

use crate::geometry::Crs;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FeatureQuery<'a> {
    pub layer: Option<&'a str>,
    /// The field that holds the labels. Without one, all are missing, unless the format has its own.
    pub field: Option<&'a str>,
    /// An SQL `WHERE` clause.
    pub filter: Option<&'a str>,
    /// The CRS of a file that has none, or only a local one.
    pub crs: Option<&'a Crs>,
    /// That of text which is not said to be Unicode.
    pub encoding: Option<&'static Encoding>,
    pub purpose: Purpose,
    /// The fields whose cells are kept, if the features are places.
    pub columns: Option<&'a [String]>,
    /// The one of them that tells places apart.
    pub id: Option<&'a String>,
}

/// What the features are for, which matters where an object has both a box and an outline.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Purpose {
    /// Outlines, of crowds too.
    #[default]
    Classes,
    /// Outlines. A crowd has no label.
    Instances,
    /// Boxes. A crowd has no label.
    Boxes,
    /// Outlines, whose file may lack any of the `columns`.
    Predictions,
}
