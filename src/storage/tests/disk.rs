#![allow(clippy::single_range_in_vec_init)]

use std::fs;
use std::path::{Path, PathBuf};

use super::mock::Mock;
use super::remote::{Fixture, LEN, at};
use crate::runtime::Bytes;
use crate::storage::Remote;

fn served(mock: &Mock) -> usize {
    mock.take_log().iter().map(|request| request.served).sum()
}

fn segments(cache: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(cache.join("quadrat-1")).unwrap().map(|file| file.unwrap().path());
    files.filter(|path| !path.ends_with("size")).collect()
}

#[test]
fn a_warm_cache_serves_ranges_however_they_are_cut() {
    let data = Fixture::new();
    let mock = Mock::files(data.path());
    let address = at(&mock, "a", Remote::new().cache_dir(data.path()));
    let version = data.version(&address);
    let read = |range| data.read(&address, Some(&version), range).unwrap();
    [1_000_000..2_500_000, 2_500_000..LEN].into_iter().for_each(read);
    served(&mock);
    [2_000_001..4_400_000, 1_000_000..1_000_001, 4_999_999..LEN, 0..99].into_iter().for_each(read);
    assert_eq!(served(&mock), 0);
}

#[test]
fn a_changed_object_is_never_served_from_the_cache() {
    let mut data = Fixture::new();
    let mock = Mock::files(data.path());
    let address = at(&mock, "a", Remote::new().cache_dir(data.path()));
    let whole = |data: &Fixture| {
        let _ticket = data.storage.prefetch(&address, None, &[0..2 * LEN]);
        data.read(&address, None, 0..LEN).unwrap();
        served(&mock) as u64
    };
    assert_eq!([whole(&data), whole(&data)], [LEN, 1]);
    let old = data.version(&address);
    served(&mock);
    data.rewrite(1);
    assert_eq!([whole(&data), whole(&data)], [LEN + 1, 1]);
    let error = data.read(&address, Some(&old), 0..10).unwrap_err();
    assert!(error.to_string().contains("has changed"), "{error}");
}

#[test]
fn damage_is_fetched_again_and_mended() {
    let data = Fixture::new();
    let mock = Mock::files(data.path());
    let address = at(&mock, "a", Remote::new().cache_dir(data.path()));
    let version = data.version(&address);
    let read = || data.read(&address, Some(&version), 0..300_000).map(|()| served(&mock)).unwrap();
    read();
    let damages: [fn(&mut Vec<u8>); 4] = [
        |bytes| bytes.truncate(200_000),
        |bytes| bytes[150_000] ^= 1,
        |bytes| bytes[100_000..].fill(0),
        Vec::clear,
    ];
    for damage in damages {
        let path = &segments(data.path())[0];
        let mut bytes = fs::read(path).unwrap();
        damage(&mut bytes);
        fs::write(path, bytes).unwrap();
        // A damaged record before a missing one is found by the second read.
        assert!(matches!([read(), read(), read()], [300_000, _, 0]));
    }
}

#[test]
fn writers_that_share_a_folder_keep_it_under_the_cap() {
    let data = Fixture::new();
    let cap = 3_000_000;
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let mock = Mock::files(data.path());
                let address =
                    at(&mock, "a", Remote::new().cache_dir(data.path()).cache_size(Bytes(cap)));
                for start in (0..LEN).step_by(250_000) {
                    data.read(&address, None, start..start + 250_000).unwrap();
                }
            });
        }
    });
    let size: u64 = segments(data.path()).iter().map(|path| path.metadata().unwrap().len()).sum();
    assert!((250_000..=cap).contains(&size), "{size}");
}
