"""Keyword arguments on their way to the crate, which checks them and knows their defaults."""

import json
import math
import operator
import os
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

from ._core import redact
from .errors import ConfigError


def given(arguments: Mapping[str, Any], *others: str) -> dict[str, Any]:
    """The arguments that were set, from a function's `locals()`, less those named."""
    skipped = {"self", "cls", "__class__", *others}
    return {
        name: value
        for name, value in arguments.items()
        if name not in skipped and value is not None
    }


def plain(value: Any) -> Any:
    """A value in the types of JSON."""
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Settings):
        return value._settings
    if isinstance(value, os.PathLike | bytes):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return {str(plain(key)): plain(item) for key, item in value.items()}
    if isinstance(value, timedelta):
        return f"{value.total_seconds():.0f}s"
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if getattr(getattr(value, "dtype", None), "kind", None) == "M" and not value.shape:
        return str(value)
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if hasattr(value, "to_wkt"):
        return value.to_wkt()
    if isinstance(value, Iterable):
        return [plain(item) for item in value]
    shown = redact(repr(value))
    raise ConfigError(f"{shown} cannot be a setting; give text, a number, a path or a list")


def time_span(time: Any) -> Any:
    """A date as it is, and a first and a last one as `first..last`."""
    ends = (time.start, time.stop) if isinstance(time, slice) else time
    return (
        "..".join(str(plain(end) or "") for end in ends) if isinstance(ends, list | tuple) else time
    )


def to_json(value: Any) -> str:
    return json.dumps(plain(value))


def describe(owner: object, *leading: object, **settings: Any) -> str:
    """A `repr` in the form of a call, without the passwords and signatures of URLs."""
    named = (f"{name}={value!r}" for name, value in settings.items() if value is not False)
    text = ", ".join(map(redact, [*map(repr, leading), *named]))
    return f"{type(owner).__name__}({text})"


class Settings:
    """One of the crate's option structs."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings: dict[str, Any] = plain(settings)

    def __repr__(self) -> str:
        return describe(self, **self._settings)


def counter(name: str, value: int) -> int:
    if not 0 <= operator.index(value) < 2**63:
        raise ConfigError(f"{name} is {value}; give a whole number from 0")
    return value
