//! The array that is being converted.

use std::path::Path;
use std::sync::Arc;

use crate::budget::Resources;
use crate::dataset::BandGroup;
use crate::error::Result;
use crate::format::{self, Header, Hints, Raster};
use crate::geometry::{Window, Z};
use crate::read::{PrefetchHint, Reader};
use crate::storage::{Address, Remote, Storage};
use crate::write::blocks::FileFormat;
use crate::write::contents::Contents;

pub(super) struct Source {
    pub address: Address,
    pub header: Header,
    /// The values, and then any mask.
    band_groups: Vec<BandGroup>,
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
        let band_group = |header: &Header| BandGroup {
            raster: Raster::new(address.clone(), description.version.clone(), header.clone()),
            bands: (0..header.bands).collect(),
        };
        let band_groups =
            [&header].into_iter().chain(header.mask.as_deref()).map(band_group).collect();
        Ok(Self { band_groups, header, address })
    }

    pub(super) fn band_groups(&self) -> &[BandGroup] {
        &self.band_groups
    }

    pub(super) fn contents(&self, storage: &Storage, format: FileFormat) -> Result<Contents> {
        let header = &self.header;
        let metadata = self.band_groups()[0].raster.metadata(storage)?;
        // A GeoTIFF can do without an axis that is one long.
        let keeps = |len: usize| format == FileFormat::Zarr || len > 1;
        Ok(Contents {
            shape: header.shape,
            is_volume: header.is_volume && keeps(header.shape[Z] as usize),
            steps: header
                .steps
                .as_ref()
                .map(|steps| steps.count as usize)
                .filter(|&count| keeps(count)),
            bands: header.bands,
            data_type: header.data_type,
            grid: header.grid.clone(),
            nodata: header.nodata_of(&self.band_groups()[0].bands).map(|nodata| nodata.to_f64()),
            alpha: header.alpha,
            has_mask: header.mask.is_some(),
            has_classes: metadata.colours.is_some(),
            metadata,
        })
    }

    /// Tells the cache of a [`read`](Self::read) that is yet to come.
    pub(super) fn announce(
        &self,
        resources: &Arc<Resources>,
        step: usize,
        window: &Window,
    ) -> PrefetchHint {
        let inside = window.intersection(&Window::of_shape(self.header.shape));
        PrefetchHint::of_copy(resources, &self.band_groups, step as u32, &inside)
    }

    /// Fills what the source has of `window` into `bytes`: its bands, and then any mask.
    pub(super) fn read(
        &self,
        reader: &mut Reader,
        step: usize,
        window: &Window,
        turn: usize,
        mut bytes: &mut [u8],
    ) -> Result<()> {
        let inside = window.intersection(&Window::of_shape(self.header.shape));
        for band_group in &self.band_groups {
            let header = &band_group.raster.header;
            let out;
            (out, bytes) =
                bytes.split_at_mut(window.volume() * header.bands * header.data_type.size());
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
        Ok(())
    }
}
