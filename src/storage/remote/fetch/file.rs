//! Reads from a remote file. Each checks that its bytes are of the version that was opened.

use std::sync::Arc;

use super::fetcher::{Fetcher, HeldRanges};
use super::ranges::Urgency;
use crate::error::Result;
use crate::storage::FileVersion;
use crate::storage::object::Object;
use crate::storage::remote::cache::PAGE;

/// A long read that no prefetch covers is fetched in steps, so that its copy stays small.
const STEP: usize = 4 << 20;

pub(crate) struct File {
    fetcher: Arc<Fetcher>,
    object: Arc<Object>,
    pub version: FileVersion,
    pub modified: Option<i64>,
    /// The bytes that came with the version.
    _head: Option<HeldRanges>,
}

impl File {
    pub(crate) fn open(
        fetcher: Arc<Fetcher>,
        object: &Arc<Object>,
        version: Option<&FileVersion>,
    ) -> Result<Self> {
        let (version, modified, head) = match version {
            Some(version) => (version.clone(), None, None),
            None => {
                let (version, modified, head) = fetcher.hold_any(object)?;
                (version, modified, Some(head))
            }
        };
        Ok(Self { fetcher, object: object.clone(), version, modified, _head: head })
    }

    pub(crate) fn read_rows(&self, offsets: &[u64], out: &mut [u8]) -> Result<()> {
        let row = out.len() / offsets.len().max(1);
        offsets
            .iter()
            .try_for_each(|&offset| self.version.expect_bytes(offset, row, &self.object))?;
        if row == 0 {
            return Ok(());
        }
        let parts = offsets.iter().zip(out.chunks_mut(row));
        let mut parts = parts.flat_map(|(&at, row)| (at..).step_by(STEP).zip(row.chunks_mut(STEP)));
        while let step = parts.by_ref().take(STEP / row.min(STEP)).collect::<Vec<_>>()
            && !step.is_empty()
        {
            let ranges = step.iter().map(|(at, out)| *at..at + out.len() as u64);
            let hold = self.fetcher.hold(&self.object, Some(&self.version), ranges, Urgency::Now);
            step.into_iter().try_for_each(|(at, out)| hold.read(&self.version, at, out))?;
        }
        Ok(())
    }

    pub(crate) fn read_table(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        self.version.expect_bytes(offset, out.len(), &self.object)?;
        if out.is_empty() {
            return Ok(());
        }
        let end = offset + out.len() as u64;
        let key = |number| (self.object.clone(), self.version.clone(), number);
        let range = |number| number * PAGE..self.version.len.min((number + 1) * PAGE);
        let numbers = offset / PAGE..end.div_ceil(PAGE);
        let pages: Vec<_> = numbers.map(|n| (n, self.fetcher.tables.get(&key(n)))).collect();
        let missing = pages.iter().filter(|(_, page)| page.is_none()).map(|(n, _)| range(*n));
        let missing: Vec<_> = missing.collect();
        let hold = (!missing.is_empty())
            .then(|| self.fetcher.hold(&self.object, Some(&self.version), missing, Urgency::Now));
        for (number, page) in pages {
            let range = range(number);
            let mut page = page.unwrap_or_default();
            if let Some(hold) = hold.as_ref().filter(|_| page.is_empty()) {
                let mut bytes = vec![0; (range.end - range.start) as usize];
                hold.read(&self.version, range.start, &mut bytes)?;
                page = Arc::new(bytes);
                self.fetcher.tables.put(key(number), page.clone());
            }
            let start = range.start.max(offset);
            let len = range.end.min(end) - range.start.max(offset);
            out[(start - offset) as usize..][..len as usize]
                .copy_from_slice(&page[(start - range.start) as usize..][..len as usize]);
        }
        Ok(())
    }
}
