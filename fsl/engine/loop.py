"""The outer loop. It never asks what it trains, or on how many workers."""

import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from fsl.engine.checkpoints import Checkpoints, Milestone, best_of
from fsl.engine.optimiser import OuterOptimiser
from fsl.engine.worker import Progress, Worker


def fit(
    worker: Worker,
    optimiser: OuterOptimiser,
    tasks_at: Callable[[Iterator[int]], Iterator[Any]],
    validate: Callable[[], float | None],
    checkpoints: Checkpoints,
) -> list[Milestone]:
    """Train or resume, leave the best weights with the leader, and return the history."""
    settings, team = optimiser.settings, worker.team
    if not settings.steps:
        return [Milestone(0, None, validate(), 0.0)]
    tensors, history = checkpoints.latest()
    optimiser.restore(tensors)
    del tensors
    team.wait()  # everyone has read the checkpoint before the leader can replace it

    done, seconds = (history[-1].step, history[-1].seconds) if history else (0, 0.0)
    started, losses = time.monotonic() - seconds, []
    tasks = tasks_at(
        index
        for step in range(done, settings.steps)
        for index in team.share(range(step * settings.batch, (step + 1) * settings.batch))
    )
    own_tasks = len(team.share(range(settings.batch)))
    for step in range(done + 1, settings.steps + 1):
        losses.append(optimiser.step(step - 1, islice(tasks, own_tasks)))
        progress = Progress("training", step, settings.steps, losses[-1])
        if step % settings.validate_every == 0 or step == settings.steps:
            f1 = validate()
            seconds = time.monotonic() - started
            history.append(Milestone(step, statistics.fmean(losses), f1, seconds))
            if team.leads:
                checkpoints.save(optimiser.tensors(), history)
            progress, losses = replace(progress, f1=f1), []
        worker.report(progress)

    if team.leads and best_of(history) != history[-1]:
        optimiser.restore(checkpoints.load(best_of(history).step)[0])
    return history
