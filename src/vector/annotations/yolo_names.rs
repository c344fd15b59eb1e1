//! The names of YOLO's classes, which are in a file beside the labels or above them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::Encoding;
use yaml_rust2::parser::{Event, Parser};

use crate::error::{Result, bail, error};
use crate::parse::text;
use crate::vector::features::Categories;
use crate::vector::label::Label;

const FILES: [&str; 7] = [
    "data.yaml",
    "data.yml",
    "dataset.yaml",
    "dataset.yml",
    "classes.txt",
    "classes.names",
    "obj.names",
];
/// They are as far up as the root of `labels/train` or `train/labels`.
const FOLDERS: usize = 3;

#[derive(Default)]
pub(in crate::vector) struct Names {
    pub(super) file: Option<PathBuf>,
    pub(super) categories: Arc<Categories>,
    /// Then a line's box is followed by points that are no polygon.
    pub(super) has_keypoints: bool,
}

/// Those of each folder of labels.
#[derive(Default)]
pub(in crate::vector) struct YoloNames(HashMap<PathBuf, Names>);

impl YoloNames {
    pub(in crate::vector) fn of(
        &mut self,
        labels: &Path,
        encoding: Option<&'static Encoding>,
    ) -> Result<&Names> {
        let folder = labels.parent().unwrap_or(labels);
        if !self.0.contains_key(folder) {
            self.0.insert(folder.into(), find(folder, encoding)?);
        }
        Ok(&self.0[folder])
    }
}

fn find(folder: &Path, encoding: Option<&'static Encoding>) -> Result<Names> {
    let folder = std::path::absolute(Path::new(".").join(folder)).unwrap_or_default();
    let mut found = Names::default();
    let mut has_keypoints = false;
    for folder in folder.ancestors().take(FOLDERS) {
        for file in FILES.iter().map(|name| folder.join(name)).filter(|file| file.is_file()) {
            let text = text::read_as(&file, encoding)?;
            let names = match file.extension().is_some_and(|it| it == "yaml" || it == "yml") {
                true => of_yaml(&text, &mut has_keypoints).map_err(|it| it.at(file.display()))?,
                false => (0..).zip(text.trim().lines().map(name)).collect(),
            };
            match &found.file {
                _ if names.is_empty() => {}
                None => (found.file, found.categories) = (Some(file), Arc::new(names)),
                Some(first) if first.parent() == Some(folder) && names != *found.categories => {
                    let [a, b] = [first, &file].map(|file| file.display());
                    bail!(Data, "{a} and {b} name the classes differently; keep the right one");
                }
                Some(_) => {}
            }
        }
    }
    Ok(Names { has_keypoints, ..found })
}

fn name(text: &str) -> String {
    Label::of_text(text).to_string()
}

/// Its `names`, as a list or by id. Events are read, as a tree would grow with each alias.
fn of_yaml(text: &str, has_keypoints: &mut bool) -> Result<Categories> {
    let unknown = || error!(Data, "its `names` are neither a list nor ids with names; correct it");
    let mut parser = Parser::new_from_str(text);
    let mut names = Categories::new();
    let (mut depth, mut is_list) = (0, false);
    let (mut key, mut id) = (None::<String>, None);
    loop {
        let (event, _) = parser
            .next_token()
            .map_err(|cause| error!(Data, "is not YAML ({cause}); correct it"))?;
        let in_names = key.as_deref() == Some("names");
        match event {
            Event::StreamEnd => return Ok(names),
            Event::SequenceStart(..) | Event::MappingStart(..) if !in_names || depth == 1 => {
                is_list = matches!(event, Event::SequenceStart(..));
                depth += 1;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                depth -= 1;
                key = key.filter(|_| depth > 1);
            }
            Event::Scalar(text, ..) if depth == 1 && key.is_none() => {
                *has_keypoints |= text == "kpt_shape";
                key = Some(text);
            }
            Event::Scalar(text, ..) if in_names && depth == 2 => match id.take() {
                None if !is_list => id = Some(text.parse::<i32>().map_err(|_| unknown())?.into()),
                id => {
                    let id = id.unwrap_or(names.len() as i64);
                    if names.insert(id, name(&text)).is_some() {
                        bail!(Data, "names the class {id} twice; keep one name");
                    }
                }
            },
            _ if in_names => return Err(unknown()),
            _ => key = key.filter(|_| depth > 1),
        }
    }
}
