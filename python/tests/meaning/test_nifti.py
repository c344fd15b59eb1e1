"""NIfTI scans, judged by nibabel."""

import gzip
import itertools
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import quadrat as q

from .scans import check_windows, samples, whole

nib: Any = pytest.importorskip("nibabel")
RNG = np.random.default_rng(3)
AFFINE = np.array([[0.8, 0, 0, -90.1], [0, 0.7, 0, 31.3], [0, 0, 2.5, 7], [0, 0, 0, 1]])
TURNS = [
    np.column_stack([order, signs])
    for order in itertools.permutations(range(3))
    for signs in itertools.product([1, -1], repeat=3)
]


def scan(*shape: int, affine: Any = AFFINE, dtype: str = "i2") -> Any:
    return nib.Nifti1Image(RNG.integers(0, 99, shape).astype(dtype), affine, dtype=dtype)


def saved(image: Any, path: Path) -> Path:
    nib.save(image, path)
    return path


def tilted(angle: float) -> Any:
    return nib.affines.from_matvec(nib.eulerangles.euler2mat(angle, angle / 2, -angle)) @ AFFINE


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_every_orientation_reads_as_ras(tmp_path: Path, name: str) -> None:
    image = scan(7, 6, 5)
    for turn in TURNS:
        path = saved(image.as_reoriented(turn), tmp_path / name)
        check_windows(path, image.get_fdata().T[None], (2, 3, 4))


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i4", "u8", "f4", "f8", "c8", "c16"])
def test_types_versions_and_byte_orders(tmp_path: Path, dtype: str) -> None:
    values = RNG.integers(0, 99, (4, 3, 2)).astype(dtype)
    for kind, order in itertools.product([nib.Nifti1Image, nib.Nifti2Image], "<>"):
        image = kind(
            values, np.diag([-1, 1, 1, 1]), kind.header_class(endianness=order), dtype=dtype
        )
        read = whole(saved(image, tmp_path / "a.nii"))
        assert read.dtype == dtype
        np.testing.assert_array_equal(read[0, 0], values[::-1].T)


def test_the_slope_applies_under_cast(tmp_path: Path) -> None:
    image = nib.Nifti1Image(RNG.normal(size=(4, 3, 2)) * 500, AFFINE, dtype="i2")
    path = saved(image, tmp_path / "a.nii.gz")
    batch = next(iter(q.Loader(q.GridSampler(q.Dataset(x=q.Image(path)), "all"), cast=True)))
    np.testing.assert_allclose(batch["x"][0, 0], nib.load(path).get_fdata().T, atol=1e-3)


@pytest.mark.parametrize("angle", [0, 0.2])
def test_a_label_lines_up_however_it_is_stored(tmp_path: Path, angle: float) -> None:
    image = scan(9, 8, 7, affine=tilted(angle))
    ct = saved(image.as_reoriented(TURNS[6]), tmp_path / "ct.nii.gz")
    for number, turn in enumerate(TURNS[::5]):
        label = image.slicer[2:8, 1:7, 3:6].as_reoriented(turn)
        if number % 2:
            label.set_qform(label.affine, 1)
            label.set_sform(None, 0)
        mask = q.Mask(saved(label, tmp_path / "label.nii"))
        batches = samples((3, 6, 6), x=q.Image(ct), y=mask)
        assert len(batches) == 1
        for name in "xy":
            np.testing.assert_array_equal(
                batches[0][name].squeeze(), image.get_fdata()[2:8, 1:7, 3:6].T
            )


def test_scans_that_cannot_be_compared_are_refused(tmp_path: Path) -> None:
    ct = q.Image(saved(scan(6, 6, 6, affine=tilted(0.2)), tmp_path / "ct.nii"))
    for affine, words in [(tilted(0.1), "oblique"), (None, "orientation")]:
        with pytest.raises(q.Error, match=words):
            q.Dataset(x=ct, y=q.Mask(saved(scan(6, 6, 6, affine=affine), tmp_path / "label.nii")))


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_further_axes_are_bands_or_steps(tmp_path: Path, name: str) -> None:
    image = scan(5, 4, 3, 2)
    path, values = saved(image, tmp_path / name), image.get_fdata().T
    np.testing.assert_array_equal(whole(path), values[None])
    image.header.set_xyzt_units("mm", "sec")
    with pytest.raises(q.Error, match="`tzyx` or `czyx`"):
        whole(saved(image, path))
    np.testing.assert_array_equal(whole(path, axes="tzyx"), values[:, None])
    both = scan(5, 4, 3, 2, 3)
    np.testing.assert_array_equal(whole(saved(both, path)), both.get_fdata().T.swapaxes(0, 1))


def test_windows_of_a_large_gzip_with_several_members(tmp_path: Path) -> None:
    values = (np.arange(128 * 128 * 100, dtype="i4") // 7).reshape(100, 128, 128)
    stored = nib.Nifti1Image(values.T, np.diag([1, 1, -1, 1])).to_bytes()
    path = tmp_path / "a.nii.gz"
    path.write_bytes(b"".join(gzip.compress(it, 1) for it in (stored[:99], stored[99:])))
    check_windows(path, values[None, ::-1], (9, 16, 16))


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_damage_is_an_error(tmp_path: Path, name: str) -> None:
    path = saved(scan(20, 20, 20), tmp_path / name)
    stored = path.read_bytes()
    path.write_bytes(stored[:-900])
    with pytest.raises(q.ReadError, match="truncated"):
        whole(path)
    if name.endswith("gz"):
        path.write_bytes(stored[:-8] + bytes(8))
        with pytest.raises(q.ReadError, match="checksum"):
            whole(path)
