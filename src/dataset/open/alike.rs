//! Refuses a layer whose files measure different things.

use crate::dataset::config::{Config, Layer, Overlap};
use crate::dataset::index::{Asset, Source};
use crate::error::{Result, bail};
use crate::format::Meaning;
use crate::parse::unit;

pub(super) fn check(config: &Config, layer: &Layer, assets: &[Asset]) -> Result<()> {
    let files = || assets.iter().filter(|asset| asset.main().step == 0);
    if layer.scale.is_empty() {
        units(files())?;
    }
    // These choices make each file a sample of its own.
    if config.manifest.is_none() && config.overlap != Some(Overlap::Separate) {
        series(files().filter(|asset| meaning_and_times(asset.main()).1))?;
    }
    Ok(())
}

fn meaning_and_times(source: &Source) -> (&Meaning, bool) {
    let header = &source.opened().values.raster.header;
    (&header.meaning, header.times.is_some())
}

fn units<'a>(assets: impl Iterator<Item = &'a Asset>) -> Result<()> {
    let mut known: Vec<Option<(String, &Asset)>> = Vec::new();
    for asset in assets {
        let own = asset.band_units();
        known.resize(known.len().max(own.len()), None);
        for (known, own) in known.iter_mut().zip(own).filter(|(_, own)| !own.is_empty()) {
            let (theirs, other) = known.get_or_insert_with(|| (own.clone(), asset));
            if own != *theirs && unit::plain(&own) != unit::plain(theirs) {
                bail!(
                    Data,
                    "{} is in `{theirs}` and {} in `{own}`; convert one, or set the layer's \
                     `scale` if the units mean the same",
                    other.address(),
                    asset.address()
                );
            }
        }
    }
    Ok(())
}

/// The files of a series hold one variable, at one level.
fn series<'a>(assets: impl Iterator<Item = &'a Asset>) -> Result<()> {
    let (mut variables, mut levels) = (Vec::new(), Vec::new());
    for asset in assets {
        variables.resize(variables.len().max(asset.sources.len()), None);
        levels.resize(variables.len(), None);
        for (place, source) in asset.sources.iter().enumerate() {
            let (Meaning { variable, level, .. }, _) = meaning_and_times(source);
            let address = source.address();
            if !variable.is_empty() {
                let (theirs, other) = *variables[place].get_or_insert((variable, address));
                // Some writers put the year into the name.
                let letters = |name: &str| name.to_lowercase().replace(char::is_numeric, "");
                if letters(theirs) != letters(variable) {
                    bail!(
                        Data,
                        "{other} holds `{theirs}` and {address} holds `{variable}`; make them two \
                         layers, or if they are one, add those names to their paths"
                    );
                }
            }
            if let Some(level) = *level {
                let (theirs, other) = *levels[place].get_or_insert((level, address));
                if (theirs - level).abs() > 1e-4 * level.abs() {
                    bail!(
                        Data,
                        "{other} is at the level {theirs} and {address} at {level}; make them two \
                         layers, or set `overlap` to `separate`"
                    );
                }
            }
        }
    }
    Ok(())
}
