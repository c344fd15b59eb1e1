"""Which of the arrays that a transform gives are lists, with a row for each box."""

from collections.abc import Container, Sequence
from typing import Any

from .._types import Sample

_PER_BOX = ("label", "class", "score", "area", "crowd", "instance")


def _shape(value: Any) -> tuple[int, ...]:
    return (len(value),) if isinstance(value, list) else tuple(getattr(value, "shape", ()))


def listed(samples: Sequence[Sample], lists: Container[str], others: Sample) -> set[str]:
    """`lists` names the loader's own lists, and `others` has the arrays that it stacks."""
    shapes = {name: [_shape(sample[name]) for sample in samples] for name in samples[0]}
    new = {name: own for name, own in shapes.items() if name not in others and all(own)}
    boxes = {
        name
        for name, own in new.items()
        if all(shape[1:] == (4,) for shape in own)
        and (bool(lists) or "box" in name.lower() or len(set(own)) > 1)
    }
    counts = [[shape[0] for shape in shapes[name]] for name in boxes]
    # Where samples have equally many boxes, an image that was renamed may have as many bands.
    stacked = {_shape(values)[1:] for values in others.values()}
    return (
        boxes
        | {name for name in shapes if name in lists}
        | {
            name
            for name, own in new.items()
            if [shape[0] for shape in own] in counts
            and (set(own) - stacked or any(word in name.lower() for word in _PER_BOX))
        }
    )
