//! `quadrat bench`

use std::fmt;
use std::time::Instant;

use clap::Args;
use serde::Serialize;

use super::data::Data;
use super::sampling::Sampling;
use super::{Outcome, console};
use crate::error::error;
use crate::runtime::{Bytes, report, system};

const MIB: f64 = (1 << 20) as f64;

/// Deliver batches, discard them, and report speed and memory
#[derive(Args)]
#[command(after_help = "Example:\n  quadrat bench --image imagery --mask labels --size 256 \
                        --count 20000 --memory 256MiB")]
pub(super) struct Bench {
    #[arg(long, default_value_t = 16, value_name = "N", help = "The samples in a batch")]
    batch_size: usize,
    /// How long to go on after the first batch, epoch after epoch
    #[arg(long, default_value_t = 15.0)]
    seconds: f64,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    data: Data,
    #[command(flatten)]
    sampling: Sampling,
}

#[derive(Serialize)]
struct Figures {
    /// From the start of indexing.
    first_batch_s: f64,
    /// After the first batch.
    patches_per_s: f64,
    /// The peak of resident memory; that before any data was opened; and the index's share.
    memory_mib: f64,
    baseline_mib: f64,
    index_mib: f64,
    bytes_read: u64,
    blocks_decoded: u64,
    patches: u64,
}

impl Bench {
    pub(super) fn run(self) -> Outcome {
        if !(self.seconds > 0.0 && self.seconds.is_finite()) {
            return Err(
                error!(Config, "--seconds is {}; it must be more than 0", self.seconds).into()
            );
        }
        let baseline = system::peak_resident();
        let start = Instant::now();
        let dataset = self.data.open()?;
        let loader = self.sampling.loader(&dataset, self.batch_size, false)?;
        let mut first = None;
        let mut patches = 0;
        let mut elapsed = 0.0;
        while elapsed < self.seconds {
            for batch in loader.iter()? {
                patches += batch?.meta.len() as u64;
                elapsed = first.get_or_insert((Instant::now(), patches)).0.elapsed().as_secs_f64();
                report("timing", (elapsed * 10.0) as u64, (self.seconds * 10.0) as u64)?;
                if elapsed >= self.seconds {
                    break;
                }
            }
        }
        let (first, early) = first.unwrap_or((start, 0));
        let figures = Figures {
            first_batch_s: (first - start).as_secs_f64(),
            patches_per_s: (patches - early) as f64 / elapsed,
            memory_mib: system::peak_resident() as f64 / MIB,
            baseline_mib: baseline as f64 / MIB,
            index_mib: dataset.index_bytes() as f64 / MIB,
            bytes_read: loader.budget().bytes_read(),
            blocks_decoded: loader.budget().blocks_decoded(),
            patches,
        };
        console::report(&figures, self.json)
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { first_batch_s, patches_per_s, patches, blocks_decoded, .. } = *self;
        let memory = format!("{:.0} MiB, of which {:.0}", self.memory_mib, self.baseline_mib);
        let each = blocks_decoded as f64 / patches as f64;
        writeln!(f, "first batch     {first_batch_s:.3} s")?;
        writeln!(f, "patches         {patches_per_s:.0} a second, {patches} in all")?;
        writeln!(f, "peak memory     {memory} before any data was opened")?;
        writeln!(f, "read            {}", Bytes::rounded(self.bytes_read))?;
        write!(f, "blocks decoded  {blocks_decoded}, {each:.2} a patch")
    }
}
