"""The one record for sentences and pages."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import regex

Box = tuple[float, float, float, float]
Offsets = tuple[tuple[int, int], ...]

# A run of letters and digits, or any other single character. Han is written without spaces.
_WORD = regex.compile(r"[[\p{L}\p{N}]--\p{Han}][[\p{L}\p{N}\p{M}]--\p{Han}]*|(?!\s)\X", regex.V1)


@dataclass(frozen=True, order=True, slots=True)
class Entity:
    """The words `start` to `end`, half-open. A predicted entity has a `score`."""

    start: int
    end: int
    label: str
    score: float | None = field(default=None, compare=False)


class Page(NamedTuple):
    width: float
    height: float


@dataclass(frozen=True, slots=True)
class Document:
    """A text and its words. On pages, each word also has a box in page units and a page number.

    Entities are in order and do not overlap. Tags and sub-tokens are derived where needed.
    """

    id: str
    text: str
    offsets: Offsets
    entities: tuple[Entity, ...] = ()
    boxes: tuple[Box, ...] = ()
    word_pages: tuple[int, ...] = ()
    pages: tuple[Page, ...] = ()

    @classmethod
    def from_text(cls, id: str, text: str, entities: Iterable[Entity] = ()) -> "Document":
        offsets = tuple(match.span() for match in _WORD.finditer(text))
        return cls(id, text, offsets, tuple(sorted(entities)))

    @classmethod
    def from_words(
        cls, id: str, words: Sequence[str], entities: Iterable[Entity] = ()
    ) -> "Document":
        offsets, start = [], 0
        for word in words:
            offsets.append((start, start + len(word)))
            start += len(word) + 1
        return cls(id, " ".join(words), tuple(offsets), tuple(sorted(entities)))

    @property
    def words(self) -> list[str]:
        return [self.text[start:end] for start, end in self.offsets]

    def characters(self, entity: Entity) -> tuple[int, int]:
        """Where `entity` lies in `text`."""
        return self.offsets[entity.start][0], self.offsets[entity.end - 1][1]
