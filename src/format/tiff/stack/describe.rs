//! From the pages of a TIFF to the header of one array.

use std::sync::Arc;

use super::arrangement::{ABSENT, Arrangement, PageShape, UNNAMED};
use super::{StackEncoding, imagej, ome, shaped};
use crate::error::{Error, Result, error};
use crate::format::array::{ArrayDescription, voxels};
use crate::format::limits::MAX_BANDS;
use crate::format::tiff::directory::{Directory, Parser};
use crate::format::tiff::pages::{self, Chain, MASK};
use crate::format::tiff::{gdal_tags, parse, tag};
use crate::format::{DataType, Header, Hints, Meaning, pieces};
use crate::geometry::{X, Y, Z};

/// The most levels of a pyramid that are used.
const MAX_LEVELS: usize = 32;
/// A page that has one of these must agree with the first.
const SHARED_TAGS: [u16; 6] =
    [tag::PIXEL_SCALE, tag::TIE_POINTS, tag::MATRIX, tag::GEO_KEYS, tag::RPC, tag::GDAL_NODATA];

/// The whole array, or `first`, the header of the first directory, if that is all there is.
pub(in crate::format::tiff) fn describe(
    parser: &mut Parser<'_>,
    chain: &Chain,
    first: Header,
    hints: &Hints,
    by_gdal: &dyn Fn(u64) -> Result<Header>,
) -> Result<Header> {
    let name = parser.name;
    let named = |error: Error| error.at(name);
    let mut numbers = chain.pages(parser)?;
    let main = &chain.directories[numbers[0]];
    let [height, width] = pages::sides(parser, main)?;
    let samples = parser.integer(main, tag::SAMPLES_PER_PIXEL)?.unwrap_or(1).max(1);
    let is_interleaved = parser.integer(main, tag::PLANAR_CONFIGURATION)? != Some(2);
    let page = PageShape { sides: [samples, height, width], is_interleaved };
    let is_map = first.grid.is_some() || main.get(tag::TIE_POINTS).is_some();
    // Axes that every image has say nothing.
    let hint =
        hints.axes.as_deref().filter(|it| numbers.len() > 1 || it.contains(['z', 't', 'Z', 'T']));

    let mut stack = match is_map && numbers.len() == 1 {
        // Its description is then a copy of that of the stack that it was cut from.
        true => Arrangement::new(Vec::new()),
        false => arrangement(parser, chain, &numbers, page, hint.is_some())?,
    };
    numbers = stack.directories.take().unwrap_or(numbers);
    stack.name_axes(page, hint).map_err(named)?;
    let is_image = stack.outer.is_empty() && stack.has_upright_pages() && numbers == [0];
    if is_image && stack.voxel.is_none() && stack.band_names.iter().all(String::is_empty) {
        return Ok(first);
    }

    let directories = Vec::from_iter(numbers.iter().map(|&number| &chain.directories[number]));
    let nodata = parser.text(directories[0], tag::GDAL_NODATA)?;
    let mut reader = PageReader { parser, by_gdal, stack: &stack, nodata };
    let encoding = reader.encoding(&directories, false)?;
    reader.check_tags(&directories, encoding.page.bands)?;
    let mut array = encoding.array().map_err(named)?;
    if is_map && (array.axes.find('z').is_some() || !matches!(stack.inner, [_, 'y', 'x'])) {
        return Err(named(error!(
            Data,
            "is georeferenced, and its {} planes may be bands or steps in time; set `axes` to \
             `cyx` or `tyx` (`tcyx` if a page has bands), or read one page as GTIFF_DIR:1:FILE",
            stack.count().max(first.bands)
        )));
    }
    fill_in(&mut array, &stack, &first).map_err(named)?;
    let mut header = array.header(Arc::new(encoding)).map_err(named)?;
    header.mask = reader.mask(chain, &numbers, &header)?.map(Box::new);
    if hints.overviews && header.mask.is_none() && matches!(stack.inner, [_, 'y', 'x']) {
        header.overviews = reader.overviews(&directories, &header)?;
    }
    Ok(header)
}

/// What the description of the first page says, or else one axis across all pages.
fn arrangement(
    parser: &mut Parser<'_>,
    chain: &Chain,
    numbers: &[usize],
    page: PageShape,
    has_hint: bool,
) -> Result<Arrangement> {
    let main = &chain.directories[numbers[0]];
    let text = parser.text(main, tag::DESCRIPTION)?;
    let plain = || Arrangement::new(vec![(UNNAMED, numbers.len() as u64)]);
    if text.is_empty() {
        return Ok(plain());
    }
    let resolution =
        [parser.rational(main, tag::Y_RESOLUTION)?, parser.rational(main, tag::X_RESOLUTION)?];
    let named = |error: Error| error.at(parser.name);
    let stated = ome::parse(&text, page, chain.directories.len()).map_err(named)?;
    let stated = stated.or_else(|| imagej::parse(&text, page, numbers.len(), resolution));
    if let Some(stack) = stated {
        return Ok(stack);
    }
    // Pages that were written one by one each describe only themselves.
    let shaped = shaped::parse(&text, page, has_hint).map_err(named)?;
    Ok(shaped.filter(|stack| stack.count() > 1 || numbers.len() == 1).unwrap_or_else(plain))
}

/// Adds what the description and the first page say of the values and their place.
fn fill_in(array: &mut ArrayDescription, stack: &Arrangement, first: &Header) -> Result<()> {
    let bands = (array.axes.side('c', &array.shape) as usize).min(MAX_BANDS);
    let own = &first.meaning;
    if stack.inner[0] == 'c' && bands == first.bands {
        (array.meaning, array.alpha) = (Meaning::clone(own), first.alpha);
        array.band_fill = first.band_nodata.to_vec();
    } else if own.scaling.iter().all(|pair| *pair == own.scaling[0]) && first.band_nodata.is_empty()
    {
        array.meaning.scaling = own.scaling.first().map_or(Vec::new(), |&it| vec![it; bands]);
        array.meaning.units = own.units.first().map_or(Vec::new(), |it| vec![it.clone(); bands]);
    } else {
        return Err(error!(
            Data,
            "has bands with unlike scales or nodata; let `axes` take them as c"
        ));
    }
    let names = &stack.band_names;
    if names.len() == bands && names.iter().any(|name| !name.is_empty()) {
        array.meaning.band_names.clone_from(names);
    }
    array.meaning.missing.clone_from(&own.missing);
    array.fill = first.nodata;
    array.date = stack.date.clone().or(first.date.as_deref().map(Into::into));
    (array.grid, array.shares_plane) = (first.grid.clone(), first.grid.is_some());
    if let (None, Some((mut size, unit)), [_, 'y', 'x']) = (&array.grid, stack.voxel, stack.inner) {
        if array.axes.find('z').is_none() {
            size[Z] = 1.0;
        }
        // Writers leave a size of 0 where they know none.
        array.grid = voxels::grid(size.map(f64::abs), [0.0; 3]).ok();
        array.grid_unit = array.grid.as_ref().map(|_| unit);
    }
    Ok(())
}

struct PageReader<'a, 'p> {
    parser: &'a mut Parser<'p>,
    by_gdal: &'a dyn Fn(u64) -> Result<Header>,
    stack: &'a Arrangement,
    nodata: String,
}

impl PageReader<'_, '_> {
    fn unlike(&self, page: usize, how: &str) -> Error {
        error!(
            Data,
            "{}: its page {} has {how}, so its pages are no stack; read one of them as \
             GTIFF_DIR:1:FILE, or write each to a file of its own",
            self.parser.name,
            page + 1
        )
    }

    /// The pages in these directories, or the masks of the pages.
    fn encoding(&mut self, directories: &[&Directory], is_mask: bool) -> Result<StackEncoding> {
        let mut layout = |directory: &Directory| {
            let nodata = if is_mask { "" } else { &self.nodata };
            let own = parse::header(self.parser, directory, is_mask, nodata)?;
            own.map_or_else(|| (self.by_gdal)(directory.offset), Ok)
        };
        let mut page = layout(directories[0])?;
        let samples = Vec::from_iter(0..page.bands);
        let values = |page: &Header| (page.shape, page.bands, page.data_type);
        let mut pages = vec![page.encoding.clone()];
        for (number, directory) in directories.iter().enumerate().skip(1) {
            let other = layout(directory)?;
            if values(&other) != values(&page) {
                return Err(self.unlike(number, "another size or type than the first"));
            } else if (other.block, other.is_direct) != (page.block, page.is_direct) {
                return Err(self.unlike(number, "other strips or tiles than the first"));
            }
            pages.push(other.encoding.clone());
            if pieces::decode_bytes(&other, &samples) > pieces::decode_bytes(&page, &samples) {
                page = other;
            }
        }
        let mut inner = self.stack.inner;
        if is_mask {
            inner[0] = ABSENT;
        }
        let sides = [page.bands as u64, page.shape[Y] as u64, page.shape[X] as u64];
        let axes = self.stack.outer.iter().copied().chain(inner.into_iter().zip(sides)).collect();
        let (count, found) = (self.stack.count(), pages.len());
        if count == found {
            return Ok(StackEncoding { axes, page, pages });
        }
        let may_follow = found == 1 && self.stack.may_be_contiguous && !is_mask;
        match may_follow
            .then(|| parse::repeated(self.parser, directories[0], &page, count))
            .transpose()?
        {
            Some(Some(page)) => Ok(StackEncoding { axes, page, pages: Vec::new() }),
            _ if count < found => {
                Err(self.unlike(count, "no place in the array that it describes"))
            }
            _ => Err(error!(
                Read,
                "{}: is truncated: it has {found} of the {count} pages that it describes; copy or \
                 write it again, or read one page as GTIFF_DIR:1:FILE",
                self.parser.name
            )),
        }
    }

    /// Refuses pages that lie elsewhere than the first, or whose numbers mean something else.
    fn check_tags(&mut self, directories: &[&Directory], bands: usize) -> Result<()> {
        let scaling = |parser: &mut Parser<'_>, directory| -> Result<Vec<_>> {
            Ok(gdal_tags::read(parser, directory, bands)?.1.iter().map(|it| it.scaling).collect())
        };
        let first = directories[0];
        for (number, directory) in directories.iter().enumerate().skip(1) {
            for tag in SHARED_TAGS.into_iter().filter(|&tag| directory.get(tag).is_some()) {
                let own = self.parser.raw(directory, tag)?.to_vec();
                if own != self.parser.raw(first, tag)? {
                    return Err(self.unlike(number, "another place or nodata than the first"));
                }
            }
            if directory.get(tag::GDAL_METADATA).is_some()
                && scaling(self.parser, directory)? != scaling(self.parser, first)?
            {
                return Err(self.unlike(number, "another scale than the first"));
            }
        }
        Ok(())
    }

    fn mask(&mut self, chain: &Chain, numbers: &[usize], full: &Header) -> Result<Option<Header>> {
        let of_page = |&number: &usize| chain.parts_of(number).find(|part| part.1 == MASK);
        let Some(masked) = numbers.iter().position(|number| of_page(number).is_some()) else {
            return Ok(None);
        };
        let masks: Option<Vec<_>> = numbers.iter().map(|it| Some(of_page(it)?.0)).collect();
        let encoding = masks.map(|masks| self.encoding(&masks, true)).transpose()?;
        let mask =
            encoding.filter(|it| it.page.bands == 1).map(|it| self.header(it)).transpose()?;
        let covers = |mask: &Header| {
            (mask.shape, mask.step_count(), mask.bands, mask.data_type)
                == (full.shape, full.step_count(), 1, DataType::U8)
        };
        mask.filter(covers).map(Some).ok_or_else(|| self.unlike(masked, "a mask of its own"))
    }

    /// The levels that every page has in its subdirectories.
    fn overviews(&mut self, directories: &[&Directory], full: &Header) -> Result<Vec<Header>> {
        let lists = directories.iter().map(|directory| {
            let offsets = self.parser.integers(directory, tag::SUBDIRECTORIES)?;
            Ok(offsets[..offsets.len().min(MAX_LEVELS)].to_vec())
        });
        let lists: Vec<Vec<u64>> = lists.collect::<Result<_>>()?;
        let mut overviews = Vec::new();
        for level in 0..lists.iter().map(Vec::len).min().unwrap_or(0) {
            let mut found = Vec::new();
            for offset in lists.iter().map(|list| list[level]) {
                if offset != 0 && !self.parser.has_seen(offset) {
                    found.push(self.parser.directory_at(offset)?.0);
                }
            }
            if found.len() != self.stack.count() {
                break;
            }
            let encoding = self.encoding(&Vec::from_iter(&found), false)?;
            let values = |header: &Header| (header.shape[Z], header.bands, header.data_type);
            if self.stack.inner[0] != ABSENT || encoding.page.bands == 1 {
                let overview = self.header(encoding)?;
                let fits = values(&overview) == values(full) && overview.shape[X] < full.shape[X];
                overviews.extend(fits.then_some(overview));
            }
        }
        Ok(overviews)
    }

    fn header(&self, encoding: StackEncoding) -> Result<Header> {
        let array = encoding.array();
        array.and_then(|it| it.header(Arc::new(encoding))).map_err(|it| it.at(self.parser.name))
    }
}
