"""Runs a model over the jobs of one map."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .._types import AnyPath
from .._writing.convert import convert
from .._writing.jobs import Jobs
from ..errors import ConfigError, WriteError
from ._features import is_layer, refuse_existing, tracer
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
        exports = [Path(it) for it in ([export] if isinstance(export, str | os.PathLike) else export)]
        if settings["boxes"]:
            raise ConfigError("jobs make a map, and no boxes; drop `boxes`, or the jobs")
        if exports and settings["date"] is not None:
            raise ConfigError("a store with a time axis cannot be exported; drop `export`")
        if settings["features"] and not any(map(is_layer, exports)):
            unused = next(iter(settings["features"]))
            raise ConfigError(f"`{unused}` is no setting of a map; drop it, or `export` polygons")
        self._prediction = prediction
        self._exports = {path: self._exporter(path) for path in exports}
        self.jobs = Jobs(
            prediction.sampler,
            output,
            rank=share[0],
            world_size=share[1],
            **{name: settings[name] for name in ("job_size", "date", "remote")},
            **identity,
            **prediction.stitching() | {"force": settings["force"] and may_replace},
        )
        # An export follows the last job, so one that is older is of another map.
        found = [] if settings["force"] else [path for path in exports if path.exists()]
        if found and self.jobs.remaining():
            refuse_existing(found[0])
        self.paths = [output if "://" in str(output) else Path(output), *exports]

    def _exporter(self, path: Path) -> Callable[[str], object]:
        prediction, settings = self._prediction, self._prediction.settings
        if is_layer(path):
            return tracer(prediction, path, has_scores=False)
        if not path.name.lower().endswith((".tif", ".tiff", ".nii", ".nii.gz")):
            raise ConfigError(f"{path}: cannot be exported; end it in .tif, .nii.gz or .gpkg")
        own = {name: settings[name] for name in ("remote", "force")} | prediction.resources
        return lambda store: convert(store, path, **own)

    def run(self, job: int) -> None:
        with self.jobs.stitcher(job) as stitcher:
            self._prediction.fill(stitcher, progress=False)

    def finish(self) -> bool:
        """Takes the last step if all jobs are finished, and says if they are."""
        if not self.jobs.finish():
            return False
        force = self._prediction.settings["force"]
        for path, export in self._exports.items():
            try:
                if force or not path.exists():
                    export(os.fspath(self.paths[0]))
            except WriteError:
                # Two ranks may end at once, and then one is first.
                if force or not path.exists():
                    raise
        return True
