"""Documents and their labels as tensors. Learners take every shape from here, never from data."""

from dataclasses import dataclass, fields, replace
from typing import Self

import torch
from torch import Tensor

from fsl.episodes.episode import Example

IGNORE = -100
"""The label of padding and of masked words."""

BACKGROUND = 0
"""The class of words outside the episode's types. Type number t, from 0, is class 1 + t."""


@dataclass(frozen=True)
class _Tensors:
    def to(self, device: torch.device) -> Self:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        moved = {k: v.to(device) for k, v in values.items() if isinstance(v, Tensor | _Tensors)}
        return replace(self, **moved)


@dataclass(frozen=True)
class Batch(_Tensors):
    """Documents without their labels. Their words stand end to end, whatever windows read them.

    A batch is packed (one row, its windows end to end) or padded (a row for each window).
    There is always at least one token, word and document, if only as masked padding.
    """

    tokens: Tensor  # [rows, length]
    positions: Tensor  # [rows, length], from 0 in each window
    token_mask: Tensor  # [rows, length]
    boxes: Tensor | None  # [rows, length, 4] as shares of the page; zeros where there is none
    packed_lengths: tuple[int, ...] | None  # the tokens in each window, if packed
    first_tokens: Tensor  # [words], indices into the flattened tokens
    document_words: Tensor  # [documents, longest], indices into the words
    documents: tuple[Example, ...]  # the real ones, stripped of entities, for use on the host

    @property
    def word_counts(self) -> tuple[int, ...]:
        return tuple(len(example.pieces) for example in self.documents)


@dataclass(frozen=True)
class Labels(_Tensors):
    classes: Tensor  # [words]: BACKGROUND, 1 + type, or IGNORE
    tags: Tensor  # [words]: BIOES, or IGNORE
    document_mask: Tensor  # [documents, longest]: which of `document_words` have a label
    entity_words: Tensor  # [entity words], indices into the words
    entity_word_types: Tensor  # [entity words]: the type, or IGNORE
    entity_word_spans: Tensor  # [entity words]: the span's number, or IGNORE
    span_types: Tensor  # [spans]: the type, or IGNORE


@dataclass(frozen=True)
class Task(_Tensors):
    """What a learner adapts to: this worker's share of the support."""

    support: Batch
    labels: Labels
    ways: int
    seed: int  # of dropout; pass number n over the task takes seed + n

    @property
    def holds_data(self) -> Tensor:
        return (self.labels.classes != IGNORE).any().float()


@dataclass(frozen=True)
class TrainingTask(Task):
    """A task with this worker's share of the labelled query."""

    query: Batch
    query_labels: Labels

    @property
    def query_seed(self) -> int:
        return self.seed ^ (1 << 31)  # the CPU's generator reads only a seed's low 32 bits
