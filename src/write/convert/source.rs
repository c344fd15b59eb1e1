//! The array that is being converted.

use std::path::Path;
use std::sync::Arc;

use super::decoded::Decoded;
use crate::budget::Resources;
use crate::dataset::BandGroup;
use crate::error::{Result, bail};
use crate::format::DATE_ITEM;
use crate::format::alpha::is_alpha;
use crate::format::{self, Cadence, DataType, Header, Hints, Marks, Number, Raster, nifti};
use crate::geometry::{Window, Z};
use crate::read::{PrefetchHint, Reader};
use crate::storage::{Address, Remote, Storage};
use crate::write::blocks::FileFormat;
use crate::write::contents::Contents;

pub(super) struct Source {
    pub address: Address,
    pub header: Header,
    /// The one that is read as step 0.
    pub first_step: usize,
    /// The values, and then any mask.
    band_groups: Vec<BandGroup>,
    /// Each band's marks of missing pixels, if the copy has one value in their place.
    replaced: Option<(Vec<Marks>, Number)>,
    decoded: Option<Decoded>,
}

impl Source {
    pub(super) fn open(
        storage: &Storage,
        input: &str,
        remote: &Remote,
        axes: Option<String>,
    ) -> Result<Self> {
        let address = Address::parse(input, Path::new(""), &Arc::new(remote.clone()))?;
        let description = format::describe(storage, &address, &Hints { axes, ..Hints::default() })?;
        let header = description.header;
        if let Some(why) = &header.irregular {
            bail!(
                Data,
                "{address}: {why}, so a copy would lose its place; resample it to a regular grid"
            );
        }
        let band_group = |header: &Header| BandGroup {
            raster: Raster::new(address.clone(), description.version.clone(), header.clone()),
            bands: (0..header.bands).collect(),
        };
        let band_groups =
            [&header].into_iter().chain(header.mask.as_deref()).map(band_group).collect();
        Ok(Self { band_groups, header, address, first_step: 0, replaced: None, decoded: None })
    }

    pub(super) fn band_groups(&self) -> &[BandGroup] {
        &self.band_groups
    }

    /// The steps in time that a block of it holds.
    pub(super) fn steps_in_block(&self) -> usize {
        let header = &self.header;
        let has_many = !header.is_volume && !header.is_direct;
        if has_many { header.block[Z].min(header.step_count().into()) as usize } else { 1 }
    }

    /// What a copy in `format` says of itself.
    pub(super) fn contents(&mut self, storage: &Storage, format: FileFormat) -> Result<Contents> {
        let nodata = self.choose_nodata(format);
        let header = &self.header;
        if let (FileFormat::Nifti { .. }, Some(nodata)) =
            (format, nodata.filter(|_| header.data_type.is_integer()))
        {
            bail!(
                Config,
                "{}: has the nodata value {nodata}, which NIfTI cannot state; write a .zarr",
                self.address
            );
        }
        let raster = &self.band_groups[0].raster;
        let mut metadata = raster.metadata(storage)?;
        let as_text = metadata.attributes.get("color_table").and_then(|table| table.as_str());
        metadata.colours =
            metadata.colours.or(as_text.and_then(|it| serde_json::from_str(it).ok()));
        // A GeoTIFF can do without an axis that is one long.
        let keeps = |len: usize| format != FileFormat::Cog || len > 1;
        let only = header.times.as_deref().filter(|_| header.step_count() == 1);
        let time = only.map(|times| Cadence::of([times]).period(times, 0));
        let is_stated = |date: &String| metadata.attributes.values().any(|value| value == date);
        let tagged = header.date.as_deref().map(String::from).filter(|date| !is_stated(date));
        if let Some(date) = time.map(|time| time.to_string()).or(tagged) {
            metadata.attributes.insert(DATE_ITEM.into(), date.into());
        }
        let own = || Raster::new(raster.address.clone(), raster.version.clone(), header.clone());
        let is_alpha = header.alpha.is_some() && is_alpha(storage, [own()])? == Some(true);
        let contents = Contents::new(header.bands, header.data_type, metadata);
        let has_unit = header.meaning.units.iter().any(|unit| !["", "1"].contains(&unit.as_str()));
        let mut contents = Contents {
            shape: header.shape,
            is_volume: header.is_volume && keeps(header.shape[Z] as usize),
            steps: header.steps.as_deref().cloned().filter(|steps| keeps(steps.count as usize)),
            times: header.times.as_deref().cloned(),
            grid: header.grid.clone(),
            shares_plane: header.shares_plane,
            orientation: nifti::orientation(header).cloned().unwrap_or_default(),
            nodata,
            alpha: header.alpha.filter(|_| is_alpha),
            has_mask: header.mask.is_some(),
            may_be_classes: contents.may_be_classes
                && (!has_unit || contents.metadata.colours.is_some()),
            meaning: header.meaning.clone(),
            ..contents
        };
        self.decoded = (format == FileFormat::Zarr).then(|| Decoded::of(&mut contents)).flatten();
        if self.decoded.as_ref().is_some_and(Decoded::is_scaled) {
            self.replaced = Some((self.marks(), contents.fill()));
        }
        Ok(contents)
    }

    /// What marks missing pixels in each band.
    fn marks(&self) -> Vec<Marks> {
        let Header { bands, nodata, ref band_nodata, ref meaning, .. } = self.header;
        let own = |band: usize| band_nodata.get(band).copied().unwrap_or(nodata);
        (0..bands).map(|band| Marks::new(own(band), meaning)).collect()
    }

    /// That of the copy.
    fn data_type(&self) -> DataType {
        self.decoded.as_ref().map_or(self.header.data_type, |decoded| decoded.data_type)
    }

    /// The copy's one nodata value. What else marks missing pixels, and the copy cannot state, is
    /// replaced by it.
    fn choose_nodata(&mut self, format: FileFormat) -> Option<Number> {
        let Header { data_type, ref band_nodata, .. } = self.header;
        let bands = &self.band_groups[0].bands;
        let marks = self.marks();
        let differ = !band_nodata.is_empty();
        let nodata = self.header.nodata_of(bands);
        let example = || marks.iter().find_map(|marks| marks.example(data_type));
        let nodata = match format {
            FileFormat::Zarr if !differ => return nodata,
            FileFormat::Nifti { .. } if !data_type.is_integer() => f64::NAN.into(),
            _ if differ && !data_type.is_integer() => f64::NAN.into(),
            _ => nodata.or_else(example)?,
        };
        if differ || !marks.iter().all(|marks| marks.are_only(Some(nodata))) {
            self.replaced = Some((marks, nodata));
        }
        Some(nodata)
    }

    /// Puts the copy's nodata in place of other marks, in the part of `window` that was read.
    fn replace_marks(&self, window: &Window, inside: &Window, values: &mut [u8]) -> Result<()> {
        let Some((marks, nodata)) = &self.replaced else { return Ok(()) };
        let (data_type, size) = (self.data_type(), self.data_type().size());
        for (marks, plane) in marks.iter().zip(values.chunks_exact_mut(window.volume() * size)) {
            for row in window.spans(inside) {
                if marks.replace(data_type, &mut plane[row.start * size..row.end * size], *nodata) {
                    bail!(
                        Data,
                        "{}: {nodata} is nodata in one band and data in another, and a copy has \
                         one nodata value; give them one that no data has, with gdalwarp -dstnodata",
                        self.address
                    );
                }
            }
        }
        Ok(())
    }

    /// Tells the cache of a [`read`](Self::read) that is yet to come.
    pub(super) fn announce(
        &self,
        resources: &Arc<Resources>,
        step: usize,
        window: &Window,
    ) -> PrefetchHint {
        let inside = window.intersection(&Window::of_shape(self.header.shape));
        PrefetchHint::of_copy(
            resources,
            &self.band_groups,
            (self.first_step + step) as u32,
            &inside,
        )
    }

    /// Fills what the source has of `window` into `bytes`: its bands, and then any mask.
    pub(super) fn read(
        &self,
        reader: &mut Reader,
        step: usize,
        window: &Window,
        turn: usize,
        bytes: &mut [u8],
    ) -> Result<()> {
        let inside = window.intersection(&Window::of_shape(self.header.shape));
        let step = self.first_step + step;
        let (values, mask) =
            bytes.split_at_mut(window.volume() * self.header.bands * self.data_type().size());
        for (band_group, out) in self.band_groups.iter().zip([&mut *values, &mut *mask]) {
            let header = &band_group.raster.header;
            let out = &mut out[..window.volume() * header.bands * header.data_type.size()];
            let mut parts = vec![inside];
            if !header.is_direct {
                // Neighbouring jobs want the same blocks. Each starts elsewhere, so that they
                // decode them side by side rather than wait for each other.
                parts =
                    inside.tiles(header.block).map(|block| block.intersection(&inside)).collect();
                let start = (turn as f64 * 0.618_034).fract() * parts.len() as f64;
                parts.rotate_left(start as usize);
            }
            parts
                .iter()
                .try_for_each(|part| reader.copy(band_group, step as u32, part, window, out))?;
        }
        self.decoded.iter().for_each(|decoded| decoded.widen(window, &inside, values));
        self.replace_marks(window, &inside, values)?;
        self.decoded.iter().for_each(|decoded| decoded.apply(window, values, mask));
        Ok(())
    }
}
