//! `quadrat doctor`

use std::fmt;

use clap::Args;
use serde::Serialize;

use super::{Failure, Outcome, console};
use crate::budget::default_open_files;
use crate::format::support::Support;
use crate::geometry::Crs;
use crate::runtime::{Bytes, container, cores, system};

const FEATURES: [(&str, bool); 3] = [
    ("hdf5", cfg!(feature = "hdf5")),
    ("remote", cfg!(feature = "remote")),
    ("zarr", cfg!(feature = "zarr")),
];
const LABEL_WIDTH: usize = 16;
const LINE_WIDTH: usize = 100;

/// Report versions, drivers, codecs, and this process's limits
#[derive(Args)]
#[command(after_help = "Example:\n  quadrat doctor --json")]
pub(super) struct Doctor {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Environment {
    quadrat: &'static str,
    features: Vec<&'static str>,
    #[serde(flatten)]
    support: Support,
    cores: usize,
    memory_limit_bytes: Option<u64>,
    open_file_limit: usize,
    default_memory_bytes: u64,
    default_max_open_files: usize,
    problems: Vec<String>,
}

impl Doctor {
    pub(super) fn run(self) -> Outcome {
        let environment = Environment {
            quadrat: env!("CARGO_PKG_VERSION"),
            features: FEATURES.iter().filter(|(_, is_on)| *is_on).map(|(name, _)| *name).collect(),
            support: Support::find(),
            cores: cores(None),
            memory_limit_bytes: container::memory_limit(),
            open_file_limit: system::open_file_limit(),
            default_memory_bytes: container::default_budget().0,
            default_max_open_files: default_open_files(),
            problems: Vec::from_iter(projection_problem()),
        };
        console::report(&environment, self.json)?;
        if environment.problems.is_empty() { Ok(()) } else { Err(Failure::Reported) }
    }
}

fn projection_problem() -> Option<String> {
    let cause = "EPSG:32633".parse::<Crs>().err()?;
    Some(format!(
        "PROJ cannot use its database ({cause}); unset PROJ_DATA and PROJ_LIB, or install its data"
    ))
}

/// A label, and a list that wraps beside it.
fn list(f: &mut fmt::Formatter<'_>, label: &str, items: &[impl AsRef<str>]) -> fmt::Result {
    write!(f, "\n{label:LABEL_WIDTH$}")?;
    let mut column = LABEL_WIDTH;
    for (place, item) in items.iter().map(AsRef::as_ref).enumerate() {
        if column + item.len() + 2 > LINE_WIDTH && column > LABEL_WIDTH {
            write!(f, ",\n{:LABEL_WIDTH$}", "")?;
            column = LABEL_WIDTH;
        } else if place > 0 {
            write!(f, ", ")?;
            column += 2;
        }
        write!(f, "{item}")?;
        column += item.len();
    }
    Ok(())
}

impl fmt::Display for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { support, cores, open_file_limit, default_max_open_files, .. } = self;
        let limit = self.memory_limit_bytes.map_or("no container limit".into(), |bytes| {
            format!("a container limit of {}", Bytes::rounded(bytes))
        });
        let budget = Bytes::rounded(self.default_memory_bytes);
        write!(f, "{:LABEL_WIDTH$}{}", "quadrat", self.quadrat)?;
        list(f, "features", &self.features)?;
        list(f, "GDAL", &[&support.gdal])?;
        list(f, "PROJ", &[support.proj.as_deref().unwrap_or("unknown")])?;
        list(f, "HDF5", &[support.hdf5.as_deref().unwrap_or("not built in")])?;
        list(f, "cores", &[format!("{cores}; by default a thread for each")])?;
        list(f, "memory", &[format!("{limit}; by default a budget of {budget}")])?;
        let files = format!("a limit of {open_file_limit}; by default {default_max_open_files}");
        list(f, "open files", &[files])?;
        list(f, "TIFF codecs", &support.tiff_codecs)?;
        list(f, "  through GDAL", &support.gdal_tiff_codecs)?;
        list(f, "raster drivers", &support.raster_drivers)?;
        list(f, "vector drivers", &support.vector_drivers)?;
        self.problems.iter().try_for_each(|problem| list(f, "PROBLEM", &[problem]))
    }
}
