//! Pairs files with images by their names.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use indexmap::IndexMap;

use crate::parse::period::Period;
use crate::storage::Address;

/// Folders that stand for parts of a split, each with its other spellings.
const PARTS: [&[&str]; 3] =
    [&["train", "training"], &["val", "valid", "validation"], &["test", "testing"]];

/// A file that looks for its image.
#[derive(Clone, Copy)]
pub(super) struct Seeker<'a> {
    /// Its own, or that of the image as a table of labels spells it.
    pub address: &'a Address,
    /// Whether it is the image's, so that no other name will do.
    pub is_exact: bool,
    pub time: Option<Period>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Match {
    None,
    Image(u32),
    /// An image has the name, but its folders say that it is another.
    Elsewhere,
    /// The name suits both of these images.
    TwoImages([u32; 2]),
    /// This other file has as good a claim to the image.
    Rival {
        file: u32,
        image: u32,
    },
}

impl Match {
    pub(super) fn image(self) -> Option<u32> {
        if let Self::Image(image) = self { Some(image) } else { None }
    }
}

/// A path in lower case, without its extension.
struct Name {
    /// The first of the files that has it.
    number: u32,
    folders: Vec<String>,
    stem: String,
    extension: String,
}

impl Name {
    fn new(address: &Address, number: u32) -> Self {
        let path = address.to_string().to_lowercase();
        let mut folders = Vec::from_iter(path.split(['/', '\\']).map(String::from));
        let name = folders.pop().unwrap_or_default();
        let name = name.strip_suffix(".gz").unwrap_or(&name);
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        Self { number, stem: stem.into(), extension: extension.into(), folders }
    }

    /// The names of distinct files, and which of them each address has.
    fn of_all<'a>(addresses: impl Iterator<Item = &'a Address>) -> (Vec<Self>, Vec<usize>) {
        let (firsts, places) = distinct(addresses);
        (firsts.into_iter().map(|(address, number)| Self::new(address, number)).collect(), places)
    }

    fn folder_words(&self) -> impl Iterator<Item = &str> {
        self.folders.iter().flat_map(|folder| words(folder))
    }

    /// The part of a split that one of its last two folders stands for.
    fn part(&self) -> Option<usize> {
        let part = |folder: &String| PARTS.iter().position(|part| part.contains(&folder.as_str()));
        self.folders.iter().rev().take(2).find_map(part)
    }
}

/// The runs of letters, and those of digits.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| !c.is_alphanumeric());
        let is_number = rest.chars().next()?.is_numeric();
        let end = rest.find(|c: char| !c.is_alphanumeric() || c.is_numeric() != is_number);
        let word;
        (word, rest) = rest.split_at(end.unwrap_or(rest.len()));
        Some(word)
    })
}

/// For each of `files`, the image that has its name, give or take what all names of a layer share:
/// `img_07.png` pairs with `07_mask.png`. Folders decide among equal names. Files that have one
/// address, as the steps of an array do, count as the first of them.
pub(super) fn by_name(files: &[Seeker], images: &[&Address]) -> Vec<Match> {
    let (mut own, places) = Name::of_all(files.iter().map(|file| file.address));
    let (mut theirs, _) = Name::of_all(images.iter().copied());
    drop_common_folders(&mut own, &mut theirs);
    let mut pairs = Pairs {
        seekers: files,
        telling: [&own, &theirs].map(|names| telling_folders(names)),
        matches: vec![Match::None; own.len()],
        is_taken: vec![false; theirs.len()],
        files: &own,
        images: &theirs,
    };
    let is_exact = |name: &Name| files[name.number as usize].is_exact;
    let whole = |name: &Name| (name.stem.clone(), name.extension.clone());
    if own.iter().any(is_exact) {
        pairs.by(own.iter().map(|it| is_exact(it).then(|| whole(it))), theirs.iter().map(whole));
    }
    pairs.by(own.iter().map(|name| Some(&name.stem)), theirs.iter().map(|name| &name.stem));
    if pairs.matches.iter().any(|found| found.image().is_none()) {
        let keys = own.iter().zip(distinct_words(&own));
        let keys = keys.map(|(name, key)| (!is_exact(name) && !key.is_empty()).then_some(key));
        pairs.by(keys, distinct_words(&theirs).into_iter());
    }
    places.into_iter().map(|place| pairs.matches[place]).collect()
}

/// The same, where a file has just one image.
pub(super) fn images_of(files: &[Seeker], images: &[&Address]) -> Vec<Option<u32>> {
    by_name(files, images).into_iter().map(Match::image).collect()
}

/// For each image, the first that has its address.
pub(super) fn firsts(images: &[&Address]) -> Vec<Option<u32>> {
    let (firsts, places) = distinct(images.iter().copied());
    places.into_iter().map(|place| Some(firsts[place])).collect()
}

/// Where each address first comes, and which of them each is.
fn distinct<'a>(
    addresses: impl Iterator<Item = &'a Address>,
) -> (IndexMap<&'a Address, u32>, Vec<usize>) {
    let mut firsts = IndexMap::new();
    let place = |(address, number)| {
        let entry = firsts.entry(address);
        let place = entry.index();
        entry.or_insert(number);
        place
    };
    let places = addresses.zip(0..).map(place).collect();
    (firsts, places)
}

fn drop_common_folders(files: &mut [Name], images: &mut [Name]) {
    let Some(first) = images.first().map(|name| name.folders.clone()) else { return };
    let shared = |name: &Name| name.folders.iter().zip(&first).take_while(|(a, b)| a == b).count();
    let count = files.iter().chain(&*images).map(shared).min().unwrap_or(0);
    files.iter_mut().chain(images).for_each(|name| drop(name.folders.drain(..count)));
}

/// The folders that some of the names are in, but not all.
fn telling_folders(names: &[Name]) -> HashSet<&str> {
    let mut folders = HashSet::from_iter(names.iter().flat_map(|it| &it.folders).map(|it| &**it));
    let first = names.first().map_or(&[][..], |name| &name.folders);
    for folder in first.iter().filter(|it| names.iter().all(|name| name.folders.contains(it))) {
        folders.remove(folder.as_str());
    }
    folders
}

struct Pairs<'a> {
    seekers: &'a [Seeker<'a>],
    files: &'a [Name],
    images: &'a [Name],
    /// The telling folders of the files, and of the images.
    telling: [HashSet<&'a str>; 2],
    matches: Vec<Match>,
    is_taken: Vec<bool>,
}

/// The files and the images that have one key.
type Group = [Vec<usize>; 2];

impl Pairs<'_> {
    /// Pairs the files and images that are still free and have the same key.
    fn by<K: Hash + Eq>(
        &mut self,
        own: impl Iterator<Item = Option<K>>,
        theirs: impl Iterator<Item = K>,
    ) {
        let mut groups = HashMap::<K, Group>::new();
        for (image, key) in theirs.enumerate().filter(|(image, _)| !self.is_taken[*image]) {
            groups.entry(key).or_default()[1].push(image);
        }
        for (file, key) in own.enumerate().filter(|(file, _)| self.matches[*file].image().is_none())
        {
            key.and_then(|key| groups.get_mut(&key)).into_iter().for_each(|it| it[0].push(file));
        }
        for group in groups.into_values().filter(|group| !group[0].is_empty()) {
            match group.iter().all(|side| side.len() == 1) {
                true => self.settle(&group),
                false => self.by_folders(&group).iter().for_each(|group| self.settle(group)),
            }
        }
    }

    /// Divides a group by the words of its folders that both files and images use.
    fn by_folders(&self, group: &Group) -> Vec<Group> {
        let sides = [self.files, self.images];
        let used = [0, 1].map(|side| {
            HashSet::<&str>::from_iter(
                group[side].iter().flat_map(|&it| sides[side][it].folder_words()),
            )
        });
        let mut groups = HashMap::<Vec<&str>, Group>::new();
        for (side, &member) in
            [0, 1].into_iter().flat_map(|it| group[it].iter().map(move |member| (it, member)))
        {
            let words = sides[side][member].folder_words();
            let mut key = Vec::from_iter(words.filter(|word| used[1 - side].contains(word)));
            key.sort_unstable();
            key.dedup();
            groups.entry(key).or_default()[side].push(member);
        }
        groups.into_values().collect()
    }

    fn settle(&mut self, [files, images]: &Group) {
        let number = |image: usize| self.images[image].number;
        let image = match images[..] {
            [] => return,
            [image] => image,
            [a, b, ..] => {
                return files
                    .iter()
                    .for_each(|&it| self.matches[it] = Match::TwoImages([a, b].map(number)));
            }
        };
        let (apart, mut files): (Vec<_>, Vec<_>) =
            files.iter().partition(|&&file| self.are_apart(&self.files[file], &self.images[image]));
        apart.into_iter().for_each(|file: usize| self.matches[file] = Match::Elsewhere);
        // An image may have a file for each date.
        let time = |file: usize| self.seekers[self.files[file].number as usize].time;
        files.sort_by_key(|&file| time(file));
        let are_rivals = |it: &&[usize]| time(it[0]).is_none() || time(it[0]) == time(it[1]);
        let rivals = files.windows(2).find(are_rivals);
        for &file in &files {
            let rival = rivals.map(|pair| pair[usize::from(pair[0] == file)]);
            self.is_taken[image] = rival.is_none();
            self.matches[file] = match rival {
                Some(rival) => {
                    Match::Rival { file: self.files[rival].number, image: number(image) }
                }
                None => Match::Image(number(image)),
            };
        }
    }

    /// Whether their folders say that they do not belong together, as `train/1` and `val/1`.
    fn are_apart(&self, file: &Name, image: &Name) -> bool {
        let lacks = |name: &Name, other: &Name, telling: &HashSet<&str>| {
            other.folders.iter().any(|it| telling.contains(&**it) && !name.folders.contains(it))
        };
        lacks(file, image, &self.telling[0])
            || lacks(image, file, &self.telling[1])
            || file.part().zip(image.part()).is_some_and(|(a, b)| a != b)
    }
}

/// Each path's words and numbers, less those that are the same in all.
fn distinct_words(names: &[Name]) -> Vec<String> {
    let paths = names.iter().map(|name| name.folder_words().chain(words(&name.stem)).collect());
    let paths: Vec<Vec<&str>> = paths.collect();
    let first = paths.first().map_or(&[][..], Vec::as_slice);
    let mut common =
        Vec::from_iter(first.iter().filter(|word| !word.starts_with(char::is_numeric)));
    common.retain(|word| paths.iter().all(|path| path.contains(word)));
    let prefix = (0..first.len())
        .take_while(|&at| paths.iter().all(|path| path.get(at) == Some(&first[at])))
        .count();
    let suffix = (1..=first.len() - prefix)
        .take_while(|&back| {
            paths.iter().all(|path| {
                path.len() >= prefix + back && path[path.len() - back] == first[first.len() - back]
            })
        })
        .count();
    let own_words = |path: &Vec<&str>| {
        let own = path[prefix..path.len() - suffix].iter().filter(|word| !common.contains(word));
        own.copied().collect::<Vec<_>>().join(" ")
    };
    paths.iter().map(own_words).collect()
}

#[cfg(test)]
mod tests {
    use super::Match::{Elsewhere, Image, None, Rival, TwoImages};
    use super::*;

    fn pair(files: &str, images: &str, is_exact: bool) -> Vec<Match> {
        let [files, images] =
            [files, images].map(|paths| Vec::from_iter(paths.split(' ').map(Address::local)));
        let seeker = |address| Seeker { address, is_exact, time: Option::None };
        by_name(&Vec::from_iter(files.iter().map(seeker)), &Vec::from_iter(&images))
    }

    #[test]
    fn names_pair_across_prefixes_suffixes_folders_and_containers() {
        let rivals = [1, 0].map(|file| Rival { file, image: 0 });
        for (files, images, expected) in [
            ("m/B.png", "i/a.tif i/b.tif", &[Image(1)][..]),
            ("m/11_mask.png m/1_mask.png", "i/img1.jpg i/img11.jpg", &[Image(1), Image(0)]),
            ("b.h5/recon a.h5/recon", "a.h5/raw b.h5/raw", &[Image(1), Image(0)]),
            ("b_seg.h5/data a_seg.h5/data", "a.h5/data b.h5/data", &[Image(1), Image(0)]),
            (
                "l/c_2.nii.gz l/c_1.nii",
                "i/c_1_0000.nii.gz i/c_2_0000.nii.gz",
                &[Image(1), Image(0)],
            ),
            ("m/3.png m/4.png", "i/1.png i/2.png", &[None, None]),
            ("m/train/1.png m/val/1.png", "i/train/1.png", &[Image(0), None]),
            ("m/val/1.png", "i/train/1.png i/val/1.png", &[Image(1)]),
            ("m/val/1.png", "i/train/1.png", &[Elsewhere]),
            ("val_m/1.png train_m/1.png", "train_i/1.png val_i/1.png", &[Image(1), Image(0)]),
            ("m/2/1/5.png m/1/2/5.png", "i/1/2/5.png i/2/1/5.png", &[Image(1), Image(0)]),
            ("v2/a.png v2/b.png", "batch1/a.png batch2/b.png", &[Image(0), Image(1)]),
            ("m/old/1.png m/new/1.png", "i/1.png", &rivals),
            ("m/1.png", "i/a/1.png i/b/1.png", &[TwoImages([0, 1])]),
        ] {
            assert_eq!(pair(files, images, false), expected, "{files}");
        }
    }

    #[test]
    fn a_table_names_its_images_exactly() {
        for (files, images, expected) in [
            ("a/2.png b/1.png", "/data/a/1.png /data/a/2.png", &[Image(1), Elsewhere][..]),
            ("b_1.png b_2.png", "a_1.png a_2.png", &[None, None]),
            ("1.jpg 2.tif", "i/1.png i/1.jpg i/2.png", &[Image(1), Image(2)]),
            (r"C:\work\b\1.png", "/data/a/1.png /data/b/1.png", &[Image(1)]),
        ] {
            assert_eq!(pair(files, images, true), expected, "{files}");
        }
    }
}
