//! What a folder from `quadrat sample` says of its chips.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::chips::WINDOWS;
use crate::error::{Result, bail, listing};
use crate::parse::table::Table;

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

/// For each folder of chips, the dates of their numbers.
#[derive(Default)]
pub(super) struct Dates(HashMap<PathBuf, HashMap<u64, String>>);

impl Dates {
    pub(super) fn of(&mut self, chip: &Path) -> Result<Option<String>> {
        let index = chip.file_stem().and_then(|stem| stem.to_str()?.parse::<u64>().ok());
        let Some((index, folder)) = index.zip(chip.parent()) else { return Ok(None) };
        if !self.0.contains_key(folder) {
            self.0.insert(folder.into(), dates_near(folder)?);
        }
        Ok(self.0[folder].get(&index).cloned())
    }
}

fn dates_near(folder: &Path) -> Result<HashMap<u64, String>> {
    let found =
        folder.ancestors().take(2).map(|folder| folder.join(WINDOWS)).find(|path| path.is_file());
    let Some(table) = found.as_deref().map(Table::read).transpose()? else {
        return Ok(HashMap::new());
    };
    let index = table.require("index")?;
    let time = table.require("time")?;
    let mut dates = HashMap::new();
    for row in table.rows().filter(|row| !row.text(time).is_empty()) {
        dates.extend(row.number(index)?.map(|index| (index as u64, row.text(time).to_owned())));
    }
    Ok(dates)
}
