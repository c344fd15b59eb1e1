//! Tells whether a raster mask holds classes, colours or measurements.
//!
//! Headers cannot tell classes that are stored as floats from heights, nor a colour picture from
//! a band for each class. So a few blocks are looked at. Reading refuses a pixel that contradicts
//! what they showed, so that a batch's type and shape never vary.

use std::collections::BTreeSet;

use crate::dataset::config::{Colour, MaskHolds};
use crate::dataset::index::{Asset, Dataset, Format, Marker, OpenLayer, Opened, Translation};
use crate::error::{Error, Result, bail, error};
use crate::format::{DataType, Decoder, UNSCALED, Value, for_type, nifti};
use crate::geometry::{Window, X};
use crate::runtime::{Scratch, check_cancel};

/// The most files that are looked at, and about how many pixels of all of them.
const FILES: usize = 32;
const PIXELS: usize = 1 << 23;
/// More colours than this are no classes that someone chose.
const MAX_COLOURS: usize = 256;

/// The format of a mask whose files' headers suggest `stored`.
pub(super) fn format(dataset: &Dataset, layer: &OpenLayer, stored: Format) -> Result<Format> {
    let options = &layer.options;
    let assets = layer.assets();
    let is_picture = |asset: &&Asset| asset.sources.len() == 1 && matches!(asset.bands(), 3 | 4);
    let has_bytes = stored.data_type == DataType::U8;
    let pictured = Format { bands: 1, translation: Translation::Colours, ..stored };
    if !options.colours.is_empty() {
        let is_other = |asset: &&Asset| {
            !is_picture(asset)
                || asset.main().opened().values.raster.header.data_type != DataType::U8
        };
        if let Some(other) = assets.iter().find(is_other) {
            bail!(
                Config,
                "`colours` applies to files of red, green and blue bytes, which {} is not; remove \
                 it, as a palette's numbers are classes already, and change those with `remap`",
                other.address()
            );
        }
        let are_bytes = options.colours.values().all(|class| (0..255).contains(class));
        let (data_type, nodata) =
            if are_bytes { (DataType::U8, 255.0) } else { (DataType::I32, -1.0) };
        let nodata = Some(nodata.into());
        return Ok(Format { data_type, nodata, holds_values: false, ..pictured });
    }
    let is_given = !(options.scale.is_empty() && options.offset.is_empty());
    // nibabel stretches floats over the whole range of an integer type.
    let is_stretched = |asset: &&Asset| {
        let opened = asset.main().opened();
        opened.scaling.iter().any(|own| *own != UNSCALED)
            && nifti::orientation(&opened.values.raster.header).is_some()
    };
    if options.holds == Some(MaskHolds::Classes)
        && let Some(stretched) = assets.iter().find(is_stretched)
    {
        bail!(
            Data,
            "{} has a scale or an offset, so its stored numbers are not its classes; save it from \
             an array of integers",
            stretched.address()
        );
    }
    let holds_values = match options.holds {
        Some(holds) => holds == MaskHolds::Values,
        None if stored.holds_values || is_given || stored.data_type.is_complex() => true,
        None if !stored.data_type.is_integer() => has_fractions(dataset, assets)?,
        None if has_bytes
            && assets.iter().all(|asset| is_picture(&asset) || asset.bands() == 1) =>
        {
            let pictures = Vec::from_iter(assets.iter().filter(is_picture));
            if !pictures.is_empty() && is_grey(dataset, &pictures)? {
                return Ok(pictured);
            }
            false
        }
        None => false,
    };
    Ok(Format { holds_values, ..stored })
}

fn has_fractions(dataset: &Dataset, assets: &[Asset]) -> Result<bool> {
    let mut is_found = false;
    look_at(dataset, &Vec::from_iter(assets), |opened, bands| {
        for_type!(opened.values.raster.header.data_type, T => {
            for (band, row) in bands.iter().enumerate() {
                let nodata = opened.band_nodata(band).map(|nodata| nodata.to::<T>());
                let is_fraction =
                    |value: &T| value.to_f64().fract().abs() > 0.0 && Some(*value) != nodata;
                is_found |= bytemuck::cast_slice(row).iter().any(is_fraction);
            }
        });
        is_found
    })?;
    Ok(is_found)
}

/// Whether pictures are grey, rather than a band of 0 and 1 for each class. Colours are refused.
fn is_grey(dataset: &Dataset, pictures: &[&Asset]) -> Result<bool> {
    let mut colours = BTreeSet::new();
    let mut coloured = None;
    let mut are_flags = true;
    let mut has_fourth_flag = false;
    look_at(dataset, pictures, |opened, bands| {
        let nodata = opened.nodata.map(|nodata| nodata.to::<u8>());
        let has_alpha = matches!(opened.marker, Some(Marker::Band(3)));
        let mut last = None;
        for at in 0..bands[0].len() {
            let pixel = ([bands[0][at], bands[1][at], bands[2][at]], bands.get(3).map(|it| it[at]));
            if last.replace(pixel) == Some(pixel) {
                continue;
            }
            let (levels, fourth) = pixel;
            let is_clear = has_alpha && fourth == Some(0);
            colours.insert(if is_clear { Colour::Transparent } else { Colour::Rgb(levels) });
            if nodata.is_none_or(|nodata| levels != [nodata; 3]) {
                are_flags &= levels.into_iter().chain(fourth).all(|level| level <= 1);
                has_fourth_flag |= fourth == Some(1);
                if levels != [levels[0]; 3] {
                    coloured.get_or_insert_with(|| opened.values.raster.address.clone());
                }
            }
        }
        colours.len() > MAX_COLOURS && coloured.is_some()
    })?;
    match coloured {
        Some(file) if !are_flags => Err(needs_table(&colours).at(file)),
        coloured => Ok(coloured.is_none() && !(are_flags && has_fourth_flag)),
    }
}

fn needs_table(colours: &BTreeSet<Colour>) -> Error {
    let other = "If each band is a mask of its own, set `holds` to `classes`.";
    if colours.len() > MAX_COLOURS {
        return error!(
            Data,
            "is a picture of over {MAX_COLOURS} colours, as after JPEG compression or smoothing; \
             use masks that were saved without loss, with their classes in `colours`. {other}"
        );
    }
    let table = |sign: &str| {
        let entry = |(class, colour)| format!("\"{colour}\"{sign} {class}");
        Vec::from_iter(colours.iter().enumerate().map(entry)).join(", ")
    };
    error!(
        Data,
        "is colour-coded; give the layer the class of each colour, and add any that this first \
         look has missed.\nIn a config: colours = {{ {} }}\nIn Python: colours={{{}}}\n{other}",
        table(" ="),
        table(":")
    )
}

/// Shows `look` rows of each band, from blocks all over some of the assets, until it has seen
/// enough.
fn look_at(
    dataset: &Dataset,
    assets: &[&Asset],
    mut look: impl FnMut(&Opened, &[&[u8]]) -> bool,
) -> Result<()> {
    let budget = dataset.budget();
    let resources = budget.resources();
    let chosen = assets.iter().step_by(assets.len().div_ceil(FILES).max(1));
    let share = PIXELS / chosen.len().max(1);
    let mut scratch = Scratch::default();
    let mut seen = 0;
    for source in chosen.flat_map(|asset| &asset.sources) {
        let opened = source.opened();
        let (raster, bands) = (&opened.values.raster, &opened.values.bands);
        let header = &raster.header;
        let extent = header.at_step(source.step, &Window::of_shape(header.shape));
        let limit = header.extent_around(extent.start[0]);
        let block =
            if header.is_direct { [1, 4, header.shape[X].min(1 << 14)] } else { header.block };
        let block_pixels = Window::of_shape(block).volume();
        let purpose = format!("one block of {}", raster.address);
        let bytes = raster.decode_bytes(block_pixels, bands);
        let _lease = resources.lease(&purpose, |plan| plan.require(bytes))?;
        let mut decoder = Decoder::default();
        let numbers = extent.tile_numbers(block);
        // An odd stride does not keep to one column of the usual tilings.
        let stride = numbers.volume().div_ceil((share / block_pixels).max(1)) | 1;
        for number in (stride / 2..numbers.volume()).step_by(stride) {
            check_cancel()?;
            let window = numbers.tile_at(number, block).intersection(&limit);
            let pixels = raster.decode(&resources.storage, &window, bands, &mut decoder)?;
            let len = window.len(X) * header.data_type.size();
            let rows = scratch.bytes(len * bands.len())?;
            for (z, y) in window.intersection(&extent).rows() {
                for (band, row) in rows.chunks_exact_mut(len).enumerate() {
                    pixels.copy_rows(band, [z, y, window.start[X]], [row]);
                }
                if look(opened, &Vec::from_iter(rows.chunks_exact(len))) {
                    return Ok(());
                }
            }
            seen += window.volume();
        }
        // Files that are one block each can be far larger than their share.
        if seen > 4 * PIXELS {
            break;
        }
    }
    Ok(())
}
