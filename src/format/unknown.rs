//! What to say of a file that no reader knows.

use crate::error::{Error, error};
use crate::storage::Address;

/// The bytes that tell these formats apart.
pub(super) const START_BYTES: u64 = 512;

const MICROSCOPE: &str =
    "convert it to OME-TIFF with bfconvert, or to OME-Zarr with bioformats2raw";
const MEDICAL: &str = "convert it to NIfTI, such as with SimpleITK's ReadImage and WriteImage";
const ARRAY: &str = "save the array with tifffile.imwrite, zarr or h5py";
const AGAIN: &str = "download the file itself";

/// The offset and bytes that mark each, its extensions, what it is, and the remedy.
const KNOWN: [(usize, &[u8], &str, &str, &str); 17] = [
    (128, b"DICM", "dcm dicom ima", "a DICOM file", "convert its series to NIfTI with dcm2niix"),
    (0, b"NRRD", "nrrd nhdr", "an NRRD file", MEDICAL),
    (0, b"ObjectType", "mha mhd", "a MetaImage file", MEDICAL),
    (344, b"n+1\0", "", "a NIfTI file under another name", "give it the extension .nii"),
    (344, b"ni1\0", "mgz mgh mnc", "a medical volume", "save it as .nii.gz with nibabel"),
    (0, b"ZISRAWFILE", "czi", "a Zeiss CZI file", MICROSCOPE),
    (0, b"\xda\xce\xbe\x0a", "nd2 lif oib oir vsi mrxs dv", "a microscope's own file", MICROSCOPE),
    (208, b"MAP ", "mrc mrcs", "an MRC file", ARRAY),
    (0, b"\x93NUMPY", "npy npz", "a NumPy file", ARRAY),
    (0, b"MATLAB 5", "", "a MATLAB file before version 7.3", ARRAY),
    (0, b"LASF", "las laz", "a point cloud", "rasterise it first, such as with PDAL"),
    (0, b"version https://git-lfs", "", "a Git LFS pointer", "fetch the file with git lfs pull"),
    (0, b"<!DOCTYPE html", "", "a web page", AGAIN),
    (0, b"<html", "", "a web page", AGAIN),
    (0, b"PK\x03\x04", "", "a zip archive", "unpack it first"),
    (0, b"\x1f\x8b", "", "a gzip file", "unpack it first"),
    (257, b"ustar", "7z rar bz2 xz", "an archive", "unpack it first"),
];

/// For a file that begins with `start`.
pub(super) fn error(address: &Address, start: &[u8]) -> Error {
    let has_mark = |at: usize, mark: &[u8]| {
        start.get(at..at + mark.len()).is_some_and(|own| own.eq_ignore_ascii_case(mark))
    };
    let named = KNOWN.iter().find(|known| address.has_extension(known.2));
    match named.or_else(|| KNOWN.iter().find(|known| has_mark(known.0, known.1))) {
        _ if start.is_empty() => error!(Read, "{address}: is empty; copy or download it again"),
        Some((.., what, remedy)) => {
            error!(Read, "{address}: is {what}, which is an unknown format to quadrat; {remedy}")
        }
        None => error!(
            Read,
            "{address}: is in an unknown format, which neither quadrat nor GDAL reads as a raster; \
             convert it to GeoTIFF, Zarr or NIfTI, or for raw values put their .hdr file beside it"
        ),
    }
}
