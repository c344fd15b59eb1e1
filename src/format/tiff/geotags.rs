//! The grid of a GeoTIFF, as GDAL reads it.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::directory::{Directory, Parser};
use super::encode::{self, ASCII, DOUBLE, Tag};
use super::tag;
use crate::error::Result;
use crate::format::fallback;
use crate::geometry::{Affine, Crs, Grid};
use crate::runtime::{lock, with_gdal};

const MODEL: u16 = 1024;
const RASTER_TYPE: u16 = 1025;
const GEOGRAPHIC: u16 = 2048;
const PROJECTED: u16 = 3072;
const PIXEL_IS_POINT: u16 = 2;
/// Longer keys are left to GDAL.
const MAX_KEY_BYTES: usize = 64 << 10;
/// The most sets of keys that are remembered.
const MAX_KNOWN: usize = 1024;

/// The three tags that define a CRS.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Keys {
    shorts: Vec<u16>,
    /// The bits of each.
    doubles: Vec<u64>,
    text: Vec<u8>,
}

/// The grid if there is one, or `None` if only GDAL can tell.
pub(super) fn grid(parser: &mut Parser<'_>, directory: &Directory) -> Result<Option<Option<Grid>>> {
    let mut doubles = |tag| parser.doubles(directory, tag);
    let (Some(scale), Some(ties), Some(matrix), Some(doubles)) = (
        doubles(tag::PIXEL_SCALE)?,
        doubles(tag::TIE_POINTS)?,
        doubles(tag::MATRIX)?,
        doubles(tag::GEO_DOUBLES)?,
    ) else {
        return Ok(None);
    };
    let [a, b, mut c, d, e, mut f] = match (&scale[..], &ties[..], &matrix[..]) {
        (&[width, height, ..], ties, _) if width != 0.0 && height != 0.0 => {
            let &[column, row, _, x, y, _, ..] = ties else { return Ok(Some(None)) };
            // GDAL takes a negative height for a writer's mistake.
            let height = -height.abs();
            [width, 0.0, x - column * width, 0.0, height, y - row * height]
        }
        (_, _, m) if m.len() == 16 => [m[0], m[1], m[3], m[4], m[5], m[7]],
        _ if !ties.is_empty() || directory.get(tag::RPC).is_some() => return Ok(None),
        _ => return Ok(Some(None)),
    };
    let keys = Keys {
        shorts: parser.integers(directory, tag::GEO_KEYS)?.iter().map(|&key| key as u16).collect(),
        doubles: doubles.into_iter().map(f64::to_bits).collect(),
        text: parser.raw(directory, tag::GEO_TEXT)?.to_vec(),
    };
    if keys.shorts.len() * 2 + keys.doubles.len() * 8 + keys.text.len() > MAX_KEY_BYTES {
        return Ok(None);
    }
    if keys.short(RASTER_TYPE) == Some(PIXEL_IS_POINT) {
        c -= a * 0.5 + b * 0.5;
        f -= d * 0.5 + e * 0.5;
    }
    let affine = Affine([a, b, c, d, e, f]);
    if !affine.is_invertible() {
        return Ok(Some(None));
    }
    let crs = keys.crs().map_err(|error| error.at(parser.name))?;
    Ok(Some(Some(Grid::new(affine, crs))))
}

impl Keys {
    /// For each key: its number, the tag that holds its value, their count, and the value or index.
    fn entries(&self) -> impl Iterator<Item = [u16; 4]> {
        let count = self.shorts.get(3).copied().unwrap_or(0);
        self.shorts.as_chunks().0.iter().skip(1).take(count.into()).copied()
    }

    fn short(&self, key: u16) -> Option<u16> {
        self.entries().find(|entry| entry[..2] == [key, 0]).map(|entry| entry[3])
    }

    fn crs(self) -> Result<Option<Crs>> {
        /// Locked only inside `with_gdal`, and so never across a fork.
        static KNOWN: Mutex<BTreeMap<Keys, Option<Crs>>> = Mutex::new(BTreeMap::new());
        if self.shorts.is_empty() {
            return Ok(None);
        }
        with_gdal(|| {
            let mut known = lock(&KNOWN);
            if let Some(crs) = known.get(&self) {
                return Ok(crs.clone());
            }
            let crs = match self.plain_code() {
                Some(crs) => Some(crs),
                // GDAL would take nearly all of a fuzzer's time.
                None if cfg!(fuzzing) => None,
                None => fallback::crs_of_tiff(self.to_tiff())?,
            };
            if known.len() == MAX_KNOWN {
                known.clear();
            }
            known.insert(self, crs.clone());
            Ok(crs)
        })
    }

    /// The CRS of an EPSG code that no other key alters. This spares loading GDAL's drivers.
    fn plain_code(&self) -> Option<Crs> {
        let is_projected = self.short(MODEL)? == 1;
        let code = self.short(if is_projected { PROJECTED } else { GEOGRAPHIC })?;
        let double = |index: u16| self.doubles.get(usize::from(index)).copied().map(f64::from_bits);
        let is_harmless = |entry: [u16; 4]| match entry {
            [MODEL, 0, 1, 1 | 2] | [RASTER_TYPE, 0, 1, _] => true,
            [PROJECTED | GEOGRAPHIC, 0, 1, value] => value == code,
            // Degrees and metres.
            [2054, 0, 1, 9102] | [3076, 0, 1, 9001] => true,
            // Citations, which some writers fill with settings.
            [1026 | 2049 | 3073, tag::GEO_TEXT, ..] => !self.text.contains(&b'='),
            // The ellipsoid, which GDAL spells out.
            [2057, tag::GEO_DOUBLES, 1, index] => {
                code == 4326 && double(index) == Some(6_378_137.0)
            }
            [2059, tag::GEO_DOUBLES, 1, index] => {
                code == 4326 && double(index) == Some(298.257_223_563)
            }
            _ => false,
        };
        if !(1024..32767).contains(&code) || !self.entries().all(is_harmless) {
            return None;
        }
        let crs: Crs = format!("EPSG:{code}").parse().ok()?;
        let has_those_units = match is_projected {
            true => crs.metres_per_unit() == Some(1.0),
            false => crs.full_turn() == Some(360.0),
        };
        has_those_units.then_some(crs)
    }

    /// A TIFF of one pixel with just these keys.
    fn to_tiff(&self) -> Vec<u8> {
        let one = |code, value| Tag::shorts(code, [value]);
        let mut tags = vec![
            one(tag::WIDTH, 1),
            one(tag::HEIGHT, 1),
            one(tag::BITS_PER_SAMPLE, 8),
            one(tag::PHOTOMETRIC, 1),
            one(tag::STRIP_OFFSETS, 8),
            one(tag::STRIP_BYTE_COUNTS, 1),
            Tag::shorts(tag::GEO_KEYS, self.shorts.iter().copied()),
            Tag::of(tag::GEO_DOUBLES, DOUBLE, self.doubles.iter().map(|bits| bits.to_le_bytes())),
            Tag::of(tag::GEO_TEXT, ASCII, self.text.iter().map(|&byte| [byte])),
        ];
        tags.retain(|tag| tag.count > 0);
        encode::encode(&[encode::Directory::new(tags)], "", false)
    }
}
