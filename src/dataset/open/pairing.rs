//! Finds the partners of files, and gives a place to those that have none on Earth.

use std::collections::HashMap;
use std::sync::Arc;

use super::names::{self, Match, Seeker};
use crate::dataset::index::{Asset, BandGroup, Marker, Opened, Source};
use crate::error::{Result, bail, error};
use crate::format::{Header, Raster, nifti};
use crate::geometry::{Affine, Bounds, Depth, Grid, Index, Point, Window, X};
use crate::storage::Address;

/// Units are a thousand times apart, so only one of them brings sizes within this factor.
const ALIKE: f64 = 31.0;
/// Voxels that differ by this factor are in different units.
const UNLIKE: f64 = 999.0;
/// Their rows are read as stored, while other tools may show them north-up.
const ARRAY_READERS: [&str; 4] = ["zarr", "hdf5", "netcdf", "memory"];

/// Whether it has coordinates that place it beside other files, as a world file does.
fn has_coordinates(source: &Source) -> bool {
    source.is_placed && source.opened().values.raster.header.shares_plane
}

/// Whether its coordinates only count its pixels, as tools write them where they know no place.
pub(super) fn counts_pixels(source: &Source, may_flip: bool) -> bool {
    let [a, b, x, d, e, y] = source.grid.affine.0;
    let is_down = e == 1.0 && [0.0, -0.5].contains(&y);
    let is_up = e == -1.0 && [0.0, source.shape[1] as f64].contains(&y);
    [a, b, d] == [1.0, 0.0, 0.0] && [0.0, -0.5].contains(&x) && (is_down || (may_flip && is_up))
}

/// Whether it lies somewhere beside other files: on Earth, or in a plane.
pub(super) fn is_located(asset: &Asset, needs_crs: bool) -> bool {
    asset.grid().crs.is_some() || (!needs_crs && has_coordinates(asset.main()))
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
    pub opened: Arc<Opened>,
    /// The nanometres in the unit that it names.
    pub unit: Option<f64>,
    /// How far it was moved, if it has a space of its own in which it says where it lies.
    pub shift: Option<Point>,
}

impl Partner {
    pub(super) fn header(&self) -> &Header {
        &self.opened.values.raster.header
    }
}

/// The partner of each file: that of its row, that of its name, or else, if it may guess, the
/// only one. It is an error where the name suits several.
pub(super) fn partners<'a>(
    files: &[Seeker],
    rows: impl Iterator<Item = Option<u32>>,
    candidates: &'a [Partner],
    may_guess: bool,
) -> Vec<Result<Option<&'a Partner>>> {
    let by_row: HashMap<_, _> = candidates.iter().map(|partner| (partner.row, partner)).collect();
    let only = candidates.first().filter(|first| {
        may_guess
            && candidates.iter().all(|other| {
                other.address == first.address
                    || (&other.grid, other.shape) == (&first.grid, first.shape)
            })
    });
    let images = Vec::from_iter(candidates.iter().map(|partner| &partner.address));
    let remedy = "narrow the paths or `filter`, or pair them in a manifest";
    let partner = |((file, row), named): ((&Seeker, Option<u32>), Match)| {
        let in_row = row.and_then(|_| by_row.get(&row).copied());
        let by_name = named.image().map(|place| &candidates[place as usize]);
        match (
            in_row.or(by_name).or(only.filter(|_| !file.is_exact && named != Match::Elsewhere)),
            named,
        ) {
            (None, Match::TwoImages([a, b])) => Err(error!(
                Data,
                "{} suits both {} and {} by name; {remedy}",
                file.address,
                images[a as usize],
                images[b as usize]
            )),
            (None, Match::Rival { file: other, image }) => Err(error!(
                Data,
                "both {} and {} suit {} by name; {remedy}",
                file.address,
                files[other as usize].address,
                images[image as usize]
            )),
            (partner, _) => Ok(partner),
        }
    };
    files.iter().zip(rows).zip(names::by_name(files, &images)).map(partner).collect()
}

fn scale(asset: &mut Asset, factor: f64, is_volume: bool) {
    for Source { grid, .. } in asset.all_sources_mut() {
        grid.affine = Affine::scaling([factor; 2]).after(&grid.affine);
        if is_volume {
            grid.depth =
                Depth { origin: grid.depth.origin * factor, step: grid.depth.step * factor };
        }
    }
}

/// Brings an asset without a CRS into the unit of its partner. If only one of them names a unit,
/// the other is in that unit or in nanometres, whichever makes their pixels alike.
pub(super) fn match_units(asset: &mut Asset, partner: &Partner, is_volume: bool) -> Result<()> {
    let [own, theirs] = [asset.grid(), &partner.grid].map(|grid| grid.affine.steps()[0]);
    let apart = |factor: f64| (own * factor / theirs).max(theirs / (own * factor));
    let (other_reading, most) = match (asset.main().grid_unit, partner.unit) {
        (Some(unit), None) if unit != 1.0 => (1.0 / unit, ALIKE),
        (None, Some(unit)) if unit != 1.0 => (unit, ALIKE),
        _ => (1.0, UNLIKE),
    };
    let Some(factor) = [1.0, other_reading].into_iter().find(|&it| apart(it) <= most) else {
        let spell = |side: f64, unit: Option<f64>| match unit {
            Some(_) => format!("{side} nm"),
            None => format!("{side} with no unit"),
        };
        bail!(
            Data,
            "{} has pixels of {}, but its partner {} of {}; give both a `voxel_size` with a unit, \
             such as \"0.5um\"",
            asset.address(),
            spell(own, asset.main().grid_unit),
            partner.address,
            spell(theirs, partner.unit)
        );
    };
    scale(asset, factor, is_volume);
    Ok(())
}

/// Gives an asset that has coordinates the CRS of its partner, if those are its coordinates too.
fn take_crs(asset: &mut Asset, partner: &Partner) -> Result<()> {
    if asset.main().grid_unit.is_some() {
        let metres = partner.grid.crs.as_ref().map_or(1.0, |crs| crs.nominal_metres());
        scale(asset, 1e-9 / metres, false);
    }
    let corners =
        |grid: &Grid, shape| Bounds::of_window(&Window::of_shape(shape)).mapped(&grid.affine);
    let (own, theirs) =
        (corners(asset.grid(), asset.main().shape), corners(&partner.grid, partner.shape));
    let slack = theirs.longest_side() / partner.shape[X] as f64 / 100.0;
    if !(own.grown(slack).contains(&theirs) && theirs.grown(slack).contains(&own)) {
        bail!(
            Data,
            "{}: has no CRS, and other coordinates than its partner {}; give its CRS with \
             assume_crs",
            asset.address(),
            partner.address
        );
    }
    asset.all_sources_mut().for_each(|source| source.grid.crs.clone_from(&partner.grid.crs));
    Ok(())
}

/// Whether it is a NIfTI file that was saved without the affine of its scan.
fn has_identity_affine(source: &Source) -> bool {
    let Grid { affine, depth, .. } = &source.grid;
    let side = source.grid_unit.unwrap_or(1.0);
    nifti::orientation(&source.opened().values.raster.header).is_some()
        && affine.0 == [side, 0.0, -side / 2.0, 0.0, side, -side / 2.0]
        && *depth == Depth { origin: -side / 2.0, step: side }
}

/// Puts an asset where its partner is. Volumes may differ in shape: whether that matters depends
/// on the window, so the axes on which they do are returned.
pub(super) fn attach(asset: &mut Asset, partner: &Partner, is_volume: bool) -> Result<[bool; 3]> {
    asset.row = asset.row.or(partner.row);
    let headers = [&asset.main().opened().values.raster.header, partner.header()];
    let both_are_placed = partner.shift.is_some() && asset.main().is_placed;
    nifti::check_pair(headers.map(nifti::orientation), both_are_placed)
        .map_err(|error| error.at(format_args!("{} and {}", asset.address(), partner.address)))?;
    if let (Some(shift), true) = (partner.shift, asset.main().is_placed) {
        match_units(asset, partner, is_volume)?;
        let is_unset = has_identity_affine(asset.main());
        move_by(asset, shift);
        if is_unset && partner.grid.offset_of(asset.grid(), &asset.extent()) != Some([0; 3]) {
            bail!(
                Data,
                "{}: has the identity for its affine, unlike its partner {}; save it with that \
                 scan's affine",
                asset.address(),
                partner.address
            );
        }
        return Ok([false; 3]);
    }
    let main = asset.main();
    if partner.grid.crs.is_some() && has_coordinates(main) && !counts_pixels(main, true) {
        return take_crs(asset, partner).map(|()| [false; 3]);
    }
    for source in asset.all_sources_mut() {
        if let Some(opened) = warped_like(source.opened(), partner.header()) {
            (source.opened, source.shape) = (Arc::new(opened), partner.shape);
        }
    }
    let is_array = |header: &Header| ARRAY_READERS.contains(&header.encoding.name());
    if partner.grid.crs.is_some()
        && partner.grid.affine.0[4] > 0.0
        && is_array(partner.header())
        && !is_array(&asset.main().opened().values.raster.header)
    {
        bail!(
            Data,
            "{}: has no georeferencing, and the rows of its partner {} start in the south, so it \
             could lie either way up; georeference it",
            asset.address(),
            partner.address
        );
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

/// A file in the view of a partner that control points warp, if it has that scene's stored shape.
fn warped_like(opened: &Opened, partner: &Header) -> Option<Opened> {
    let group = |like: &BandGroup, header, bands| {
        let Raster { address, version, .. } = &like.raster;
        BandGroup { raster: Raster::new(address.clone(), version.clone(), header), bands }
    };
    let mut header = opened.values.raster.header.warped_like(partner)?;
    let coverage = *header.mask.take()?;
    let marker = match &opened.marker {
        None => Marker::BandGroup(Box::new(group(&opened.values, coverage, vec![0]))),
        Some(Marker::Band(band)) => Marker::Band(*band),
        Some(Marker::BandGroup(own)) => {
            let header = Header { mask: None, ..own.raster.header.warped_like(partner)? };
            Marker::BandGroup(Box::new(group(own, header, own.bands.clone())))
        }
    };
    Some(Opened {
        values: group(&opened.values, header, opened.values.bands.clone()),
        marker: Some(marker),
        nodata: opened.nodata,
        scaling: opened.scaling.clone(),
        overview: None,
    })
}
