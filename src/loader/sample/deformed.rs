//! Reads one date of a layer whose sample is rotated, scaled or bent.

use crate::dataset::Resampling;
use crate::error::Result;
use crate::geometry::Window;
use crate::loader::Job;
use crate::read::{self, Deformed, Mosaic, Reader, SampleReads, ToSource, Upright};
use crate::runtime::Scratch;

/// The upright pixels.
#[derive(Default)]
pub(super) struct Footprint {
    values: Scratch,
    states: Scratch,
}

impl Footprint {
    /// Fills `values` and `states` with a layer's window. Vectors have no `mosaic`.
    pub(super) fn read(
        &mut self,
        (job, reader): (&Job, &mut Reader),
        (reads, deformed): (&SampleReads, &Deformed),
        layer: usize,
        mosaic: Option<&Mosaic>,
        (values, mut states): (&mut [u8], Option<&mut [u8]>),
    ) -> Result<()> {
        let Deformed { deformation, footprints, .. } = deformed;
        let dataset = job.dataset();
        let format = dataset.formats()?[layer];
        let (view, target) = reads.layer(dataset, layer);
        let (scene, around) = footprints.layer(dataset, layer, reads.position);
        let forbidden = reads.forbidden.clipped(&around);
        if mosaic.is_none() && deformation.is_planar() && forbidden.is_empty() {
            return read::burn(view, layer, &target, values, states);
        }
        let window: Window = mosaic.map_or(around, |mosaic| mosaic.window);
        let bands = mosaic.map_or(1, |mosaic| mosaic.bands);
        let own = self.values.bytes(window.volume() * bands * format.data_type.size())?;
        let is_sure = forbidden.is_empty() && mosaic.is_some_and(Mosaic::is_all_valid);
        let mut own_states = (!is_sure).then(|| self.states.bytes(window.volume())).transpose()?;
        match mosaic {
            Some(mosaic) => reader.read(dataset, mosaic, own, own_states.as_deref_mut())?,
            None => read::burn(scene, layer, &window, own, own_states.as_deref_mut())?,
        }
        read::blank(
            &forbidden,
            &window,
            (format.data_type, format.fill()),
            own,
            own_states.as_deref_mut(),
        );
        let method = dataset.layers()[layer].resampling;
        let blends = mosaic.is_some() && !matches!(method, Resampling::Nearest | Resampling::Mode);
        let source = Upright {
            window,
            to_source: mosaic.map_or(ToSource::SAME, |mosaic| mosaic.to_source),
            data_type: format.data_type,
            values: own,
            states: own_states.as_deref(),
        };
        read::deform(deformation, source, blends, &target, (values, states.take()))
    }
}
