//! The colours of the bands of Landsat's and Sentinel-2's sensors.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::dataset) enum Sensor {
    /// On Landsat 1 to 3, whose bands count from 4.
    EarlyMss,
    Mss,
    Tm,
    Etm,
    Oli,
    /// Sentinel-2's.
    Msi,
}

impl Sensor {
    /// The sensor in the last name of a Landsat product that `text` holds, or else that of a
    /// platform such as `landsat-5 mss`.
    pub(in crate::dataset) fn of_landsat(text: &str) -> Option<Self> {
        static NAMES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            [r"(?i)L(?:(M)|[COTE])0(?<number>\d)_L[12]", r"(?i)landsat[-_ ](?<number>\d) (mss)?"]
                .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
        });
        let found = NAMES.iter().find_map(|name| name.captures_iter(text).last())?;
        let is_mss = found.iter().flatten().count() > 2;
        Some(match &found["number"] {
            "1" | "2" | "3" => Self::EarlyMss,
            _ if is_mss => Self::Mss,
            "4" | "5" => Self::Tm,
            "7" => Self::Etm,
            _ => Self::Oli,
        })
    }

    /// Each band's colour and code, by wavelength.
    pub(in crate::dataset) fn bands(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let table = match self {
            Self::EarlyMss => "green=B4 red=B5 nir=B6 nir09=B7",
            Self::Mss => "green=B1 red=B2 nir=B3 nir09=B4",
            Self::Tm => "blue=B1 green=B2 red=B3 nir=B4 swir16=B5 swir22=B7 lwir=B6",
            Self::Etm => {
                "blue=B1 green=B2 red=B3 pan=B8 nir=B4 swir16=B5 swir22=B7 lwir=B6 lwir=B6_VCID_1"
            }
            Self::Oli => {
                "coastal=B1 blue=B2 green=B3 red=B4 pan=B8 nir=B5 cirrus=B9 swir16=B6 swir22=B7 \
                 lwir=B10 lwir12=B11"
            }
            Self::Msi => {
                "coastal=B01 blue=B02 green=B03 red=B04 rededge1=B05 rededge2=B06 rededge3=B07 \
                 nir=B08 nir08=B8A nir09=B09 cirrus=B10 swir16=B11 swir22=B12"
            }
        };
        table.split(' ').filter_map(|band| band.split_once('='))
    }

    /// The colour of a band such as `SR_B4`.
    pub(in crate::dataset) fn colour(self, code: &str) -> Option<&'static str> {
        let code = code.strip_prefix("SR_").or(code.strip_prefix("ST_")).unwrap_or(code);
        self.bands().find(|band| band.1 == code).map(|band| band.0)
    }

    /// The central wavelength of such a band, in micrometres.
    pub(in crate::dataset) fn wavelength(self, code: &str) -> Option<f32> {
        let in_order: &[f32] = match self {
            Self::EarlyMss | Self::Mss => &[0.55, 0.65, 0.75, 0.95],
            Self::Tm => &[0.485, 0.56, 0.66, 0.83, 1.65, 2.215, 11.45],
            Self::Etm => &[0.485, 0.56, 0.66, 0.71, 0.835, 1.65, 2.22, 11.45, 11.45],
            Self::Oli => {
                &[0.443, 0.482, 0.561, 0.655, 0.59, 0.865, 1.373, 1.609, 2.201, 10.895, 12.005]
            }
            Self::Msi => &[
                0.443, 0.49, 0.56, 0.665, 0.705, 0.74, 0.783, 0.842, 0.865, 0.945, 1.375, 1.61,
                2.19,
            ],
        };
        let colour = self.colour(code)?;
        self.bands().position(|band| band.0 == colour).map(|band| in_order[band])
    }

    /// A colour as [`bands`](Self::bands) spells it.
    pub(in crate::dataset) fn usual_colour(self, name: &str) -> String {
        match name.to_lowercase().as_str() {
            "nir08" if self != Self::Msi => "nir",
            "swir1" => "swir16",
            "swir2" => "swir22",
            "lwir11" | "thermal" => "lwir",
            other => other,
        }
        .into()
    }
}

impl fmt::Display for Sensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::EarlyMss => "MSS (LM01 to LM03)",
            Self::Mss => "MSS (LM04, LM05)",
            Self::Tm => "TM (LT04, LT05)",
            Self::Etm => "ETM+ (LE07)",
            Self::Oli => "OLI (LC08, LC09)",
            Self::Msi => "MSI",
        })
    }
}
