"""quadrat's loader and writer, in a budget that does not grow with the threads."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import quadrat
from long_runs.loops import ARRAY_SHAPE, CHUNK, ZSTD_LEVEL
from quadrat_cli import DEFAULT_BUDGET_MIB
from quadrat_python import open_sampler

MEMORY = f"{DEFAULT_BUDGET_MIB}MiB"


def open_loader(loading: Mapping[str, Any], **sampler: Any) -> quadrat.Loader:
    return quadrat.Loader(open_sampler(**sampler), **{"memory": MEMORY, **loading})


@contextmanager
def open_writer(path: Path, threads: int) -> Iterator[Callable[..., None]]:
    layout = quadrat.WriteOptions(block=CHUNK, codec="zstd", level=ZSTD_LEVEL)
    with quadrat.Writer(
        path, ARRAY_SHAPE, "uint16", write=layout, memory=MEMORY, threads=threads
    ) as writer:
        yield writer.write
