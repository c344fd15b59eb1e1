//! Which items are wanted. Servers differ in what they can filter, so every test is made here too.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp, ToSpan};
use serde_json::{Map, Value, json};

use super::Stac;
use super::item::{numbers, times};
use crate::error::{Result, bail, error, suggestion};

/// Longer signs come first, so that `<=` is not taken for `<`.
const OPERATORS: [(&str, &[Ordering]); 7] = [
    ("<=", &[Less, Equal]),
    (">=", &[Greater, Equal]),
    ("!=", &[Less, Greater]),
    ("==", &[Equal]),
    ("<", &[Less]),
    (">", &[Greater]),
    ("=", &[Equal]),
];

pub(super) struct Filter<'a> {
    stac: &'a Stac,
    /// The first and last instant. `None` is an open end.
    span: [Option<Timestamp>; 2],
    comparisons: Vec<Comparison<'a>>,
    /// The properties of the first item, to suggest in place of a misspelt one.
    known: Option<Vec<String>>,
}

struct Comparison<'a> {
    property: &'a str,
    allowed: &'static [Ordering],
    value: &'a str,
    was_found: bool,
}

impl<'a> Filter<'a> {
    pub(super) fn new(stac: &'a Stac) -> Result<Self> {
        if let Some(bbox @ [west, south, east, north]) = stac.bbox
            && !([west, east].iter().all(|x| x.abs() <= 180.0)
                && (-90.0..=north).contains(&south)
                && north <= 90.0)
        {
            bail!(Config, "bbox is {bbox:?}; give west, south, east and north in degrees");
        }
        if stac.max_items == Some(0) {
            bail!(Config, "max_items is 0; give 1 or more");
        }
        let span = stac.datetime.as_deref().map_or(Ok([None; 2]), |text| {
            span(text).ok_or_else(|| {
                error!(
                    Config,
                    "`{text}` is not a span of time; write it like 2023-06-01/2023-08-31"
                )
            })
        })?;
        let comparisons = stac.conditions.iter().map(|text| Comparison::parse(text));
        Ok(Self { stac, span, comparisons: comparisons.collect::<Result<_>>()?, known: None })
    }

    /// The parameters of an API's search.
    pub(super) fn parameters(&self) -> Map<String, Value> {
        let ends = self.span.map(|end| end.map_or("..".into(), |end| end.to_string()));
        let parameters = [
            (
                "collections",
                (!self.stac.collections.is_empty()).then(|| json!(self.stac.collections)),
            ),
            ("bbox", self.stac.bbox.map(|bbox| json!(bbox))),
            ("datetime", (self.span != [None; 2]).then(|| json!(ends.join("/")))),
            // Servers default to pages of ten, and some refuse more than a hundred.
            ("limit", Some(json!(100))),
        ];
        parameters.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
    }

    pub(super) fn wants_collection(&self, id: &Value) -> bool {
        self.stac.collections.is_empty() || self.stac.collections.iter().any(|wanted| id == wanted)
    }

    pub(super) fn passes(&mut self, item: &Value) -> bool {
        let names = || item["properties"].as_object().into_iter().flat_map(Map::keys).cloned();
        self.known.get_or_insert_with(|| names().collect());
        let mut passes = true;
        for comparison in &mut self.comparisons {
            passes &= comparison.passes(item);
        }
        passes
            && self.wants_collection(&item["collection"])
            && self.meets(item)
            && self.is_in_time(item)
    }

    fn meets(&self, item: &Value) -> bool {
        let Some([west, south, east, north]) = self.stac.bbox else { return true };
        let bounds = numbers(&item["bbox"]).unwrap_or_default();
        let ([w, s, e, n] | [w, s, _, e, n, _]) = bounds[..] else { return false };
        // A box that crosses 180° has its west beyond its east.
        let unwrapped = |west: f64, east: f64| if east < west { east + 360.0 } else { east };
        let east = unwrapped(west, east);
        let e = unwrapped(w, e);
        let meets_turned = |turn: f64| w + turn <= east && west <= e + turn;
        s <= north && south <= n && [-360.0, 0.0, 360.0].into_iter().any(meets_turned)
    }

    fn is_in_time(&self, item: &Value) -> bool {
        let [start, end] = times(item);
        let [first, last] = self.span;
        let instant = |text: Option<&str>, side: usize| Some(period(text?)?[side]);
        // A year that ends at midnight on 1 January is no part of the next.
        let reaches = |first, last| first < last || (first == last && start == end);
        first.is_none_or(|first| instant(end, 1).is_some_and(|end| reaches(first, end)))
            && last.is_none_or(|last| instant(start, 0).is_some_and(|start| start <= last))
    }

    /// Why no item passed, if a property that none has is the reason.
    pub(super) fn misspelling(&self) -> Option<String> {
        let name = self.comparisons.iter().find(|comparison| !comparison.was_found)?.property;
        let advice = suggestion(name, self.known.as_ref()?.iter().map(String::as_str));
        Some(format!("no item has the property `{name}`; {advice}"))
    }
}

impl<'a> Comparison<'a> {
    fn parse(text: &'a str) -> Result<Self> {
        let parsed = text.find(['<', '>', '=', '!']).and_then(|at| {
            let property = text[..at].trim();
            let rest = &text[at..];
            let (sign, allowed) = OPERATORS.iter().find(|(sign, _)| rest.starts_with(sign))?;
            let value = rest[sign.len()..].trim();
            let unquoted = ['"', '\''].iter().find_map(|&q| value.strip_prefix(q)?.strip_suffix(q));
            let is_word = |text: &str| !text.is_empty() && !text.contains([' ', '<', '>', '=']);
            let value = unquoted.or(is_word(value).then_some(value))?;
            is_word(property).then_some(Self { property, allowed, value, was_found: false })
        });
        parsed.ok_or_else(|| {
            error!(
                Config,
                "`{text}` is not one comparison; write it like `eo:cloud_cover < 20` or `platform \
                 = 'sentinel-2a'`"
            )
        })
    }

    /// An item without the property fails.
    fn passes(&mut self, item: &Value) -> bool {
        let found = item["properties"].get(self.property).or_else(|| item.get(self.property));
        self.was_found |= found.is_some();
        let holds =
            |value: &Value| self.order(value).is_some_and(|order| self.allowed.contains(&order));
        match found {
            Some(Value::Array(values)) if self.allowed == [Less, Greater] => {
                values.iter().all(holds)
            }
            Some(Value::Array(values)) => values.iter().any(holds),
            found => found.is_some_and(holds),
        }
    }

    fn order(&self, value: &Value) -> Option<Ordering> {
        let number = |text: &str| text.parse::<f64>().ok();
        match value {
            Value::Number(value) => value.as_f64()?.partial_cmp(&number(self.value)?),
            Value::Bool(value) => Some(value.cmp(&self.value.to_lowercase().parse().ok()?)),
            Value::String(text) => {
                if let (Ok(instant), Some([first, last])) =
                    (text.parse::<Timestamp>(), period(self.value))
                {
                    return Some(instant.cmp(&instant.clamp(first, last)));
                }
                match number(text).zip(number(self.value)) {
                    Some((value, wanted)) => value.partial_cmp(&wanted),
                    None => Some(text.as_str().cmp(self.value)),
                }
            }
            _ => None,
        }
    }
}

fn span(text: &str) -> Option<[Option<Timestamp>; 2]> {
    let (first, last) = text.split_once('/').unwrap_or((text, text));
    let end = |text: &str, side: usize| match text.trim() {
        "" | ".." => Some(None),
        text => period(text).map(|period| Some(period[side])),
    };
    let span = [end(first, 0)?, end(last, 1)?];
    span[0].zip(span[1]).is_none_or(|(first, last)| first <= last).then_some(span)
}

/// The first and last instant of a year, month, day or instant. Without an offset it is in UTC.
fn period(text: &str) -> Option<[Timestamp; 2]> {
    let in_utc = |time: DateTime| Offset::UTC.to_timestamp(time).ok();
    let (day, length) = match text.len() {
        4 => (format!("{text}-01-01"), 1.year()),
        7 => (format!("{text}-01"), 1.month()),
        10 => (text.into(), 1.day()),
        _ => return text.parse().ok().or_else(|| in_utc(text.parse().ok()?)).map(|at| [at; 2]),
    };
    let first: Date = day.parse().ok()?;
    let next = in_utc(first.checked_add(length).ok()?.into())?;
    Some([in_utc(first.into())?, next.checked_sub(SignedDuration::from_micros(1)).ok()?])
}
