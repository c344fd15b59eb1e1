//! How many dates the samples of a dataset deliver and read.

use std::collections::HashSet;

use super::{Stack, View};
use crate::dataset::config::DateCount;
use crate::dataset::index::{Choice, Dataset};
use crate::error::Result;
use crate::parse::period::Period;
use crate::runtime::parallel_map;

/// The dates that a sample has of one layer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DateAxis {
    /// The length of the array's date axis, if it has one.
    pub len: Option<usize>,
    /// The most dates that are read for a sample, and for one of its steps.
    pub read: usize,
    pub in_step: usize,
}

impl Dataset {
    /// That of each layer, for samples anywhere in this part.
    pub(crate) fn date_axes(&self) -> Result<Vec<DateAxis>> {
        let included = self.placements().iter().enumerate().filter(|it| self.includes(it.1));
        self.date_axes_at(included.map(|(number, placement)| (number, self.scene(placement).time)))
    }

    /// The same for samples on these placements, at these times.
    pub(crate) fn date_axes_at(
        &self,
        places: impl Iterator<Item = (usize, Option<Period>)>,
    ) -> Result<Vec<DateAxis>> {
        let axis =
            |len: usize| DateAxis { len: (len > 0).then_some(len), read: len.max(1), in_step: 1 };
        let mut axes = Vec::from_iter(self.layers().iter().map(|it| axis(it.options.steps.len())));
        let varies = |choice: &Choice| !matches!(choice, Choice::Dates(_) | Choice::Nearest);
        let is_needed = self.stacks().iter().any(|group| varies(&group.choice));
        let mut seen = HashSet::new();
        let places = Vec::from_iter(places.take_while(|_| is_needed).filter(|&(number, time)| {
            let row = self.asset(&self.placements()[number]).row;
            seen.insert((self.repeats_of(number)[0], row, time))
        }));
        for group in self.stacks() {
            let count = if varies(&group.choice) { places.len() } else { 0 };
            let most = parallel_map("counting dates", count, |place| {
                let (number, time) = places[place];
                let view = View { time, ..self.view(&self.placements()[number]) };
                let views = view.steps(group.layers[0]).into_iter();
                let stacks = views.map(|view| Ok(Stack::of_placement(view, group)?.most_dates()));
                stacks.collect::<Result<Vec<_>>>()
            })?;
            let most = || most.iter().flatten();
            let steps = match group.choice {
                Choice::Dates(count) | Choice::Periods(.., Some(count)) => count,
                _ => most().map(|it| it.0).max().unwrap_or(0).max(1),
            };
            for (place, &number) in group.layers.iter().enumerate() {
                let layer = &self.layers()[number];
                if layer.has_date_axis && layer.options.steps.is_empty() {
                    axes[number] =
                        axis(layer.options.dates.and_then(DateCount::number).unwrap_or(steps));
                }
                if layer.composite().is_some() {
                    let own = &mut axes[number];
                    own.in_step = most().map(|it| it.1[place]).max().unwrap_or(0).max(1);
                    own.read = (own.read * own.in_step).min(layer.assets().len() * own.read);
                }
            }
        }
        Ok(axes)
    }
}
