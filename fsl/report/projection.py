"""A t-SNE of one task's query words and prototypes."""

from dataclasses import dataclass

import numpy as np
from sklearn.manifold import TSNE
from sklearn.metrics import euclidean_distances

from fsl.episodes.episode import Episode
from fsl.metrics.embedding import TaskEmbedding

BACKGROUND, MASKED = -1, -2
MAX_WORDS = 400  # t-SNE is the slowest part of a report
MIN_WORDS = 4


@dataclass(frozen=True)
class Projection:
    episode: Episode
    words: np.ndarray
    """[words, 2]"""
    classes: np.ndarray
    """[words]: an index into the episode's labels, or BACKGROUND."""
    prototypes: dict[int, np.ndarray]
    """A point for each class that has a prototype."""
    available: int
    """How many words could have been drawn."""


def project(episode: Episode, embedding: TaskEmbedding) -> Projection | None:
    """None if there are too few words to place."""
    classes = _classes(episode)
    if len(embedding.vectors) != len(classes):
        raise ValueError(
            f"Episode {episode.index} has {len(classes)} query words, "
            f"but its embedding has {len(embedding.vectors)} vectors."
        )
    usable = np.flatnonzero((classes != MASKED) & np.isfinite(embedding.vectors).all(1))
    if len(usable) < MIN_WORDS:
        return None
    drawn = usable[_sample(classes[usable])]
    given = () if embedding.prototypes is None else embedding.prototypes
    prototypes = {i: vector for i, vector in enumerate(given) if np.isfinite(vector).all()}
    # t-SNE cannot place a point afterwards, so prototypes are fitted with the words.
    vectors = np.vstack([embedding.vectors[drawn], *prototypes.values()]).astype(float)
    points = _tsne(_distances(vectors, len(drawn)))
    placed = dict(zip(prototypes, points[len(drawn) :], strict=True))
    return Projection(episode, points[: len(drawn)], classes[drawn], placed, len(usable))


def _classes(episode: Episode) -> np.ndarray:
    documents = [np.empty(0, int)]
    for example in episode.query:
        classes = np.full(len(example.document.offsets), BACKGROUND)
        for entity in example.document.entities:
            classes[entity.start : entity.end] = episode.labels.index(entity.label)
        for entity in example.masked:
            classes[entity.start : entity.end] = MASKED
        documents.append(classes)
    return np.concatenate(documents)


def _sample(classes: np.ndarray) -> np.ndarray:
    """Indices of up to MAX_WORDS words. Classes take turns, so that a rare one is kept whole."""
    random = np.random.default_rng(0)
    turn = np.empty(len(classes))
    for value in np.unique(classes):
        members = classes == value
        # The background takes as many turns as all the types together.
        pace = 1 / max(classes.max() + 1, 1) if value == BACKGROUND else 1
        turn[members] = random.permutation(members.sum()) * pace
    return np.sort(np.argsort(turn, kind="stable")[:MAX_WORDS])


def _distances(vectors: np.ndarray, words: int) -> np.ndarray:
    """Euclidean distances between `words` words and the prototypes that follow them.

    In many dimensions a mean is nearer to all words than they are to each other, and t-SNE would
    pile the prototypes up in the middle. So each is lifted along an axis of its own, until it is
    no nearer to its nearest word than another word is. Its own ranking of the words is unchanged.
    """
    squared = euclidean_distances(vectors, squared=True)
    np.fill_diagonal(squared, np.inf)
    nearest, gap = squared[:, :words].argmin(1), squared[:, :words].min(1)
    lift = np.maximum(gap[nearest] - gap, 0)  # 0 for words
    squared += lift[:, None] + lift
    np.fill_diagonal(squared, 0)
    return np.sqrt(squared)


def _tsne(distances: np.ndarray) -> np.ndarray:
    points = len(distances)
    tsne = TSNE(
        # The defaults suit thousands of points. They blur and scatter a type of three words.
        perplexity=float(np.clip(points / 12, 2, 30)),
        early_exaggeration=4,
        learning_rate=points / 16,
        max_iter=400,
        metric="precomputed",
        init="random",
        method="exact",  # the OpenMP threads of Barnes-Hut stall for seconds on a busy machine
        random_state=0,
    )
    return tsne.fit_transform(distances)
