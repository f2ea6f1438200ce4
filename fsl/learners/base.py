"""What the engine asks of every learner."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from torch import Tensor, nn

from fsl.config.learners import LearnerSettings
from fsl.group import Group
from fsl.nn.batch import Batch, Task, TrainingTask
from fsl.nn.encoder import Encoder
from fsl.nn.inner_loop import trainable

State = dict[str, Tensor]
"""All that a learner knows of one task. It can be saved as safetensors."""

Encoders = Callable[[str], Encoder]
"""Makes a new encoder for a role, such as "detector". A saved model keeps each under its role."""

S = TypeVar("S", bound=LearnerSettings)


@dataclass(frozen=True)
class Scores:
    """A query's raw scores, before any threshold."""

    logits: Tensor  # [words, the learner's own classes]
    vectors: Tensor  # [words, width]
    background: Tensor | None = None  # [words], higher where background is likelier
    prototypes: Tensor | None = None  # [ways, width]


@dataclass(frozen=True)
class Decoded:
    """One document's entities, as (first word, end word, type number, score)."""

    entities: list[tuple[int, int, int, float]]
    detected: list[tuple[int, int]] | None = None


class Learner(nn.Module, ABC, Generic[S]):
    adapts_encoder: ClassVar[bool] = True
    """If not, testing encodes each distinct document once."""

    def __init__(self, settings: S, encoders: Encoders) -> None:
        super().__init__()
        self.settings = settings

    @abstractmethod
    def adapt(self, task: Task, group: Group) -> State:
        """Learn the task. Every worker gets the same state, and the learner stays as it was."""

    def trajectory(self, task: Task, group: Group) -> Iterator[State]:
        """The state before and after each step, if there are steps. The last is `adapt`'s."""
        yield self.adapt(task, group)

    @abstractmethod
    def score(self, state: State, query: Batch) -> Scores: ...

    @abstractmethod
    def decode(self, scores: Scores, query: Batch) -> list[Decoded]: ...

    @abstractmethod
    def backward(self, task: TrainingTask, group: Group) -> Tensor:
        """Add this worker's part of one episode's meta-gradient; return its part of the loss."""

    def meta_gradient(self, tasks: Iterable[TrainingTask], group: Group) -> Tensor | float:
        """`backward`, summed. One episode is alive at a time, so memory ignores their number."""
        return sum(self.backward(task, group) for task in tasks)

    def parameter_groups(self) -> list[dict[str, Any]]:
        """For the outer optimiser."""
        return [parameter_group(self)]


def parameter_group(module: nn.Module, lr: float | None = None) -> dict[str, Any]:
    """The module's trainable weights, at `lr` or else at `train.lr`."""
    return {"params": list(trainable(module).values())} | ({"lr": lr} if lr else {})


def by_document(words: Tensor, query: Batch) -> list[np.ndarray]:
    """Rows of `words` on the host, an array for each document, without the padding."""
    return np.split(words.detach().cpu().numpy(), np.cumsum(query.word_counts, dtype=int))[:-1]
