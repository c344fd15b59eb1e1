//! Divides a conversion's budget between threads, the cache and open blocks.

use super::route::Route;
use super::source::Source;
use crate::geometry::{Index, Window, X};
use crate::read::MemoryEstimate;
use crate::write::WriteOptions;
use crate::write::buffers::Pool;
use crate::write::layout::Layout;
use crate::write::shares::{Needs, Shares, room};

/// About this share of a conversion's time goes into decoding the source once.
const DECODING_SHARE: f64 = 0.3;

pub(super) struct Plan {
    pub route: Route,
    pub shares: Shares,
    pub estimate: MemoryEstimate,
    /// All but the cache.
    pub leased: usize,
    /// How many blocks of the output may wait in memory for more pieces.
    pub open_blocks: usize,
    /// How many jobs are announced to the cache before their turn.
    pub look_ahead: usize,
}

impl Plan {
    pub(super) fn new(
        source: &Source,
        layout: &Layout,
        options: &WriteOptions,
        max_open_files: usize,
    ) -> Self {
        let budget = options.memory_bytes();
        let header = &source.header;
        let divide = |job: Index, most_threads: usize| {
            let estimate = MemoryEstimate::of_band_groups(source.band_groups(), job[X] as usize);
            let mut needs = Needs::of(layout);
            let job_bytes = Window::of_shape(job)
                .volume()
                .saturating_mul(layout.block_bytes() / layout.pixels());
            needs.fixed += estimate.shared;
            needs.each_thread += estimate.reader + if job == layout.block { 0 } else { job_bytes };
            let threads = options.threads.unwrap_or(estimate.usual_threads()).min(most_threads);
            (estimate, needs.least(), needs.share(budget, threads))
        };
        let by_output = |most_threads| {
            let (estimate, least, shares) =
                divide(Route::whole_blocks(header, layout), most_threads);
            // The cache has its own lists to keep, and threads run a little out of step.
            let cache = shares.rest - shares.rest / 10;
            let route = Route::by_output(header, layout, cache, shares.overview_room)?;
            // Blocks that only one job wants are not worth a copy into the cache.
            let is_shared = layout.contents.has_mask || route.cached_bytes(header) > 0;
            let leased = least.max(budget - if is_shared { shares.rest } else { 0 });
            let look_ahead = route.look_ahead(header, cache);
            Some(Self { route, estimate, leased, shares, open_blocks: 0, look_ahead })
        };
        // Fewer threads leave more for the cache, which may spare repeats or a spill to disk.
        let most = divide(Route::whole_blocks(header, layout), max_open_files).2.threads;
        let mut counts = Vec::from([1, 2, 4].map(|part| most.div_ceil(part).max(most.min(2))));
        counts.dedup();
        let plans = counts.into_iter().filter_map(by_output);
        if let Some(plan) = plans.min_by(|a, b| a.time(source).total_cmp(&b.time(source))) {
            return plan;
        }
        let route = Route::by_source(header);
        let (estimate, least, shares) = divide(route.job, max_open_files);
        // A mask may have other blocks than the values, and so still needs a cache.
        let cache = if layout.contents.has_mask { shares.rest / 4 } else { 0 };
        let open_blocks = room(shares.rest - cache, Pool::charge(layout.block_bytes()));
        Self {
            route,
            estimate,
            leased: least.max(budget - cache),
            shares,
            open_blocks,
            look_ahead: 0,
        }
    }

    /// How long it takes, beside one thread that decodes each block once.
    fn time(&self, source: &Source) -> f64 {
        let busy = self.shares.threads.min(self.estimate.usual_threads());
        (1.0 + DECODING_SHARE * (self.route.repeats(&source.header) - 1.0)) / busy as f64
    }
}
