"""Sampled episodes. Episode i is a pure function of the corpus, the protocol, the seed and i."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fsl.data.corpus import Corpus
from fsl.episodes.episode import Episode, Example, types_of
from fsl.episodes.rules import DeadEnd, Rule
from fsl.errors import EpisodeError
from fsl.seeds import derive_seed

log = logging.getLogger(__name__)

DEFAULT_WAYS = 5
TYPE_DRAWS = 500
DOCUMENT_DRAWS = 10  # for each draw of types
PROBED_EPISODES = 200


@dataclass(frozen=True)
class Protocol:
    rule: Rule
    ways: int | None
    shots: int
    query_shots: int
    mask_others: bool = False


class _Draw(NamedTuple):
    labels: list[str]
    support: np.ndarray
    query: np.ndarray


class Sampler:
    def __init__(
        self, corpus: Corpus, protocol: Protocol, split: str, seed: int, size: int | None = None
    ) -> None:
        self.corpus, self.protocol, self.split, self.seed = corpus, protocol, split, seed
        self.size = size
        shots = (protocol.shots, protocol.query_shots)
        # Only one copy of a text is ever drawn, so none is in both support and query.
        self.drawable = corpus.is_first_copy & (
            corpus.counts.max(1, initial=0) <= protocol.rule.most_per_document(max(shots))
        )
        self.rows_of_type = [np.flatnonzero(self.drawable & (c > 0)) for c in corpus.counts.T]
        self.totals = corpus.counts.sum(1)
        self.usable = [
            column
            for column, rows in enumerate(self.rows_of_type)
            if len(rows) >= 2 and corpus.counts[rows, column].sum() >= sum(shots)
        ]
        self.ways = protocol.ways or max(1, min(DEFAULT_WAYS, len(self.usable)))
        if len(self.usable) < self.ways:
            raise EpisodeError(
                f"Cannot sample {self._shape} from the {split} split: it has "
                f"{len(self.usable)} usable types of {len(corpus.types)}. "
                + "".join(f"{shortage} " for shortage in self._shortages())
                + "Lower episode.ways or episode.shots, or add data."
            )

    def __getitem__(self, index: int) -> Episode:
        draw = self._draw(index % self.size if self.size else index, Counter())
        return Episode(
            index,
            types_of(draw.labels),
            self._examples(draw.support, draw.labels, self.protocol.shots),
            self._examples(draw.query, draw.labels, self.protocol.query_shots),
        )

    def check(self) -> None:
        """Warn of types that are left out or force redraws, and fail now if there is no episode."""
        for shortage in self._shortages():
            log.warning(f"Left out of {self.split} episodes: {shortage}")
        blamed: Counter[str] = Counter()
        for index in range(PROBED_EPISODES):
            self._draw(index, blamed)
        if blamed:
            log.warning(
                f"Some sets of {self.split} types have no episode and are redrawn. Types that ran "
                f"short in the first {PROBED_EPISODES} episodes: {_listed(blamed)}."
            )

    @property
    def _shape(self) -> str:
        return f"{self.ways}-way {self.protocol.shots}-shot episodes"

    def _draw(self, index: int, blamed: Counter[str]) -> _Draw:
        random = np.random.default_rng(derive_seed(self.seed, self.split, index))
        rule = self.protocol.rule
        for _ in range(TYPE_DRAWS):
            columns = random.choice(self.usable, self.ways, replace=False)
            labels = [self.corpus.types[column] for column in columns]
            rows = np.unique(np.concatenate([self.rows_of_type[column] for column in columns]))
            counts = self.corpus.counts[np.ix_(rows, columns)]
            fitting = rule.allows_other_types | (counts.sum(1) == self.totals[rows])
            for _ in range(DOCUMENT_DRAWS):
                unused = fitting.copy()
                try:
                    support = rule.draw(counts, unused, self.protocol.shots, random)
                    query = rule.draw(counts, unused, self.protocol.query_shots, random)
                    return _Draw(labels, rows[support], rows[query])
                except DeadEnd as dead_end:
                    short = dead_end.columns
            blamed.update(labels[column] for column in short)
        worst = self.corpus.types.index(blamed.most_common(1)[0][0])
        raise EpisodeError(
            f"Cannot sample {self._shape} from the {self.split} split: {TYPE_DRAWS} draws of types "
            f"all ran short, of {_listed(blamed, 5)}. {self._census(worst)} Lower episode.shots"
            + ("." if rule.allows_other_types else ", or set episode.sampler=soft.")
        )

    def _examples(self, rows: np.ndarray, labels: list[str], shots: int) -> tuple[Example, ...]:
        most = self.protocol.rule.most_labelled(shots)
        seen: Counter[str] = Counter()
        examples = []
        for row in rows:
            document, pieces = self.corpus[row]
            kept, masked = [], []
            for entity in document.entities:
                seen[entity.label] += 1
                if entity.label in labels and seen[entity.label] <= most:
                    kept.append(entity)
                elif entity.label in labels or self.protocol.mask_others:
                    masked.append(entity)
            examples.append(Example(replace(document, entities=tuple(kept)), pieces, tuple(masked)))
        return tuple(examples)

    def _shortages(self) -> list[str]:
        return [self._census(c) for c in range(len(self.corpus.types)) if c not in self.usable]

    def _census(self, column: int) -> str:
        counts = self.corpus.counts[:, column]
        holders = np.flatnonzero(counts)
        ids = ", ".join(self.corpus.table["id"].take(holders[:3]).to_pylist())
        drawable = counts[self.drawable].sum()
        return (
            f"{self.corpus.types[column]!r} occurs {counts.sum()} times in {len(holders)} documents"
            f" ({ids}{', ...' if len(holders) > 3 else ''})"
            + (f", {drawable} outside repeated or crowded ones" if drawable < counts.sum() else "")
            + f"; support and query need {self.protocol.shots} and {self.protocol.query_shots}, "
            "in different documents."
        )


def _listed(blamed: Counter[str], most: int | None = None) -> str:
    listed = ", ".join(f"{label} ({count})" for label, count in blamed.most_common(most))
    return listed + (f" and {len(blamed) - most} more" if most and len(blamed) > most else "")
