//! Tells layers of objects from maps, and finds their files.

use std::path::Path;
use std::sync::Arc;

use crate::dataset::Dataset;
use crate::error::{Result, bail};
use crate::evaluate::Evaluate;
use crate::format::RASTER_EXTENSIONS;
use crate::storage::{self, Address};
use crate::vector::Contents;

const EXTENSIONS: &str = "gpkg parquet geoparquet fgb geojson shp";

/// The vector files that `prediction` names, or none if it names maps.
pub(in crate::evaluate) fn find_layers(
    dataset: &Dataset,
    settings: &Evaluate,
) -> Result<Vec<Address>> {
    let here = Path::new("");
    let remote = Arc::new(dataset.config().remote.starting_from(&dataset.config().base));
    let is_layer = |file: &Address| match file.has_extension("gpkg") {
        true => !Contents::of(file).has_pixels,
        false => file.has_extension(EXTENSIONS),
    };
    let (mut layers, mut map) = (Vec::new(), None);
    for text in &settings.prediction {
        let address = Address::parse(text, here, &remote)?;
        let entries = address.path().and_then(|path| path.read_dir().ok()).into_iter().flatten();
        let inside = Vec::from_iter(entries.flatten().map(|entry| Address::local(entry.path())));
        let has = |extensions| inside.iter().any(|file| file.has_extension(extensions));
        let known = layers.len();
        // A folder of maps may hold vectors too, such as the split.
        if has(EXTENSIONS) && !has(RASTER_EXTENSIONS) {
            layers.extend(inside.into_iter().filter(is_layer));
        } else if address.has_extension(EXTENSIONS) || address.has_extension("json") {
            let found = storage::find(text, here, &remote, None)?.into_iter().map(|it| it.address);
            layers.extend(found.filter(|file| file.has_extension("json") || is_layer(file)));
        }
        map = map.or((layers.len() == known).then_some(address));
    }
    if let Some((layer, map)) = layers.first().zip(map) {
        bail!(
            Config,
            "`prediction` mixes vectors ({layer}) with maps ({map}); score them one by one"
        );
    }
    layers.sort_by_cached_key(Address::to_string);
    layers.dedup();
    Ok(layers)
}
