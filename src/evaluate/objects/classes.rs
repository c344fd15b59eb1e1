//! The labelled objects' layer, and the class that a prediction has among its classes.

use std::collections::{BTreeSet, HashMap};

use crate::dataset::{Dataset, Kind, OpenLayer};
use crate::error::{Result, bail, error, listing, suggestion};
use crate::evaluate::Evaluate;
use crate::vector::{Cell, Label};

pub(super) struct Classes<'a> {
    settings: &'a Evaluate,
    pub layer: &'a OpenLayer,
    pub number: usize,
    by_name: HashMap<String, i64>,
    /// Whether its classes have names, and not just codes.
    has_names: bool,
    /// All that it lists, after `remap`.
    all: BTreeSet<i64>,
}

impl<'a> Classes<'a> {
    pub(super) fn new(dataset: &'a Dataset, settings: &'a Evaluate) -> Result<Self> {
        let number = match &settings.labels {
            Some(name) => dataset.layer_number(name)?,
            None => only_objects(dataset)?,
        };
        let layer = &dataset.layers()[number];
        let Some(labels) = layer.labels().filter(|_| layer.kind != Kind::Target) else {
            bail!(
                Config,
                "layer `{}` holds no objects to compare with vectors; name boxes, instances or a \
                 mask of vectors in `labels`, or score a raster",
                layer.name
            );
        };
        let names = labels.classes.iter().map(|(name, class)| (plain(name), *class));
        Ok(Self {
            settings,
            layer,
            number,
            by_name: names.collect(),
            has_names: labels.classes.iter().any(|(name, class)| *name != class.to_string()),
            all: labels.classes.iter().map(|(_, class)| settings.remapped(*class)).collect(),
        })
    }

    /// The class of a label, unless it is not scored.
    pub(super) fn of_label(&self, value: f64) -> Option<i64> {
        self.scored(self.settings.remapped(value as i64)).filter(|_| !value.is_nan())
    }

    fn scored(&self, class: i64) -> Option<i64> {
        Some(class).filter(|&class| Some(class) != self.settings.ignore)
    }

    /// The class of a prediction with these fields, unless it is not scored. Names come first, as
    /// other data may number them differently.
    pub(super) fn of_prediction(&self, class: &Cell, name: &Cell) -> Result<Option<i64>> {
        let layer = &self.layer.name;
        let has_field = self.layer.options.class_field.is_some();
        let files = self.layer.labels().into_iter().flat_map(|labels| &labels.files);
        if !has_field && !files.take(1).any(|file| file.features.have_classes()) {
            return Ok(self.of_label(1.0));
        }
        let number = match class {
            Cell::Text(text) => text.trim().parse::<f64>().ok(),
            other => other.number(),
        };
        let name = match (name, class) {
            (Cell::Text(name), _) if self.has_names || number.is_none() => Some(name),
            (_, Cell::Text(name)) if number.is_none() => Some(name),
            _ => None,
        };
        match (name, number) {
            (Some(name), _) => {
                let class = self.by_name.get(&plain(name)).ok_or_else(|| {
                    let mut known = Vec::from_iter(self.by_name.keys().map(String::as_str));
                    known.sort_unstable();
                    error!(
                        Data,
                        "has the class `{name}`, which layer `{layer}` lacks; list it in that \
                         layer's `classes`, or {}",
                        suggestion(name, known)
                    )
                })?;
                Ok(self.of_label(*class as f64))
            }
            (None, Some(number)) if number.fract() == 0.0 => Ok(self.scored(number as i64)),
            (None, Some(number)) => {
                bail!(Data, "has the class {number}; give a whole number or a name")
            }
            (None, None) if self.all.len() == 1 => {
                Ok(self.all.first().and_then(|&it| self.scored(it)))
            }
            (None, None) => bail!(
                Data,
                "has no class, but layer `{layer}` has several; give it in the field `class` or \
                 `name`, or make them one with `remap`"
            ),
        }
    }
}

/// A name as labels are spelt once they are read.
fn plain(name: &str) -> String {
    Label::of_text(name).to_string()
}

/// The only layer of boxes or instances, or else the only mask of vectors.
fn only_objects(dataset: &Dataset) -> Result<usize> {
    let of_kinds = |kinds: &[Kind]| {
        let layers = dataset.layers().iter().enumerate();
        Vec::from_iter(layers.filter(|(_, it)| kinds.contains(&it.kind) && it.labels().is_some()))
    };
    let mut found = of_kinds(&[Kind::Boxes, Kind::Instances]);
    if found.is_empty() {
        found = of_kinds(&[Kind::Mask]);
    }
    match found[..] {
        [(number, _)] => Ok(number),
        [] => bail!(
            Config,
            "the prediction is vectors, but no layer holds objects to compare them with; add boxes, \
             instances or a mask of vectors, or score a raster"
        ),
        _ => {
            let names = Vec::from_iter(found.iter().map(|(_, layer)| format!("`{}`", layer.name)));
            bail!(
                Config,
                "the layers {} all hold objects; name one in `labels`",
                listing(&names, 20)
            )
        }
    }
}
