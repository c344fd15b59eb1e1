"""The scores of a predicted map, or of predicted objects."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Literal

from .. import _core
from .._drawn import Drawn
from .._record import Record, by_name, by_number
from .._settings import given, to_json
from .._types import Length, Paths
from .._warn import warn
from ..errors import ConfigError
from .dataset import Dataset, core_of
from .layers import Nodata


class Score(Record):
    """A score and its 95% interval.

    The ends are None if there are too few cells, and the value if it is undefined, as is the
    precision of a class that is never predicted.
    """

    value: float | None
    low: float | None
    high: float | None


class ClassScores(Record):
    """The scores of a class. Of the `pixels` that are labelled as it, `missing` count as wrong."""

    name: str | None
    pixels: int
    missing: int
    iou: Score
    precision: Score
    recall: Score
    f1: Score

    _converters: ClassVar = dict.fromkeys(["iou", "precision", "recall", "f1"], Score)


class ObjectClassScores(Record):
    """The scores of the objects of a class. `matched` of those that were `predicted` are right.

    `ap` is average precision as a mean over the IoUs from 0.5 to 0.95.
    """

    name: str | None
    labelled: int
    predicted: int
    matched: int
    precision: Score
    recall: Score
    f1: Score
    ap: Score
    ap50: Score
    ap75: Score

    _converters: ClassVar[Mapping[str, Callable[[Any], Any]]] = dict.fromkeys(
        ["precision", "recall", "f1", "ap", "ap50", "ap75"], Score
    )


class ObjectScores(ObjectClassScores):
    """The scores of all objects. Average precision is a mean over the classes that are labelled."""

    compare: Literal["boxes", "outlines"]
    min_iou: float
    classes: dict[int, ObjectClassScores]

    _converters: ClassVar = {
        **ObjectClassScores._converters,
        "classes": lambda items: by_name(ObjectClassScores)(by_number(items)),
    }


def _score(fields: Mapping[str, Any] | None) -> Score | None:
    return None if fields is None else Score(fields)


def _classes(classes: Mapping[str, Any]) -> dict[int, ClassScores]:
    return {number: ClassScores(fields) for number, fields in by_number(classes).items()}


class Evaluation(Drawn):
    """The scores of a map. One of classes has no `rmse`, `mae` or `r2`; one of values only those.

    `confusion` has a row for each true class and a column for each predicted one, in the order of
    `classes`. Vectors have only `objects` and `cells`. `to_png` draws the accuracy, the RMSE or the
    F1 of each cell.
    """

    pixels: int
    missing: int
    cells: int
    accuracy: Score | None
    mean_iou: Score | None
    classes: dict[int, ClassScores]
    confusion: list[list[int]]
    rmse: Score | None
    mae: Score | None
    r2: Score | None
    objects: ObjectScores | None
    warnings: list[str]

    _converters: ClassVar = {
        "classes": _classes,
        "objects": lambda fields: None if fields is None else ObjectScores(fields),
        **dict.fromkeys(["accuracy", "mean_iou", "rmse", "mae", "r2"], _score),
    }


def evaluate(
    dataset: Dataset,
    prediction: Paths,
    *,
    labels: str | None = None,
    holds: Literal["classes", "scores", "values"] | None = None,
    classes: Sequence[int] | None = None,
    threshold: float | None = None,
    remap: Mapping[int, int] | None = None,
    ignore: int | None = None,
    missing: Literal["refuse", "wrong", "skip"] = "refuse",
    nodata: Nodata | None = None,
    date_pattern: str | None = None,
    cell_size: Length | None = None,
    compare: Literal["boxes", "outlines"] | None = None,
    min_iou: float | None = None,
    min_score: float | None = None,
) -> Evaluation:
    """Scores a predicted map on each labelled pixel of a dataset or a part, once.

    If the prediction is vectors, it scores each object once.

    Args:
        prediction: The maps or the vectors: files, folders, globs or URLs, on any grid.
        labels: The layer that holds the labels; by default the only mask or target, or for
            objects the only layer of boxes or instances.
        holds: What the map's numbers are, where they could be read in two ways.
        classes: The class of each band of scores, or the two that one band tells apart. By default
            they count from 0.
        threshold: One band of scores gives the second class above this. By default the scores
            must be from 0 to 1, and it is 0.5.
        remap: Replaces classes of the labels, as the loader did for training.
        ignore: Labels of this value, after `remap`, are not scored.
        missing: What becomes of labelled pixels that have no prediction.
        nodata: The value of the map's gaps in place of its own, or `"none"`.
        date_pattern: A regular expression whose group `date` finds the date in a map's name. Maps
            that are named as `predict` names them need none.
        cell_size: The side of the cells that are resampled for the intervals. By default they are
            the cells, files or groups of the part's split, or else the cells that a split would
            have.
        compare: What is compared of objects; by default boxes if the labels or the predictions
            are boxes.
        min_iou: The IoU from which an object is right, for precision, recall and F1; 0.5 by
            default.
        min_score: Objects with a lower score do not count for precision, recall and F1.
    """
    if getattr(prediction, "ndim", 0) > 1:
        raise ConfigError("`prediction` is an array; write it as a map, and give its path")
    settings = to_json(given(locals(), "dataset"))
    evaluation = Evaluation._around(_core.Evaluation(core_of(dataset), settings))
    warn(evaluation.warnings)
    return evaluation
