"""Independent pieces of work, side by side as Ray tasks."""

import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import ray

from fsl.config.overrides import override
from fsl.config.settings import Settings
from fsl.distributed.cluster import connect, plan_here
from fsl.distributed.executor import reason
from fsl.errors import FslError, TrainingError

log = logging.getLogger(__name__)

T = TypeVar("T")


def side_by_side(work: Callable[[T], None], items: Sequence[T], settings: Settings) -> Iterator[T]:
    """Give each item one worker's resources, and yield it when it is done.

    If one fails, the others still finish, and then its error is raised.
    """
    with connect():
        chosen = plan_here(override(settings, {"tune.sampler": "grid"}), len(items))
        each = chosen.per_worker
        task = ray.remote(num_cpus=each["CPU"], num_gpus=each.get("GPU", 0), max_retries=0)(work)
        waiting, errors = list(items), []
        running: dict[Any, T] = {}
        while waiting or running:
            while waiting and len(running) < chosen.teams:
                item = waiting.pop(0)
                running[task.remote(item)] = item
            (done,), _ = ray.wait(list(running))
            item = running.pop(done)
            try:
                ray.get(done)
                yield item
            except ray.exceptions.RayError as error:
                cause = getattr(error, "cause", error)
                errors.append(
                    cause if isinstance(cause, FslError) else TrainingError(reason(cause))
                )
                log.warning(f"One task failed, and the others go on: {errors[-1]}")
    if errors:
        raise errors[0]
