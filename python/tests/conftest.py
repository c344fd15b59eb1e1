import os
import signal
import sys
from pathlib import Path

import pytest

import quadrat as q
from support import open_scenes, write_scenes

# Other processes must find the same package, and the tests' own modules.
os.environ["PYTHONPATH"] = os.pathsep.join(
    [str(Path(q.__file__).parents[1]), str(Path(__file__).parent)]
)

# Albumentations would ask the network for its latest version.
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

# A background job starts with Ctrl-C ignored, and would hand that down to the programs under test.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, a test that lacks its corpus or a package fails."""
    report = yield
    if report.skipped and os.environ.get("CI") and sys.platform == "linux":
        report.outcome = "failed"
        report.longrepr = f"CI may skip no test: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def scenes(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return write_scenes(tmp_path_factory.mktemp("scenes"), 4)


@pytest.fixture(scope="session")
def data(scenes: Path) -> q.Dataset:
    return open_scenes(scenes)


@pytest.fixture(scope="session")
def split(data: q.Dataset) -> q.Split:
    return q.split.grid_cells(data, {"train": 0.7, "val": 0.3}, cell_size="64px", size=16, seed=3)


@pytest.fixture(scope="session")
def sampler(split: q.Split) -> q.Sampler:
    return q.RandomSampler(split["train"], size=16, count=48, seed=5)
