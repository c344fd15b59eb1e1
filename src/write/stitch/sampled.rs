//! What a folder from `quadrat sample` says of its chips.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::chips::WINDOWS;
use crate::error::{Result, bail, listing};
use crate::format::RASTER_EXTENSIONS;
use crate::parse::table::Table;
use crate::parse::text::counted;
use crate::storage::Address;

/// The chips of different layers cover the same ground, and would be blended with each other.
pub(super) fn refuse_several_layers(folder: &Path) -> Result<()> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let folders = entries.map(|entry| entry.path()).filter(|path| path.is_dir());
    let mut layers = Vec::from_iter(folders.map(|path| path.display().to_string()));
    if layers.len() > 1 && folder.join(WINDOWS).is_file() {
        layers.sort();
        bail!(
            Config,
            "{}: holds the chips of several layers; give one of {}",
            folder.display(),
            listing(&layers, 20)
        );
    }
    Ok(())
}

/// The date of each of `chips`, if the table beside it gives one. It fails if a chip that such a
/// table lists is in none of their folders, as the map would have a hole.
pub(super) fn dates(chips: &[Option<&Path>]) -> Result<Vec<Option<String>>> {
    let mut table_of = HashMap::new();
    let mut folders_of = BTreeMap::<PathBuf, Vec<&Path>>::new();
    let numbered = chips.iter().flatten().filter(|chip| number(chip).is_some());
    for folder in numbered.filter_map(|chip| chip.parent()) {
        table_of.entry(folder).or_insert_with(|| {
            let near = folder.ancestors().take(2).map(|folder| folder.join(WINDOWS));
            let table = near.into_iter().find(|path| path.is_file())?;
            folders_of.entry(table.clone()).or_default().push(folder);
            Some(table)
        });
    }
    let mut listed = HashMap::new();
    for (table, folders) in &folders_of {
        let dates = read(table)?;
        let files = folders.iter().flat_map(|folder| Path::new(".").join(folder).read_dir());
        let files = files.flatten().flatten().map(|entry| entry.path());
        let rasters = files.filter(|file| Address::local(file).has_extension(RASTER_EXTENSIONS));
        let present = HashSet::<u64>::from_iter(rasters.filter_map(|file| number(&file)));
        let missing = dates.keys().filter(|index| !present.contains(index));
        let missing = Vec::from_iter(missing.map(|index| format!("{index:06}")));
        // If none is listed, their numbers mean something else, such as dates.
        if (1..dates.len()).contains(&missing.len()) {
            bail!(
                Data,
                "{}: lacks {} that {} lists ({}), so the map would have holes; make them, or \
                 delete their rows",
                folders[0].display(),
                counted(missing.len(), "chip"),
                table.display(),
                listing(&missing, 5)
            );
        }
        listed.insert(table, dates);
    }
    let date = |chip: &Path| {
        let table = table_of.get(chip.parent()?)?.as_ref()?;
        listed[table].get(&number(chip)?).filter(|date| !date.is_empty()).cloned()
    };
    Ok(chips.iter().map(|chip| chip.and_then(date)).collect())
}

/// That of `7.tif`, `000007_pred.tif` or `unet2_000007.tif`.
fn number(chip: &Path) -> Option<u64> {
    let stem = chip.file_stem()?.to_str()?;
    let runs = stem.split(|letter: char| !letter.is_ascii_digit());
    runs.filter(|run| run.len() >= 6 || *run == stem).min_by_key(|run| run.len())?.parse().ok()
}

/// The date of each number, or empty text.
fn read(path: &Path) -> Result<BTreeMap<u64, String>> {
    let table = Table::read(path)?;
    let index = table.require("index")?;
    let time = table.require("time")?;
    let mut dates = BTreeMap::new();
    for row in table.rows() {
        dates.extend(row.number(index)?.map(|index| (index as u64, row.text(time).to_owned())));
    }
    Ok(dates)
}
