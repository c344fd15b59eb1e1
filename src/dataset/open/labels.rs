//! Reads a layer of vector features, and numbers its classes.

use std::collections::{BTreeSet, HashMap};

use super::entries::Entry;
use super::opening::Opening;
use crate::dataset::config::{Kind, Layer};
use crate::dataset::index::{LabelFile, Labels};
use crate::error::{Result, bail, error};
use crate::geometry::Crs;
use crate::parse::text::counted;
use crate::storage::Address;
use crate::vector::{self, FeatureQuery, Features, Label};

impl Labels {
    pub(super) fn read(opening: &mut Opening, layer: &Layer, entries: Vec<Entry>) -> Result<Self> {
        let crs: Option<Crs> = layer.assume_crs.as_deref().map(str::parse).transpose()?;
        let query = FeatureQuery {
            layer: layer.table.as_deref(),
            field: layer.class_field.as_deref(),
            filter: layer.condition.as_deref(),
            crs: crs.as_ref(),
        };
        let mut files = Vec::new();
        for entry in entries {
            let address = &entry.files[0].address;
            for (image, features) in vector::read(address, &query)? {
                if features.empty() > 0 {
                    opening.warn(format!(
                        "{address}: {} without a geometry, left out",
                        counted(features.empty(), "feature")
                    ));
                }
                if layer.class_field.is_some() && features.labels().contains(&Label::Missing) {
                    opening.warn(format!(
                        "{address}: some features have no class; their ground is unlabelled"
                    ));
                }
                let image = image.map(Address::local);
                files.push(LabelFile {
                    address: address.clone(),
                    features,
                    values: Vec::new(),
                    time: entry.time,
                    row: entry.row,
                    image,
                });
            }
        }
        let classes = number_classes(layer, &mut files)?;
        if let Some(file) = files.first().filter(|_| layer.classes.is_empty()) {
            opening.warnings.extend(class_warnings(layer, &classes, &file.address));
        }
        let labelled = read_area(opening, "labelled", layer.labelled.as_deref())?;
        Ok(Self { files, classes, labelled })
    }
}

/// Fills in each file's values, and returns the table of classes.
fn number_classes(layer: &Layer, files: &mut [LabelFile]) -> Result<Vec<(String, i64)>> {
    let labels = || files.iter().flat_map(|file| file.features.labels());
    let has_text = labels().any(|label| matches!(label, Label::Text(_)));
    let mut table = layer.classes.clone();
    if table.is_empty() && has_text {
        let numbers = (1..).filter(|number| *number != layer.background);
        let names = labels().filter(|label| **label != Label::Missing).map(ToString::to_string);
        table.extend(BTreeSet::from_iter(names).into_iter().zip(numbers));
    }
    for file in files.iter_mut() {
        let value = |label: &Label| match label {
            Label::Missing => Ok(if layer.class_field.is_some() { f64::NAN } else { 1.0 }),
            Label::Number(number) if table.is_empty() => match layer.kind {
                _ if number.fract() == 0.0 && number.abs() <= f64::from(i32::MAX) => Ok(*number),
                Some(Kind::Target) => Ok(*number),
                _ => bail!(
                    Data,
                    "{}: the class {number} is not a 32-bit whole number; number it in `classes`",
                    file.address
                ),
            },
            _ => table.get(&label.to_string()).map(|&class| class as f64).ok_or_else(|| {
                error!(
                    Data,
                    "{}: the class `{label}` is not in `classes`; add it, or leave its features \
                     out with `where`",
                    file.address
                )
            }),
        };
        file.values = file.features.labels().iter().map(value).collect::<Result<_>>()?;
    }
    let mut classes: Vec<(String, i64)> = table.into_iter().collect();
    if classes.is_empty() && layer.kind != Some(Kind::Target) {
        let used = files.iter().flat_map(|file| &file.values).filter(|value| !value.is_nan());
        let used = BTreeSet::from_iter(used.map(|&value| value as i64));
        classes.extend(used.into_iter().map(|class| (class.to_string(), class)));
    }
    classes.sort_by_key(|(_, class)| *class);
    Ok(classes)
}

/// What is likely a mistake in a table of classes that the user did not write.
fn class_warnings(
    layer: &Layer,
    classes: &[(String, i64)],
    file: &Address,
) -> impl Iterator<Item = String> {
    let mut seen = HashMap::new();
    let alike = classes.iter().find_map(|(name, _)| {
        let plain = name.to_lowercase().replace(|c: char| c.is_whitespace() || c == '_', "");
        let other = seen.insert(plain, name)?;
        Some(format!(
            "{file}: `{other}` and `{name}` are different classes; to join them, number them \
             alike in `classes`"
        ))
    });
    let is_hidden = layer.kind == Some(Kind::Mask)
        && layer.outside.is_none()
        && classes.iter().any(|(_, class)| *class == layer.background);
    let hidden = is_hidden.then(|| {
        format!(
            "{file}: features of class {} look like the background; set `background` or `outside`",
            layer.background
        )
    });
    alike.into_iter().chain(hidden)
}

/// Reads the vector file of a setting, if it is given. It must hold polygons.
pub(super) fn read_area(
    opening: &Opening,
    key: &str,
    path: Option<&str>,
) -> Result<Option<Features>> {
    let read = |path| {
        let address = Address::parse(path, &opening.config.base, &opening.remote)?;
        let features = Features::read(&address, &FeatureQuery::default())?;
        if (0..features.len()).all(|feature| features.rings(feature).is_empty()) {
            bail!(Data, "{address}: holds no polygon; draw at least one");
        }
        Ok(features)
    };
    path.map(read).transpose().map_err(|error| error.at(key))
}
