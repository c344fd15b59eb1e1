//! COCO: one JSON file with the objects of many images.

use std::collections::HashMap;
use std::fmt;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Condition, rle};
use crate::error::{Result, bail, error};
use crate::geometry::{Bounds, Ring};
use crate::parse::{json, text};
use crate::runtime::go_on;
use crate::vector::features::{Annotated, Builder, Categories, Features};
use crate::vector::open::Bytes;
use crate::vector::paths::PathKind;
use crate::vector::{label::Label, query::Purpose};

/// What ties an annotation to its image or category. `7`, `7.0` and `"7"` are one.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Id {
    Number(i64),
    Text(String),
}

#[derive(Deserialize)]
struct Head {
    images: Vec<Image>,
    #[serde(rename = "annotations")]
    _annotations: de::IgnoredAny,
    #[serde(default)]
    categories: Vec<Category>,
}

#[derive(Deserialize)]
struct Image {
    id: Id,
    file_name: String,
    width: Option<Id>,
    height: Option<Id>,
}

#[derive(Deserialize)]
struct Category {
    id: Id,
    name: Id,
}

#[derive(Deserialize)]
struct Annotation {
    id: Option<Id>,
    image_id: Id,
    category_id: Option<Id>,
    bbox: Option<Vec<f64>>,
    #[serde(default)]
    segmentation: Value,
    iscrowd: Option<Id>,
}

/// Reads the file twice, so that only one annotation at a time is in memory as JSON.
pub(in crate::vector) fn read(
    path: &Path,
    purpose: Purpose,
    condition: &mut Condition,
) -> Result<Vec<(Option<String>, Features)>> {
    let open = || -> Result<_> { text::stream(Bytes::open(path)?) };
    let damaged = |cause: serde_json::Error| {
        error!(Data, "is not a whole COCO file ({cause}); correct it, or export it again")
    };
    let Head { images, categories, .. } = serde_json::from_reader(open()?).map_err(damaged)?;
    let categories = Arc::new(names(categories)?);
    let mut places = HashMap::new();
    let mut names = HashMap::new();
    for (place, image) in images.iter().enumerate() {
        if let Some(other) =
            places.insert(&image.id, place).or(names.insert(&image.file_name, place))
        {
            let [a, b] = [&images[other], image].map(|it| format!("{} ({})", it.id, it.file_name));
            bail!(Data, "the images {a} and {b} have one id or one name; give each its own");
        }
    }
    let mut builders = Vec::from_iter(images.iter().map(|_| Builder::default()));
    let mut crowds = vec![Vec::new(); images.len()];
    let mut add = |annotation: &Annotation| {
        let Some(&place) = places.get(&annotation.image_id) else {
            bail!(Data, "its image {} is not in `images`; add or remove it", annotation.image_id);
        };
        let id = category(annotation, &categories)?;
        let is_crowd = annotation.iscrowd.as_ref().is_some_and(|it| *it != Id::Number(0));
        let name = categories.get(&id).map(String::as_str);
        if !condition.keeps(name, Some(id), ("iscrowd", is_crowd))? {
            return Ok(());
        }
        for ring in shapes(annotation, &images[place], purpose)? {
            builders[place].part(PathKind::Ring, [ring])?;
        }
        let has_class = !is_crowd || purpose == Purpose::Classes;
        let feature = builders[place].len();
        builders[place].end_feature(Label::of_number(has_class.then_some(id as f64)));
        crowds[place].extend((is_crowd && builders[place].len() > feature).then_some(feature));
        Ok(())
    };
    each_annotation(open()?, &mut add, damaged)?;
    let finish = |((image, mut builder), crowds): ((Image, Builder), Vec<usize>)| {
        // A crowd's region may take in objects that are also drawn by themselves.
        builder.lower(&crowds);
        let categories = Some(categories.clone());
        builder.annotated = Some(Annotated { size: image.size(), in_fractions: false, categories });
        (Some(image.file_name.replace('\\', "/")), builder.finish(None))
    };
    Ok(images.into_iter().zip(builders).zip(crowds).map(finish).collect())
}

fn each_annotation(
    text: impl Read,
    add: &mut dyn FnMut(&Annotation) -> Result<()>,
    damaged: impl Fn(serde_json::Error) -> crate::Error,
) -> Result<()> {
    let mut count = 0u64;
    json::each_item(text, "annotations", damaged, |annotation: Annotation| {
        count += 1;
        if count.is_multiple_of(4096) {
            go_on("reading features", count)?;
        }
        add(&annotation).map_err(|error| match &annotation.id {
            Some(id) => error.at(format_args!("annotation {id}")),
            None => error.at(format_args!("annotation number {count}")),
        })
    })
}

fn names(categories: Vec<Category>) -> Result<Categories> {
    let mut names = Categories::new();
    for Category { id, name } in categories {
        let (id, name) = (id.class()?, Label::of_text(&name.to_string()).to_string());
        if let Some(other) = names.insert(id, name.clone()).filter(|other| *other != name) {
            bail!(Data, "the category {id} is both `{other}` and `{name}`; give each its own id");
        }
    }
    Ok(names)
}

fn category(annotation: &Annotation, categories: &Categories) -> Result<i64> {
    let Some(id) = annotation.category_id.as_ref().map(Id::class).transpose()? else {
        bail!(Data, "has no `category_id`; give a file of instances, not of captions or panoptics");
    };
    if !categories.is_empty() && !categories.contains_key(&id) {
        bail!(Data, "its category {id} is not in `categories`; add it");
    }
    Ok(id)
}

/// Its box or its outline, whichever suits the purpose; or else the other.
fn shapes(annotation: &Annotation, image: &Image, purpose: Purpose) -> Result<Vec<Ring>> {
    let bounds = match annotation.bbox.as_deref() {
        None | Some([] | [_, _, 0.0, 0.0]) => None,
        Some(&[x, y, width, height]) if width >= 0.0 && height >= 0.0 => {
            Some(vec![Bounds { min: [x, y], max: [x + width, y + height] }.corners().to_vec()])
        }
        Some(other) => bail!(Data, "its `bbox` is {other:?}; give left, top, width and height"),
    };
    match bounds {
        Some(bounds) if purpose == Purpose::Boxes => Ok(bounds),
        _ => Ok(outline(&annotation.segmentation, image)?.or(bounds).unwrap_or_default()),
    }
}

fn outline(segmentation: &Value, image: &Image) -> Result<Option<Vec<Ring>>> {
    let unknown = || error!(Data, "its `segmentation` is neither polygons nor runs; correct it");
    let polygons = match segmentation {
        Value::Null => return Ok(None),
        Value::Object(runs) if runs.is_empty() => return Ok(None),
        Value::Object(_) => {
            let size = <[u32; 2]>::deserialize(&segmentation["size"]).map_err(|_| unknown())?;
            let [height, width] = size.map(i64::from);
            if image.size().is_some_and(|own| own != [height, width]) {
                bail!(Data, "its mask of {height} x {width} is not its image's size; correct it");
            }
            let counts = match &segmentation["counts"] {
                Value::String(text) => rle::counts(text),
                counts => Vec::deserialize(counts).ok(),
            };
            return rle::rings(&counts.ok_or_else(unknown)?, size).map(Some);
        }
        Value::Array(all) if all.iter().all(Value::is_array) => &all[..],
        one => std::slice::from_ref(one),
    };
    let mut rings = Vec::new();
    for polygon in polygons {
        let numbers = Vec::<f64>::deserialize(polygon).map_err(|_| unknown())?;
        let (points, []) = numbers.as_chunks() else { return Err(unknown()) };
        rings.extend((points.len() > 2).then(|| points.to_vec()));
    }
    Ok((!rings.is_empty()).then_some(rings))
}

impl Image {
    fn size(&self) -> Option<[i64; 2]> {
        match (&self.height, &self.width) {
            (&Some(Id::Number(height @ 1..)), &Some(Id::Number(width @ 1..))) => {
                Some([height, width])
            }
            _ => None,
        }
    }
}

impl Id {
    fn class(&self) -> Result<i64> {
        match self {
            Self::Number(id) if id.unsigned_abs() < i32::MAX as u64 => Ok(*id),
            _ => bail!(Data, "the category id {self} is not a 32-bit whole number; renumber it"),
        }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Any;

        impl Visitor<'_> for Any {
            type Value = Id;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a number or a text")
            }

            fn visit_bool<E: de::Error>(self, value: bool) -> Result<Id, E> {
                Ok(Id::Number(value.into()))
            }

            fn visit_i64<E: de::Error>(self, number: i64) -> Result<Id, E> {
                Ok(Id::Number(number))
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Id, E> {
                Ok(number.try_into().map_or_else(|_| Id::Text(number.to_string()), Id::Number))
            }

            fn visit_f64<E: de::Error>(self, number: f64) -> Result<Id, E> {
                self.visit_str(&number.to_string())
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Id, E> {
                let number = text.parse().ok().filter(|number: &i64| number.to_string() == text);
                Ok(number.map_or_else(|| Id::Text(text.into()), Id::Number))
            }
        }

        input.deserialize_any(Any)
    }
}
