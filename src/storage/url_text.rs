//! The text of URLs: percent-coding, and leaving out secrets.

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

/// `text` without the passwords and queries of the URLs in it.
pub(crate) fn redact(text: &str) -> String {
    let mut rest = text;
    let mut clean = String::new();
    while let Some((before, after)) = rest.split_once("://") {
        let url = after.split(['\n', '"', '`']).next().unwrap_or_default();
        let host = url.split(['/', '?', ' ']).next().unwrap_or_default();
        let start = host.rfind('@').map_or(0, |at| at + 1);
        // A path may hold spaces, so a query is looked for up to the next URL. In a bucket's URL
        // a question mark without an equals sign is a wildcard.
        let query = url.split("://").next().and_then(|url| url.find('?'));
        let query = query.map(|at| (at, at + url[at..].find(' ').unwrap_or(url.len() - at)));
        let is_web = ["http", "https"].iter().any(|web| before.to_lowercase().ends_with(web));
        let query =
            query.filter(|&(at, end)| at >= start && (is_web || url[at..end].contains('=')));
        let (shown, end) = query.unwrap_or((host.len(), host.len()));
        clean.extend([before, "://", &after[start..shown]]);
        let punctuation = after[shown..end].ends_with([':', ';', ',', ')', '\'']);
        rest = &after[end - usize::from(punctuation)..];
    }
    clean + rest
}

/// Implements `Debug` for settings that may hold signed URLs.
macro_rules! debug_redacted {
    ($type:ident) => {
        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let settings = serde_json::to_string(self).unwrap_or_default();
                write!(f, "{} {}", stringify!($type), $crate::storage::redact(&settings))
            }
        }
    };
}

pub(crate) use debug_redacted;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redaction_drops_queries_and_passwords_only() {
        for (text, expected) in [
            ("https://h/a b.tif?sig=1&x=2: gone", "https://h/a b.tif: gone"),
            ("`http://me:pw@h/a?t` or https://g?k=v", "`http://h/a` or https://g"),
            ("s3://b/tile_?.tif, az://c/a.tif?sig=1", "s3://b/tile_?.tif, az://c/a.tif"),
            ("https://h/a?next=https://g/b&sig=1 failed", "https://h/a failed"),
            ("what? é://", "what? é://"),
        ] {
            assert_eq!(redact(text), expected);
        }
    }
}
