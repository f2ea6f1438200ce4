"""Reptile (Nichol et al. 2018; FewVEX paper, §4.4.2): all adapts, and the start moves after it."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from fsl.group import Group, Solo
from fsl.learners.base import Scores, State
from fsl.learners.headed import HeadedLearner
from fsl.nn.batch import Batch, Task, TrainingTask
from fsl.nn.inner_loop import InnerLoop, Weights, accumulate, call, trainable

ROWS = "rows"  # the head's, among the encoder's weights


class Reptile(HeadedLearner):
    def backward(self, task: TrainingTask, group: Group) -> Tensor:
        """The meta-gradient is θ − θ'. Every worker has the same θ', so each adds its share."""
        loop = self._loop(task, group)
        after = loop.run(self.settings.inner_steps)
        with torch.no_grad():
            moved = ((w - after[name]) / group.size for name, w in trainable(self.encoder).items())
            accumulate(self.encoder, moved)
            accumulate(self.head, [(self.head.background - after[ROWS][:1]) / group.size])
        return loop.last_loss * task.holds_data / group.sum(task.holds_data)

    def adapt(self, task: Task, group: Group) -> State:
        return self._loop(task, group).run(self.settings.inner_steps)

    def trajectory(self, task: Task, group: Group) -> Iterator[State]:
        return self._loop(task, group).trajectory(self.settings.inner_steps)

    def score(self, state: State, query: Batch) -> Scores:
        return self.scores_under(state[ROWS], self._words(state, query, None))

    def _loop(self, task: Task, group: Group) -> InnerLoop:
        def loss(weights: Weights, seed: int) -> Tensor:
            words = self._words(weights, task.support, seed)
            return self.head.loss(weights[ROWS], words, task.labels.classes, Solo())

        start = trainable(self.encoder) | {ROWS: self.head.start(task.ways)}
        sgd = partial(torch.optim.SGD, lr=self.settings.inner_lr)
        return InnerLoop(start, loss, sgd, task, group, self.settings.average_every)

    def _words(self, weights: Weights, batch: Batch, seed: int | None) -> Tensor:
        return call(self.encoder, {k: w for k, w in weights.items() if k != ROWS}, batch, seed)


LEARNER = Reptile
