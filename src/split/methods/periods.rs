//! Splits by date.

use indexmap::IndexMap;

use crate::dataset::{Asset, Dataset, Limit};
use crate::error::{Result, bail};
use crate::parse::period::Period;
use crate::split::names;
use crate::split::record::{AssignedPeriod, Assignments, Record};

/// Gives each named part its period.
pub(crate) fn follow(
    dataset: &Dataset,
    mut record: Record,
    periods: &IndexMap<String, String>,
) -> Result<Record> {
    let parts = periods.keys().map(|name| Ok((names::checked(name)?, None)));
    record.parts = parts.collect::<Result<_>>()?;
    if record.parts.len() < periods.len() {
        bail!(Config, "a part is named twice in `periods`; name each once");
    }
    let texts = periods.values().cloned().enumerate();
    let mut spans = Vec::from_iter(texts.map(|(part, text)| AssignedPeriod { part, text }));
    if spans.iter().flat_map(|span| ends(&span.text)).any(is_no_year) {
        in_dates(dataset, &mut spans)?;
    }
    check(dataset, &record, &spans)?;
    Ok(Record { assignments: Assignments::Periods(spans), ..record })
}

fn ends(text: &str) -> [&str; 2] {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    [first.trim(), last.trim()]
}

/// Whether it is a number that can only be that of a step.
fn is_no_year(end: &str) -> bool {
    end.len() < 4 && end.parse::<u32>().is_ok()
}

/// Turns the numbers of steps into their dates, if the images are one series that has both.
pub(crate) fn in_dates(dataset: &Dataset, spans: &mut [AssignedPeriod]) -> Result<()> {
    let steps_of = |asset: &Asset| asset.main().opened().values.raster.header.steps.clone();
    let assets = dataset.primary().assets();
    let is_number = |end: &str| end.is_empty() || end.parse::<u32>().is_ok();
    let Some(count) = steps_of(&assets[0]).map(|steps| steps.count as usize) else { return Ok(()) };
    if assets[0].time.is_none_or(|time| time.is_step())
        || !spans.iter().flat_map(|span| ends(&span.text)).all(is_number)
    {
        return Ok(());
    }
    let mut dates = vec![None; count];
    for asset in assets {
        let date = dates.get_mut(asset.main().step as usize);
        if date.is_none_or(|date| *date.get_or_insert(asset.time) != asset.time) {
            bail!(Config, "the files have other dates at the same step; write periods as dates");
        }
    }
    if !dates.is_sorted() {
        bail!(Config, "the steps are not in order of time; write periods as dates");
    }
    for span in spans {
        let date = |end: &str| {
            let step = end.parse::<usize>().ok()?.min(count - 1);
            Some(dates[step]??.to_string())
        };
        span.text = ends(&span.text).map(|end| date(end).unwrap_or_default()).join("..");
    }
    Ok(())
}

fn parse(dataset: &Dataset, text: &str) -> Result<Period> {
    let has_steps = dataset.primary().assets()[0].time.is_some_and(|time| time.is_step());
    let [first, last] = ends(text);
    let parse_end = |text: &str| match (text, text.parse()) {
        ("", _) => Ok(Period::ALWAYS),
        (_, Ok(step)) if has_steps => Ok(Period::step(step)),
        (text, _) if has_steps => {
            bail!(Config, "`{text}` is no step of the time axis; write periods like 0..9")
        }
        (text, _) => Period::parse(text),
    };
    let (start, end) = (parse_end(first)?.start, parse_end(last)?.end);
    if start >= end {
        bail!(Config, "the period {text} ends before it starts; swap its ends");
    }
    Ok(Period::between(start, end))
}

pub(super) fn check(dataset: &Dataset, record: &Record, spans: &[AssignedPeriod]) -> Result<()> {
    // A file without a date would be in every period.
    if let Some(undated) = dataset.primary().assets().iter().find(|asset| asset.time.is_none()) {
        bail!(
            Data,
            "the images have no dates to split by, such as {}; take them from names with \
             `pattern`, or set date_tags",
            undated.address()
        );
    }
    let mut periods = Vec::new();
    for span in spans {
        let name = record.parts.get_index(span.part).map_or("", |(name, _)| name);
        let named = |error: crate::Error| error.at(format_args!("part `{name}`"));
        periods.push((parse(dataset, &span.text).map_err(named)?, &span.text));
    }
    periods.sort();
    match periods.windows(2).find(|pair| pair[0].0.overlaps(&pair[1].0)) {
        Some([(_, first), (_, second)]) => {
            bail!(Config, "the periods {first} and {second} overlap; give each date to one part")
        }
        _ => Ok(()),
    }
}

pub(super) fn limit(dataset: &Dataset, spans: &[AssignedPeriod], chosen: &[bool]) -> Result<Limit> {
    let own = spans.iter().filter(|span| chosen[span.part]);
    own.map(|span| parse(dataset, &span.text)).collect::<Result<_>>().map(Limit::Time)
}
