"""BIOES tags without types, and the best valid path through their scores."""

from collections.abc import Sequence

import numpy as np

BEGIN, INSIDE, OUTSIDE, END, SINGLE = range(5)
TAGS = 5

_LEAVES_OPEN = np.isin(np.arange(TAGS), [BEGIN, INSIDE])
_NEEDS_OPEN = np.isin(np.arange(TAGS), [INSIDE, END])
FIRST = np.where(_NEEDS_OPEN, -np.inf, 0)
LAST = np.where(_LEAVES_OPEN, -np.inf, 0)
TRANSITIONS = np.where(_LEAVES_OPEN[:, None] == _NEEDS_OPEN, 0, -np.inf)  # [from, to]


def span_tags(length: int) -> list[int]:
    return [SINGLE] if length == 1 else [BEGIN, *[INSIDE] * (length - 2), END]


def best_spans(scores: Sequence[np.ndarray]) -> list[list[tuple[int, int]]]:
    """For each document's [words, TAGS] scores, the half-open spans of its best valid path."""
    spans = []
    for path in viterbi(scores, FIRST, TRANSITIONS, LAST):
        starts = np.flatnonzero((path == BEGIN) | (path == SINGLE))
        ends = np.flatnonzero((path == END) | (path == SINGLE)) + 1
        spans.append(list(zip(starts.tolist(), ends.tolist(), strict=True)))
    return spans


def viterbi(
    scores: Sequence[np.ndarray], first: np.ndarray, transitions: np.ndarray, last: np.ndarray
) -> list[np.ndarray]:
    """The best path through each [words, tags] array. All documents advance together."""
    lengths = np.array([len(document) for document in scores], int)
    longest, tags = lengths.max(initial=1), len(first)
    emissions = np.zeros((longest, len(scores), tags))
    for column, document in enumerate(scores):
        emissions[: len(document), column] = document

    best = first + emissions[0]
    came_from = np.zeros(emissions.shape, int)
    for word in range(1, longest):
        arriving = best[:, :, None] + transitions
        running = (word < lengths)[:, None]  # a finished document keeps its tag and score
        came_from[word] = np.where(running, arriving.argmax(1), np.arange(tags))
        best = np.where(running, arriving.max(1) + emissions[word], best)

    paths = np.zeros((longest, len(scores)), int)
    paths[-1] = (best + last).argmax(1)
    for word in range(longest - 1, 0, -1):
        paths[word - 1] = came_from[word, np.arange(len(scores)), paths[word]]
    return [paths[:length, column] for column, length in enumerate(lengths)]
