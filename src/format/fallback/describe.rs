//! What GDAL says of a raster.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use gdal::{Dataset, Metadata as _};

use super::handle::{self, Handle, Part, UNKNOWN_FORMAT, with_handle};
use super::metadata::{band, items};
use super::source_files::{SourceFile, vrt_sources};
use super::{GdalEncoding, memory, subdataset, truncation};
use crate::error::{Error, Result, bail, error, listing};
use crate::format::warp::ControlPoints;
use crate::format::{DataType, Header, Hints, netcdf, product};
use crate::geometry::{Affine, Crs, Grid, Index, X, Y};
use crate::runtime::{gdal_message, with_gdal};
use crate::storage::{Address, FileVersion, Storage};

/// Blocks are gathered to about this many pixels on a side, since each read has a fixed cost.
const BLOCK_SIDE: usize = 512;
/// A handle that holds more than this is not kept, and decodes its image again for each block.
const KEPT_BYTES: usize = 8 << 20;
/// The sources of a VRT that GDAL keeps open.
const OPEN_SOURCES: usize = 100;

pub(crate) struct Described {
    pub header: Header,
    pub points: Option<ControlPoints>,
}

/// `None` if GDAL does not know the format.
pub(crate) fn describe(
    storage: &Storage,
    address: &Address,
    version: &FileVersion,
    hints: &Hints,
) -> Result<Option<Described>> {
    let described = with_handle(storage, address, version, None, 0, |handle| {
        let described = || {
            let header = Opened::inspect(handle, storage, address)?.header(hints)?;
            let needs_points = header.grid.is_none() && !hints.ignore_control_points;
            let points = needs_points.then(|| ControlPoints::of(handle.dataset()));
            Ok(Described { header, points: points.transpose()?.flatten() })
        };
        described().map_err(|error: Error| error.at(address))
    });
    match described {
        Err(error) if error.to_string().contains(UNKNOWN_FORMAT) => Ok(None),
        other => other.map(Some),
    }
}

/// The layout of the TIFF directory at `offset`.
pub(crate) fn page(
    storage: &Storage,
    address: &Address,
    version: &FileVersion,
    offset: u64,
) -> Result<Header> {
    with_handle(storage, address, version, Some(offset), 0, |handle| {
        let opened = Opened { handle, page: Some(offset), whole_bytes: 0, sources: Arc::default() };
        let bands = handle.dataset().raster_count();
        let layout = data_type(handle).and_then(|it| opened.layout(Part::default(), bands, it));
        layout.map_err(|error| error.at(address))
    })
}

fn data_type(handle: &Handle) -> Result<DataType> {
    let of_band = |index| Ok(handle::data_type(&band(handle, Part::default(), index)?));
    let types: Option<Vec<_>> =
        (0..handle.dataset().raster_count()).map(of_band).collect::<Result<_>>()?;
    types.and_then(|types| types.into_iter().reduce(DataType::joined)).ok_or_else(|| {
        error!(Data, "has values of an unknown type; convert it with gdal_translate -ot Float32")
    })
}

/// A dataset, with what all of its arrays share.
struct Opened<'a> {
    handle: &'a Handle,
    page: Option<u64>,
    whole_bytes: usize,
    sources: Arc<[SourceFile]>,
}

impl<'a> Opened<'a> {
    /// Refuses it if it, or a source of it, is truncated.
    fn inspect(handle: &'a Handle, storage: &Storage, address: &Address) -> Result<Self> {
        truncation::check(handle)?;
        let mut wholes = vec![memory::whole_image_bytes(handle)];
        let mut sources = Vec::new();
        match (address.path(), &*handle.dataset().driver().short_name()) {
            (None, _) | (_, "GTiff" | "JPEG" | "PNG" | "JP2OpenJPEG") => {}
            (Some(path), "VRT") => {
                sources = vrt_sources(path);
                for source in sources.iter().map(|source| source.path(path)) {
                    // Mosaics of these are large, and their drivers need no watching.
                    if !Address::local(&source).has_extension("tif tiff jp2 vrt")
                        && let Ok(handle) = Handle::open(
                            subdataset(&source).map_or(source.clone(), |it| it.name).as_ref(),
                        )
                    {
                        truncation::check(&handle).map_err(|error| error.at(source.display()))?;
                        if let Some(file) =
                            handle.files().first().filter(|it| Path::new(it).is_file())
                        {
                            netcdf::check_length(storage, &Address::local(file))?;
                        }
                        wholes.push(memory::whole_image_bytes(&handle));
                    }
                }
            }
            (Some(path), _) => {
                // Viewers write statistics beside a file that is in use.
                let names = handle.files().into_iter().filter(|name| !name.ends_with(".aux.xml"));
                let others = names.map(PathBuf::from).filter(|name| name != path && name.is_file());
                sources.extend(others.map(|name| SourceFile::anywhere(path, &name)));
            }
        }
        wholes.sort_unstable();
        let whole_bytes =
            product([wholes.into_iter().rev().take(OPEN_SOURCES).fold(0, usize::saturating_add)]);
        Ok(Self { handle, page: None, whole_bytes, sources: sources.into() })
    }

    fn header(&self, hints: &Hints) -> Result<Header> {
        let handle = self.handle;
        let dataset = handle.dataset();
        if dataset.raster_count() == 0 {
            let inside = items(dataset, &["SUBDATASETS"]).0.into_iter();
            let names: Vec<_> =
                inside.filter(|(key, _)| key.ends_with("_NAME")).map(|item| item.1).collect();
            if names.is_empty() {
                bail!(Data, "has no bands; check that it is a raster");
            }
            bail!(
                Data,
                "holds several rasters; give one of these as the path: {}",
                listing(&names, 20)
            );
        }
        let bands: Vec<_> = (0..dataset.raster_count())
            .map(|index| band(handle, Part::default(), index))
            .collect::<Result<_>>()?;
        let data_type = data_type(handle)?;
        let full = self.level(None, data_type)?;
        let mut all = items(dataset, &["", "IMAGE_STRUCTURE", "IMAGERY"]);
        all.0.extend(
            dataset
                .metadata_item("resampling", "rio_overview")
                .map(|method| ("OVERVIEW_RESAMPLING".into(), method)),
        );
        let mut array = all.array(&full, &Vec::from_iter(bands.iter().map(handle::properties)));
        array.band_fill = bands.iter().map(handle::nodata).collect();
        if let Some(affine) =
            dataset.geo_transform().ok().map(Affine::from_gdal).filter(Affine::is_invertible)
        {
            let crs = crs(dataset)?;
            // Some drivers give the identity where they have nothing.
            let is_placed =
                affine != Affine::IDENTITY || (crs.is_some() && dataset.gcps().is_empty());
            array.grid = is_placed.then(|| Grid::new(affine, crs));
        }
        let mut header = Header { mask: full.mask, ..array.header(full.encoding)? };
        let count = if hints.overviews { bands[0].overview_count().unwrap_or(0) } else { 0 };
        for number in (0..count as u16).map(Some) {
            let own = items(&band(handle, Part { overview: number, is_mask: false }, 0)?, &[""]);
            header.overviews.push(Header {
                keeps_values: own.keeps_values(&all),
                ..self.level(number, data_type)?
            });
        }
        Ok(header)
    }

    /// The bands in full or in an overview, with their mask.
    fn level(&self, overview: Option<u16>, data_type: DataType) -> Result<Header> {
        let handle = self.handle;
        let part = Part { overview, is_mask: false };
        let flags = band(handle, part, 0)?.mask_flags();
        let has_mask = flags
            .is_ok_and(|flags| flags.is_per_dataset() && !flags.is_alpha() && !flags.is_nodata());
        let mask = has_mask.then(|| self.layout(Part { is_mask: true, ..part }, 1, DataType::U8));
        let header = self.layout(part, handle.dataset().raster_count(), data_type)?;
        Ok(Header { mask: mask.transpose()?.map(Box::new), ..header })
    }

    fn layout(&self, part: Part, bands: usize, data_type: DataType) -> Result<Header> {
        let Self { handle, page, whole_bytes, .. } = *self;
        let dataset = handle.dataset();
        let first = band(handle, part, 0)?;
        let ((width, height), (block_width, block_height)) = (first.size(), first.block_size());
        let shape = [height, width];
        let native = [block_height.max(1), block_width.max(1)];
        let structure = |key| dataset.metadata_item(key, "IMAGE_STRUCTURE");
        let codec =
            structure("COMPRESSION").unwrap_or_else(|| match dataset.driver().short_name() {
                driver if driver == "GTiff" => "none".into(),
                driver => driver,
            });
        let together =
            if structure("INTERLEAVE").is_some_and(|by| by == "PIXEL") { bands } else { 1 };
        let tables =
            product([height.div_ceil(native[0]), width.div_ceil(native[1]), bands / together, 24]);
        let buffer_bytes = product([native[0], native[1], together, data_type.size()]) + tables;
        let encoding = GdalEncoding {
            part,
            codec: codec.to_lowercase().into(),
            together,
            buffer_bytes,
            whole_bytes,
            page,
            sources: self.sources.clone(),
        };
        let mut block = gathered(shape, native);
        if whole_bytes > KEPT_BYTES && self.sources.len() <= 1 {
            block[Y] = height.div_ceil(4).next_multiple_of(block[Y] as usize) as i64;
            block[X] = block[X].max(width as i64);
        }
        Ok(Header::new(
            [1, height as i64, width as i64],
            bands,
            data_type,
            block,
            Arc::new(encoding),
        ))
    }
}

/// A whole number of GDAL's blocks, as near to a square as they allow.
fn gathered([height, width]: [usize; 2], native: [usize; 2]) -> Index {
    let across = BLOCK_SIDE.min(width).max(1).next_multiple_of(native[1]);
    let down =
        (BLOCK_SIDE * BLOCK_SIDE).div_ceil(across).min(height).max(1).next_multiple_of(native[0]);
    [1, down as i64, across as i64]
}

fn crs(dataset: &Dataset) -> Result<Option<Crs>> {
    let wkt = dataset.projection();
    let parsed = (!wkt.is_empty()).then(|| wkt.parse::<Crs>()).transpose();
    parsed.map_err(|_| {
        error!(Data, "has a CRS that cannot be used; set another with gdal_edit.py -a_srs")
    })
}

/// The CRS of a TIFF that is held in memory.
pub(crate) fn crs_of_tiff(bytes: Vec<u8>) -> Result<Option<Crs>> {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let name = format!("/vsimem/quadrat/keys-{}.tif", NEXT.fetch_add(1, Relaxed));
    let failed =
        |cause| error!(Read, "has GeoTIFF keys that GDAL cannot read ({cause}); write it again");
    with_gdal(|| {
        gdal::vsi::create_mem_file(&name, bytes).map_err(gdal_message).map_err(failed)?;
        let crs =
            Handle::open(Path::new(&name)).map_err(failed).and_then(|handle| crs(handle.dataset()));
        gdal::vsi::unlink_mem_file(&name).map_err(gdal_message).map_err(failed)?;
        crs
    })
}
