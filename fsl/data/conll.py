"""CoNLL columns: a word a line with its tag last, and a blank line after each sentence."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fsl.data.document import Document
from fsl.data.sources import Source
from fsl.data.tags import OUTSIDE, from_tags, has_prefix
from fsl.errors import DataError

_COMMENT = re.compile(r"# *[\w.]+ *= .*")


class _Row(NamedTuple):
    line: int
    word: str
    tag: str


def read_conll(source: Source) -> Iterator[Document]:
    """Read I/O, IOB1, IOB2, BIOES or BILOU tags. A sentence's id is its file and first line."""
    sentences = list(_sentences(source))
    prefixed = _is_prefixed(sentences, source)
    stem = source.stem
    for rows in sentences:
        entities = from_tags([row.tag for row in rows], prefixed)
        yield Document.from_words(f"{stem}:{rows[0].line}", [row.word for row in rows], entities)


def _sentences(source: Source) -> Iterator[list[_Row]]:
    rows: list[_Row] = []
    width = 0
    for number, line in enumerate([*source.lines(), ""], 1):
        line = line.rstrip(" \t")
        if not line or line.startswith("-DOCSTART-"):
            if rows:
                yield rows
            rows = []
        elif rows or "\t" in line or not _COMMENT.fullmatch(line):
            columns = line.split("\t") if "\t" in line else re.split(" +", line.lstrip(" "))
            width = width or len(columns)
            if len(columns) < 2 or len(columns) != width:
                expected = f"{width} columns, as above" if width > 1 else "a word and its tag"
                raise DataError(
                    f"{source.path}, line {number}: expected {expected}, but found {line[:80]!r}. "
                    "Put the word first and the tag last, with tabs or spaces between."
                )
            rows.append(_Row(number, columns[0].strip(" "), columns[-1].strip(" ")))


def _is_prefixed(sentences: list[list[_Row]], source: Source) -> bool:
    first: dict[bool, _Row] = {}
    for rows in sentences:
        for row in rows:
            if row.tag != OUTSIDE:
                first.setdefault(has_prefix(row.tag), row)
    if len(first) == 2:
        bare, prefixed = first[False], first[True]
        raise DataError(
            f"{source.path}, line {bare.line}: the tag {bare.tag!r} has no prefix, but "
            f"{prefixed.tag!r} on line {prefixed.line} has one. Use one scheme, and O for none."
        )
    return True in first
