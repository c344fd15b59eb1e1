//! Joins the files of the first image layer into scenes.

use super::lattice::Lattices;
use crate::dataset::config::{Config, Overlap};
use crate::dataset::index::{OpenLayer, Placement, Scene};
use crate::error::Result;
use crate::geometry::Point;
use crate::parse::period::Period;

/// The times at which an asset of the primary layer gives samples. A stack of dates has none of
/// its own, and takes those of the first dated layer that is no stack.
fn times(layers: &[OpenLayer], primary: usize) -> impl Fn(Option<Period>) -> Vec<Option<Period>> {
    let is_stack = layers[primary].is_stack();
    let others = layers.iter().filter(|layer| is_stack && !layer.is_stack());
    let periods = others.map(OpenLayer::periods).find(|dates| !dates.is_empty());
    move |own| match (&periods, own) {
        (Some(all), Some(own)) => {
            all.iter().filter(|it| it.overlaps(&own)).copied().map(Some).collect()
        }
        _ => vec![own.filter(|_| !is_stack)],
    }
}

pub(super) fn arrange(
    config: &Config,
    layers: &[OpenLayer],
    primary: usize,
    is_volume: bool,
    shifts: &[Point],
) -> Result<(Vec<Scene>, Vec<Placement>)> {
    let layer = &layers[primary];
    let times = times(layers, primary);
    let mut lattices = Lattices::new(config, is_volume)?;
    let assets = layer.assets();
    let places = assets
        .iter()
        .map(|asset| lattices.of(asset).map_err(|error| error.at(asset.address())))
        .collect::<Result<Vec<_>>>()?;
    let mut waiting: Vec<_> = assets.iter().map(|asset| times(asset.time)).collect();
    let joins = config.overlap == Overlap::Mosaic || layer.is_stack();

    let mut scenes = Vec::new();
    let mut placements = Vec::new();
    for (first, (grid, window)) in places.iter().enumerate() {
        for time in std::mem::take(&mut waiting[first]) {
            let start = placements.len();
            let scene = scenes.len() as u32;
            let place = |asset, window| Placement { scene, asset, window, ground: window };
            placements.push(place(first as u32, *window));
            let mut next = start;
            while joins && let Some(&Placement { window: reached, .. }) = placements.get(next) {
                next += 1;
                for asset in layer.footprints.near(grid, &reached, assets[first].row)? {
                    let other = asset as usize;
                    let (lattice, extent) = &places[other];
                    if let Some(index) = waiting[other].iter().position(|own| *own == time)
                        && assets[other].row == assets[first].row
                        && let Some(window) =
                            grid.offset_of(lattice, extent).map(|offset| extent.shifted(offset))
                        && !window.intersection(&reached.grown([1; 3])).is_empty()
                    {
                        waiting[other].remove(index);
                        placements.push(place(asset, window));
                    }
                }
            }
            placements[start..]
                .sort_unstable_by_key(|placement| (placement.window.start, placement.asset));
            let shift = shifts.get(first).copied().unwrap_or_default();
            scenes.push(Scene {
                grid: grid.clone(),
                time,
                placements: start..placements.len(),
                hull: *window,
                shift,
            });
        }
    }
    Ok((scenes, placements))
}
