"""ANIL (Raghu et al. 2019; FewVEX paper, §4.4.2): only the head adapts, in second order."""

from collections.abc import Iterator

import torch
from torch import Tensor

from fsl.group import Group, Solo
from fsl.learners.base import Scores, State
from fsl.learners.headed import HeadedLearner
from fsl.nn.batch import Batch, Task, TrainingTask
from fsl.nn.inner_loop import average, averages_after


class Anil(HeadedLearner):
    adapts_encoder = False

    def backward(self, task: TrainingTask, group: Group) -> Tensor:
        *_, rows = self._descend(self.encoder(task.support, task.seed), task, group)
        rows = average({"rows": rows}, task, group)["rows"]
        query = self.encoder(task.query, task.query_seed)
        loss = self.head.loss(rows, query, task.query_labels.classes, group)
        loss.backward()
        return loss.detach()

    @torch.no_grad()
    def adapt(self, task: Task, group: Group) -> State:
        *_, rows = self._descend(self.encoder(task.support), task, group)
        return average({"rows": rows}, task, group)

    @torch.no_grad()
    def trajectory(self, task: Task, group: Group) -> Iterator[State]:
        for rows in self._descend(self.encoder(task.support), task, group):
            yield average({"rows": rows}, task, group)

    def score(self, state: State, query: Batch) -> Scores:
        return self.scores_under(state["rows"], self.encoder(query))

    def _descend(self, support: Tensor, task: Task, group: Group) -> Iterator[Tensor]:
        """This worker's head, before and after each SGD step. Gradients flow through the steps."""
        settings, second_order = self.settings, torch.is_grad_enabled()
        yield (rows := self.head.start(task.ways))
        for step in range(settings.inner_steps):
            if averages_after(step, settings.average_every):
                rows = average({"rows": rows}, task, group)["rows"]
            with torch.enable_grad():
                rows = rows if second_order else rows.detach().requires_grad_()
                loss = self.head.loss(rows, support, task.labels.classes, Solo())
                (gradient,) = torch.autograd.grad(loss, rows, create_graph=second_order)
            yield (rows := rows - settings.inner_lr * gradient)


LEARNER = Anil
