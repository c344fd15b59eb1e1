//! Finds the partners of files by name, and gives a place to those that have none on Earth.

use std::collections::HashMap;

use crate::dataset::index::Asset;
use crate::error::{Result, bail};
use crate::geometry::{Affine, Bounds, Grid, Index, Point, Window};
use crate::storage::Address;

/// For each of `files`, the one of `candidates` that has its name, give or take what all names of a
/// layer share: `img_07.png` pairs with `07_mask.png`.
pub(super) fn by_name(files: &[&Address], candidates: &[&Address]) -> Vec<Option<u32>> {
    let mut partners = vec![None; files.len()];
    for keys in [stems, distinct_words] {
        let mut places = HashMap::new();
        for (key, place) in keys(candidates).into_iter().zip(0u32..) {
            // The steps of one array have one address, and any of them will do.
            let is_other = |known: &mut Option<u32>| {
                known.is_some_and(|known| candidates[known as usize] != candidates[place as usize])
            };
            places
                .entry(key)
                .and_modify(|known| *known = if is_other(known) { None } else { *known })
                .or_insert(Some(place));
        }
        for (partner, key) in partners.iter_mut().zip(keys(files)) {
            *partner = partner.or(places.get(&key).copied().flatten().filter(|_| !key.is_empty()));
        }
        if partners.iter().all(Option::is_some) {
            break;
        }
    }
    partners
}

fn stem(name: &str) -> String {
    let extension = name.rfind('.').filter(|&dot| !name[dot..].contains('/'));
    name[..extension.unwrap_or(name.len())].to_lowercase()
}

fn stems(files: &[&Address]) -> Vec<String> {
    files.iter().map(|file| stem(&file.name())).collect()
}

/// Each path's words and numbers, less those that are the same in all.
fn distinct_words(files: &[&Address]) -> Vec<String> {
    let words = |file: &&Address| {
        let path: Vec<char> = stem(&file.to_string()).chars().collect();
        let runs = path.chunk_by(|a, b| {
            (a.is_alphabetic(), a.is_numeric()) == (b.is_alphabetic(), b.is_numeric())
        });
        runs.filter(|run| run[0].is_alphanumeric()).map(String::from_iter).collect()
    };
    let paths: Vec<Vec<String>> = files.iter().map(words).collect();
    let first = paths.first().map_or(&[][..], Vec::as_slice);
    let mut common =
        Vec::from_iter(first.iter().filter(|word| !word.starts_with(char::is_numeric)));
    common.retain(|word| paths.iter().all(|path| path.contains(word)));
    let prefix = (0..first.len())
        .take_while(|&at| paths.iter().all(|path| path.get(at) == Some(&first[at])))
        .count();
    let suffix = (1..=first.len() - prefix)
        .take_while(|&back| {
            paths.iter().all(|path| {
                path.len() >= prefix + back && path[path.len() - back] == first[first.len() - back]
            })
        })
        .count();
    let own_words = |path: &Vec<String>| {
        let own = path[prefix..path.len() - suffix].iter().filter(|word| !common.contains(word));
        own.cloned().collect::<Vec<_>>().join(" ")
    };
    paths.iter().map(own_words).collect()
}

/// Whether it lies somewhere beside other files: on Earth, or in a plane that a world file gives.
pub(super) fn is_located(asset: &Asset, needs_crs: bool) -> bool {
    let source = asset.main();
    let shares_plane = || source.opened().values.raster.header.shares_plane;
    source.grid.crs.is_some() || (!needs_crs && source.is_placed && shares_plane())
}

/// Lays the assets that have no location side by side in a plane, each as a row of its own, and
/// returns how far each was moved.
pub(super) fn lay_out(assets: &mut [Asset]) -> Vec<Point> {
    let bounds = |asset: &Asset| {
        let corners = Bounds::of_window(&asset.extent())
            .corners()
            .map(|corner| asset.grid().affine.apply(corner));
        Bounds::around(corners).unwrap_or(Bounds { min: [0.0; 2], max: [1.0; 2] })
    };
    let mut spaces: HashMap<Address, (Point, u32)> = HashMap::new();
    assets.iter().for_each(|asset| _ = spaces.insert(asset.address().clone(), Default::default()));
    let columns = (spaces.len() as f64).sqrt().ceil() as usize;
    // A power of two keeps sums exact, and the gap keeps buffers from reaching the next file.
    let pitch = (assets.iter().map(|asset| bounds(asset).longest_side()).fold(0.0, f64::max) * 2.0)
        .log2()
        .ceil()
        .exp2();
    spaces.clear();
    let shifts = assets.iter_mut().map(|asset| {
        let count = spaces.len();
        let corner = bounds(asset).min;
        let shift = [
            (count % columns) as f64 * pitch - corner[0],
            (count / columns) as f64 * pitch - corner[1],
        ];
        let (shift, row) = *spaces.entry(asset.address().clone()).or_insert((shift, count as u32));
        asset.row = asset.row.or(Some(row));
        move_by(asset, shift);
        shift
    });
    shifts.collect()
}

fn move_by(asset: &mut Asset, shift: Point) {
    asset.all_sources_mut().for_each(|source| {
        source.grid.affine = Affine::translation(shift).after(&source.grid.affine)
    });
}

/// What a file without a location takes from its partner.
pub(super) struct Partner {
    pub address: Address,
    pub grid: Grid,
    pub shape: Index,
    pub row: Option<u32>,
    /// How far it was moved, if it has a space of its own in which it says where it lies.
    pub shift: Option<Point>,
}

/// The partner of each file: that of its row, that of its name, or else, if it may guess, the
/// only one.
pub(super) fn partners<'a>(
    files: &[(&Address, Option<u32>)],
    candidates: &'a [Partner],
    may_guess: bool,
) -> Vec<Option<&'a Partner>> {
    let by_row: HashMap<_, _> = candidates.iter().map(|partner| (partner.row, partner)).collect();
    let first = candidates.first();
    let only = first.filter(|first| {
        may_guess
            && candidates.iter().all(|other| {
                other.address == first.address
                    || (&other.grid, other.shape) == (&first.grid, first.shape)
            })
    });
    let names = by_name(
        &Vec::from_iter(files.iter().map(|file| file.0)),
        &Vec::from_iter(candidates.iter().map(|partner| &partner.address)),
    );
    let partner = |(&(_, row), named): (&(&Address, Option<u32>), Option<u32>)| {
        let in_row = row.and_then(|_| by_row.get(&row).copied());
        in_row.or(named.map(|place| &candidates[place as usize])).or(only)
    };
    files.iter().zip(names).map(partner).collect()
}

/// Puts an asset where its partner is. Volumes may differ in shape: whether that matters depends
/// on the window, so the axes on which they do are returned.
pub(super) fn attach(asset: &mut Asset, partner: &Partner, is_volume: bool) -> Result<[bool; 3]> {
    asset.row = asset.row.or(partner.row);
    if let (Some(shift), true) = (partner.shift, asset.main().is_placed) {
        move_by(asset, shift);
        return Ok([false; 3]);
    }
    let shape = asset.main().shape;
    if shape != partner.shape && !is_volume {
        let spell = |[_, y, x]: Index| format!("{y} x {x}");
        let (lack, remedy) = match asset.main().is_placed {
            true => ("CRS", "give it with assume_crs"),
            false => ("georeferencing", "georeference it"),
        };
        bail!(
            Data,
            "{}: has no {lack}, and its {} pixels are not the {} of its partner {}; {remedy}",
            asset.address(),
            spell(shape),
            spell(partner.shape),
            partner.address
        );
    }
    let whole = Bounds::of_window(&Window::of_shape(shape)).size();
    for source in asset.all_sources_mut() {
        let own = Bounds::of_window(&Window::of_shape(source.shape)).size();
        let affine =
            partner.grid.affine.after(&Affine::scaling([whole[0] / own[0], whole[1] / own[1]]));
        source.grid = Grid { affine, ..partner.grid.clone() };
    }
    Ok(std::array::from_fn(|axis| shape[axis] != partner.shape[axis]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_pair_across_prefixes_suffixes_and_containers() {
        let pair = |files: &[&str], candidates: &[&str]| {
            let [files, candidates] =
                [files, candidates].map(|paths| Vec::from_iter(paths.iter().map(Address::local)));
            by_name(&Vec::from_iter(&files), &Vec::from_iter(&candidates))
        };
        assert_eq!(pair(&["m/B.png"], &["i/a.tif", "i/b.tif"]), [Some(1)]);
        assert_eq!(
            pair(&["m/11_mask.png", "m/1_mask.png"], &["i/img1.jpg", "i/img11.jpg"]),
            [Some(1), Some(0)]
        );
        assert_eq!(
            pair(&["b.h5/recon", "a.h5/recon"], &["a.h5/raw", "b.h5/raw"]),
            [Some(1), Some(0)]
        );
        assert_eq!(pair(&["m/3.png", "m/4.png"], &["i/1.png", "i/2.png"]), [None, None]);
    }
}
