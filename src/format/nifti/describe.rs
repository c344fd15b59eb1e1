//! From the header of a NIfTI file to a volume.

use std::sync::Arc;

use super::fields::{
    DATATYPE, DIM, Fields, INTENT, MAX_HEADER_BYTES, SCALING, TIME_SERIES, TYPES, UNITS, VOX_OFFSET,
};
use super::gzip::{Inflater, MAGIC};
use super::{NiftiEncoding, Orientation};
use crate::error::{Result, bail};
use crate::format::array::{ArrayDescription, Axes};
use crate::format::description::ArrayPath;
use crate::format::limits::{MAX_BANDS, MAX_SIDE};
use crate::format::{Description, Encoding, Header, Hints, UNSCALED};
use crate::storage::{FileVersion, HEAD_BYTES, Storage};

pub(crate) fn describe(
    storage: &Storage,
    path: &ArrayPath<'_>,
    hints: &Hints,
) -> Result<Description> {
    let mut file = storage.open(path.address, None)?;
    let version = file.version().clone();
    let mut start = vec![0; version.len.min(MAX_HEADER_BYTES as u64) as usize];
    file.read_table(0, &mut start)?;
    let is_gzip = start.starts_with(&MAGIC);
    if is_gzip {
        start.resize(MAX_HEADER_BYTES, 0);
        let buffer = &mut vec![0; HEAD_BYTES as usize];
        let len = Inflater::new(&mut file, path.address, buffer).read(&mut start)?;
        start.truncate(len);
    }
    let header = header(&start, is_gzip, version.len, hints);
    Ok(Description { header: header.map_err(|error| error.at(path.address))?, version })
}

pub(crate) fn version(path: &ArrayPath<'_>) -> Result<FileVersion> {
    path.address.path().map_or(Ok(FileVersion::default()), FileVersion::of_path)
}

fn header(start: &[u8], is_gzip: bool, len: u64, hints: &Hints) -> Result<Header> {
    let fields = Fields::parse(start)?;
    let [code] = fields.get(DATATYPE);
    let Some(&(_, data_type, samples)) = TYPES.iter().find(|known| f64::from(known.0) == code)
    else {
        bail!(Data, "has values of NIfTI's type {code}, which is not read; save it as float32");
    };
    let (axes, sides) = axes(&fields, samples, hints)?;
    let is_volume = axes.find('z').is_some();
    let [depth, height, width] = axes.spatial_sides(&sides).map(|side| side as u64);
    let (orientation, grid) = Orientation::read(&fields, [width, height, depth], is_volume)?;
    let shape = [2, 1, 0].map(|to| [width, height, depth][orientation.stored[to]] as i64);
    let grid_unit = Some(orientation.nanometres());
    let encoding = NiftiEncoding {
        orientation,
        offset: (fields.get::<1>(VOX_OFFSET)[0] as u64).max(fields.first_free_byte()),
        is_gzip,
        big_endian: fields.big_endian,
        samples,
        are_bands_faster: samples == 1
            && axes.find('t').zip(axes.find('c')).is_some_and(|(t, c)| t < c),
        description: fields.description(),
    };

    let bands = axes.side('c', &sides) as usize * samples;
    let block = encoding.block(shape, data_type);
    let mut array = ArrayDescription::of_bands(shape, is_volume, bands, data_type, block);
    if let Some(dim) = axes.find('t') {
        let letters = String::from_iter(['t'].into_iter().chain(array.axes.letters()));
        array.axes = Axes::choose(Some(&letters), &[], letters.len(), false)?;
        array.shape.insert(0, sides[dim]);
        array.chunk.insert(0, 1);
    }
    (array.grid, array.grid_unit, array.is_direct) = (Some(grid), grid_unit, !is_gzip);
    let [slope, intercept] = fields.get(SCALING);
    let scaling = [slope, if intercept.is_finite() { intercept } else { 0.0 }];
    if samples > 1 {
        let colours = ["red", "green", "blue", "alpha"].map(String::from);
        array.meaning.band_colours = colours[..samples].into();
    } else if slope.is_normal() && scaling != UNSCALED {
        array.meaning.scaling = vec![scaling; bands.min(MAX_BANDS)];
    }
    let header = array.header(Arc::new(encoding.clone()))?;
    header.check()?;
    if !encoding.fits(&header, len) {
        bail!(
            Read,
            "is truncated: its {len} bytes cannot hold voxels up to byte {}; copy or download it \
             again",
            encoding.end(&header)
        );
    }
    Ok(header)
}

/// The stored axes and their sides, from the slowest.
fn axes(fields: &Fields, samples: usize, hints: &Hints) -> Result<(Axes, Vec<u64>)> {
    let [rank, dim @ ..] = fields.get::<8>(DIM);
    let dim = dim.get(..rank as usize).unwrap_or_default();
    if dim.is_empty() || dim.iter().any(|side| !(1.0..=MAX_SIDE as f64).contains(side)) {
        bail!(Read, "is damaged: it claims {rank} axes with sides {dim:?}; copy or write it again");
    }
    let hint = hints.axes.as_deref().map(str::trim);
    let mut sides = Vec::from_iter(dim.iter().rev().map(|&side| side as u64));
    // Writers pad the shape with ones.
    while hint.is_none_or(|hint| sides.len() > hint.len())
        && let Some(dim) = sides.iter().rev().skip(3).position(|&side| side == 1)
    {
        sides.remove(sides.len() - 4 - dim);
    }
    while sides.len() < hint.map_or(0, str::len).min(5) {
        sides.insert(0, 1);
    }
    let has_time_unit = (1..=3).contains(&(fields.get::<1>(UNITS)[0] as u8 >> 3));
    let own = match sides.len() {
        4 if dim.get(3).is_none_or(|&steps| steps == 1.0) => "czyx",
        4 if fields.get(INTENT) == [TIME_SERIES] || samples > 1 => "tzyx",
        // Tools write seconds whatever the axis holds.
        4 if has_time_unit && hint.is_none() => bail!(
            Data,
            "has {} volumes, which may be steps in time or bands; set `axes` to `tzyx` or `czyx`",
            sides[0]
        ),
        4 => "czyx",
        rank => &"ctzyx"[5 - rank.min(5)..],
    };
    let axes = Axes::choose(hint.or(Some(own)), &[], sides.len(), false)?;
    let letters = String::from_iter(axes.letters());
    if !letters.ends_with(if letters.contains('z') { "zyx" } else { "yx" }) {
        bail!(Config, "has its axes in space last, but `axes` is `{letters}`; try `{own}`");
    }
    if samples > 1 && axes.side('c', &sides) > 1 {
        bail!(Data, "has colours and another axis of bands; set `axes` to take that one as t");
    }
    Ok((axes, sides))
}
