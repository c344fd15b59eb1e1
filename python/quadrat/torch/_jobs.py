"""Runs a model over the jobs of one map."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from .._settings import plain, to_json
from .._types import AnyPath
from .._writing.convert import convert
from .._writing.jobs import Jobs
from .._writing.options import WriteOptions
from .._writing.polygons import polygonize
from ..errors import ConfigError, WriteError
from ._features import is_layer, tracing
from ._fingerprint import digest
from ._prediction import Prediction


class JobRunner:
    """`share` is this process's rank, and the number of all."""

    def __init__(
        self,
        prediction: Prediction,
        output: AnyPath,
        identity: Mapping[str, Any],
        share: tuple[int, int],
        may_replace: bool = True,
    ) -> None:
        settings = prediction.settings
        export = settings["export"]
        exports = [
            Path(it) for it in ([export] if isinstance(export, str | os.PathLike) else export)
        ]
        if settings["boxes"]:
            raise ConfigError("jobs make a map, and no boxes; drop `boxes`, or the jobs")
        if exports and settings["date"] is not None:
            raise ConfigError("a store with a time axis cannot be exported; drop `export`")
        if settings["features"] and not any(map(is_layer, exports)):
            unused = next(iter(settings["features"]))
            raise ConfigError(f"`{unused}` is no setting of a map; drop it, or `export` polygons")
        self._prediction = prediction
        self._exports = {path: self._exporter(path) for path in exports}
        force: dict[str, Any] = {"force": settings["force"] and may_replace}
        self.jobs = Jobs(
            prediction.sampler,
            output,
            rank=share[0],
            world_size=share[1],
            **{name: settings[name] for name in ("job_size", "date", "remote")},
            **identity,
            **prediction.stitching() | force,
        )
        # Those that are not listed are the map's, which the store knows.
        self._export_settings = digest(None, to_json(sorted(settings["features"].items())))
        if not settings["force"]:
            for path in exports:
                self._has_export(path)
        self.paths = [output if "://" in str(output) else Path(output), *exports]

    def _exporter(self, path: Path) -> Callable[[str], object]:
        prediction, settings = self._prediction, self._prediction.settings
        if is_layer(path):
            return partial(polygonize, path=path, **tracing(prediction, path, has_scores=False))
        if not path.name.lower().endswith((".tif", ".tiff")):
            raise ConfigError(f"{path}: cannot be exported; end it in .tif, or .gpkg for polygons")
        prediction.keep_inputs_from(path)
        write = WriteOptions(**plain(settings["write"] or {}) | {"shard": None})
        own = {name: settings[name] for name in ("remote", "force")} | prediction.resources
        return partial(convert, output=path, write=write, **own)

    def _has_export(self, path: Path) -> bool:
        """Whether it exists. It fails unless this map and these settings gave it."""
        exists = path.exists()
        if exists and self.jobs._core.export(str(path.resolve())) != self._export_settings:
            raise WriteError(
                f"{path}: already exists, and is not this export; delete it, or choose another name"
            )
        return exists

    def run(self, job: int) -> None:
        with self.jobs.stitcher(job) as stitcher:
            self._prediction.fill(stitcher, progress=False)

    def finish(self) -> bool:
        """Takes the last step if all jobs are finished, and says if they are."""
        if not self.jobs.finish():
            return False
        force = self._prediction.settings["force"]
        for path, export in self._exports.items():
            if not force and self._has_export(path):
                continue
            self.jobs._core.mark_export(str(path.resolve()), self._export_settings)
            try:
                export(os.fspath(self.paths[0]))
            except WriteError:
                # Two ranks may end at once, and then one is first.
                if force or not path.exists():
                    raise
        return True
