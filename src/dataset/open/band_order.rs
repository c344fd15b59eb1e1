//! Lines up the bands of a layer's files by their names or colours.

use std::sync::{Arc, LazyLock};

use indexmap::IndexMap;
use regex::Regex;

use crate::error::{Result, bail, error, listing, suggestion};
use crate::format::{Meaning, StatedBand};
use crate::storage::Address;

/// Words that only count bands, as in `Band 1`.
const COUNTERS: [&str; 6] = ["", "band", "layer", "lyr", "channel", "ch"];

/// What tells each band from the others of its file, if anything does.
type Keys = Vec<Option<String>>;

/// For each of `files`, which have equally many bands, the order in which to read them if it is not
/// the file's own. They follow the commonest order.
pub(super) fn line_up<'a>(
    files: &[(&'a Address, Arc<Meaning>)],
) -> Result<Vec<(&'a Address, Vec<usize>)>> {
    let mut alike: IndexMap<_, (&Meaning, Vec<&Address>)> = IndexMap::new();
    for (address, meaning) in files {
        let key = (&meaning.band_names, &meaning.band_colours);
        alike.entry(key).or_insert((meaning, Vec::new())).1.push(address);
    }
    if alike.len() < 2 {
        return Ok(Vec::new());
    }
    let groups =
        Vec::from_iter(alike.into_values().map(|(meaning, files)| Group::new(meaning, files)));
    let rank = |group: &&Group| (says(&group.names), says(&group.colours), group.files.len());
    let Some(model) = groups.iter().rev().max_by_key(rank) else { return Ok(Vec::new()) };
    let (mut orders, mut moved, mut silent) = (Vec::new(), None, Vec::new());
    for group in groups.iter().filter(|group| !std::ptr::eq(*group, model)) {
        match group.order_like(model)? {
            None => silent.push(group),
            Some(order) if order.is_sorted() => {}
            Some(order) => {
                moved = Some(group);
                orders.extend(group.files.iter().map(|&file| (file, order.clone())));
            }
        }
    }
    // A file that says nothing is taken to be like the others only if those are all alike.
    let coloured = silent.iter().find(|group| says(&group.colours));
    for group in &silent {
        if let Some(moved) = moved {
            bail!(
                Data,
                "{} and {} have their bands in different orders, and {} does not name its own; \
                 name them, or give numbers in `bands`",
                model.files[0],
                moved.files[0],
                group.files[0]
            );
        }
        if let Some(coloured) = coloured
            && group.order_like(coloured)?.is_some_and(|order| !order.is_sorted())
        {
            return Err(group.unlike(coloured));
        }
    }
    Ok(orders)
}

/// Files that say the same of their bands.
struct Group<'a, 'm> {
    files: Vec<&'a Address>,
    meaning: &'m Meaning,
    /// The names as they are, and without what only labels the file.
    spelt: Keys,
    names: Keys,
    colours: Keys,
}

impl<'a, 'm> Group<'a, 'm> {
    fn new(meaning: &'m Meaning, files: Vec<&'a Address>) -> Self {
        let spelt = distinct(meaning.band_names.iter().map(|name| name.trim().to_lowercase()));
        let names = without_labels(&meaning.band_names);
        let colour = |name: &str| {
            let mut colours = ["red", "green", "blue"].into_iter();
            colours.find(|colour| *colour == name || colour[..1] == *name).unwrap_or("").to_owned()
        };
        // Writers call the first three bands red, green and blue unasked, so names come first.
        let colours = match says(&names) {
            true => distinct(names.iter().map(|name| colour(name.as_deref().unwrap_or_default()))),
            false => distinct(meaning.band_colours.iter().map(|name| colour(name))),
        };
        Self { files, meaning, spelt, names, colours }
    }

    /// Its bands in the order of `model`'s, or `None` if they say nothing that can be compared.
    fn order_like(&self, model: &Self) -> Result<Option<Vec<usize>>> {
        if says(&self.spelt)
            && says(&model.spelt)
            && let Some(order) = order(&self.spelt, &model.spelt)
        {
            return Ok(Some(order));
        }
        let views = [(&self.names, &model.names), (&self.colours, &model.colours)];
        let view = views.into_iter().find(|(own, other)| says(own) && says(other));
        view.map(|(own, other)| order(own, other).ok_or_else(|| self.unlike(model))).transpose()
    }

    fn unlike(&self, other: &Self) -> crate::Error {
        let bands = |group: &Self| {
            let Meaning { band_names, band_colours, .. } = group.meaning;
            listing(if says(&group.names) { band_names } else { band_colours }, 12)
        };
        error!(
            Data,
            "{} has the bands {}, but {} has {}; choose in `bands` names that all files have, or \
             numbers if the bands are the same",
            other.files[0],
            bands(other),
            self.files[0],
            bands(self)
        )
    }
}

fn says(keys: &Keys) -> bool {
    keys.iter().any(Option::is_some)
}

/// Where each of `model`'s bands is among `own`. A band without a key stays in its place.
fn order(own: &Keys, model: &Keys) -> Option<Vec<usize>> {
    let places: IndexMap<_, _> = own.iter().zip(0..).filter(|(key, _)| key.is_some()).collect();
    let place = |(at, key): (usize, &Option<String>)| match places.get(key) {
        Some(&place) => Some(place),
        None => (key.is_none() || own.get(at)?.is_none()).then_some(at),
    };
    let order: Vec<usize> = model.iter().enumerate().map(place).collect::<Option<_>>()?;
    let mut sorted = order.clone();
    sorted.sort_unstable();
    sorted.into_iter().eq(0..own.len()).then_some(order)
}

/// Names that are empty or that repeat tell no band from another.
fn distinct(names: impl Iterator<Item = String>) -> Keys {
    let names = Vec::from_iter(names);
    let mut counts: IndexMap<&str, usize> = IndexMap::new();
    names.iter().for_each(|name| *counts.entry(name).or_default() += 1);
    let key =
        |name: &String| (!name.is_empty() && counts[name.as_str()] == 1).then(|| name.clone());
    names.iter().map(key).collect()
}

/// The names without dates, wavelengths, and the words that all start or end with. So
/// `20200101_B04` and `SR_B4` are both `4`.
fn without_labels(names: &[String]) -> Keys {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"(^|\D)(19|20)\d\d+([-/.:T]\d+|_\d\d_\d\d)*|\d+\.\d+", r"\d+|\p{L}+"]
            .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
    });
    // A band without a name must not keep the others from sharing their labels.
    let is_named = |name: &&String| !name.trim().is_empty();
    let named = Vec::from_iter(names.iter().filter(is_named).cloned());
    if (2..names.len()).contains(&named.len()) {
        let mut keys = without_labels(&named).into_iter();
        return names.iter().map(|name| is_named(&name).then(|| keys.next()?).flatten()).collect();
    }
    let [label, word] = &*PATTERNS;
    let are_labelled = names.iter().all(|name| label.is_match(name));
    let words = |name: &String| {
        let name = if are_labelled { label.replace_all(name, "$1 ") } else { name.into() };
        let plain =
            |word: &str| word.parse::<u64>().map_or(word.to_lowercase(), |it| it.to_string());
        Vec::from_iter(word.find_iter(&name).map(|word| plain(word.as_str())))
    };
    let mut all = Vec::from_iter(names.iter().map(words));
    let mut counter = String::new();
    for is_start in [false, true] {
        let mut shared = 0;
        let at = |words: &Vec<String>, count: usize| match is_start {
            true => words.get(count).cloned(),
            false => words.iter().nth_back(count).cloned(),
        };
        while let Some(word) = all.first().and_then(|first| at(first, shared))
            && all.iter().all(|words| at(words, shared).as_ref() == Some(&word))
        {
            shared += 1;
            if is_start {
                counter = word;
            }
        }
        for words in &mut all {
            words.drain(if is_start { 0..shared } else { words.len() - shared..words.len() });
        }
    }
    let keys = distinct(all.iter().map(|words| words.join(" ")));
    let counts_from =
        |first: usize| keys.iter().zip(first..).all(|(key, at)| *key == Some(at.to_string()));
    // `B1` names a band of a sensor, but `tile7_1` and `Band 1` only count.
    let only_count = (counts_from(0) || counts_from(1))
        && (COUNTERS.contains(&counter.as_str()) || counter.parse::<u64>().is_ok());
    if only_count { Vec::new() } else { keys }
}

/// The bands, from 0, that `wanted` names or numbers among `count`.
pub(super) fn find(
    wanted: &[String],
    meaning: &Meaning,
    stated: &[StatedBand],
    count: usize,
) -> Result<Vec<usize>> {
    let stated = if stated.len() == count { stated } else { &[] };
    let mut lists: Vec<Vec<&str>> = vec![
        meaning.band_names.iter().map(String::as_str).collect(),
        stated.iter().map(|band| band.name.as_str()).collect(),
        stated.iter().map(|band| band.colour.as_str()).collect(),
    ];
    let has_names = wanted.iter().any(|band| band.parse::<i64>().is_err());
    if has_names && !says(&without_labels(&meaning.band_names)) {
        lists.push(meaning.band_colours.iter().map(String::as_str).collect());
    }
    let find = |band: &String| match band.parse::<i64>() {
        Ok(number) if (1..=count as i64).contains(&number) => Ok(number as usize - 1),
        Ok(_) => bail!(Data, "has no band {band}; its bands are numbered from 1 to {count}"),
        Err(_) => {
            let place =
                |names: &Vec<&str>| names.iter().position(|it| it.eq_ignore_ascii_case(band));
            lists.iter().find_map(place).ok_or_else(|| {
                let names = lists.iter().flatten().copied().filter(|name| !name.is_empty());
                let advice = suggestion(band, names);
                error!(Data, "has no band named `{band}`; give its number, or a name: {advice}")
            })
        }
    };
    wanted.iter().map(find).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The order in which the second of two files is read, if it is not its own.
    fn second_order(names: [[&str; 3]; 2]) -> Result<Option<Vec<usize>>> {
        let addresses = ["/a.tif", "/b.tif"].map(Address::local);
        let meanings = names.map(|names| {
            Arc::new(Meaning { band_names: names.map(String::from).into(), ..Meaning::default() })
        });
        let files = Vec::from_iter(addresses.iter().zip(meanings));
        Ok(line_up(&files)?.pop().map(|(_, order)| order))
    }

    #[test]
    fn a_band_without_a_name_keeps_its_place() {
        let cases = [
            ([["band 4 red", "band 3 red", ""], ["band 4 red", "band 3 red", "Band 3"]], None),
            ([["SR_B4", "SR_B3", "QA"], ["SR_B3", "SR_B4", ""]], Some(vec![1, 0, 2])),
            ([["2020_B4", "2020_B3", ""], ["2021_B4", "2021_B3", ""]], None),
            ([["2020_B4", "2020_B3", ""], ["2021_B3", "2021_B4", ""]], Some(vec![1, 0, 2])),
        ];
        for (names, order) in cases {
            assert_eq!(second_order(names).unwrap(), order, "{names:?}");
        }
        assert!(second_order([["red", "nir", ""], ["red", "swir", ""]]).is_err());
    }
}
