//! Splits by date.

use indexmap::IndexMap;

use crate::dataset::{Dataset, Limit};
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
    let spans = Vec::from_iter(texts.map(|(part, text)| AssignedPeriod { part, text }));
    check(dataset, &record, &spans)?;
    Ok(Record { assignments: Assignments::Periods(spans), ..record })
}

fn parse(dataset: &Dataset, text: &str) -> Result<Period> {
    let has_steps = dataset.primary().assets()[0].time.is_some_and(|time| time.is_step());
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    let parse_end = |text: &str| match (text.trim(), text.trim().parse()) {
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
