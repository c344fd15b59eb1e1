//! Reads one step of a layer: a date, a composite of several, or vectors.

use super::excerpt::Excerpt;
use crate::dataset::Resampling;
use crate::error::Result;
use crate::loader::Job;
use crate::read::{
    self, Compositor, Dates, EMPTY, Mosaic, Numbering, Reader, SampleReads, Step, ToSource, Upright,
};
use crate::runtime::Scratch;

/// Where the pixels of one layer of a sample come from.
#[derive(Clone, Copy)]
pub(super) struct Origin<'a> {
    pub job: &'a Job,
    pub reads: &'a SampleReads,
    pub layer: usize,
    /// The sample's pixels, if they were read together with others.
    pub excerpt: Option<&'a Excerpt>,
    /// The numbers of instances, if their boxes decide them.
    pub numbering: Option<&'a Numbering>,
}

type Out<'a> = (&'a mut [u8], Option<&'a mut [u8]>);

#[derive(Default)]
pub(super) struct StepReader {
    upright: UprightReader,
    compositor: Compositor,
}

/// Has room for the pixels that a rotated, scaled or bent window draws on.
#[derive(Default)]
struct UprightReader {
    values: Scratch,
    states: Scratch,
}

impl StepReader {
    /// Fills the values and states of the layer's window. Vectors have no `step`, and a composite
    /// must be given states.
    pub(super) fn read(
        &mut self,
        (origin, reader): (Origin, &mut Reader),
        step: Option<&Step>,
        (values, states): Out,
    ) -> Result<()> {
        let Origin { job, layer, .. } = origin;
        let Some(Step { reads, .. }) = step else {
            return self.upright.read((origin, reader), None, (values, states));
        };
        match (job.dataset().layers()[layer].composite(), states) {
            (_, states) if reads.is_empty() => {
                let format = &job.formats[layer];
                format.data_type.fill(values, format.fill());
                states.into_iter().for_each(|states| states.fill(EMPTY));
                Ok(())
            }
            (Some(method), Some(states)) => {
                let data_type = job.dataset().formats()?[layer].data_type;
                let scaling = &job.dataset().scaling(layer)?;
                let dates = Dates { count: reads.len(), pixels: states.len(), data_type, scaling };
                let read = |date, values: &mut [u8], states: &mut [u8]| {
                    self.upright.read(
                        (origin, reader),
                        Some(reads.start + date),
                        (values, Some(states)),
                    )
                };
                self.compositor.make(method, dates, read, (values, states))
            }
            (_, states) => self.upright.read((origin, reader), Some(reads.start), (values, states)),
        }
    }
}

impl UprightReader {
    /// `date` is its place among all that the sample reads.
    fn read(
        &mut self,
        (origin, reader): (Origin, &mut Reader),
        date: Option<usize>,
        (values, mut states): Out,
    ) -> Result<()> {
        let Origin { job, reads, layer, excerpt, numbering } = origin;
        if let Some((excerpt, date)) = excerpt.zip(date) {
            excerpt.copy(date, values, states);
            return Ok(());
        }
        let (dataset, mosaic) = (job.dataset(), date.map(|date| &reads.mosaics[date]));
        let (view, target) = reads.layer(dataset, layer);
        let Some(deformation) = view.deformation else {
            return match mosaic {
                Some(mosaic) => reader.read(dataset, mosaic, values, states),
                None => read::burn((view, layer), &target, numbering, values, states),
            };
        };
        let format = dataset.formats()?[layer];
        let (upright, around) = reads.upright(dataset, layer);
        let forbidden = reads.touching(layer, &reads.forbidden).clipped(&around);
        if mosaic.is_none() && deformation.is_planar() && forbidden.is_empty() {
            return read::burn((view, layer), &target, numbering, values, states);
        }
        let window = mosaic.map_or(around, |mosaic| mosaic.window);
        let bands = mosaic.map_or(1, |mosaic| mosaic.bands);
        let own = self.values.bytes(window.volume() * bands * format.data_type.size())?;
        let is_sure = forbidden.is_empty() && mosaic.is_some_and(Mosaic::is_all_valid);
        let mut own_states = (!is_sure).then(|| self.states.bytes(window.volume())).transpose()?;
        match mosaic {
            Some(mosaic) => reader.read(dataset, mosaic, own, own_states.as_deref_mut())?,
            None => {
                read::burn((upright, layer), &window, numbering, own, own_states.as_deref_mut())?
            }
        }
        let blank = (format.data_type, format.fill());
        read::blank(&forbidden, &window, blank, own, own_states.as_deref_mut());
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
