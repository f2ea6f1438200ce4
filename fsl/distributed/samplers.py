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
from fsl.episodes.episode import Episode, Episodes

EPISODES_PER_CALL = 8
CALLS_AHEAD = 2  # for each actor


class EpisodeSampler:
    def sample(
        self, shared: list[Any], settings: Settings, split: SplitName, indices: list[int]
    ) -> list[Episode]:
        """The benchmark's reference comes in a list, or Ray would unpickle it for every call."""
        episodes = _episodes(shared[0], settings, split)
        return [episodes[index] for index in indices]


@lru_cache(maxsize=8)
def _episodes(benchmark: Any, settings: Settings, split: SplitName) -> Episodes:
    return ray.get(benchmark).episodes(settings, split)


@dataclass(frozen=True)
class SamplerPool:
    """The benchmark in Ray's object store, and the actors that read it there."""

    benchmark: Any
    actors: list[Any]

    @classmethod
    def start(cls, benchmark: Benchmark, count: int) -> "SamplerPool":
        # A sampler that reserved a CPU would wait for ever once the workers had taken them all.
        actor = ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=-1)(EpisodeSampler)
        return cls(ray.put(benchmark), [actor.remote() for _ in range(count)])

    def stream(
        self, settings: Settings, split: SplitName, indices: Iterable[int]
    ) -> Iterator[Episode]:
        if not self.actors:
            yield from ray.get(self.benchmark).stream(settings, split, indices)
            return
        remaining, actors, pending = iter(indices), cycle(self.actors), deque[Any]()
        while chunk := list(islice(remaining, EPISODES_PER_CALL)):
            pending.append(next(actors).sample.remote([self.benchmark], settings, split, chunk))
            if len(pending) > CALLS_AHEAD * len(self.actors):
                yield from _received(pending.popleft())
        while pending:
            yield from _received(pending.popleft())


def _received(call: Any) -> list[Episode]:
    try:
        return ray.get(call)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
