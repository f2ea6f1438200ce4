"""Adapting to episodes and predicting their queries."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np
import torch

from fsl.config.settings import Settings, SplitName
from fsl.data.document import Entity
from fsl.engine.encodings import cached_encodings
from fsl.engine.model import Model
from fsl.episodes.episode import Episode
from fsl.errors import TrainingError
from fsl.group import Group, Team
from fsl.learners.base import Scores, by_document
from fsl.metrics.embedding import TaskEmbedding
from fsl.metrics.prediction import Prediction
from fsl.nn.batch import Batch
from fsl.seeds import derive_seed

T = TypeVar("T")

Stream = Callable[[Settings, SplitName, Iterable[int]], Iterator[Episode]]
"""Gives the episodes at some indices, from this process or from sampler actors."""


@torch.no_grad()
def score_episode(model: Model, episode: Episode, group: Group) -> tuple[Scores, Batch]:
    """Adapt to the whole support, and score this worker's share of the query."""
    shard = episode.shard(group.rank, group.size)
    seed = derive_seed(model.settings.eval.seed, "adapt", episode.index, group.rank)
    state = model.learner.adapt(model.collator.task(shard, seed).to(model.device.where), group)
    query = model.collator.batch(shard.query).to(model.device.where)
    return model.learner.score(state, query), query


def predict(model: Model, episode: Episode, group: Group) -> list[Prediction]:
    """A prediction for each query document, the same on every worker of `group`."""
    scores, query = score_episode(model, episode, group)
    parts = (part for part in vars(scores).values() if part is not None)
    if any(group.collect(any(part.isnan().any() for part in parts))):
        raise TrainingError(f"Episode {episode.index} scores NaN. Lower the learning rates.")
    own = [
        Prediction(
            tuple(
                Entity(start, end, episode.labels[t], score) for start, end, t, score in d.entities
            ),
            detected=None if d.detected is None else tuple(d.detected),
        )
        for d in model.learner.decode(scores, query)
    ]
    if scores.background is not None:
        backgrounds = by_document(scores.background, query)
        own = [
            replace(p, background=tuple(b.tolist())) for p, b in zip(own, backgrounds, strict=True)
        ]
    return _in_order(own, group)


def embed(model: Model, episode: Episode, group: Group) -> TaskEmbedding:
    """The query's word vectors after adapting, for the report's picture."""
    scores, query = score_episode(model, episode, group)
    documents = _in_order(by_document(scores.vectors, query), group)
    prototypes = None if scores.prototypes is None else scores.prototypes.cpu().numpy()
    return TaskEmbedding(episode.index, np.concatenate(documents), prototypes)


def _in_order(own: list[T], group: Group) -> list[T]:
    """Undo `Episode.shard`."""
    shares = group.collect(own)
    return [shares[i % group.size][i // group.size] for i in range(sum(map(len, shares)))]


def predict_split(
    model: Model,
    stream: Stream,
    split: SplitName,
    count: int,
    team: Team,
    on_episode: Callable[[int], None] = lambda index: None,
) -> list[list[Prediction]]:
    """The predictions for episodes 0 to `count`, which the team's groups divide among them."""
    own = {}
    with cached_encodings(model):
        for episode in stream(model.settings, split, team.share(range(count))):
            own[episode.index] = predict(model, episode, team.group)
            on_episode(episode.index)
    shares = team.world.collect(own if team.group.rank == 0 else {})
    merged = {index: predictions for share in shares for index, predictions in share.items()}
    return [merged[index] for index in range(count)]
