"""Where jobs and trials run: in this process if `workers=0`, and otherwise on Ray."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Protocol, TypeVar

from fsl.config.overrides import Values
from fsl.config.settings import Settings
from fsl.engine.device import Device, tune_process
from fsl.engine.jobs import Job
from fsl.engine.worker import Listener, Progress, Worker
from fsl.episodes.benchmark import Benchmark
from fsl.errors import FslError

if TYPE_CHECKING:
    from fsl.distributed.study import Study

T = TypeVar("T")


JobOf = Callable[[int, Values], Job]
"""The job of a trial, from its number and parameters."""


class Executor(Protocol):
    def run(
        self, job: Job[T], benchmark: Benchmark, listener: Listener, most_groups: int | None = None
    ) -> T:
        """Run one job. In a sweep it takes every trial's workers, up to `most_groups` groups."""

    def run_trials(self, study: "Study", job_of: JobOf, benchmark: Benchmark) -> None:
        """Run trials until the study has them all."""


@contextmanager
def start_executor(settings: Settings, trials: int | None = None) -> Iterator[Executor]:
    """Fails at once if the workers could never fit."""
    if settings.workers == 0 or settings.device == "cpu":  # a cluster's head may have no GPU
        Device.of(settings)
    if settings.workers == 0:
        tune_process(settings.cpus)
        yield InProcess()
    else:
        from fsl.distributed.on_ray import start_on_ray

        with start_on_ray(settings, trials) as executor:
            yield executor


def reason(error: BaseException) -> str:
    """Why a trial failed, in one line."""
    text = " ".join(str(error).split())
    return text if isinstance(error, FslError) else f"{type(error).__name__}: {text}"


class Pruned(Exception):
    """Raised by a trial's listener to stop it early."""


class InProcess:
    def run(
        self, job: Job[T], benchmark: Benchmark, listener: Listener, most_groups: int | None = None
    ) -> T:
        return job(Worker(benchmark, benchmark.stream, listener=listener))

    def run_trials(self, study: "Study", job_of: JobOf, benchmark: Benchmark) -> None:
        while trial := study.ask():
            number, params = trial

            def listen(progress: Progress, number: int = number) -> None:
                if not study.continues(number, progress):
                    raise Pruned

            try:
                study.complete(number, self.run(job_of(number, params), benchmark, listen))
            except Pruned:
                study.prune(number)
            except Exception as error:  # whatever went wrong, the other trials go on
                study.fail(number, reason(error))
