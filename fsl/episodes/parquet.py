"""Episodes in a self-contained Parquet file: a row for each document of each episode."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fsl.data.corpus import DOCUMENT_COLUMNS, from_row, to_row
from fsl.data.document import Document, Entity
from fsl.data.sources import Source
from fsl.episodes.episode import Episode
from fsl.episodes.stored import StoredEpisode
from fsl.errors import DataError
from fsl.files import atomic, check_format
from fsl.seeds import digest

EPISODES_FORMAT = 1
EPISODES_PER_ROW_GROUP = 500

_ROLES = ("support", "query")
_DAMAGED = (OSError, pa.ArrowException, KeyError, TypeError, ValueError)
# Named as in the JSONL record, where `start` and `end` would count characters.
_SPANS = pa.list_(
    pa.struct({"word_start": pa.int32(), "word_end": pa.int32(), "label": pa.string()})
)
_SCHEMA = pa.schema(
    {"episode": pa.int32(), "types": pa.list_(pa.string()), "role": pa.string()}
    | DOCUMENT_COLUMNS
    | {"words": pa.list_(pa.string()), "entities": _SPANS, "masked": _SPANS}
)


def write_episodes(path: Path, episodes: Iterable[Episode], **notes: Any) -> dict[str, Any]:
    """Write episodes 0, 1, 2, ... Their census is returned, and kept in the file with `notes`."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    fingerprints, stream = [], iter(episodes)
    with (
        atomic(path) as scratch,
        pq.ParquetWriter(scratch, _SCHEMA, compression="zstd", write_page_checksum=True) as writer,
    ):
        while group := list(islice(stream, EPISODES_PER_ROW_GROUP)):
            writer.write_table(pa.Table.from_pylist([r for e in group for r in _rows(e)], _SCHEMA))
            for episode in group:
                fingerprints.append(episode.fingerprint())
                _tally(episode, counts)
        census = {
            "episodes": len(fingerprints),
            "fingerprint": digest(fingerprints),
            "per_type": {
                label: {key: counts[label][key] for key in ("episodes", *_ROLES, "masked")}
                for label in sorted(counts)
            },
        }
        header = {"format": EPISODES_FORMAT} | notes | census
        writer.add_key_value_metadata({"fsl": json.dumps(header)})
    return census


def is_parquet(source: Source) -> bool:
    return source.content.startswith(b"PAR1") or source.path.endswith(".parquet")


def read_header(source: Source) -> dict[str, Any]:
    """The format, notes and census that `write_episodes` kept."""
    try:
        metadata = pq.read_metadata(pa.BufferReader(source.content)).metadata or {}
        header = dict(json.loads(metadata.get(b"fsl", "{}")))
    except _DAMAGED as error:
        raise _damaged(source, error) from error
    check_format(Path(source.path), header.get("format"), EPISODES_FORMAT, DataError)
    return header


def read_parquet(source: Source) -> Iterator[StoredEpisode]:
    read_header(source)
    try:
        file = pq.ParquetFile(pa.BufferReader(source.content), page_checksum_verification=True)
        batches = file.iter_batches(1000, columns=[n for n in _SCHEMA.names if n != "words"])
        rows = (row for batch in batches for row in batch.to_pylist())
        for expected, (index, group) in enumerate(groupby(rows, lambda row: row["episode"])):
            place, members = f"{source.path}, episode {index}", list(group)
            if index != expected:
                raise DataError(
                    f"{place}: expected episode {expected}. Number them in order from 0."
                )
            support, query = ([_document(r) for r in members if r["role"] == x] for x in _ROLES)
            yield StoredEpisode(place, members[0]["types"], support, query)
    except _DAMAGED as error:
        raise _damaged(source, error) from error


def _rows(episode: Episode) -> Iterator[dict[str, Any]]:
    for role, examples in zip(_ROLES, (episode.support, episode.query), strict=True):
        for example in examples:
            yield to_row(example.document) | {
                "episode": episode.index,
                "types": episode.labels,
                "role": role,
                "words": example.document.words,
                "entities": [(e.start, e.end, e.label) for e in example.document.entities],
                "masked": [(e.start, e.end, e.label) for e in example.masked],
            }


def _document(row: dict[str, Any]) -> tuple[Document, tuple[Entity, ...]]:
    entities, masked = (
        tuple(Entity(e["word_start"], e["word_end"], e["label"]) for e in row[column])
        for column in ("entities", "masked")
    )
    return replace(from_row(row | {"entities": ()}), entities=entities), masked


def _tally(episode: Episode, counts: dict[str, Counter[str]]) -> None:
    for label in episode.labels:
        counts[label]["episodes"] += 1
    for role, examples in zip(_ROLES, (episode.support, episode.query), strict=True):
        for example in examples:
            for key, entities in ((role, example.document.entities), ("masked", example.masked)):
                for entity in entities:
                    counts[entity.label][key] += 1


def _damaged(source: Source, error: Exception) -> DataError:
    return DataError(
        f"{source.path} is not a whole file of episodes ({error}). Write it again with fsl.export."
    )
