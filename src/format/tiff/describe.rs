//! From the directories of a TIFF to a header, with its mask and overviews.

use std::fmt::Display;

use super::directory::{Fetch, Parser};
use super::pages::{Chain, MASK, REDUCED};
use super::{gdal_tags, geotags, parse, stack, tag};
use crate::error::Result;
use crate::format::DataType;
use crate::format::array::ArrayDescription;
use crate::format::{Header, Hints};
use crate::geometry::X;

/// The most overviews and masks of an image.
const MAX_PARTS: usize = 256;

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

/// An open TIFF, and all of its main directories.
pub(crate) struct Tiff<'a> {
    parser: Parser<'a>,
    chain: Chain,
}

impl<'a> Tiff<'a> {
    /// From the `len` bytes that `fetch` gives. `None` if they are no TIFF.
    pub(crate) fn open(name: &'a dyn Display, len: u64, fetch: Fetch<'a>) -> Result<Option<Self>> {
        let Some(mut parser) = Parser::new(name, len, fetch)? else { return Ok(None) };
        Ok(Some(Self { chain: Chain::read(&mut parser)?, parser }))
    }

    /// Its first directory, or `None` if that is for GDAL to read.
    pub(crate) fn first_image(&mut self, hints: &Hints) -> Result<Option<ParsedTiff>> {
        let Self { parser, chain } = self;
        let first = &chain.directories[0];
        let nodata = parser.text(first, tag::GDAL_NODATA)?;
        let Some(layout) = parse::header(parser, first, false, &nodata)? else { return Ok(None) };
        let (items, bands) = gdal_tags::read(parser, first, layout.bands)?;
        let grid = geotags::grid(parser, first)?;
        let mut is_whole =
            grid.is_some() && !(hints.overviews && first.get(tag::SUBDIRECTORIES).is_some());
        let array = ArrayDescription {
            grid: grid.flatten(),
            fill: parse::nodata(&nodata),
            ..items.array(&layout, &bands)
        };
        let mut header = array.header(layout.encoding).map_err(|error| error.at(parser.name))?;

        let mut masks = Vec::new();
        if chain.parts_of(0).count() > MAX_PARTS {
            return Err(parser.damaged(format!("it has over {MAX_PARTS} overviews and masks")));
        }
        for (directory, kind) in chain.parts_of(0) {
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
            match parse::header(parser, directory, is_mask, if is_mask { "" } else { &nodata })?
                .filter(fits)
            {
                Some(mask) if is_mask => masks.push(mask),
                Some(overview) => {
                    let own = gdal_tags::read(parser, directory, 0)?.0;
                    header
                        .overviews
                        .push(Header { keeps_values: own.keeps_values(&items), ..overview });
                }
                None => is_whole = false,
            }
        }
        let mask_of = |shape| masks.iter().find(|mask| mask.shape == shape).cloned().map(Box::new);
        header.mask = mask_of(header.shape);
        header.overviews.iter_mut().for_each(|overview| overview.mask = mask_of(overview.shape));
        Ok(Some(ParsedTiff { header, is_whole }))
    }

    /// All of its pages, given what is known of the first directory. `by_gdal` gives the layout of
    /// the directory at an offset, for those that we do not decode.
    pub(crate) fn all_pages(
        &mut self,
        first: Header,
        hints: &Hints,
        by_gdal: &dyn Fn(u64) -> Result<Header>,
    ) -> Result<Header> {
        stack::describe(&mut self.parser, &self.chain, first, hints, by_gdal)
    }
}
