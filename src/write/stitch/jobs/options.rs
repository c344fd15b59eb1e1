//! How a map is cut into jobs.

use std::array::from_fn;

use serde::{Deserialize, Serialize};

use crate::error::{Result, bail};
use crate::geometry::{Index, Size, Window, Z};
use crate::parse::setting::options;
use crate::storage::Remote;
use crate::write::stitch::plan::OutputPlan;
use crate::write::stitch::windows::Windows;
use crate::write::stitch::{StitchOptions, ranks};

/// The windows along a job's side. Those on its border are run twice, which adds about 2 in 32.
const WINDOWS_ACROSS: i64 = 32;
/// The longest side of a default shard, in a raster and in a volume.
const MAX_SHARD: [i64; 2] = [4096, 512];
const MIN_BLOCK: i64 = 16;
const MAX_JOBS: usize = 1 << 20;

options! {
    /// How one Zarr map is cut into [`Jobs`](super::Jobs).
    #[derive(Clone, Serialize, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    pub struct JobOptions {
        /// The side of a job in pixels of the map, which is rounded up to whole shards. The default
        /// is 32 windows.
        job_size: Option<Size> => into(Size),
        /// Adds the map to the store's time axis as this date, after those that it has.
        date: Option<String> => into(String),
        /// How to reach a store in a bucket.
        remote: Remote => set(Remote),
        /// What the map is made of. It needs `model_name` or `model_summary`. With `rank` and
        /// `world_size`, ranks take the jobs in turn.
        stitch: StitchOptions => set(StitchOptions),
    }
}

crate::storage::debug_redacted!(JobOptions);

impl JobOptions {
    /// The defaults, which each setter names.
    pub fn new() -> Self {
        Self::default()
    }

    pub(super) fn check(&self) -> Result<()> {
        let stitch = &self.stitch;
        let world_size = ranks::world_size(stitch)?;
        if !stitch.knows_model() {
            bail!(
                Config,
                "nothing tells whether all jobs run the same model; give a `model_name`, such as \
                 a hash of its checkpoint"
            );
        }
        match stitch.write.force {
            true if world_size > 1 => bail!(
                Config,
                "with `force`, each rank would delete the jobs of the others; delete the store \
                 before they start"
            ),
            true if self.date.is_some() => {
                bail!(Config, "`force` would delete the store's other dates; drop it, or `date`")
            }
            _ => Ok(()),
        }
    }

    /// The sides of a job, and those of the largest shard that divides them.
    pub(super) fn sides(&self, windows: &Windows, map: &OutputPlan) -> Result<(Index, Index)> {
        let is_volume = windows.sampler.dataset().is_volume();
        let sides = |name: &str, size: &Option<Size>| {
            let sides = size.as_ref().map(|size| size.resolve(name, is_volume)).transpose()?;
            if sides.is_some_and(|sides| sides.contains(&Size::WHOLE)) {
                bail!(Config, "{name} is `all`; give a number for each side");
            }
            Ok(sides)
        };
        let write = &self.stitch.write;
        let shard = sides("shard", &write.shard)?;
        let least = shard.or(sides("block", &write.block)?);
        let least = least.unwrap_or([if is_volume { MIN_BLOCK } else { 1 }, MIN_BLOCK, MIN_BLOCK]);
        let longest = MAX_SHARD[usize::from(is_volume)];
        let doubled = |axis: usize, fits: &dyn Fn(i64) -> bool| {
            let mut side = least[axis];
            while shard.is_none() && 2 * side <= longest && fits(2 * side) {
                side *= 2;
            }
            side
        };
        let rounded = |side: i64, step: i64| (side + step - 1) / step * step;
        let window = map.resizing.window(&Window::of_shape(windows.get(0)?.1.shape())).shape();
        let given = sides("job_size", &self.job_size)?;
        let side: Index = from_fn(|axis| match given {
            _ if axis == Z && !is_volume => 1,
            Some(given) => rounded(given[axis], least[axis]),
            None => {
                let wanted = WINDOWS_ACROSS * window[axis].max(1);
                rounded(wanted, doubled(axis, &|shard| 2 * shard <= wanted))
            }
        });
        if Window::of_shape(map.shape).tile_numbers(side).volume() > MAX_JOBS {
            bail!(Config, "the map would have over {MAX_JOBS} jobs; set a larger `job_size`");
        }
        Ok((side, from_fn(|axis| doubled(axis, &|shard| side[axis] % shard == 0))))
    }
}
