//! The columns of a layer, and their values.

/// A column. Any of its values may be null.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Field {
    pub name: String,
    pub kind: FieldKind,
}

impl Field {
    pub(crate) fn new(name: &str, kind: FieldKind) -> Self {
        Self { name: name.into(), kind }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FieldKind {
    Integer,
    Real,
    Text,
    /// Only GeoParquet has the two kinds of list.
    Float32List,
    Int8List,
}

impl FieldKind {
    pub(super) fn is_list(self) -> bool {
        matches!(self, Self::Float32List | Self::Int8List)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FieldValue<'a> {
    Null,
    Integer(i64),
    /// One that is not finite is written as null, since JSON has no such number.
    Real(f64),
    Text(&'a str),
    Float32List(&'a [f32]),
    Int8List(&'a [i8]),
}

impl FieldValue<'_> {
    /// `None` if it is written as null.
    pub(super) fn kind(&self) -> Option<FieldKind> {
        match self {
            Self::Null => None,
            Self::Integer(_) => Some(FieldKind::Integer),
            Self::Real(value) => value.is_finite().then_some(FieldKind::Real),
            Self::Text(_) => Some(FieldKind::Text),
            Self::Float32List(_) => Some(FieldKind::Float32List),
            Self::Int8List(_) => Some(FieldKind::Int8List),
        }
    }
}
