"""Episodes that were read from a file."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from fsl.data.corpus import Corpus, to_table
from fsl.data.document import Document, Entity
from fsl.data.repairs import Repairs
from fsl.data.tokenizer import Tokenizer
from fsl.episodes.episode import Episode, Example, restricted, types_of
from fsl.errors import DataError
from fsl.seeds import digest

Documents = Sequence[tuple[Document, tuple[Entity, ...]]]
"""Each document with its masked occurrences."""


class StoredEpisode(NamedTuple):
    place: str
    labels: Sequence[str]
    support: Documents
    query: Documents


class _Use(NamedTuple):
    row: int
    id: str
    entities: tuple[Entity, ...]
    masked: tuple[Entity, ...]


class FixedEpisodes:
    """A file's episodes, in a cycle. A document that they share is stored and tokenised once."""

    def __init__(
        self,
        episodes: Iterable[StoredEpisode],
        tokenizer: Tokenizer | None,
        merge_adjacent: bool | None = None,
    ) -> None:
        self.merge_adjacent = merge_adjacent  # how the file asks to be scored, if it says
        rows: dict[Document, int] = {}

        def uses(documents: Documents, labels: Sequence[str]) -> list[_Use]:
            return [
                _Use(
                    rows.setdefault(replace(document, id="", entities=()), len(rows)),
                    document.id,
                    restricted(document, labels).entities,
                    masked,
                )
                for document, masked in documents
            ]

        self.episodes = []
        with Repairs() as repairs:
            for episode in episodes:
                _check(episode, repairs)
                labels = episode.labels
                self.episodes.append(
                    (labels, uses(episode.support, labels), uses(episode.query, labels))
                )
        self.corpus = Corpus.of(to_table(list(rows), tokenizer))
        self.size = len(self.episodes)
        self.types = tuple(sorted({label for labels, _, _ in self.episodes for label in labels}))

    def __getitem__(self, index: int) -> Episode:
        labels, support, query = self.episodes[index % self.size]
        return Episode(index, types_of(labels), self._examples(support), self._examples(query))

    def fingerprint(self) -> str:
        return digest(self.corpus.fingerprint(), repr(self.episodes))

    def _examples(self, uses: list[_Use]) -> tuple[Example, ...]:
        examples = []
        for use in uses:
            document, pieces = self.corpus[use.row]
            document = replace(document, id=use.id, entities=use.entities)
            examples.append(Example(document, pieces, use.masked))
        return tuple(examples)


def _check(episode: StoredEpisode, repairs: Repairs) -> None:
    if not episode.labels or len(set(episode.labels)) < len(episode.labels) or not episode.query:
        raise DataError(f"{episode.place}: an episode needs distinct types and a query.")
    shown = {entity.label for document, _ in episode.support for entity in document.entities}
    if missing := [label for label in episode.labels if label not in shown]:
        raise DataError(
            f"{episode.place}: the support has no {', '.join(missing)}. "
            "Check that the file belongs to this corpus and split."
        )
    for document, _ in (*episode.support, *episode.query):
        for label in (e.label for e in document.entities if e.label not in episode.labels):
            repairs.add(
                "Entities taken as background, their type not being the episode's",
                f"{episode.place} ({label!r})",
            )
