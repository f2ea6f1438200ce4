"""Reading a long document in overlapping windows, so that nothing is cut."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

import numpy as np

OVERLAP = 0.25


class Window(NamedTuple):
    words: range  # the words that the encoder reads
    owned: range  # those among them that take their vectors from this window


def windows(lengths: Sequence[int], pages: Sequence[int], capacity: int) -> Iterator[Window]:
    """Cover words of `lengths` tokens, each at most `capacity`. Windows stay on one page.

    Each word is owned by one window: neighbours divide their overlap in the middle.
    """
    start = 0
    for _, page in groupby(pages or [0] * len(lengths)):
        stop = start + len(list(page))
        spans = [range(start + a, start + b) for a, b in _cover(lengths[start:stop], capacity)]
        cuts = [start, *((left.stop + right.start) // 2 for left, right in pairwise(spans)), stop]
        yield from (
            Window(span, range(*owned)) for span, owned in zip(spans, pairwise(cuts), strict=True)
        )
        start = stop


def _cover(lengths: Sequence[int], capacity: int) -> Iterator[tuple[int, int]]:
    before = np.array([0, *accumulate(lengths)])
    start = 0
    while True:
        stop = int(before.searchsorted(before[start] + capacity, "right")) - 1
        yield start, stop
        if stop == len(lengths):
            return
        # Step back by the overlap, but not so far that the next word would not fit.
        earliest = max(before[stop] - OVERLAP * capacity, before[stop + 1] - capacity)
        start = int(before.searchsorted(earliest))
