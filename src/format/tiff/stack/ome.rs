//! OME's description, which is XML.

use super::arrangement::{Arrangement, PageShape, nanometres};
use crate::error::{Result, bail};
use crate::format::xml::{self, Element};

const JOIN: &str = "write it as one file with bfconvert, or as OME-Zarr with bioformats2raw";
/// The words in the names of the pictures that a scanner adds to a slide.
const EXTRAS: [&str; 5] = ["label", "macro", "overview", "preview", "thumbnail"];

/// A run of planes.
struct TiffData {
    directory: Option<usize>,
    count: Option<usize>,
    /// Along z, c and t.
    first: [u64; 3],
    /// The UUID of the file that holds it.
    file: Option<String>,
}

#[derive(Default)]
struct Image {
    name: String,
    date: Option<String>,
    /// The letters of z, c and t, from the fastest.
    order: String,
    /// Along z, c and t.
    counts: [u64; 3],
    /// Its height and width.
    sides: [u64; 2],
    voxel: Option<([f64; 3], f64)>,
    channels: Vec<String>,
    runs: Vec<TiffData>,
}

/// `None` if the text is not OME's. The file has `directories` directories.
pub(super) fn parse(
    text: &str,
    page: PageShape,
    directories: usize,
) -> Result<Option<Arrangement>> {
    if !text.trim_end().ends_with("OME>") {
        return Ok(None);
    }
    let (mut images, mut image, mut file, mut own) = (Vec::new(), Image::default(), None, None);
    let is_well_formed = xml::for_each_element(text, |element| match element.name() {
        b"AcquisitionDate" => image.date = Some(element.text().trim().chars().take(64).collect()),
        b"Channel" => image.channels.push(element.attribute("Name").unwrap_or_default()),
        b"UUID" => file = Some(element.text().trim().to_owned()),
        b"TiffData" => image.runs.push(TiffData {
            directory: element.number("IFD"),
            count: element.number("PlaneCount").or(element.number("NumPlanes")),
            first: ["FirstZ", "FirstC", "FirstT"].map(|key| element.number(key).unwrap_or(0)),
            file: file.take(),
        }),
        b"Pixels" => image.read_pixels(element),
        b"Image" => {
            image.name = element.attribute("Name").unwrap_or_default().to_lowercase();
            images.push(std::mem::take(&mut image));
        }
        b"OME" => own = element.attribute("UUID"),
        _ => {}
    });
    if !is_well_formed {
        bail!(Read, "is damaged: its OME-XML cannot be parsed; copy or write it again");
    }
    // A file that has no UUID can name only itself.
    let named = || images.iter().flat_map(|image| &image.runs).find_map(|run| run.file.clone());
    let own = own.or_else(named);
    let is_here = |run: &TiffData| run.file.is_none() || run.file == own;
    let width = images.first().map_or(0, |first| first.sides[1]);
    images.retain(|image| {
        let is_extra = image.sides[1] < width && EXTRAS.iter().any(|it| image.name.contains(it));
        !is_extra && (image.runs.is_empty() || image.runs.iter().any(is_here))
    });
    match &mut images[..] {
        [image] if image.sides != page.sides[1..] => Ok(None),
        [image] if image.runs.iter().all(is_here) => {
            std::mem::take(image).arrangement(page, directories).map(Some)
        }
        [] | [_] => bail!(Data, "is one file of an OME-TIFF set; {JOIN}"),
        several => bail!(
            Data,
            "holds {} OME series; write each to a file of its own, with `bfconvert FILE \
             series_%s.ome.tif`",
            several.len()
        ),
    }
}

impl Image {
    fn read_pixels(&mut self, pixels: &Element<'_>) {
        self.order = pixels.attribute("DimensionOrder").unwrap_or_default().to_lowercase();
        self.order.retain(|letter| !"xy".contains(letter));
        self.counts = ["SizeZ", "SizeC", "SizeT"].map(|key| pixels.number(key).unwrap_or(1));
        self.sides = ["SizeY", "SizeX"].map(|key| pixels.number(key).unwrap_or(0));
        let size = |axis: char| {
            let unit = pixels.attribute(&format!("PhysicalSize{axis}Unit"));
            let unit = nanometres(unit.as_deref().unwrap_or("µm"))?;
            Some((pixels.number::<f64>(&format!("PhysicalSize{axis}"))? * unit, unit))
        };
        self.voxel = size('X').map(|(width, unit)| {
            ([size('Z').map_or(unit, |it| it.0), size('Y').map_or(width, |it| it.0), width], unit)
        });
    }

    fn arrangement(mut self, page: PageShape, directories: usize) -> Result<Arrangement> {
        // The count of channels includes the samples of each.
        self.counts[1] = self.counts[1].div_ceil(page.sides[0]);
        let places = Vec::from_iter(self.order.chars().rev().filter_map(|it| "zct".find(it)));
        if places.len() != 3 || !(0..3).all(|place| places.contains(&place)) {
            bail!(Read, "is damaged: its OME-XML has no DimensionOrder; write it again");
        }
        let axis = |&place: &usize| (['z', 'c', 't'][place], self.counts[place]);
        let mut stack = Arrangement::new(places.iter().map(axis).collect());
        let count = stack.count();
        if !(1..=directories).contains(&count) {
            bail!(
                Read,
                "has {directories} of the {count} planes that its OME-XML lists; copy it again, or \
                 if it is one file of a set, {JOIN}"
            );
        }
        let mut planes = vec![None; count];
        let mut listed = 0;
        for run in &self.runs {
            let first = places.iter().fold(0u64, |number, &place| {
                number.saturating_mul(self.counts[place]).saturating_add(run.first[place])
            });
            let len = run.count.unwrap_or(if run.directory.is_some() { 1 } else { directories });
            let numbers = (run.directory.unwrap_or(0)..directories).take(len);
            for (plane, number) in planes.iter_mut().skip(first as usize).zip(numbers) {
                (*plane, listed) = (Some(number), listed + 1);
            }
            if listed > 2 * count {
                break;
            }
        }
        if !self.runs.is_empty() {
            stack.directories = planes.into_iter().collect();
            if stack.directories.is_none() {
                bail!(Read, "lacks some of the planes that its OME-XML lists; write it again");
            }
        }
        stack.outer.retain(|axis| axis.1 > 1);
        self.channels.retain(|_| page.sides[0] == 1);
        Ok(Arrangement { voxel: self.voxel, band_names: self.channels, date: self.date, ..stack })
    }
}
