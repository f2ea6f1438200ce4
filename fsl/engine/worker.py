"""What one worker is given to work with."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from fsl.engine.evaluation import Stream
from fsl.episodes.benchmark import Benchmark
from fsl.group import Team


@dataclass(frozen=True)
class Progress:
    phase: Literal["warm start", "training", "testing"]
    done: int
    total: int
    loss: float | None = None
    f1: float | None = None  # on validation episodes, at the steps that have one


Listener = Callable[[Progress], None]


@dataclass(frozen=True)
class Worker:
    """The data, the worker's place in its team, and where the leader's progress goes."""

    benchmark: Benchmark
    stream: Stream
    team: Team = field(default_factory=Team)
    listener: Listener = lambda progress: None

    def report(self, progress: Progress) -> None:
        if self.team.leads:
            self.listener(progress)
