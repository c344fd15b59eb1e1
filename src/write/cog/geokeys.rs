//! The tags that place a GeoTIFF, taken from a one-pixel file that GDAL writes in memory.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use gdal::DriverManager;
use gdal::raster::RasterCreationOptions;
use gdal::vsi::{get_vsi_mem_file_bytes_owned, unlink_mem_file};

use crate::error::{Result, bail, error};
use crate::format::tiff::encode::Tag;
use crate::format::tiff::read_tags;
use crate::format::tiff::tag::{GEO_DOUBLES, GEO_KEYS, GEO_TEXT, MATRIX, PIXEL_SCALE, TIE_POINTS};
use crate::geometry::Grid;
use crate::runtime::{gdal_message, with_gdal};

const GEO_TAGS: [u16; 6] = [PIXEL_SCALE, TIE_POINTS, MATRIX, GEO_KEYS, GEO_DOUBLES, GEO_TEXT];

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
    let (bytes, has_sidecar) = with_gdal(|| {
        let bytes = write().and(get_vsi_mem_file_bytes_owned(&name));
        (bytes, unlink_mem_file(name.clone() + ".aux.xml").is_ok())
    });
    let failed = |cause| error!(Write, "GDAL cannot georeference it: {}", gdal_message(cause));
    let bytes = bytes.map_err(failed)?;
    if let Some(crs) = grid.crs.as_ref().filter(|_| has_sidecar) {
        bail!(Config, "a GeoTIFF cannot hold the CRS {}; end the name in .zarr", crs.name());
    }
    read_tags(&bytes, &GEO_TAGS)
        .ok_or_else(|| error!(Write, "GDAL gave damaged georeferencing; report this bug"))
}
