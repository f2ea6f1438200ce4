"""Small faults that a reader mends are counted and reported, never passed over."""

import logging
from collections import Counter
from types import TracebackType

log = logging.getLogger(__name__)


class Repairs:
    """Collects repairs, and on leaving the `with` block warns once for each kind."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.first: dict[str, str] = {}

    def add(self, kind: str, place: str) -> None:
        self.counts[kind] += 1
        self.first.setdefault(kind, place)

    def __enter__(self) -> "Repairs":
        return self

    def __exit__(self, kind: type | None, error: object, trace: TracebackType | None) -> None:
        if kind is None:
            for repair, count in self.counts.items():
                log.warning(f"{repair}: {count}, the first at {self.first[repair]}.")
