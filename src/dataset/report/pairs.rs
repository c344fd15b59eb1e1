//! Which files of the other layers go with an image.

use indexmap::IndexMap;
use serde::Serialize;

use crate::dataset::index::{Asset, Dataset, Placement};
use crate::error::Result;

/// The images that are shown: the first, the last, and one between.
const EXAMPLES: usize = 3;

/// An image, and the files that its samples are read with.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Pair {
    /// The file of the first image layer, with its date if it has one.
    pub image: String,
    /// The same for each other layer, from the top of its mosaic down.
    pub partners: IndexMap<String, Vec<String>>,
}

fn name(asset: &Asset) -> String {
    let date = asset.time.map_or(String::new(), |time| format!(" ({time})"));
    format!("{}{date}", asset.address())
}

pub(super) fn examples(dataset: &Dataset) -> Result<Vec<Pair>> {
    let all = Vec::from_iter(dataset.placements().iter().filter(|it| dataset.includes(it)));
    let count = if dataset.layers().len() > 1 { all.len().min(EXAMPLES) } else { 0 };
    let spread = (0..count).map(|number| number * (all.len() - 1) / (count - 1).max(1));
    spread.map(|number| pair(dataset, all[number])).collect()
}

fn pair(dataset: &Dataset, placement: &Placement) -> Result<Pair> {
    let (view, image) = (dataset.view(placement), dataset.asset(placement));
    let mut partners = IndexMap::new();
    for (number, layer) in dataset.layers().iter().enumerate() {
        let mut files = Vec::new();
        if layer.labels().is_some() {
            let found = view.label_files(number, &placement.ground)?;
            files.extend(found.iter().map(|file| file.address.to_string()));
        } else if number != dataset.primary_number() {
            let mut assets = view.assets(number, &placement.ground)?;
            if !layer.is_stack() && assets.iter().any(|asset| asset.belongs_to(image)) {
                assets.retain(|asset| asset.namesake.is_none() || asset.belongs_to(image));
            }
            for asset in assets {
                let meets = !view.footprint(asset, &placement.ground)?.is_empty();
                files.extend(meets.then(|| name(asset)));
            }
        }
        partners.extend((!files.is_empty()).then(|| (layer.name.clone(), files)));
    }
    Ok(Pair { image: name(image), partners })
}
