//! What an audit found, as data and as a report.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use indexmap::IndexMap;
use serde::Serialize;

use super::Shown;
use crate::dataset::Dataset;
use crate::error::listing;
use crate::survey::{PRINTED_CLASSES, write_other_classes};

/// What the parts of a split, or folders of chips, share. It prints as a report.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Audit {
    /// Whether any two parts share ground, other than in a split by time.
    pub has_leak: bool,
    /// The unit of distances: `m`, or `px` where there is no CRS. Areas are in its square.
    pub unit: String,
    /// The parts, by name.
    pub parts: IndexMap<String, AuditPart>,
    /// Each pair of parts.
    pub pairs: Vec<AuditPair>,
    #[serde(skip)]
    #[cfg_attr(not(feature = "pictures"), expect(dead_code))]
    pub(crate) datasets: Vec<Dataset>,
    #[serde(skip)]
    pub(crate) shared: Vec<Shown>,
}

/// One part of an [`Audit`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AuditPart {
    /// The files of the first image layer that it has pixels of.
    pub files: usize,
    /// For each layer of labels, the share of each class.
    pub classes: IndexMap<String, BTreeMap<i64, f64>>,
}

/// What two parts share.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AuditPair {
    /// Their names.
    pub parts: [String; 2],
    /// The area that both have.
    pub shared_area: f64,
    /// The smallest distance between them, if both have any ground.
    pub distance: Option<f64>,
    /// The pairs of files that share ground.
    pub offenders: Vec<[String; 2]>,
}

impl fmt::Display for Audit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = &self.unit;
        for AuditPair { parts: [first, second], shared_area, distance, offenders } in &self.pairs {
            write!(f, "{first} and {second}: ")?;
            match distance {
                _ if !offenders.is_empty() => {
                    let pairs: Vec<String> =
                        offenders.iter().map(|[a, b]| format!("\n    {a} and {b}")).collect();
                    let pairs = listing(&pairs, 5);
                    writeln!(f, "share {shared_area:.1} square {unit}, in{pairs}")?;
                }
                Some(gap) => writeln!(f, "no shared ground, {gap:.2} {unit} apart at the least")?,
                None => writeln!(f, "one of them has no ground")?,
            }
        }
        for layer in self.parts.values().take(1).flat_map(|part| part.classes.keys()) {
            let of_parts: Vec<_> =
                self.parts.values().filter_map(|part| part.classes.get(layer)).collect();
            let classes: BTreeSet<_> = of_parts.iter().flat_map(|shares| shares.keys()).collect();
            if classes.is_empty() || of_parts.len() < self.parts.len() {
                continue;
            }
            let names: String = self.parts.keys().map(|name| format!(" {name:>9}")).collect();
            writeln!(f, "\nClasses of {layer}\n{:>8}{names}", "class")?;
            for class in classes.iter().take(PRINTED_CLASSES) {
                let cell = |shares: &&BTreeMap<i64, f64>| {
                    shares.get(class).map_or(format!("{:>10}", "none"), |share| {
                        format!("{:>9.2}%", share * 100.0)
                    })
                };
                writeln!(f, "{class:>8}{}", of_parts.iter().map(cell).collect::<String>())?;
            }
            write_other_classes(f, classes.len())?;
        }
        f.write_str(match (self.has_leak, self.shared.is_empty()) {
            (true, _) => "\nLEAK: parts share ground.",
            (false, false) => "\nParts share ground, on different dates only.",
            (false, true) => "\nNo leak: parts share no ground.",
        })
    }
}
