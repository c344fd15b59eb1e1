//! The formats, and which of them reads an address.

use serde::{Deserialize, Deserializer};

use super::container::Container;
use super::description::ArrayPath;
#[cfg(feature = "hdf5")]
use super::hdf5;
#[cfg(feature = "zarr")]
use super::zarr;
use super::{Description, Encoding, Hints, fallback, netcdf, nifti, single_file, tiff, warp};
use crate::error::{Result, error};
use crate::storage::{Address, FileVersion, Storage};

/// The files that are taken for rasters when a folder is searched.
pub(crate) const RASTER_EXTENSIONS: &str = "tif tiff gtif gtiff geotiff cog jp2 j2k png jpg jpeg \
    webp vrt img nc nc3 nc4 hgt asc bil bip bsq dem grb grib grib2 kea h5 hdf5 hdf zarr nii \
    nii.gz";

/// Whatever none of these claims goes to `single_file`.
static FORMATS: [FileFormat; 4] = [
    FileFormat {
        feature: "zarr",
        extensions: "zarr",
        shared_extensions: "",
        markers: &["zarr.json", ".zarray", ".zgroup"],
        #[cfg(feature = "zarr")]
        reader: Some(FormatReader { describe: zarr::describe, version: zarr::version, open: None }),
        #[cfg(not(feature = "zarr"))]
        reader: None,
    },
    FileFormat {
        feature: "hdf5",
        extensions: "h5 hdf5 he5",
        shared_extensions: "hdf ims mat nxs",
        markers: &[],
        #[cfg(feature = "hdf5")]
        reader: Some(FormatReader {
            describe: hdf5::describe,
            version: hdf5::version,
            open: Some(hdf5::open),
        }),
        #[cfg(not(feature = "hdf5"))]
        reader: None,
    },
    NETCDF,
    FileFormat {
        feature: "",
        extensions: "nii nii.gz",
        shared_extensions: "",
        markers: &[],
        reader: Some(FormatReader {
            describe: nifti::describe,
            version: nifti::version,
            open: None,
        }),
    },
];

const NETCDF: FileFormat = FileFormat {
    feature: "",
    extensions: "nc nc3 nc4 cdf",
    shared_extensions: "",
    markers: &[],
    reader: Some(FormatReader {
        describe: netcdf::describe,
        version: netcdf::version,
        open: Some(netcdf::open),
    }),
};

/// Reads each encoding back from a saved index, under its [`Encoding::name`].
macro_rules! saved_encodings {
    ($($(#[$condition:meta])* $name:ident($encoding:ty),)+) => {
        impl<'de> Deserialize<'de> for Box<dyn Encoding> {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                #[derive(Deserialize)]
                #[serde(rename_all = "lowercase")]
                enum Saved {
                    $($(#[$condition])* $name(Box<$encoding>),)+
                }
                Ok(match Saved::deserialize(input)? {
                    $($(#[$condition])* Saved::$name(encoding) => encoding,)+
                })
            }
        }
    };
}

saved_encodings! {
    Tiff(tiff::TiffEncoding),
    Stack(tiff::StackEncoding),
    Gdal(fallback::GdalEncoding),
    Netcdf(netcdf::NetcdfEncoding),
    Warp(warp::WarpEncoding),
    Nifti(nifti::NiftiEncoding),
    #[cfg(feature = "zarr")]
    Zarr(zarr::ZarrEncoding),
    #[cfg(feature = "hdf5")]
    Hdf5(hdf5::Hdf5Encoding),
}

struct FileFormat {
    /// The cargo feature without which it has no reader.
    feature: &'static str,
    extensions: &'static str,
    /// Those that other formats use too. They count only if the address goes on inside the file.
    shared_extensions: &'static str,
    /// If it is stored as a folder: the files that mark one.
    markers: &'static [&'static str],
    reader: Option<FormatReader>,
}

struct FormatReader {
    describe: fn(&Storage, &ArrayPath<'_>, &Hints) -> Result<Description>,
    /// The version that `describe` would give a local array now.
    version: fn(&ArrayPath<'_>) -> Result<FileVersion>,
    /// Opens a file that holds named arrays, so that a glob can look inside it.
    open: Option<Open>,
}

type Open = for<'a> fn(&'a Storage, &Address) -> Result<Box<dyn Container + 'a>>;

impl FileFormat {
    fn of(address: &Address) -> Option<(&'static Self, ArrayPath<'_>)> {
        if let Some((path, found)) =
            address.path().and_then(|path| Some((path, path.metadata().ok()?)))
        {
            let is_marked =
                |format: &Self| format.markers.iter().any(|name| path.join(name).exists());
            let mut formats = FORMATS.iter().filter(|format| format.is_folder() == found.is_dir());
            let format =
                formats.find(|it| address.has_extension(it.extensions) || is_marked(it))?;
            return Some((
                format,
                ArrayPath { address, outer: address.clone(), inner: String::new() },
            ));
        }
        if let Some((outer, inner)) = address.path().and_then(netcdf::subdataset) {
            return Some((&NETCDF, ArrayPath { address, outer, inner }));
        }
        let mut inner: Vec<String> = Vec::new();
        for outer in std::iter::successors(Some(address.clone()), Address::parent) {
            let claims = |format: &&Self| {
                let is_named = outer.has_extension(format.extensions)
                    || (!inner.is_empty() && outer.has_extension(format.shared_extensions));
                is_named && (format.is_folder() || outer.path().is_none_or(|path| path.is_file()))
            };
            if let Some(format) = FORMATS.iter().find(claims) {
                return Some((format, ArrayPath { address, outer, inner: inner.join("/") }));
            }
            inner.insert(0, outer.name());
        }
        None
    }

    fn is_folder(&self) -> bool {
        !self.markers.is_empty()
    }

    fn reader(&self, address: &Address) -> Result<&FormatReader> {
        self.reader.as_ref().ok_or_else(|| {
            error!(
                Config,
                "{address}: cannot be read by this build; build quadrat with the feature `{}`",
                self.feature
            )
        })
    }
}

/// Reads the header of a file, or of an array inside a container.
pub(crate) fn describe(storage: &Storage, address: &Address, hints: &Hints) -> Result<Description> {
    let description = match FileFormat::of(address) {
        Some((format, path)) => (format.reader(address)?.describe)(storage, &path, hints)?,
        None => single_file::describe(storage, address, hints)?,
    };
    description.header.check().map_err(|error| error.at(address))?;
    Ok(description)
}

/// The version that `describe` would give a local file now, found without reading it.
pub(crate) fn version(storage: &Storage, address: &Address) -> Result<FileVersion> {
    let Some(file) = address.path() else { return Ok(FileVersion::default()) };
    match FileFormat::of(address) {
        Some((format, path)) => (format.reader(address)?.version)(&path),
        None => single_file::version(storage, file),
    }
}

/// The file that `address` leads into, if its arrays can be listed.
pub(super) fn open_container<'a>(
    storage: &'a Storage,
    address: &Address,
) -> Option<Result<Box<dyn Container + 'a>>> {
    let (format, path) = FileFormat::of(address)?;
    Some(format.reader.as_ref()?.open?(storage, &path.outer))
}

/// The rest of an address that leads into a file or a folder of arrays.
pub(super) fn inner_path(address: &Address) -> String {
    FileFormat::of(address).map(|(_, path)| path.inner).unwrap_or_default()
}

/// Whether it is a Zarr store, or lies inside one, an HDF5 or netCDF file or a file of GDAL's
/// subdatasets. Such a path is one raster, and need not exist in the file system.
pub(crate) fn is_container_path(address: &Address) -> bool {
    address.path().and_then(fallback::subdataset).is_some()
        || FileFormat::of(address)
            .is_some_and(|(format, path)| format.is_folder() || !path.inner.is_empty())
}
