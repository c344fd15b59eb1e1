//! From the directories of a TIFF to a header, with its mask and overviews.

use std::fmt::Display;

use super::directory::{Fetch, Parser};
use super::tag;
use super::{gdal_tags, geotags, parse};
use crate::error::Result;
use crate::format::DataType;
use crate::format::items::Band;
use crate::format::{Header, Hints};
use crate::geometry::X;

const REDUCED: u64 = 1;
const MASK: u64 = 4;

/// A TIFF whose pixels we decode.
pub(crate) struct ParsedTiff {
    pub header: Header,
    /// Whether we understood all else too: its grid, its mask, and its overviews if asked for.
    pub is_whole: bool,
}

impl ParsedTiff {
    /// GDAL's description, with our decoding wherever we have it.
    pub(crate) fn completed_by(self, gdal: Header) -> Header {
        let Header { shape, bands, data_type, mask, overviews, block, is_direct, encoding, .. } =
            self.header;
        if (shape, bands, data_type) != (gdal.shape, gdal.bands, gdal.data_type) {
            return gdal;
        }
        let overviews =
            if self.is_whole && !overviews.is_empty() { overviews } else { gdal.overviews };
        Header { mask: mask.or(gdal.mask), overviews, block, is_direct, encoding, ..gdal }
    }
}

/// Describes the `len` bytes that `fetch` gives. `None` if they are for GDAL to read.
pub(crate) fn describe(
    name: &dyn Display,
    len: u64,
    fetch: Fetch<'_>,
    hints: &Hints,
) -> Result<Option<ParsedTiff>> {
    let Some(mut parser) = Parser::new(name, len, fetch)? else { return Ok(None) };
    let parser = &mut parser;
    let first = parser.next_directory()?.ok_or_else(|| parser.damaged("it holds no image"))?;
    let nodata = parser.text(&first, tag::GDAL_NODATA)?;
    let Some(mut header) = parse::header(parser, &first, false, &nodata)? else { return Ok(None) };
    header.set_nodata(parse::nodata(&nodata));

    let (items, bands) = gdal_tags::read(parser, &first, header.bands)?;
    header.date = items.date();
    header.meaning = items.meaning(&bands).into();
    header.set_alpha(bands.last().is_some_and(Band::is_alpha));

    let grid = geotags::grid(parser, &first)?;
    let mut is_whole =
        grid.is_some() && !(hints.overviews && first.get(tag::SUBDIRECTORIES).is_some());
    header.grid = grid.flatten();

    let mut masks = Vec::new();
    while let Some(directory) = parser.next_directory()? {
        let kind = parser.integer(&directory, tag::SUBFILE_TYPE)?.unwrap_or(0) & (REDUCED | MASK);
        if kind == 0 {
            // Another page, to which all that follows belongs.
            break;
        }
        if kind & REDUCED != 0 && !hints.overviews {
            continue;
        }
        let is_mask = kind & MASK != 0;
        let fits = |part: &Header| match is_mask {
            true => (part.bands, part.data_type) == (1, DataType::U8),
            false => {
                (part.bands, part.data_type) == (header.bands, header.data_type)
                    && part.shape[X] <= header.shape[X]
            }
        };
        match parse::header(parser, &directory, is_mask, if is_mask { "" } else { &nodata })?
            .filter(fits)
        {
            Some(mask) if is_mask => masks.push(mask),
            Some(overview) => {
                let keeps_values = gdal_tags::read(parser, &directory, 0)?.0.keeps_values(&items);
                header.overviews.push(Header { keeps_values, ..overview });
            }
            None => is_whole = false,
        }
    }
    let mask_of = |shape| masks.iter().find(|mask| mask.shape == shape).cloned().map(Box::new);
    header.mask = mask_of(header.shape);
    header.overviews.iter_mut().for_each(|overview| overview.mask = mask_of(overview.shape));
    Ok(Some(ParsedTiff { header, is_whole }))
}
