//! The groups and arrays of an HDF5 file, and how an array is stored.

use std::cell::RefCell;
use std::sync::Arc;

use hdf5_metno::dataset::Layout;
use hdf5_metno::types::TypeDescriptor;
use hdf5_metno::{File, LocationToken, LocationType};
use serde_json::Value;

use super::chunks::ChunkIndex;
use super::encoding::{Hdf5Encoding, Stored};
use super::file::{Hdf5File, own_filters};
use super::library::{OpenArray, Outcome};
use super::scales::Paths;
use super::sources::Sources;
use super::types::NumberType;
use super::{attributes, coordinates};
use crate::error::{Result, error};
use crate::format::array::{Axes, Tiling, Values, Variable};
use crate::format::container::{self, Container, Contiguous, InnerArray, Node, Storing, named};
use crate::format::description::ArrayPath;
use crate::format::{Attributes, Description, Hints};
use crate::storage::{self, Address, FileVersion, Storage};

/// How netCDF marks the scale of a dimension that has no coordinates.
const NO_VARIABLE: &str = "This is a netCDF dimension but not a netCDF variable";

pub(crate) fn version(path: &ArrayPath<'_>) -> Result<FileVersion> {
    path.outer.path().map_or(Ok(FileVersion::default()), FileVersion::of_path)
}

pub(crate) fn describe(
    storage: &Storage,
    path: &ArrayPath<'_>,
    hints: &Hints,
) -> Result<Description> {
    let describe = || {
        let bytes = storage.open(&path.outer, None)?;
        let version = bytes.version().clone();
        let file = container(storage, &path.outer, bytes)?;
        let header =
            container::describe(&*file, path, container::find(&*file, &path.inner)?, hints)?;
        Ok(Description { version, header })
    };
    describe().map_err(|error| named(error, path.address))
}

pub(crate) fn open<'a>(storage: &'a Storage, address: &Address) -> Result<Box<dyn Container + 'a>> {
    container(storage, address, storage.open(address, None)?)
}

/// `bytes` is the file at `address`.
pub(crate) fn container<'a>(
    storage: &'a Storage,
    address: &Address,
    bytes: storage::File<'a>,
) -> Result<Box<dyn Container + 'a>> {
    let file = Hdf5File::open(storage, address, bytes)?;
    Ok(Box::new(Arrays { file, paths: RefCell::default(), groups: RefCell::default() }))
}

struct Arrays<'a> {
    file: Hdf5File<'a>,
    paths: RefCell<Paths>,
    /// Each group that has been met: the file that it is in, and its token there.
    groups: RefCell<Vec<(u64, LocationToken)>>,
}

/// Whether there is a link at `path`, and at each group on the way.
fn has_link(file: &File, path: &str) -> bool {
    let groups = path.match_indices('/').map(|(slash, _)| &path[..slash]);
    path.is_empty() || groups.chain([path]).all(|path| file.link_exists(path))
}

impl Arrays<'_> {
    /// `None` unless there is an array at `path`.
    fn array(&self, file: &File, path: &str) -> Outcome<Option<OpenArray>> {
        let kind = has_link(file, path).then(|| file.loc_type_by_name(&format!("/{path}")).ok());
        let is_array = kind.flatten() == Some(LocationType::Dataset);
        is_array.then(|| self.file.array(file, path)).transpose()
    }
}

impl Container for Arrays<'_> {
    fn node(&self, path: &str) -> Result<Option<Node>> {
        self.file.call(|file| {
            if !has_link(file, path) {
                return Ok(None);
            }
            // A link that dangles is reported if it is read.
            let Ok(info) = file.loc_info_by_name(&format!("/{path}")) else {
                return Ok(Some(Node::Other));
            };
            Ok(Some(match info.loc_type {
                LocationType::Group => {
                    let groups = &mut *self.groups.borrow_mut();
                    let group = (info.fileno, info.token);
                    Node::Group(groups.iter().position(|it| *it == group).unwrap_or_else(|| {
                        groups.push(group);
                        groups.len() - 1
                    }))
                }
                LocationType::Dataset
                    if NumberType::of(&file.dataset(path)?.dtype()?)?.is_some() =>
                {
                    Node::Numbers
                }
                _ => Node::Other,
            }))
        })
    }

    fn members(&self, group: &str) -> Result<Vec<String>> {
        self.file.call(|file| Ok(file.group(&format!("/{group}"))?.member_names()?))
    }

    fn attributes(&self, group: &str) -> Result<Attributes> {
        self.file.call(|file| {
            let group = file.group(&format!("/{group}"))?;
            Ok(attributes::read(&group, attributes::is_netcdf(file, &group)?)?)
        })
    }

    fn variable(&self, path: &str) -> Result<Option<Variable>> {
        self.file.call(|file| {
            let Some(array) = self.array(file, path)? else { return Ok(None) };
            let dataset = array.dataset();
            let attributes = attributes::read(dataset, attributes::is_netcdf(file, dataset)?)?;
            let text = |key| attributes.get(key).and_then(Value::as_str).unwrap_or_default();
            if text("NAME").starts_with(NO_VARIABLE) {
                return Ok(None);
            }
            let mut shape = Vec::from_iter(dataset.get_shape()?.iter().map(|&side| side as u64));
            let mut scales = self.paths.borrow_mut().scales(file, dataset, path)?;
            if let Some(first) = scales.first_mut().filter(|_| text("CLASS") == "DIMENSION_SCALE") {
                *first = Some(path.into());
            }
            let mut dimensions = axis_names(&attributes);
            if scales.iter().any(Option::is_some) {
                dimensions.resize(shape.len(), String::new());
            }
            for (name, scale) in dimensions.iter_mut().zip(scales).filter(|it| it.0.is_empty()) {
                *name = scale.unwrap_or_default().rsplit('/').next().unwrap_or_default().into();
            }
            // The last axis of characters runs along each text.
            if let Ok(TypeDescriptor::FixedAscii(1) | TypeDescriptor::FixedUnicode(1)) =
                dataset.dtype()?.to_descriptor()
            {
                shape.pop();
                dimensions.truncate(shape.len());
            }
            Ok(Some(Variable { dimensions, shape, attributes }))
        })
    }

    fn scales(&self, path: &str) -> Result<Vec<Option<String>>> {
        self.file.call(|file| self.paths.borrow_mut().scales(file, &file.dataset(path)?, path))
    }

    fn may_lag(&self, path: &str) -> Result<bool> {
        self.file.call(|file| Ok(file.dataset(path)?.space()?.maxdims().contains(&None)))
    }

    fn values(&self, path: &str) -> Result<Option<Values>> {
        coordinates::read(&self.file, path)
    }

    fn tiling(&self, path: &str, axes: Axes) -> Result<Tiling> {
        self.file.call(|file| {
            let array = self.file.array(file, path)?;
            let dataset = array.dataset();
            let kind = NumberType::of(&dataset.dtype()?)?.ok_or_else(container::no_numbers)?;
            let sides = |sides: Vec<usize>| Vec::from_iter(sides.iter().map(|&side| side as u64));
            let shape = sides(dataset.get_shape()?);
            Ok(Tiling {
                chunk: dataset.chunk().map_or_else(|| Contiguous::block(&axes, &shape), sides),
                order: (0..shape.len()).collect(),
                axes,
                shape,
                data_type: kind.data_type,
                numbers: kind.numbers,
                fill: array.fill(&kind)?,
            })
        })
    }

    fn storing(&self, array: InnerArray) -> Result<Storing> {
        let open = |file: &File| stored(file, &self.file.array(file, &array.path)?, &array.tiling);
        let stored = self.file.call(open)?;
        let is_direct = matches!(stored, Stored::Contiguous(_));
        Ok(Storing { encoding: Arc::new(Hdf5Encoding { array, stored }), is_direct })
    }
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

fn stored(file: &File, array: &OpenArray, tiling: &Tiling) -> Outcome<Stored> {
    let dataset = array.dataset();
    let kind = NumberType::of(&dataset.dtype()?)?.ok_or_else(container::no_numbers)?;
    match (dataset.layout(), dataset.offset(), own_filters(file, array, &kind)?) {
        (Layout::Contiguous, Some(offset), Some(_))
            if dataset.storage_size() == tiling.stored_bytes() as u64 =>
        {
            return Ok(Stored::Contiguous(Contiguous { offset, gap: 0 }));
        }
        (Layout::Chunked, _, Some(filters)) => {
            return Ok(Stored::Chunked { filters, index: ChunkIndex::choose(array, tiling)? });
        }
        _ => {}
    }
    let (named, settings) = (array.filters()?, dataset.dcpl()?);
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
    let codec = compression.map_or("none".into(), |(_, name)| name);
    Ok(Stored::Library(codec, Sources::of(array, &file.filename())?))
}
