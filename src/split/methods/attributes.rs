//! Groups files by one of their attributes, such as a patient.

use indexmap::IndexMap;
use serde_json::Value;

use crate::dataset::Dataset;
use crate::error::{Result, bail};
use crate::parse::text::some_files;
use crate::runtime::parallel_map;
use crate::split::names;
use crate::storage::Storage;

/// The attribute's value for each placement, or `None` if no file has it.
pub(super) fn groups(dataset: &Dataset, name: &str) -> Result<Option<Vec<String>>> {
    let sources = || dataset.placements().iter().map(|placement| dataset.asset(placement).main());
    let files = IndexMap::<_, _>::from_iter(sources().map(|it| (it.address(), it.opened())));
    let values = dataset.memo(&format!("attribute {name}"), || {
        let storage = Storage::new(16, 8 << 20);
        parallel_map("reading attributes", files.len(), |file| {
            let all = files[file].values.raster.metadata(&storage)?.attributes;
            let alike =
                || all.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|it| it.1);
            let text = match all.get(name).or_else(alike) {
                None | Some(Value::Null) => String::new(),
                Some(Value::String(text)) => text.trim().to_lowercase(),
                Some(other) => other
                    .as_f64()
                    .filter(|_| other.is_f64())
                    .map_or(other.to_string(), |it| it.to_string()),
            };
            Ok(names::composed(&text))
        })
    })?;
    let lacking = files.keys().zip(values.iter()).filter(|it| it.1.is_empty()).map(|it| it.0);
    let lacking = Vec::from_iter(lacking);
    if lacking.len() == files.len() {
        return Ok(None);
    }
    if let Some(files) = some_files(&lacking) {
        bail!(
            Data,
            "{files} without the attribute `{name}`, which others have; add it, or group them in a manifest"
        );
    }
    let of_file = |address| files.get_index_of(address).map(|file| values[file].clone());
    Ok(sources().map(|source| of_file(source.address())).collect())
}
