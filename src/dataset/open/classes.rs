//! Gives each class of a vector layer its number.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use crate::dataset::config::{Kind, Layer, Outside};
use crate::dataset::index::{LabelFile, Numbering};
use crate::error::{Result, bail, error};
use crate::parse::numbers::{self, Marks, Reading};
use crate::storage::Address;
use crate::vector::{Categories, Label};

/// Each class by name, in ascending order of number.
pub(super) type Classes = Vec<(String, i64)>;

/// What a label says.
#[derive(Clone, PartialEq, PartialOrd)]
enum Class {
    Empty,
    Code(f64),
    Name(String),
    /// COCO's or YOLO's id, with its name if it has one.
    Id(i64, Option<String>),
}

/// Fills in each file's values. Classes that are in `stored`, a split's table, keep their numbers.
pub(super) fn number(
    layer: &Layer,
    files: &mut [LabelFile],
    stored: &[(String, i64)],
) -> Result<(Classes, Numbering)> {
    let given = Table::new(layer.classes.iter().map(|(name, number)| (name.clone(), *number)));
    let stored = Table::new(stored.iter().cloned());
    let mut labels = BTreeMap::new();
    for file in files.iter().filter(|file| file.features.categories().is_none()) {
        file.features.labels().iter().for_each(|it| _ = labels.entry(it).or_insert(&file.address));
    }
    let known = if given.classes.is_empty() { &stored } else { &given };
    let classes = interpret(layer, &labels, known)?;
    let mut found: Vec<(Class, &Address)> =
        labels.iter().map(|(label, file)| (classes[*label].clone(), *file)).collect();
    found.retain(|(class, _)| *class != Class::Empty);
    let ids = ids(files, &mut found);

    let (table, numbering) = match () {
        () if !given.classes.is_empty() => (given, Numbering::Given),
        () => default_table(layer, &found, stored)?,
    };
    let mut used = BTreeMap::new();
    for file in files.iter_mut() {
        let categories = file.features.categories().map(|it| &ids[&Arc::as_ptr(it)]);
        let has_classes = layer.class_field.is_some() || file.features.have_classes();
        let value = |label: &Label| {
            let class = match (label, categories) {
                (Label::Missing, _) => return Ok(if has_classes { f64::NAN } else { 1.0 }),
                (Label::Number(id), Some(names)) => {
                    &Class::Id(*id as i64, names.get(&(*id as i64)).cloned())
                }
                _ => &classes[label],
            };
            match class {
                Class::Empty => Ok(f64::NAN),
                Class::Code(code) if numbering == Numbering::Codes => code_value(layer, *code),
                _ => table.get(label, class).map(|number| number as f64).ok_or_else(|| {
                    error!(
                        Data,
                        "the class `{}` is not in `classes`; add it, or leave its features out \
                         with `where`",
                        class.name()
                    )
                }),
            }
        };
        let values = file.features.labels().iter().map(value).collect::<Result<_>>();
        file.values = values.map_err(|error| error.at(&file.address))?;
        for value in file.values.iter().filter(|value| !value.is_nan()) {
            used.entry(*value as i64).or_insert_with(|| file.address.clone());
        }
    }
    if let Some(file) = used.get(&layer.background).filter(|_| numbering != Numbering::Given) {
        check_background(layer, &table, numbering).map_err(|error| error.at(file))?;
    }
    let mut classes = table.classes;
    if numbering == Numbering::Codes && layer.kind != Some(Kind::Target) {
        classes.extend(used.into_keys().map(|class| (class.to_string(), class)));
    }
    classes.sort_by_key(|(_, class)| *class);
    Ok((classes, numbering))
}

impl Class {
    fn name(&self) -> String {
        match self {
            Self::Empty => String::new(),
            Self::Code(code) => code.to_string(),
            Self::Name(name) | Self::Id(_, Some(name)) => name.clone(),
            Self::Id(id, None) => id.to_string(),
        }
    }
}

/// Finds a class by its name, or by any spelling of its code.
#[derive(Default)]
struct Table {
    classes: Classes,
    by_label: BTreeMap<Label, i64>,
}

impl Table {
    fn new(classes: impl IntoIterator<Item = (String, i64)>) -> Self {
        let mut table = Self::default();
        classes.into_iter().for_each(|(name, number)| table.add(name, number));
        table
    }

    fn add(&mut self, name: String, number: i64) {
        if let Reading::One(code, _) = Reading::of(name.trim()) {
            self.by_label.entry(Label::of_number(Some(code))).or_insert(number);
        }
        self.by_label.insert(Label::of_text(&name), number);
        self.classes.push((name, number));
    }

    fn get(&self, label: &Label, class: &Class) -> Option<i64> {
        let text = |text: &str| self.by_label.get(&Label::of_text(text));
        let code = |code: f64| self.by_label.get(&Label::Number(code));
        let own = || self.by_label.get(label);
        match class {
            Class::Id(id, Some(name)) => {
                text(name).or_else(|| text(name.strip_suffix(&format!(" ({id})"))?)).or_else(own)
            }
            Class::Code(number) => own().or_else(|| code(*number)),
            _ => own(),
        }
        .copied()
    }
}

fn code_value(layer: &Layer, code: f64) -> Result<f64> {
    let is_whole = code.fract() == 0.0 && code.abs() <= f64::from(i32::MAX);
    if !is_whole && layer.kind != Some(Kind::Target) {
        bail!(Data, "the class {code} is not a 32-bit whole number; number it in `classes`");
    }
    Ok(code)
}

/// `7`, `07`, `-7` or `7.0`.
fn code(text: &str) -> Option<f64> {
    let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    // Three zeros may be thousands.
    let is_whole = fraction.bytes().all(|digit| digit == b'0') && fraction.len() != 3;
    whole.parse::<i64>().ok().filter(|_| is_whole).map(|code| code as f64)
}

/// What each label says, judged by all of them. A name in `known` is never empty.
fn interpret(
    layer: &Layer,
    labels: &BTreeMap<&Label, &Address>,
    known: &Table,
) -> Result<BTreeMap<Label, Class>> {
    let texts = || {
        labels.keys().filter_map(|it| if let Label::Text(text) = it { Some(&**text) } else { None })
    };
    let marks = Marks::of(texts());
    let are_values =
        layer.kind == Some(Kind::Target) && !marks.has_text && known.classes.is_empty();
    let is_name = |text: &&str| code(text).is_none() && !numbers::is_empty_number(text);
    let known_names = known.classes.iter().map(|(name, _)| name.as_str());
    let has_names = !are_values && texts().chain(known_names).any(|text| is_name(&text));
    let is_short = |text: &str| text.len() == 2 && text.bytes().all(|it| it.is_ascii_uppercase());
    let has_short_names = texts().filter(is_name).any(is_short);
    let class = |label: &Label| {
        let text = match label {
            Label::Missing => return Ok(Class::Empty),
            Label::Number(number) => return Ok(Class::Code(*number)),
            Label::Text(text) => text,
        };
        let is_empty = if has_names { numbers::is_empty } else { numbers::is_empty_number };
        Ok(match (code(text), Reading::of(text)) {
            (Some(code), _) => Class::Code(code),
            _ if known.by_label.contains_key(label) => Class::Name(text.clone()),
            _ if text == "NA" && has_short_names && layer.classes.is_empty() => bail!(
                Data,
                "`NA` may be a class like the others, or mean that there is none; number the \
                 classes in `classes`, with or without it"
            ),
            _ if is_empty(text) => Class::Empty,
            (_, Reading::One(value, _)) if are_values => Class::Code(value + 0.0),
            (_, Reading::Two { mark, decimal, thousands }) if are_values => {
                match marks
                    .decimal()
                    .or(marks.allow_points().then_some(mark).filter(|it| *it == '.'))
                {
                    Some(own) => Class::Code(if own == mark { decimal } else { thousands }),
                    None => bail!(
                        Data,
                        "`{text}` may be {decimal} or {thousands}; store the field as numbers"
                    ),
                }
            }
            _ => Class::Name(text.clone()),
        })
    };
    let each = labels.iter().map(|(&label, file)| {
        Ok((label.clone(), class(label).map_err(|error: crate::Error| error.at(file))?))
    });
    each.collect()
}

/// Adds the ids that files declare or use, and returns each set of names with none twice.
fn ids<'a>(
    files: &'a [LabelFile],
    found: &mut Vec<(Class, &'a Address)>,
) -> HashMap<*const Categories, Categories> {
    let mut sets = HashMap::new();
    let mut unnamed = BTreeMap::new();
    for file in files {
        let Some(categories) = file.features.categories() else { continue };
        sets.entry(Arc::as_ptr(categories)).or_insert_with(|| {
            let mut counts = HashMap::<&str, u32>::new();
            categories.values().for_each(|name| *counts.entry(name).or_default() += 1);
            let distinct = |(&id, name): (&i64, &String)| {
                (id, if counts[&**name] > 1 { format!("{name} ({id})") } else { name.clone() })
            };
            let names: Categories = categories.iter().map(distinct).collect();
            let class = |(id, name): (i64, String)| (Class::Id(id, Some(name)), &file.address);
            found.extend(names.clone().into_iter().map(class));
            names
        });
        if categories.is_empty() {
            // Ids may count from 0 even if these files have no object of that class.
            unnamed.entry(0).or_insert(&file.address);
            for label in file.features.labels() {
                if let Label::Number(id) = label {
                    unnamed.entry(*id as i64).or_insert(&file.address);
                }
            }
        }
    }
    found.extend(unnamed.into_iter().map(|(id, file)| (Class::Id(id, None), file)));
    sets
}

/// The table of a layer without `classes`.
fn default_table(
    layer: &Layer,
    found: &[(Class, &Address)],
    mut stored: Table,
) -> Result<(Table, Numbering)> {
    let is_stored = |class: &Class| stored.get(&Label::of_text(&class.name()), class).is_some();
    let sort = |(class, _): &(Class, &Address)| std::mem::discriminant(class);
    if let Some(other) = found.iter().find(|it| sort(it) != sort(&found[0])) {
        let [a, b] =
            [&found[0], other].map(|(class, file)| format!("`{}` in {file}", class.name()));
        bail!(
            Data,
            "its classes mix codes and names, such as {a} and {b}; number them all in `classes`, \
             or leave some out with `where`"
        );
    }
    let numbering = match found.first() {
        Some((Class::Name(_), _)) => Numbering::Sorted,
        Some((Class::Id(..), _)) => Numbering::Ids,
        None if !stored.classes.is_empty() => Numbering::Sorted,
        _ if found.iter().any(|(class, _)| is_stored(class)) => Numbering::Sorted,
        _ => return Ok((Table::default(), Numbering::Codes)),
    };
    if numbering == Numbering::Ids && stored.classes.is_empty() {
        return Ok((table_of_ids(layer, found)?, numbering));
    }
    let new = Vec::from_iter(found.iter().filter(|(class, _)| !is_stored(class)));
    let plain =
        |name: &str| name.to_lowercase().replace(|c: char| c.is_whitespace() || c == '_', "");
    let mut seen: HashMap<String, String> =
        stored.classes.iter().map(|(name, _)| (plain(name), name.clone())).collect();
    let last = stored.classes.iter().map(|(_, number)| *number).max().unwrap_or(0).max(0);
    let mut numbers = (last + 1..=i32::MAX.into()).filter(|number| *number != layer.background);
    for (class, file) in new {
        let name = class.name();
        match (seen.insert(plain(&name), name.clone()), numbers.next()) {
            (Some(other), _) if other != name => bail!(
                Data,
                "{file}: `{other}` and `{name}` may be one class or two; number them in \
                 `classes`, alike to join them"
            ),
            (Some(_), _) => {}
            (None, Some(number)) => stored.add(name, number),
            (None, None) => bail!(Data, "{file}: no number is left for `{name}`; set `classes`"),
        }
    }
    Ok((stored, numbering))
}

/// Whether ground without a feature has a class, from which a feature's must differ.
fn has_background(layer: &Layer) -> bool {
    matches!(layer.kind, Some(Kind::Mask | Kind::Target))
        && layer.outside != Some(Outside::Unlabelled)
}

fn is_background(name: &str) -> bool {
    name.trim_matches('_').eq_ignore_ascii_case("background")
}

/// Ids stand for themselves, unless 0 is both one of them and the background. Then all are 1 more.
fn table_of_ids(layer: &Layer, found: &[(Class, &Address)]) -> Result<Table> {
    let ids = found.iter().filter_map(|(class, file)| match class {
        Class::Id(id, _) => Some((*id, class.name(), *file)),
        _ => None,
    });
    let is_taken = ids.clone().any(|(id, name, _)| id == 0 && !is_background(&name));
    let shift = i64::from(is_taken && layer.background == 0 && has_background(layer));
    let (mut by_id, mut by_name) = (HashMap::new(), HashMap::new());
    let mut table = Table::default();
    let mut seen = HashSet::new();
    for (id, name, file) in ids.filter(|(id, name, _)| seen.insert((*id, name.clone()))) {
        let own = format!("{id} is `{name}` in {file}");
        if let Some(other) =
            by_id.insert(id, own.clone()).or(by_name.insert(name.clone(), own.clone()))
        {
            bail!(Data, "the class {other}, but {own}; number the names in `classes`");
        }
        table.add(name, id + if id < 0 { 0 } else { shift });
    }
    Ok(table)
}

/// Some features have the background's number.
fn check_background(layer: &Layer, table: &Table, numbering: Numbering) -> Result<()> {
    let background = layer.background;
    let is_meant = match numbering {
        Numbering::Codes => {
            layer.kind != Some(Kind::Mask) || layer.outside.is_some() || layer.labelled.is_some()
        }
        // Only a split's table, which its maker wrote, gives a name that number.
        Numbering::Sorted | Numbering::Given => true,
        Numbering::Ids => {
            let mut names = table.classes.iter().filter(|(_, number)| *number == background);
            !has_background(layer) || names.all(|(name, _)| is_background(name))
        }
    };
    if !is_meant {
        bail!(
            Data,
            "features of class {background} would look like ground without a feature; give that \
             another number with `background`, or set `outside` to `unlabelled`{}",
            match numbering {
                Numbering::Codes => ", or to `background` if the two are the same",
                _ => "",
            }
        );
    }
    Ok(())
}
