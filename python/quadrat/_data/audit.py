"""What parts share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

from .. import _core
from .._drawn import Drawn
from .._record import Record, by_name, by_number, each
from .dataset import Dataset, core_of


class AuditPart(Record):
    """The files that a part has pixels of, and for each layer of labels each class's share."""

    files: int
    classes: dict[str, dict[int, float]]

    _converters: ClassVar = {"classes": by_name(by_number)}


class AuditPair(Record):
    """The area that two parts share, the distance between them, and the files at fault."""

    parts: list[str]
    shared_area: float
    distance: float | None
    offenders: list[list[str]]


class Audit(Drawn):
    """What parts share. Distances are in `unit`, and areas in its square.

    Its picture is a map of the parts, with the ground that they share in red.
    """

    has_leak: bool
    unit: str
    parts: dict[str, AuditPart]
    pairs: list[AuditPair]

    _converters: ClassVar = {"parts": by_name(AuditPart), "pairs": each(AuditPair)}


def audit(parts: Mapping[str, Dataset]) -> Audit:
    """Audits named datasets, such as folders of georeferenced chips that another tool made."""
    return Audit._around(_core.Audit([(name, core_of(part)) for name, part in parts.items()]))
