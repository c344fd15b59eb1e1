//! From the layers' settings of time to the groups that choose dates, and the series of `steps`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use crate::dataset::config::DateCount;
use crate::dataset::index::{Asset, Choice, Dataset, Membership, OpenLayer, StackGroup, Timeline};
use crate::error::{Result, bail};
use crate::geometry::Window;
use crate::parse::interval::Periods;
use crate::parse::period::Period;

/// A series is regular if this share of its dates follow each other within its median distance.
const REGULAR: f64 = 0.75;
/// Months differ in length by less than this factor.
const ALIKE: f64 = 1.25;
const MAX_PERIODS: i64 = 100_000;

/// The layers that choose among their dates, in groups that share them.
pub(super) fn groups(layers: &mut [OpenLayer], primary: usize) -> Result<Vec<StackGroup>> {
    check_primary(&layers[primary])?;
    let shares = |layer: &OpenLayer| layer.is_series() && !layer.options.own_dates;
    // Where the first layer has a date for each step, `within` pairs a date with each.
    let follows = |layer: &OpenLayer| {
        let is_alone = layer.is_series() || layer.composite().is_some();
        shares(&layers[primary]) && layer.options.within.is_some() && !is_alone
    };
    let all = (0..layers.len()).filter(|&layer| layers[layer].is_stack());
    let (mut shared, own): (Vec<_>, Vec<_>) =
        all.partition(|&it| shares(&layers[it]) || follows(&layers[it]));
    shared.sort_by_cached_key(|&layer| {
        let layer = &layers[layer];
        let lengths = layer.assets().iter().filter_map(|asset| asset.time);
        // Months and years differ a little in length.
        let length = lengths.map(|time| (time.end - time.start).max(1).ilog(3)).max();
        (layer.may_be_absent(), layer.options.within.is_some(), length)
    });
    let mut groups = Vec::from_iter(own.into_iter().map(|layer| vec![layer]).chain([shared]));
    groups.retain(|group| !group.is_empty());
    groups.sort();
    let group = |members: Vec<usize>| {
        let choice = choice(&Vec::from_iter(members.iter().map(|&it| &layers[it])))?;
        Ok(StackGroup { layers: members, choice })
    };
    let groups: Vec<_> = groups.into_iter().map(group).collect::<Result<_>>()?;
    for group in
        groups.iter().filter(|it| !matches!(it.choice, Choice::Nearest | Choice::Composite))
    {
        group.layers.iter().for_each(|&layer| layers[layer].has_date_axis = true);
    }
    Ok(groups)
}

fn check_primary(layer: &OpenLayer) -> Result<()> {
    let options = &layer.options;
    let set = [
        ("optional", options.optional),
        ("within", options.within.is_some()),
        ("time_offset", options.time_offset.is_some()),
        ("resolution", options.resolution.is_some()),
        ("composite` beside `steps", options.composite.is_some() && !options.steps.is_empty()),
    ];
    match set.iter().find(|it| it.1) {
        Some((key, _)) => bail!(
            Config,
            "layer `{}` is the first image layer, which gives each sample its ground, grid and \
             date, so it cannot have `{key}`; put another image layer first",
            layer.name
        ),
        None => Ok(()),
    }
}

fn choice(layers: &[&OpenLayer]) -> Result<Choice> {
    let counts = || layers.iter().filter_map(|layer| layer.options.dates);
    let most = counts().filter_map(DateCount::number).max();
    let wants_all = counts().any(|count| count.number().is_none());
    let mut periodic = layers.iter().filter_map(|it| Some((it, it.options.period?)));
    let Some((first, length)) = periodic.next() else {
        return Ok(match most {
            _ if wants_all => Choice::All(most.unwrap_or(1)),
            Some(count) => Choice::Dates(count),
            None if layers[0].composite().is_some() => Choice::Composite,
            None => Choice::Nearest,
        });
    };
    if let Some((other, own)) = periodic.find(|it| it.1 != length) {
        bail!(
            Config,
            "layer `{}` has the period {length} and `{}` has {own}, so their steps cannot line \
             up; give both one period, or set `own_dates` on one",
            first.name,
            other.name
        );
    }
    let back = layers[0].options.time_offset.map(|offset| offset.times(-1));
    let times = || layers[0].assets().iter().filter_map(|asset| Some(asset.time?.moved(back)));
    let start = times().map(|time| time.start).min().unwrap_or(0);
    let periods = Periods::from(start, length);
    let last = times().map(|time| time.end - 1).max().unwrap_or(0);
    let span = periods.number(start)..periods.number(last) + 1;
    if span.end - span.start > MAX_PERIODS {
        bail!(
            Config,
            "the dates of layer `{}` span over {MAX_PERIODS} periods of {length}; use a longer \
             `period`",
            first.name
        );
    }
    if counts().any(|count| Some(count) != counts().next()) {
        bail!(
            Config,
            "the layers that share the periods of `{}` differ in `dates`, so their steps cannot \
             line up; give all the same, or set `own_dates` on one",
            first.name
        );
    }
    Ok(Choice::Periods(periods, span, most))
}

/// Fails if a layer goes by the sample's date, and samples have none.
pub(super) fn check_sample_dates(dataset: &Dataset) -> Result<()> {
    if dataset.scenes().iter().any(|scene| scene.time.is_some()) && !dataset.primary().is_stack() {
        return Ok(());
    }
    let has_dates = dataset.scenes().iter().any(|scene| scene.time.is_some());
    for layer in dataset.layers() {
        let options = &layer.options;
        let is_single = !layer.has_date_axis && layer.composite().is_none();
        let (key, remedy) = match () {
            () if !options.steps.is_empty() => ("steps", "remove it"),
            () if has_dates => continue,
            () if is_single && options.within.is_some() => ("within", "set `dates` or `composite`"),
            () if !layer.has_date_axis && options.time_offset.is_some() => {
                ("time_offset", "remove it")
            }
            () if !layer.is_stack() && options.optional && layer.periods().len() > 1 => {
                ("optional", "set `within`, `dates` or `composite`")
            }
            () => continue,
        };
        bail!(
            Config,
            "layer `{}` has `{key}`, which needs one date for each sample, but the first image \
             layer `{}` gives none; put a layer of single dates first, or {remedy}",
            layer.name,
            dataset.primary().name
        );
    }
    Ok(())
}

/// For each asset of the first image layer, the dates at its middle. None if no layer has `steps`.
pub(super) fn timelines(layers: &[OpenLayer], primary: usize) -> Result<Vec<Arc<Timeline>>> {
    let layer = &layers[primary];
    let has_steps = layers.iter().any(|layer| !layer.options.steps.is_empty());
    let (mut by_place, mut distinct) = (HashMap::new(), HashSet::<Arc<Timeline>>::new());
    let mut timelines = Vec::new();
    let runs = layer.assets().chunk_by(|a, b| a.has_pixels_of(b) && a.row == b.row);
    for same in runs.filter(|_| has_steps) {
        let key = (same[0].row, same[0].grid().key(), same[0].main().shape);
        if !by_place.contains_key(&key) {
            let own = Arc::new(timeline(layer, &same[0])?);
            let known = distinct.get(&own).cloned().unwrap_or(own);
            distinct.insert(known.clone());
            by_place.insert((key.0, same[0].grid().key(), key.2), known);
        }
        timelines.extend(std::iter::repeat_n(by_place[&key].clone(), same.len()));
    }
    Ok(timelines)
}

fn timeline(layer: &OpenLayer, own: &Asset) -> Result<Timeline> {
    let middle = Window::new(own.main().shape.map(|side| side / 2), [1; 3]);
    let mut instants = BTreeMap::<Period, i64>::new();
    for number in
        layer.footprints.near(own.grid(), &middle, Membership { row: own.row, time: None })?
    {
        let asset = &layer.assets()[number as usize];
        let Some(time) = asset.time.filter(|_| asset.row == own.row) else { continue };
        if asset.has_pixels_of(own) || !asset.footprint(own.grid(), &middle)?.is_empty() {
            // In its own calendar, a series without 29 February has no gap there.
            let stated = asset.main().opened().values.raster.header.times.as_ref();
            let instant = stated.map(|times| times.instants[asset.main().step as usize]);
            instants.insert(time, instant.unwrap_or(time.start));
        }
    }
    let (times, instants): (Vec<_>, Vec<_>) = instants.into_iter().unzip();
    let distances = Vec::from_iter(instants.windows(2).map(|pair| (pair[1] - pair[0]) as f64));
    let mut sorted = distances.clone();
    sorted.sort_by(f64::total_cmp);
    let usual = sorted.get(sorted.len().saturating_sub(1) / 2).map_or(0.0, |median| median * ALIKE);
    let mut gaps = Vec::from_iter((1..times.len()).filter(|&at| distances[at - 1] > usual));
    if gaps.len() as f64 > (1.0 - REGULAR) * distances.len() as f64 {
        gaps.clear();
    }
    Ok(Timeline { times, gaps })
}
