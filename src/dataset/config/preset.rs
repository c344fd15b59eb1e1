//! What is known of common satellite products.

use super::Quality;
use crate::parse::period::Period;
use crate::parse::setting::keywords;
use crate::parse::text;
use crate::storage::Address;

keywords! {
    /// A product whose file names, scale, offset, nodata and cloud band are known.
    Preset {
        /// Landsat Collection 2, levels 1 and 2. Only level 2 is scaled.
        LandsatC2 = "landsat-c2",
        /// Sentinel-2 level 2A, in SAFE folders or as files with the same names.
        Sentinel2L2a = "sentinel2-l2a",
    }
}

impl Preset {
    pub(in crate::dataset) fn pattern(self) -> &'static str {
        match self {
            Self::LandsatC2 => concat!(
                r"(?i)^(?<scene>L[COTEM]\d\d_L[12]\w\w_\d{6}_(?<date>\d{8})_\d{8}_02_\w\w)",
                r"_(?<band>\w+)\.tiff?$"
            ),
            Self::Sentinel2L2a => concat!(
                r"(?i)^(?<scene>(L2A_)?T\d\d[A-Z]{3}_(?<date>\d{8})T\d{6})",
                r"_(?<band>B\d[\dA]|SCL|AOT|WVP)(_\d\dm)?\.(jp2|tiff?)$"
            ),
        }
    }

    /// Whether a band is read when none are named: those that measure reflected light.
    pub(in crate::dataset) fn is_default(self, band: &str) -> bool {
        band.starts_with("SR_B") || band.starts_with('B')
    }

    pub(in crate::dataset) fn quality(self) -> Quality {
        match self {
            // Fill, dilated cloud, cirrus, cloud and shadow.
            Self::LandsatC2 => Quality::new("QA_PIXEL").bits([0, 1, 2, 3, 4]),
            // No data, defective, shadow, the two kinds of cloud, and cirrus.
            Self::Sentinel2L2a => Quality::new("SCL").values([0, 1, 3, 8, 9, 10]),
        }
    }

    /// The nodata value of a band.
    pub(in crate::dataset) fn nodata(self, band: &str) -> Option<f64> {
        (self.is_default(band) || band.starts_with("ST_B") || band == "SCL").then_some(0.0)
    }

    /// The scale and offset that give reflectance or kelvin.
    pub(in crate::dataset) fn scaling(
        self,
        band: &str,
        file: &Address,
        date: Option<Period>,
    ) -> Option<[f64; 2]> {
        match self {
            Self::LandsatC2 if band.starts_with("SR_B") => Some([2.75e-5, -0.2]),
            Self::LandsatC2 if band.starts_with("ST_B") => Some([0.003_418_02, 149.0]),
            Self::Sentinel2L2a if band.starts_with('B') => {
                Some([1e-4, if has_offset(file, date) { -0.1 } else { 0.0 }])
            }
            Self::Sentinel2L2a if band != "SCL" => Some([1e-3, 0.0]),
            _ => None,
        }
    }
}

/// Sentinel-2 values carry 1,000 more from processing baseline 04.00 on. Older scenes were
/// processed again, so the date decides only where the product's metadata and name are gone.
fn has_offset(file: &Address, date: Option<Period>) -> bool {
    const BASELINE_4_BEGAN: i64 = 1_643_068_800;
    let from_metadata = || {
        let mut folders = file.path()?.ancestors().skip(1).take(5);
        let xml = folders.find_map(|folder| text::read(&folder.join("MTD_MSIL2A.xml")).ok())?;
        Some(xml.split_once("<PROCESSING_BASELINE>")?.1.get(..2)?.parse::<u8>().ok()? >= 4)
    };
    let from_name = || {
        let path = file.to_string();
        Some(path.rsplit_once("MSIL2A_")?.1.split_once("_N")?.1.get(..2)?.parse::<u8>().ok()? >= 4)
    };
    from_name()
        .or_else(from_metadata)
        .unwrap_or(date.is_some_and(|date| date.start >= BASELINE_4_BEGAN))
}
