"""Choosing the query documents to show, and marking their entities as the scorer saw them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from fsl.data.document import Document
from fsl.episodes.episode import Episode, Example
from fsl.metrics.counts import as_scored, count
from fsl.metrics.prediction import Outcome, Prediction
from fsl.report.documents import Mark

CANDIDATES = 500
SENTENCES, PAGES = 10, 4
MAX_CHARACTERS = 20_000


@dataclass(frozen=True)
class Comparison:
    episode: Episode
    document: Document
    gold: list[Mark]
    predicted: list[Mark]
    f1: float | None
    """None if there is nothing to find and nothing was predicted."""


@dataclass(frozen=True)
class Selection:
    shown: list[Comparison]
    candidates: int
    too_long: int


def compare(
    episode: Episode, example: Example, prediction: Prediction, merge_adjacent: bool
) -> Comparison:
    document = example.document
    gold, predicted = (
        as_scored(entities, len(document.offsets), example.masked, merge_adjacent)
        for entities in (document.entities, prediction.entities)
    )
    correct = set(gold) & set(predicted)
    masked = [Mark(entity, "masked") for entity in example.masked]
    return Comparison(
        episode,
        document,
        [Mark(e, "correct" if e in correct else "missed") for e in gold] + masked,
        [Mark(e, "correct" if e in correct else "wrong") for e in predicted] + masked,
        count(gold, predicted).scores()["f1"] if gold or predicted else None,
    )


def select(outcomes: Sequence[Outcome], merge_adjacent: bool) -> Selection:
    """Documents at even steps from the best F1 to the worst, so that they do not flatter a run."""
    queries = (
        (episode, example, prediction)
        for episode, predictions in outcomes
        for example, prediction in zip(episode.query, predictions, strict=True)
    )
    distinct: dict[tuple[str, str], Comparison] = {}
    too_long = set()
    for episode, example, prediction in islice(queries, CANDIDATES):
        document = example.document
        key = (document.id, document.text)
        if len(document.text) > MAX_CHARACTERS:
            too_long.add(key)
        elif document.offsets and key not in distinct:
            distinct[key] = compare(episode, example, prediction, merge_adjacent)
    telling = [c for c in distinct.values() if c.f1 is not None] or list(distinct.values())
    ranked = sorted(telling, key=lambda comparison: -(comparison.f1 or 0))
    wanted = PAGES if any(comparison.document.pages for comparison in ranked) else SENTENCES
    ranks = np.linspace(0, len(ranked) - 1, min(wanted, len(ranked))).round().astype(int)
    return Selection([ranked[rank] for rank in ranks], len(ranked), len(too_long))
