"""HDF5 arrays whose values lie in other files, which the library would fill in for."""

import os

import h5py
import numpy as np
import pytest

import quadrat as q

VALUES = np.arange(1, 65, dtype="i2").reshape(8, 8)


def loader(path):
    return q.Loader(q.GridSampler(q.Dataset(image=q.Image(path / "a.h5/v")), 8))


def write_source(folder, name="part", rows=8):
    with h5py.File(folder / "new.h5", "w") as file:
        file[name] = VALUES[:rows]
    (folder / "new.h5").replace(folder / "source.h5")


@pytest.mark.parametrize("rows", [np.s_[:], np.s_[4:]])
@pytest.mark.parametrize("damage", [{"name": "other"}, {"rows": 6}])
def test_a_virtual_array_needs_all_of_its_sources(tmp_path, rows, damage):
    write_source(tmp_path)
    layout = h5py.VirtualLayout((8, 8), "i2")
    layout[rows] = h5py.VirtualSource("source.h5", "part", (8, 8))[rows]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_virtual_dataset("v", layout)
    assert np.array_equal(loader(tmp_path).get(0, 0)["image"][0, rows], VALUES[rows])
    running = loader(tmp_path)
    write_source(tmp_path, **damage)
    with pytest.raises(q.ReadError, match=r"source\.h5: has changed"):
        running.get(0, 0)
    with pytest.raises(q.DataError, match=r"`part` in .*source\.h5"):
        loader(tmp_path)


def test_a_short_external_file_is_an_error(tmp_path):
    raw = tmp_path / "values.raw"
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("v", data=VALUES, external=[(str(raw), 0, h5py.h5f.UNLIMITED)])
    assert np.array_equal(loader(tmp_path).get(0, 0)["image"][0], VALUES)
    os.truncate(raw, 100)
    with pytest.raises(q.ReadError, match=r"values\.raw, which is truncated"):
        loader(tmp_path)
