"""What lies beside a volume in its file: attributes and small arrays."""

import h5py
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

import quadrat as q


def sampling_mask(number):
    return np.arange(10 + 2 * (number % 2)) % (2 + number) == 0


@pytest.fixture(params=["h5", "zarr"])
def scans(request, tmp_path):
    for number in range(12):
        path, mask = tmp_path / f"{number:02}.{request.param}", sampling_mask(number)
        arrays = {"kspace": np.full((2, 8, len(mask)), number, "f4"), "mask": mask.astype("f4")}
        file = h5py.File(path, "w") if request.param == "h5" else zarr.open_group(path, mode="w")
        file.attrs["patient_id"] = f"P{number % 4}"
        for name, values in arrays.items():
            file[name] = values
        getattr(file, "close", int)()
    return q.Dataset(kspace=q.Image(tmp_path / f"*.{request.param}/kspace"))


def test_a_split_keeps_each_patient_in_one_part(scans):
    split = q.split.groups(scans, [0.5, 0.5], group="patient_id")
    loaders = [q.Loader(q.GridSampler(split[name], "all")) for name in split]
    patients = [[int(batch["kspace"].max()) % 4 for batch in own] for own in loaders]
    assert list(map(len, patients)) == [6, 6]
    assert not set(patients[0]) & set(patients[1])


def test_a_side_array_comes_with_each_slice(scans):
    sampler = q.GridSampler(scans, ("all", "all"), shuffle=True)
    for batch in q.Loader(sampler, 3, ragged=True, side_arrays="mask"):
        for kspace, mask in zip(batch["kspace"], batch["mask"], strict=True):
            wanted = sampling_mask(int(kspace.max()))
            assert_array_equal(mask, np.pad(wanted, (0, kspace.shape[-1] - len(wanted))))
    with pytest.raises(q.NotFoundError, match="no array `masks` beside it"):
        q.Loader(sampler, side_arrays="masks")
