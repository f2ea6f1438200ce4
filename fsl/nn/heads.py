"""Linear heads over words, for any number of types (FewVEX paper, §4.4.2).

A head's weights for one task are `rows`, [1 + ways, width + 1]: the background's first, and the
bias last in each. They are passed in, so that an inner loop can step them.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fsl.group import Group
from fsl.nn.batch import BACKGROUND, IGNORE
from fsl.nn.prototypes import cross_entropy, normalised


class Head(nn.Module):
    """One softmax over the background and the types."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.background = nn.Parameter(torch.zeros(1, width + 1))

    def start(self, ways: int) -> Tensor:
        """Only the background's row is learnt: the order of types means nothing between tasks."""
        return F.pad(self.background, (0, 0, 0, ways))

    def forward(self, rows: Tensor, words: Tensor) -> Tensor:
        """Log-probabilities, [words, 1 + ways]."""
        return _logits(rows, words).log_softmax(-1)

    def loss(self, rows: Tensor, words: Tensor, classes: Tensor, group: Group) -> Tensor:
        return cross_entropy(_logits(rows, words), classes, group)


class HierarchicalHead(Head):
    """Two classifiers: P(type) = (1 − P(background)) · P(type | not background)."""

    def forward(self, rows: Tensor, words: Tensor) -> Tensor:
        binary, types = (part.log_softmax(-1) for part in self._split(rows, words))
        return torch.cat([binary[:, :1], binary[:, 1:] + types], -1)

    def loss(self, rows: Tensor, words: Tensor, classes: Tensor, group: Group) -> Tensor:
        """Each is a mean over its own words, so the background cannot drown the types."""
        binary, types = self._split(rows, words)
        in_task = torch.where(classes > BACKGROUND, classes - 1, IGNORE)
        detection = cross_entropy(binary, classes.clamp(max=1), group)
        return detection + cross_entropy(types, in_task, group)

    def _split(self, rows: Tensor, words: Tensor) -> tuple[Tensor, Tensor]:
        logits = _logits(rows, words)
        return F.pad(logits[:, :1], (0, 1)), logits[:, 1:]


def _logits(rows: Tensor, words: Tensor) -> Tensor:
    # Encoders' vectors differ severalfold in length. Normalised, one inner rate serves them all.
    return F.linear(normalised(words), rows[:, :-1], rows[:, -1])
