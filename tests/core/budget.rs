//! A budget is refused with the figure that would do, and may be shared.

use quadrat::{Budget, Bytes, ErrorKind, Loader, LoaderOptions, RandomSampler, Sampler};

use crate::support::*;

/// The MiB that a refusal asks for.
fn figure(message: &str) -> u64 {
    let (_, rest) = message.split_once("at least ").unwrap();
    rest.split_once("MiB").unwrap().0.parse().unwrap()
}

/// A loader in the least memory that it takes.
#[track_caller]
fn tightest(options: &LoaderOptions, sampler: &Sampler) -> Loader {
    let build = |mib| options.clone().memory(Bytes::mib(mib)).build(sampler);
    let least = figure(&refusal(ErrorKind::Budget, build(0)));
    assert_eq!(figure(&refusal(ErrorKind::Budget, build(least - 1))), least);
    build(least).unwrap()
}

#[test]
fn the_figure_of_a_refusal_is_the_least_that_works() {
    let data = sample_data();
    let samplers = [
        RandomSampler::new(300),
        RandomSampler::new(64).min_valid(0.5),
        RandomSampler::new(64).balance("mask"),
    ];
    for sampler in samplers.map(|sampler| sampler.count(24).build(&data).unwrap()) {
        for options in
            [LoaderOptions::new(), LoaderOptions::new().batch_size(12).cast(true).valid(true)]
        {
            let (loader, wanted) = (
                tightest(&options.clone().threads(8), &sampler),
                record(&[whole(options, &sampler)]),
            );
            assert_eq!(record(&all(&loader)), wanted);
            assert_eq!(record(&[loader.get(0, 5).unwrap()]), wanted[5..6]);
            assert_eq!(all(&loader).len() as u64, loader.len());
        }
    }
}

#[test]
fn the_figure_that_the_command_gives_works() {
    let folder = Folder::of_square(600);
    for call in
        ["stats", "split --valid-area -o split.geojson", "sample --size 500 --count 2 -o chips"]
    {
        let line = |mib: u64| format!("quadrat {call} --image image --memory {mib}MiB");
        let least = figure(&folder.ends_with(1, &line(0)).1);
        folder.ends_with(1, &line(least - 1));
        folder.run(&line(least));
    }
}

#[test]
fn one_compressed_strip_beyond_the_budget_is_refused_with_the_remedy() {
    let folder = Folder::new();
    let options = "COMPRESS=ZSTD ZSTD_LEVEL=1 BLOCKYSIZE=2400";
    Raster { options, ..Raster::new(2400, 2400) }.coordinates(folder.at("image/strip.tif"));
    let sampler = RandomSampler::new(64).count(3).build(&folder.open()).unwrap();
    let refused = LoaderOptions::new().memory(Bytes::mib(16)).build(&sampler);
    assert_says(&refusal(ErrorKind::Budget, refused), &["strip.tif", "quadrat convert"]);
    all(&tightest(&LoaderOptions::new(), &sampler))
        .iter()
        .for_each(|batch| assert_coordinates(batch, "image"));
}

#[test]
fn loaders_that_share_a_budget_share_its_cache() {
    let (folder, budget) = (Folder::of_square(64), Budget::new(Bytes::mib(32)));
    let data = folder.open();
    std::thread::scope(|scope| {
        for seed in 0..3 {
            let sampler = RandomSampler::new(40).count(200).seed(seed).build(&data).unwrap();
            let loader = LoaderOptions::new().budget(budget.clone()).build(&sampler).unwrap();
            scope.spawn(move || {
                all(&loader).iter().for_each(|batch| assert_coordinates(batch, "image"))
            });
        }
    });
    assert_eq!(budget.blocks_decoded(), 16);
}

#[test]
fn a_shared_budget_holds_only_so_many_loaders_and_gets_their_room_back() {
    let sampler = RandomSampler::new(256).count(32).build(&sample_data()).unwrap();
    let options = LoaderOptions::new().batch_size(16);
    let budget = Budget::new(tightest(&options, &sampler).budget().memory());
    let options = options.budget(budget);
    let first = options.build(&sampler).unwrap();
    assert_says(&refusal(ErrorKind::Budget, options.build(&sampler)), &["held by other work"]);
    first.iter().unwrap().next().unwrap().unwrap();
    drop(first);
    assert_eq!(all(&options.build(&sampler).unwrap()).len(), 2);
    assert_says(
        &refusal(ErrorKind::Config, options.memory(Bytes::mib(99)).build(&sampler)),
        &["shared"],
    );
}

#[test]
fn a_thread_is_charged_for_warping_only_if_it_may_warp() {
    let folder = Folder::of_square(64);
    let least = |config: quadrat::Config| {
        let sampler = RandomSampler::new(8).count(1).build(&config.open().unwrap()).unwrap();
        tightest(&LoaderOptions::new(), &sampler).budget().memory()
    };
    let config = folder.open().config().clone();
    assert!(least(config.clone()) < least(config.crs("EPSG:3857")));
}
