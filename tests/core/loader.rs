//! Batches come in order, belong to the caller, and leave nothing behind.

use std::sync::Arc;

use quadrat::ndarray::s;
use quadrat::{Bytes, Error, ErrorKind, LoaderOptions, Order, RandomSampler, Sampler};

use crate::support::*;

fn sampler(count: u64) -> Sampler {
    RandomSampler::new(48).count(count).seed(1).build(&sample_data()).unwrap()
}

#[test]
fn samples_do_not_depend_on_threads_budget_or_batch_size() {
    // More pixels than the smallest budget can cache.
    let folder = Folder::new();
    let options = "TILED=YES BLOCKXSIZE=128 BLOCKYSIZE=128 COMPRESS=ZSTD PREDICTOR=2";
    for (x, y) in [(0, 0), (800, 0), (0, 800), (800, 800)] {
        Raster { options, ..Raster::new(800, 800).at(x, y) }
            .coordinates(folder.at(&format!("image/{x}_{y}.tif")));
    }
    for order in [Order::Random, Order::Pooled] {
        let sampler = RandomSampler::new(48).count(500).order(order).build(&folder.open()).unwrap();
        let plain = whole(LoaderOptions::new().threads(1), &sampler);
        assert_coordinates(&plain, "image");
        let wanted = record(&[plain]);
        assert!(wanted.iter().map(|sample| sample.0).eq(0..500));
        for (threads, memory, batch_size, files) in
            [(1, 4, 1, 1), (2, 5, 7, 2), (32, 12, 16, 3), (9, 512, 64, 64)]
        {
            let options = LoaderOptions::new().threads(threads).memory(Bytes::mib(memory));
            let loader =
                options.batch_size(batch_size).max_open_files(files).build(&sampler).unwrap();
            let batches = all(&loader);
            assert_eq!([batches.len(), loader.len() as usize], [500usize.div_ceil(batch_size); 2]);
            assert!(record(&batches) == wanted, "{threads} threads in {memory} MiB");
        }
    }
}

#[test]
fn a_block_that_many_threads_want_is_decoded_once() {
    let folder = Folder::of_square(64);
    let sampler = RandomSampler::new(40).count(400).build(&folder.open()).unwrap();
    let loader = LoaderOptions::new().threads(16).batch_size(16).build(&sampler).unwrap();
    all(&loader).iter().for_each(|batch| assert_coordinates(batch, "image"));
    assert_eq!(loader.budget().blocks_decoded(), 16);
}

#[test]
fn strips_are_read_by_the_window() {
    let folder = Folder::new();
    Raster::new(4000, 64).coordinates(folder.at("image/wide.tif"));
    let sampler = RandomSampler::new(32).count(10).build(&folder.open()).unwrap();
    let loader = LoaderOptions::new().build(&sampler).unwrap();
    all(&loader).iter().for_each(|batch| assert_coordinates(batch, "image"));
    assert_eq!(loader.budget().bytes_read(), 10 * 32 * 32 * 4);
}

#[test]
fn any_sample_can_be_had_from_several_threads_beside_an_iterator() {
    let loader = LoaderOptions::new().batch_size(8).flips(true).build(&sampler(96)).unwrap();
    let epochs = [(); 2].map(|()| record(&all(&loader)));
    std::thread::scope(|scope| {
        for thread in 0..6 {
            let (loader, wanted) = (&loader, &epochs[thread % 2]);
            scope.spawn(move || {
                for &(index, digest) in wanted.iter().rev() {
                    assert_eq!(
                        record(&[loader.get(thread as u64 % 2, index).unwrap()]),
                        [(index, digest)]
                    );
                }
            });
        }
        loader.set_epoch(1);
        assert_eq!(record(&all(&loader)), epochs[1]);
    });
    assert_says(&refusal(ErrorKind::Config, loader.get(0, 96)), &["96"]);
}

#[test]
fn batches_that_are_kept_are_never_overwritten() {
    let loader =
        LoaderOptions::new().batch_size(4).memory(Bytes::mib(8)).build(&sampler(1200)).unwrap();
    let (mut kept, mut arrays) = (Vec::new(), Vec::new());
    for (number, batch) in loader.iter().unwrap().enumerate() {
        let mut batch = batch.unwrap();
        let copy = batch.tensors["image"].as_bytes().to_vec();
        match number % 3 {
            0 => kept.push((batch, copy)),
            1 => arrays.push((batch.take::<u8>("image").unwrap(), copy)),
            _ => {}
        }
    }
    all(&loader);
    drop(loader);
    assert!(kept.iter().all(|(batch, copy)| batch.tensors["image"].as_bytes() == copy));
    assert!(
        arrays
            .iter()
            .all(|(array, copy)| array.as_slice() == Some(copy) && array.shape() == [4, 3, 48, 48])
    );
}

#[test]
fn an_array_is_asked_for_by_its_name_and_type() {
    let batch = whole(LoaderOptions::new(), &sampler(1));
    assert_says(&refusal(ErrorKind::Config, batch.array::<f32>("image")), &["uint8", "float32"]);
    assert_says(&refusal(ErrorKind::Config, batch.array::<u8>("imgae")), &["did you mean `image`"]);
}

#[test]
fn a_transform_changes_its_own_sample_and_has_its_seed() {
    let options = LoaderOptions::new().threads(4).transform(|sample| {
        let mark = sample.meta().seed as u8;
        sample.array_mut::<u8>("mask")?.slice_mut(s![0, ..]).fill(mark);
        Ok(())
    });
    let (batch, plain) = (whole(options, &sampler(40)), whole(LoaderOptions::new(), &sampler(40)));
    let mut wanted = plain.array::<u8>("mask").unwrap().to_owned();
    for (sample, meta) in plain.meta.iter().enumerate() {
        wanted.slice_mut(s![sample, 0, ..]).fill(meta.seed as u8);
    }
    assert_eq!(batch.array::<u8>("mask").unwrap(), wanted);
    assert_eq!(
        std::collections::BTreeSet::from_iter(batch.meta.iter().map(|meta| meta.seed)).len(),
        40
    );
}

#[test]
fn an_error_or_a_panic_reaches_the_caller_at_its_sample() {
    for (panics, batch_size, words) in
        [(false, 1, "too dark"), (false, 5, "too dark"), (true, 5, "panicked")]
    {
        let options = LoaderOptions::new().threads(4).batch_size(batch_size);
        let options = options.transform(move |sample| match sample.meta().index {
            23 | 24 | 31 if panics => panic!("as the test wants"),
            23 | 24 | 31 => Err(Error::new(ErrorKind::Transform, "too dark")),
            _ => Ok(()),
        });
        let loader = options.build(&sampler(60)).unwrap();
        for _ in 0..2 {
            let mut results: Vec<_> = loader.iter().unwrap().collect();
            assert_says(
                &refusal(ErrorKind::Transform, results.pop().unwrap()),
                &["sample 23", words],
            );
            assert!(results.len() == 23 / batch_size && results.iter().all(Result::is_ok));
            assert_eq!(loader.state().consumed() as usize, 23 / batch_size * batch_size);
        }
    }
}

#[test]
fn a_newer_iterator_stops_an_older_one() {
    let loader = LoaderOptions::new().build(&sampler(50)).unwrap();
    let mut older = loader.iter().unwrap();
    assert_eq!(all(&loader).len(), 50);
    assert_says(&refusal(ErrorKind::Config, older.next().unwrap()), &["newer"]);
    assert!(older.next().is_none());
}

#[test]
fn an_iterator_outlives_its_loader_and_then_frees_the_transform() {
    let witness = Arc::new(());
    let held = witness.clone();
    let options = LoaderOptions::new().transform(move |_| {
        drop(held.clone());
        Ok(())
    });
    let batches = options.build(&sampler(20)).unwrap().iter().unwrap();
    drop(options);
    assert_eq!(batches.map(Result::unwrap).count(), 20);
    assert_eq!(Arc::strong_count(&witness), 1);
}

#[test]
fn wrong_settings_are_refused_at_the_start() {
    let (new, oblong) =
        (LoaderOptions::new, RandomSampler::new([8, 16]).count(9).build(&sample_data()).unwrap());
    let cases = [
        (new().batch_size(0), "batch_size"),
        (new().threads(0), "threads"),
        (new().rank(2).world_size(2), "rank is 2"),
        (new().batch_size(5).world_size(2), "9 samples"),
        (new().turns(true), "square"),
        (new().remap("image", [(1, 2)]), "remapped"),
        (new().remap("masks", [(1, 2)]), "did you mean `mask`"),
        (new().normalize("image", quadrat::Normalize::new([0.0; 2], [1.0])), "3 bands"),
        (new().normalize("image", quadrat::Normalize::new([0.0], [0.0])), "not 0"),
    ];
    for (options, words) in cases {
        assert_says(&refusal(ErrorKind::Config, options.build(&oblong)), &[words]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_thousand_abandoned_iterators_leave_nothing_behind() {
    alone("loader::a_thousand_abandoned_iterators_leave_nothing_behind", || {
        let held = || ["task", "fd"].map(|kind| entries(format!("/proc/self/{kind}")).len());
        // A thread that was joined may be listed for a moment longer.
        let settles = |is_settled: &dyn Fn() -> bool| {
            let pause = || std::thread::sleep(std::time::Duration::from_millis(5));
            assert!((0..2000).any(|_| is_settled() || (pause(), false).1), "at {:?}", held());
        };
        let [idle_threads, _] = held();
        let (sampler, options) = (sampler(10_000), LoaderOptions::new().threads(4).batch_size(2));
        settles(&|| held()[0] == idle_threads);
        let (before, loader) = (held(), options.build(&sampler).unwrap());
        for round in 0..1000 {
            let mut batches = loader.iter().unwrap();
            batches.next().unwrap().unwrap();
            assert!(round > 0 || held()[0] == before[0] + 4);
        }
        settles(&|| held() == before);
        assert_eq!(loader.epoch(), 1000);
        loader.get(0, 0).unwrap();
        drop(loader);
        settles(&|| held() == before);
    });
}
