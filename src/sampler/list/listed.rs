//! Reads a list of places: their shapes, ids, dates and columns.

use std::path::Path;
use std::sync::Arc;

use crate::dataset::Dataset;
use crate::error::{Result, bail};
use crate::geometry::{Bounds, Crs};
use crate::parse::calendar::DAY;
use crate::parse::period::Period;
use crate::parse::text;
use crate::sampler::places::Places;
use crate::storage::Address;
use crate::vector::{Cell, FeatureQuery, Features};

/// Where a list is, and which of its columns mean what.
pub(super) struct Request<'a> {
    pub path: Option<&'a str>,
    pub bounds: &'a [[f64; 4]],
    pub crs: Option<&'a str>,
    pub table: Option<&'a str>,
    pub condition: Option<&'a str>,
    pub encoding: Option<&'a str>,
    /// Those of the id, the date and the end.
    pub fields: [Option<&'a String>; 3],
    pub columns: &'a [String],
    pub date: Option<&'a str>,
    pub date_format: Option<&'a str>,
}

pub(super) struct Listed {
    /// What messages call it.
    pub name: String,
    pub features: Features,
    /// For each row, its feature if it has a geometry.
    pub rows: Vec<Option<u32>>,
    /// For each row. Empty if the list has no dates.
    pub dates: Vec<Option<Period>>,
    pub places: Places,
}

impl Request<'_> {
    pub(super) fn read(&self, dataset: &Dataset) -> Result<Listed> {
        let fields = self.fields.iter().flatten().copied().chain(self.columns).cloned();
        let fields = Vec::from_iter(fields);
        let (name, features) = self.features(dataset, &fields)?;
        let own = features.cells();
        let count = features.len() + own.empty_rows.len();
        if count == 0 {
            bail!(Data, "{name}: has no places; add some, or widen `where`");
        }
        let mut numbers = 0..;
        let has_geometry = |row| own.empty_rows.binary_search(&row).is_err();
        let rows =
            (0..count).map(|row| has_geometry(row).then(|| numbers.next()).flatten()).collect();

        let first_column = fields.len() - self.columns.len();
        let cell = |row: usize, field: usize| {
            let place = self.fields[..field].iter().flatten().count();
            self.fields[field].map(|_| &own.all[row * fields.len() + place])
        };
        let id = |row| cell(row, 0).cloned().unwrap_or(Cell::Whole(row as i64));
        let cells = (0..count).flat_map(|row| {
            let columns = &own.all[row * fields.len()..][first_column..fields.len()];
            [id(row)].into_iter().chain(columns.iter().cloned())
        });
        let places =
            Places { columns: self.columns.to_vec(), cells: cells.collect(), ..Places::default() };

        let dates = |field: usize| {
            let date = |row| match cell(row, field) {
                None | Some(Cell::Missing) => Ok(None),
                Some(cell) => (self.period(&cell.to_string()).map(Some))
                    .map_err(|error| error.at(format_args!("{name}: place {}", id(row)))),
            };
            (0..count).map(date).collect::<Result<Vec<_>>>().map(as_days)
        };
        let dates = match (self.date, self.fields[1]) {
            (Some(text), _) => vec![Some(self.span(text)?); count],
            (_, Some(_)) => {
                let spans = dates(1)?.into_iter().zip(dates(2)?).enumerate();
                let span =
                    |(row, (first, last)): (usize, (Option<Period>, Option<Period>))| match first
                        .zip(last)
                    {
                        Some((first, last)) if last.end <= first.start => {
                            bail!(
                                Data,
                                "{name}: place {} ends before it starts; correct its dates",
                                id(row)
                            )
                        }
                        both => Ok(both
                            .map(|(first, last)| Period::between(first.start, last.end))
                            .or(first)),
                    };
                spans.map(span).collect::<Result<_>>()?
            }
            _ => Vec::new(),
        };
        Ok(Listed { name, features, rows, dates, places })
    }

    fn features(&self, dataset: &Dataset, fields: &[String]) -> Result<(String, Features)> {
        let crs: Option<Crs> = self.crs.map(str::parse).transpose()?;
        let grids = || dataset.distinct_scenes().map(|scene| &scene.grid.crs);
        let own = grids().next().cloned().flatten();
        let Some(path) = self.path else {
            if crs.is_none() && grids().any(|other| *other != own) {
                bail!(Config, "the data is in several CRSs; say which the bounds are in");
            }
            if let Some(field) = fields.first() {
                bail!(Config, "bounds have no column `{field}`; give a file of places");
            }
            let bounds = self.bounds.iter().map(|&[left, bottom, right, top]| Bounds {
                min: [left, bottom],
                max: [right, top],
            });
            return Ok(("the bounds".into(), Features::of_bounds(bounds, crs.or(own))?));
        };
        let remote = Arc::new(dataset.config().remote.starting_from(&dataset.config().base));
        let address = Address::parse(path, Path::new(""), &remote)?;
        let query = FeatureQuery {
            layer: self.table,
            filter: self.condition,
            crs: crs.as_ref(),
            encoding: self.encoding.map(text::encoding).transpose()?,
            columns: Some(fields),
            id: self.fields[0],
            ..FeatureQuery::default()
        };
        let features = Features::read(&address, &query)?;
        let features = match (&own, &features.grid().crs) {
            (Some(_), None) if features.len() > 0 => {
                bail!(Data, "{address}: has no CRS; give it with `assume_crs`")
            }
            (None, Some(_)) if features.states_crs() => {
                bail!(
                    Data,
                    "{address}: has a CRS, but the images have none; set their `assume_crs`"
                )
            }
            (None, _) => features.placed_on(crate::geometry::Grid::of_crs(None)),
            _ => features,
        };
        Ok((address.to_string(), features))
    }

    fn period(&self, text: &str) -> Result<Period> {
        self.date_format
            .map_or_else(|| Period::parse(text), |format| Period::parse_as(text, format))
    }

    /// A date, or two with `..` between them.
    fn span(&self, text: &str) -> Result<Period> {
        let Some((first, last)) = text.split_once("..") else { return self.period(text) };
        let end = |text: &str| {
            if text.trim().is_empty() { Ok(Period::ALWAYS) } else { self.period(text.trim()) }
        };
        match Period::between(end(first)?.start, end(last)?.end) {
            span if span.start < span.end => Ok(span),
            _ => bail!(Config, "the time {text} ends before it starts; swap its ends"),
        }
    }
}

/// Tables often store a day as its first second.
fn as_days(mut dates: Vec<Option<Period>>) -> Vec<Option<Period>> {
    if dates.iter().flatten().all(|date| date.start % DAY == 0) {
        dates.iter_mut().flatten().for_each(|date| *date = date.days_until(*date));
    }
    dates
}
