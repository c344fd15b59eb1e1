//! Assigns units to parts, so that each part's share of every measure is close to its fraction.

use std::collections::BTreeMap;

use crate::dataset::{Dataset, Kind};
use crate::error::{Result, bail};
use crate::geometry::Window;
use crate::runtime::{Purpose, Random};
use crate::split::SplitBy;
use crate::split::record::Record;
use crate::survey::{Measure, Tally, feature_centres};

/// The attempts that are made with one set of units.
pub(crate) const ROUND: u64 = 8;
/// Moves and swaps that are tried for each unit, and at most.
const TRIALS_PER_UNIT: usize = 200;
const MAX_TRIALS: usize = 2_000_000;

/// Something that goes to one part as a whole.
#[derive(Clone, Default)]
pub(crate) struct Unit {
    pub area: f64,
    /// Invalid and valid pixels, if shares are of valid area.
    validity: [f64; 2],
    classes: BTreeMap<i64, f64>,
    /// Its part, if that is settled already.
    pub part: Option<usize>,
}

impl Unit {
    pub(crate) fn of_area(area: f64) -> Self {
        Self { area, ..Self::default() }
    }
}

/// Adds valid area and classes to the units, as the rules ask. `unit_at` finds a window's unit.
pub(crate) fn survey(
    dataset: &Dataset,
    record: &Record,
    units: &mut [Unit],
    unit_at: impl Fn(usize, &Window) -> Result<Option<usize>>,
) -> Result<()> {
    let mut visit = |measure: &Measure, add: fn(&mut Unit, i64, f64)| -> Result<()> {
        let tally = Tally::of(dataset, measure)?;
        for count in &tally.counts {
            let placement = count.placement as usize;
            let window = tally.window(&dataset.placements()[placement], count);
            if let Some(unit) = unit_at(placement, &window)? {
                add(&mut units[unit], count.key, count.amount);
            }
        }
        Ok(())
    };
    if record.rules.valid_area {
        visit(&Measure::valid(dataset, &[])?, |unit, key, pixels| {
            unit.validity[usize::from(key != 0)] += pixels
        })?;
    }
    if let Some(name) = &record.rules.balance {
        let number = dataset.layer_number(name)?;
        let add =
            |unit: &mut Unit, class, amount| *unit.classes.entry(class).or_default() += amount;
        match &dataset.layers()[number] {
            layer if layer.kind == Kind::Mask => visit(&Measure::Classes(number), add)?,
            layer if layer.labels().is_some() => {
                for centre in feature_centres(dataset, number)? {
                    let pixel = Window::new(centre.pixel, [1; 3]);
                    if let Some(unit) = unit_at(centre.placement as usize, &pixel)? {
                        add(&mut units[unit], centre.value as i64, 1.0);
                    }
                }
            }
            _ => bail!(
                Config,
                "layer `{name}` has no classes to balance; name a mask or a vector layer"
            ),
        }
    }
    for unit in units.iter_mut().filter(|unit| unit.validity != [0.0; 2]) {
        unit.area *= unit.validity[1] / (unit.validity[0] + unit.validity[1]);
    }
    Ok(())
}

/// Each part's share of each measure, less its fraction. The first measure is area.
struct Balance {
    excess: Vec<Vec<f64>>,
    /// For each unit, its share of each measure that it has any of.
    shares: Vec<Vec<(usize, f64)>>,
    /// How much a part's error matters: a point counts for more in a small part.
    weights: Vec<f64>,
}

impl Balance {
    fn new(units: &[Unit], fractions: &[f64]) -> Self {
        let mut totals = BTreeMap::<i64, f64>::new();
        for (class, amount) in units.iter().flat_map(|unit| &unit.classes) {
            *totals.entry(*class).or_default() += amount;
        }
        let measures = BTreeMap::<i64, usize>::from_iter(totals.keys().copied().zip(1..));
        // All classes together matter as much as area does.
        let area = units.iter().map(|unit| unit.area).sum::<f64>().max(f64::MIN_POSITIVE);
        let damping = (totals.len().max(1) as f64).sqrt();
        let shares = |unit: &Unit| {
            let classes = unit.classes.iter();
            let classes = classes.map(|(it, amount)| (measures[it], amount / totals[it] / damping));
            [(0, unit.area / area)].into_iter().chain(classes).collect()
        };
        let start = |fraction: &f64| {
            (0..=totals.len())
                .map(|measure| -fraction / if measure == 0 { 1.0 } else { damping })
                .collect()
        };
        Self {
            excess: fractions.iter().map(start).collect(),
            shares: units.iter().map(shares).collect(),
            weights: fractions.iter().map(|fraction| fraction.recip()).collect(),
        }
    }

    /// Adds a unit to a part, or takes it out, and returns by how much the squared error grew.
    fn shift(&mut self, unit: usize, part: usize, sign: f64) -> f64 {
        let grow = |&(measure, share): &(usize, f64)| {
            let before = self.excess[part][measure];
            self.excess[part][measure] += sign * share;
            sign * share * (2.0 * before + sign * share)
        };
        self.shares[unit].iter().map(grow).sum::<f64>() * self.weights[part]
    }

    fn relocate(&mut self, moves: &[(usize, usize, usize)]) -> f64 {
        moves
            .iter()
            .map(|&(unit, from, to)| self.shift(unit, from, -1.0) + self.shift(unit, to, 1.0))
            .sum()
    }
}

/// The part of each unit. `noun` says what the units are.
pub(crate) fn assign(
    units: &[Unit],
    record: &Record,
    attempt: u64,
    noun: &str,
) -> Result<Vec<usize>> {
    let even = 1.0 / record.parts.len() as f64;
    let fractions = Vec::from_iter(record.parts.values().map(|share| share.unwrap_or(even)));
    let mut random = Random::new(Purpose::Split, record.rules.seed, attempt, 0);
    let mut balance = Balance::new(units, &fractions);
    let mut parts: Vec<Option<usize>> = units.iter().map(|unit| unit.part).collect();
    let mut free: Vec<usize> = (0..units.len()).filter(|&unit| parts[unit].is_none()).collect();
    random.shuffle(&mut free);

    // Each part is given a unit of good size to keep, so that none is made of slivers alone.
    let empty: Vec<usize> =
        (0..fractions.len()).filter(|part| !parts.contains(&Some(*part))).collect();
    let mut areas: Vec<f64> =
        free.iter().map(|&unit| units[unit].area).filter(|area| *area > 0.0).collect();
    areas.sort_by(|a, b| b.total_cmp(a));
    if areas.len() < empty.len() {
        let remedy = match record.by {
            SplitBy::Cells => "make more of them, with a smaller cell, window or buffer",
            _ => "split by cells",
        };
        bail!(
            Data,
            "there are only {} {noun} with data for {} parts; {remedy}, or ask for fewer parts",
            areas.len(),
            empty.len()
        );
    }
    let total: f64 = units.iter().map(|unit| unit.area).sum();
    // After attempts that left a part too narrow, only ever larger units are good enough.
    let rank = (areas.len() >> (1 + attempt % ROUND)).max(empty.len().saturating_sub(1));
    for (place, &part) in empty.iter().enumerate() {
        let good = areas[rank] * if attempt % ROUND < ROUND / 2 { 0.9 } else { 1.0 - 1e-9 };
        let is_good = |unit: &usize| units[*unit].area >= good;
        let is_modest =
            |unit: &usize| is_good(unit) && units[*unit].area <= 1.25 * fractions[part] * total;
        let smallest = || {
            (0..free.len())
                .filter(|&at| is_good(&free[at]))
                .min_by(|&a, &b| units[free[a]].area.total_cmp(&units[free[b]].area))
        };
        let chosen = free.iter().position(is_modest).or_else(smallest);
        parts[free.remove(chosen.unwrap_or(place.min(free.len() - 1)))] = Some(part);
    }
    for (unit, part) in parts.iter().enumerate() {
        part.iter().for_each(|&part| _ = balance.shift(unit, part, 1.0));
    }

    for &unit in &free {
        let filled = |part: &usize| balance.excess[*part][0] / fractions[*part];
        let part = (0..fractions.len()).min_by(|a, b| filled(a).total_cmp(&filled(b))).unwrap_or(0);
        balance.shift(unit, part, 1.0);
        parts[unit] = Some(part);
    }
    let mut parts: Vec<usize> = parts.into_iter().flatten().collect();
    for _ in 0..(free.len() * TRIALS_PER_UNIT).min(MAX_TRIALS) {
        let [unit, other] = [(); 2].map(|()| free[random.below(free.len() as u64) as usize]);
        let from = parts[unit];
        let anywhere = random.below(2 * fractions.len() as u64) as usize;
        let swap = [(unit, from, parts[other]), (other, parts[other], from)];
        let moves = if anywhere < fractions.len() { &[(unit, from, anywhere)][..] } else { &swap };
        // Gains too small to matter would only let rounding decide.
        if balance.relocate(moves) < -1e-9 {
            moves.iter().for_each(|&(unit, _, to)| parts[unit] = to);
        } else {
            moves.iter().for_each(|&(unit, from, to)| _ = balance.relocate(&[(unit, to, from)]));
        }
    }
    Ok(parts)
}
