//! The ground that all layers cover of each placement.

use indexmap::IndexMap;

use super::overlaps;
use crate::dataset::config::{DateCount, Kind, Layer, Outside};
use crate::dataset::index::{Asset, Dataset, OpenLayer, Placement, Repeats, Scene};
use crate::error::{Result, bail};
use crate::geometry::{Bounds, Grid, Projection, Window};
use crate::parse::text::{counted, some_files};
use crate::runtime::parallel_map;

/// The smallest window around what every layer covers of each placement.
fn grounds(dataset: &Dataset) -> Result<Vec<Window>> {
    let all = dataset.placements();
    // The cover is that of the scene, so files that lie on each other share the work.
    let around = |placement: &Placement| match dataset.primary().is_stack() {
        true => {
            let step = placement.window.shape().map(|side| 1 << (side / 4).max(1).ilog2());
            let steps = placement.window.tile_numbers(step);
            let at = |corner: [i64; 3]| std::array::from_fn(|axis| corner[axis] * step[axis]);
            Window { start: at(steps.start), end: at(steps.end) }
        }
        false => placement.window,
    };
    let mut areas = IndexMap::new();
    let area_of = Vec::from_iter(all.iter().map(|placement| {
        let area = areas.entry((placement.scene, around(placement)));
        let number = area.index();
        area.or_insert(placement);
        number
    }));
    let covers = parallel_map("indexing", areas.len(), |number| {
        dataset.cover(areas[number], &around(areas[number]))
    })?;
    // Boxes cannot mark ground as unlabelled, so images that have none are left out.
    let layers = dataset.layers().iter().enumerate().filter(|(_, layer)| {
        layer.kind == Kind::Boxes && layer.options.outside == Some(Outside::Unlabelled)
    });
    let sparse = Vec::from_iter(layers.map(|(number, _)| number));
    parallel_map("indexing", all.len(), |number| {
        let placement = &all[number];
        let own = dataset.view(placement).footprint(dataset.asset(placement), &placement.window)?;
        let ground = covers[area_of[number]].intersection(&own).hull();
        for &layer in &sparse {
            if !dataset.is_labelled(layer, placement)? {
                return Ok(Window::default());
            }
        }
        if !ground.is_empty() {
            overlaps::check(dataset, placement)?;
        }
        Ok(ground)
    })
}

/// Finds each placement's ground, drops those that have none, and warns of what would hurt a model.
pub(super) fn measure(dataset: &mut Dataset, warnings: &mut Vec<String>) -> Result<()> {
    let grounds = grounds(dataset)?;
    if grounds.iter().all(Window::is_empty) {
        bail!(
            Data,
            "the layers have no ground and time in common; check their CRSs and dates:\n{}",
            whereabouts(dataset)?
        );
    }
    let name = |asset: &Asset| match (dataset.manifest().zip(asset.row), asset.time) {
        (Some((manifest, row)), _) => format!("{} in {}", asset.address(), manifest.place(row)),
        (_, Some(time)) if asset.main().opened().values.raster.header.steps.is_some() => {
            format!("{} at {time}", asset.address())
        }
        _ => asset.address().to_string(),
    };
    let unused = dataset.placements().iter().zip(&grounds).filter(|(_, ground)| ground.is_empty());
    // The ends of a series are meant to lack their steps.
    let unused = unused.filter(|(placement, _)| dataset.view(placement).has_all_steps());
    if let Some(files) = some_files(&Vec::from_iter(unused.map(|it| name(dataset.asset(it.0))))) {
        warnings.push(format!(
            "no samples come from {files}: not every layer covers that ground and time"
        ));
    }

    let index = dataset.index_mut();
    let scenes = std::mem::take(&mut index.scenes);
    let placements = std::mem::take(&mut index.placements);
    for scene in scenes {
        let start = index.placements.len();
        let number = index.scenes.len() as u32;
        for old in scene.placements.clone() {
            let placement = Placement { scene: number, ground: grounds[old], ..placements[old] };
            if !placement.ground.is_empty() {
                index.placements.push(placement);
            }
        }
        let grounds = index.placements[start..].iter().map(|placement| placement.ground);
        if let Some(hull) = grounds.reduce(|a, b| a.hull(&b)) {
            index.scenes.push(Scene { placements: start..index.placements.len(), hull, ..scene });
        }
    }
    let assets = index.layers[index.primary].assets();
    index.repeats = Repeats::new(assets, &index.scenes, &index.placements)?;
    index.distinct_scenes = Scene::distinct(&index.scenes);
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

    let sizes = dataset.distinct_scenes().map(Scene::pixel_size);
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
        let stack = demands(dataset, layer);
        lines.push(format!("  {}: {} lies at {place}{time}{stack}", layer.name, asset.address()));
    }
    Ok(lines.join("\n"))
}

/// What a layer's settings ask of its dates.
fn demands(dataset: &Dataset, layer: &OpenLayer) -> String {
    let Layer { dates, period, steps, within, time_offset, .. } = &layer.options;
    let is_shared = dataset.stacks().iter().any(|stack| stack.layers.len() > 1);
    let shared = ", which all stacks must share unless a layer sets `own_dates` or `within`";
    let count = dates.and_then(DateCount::number).map(|count| match period {
        Some(period) => format!("`dates` asks for {count} periods of {period} in a row"),
        None => format!("`dates` asks for {count} dates of the same ground"),
    });
    let each = [
        count.map(|count| count + if is_shared { shared } else { "" }),
        (!steps.is_empty()).then(|| format!("`steps` asks for {steps:?}, with no gap between")),
        time_offset.map(|offset| format!("`time_offset` asks for the date {offset} away")),
        within.map(|within| format!("`within` allows {within}")),
    ];
    let known = format!("; it has {}", counted(layer.periods().len(), "date"));
    let known = layer.has_other_dates().then_some(known);
    known.into_iter().chain(each.into_iter().flatten().map(|it| format!("; {it}"))).collect()
}
