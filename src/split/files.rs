//! Splits by file, by group, and by a manifest's column.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexMap;

use super::deal::{self, Unit};
use super::fractions::{MAX_PARTS, check_name};
use super::record::{FileKey, Pieces, Record};
use crate::dataset::{Dataset, Site, footprint, subject};
use crate::error::{Result, bail, error};
use crate::geometry::Index;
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

/// The part of each site: that of the key which matches the most of the end of its path.
pub(super) fn parts_of_sites(dataset: &Dataset, keys: &[(FileKey, usize)]) -> Vec<Option<usize>> {
    let parts: HashMap<(&str, Option<Index>), usize> =
        keys.iter().map(|(key, part)| ((key.source.as_str(), key.crop), *part)).collect();
    let part = |site: &Site| {
        let path = dataset.asset(site).address().to_string();
        let mut starts = [0].into_iter().chain(path.match_indices('/').map(|(slash, _)| slash + 1));
        starts.find_map(|start| parts.get(&(&path[start..], crop(dataset, site))).copied())
    };
    dataset.core.sites.iter().map(part).collect()
}

pub(super) fn parts_of_assets(dataset: &Dataset, keys: &[(FileKey, usize)]) -> Vec<Option<usize>> {
    let mut parts = vec![None; dataset.primary().assets().len()];
    dataset
        .core
        .sites
        .iter()
        .zip(parts_of_sites(dataset, keys))
        .for_each(|(site, part)| parts[site.asset as usize] = part);
    parts
}

/// The group of each site, as the rules define it.
fn groups(dataset: &Dataset, record: &Record, keys: &[FileKey]) -> Result<Vec<String>> {
    let sites = dataset.core.sites.iter().map(|site| dataset.asset(site));
    match (&record.rules.group, &dataset.core.manifest) {
        (None, _) => Ok(keys.iter().map(|key| key.source.clone()).collect()),
        (Some(column), Some(manifest))
            if manifest.has(column) || column.chars().all(|c| c.is_alphanumeric() || c == '_') =>
        {
            let cells = manifest.texts(column)?;
            Ok(sites.map(|asset| cells[asset.row.unwrap_or(0) as usize].to_lowercase()).collect())
        }
        (Some(pattern), _) => {
            let regex = setting::regex("group", pattern)?;
            let group = |address| {
                let found = regex
                    .captures(&subject(&regex, address))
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
fn units_of_sites(groups: &[String], twins: &[Vec<usize>]) -> Vec<usize> {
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
    (0..groups.len()).map(number).collect()
}

/// Deals the files that have no part yet.
pub(super) fn deal(dataset: &Dataset, record: &mut Record, attempt: u64) -> Result<()> {
    let Pieces::Files(known) = &record.pieces else { return Ok(()) };
    let (keys, settled) = (keys(dataset), parts_of_sites(dataset, known));
    let unit_of = units_of_sites(&groups(dataset, record, &keys)?, &twins(dataset)?);
    let mut units = vec![Unit::default(); unit_of.iter().max().map_or(0, |last| last + 1)];
    for (number, (site, pixels)) in
        dataset.core.sites.iter().zip(dataset.distinct_pixels()?).enumerate()
    {
        let unit = &mut units[unit_of[number]];
        unit.area += pixels as f64 * dataset.scene(site).pixel_volume();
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
    let new: BTreeMap<FileKey, usize> =
        new.map(|(site, key)| (key, dealt[unit_of[site]])).collect();
    record.pieces = Pieces::Files(known.iter().cloned().chain(new).collect());
    Ok(())
}

pub(super) fn follow_manifest(dataset: &Dataset, record: Record, column: &str) -> Result<Record> {
    let Some(manifest) = &dataset.core.manifest else {
        bail!(Config, "there is no manifest to take parts from; set `manifest`")
    };
    let names: Vec<String> =
        manifest.texts(column)?.iter().map(|name| name.to_lowercase()).collect();
    let mut parts = IndexMap::new();
    for (name, row) in names.iter().zip(0..) {
        check_name(name).map_err(|error| error.at(manifest.place(row)))?;
        parts.insert(name.clone(), None);
    }
    if parts.len() > MAX_PARTS {
        bail!(
            Config,
            "the column `{column}` names more than {MAX_PARTS} parts; check that it is the right \
             one"
        );
    }
    let mut pieces = BTreeMap::new();
    for (key, site) in keys(dataset).into_iter().zip(&dataset.core.sites) {
        let row = dataset.asset(site).row.unwrap_or(0);
        let part = parts.get_index_of(&names[row as usize]).unwrap_or(0);
        if pieces.insert(key, part).is_some_and(|other| other != part) {
            bail!(
                Data,
                "{}: an earlier row gives the same crop to another part; keep one",
                manifest.place(row)
            );
        }
    }
    Ok(Record { parts, pieces: Pieces::Files(pieces.into_iter().collect()), ..record })
}
