"""Decomposed meta-learning (Ma et al. 2022, §3): find spans, then type them by prototypes."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fsl.config.learners import MamlProtoSettings
from fsl.group import Group, Solo
from fsl.learners.base import (
    Decoded,
    Encoders,
    Learner,
    Scores,
    State,
    by_document,
    parameter_group,
)
from fsl.nn import bioes
from fsl.nn.batch import Batch, Labels, Task, TrainingTask
from fsl.nn.encoder import Encoder
from fsl.nn.inner_loop import InnerLoop, Loss, Weights, call, first_order_gradient, trainable
from fsl.nn.prototypes import class_means, cross_entropy, normalised, span_means

# These two are from the authors' release; the paper omits them.
SIMILARITY_SCALE = 10
INNER_WEIGHT_DECAY = 0.01


class Detector(nn.Module):
    """BIOES scores for each word, whatever its type (eq. 1, 2)."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.tagger = nn.Linear(encoder.width, bioes.TAGS)

    def forward(self, batch: Batch, dropout_seed: int | None = None) -> Tensor:
        return self.tagger(self.encoder(batch, dropout_seed))


def max_loss(logits: Tensor, batch: Batch, labels: Labels, weight: float, group: Group) -> Tensor:
    """A document's mean word loss plus λ times its largest (eq. 3), averaged over documents."""
    mask = labels.document_mask
    losses = F.cross_entropy(logits, labels.tags, reduction="none")[batch.document_words] * mask
    documents = losses.sum(1) / mask.sum(1).clamp(min=1) + weight * losses.amax(1)
    return documents.sum() / group.sum(mask.any(1).float().sum()).clamp(min=1)


def similarity(spans: Tensor, prototypes: Tensor) -> Tensor:
    return SIMILARITY_SCALE * spans @ prototypes.T / spans.shape[-1]


def typing_loss(
    known: Tensor, known_labels: Labels, spans: Tensor, labels: Labels, ways: int, group: Group
) -> Tensor:
    """The loss of `spans` under the prototypes of the `known` ones (eq. 9-11)."""
    prototypes = class_means(known, known_labels.span_types, ways, group)
    return cross_entropy(similarity(spans, prototypes), labels.span_types, group)


class MamlProto(Learner[MamlProtoSettings]):
    def __init__(self, settings: MamlProtoSettings, encoders: Encoders) -> None:
        super().__init__(settings, encoders)
        self.detector = Detector(encoders("detector"))
        self.typer = encoders("typer")

    def backward(self, task: TrainingTask, group: Group) -> Tensor:
        """First-order MAML for each part (eq. 6, 14)."""
        steps, query, labels = self.settings.inner_steps, task.query, task.query_labels
        if not steps:
            return self._supervised(task, group)

        def detection(weights: Weights) -> Tensor:
            logits = call(self.detector, weights, query, task.query_seed)
            return max_loss(logits, query, labels, self.settings.query_lambda, group)

        def typing(weights: Weights) -> Tensor:
            support = self._spans(weights, task.support, task.labels, task.seed + steps)
            spans = self._spans(weights, query, labels, task.query_seed)
            return typing_loss(support, task.labels, spans, labels, task.ways, group)

        loss = first_order_gradient(self.detector, self._detect(task, group).run(steps), detection)
        return loss + first_order_gradient(self.typer, self._type(task, group).run(steps), typing)

    def adapt(self, task: Task, group: Group) -> State:
        detector = self._detect(task, group).run(self.settings.detector_steps)
        return _prefixed("detector.", detector) | self._typer_state(task, group)

    def trajectory(self, task: Task, group: Group) -> Iterator[State]:
        """The detector's steps, each with the typer as it ends."""
        typer, loop = self._typer_state(task, group), self._detect(task, group)
        for detector in loop.trajectory(self.settings.detector_steps):
            yield _prefixed("detector.", detector) | typer

    def score(self, state: State, query: Batch) -> Scores:
        tags = call(self.detector, _under("detector.", state), query).log_softmax(-1)
        words = call(self.typer, _under("typer.", state), query)
        return Scores(tags, words, tags[:, bioes.OUTSIDE], state["prototypes"])

    def decode(self, scores: Scores, query: Batch) -> list[Decoded]:
        """Viterbi, then the nearest prototype for each span that is near enough (eq. 12)."""
        assert scores.prototypes is not None
        prototypes, decoded = scores.prototypes.cpu(), []
        detected = bioes.best_spans(by_document(scores.logits, query))
        for spans, words in zip(detected, by_document(scores.vectors, query), strict=True):
            entities = []
            for start, end in spans:
                span = normalised(torch.from_numpy(words[start:end].mean(0)))
                nearness = similarity(span, prototypes)
                if nearness.max() > self.settings.threshold:
                    chance, kind = nearness.softmax(0).max(0)
                    entities.append((start, end, int(kind), float(chance)))
            decoded.append(Decoded(entities, spans))
        return decoded

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [
            parameter_group(self.detector.encoder),
            parameter_group(self.detector.tagger, self.settings.tagger_lr),
            parameter_group(self.typer, self.settings.typer_lr),
        ]

    def _supervised(self, task: TrainingTask, group: Group) -> Tensor:
        """Without adaptation, support and query are alike: each is tagged, and types the other."""
        sets = (
            (task.support, task.labels, task.seed),
            (task.query, task.query_labels, task.query_seed),
        )
        losses = [
            max_loss(self.detector(batch, seed), batch, labels, self.settings.query_lambda, group)
            for batch, labels, seed in sets
        ]
        if group.collect(task.seed)[0] % self.settings.typer_every == 0:  # one draw for all shards
            own = trainable(self.typer)
            a, b = ((self._spans(own, batch, labels, seed), labels) for batch, labels, seed in sets)
            losses += [typing_loss(*x, *y, task.ways, group) / 2 for x, y in ((a, b), (b, a))]
        loss = torch.stack(losses).sum()
        loss.backward()
        return loss.detach()

    def _detect(self, task: Task, group: Group) -> InnerLoop:
        """Eq. 4."""

        def loss(weights: Weights, seed: int) -> Tensor:
            logits = call(self.detector, weights, task.support, seed)
            return max_loss(logits, task.support, task.labels, self.settings.support_lambda, Solo())

        return self._loop(self.detector, loss, self.settings.inner_lr, task, group)

    def _type(self, task: Task, group: Group) -> InnerLoop:
        """Eq. 13: the support's spans are their own queries."""

        def loss(weights: Weights, seed: int) -> Tensor:
            spans = self._spans(weights, task.support, task.labels, seed)
            prototypes = class_means(spans, task.labels.span_types, task.ways, group)
            return cross_entropy(similarity(spans, prototypes), task.labels.span_types, Solo())

        rate = self.settings.typer_lr or self.settings.inner_lr
        return self._loop(self.typer, loss, rate, task, group)

    def _loop(
        self, module: nn.Module, loss: Loss, rate: float | None, task: Task, group: Group
    ) -> InnerLoop:
        assert rate is not None
        adamw = partial(torch.optim.AdamW, lr=rate, weight_decay=INNER_WEIGHT_DECAY, fused=True)
        return InnerLoop(trainable(module), loss, adamw, task, group, self.settings.average_every)

    def _typer_state(self, task: Task, group: Group) -> State:
        typer = self._type(task, group).run(self.settings.typer_steps)
        spans = self._spans(typer, task.support, task.labels, None)
        prototypes = class_means(spans, task.labels.span_types, task.ways, group)  # eq. 9
        return _prefixed("typer.", typer) | {"prototypes": prototypes.detach()}

    def _spans(self, weights: Weights, batch: Batch, labels: Labels, seed: int | None) -> Tensor:
        """Eq. 8."""
        return normalised(span_means(call(self.typer, weights, batch, seed), labels))


def _prefixed(prefix: str, weights: Weights) -> State:
    return {prefix + name: weight for name, weight in weights.items()}


def _under(prefix: str, state: State) -> Weights:
    return {k.removeprefix(prefix): weight for k, weight in state.items() if k.startswith(prefix)}


LEARNER = MamlProto
