"""Actors that sample episodes ahead of the trainers. They import no torch and hold no state."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import cycle, islice
from typing import Any

import ray

from fsl.config.settings import Settings, SplitName
from fsl.episodes.benchmark import Benchmark
from fsl.episodes.episode import Episode

EPISODES_PER_CALL = 8
CALLS_AHEAD = 2  # for each actor


class EpisodeSampler:
    def __init__(self, benchmark: Benchmark) -> None:
        self.episodes = lru_cache(maxsize=64)(benchmark.episodes)

    def sample(self, settings: Settings, split: SplitName, indices: list[int]) -> list[Episode]:
        episodes = self.episodes(settings, split)
        return [episodes[index] for index in indices]


@dataclass(frozen=True)
class SamplerPool:
    """The benchmark in Ray's object store, and the actors that read it there."""

    benchmark: Any
    actors: list[Any]

    @classmethod
    def start(cls, benchmark: Benchmark, count: int) -> "SamplerPool":
        shared = ray.put(benchmark)
        # A sampler that reserved a CPU would wait for ever once the workers had taken them all.
        actor = ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=-1)(EpisodeSampler)
        return cls(shared, [actor.remote(shared) for _ in range(count)])

    def stream(
        self, settings: Settings, split: SplitName, indices: Iterable[int]
    ) -> Iterator[Episode]:
        if not self.actors:
            yield from ray.get(self.benchmark).stream(settings, split, indices)
            return
        remaining, actors, pending = iter(indices), cycle(self.actors), deque[Any]()
        while chunk := list(islice(remaining, EPISODES_PER_CALL)):
            pending.append(next(actors).sample.remote(settings, split, chunk))
            if len(pending) > CALLS_AHEAD * len(self.actors):
                yield from _received(pending.popleft())
        while pending:
            yield from _received(pending.popleft())


def _received(call: Any) -> list[Episode]:
    try:
        return ray.get(call)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
