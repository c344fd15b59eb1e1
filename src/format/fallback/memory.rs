//! What a driver holds that decodes a whole image for any pixel of it.

use gdal::Metadata;

use super::handle::{self, Handle, Part};
use super::vsi::VsiFile;
use crate::format::product;

/// GDAL keeps about this much of an interlaced PNG, and of the bands of a GRIB file.
const KEPT_BYTES: usize = 100 << 20;
const MAX_JPEG_SEGMENTS: usize = 4096;

/// The bytes that an open dataset may hold beside its blocks.
pub(super) fn whole_image_bytes(handle: &Handle) -> usize {
    let dataset = handle.dataset();
    let (width, height) = dataset.raster_size();
    let pixels = product([width, height]);
    let size = handle.band(Part::default(), 0).map_or(1, |band| handle::stored_size(&band));
    let image = product([pixels, dataset.raster_count(), size]);
    let file = || VsiFile::open(&dataset.description().ok()?);
    let stored = || file().map_or(0, |file| product([file.len as usize]));
    match &*dataset.driver().short_name() {
        "JPEG" => file().and_then(|file| jpeg(&file, pixels)).unwrap_or(0),
        "PNG" if file().and_then(|file| file.array(28)) == Some([1]) => image.min(KEPT_BYTES),
        "BMP" if file().and_then(|file| file.array(30)).is_some_and(|[it]| matches!(it, 1 | 2)) => {
            image + stored()
        }
        "GIF" | "XPM" => image,
        // The library has a copy in a form of its own.
        "WEBP" => image + product([pixels, 4]) + stored(),
        "HEIF" | "AVIF" | "JPEGXL" => product([image, 3]) + stored(),
        // A message is unpacked to floats, then to doubles, and then copied.
        "GRIB" => product([pixels, 20]) + image.min(KEPT_BYTES),
        _ => 0,
    }
}

/// libjpeg keeps every coefficient of an image that comes in several scans.
fn jpeg(file: &VsiFile, pixels: usize) -> Option<usize> {
    let (mut at, mut is_progressive, mut samples) = (2, false, Vec::new());
    for _ in 0..MAX_JPEG_SEGMENTS {
        let [0xff, marker, high, low, first] = file.array(at)? else { return None };
        match marker {
            0xff => {
                at += 1;
                continue;
            }
            0xc0..=0xc2 | 0xc9 | 0xca => {
                is_progressive = marker & 3 == 2;
                let [count] = file.array(at + 9)?;
                let components = file.bytes(at + 10, usize::from(count) * 3)?;
                let factors =
                    components.chunks(3).map(|it| usize::from((it[1] >> 4) * (it[1] & 15)));
                samples = factors.collect();
            }
            0xda => {
                let bytes =
                    product([pixels, 2, samples.iter().sum()]) / samples.iter().max()?.max(&1);
                return (is_progressive || usize::from(first) < samples.len()).then_some(bytes);
            }
            _ => {}
        }
        at += 2 + u64::from(u16::from_be_bytes([high, low]));
    }
    None
}
