//! Gives a place to the files of every layer, from their own georeferencing or a partner's.

use super::opening::Opening;
use super::pairing::{self, Partner};
use crate::dataset::index::{Asset, Content, OpenLayer};
use crate::error::{Result, bail, listing};
use crate::geometry::Point;
use crate::parse::text::counted;

/// Gives every file a place, and returns how far each of the primary layer's was moved for it.
pub(super) fn place(
    opening: &mut Opening,
    layers: &mut [OpenLayer],
    primary: usize,
    is_volume: bool,
) -> Result<Vec<Point>> {
    let has_crs = |layer: &OpenLayer| layer.assets().iter().any(|asset| asset.grid().crs.is_some());
    let host = [primary].into_iter().chain(0..layers.len()).find(|&layer| has_crs(&layers[layer]));
    let needs_crs = host.is_some();
    let host = host.unwrap_or(primary);

    let hosts = layers[host].assets_mut();
    let lost = hosts.iter().filter(|asset| !pairing::is_located(asset, needs_crs));
    let lost = Vec::from_iter(lost.map(Asset::address));
    if needs_crs && !lost.is_empty() {
        let count = counted(lost.len(), "file");
        let names = listing(&lost, 3);
        bail!(
            Data,
            "{count} without a CRS among files that have one: {names}; set assume_crs, or leave \
             them out with `filter`"
        );
    }
    let has_own_spaces = !lost.is_empty();
    let shifts = if has_own_spaces { pairing::lay_out(hosts) } else { Vec::new() };
    let candidate = |(place, asset): (usize, &Asset)| Partner {
        address: asset.address().clone(),
        grid: asset.grid().clone(),
        shape: asset.main().shape,
        row: asset.row,
        shift: shifts.get(place).copied().filter(|_| asset.main().is_placed),
    };
    let candidates: Vec<Partner> = hosts.iter().enumerate().map(candidate).collect();

    for (_, layer) in layers.iter_mut().enumerate().filter(|(layer, _)| *layer != host) {
        let is_lost = |asset: &Asset| has_own_spaces || !pairing::is_located(asset, needs_crs);
        match &mut layer.content {
            Content::Rasters(assets) if assets.iter().any(is_lost) => {
                // Files that would lie one on top of the other cannot all belong to one partner.
                let differ = |pair: &[Asset]| {
                    pair[0].time != pair[1].time || pair[0].grid() != pair[1].grid()
                };
                let files: Vec<_> =
                    assets.iter().map(|asset| (asset.address(), asset.row)).collect();
                let partners =
                    pairing::partners(&files, &candidates, assets.windows(2).all(differ));
                let mut kept = Vec::new();
                let mut alone = Vec::new();
                for (mut asset, partner) in std::mem::take(assets).into_iter().zip(partners) {
                    match partner {
                        _ if !is_lost(&asset) => {}
                        Some(partner) => {
                            let differs = pairing::attach(&mut asset, partner, is_volume)?;
                            layer.mismatched =
                                std::array::from_fn(|axis| layer.mismatched[axis] || differs[axis]);
                        }
                        None => {
                            alone.push(asset.address().clone());
                            continue;
                        }
                    }
                    kept.push(asset);
                }
                let count = counted(alone.len(), "file");
                let names = listing(&alone, 3);
                let complaint = format!(
                    "layer `{}`: {count} with no georeferencing and no partner of the same name: \
                     {names}",
                    layer.name
                );
                if kept.is_empty() {
                    bail!(Data, "{complaint}; rename them, or pair them in a manifest");
                } else if !alone.is_empty() {
                    opening.warn(format!("{complaint}; left out"));
                }
                *assets = kept;
            }
            Content::Labels(labels) => labels
                .place(opening, &candidates, has_own_spaces)
                .map_err(|error| error.at(format_args!("layer `{}`", layer.name)))?,
            _ => {}
        }
    }

    let firsts: Vec<_> =
        layers[primary].assets().iter().map(|asset| asset.address().clone()).collect();
    for assets in layers.iter_mut().map(OpenLayer::assets_mut) {
        let namesakes = pairing::by_name(
            &Vec::from_iter(assets.iter().map(Asset::address)),
            &Vec::from_iter(&firsts),
        );
        assets.iter_mut().zip(namesakes).for_each(|(asset, namesake)| asset.namesake = namesake);
    }
    Ok(shifts)
}
