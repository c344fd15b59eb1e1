//! Which maps there are, where they lie, and what they are called.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::resizing::{Resizing, Scale, SourceGrid};
use crate::dataset::{Asset, Dataset, Scene, Source};
use crate::error::{Result, bail};
use crate::format::nifti::{self, Orientation};
use crate::format::{DataType, Metadata, Times, is_container_path};
use crate::geometry::{Affine, Grid, Index, Window};
use crate::parse::calendar::Calendar;
use crate::parse::period::Period;
use crate::storage::Address;
use crate::write::blocks::FileFormat;
use crate::write::contents::Contents;

/// The plan of one map.
#[derive(Clone)]
pub(super) struct OutputPlan {
    pub path: PathBuf,
    pub shape: Index,
    /// `None` if its source has none.
    pub grid: Option<Grid>,
    /// Its scenes, each with what takes a window from the scene's grid to the hull of them all.
    pub scenes: Vec<(usize, Index)>,
    /// The shape of that hull, and how its pixels become the map's.
    pub hull: Index,
    pub resizing: Resizing,
    /// Where it starts, if it is a job's part of a map.
    pub corner: Index,
    /// What the sides of its shards must divide, if jobs make it.
    pub shard_unit: Option<Index>,
    /// Its time axis, if it has one.
    pub dates: Vec<Period>,
    /// Whether a grid without a CRS places it beside other files, and is in nanometres.
    pub shares_plane: bool,
    pub has_unit: bool,
    pub orientation: Orientation,
    pub date: Option<String>,
    /// What it is made from; empty until it is known to be this rank's.
    pub record: String,
}

impl OutputPlan {
    /// The pixels that a window on its hull fills.
    pub(super) fn frame(&self, window: &Window) -> Window {
        self.resizing.window(window).relative_to(self.corner)
    }

    /// These contents, at its place and dates. A time axis is left to the caller.
    pub(super) fn placed(&self, contents: Contents) -> Contents {
        let calendar = Calendar::default();
        let instants = self.dates.iter().map(|date| date.times_in(calendar)[0]).collect();
        let times = Times { calendar, instants, bounds: self.dates[..].into() };
        Contents {
            shape: self.shape,
            grid: self.grid.clone(),
            orientation: self.orientation.clone(),
            shares_plane: self.shares_plane,
            times: (!self.dates.is_empty()).then_some(times),
            ..contents
        }
    }

    pub(super) fn is_map(&self) -> bool {
        self.placed(Contents::new(1, DataType::U8, Metadata::default())).is_map()
    }
}

/// A scene, and what tells its map from others.
pub(super) struct Label {
    pub scene: usize,
    pub name: String,
    pub date: Option<String>,
}

/// A map for each name that `output` gives to the scenes.
pub(super) fn outputs(
    dataset: &Dataset,
    output: &Path,
    labels: Vec<Label>,
    (scale, source_grid): (Scale, bool),
) -> Result<Vec<OutputPlan>> {
    let mut groups: IndexMap<PathBuf, Vec<Label>> = IndexMap::new();
    for label in labels {
        let source = first_asset(dataset, &dataset.scenes()[label.scene]).main();
        let extension = match orientation_of(source) {
            Some(_) => "nii.gz",
            None if dataset.is_volume() => "zarr",
            None => "tif",
        };
        groups.entry(path_of(output, &label, extension)).or_default().push(label);
    }
    dataset.keep_inputs_from(groups.keys())?;
    let map = |(path, scenes): (PathBuf, Vec<Label>)| {
        let format = FileFormat::of(&path).map_err(|error| error.at(path.display()))?;
        if format == FileFormat::Cog && dataset.is_volume() {
            bail!(Config, "{}: a GeoTIFF has no z axis; end the name in .zarr", path.display());
        }
        join(dataset, path, &scenes, (scale, source_grid))
    };
    groups.into_iter().map(map).collect()
}

pub(super) fn first_asset<'a>(dataset: &'a Dataset, scene: &Scene) -> &'a Asset {
    dataset.asset(&dataset.placements()[scene.placements.start])
}

fn orientation_of(source: &Source) -> Option<&Orientation> {
    nifti::orientation(&source.opened().values.raster.header)
}

/// Each scene has the name of its first file, with a number if another of its date has that name.
pub(super) fn labels(dataset: &Dataset) -> Vec<Label> {
    let mut taken = HashMap::new();
    let label = |(number, scene): (usize, &Scene)| {
        let mut name = stem(first_asset(dataset, scene).address());
        while let Some(count) = taken.get_mut(&(name.to_lowercase(), scene.time)) {
            *count += 1;
            name = format!("{name}-{count}");
        }
        taken.insert((name.to_lowercase(), scene.time), 1);
        Label { scene: number, name, date: scene.time.map(|time| time.to_string()) }
    };
    dataset.scenes().iter().enumerate().map(label).collect()
}

/// A file's name without its extension. An array's follows those of its container and groups.
fn stem(address: &Address) -> String {
    let mut parts = vec![address.name()];
    let mut address = address.clone();
    while !parts[0].contains('.')
        && is_container_path(&address)
        && let Some(parent) = address.parent()
    {
        parts.insert(0, parent.name());
        address = parent;
    }
    let name = parts[0].strip_suffix(".gz").or(parts[0].strip_suffix(".GZ")).unwrap_or(&parts[0]);
    parts[0] = Path::new(name).file_stem().unwrap_or_default().to_string_lossy().into();
    // The names of remote files are not ours to trust.
    parts.join("_").trim_start_matches('.').replace(['/', '\\', '\0'], "_")
}

fn path_of(output: &Path, Label { name, date, .. }: &Label, extension: &str) -> PathBuf {
    let date =
        date.as_ref().map(|date| date.replace(|c: char| !c.is_alphanumeric() && c != '-', ""));
    let date = date.as_deref();
    let filled = output
        .to_str()
        .map(|text| text.replace("{date}", date.unwrap_or("undated")).replace("{scene}", name));
    let path = filled.map_or_else(|| output.into(), PathBuf::from);
    if FileFormat::of(output).is_ok() || (output.extension().is_some() && !output.is_dir()) {
        return path;
    }
    let date = date.map_or(String::new(), |date| format!("_{date}"));
    path.join(format!("{name}{date}.{extension}"))
}

/// The grid and the shape of the files of some scenes, if they have one grid.
fn files_of(dataset: &Dataset, scenes: &[(usize, Index)]) -> Option<(Grid, Index)> {
    let first = first_asset(dataset, &dataset.scenes()[scenes[0].0]);
    let mut hull = Window::of_shape(first.main().shape);
    for &(scene, _) in scenes {
        for placement in &dataset.placements()[dataset.scenes()[scene].placements.clone()] {
            let asset = dataset.asset(placement);
            let extent = Window::of_shape(asset.main().shape);
            hull = hull.hull(&extent.shifted(first.grid().offset_of(asset.grid(), &extent)?));
        }
    }
    Some((first.grid().starting_at(hull.start), hull.shape()))
}

fn join(
    dataset: &Dataset,
    path: PathBuf,
    labels: &[Label],
    (scale, source_grid): (Scale, bool),
) -> Result<OutputPlan> {
    let first = &dataset.scenes()[labels[0].scene];
    let mut hull = first.hull;
    let mut scenes = Vec::new();
    for &Label { scene: number, ref date, .. } in labels {
        let scene = &dataset.scenes()[number];
        let [a, b] = [first, scene].map(|scene| first_asset(dataset, scene));
        let offset = first
            .grid
            .offset_of(&scene.grid, &scene.hull)
            .filter(|_| first.grid.crs.is_some() || a.row == b.row);
        let (problem, remedy) = match offset {
            _ if *date != labels[0].date => ("are of different dates", "or a name with {date}"),
            None if first.grid.crs.is_some() => {
                ("lie on different grids", "or set the dataset's `crs` for one map")
            }
            None => ("lie in different spaces", "or a name with {scene}"),
            Some(offset) => {
                hull = hull.hull(&scene.hull.shifted(offset));
                scenes.push((number, offset));
                continue;
            }
        };
        bail!(
            Data,
            "{}: cannot hold both {} and {}, which {problem}; give a folder for a map of each, \
             {remedy}",
            path.display(),
            a.address(),
            b.address()
        );
    }
    for (_, offset) in &mut scenes {
        *offset = Window::new(*offset, [0; 3]).relative_to(hull.start).start;
    }
    let seen = first.grid.starting_at(hull.start);
    let mut resizing = Resizing { scale, source: None };
    let (mut grid, mut shape) = (scale.grid(&seen), scale.sides(hull.shape()));
    if source_grid {
        let files = files_of(dataset, &scenes);
        let on =
            |(grid, shape): &(Grid, Index)| SourceGrid::new((&seen, hull.shape()), (grid, *shape));
        resizing.source = files.as_ref().and_then(on);
        let Some(files) = files.filter(|_| resizing.source.is_some()) else {
            bail!(
                Config,
                "{}: cannot have the grid of its files, as they have several, or are turned or \
                 projected when they are read; drop `source_grid`",
                path.display()
            );
        };
        (grid, shape) = files;
    }
    grid.affine = Affine::translation(first.shift.map(|shift| -shift)).after(&grid.affine);
    let source = first_asset(dataset, first).main();
    let is_placed = grid.crs.is_some() || source.is_placed;
    // The table of a folder of chips spells a step as a bare number, and a year has four digits.
    let is_number =
        labels[0].date.iter().any(|date| date.len() != 4 && date.parse::<u32>().is_ok());
    let is_step = first.time.map_or(is_number, |time| time.is_step());
    Ok(OutputPlan {
        path,
        shape,
        hull: hull.shape(),
        resizing,
        corner: [0; 3],
        shard_unit: None,
        dates: Vec::new(),
        shares_plane: source.opened().values.raster.header.shares_plane,
        orientation: orientation_of(source).cloned().unwrap_or_default(),
        has_unit: grid.crs.is_none() && source.grid_unit.is_some(),
        grid: is_placed.then_some(grid),
        scenes,
        date: labels[0].date.clone().filter(|_| !is_step),
        record: String::new(),
    })
}
