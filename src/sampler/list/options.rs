//! The settings of a list of places, and its order.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::listed::{Listed, Request};
use super::locate::{Found, Locator, Miss};
use crate::dataset::Dataset;
use crate::error::{Result, bail, listing};
use crate::geometry::{Index, Size};
use crate::parse::interval::Interval;
use crate::parse::setting::{self, options};
use crate::parse::text::counted;
use crate::runtime::{Digest, Purpose, Random, parallel_map, permute};
use crate::sampler::sequence::Reads;
use crate::sampler::{Draw, Position, SampleSpace, Sampler, WindowSource};

/// The places that a thread looks for at a time.
const RUN: usize = 256;
/// The ids that a message lists.
const LISTED: usize = 20;

options! {
    /// The settings of a [`Sampler`] that gives a window at each of your own places, once.
    ///
    /// In a part of a split, it gives those whose windows lie in that part.
    ///
    /// ```
    /// # let data = quadrat::Config::load("data/quadrat.toml")?.open()?;
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let plots = folder.path().join("plots.csv");
    /// # let first = quadrat::LoaderOptions::new().build(&quadrat::GridSampler::new(64).build(&data)?)?.get(0, 0)?;
    /// # let ([a, _, x, _, e, y], crs) = (first.meta[0].transform, first.meta[0].crs.clone().unwrap());
    /// # std::fs::write(&plots, format!("plot,x,y\nA,{},{}", x + 50.0 * a, y + 50.0 * e)).unwrap();
    /// let list = quadrat::ListSampler::new(&plots).assume_crs(crs).id_field("plot").size(32);
    /// assert_eq!(list.build(&data)?.len(), 1);
    /// # Ok::<(), quadrat::Error>(())
    /// ```
    #[derive(Clone, Serialize, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    #[cfg_attr(feature = "cli", derive(clap::Args), group(skip))]
    pub struct ListSampler {
        /// A vector file or a CSV file of points, polygons or bounds
        #[serde(serialize_with = "crate::storage::hide_queries")]
        #[arg(long, value_name = "FILE")]
        places: Option<String>,
        #[arg(skip)]
        bounds: Vec<[f64; 4]>,
        /// The window around the middle of each place. Without it, a window spans its place.
        #[arg(skip)]
        size: Option<Size> => into(Size),
        /// The column that holds each place's id. The default id is its row, from 0.
        #[arg(long, value_name = "NAME")]
        id_field: Option<String> => into(String),
        /// The columns to hand on with each sample.
        #[serde(deserialize_with = "setting::texts")]
        #[arg(long, value_name = "NAME", value_delimiter = ',')]
        columns: Vec<String> => texts(),
        /// The column that holds each place's date.
        #[arg(long, value_name = "NAME")]
        date_field: Option<String> => into(String),
        /// The column that holds the last of its dates, if it has several.
        #[arg(long, value_name = "NAME")]
        end_field: Option<String> => into(String),
        /// The date of all places, or their first and last with `..` between.
        #[serde(deserialize_with = "setting::some_text")]
        #[arg(long, value_name = "DATE")]
        time: Option<String> => into(String),
        /// The `strftime` format of the dates, where it is not year, month, day.
        #[arg(long, value_name = "FORMAT")]
        date_format: Option<String> => into(String),
        /// How far an image's date may lie from a place's, such as 7d.
        #[arg(long, value_name = "TIME")]
        within: Option<Interval> => set(Interval),
        /// The CRS of places that do not state one.
        #[serde(deserialize_with = "setting::some_text")]
        #[arg(long, value_name = "CRS")]
        assume_crs: Option<String> => into(String),
        /// The table of a vector file that has several.
        #[arg(long, value_name = "NAME")]
        table: Option<String> => into(String),
        /// Keeps only places that meet this SQL condition.
        #[serde(rename = "where")]
        #[arg(long = "where", value_name = "SQL")]
        condition: Option<String> => into(String),
        /// The encoding of text in a file that does not say, such as `cp1251`.
        #[arg(long)]
        encoding: Option<String> => into(String),
        /// Leaves out the places that cannot be read, with a warning.
        #[arg(long)]
        skip: bool => set(bool),
        /// Pads a window with invalid pixels where it runs past the data or the part.
        #[arg(skip)]
        pad: bool => set(bool),
        /// Gives the places in a new order each epoch, for training.
        #[arg(skip)]
        shuffle: bool => set(bool),
        /// Decides the shuffle, the dates and the flips.
        #[arg(skip)]
        seed: u64 => set(u64),
    }
}

struct List {
    space: SampleSpace,
    /// Each place's row, placement and first pixel.
    windows: Vec<(u32, u32, Index)>,
    shuffle: bool,
    warnings: Vec<String>,
}

impl WindowSource for List {
    fn count(&self) -> u64 {
        self.windows.len() as u64
    }

    fn position(&self, draw: &mut Draw) -> Result<Position> {
        let keys = || Random::new(Purpose::Order, draw.seed, draw.epoch, 0);
        let number =
            if self.shuffle { permute(draw.index, self.count(), &mut keys()) } else { draw.index };
        let (row, placement, start) = self.windows[number as usize];
        Ok(Position { place: Some(row), ..self.space.position(placement as usize, start) })
    }

    fn is_fixed(&self) -> bool {
        !self.shuffle
    }

    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }
}

impl ListSampler {
    /// The places in a vector file or a CSV file.
    pub fn new(places: impl AsRef<Path>) -> Self {
        Self { places: Some(places.as_ref().to_string_lossy().into()), ..Self::default() }
    }

    /// Places that are each left, bottom, right and top, in the dataset's CRS or in
    /// [`assume_crs`](Self::assume_crs).
    pub fn of_bounds(bounds: impl Into<Vec<[f64; 4]>>) -> Self {
        Self { bounds: bounds.into(), ..Self::default() }
    }

    /// Finds each place's window in a dataset or a part. It fails, with their ids, if some places
    /// cannot be read in any part.
    pub fn build(&self, dataset: &Dataset) -> Result<Sampler> {
        self.check(dataset)?;
        let listed = self.request().read(dataset)?;
        let mut space = SampleSpace::undated(dataset, self.size.clone().unwrap_or(1.into()))?;
        if space.shape.follows_files() {
            bail!(
                Config,
                "a list's size cannot be `all`; leave it out for windows that span their places"
            );
        }
        (space.shape.pad, space.shape.needs_only_centre) = (self.pad, self.pad);
        let found = self.locate(&space, &listed)?;
        let warnings = self.report(dataset, &listed, &found)?;

        let Listed { mut places, dates, .. } = listed;
        let kept = || found.iter().flatten();
        let largest = kept().fold([1; 3], |most: Index, it| {
            std::array::from_fn(|axis| most[axis].max(it.size[axis]))
        });
        if self.size.is_none() {
            space.shape = space.shape.resized(largest);
        }
        if kept().any(|it| it.size != largest) {
            places.sizes = found.iter().map(|it| it.map_or(largest, |it| it.size)).collect();
        }
        if !dates.is_empty() {
            places.times = found.iter().map(|it| it.ok()?.time).collect();
        }
        // A `resolution` asks for the pixels of its grid.
        if space.shape.layers.iter().all(|it| *it == [1; 3])
            && dataset.config().resolution.is_empty()
        {
            places.points = found.iter().map(|it| it.map_or([0.5; 2], |it| it.point)).collect();
        }
        let mut digest = Digest::new();
        let mut times = Vec::with_capacity(found.len());
        for Found { placement, start, size, time, .. } in kept() {
            digest.add(format_args!(
                "{placement} {start:?} {size:?} {:?}",
                time.map(|it| [it.start, it.end])
            ));
            let mut windows = space.windows(*placement as usize)?;
            windows.keep_to(*time);
            times.push((*placement as usize, windows.time));
        }
        space.dates = dataset.date_axes_at(times.into_iter())?.into();
        space.places = Some(Arc::new(places));
        let window = |(row, own): (u32, &Result<Found, Miss>)| {
            own.ok().map(|it| (row, it.placement, it.start))
        };
        let windows = (0..).zip(&found).filter_map(window).collect();
        let list = List { space: space.clone(), windows, shuffle: self.shuffle, warnings };
        let settings = format!("list {} {} {}", self.shuffle, self.pad, digest.finish());
        Sampler::reading(&space, list, self.seed, &settings, Reads::default())
    }

    fn check(&self, dataset: &Dataset) -> Result<()> {
        let has_dates = self.time.is_some() || self.date_field.is_some();
        let sized = dataset.layers().iter().any(|layer| layer.options.size.is_some());
        let problem = match () {
            () if self.places.is_some() != self.bounds.is_empty() => {
                "a list needs either a file of places or some bounds"
            }
            () if dataset.is_volume() => {
                "places have no z, so they cannot lie in volumes; list crops in a manifest"
            }
            () if dataset.has_own_spaces() && dataset.distinct_scenes().count() > 1 => {
                "places need georeferenced files, or a single one; set the layer's `assume_crs`"
            }
            () if self.time.is_some() && self.date_field.is_some() => {
                "both `time` and `date_field` are given; keep one"
            }
            () if self.end_field.is_some() && self.date_field.is_none() => {
                "`end_field` needs `date_field`, the first date"
            }
            () if !has_dates && (self.within.is_some() || self.date_format.is_some()) => {
                "`within` and `date_format` need dates; set `date_field` or `time`"
            }
            () if self.within.is_some_and(|within| within.sign() < 0) => {
                "`within` cannot be negative"
            }
            () if has_dates && !dataset.has_dates() => {
                "the places have dates, but the layers have none; give those a `pattern` with a `date` group"
            }
            () if sized && self.size.is_none() => {
                "a layer has a `size` of its own, so the list needs one too"
            }
            () => return Ok(()),
        };
        bail!(Config, "{problem}")
    }

    fn request(&self) -> Request<'_> {
        Request {
            path: self.places.as_deref(),
            bounds: &self.bounds,
            crs: self.assume_crs.as_deref(),
            table: self.table.as_deref(),
            condition: self.condition.as_deref(),
            encoding: self.encoding.as_deref(),
            fields: [&self.id_field, &self.date_field, &self.end_field].map(Option::as_ref),
            columns: &self.columns,
            date: self.time.as_deref(),
            date_format: self.date_format.as_deref(),
        }
    }

    fn locate(&self, space: &SampleSpace, listed: &Listed) -> Result<Vec<Result<Found, Miss>>> {
        let Listed { features, rows, dates, .. } = listed;
        let (whole, shape) = (space.dataset.whole(), (&space.shape, self.size.is_none()));
        let locator = Locator::new(
            [&space.dataset, &whole],
            features,
            shape,
            (self.within, self.date_field.is_some()),
        );
        let find = |row: usize| match (rows[row], dates.get(row)) {
            (None, _) => Ok(Err(Miss::NoGeometry)),
            (_, Some(None)) => Ok(Err(Miss::NoDate)),
            (Some(feature), date) => locator.find(feature as usize, date.copied().flatten()),
        };
        let run = |run: usize| {
            (run * RUN..rows.len().min((run + 1) * RUN)).map(find).collect::<Result<Vec<_>>>()
        };
        Ok(parallel_map("finding places", rows.len().div_ceil(RUN), run)?.concat())
    }

    /// Fails unless the places that were missed may be left out, and says what to tell the user.
    fn report(
        &self,
        dataset: &Dataset,
        listed: &Listed,
        found: &[Result<Found, Miss>],
    ) -> Result<Vec<String>> {
        let mut missed = BTreeMap::<Miss, Vec<_>>::new();
        for (row, miss) in found.iter().enumerate().filter_map(|(row, it)| Some((row, it.err()?))) {
            missed.entry(miss).or_default().push(listed.places.id(row));
        }
        let (name, title) = (&listed.name, dataset.title());
        let (mut faults, mut warnings) = (Vec::new(), Vec::new());
        for (&miss, ids) in &missed {
            let some = format!("{} ({})", counted(ids.len(), "place"), listing(ids, LISTED));
            faults.push(match miss {
                Miss::NoGeometry => format!("{some} without a geometry"),
                Miss::NoDate => format!("{some} without a date"),
                Miss::Outside => format!("{some} outside the ground that all layers cover"),
                Miss::NoImageThen => {
                    format!("{some} without enough images at that date, which `within` widens")
                }
                Miss::DoesNotFit => format!(
                    "{some} whose window runs past the data, which `pad` allows, or lacks dates"
                ),
                Miss::SeveralDates => bail!(
                    Config,
                    "{name}: there are images of several dates at {some}; give the date, or stack \
                     them with the layer's `dates`"
                ),
                Miss::Elsewhere { is_near } => {
                    let why = "whose window would cross its border; set `pad` to keep such places";
                    warnings.extend(is_near.then(|| format!("{title} leaves out {some} {why}")));
                    continue;
                }
            });
        }
        let has_none = found.iter().all(Result::is_err);
        match faults.join("; ") {
            faults if faults.is_empty() => {}
            faults if self.skip && !(has_none && dataset.part().is_none()) => {
                warnings.push(format!("{name}: left out {faults}"))
            }
            faults if has_none => {
                bail!(Data, "{name}: cannot read {faults}; check the CRS and the dates")
            }
            faults => bail!(
                Data,
                "{name}: cannot read {faults}; correct the list, or set `skip` to leave them out"
            ),
        }
        if has_none {
            bail!(
                Data,
                "{name}: no place has its window in {title}; use a smaller size, `pad`, or another split"
            );
        }
        Ok(warnings)
    }
}

crate::storage::debug_redacted!(ListSampler);
