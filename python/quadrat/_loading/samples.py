"""From a batch to its samples, and back."""

from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any

from .._types import Batch, Sample, Transform
from ..errors import TransformError
from .lists import listed

Stack = Callable[[list[Any]], Any]


def sample_of(batch: Batch, number: int) -> Sample:
    """Views of one sample's arrays."""
    return {name: values[number] for name, values in batch.items()}


def seed_of(sample: Sample) -> int:
    """NumPy's global generator takes no more than 32 bits."""
    return int(sample["meta"].seed) % 2**32


def transformed(sample: Sample, transform: Transform) -> Sample:
    meta = sample["meta"]
    try:
        changed = transform(sample, seed_of(sample))
    except StopIteration as error:
        # It would pass for the end of the epoch.
        raise TransformError(
            f"the transform raised StopIteration on sample {meta.index}"
        ) from error
    if not isinstance(changed, Mapping):
        raise TransformError(
            f"the transform returned {type(changed).__name__}; it must return the sample, a dict"
        )
    return {"meta": meta, **changed}


def joined(batch: Batch, samples: Sequence[Sample], stack: Stack) -> Batch:
    """A batch of what its samples have become."""
    if any(sample.keys() != samples[0].keys() for sample in samples):
        raise TransformError("the transform gave samples different keys; give all the same")
    names = [name for name in samples[0] if name != "meta"]
    # Boxes and their classes differ in length from sample to sample.
    lists = {name for name, values in batch.items() if isinstance(values, list)}
    lists = listed(samples, lists, {name: batch[name] for name in batch.keys() - lists})
    return {"meta": batch["meta"]} | {name: _column(samples, name, lists, stack) for name in names}


def _column(samples: Sequence[Sample], name: str, lists: Container[str], stack: Stack) -> Any:
    values = [sample[name] for sample in samples]
    if name in lists:
        return values
    shapes = {
        (len(it),) if isinstance(it, list) else tuple(getattr(it, "shape", ())) for it in values
    }
    if len(shapes) > 1:
        raise TransformError(
            f"the transform gave `{name}` the shapes {sorted(shapes)} in one batch; "
            "give all samples one shape, or use batches of 1"
        )
    return stack(values)
