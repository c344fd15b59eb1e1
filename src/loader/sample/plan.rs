//! Decides all about one sample before any of its pixels is read.

use crate::dataset::Stack;
use crate::error::Result;
use crate::geometry::{Affine, Grid, Window, X, Y, Z};
use crate::loader::batch::{Extent, Role};
use crate::loader::intensity::Change;
use crate::loader::shard::Slot;
use crate::loader::{Job, Meta, Orientation};
use crate::parse::period::Period;
use crate::read::{Chooser, Mosaic, Reader, SampleReads, Visit};
use crate::runtime::Random;
use crate::sampler::{Filter, Position};

pub(in crate::loader) struct Plan {
    pub reads: SampleReads,
    pub position: Position,
    /// That of each layer, and last of all that of the anchor.
    pub extents: Vec<Extent>,
    pub epoch: u64,
    pub slot: Slot,
    pub orientation: Orientation,
    seed: u64,
    /// For each layer, if images are changed.
    pub changes: Vec<Change>,
    /// The views after this one.
    pub others: Vec<Plan>,
}

impl Plan {
    /// Given `visit`, it tells that of the dates to read, and plans no mosaics.
    pub(in crate::loader) fn new(
        job: &Job,
        reader: &mut Reader,
        (epoch, slot): (u64, Slot),
        mut visit: Option<&mut Visit>,
    ) -> Result<Self> {
        reader.serve(None);
        let position = job.sampler.position(reader, epoch, slot.index)?;
        let mut random = job.sampler.random(epoch, slot.index);
        let mut view = |view| {
            let visit = visit.as_deref_mut();
            Self::view((job, reader), (epoch, slot), (position, view), &mut random, visit)
        };
        let mut first = view(0)?;
        first.others = (1..job.sampler.space().views).map(view).collect::<Result<_>>()?;
        for other in &first.others {
            first
                .extents
                .iter_mut()
                .zip(&other.extents)
                .for_each(|(all, own)| *all = all.hull(*own));
        }
        Ok(first)
    }

    fn view(
        (job, reader): (&Job, &mut Reader),
        (epoch, slot): (u64, Slot),
        (position, view): (Position, usize),
        random: &mut Random,
        visit: Option<&mut Visit>,
    ) -> Result<Self> {
        let Job { sampler, options, .. } = job;
        let dataset = job.dataset();
        // One bit is left off, so that the seed fits every library's signed integers.
        let seed = random.next() >> 1;
        let has_depth = sampler.shape().has_depth;
        let orientation = Orientation::draw(random, options.flips, options.turns, has_depth);
        let dates = sampler.draws_dates().then_some(&mut *random);
        let windows = sampler.space().windows_at(position)?;
        let anchor = windows.anchor.shifted(position.start);
        let deformation = sampler.space().deformation(&windows, position, view);
        let over = |(it, filter): (&_, &Filter)| filter.over_footprint(it, &windows.anchor);
        let filter = deformation.as_ref().zip(sampler.filter()).map(over);
        let deformation = deformation.map(|it| (it, windows.footprints(&it, sampler.shape().pad)));
        let read = deformation.as_ref().map_or(anchor, |it| it.1.anchor.shifted(position.start));
        let is_fit = &mut |stack: &Stack, date| {
            let Some(filter) = filter.as_ref().or(sampler.filter()) else { return Ok(true) };
            let ground = sampler.ground(epoch, slot.index)?;
            filter.passes_date(reader, (stack, date), &read, ground.as_ref())
        };
        let chooser = Chooser { axes: &sampler.space().dates, random: dates, is_fit };
        let reads =
            SampleReads::new(dataset, (windows, position.start), deformation, chooser, visit)?;
        // New random choices come after the dates, so that a seed keeps those that it has.
        let ranges =
            job.intensity.iter().flat_map(|ranges| dataset.layers().iter().map(move |_| ranges));
        let changes = ranges.map(|ranges| ranges.draw(random)).collect();
        let layers = dataset.formats()?.iter().enumerate().map(|(layer, format)| Extent {
            bands: (reads.steps_of(layer).iter().flat_map(|step| reads.mosaics_of(step)))
                .map(|mosaic| mosaic.bands)
                .max()
                .unwrap_or(format.bands),
            shape: reads.rescale(layer).map_or(reads.windows.layers[layer], |it| it.window).shape(),
        });
        let extents = layers.chain([Extent { bands: 1, shape: anchor.shape() }]).collect();
        let others = Vec::new();
        Ok(Self { reads, position, extents, epoch, slot, orientation, seed, changes, others })
    }

    pub(super) fn views(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.others)
    }

    /// Its mosaics, each with whether the states of its pixels will be asked for.
    pub(in crate::loader) fn mosaics<'a>(
        &'a self,
        job: &'a Job,
    ) -> impl Iterator<Item = (&'a Mosaic, bool)> {
        let mosaics = self.views().flat_map(|view| &view.reads.mosaics);
        mosaics.map(|mosaic| (mosaic, job.needs_states(mosaic.layer)))
    }

    pub(super) fn meta(&self, job: &Job) -> Result<Meta> {
        let Self { reads, extents, slot, orientation, seed, .. } = self;
        let dataset = job.dataset();
        let placement = &reads.windows.placement;
        let scene = dataset.scene(placement);
        let asset = dataset.asset(placement);
        let window = reads.windows.window.shifted(reads.position);
        let grid = reads.layer(dataset, dataset.primary_number()).0.grid;
        let placed = |grid: &Grid, window: &Window| {
            let own =
                grid.starting_at(window.start).affine.after(&orientation.affine(window.shape()));
            Affine::translation(scene.shift.map(|by| -by)).after(&own).0
        };
        let layers = || dataset.layers().iter().enumerate();
        let dated = layers().filter(|(_, layer)| layer.shows_dates());
        let dates = |layer| {
            let steps = reads.steps_of(layer).iter();
            steps.map(|step| step.time.map(Period::text).unwrap_or_default()).collect()
        };
        let transforms =
            layers().filter(|(_, layer)| layer.native.is_some()).map(|(number, layer)| {
                let (view, window) = reads.layer(dataset, number);
                (layer.name.clone(), placed(view.grid, &window))
            });
        let place = job.sampler.space().place(self.position);
        let ragged =
            job.fields.iter().filter(|field| job.options.ragged && field.role == Role::Values);
        let metadata =
            || asset.main().opened().values.raster.metadata(&job.budget.resources().storage);
        let metadata = job.options.attributes.then(metadata).transpose()?;
        let deformation = reads.deformed.as_ref().map(|deformed| &deformed.deformation);
        let [rotation, tilt @ ..] = deformation.map_or([0.0; 3], |it| it.angles);
        Ok(Meta {
            index: slot.index,
            source: asset.address().to_string(),
            time: scene.time.map(|time| time.to_string()),
            origin: window.relative_to(placement.window.start).start,
            shape: [Z, Y, X].map(|axis| window.len(axis)),
            crs: grid.crs.as_ref().map(ToString::to_string),
            transform: placed(grid, &window),
            transforms: transforms.collect(),
            orientation: *orientation,
            rotation,
            tilt,
            scale: deformation.map_or(1.0, |it| it.scale),
            views: Vec::new(),
            seed: *seed,
            is_padding: slot.is_padding,
            row: asset.row.filter(|_| dataset.manifest().is_some()),
            id: place.map(|(all, own)| all.id(own).to_json()).unwrap_or_default(),
            columns: place.map(|(all, own)| all.named_cells(own)).unwrap_or_default(),
            dates: dated.map(|(number, layer)| (layer.name.clone(), dates(number))).collect(),
            shapes: ragged.map(|field| (field.name.clone(), field.shape(extents))).collect(),
            attributes: metadata.unwrap_or_default().attributes,
        })
    }
}
