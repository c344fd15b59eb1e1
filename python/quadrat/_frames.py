"""GeoDataFrames and DataFrames, which reach the crate as the bytes of a file."""

import hashlib
import io
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .errors import ConfigError, Error

# Stands for the folder in settings, as each process has its own.
_FOLDER = "/quadrat-frames/"


def take_frames(settings: dict[str, Any], *keys: str) -> dict[str, bytes]:
    """Puts a path in place of each table among these settings, and returns the bytes by path."""
    frames = {}

    def named(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [named(item) for item in value]
        if not hasattr(value, "iloc") or not (value.ndim == 2 or hasattr(value, "geometry")):
            return value
        name, content = _saved(value)
        # One table in two layers is one file, so that its boxes number its instances.
        path = f"{_FOLDER}{hashlib.sha256(content).hexdigest()[:8]}/{name}"
        frames[path] = content
        return path

    settings.update({key: named(settings[key]) for key in keys if key in settings})
    return frames


def _saved(frame: Any) -> tuple[str, bytes]:
    if not hasattr(frame, "to_file"):
        return "DataFrame.csv", frame.to_csv(index=frame.index.name is not None).encode()
    content = io.BytesIO()
    try:
        frame = frame if frame.ndim == 2 else frame.to_frame("geometry")
        frame.to_file(content, driver="FlatGeobuf", layer="frame", SPATIAL_INDEX="NO")
    except Exception as error:
        raise ConfigError(
            f"the GeoDataFrame cannot be read ({error}); keep its geometry and the columns you need"
        ) from error
    return "GeoDataFrame.fgb", content.getvalue()


@contextmanager
def frames_as_files(settings: str, frames: Mapping[str, bytes]) -> Iterator[str]:
    """The settings' JSON with real paths, for as long as the crate takes to read them."""
    if not frames:
        yield settings
        return
    with TemporaryDirectory() as folder:
        for path, content in frames.items():
            file = Path(folder, path.removeprefix(_FOLDER))
            file.parent.mkdir()
            file.write_bytes(content)
        try:
            yield settings.replace(f'"{_FOLDER}', json.dumps(f"{folder}/")[:-1])
        except Error as error:
            temporary = rf"{re.escape(folder)}/\w+/(\w+)\.\w+"
            error.args = (re.sub(temporary, r"the \1", str(error)),)
            raise
