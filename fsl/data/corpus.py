"""A corpus: tokenised documents in an Arrow table, which Ray shares without copying."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fsl.data.document import Document, Entity, Page
from fsl.data.tokenizer import Pieces, Tokenizer
from fsl.seeds import digest

ENTITIES = pa.list_(pa.struct({"start": pa.int32(), "end": pa.int32(), "label": pa.string()}))
DOCUMENT_COLUMNS = {
    "id": pa.string(),
    "text": pa.large_string(),
    "offsets": pa.list_(pa.list_(pa.int32(), 2)),
    "entities": ENTITIES,
    "boxes": pa.list_(pa.list_(pa.float64(), 4)),
    "word_pages": pa.list_(pa.int32()),
    "pages": pa.list_(pa.list_(pa.float64(), 2)),
}
SCHEMA = pa.schema(DOCUMENT_COLUMNS | {"pieces": pa.list_(pa.list_(pa.int32()))})


def to_row(document: Document) -> dict[str, Any]:
    row = {name: getattr(document, name) for name in DOCUMENT_COLUMNS}
    return row | {"entities": entity_rows(document.entities)}


def entity_rows(entities: Iterable[Entity]) -> list[dict[str, Any]]:
    return [{"start": e.start, "end": e.end, "label": e.label} for e in entities]


def from_row(row: dict[str, Any]) -> Document:
    return Document(
        row["id"],
        row["text"],
        tuple(map(tuple, row["offsets"])),
        tuple(Entity(**entity) for entity in row["entities"]),
        tuple(map(tuple, row["boxes"])),
        tuple(row["word_pages"]),
        tuple(Page(*page) for page in row["pages"]),
    )


def to_table(documents: Sequence[Document], tokenizer: Tokenizer | None) -> pa.Table:
    """Without a tokenizer the table serves to sample and score episodes, but not to train."""
    rows: list[dict[str, Any]] = [to_row(document) | {"pieces": []} for document in documents]
    if tokenizer is not None:
        vocabulary = tokenizer.vocabulary(word for d in documents for word in d.words)
        for row, document in zip(rows, documents, strict=True):
            row["pieces"] = [vocabulary[word] for word in document.words]
    return pa.Table.from_pylist(rows, SCHEMA)


@dataclass(frozen=True)
class Corpus:
    """Documents, and the types that count in them. Entities of other types are background."""

    table: pa.Table
    types: tuple[str, ...]

    @classmethod
    def of(cls, *tables: pa.Table) -> "Corpus":
        """The documents of `tables`, with every type that occurs in them."""
        table = pa.concat_tables(tables).combine_chunks()
        return cls(table, tuple(sorted(pc.unique(_labels(table)).to_pylist())))

    def __len__(self) -> int:
        return self.table.num_rows

    def __getitem__(self, row: int) -> tuple[Document, Pieces]:
        values = self.table.slice(row, 1).to_pylist()[0]
        values["entities"] = [e for e in values["entities"] if e["label"] in self.types]
        return from_row(values), tuple(map(tuple, values["pieces"]))

    def with_types(self, types: Iterable[str]) -> "Corpus":
        return Corpus(self.table, tuple(sorted(types)))

    def where(self, keep: np.ndarray) -> "Corpus":
        return Corpus(self.table.filter(keep).combine_chunks(), self.types)

    @cached_property
    def counts(self) -> np.ndarray:
        """Occurrences of each type in each document, [documents, types]."""
        known = pa.array(self.types, pa.string())
        columns = pc.index_in(_labels(self.table), known).fill_null(len(known)).to_numpy()
        rows = pc.list_parent_indices(self.table["entities"]).to_numpy()
        counts = np.zeros((len(self), len(known) + 1), np.int32)
        np.add.at(counts, (rows, columns), 1)
        return counts[:, :-1]

    @property
    def word_counts(self) -> np.ndarray:
        return pc.list_value_length(self.table["offsets"]).to_numpy()

    @cached_property
    def is_first_copy(self) -> np.ndarray:
        """For each document, whether no earlier one has the same text."""
        texts = self.table["text"]
        return pc.index_in(texts, texts).to_numpy() == np.arange(len(self))

    def document_counts(self) -> dict[str, int]:
        """The number of documents that hold each type."""
        return dict(zip(self.types, (self.counts > 0).sum(0).tolist(), strict=True))

    def fingerprint(self) -> str:
        """A hash of the types and documents, the same under any tokenizer and any ids."""
        columns = [self.table[name].combine_chunks() for name in DOCUMENT_COLUMNS if name != "id"]
        hashes = [hashlib.sha256(part).hexdigest() for c in columns for part in _contents(c)]
        return digest(self.types, hashes)

    def recurs_in(self, other: "Corpus") -> np.ndarray:
        return pc.is_in(self.table["text"], other.table["text"]).to_numpy()


def _contents(array: pa.Array) -> Iterator[bytes]:
    """The values as bytes. Arrow's own buffers would differ with slicing and padding."""
    if pa.types.is_struct(array.type):
        for field in array.flatten():
            yield from _contents(field)
    elif pa.types.is_nested(array.type):
        yield from _contents(pc.list_value_length(array))
        yield from _contents(array.flatten())
    elif pa.types.is_primitive(array.type):
        yield array.to_numpy().tobytes()
    else:
        yield from _contents(pc.binary_length(array))
        as_one_list = pa.LargeListArray.from_arrays([0, len(array)], array.cast(pa.large_binary()))
        yield pc.binary_join(as_one_list, pa.scalar(b"", pa.large_binary()))[0].as_py()


def _labels(table: pa.Table) -> pa.ChunkedArray:
    return pc.struct_field(pc.list_flatten(table["entities"]), "label")
