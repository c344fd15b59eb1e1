"""Prints how often the intervals of `evaluate` hold the truth: the table of docs/scores.md.

Arguments choose rows, from 0.
"""

import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

import quadrat as q
from fields import field
from support import write_raster

CELL = 16
ACROSS = 96
SHAPE = (CELL * ACROSS,) * 2
# The last class has a twentieth of the ground.
THRESHOLDS = [0, 1.645]
TRIALS = 500
GROUNDS = [(CELL // 4, False), (CELL, False), (CELL, True)]
CASES = [(*ground, cells) for ground in GROUNDS for cells in (10, 15, 40)]


def coverage(folder: Path, reach: int, cells: int, is_patchy: bool) -> list[str]:
    """Scores random cells of a large map, whose own scores are the truth."""
    heights = field(SHAPE, reach, 1)
    guesses = heights + 0.5 * field(SHAPE, reach, 2)
    is_valid = field(SHAPE, 2 * CELL, 3) > (0 if is_patchy else -np.inf)
    labels, classes = (np.digitize(own, THRESHOLDS).astype(np.uint8) for own in (heights, guesses))
    kinds = labels[is_valid], classes[is_valid]
    values = heights[is_valid], guesses[is_valid]
    iou = metrics.jaccard_score(*kinds, average=None)
    truths = [
        metrics.accuracy_score(*kinds),
        iou.mean(),
        iou[0],
        iou[2],
        metrics.root_mean_squared_error(*values),
        metrics.mean_absolute_error(*values),
        metrics.r2_score(*values),
    ]

    def write(name: str, whole: NDArray[Any], **profile: Any) -> Path:
        """The chosen cells, side by side."""
        blocks = whole.reshape(ACROSS, CELL, ACROSS, CELL)[chosen // ACROSS, :, chosen % ACROSS]
        return write_raster(folder / f"{name}.tif", np.hstack(list(blocks))[None], **profile)

    random = np.random.default_rng(4)
    has_pixels = np.flatnonzero(is_valid.reshape(ACROSS, CELL, ACROSS, CELL).any((1, 3)))
    hits: list[list[bool]] = [[] for _ in truths]
    for _ in range(TRIALS):
        chosen = random.choice(has_pixels, cells, replace=False)
        data = q.Dataset(
            image=q.Image(write("image", is_valid.view("u1"), nodata=0)),
            labels=q.Mask(write("labels", labels)),
            heights=q.Mask(write("heights", heights)),
        )
        a = q.evaluate(data, write("classes", classes), labels="labels", cell_size=f"{CELL}px")
        b = q.evaluate(data, write("guesses", guesses), labels="heights", cell_size=f"{CELL}px")
        of_classes = [a.classes[own].iou if own in a.classes else None for own in (0, 2)]
        scores = [a.accuracy, a.mean_iou, *of_classes, b.rmse, b.mae, b.r2]
        for own, score, truth in zip(hits, scores, truths, strict=True):
            if score and score.low is not None and score.high is not None:
                own.append(score.low <= truth <= score.high)
    return [f"{np.mean(own):.0%}" for own in hits]


def main() -> None:
    warnings.simplefilter("ignore", q.QuadratWarning)
    with tempfile.TemporaryDirectory() as folder:
        for reach, is_patchy, cells in [CASES[int(row)] for row in sys.argv[1:]] or CASES:
            ground = f"{reach / CELL:g} | {'half' if is_patchy else 'all'} | {cells}"
            row = " | ".join(coverage(Path(folder), reach, cells, is_patchy))
            print(f"| {ground} | {row} |", flush=True)


if __name__ == "__main__":
    main()
