"""ROC curves of in-task words against background, for each task and for all together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import auc, roc_curve

from fsl.metrics.prediction import Outcome
from fsl.metrics.summary import in_task_scores

MAX_CURVES = 200
TASK_POINTS = 80
POOLED_POINTS = 400


@dataclass(frozen=True)
class Curve:
    points: np.ndarray
    """[points, 2]: the false and true positive rates."""
    area: float


@dataclass(frozen=True)
class Roc:
    pooled: Curve
    tasks: list[Curve]
    available: int
    """How many tasks have a curve, drawn or not."""

    @property
    def quartiles(self) -> list[float]:
        return np.quantile([task.area for task in self.tasks], [0.25, 0.5, 0.75]).tolist()


def roc_of(outcomes: Sequence[Outcome]) -> Roc | None:
    """None unless there are background scores, of both in-task and background words."""
    tasks = [_rows(outcome) for outcome in outcomes]
    if not tasks or not _has_both(pooled := np.concatenate(tasks)):
        return None
    tasks = [rows for rows in tasks if _has_both(rows)]
    drawn = [_curve(rows, TASK_POINTS) for rows in tasks[:MAX_CURVES]]
    return Roc(_curve(pooled, POOLED_POINTS), drawn, len(tasks))


def _rows(outcome: Outcome) -> np.ndarray:
    episode, predictions = outcome
    rows = [
        in_task_scores(example, prediction.background)
        for example, prediction in zip(episode.query, predictions, strict=True)
        if prediction.background is not None
    ]
    return np.concatenate([np.empty((0, 2)), *rows])


def _has_both(rows: np.ndarray) -> bool:
    return 0 < rows[:, 0].sum() < len(rows)


def _curve(rows: np.ndarray, limit: int) -> Curve:
    false, true, _ = roc_curve(*rows.T)
    points = np.stack([false, true], axis=1)
    if len(points) > limit:
        # Thinned by distance along the curve. Both ends of a step stay, so corners survive.
        after = np.searchsorted(false + true, np.linspace(0, 2, limit // 2))
        points = points[np.union1d(after, np.maximum(after - 1, 0))]
    return Curve(points, float(auc(false, true)))
