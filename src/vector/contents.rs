//! What a file holds, where its name does not tell.

use std::fmt;
use std::io::Read;
use std::path::Path;

use gdal::vector::LayerAccess;
use gdal::{Dataset, DatasetOptions, GdalOpenFlags, Metadata};
use serde::Deserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};

use super::open::{self, Bytes};
use crate::parse::text;
use crate::storage::Address;

/// What GDAL finds in a file: nothing, if it cannot open it.
#[derive(Default)]
pub(crate) struct Contents {
    pub has_features: bool,
    pub has_pixels: bool,
    /// The names of the vector files in it, if it is an archive.
    pub members: Vec<String>,
}

impl Contents {
    pub(crate) fn of(address: &Address) -> Self {
        let look = |path: &Path| {
            if address.has_extension("zip") {
                let names = open::zipped(path).into_iter().map(|it| Address::local(it).name());
                let members = Vec::from_iter(names);
                return Ok(Self { has_features: !members.is_empty(), has_pixels: false, members });
            }
            let open_flags = GdalOpenFlags::GDAL_OF_VECTOR | GdalOpenFlags::GDAL_OF_RASTER;
            let options = DatasetOptions { open_flags, ..Default::default() };
            let Ok(dataset) = Dataset::open_ex(path, options) else { return Ok(Self::default()) };
            let has_features = dataset.layers().any(|it| it.defn().geom_fields().next().is_some());
            let has_pixels = dataset.raster_count() > 0
                || dataset.metadata_domain("SUBDATASETS").is_some_and(|it| !it.is_empty());
            Ok(Self { has_features, has_pixels, members: Vec::new() })
        };
        open::with_path(address, look).unwrap_or_default()
    }
}

/// Whether a local file starts as YOLO's or VOC's labels do.
pub(crate) fn is_annotation(address: &Address) -> bool {
    let mut start = Vec::new();
    let file = address.path().and_then(|path| std::fs::File::open(path).ok());
    if file.is_none_or(|file| file.take(1024).read_to_end(&mut start).is_err()) {
        return false;
    }
    let (start, ..) = encoding_rs::UTF_8.decode(&start);
    let words = start.trim_start().lines().next().unwrap_or_default().split_whitespace();
    let mut numbers = words.take(5).map(|word| word.replace(',', ".").parse::<f64>().ok());
    match address.has_extension("xml") {
        true => start.contains("<annotation"),
        false => {
            numbers.next().flatten().is_some_and(|class| class.fract() == 0.0)
                && numbers.flatten().filter(|fraction| fraction.abs() <= 1.5).count() == 4
        }
    }
}

/// The first of `keys` that a file's outermost JSON object has. Reading stops there.
pub(super) fn first_key(path: &Path, keys: &[&'static str]) -> Option<&'static str> {
    struct Search<'a>(&'a [&'static str], &'a mut Option<&'static str>);

    impl<'de> Visitor<'de> for Search<'_> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
            while let Some(key) = map.next_key::<String>()? {
                *self.1 = self.0.iter().copied().find(|known| *known == key);
                if self.1.is_some() {
                    break;
                }
                map.next_value::<IgnoredAny>()?;
            }
            Ok(())
        }
    }

    let mut found = None;
    let text = text::stream(Bytes::open(path).ok()?).ok()?;
    // The parser complains of the rest, which is left unread.
    _ = serde_json::Deserializer::from_reader(text).deserialize_map(Search(keys, &mut found));
    found
}
