//! A map of the score of each cell.

use std::collections::BTreeMap;

use super::evaluation::{CellMap, Evaluation};
use super::interval::decimals;
use crate::error::Result;
use crate::geometry::{Ring, X, Y};
use crate::picture::Map;
use crate::picture::palette::RAMP;

impl Evaluation {
    /// A PNG map of each cell's accuracy, RMSE or F1 of objects; darker is worse. The cells of a
    /// volume that lie above each other are scored together.
    pub fn to_png(&self) -> Result<Vec<u8>> {
        let has_classes = self.rmse.is_none();
        let mut columns = BTreeMap::<[i64; 2], (&Vec<Vec<Ring>>, [f64; 2])>::new();
        for (cell, outline, terms) in &self.cell_map.cells {
            let (_, sums) = columns.entry([cell[Y], cell[X]]).or_insert((outline, [0.0; 2]));
            *sums = [sums[0] + terms[0], sums[1] + terms[1]];
        }
        let score =
            |[sum, count]: [f64; 2]| if has_classes { sum / count } else { (sum / count).sqrt() };
        let scores = || columns.values().map(|(_, sums)| score(*sums));
        let least = scores().fold(f64::INFINITY, f64::min);
        let most = scores().fold(0.0, f64::max);
        let steps = if most > least { RAMP.len() } else { 1 };
        let width = (most - least) / steps as f64;
        let step = |sums| (((score(sums) - least) / width) as usize).min(steps - 1);
        let digits = decimals(most).max(decimals(width).saturating_sub(1));
        let span = |step: usize| {
            let [from, to] = [step, step + 1].map(|step| least + width * step as f64);
            if steps > 1 {
                format!("{from:.digits$} to {to:.digits$}")
            } else {
                format!("{from:.digits$}")
            }
        };
        let mut colours = RAMP[..steps].to_vec();
        if has_classes {
            colours.reverse();
        }
        let overall = self
            .overall()
            .take(4)
            .map(|(name, score)| format!("{name} {score:.*}", decimals(score.value)));
        let CellMap { title, noun, plane, .. } = &self.cell_map;
        let measure = match has_classes {
            true if self.objects.is_some() => "F1",
            true => "Accuracy",
            false => "RMSE",
        };
        let mut map = Map::new(format!("{measure} of each {noun} of {title}"), plane.crs.as_ref());
        map.subtitle = overall.collect::<Vec<_>>().join(", ");
        map.legend = (0..steps).map(span).collect();
        map.colours = colours;
        for &(polygons, sums) in columns.values() {
            map.areas.extend(polygons.iter().map(|rings| (step(sums), rings.clone())));
        }
        map.to_png()
    }
}
