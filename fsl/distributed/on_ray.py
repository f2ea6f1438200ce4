"""The executor that uses Ray."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from fsl.config.settings import Settings
from fsl.distributed.cluster import connect, plan_here
from fsl.distributed.executor import JobOf
from fsl.distributed.resources import Plan
from fsl.distributed.samplers import SamplerPool
from fsl.distributed.workers import Workers
from fsl.engine.jobs import Job
from fsl.engine.worker import Listener
from fsl.episodes.benchmark import Benchmark

if TYPE_CHECKING:
    from fsl.distributed.study import Study

log = logging.getLogger(__name__)

T = TypeVar("T")


@dataclass(frozen=True)
class OnRay:
    settings: Settings
    plan: Plan
    _pools: list[tuple[Benchmark, SamplerPool]] = field(default_factory=list)

    def run(
        self, job: Job[T], benchmark: Benchmark, listener: Listener, most_groups: int | None = None
    ) -> T:
        count = self.settings.workers * self.plan.teams
        if most_groups is not None:
            count = min(count, most_groups * self.settings.shards)
        log.info(f"Starting {count} Ray Train worker(s).")
        return self._workers(benchmark, count).run(job, listener)

    def run_trials(self, study: "Study", job_of: JobOf, benchmark: Benchmark) -> None:
        from fsl.distributed.trials import run_trials

        run_trials(study, job_of, self._workers(benchmark, self.settings.workers), self.plan.teams)

    def _workers(self, benchmark: Benchmark, count: int) -> Workers:
        return Workers(self._pool(benchmark), count, self.settings.shards, self.plan.per_worker)

    def _pool(self, benchmark: Benchmark) -> SamplerPool:
        """A sweep's warm start, trials and test share their samplers and one copy of the data."""
        for known, pool in self._pools:
            if known is benchmark:
                return pool
        pool = SamplerPool.start(benchmark, self.settings.samplers)
        self._pools.append((benchmark, pool))
        return pool


@contextmanager
def start_on_ray(settings: Settings, trials: int | None) -> Iterator[OnRay]:
    with connect():
        chosen = plan_here(settings, trials)
        each = " and ".join(f"{amount:g} {name}" for name, amount in chosen.per_worker.items())
        at_once = "" if trials is None else f"{chosen.teams} trial(s) at once, each of "
        log.info(f"Running {at_once}{settings.workers} worker(s) with {each}.")
        yield OnRay(settings, chosen)
