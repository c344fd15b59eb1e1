//! What a store says of its jobs: the plan of each date, and a marker for each finished job.
//!
//! They lie in the folder of its array, where no reader of Zarr looks, and go when the store does.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::Path;
use std::sync::Mutex;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, bail, error};
use crate::format::DataType;
use crate::geometry::Index;
use crate::output::Output;
use crate::parse::period::Period;
use crate::parse::stored;
use crate::runtime::{Digest, lock};
use crate::storage::Folder;
use crate::write::blocks::BlockLayout;
use crate::write::stitch::record;
use crate::write::zarr::{self, JOBS, PLAN};

const VERSION: u64 = 1;
const WHOLE: &str = "whole.json";

/// The bands and the type of a model's outputs.
pub(super) type Outputs = (usize, DataType);

/// What all workers on one date must agree on.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Plan {
    pub record: String,
    pub layout: String,
    pub side: Index,
    pub date: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Marker {
    record: String,
    pub outputs: Outputs,
    /// The length of each shard. Readers would take a lost one for nodata.
    files: BTreeMap<String, u64>,
}

#[derive(Serialize, Deserialize)]
struct Export {
    settings: String,
}

pub(super) struct Progress {
    pub store: Folder,
    pub array: &'static str,
    pub plan: Plan,
    /// Those of the dates before its own.
    earlier: Vec<Plan>,
    /// Whether the store is still an earlier one, which the first finished job replaces.
    is_stale: Mutex<bool>,
}

impl Progress {
    /// Finds the plan of this date in the store, or its place there. It writes nothing, so a run
    /// that finishes no job leaves the store as it was.
    pub(super) fn join(store: Folder, is_map: bool, plan: Plan, force: bool) -> Result<Self> {
        let array = zarr::values_name(is_map);
        let mut own = Self { store, array, plan, earlier: Vec::new(), is_stale: force.into() };
        if force {
            return own.replacement().map(drop).map(|()| own);
        }
        loop {
            // Looked at first, as another worker may write its plan and its shards at any time.
            let is_free = own.is_free()?;
            let Some(stored) = own.read::<Plan>(&own.key(own.step(), PLAN))? else {
                return own.check_new(is_free).map(|()| own);
            };
            own.check_layout(&stored)?;
            if stored.date == own.plan.date {
                return own.check_same(&stored).map(|()| Self { plan: stored, ..own });
            }
            own.earlier.push(stored);
        }
    }

    /// Puts its plan into the store, unless it is there, and returns the record that the store has.
    pub(super) fn begin(&self) -> Result<String> {
        let (key, mut is_stale) = (self.key(self.step(), PLAN), lock(&self.is_stale));
        if *is_stale && let Some(output) = self.replacement()? {
            let file = output.path().join(&key);
            let made = file.parent().map_or(Ok(()), fs::create_dir_all);
            made.and_then(|()| fs::write(file, json(&self.plan)))
                .map_err(|it| output.failed(it))?;
            output.finish()?;
        }
        *is_stale = false;
        if self.read::<Plan>(&key)?.is_none() {
            self.write(&key, &self.plan, false)?;
        }
        let Some(stored) = self.read::<Plan>(&key)? else {
            bail!(Write, "{}: does not keep what is written to it; check it", self.store);
        };
        self.check_layout(&stored)?;
        self.check_same(&stored).map(|()| stored.record)
    }

    /// A new folder to take the place of the store. A bucket must be empty, and needs none.
    fn replacement(&self) -> Result<Option<Output>> {
        match self.store.path() {
            Some(path) => Output::folder(path, true, zarr::is_own).map(Some),
            None if self.store.names("")?.is_empty() => Ok(None),
            None => bail!(Write, "{}: `force` deletes nothing in a bucket; delete it", self.store),
        }
    }

    /// Whether nothing lies where its shards will go.
    fn is_free(&self) -> Result<bool> {
        let (store, array) = (&self.store, self.array);
        let lacks =
            |array: &str, step| store.names(&format!("{array}/c/{step}")).map(|it| it.is_empty());
        Ok(match self.step() {
            0 => {
                store.names("")?.iter().all(|name| name == array)
                    && store.names(array)?.iter().all(|name| name == JOBS)
            }
            step => lacks(array, step)? && lacks("mask", step)?,
        })
    }

    /// How to drop the map of one step, and no other.
    fn deletion(&self, step: usize) -> String {
        match (step, self.array) {
            (0, _) => "delete it".into(),
            (_, array) => {
                format!("delete the folders `{step}` in its {array}/{JOBS}, {array}/c and mask/c")
            }
        }
    }

    fn check_layout(&self, stored: &Plan) -> Result<()> {
        let problem = match (&stored.date, &self.plan.date) {
            (Some(date), None) => &format!("has a time axis, from {date} on; give a `date`"),
            (None, Some(_)) => "has no time axis; make its first map with a `date` too",
            _ if stored.layout != self.plan.layout => {
                "has another grid, or is stored in another \
                 way; use its data, `job_size` and settings, or write somewhere else"
            }
            _ => return Ok(()),
        };
        bail!(Write, "{}: {problem}", self.store)
    }

    fn check_same(&self, stored: &Plan) -> Result<()> {
        let (store, plan) = (&self.store, &self.plan);
        let difference = (stored.date != plan.date)
            .then_some("for another date")
            .or(record::difference(&plan.record, &stored.record))
            .or((stored.side != plan.side).then_some("with another `job_size`"));
        let Some(how) = difference else { return Ok(()) };
        let remedy = match self.is_whole()? && plan.date.is_some() {
            true => "give another `date`".into(),
            false => self.deletion(self.step()),
        };
        bail!(Write, "{store}: was begun {how}; {remedy}, or write somewhere else")
    }

    /// Fails unless its plan may be the store's next.
    fn check_new(&self, is_free: bool) -> Result<()> {
        let store = &self.store;
        let Some(last) = self.earlier.last().and_then(|plan| plan.date.as_ref()) else {
            return match is_free {
                true => Ok(()),
                false => bail!(
                    Write,
                    "{store}: already exists, and was not made by jobs; choose another name, or \
                     delete it"
                ),
            };
        };
        if self.whole_at(self.step() - 1)?.is_none() {
            let deletion = self.deletion(self.step() - 1);
            bail!(
                Write,
                "{store}: its map of {last} is not finished; run those jobs, or {deletion}"
            );
        }
        if !is_free {
            bail!(
                Write,
                "{store}: has shards of a date without a plan; {}",
                self.deletion(self.step())
            );
        }
        if !self.dates()?.is_sorted_by(|a, b| a.end <= b.start) {
            bail!(Write, "{store}: has a map of {last}; add only dates after that");
        }
        Ok(())
    }

    /// Its place on the time axis.
    pub(super) fn step(&self) -> usize {
        self.earlier.len()
    }

    /// The time axis up to its own date.
    pub(super) fn dates(&self) -> Result<Vec<Period>> {
        let plans = self.earlier.iter().chain([&self.plan]);
        plans.filter_map(|plan| plan.date.as_deref().map(Period::parse)).collect()
    }

    fn key(&self, step: usize, name: &str) -> String {
        format!("{}/{JOBS}/{step}/{name}", self.array)
    }

    fn read<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let bytes = self.store.read(&[key.into()])?.pop().flatten();
        let parsed = bytes.map(|bytes| stored::from_json(&bytes, VERSION, "record of jobs"));
        parsed.transpose().map_err(|error| error.at(format_args!("{}/{key}", self.store)))
    }

    fn write(&self, key: &str, value: &impl Serialize, replace: bool) -> Result<()> {
        let staging = self.store.staging()?;
        let file = staging.path().join("record");
        fs::write(&file, json(value)).map_err(|cause| Error::writing(&self.store, cause))?;
        self.store.take(&file, key, replace)
    }

    /// Whether every job has a marker. That is quicker to tell than [`markers`](Self::markers).
    pub(super) fn has_markers(&self, jobs: usize) -> Result<bool> {
        let names = self.marked()?;
        Ok((0..jobs).all(|job| names.contains(&format!("{job}.json"))))
    }

    fn marked(&self) -> Result<HashSet<String>> {
        if *lock(&self.is_stale) {
            return Ok(HashSet::new());
        }
        let folder = self.key(self.step(), "");
        Ok(self.store.names(folder.trim_end_matches('/'))?.into_iter().collect())
    }

    /// The marker of each of these jobs that is finished, and whose files are all there.
    pub(super) fn markers(&self, jobs: &[usize]) -> Result<Vec<Option<Marker>>> {
        let marked = self.marked()?;
        let names = || jobs.iter().map(|job| format!("{job}.json"));
        let keys = names().filter(|name| marked.contains(name));
        let keys = Vec::from_iter(keys.map(|name| self.key(self.step(), &name)));
        let parse = |bytes: Option<Vec<u8>>| serde_json::from_slice::<Marker>(&bytes?).ok();
        let found = Vec::from_iter(self.store.read(&keys)?.into_iter().map(parse));
        let wanted = found.iter().flatten().flat_map(|marker| marker.files.keys());
        let lengths = self.store.lengths(wanted.map(String::as_str))?;
        let is_whole = |marker: &Marker| {
            record::difference(&self.plan.record, &marker.record).is_none()
                && marker.files.iter().all(|(key, len)| lengths.get(key) == Some(len))
        };
        let mut found = found.into_iter();
        let marker =
            |name| marked.contains(&name).then(|| found.next()?.filter(is_whole)).flatten();
        Ok(names().map(marker).collect())
    }

    pub(super) fn mark(
        &self,
        job: usize,
        record: String,
        outputs: Outputs,
        files: BTreeMap<String, u64>,
    ) -> Result<()> {
        let marker = Marker { record, outputs, files };
        self.write(&self.key(self.step(), &format!("{job}.json")), &marker, true)
    }

    fn whole_at(&self, step: usize) -> Result<Option<Marker>> {
        self.read(&self.key(step, WHOLE))
    }

    pub(super) fn is_whole(&self) -> Result<bool> {
        Ok(self.whole_at(self.step())?.is_some())
    }

    pub(super) fn mark_whole(&self, outputs: Outputs) -> Result<()> {
        let marker = Marker { record: self.plan.record.clone(), outputs, files: BTreeMap::new() };
        self.write(&self.key(self.step(), WHOLE), &marker, true)
    }

    fn export_key(&self, name: &str) -> String {
        self.key(self.step(), &format!("export-{}.json", Digest::new().add(name).finish()))
    }

    pub(super) fn export(&self, name: &str) -> Result<Option<String>> {
        Ok(self.read::<Export>(&self.export_key(name))?.map(|export| export.settings))
    }

    pub(super) fn mark_export(&self, name: &str, settings: &str) -> Result<()> {
        self.write(&self.export_key(name), &Export { settings: settings.into() }, true)
    }

    /// Fails if earlier dates were made of other outputs.
    pub(super) fn check_outputs(&self, outputs: Outputs) -> Result<()> {
        match if self.step() > 0 { self.whole_at(0)? } else { None } {
            Some(first) if first.outputs != outputs => Err(self.unlike(outputs, first.outputs)),
            _ => Ok(()),
        }
    }

    pub(super) fn unlike(&self, own: Outputs, others: Outputs) -> Error {
        error!(
            Config,
            "{}: the outputs have {} bands of {}, but earlier ones had {} of {}; use one model",
            self.store,
            own.0,
            own.1,
            others.0,
            others.1
        )
    }

    /// Moves the shards of the store at `made` into this one, further on by so many along each axis.
    pub(super) fn take_shards(
        &self,
        made: &Path,
        layout: &BlockLayout,
        shards: Index,
    ) -> Result<BTreeMap<String, u64>> {
        let mut taken = BTreeMap::new();
        for (own, len) in Folder::files_in(made)? {
            if let Some(key) = zarr::moved_key(layout, &own, self.step(), shards) {
                self.store.take(&made.join(own), &key, true)?;
                taken.insert(key, len);
            }
        }
        Ok(taken)
    }
}

fn json(value: &impl Serialize) -> String {
    let mut object = serde_json::json!(value);
    object["version"] = VERSION.into();
    format!("{object}\n")
}
