//! From entries and their headers to assets.

use std::collections::HashMap;
use std::sync::Arc;

use super::entries::Entry;
use super::lattice;
use super::opening::Opening;
use super::source::{Choices, Settings, place_by_catalogue, place_together};
use crate::dataset::config::Layer;
use crate::dataset::index::{Asset, Listed, Opened, Source};
use crate::error::{Error, ErrorKind, Result, bail, error};
use crate::format::{Cadence, Description, Header, Hints};
use crate::geometry::{Affine, Crs, Depth, Grid, X, Y, Z};
use crate::parse::period::Period;
use crate::storage::Address;

impl Settings<'_> {
    fn hints(&self) -> Hints {
        Hints {
            axes: self.layer.axes.clone(),
            overviews: !self.config.resolution.is_empty() && self.layer.resolution.is_none(),
            ignore_control_points: self.layer.ignore_control_points,
        }
    }

    /// Reads the headers of the entries, each file's once.
    pub(super) fn assets(&self, opening: &mut Opening, entries: Vec<Entry>) -> Result<Vec<Asset>> {
        let mut places = HashMap::new();
        let mut files = Vec::new();
        for file in entries.iter().flat_map(Entry::all_files) {
            places.entry(file.address.clone()).or_insert_with(|| (files.len(), files.push(file)).0);
        }
        let descriptions = opening.headers.describe(&files, &self.hints(), &self.layer.sources)?;
        let describe = |file: &Listed| descriptions[places[&file.address]].as_ref();
        let choices =
            self.choose(&opening.headers.storage, &entries, |file| describe(file).ok())?;

        let headers = descriptions.iter().flatten().map(|description| &description.header);
        let cadence = Cadence::of(headers.filter_map(|header| header.times.as_deref()));

        let mut assets = Vec::new();
        let mut shared = HashMap::new();
        let mut last_failure = None;
        for entry in entries {
            let in_row = |error: Error| match opening.manifest.as_ref().zip(entry.row) {
                Some((manifest, row)) => error.at(manifest.place(row)),
                None => error,
            };
            let unreadable =
                entry.all_files().find_map(|file| describe(file).err().cloned()).map(in_row);
            if let Some(error) = unreadable {
                if !self.config.skip_unreadable || error.kind() == ErrorKind::Cancelled {
                    return Err(error);
                }
                opening.warn(format!("skipped: {error}"));
                last_failure = Some(error);
                continue;
            }
            let files = entry.all_files().filter_map(|file| Some((file, describe(file).ok()?)));
            let files = Vec::from_iter(files);
            let grids = self.grids(&files).map_err(in_row)?;
            let header = &files[0].1.header;
            if let Some((other, _)) = files.iter().find(|(_, it)| {
                (&it.header.steps, &it.header.times) != (&header.steps, &header.times)
                    && it.header.step_count().max(header.step_count()) > 1
            }) {
                bail!(
                    Data,
                    "{} has other steps in time than {}, a band of the same scene; make them \
                     layers of their own",
                    other.address,
                    files[0].0.address
                );
            }
            let opened = files.iter().zip(&grids).map(|(&(file, description), grid)| {
                self.source(&choices, file, description, grid.clone(), &mut shared)
            });
            let opened: Vec<Source> = opened.collect::<Result<_>>().map_err(in_row)?;
            for step in 0..header.step_count() {
                let mut sources =
                    Vec::from_iter(opened.iter().map(|it| Source { step, ..it.clone() }));
                let quality = sources.pop_if(|_| entry.quality.is_some());
                let own = header.times.as_ref().map(|times| cadence.period(times, step));
                let own = own.or(header.steps.as_ref().map(|_| Period::step(step)));
                assets.push(self.asset(&entry, sources, quality, header, own)?);
            }
        }
        match last_failure {
            Some(error) if assets.is_empty() => Err(error.at("no file can be read")),
            _ => Ok(assets),
        }
    }

    fn asset(
        &self,
        entry: &Entry,
        sources: Vec<Source>,
        quality: Option<Source>,
        header: &Header,
        own_time: Option<Period>,
    ) -> Result<Asset> {
        let pixels =
            |index: &usize| sources[*index].shape.iter().map(|&it| it as u128).product::<u128>();
        let finest = (0..sources.len()).rev().max_by_key(pixels).unwrap_or(0);
        let file = &entry.files[0].address;
        let time = match header.step_count() {
            2.. => own_time,
            _ if self.layer.undated => None,
            _ if self.layer.date_tags && header.times.is_none() => {
                let date = header.date.as_ref().ok_or_else(|| {
                    error!(
                        Data,
                        "{file}: has no date among its tags; take dates from names with `pattern`"
                    )
                })?;
                Some(Period::parse(date).map_err(|error| error.at(file))?)
            }
            _ => entry.time.or(own_time),
        };
        if self.layer.undated && time.is_some() {
            bail!(
                Config,
                "{file}: has several steps in time, so it cannot be `undated`; remove that"
            );
        }
        Ok(Asset {
            sources: sources.into(),
            quality: quality.map(Box::new),
            finest,
            time,
            hour: entry.hour,
            row: entry.row,
            namesake: None,
        })
    }

    /// Rows of a manifest that name one file share its `Opened`, and so its cached blocks.
    fn source(
        &self,
        choices: &Choices,
        file: &Listed,
        description: &Description,
        grid: Option<Grid>,
        shared: &mut HashMap<(Address, Vec<String>), Arc<Opened>>,
    ) -> Result<Source> {
        let (address, header) = (file.address.clone(), &description.header);
        let is_placed = grid.is_some();
        let grid = grid.unwrap_or(Grid::of_crs(None));
        let grid_unit =
            self.layer.voxel_size.unit().or(header.grid_unit).filter(|_| grid.crs.is_none());
        let key = (address.clone(), file.bands.clone());
        let opened = match shared.get(&key) {
            Some(known) => known.clone(),
            None => Arc::new(self.open(choices, file, description, &grid)?),
        };
        if self.config.manifest.is_some() {
            shared.insert(key, opened.clone());
        }
        Ok(Source { address, grid, grid_unit, shape: header.shape, step: 0, is_placed, opened })
    }

    /// Where each file of one acquisition lies.
    fn grids(&self, files: &[(&Listed, &Description)]) -> Result<Vec<Option<Grid>>> {
        let grid = |(file, description): &(&Listed, &Description)| {
            let header = &description.header;
            let grid = place_by_catalogue(file, header).and_then(|own| self.grid(header, own));
            grid.map_err(|error| error.at(&file.address))
        };
        let mut grids: Vec<_> = files.iter().map(grid).collect::<Result<_>>()?;
        place_together(files, &mut grids)?;
        Ok(grids)
    }

    /// The file's grid, with what the user says in place of its own.
    fn grid(&self, header: &Header, mut grid: Option<Grid>) -> Result<Option<Grid>> {
        let Layer { voxel_size, origin, assume_crs, .. } = self.layer;
        if let Some(why) = header.irregular.as_ref().filter(|_| voxel_size.is_empty()) {
            bail!(
                Data,
                "{why}; resample it to a regular grid, or set `voxel_size` to read it as plain \
                 pixels"
            );
        }
        let unit = voxel_size.unit().or(header.grid_unit);
        if !voxel_size.is_empty() || !origin.is_empty() {
            let own = grid.unwrap_or(Grid::of_crs(None));
            // Settings without a unit are in that of the grid.
            let per_unit = match own.crs.as_ref().map(Crs::metres_per_unit) {
                Some(Some(metres)) => metres * 1e9,
                None if unit.is_some() => 1.0,
                _ if voxel_size.unit().or(origin.unit()).is_none() => 1.0,
                _ => bail!(
                    Config,
                    "its grid has no unit of length; give `voxel_size` and `origin` without one"
                ),
            };
            let factor = |unit: Option<f64>| unit.map_or(1.0, |unit| unit / per_unit);
            let of_size = factor(voxel_size.unit());
            let of_own =
                if header.grid_unit.is_none() && own.crs.is_none() { of_size } else { 1.0 };
            let [a, _, c, _, e, f] = own.affine.0;
            let size =
                lattice::per_axis("voxel_size", &voxel_size.times(of_size), header.is_volume)?
                    .map_or([own.depth.step, e, a], |size| size.map(|side| side.unwrap_or(1.0)));
            let origin = origin.times(factor(origin.unit().or(voxel_size.unit())));
            let corner = lattice::per_axis("origin", &origin, header.is_volume)?
                .map_or([own.depth.origin, f, c].map(|at| at * of_own), |at| {
                    at.map(|at| at.unwrap_or(0.0))
                });
            if voxel_size.numbers.iter().any(|side| *side <= 0.0) {
                bail!(Config, "voxel_size must be more than 0 on each axis");
            }
            let affine = Affine([size[X], 0.0, corner[X], 0.0, size[Y], corner[Y]]);
            grid = Some(Grid {
                affine,
                crs: own.crs,
                depth: Depth { origin: corner[Z], step: size[Z] },
            });
        }
        if let (Some(grid), Some(crs)) = (&mut grid, assume_crs)
            && grid.crs.as_ref().is_none_or(Crs::is_local)
        {
            let crs = crs.parse::<Crs>()?;
            if grid.crs.is_none() && unit.is_some() {
                let Some(metres) = crs.metres_per_unit() else {
                    bail!(
                        Config,
                        "has coordinates in a unit of length, but assume_crs is in degrees; correct it"
                    );
                };
                grid.affine = Affine(grid.affine.0.map(|term| term / 1e9 / metres));
            }
            grid.crs = Some(crs);
        }
        Ok(grid.filter(|grid| grid.affine.is_invertible()))
    }
}
