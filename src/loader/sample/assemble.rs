//! Reads a planned sample into its place in a batch.

use std::sync::Arc;

use indexmap::IndexMap;

use super::convert::Conversion;
use super::plan::Plan;
use super::visibility::Visibility;
use crate::budget::Resources;
use crate::dataset::{Content, Kind};
use crate::error::{ErrorKind, Result};
use crate::format::DataType;
use crate::geometry::{Region, Window, X, Y};
use crate::loader::batch::{Extent, Field, Role};
use crate::loader::{Job, Meta, Sample, SampleBoxes};
use crate::read::{self, EMPTY, Reader, VALID};
use crate::runtime::{Scratch, catch_panic, vectorised};

/// What a sample has beside its arrays: its boxes, layer by layer, and its origin.
pub(in crate::loader) type Extras = (Vec<SampleBoxes>, Meta);

/// One thread's means of making samples.
pub(in crate::loader) struct Worker {
    pub reader: Reader,
    values: Scratch,
    states: Scratch,
    /// Over all layers' windows, the worst state of any image; and the best of a stack's dates.
    fitness: Scratch,
    best: Scratch,
}

impl Worker {
    pub(in crate::loader) fn new(resources: Arc<Resources>) -> Self {
        let (values, states, fitness, best) = Default::default();
        Self { reader: Reader::new(resources), values, states, fitness, best }
    }

    /// Fills `arrays`, one for each field, which have room for `extents`.
    pub(in crate::loader) fn assemble(
        &mut self,
        job: &Job,
        plan: &Plan,
        extents: &[Extent],
        mut arrays: Vec<&mut [u8]>,
    ) -> Result<Extras> {
        let layers = &job.dataset().layers();
        let visibility = Visibility::new(job, &plan.reads, plan.epoch, plan.slot)?;
        if job.options.ignore.is_some() {
            let hull = plan.reads.hull();
            let fitness = self.fitness.bytes(hull.volume())?;
            match visibility.counted.as_ref().filter(|_| job.repeats.are_ignored) {
                Some(counted) => mark(fitness, &hull, counted),
                None => fitness.fill(VALID),
            }
        }
        // Images come first, as labels over their invalid pixels are ignored.
        for wants_images in [true, false] {
            for (place, field) in job.fields.iter().enumerate() {
                let (out, rest) = arrays[place..].split_at_mut(1);
                match field.role {
                    Role::Values if (layers[field.layer].kind == Kind::Image) == wants_images => {
                        let flags = rest
                            .first_mut()
                            .filter(|_| job.options.valid)
                            .map(|flags| &mut **flags);
                        self.layer(
                            job,
                            (plan, &visibility),
                            field,
                            extents[field.layer],
                            out[0],
                            flags,
                        )?;
                    }
                    Role::Target if wants_images => target(job, plan, field, out[0])?,
                    Role::Counted if wants_images => {
                        self.counted(plan, &visibility, extents[field.layer], out[0])?
                    }
                    _ => {}
                }
            }
        }

        let with_boxes = layers.iter().enumerate().filter(|(_, layer)| layer.kind == Kind::Boxes);
        let boxes = with_boxes
            .map(|(number, layer)| {
                Ok((layer.name.as_str(), boxes(job, plan, &visibility, number)?))
            })
            .collect::<Result<IndexMap<_, _>>>()?;
        let meta = plan.meta(job)?;
        let mut sample = Sample { fields: &job.fields, extents, arrays, boxes, meta };
        if let Some(transform) = &job.options.transform {
            catch_panic(ErrorKind::Transform, || transform.0(&mut sample))
                .map_err(|error| error.at(format_args!("sample {}", plan.slot.index)))?;
        }
        Ok((sample.boxes.into_values().collect(), sample.meta))
    }

    fn layer(
        &mut self,
        job: &Job,
        (plan, visibility): (&Plan, &Visibility),
        field: &Field,
        room: Extent,
        out: &mut [u8],
        mut flags: Option<&mut [u8]>,
    ) -> Result<()> {
        let dataset = job.dataset();
        let reads = &plan.reads;
        let layer = field.layer;
        let format = dataset.formats()?[layer];
        let conversion = &job.conversions[layer];
        let (view, window) = reads.layer(dataset, layer);
        let pixels = window.volume();
        let size = format.data_type.size();
        let hull = reads.hull();
        let ignores = job.options.ignore.is_some();
        let is_image = dataset.layers()[layer].kind == Kind::Image;
        let hidden = if is_image { &visibility.hidden_images } else { &visibility.hidden };
        let marks_labels = ignores && is_image;
        if marks_labels {
            self.best.bytes(pixels)?.fill(EMPTY);
        }

        let dates = dataset.layers()[layer].dates;
        assert_eq!(dates.read, dates.delivered, "each date that is read is delivered as it is");
        let mut mosaics = reads.mosaics_of(layer);
        for (date, out) in out.chunks_exact_mut(room.values() * field.data_type.size()).enumerate()
        {
            let mosaic = mosaics.next();
            let own =
                Extent { bands: mosaic.map_or(1, |mosaic| mosaic.bands), shape: window.shape() };
            let is_in_place = own == room && matches!(conversion, Conversion::Keep);
            let values =
                if is_in_place { &mut *out } else { self.values.bytes(own.values() * size)? };
            let mut states =
                job.needs_states(layer).then(|| self.states.bytes(pixels)).transpose()?;
            match mosaic {
                Some(mosaic) => self.reader.read(dataset, mosaic, values, states.as_deref_mut())?,
                None => read::burn(view, layer, &window, values, states.as_deref_mut())?,
            }
            for span in hidden.clipped(&window).windows().flat_map(|part| window.spans(&part)) {
                let bytes = span.start * size..span.end * size;
                values.chunks_exact_mut(pixels * size).for_each(|band| {
                    format.data_type.fill(&mut band[bytes.clone()], format.fill())
                });
                states.iter_mut().for_each(|states| states[span.clone()].fill(EMPTY));
            }

            if let Some(states) = states.as_deref_mut() {
                if marks_labels {
                    let pairs = self.best.bytes(pixels)?.iter_mut().zip(&*states);
                    pairs.for_each(|(best, &state)| *best = state.max(*best));
                } else if ignores {
                    lower((states, &window), (self.fitness.bytes(hull.volume())?, &hull), &window);
                }
                plan.orientation.apply(DataType::U8, states, own.shape);
                if let Some(flags) = &mut flags {
                    put_flags(
                        states,
                        own,
                        room,
                        &mut flags[date * Window::of_shape(room.shape).volume()..],
                    );
                }
            }
            plan.orientation.apply(format.data_type, values, own.shape);
            if !is_in_place {
                let values = self.values.bytes(own.values() * size)?;
                let wide = field.data_type.size();
                if own != room {
                    field.data_type.fill(out, conversion.padding(format.nodata));
                }
                let bands = values
                    .chunks_exact(pixels * size)
                    .zip(out.chunks_exact_mut(Window::of_shape(room.shape).volume() * wide));
                for (band, (values, out)) in bands.enumerate() {
                    let scaling = mosaic.map_or([1.0, 0.0], |mosaic| mosaic.scaling(dataset, band));
                    for (from, to) in runs(own, room) {
                        let run = &values[from.start * size..from.end * size];
                        let states = states.as_deref().map(|states| &states[from]);
                        let out = &mut out[to.start * wide..to.end * wide];
                        vectorised(
                            #[inline(always)]
                            || conversion.run((format.data_type, run), states, band, scaling, out),
                        );
                    }
                }
            }
        }
        if marks_labels {
            lower(
                (self.fitness.bytes(hull.volume())?, &hull),
                (self.best.bytes(pixels)?, &window),
                &window,
            );
        }
        Ok(())
    }

    fn counted(
        &mut self,
        plan: &Plan,
        visibility: &Visibility,
        room: Extent,
        out: &mut [u8],
    ) -> Result<()> {
        let anchor = plan.reads.anchor();
        let states = self.states.bytes(anchor.volume())?;
        visibility.counted.iter().for_each(|counted| mark(states, &anchor, counted));
        plan.orientation.apply(DataType::U8, states, anchor.shape());
        put_flags(states, Extent { bands: 1, shape: anchor.shape() }, room, out);
        Ok(())
    }
}

/// Makes the states of a window valid in `region`, and nowhere else.
fn mark(states: &mut [u8], window: &Window, region: &Region) {
    states.fill(EMPTY);
    region.windows().flat_map(|part| window.spans(&part)).for_each(|span| states[span].fill(VALID));
}

/// Where the pixels of one band are, and where they go in a band that may be larger.
fn runs(
    own: Extent,
    room: Extent,
) -> impl Iterator<Item = (std::ops::Range<usize>, std::ops::Range<usize>)> {
    let [own, room] = match [own, room].map(|extent| Window::of_shape(extent.shape)) {
        [own, room] if own == room => [Window::of_shape([1, 1, own.volume() as i64]); 2],
        both => both,
    };
    own.spans(&own).zip(room.spans(&own))
}

fn put_flags(states: &[u8], own: Extent, room: Extent, out: &mut [u8]) {
    if own.shape != room.shape {
        out[..Window::of_shape(room.shape).volume()].fill(0);
    }
    for (from, to) in runs(own, room) {
        out[to]
            .iter_mut()
            .zip(&states[from])
            .for_each(|(flag, &state)| *flag = u8::from(state == VALID));
    }
}

/// Makes no state in `part` better than the other's.
fn lower(
    (states, window): (&mut [u8], &Window),
    (others, theirs): (&[u8], &Window),
    part: &Window,
) {
    for (to, from) in window.spans(part).zip(theirs.spans(part)) {
        states[to]
            .iter_mut()
            .zip(&others[from])
            .for_each(|(state, &other)| *state = other.min(*state));
    }
}

fn target(job: &Job, plan: &Plan, field: &Field, out: &mut [u8]) -> Result<()> {
    let dataset = job.dataset();
    let conversion = &job.conversions[field.layer];
    let (view, window) = plan.reads.layer(dataset, field.layer);
    let values = match (&dataset.layers()[field.layer].content, dataset.asset(view.placement).row) {
        (Content::Values(columns), row) => {
            columns.iter().map(|column| row.map_or(f64::NAN, |row| column[row as usize])).collect()
        }
        _ => vec![read::target_value(view, field.layer, &window)?],
    };
    for (out, value) in out.chunks_exact_mut(field.data_type.size()).zip(values) {
        let value = match field.data_type.is_integer() {
            true if value.is_nan() => {
                conversion.padding(dataset.formats()?[field.layer].nodata).to_f64()
            }
            true => conversion.class(value as i64) as f64,
            false => value,
        };
        field.data_type.fill(out, value);
    }
    Ok(())
}

fn boxes(job: &Job, plan: &Plan, visibility: &Visibility, layer: usize) -> Result<SampleBoxes> {
    let (view, window) = plan.reads.layer(job.dataset(), layer);
    let mut boxes = SampleBoxes::default();
    for (bounds, class) in read::feature_boxes(view, layer, &window)? {
        let Some(bounds) = visibility.shown(bounds, &window) else { continue };
        let corner = |[x, y]: [f64; 2]| {
            plan.orientation
                .point([x - window.start[X] as f64, y - window.start[Y] as f64], window.shape())
        };
        let (a, b) = (corner(bounds.min), corner(bounds.max));
        boxes.bounds.push(
            [a[0].min(b[0]), a[1].min(b[1]), a[0].max(b[0]), a[1].max(b[1])].map(|at| at as f32),
        );
        boxes.classes.push(job.conversions[layer].class(class));
    }
    Ok(boxes)
}
