//! From the address of an HDF5 array, or of a file or group that holds just one, to its headers.

use std::path::Path;
use std::sync::Arc;

use hdf5_metno::dataset::Layout as DatasetLayout;
use hdf5_metno::{File, LocationType};
use serde_json::Value;

use super::array::Hdf5Array;
use super::attributes;
use super::chunks::ChunkIndex;
use super::encoding::{Hdf5Encoding, Stored};
use super::library::{self, OpenArray, failed, locked};
use super::types::NumberType;
use crate::error::{Error, Result, bail, error, suggestion};
use crate::format::array::{ArrayDescription, Axes, Filter, Tiling, groups};
use crate::format::description::ArrayPath;
use crate::format::{Attributes, Description, Header, Hints};
use crate::storage::{Address, FileVersion, Storage};

/// The side of the blocks in which an array without chunks is read.
const BLOCK_SIDE: u64 = 512;

/// An error of the library's or of ours, which has yet to get the array's name.
type Failure = Box<dyn std::error::Error>;

pub(crate) fn version(path: &ArrayPath<'_>) -> Result<FileVersion> {
    path.outer.path().map_or(Ok(FileVersion::default()), FileVersion::of_path)
}

pub(crate) fn describe(_: &Storage, path: &ArrayPath<'_>, hints: &Hints) -> Result<Description> {
    let ArrayPath { address, outer: file, inner } = path;
    let Some(path) = file.path() else {
        bail!(
            Config,
            "{address}: HDF5 is read from local files only; download it, or convert it to Zarr"
        );
    };
    if !path.is_file() {
        bail!(Read, "{file}: is not a regular file; check the path");
    }
    let version = FileVersion::of_path(path)?;
    let header = locked(|| {
        header(file, inner, hints).map_err(|failure| match failure.downcast::<Error>() {
            Ok(ours) => ours.at(address),
            Err(cause) => failed(address, cause),
        })
    })?;
    Ok(Description { version, header })
}

fn header(address: &Address, inner: &str, hints: &Hints) -> Result<Header, Failure> {
    let file = library::open(address)?;
    let path = find(&file, inner)?;
    let array = OpenArray::new(file.dataset(&path)?);
    let dataset = array.dataset();
    let no_numbers =
        || error!(Data, "holds text, records or other values than numbers; choose another array");
    let kind = NumberType::of(&dataset.dtype()?)?.ok_or_else(no_numbers)?;
    let attributes = attributes::read(dataset)?;
    let shape: Vec<u64> = dataset.get_shape()?.into_iter().map(|side| side as u64).collect();
    let axes = Axes::choose(hints.axes.as_deref(), &axis_names(&attributes), shape.len(), false)?;
    let block = |(letter, &side): (char, &u64)| match letter {
        'y' | 'x' => side.min(BLOCK_SIDE),
        _ => 1,
    };
    let chunk = match dataset.chunk() {
        Some(chunk) => chunk.into_iter().map(|side| side as u64).collect(),
        None => axes.letters().zip(&shape).map(block).collect(),
    };
    let order = (0..shape.len()).collect();
    let fill = array.fill(&kind)?;
    let tiling = Tiling {
        axes,
        shape,
        chunk,
        order,
        data_type: kind.data_type,
        numbers: kind.numbers,
        fill,
    };
    tiling.check()?;
    // A link may lead to another file.
    let is_ours = kind.is_plain && dataset.filename() == file.filename();
    let stored = stored(&array, &tiling, is_ours)?;
    let is_direct = matches!(stored, Stored::Contiguous(_));
    let depth = inner.split_terminator('/').count();
    let description = ArrayDescription { is_direct, ..tiling.describe(attributes) };
    let encoding = Hdf5Encoding { array: Hdf5Array { path, depth, tiling }, stored };
    Ok(description.header(Arc::new(encoding))?)
}

/// The path of the array that `inner` stands for.
fn find(file: &File, inner: &str) -> Result<String, Failure> {
    let inside =
        |name: &str| if inner.is_empty() { name.to_owned() } else { format!("{inner}/{name}") };
    match file.loc_type_by_name(&format!("/{inner}")) {
        Ok(LocationType::Group) => Ok(inside(groups::only_one(&arrays(file, inner)?)?)),
        Ok(_) => Ok(inner.into()),
        Err(cause) if file.link_exists(inner) => Err(cause.into()),
        Err(_) => {
            let advice = match arrays(file, "") {
                Ok(known) => suggestion(inner, known.iter().map(String::as_str)),
                Err(_) => "check its path with h5ls".into(),
            };
            Err(error!(NotFound, "no such array in the file; {advice}").into())
        }
    }
}

/// The paths from `group` of the arrays in it that have two or more axes.
fn arrays(file: &File, group: &str) -> Result<Vec<String>, Failure> {
    let root = file.group(&format!("/{group}"))?;
    let mut arrays = Vec::new();
    let mut pending = root.member_names()?;
    let mut seen = Vec::new();
    seen.push(root.loc_info()?.token);
    while let Some(path) = pending.pop() {
        // Links may dangle, or lead in a circle.
        let Some(info) =
            root.loc_info_by_name(&path).ok().filter(|info| !seen.contains(&info.token))
        else {
            continue;
        };
        groups::check_members(seen.len() - 1)?;
        seen.push(info.token);
        match info.loc_type {
            LocationType::Group => pending.extend(
                root.group(&path)?.member_names()?.iter().map(|name| format!("{path}/{name}")),
            ),
            LocationType::Dataset if root.dataset(&path)?.ndim() >= 2 => arrays.push(path),
            _ => {}
        }
    }
    arrays.sort();
    Ok(arrays)
}

fn axis_names(attributes: &Attributes) -> Vec<String> {
    match ["DIMENSION_LABELS", "axis_names", "axes"].iter().find_map(|key| attributes.get(*key)) {
        Some(Value::Array(names)) => {
            names.iter().map(|name| name.as_str().unwrap_or_default().into()).collect()
        }
        Some(Value::String(letters)) => letters.chars().map(String::from).collect(),
        _ => Vec::new(),
    }
}

fn stored(array: &OpenArray, tiling: &Tiling, is_ours: bool) -> Result<Stored, Failure> {
    let dataset = array.dataset();
    let named = array.filters()?;
    let filter = |&(id, _): &(i32, String)| match id {
        1 => Some(Filter::Zlib),
        2 => Filter::shuffle(tiling.numbers.size(tiling.data_type) as u64),
        3 => Some(Filter::Fletcher32),
        32000 => Some(Filter::Lzf),
        #[cfg(feature = "zarr")]
        32001 => Some(Filter::Blosc),
        32015 => Some(Filter::Zstd),
        _ => None,
    };
    let settings = dataset.dcpl()?;
    // With this option, chunks at the edges skip their filters and do not say so.
    let is_ours = is_ours
        && (named.is_empty() || settings.chunk_opts().is_none_or(|options| options.is_empty()));
    let filters: Option<Vec<Filter>> = named.iter().map(filter).collect();
    match (dataset.layout(), dataset.offset(), filters) {
        (DatasetLayout::Contiguous, Some(offset), _)
            if is_ours && dataset.storage_size() == tiling.stored_bytes() as u64 =>
        {
            return Ok(Stored::Contiguous(offset));
        }
        (DatasetLayout::Chunked, _, Some(filters)) if is_ours => {
            return Ok(Stored::Chunked { filters, index: ChunkIndex::choose(array, tiling)? });
        }
        (DatasetLayout::Virtual, ..) => expect_sources(&dataset.filename(), &array.sources()?)?,
        _ => {}
    }
    let names =
        || named.iter().map(|(id, name)| format!("{name} ({id})")).collect::<Vec<_>>().join(", ");
    if !settings.all_filters_avail() {
        let advice = "set HDF5_PLUGIN_PATH, or write it again with gzip";
        return Err(error!(
            Data,
            "needs the filters {}, which this HDF5 library lacks; {advice}",
            names()
        )
        .into());
    }
    let compression = named.into_iter().find(|(id, _)| !matches!(id, 2 | 3));
    Ok(Stored::Library(compression.map_or("none".into(), |(_, name)| name)))
}

/// The library reads a virtual array's missing files as fill values.
fn expect_sources(file: &str, sources: &[String]) -> Result<()> {
    let folder = Path::new(file).parent().unwrap_or(Path::new(""));
    for name in sources {
        let path = Path::new(name);
        let places =
            [path.into(), folder.join(path), folder.join(path.file_name().unwrap_or_default())];
        if name != "." && !name.contains('%') && !places.iter().any(|place| place.exists()) {
            bail!(NotFound, "draws on the file {name}, which is missing; put it back");
        }
    }
    Ok(())
}
