#![allow(clippy::single_range_in_vec_init)]

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::mock::{Fault, Mock, Reply};
use crate::error::{ErrorKind, Result};
use crate::runtime::{Purpose, Random, parallel_map, watch};
use crate::storage::{Address, FileVersion, HEAD_BYTES, Remote, Storage};

pub(super) const LEN: u64 = 5_000_000;

/// A folder with the file `a`.
pub(super) struct Fixture {
    pub folder: tempfile::TempDir,
    pub bytes: Vec<u8>,
    pub storage: Storage,
}

impl Fixture {
    pub(super) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let storage = Storage::new(8, 1 << 20);
        let mut fixture = Self { folder, bytes: Vec::new(), storage };
        fixture.rewrite(0);
        fixture
    }

    pub(super) fn rewrite(&mut self, seed: u64) {
        let mut random = Random::new(Purpose::Sample, seed, 0, 0);
        self.bytes = (0..LEN / 8).flat_map(|_| random.next().to_le_bytes()).collect();
        std::fs::write(self.path().join("a"), &self.bytes).unwrap();
    }

    pub(super) fn path(&self) -> &Path {
        self.folder.path()
    }

    pub(super) fn version(&self, address: &Address) -> FileVersion {
        self.storage.open(address, None).unwrap().version().clone()
    }

    /// Reads a range, and checks its bytes.
    pub(super) fn read(
        &self,
        address: &Address,
        version: Option<&FileVersion>,
        range: Range<u64>,
    ) -> Result<()> {
        let mut out = vec![0; (range.end - range.start) as usize];
        self.storage.open(address, version)?.read(range.start, &mut out)?;
        assert!(out == self.bytes[range.start as usize..range.end as usize], "{range:?}");
        Ok(())
    }
}

pub(super) fn at(mock: &Mock, path: &str, remote: Remote) -> Address {
    Address::parse(&mock.url(path), Path::new(""), &Arc::new(remote)).unwrap()
}

fn ranges(mock: &Mock) -> Vec<Range<usize>> {
    let mut ranges: Vec<_> = mock.take_log().iter().filter_map(|request| request.range()).collect();
    ranges.sort_by_key(|range| range.start);
    ranges
}

#[test]
fn opening_takes_one_request_and_none_with_a_version() {
    let data = Fixture::new();
    let mock = Mock::files(data.path());
    let address = at(&mock, "a", Remote::new());
    data.read(&address, None, 5..HEAD_BYTES).unwrap();
    assert_eq!(ranges(&mock), [0..HEAD_BYTES as usize]);
    let version = data.version(&address);
    mock.take_log();
    let mut file = data.storage.open(&address, Some(&version)).unwrap();
    assert_eq!((version.len, ranges(&mock)), (LEN, vec![]));
    for offset in [20_000, 32_760, 16_384, 40_000] {
        let mut out = [0; 16];
        file.read_table(offset as u64, &mut out).unwrap();
        assert_eq!(out, data.bytes[offset..offset + 16]);
    }
    assert_eq!(ranges(&mock), [16_384..32_768, 32_768..49_152]);
    assert!(file.read(LEN - 1, &mut [0; 2]).unwrap_err().to_string().contains("truncated"));
}

#[test]
fn missing_and_empty_objects_are_told_apart() {
    let data = Fixture::new();
    std::fs::write(data.path().join("empty"), "").unwrap();
    let mock = Mock::files(data.path());
    assert_eq!(data.version(&at(&mock, "empty", Remote::new())).len, 0);
    let error = data.read(&at(&mock, "none", Remote::new()), None, 0..1).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
}

#[test]
fn an_object_of_unknown_length_costs_one_request() {
    let data = Fixture::new();
    let mock = Mock::files(data.path());
    let address = at(&mock, "a", Remote::new());
    let _ticket = data.storage.prefetch(&address, None, &[0..u64::MAX]);
    data.read(&address, None, 0..LEN).unwrap();
    assert_eq!((mock.take_log().len(), data.storage.bytes_read()), (1, LEN));
}

#[test]
fn prefetches_merge_share_and_let_go() {
    let data = Fixture::new();
    let mock = Mock::files(data.path());
    let address = at(&mock, "a", Remote::new());
    let version = data.version(&address);
    mock.take_log();
    let prefetch = |ranges: &[Range<u64>]| data.storage.prefetch(&address, Some(&version), ranges);
    let read = |range| data.read(&address, Some(&version), range).unwrap();

    let first = prefetch(&[1008..2000, 0..1000, 9000..9500]);
    let second = prefetch(&[1500..3000, LEN - 10..LEN + 10]);
    [0..1000, 1008..3000, 9000..9500, LEN - 10..LEN].into_iter().for_each(read);
    assert_eq!(ranges(&mock), [0..2000, 2000..3000, 9000..9500, 4_999_990..5_000_000]);
    drop(first);
    [0..10, 1500..3000].into_iter().for_each(read);
    assert_eq!(ranges(&mock), [0..10]);
    drop(second);
    read(1500..3000);
    assert_eq!(ranges(&mock), [1500..3000]);
}

#[test]
fn reads_are_right_under_any_mix_of_prefetches() {
    let data = Fixture::new();
    let mock = Mock::files(data.path());
    let address = at(&mock, "a", Remote::new().max_requests(2));
    let version = data.version(&address);
    let data = &data;
    let address = &address;
    let version = Some(&version);
    let work = |seed| {
        let mut random = Random::new(Purpose::Sample, seed, 0, 0);
        let mut range = || {
            let start = random.below(400_000);
            start..start + random.below(100_000)
        };
        let mut prefetches = std::collections::VecDeque::new();
        for _ in 0..60 {
            prefetches.push_front(data.storage.prefetch(
                address,
                version,
                &[range(), range(), range()],
            ));
            prefetches.truncate(2);
            data.read(address, version, range()).unwrap();
        }
    };
    std::thread::scope(|scope| (0..3).for_each(|seed| drop(scope.spawn(move || work(seed)))));
}

#[test]
fn close_rows_of_a_window_share_a_request() {
    let data = Fixture::new();
    let mock = Mock::files(data.path());
    let mut file = data.storage.open(&at(&mock, "a", Remote::new()), None).unwrap();
    mock.take_log();
    let offsets: Vec<u64> = (0..64).map(|row| 100_000 + row * 4000).collect();
    let mut out = vec![0; 64 * 100];
    file.read_rows(&offsets, &mut out).unwrap();
    let rows = offsets.iter().flat_map(|&at| &data.bytes[at as usize..][..100]);
    assert!(rows.eq(&out));
    assert_eq!(mock.take_log().len(), 1);
}

#[test]
fn requests_in_flight_are_capped() {
    let data = Fixture::new();
    let counts = Arc::new([AtomicUsize::new(0), AtomicUsize::new(0)]);
    let folder = data.path().to_owned();
    let shared = counts.clone();
    let mock = Mock::new(move |request| {
        let [now, most] = &*shared;
        most.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
        std::thread::sleep(Duration::from_millis(20));
        now.fetch_sub(1, SeqCst);
        Reply::file(&folder, request, None)
    });
    let address = at(&mock, "a", Remote::new().max_requests(4));
    let wanted: Vec<_> = (0..40).map(|index| index * 100_000..index * 100_000 + 10).collect();
    let _ticket = data.storage.prefetch(&address, None, &wanted);
    wanted.into_iter().for_each(|range| data.read(&address, None, range).unwrap());
    assert!((2..=4).contains(&counts[1].load(SeqCst)), "{counts:?}");
}

#[test]
fn a_broken_body_is_resumed_but_not_from_another_version() {
    let data = Fixture::new();
    let mock = Mock::faulty(data.path(), |_| Some(Fault::HalfBody));
    data.read(&at(&mock, "a", Remote::new().retries(1)), None, 0..0).unwrap();
    assert_eq!(data.storage.bytes_read(), HEAD_BYTES);
    let mut faults = [Fault::HalfBody, Fault::OtherEtag].into_iter();
    let mock = Mock::faulty(data.path(), move |_| faults.next());
    let error = data.read(&at(&mock, "a", Remote::new()), None, 0..1).unwrap_err();
    assert!(error.to_string().contains("has changed"), "{error}");
}

#[test]
fn a_cancellation_ends_a_stall_and_a_retry_after() {
    let data = Fixture::new();
    let stalled = Mock::faulty(data.path(), |_| Some(Fault::Stall));
    let busy = Mock::new(|_| Reply::new(429, "").header("Retry-After", 200));
    let later =
        Mock::new(|_| Reply::new(503, "").header("Retry-After", "Fri, 01 Jan 2100 00:00:00 GMT"));
    for mock in [stalled, busy, later] {
        let address = at(&mock, "a", Remote::new().timeout(200.0));
        let is_cancelled = Arc::new(AtomicUsize::new(0));
        let seen = is_cancelled.clone();
        let read = || parallel_map("reading", 1, |_| data.read(&address, None, 0..1));
        std::thread::scope(|scope| {
            let reader = scope.spawn(move || watch(move |_| seen.load(SeqCst) == 0, read));
            mock.await_request(|_| true);
            // Without `Retry-After`, this would be time for two more tries.
            std::thread::sleep(Duration::from_millis(400));
            is_cancelled.store(1, SeqCst);
            assert_eq!(reader.join().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
        });
        assert_eq!(mock.take_log().len(), 1);
        let watched = watch(|_| false, || data.read(&address, None, 0..1));
        assert_eq!(watched.unwrap_err().kind(), ErrorKind::Cancelled);
    }
}

#[test]
fn one_refusal_for_many_requests_signs_again_once() {
    let data = Fixture::new();
    let mock =
        Mock::faulty(data.path(), |request| (request.query != "n=1").then_some(Fault::Status(403)));
    let calls = Arc::new(AtomicUsize::new(0));
    let count = calls.clone();
    let sign = move |url: &str| Ok(format!("{url}?n={}", count.fetch_add(1, SeqCst)));
    let address = at(&mock, "a", Remote::new().sign(sign));
    let wanted: Vec<_> = (0..20).map(|index| index * 100_000..index * 100_000 + 10).collect();
    let _ticket = data.storage.prefetch(&address, None, &wanted);
    wanted.into_iter().for_each(|range| data.read(&address, None, range).unwrap());
    assert_eq!(calls.load(SeqCst), 2);
}
