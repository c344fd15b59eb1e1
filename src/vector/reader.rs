//! Chooses the parser for each file of features.

use super::annotations::{Condition, YoloNames, coco, voc, yolo};
use super::features::Features;
use super::query::FeatureQuery;
use super::{contents, csv, geoparquet, ogr, open};
use crate::error::{Result, bail};
use crate::parse::text;
use crate::storage::Address;

/// Reads the files of one layer.
pub(crate) struct Reader<'a> {
    query: FeatureQuery<'a>,
    condition: Condition<'a>,
    names: YoloNames,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(query: FeatureQuery<'a>) -> Self {
        Self { query, condition: Condition::new(query.filter), names: YoloNames::default() }
    }

    /// The features of a file. Those in the pixels of images come as a set for each, with the
    /// name by which to find it.
    pub(crate) fn read(&mut self, address: &Address) -> Result<Vec<(Option<String>, Features)>> {
        let query = &self.query;
        if address.has_extension("csv") {
            return csv::read(address, query);
        }
        if geoparquet::is_needed(address) {
            return Ok(vec![(None, geoparquet::read(address, query)?)]);
        }
        if address.has_extension("json") && is_coco(address)? {
            check(address, query, "COCO")?;
            let read = |path: &_| coco::read(path, query.purpose, &mut self.condition);
            return open::with_path(address, read);
        }
        let is_yolo = address.has_extension("txt");
        let is_voc = address.has_extension("xml")
            && (address.is_remote() || contents::is_annotation(address));
        if !is_yolo && !is_voc {
            return Ok(vec![(None, ogr::read(address, query)?)]);
        }
        let format = if is_yolo { "YOLO" } else { "VOC" };
        check(address, query, format)?;
        let Some(path) = address.path() else {
            bail!(Config, "{address}: a {format} file must be local; download it");
        };
        let bytes = text::bytes(path)?;
        let features = match is_yolo {
            true => {
                let names = self.names.of(path, query.encoding)?;
                text::decode(&bytes).and_then(|text| yolo::read(&text, names, &mut self.condition))
            }
            false => text::decode_as(&bytes, query.encoding.or(voc::encoding(&bytes)))
                .and_then(|text| voc::read(&text, &mut self.condition)),
        };
        // Such a file has its image's name. The one inside VOC's is often stale.
        Ok(vec![(Some(address.to_string()), features.map_err(|error| error.at(address))?)])
    }
}

fn is_coco(address: &Address) -> Result<bool> {
    let keys = ["images", "annotations", "features", "geometry"];
    let first = open::with_path(address, |path| Ok(contents::first_key(path, &keys)))?;
    Ok(first.is_some_and(|first| keys[..2].contains(&first)))
}

fn check(address: &Address, query: &FeatureQuery, format: &str) -> Result<()> {
    let set = [
        ("class_field", query.field.is_some()),
        ("table", query.layer.is_some()),
        ("assume_crs", query.crs.is_some()),
    ];
    match set.iter().find(|(_, is_set)| *is_set) {
        Some((key, _)) => bail!(
            Config,
            "{address}: `{key}` does not apply to {format}, whose objects have a class and lie \
             in pixels; remove it"
        ),
        None => Ok(()),
    }
}

impl Features {
    /// The features of a file that places them on the ground.
    pub(crate) fn read(address: &Address, query: &FeatureQuery) -> Result<Self> {
        match Reader::new(*query).read(address)?.pop() {
            Some((None, features)) => Ok(features),
            _ => bail!(
                Config,
                "{address}: holds pixel positions in images, which serve only as labels; give a \
                 file with map coordinates"
            ),
        }
    }
}
