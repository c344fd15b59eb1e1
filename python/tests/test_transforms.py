"""A user's transform, on threads and in processes."""
# ruff: noqa: NPY002

import gc
import multiprocessing
import os
import random
import threading
import time

import numpy as np
import pytest

import quadrat as q
from support import PATIENCE, corners

WAYS = [{"transform_workers": 3}, {"transform_workers": 2, "transform_processes": True}]


def drawn(sample, seed):
    # Later samples overtake earlier ones.
    time.sleep(seed % 3 / 1000)
    return sample | {"seed": np.array(seed), "drawn": np.random.default_rng(seed).random(2)}


def from_globals(sample, seed):
    return sample | {"drawn": np.array([np.random.random(), random.random()])}


def seeding(sample, seed):
    np.random.seed(seed)
    time.sleep(0.001)
    return sample | {"drawn": np.random.random(1)}


def failing(sample, seed):
    if sample["meta"].index == 21:
        raise KeyError("the twenty-second")
    return sample


def dying(sample, seed):
    os._exit(3)


def column(batches, name):
    return np.concatenate([batch[name] for batch in batches]).tolist()


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("batch_size", [1, 5])
def test_order_and_seeds_are_those_of_one_thread(sampler, way, batch_size):
    alone = q.Loader(sampler, batch_size, transform=drawn, transform_workers=0)
    parallel = q.Loader(sampler, batch_size, transform=drawn, **way)
    for _ in range(2):
        ours, theirs = list(parallel), list(alone)
        assert corners(ours) == corners(theirs)
        assert column(ours, "drawn") == column(theirs, "drawn")
        assert column(ours, "seed") == [it.seed % 2**32 for own in ours for it in own["meta"]]


def test_samples_are_transformed_at_once_by_default(sampler):
    both = threading.Barrier(2, timeout=PATIENCE)

    def meeting(sample, seed):
        if sample["meta"].index in (20, 21):
            both.wait()
        return sample

    assert len(list(q.Loader(sampler, 4, threads=2, transform=meeting))) == 12


def test_the_global_generator_is_never_shared_by_threads(sampler):
    with pytest.warns(UserWarning, match="transform_processes"):
        batches = list(q.Loader(sampler, 4, transform=seeding, transform_workers=4))
    seeds = [meta.seed % 2**32 for batch in batches for meta in batch["meta"]]
    assert column(batches, "drawn") == [[np.random.RandomState(it).random()] for it in seeds]


def test_processes_seed_the_global_generators(sampler):
    batches = list(q.Loader(sampler, 4, transform=from_globals, transform_processes=True))
    seeds = [meta.seed % 2**32 for batch in batches for meta in batch["meta"]]
    expected = [[np.random.RandomState(it).random(), random.Random(it).random()] for it in seeds]
    assert column(batches, "drawn") == expected


@pytest.mark.parametrize("way", WAYS)
def test_an_error_comes_in_place_of_its_batch(sampler, way):
    batches = iter(q.Loader(sampler, 4, transform=failing, **way))
    assert [next(batches)["meta"][0].index for _ in range(5)] == [0, 4, 8, 12, 16]
    with pytest.raises(KeyError, match="twenty-second"):
        next(batches)


def test_a_dead_process_is_an_error(sampler):
    with pytest.raises(q.TransformError, match="has died"):
        list(q.Loader(sampler, 4, transform=dying, transform_processes=True))


@pytest.mark.parametrize("way", WAYS)
def test_the_state_counts_only_what_was_delivered(sampler, way):
    loader = q.Loader(sampler, 4, transform=drawn, **way)
    batches = iter(loader)
    for _ in range(5):
        next(batches)
    time.sleep(0.1)
    assert batches.remaining == 7
    resumed = q.Loader(sampler, 4)
    resumed.load_state_dict(loader.state_dict())
    assert corners(resumed) == corners(batches)


@pytest.mark.parametrize("way", WAYS)
def test_a_dropped_iterator_leaves_nothing_running(sampler, way):
    gc.collect()
    before = set(threading.enumerate())
    loader = q.Loader(sampler, 4, transform=drawn, **way)
    batches = iter(loader)
    for _ in range(4):
        next(batches)
    assert set(threading.enumerate()) > before
    del batches
    assert set(threading.enumerate()) <= before and not multiprocessing.active_children()


@pytest.mark.parametrize("way", WAYS)
def test_a_newer_iterator_stops_the_one_before(sampler, way):
    loader = q.Loader(sampler, 4, transform=drawn, **way)
    earlier = iter(loader)
    for _ in range(4):
        next(earlier)
    assert len(list(loader)) == 12
    with pytest.raises(q.ConfigError, match="newer"):
        next(earlier)


class UnsendableError(Exception):
    def __init__(self, what, why):
        super().__init__(f"{what}: {why}")


def raising(sample, seed):
    raise UnsendableError("band 3", "is missing")


def stopping(sample, seed):
    return sample if sample["meta"].index < 20 else next(iter([]))


@pytest.mark.parametrize("way", [*WAYS, {"transform_workers": 0}])
def test_a_transform_cannot_end_an_epoch(sampler, way):
    with pytest.raises(q.TransformError, match="StopIteration"):
        list(q.Loader(sampler, 4, transform=stopping, **way))


def test_an_error_that_cannot_leave_its_process_keeps_its_words(sampler):
    with pytest.raises(q.TransformError, match="band 3: is missing"):
        list(q.Loader(sampler, 4, transform=raising, transform_processes=True))
