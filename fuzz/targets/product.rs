//! The metadata of a Sentinel-2 product.
#![no_main]

use quadrat::{Config, Layer, Preset, Result};
use quadrat_fuzz::{folder, put, sample};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop(open(bytes)));

fn open(bytes: &[u8]) -> Result<()> {
    let band = folder().join("T33TWL_20190601T103031_B04.tif");
    if !band.exists() {
        std::fs::copy(folder().join("a.tif"), &band).unwrap();
    }
    put("MTD_MSIL2A.xml", bytes);
    sample(&Config::new().layer("image", Layer::image([band]).preset(Preset::Sentinel2L2a)).open()?)
}
