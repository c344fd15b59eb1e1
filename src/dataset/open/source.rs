//! Chooses what is read of one file: its level, its bands, and what marks its valid pixels.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::entries::Entry;
use super::{band_order, lattice};
use crate::dataset::config::{Config, Layer, Resampling};
use crate::dataset::index::{BandGroup, Listed, Marker, Opened};
use crate::error::{Result, bail, error};
use crate::format::{Description, Header, Meaning, Raster, alpha};
use crate::geometry::{Affine, Bounds, Depth, Grid, Window};
use crate::storage::{Address, Storage};

/// The most files of a layer whose pixels are looked at to tell alpha from data.
const MAX_LOOKS: usize = 12;

/// What opening a layer's files depends on.
pub(super) struct Settings<'a> {
    pub config: &'a Config,
    pub layer: &'a Layer,
    pub resampling: Resampling,
}

/// What is decided for all files of a layer together.
pub(super) struct Choices {
    /// For files whose bands are not in the layer's order.
    orders: HashMap<Address, Vec<usize>>,
    /// Whether a band that is tagged as alpha is alpha, unless its name says otherwise.
    is_alpha: bool,
}

impl Settings<'_> {
    /// `describe` gives nothing for a file that cannot be read.
    pub(super) fn choose<'a>(
        &self,
        storage: &Storage,
        entries: &[Entry],
        describe: impl Fn(&Listed) -> Option<&'a Description>,
    ) -> Result<Choices> {
        let mut alike: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let mut tagged = Vec::new();
        for (place, file) in entries.iter().flat_map(|entry| entry.files.iter().enumerate()) {
            let Some(description) = describe(file) else { continue };
            let header = &description.header;
            let meaning = header.named_by(&file.stated);
            if header.alpha.is_some_and(|band| alpha::by_name(&meaning, band).is_none()) {
                tagged.push((&file.address, description));
            }
            if file.bands.is_empty() && header.bands > 1 {
                alike.entry((place, header.bands)).or_default().push((&file.address, meaning));
            }
        }
        let mut orders = HashMap::new();
        for files in alike.values() {
            let moved = band_order::line_up(files)?;
            orders.extend(moved.into_iter().map(|(file, order)| (file.clone(), order)));
        }
        let is_alpha = self.layer.alpha.map_or_else(|| self.is_alpha(storage, tagged), Ok)?;
        Ok(Choices { orders, is_alpha })
    }

    /// Looks at files that are spread over the layer, whatever order they were listed in.
    fn is_alpha(
        &self,
        storage: &Storage,
        mut files: Vec<(&Address, &Description)>,
    ) -> Result<bool> {
        files.sort_by_key(|(address, _)| *address);
        files.dedup_by_key(|(address, _)| *address);
        let count = files.len().min(MAX_LOOKS);
        // The first, the last and the middle come first.
        let turns = [0, 11, 5, 2, 8, 1, 10, 4, 7, 3, 9, 6].into_iter().filter(|&turn| turn < count);
        let rasters = turns.map(|turn| {
            let (address, Description { version, header }) =
                files[turn * (files.len() - 1) / (count - 1).max(1)];
            Raster::new(address.clone(), version.clone(), header.clone())
        });
        let memory = self.config.usual_memory().0 as usize;
        let fit = rasters.filter(|raster| {
            raster.decode_bytes(0, &Vec::from_iter(0..raster.header.bands)) <= memory
        });
        alpha::is_alpha(storage, fit)?.ok_or_else(|| {
            error!(
                Data,
                "the last band is transparency in some files and data in others, though all tag it \
                 as alpha; set `alpha` to true or false, or make them two layers"
            )
        })
    }

    pub(super) fn open(
        &self,
        choices: &Choices,
        file: &Listed,
        description: &Description,
        grid: &Grid,
    ) -> Result<Opened> {
        let at_file = |error: crate::Error| error.at(&file.address);
        let full = &*self.header(file, &description.header).map_err(at_file)?;
        let (header, overview) = self.level(grid, full)?;
        let bands = match choices.orders.get(&file.address) {
            _ if !file.bands.is_empty() => {
                band_order::find(&file.bands, &full.meaning, &file.stated, full.bands)
                    .map_err(at_file)?
            }
            Some(order) => order.clone(),
            None => (0..full.bands).collect(),
        };
        let alpha = full.alpha.filter(|&band| {
            let named = || alpha::by_name(&full.meaning, band);
            self.layer.alpha.or_else(named).unwrap_or(choices.is_alpha)
        });
        let group = |header, bands| BandGroup {
            raster: Raster::new(file.address.clone(), description.version.clone(), header),
            bands,
        };
        // An overview means what its file means.
        let values = || Header {
            mask: None,
            overviews: Vec::new(),
            meaning: full.meaning.clone(),
            band_nodata: full.band_nodata.clone(),
            alpha,
            ..header.clone()
        };
        let apart = |header, bands| Some(Marker::BandGroup(Box::new(group(header, bands))));
        let lacks_bands = || (0..full.bands).any(|band| !bands.contains(&band));
        // The mask of a warped scene says only where the scene is, and alpha says that too.
        let mask = header.mask.as_ref().filter(|mask| alpha.is_none() || !mask.is_coverage());
        let marker = match (mask, alpha) {
            (Some(mask), _) => apart(Header::clone(mask), vec![0]),
            (None, Some(alpha)) => (bands.iter().position(|&band| band == alpha))
                .map_or_else(|| apart(values(), vec![alpha]), |at| Some(Marker::Band(at))),
            // The colour of missing pixels shows only in all bands together.
            _ if !full.meaning.missing_colour.is_empty() && lacks_bands() => {
                apart(values(), (0..full.bands).collect())
            }
            _ => None,
        };
        let nodata = self.layer.chosen_nodata()?.unwrap_or(full.nodata_of(&bands));
        let nodata = nodata.filter(|&nodata| full.data_type.holds(nodata));
        Ok(Opened {
            scaling: bands.iter().map(|&band| full.meaning.scaling_of(band)).collect(),
            values: group(values(), bands),
            marker,
            nodata,
            overview: overview.map(Box::new),
        })
    }

    /// The file's header, with what a catalogue or a preset adds and less what the layer overrides.
    fn header<'h>(&self, file: &Listed, own: &'h Header) -> Result<Cow<'h, Header>> {
        let mut header = Cow::Borrowed(own);
        if !file.stated.is_empty() {
            header.to_mut().add_stated(&file.stated, !self.layer.offset.is_empty())?;
        }
        if self.layer.nodata.is_some() {
            let Header { band_nodata, meaning, .. } = header.to_mut();
            let Meaning { missing, valid_range, missing_colour, .. } = Arc::make_mut(meaning);
            (*band_nodata, *missing, *valid_range, *missing_colour) = Default::default();
        }
        Ok(header)
    }

    /// The coarsest level that is fit for the layer and as fine as the resolution asked for, with
    /// its pixels in those of the file.
    fn level<'a>(&self, grid: &Grid, full: &'a Header) -> Result<(&'a Header, Option<Grid>)> {
        let (Some(base), false) =
            (&full.grid, full.overviews.is_empty() || self.layer.resolution.is_some())
        else {
            return Ok((full, None));
        };
        let wanted = lattice::reduction(self.config, grid, full.shape, full.is_volume)?;
        let fit = |level: &'a Header| {
            let grid = level.grid.as_ref()?;
            let [origin, right, down] = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]]
                .map(|at| base.affine.undo(grid.affine.apply(at)));
            let (width, height) = (right[0] - origin[0], down[1] - origin[1]);
            let depth = Depth {
                origin: base.depth.undo(grid.depth.origin),
                step: grid.depth.step / base.depth.step,
            };
            let is_fine = [depth.step, height, width]
                .iter()
                .zip(wanted)
                .all(|(step, wanted)| *step <= wanted.max(1.0) * 1.01);
            let is_true = level.keeps_values || !self.resampling.keeps_values();
            let affine = Affine([width, 0.0, origin[0], 0.0, height, origin[1]]);
            (is_fine && is_true && level.mask.is_some() == full.mask.is_some())
                .then_some((level, Some(Grid { affine, crs: None, depth })))
        };
        Ok(full.overviews.iter().rev().find_map(fit).unwrap_or((full, None)))
    }
}

/// The file's own grid. A catalogue adds only what the file does not say.
pub(super) fn place_by_catalogue(file: &Listed, header: &Header) -> Result<Option<Grid>> {
    match (&header.grid, &file.location) {
        (Some(own), Some((stated, _))) if own.crs.is_none() && header.shares_plane => {
            Ok(Some(Grid { crs: stated.crs.clone(), ..own.clone() }))
        }
        (own, Some((stated, shape))) if own.as_ref().is_none_or(|own| own.crs.is_none()) => {
            if *shape != header.shape {
                bail!(Data, "does not have the shape that its STAC item gives; correct proj:shape");
            }
            Ok(Some(stated.clone()))
        }
        (own, _) => Ok(own.clone()),
    }
}

/// Gives a band that lacks a CRS, or any place, that of a band of its scene on the same pixels.
pub(super) fn place_together(
    files: &[(&Listed, &Description)],
    grids: &mut [Option<Grid>],
) -> Result<()> {
    let rank = |grid: &Option<Grid>| grid.as_ref().map(|grid| grid.crs.is_some());
    let best = grids.iter().map(rank).max().flatten();
    let (hosts, lost): (Vec<usize>, Vec<usize>) =
        (0..grids.len()).partition(|&at| rank(&grids[at]) == best);
    let shape = |at: usize| files[at].1.header.shape;
    for at in lost {
        let placed = |&host: &usize| {
            let other = grids[host].as_ref()?;
            let Some(own) = &grids[at] else {
                return (shape(at) == shape(host)).then(|| other.clone());
            };
            let bounds = |at| Bounds::of_window(&Window::of_shape(shape(at)));
            let (covered, whole) =
                (bounds(at).mapped(&own.affine).unmapped(&other.affine), bounds(host));
            (whole.grown(0.5).contains(&covered) && covered.grown(0.5).contains(&whole))
                .then(|| Grid { crs: other.crs.clone(), ..own.clone() })
        };
        let Some(grid) = hosts.iter().find_map(placed) else {
            bail!(
                Data,
                "{}: has no CRS, and does not cover the pixels of {}, a band of its scene; \
                 georeference it, or set assume_crs",
                files[at].0.address,
                files[hosts[0]].0.address
            );
        };
        grids[at] = Some(grid);
    }
    Ok(())
}
