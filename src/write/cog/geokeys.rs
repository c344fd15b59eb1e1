//! The tags that place a GeoTIFF, taken from a one-pixel file that GDAL writes in memory.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use gdal::DriverManager;
use gdal::raster::RasterCreationOptions;
use gdal::vsi::{get_vsi_mem_file_bytes_owned, unlink_mem_file};

use super::directory::{ASCII, DOUBLE, SHORT, Tag};
use crate::error::{Result, bail, error};
use crate::geometry::Grid;
use crate::runtime::{gdal_message, with_gdal};

/// Pixel scale, tie points, transformation, and the keys with their numbers and text.
const GEO_TAGS: [u16; 6] = [33550, 33922, 34264, 34735, 34736, 34737];

pub(super) fn tags(grid: &Grid) -> Result<Vec<Tag>> {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let name = format!("/vsimem/quadrat-geokeys-{}.tif", NEXT.fetch_add(1, Relaxed));
    let write = || {
        let options = RasterCreationOptions::from_iter(["ENDIANNESS=LITTLE", "BIGTIFF=NO"]);
        let driver = DriverManager::get_driver_by_name("GTiff")?;
        let mut file =
            driver.create_with_band_type_with_options::<u8, _>(&name, 1, 1, 1, &options)?;
        file.set_geo_transform(&grid.affine.to_gdal())?;
        grid.crs.as_ref().map_or(Ok(()), |crs| file.set_projection(crs.wkt()))
    };
    let (written, bytes, has_sidecar) = with_gdal(|| {
        (
            write(),
            get_vsi_mem_file_bytes_owned(&name),
            unlink_mem_file(name.clone() + ".aux.xml").is_ok(),
        )
    });
    let bytes = written
        .and(bytes)
        .map_err(|cause| error!(Write, "GDAL cannot georeference it: {}", gdal_message(cause)))?;
    if let Some(crs) = grid.crs.as_ref().filter(|_| has_sidecar) {
        bail!(Config, "a GeoTIFF cannot hold the CRS {}; end the name in .zarr", crs.name());
    }
    parse(&bytes).ok_or_else(|| error!(Write, "GDAL gave damaged georeferencing; report this bug"))
}

fn parse(file: &[u8]) -> Option<Vec<Tag>> {
    let short = |at: usize| Some(u16::from_le_bytes(*file.get(at..)?.first_chunk()?));
    let long = |at: usize| Some(u32::from_le_bytes(*file.get(at..)?.first_chunk()?) as usize);
    let directory = long(4)?;
    let mut tags = Vec::new();
    for entry in (0..usize::from(short(directory)?)).map(|index| directory + 2 + 12 * index) {
        let code = short(entry)?;
        let kind = short(entry + 2)?;
        let count = long(entry + 4)?;
        if GEO_TAGS.contains(&code) {
            let len = match kind {
                ASCII => count,
                SHORT => count * 2,
                DOUBLE => count * 8,
                _ => return None,
            };
            let at = if len <= 4 { entry + 8 } else { long(entry + 8)? };
            tags.push(Tag { code, kind, count, bytes: file.get(at..at + len)?.to_vec() });
        }
    }
    Some(tags)
}
