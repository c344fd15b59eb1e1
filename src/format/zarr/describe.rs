//! From the address of a Zarr array, or of a group that stands for one, to its headers.

use std::sync::Arc;

use super::changes::Document;
use super::encoding::ZarrEncoding;
use super::multiscale::{MAX_LEVELS, Multiscale};
use super::node::{Node, joined};
use super::parse::{check_shape, parse};
use super::siblings::{self, Siblings};
use super::version;
use crate::error::{Result, bail};
use crate::format::array::{Axes, Cf, groups, names_a_crs};
use crate::format::description::ArrayPath;
use crate::format::{Attributes, DataType, Description, Header, Hints};
use crate::storage::Storage;

pub(crate) fn describe(
    storage: &Storage,
    path: &ArrayPath<'_>,
    hints: &Hints,
) -> Result<Description> {
    let address = path.address;
    let node = Node::expect(storage, address)?;
    let version = if address.is_remote() { node.version.clone() } else { version(path)? };
    let (node, path) = match node.is_array() || Multiscale::of(&node).is_some() {
        true => (node, String::new()),
        false => only_member(storage, &node)?,
    };
    let describer = Describer { storage, hints };
    let mut header = match Multiscale::of(&node).filter(|_| !node.is_array()) {
        Some(image) => describer.image(&node, &image, &path)?,
        None => describer.lone_array(&node, &path)?,
    };
    Arc::make_mut(&mut header.meaning).variable = path;
    Ok(Description { version, header })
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
    let members = group.members(storage)?;
    let variables = members.iter().map(|(member, path)| (path.clone(), siblings::variable(member)));
    let data = groups::data_variables(&Vec::from_iter(variables));
    for (member, path) in members {
        let is_level = paths.iter().any(|image| path.starts_with(&format!("{image}/")));
        if !is_level && (data.contains(&path) || Multiscale::of(&member).is_some()) {
            paths.push(path);
        }
    }
    let path = groups::only_one(&paths).map_err(|error| error.at(&group.address))?;
    Ok((Node::expect(storage, &group.address.join(path))?, path.into()))
}

struct Describer<'a> {
    storage: &'a Storage,
    hints: &'a Hints,
}

impl Describer<'_> {
    fn image(&self, group: &Node, image: &Multiscale<'_>, path: &str) -> Result<Header> {
        let paths = image.paths().map_err(|error| error.at(&group.address))?;
        let level = |number: usize| {
            let node = Node::expect(self.storage, &group.address.join(paths[number]))?;
            self.array(
                &node,
                &joined(path, paths[number]),
                group.attributes.clone(),
                Some((image, number)),
            )
        };
        let mut header = level(0)?;
        for number in 1..if self.hints.overviews { paths.len().min(MAX_LEVELS) } else { 0 } {
            let coarser = level(number)?;
            let values = |header: &Header| (header.bands, header.data_type, header.grid.is_some());
            if values(&coarser) == values(&header) && coarser.step_count() == header.step_count() {
                header.overviews.push(Header { keeps_values: image.keeps_values(), ..coarser });
            }
        }
        Ok(header)
    }

    /// An array that may yet be a level of an image around it.
    fn lone_array(&self, node: &Node, path: &str) -> Result<Header> {
        let ancestors = node.ancestors(self.storage)?;
        let level = ancestors.iter().find_map(|(group, path)| {
            let image = Multiscale::of(group)?;
            let number = image.paths().ok()?.iter().position(|level| level == path)?;
            Some((image, number))
        });
        let level = level.as_ref().map(|(image, number)| (image, *number));
        let outer = ancestors.iter().rev().flat_map(|(group, _)| group.attributes.clone());
        self.array(node, path, outer.collect(), level)
    }

    fn array(
        &self,
        node: &Node,
        path: &str,
        attributes: Attributes,
        level: Option<(&Multiscale<'_>, usize)>,
    ) -> Result<Header> {
        let named = |error: crate::Error| error.at(&node.address);
        check_shape(&node.document).map_err(named)?;
        let variable = siblings::variable(node);
        // An image says all else itself.
        let is_map = names_a_crs(&node.attributes) || names_a_crs(&attributes);
        let only = (level.is_some() && !is_map).then_some(&["t", "time", "time_bounds"][..]);
        let group = Siblings { storage: self.storage, array: node, attributes, only };
        let names = level.map(|(image, _)| image.axis_names()).filter(|names| !names.is_empty());
        let of_image = names.map(|names| Axes::choose(None, &names, node.rank(), is_map));
        let of_image =
            of_image.transpose().map_err(named)?.map(|it| String::from_iter(it.letters()));
        let hint = self.hints.axes.as_deref().or(of_image.as_deref());
        let cf = Cf::new(&variable, &group, hint).map_err(named)?;
        let mut encoding = encoding(node, path, cf.axes.clone())?;
        let mut array = cf.describe(&mut encoding.tiling).map_err(named)?;
        let has_crs = array.grid.as_ref().is_some_and(|grid| grid.crs.is_some());
        if let Some((image, number)) = level.filter(|_| !has_crs)
            && let Some(grid) = image.grid(number, &array.axes).map_err(named)?
        {
            (array.grid, array.grid_unit) = (Some(grid), image.unit(&array.axes));
            (array.shares_plane, array.irregular) = (false, None);
        }
        // Volumes of labels have a fill of 0 that nobody chose, and it is their background.
        if array.fill.is_none() && (has_crs || array.shares_plane) {
            array.fill = siblings::masking_fill(node).and_then(|it| it.as_f64()).map(Into::into);
        }
        let mut header = array.header(Arc::new(encoding)).map_err(named)?;
        header.mask = self.mask(node, path, &header)?.map(Box::new);
        Ok(header)
    }

    /// The ancillary array that marks the valid pixels of another, as in a converted copy.
    fn mask(&self, node: &Node, path: &str, of: &Header) -> Result<Option<Header>> {
        let name = node.attribute("ancillary_variables").as_str().unwrap_or_default();
        let mask = node.sibling(self.storage, name)?;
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
        let axes = axes.map_err(|error| error.at(&mask.address))?;
        let encoding = encoding(&mask, &joined(folder, name), axes)?;
        let header = encoding.tiling.array().header(Arc::new(encoding))?;
        if (header.shape, header.bands, header.data_type) != (of.shape, 1, DataType::U8) {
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

fn encoding(array: &Node, path: &str, axes: Axes) -> Result<ZarrEncoding> {
    let encoding = parse(&array.document, path, axes).map_err(|error| error.at(&array.address))?;
    let document =
        Document { path: joined(path, array.file), version: array.version.clone(), is_fresh: true };
    Ok(ZarrEncoding { document: Some(document), ..encoding })
}
