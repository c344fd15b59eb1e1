//! Takes the secrets of URLs out of text that people will see.

/// What may close a quotation or a clause right after a URL.
const CLOSING: [char; 10] = [':', ';', ',', '.', ')', ']', '}', '\'', '"', '`'];
const QUOTES: [char; 3] = ['"', '`', '\n'];

/// `text` without the queries, user names and passwords of the URLs in it. Every
/// [`Error`](crate::Error) has been through this.
///
/// ```
/// assert_eq!(quadrat::redact("reading https://host/a.tif?sig=123"), "reading https://host/a.tif");
/// ```
pub fn redact(text: &str) -> String {
    without_queries(&without_users(text))
}

fn without_users(text: &str) -> String {
    let mut clean = String::new();
    let mut rest = text;
    // A URL that was taken for a path may have lost one of its slashes.
    while let Some(colon) = rest.find(":/") {
        let after = rest[colon + 1..].trim_start_matches('/');
        clean.push_str(&rest[..rest.len() - after.len()]);
        rest = &after[user_len(after)..];
    }
    clean + rest
}

/// The length of `name:password@` at the start of `url`, which follows the scheme.
fn user_len(url: &str) -> usize {
    let is_end = |c: char| c.is_whitespace() || QUOTES.contains(&c);
    let authority = url.split(|c| is_end(c) || c == '/' || c == '?').next().unwrap_or_default();
    let is_port = |text: &str| text.trim_end_matches(CLOSING).bytes().all(|c| c.is_ascii_digit());
    let at = authority.rfind('@').or_else(|| {
        // Keys hold slashes, and people paste them as they are.
        authority.rsplit_once(':').filter(|(_, last)| !is_port(last))?;
        url.split(":/").next()?.split(is_end).next()?.find('@')
    });
    at.map_or(0, |at| at + 1)
}

fn without_queries(text: &str) -> String {
    let mut clean = String::new();
    let mut rest = text;
    let mut is_in_web_url = false;
    while let Some((before, after)) = rest.split_once('?') {
        // A path may hold spaces, so a URL runs on until a quotation mark or the next URL.
        let (is_quoted, last) =
            before.rsplit_once(QUOTES).map_or((false, before), |it| (true, it.1));
        is_in_web_url = match last.rsplit_once(":/") {
            Some((scheme, _)) => scheme.to_lowercase().trim_end_matches('s').ends_with("http"),
            None => is_in_web_url && !is_quoted,
        };
        // Elsewhere a question mark is a wildcard, unless a parameter follows it.
        let len = if is_in_web_url || starts_with_parameter(after) { query_len(after) } else { 0 };
        clean.extend([before, if len == 0 { "?" } else { "" }]);
        rest = &after[len..];
    }
    clean + rest
}

fn starts_with_parameter(text: &str) -> bool {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_-".contains(c));
    rest.len() < text.len() && rest.starts_with('=')
}

/// A query ends with its word, unless more parameters follow a space in it.
fn query_len(text: &str) -> usize {
    let mut words = text.split_inclusive(char::is_whitespace);
    let first = words.next().filter(|word| !word.trim().is_empty());
    let Some(first) = first else { return 0 };
    let more = words.take_while(|word| word.contains(['&', '=']) && !word.contains('?'));
    let mut len = first.len();
    let mut end = len;
    for word in more {
        end += word.len();
        if word.contains('&') {
            len = end;
        }
    }
    text[..len].trim_end().trim_end_matches(CLOSING).len()
}

#[cfg(test)]
mod tests {
    use super::redact;

    #[test]
    fn queries_and_passwords_go_however_the_url_is_spelt() {
        for (text, expected) in [
            ("https://h/a b.tif?sig=1&x=2: gone", "https://h/a b.tif: gone"),
            ("`http://me:pw@h/a?t` or https://g?k=v", "`http://h/a` or https://g"),
            ("s3://b/tile_?.tif, az://c/a.tif?sig=1", "s3://b/tile_?.tif, az://c/a.tif"),
            ("https://h/a?next=https://g/b&sig=1 failed", "https://h/a failed"),
            ("/home/https:/me:pw@h/a?token: gone", "/home/https:/h/a: gone"),
            ("s3://key:se/cret@b/a.tif", "s3://b/a.tif"),
            ("host.org/a.tif?sig=1: gone", "host.org/a.tif: gone"),
            ("/vsicurl?url=https%3A%2F%2Fh%3Fsig%3D1.", "/vsicurl."),
            ("https://h/a?as=file; name=\"a\"&sig=1 failed", "https://h/a failed"),
            (
                "['https://h/a?x=it's', 'https://h/b?y=1&z=2'], n=1",
                "['https://h/a', 'https://h/b'], n=1",
            ),
        ] {
            assert_eq!(redact(text), expected);
        }
    }

    #[test]
    fn other_text_stays() {
        for text in [
            "what? é://",
            "https://h:80/a@2x.tif: is it a raster? did you mean `red`?",
            "https://h/a: the filter `(?P<band>B0?2)(?=x)` matches nothing",
            "data/year=202?/month=01/*.tif",
        ] {
            assert_eq!(redact(text), text);
        }
    }
}
