//! What is not fetched again: the disk cache and the saved index.

use quadrat::{Config, Layer, Remote};

use crate::child::{digest_with, outcome, start};
use crate::data::{
    Data, SIDE, TOKEN, digest, digest_of, files_in, image, is_for_blocks, loader_with_threads,
    write_scene,
};
use crate::mock::{Fault, Mock, Reply, Request};

fn is_more_than_a_check(request: &Request) -> bool {
    request.served > 1 && request.range() != Some(0..1) && !request.path.contains(".z")
}

#[test]
fn ranks_share_a_cache_and_then_fetch_no_block_again() {
    let data = Data::new();
    let mock = Mock::files(data.folder());
    let config = image(mock.url("scene.tif"), Remote::new().cache_dir(data.file("cache")));
    let expected = Ok(data.local("scene.tif"));
    for rank in [(); 3].map(|()| start("digest", &config, &[])) {
        assert_eq!(outcome(rank), expected);
    }
    assert!(mock.take_log().iter().any(is_more_than_a_check));
    assert_eq!(digest_with(&config, &[]), expected);
    assert!(!mock.take_log().iter().any(is_more_than_a_check));

    write_scene(&data.file("scene.tif"), SIDE, 1);
    assert_eq!(digest_with(&config, &[]), Ok(data.local("scene.tif")));
}

#[cfg(feature = "zarr")]
#[test]
fn chunks_of_zarr_are_cached_too() {
    let data = Data::new();
    data.translate("-of Zarr -co COMPRESS=ZLIB", "store.zarr");
    let mock = Mock::files(data.folder());
    let config = image(mock.url("store.zarr/store"), Remote::new().cache_dir(data.file("cache")));
    let chunks = || {
        // With more threads, a read can overtake its own prefetch and ask for a chunk in two parts.
        let loader = loader_with_threads(&config, 24, 1).unwrap();
        let batches = loader.iter().unwrap().collect::<Result<Vec<_>, _>>().unwrap();
        assert_eq!(digest_of(&batches), data.local("store.zarr/store"));
        let log = mock.take_log().into_iter().filter(|request| request.served > 10_000);
        log.map(|request| request.path).collect::<Vec<_>>()
    };
    let cold = chunks();
    assert_eq!(cold.len(), cold.iter().collect::<std::collections::HashSet<_>>().len());
    assert!(!cold.is_empty() && chunks().is_empty());
}

#[test]
fn the_cache_survives_a_kill_and_a_full_disk() {
    let data = Data::new();
    let mut count = 0;
    let mock = Mock::faulty(data.folder(), move |_| {
        count += 1;
        (count == 12).then_some(Fault::StallInBody)
    });
    let cached = |name| image(mock.url("scene.tif"), Remote::new().cache_dir(data.file(name)));
    let expected = Ok(data.local("scene.tif"));
    let mut killed = start("digest", &cached("killed"), &[]);
    (0..12).fold(0, |seen, _| {
        if seen < 12 {
            mock.await_request(|_| true);
        }
        seen + mock.take_log().len()
    });
    killed.kill().unwrap();
    killed.wait().unwrap();
    assert_eq!(outcome(start("full", &cached("full"), &[])), expected);
    for name in ["killed", "full"] {
        assert_eq!(digest_with(&cached(name), &[]), expected);
        mock.take_log();
        assert_eq!(digest_with(&cached(name), &[]), expected);
        assert!(!mock.take_log().iter().any(is_for_blocks));
    }
}

#[test]
fn a_saved_index_reads_no_header_again_and_notices_a_change() {
    const FILES: usize = 10_000;
    let data = Data::new();
    write_scene(&data.file("small.tif"), 64, 0);
    // Each URL gives that file, moved east by its number.
    let folder = data.folder().to_owned();
    let mock = Mock::new(move |request| {
        let number: f64 = request.path.trim_end_matches(".tif").parse().unwrap();
        let request = Request { path: "small.tif".into(), ..request.clone() };
        let mut reply = Reply::file(&folder, &request, None);
        if let Some(at) = reply.body.windows(8).position(|bytes| bytes == 500_000f64.to_ne_bytes())
        {
            reply.body[at..at + 8].copy_from_slice(&(640.0 * number).to_ne_bytes());
        }
        reply
    });
    let config = |token: &str| {
        let urls = (0..FILES).map(|number| mock.url(&format!("{number}.tif?sig={token}")));
        Config::new().layer("image", Layer::image(urls)).index(data.file("index"))
    };
    config(TOKEN).open().unwrap();
    assert_eq!(mock.take_log().len(), FILES);
    config("renewed").open().unwrap();
    assert_eq!(mock.take_log().len(), 0);
    for file in files_in(&data.file("index")) {
        let text = zstd::decode_all(std::fs::File::open(file).unwrap()).unwrap();
        assert!(!String::from_utf8(text).unwrap().contains(TOKEN));
    }

    write_scene(&data.file("small.tif"), 64, 1);
    let message = digest(&config("renewed")).unwrap_err().to_string();
    assert!(message.contains(&mock.url("")) && message.contains("has changed"), "{message}");
}
