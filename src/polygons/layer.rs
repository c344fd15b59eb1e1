//! The layer that is written: its fields, and where a map's corners lie in its CRS.

use std::collections::BTreeMap;
use std::sync::Arc;

use crossbeam_channel::{Receiver, RecvTimeoutError, SendTimeoutError, Sender, bounded};
use smallvec::SmallVec;

use super::corners::Place;
use super::maps::Maps;
use super::outlines::Outlines;
use super::settings::Polygonize;
use crate::error::{Error, ErrorKind, Result, bail};
use crate::geometry::{Grid, Projection, Ring, divided};
use crate::runtime::{POLL, Threads, catch_panic, check_cancel};
use crate::write::features::{FeatureWriter, Field, FieldKind, FieldValue};

pub(super) struct Layer {
    writer: FeatureWriter,
    maps: Arc<Maps>,
    /// Whether features say which date or file they are from, as their place does not.
    has_dates: bool,
    has_sources: bool,
}

impl Layer {
    pub(super) fn create(
        settings: &Polygonize,
        maps: &Arc<Maps>,
        mut fields: Vec<Field>,
    ) -> Result<Self> {
        let has_dates = maps.all.iter().any(|map| map.date != maps.all[0].date);
        let has_sources = maps.dataset.has_own_spaces()
            && maps.all.iter().any(|map| map.name != maps.all[0].name);
        fields.extend(has_dates.then(|| Field::new("date", FieldKind::Text)));
        fields.extend(has_sources.then(|| Field::new("source", FieldKind::Text)));
        let writer =
            FeatureWriter::create(&settings.path, maps.crs.as_ref(), &fields, settings.force)?;
        Ok(Self { writer, maps: maps.clone(), has_dates, has_sources })
    }

    /// Adds a polygon of the map with that number.
    pub(super) fn add<'a>(
        &mut self,
        map: usize,
        rings: impl Iterator<Item = &'a [Place]>,
        values: &[FieldValue],
    ) -> Result<()> {
        let map = &self.maps.all[map];
        let mut values = SmallVec::<[_; 6]>::from_slice(values);
        values.extend(
            self.has_dates.then(|| map.date.as_deref().map_or(FieldValue::Null, FieldValue::Text)),
        );
        values.extend(self.has_sources.then_some(FieldValue::Text(&map.name)));
        let affine = map.grid.affine;
        let rings =
            rings.map(|ring| ring.iter().map(move |place| affine.apply(place.map(f64::from))));
        if map.grid.crs == self.maps.crs {
            return self.writer.add(rings, &values);
        }
        let (from, to) = (map.grid.plane(), Grid::of_crs(self.maps.crs.clone()));
        let rings = Vec::from_iter(rings.map(|ring| divided(&Ring::from_iter(ring), from.unit())));
        let mut points = rings.concat();
        Projection::new(&from, &to).apply_together(&mut points)?;
        if points.iter().any(|point| point[0].is_nan()) {
            bail!(
                Data,
                "{}: reaches beyond what the layer's `crs` can show; choose another",
                map.name
            );
        }
        let mut rest = &points[..];
        let placed = rings.iter().filter_map(|ring| rest.split_off(..ring.len()));
        self.writer.add(placed.map(|ring| ring.iter().copied()), &values)
    }

    pub(super) fn finish(self) -> Result<u64> {
        self.writer.finish()
    }
}

/// A layer of regions, which a thread of its own writes.
pub(super) struct RegionLayer {
    /// Dropped first, which ends the thread.
    sender: Option<Sender<Outlines>>,
    outcome: Receiver<Result<Layer>>,
    _thread: Threads,
}

impl RegionLayer {
    pub(super) fn create(
        settings: &Polygonize,
        maps: &Arc<Maps>,
        names: BTreeMap<i64, String>,
        has_confidence: bool,
    ) -> Result<Self> {
        let fields = [
            Some(Field::new("class", FieldKind::Integer)),
            (!names.is_empty()).then(|| Field::new("name", FieldKind::Text)),
            Some(Field::new("area", FieldKind::Real)),
            has_confidence.then(|| Field::new("confidence", FieldKind::Real)),
        ];
        let mut layer = Layer::create(settings, maps, fields.into_iter().flatten().collect())?;
        let ((sender, batches), (done, outcome)) = (bounded::<Outlines>(0), bounded(1));
        let write = move || {
            for batch in batches {
                let (mut lengths, mut points) = (batch.rings.iter(), &batch.points[..]);
                for region in &batch.regions {
                    check_cancel()?;
                    let mut values = SmallVec::<[_; 4]>::new();
                    values.push(FieldValue::Integer(region.class));
                    if !names.is_empty() {
                        let name = names.get(&region.class);
                        values.push(name.map_or(FieldValue::Null, |name| FieldValue::Text(name)));
                    }
                    values.push(FieldValue::Real(region.area));
                    values.extend(has_confidence.then_some(FieldValue::Real(region.confidence)));
                    let rings = lengths.by_ref().take(region.rings);
                    let rings = rings.filter_map(|&len| points.split_off(..len as usize));
                    layer.add(region.map, rings, &values)?;
                }
            }
            Ok(layer)
        };
        let mut thread = Threads::default();
        thread.spawn(move || _ = done.send(catch_panic(ErrorKind::Write, write)))?;
        Ok(Self { sender: Some(sender), outcome, _thread: thread })
    }

    /// Hands regions over once the earlier ones are written. `go_on` is called meanwhile.
    pub(super) fn add(
        &mut self,
        mut batch: Outlines,
        mut go_on: impl FnMut() -> Result<()>,
    ) -> Result<()> {
        while let Some(sender) = &self.sender {
            match sender.send_timeout(batch, POLL) {
                Ok(()) => return Ok(()),
                Err(SendTimeoutError::Timeout(back)) => batch = go_on().map(|()| back)?,
                Err(SendTimeoutError::Disconnected(_)) => break,
            }
        }
        self.wait(go_on).and(Err(Error::cancelled()))
    }

    /// The layer, once all that was handed over is in it.
    pub(super) fn wait(&mut self, mut go_on: impl FnMut() -> Result<()>) -> Result<Layer> {
        self.sender = None;
        loop {
            match self.outcome.recv_timeout(POLL) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Timeout) => go_on()?,
                Err(RecvTimeoutError::Disconnected) => return Err(Error::cancelled()),
            }
        }
    }
}
