//! The scale and offset of Sentinel-2 products. From processing baseline 04.00 on, their values
//! carry 1,000 more, and older scenes have been processed again.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::dataset::config::Sensor;
use crate::error::{Result, bail, error};
use crate::format::StatedBand;
use crate::parse::period::Period;
use crate::parse::text;
use crate::storage::{Address, Storage, archive, if_found};

const METADATA: &str = "MTD_MSIL2A.xml";
const MAX_METADATA_BYTES: usize = 16 << 20;
/// From a band's file up to its product.
const DEPTH: usize = 5;
/// Sen2Cor gives this baseline to its products, whatever that of their input.
const SEN2COR: f64 = 99.0;
/// 25 January 2022. No later scene was processed without the offset.
const BASELINE_4_BEGAN: i64 = 1_643_068_800;
const ADDED: f64 = 1000.0;

/// The baseline in the last name of a product that `text` holds.
pub(super) fn baseline_in(text: &str) -> Option<f64> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"MSIL(?:1C|2A)_\d{8}T\d{6}_N(\d{4})").expect("the pattern is valid")
    });
    Some(NAME.captures_iter(text).last()?[1].parse::<f64>().ok()? / 100.0)
}

/// What is known of one product.
#[derive(Clone, Default)]
pub(super) struct Product {
    baseline: Option<f64>,
    /// The stored number of a reflectance of 1.
    quantification: Option<f64>,
    /// What is added to the stored numbers of each band, counted from 0, if its metadata was read.
    offsets: Option<HashMap<usize, f64>>,
}

impl Product {
    pub(super) fn of_baseline(baseline: Option<f64>) -> Self {
        Self { baseline, ..Self::default() }
    }

    /// Reads `MTD_MSIL2A.xml`.
    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
            [
                r"(?s)<!--.*?-->",
                r"<([\w:.-]+)",
                r"<(?:\w+:)?(?:L2A_)?(PROCESSING_BASELINE|BOA_QUANTIFICATION_VALUE|BOA_ADD_OFFSET)(\s[^<>]*)?>([^<]*)",
                r#"band_id\s*=\s*["'](\d+)"#,
            ]
            .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
        });
        let [comment, root, element, band_id] = &*PATTERNS;
        let xml = text::decode(bytes)?;
        let xml = comment.replace_all(&xml, "");
        if !root.captures(&xml).is_some_and(|root| xml.contains(&format!("</{}", &root[1]))) {
            bail!(Read, "is not whole XML; copy or download the product again");
        }
        let (mut product, mut offsets) = (Self::default(), HashMap::new());
        for found in element.captures_iter(&xml) {
            let wrong = || error!(Read, "has a wrong {}; copy the product again", &found[1]);
            let number = found[3].trim().parse::<f64>().ok().filter(|number| number.is_finite());
            let number = number.ok_or_else(wrong)?;
            match &found[1] {
                "PROCESSING_BASELINE" => product.baseline = Some(number),
                "BOA_ADD_OFFSET" => {
                    let band = band_id.captures(&found[0]).and_then(|id| id[1].parse().ok());
                    offsets.insert(band.ok_or_else(wrong)?, number);
                }
                _ if number >= 1.0 => product.quantification = Some(number),
                _ => return Err(wrong()),
            }
        }
        Ok(Self { offsets: Some(offsets), ..product })
    }

    /// The scale and offset that give the reflectance of a band such as `B04`.
    pub(super) fn band(
        &self,
        band: &str,
        date: Option<Period>,
        assumed: Option<f64>,
    ) -> StatedBand {
        let listed = self.offsets.as_ref().and_then(|offsets| {
            let own = Sensor::Msi.bands().position(|(_, code)| code == band);
            own.and_then(|own| offsets.get(&own)).copied()
        });
        let by_baseline = self.baseline.filter(|&baseline| baseline < SEN2COR);
        let of_baseline = |baseline: f64| if baseline >= 4.0 { -ADDED } else { 0.0 };
        let added = match (listed, by_baseline, &self.offsets) {
            (Some(offset), ..) => Some(offset),
            (_, Some(baseline), _) => Some(of_baseline(baseline)),
            (.., Some(offsets)) if offsets.is_empty() => Some(0.0),
            _ if date.is_some_and(|date| date.start >= BASELINE_4_BEGAN) => Some(-ADDED),
            _ => assumed.map(of_baseline),
        };
        let unit = self.quantification.unwrap_or(1e4);
        StatedBand {
            scaling: Some([1.0 / unit, added.unwrap_or(-ADDED) / unit]),
            doubt: added.is_none().then_some(
                "nothing gives its processing baseline, and only those from 04.00 on have the \
                 offset; set `assume_baseline` for such files",
            ),
            ..StatedBand::default()
        }
    }
}

/// Finds the products of files, and reads the metadata of each once.
pub(super) struct Products<'a> {
    storage: &'a Storage,
    folders: HashMap<Address, Option<Product>>,
}

impl<'a> Products<'a> {
    pub(super) fn new(storage: &'a Storage) -> Self {
        Self { storage, folders: HashMap::new() }
    }

    pub(super) fn of(&mut self, file: &Address) -> Result<Product> {
        // Only products from before 2018 have this prefix.
        let is_early = file.name().starts_with("L2A_");
        let named = baseline_in(&file.to_string()).or(is_early.then_some(2.0));
        let mut inner = file.clone();
        for folder in std::iter::successors(file.parent(), Address::parent).take(DEPTH) {
            // A server is asked only where the metadata must be, and only if the name is not enough.
            let is_tried = !file.is_remote()
                || (inner.name() == "GRANULE" && named.is_none_or(|named| named >= SEN2COR));
            if is_tried && !self.folders.contains_key(&folder) {
                let metadata = folder.join(METADATA);
                let parse = |bytes: Vec<u8>| Product::parse(&bytes).map_err(|it| it.at(&metadata));
                let product = self.read(&metadata)?.map(parse).transpose()?;
                self.folders.insert(folder.clone(), product);
            }
            if let Some(Some(product)) = self.folders.get(&folder) {
                return Ok(Product { baseline: product.baseline.or(named), ..product.clone() });
            }
            inner = folder;
        }
        Ok(Product::of_baseline(named))
    }

    fn read(&self, address: &Address) -> Result<Option<Vec<u8>>> {
        if let Some((_, name)) = address.path().and_then(archive::locate) {
            return archive::read(&name, MAX_METADATA_BYTES).map_err(|error| error.at(address));
        }
        let Some(mut file) = if_found(self.storage.open(address, None))? else { return Ok(None) };
        if file.version().len > MAX_METADATA_BYTES as u64 {
            bail!(Read, "{address}: is over 16 MiB, so it is no product's metadata; replace it");
        }
        let mut bytes = vec![0; file.version().len as usize];
        file.read(0, &mut bytes)?;
        Ok(Some(bytes))
    }
}
