//! Splits by file, by group, and by a manifest's column.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;

use super::deal::{self, Unit};
use super::file_ground::{self, FileGround};
use super::fractions::MAX_PARTS;
use super::record::{FileKey, FilePiece, Pieces, Record};
use super::{ground_area, lengths, names};
use crate::dataset::{Dataset, FileLimit, Limit, Site, subject};
use crate::error::{Result, bail, error, listing};
use crate::geometry::{Index, footprint};
use crate::runtime::parallel_map;
use crate::setting;

fn crop(dataset: &Dataset, site: &Site) -> Option<Index> {
    dataset.core.manifest.as_ref().map(|_| site.ground.relative_to(site.window.start).start)
}

/// The key of each site, with its path from the last folder that all files share.
pub(super) fn keys(dataset: &Dataset) -> Vec<FileKey> {
    let paths: Vec<String> =
        dataset.core.sites.iter().map(|site| dataset.asset(site).address().to_string()).collect();
    let first = &paths[0];
    // Arrays of one container still need the container's name.
    let container = [".zarr/", ".h5/", ".hdf5/"]
        .iter()
        .filter_map(|end| first.find(end))
        .min()
        .unwrap_or(first.len());
    let mut starts = first[..container].rmatch_indices('/').map(|(slash, _)| slash + 1);
    let start = starts
        .find(|&start| paths.iter().all(|path| path.starts_with(&first[..start])))
        .unwrap_or(0);
    paths
        .iter()
        .zip(&dataset.core.sites)
        .map(|(path, site)| FileKey { source: path[start..].into(), crop: crop(dataset, site) })
        .collect()
}

/// Of the ends of a site's path, the longest that `find` knows.
fn by_path<T>(dataset: &Dataset, site: &Site, find: impl Fn(&str) -> Option<T>) -> Option<T> {
    let path = names::composed_path(&dataset.asset(site).address().to_string());
    let mut starts = [0].into_iter().chain(path.match_indices('/').map(|(slash, _)| slash + 1));
    starts.find_map(|start| find(&path[start..]))
}

/// For each site, the number of the piece whose key matches the most of the end of its path.
pub(super) fn pieces_of_sites(dataset: &Dataset, pieces: &[FilePiece]) -> Vec<Option<usize>> {
    let sources =
        Vec::from_iter(pieces.iter().map(|piece| names::composed_path(&piece.key.source)));
    let keys = sources.iter().zip(pieces).map(|(source, piece)| (source.as_str(), piece.key.crop));
    let numbers: HashMap<(&str, Option<Index>), usize> = keys.zip(0..).collect();
    let number =
        |site| by_path(dataset, site, |end| numbers.get(&(end, crop(dataset, site))).copied());
    dataset.core.sites.iter().map(number).collect()
}

pub(super) fn parts_of_sites(dataset: &Dataset, pieces: &[FilePiece]) -> Vec<Option<usize>> {
    let numbers = pieces_of_sites(dataset, pieces).into_iter();
    numbers.map(|number| Some(pieces[number?].part)).collect()
}

/// For each piece, a site that it names.
pub(super) fn sites_of_pieces<'a>(
    dataset: &'a Dataset,
    pieces: &[FilePiece],
) -> Vec<Option<&'a Site>> {
    let mut sites = vec![None; pieces.len()];
    for (site, number) in dataset.core.sites.iter().zip(pieces_of_sites(dataset, pieces)) {
        number.into_iter().for_each(|number| sites[number] = Some(site));
    }
    sites
}

/// Fails if files have the names of those that were dealt, but lie elsewhere.
pub(super) fn check(dataset: &Dataset, pieces: &[FilePiece]) -> Result<()> {
    let mut moved = Vec::new();
    for (site, number) in dataset.core.sites.iter().zip(pieces_of_sites(dataset, pieces)) {
        if let Some(ground) = number.and_then(|number| pieces[number].ground.as_ref())
            && !ground.fits(dataset, site)?
        {
            moved.push(dataset.asset(site).address());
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

pub(super) fn limit(
    dataset: &Dataset,
    record: &Record,
    pieces: &[FilePiece],
    chosen: &[bool],
) -> Result<Limit> {
    let mut included = vec![false; dataset.primary().assets().len()];
    for (site, part) in dataset.core.sites.iter().zip(parts_of_sites(dataset, pieces)) {
        included[site.asset as usize] = part.is_some_and(|part| chosen[part]);
    }
    let sites = pieces.iter().zip(sites_of_pieces(dataset, pieces));
    let sources =
        sites.clone().filter_map(|(it, site)| Some((it.key.source.as_str(), site?))).collect();
    let others = sites.filter(|(piece, _)| !chosen[piece.part]);
    let others =
        others.filter_map(|(it, site)| Some((it.key.source.as_str(), it.ground.as_ref()?, site)));
    let absent = file_ground::absent(dataset, &sources, others);
    let buffer = [record.buffer * lengths::depth_per_length(dataset), record.buffer];
    FileLimit::new(included, record.rules.group.clone(), buffer, absent).map(Limit::Files)
}

fn piece(dataset: &Dataset, site: &Site, key: FileKey, part: usize) -> FilePiece {
    FilePiece { key, part, ground: Some(FileGround::of_site(dataset, site)) }
}

/// The group of each site, as the rules define it.
fn groups(dataset: &Dataset, group: Option<&str>) -> Result<Vec<String>> {
    let sites = dataset.core.sites.iter().map(|site| dataset.asset(site));
    match (group, &dataset.core.manifest) {
        (None, _) => Ok(keys(dataset).into_iter().map(|key| key.source).collect()),
        (Some(column), Some(manifest))
            if manifest.has(column) || column.chars().all(|c| c.is_alphanumeric() || c == '_') =>
        {
            let cells = manifest.texts(column)?;
            Ok(sites
                .map(|asset| {
                    names::composed(&cells[asset.row.unwrap_or(0) as usize].to_lowercase())
                })
                .collect())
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
                         pattern"
                    )
                })
            };
            sites.map(|asset| group(asset.address())).collect()
        }
    }
}

/// For each site, the earlier ones that show at least half of the ground of the smaller of the two.
fn twins(dataset: &Dataset) -> Result<Vec<Vec<usize>>> {
    parallel_map("comparing files", dataset.core.sites.len(), |number| {
        let (site, mut twins) = (&dataset.core.sites[number], Vec::new());
        let scene = dataset.scene(site);
        for (other, theirs) in dataset
            .sites_near(&scene.grid, &site.ground)?
            .into_iter()
            .filter(|(other, _)| *other < number)
        {
            let their_scene = dataset.scene(theirs);
            let shared = footprint(&their_scene.grid, &theirs.ground, &scene.grid, &site.ground)?
                .volume() as f64;
            let smaller = (site.ground.volume() as f64).min(
                theirs.ground.volume() as f64 * their_scene.pixel_volume() / scene.pixel_volume(),
            );
            twins.extend((shared >= smaller / 2.0).then_some(other));
        }
        Ok(twins)
    })
}

/// The unit of each site. Sites of one group are one unit, and so are twins.
pub(crate) fn units_of_files(dataset: &Dataset, group: Option<&str>) -> Result<Vec<usize>> {
    let (groups, twins) = (groups(dataset, group)?, twins(dataset)?);
    let mut leaders: Vec<usize> = (0..groups.len()).collect();
    fn lead(leaders: &mut [usize], mut site: usize) -> usize {
        while leaders[site] != site {
            leaders[site] = leaders[leaders[site]];
            site = leaders[site];
        }
        site
    }
    let mut firsts = HashMap::new();
    for (site, group) in groups.iter().enumerate() {
        for &other in twins[site].iter().chain([&*firsts.entry(group).or_insert(site)]) {
            let (a, b) = (lead(&mut leaders, site), lead(&mut leaders, other));
            leaders[a.max(b)] = a.min(b);
        }
    }
    let mut numbers = HashMap::new();
    let number = |site| {
        let next = numbers.len();
        *numbers.entry(lead(&mut leaders, site)).or_insert(next)
    };
    Ok((0..groups.len()).map(number).collect())
}

/// Deals the files that have no part yet.
pub(super) fn deal(dataset: &Dataset, record: &mut Record, attempt: u64) -> Result<()> {
    let Pieces::Files(known) = &record.pieces else { return Ok(()) };
    let (keys, settled) = (keys(dataset), parts_of_sites(dataset, known));
    let unit_of = units_of_files(dataset, record.rules.group.as_deref())?;
    let mut units = vec![Unit::default(); unit_of.iter().max().map_or(0, |last| last + 1)];
    for (number, area) in ground_area::of_sites(dataset, false)?.into_iter().enumerate() {
        let unit = &mut units[unit_of[number]];
        unit.area += area.unwrap_or(0.0);
        unit.part = unit.part.or(settled[number]);
    }
    deal::survey(dataset, record, &mut units, |site, _| Ok(Some(unit_of[site])))?;
    let dealt = deal::deal(
        &units,
        record,
        attempt,
        if record.rules.group.is_some() { "groups" } else { "files on separate ground" },
    )?;
    let new = keys.into_iter().enumerate().filter(|(site, _)| {
        settled[*site].is_none() && dataset.includes(&dataset.core.sites[*site])
    });
    let new: BTreeMap<FileKey, usize> = new.map(|(site, key)| (key, site)).collect();
    let new = new.into_iter().map(|(key, number)| {
        piece(dataset, &dataset.core.sites[number], key, dealt[unit_of[number]])
    });
    record.pieces = Pieces::Files(known.iter().cloned().chain(new).collect());
    Ok(())
}

/// The column of the manifest that names parts: `part`, or one that other tools use for that.
#[cfg(feature = "cli")]
pub(crate) fn column_of_parts(dataset: &Dataset) -> Option<&'static str> {
    let manifest = dataset.core.manifest.as_ref()?;
    let names_parts = |column: &&str| {
        manifest.texts(column).is_ok_and(|cells| cells.iter().any(|cell| names::is_usual(cell)))
    };
    let others = ["split", "subset", "set", "partition"].into_iter().filter(names_parts);
    manifest.has("part").then_some("part").into_iter().chain(others).next()
}

pub(super) fn follow_manifest(dataset: &Dataset, record: Record, column: &str) -> Result<Record> {
    let Some(manifest) = &dataset.core.manifest else {
        bail!(Config, "there is no manifest to take parts from; set `manifest`")
    };
    let (mut parts, mut numbers) = (IndexMap::new(), Vec::new());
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
    let mut pieces = BTreeMap::new();
    for (key, site) in keys(dataset).into_iter().zip(&dataset.core.sites) {
        let row = dataset.asset(site).row.unwrap_or(0);
        let part = numbers[row as usize];
        if pieces.insert(key, (site, part)).is_some_and(|(_, other)| other != part) {
            bail!(
                Data,
                "{}: an earlier row gives the same crop to another part; keep one",
                manifest.place(row)
            );
        }
    }
    let pieces = pieces.into_iter().map(|(key, (site, part))| piece(dataset, site, key, part));
    let parts = parts.into_keys().map(|name| (name, None)).collect();
    Ok(Record { parts, pieces: Pieces::Files(pieces.collect()), ..record })
}
