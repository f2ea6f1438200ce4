"""The seam between a learner and the workers that share its episode.

Every worker makes the same calls in the same order, forward and backward. The loss of an episode
is the sum of its workers' losses, and so is its gradient.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from filelock import FileLock
from torch import Tensor
from torch.nn import functional as F

T = TypeVar("T")


class Group(ABC):
    rank: int
    size: int

    @abstractmethod
    def sum_in_place(self, tensor: Tensor) -> None:
        """Replace `tensor` by its sum over the workers, outside autograd."""

    @abstractmethod
    def collect(self, value: T) -> list[T]:
        """Every worker's Python `value`, by rank."""

    def sum(self, tensor: Tensor) -> Tensor:
        """The sum over the workers. It can be differentiated any number of times."""
        return tensor if self.size == 1 else _Sum.apply(tensor, self)

    def gather(self, rows: Tensor, fill: int = 0) -> Tensor:
        """Every worker's rows, by rank, each share padded with `fill` to the longest one."""
        if self.size == 1:
            return rows
        longest = max(self.collect(len(rows)))
        before = self.rank * longest
        after = self.size * longest - before - len(rows)
        return self.sum(F.pad(rows - fill, (0, 0) * (rows.ndim - 1) + (before, after))) + fill


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, tensor: Tensor, group: Group) -> Tensor:
        context.group = group
        total = tensor.clone(memory_format=torch.contiguous_format)
        group.sum_in_place(total)
        return total

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _Sum.apply(gradient, context.group), None


class Solo(Group):
    """One process is a group of one."""

    rank = 0
    size = 1

    def sum_in_place(self, tensor: Tensor) -> None:
        pass

    def collect(self, value: T) -> list[T]:
        return [value]


class Processes(Group):
    """A group of `torch.distributed` processes; by default, all of them."""

    def __init__(self, handle: dist.ProcessGroup | None = None) -> None:
        self.handle = handle
        self.rank = dist.get_rank(handle)
        self.size = dist.get_world_size(handle)

    def sum_in_place(self, tensor: Tensor) -> None:
        dist.all_reduce(tensor, group=self.handle)

    def collect(self, value: T) -> list[T]:
        values = [value] * self.size
        dist.all_gather_object(values, value, group=self.handle)
        return values


@dataclass(frozen=True)
class Team:
    """All the workers of a run (`world`), and those that share this one's episodes (`group`)."""

    world: Group = field(default_factory=Solo)
    group: Group = field(default_factory=Solo)

    @classmethod
    def of_processes(cls, shards: int) -> "Team":
        """Divide the processes of `torch.distributed` into groups of `shards`."""
        return cls(Processes(), Processes(dist.new_subgroups(shards)[0]) if shards > 1 else Solo())

    @property
    def leads(self) -> bool:
        """Whether this is the one worker that writes files and reports."""
        return self.world.rank == 0

    def share(self, episodes: range) -> range:
        """The episodes that fall to this worker's group."""
        return episodes[self.world.rank // self.group.size :: self.world.size // self.group.size]

    def wait(self) -> None:
        self.world.collect(None)

    @contextmanager
    def leader_holds(self, lock: Path) -> Iterator[None]:
        """Keep other teams out of the block."""
        with FileLock(lock) if self.leads else nullcontext():
            self.wait()
            yield
