//! How a command fails.

use crate::error::Error;

/// Why the command ends with a status other than 0.
pub(super) enum Failure {
    Error(Error),
    /// A file's contents are at fault, not the call.
    InFile(Error),
    /// The output already says why.
    Reported,
}

pub(super) type Outcome<T = ()> = Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}
