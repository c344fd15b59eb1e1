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
