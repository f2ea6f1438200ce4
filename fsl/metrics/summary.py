"""From predictions on many episodes to the figures in `result.json`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fsl.config.settings import EvalSettings
from fsl.data.document import Entity
from fsl.episodes.episode import Example
from fsl.metrics.counts import Counts, as_scored, count, seqeval_scores
from fsl.metrics.prediction import Outcome, Prediction
from fsl.seeds import digest

RESAMPLES = 2000
CONFIDENCE = 0.95


def summarise(outcomes: Iterable[Outcome], settings: EvalSettings) -> dict[str, Any]:
    """Scores pooled over all episodes. The interval resamples whole episodes."""
    pooled, detector = Counts(), Counts()
    per_episode, fingerprints, pairs, words = [], [], [], []
    documents: set[str] = set()
    for episode, predictions in outcomes:
        counts = Counts()
        for example, prediction in zip(episode.query, predictions, strict=True):
            pairs.append(_pair(example, prediction, settings))
            counts.add(count(*pairs[-1]))
            if prediction.detected is not None:
                detector.add(_detector_counts(example, prediction.detected))
            if prediction.background is not None:
                words.append(in_task_scores(example, prediction.background))
            documents.add(digest(example.document.text))
        pooled.add(counts)
        per_episode.append(counts.totals())
        fingerprints.append(episode.fingerprint())

    return {
        **(seqeval_scores(pairs) if settings.scorer == "seqeval" else pooled.scores()),
        "f1_interval": f1_interval(np.array(per_episode)),
        "auroc": auroc(words),
        "detector": detector.scores() if detector.gold else None,
        "per_type": {
            label: pooled.scores(label) | {"gold": pooled.gold[label]}
            for label in sorted(pooled.gold | pooled.predicted)
        },
        "episodes": len(per_episode),
        "distinct_documents": len(documents),
        "fingerprint": digest(fingerprints),
    }


def pooled_f1(outcomes: Iterable[Outcome], settings: EvalSettings) -> float:
    """The `f1` of `summarise`, without the rest."""
    pooled = Counts()
    for episode, predictions in outcomes:
        for example, prediction in zip(episode.query, predictions, strict=True):
            pooled.add(count(*_pair(example, prediction, settings)))
    return pooled.scores()["f1"]


def f1_interval(totals: np.ndarray) -> list[float]:
    """A percentile bootstrap of pooled F1, from each episode's (correct, predicted, gold)."""
    random = np.random.default_rng(0)
    sums = [totals[random.integers(len(totals), size=len(totals))].sum(0) for _ in range(RESAMPLES)]
    correct, predicted, gold = np.array(sums).T
    tail = (1 - CONFIDENCE) / 2
    return np.quantile(2 * correct / np.maximum(predicted + gold, 1), [tail, 1 - tail]).tolist()


def in_task_scores(example: Example, background: Sequence[float]) -> np.ndarray:
    """For each unmasked word, whether it is in an entity and its negated background score."""
    rows = np.stack([np.zeros(len(background)), -np.asarray(background)], axis=1)
    scored = np.ones(len(background), bool)
    for entity in example.document.entities:
        rows[entity.start : entity.end, 0] = 1
    for entity in example.masked:
        scored[entity.start : entity.end] = False
    return rows[scored]


def auroc(words: Sequence[np.ndarray]) -> float | None:
    """Task specificity over rows of `in_task_scores`; None unless both kinds of word occur."""
    if not words:
        return None
    from sklearn.metrics import roc_auc_score

    in_task, scores = np.concatenate(words).T
    return float(roc_auc_score(in_task, scores)) if 0 < in_task.sum() < len(in_task) else None


def _pair(
    example: Example, prediction: Prediction, settings: EvalSettings
) -> tuple[list[Entity], list[Entity]]:
    length = len(example.document.offsets)
    gold, predicted = (
        as_scored(entities, length, example.masked, settings.merge_adjacent)
        for entities in (example.document.entities, prediction.entities)
    )
    return gold, predicted


def _detector_counts(example: Example, spans: Iterable[tuple[int, int]]) -> Counts:
    gold = [replace(entity, label="span") for entity in example.document.entities]
    found = [Entity(start, end, "span") for start, end in spans]
    return count(gold, as_scored(found, len(example.document.offsets), example.masked, False))
