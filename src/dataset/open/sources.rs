//! From entries and their headers to assets.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::entries::Entry;
use super::headers::Headers;
use super::lattice;
use super::opening::Opening;
use super::source::Settings;
use crate::dataset::config::Layer;
use crate::dataset::index::{Asset, Listed, Opened, Source};
use crate::error::{Error, ErrorKind, Result, bail, error};
use crate::format::{Description, Header, Hints};
use crate::geometry::{Affine, Crs, Depth, Grid, X, Y, Z};
use crate::parse::period::Period;
use crate::storage::{Address, Storage};

impl Settings<'_> {
    fn hints(&self) -> Hints {
        Hints { axes: self.layer.axes.clone(), overviews: !self.config.resolution.is_empty() }
    }

    /// Reads the headers that are needed to place the entries, each file's once.
    pub(super) fn assets(&self, opening: &mut Opening, entries: Vec<Entry>) -> Result<Vec<Asset>> {
        let mut places = HashMap::new();
        let unplaced = entries.iter().flat_map(Entry::all_files);
        let mut files = Vec::new();
        for file in unplaced.filter(|file| file.location.is_none()) {
            places.entry(file.address.clone()).or_insert_with(|| (files.len(), files.push(file)).0);
        }
        let descriptions = opening.headers.describe(&files, &self.hints(), &self.layer.sources)?;
        let describe = |file: &Listed| {
            places
                .get(&file.address)
                .map(|&place| descriptions[place].as_ref().map_err(Error::clone))
                .transpose()
        };

        let mut assets = Vec::new();
        let mut shared = HashMap::new();
        let mut last_failure = None;
        for entry in entries {
            let in_row = |error: Error| match opening.manifest.as_ref().zip(entry.row) {
                Some((manifest, row)) => error.at(manifest.place(row)),
                None => error,
            };
            let unreadable = entry.all_files().find_map(|file| describe(file).err()).map(in_row);
            if let Some(error) = unreadable {
                if !self.config.skip_unreadable || error.kind() == ErrorKind::Cancelled {
                    return Err(error);
                }
                opening.warn(format!("skipped: {error}"));
                last_failure = Some(error);
                continue;
            }
            let first = describe(&entry.files[0])?;
            for step in 0..first.map_or(1, |description| description.header.step_count()) {
                let mut source = |file: &Listed| {
                    let storage = &opening.headers.storage;
                    self.source(storage, file, describe(file)?, step, &mut shared).map_err(in_row)
                };
                let sources = entry.files.iter().map(&mut source).collect::<Result<_>>()?;
                let quality = entry.quality.as_ref().map(source).transpose()?;
                let header = first.map(|description| &description.header);
                assets.push(self.asset(&entry, sources, quality, header, step)?);
            }
        }
        let warning = |source: &Source| {
            let values = &source.opened.get().filter(|_| self.layer.nodata.is_none())?.values;
            let conflict = values.raster.header.nodata_conflict(&values.bands)?;
            Some(format!(
                "{}: {conflict}; choose `bands` that agree, or set `nodata`",
                source.address()
            ))
        };
        opening.warnings.extend(assets.iter().flat_map(Asset::all_sources).find_map(warning));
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
        header: Option<&Header>,
        step: u32,
    ) -> Result<Asset> {
        let pixels =
            |index: &usize| sources[*index].shape.iter().map(|&it| it as u128).product::<u128>();
        let finest = (0..sources.len()).rev().max_by_key(pixels).unwrap_or(0);
        let file = &entry.files[0].address;
        let time = match header {
            Some(Header { steps: Some(steps), .. }) => Some(steps.time(step)),
            Some(header) if self.layer.date_tags => {
                let date = header.date.as_ref().ok_or_else(|| {
                    error!(
                        Data,
                        "{file}: has no date among its tags; take dates from names with `pattern`"
                    )
                })?;
                Some(Period::parse(date).map_err(|error| error.at(file))?)
            }
            _ => entry.time,
        };
        Ok(Asset {
            sources: sources.into(),
            quality: quality.map(Box::new),
            finest,
            time,
            row: entry.row,
            namesake: None,
        })
    }

    /// Rows of a manifest that name one file share its `Opened`, and so its cached blocks.
    fn source(
        &self,
        storage: &Storage,
        file: &Listed,
        description: Option<&Description>,
        step: u32,
        shared: &mut HashMap<(Address, Vec<String>), Arc<Opened>>,
    ) -> Result<Source> {
        let listed = Listed { location: None, ..file.clone() };
        let opened = OnceLock::new();
        let (description, header) = match (&file.location, description) {
            (Some((grid, shape)), _) => {
                return Ok(Source {
                    listed,
                    grid: grid.clone(),
                    shape: *shape,
                    step,
                    is_placed: true,
                    opened,
                });
            }
            (None, Some(description)) if step < description.header.step_count() => {
                (description, &description.header)
            }
            _ => bail!(
                Data,
                "{}: has fewer time steps than the other bands of its scene",
                file.address
            ),
        };
        let grid = self.grid(header).map_err(|error| error.at(&file.address))?;
        let source = Source {
            listed,
            is_placed: grid.is_some(),
            grid: grid.unwrap_or(Grid::of_crs(None)),
            shape: header.shape,
            step,
            opened,
        };
        let key = (file.address.clone(), file.bands.clone());
        let made = match shared.get(&key) {
            Some(known) => known.clone(),
            None => Arc::new(self.open(storage, &source, description)?),
        };
        if self.config.manifest.is_some() || header.steps.is_some() {
            shared.insert(key, made.clone());
        }
        source.opened.get_or_init(|| made);
        Ok(source)
    }

    /// The file's grid, with what the user says in place of its own.
    fn grid(&self, header: &Header) -> Result<Option<Grid>> {
        let Layer { voxel_size, origin, assume_crs, .. } = self.layer;
        let mut grid = header.grid.clone();
        if !voxel_size.is_empty() || !origin.is_empty() {
            let own = grid.unwrap_or(Grid::of_crs(None));
            let [a, _, c, _, e, f] = own.affine.0;
            let size = lattice::per_axis("voxel_size", voxel_size, header.is_volume)?
                .map_or([own.depth.step, e, a], |size| size.map(|side| side.unwrap_or(1.0)));
            let corner = lattice::per_axis("origin", origin, header.is_volume)?
                .map_or([own.depth.origin, f, c], |at| at.map(|at| at.unwrap_or(0.0)));
            if voxel_size.iter().any(|side| *side <= 0.0) {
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
            grid.crs = Some(crs.parse::<Crs>()?);
        }
        Ok(grid.filter(|grid| grid.affine.is_invertible()))
    }

    /// Opens the sources that a catalogue placed.
    pub(super) fn open_rest(&self, headers: &mut Headers, assets: &[Asset]) -> Result<()> {
        let sources = assets.iter().flat_map(Asset::all_sources);
        let sources: Vec<&Source> =
            sources.filter(|source| source.opened.get().is_none()).collect();
        let files: Vec<&Listed> = sources.iter().map(|source| &source.listed).collect();
        for (source, description) in
            sources.iter().zip(headers.describe(&files, &self.hints(), &self.layer.sources)?)
        {
            let description = description?;
            if description.header.shape != source.shape {
                bail!(
                    Data,
                    "{}: does not have the shape that its STAC item gives; correct proj:shape",
                    source.address()
                );
            }
            let opened = Arc::new(self.open(&headers.storage, source, &description)?);
            source.opened.get_or_init(|| opened);
        }
        Ok(())
    }
}
