//! The elements of an XML document, one at a time.

use std::borrow::Cow;
use std::str::FromStr;

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

const MAX_DEPTH: usize = 256;

pub(super) struct Element<'a> {
    start: BytesStart<'a>,
    /// What it holds, if that is no other element.
    content: &'a str,
}

impl Element<'_> {
    /// Without its namespace.
    pub(super) fn name(&self) -> &[u8] {
        self.start.local_name().into_inner()
    }

    pub(super) fn text(&self) -> Cow<'_, str> {
        unescaped(self.content)
    }

    pub(super) fn attribute(&self, key: &str) -> Option<String> {
        let mut attributes = self.start.attributes();
        let mut attributes = attributes.with_checks(false).map_while(Result::ok);
        let found = attributes.find(|it| it.key.0.eq_ignore_ascii_case(key.as_bytes()))?;
        Some(unescaped(&String::from_utf8_lossy(&found.value)).into_owned())
    }

    pub(super) fn number<T: FromStr>(&self, key: &str) -> Option<T> {
        self.attribute(key)?.trim().parse().ok()
    }
}

/// Visits each element as it ends, and so after those inside it. Returns whether the document is
/// well formed.
pub(super) fn for_each_element(text: &str, mut visit: impl FnMut(&Element<'_>)) -> bool {
    let text = text.trim_start_matches('\u{feff}');
    let mut reader = Reader::from_str(text);
    reader.config_mut().allow_dangling_amp = true;
    // Each open element, with the start of its content until another begins there.
    let mut open: Vec<(BytesStart<'_>, Option<usize>)> = Vec::new();
    loop {
        let before = reader.buffer_position() as usize;
        match reader.read_event() {
            Ok(Event::Start(start)) if open.len() < MAX_DEPTH => {
                open.last_mut().into_iter().for_each(|outer| outer.1 = None);
                open.push((start, Some(reader.buffer_position() as usize)));
            }
            Ok(Event::Empty(start)) => visit(&Element { start, content: "" }),
            Ok(Event::End(_)) => {
                let Some((start, from)) = open.pop() else { return false };
                let content = from.and_then(|from| text.get(from..before)).unwrap_or_default();
                visit(&Element { start, content });
            }
            Ok(Event::Eof) => return open.is_empty(),
            Ok(Event::Start(_)) | Err(_) => return false,
            Ok(_) => {}
        }
    }
}

/// Text with a stray `&` stays as it is.
pub(super) fn unescaped(text: &str) -> Cow<'_, str> {
    unescape(text).unwrap_or(text.into())
}
