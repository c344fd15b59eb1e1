"""From a batch to its samples, and back."""

from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any

from .._types import Batch, Sample, Transform
from ..errors import TransformError

Stack = Callable[[list[Any]], Any]


def sample_of(batch: Batch, number: int, transform: Transform | None) -> Sample:
    """Views of one sample's arrays, after any transform."""
    sample = {name: values[number] for name, values in batch.items()}
    if transform is None:
        return sample
    meta = sample["meta"]
    changed = transform(sample, meta.seed)
    if not isinstance(changed, Mapping):
        raise TransformError(
            f"the transform returned {type(changed).__name__}; it must return the sample, a dict"
        )
    return {"meta": meta, **changed}


def lists_in(batch: Batch) -> set[str]:
    """The names of boxes and their classes, which differ in length from sample to sample."""
    return {name for name, values in batch.items() if isinstance(values, list)}


def transformed(batch: Batch, transform: Transform, stack: Stack) -> Batch:
    samples = [sample_of(batch, number, transform) for number in range(len(batch["meta"]))]
    if any(sample.keys() != samples[0].keys() for sample in samples):
        raise TransformError("the transform gave samples different keys; give all the same")
    names = [name for name in samples[0] if name != "meta"]
    lists = lists_in(batch)
    return {"meta": batch["meta"]} | {name: _joined(samples, name, lists, stack) for name in names}


def _joined(samples: Sequence[Sample], name: str, lists: Container[str], stack: Stack) -> Any:
    values = [sample[name] for sample in samples]
    if name in lists:
        return values
    shapes = {tuple(getattr(value, "shape", ())) for value in values}
    if len(shapes) > 1:
        raise TransformError(
            f"the transform gave `{name}` the shapes {sorted(shapes)} in one batch; "
            "give all samples one shape, or use batches of 1"
        )
    return stack(values)
