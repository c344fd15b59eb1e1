//! Reads a planned sample into its place in a batch.

use std::sync::Arc;

use indexmap::IndexMap;

use super::convert::Conversion;
use super::deformed::Footprint;
use super::imaged::Imaged;
use super::plan::Plan;
use super::visibility::{Visibility, pixels_under};
use crate::budget::Resources;
use crate::dataset::{Content, Kind};
use crate::error::{Error, ErrorKind, Result, error, listing};
use crate::format::{DataType, Number};
use crate::geometry::{Region, Window, X, Y};
use crate::loader::batch::{Extent, Field, Role};
use crate::loader::intensity::{Change, Extremes};
use crate::loader::{Job, Meta, Sample, SampleBoxes};
use crate::read::{self, EMPTY, Mosaic, Reader, VALID, are_all_valid};
use crate::runtime::{Scratch, catch_panic, vectorised};

/// The most windows on each side of a sample in which the rest of its boxes is looked for.
const MOST_WINDOWS: f64 = 16.0;

/// What a sample has beside its arrays: its boxes, view by view and layer by layer, and its origin.
pub(in crate::loader) type Extras = (Vec<SampleBoxes>, Meta);

/// One thread's means of making samples.
pub(in crate::loader) struct Worker {
    pub reader: Reader,
    values: Scratch,
    states: Scratch,
    imaged: Imaged,
    footprint: Footprint,
}

impl Worker {
    pub(in crate::loader) fn new(resources: Arc<Resources>) -> Self {
        let (values, states, imaged, footprint) = Default::default();
        Self { reader: Reader::new(resources), values, states, imaged, footprint }
    }

    /// Fills `arrays`, one for each field, which have room for `extents`.
    pub(in crate::loader) fn assemble(
        &mut self,
        job: &Job,
        plan: &Plan,
        extents: &[Extent],
        arrays: Vec<&mut [u8]>,
    ) -> Result<Extras> {
        if plan.others.is_empty() {
            return self.view(job, plan, extents, arrays);
        }
        let count = plan.views().count();
        let mut arrays =
            Vec::from_iter(arrays.into_iter().map(|all| all.chunks_exact_mut(all.len() / count)));
        let (mut boxes, mut views) = (Vec::new(), Vec::new());
        for view in plan.views() {
            let (own, meta) = self.view(
                job,
                view,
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
        plan: &Plan,
        extents: &[Extent],
        mut arrays: Vec<&mut [u8]>,
    ) -> Result<Extras> {
        let layers = &job.dataset().layers();
        let visibility = Visibility::new(job, &plan.reads, plan.epoch, plan.slot)?;
        self.imaged.start(plan.reads.hull());
        // Images come first, as labels over their invalid pixels are ignored.
        for wants_images in [true, false] {
            for (place, field) in job.fields.iter().enumerate() {
                let (out, rest) = arrays[place..].split_at_mut(1);
                match field.role {
                    Role::Values if (layers[field.layer].kind == Kind::Image) == wants_images => {
                        let flags = rest
                            .first_mut()
                            .filter(|_| job.fields[place + 1].role == Role::Valid)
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
                    Role::Target if !wants_images => self.target(job, plan, field, out[0])?,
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
                Ok((layer.name.as_str(), self.boxes(job, plan, &visibility, number)?))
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
        let is_image = dataset.layers()[layer].kind == Kind::Image;
        let hidden = if is_image { &visibility.hidden_images } else { &visibility.hidden };
        let hidden = hidden.clipped(&window);
        let marks_labels = is_image && job.casts_labels;
        let is_cast_label = !is_image && conversion.is_cast();
        let counted =
            visibility.counted.as_ref().filter(|_| is_cast_label && job.repeats.are_ignored);
        let uncounted =
            counted.map(|counted| Region::from(window).without(counted)).unwrap_or_default();
        let has_marks = !(hidden.is_empty() && uncounted.is_empty())
            || (is_cast_label && self.imaged.has_holes());
        let always_has_states = flags.is_some() || matches!(conversion, Conversion::Floats { .. });

        let dates = dataset.layers()[layer].dates;
        assert_eq!(dates.read, dates.delivered, "each date that is read is delivered as it is");
        let mut mosaics = reads.mosaics_of(layer);
        let mut change = plan.changes.get(layer).copied().filter(|_| job.changes_intensity(layer));
        for (date, out) in out.chunks_exact_mut(room.values() * field.data_type.size()).enumerate()
        {
            let mosaic = mosaics.next();
            let own =
                Extent { bands: mosaic.map_or(1, |mosaic| mosaic.bands), shape: window.shape() };
            let is_in_place =
                own == room && matches!(conversion, Conversion::Keep | Conversion::Later { .. });
            let values =
                if is_in_place { &mut *out } else { self.values.bytes(own.values() * size)? };
            let is_sure = !has_marks
                && reads.forbidden.is_empty()
                && mosaic.map_or(!format.may_be_invalid, Mosaic::is_all_valid);
            let has_states = always_has_states || (job.needs_states(layer) && !is_sure);
            let mut states = has_states.then(|| self.states.bytes(pixels)).transpose()?;
            match (reads.deformed.as_deref(), mosaic) {
                (Some(deformed), _) => {
                    let (means, out) =
                        ((job, &mut self.reader), (&mut *values, states.as_deref_mut()));
                    self.footprint.read(means, (reads, deformed), layer, mosaic, out)?;
                }
                (_, Some(mosaic)) => {
                    self.reader.read(dataset, mosaic, values, states.as_deref_mut())?
                }
                (_, None) => read::burn(view, layer, &window, values, states.as_deref_mut())?,
            }
            let spare = job.spares[layer];
            if let Some(spare) = spare.filter(|spare| spare.is_in(values)) {
                return Err(spare_is_label(&field.name, mosaic, spare.value));
            }
            let padding = spare.map_or(format.fill(), |spare| spare.value);
            read::blank(
                &hidden,
                &window,
                (format.data_type, padding),
                values,
                states.as_deref_mut(),
            );

            if marks_labels {
                self.imaged.add_date(states.as_deref().filter(|_| !is_sure))?;
            }
            if let Some(states) = states.as_deref_mut() {
                if is_cast_label {
                    self.imaged.mark(states, &window)?;
                    let spans = uncounted.windows().flat_map(|part| window.spans(&part));
                    spans.for_each(|span| states[span].fill(EMPTY));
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
                        .map_err(|value| no_class(&field.name, mosaic, value))?;
                    }
                    if let Some((change, states)) = change.as_mut().zip(states) {
                        change_band(change, bytemuck::cast_slice_mut(out), states, [own, room]);
                    }
                }
            }
        }
        if marks_labels {
            self.imaged.end_layer(&window)?;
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

    fn boxes(
        &mut self,
        job: &Job,
        plan: &Plan,
        visibility: &Visibility,
        layer: usize,
    ) -> Result<SampleBoxes> {
        let (view, window) = plan.reads.layer(job.dataset(), layer);
        let conversion = &job.conversions[layer];
        let mut boxes = SampleBoxes::default();
        let least = job.options.min_visible;
        // What reaches further than this is too large, however much further.
        let wholes = (least > 0.0).then(|| least.recip().ceil().min(MOST_WINDOWS) as i64);
        for ([bounds, whole], class) in read::feature_boxes(view, layer, &window, wholes)? {
            let Some(bounds) = visibility.shown(&plan.reads, bounds, &window) else { continue };
            // A point or a level line has no area to lose.
            let sides = bounds.size().into_iter().zip(whole.size()).filter(|(_, all)| *all > 0.0);
            if sides.map(|(shown, all)| shown / all).product::<f64>() < least - 1e-6 {
                continue;
            }
            if conversion.is_cast() && !self.imaged.meets(&pixels_under(&bounds, &window))? {
                continue;
            }
            let corner = |[x, y]: [f64; 2]| {
                plan.orientation
                    .point([x - window.start[X] as f64, y - window.start[Y] as f64], window.shape())
            };
            let (a, b) = (corner(bounds.min), corner(bounds.max));
            boxes.bounds.push(
                [a[0].min(b[0]), a[1].min(b[1]), a[0].max(b[0]), a[1].max(b[1])]
                    .map(|at| at as f32),
            );
            boxes.classes.push(conversion.class(class));
        }
        Ok(boxes)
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

fn spare_is_label(layer: &str, mosaic: Option<&Mosaic>, value: Number) -> Error {
    let files = Vec::from_iter(mosaic.into_iter().flat_map(Mosaic::files));
    error!(
        Data,
        "layer `{layer}` holds {value} in {}, which is also what marks the padding of this grid; \
         set `cast` or `valid` to tell them apart, the layer's `nodata` to a number that is no \
         label, or `pad` to false",
        listing(&files, 3)
    )
}

fn no_class(layer: &str, mosaic: Option<&Mosaic>, value: f64) -> Error {
    let files = Vec::from_iter(mosaic.into_iter().flat_map(Mosaic::files));
    error!(
        Data,
        "layer `{layer}` holds {value} in {}, which is no class; set its `holds` to `values` if it \
         has measurements, or its `nodata` if that number marks missing pixels",
        listing(&files, 3)
    )
}
