//! The ground that all layers cover of each placement.

use crate::dataset::index::{Asset, Dataset, Placement, Scene};
use crate::error::{Result, bail};
use crate::geometry::{Bounds, Grid, Projection, Window};
use crate::parse::text::some_files;
use crate::runtime::parallel_map;

/// Finds each placement's ground, drops those that have none, and warns of what would hurt a model.
pub(super) fn measure(dataset: &mut Dataset, warnings: &mut Vec<String>) -> Result<()> {
    let all = dataset.placements();
    let measured = parallel_map("indexing", all.len(), |number| {
        let placement = &all[number];
        let cover = dataset.cover(placement)?;
        let owned = dataset.view(placement).owned(&placement.window)?;
        Ok((cover.hull(), owned.volume() < placement.window.volume() as u64 / 10))
    })?;
    let names = |wanted: &dyn Fn(&(Window, bool)) -> bool| {
        let placements = all.iter().zip(&measured).filter(|(_, measure)| wanted(measure));
        let name = |asset: &Asset| match (dataset.manifest(), asset.row) {
            (Some(manifest), Some(row)) => {
                format!("{} in {}", asset.address(), manifest.place(row))
            }
            _ => asset.address().to_string(),
        };
        some_files(&Vec::from_iter(placements.map(|(placement, _)| name(dataset.asset(placement)))))
    };
    if measured.iter().all(|(ground, _)| ground.is_empty()) {
        bail!(
            Data,
            "the layers have no ground and time in common; check their CRSs and dates:\n{}",
            whereabouts(dataset)?
        );
    }
    if let Some(files) = names(&|(ground, _)| ground.is_empty()) {
        warnings.push(format!(
            "no samples come from {files}: not every layer covers that ground and time"
        ));
    }
    if let Some(files) = names(&|(ground, is_hidden)| *is_hidden && !ground.is_empty())
        .filter(|_| !dataset.primary().is_stack())
    {
        warnings.push(format!(
            "overlapping files hide nearly all of {files}; to sample each, take dates from their \
             names with `pattern`, or set overlap to `separate`"
        ));
    }

    let assets = dataset.primary().assets().len();
    let index = dataset.index_mut();
    let scenes = std::mem::take(&mut index.scenes);
    let placements = std::mem::take(&mut index.placements);
    index.placements_by_asset.resize(assets, Default::default());
    for scene in scenes {
        let start = index.placements.len();
        let number = index.scenes.len() as u32;
        for old in scene.placements.clone() {
            let placement = Placement { scene: number, ground: measured[old].0, ..placements[old] };
            if !placement.ground.is_empty() {
                index.placements_by_asset[placement.asset as usize]
                    .push(index.placements.len() as u32);
                index.placements.push(placement);
            }
        }
        let grounds = index.placements[start..].iter().map(|placement| placement.ground);
        if let Some(hull) = grounds.reduce(|a, b| a.hull(&b)) {
            index.scenes.push(Scene { placements: start..index.placements.len(), hull, ..scene });
        }
    }
    warn_of_scale(dataset, warnings);
    Ok(())
}

fn warn_of_scale(dataset: &Dataset, warnings: &mut Vec<String>) {
    // Nobody enlarges a hundred times on purpose.
    let first = &dataset.placements()[0];
    let own = dataset.asset(first).grid();
    let asked = dataset.grid(first);
    let ([own_side, _], [asked_side, _]) = (own.affine.steps(), asked.affine.steps());
    if own.crs == asked.crs && own_side >= 100.0 * asked_side {
        let unit = if own.crs.is_some() {
            "the units of the CRS"
        } else {
            "nanometres, if it names a unit"
        };
        warnings.push(format!(
            "`resolution` is {asked_side}, but {} has pixels of {own_side}; that is in {unit}",
            dataset.asset(first).address()
        ));
    }

    let sizes = dataset.scenes().iter().map(Scene::pixel_size);
    let (finest, coarsest) =
        sizes.fold((f64::MAX, 0.0f64), |(low, high), size| (low.min(size), high.max(size)));
    if coarsest > finest * 1.1 {
        warnings.push(format!(
            "pixel sizes range from {finest:.4} to {coarsest:.4}, so windows differ in scale; set \
             `resolution` to make them alike"
        ));
    }
}

/// A line for each layer that says where and when its first file lies.
fn whereabouts(dataset: &Dataset) -> Result<String> {
    let mut lines = Vec::new();
    for (layer, asset) in
        dataset.layers().iter().filter_map(|layer| Some((layer, layer.assets().first()?)))
    {
        let frame = Grid::of_crs(dataset.primary().assets()[0].grid().crs.clone());
        let bounds =
            Projection::new(asset.grid(), &frame).bounds(&Bounds::of_window(&asset.extent()))?;
        let place = bounds.map_or("out of reach".into(), |Bounds { min, max }| {
            format!("x {:.3} to {:.3}, y {:.3} to {:.3}", min[0], max[0], min[1], max[1])
        });
        let time = asset.time.map_or(String::new(), |time| format!(", {time}"));
        let stack = layer.dates.read.map_or(String::new(), |dates| {
            format!("; `dates` asks for {dates} dates of the same ground")
        });
        lines.push(format!("  {}: {} lies at {place}{time}{stack}", layer.name, asset.address()));
    }
    Ok(lines.join("\n"))
}
