"""The outer update: average the meta-gradient over episodes and workers, and take an AdamW step."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from fsl.config.settings import TrainSettings
from fsl.errors import TrainingError
from fsl.group import Team
from fsl.learners.base import Learner
from fsl.nn.inner_loop import trainable
from fsl.nn.masked_tokens import MaskedTokens


class OuterOptimiser:
    def __init__(
        self, learner: Learner | MaskedTokens, settings: TrainSettings, team: Team
    ) -> None:
        self.learner, self.settings, self.team = learner, settings, team
        self.weights = trainable(learner)
        self.adamw = torch.optim.AdamW(
            learner.parameter_groups(), settings.lr, weight_decay=settings.weight_decay, fused=True
        )
        self.peak_rates = [group["lr"] for group in self.adamw.param_groups]
        # Every gradient is a view of one buffer, with the loss last, so one all-reduce serves all.
        sizes = [weight.numel() for weight in self.weights.values()]
        self.buffer = next(iter(self.weights.values())).new_zeros(sum(sizes) + 1)
        for weight, part in zip(self.weights.values(), self.buffer[:-1].split(sizes), strict=True):
            weight.grad = part.view_as(weight)

    def step(self, number: int, tasks: Iterable[Any]) -> float:
        """Take step `number`, from 0, on this worker's `tasks`. Returns the mean loss."""
        self.buffer.zero_()
        self.buffer[-1] = self.learner.meta_gradient(tasks, self.team.group)
        self.team.world.sum_in_place(self.buffer)
        self.buffer /= self.settings.batch
        gradient = self.buffer[:-1]
        norm = gradient.dot(gradient).sqrt()
        if not (norm + self.buffer[-1]).isfinite():
            raise TrainingError(
                f"The loss or its gradient is not finite at step {number + 1}. "
                "Lower train.lr or the learner's own rates."
            )
        if (limit := self.settings.max_gradient_norm) is not None:
            gradient *= (limit / norm).clamp(max=1)
        for group, peak in zip(self.adamw.param_groups, self.peak_rates, strict=True):
            group["lr"] = peak * rate_factor(number, self.settings)
        self.adamw.step()
        return float(self.buffer[-1])

    def tensors(self) -> dict[str, Tensor]:
        """The weights and AdamW's moments, for a checkpoint."""
        tensors = {f"weight/{name}": weight.detach() for name, weight in self.weights.items()}
        for name, weight in self.weights.items():
            tensors |= {f"{kind}/{name}": value for kind, value in self.adamw.state[weight].items()}
        return tensors

    @torch.no_grad()
    def restore(self, tensors: dict[str, Tensor]) -> None:
        for key, value in tensors.items():
            kind, _, name = key.partition("/")
            weight = self.weights[name]
            if kind == "weight":
                weight.copy_(value)
            else:
                self.adamw.state[weight][kind] = value.to(weight.device, copy=True)


def rate_factor(step: int, settings: TrainSettings) -> float:
    """A linear rise to 1 and a linear fall. No step has the rate 0, which would waste it."""
    rise = int(settings.warmup * settings.steps)
    if step < rise:
        return (step + 1) / rise
    return (settings.steps - step) / (settings.steps - rise)
