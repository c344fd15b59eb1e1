//! Divides a conversion's budget between threads, the cache and open blocks.

use super::order::ReadOrder;
use super::source::Source;
use crate::geometry::{Index, Window, X};
use crate::read::MemoryEstimate;
use crate::runtime::MemoryPlan;
use crate::write::WriteOptions;
use crate::write::blocks::{BlockLayout, WriteLimits};

/// About this share of a conversion's time goes into decoding the source once.
const DECODING_SHARE: f64 = 0.3;

pub(super) struct ConvertPlan {
    pub order: ReadOrder,
    pub limits: WriteLimits,
    /// How many jobs are announced to the cache before their turn.
    pub look_ahead: usize,
}

impl ConvertPlan {
    pub(super) fn new(
        plan: &mut MemoryPlan,
        source: &Source,
        layout: &BlockLayout,
        options: &WriteOptions,
        max_open_files: usize,
    ) -> Self {
        let header = &source.header;
        let estimate =
            |job: Index| MemoryEstimate::of_band_groups(source.band_groups(), job[X] as usize);
        let job = ReadOrder::whole_blocks(header, layout);
        let usual_threads = estimate(job).usual_threads();
        let most = options.threads.unwrap_or(usual_threads).min(max_open_files);
        let start = *plan;
        let divide = |job: Index, threads: usize| {
            let MemoryEstimate { reader, shared, .. } = estimate(job);
            let pixels = if job == layout.block { 0 } else { Window::of_shape(job).volume() };
            let job_bytes = pixels.saturating_mul(layout.block_bytes() / layout.pixels());
            let mut plan = start;
            plan.require(shared);
            let limits =
                WriteLimits::new(&mut plan, layout, reader.saturating_add(job_bytes), threads);
            options.leave_room(&mut plan);
            (plan, limits)
        };
        let by_output = |threads| {
            let (mut plan, limits) = divide(job, threads);
            // The cache has its own lists to keep, and threads run a little out of step.
            let cache = plan.spare() - plan.spare() / 10;
            let order = ReadOrder::by_output(source, layout, cache, limits.overview_blocks)?;
            // Blocks that only one job wants are not worth a copy into the cache.
            if !layout.contents.has_mask && order.cached_bytes(header) == 0 {
                plan.take_rest();
            }
            Some((plan, Self { look_ahead: order.look_ahead(header, cache), order, limits }))
        };
        let by_source = || {
            let order = ReadOrder::by_source(source);
            let (mut plan, limits) = divide(order.job, most);
            // A mask may have other blocks than the values, and so still needs a cache.
            let for_mask = if layout.contents.has_mask { plan.spare() / 4 } else { 0 };
            let for_steps = order.cached_bytes(header).saturating_mul(2).min(plan.spare());
            plan.leave(for_mask.max(for_steps));
            let limits = limits.with_open_blocks(&mut plan, layout.block_bytes(), usize::MAX);
            plan.take_rest();
            (plan, Self { order, limits, look_ahead: 0 })
        };
        // How long a plan takes, beside one thread that decodes each block once.
        let time = |Self { order, limits, .. }: &Self| {
            let busy = limits.threads.min(usual_threads);
            (1.0 + DECODING_SHARE * (order.repeats(header) - 1.0)) / busy as f64
        };

        // Fewer threads leave more for the cache, which may spare repeats or a spill to disk.
        let threads = divide(job, most).1.threads;
        let mut counts =
            Vec::from([1, 2, 4].map(|part| threads.div_ceil(part).max(threads.min(2))));
        counts.dedup();
        let plans = counts.into_iter().filter_map(by_output);
        let best = plans.min_by(|a, b| time(&a.1).total_cmp(&time(&b.1))).unwrap_or_else(by_source);
        *plan = best.0;
        best.1
    }
}
