//! The other places in which an asset is kept, by the alternate assets extension.

use serde_json::Value;

use crate::error::{Result, bail, listing};

/// The link of the copy called `name`, of the item's asset that has `href`.
pub(super) fn href<'a>(item: &'a Value, href: &'a str, name: Option<&str>) -> Result<&'a str> {
    let Some(name) = name else { return Ok(href) };
    let mut assets = item["assets"].as_object().into_iter().flatten();
    let Some((key, asset)) = assets.find(|(_, asset)| asset["href"] == href) else {
        return Ok(href);
    };
    let others = asset["alternate"].as_object().into_iter().flatten();
    let others = others.map(|(key, copy)| (Some(key.as_str()), copy));
    let mut known = Vec::new();
    for (key, copy) in others.chain([(None, asset)]) {
        let names = || [key, copy["alternate:name"].as_str()].into_iter().flatten();
        match copy["href"].as_str() {
            Some(href) if names().any(|own| own.eq_ignore_ascii_case(name)) => return Ok(href),
            Some(_) => known.extend(names().next()),
            None => {}
        }
    }
    let advice = match known[..] {
        [] => "it has none, so leave `alternate` out".into(),
        _ => format!("choose from {}", listing(&known, 20)),
    };
    bail!(Data, "asset `{key}` has no alternate `{name}`; {advice}")
}
