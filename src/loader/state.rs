//! How far a loader has come, and where its next iterator starts.

use std::fmt;
use std::str::FromStr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, bail};
use crate::parse::stored;
use crate::sampler::Sampler;

const VERSION: u64 = 1;
const WHAT: &str = "loader state";

/// What a run needs to go on where it stopped. It is the same on every rank, and it prints as,
/// and parses from, a line of JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    version: u64,
    epoch: u64,
    consumed: u64,
    fingerprint: String,
}

impl State {
    /// The epoch that was under way.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// The samples of it that all ranks had been given.
    pub fn consumed(&self) -> u64 {
        self.consumed
    }
}

impl FromStr for State {
    type Err = Error;

    fn from_str(json: &str) -> Result<Self> {
        stored::from_json(json.as_bytes(), VERSION, WHAT).map_err(|error| error.at("the state"))
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

/// Atomics rather than a lock, which a forked child could find held.
#[derive(Default)]
pub(super) struct Cursor {
    epoch: AtomicU64,
    consumed: AtomicU64,
    /// Whether an iterator has taken up this epoch, so that the next one moves on.
    is_begun: AtomicBool,
    /// Whether `set_epoch` named it, so that it is run even if nothing is left of it.
    is_chosen: AtomicBool,
}

impl Cursor {
    fn set(&self, epoch: u64, consumed: u64, is_begun: bool, is_chosen: bool) {
        self.epoch.store(epoch, SeqCst);
        self.consumed.store(consumed, SeqCst);
        self.is_begun.store(is_begun, SeqCst);
        self.is_chosen.store(is_chosen, SeqCst);
    }

    /// The epoch of the next iterator, and the samples that it skips.
    pub(super) fn upcoming(&self, count: u64) -> (u64, u64) {
        let epoch = self.epoch.load(SeqCst);
        let consumed = self.consumed.load(SeqCst);
        let is_over =
            self.is_begun.load(SeqCst) || (consumed >= count && !self.is_chosen.load(SeqCst));
        if is_over { (epoch.wrapping_add(1), 0) } else { (epoch, consumed) }
    }

    pub(super) fn begin(&self, count: u64) -> (u64, u64) {
        let (epoch, consumed) = self.upcoming(count);
        self.set(epoch, consumed, true, false);
        (epoch, consumed)
    }

    /// An iterator that still runs after the caller chose another epoch no longer counts.
    pub(super) fn advance(&self, consumed: u64) {
        if self.is_begun.load(SeqCst) {
            self.consumed.store(consumed, SeqCst);
        }
    }

    pub(super) fn choose(&self, epoch: u64) {
        let resumes = !self.is_begun.load(SeqCst) && self.epoch.load(SeqCst) == epoch;
        self.set(epoch, if resumes { self.consumed.load(SeqCst) } else { 0 }, false, true);
    }

    pub(super) fn state(&self, fingerprint: &str) -> State {
        State {
            version: VERSION,
            epoch: self.epoch.load(SeqCst),
            consumed: self.consumed.load(SeqCst),
            fingerprint: fingerprint.into(),
        }
    }

    pub(super) fn load(&self, state: &State, sampler: &Sampler) -> Result<()> {
        stored::check_version(state.version, VERSION, WHAT)
            .map_err(|error| error.at("the state"))?;
        if state.fingerprint != sampler.fingerprint() || state.consumed > sampler.len() {
            bail!(
                Config,
                "the state was saved with other data, another part or other sampler settings; use \
                 the same, or call set_epoch instead"
            );
        }
        self.set(state.epoch, state.consumed, false, false);
        Ok(())
    }
}
