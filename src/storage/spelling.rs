//! The text of URLs: percent-coding, and leaving out secrets.

use std::fmt::Write;

/// Percent-encodes all but letters, digits, `-._~` and the marks in `keep`.
pub(super) fn encode(text: &str, keep: &str) -> String {
    let mut encoded = String::with_capacity(text.len());
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric()
            || b"-._~".contains(&byte)
            || keep.as_bytes().contains(&byte)
        {
            encoded.push(byte.into());
        } else {
            let _ = write!(encoded, "%{byte:02X}");
        }
    }
    encoded
}

pub(super) fn decode(text: &str) -> String {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let mut rest = text.as_bytes();
    let mut bytes = Vec::new();
    while let [first, tail @ ..] = rest {
        rest = tail;
        if let (b'%', [high, low, tail @ ..]) = (first, tail)
            && let (Some(high), Some(low)) = (digit(high), digit(low))
        {
            bytes.push((high * 16 + low) as u8);
            rest = tail;
        } else {
            bytes.push(*first);
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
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
