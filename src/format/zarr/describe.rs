//! From the address of a Zarr array, or of a group that stands for one, to its headers.

use std::sync::Arc;

use super::geo::{self, Geo};
use super::multiscale::{MAX_LEVELS, Multiscale};
use super::node::{Node, joined};
use super::{Layout, layout};
use crate::error::{Result, bail};
use crate::format::array::{self, Axes, voxels};
use crate::format::{Description, Encoding, Header, Hints, Metadata, Raster};
use crate::storage::{Address, Storage};

pub(in crate::format) fn describe(
    storage: &Storage,
    address: &Address,
    hints: &Hints,
) -> Result<Description> {
    let node = Node::expect(storage, address)?;
    let version = if address.is_remote() { node.version.clone() } else { super::version(address)? };
    let (node, path) = match node.is_array() || Multiscale::of(&node).is_some() {
        true => (node, String::new()),
        false => only_member(storage, &node)?,
    };
    let reader = Reader { storage, hints };
    let (header, layout) = match Multiscale::of(&node).filter(|_| !node.is_array()) {
        Some(image) => reader.image(&node, &image, &path)?,
        None => reader.lone_array(&node, &path)?,
    };
    let headers = array::steps(header, &layout.tiling).map_err(|error| error.at(address))?;
    Ok(Description { version, headers: headers.into() })
}

/// The one array or multiscale image in a group, and its path.
fn only_member(storage: &Storage, group: &Node) -> Result<(Node, String)> {
    // GeoZarr lists its levels from the finest.
    let finest = group.attribute("multiscales")["layout"][0]["asset"].as_str();
    if let Some(path) = finest.filter(|path| !path.contains(['/', '.']))
        && let Some(array) = Node::read(storage, &group.address.join(path))?.filter(Node::is_array)
    {
        return Ok((array, path.into()));
    }
    if group.address.is_remote() {
        bail!(
            Data,
            "{}: is a Zarr group; add the name of one of its arrays to the URL",
            group.address
        );
    }
    let mut paths: Vec<String> = Vec::new();
    for (member, path) in group.members(storage)? {
        let is_level = paths.iter().any(|image| path.starts_with(&format!("{image}/")));
        if !is_level && (member.rank() >= 2 || Multiscale::of(&member).is_some()) {
            paths.push(path);
        }
    }
    let path = array::only_one(&paths).map_err(|error| error.at(&group.address))?;
    Ok((Node::expect(storage, &group.address.join(path))?, path.into()))
}

struct Reader<'a> {
    storage: &'a Storage,
    hints: &'a Hints,
}

impl Reader<'_> {
    fn image(
        &self,
        group: &Node,
        image: &Multiscale<'_>,
        path: &str,
    ) -> Result<(Header, Arc<Layout>)> {
        let paths = image.paths().map_err(|error| error.at(&group.address))?;
        let level = |number: usize| {
            let node = Node::expect(self.storage, &group.address.join(paths[number]))?;
            self.array(&node, &joined(path, paths[number]), Some(group), Some((image, number)))
        };
        let (mut header, layout) = level(0)?;
        let steps =
            |layout: &Layout| layout.tiling.axes.find('t').map(|dim| layout.tiling.shape[dim]);
        for number in 1..if self.hints.overviews { paths.len().min(MAX_LEVELS) } else { 0 } {
            let (coarser, its_layout) = level(number)?;
            let values = |header: &Header| (header.bands, header.data_type, header.grid.is_some());
            if values(&coarser) == values(&header) && steps(&its_layout) == steps(&layout) {
                header.overviews.push(Header { keeps_values: image.keeps_values(), ..coarser });
            }
        }
        Ok((header, layout))
    }

    /// An array that may yet be a level of an image around it.
    fn lone_array(&self, node: &Node, path: &str) -> Result<(Header, Arc<Layout>)> {
        let ancestors = node.ancestors(self.storage)?;
        let level = ancestors.iter().find_map(|(group, path)| {
            let image = Multiscale::of(group)?;
            let number = image.paths().ok()?.iter().position(|level| level == path)?;
            Some((image, number))
        });
        let level = level.as_ref().map(|(image, number)| (image, *number));
        self.array(node, path, ancestors.first().map(|nearest| &nearest.0), level)
    }

    fn array(
        &self,
        node: &Node,
        path: &str,
        group: Option<&Node>,
        level: Option<(&Multiscale<'_>, usize)>,
    ) -> Result<(Header, Arc<Layout>)> {
        let named = |error: crate::Error| error.at(&node.address);
        let geo = Geo::of(self.storage, node, group)?;
        let names = level.map(|(image, _)| image.axis_names()).filter(|names| !names.is_empty());
        let names = names.unwrap_or_else(|| node.axis_names());
        let axes = Axes::choose(self.hints.axes.as_deref(), &names, node.rank(), geo.is_some())
            .map_err(named)?;
        let layout = Arc::new(layout::parse(&node.document, path, axes).map_err(named)?);
        let tiling = &layout.tiling;
        let mut header = tiling.header(Encoding::Zarr(layout.clone()), false);
        if let Some(geo) = geo {
            header.grid = Some(geo.grid(&tiling.axes, &tiling.shape)?);
            header.set_nodata(geo::nodata(node));
        } else if let Some((image, number)) = level {
            header.grid = image.grid(number, &tiling.axes).map_err(named)?;
            header.set_nodata(geo::nodata(node).filter(|_| node.attributes.contains_key("nodata")));
        }
        if header.grid.is_none() {
            header.grid = voxels::from_attributes(&node.attributes, &tiling.axes).map_err(named)?;
        }
        header.mask = self.mask(node, path, &header)?.map(Box::new);
        Ok((header, layout))
    }

    /// The ancillary array that marks the valid pixels of another, as in a converted copy.
    fn mask(&self, node: &Node, path: &str, of: &Header) -> Result<Option<Header>> {
        let name = node.attribute("ancillary_variables").as_str().unwrap_or_default();
        let mask = geo::sibling(self.storage, node, name)?;
        let Some(mask) = mask.filter(|mask| mask.attribute("flag_meanings") == "invalid valid")
        else {
            return Ok(None);
        };
        let folder = if path.is_empty() {
            ".."
        } else {
            path.rsplit_once('/').map_or("", |(folder, _)| folder)
        };
        let axes = Axes::choose(None, &mask.axis_names(), mask.rank(), true);
        let layout =
            axes.and_then(|axes| layout::parse(&mask.document, &joined(folder, name), axes));
        let layout = Arc::new(layout.map_err(|error| error.at(&mask.address))?);
        let header = layout.tiling.header(Encoding::Zarr(layout.clone()), false);
        if (header.shape, header.bands, header.data_type) != (of.shape, 1, crate::DataType::U8) {
            bail!(
                Data,
                "{}: is no mask of uint8 in the shape of {}; check `axes`",
                mask.address,
                node.address
            );
        }
        Ok(Some(Header { grid: of.grid.clone(), ..header }))
    }
}

/// The attributes of the array, over those of the groups around it.
pub(in crate::format) fn metadata(
    storage: &Storage,
    raster: &Raster,
    layout: &Layout,
) -> Result<Metadata> {
    let address = if layout.path.is_empty() {
        raster.address.clone()
    } else {
        raster.address.join(&layout.path)
    };
    let node = Node::expect(storage, &address)?;
    let outer = node.ancestors(storage)?.into_iter().rev().flat_map(|(group, _)| group.attributes);
    Ok(array::metadata(outer.chain(node.attributes).collect(), raster.header.bands))
}
