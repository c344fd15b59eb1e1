//! Joins the files of the first image layer into scenes.

use std::collections::{HashMap, HashSet};

use super::lattice::Lattices;
use crate::dataset::config::{Config, Overlap};
use crate::dataset::index::{Membership, OpenLayer, Placement, Scene};
use crate::error::Result;
use crate::geometry::Point;
use crate::parse::period::Period;

/// The times at which an asset of the primary layer gives samples. A stack of dates has none of
/// its own, and takes those of the first dated layer that is no stack.
fn times(layers: &[OpenLayer], primary: usize) -> impl Fn(Option<Period>) -> Vec<Option<Period>> {
    let is_stack = layers[primary].is_stack();
    let others = layers
        .iter()
        .filter(|layer| is_stack && !layer.has_other_dates() && !layer.options.optional);
    let periods = others.map(OpenLayer::periods).find(|dates| !dates.is_empty());
    let periods = periods.map(Vec::from_iter);
    let longest = periods.iter().flatten().map(|it| it.end - it.start).max().unwrap_or(0);
    move |own| match (&periods, own) {
        (Some(all), Some(own)) => {
            let near = all[all.partition_point(|it| it.start + longest <= own.start)..].iter();
            let near = near.take_while(|it| it.start < own.end);
            near.filter(|it| it.overlaps(&own)).copied().map(Some).collect()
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
    let mut places = Vec::with_capacity(assets.len());
    for same in assets.chunk_by(|a, b| a.has_pixels_of(b) && a.row == b.row) {
        let place = lattices.of(&same[0]).map_err(|error| error.at(same[0].address()))?;
        places.extend(std::iter::repeat_n(place, same.len()));
    }
    let mut waiting: Vec<_> = assets.iter().map(|asset| times(asset.time)).collect();
    let joins = config.overlap != Some(Overlap::Separate) || layer.is_stack();

    let mut scenes = Vec::new();
    let mut placements = Vec::new();
    for (first, (grid, window)) in places.iter().enumerate() {
        for time in std::mem::take(&mut waiting[first]) {
            let start = placements.len();
            let scene = scenes.len() as u32;
            let place = |asset, window| Placement {
                scene,
                asset,
                window,
                ground: window,
                repeated_by: None,
            };
            placements.push(place(first as u32, *window));
            let mut next = start;
            let mut searched = HashSet::new();
            let wanted = Membership { row: assets[first].row, time };
            while joins && let Some(&Placement { window: reached, .. }) = placements.get(next) {
                next += 1;
                if !searched.insert(reached) {
                    continue;
                }
                for asset in layer.footprints.near(grid, &reached, wanted)? {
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
            let mut above = HashMap::new();
            for placement in placements[start..].iter_mut().rev() {
                let own = &assets[placement.asset as usize];
                let next = above.insert(placement.window, placement.asset);
                placement.repeated_by = next.filter(|&it| own.has_pixels_of(&assets[it as usize]));
            }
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
