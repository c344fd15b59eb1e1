//! Runs a job within its budget.

use std::sync::Arc;
use std::time::Instant;

use super::area::Area;
use super::classes::{Classifier, RowBuffers, Run};
use super::corners::Place;
use super::layer::RegionLayer;
use super::maps::{Map, Maps};
use super::outlines::Outlines;
use super::pixels;
use super::report::Polygonized;
use super::settings::{MapHolds, Polygonize};
use super::stripes::Stripes;
use super::sweep::Sweep;
use crate::error::{Error, Result, bail, error};
use crate::geometry::{Length, X, Y};
use crate::output::{Output, size_of_tree};
use crate::runtime::{Bytes, Lease, POLL, THREAD_BYTES, report};
use crate::write::features::{FeatureFormat, FeatureWriter};

/// More threads than this read faster than one can sweep, unless they wait on the network.
const MAX_READERS: usize = 8;
/// The least room for the outlines of open regions.
const MIN_OUTLINE_BYTES: usize = 4 << 20;

impl Polygonize {
    /// Writes the layer.
    pub fn run(&self) -> Result<Polygonized> {
        let start = Instant::now();
        self.check()?;
        let format = FeatureFormat::of(&self.path)?;
        Output::check(&self.path, self.force)?;
        let maps = Arc::new(Maps::open(self)?);
        let outcome = match self.pixels {
            true => pixels::write(self, &maps).map(|features| (features, 0, None)),
            false => write_regions(self, &maps, format),
        };
        maps.dataset.budget().resources().storage.close_idle();
        let (features, too_small, holds) = outcome?;
        Ok(Polygonized {
            path: self.path.clone(),
            features,
            too_small,
            holds,
            bytes: size_of_tree(&self.path),
            seconds: start.elapsed().as_secs_f64(),
            warnings: maps.dataset.warnings().into(),
        })
    }
}

/// Returns the regions that were written, those that were too small, and what the map holds.
fn write_regions(
    settings: &Polygonize,
    maps: &Arc<Maps>,
    format: FeatureFormat,
) -> Result<(u64, u64, Option<MapHolds>)> {
    let has_metres = matches!(settings.min_area, Some(Area::SquareMetres(_)))
        || matches!(settings.simplify, Some(Length::Metres(_)));
    if let Some(Map { name, .. }) = maps.all.iter().find(|map| has_metres && !map.has_size) {
        bail!(
            Config,
            "{name} does not say how large its pixels are; give `min_area` and `simplify` in \
             pixels, like 16px"
        );
    }
    let classifier = Arc::new(Classifier::new(settings, maps)?);
    let swept = Job::start(settings, maps, &classifier, format).and_then(Job::run);
    match (swept, classifier.corrected()) {
        // Scores count as probabilities until one is not, which is nearly always in the first row.
        (Err(_), Some(holds)) => write_regions(&settings.clone().holds(holds), maps, format),
        (swept, _) => swept.map(|[written, small]| (written, small, Some(classifier.holds))),
    }
}

/// Reports progress, though not for every row.
struct Rows {
    done: u64,
    total: u64,
    reported: Instant,
}

impl Rows {
    fn go_on(&mut self) -> Result<()> {
        if self.reported.elapsed() < POLL {
            return Ok(());
        }
        self.reported = Instant::now();
        report("polygonizing", self.done, self.total)
    }
}

struct Job<'a> {
    settings: &'a Polygonize,
    maps: &'a Maps,
    stripes: Stripes,
    layer: RegionLayer,
    rows: Rows,
    batch: Outlines,
    too_small: u64,
    /// The memory for outlines, and what a point of them takes on its way into the file.
    room: usize,
    point_bytes: usize,
    /// What the regions that were last handed over take.
    handed_bytes: usize,
    _lease: Lease,
}

impl<'a> Job<'a> {
    fn start(
        settings: &'a Polygonize,
        maps: &'a Arc<Maps>,
        classifier: &Arc<Classifier>,
        format: FeatureFormat,
    ) -> Result<Self> {
        let (budget, estimate) = (maps.dataset.budget(), maps.estimate()?);
        let resources = budget.resources();
        let widest = maps.all.iter().map(|map| map.window.len(X)).max().unwrap_or(0);
        let row_bytes = widest * size_of::<Run>();
        let reader =
            estimate.reader.saturating_add(maps.tile[X] as usize * RowBuffers::PIXEL_BYTES);
        let usual = estimate.usual_threads().min(MAX_READERS << usize::from(estimate.is_remote));
        let most = settings.threads.unwrap_or(usual).min(resources.max_open_files);
        let purpose = format!("a few rows of the map and their outlines{}", estimate.explanation());
        let ((readers, stripe_bytes, room), lease) = resources.lease(&purpose, |plan| {
            plan.require(estimate.shared + FeatureWriter::BYTES + THREAD_BYTES);
            plan.require(2 * Outlines::BYTES + MIN_OUTLINE_BYTES);
            plan.require(reader.saturating_add(2 * row_bytes));
            if settings.budget.is_some() {
                plan.leave(plan.spare() / 2);
            }
            // Most of the budget is kept for outlines, since no more of it makes the job faster.
            let eighth = plan.spare() / 8;
            plan.leave(if maps.wants_cache { eighth } else { 0 });
            let each = reader.saturating_add(row_bytes);
            let readers = 1 + plan.take(each, (most - 1).min(eighth / each));
            let whole = row_bytes.saturating_mul(maps.tile[Y] as usize);
            let more = (eighth / (readers + 1)).min(whole).min(u32::MAX as usize);
            plan.take(more, readers + 1);
            (readers, row_bytes + more, MIN_OUTLINE_BYTES + plan.take(1, usize::MAX))
        })?;

        let names = match settings.class_names.is_empty() {
            true if maps.format.bands > 1 || classifier.holds == MapHolds::Classes => {
                maps.class_names()?
            }
            _ => settings.class_names.clone(),
        };
        let layer = RegionLayer::create(settings, maps, names, classifier.has_confidence())?;
        let is_moved = maps.all.iter().any(|map| map.grid.crs != maps.crs);
        let total = maps.all.iter().map(|map| map.window.len(Y) as u64).sum();
        Ok(Self {
            stripes: Stripes::start((maps, classifier), readers, stripe_bytes)?,
            rows: Rows { done: 0, total, reported: Instant::now() },
            batch: Outlines::default(),
            too_small: 0,
            // Rings have a length and a closing point, and moving points takes several copies.
            point_bytes: size_of::<Place>()
                + 1
                + format.point_bytes()
                + if is_moved { 72 } else { 0 },
            handed_bytes: 0,
            _lease: lease,
            settings,
            maps,
            layer,
            room,
        })
    }

    /// Returns the regions that were written, and those that were too small.
    fn run(mut self) -> Result<[u64; 2]> {
        for (number, map) in self.maps.all.iter().enumerate() {
            let mut sweep = Sweep::new(map, self.settings)?;
            let end = self.rows.done + map.window.len(Y) as u64;
            while self.rows.done < end {
                let stripe = self.stripes.next(|| self.rows.go_on())?;
                for row in 0..stripe.rows {
                    sweep.add_row(stripe.row(row))?;
                    self.take_closed(&mut sweep, number)?;
                    self.rows.done += 1;
                    self.rows.go_on()?;
                }
            }
            sweep.add_row(std::iter::empty())?;
            self.take_closed(&mut sweep, number)?;
        }
        self.hand_over()?;
        Ok([self.layer.wait(|| self.rows.go_on())?.finish()?, self.too_small])
    }

    fn take_closed(&mut self, sweep: &mut Sweep, map: usize) -> Result<()> {
        let held = sweep.bytes();
        if sweep.is_full() || !self.has_room(held)? {
            let largest = sweep.largest().map_or((0, 0), |region| (region.class, region.corners));
            return Err(self.outgrown(map, largest));
        }
        while let Some(region) = sweep.next_closed() {
            if !self.has_room(held + region.corners as usize * self.point_bytes)? {
                return Err(self.outgrown(map, (region.class, region.corners)));
            }
            self.too_small += u64::from(!sweep.outline(&region, map, &mut self.batch)?);
            if self.batch.points.len() >= Outlines::POINTS {
                self.hand_over()?;
            }
        }
        Ok(())
    }

    /// Whether `bytes` fit, if need be once all earlier regions are written.
    fn has_room(&mut self, bytes: usize) -> Result<bool> {
        while bytes + self.handed_bytes > self.room && self.handed_bytes > 0 {
            self.hand_over()?;
        }
        Ok(bytes <= self.room)
    }

    fn hand_over(&mut self) -> Result<()> {
        self.handed_bytes = self.batch.points.len() * self.point_bytes;
        self.layer.add(std::mem::take(&mut self.batch), || self.rows.go_on())
    }

    fn outgrown(&self, map: usize, (class, corners): (i64, u32)) -> Error {
        let before: usize = self.maps.all[..map].iter().map(|map| map.window.len(Y)).sum();
        error!(
            Budget,
            "{}: at row {}, the outlines of unfinished regions outgrow the {} that the memory \
             budget of {} leaves them. The largest is of class {class} and has {corners} corners; \
             raise `memory`, or leave that class out with `ignore`",
            self.maps.all[map].name,
            self.rows.done - before as u64,
            Bytes::rounded(self.room),
            self.maps.dataset.budget().memory()
        )
    }
}
