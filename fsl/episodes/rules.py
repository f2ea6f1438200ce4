"""The rules that pick the documents of a support or query set.

Both see only `counts`, [candidates, ways]: how often each candidate holds each type of the episode.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np


class DeadEnd(Exception):
    """No candidate is left for the types in `columns`."""

    def __init__(self, columns: np.ndarray) -> None:
        self.columns = columns


class Rule(Protocol):
    @property
    def allows_other_types(self) -> bool:
        """Whether a document may also hold types from outside the episode."""

    def most_per_document(self, shots: int) -> float:
        """A document with more occurrences of one type than this is never drawn."""

    def most_labelled(self, shots: int) -> int:
        """Occurrences of one type past this many are masked."""

    def draw(
        self, counts: np.ndarray, unused: np.ndarray, shots: int, random: np.random.Generator
    ) -> list[int]:
        """Pick candidates until each type has `shots` occurrences, and clear them in `unused`."""


@dataclass(frozen=True)
class Greedy:
    """Few-NERD's K~2K: add a sentence if it helps a type under K and takes none past 2K."""

    allows_other_types = False

    def most_per_document(self, shots: int) -> float:
        return 2 * shots

    def most_labelled(self, shots: int) -> int:
        return 2 * shots

    def draw(
        self, counts: np.ndarray, unused: np.ndarray, shots: int, random: np.random.Generator
    ) -> list[int]:
        chosen, held = [], np.zeros(counts.shape[1], int)
        while (short := held < shots).any():
            fits = unused & counts[:, short].any(1) & (held + counts <= 2 * shots).all(1)
            chosen.append(_take(fits, unused, np.flatnonzero(short), random))
            held += counts[chosen[-1]]
        return chosen


@dataclass(frozen=True)
class Soft:
    """FewVEX's Algorithm 1: add a document that holds the rarest type so far; mask past ρK."""

    rho: float
    allows_other_types = True

    def most_per_document(self, shots: int) -> float:
        return math.inf

    def most_labelled(self, shots: int) -> int:
        return math.floor(round(self.rho * shots, 9))  # 1.16 * 25 is 28.999... in binary

    def draw(
        self, counts: np.ndarray, unused: np.ndarray, shots: int, random: np.random.Generator
    ) -> list[int]:
        chosen, held = [], np.zeros(counts.shape[1], int)
        while held.min() < shots:
            rarest = held.argmin(0, keepdims=True)
            chosen.append(_take(unused & counts[:, rarest].any(1), unused, rarest, random))
            held += counts[chosen[-1]]
        return chosen


def _take(
    fits: np.ndarray, unused: np.ndarray, wanted: np.ndarray, random: np.random.Generator
) -> int:
    if not fits.any():
        raise DeadEnd(wanted)
    candidate = int(random.choice(np.flatnonzero(fits)))
    unused[candidate] = False
    return candidate
