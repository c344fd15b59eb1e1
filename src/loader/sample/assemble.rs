//! Reads a planned sample into its place in a batch.

use std::sync::Arc;

use indexmap::IndexMap;

use super::convert::Conversion;
use super::excerpt::Excerpt;
use super::imaged::Imaged;
use super::plan::Plan;
use super::step::{Origin, StepReader};
use super::visibility::Visibility;
use super::{boxes, facts};
use crate::budget::Resources;
use crate::dataset::{Content, Kind};
use crate::error::{Error, ErrorKind, Result, error, listing};
use crate::format::{DataType, Number};
use crate::geometry::{Region, Window};
use crate::loader::batch::{Extent, Field, Role};
use crate::loader::intensity::{Change, Extremes};
use crate::loader::{Job, Meta, Sample, SampleBoxes};
use crate::read::{self, EMPTY, Mosaic, Reader, Step, VALID, are_all_valid};
use crate::runtime::{Scratch, catch_panic, vectorised};

/// What a sample has beside its arrays: its boxes, view by view and layer by layer, and its origin.
pub(in crate::loader) type Extras = (Vec<SampleBoxes>, Meta);

/// One thread's means of making samples.
pub(in crate::loader) struct Worker {
    pub reader: Reader,
    values: Scratch,
    states: Scratch,
    imaged: Imaged,
    steps: StepReader,
}

/// The flags that go with a layer's values.
#[derive(Default)]
struct Flags<'a> {
    valid: Option<&'a mut [u8]>,
    present: Option<&'a mut [u8]>,
}

impl Worker {
    pub(in crate::loader) fn new(resources: Arc<Resources>) -> Self {
        let (values, states, imaged, steps) = Default::default();
        Self { reader: Reader::new(resources), values, states, imaged, steps }
    }

    /// Fills `arrays`, one for each field, which have room for `extents`.
    pub(in crate::loader) fn assemble(
        &mut self,
        job: &Job,
        (plan, excerpt): (&Plan, Option<&Excerpt>),
        extents: &[Extent],
        arrays: Vec<&mut [u8]>,
    ) -> Result<Extras> {
        if plan.others.is_empty() {
            return self.view(job, (plan, excerpt), extents, arrays);
        }
        let count = plan.views().count();
        let mut arrays =
            Vec::from_iter(arrays.into_iter().map(|all| all.chunks_exact_mut(all.len() / count)));
        let (mut boxes, mut views) = (Vec::new(), Vec::new());
        for view in plan.views() {
            let (own, meta) = self.view(
                job,
                (view, None),
                extents,
                arrays.iter_mut().filter_map(Iterator::next).collect(),
            )?;
            boxes.extend(own);
            views.push(meta);
        }
        let first = views[0].clone();
        Ok((boxes, Meta { views, ..first }))
    }

    fn view(
        &mut self,
        job: &Job,
        (plan, excerpt): (&Plan, Option<&Excerpt>),
        extents: &[Extent],
        mut arrays: Vec<&mut [u8]>,
    ) -> Result<Extras> {
        let layers = &job.dataset().layers();
        let visibility = Visibility::new(job, &plan.reads, plan.epoch, plan.slot)?;
        self.imaged.start(plan.reads.hull());
        let (mut boxes, mut numberings) = (IndexMap::new(), Vec::new());
        // Images come first, as labels over their invalid pixels are ignored.
        for wants_images in [true, false] {
            for (number, layer) in layers.iter().enumerate() {
                if layer.kind == Kind::Boxes && !wants_images {
                    let (own, numbering) =
                        boxes::of_layer((job, plan), (&visibility, &mut self.imaged), number)?;
                    boxes.insert(layer.name.as_str(), own);
                    numberings.push((Some(number), numbering));
                }
            }
            for (place, field) in job.fields.iter().enumerate() {
                let (out, rest) = arrays[place..].split_at_mut(1);
                match field.role {
                    Role::Values if (layers[field.layer].kind == Kind::Image) == wants_images => {
                        let mut flags = Flags::default();
                        for (next, out) in job.fields[place + 1..].iter().zip(rest) {
                            match next.role {
                                Role::Valid => flags.valid = Some(out),
                                Role::Present => flags.present = Some(out),
                                _ => break,
                            }
                        }
                        let (reads, layer) = (&plan.reads, field.layer);
                        let twin = numberings.iter().find(|it| it.0 == job.twins[layer]);
                        let origin =
                            Origin { job, reads, layer, excerpt, numbering: twin.map(|it| &it.1) };
                        self.layer(
                            origin,
                            (plan, &visibility),
                            (field, extents[layer]),
                            out[0],
                            flags,
                        )?;
                    }
                    Role::Target if !wants_images => self.target(job, plan, field, out[0])?,
                    Role::Counted if wants_images => {
                        self.counted(plan, &visibility, extents[field.layer], out[0])?
                    }
                    Role::Fact(fact) if wants_images => {
                        facts::fill(job, plan, (field, fact), out[0])?
                    }
                    _ => {}
                }
            }
        }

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
        origin: Origin,
        (plan, visibility): (&Plan, &Visibility),
        (field, room): (&Field, Extent),
        out: &mut [u8],
        mut flags: Flags,
    ) -> Result<()> {
        let Origin { job, reads, layer, .. } = origin;
        let (dataset, format, conversion) =
            (job.dataset(), job.formats[layer], &job.conversions[layer]);
        let (view, window) = reads.layer(dataset, layer);
        let on_scene = reads.windows.layers[layer].shifted(reads.position);
        let pixels = window.volume();
        let size = format.data_type.size();
        let is_image = dataset.layers()[layer].kind == Kind::Image;
        let hidden = if is_image { &visibility.hidden_images } else { &visibility.hidden };
        let hidden = reads.touching(layer, hidden).clipped(&window);
        let marks_labels = is_image && job.casts_labels && !view.is_optional(layer);
        let is_cast_label = !is_image && conversion.is_cast();
        let counted =
            visibility.counted.as_ref().filter(|_| is_cast_label && job.repeats.are_ignored);
        let uncounted = counted.map_or(Region::default(), |counted| {
            let uncounted = Region::from(on_scene).without(counted);
            reads.rescale(layer).map(|it| it.centred_in(&uncounted)).unwrap_or(uncounted)
        });
        let has_marks = !(hidden.is_empty() && uncounted.is_empty())
            || (is_cast_label && self.imaged.has_holes());
        let always_has_states = flags.valid.is_some()
            || matches!(conversion, Conversion::Floats { .. })
            || job.has_gaps(layer);

        let mut change = plan.changes.get(layer).copied().filter(|_| job.changes_intensity(layer));
        let steps = reads.steps_of(layer);
        for (date, out) in out.chunks_exact_mut(room.values() * field.data_type.size()).enumerate()
        {
            let step = steps.get(date);
            let mosaic = step.and_then(|step| reads.mosaics_of(step).first());
            let bands = mosaic.map_or(format.bands.min(room.bands), |mosaic| mosaic.bands);
            let own = Extent { bands, shape: window.shape() };
            let is_in_place =
                own == room && matches!(conversion, Conversion::Keep | Conversion::Later { .. });
            let values =
                if is_in_place { &mut *out } else { self.values.bytes(own.values() * size)? };
            let is_sure = !has_marks
                && reads.forbidden.is_empty()
                && mosaic.map_or(step.is_none() && !format.may_be_invalid, Mosaic::is_all_valid);
            let has_states = always_has_states || (job.needs_states(layer) && !is_sure);
            let mut states = has_states.then(|| self.states.bytes(pixels)).transpose()?;
            self.steps.read((origin, &mut self.reader), step, (values, states.as_deref_mut()))?;
            let spare = job.spares[layer];
            if let Some(spare) = spare.filter(|spare| spare.is_in(values)) {
                return Err(spare_is_label(&field.name, files(origin, step), spare.value));
            }
            if let Some((spare, states)) =
                spare.zip(states.as_deref()).filter(|_| job.has_gaps(layer))
            {
                spare.fill_gaps(values, states);
            }
            if !hidden.is_empty() {
                let padding = (format.data_type, spare.map_or(format.fill(), |spare| spare.value));
                read::blank(&hidden, &window, padding, values, states.as_deref_mut());
            }

            if marks_labels {
                self.imaged.add_date(states.as_deref().filter(|_| !is_sure))?;
            }
            if let Some((present, states)) = flags.present.as_mut().zip(states.as_deref()) {
                present[date] = states.contains(&VALID).into();
            }
            if let Some(states) = states.as_deref_mut() {
                if is_cast_label {
                    self.imaged.mark(states, &on_scene, own.shape)?;
                    let spans = uncounted.windows().flat_map(|part| window.spans(&part));
                    spans.for_each(|span| states[span].fill(EMPTY));
                }
                plan.orientation.apply(DataType::U8, states, own.shape);
                if let Some(flags) = &mut flags.valid {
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
                let has_classes = matches!(conversion, Conversion::Classes(_));
                let states = states.as_deref().filter(|it| !(has_classes && are_all_valid(it)));
                if own != room {
                    field.data_type.fill(out, conversion.padding(format.nodata));
                }
                let bands = values
                    .chunks_exact(pixels * size)
                    .zip(out.chunks_exact_mut(Window::of_shape(room.shape).volume() * wide));
                for (band, (values, out)) in bands.enumerate() {
                    for (from, to) in runs(own, room) {
                        let run = &values[from.start * size..from.end * size];
                        let states = states.map(|states| &states[from]);
                        let out = &mut out[to.start * wide..to.end * wide];
                        vectorised(
                            #[inline(always)]
                            || conversion.run((format.data_type, run), states, band, out),
                        )
                        .map_err(|value| no_class(&field.name, files(origin, step), value))?;
                    }
                    if let Some((change, states)) = change.as_mut().zip(states) {
                        change_band(change, bytemuck::cast_slice_mut(out), states, [own, room]);
                    }
                }
            }
        }
        if marks_labels {
            self.imaged.end_layer(&on_scene, window.shape())?;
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

    fn target(&mut self, job: &Job, plan: &Plan, field: &Field, out: &mut [u8]) -> Result<()> {
        let dataset = job.dataset();
        let conversion = &job.conversions[field.layer];
        if conversion.is_cast() && !self.imaged.meets(&plan.reads.anchor())? {
            field.data_type.fill(out, conversion.padding(None));
            return Ok(());
        }
        let (view, window) = plan.reads.layer(dataset, field.layer);
        let values =
            match (&dataset.layers()[field.layer].content, dataset.asset(view.placement).row) {
                (Content::Values(columns), row) => columns
                    .iter()
                    .map(|column| row.map_or(f64::NAN, |row| column[row as usize]))
                    .collect(),
                _ => vec![read::target_value(view, field.layer, &window)?],
            };
        let format = &dataset.formats()?[field.layer];
        for (out, value) in out.chunks_exact_mut(field.data_type.size()).zip(values) {
            field.data_type.fill(out, conversion.target(value, format));
        }
        Ok(())
    }
}

fn change_band(change: &mut Change, band: &mut [f32], states: &[u8], [own, room]: [Extent; 2]) {
    vectorised(
        #[inline(always)]
        || {
            let mut extremes = Extremes::NONE;
            for (from, to) in runs(own, room).filter(|_| change.needs_extremes()) {
                extremes = extremes.with(&band[to], &states[from]);
            }
            for (from, to) in runs(own, room) {
                change.apply(&mut band[to], &states[from], extremes);
            }
        },
    );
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

/// Names the files of a step.
fn files(Origin { job, reads, layer, .. }: Origin, step: Option<&Step>) -> String {
    let mosaics = step.into_iter().flat_map(|step| reads.mosaics_of(step));
    let mut files = Vec::from_iter(mosaics.flat_map(Mosaic::files));
    let top = step.and_then(|step| step.asset).filter(|_| files.is_empty());
    files.extend(top.map(|top| job.dataset().layers()[layer].assets()[top as usize].address()));
    listing(&files, 3)
}

fn spare_is_label(layer: &str, files: String, value: Number) -> Error {
    error!(
        Data,
        "layer `{layer}` holds {value} in {files}, which is also what marks its padding; \
         set `cast` or `valid` to tell them apart, the layer's `nodata` to a number that is no \
         label, or `pad` to false"
    )
}

fn no_class(layer: &str, files: String, value: f64) -> Error {
    error!(
        Data,
        "layer `{layer}` holds {value} in {files}, which is no class; set its `holds` to `values` if it \
         has measurements, or its `nodata` if that number marks missing pixels"
    )
}
