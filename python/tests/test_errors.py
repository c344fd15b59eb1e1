"""Exceptions that callers can tell apart, and warnings."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import quadrat as q
from support import coordinates, write_raster

Call = Callable[[Any, Any], object]

CASES: list[tuple[Call, type[q.Error], type[Exception], str]] = [
    (lambda d, s: q.Dataset(a=q.Image("no/such")), q.NotFoundError, FileNotFoundError, "no/such"),
    (lambda d, s: q.Dataset.from_config("no.toml"), q.NotFoundError, FileNotFoundError, "no.toml"),
    (lambda d, s: q.Dataset(image=d.layer_names), q.ConfigError, ValueError, "nor a layer"),
    (lambda d, s: q.Dataset(d.layer_names), q.ConfigError, ValueError, "name each layer"),
    (lambda d, s: q.RandomSampler(d, 9999), q.DataError, ValueError, "no window of size 9999"),
    (lambda d, s: q.RandomSampler(d, 8, count=-1), q.ConfigError, ValueError, "^count: .*-1"),
    (lambda d, s: q.RandomSampler(d, 8, min_valid=np.nan), q.ConfigError, ValueError, "min_valid"),
    (lambda d, s: q.RandomSampler(d, 8, seed=s), q.ConfigError, ValueError, "cannot be a setting"),
    (lambda d, s: q.RandomSampler(s, 8), q.ConfigError, ValueError, "not a dataset"),
    (lambda d, s: q.split.grid_cells(d, cell_size="5"), q.ConfigError, ValueError, "like 500m"),
    (lambda d, s: q.split.files(d, {"a=1,b": 1, "c": 1}), q.ConfigError, ValueError, "a=1,b"),
    (lambda d, s: q.split.grid_cells(d)["trian"], q.ConfigError, ValueError, "mean `train`"),
    (lambda d, s: q.split.grid_cells(d).save(__file__), q.WriteError, OSError, "force"),
    (lambda d, s: q.Loader(d), q.ConfigError, ValueError, "not a sampler"),
    (lambda d, s: q.Loader(s, memory=1000), q.BudgetError, ValueError, "MiB"),
    (lambda d, s: q.Loader(s, memory="lots"), q.ConfigError, ValueError, "^memory: .*512MiB"),
    (lambda d, s: q.Loader(s).set_epoch(-1), q.ConfigError, ValueError, "epoch is -1"),
    (lambda d, s: q.Loader(s).get(0, 48), q.ConfigError, ValueError, "no sample 48"),
    (lambda d, s: q.Loader(s).load_state_dict({}), q.Error, Exception, "state"),
    (
        lambda d, s: q.Loader(q.GridSampler(d, 8)).load_state_dict(q.Loader(s).state_dict()),
        q.ConfigError,
        ValueError,
        "other sampler settings",
    ),
]


@pytest.mark.parametrize(("call", "own", "builtin", "words"), CASES, ids=[c[3] for c in CASES])
def test_a_wrong_call_is_explained(
    data: q.Dataset,
    sampler: q.Sampler,
    call: Call,
    own: type[q.Error],
    builtin: type[Exception],
    words: str,
) -> None:
    with pytest.raises(own, match=words) as raised:
        call(data, sampler)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(copy, builtin)
    assert (type(copy), str(copy)) == (type(raised.value), str(raised.value))


def test_a_damaged_file_is_named(tmp_path: Path) -> None:
    path = write_raster(tmp_path / "damaged.tif", coordinates())
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\xff"))
    with pytest.raises(q.ReadError, match=r"damaged\.tif"):
        list(q.Loader(q.GridSampler(q.Dataset(image=q.Image(path)), 64)))


@pytest.mark.parametrize(
    ("transform", "kind", "words"),
    [
        (lambda sample, seed: 1 // 0, ZeroDivisionError, "zero"),
        (lambda sample, seed: None, q.TransformError, "returned NoneType"),
        (lambda sample, seed: {str(seed): 0}, q.TransformError, "different keys"),
        (lambda sample, seed: {"a": np.ones(sample["meta"].index)}, q.TransformError, "`a`"),
    ],
)
def test_a_failed_transform(sampler: q.Sampler, transform: Any, kind: Any, words: str) -> None:
    with pytest.raises(kind, match=words):
        next(iter(q.Loader(sampler, batch_size=2, transform=transform)))


def test_a_layer_cannot_hide_another_key_of_a_batch(scenes: Path) -> None:
    with pytest.raises(q.ConfigError, match="meta"):
        q.Loader(q.GridSampler(q.Dataset(meta=q.Image(scenes / "image")), 8))


def test_warnings_point_at_the_caller(tmp_path: Path) -> None:
    write_raster(tmp_path / "large.tif", coordinates(64))
    write_raster(tmp_path / "small.tif", coordinates(8), 100)
    (tmp_path / "broken.tif").write_text("no raster")
    with pytest.warns(q.QuadratWarning) as caught:
        data = q.Dataset(image=q.Image(tmp_path), skip_unreadable=True)
        q.RandomSampler(data, 32)
        q.split.files(data, [1, 1])
    assert {warning.filename for warning in caught} == {__file__}
    assert len({warning.lineno for warning in caught}) == 3
    assert "broken.tif" in str(caught[0].message)
    assert "small.tif" in str(caught[1].message)


def test_periods_that_were_edited_to_overlap_are_refused(scenes: Path, tmp_path: Path) -> None:
    data = q.Dataset(image=q.Image(scenes / "image", pattern=r"_(?P<date>\d{8})"))
    path = tmp_path / "split.geojson"
    q.split.time(data, {"train": "2020..2021", "val": "2022..2023"}).save(path)
    path.write_text(path.read_text().replace("2022..", "2021.."))
    with pytest.raises(q.ConfigError, match=r"2020\.\.2021 and 2021\.\.2023 overlap"):
        q.Split.load(path, data)


def test_ranks_that_would_see_few_neighbourhoods_are_warned(data: q.Dataset) -> None:
    usual, wide = (q.RandomSampler(data, 4, order="pooled", mix=mix) for mix in (16, 64))
    with pytest.warns(q.QuadratWarning, match="only 2 neighbourhoods.* mix to 64"):
        q.Loader(usual, 16, world_size=8)
    for sampler, ranks in [(usual, 1), (usual, 2), (usual, 3), (wide, 8)]:
        assert q.Loader(sampler, 16, world_size=ranks).warnings == []


def test_counts_beyond_a_limit_or_of_the_wrong_type_are_refused(data: q.Dataset) -> None:
    with pytest.raises(q.ConfigError, match="room for 256 samples"):
        q.Loader(q.RandomSampler(data, 16, count=1000)).preview(1000)
    with pytest.raises(q.ConfigError, match="256 parts"):
        q.split.folds(10**9)
    count: Any = 1e4
    with pytest.raises(q.ConfigError, match=r"count: is .*10000\.0.*; give a whole number"):
        q.RandomSampler(data, 16, count=count)
