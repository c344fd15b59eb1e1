//! Chooses what is read of one file: its level, its bands, and what marks its valid pixels.

use super::lattice;
use crate::dataset::config::{Config, Layer, Resampling};
use crate::dataset::index::{BandGroup, Marker, Opened, Source};
use crate::error::{Result, bail, error, suggestion};
use crate::format::{Description, Header, Raster};
use crate::geometry::{Affine, Depth, Grid};
use crate::storage::Storage;

/// What opening a layer's files depends on.
pub(super) struct Settings<'a> {
    pub config: &'a Config,
    pub layer: &'a Layer,
    pub resampling: Resampling,
}

impl Settings<'_> {
    pub(super) fn open(
        &self,
        storage: &Storage,
        source: &Source,
        description: &Description,
    ) -> Result<Opened> {
        let full = &description.header;
        let raster = |header: &Header| {
            let header = Header { mask: None, overviews: Vec::new(), ..header.clone() };
            Raster::new(source.address().clone(), description.version.clone(), header)
        };
        let (header, overview) = self.level(source, full)?;
        let bands = choose_bands(storage, &source.listed.bands, || raster(full), full.bands)
            .map_err(|error| error.at(source.address()))?;
        let band_group = |header, band| {
            Marker::BandGroup(Box::new(BandGroup { raster: raster(header), bands: vec![band] }))
        };
        let marker = match (&header.mask, full.alpha) {
            (Some(mask), _) => Some(band_group(mask, 0)),
            (None, Some(alpha)) => Some(
                bands
                    .iter()
                    .position(|&band| band == alpha)
                    .map_or_else(|| band_group(header, alpha), Marker::Band),
            ),
            (None, None) => None,
        };
        let nodata =
            self.layer.chosen_nodata()?.unwrap_or(source.listed.nodata.or(full.nodata_of(&bands)));
        let nodata = nodata.filter(|&nodata| full.data_type.holds(nodata));
        let listed = &source.listed.scaling;
        let scaling = |&band: &usize| {
            listed.get(band).or(listed.first()).copied().unwrap_or(full.meaning.scaling_of(band))
        };
        Ok(Opened {
            scaling: bands.iter().map(scaling).collect(),
            values: BandGroup { raster: raster(header), bands },
            marker,
            nodata,
            overview: overview.map(Box::new),
        })
    }

    /// The coarsest level that is fit for the layer and as fine as the resolution asked for, with
    /// its pixels in those of the file.
    fn level<'a>(&self, source: &Source, full: &'a Header) -> Result<(&'a Header, Option<Grid>)> {
        let (Some(base), false) = (&full.grid, full.overviews.is_empty()) else {
            return Ok((full, None));
        };
        let wanted = lattice::reduction(self.config, &source.grid, source.shape, full.is_volume)?;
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

fn choose_bands(
    storage: &Storage,
    wanted: &[String],
    raster: impl Fn() -> Raster,
    count: usize,
) -> Result<Vec<usize>> {
    if wanted.is_empty() {
        return Ok((0..count).collect());
    }
    let has_names = wanted.iter().any(|band| band.parse::<i64>().is_err());
    let names = if has_names { raster().metadata(storage)?.band_names } else { Vec::new() };
    let find = |band: &String| match band.parse::<i64>() {
        Ok(number) if (1..=count as i64).contains(&number) => Ok(number as usize - 1),
        Ok(_) => bail!(Data, "has no band {band}; its bands are numbered from 1 to {count}"),
        Err(_) => names.iter().position(|name| name.eq_ignore_ascii_case(band)).ok_or_else(|| {
            let advice =
                suggestion(band, names.iter().map(String::as_str).filter(|name| !name.is_empty()));
            error!(Data, "has no band named `{band}`; give its number, or a name: {advice}")
        }),
    };
    wanted.iter().map(find).collect()
}
