"""An episode: N types, a support set to adapt on, and a query set to score."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from fsl.data.corpus import entity_rows, to_row
from fsl.data.document import Document, Entity
from fsl.data.tokenizer import Pieces
from fsl.seeds import digest


class EntityType(NamedTuple):
    label: str
    name: str | None = None
    description: str | None = None


@dataclass(frozen=True, slots=True)
class Example:
    """A document as one episode sees it: its entities are those of the episode's types.

    A `masked` occurrence has no loss, joins no prototype, is not background and is not scored.
    """

    document: Document
    pieces: Pieces
    masked: tuple[Entity, ...] = ()


@dataclass(frozen=True, slots=True)
class Episode:
    index: int
    types: tuple[EntityType, ...]
    support: tuple[Example, ...]
    query: tuple[Example, ...]

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(entity_type.label for entity_type in self.types)

    def shard(self, rank: int, size: int) -> "Episode":
        """The documents that fall to one of `size` workers. There may be none."""
        return replace(self, support=self.support[rank::size], query=self.query[rank::size])

    def fingerprint(self) -> str:
        """A hash of the task itself, the same under any tokenizer and any document ids."""
        sets = [
            [(to_row(e.document) | {"id": None}, entity_rows(e.masked)) for e in examples]
            for examples in (self.support, self.query)
        ]
        return digest(self.labels, sets)


class Episodes(Protocol):
    """A stream in which episode `index` is always the same, whoever asks and in whatever order."""

    @property
    def size(self) -> int | None:
        """How many episodes there are before the stream repeats; None if it never does."""

    def __getitem__(self, index: int) -> Episode: ...


def types_of(labels: Iterable[str]) -> tuple[EntityType, ...]:
    return tuple(EntityType(label) for label in labels)


def restricted(document: Document, labels: Iterable[str]) -> Document:
    """`document` with the entities of other types as background."""
    kept = set(labels)
    return replace(document, entities=tuple(e for e in document.entities if e.label in kept))
