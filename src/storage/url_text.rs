//! The percent-coding of URLs.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// What is encoded in a path.
pub(super) const PATH: &AsciiSet = &all_but(b"/");
/// What is encoded in the value of a query's parameter.
#[cfg(feature = "remote")]
pub(super) const VALUE: &AsciiSet = &all_but(b"/,:");
/// What is encoded in a URL as typed. Encoding its marks again would break a signature.
pub(super) const TYPED: &AsciiSet = &all_but(b"%/?:@!$&'()*+,;=[]");

/// Everything but letters, digits, `-._~` and `marks`.
const fn all_but(marks: &[u8]) -> AsciiSet {
    match marks {
        [] => NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~'),
        [mark, rest @ ..] => all_but(rest).remove(*mark),
    }
}

pub(super) fn encode(text: &str, set: &'static AsciiSet) -> String {
    utf8_percent_encode(text, set).to_string()
}

pub(super) fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
