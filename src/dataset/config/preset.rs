//! What is known of common satellite products.

use super::Quality;
use crate::format::StatedBand;
use crate::parse::setting::keywords;

keywords! {
    /// A product whose file names, scale, offset, nodata and cloud band are known.
    Preset {
        /// Landsat Collection 2, levels 1 and 2. Only level 2 is scaled.
        LandsatC2 = "landsat-c2",
        /// Sentinel-2 level 2A, in SAFE folders or archives, or as files with the same names.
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

    /// A band's nodata, and the scale and offset that give reflectance or kelvin. Those of
    /// Sentinel-2's reflectance depend on the product.
    pub(in crate::dataset) fn band(self, band: &str) -> StatedBand {
        let is_temperature = band.starts_with("ST_B");
        let scaling = match self {
            Self::LandsatC2 if band.starts_with("SR_B") => Some([2.75e-5, -0.2]),
            Self::LandsatC2 if is_temperature => Some([0.003_418_02, 149.0]),
            Self::Sentinel2L2a if matches!(band, "AOT" | "WVP") => Some([1e-3, 0.0]),
            _ => None,
        };
        StatedBand {
            nodata: (self.is_default(band) || is_temperature || band == "SCL").then(|| 0.0.into()),
            unit: if is_temperature { "K" } else { "" }.into(),
            scaling,
            ..StatedBand::default()
        }
    }
}
