//! Keeps the numbers of named classes the same from one dataset to another.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::classes;
use crate::dataset::index::{Content, Dataset, Labels, Numbering, OpenLayer};
use crate::error::{Result, bail};

/// For each layer, the number of each name.
pub(crate) type ClassTables = IndexMap<String, IndexMap<String, i64>>;

impl Dataset {
    /// Those of the layers whose classes do not simply stand for themselves.
    pub(crate) fn class_tables(&self) -> ClassTables {
        let table = |layer: &OpenLayer| {
            let labels = layer.labels().filter(|labels| labels.numbering != Numbering::Codes)?;
            Some((layer.name.clone(), labels.classes.iter().cloned().collect()))
        };
        self.layers().iter().filter_map(table).collect()
    }

    /// The same data with a split's numbers for its classes. New names come after those.
    pub(crate) fn numbered_by(&self, tables: &ClassTables) -> Result<Self> {
        let mut renumbered = None;
        for (number, layer) in self.layers().iter().enumerate() {
            let Some(labels) = layer.labels() else { continue };
            let Some(table) = self.table_for(layer, labels, tables) else { continue };
            let stored = Vec::from_iter(table.clone());
            if labels.numbering == Numbering::Given {
                if let Some(fault) = conflict(&stored, &labels.classes, true) {
                    bail!(
                        Data,
                        "the split and the `classes` of layer `{}` disagree: {fault}; remove \
                         `classes` to follow the split, or split again",
                        layer.name
                    );
                }
            } else if stored != labels.classes {
                let mut files = labels.files.clone();
                let (classes, numbering) = classes::number(&layer.options, &mut files, &stored)
                    .map_err(|error| error.at(format_args!("layer `{}`", layer.name)))?;
                let labelled = labels.labelled.clone();
                renumbered.get_or_insert_with(|| self.layers().to_vec())[number].content =
                    Content::Labels(Labels { files, classes, numbering, labelled });
            }
        }
        Ok(renumbered.map_or_else(|| self.clone(), |layers| self.with_layers(layers)))
    }

    /// That of the layer's name. The command line calls every such layer `mask`, so names that
    /// were only sorted also follow the one table that has some of them.
    fn table_for<'a>(
        &self,
        layer: &OpenLayer,
        labels: &Labels,
        tables: &'a ClassTables,
    ) -> Option<&'a IndexMap<String, i64>> {
        let mut others = tables.iter().filter(|(name, table)| {
            labels.numbering == Numbering::Sorted
                && self.layer_names().all(|own| own != *name)
                && labels.classes.iter().any(|(class, _)| table.contains_key(class))
        });
        let only = || others.next().filter(|_| others.next().is_none());
        tables.get(&layer.name).or_else(|| Some({ only }()?.1))
    }

    /// Fails if two of the named datasets, such as a model's for training and for testing, give
    /// one class two numbers or one number to two classes.
    pub fn check_classes<'a>(all: impl IntoIterator<Item = (&'a str, &'a Self)>) -> Result<()> {
        let mut earlier: Vec<(&str, &str, &Labels)> = Vec::new();
        for (title, dataset) in all {
            for layer in dataset.layers() {
                let Some(labels) = layer.labels() else { continue };
                for (other, _, theirs) in earlier.iter().filter(|it| it.1 == layer.name) {
                    let named = [labels, theirs].map(|it| it.numbering != Numbering::Codes);
                    let is_same = std::ptr::eq(labels, *theirs) || named == [false; 2];
                    let fault = || conflict(&theirs.classes, &labels.classes, named == [true; 2]);
                    if let Some(fault) = (!is_same).then(fault).flatten() {
                        bail!(
                            Data,
                            "`{other}` and `{title}` number the classes of layer `{}` \
                             differently: {fault}; give both the same `classes`, or load one \
                             split on both",
                            layer.name
                        );
                    }
                }
                earlier.push((title, &layer.name, labels));
            }
        }
        Ok(())
    }
}

/// How two tables contradict each other. One may have classes that the other lacks.
fn conflict(first: &[(String, i64)], second: &[(String, i64)], are_named: bool) -> Option<String> {
    let numbers: HashMap<&String, i64> = first.iter().map(|(name, it)| (name, *it)).collect();
    let mut shared = HashSet::new();
    for (name, number) in second {
        match numbers.get(name) {
            Some(other) if other != number => {
                return Some(format!(
                    "`{name}` is {other} in the first and {number} in the second"
                ));
            }
            Some(_) => _ = shared.insert(number),
            None => {}
        }
    }
    let names: HashMap<i64, &String> = first.iter().map(|(name, it)| (*it, name)).collect();
    let mut own = second.iter().filter(|(_, number)| are_named && !shared.contains(number));
    own.find_map(|(name, number)| {
        Some(format!(
            "{number} is `{}` in the first and `{name}` in the second",
            names.get(number)?
        ))
    })
}
