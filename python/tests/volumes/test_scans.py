"""Every slice of every file, with all its coils and its reconstruction."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from .kit import Array, run, sample, write_scans

Scans = dict[str, tuple[Array, Array]]
DATA = "--config q.toml --size all,all"


@pytest.fixture
def scans() -> Scans:
    Path("q.toml").write_text(
        'layers.kspace = { kind = "image", paths = "scans/*.h5/kspace", axes = "zcyx" }\n'
        'layers.target = { kind = "image", paths = "scans/*.h5/target" }'
    )
    return write_scans("scans")


def slices(scans: Scans) -> list[tuple[str, int]]:
    return [(source, z) for source, (kspace, _) in scans.items() for z in range(len(kspace))]


@pytest.mark.parametrize("shuffle", ["", "--shuffle"])
def test_a_grid_gives_each_slice_once(scans: Scans, shuffle: str) -> None:
    chips = sample(f"{DATA} --sampler grid {shuffle}")
    order = [(chip.source, chip.start[0]) for chip in chips]
    assert sorted(order) == slices(scans)
    assert (order != slices(scans)) == bool(shuffle)
    for chip, (source, z) in zip(chips, order, strict=True):
        assert_array_equal(chip.arrays["kspace"], scans[source][0][z], strict=True)
        assert_array_equal(chip.arrays["target"], scans[source][1][z, None], strict=True)


def test_random_slabs_and_whole_scans(scans: Scans) -> None:
    for size in ("2,all,all", "all"):
        for chip in sample(f"--config q.toml --size {size} --count 12"):
            kspace, target = scans[chip.source]
            depth = slice(chip.start[0], None if size == "all" else chip.start[0] + 2)
            assert_array_equal(chip.arrays["kspace"], kspace[depth].swapaxes(0, 1))
            assert_array_equal(chip.arrays["target"][0], target[depth])


def test_stats_take_in_the_whole_of_each_layer(scans: Scans) -> None:
    layers = json.loads(run("stats --config q.toml --json"))["parts"]["all"]["layers"]
    first_coil = np.concatenate([kspace[:, 0].real.ravel() for kspace, _ in scans.values()])
    targets = np.concatenate([target.ravel() for _, target in scans.values()])
    for name, values in (("kspace", first_coil), ("target", targets)):
        assert layers[name]["valid"] == values.size
        assert_allclose(layers[name]["bands"][0]["mean"], values.mean(dtype=float))


@pytest.mark.parametrize("rule", ["--by file", r"--by group --group ^p\d+"])
def test_scans_are_assigned_whole(scans: Scans, rule: str) -> None:
    run(f"split {DATA} {rule} --fractions 1,1,1 -o split.geojson --map split.png")
    assert "No leak" in run("audit --config q.toml --split split.geojson")
    parts = [
        sample(f"{DATA} --sampler grid --split split.geojson --part {part}")
        for part in ("train", "val", "test")
    ]
    assert sorted((chip.source, chip.start[0]) for chips in parts for chip in chips) == slices(
        scans
    )
    units = [
        {chip.source.split("_")[0] if "group" in rule else chip.source for chip in chips}
        for chips in parts
    ]
    assert sum(map(len, units)) == len(set().union(*units))
