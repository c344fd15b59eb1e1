//! The tags that describe an image, an overview or a mask.

use std::fmt::Write;
use std::iter::repeat_n;

use serde_json::Value as Json;

use crate::error::{Result, bail};
use crate::format::tiff::encode::Tag;
use crate::format::tiff::tag;
use crate::format::{DataType, for_type};
use crate::geometry::{X, Y};
use crate::write::blocks::BlockLayout;
use crate::write::contents::Contents;
use crate::write::{Codec, Reduction};

/// The attributes that GDAL keeps in text tags of their own.
const TEXT_TAGS: [(&str, u16); 7] = [
    ("TIFFTAG_DOCUMENTNAME", 269),
    ("TIFFTAG_IMAGEDESCRIPTION", 270),
    ("TIFFTAG_SOFTWARE", 305),
    ("TIFFTAG_DATETIME", 306),
    ("TIFFTAG_ARTIST", 315),
    ("TIFFTAG_HOSTCOMPUTER", 316),
    ("TIFFTAG_COPYRIGHT", 33432),
];

/// Whether a GeoTIFF can hold the colour table, if there is one.
pub(in crate::write) fn holds_colours(contents: &Contents) -> bool {
    contents.metadata.colours.as_ref().is_none_or(|colours| {
        matches!(contents.data_type, DataType::U8 | DataType::U16)
            && contents.bands <= 2
            && colours.len() <= 1 << (8 * contents.data_type.size())
    })
}

pub(super) fn check(contents: &Contents) -> Result<()> {
    if !holds_colours(contents) {
        bail!(
            Config,
            "a GeoTIFF has colours only for the values of one band of uint8 or uint16; drop the \
             colours, or end the name in .zarr"
        );
    }
    Ok(())
}

/// All of a directory but its georeferencing and its tile tables.
pub(super) fn describe(layout: &BlockLayout, level: usize, is_mask: bool) -> Vec<Tag> {
    let contents = &layout.contents;
    let shape = layout.shapes[level];
    let compression = match layout.compression.codec {
        Codec::None => 1,
        Codec::Deflate => 8,
        Codec::Zstd => 50000,
    };
    let mut tags = vec![
        Tag::longs(tag::WIDTH, [shape[X] as u32]),
        Tag::longs(tag::HEIGHT, [shape[Y] as u32]),
        Tag::shorts(tag::COMPRESSION, [compression]),
        Tag::shorts(tag::PLANAR_CONFIGURATION, [1]),
        Tag::longs(tag::TILE_WIDTH, [layout.block[X] as u32]),
        Tag::longs(tag::TILE_HEIGHT, [layout.block[Y] as u32]),
    ];
    if level > 0 || is_mask {
        tags.push(Tag::longs(tag::SUBFILE_TYPE, [u32::from(level > 0) | u32::from(is_mask) << 2]));
    }
    if is_mask {
        let form = [(tag::BITS_PER_SAMPLE, 1), (tag::SAMPLES_PER_PIXEL, 1), (tag::PHOTOMETRIC, 4)];
        tags.extend(form.map(|(code, value)| Tag::shorts(code, [value])));
        return tags;
    }
    tags.extend(samples(contents));
    if layout.predictor {
        tags.push(Tag::shorts(
            tag::PREDICTOR,
            [if contents.data_type.is_integer() { 2 } else { 3 }],
        ));
    }
    if let Some(nodata) = contents.nodata {
        let text = match contents.data_type {
            whole if whole.is_integer() => {
                for_type!(whole, T => format!("{:?}", nodata.to::<T>()))
            }
            _ => format!("{:?}", nodata.to_f64()).to_lowercase(),
        };
        tags.push(Tag::text(tag::GDAL_NODATA, &text));
    }
    if level == 0 {
        tags.extend(metadata(layout));
    }
    tags
}

fn samples(contents: &Contents) -> Vec<Tag> {
    let Contents { bands, data_type, alpha, .. } = *contents;
    let format = match data_type {
        DataType::U8 | DataType::U16 | DataType::U32 | DataType::U64 => 1,
        _ if data_type.is_integer() => 2,
        _ if data_type.is_complex() => 6,
        _ => 3,
    };
    let is_rgb = data_type == DataType::U8 && matches!((bands, alpha), (3, None) | (4, Some(3)));
    let (photometric, named) = match &contents.metadata.colours {
        Some(_) => (3, 1),
        None if is_rgb => (2, 3),
        None => (1, 1),
    };
    let mut tags = vec![
        Tag::shorts(tag::SAMPLES_PER_PIXEL, [bands as u16]),
        Tag::shorts(tag::BITS_PER_SAMPLE, repeat_n(8 * data_type.size() as u16, bands)),
        Tag::shorts(tag::SAMPLE_FORMAT, repeat_n(format, bands)),
        Tag::shorts(tag::PHOTOMETRIC, [photometric]),
    ];
    if bands > named {
        let meaning = |band| if Some(band) == alpha { 2 } else { 0 };
        tags.push(Tag::shorts(tag::EXTRA_SAMPLES, (named..bands).map(meaning)));
    }
    if let Some(colours) = &contents.metadata.colours {
        let channel = |channel: usize| {
            (0..1 << (8 * data_type.size())).map(move |value: usize| {
                colours.get(value).map_or(0, |colour| u16::from(colour[channel]) * 257)
            })
        };
        tags.push(Tag::shorts(tag::COLOUR_MAP, (0..3).flat_map(channel)));
    }
    tags
}

fn metadata(layout: &BlockLayout) -> Vec<Tag> {
    let contents = &layout.contents;
    let mut tags = Vec::new();
    let mut items = String::new();
    let mut item = |name: &str, band: Option<usize>, value: &str| {
        let role = band.map(|band| format!(" sample=\"{band}\" role=\"{}\"", name.to_lowercase()));
        // GDAL undoes the escapes of a value twice.
        let name = escaped(name);
        let role = role.unwrap_or_default();
        let value = escaped(&escaped(value));
        let _ = writeln!(items, "  <Item name=\"{name}\"{role}>{value}</Item>");
    };
    // Masks are read from overviews only if those are known to hold no averages.
    if layout.shapes.len() > 1 && layout.reduction != Reduction::Average {
        item("OVERVIEW_RESAMPLING", None, &layout.reduction.to_string().to_uppercase());
    }
    for (name, value) in contents.attributes() {
        let text = if let Json::String(text) = value { text.clone() } else { value.to_string() };
        match TEXT_TAGS.iter().find(|(known, _)| known == name) {
            Some((_, code)) => tags.push(Tag::text(*code, &text.replace('\0', " "))),
            None => item(name, None, &text),
        }
    }
    for (band, name) in contents.metadata.band_names.iter().enumerate() {
        if !name.is_empty() {
            item("DESCRIPTION", Some(band), name);
        }
    }
    for (band, unit) in contents.meaning.units.iter().enumerate().filter(|it| !it.1.is_empty()) {
        item("UNITTYPE", Some(band), unit);
    }
    if let Some(table) = &contents.colours_as_text {
        item("color_table", None, table);
    }
    if let Some(colour) = contents.missing_colour() {
        item("NODATA_VALUES", None, &colour);
    }
    for (band, [scale, offset]) in contents.metadata.scaling.iter().flatten().enumerate() {
        item("OFFSET", Some(band), &format!("{offset:?}"));
        item("SCALE", Some(band), &format!("{scale:?}"));
    }
    if !items.is_empty() {
        tags.push(Tag::text(
            tag::GDAL_METADATA,
            &format!("<GDALMetadata>\n{items}</GDALMetadata>\n"),
        ));
    }
    tags
}

fn escaped(text: &str) -> String {
    let mut out = String::new();
    for letter in text.chars() {
        match letter {
            '&' => out += "&amp;",
            '<' => out += "&lt;",
            '>' => out += "&gt;",
            '"' => out += "&quot;",
            '\t' | '\n' | '\r' | ' '.. => out.push(letter),
            // XML has no way to write the other control characters.
            _ => out.push(char::REPLACEMENT_CHARACTER),
        }
    }
    out
}
