//! tifffile's description: the array's shape, and maybe its axes, in JSON.

use serde::Deserialize;

use super::arrangement::{Arrangement, PageShape, UNNAMED};
use crate::error::{Result, bail};

/// No image is as narrow as this beside its other sides.
const MAX_BANDS_AS_COLUMNS: u64 = 256;

#[derive(Deserialize)]
struct Shaped {
    shape: Vec<u64>,
    #[serde(default)]
    axes: String,
    #[serde(default)]
    truncated: bool,
}

/// `None` if the text is something else, or of another image: tools copy descriptions.
pub(super) fn parse(text: &str, page: PageShape, has_hint: bool) -> Result<Option<Arrangement>> {
    let shaped = text.starts_with('{').then(|| serde_json::from_str::<Shaped>(text).ok()).flatten();
    let Some(shaped) = shaped.filter(|it| it.shape.len() <= 32 && !it.shape.contains(&0)) else {
        return Ok(None);
    };
    let is_named = shaped.axes.len() == shaped.shape.len();
    let letter = |dim: usize| match shaped.axes.as_bytes().get(dim).filter(|_| is_named) {
        Some(b'S' | b's') => 'c',
        Some(own) if b"tczyx".contains(&own.to_ascii_lowercase()) => {
            own.to_ascii_lowercase().into()
        }
        _ => UNNAMED,
    };
    let mut stack = Arrangement::new(
        shaped.shape.iter().enumerate().map(|(dim, &n)| (letter(dim), n)).collect(),
    );
    let fastest_first = if page.is_interleaved { [0, 2, 1] } else { [2, 1, 0] };
    for place in fastest_first.into_iter().filter(|&place| place > 0 || page.sides[0] > 1) {
        while page.sides[place] > 1 && stack.outer.pop_if(|axis| axis.1 == 1).is_some() {}
        match stack.outer.pop() {
            Some((UNNAMED, side)) if side == page.sides[place] => {}
            Some((letter, side)) if side == page.sides[place] => stack.inner[place] = letter,
            _ => return Ok(None),
        }
    }
    if let (&[(UNNAMED, pages)], [1, rows, columns]) = (&stack.outer[..], page.sides)
        && !has_hint
        && columns <= MAX_BANDS_AS_COLUMNS.min(pages.min(rows) / 4)
    {
        bail!(
            Data,
            "holds an array of {pages} x {rows} x {columns}, whose last axis may be bands; set \
             `axes` to `yxc` or `zyx`"
        );
    }
    stack.may_be_contiguous = shaped.truncated;
    Ok(Some(stack))
}
