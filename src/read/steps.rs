//! Which files each layer of a sample shows, date by date.

use std::ops::Range;

use crate::dataset::{Asset, Choice, Dataset, DateAxis, SampleWindows, Stack, View};
use crate::error::Result;
use crate::geometry::Index;
use crate::parse::period::Period;
use crate::runtime::Random;

/// One place along a raster layer's date axis, or the whole of a layer that has none.
pub(crate) struct Step {
    pub layer: usize,
    /// Its date or its period.
    pub time: Option<Period>,
    /// The number of the top file of its first date.
    pub asset: Option<u32>,
    /// Its dates among all that the sample reads: one, several for a composite, or none.
    pub reads: Range<usize>,
}

/// Is told of each date that a sample reads, in turn: its layer and its files.
pub(crate) type Visit<'v> = dyn FnMut(View, usize, &[&Asset]) -> Result<()> + 'v;

/// Gets a stack and one of its steps, and says whether a sample may take that.
pub(crate) type IsFit<'f> = dyn FnMut(&Stack, usize) -> Result<bool> + 'f;

/// How the stacks of a sample choose.
pub(crate) struct Chooser<'a> {
    pub axes: &'a [DateAxis],
    /// Without it, dates are spread evenly, and a run of periods is the last.
    pub random: Option<&'a mut Random>,
    pub is_fit: &'a mut IsFit<'a>,
}

struct Steps<'a, 'v> {
    all: Vec<Step>,
    reads: usize,
    visit: &'a mut Visit<'v>,
}

impl Steps<'_, '_> {
    fn add<'d>(
        &mut self,
        view: View,
        layer: usize,
        time: Option<Period>,
        dates: impl IntoIterator<Item = &'d [&'d Asset]>,
    ) -> Result<()> {
        let mut step = Step { layer, time, asset: None, reads: self.reads..self.reads };
        for assets in dates {
            let Some(top) = assets.first() else { continue };
            step.asset.get_or_insert(view.dataset.layers()[layer].number_of(top) as u32);
            (self.visit)(view, layer, assets)?;
            self.reads += 1;
        }
        self.all.push(Step { reads: step.reads.start..self.reads, ..step });
        Ok(())
    }
}

impl Chooser<'_> {
    /// The steps of all raster layers, layer by layer.
    pub(crate) fn steps(
        &mut self,
        dataset: &Dataset,
        (windows, position): (&SampleWindows, Index),
        visit: &mut Visit,
    ) -> Result<Vec<Step>> {
        let all = Vec::with_capacity(self.axes.iter().map(|axis| axis.len.unwrap_or(1)).sum());
        let mut steps = Steps { all, reads: 0, visit };
        let layers = dataset.layers().iter().enumerate();
        for (number, _) in layers.filter(|(_, it)| !it.assets().is_empty() && !it.is_stack()) {
            let (view, window) = windows.layer(dataset, number, position);
            for view in view.steps(number) {
                let assets = view.assets(number, &window)?;
                steps.add(view, number, assets.first().and_then(|top| top.time), [&assets[..]])?;
            }
        }
        for group in dataset.stacks() {
            let len = |layer: usize| self.axes[layer].len.filter(|_| !is_stepped(dataset, layer));
            let most = group.layers.iter().filter_map(|&layer| len(layer)).max().unwrap_or(1);
            let lens = Vec::from_iter(group.layers.iter().map(|&layer| len(layer).unwrap_or(1)));
            for stack in dataset.stacks_at((windows, position), group, most) {
                let stack = stack?;
                let chosen = self.choose(&stack, most)?;
                for (place, (&layer, &len)) in group.layers.iter().zip(&lens).enumerate() {
                    for step in spread(len, &chosen) {
                        let (time, dates) = stack.dates_of(step, place);
                        steps.add(stack.view, layer, time, dates)?;
                    }
                    (chosen.len()..len).try_for_each(|_| steps.add(stack.view, layer, None, []))?;
                }
            }
        }
        steps.all.sort_by_key(|step| step.layer);
        Ok(steps.all)
    }

    /// Up to `most` of a stack's steps, ascending. The sampler saw that there are enough.
    fn choose(&mut self, stack: &Stack, most: usize) -> Result<Vec<usize>> {
        let mut all = Vec::from_iter(0..stack.len());
        let enough = match (&stack.group.choice, &mut self.random) {
            (Choice::Composite, _) => return Ok(all),
            (Choice::Periods(.., count), random) => {
                let runs = count.map(|count| stack.runs(count)).unwrap_or_default();
                let drawn = random.as_mut().filter(|_| !runs.is_empty());
                let drawn = drawn.map(|random| runs[random.below(runs.len() as u64) as usize]);
                let first = drawn.or(runs.last().copied()).unwrap_or(0);
                return Ok(all.into_iter().skip(first).take(most).collect());
            }
            (Choice::Nearest, _) => 1,
            (Choice::Dates(_), Some(random)) => {
                random.shuffle(&mut all);
                most
            }
            _ => all.len(),
        };
        let mut fit = Vec::with_capacity(enough);
        for step in all {
            if fit.len() < enough && (self.is_fit)(stack, step)? {
                fit.push(step);
            }
        }
        fit.sort_unstable();
        Ok(spread(most, &fit).collect())
    }
}

fn is_stepped(dataset: &Dataset, layer: usize) -> bool {
    !dataset.layers()[layer].options.steps.is_empty()
}

/// `count` of the steps, evenly spread, or all if they are fewer.
fn spread(count: usize, steps: &[usize]) -> impl Iterator<Item = usize> {
    let count = count.min(steps.len());
    (0..count).map(move |place| steps[(2 * place + 1) * steps.len() / (2 * count)])
}
