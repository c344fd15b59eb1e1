//! Splits by file, by group, and by a manifest's column.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::iter::zip;

use indexmap::{IndexMap, IndexSet};

use super::assign::{self, Unit};
use super::attributes;
use crate::dataset::{Dataset, FileLimit, Limit, Placement, subject};
use crate::error::{Result, bail, error, listing};
use crate::geometry::{Index, footprint};
use crate::parse::setting;
use crate::runtime::parallel_map;
use crate::split::file_ground::{self, FileGround};
use crate::split::fractions::MAX_PARTS;
use crate::split::record::{AssignedFile, Assignments, FileKey, Record};
use crate::split::{ground_area, lengths, names};

fn crop(dataset: &Dataset, placement: &Placement) -> Option<Index> {
    dataset.manifest().map(|_| placement.ground.relative_to(placement.window.start).start)
}

/// The path of a placement's file.
pub(crate) fn path(dataset: &Dataset, placement: usize) -> String {
    dataset.asset(&dataset.placements()[placement]).address().to_string()
}

/// The distinct files, or rows of a manifest, of some placements.
pub(crate) fn count<'a>(dataset: &Dataset, numbers: impl IntoIterator<Item = &'a usize>) -> usize {
    let assets = numbers.into_iter().map(|&number| dataset.asset(&dataset.placements()[number]));
    assets.map(|asset| (asset.address(), asset.row)).collect::<HashSet<_>>().len()
}

/// The key of each placement, with its path from the last folder that all files share.
pub(crate) fn keys(dataset: &Dataset) -> Vec<FileKey> {
    let paths = Vec::from_iter((0..dataset.placements().len()).map(|it| path(dataset, it)));
    let first = &paths[0];
    // Arrays of one container still need the container's name.
    let containers =
        [".zarr/", ".h5/", ".hdf5/", ".nc/", ".nc4/"].iter().filter_map(|end| first.find(end));
    let container = containers.min().unwrap_or(first.len());
    let mut starts = first[..container].rmatch_indices('/').map(|(slash, _)| slash + 1);
    let start = starts
        .find(|&start| paths.iter().all(|path| path.starts_with(&first[..start])))
        .unwrap_or(0);
    let key = |(path, placement): (&String, _)| FileKey {
        source: path[start..].into(),
        crop: crop(dataset, placement),
    };
    zip(&paths, dataset.placements()).map(key).collect()
}

/// For each placement, the number of the entry whose key matches the most of the end of its path.
pub(crate) fn entries_of_placements(
    dataset: &Dataset,
    entries: &[AssignedFile],
) -> Vec<Option<usize>> {
    let sources =
        Vec::from_iter(entries.iter().map(|entry| names::composed_path(&entry.key.source)));
    let keys = sources.iter().zip(entries).map(|(source, entry)| (source.as_str(), entry.key.crop));
    let numbers: HashMap<(&str, Option<Index>), usize> = keys.zip(0..).collect();
    let number = |placement| {
        let path = names::composed_path(&dataset.asset(placement).address().to_string());
        let mut starts = [0].into_iter().chain(path.match_indices('/').map(|(slash, _)| slash + 1));
        starts.find_map(|start| numbers.get(&(&path[start..], crop(dataset, placement))).copied())
    };
    dataset.placements().iter().map(number).collect()
}

pub(crate) fn parts_of_placements(
    dataset: &Dataset,
    entries: &[AssignedFile],
) -> Vec<Option<usize>> {
    let numbers = entries_of_placements(dataset, entries).into_iter();
    numbers.map(|number| Some(entries[number?].part)).collect()
}

/// For each entry, a placement that it names.
pub(crate) fn placements_of_entries<'a>(
    dataset: &'a Dataset,
    entries: &[AssignedFile],
) -> Vec<Option<&'a Placement>> {
    let mut placements = vec![None; entries.len()];
    for (placement, number) in zip(dataset.placements(), entries_of_placements(dataset, entries)) {
        number.into_iter().for_each(|number| placements[number] = Some(placement));
    }
    placements
}

/// Fails if files have the names of those that were assigned, but lie elsewhere.
pub(crate) fn check(dataset: &Dataset, entries: &[AssignedFile]) -> Result<()> {
    let mut moved = Vec::new();
    for (placement, number) in zip(dataset.placements(), entries_of_placements(dataset, entries)) {
        if let Some(ground) = number.and_then(|number| entries[number].ground.as_ref())
            && !ground.fits(dataset, placement)?
        {
            moved.push(dataset.asset(placement).address());
        }
    }
    if !moved.is_empty() {
        bail!(
            Data,
            "the split knows files of the same names on other ground than {}; use the files that \
             it was made for, or split again",
            listing(&moved, 3)
        );
    }
    Ok(())
}

pub(crate) fn limit(
    dataset: &Dataset,
    record: &Record,
    entries: &[AssignedFile],
    chosen: &[bool],
) -> Result<Limit> {
    let mut included = vec![false; dataset.primary().assets().len()];
    for (placement, part) in dataset.placements().iter().zip(parts_of_placements(dataset, entries))
    {
        included[placement.asset as usize] = part.is_some_and(|part| chosen[part]);
    }
    let placements = entries.iter().zip(placements_of_entries(dataset, entries));
    let sources = placements
        .clone()
        .filter_map(|(it, placement)| Some((it.key.source.as_str(), placement?)))
        .collect();
    let others = placements.filter(|(entry, _)| !chosen[entry.part]);
    let others = others.filter_map(|(it, placement)| {
        Some((it.key.source.as_str(), it.ground.as_ref()?, placement))
    });
    let absent = file_ground::absent(dataset, &sources, others);
    let buffer = [record.buffer * lengths::depth_per_length(dataset), record.buffer];
    FileLimit::new(included, record.rules.group.clone(), buffer, absent).map(Limit::Files)
}

fn entry(dataset: &Dataset, placement: &Placement, key: FileKey, part: usize) -> AssignedFile {
    AssignedFile { key, part, ground: Some(FileGround::of_placement(dataset, placement)) }
}

/// The group of each placement, as the rules define it.
fn groups(dataset: &Dataset, group: Option<&str>) -> Result<Vec<String>> {
    let placements = dataset.placements().iter().map(|placement| dataset.asset(placement));
    let is_word = |text: &str| text.chars().all(|c| c.is_alphanumeric() || c == '_');
    let is_column = |name: &str| dataset.manifest().is_some_and(|manifest| manifest.has(name));
    if let Some(name) = group.filter(|name| is_word(name) && !is_column(name))
        && let Some(groups) = attributes::groups(dataset, name)?
    {
        return Ok(groups);
    }
    match (group, dataset.manifest()) {
        (None, _) => Ok(keys(dataset).into_iter().map(|key| key.source).collect()),
        (Some(column), Some(manifest)) if manifest.has(column) || is_word(column) => {
            let cells = manifest.texts(column)?;
            let rows = placements.map(|asset| asset.row.unwrap_or(0) as usize);
            Ok(rows.map(|row| names::composed(&cells[row].to_lowercase())).collect())
        }
        (Some(pattern), _) => {
            let regex = setting::regex("group", &names::composed(pattern))?;
            let group = |address| {
                let found = regex
                    .captures(&names::composed(&subject(&regex, address)))
                    .and_then(|found| Some(found.get(1).or(found.get(0))?.as_str().to_owned()));
                found.ok_or_else(|| {
                    error!(
                        Data,
                        "{address}: the group pattern `{pattern}` does not match it; correct the \
                         pattern, or name an attribute of the files"
                    )
                })
            };
            placements.map(|asset| group(asset.address())).collect()
        }
    }
}

/// For each placement, earlier ones that overlap it by half of the smaller one or more. The first
/// of a set of repeats stands for the others.
fn duplicates(dataset: &Dataset) -> Result<Vec<Vec<usize>>> {
    parallel_map("comparing files", dataset.placements().len(), |number| {
        let first = dataset.repeats_of(number)[0] as usize;
        if first != number {
            return Ok(vec![first]);
        }
        let placement = &dataset.placements()[number];
        let mut duplicates = Vec::new();
        let scene = dataset.scene(placement);
        let near = dataset.repeats_near(&scene.grid, &placement.ground)?;
        for other in near.into_iter().map(|set| set[0] as usize).filter(|other| *other < number) {
            let theirs = &dataset.placements()[other];
            let their_scene = dataset.scene(theirs);
            let shared =
                footprint(&their_scene.grid, &theirs.ground, &scene.grid, &placement.ground)?
                    .volume() as f64;
            let smaller = (placement.ground.volume() as f64).min(
                theirs.ground.volume() as f64 * their_scene.pixel_volume() / scene.pixel_volume(),
            );
            duplicates.extend((shared >= smaller / 2.0).then_some(other));
        }
        Ok(duplicates)
    })
}

/// The unit of each placement. Placements of one group are one unit, and so are duplicates.
pub(crate) fn units_of_files(dataset: &Dataset, group: Option<&str>) -> Result<Vec<usize>> {
    let groups = groups(dataset, group)?;
    let duplicates = duplicates(dataset)?;
    let mut parents: Vec<usize> = (0..groups.len()).collect();
    fn root(parents: &mut [usize], mut placement: usize) -> usize {
        while parents[placement] != placement {
            parents[placement] = parents[parents[placement]];
            placement = parents[placement];
        }
        placement
    }
    let mut firsts = HashMap::new();
    for (placement, group) in groups.iter().enumerate() {
        for &other in
            duplicates[placement].iter().chain([&*firsts.entry(group).or_insert(placement)])
        {
            let (a, b) = (root(&mut parents, placement), root(&mut parents, other));
            parents[a.max(b)] = a.min(b);
        }
    }
    let mut units = IndexSet::new();
    Ok((0..groups.len()).map(|it| units.insert_full(root(&mut parents, it)).0).collect())
}

/// Assigns the files that have no part yet.
pub(crate) fn assign(dataset: &Dataset, record: &mut Record, attempt: u64) -> Result<()> {
    let Assignments::Files(known) = &record.assignments else { return Ok(()) };
    let keys = keys(dataset);
    let settled = parts_of_placements(dataset, known);
    let unit_of = units_of_files(dataset, record.rules.group.as_deref())?;
    let mut units = vec![Unit::default(); unit_of.iter().max().map_or(0, |last| last + 1)];
    for (number, area) in ground_area::of_placements(dataset, false)?.into_iter().enumerate() {
        let unit = &mut units[unit_of[number]];
        unit.area += area.unwrap_or(0.0);
        unit.part = unit.part.or(settled[number]);
    }
    assign::survey(dataset, record, &mut units, |placement, _| Ok(Some(unit_of[placement])))?;
    let noun = if record.rules.group.is_some() { "groups" } else { "files on separate ground" };
    let assigned = assign::assign(&units, record, attempt, noun)?;
    let new = keys.into_iter().enumerate().filter(|(placement, _)| {
        settled[*placement].is_none() && dataset.includes(&dataset.placements()[*placement])
    });
    let new: BTreeMap<FileKey, usize> = new.map(|(placement, key)| (key, placement)).collect();
    let new = new.into_iter().map(|(key, number)| {
        entry(dataset, &dataset.placements()[number], key, assigned[unit_of[number]])
    });
    record.assignments = Assignments::Files(known.iter().cloned().chain(new).collect());
    Ok(())
}

/// The column of the manifest that names parts: `part`, or one that other tools use for that.
#[cfg(feature = "cli")]
pub(crate) fn column_of_parts(dataset: &Dataset) -> Option<&'static str> {
    let manifest = dataset.manifest()?;
    let names_parts = |column: &&str| {
        manifest.texts(column).is_ok_and(|cells| cells.iter().any(|cell| names::is_usual(cell)))
    };
    let others = ["split", "subset", "set", "partition"].into_iter().filter(names_parts);
    manifest.has("part").then_some("part").into_iter().chain(others).next()
}

pub(crate) fn follow_manifest(dataset: &Dataset, record: Record, column: &str) -> Result<Record> {
    let Some(manifest) = &dataset.manifest() else {
        bail!(Config, "there is no manifest to take parts from; set `manifest`")
    };
    let mut parts = IndexMap::new();
    let mut numbers = Vec::new();
    for (name, row) in manifest.texts(column)?.iter().zip(0..) {
        let name = names::checked(&name.to_lowercase()).map_err(|it| it.at(manifest.place(row)))?;
        let entry = parts.entry(name);
        numbers.push(entry.index());
        entry.or_insert(row);
    }
    if parts.len() > MAX_PARTS {
        bail!(
            Config,
            "the column `{column}` names more than {MAX_PARTS} parts; check that it is the right \
             one"
        );
    }
    for (name, &row) in &parts {
        names::refuse_stray(name, parts.keys()).map_err(|error| error.at(manifest.place(row)))?;
    }
    let mut entries = BTreeMap::new();
    for (key, placement) in keys(dataset).into_iter().zip(dataset.placements()) {
        let row = dataset.asset(placement).row.unwrap_or(0);
        let part = numbers[row as usize];
        if entries.insert(key, (placement, part)).is_some_and(|(_, other)| other != part) {
            bail!(
                Data,
                "{}: an earlier row gives the same crop to another part; keep one",
                manifest.place(row)
            );
        }
    }
    let entries =
        entries.into_iter().map(|(key, (placement, part))| entry(dataset, placement, key, part));
    let parts = parts.into_keys().map(|name| (name, None)).collect();
    Ok(Record { parts, assignments: Assignments::Files(entries.collect()), ..record })
}
