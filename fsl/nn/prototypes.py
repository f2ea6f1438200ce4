"""Means over spans, classes and workers."""

import torch
from torch import Tensor
from torch.nn import functional as F

from fsl.group import Group
from fsl.nn.batch import IGNORE, Labels


def membership(labels: Tensor, classes: int) -> Tensor:
    """[classes, rows] of 0 and 1. A row labelled IGNORE is in no class."""
    return (torch.arange(classes, device=labels.device)[:, None] == labels).float()


def class_means(vectors: Tensor, labels: Tensor, classes: int, group: Group) -> Tensor:
    """The mean of `vectors` in each class over all workers, [classes, width]; zero if empty."""
    member = membership(labels, classes)
    # Divide last: a shard may hold few rows of a class, or none.
    return group.sum(member @ vectors) / group.sum(member.sum(1, keepdim=True)).clamp(min=1)


def span_means(words: Tensor, labels: Labels) -> Tensor:
    """The mean of each labelled span's words, [spans, width]."""
    member = membership(labels.entity_word_spans, len(labels.span_types))
    return member @ words[labels.entity_words] / member.sum(1, keepdim=True).clamp(min=1)


def normalised(vectors: Tensor) -> Tensor:
    return F.layer_norm(vectors, vectors.shape[-1:])


def squared_distances(vectors: Tensor, prototypes: Tensor) -> Tensor:
    """‖h − μ‖², [vectors, prototypes]."""
    return (vectors[:, None] - prototypes).square().sum(-1)


def cross_entropy(logits: Tensor, labels: Tensor, group: Group) -> Tensor:
    """This worker's part of the mean cross-entropy over all the group's labelled rows."""
    total = F.cross_entropy(logits, labels, ignore_index=IGNORE, reduction="sum")
    return total / group.sum((labels != IGNORE).float().sum()).clamp(min=1)
