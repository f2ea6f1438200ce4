"""Adapting weights on a support set without touching the module that owns them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from fsl.group import Group
from fsl.nn.batch import Task

Weights = dict[str, Tensor]
Loss = Callable[[Weights, int], Tensor]
"""The support loss at some weights, under dropout with some seed."""


def trainable(module: nn.Module) -> Weights:
    return {name: weight for name, weight in module.named_parameters() if weight.requires_grad}


def call(module: nn.Module, weights: Weights, *arguments: Any) -> Any:
    """Run `module` with `weights` in place of its own."""
    return functional_call(module, weights, arguments)


def accumulate(module: nn.Module, gradients: Iterable[Tensor | None]) -> None:
    """Add to the gradient of each of `trainable(module)`."""
    for weight, gradient in zip(trainable(module).values(), gradients, strict=True):
        if gradient is not None:
            weight.grad = gradient.clone() if weight.grad is None else weight.grad.add_(gradient)


def average(weights: Weights, task: Task, group: Group) -> Weights:
    """The plain mean over the workers that hold data (FewVEX paper, appendix C.2)."""
    if group.size == 1:
        return weights
    flat = torch.cat([weight.flatten() for weight in weights.values()])
    mean = group.sum(flat * task.holds_data) / group.sum(task.holds_data)
    parts = mean.split([weight.numel() for weight in weights.values()])
    return {name: part.view_as(weights[name]) for name, part in zip(weights, parts, strict=True)}


def averages_after(steps: int, every: int | None) -> bool:
    """Whether the workers average their weights before they go on from step number `steps`."""
    return bool(steps and every and steps % every == 0)


class InnerLoop:
    """First-order descent on a copy of some weights; each worker on its share."""

    def __init__(
        self,
        start: Weights,
        loss: Loss,
        optimiser: Callable[[list[Tensor]], torch.optim.Optimizer],
        task: Task,
        group: Group,
        average_every: int | None = None,
    ) -> None:
        self.loss, self.task, self.group, self.average_every = loss, task, group, average_every
        self.local = {k: w.detach().clone().requires_grad_() for k, w in start.items()}
        self.optimiser = optimiser(list(self.local.values()))
        self.steps = 0
        self.last_loss = torch.zeros((), device=task.support.tokens.device)

    def run(self, steps: int) -> Weights:
        """Take `steps` more steps and return the group's weights. A later step may change them."""
        for _ in range(steps):
            if averages_after(self.steps, self.average_every):
                for name, weight in self._averaged().items():
                    self.local[name].detach().copy_(weight)
            with torch.enable_grad():
                loss = self.loss(self.local, self.task.seed + self.steps)
                loss.backward()
            self.last_loss = loss.detach()
            self.optimiser.step()
            self.optimiser.zero_grad()
            self.steps += 1
        return self._averaged()

    def trajectory(self, steps: int) -> Iterator[Weights]:
        """Copies of the group's weights, now and after each of `steps` more steps."""
        for more in [0] + [1] * steps:
            yield {name: weight.clone() for name, weight in self.run(more).items()}

    def _averaged(self) -> Weights:
        return average({k: w.detach() for k, w in self.local.items()}, self.task, self.group)


def first_order_gradient(
    module: nn.Module, adapted: Weights, loss: Callable[[Weights], Tensor]
) -> Tensor:
    """Add the gradient of `loss` at `adapted` to that of the module's own weights."""
    leaves = {name: weight.detach().requires_grad_() for name, weight in adapted.items()}
    value = loss(leaves)
    accumulate(module, torch.autograd.grad(value, list(leaves.values()), allow_unused=True))
    return value.detach()
