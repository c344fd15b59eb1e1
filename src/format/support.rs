//! What the linked libraries are, and what they can read.

use gdal::version::VersionInfo;
use gdal::{DriverManager, Metadata};
use serde::Serialize;

use super::codec::Codec;
use crate::runtime::with_gdal;

#[derive(Serialize)]
pub(crate) struct Support {
    pub gdal: String,
    pub proj: Option<String>,
    pub hdf5: Option<String>,
    /// The TIFF codecs that need no GDAL, and those that GDAL adds.
    pub tiff_codecs: Vec<&'static str>,
    pub gdal_tiff_codecs: Vec<String>,
    pub raster_drivers: Vec<String>,
    pub vector_drivers: Vec<String>,
}

impl Support {
    pub(crate) fn find() -> Self {
        use Codec::{Deflate, Lzw, PackBits, Zstd};
        let tiff_codecs = [Codec::None, Deflate, Lzw, PackBits, Zstd].map(Codec::name).to_vec();
        #[cfg(feature = "hdf5")]
        let hdf5 = Some(super::hdf5::library_version());
        #[cfg(not(feature = "hdf5"))]
        let hdf5 = None;
        with_gdal(|| Self {
            gdal: VersionInfo::release_name(),
            proj: VersionInfo::build_info().remove("PROJ_RUNTIME_VERSION"),
            hdf5,
            gdal_tiff_codecs: gdal_tiff_codecs()
                .into_iter()
                .filter(|codec| !tiff_codecs.contains(&codec.as_str()))
                .collect(),
            tiff_codecs,
            raster_drivers: drivers("DCAP_RASTER"),
            vector_drivers: drivers("DCAP_VECTOR"),
        })
    }
}

fn drivers(capability: &str) -> Vec<String> {
    let readers = DriverManager::all().filter(|driver| {
        [capability, "DCAP_OPEN"].iter().all(|key| driver.metadata_item(key, "").is_some())
    });
    let mut names: Vec<String> = readers.map(|driver| driver.short_name()).collect();
    names.sort_by_key(|name| name.to_lowercase());
    names
}

/// GDAL tells its codecs only as the values of a creation option.
fn gdal_tiff_codecs() -> Vec<String> {
    let driver = DriverManager::get_driver_by_name("GTiff").ok();
    let options = driver.and_then(|driver| driver.metadata_item("DMD_CREATIONOPTIONLIST", ""));
    let options = options.unwrap_or_default();
    let compress = options.split("<Option ").find(|option| option.starts_with("name='COMPRESS'"));
    let values = compress.unwrap_or_default().split("<Value>").skip(1);
    values.filter_map(|value| Some(value.split_once('<')?.0.to_lowercase())).collect()
}
