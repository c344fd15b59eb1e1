//! Epochs, ranks and resuming.

use quadrat::{
    Batch, ErrorKind, GridSampler, Loader, LoaderOptions, RandomSampler, Sampler, Splitter, State,
};

use crate::support::*;

fn training() -> Sampler {
    RandomSampler::new(8).count(103).seed(4).build(&sample_data()).unwrap()
}

fn options() -> LoaderOptions {
    LoaderOptions::new().flips(true).threads(2)
}

fn ranks(sampler: &Sampler, options: LoaderOptions, world_size: u64) -> Vec<Loader> {
    let rank = |rank| options.clone().rank(rank).world_size(world_size).build(sampler).unwrap();
    (0..world_size).map(rank).collect()
}

/// An epoch as one process has it.
fn epoch(sampler: &Sampler, epoch: u64) -> Vec<(u64, u64)> {
    let loader = options().build(sampler).unwrap();
    loader.set_epoch(epoch);
    record(&all(&loader))
}

fn steps(loader: &Loader, count: usize) -> Vec<Batch> {
    loader.iter().unwrap().take(count).map(Result::unwrap).collect()
}

#[test]
fn each_iterator_starts_the_next_epoch_unless_one_is_chosen() {
    let sampler = training();
    let (loader, epochs) = (
        options().batch_size(10).build(&sampler).unwrap(),
        [0, 1, 2, 7].map(|at| epoch(&sampler, at)),
    );
    assert!(epochs[0].iter().zip(&epochs[1]).all(|(first, second)| first != second));
    assert_eq!((loader.epoch(), record(&all(&loader))), (0, epochs[0].clone()));
    assert_eq!(record(&steps(&loader, 2)), epochs[1][..20]);
    assert_eq!((loader.epoch(), record(&all(&loader))), (2, epochs[2].clone()));
    for _ in 0..2 {
        loader.set_epoch(7);
        assert_eq!(record(&all(&loader)), epochs[3]);
    }
    assert_eq!(loader.epoch(), 8);
}

#[test]
fn a_fixed_sampler_repeats_its_epoch() {
    let data = sample_data();
    let samplers = [
        RandomSampler::new(8).count(30).fixed(true).build(&data),
        GridSampler::new(300).build(&data),
    ];
    for sampler in samplers.map(Result::unwrap) {
        assert!(sampler.is_fixed());
        assert_eq!(epoch(&sampler, 0), epoch(&sampler, 3));
    }
}

#[test]
fn a_longer_epoch_starts_with_the_samples_of_a_shorter_one() {
    let longer = RandomSampler::new(8).count(150).seed(4).build(&sample_data()).unwrap();
    assert_eq!(epoch(&longer, 1)[..103], epoch(&training(), 1));
}

#[test]
fn ranks_in_training_drop_a_step_that_not_all_can_fill() {
    let (sampler, wanted) = (training(), epoch(&training(), 0));
    for (rank, loader) in ranks(&sampler, options().batch_size(5), 4).iter().enumerate() {
        let batches = all(loader);
        assert!(loader.len() == 5 && batches.iter().all(|batch| batch.meta.len() == 5));
        assert_eq!(
            record(&batches),
            Vec::from_iter(wanted[..100].iter().copied().skip(rank).step_by(4))
        );
    }
    assert_eq!(
        record(&all(&options().batch_size(10).drop_last(true).build(&sampler).unwrap())),
        wanted[..100]
    );
}

#[test]
fn ranks_in_evaluation_pad_the_last_step_and_count_no_padding() {
    let folder = Folder::of_square(50);
    let sampler = GridSampler::new(12).build(&folder.open()).unwrap();
    for (world_size, batch_size) in [(4, 3), (7, 1), (30, 2)] {
        let loaders = ranks(&sampler, options().batch_size(batch_size).counted(true), world_size);
        let (mut real, mut counted) = (Vec::new(), 0);
        for batches in loaders.iter().map(all) {
            assert_eq!(batches.len(), 25usize.div_ceil(world_size as usize).div_ceil(batch_size));
            for batch in batches {
                real.extend(
                    batch.meta.iter().filter(|meta| !meta.is_padding).map(|meta| meta.index),
                );
                counted +=
                    batch.tensors["counted"].as_bytes().iter().filter(|flag| **flag == 1).count();
            }
        }
        real.sort_unstable();
        assert_eq!((real, counted), (Vec::from_iter(0..25), 2500));
    }
}

#[test]
fn a_resumed_run_equals_an_unbroken_one() {
    let sampler = training();
    for stop in [0, 1, 4, 11] {
        let first = options().batch_size(10).build(&sampler).unwrap();
        first.set_epoch(2);
        let mut seen = record(&steps(&first, stop));
        let state: State = first.state().to_string().parse().unwrap();
        assert_eq!((state.epoch(), state.consumed()), (2, (stop as u64 * 10).min(103)));
        let second = options().batch_size(7).build(&sampler).unwrap();
        second.load_state(&state).unwrap();
        assert_eq!(second.state(), state);
        while second.epoch() < 4 {
            seen.extend(record(&all(&second)));
        }
        assert_eq!(seen, [epoch(&sampler, 2), epoch(&sampler, 3)].concat());
    }
}

#[test]
fn ranks_resume_with_exactly_the_samples_that_were_left() {
    let sampler = training();
    let first = ranks(&sampler, options().batch_size(4), 3);
    first.iter().for_each(|loader| drop(steps(loader, 2)));
    let state = first[0].state();
    assert!(state.consumed() == 24 && first.iter().all(|loader| loader.state() == state));
    for (world_size, drop_last, end) in
        [(3, true, 96), (2, true, 96), (5, true, 84), (1, false, 103), (4, false, 103)]
    {
        let mut seen = Vec::new();
        for loader in ranks(&sampler, options().batch_size(4).drop_last(drop_last), world_size) {
            loader.load_state(&state).unwrap();
            // As a training loop does at the top of each epoch.
            loader.set_epoch(0);
            let batches = all(&loader);
            let metas = batches.iter().flat_map(|batch| &batch.meta);
            let samples = record(&batches).into_iter().zip(metas);
            seen.extend(samples.filter(|(_, meta)| !meta.is_padding).map(|(sample, _)| sample));
            assert_eq!(loader.epoch(), 1);
        }
        seen.sort_unstable();
        assert_eq!(seen, epoch(&sampler, 0)[24..end]);
    }
}

#[test]
fn a_state_fits_only_the_order_that_it_was_saved_from() {
    let data = sample_data();
    let part = |seed, name| {
        Splitter::cells(shares("70,30")).seed(seed).split(&data).unwrap().part(name).unwrap()
    };
    let (random, grid) = (RandomSampler::new(8).count(50), GridSampler::new(8));
    let samplers = [
        random.build(&data),
        random.clone().seed(1).build(&data),
        random.clone().count(51).build(&data),
        RandomSampler::new(9).count(50).build(&data),
        random.build(&part(0, "train")),
        random.build(&part(0, "val")),
        random.build(&part(1, "val")),
        grid.build(&data),
        grid.clone().stride(7).build(&data),
        grid.clone().min_valid(0.5).build(&data),
    ];
    let loaders = samplers.map(|sampler| options().build(&sampler.unwrap()).unwrap());
    for (place, loader) in loaders.iter().enumerate() {
        for other in &loaders[..place] {
            assert_says(
                &refusal(ErrorKind::Config, loader.load_state(&other.state())),
                &["set_epoch"],
            );
        }
    }
    assert_says(&refusal(ErrorKind::Config, "{\"version\":1".parse::<State>()), &["loader state"]);
}

#[test]
fn ranks_that_give_each_sample_once_take_equally_many_steps() {
    let sampler = training();
    let alone = epoch(&sampler, 0);
    for (world_size, batch_size) in [(2, 2), (2, 17), (3, 2), (4, 5), (5, 64), (60, 2), (103, 1)] {
        let loaders = ranks(&sampler, options().once(true).batch_size(batch_size), world_size);
        let mut samples = Vec::new();
        for batches in loaders.iter().map(all) {
            assert_eq!(batches.len() as u64, 103u64.div_ceil(world_size * batch_size as u64));
            assert!(batches.iter().all(|batch| (1..=batch_size).contains(&batch.meta.len())));
            samples.extend(record(&batches));
        }
        samples.sort_unstable();
        assert_eq!(samples, alone, "{world_size} ranks, batches of {batch_size}");
    }
}
