//! The order in which a source is read, so that each of its blocks is decoded about once.
//!
//! Where it can, a job is a block of the output, and the cache holds the source blocks that the
//! next row or layer of jobs will want again, or just the pieces of them. If that is too much, the
//! array is swept in narrower panels, whose borders are decoded twice. Where even that fails, as
//! for long compressed strips, a job is a run of source blocks, and the writer gathers the pieces.

use std::array::from_fn;

use super::source::Source;
use crate::format::Header;
use crate::geometry::{Index, Window, X, Y, Z};
use crate::read::WANT_BYTES;
use crate::write::blocks::BlockLayout;

/// The most that panels may multiply the decoding by.
const MAX_REPEATS: f64 = 1.5;
/// The same where only pieces are kept, as some of those will not fit.
const MAX_REPEATS_WITH_PIECES: f64 = 1.2;
/// Jobs that are not single blocks grow to about this size.
const JOB_BYTES: usize = 4 << 20;
/// Shorter rows of uncompressed data are not worth a system call.
const ROW_BYTES: usize = 4 << 10;

pub(super) struct ReadOrder {
    /// The shape of a job.
    pub job: Index,
    /// A multiple of `job`.
    panel: Index,
    shape: Index,
    /// The steps in time that a block of the source holds. A job is done for each in turn.
    steps: usize,
}

impl ReadOrder {
    /// The shape of a job that makes whole blocks of the output.
    pub(super) fn whole_blocks(source: &Header, layout: &BlockLayout) -> Index {
        let mut job = layout.block;
        let mut bytes = layout.block_bytes();
        let pixel = source.bands * source.data_type.size();
        while source.is_direct
            && job[X] < source.shape[X]
            && (job[X] as usize) * pixel < ROW_BYTES
            && 2 * bytes <= JOB_BYTES
        {
            (job[X], bytes) = (2 * job[X], 2 * bytes);
        }
        job
    }

    /// By whole blocks of the output, if `cache` bytes allow it. `overview_room` counts blocks.
    pub(super) fn by_output(
        source: &Source,
        layout: &BlockLayout,
        cache: usize,
        overview_room: usize,
    ) -> Option<Self> {
        let (source, steps) = (&source.header, source.steps_in_block());
        let job = Self::whole_blocks(source, layout);
        let shape = source.shape;
        let all = Window::of_shape(shape).tile_numbers(job).end;
        let has_overviews = layout.shapes.len() > 1;
        let order =
            |jobs: Index| Self { job, panel: from_fn(|axis| jobs[axis] * job[axis]), shape, steps };
        let sweep = if shape[Z] > job[Z] { Z } else { Y };
        let mut jobs = all;
        let mut fallback = None;
        loop {
            let panels = order(jobs);
            if panels.repeats(source) > MAX_REPEATS {
                return fallback;
            }
            if panels.cached_bytes(source) <= cache || panels.look_ahead(source, cache) > 0 {
                let front: i64 =
                    (sweep + 1..3).map(|axis| panels.panel[axis] / layout.block[axis]).product();
                if !has_overviews || front as usize + layout.shapes.len() <= overview_room {
                    return Some(panels);
                }
                fallback.get_or_insert(panels);
            }
            let Some(axis) = (sweep + 1..3)
                .filter(|&axis| jobs[axis] > 1)
                .max_by_key(|&axis| jobs[axis] * job[axis])
            else {
                return fallback;
            };
            let count = |len: i64, each: i64| (len + each - 1) / each;
            jobs[axis] = match has_overviews {
                // A panel then finishes the overview blocks that it begins.
                true => 1 << (jobs[axis] - 1).ilog2(),
                false => count(all[axis], count(all[axis], jobs[axis] - 1)),
            };
        }
    }

    /// By runs of the source's own blocks.
    pub(super) fn by_source(source: &Source) -> Self {
        let (source, steps) = (&source.header, source.steps_in_block());
        let shape = source.shape;
        let pixel = source.bands * source.data_type.size() * steps;
        let mut job: Index = from_fn(|axis| source.block[axis].min(shape[axis]));
        for axis in [X, Y, Z] {
            let fit = JOB_BYTES / Window::of_shape(job).volume().saturating_mul(pixel);
            job[axis] = (job[axis] * fit.max(1) as i64).min(shape[axis]);
        }
        Self { job, panel: shape, shape, steps }
    }

    /// Whole windows of the job's shape, some of which pass the edge.
    pub(super) fn jobs(&self) -> impl Iterator<Item = Window> + use<> {
        let extent = Window::of_shape(self.shape);
        let job = self.job;
        extent.tiles(self.panel).flat_map(move |panel| panel.intersection(&extent).tiles(job))
    }

    pub(super) fn job_count(&self) -> usize {
        Window::of_shape(self.shape).tile_numbers(self.job).volume()
    }

    /// How often a block of the source is decoded, on average.
    pub(super) fn repeats(&self, source: &Header) -> f64 {
        let along = |axis: usize| {
            let side = source.block[axis];
            let panel = self.panel[axis];
            let len = self.shape[axis];
            let borders = if panel % side == 0 { 0 } else { (len - 1) / panel };
            1.0 + borders as f64 / ((len + side - 1) / side) as f64
        };
        if source.is_direct { 1.0 } else { (0..3).map(along).product() }
    }

    /// The slowest axis along which jobs share blocks of the source.
    fn outermost_cut(&self, source: &Header) -> Option<usize> {
        let is_cut = |axis: &usize| {
            self.job[*axis] % source.block[*axis] != 0 && self.job[*axis] < self.shape[*axis]
        };
        (0..3).find(is_cut).filter(|_| !source.is_direct)
    }

    /// How many jobs to announce, so that `cache` bytes keep only the pieces that they want. It is
    /// 0 if whole blocks fit, or if the pieces would not fit either.
    pub(super) fn look_ahead(&self, source: &Header, cache: usize) -> usize {
        let Some(outermost) = self.outermost_cut(source).filter(|_| self.steps == 1) else {
            return 0;
        };
        let side = source.block[outermost] as f64;
        let job = self.job[outermost] as f64;
        let across = |each: &dyn Fn(usize) -> f64| (outermost + 1..3).map(each).product::<f64>();
        let outside: f64 = (0..outermost).map(|axis| self.job[axis] as f64).product();
        // A layer of jobs leaves half of a thinner layer of blocks, on average.
        let left = if job > side { side / 2.0 } else { side };
        let pixels = outside * left * across(&|axis| self.panel[axis].min(self.shape[axis]) as f64);
        let layer = across(&|axis| (self.panel[axis] / self.job[axis]) as f64);
        let jobs = layer * ((side / job).ceil() + 1.0);
        let blocks = |axis: usize| (self.job[axis] / source.block[axis] + 2) as f64;
        let wants = jobs * (0..3).map(blocks).product::<f64>();
        let pays = self.cached_bytes(source) > cache
            && self.repeats(source) <= MAX_REPEATS_WITH_PIECES
            && pixels * pixel_bytes(source) as f64 <= cache as f64
            && wants * WANT_BYTES as f64 <= (cache / 32) as f64;
        if pays { jobs as usize } else { 0 }
    }

    /// What is decoded between two uses of one block of the source, at most.
    pub(super) fn cached_bytes(&self, source: &Header) -> usize {
        let of_steps = (self.steps > 1).then_some(X);
        let Some(outermost) = self.outermost_cut(source).or(of_steps) else { return 0 };
        // Threads are at the last steps of one job and the first of the next.
        let copies = if self.steps > 1 { 2 * self.steps } else { 1 };
        let touched = |axis: usize| {
            let side = source.block[axis];
            let len = if axis <= outermost { self.job[axis] } else { self.panel[axis] };
            let straddles = len % side != 0 && side % len != 0;
            (((len + side - 1) / side + i64::from(straddles)) * side).min(self.shape[axis])
        };
        Window::of_shape(from_fn(touched)).volume().saturating_mul(pixel_bytes(source) * copies)
    }
}

fn pixel_bytes(source: &Header) -> usize {
    source.bands * source.data_type.size() + usize::from(source.mask.is_some())
}
