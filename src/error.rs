//! The crate's one error type.

mod redact;

use std::fmt::{self, Display};
use std::io;

pub use redact::redact;

/// A result whose error is quadrat's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, in words that name the file or value, the cause and the remedy. It cannot hold
/// a URL's query or password.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The kinds of [`Error`] that a caller may want to tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting is wrong, whatever the data.
    Config,
    /// A file does not exist, or a path matched none.
    NotFound,
    /// The data does not fit the request: layers that do not overlap, a window that is too large.
    Data,
    /// A file could not be read, is damaged, or has changed.
    Read,
    /// An output could not be written.
    Write,
    /// The memory budget is too small for the job.
    Budget,
    /// The caller stopped the work.
    Cancelled,
    /// The caller's own transform failed.
    Transform,
}

impl Error {
    /// An error with the given message, for a transform to return.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: redact(&message.into()) }
    }

    /// The kind of error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Puts `place`, such as a file or a layer, in front of the message.
    pub(crate) fn at(self, place: impl Display) -> Self {
        Self::new(self.kind, format!("{place}: {}", self.message))
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "interrupted")
    }

    pub(crate) fn reading(file: impl Display, cause: &io::Error) -> Self {
        let is_url = |name: String| ["http:/", "https:/", "://"].iter().any(|it| name.contains(it));
        match cause.kind() {
            io::ErrorKind::NotFound if is_url(file.to_string()) => error!(
                NotFound,
                "{file}: no such file; a URL cannot be given here, so download it and give its path"
            ),
            io::ErrorKind::NotFound => error!(NotFound, "{file}: no such file; check the path"),
            _ => error!(Read, "{file}: cannot be read: {cause}"),
        }
    }

    pub(crate) fn writing(file: impl Display, cause: impl Display) -> Self {
        error!(Write, "{file}: cannot be written: {cause}")
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// `error!(Kind, "format", ...)` builds an [`Error`].
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format!($($message)+))
    };
}

/// `bail!(Kind, "format", ...)` returns an [`Error`].
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error::error!($($error)+))
    };
}

pub(crate) use bail;
pub(crate) use error;

/// The end of a message about an unknown name: the closest known one, or else all of them.
pub(crate) fn suggestion<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let likeness = |name: &str| strsim::jaro_winkler(&unknown.to_lowercase(), &name.to_lowercase());
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(best) if likeness(best) > 0.8 => format!("did you mean `{best}`?"),
        Some(_) => format!("choose from {}", listing(&known, 20)),
        None => "there are none".into(),
    }
}

/// The first `most` items, and a count of the rest.
pub(crate) fn listing(items: &[impl Display], most: usize) -> String {
    let shown: Vec<String> = items.iter().take(most).map(ToString::to_string).collect();
    match items.len().saturating_sub(most) {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}
