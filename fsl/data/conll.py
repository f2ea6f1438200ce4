"""CoNLL columns: a word a line with its tag last, and a blank line after each sentence."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fsl.data.document import Document
from fsl.data.sources import Source
from fsl.data.tags import OUTSIDE, from_tags, has_prefix
from fsl.errors import DataError

_COMMENT = re.compile(r"# *[\w.]+ *= .*")
_OTHER_COLUMNS = re.compile(r"# *global\.columns *= *(?!FORM\b.*NER?\s*$)(\w.*)")
_OTHER_OUTSIDE = ("o", "0", "_", "-")
_HEADER = re.compile(r"(word|token|text|form)s? (\w+_)?(tag|label|ner|entity)s?", re.IGNORECASE)


class _Row(NamedTuple):
    line: int
    word: str
    tag: str
    between: tuple[str, ...]


def read_conll(source: Source) -> Iterator[Document]:
    """Read I/O, IOB1, IOB2, BIOES or BILOU tags. A sentence's id is its file and first line."""
    sentences = list(_sentences(source))
    _refuse_numbered_words(sentences, source)
    _refuse_other_columns([row for rows in sentences for row in rows], source)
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
        elif not rows and (declared := _OTHER_COLUMNS.match(line)):
            raise DataError(
                f"{source.path}, line {number}: the columns are {declared[1]}. Cut the file down "
                "so that the word comes first and the entity tag last, and remove this line."
            )
        elif rows or "\t" in line or not _COMMENT.fullmatch(line):
            columns = line.split("\t") if "\t" in line else re.split(" +", line.lstrip(" "))
            width = width or len(columns)
            if len(columns) < 2 or len(columns) != width:
                expected = f"{width} columns, as above" if width > 1 else "a word and its tag"
                raise DataError(
                    f"{source.path}, line {number}: expected {expected}, but found {line[:80]!r}. "
                    "Put the word first and the tag last, with tabs or spaces between."
                )
            word, *between, tag = columns
            rows.append(_Row(number, word.strip(" "), tag.strip(" "), tuple(between)))


def _refuse_numbered_words(sentences: list[list[_Row]], source: Source) -> None:
    starts = [[row.word for row in rows[:2]] for rows in sentences if len(rows) > 1]
    if starts and all(start in (["0", "1"], ["1", "2"], ["1-2", "1"]) for start in starts):
        raise DataError(
            f"{source.path}, line {sentences[0][0].line}: the first column numbers the words. "
            "Cut the file down so that the word comes first and the entity tag last."
        )


def _refuse_other_columns(rows: list[_Row], source: Source) -> None:
    """Any value can name an I/O type, so a header or a column of remarks would pass for tags."""
    if rows and _HEADER.fullmatch(f"{rows[0].word} {rows[0].tag}"):
        raise DataError(f"{source.path}, line {rows[0].line}: this is a header. Remove it.")
    if not rows or _look_like_tags(row.tag for row in rows):
        return
    for column in range(1 + len(rows[0].between)):
        if _look_like_tags((row.word, *row.between)[column] for row in rows):
            raise DataError(
                f"{source.path}, line {rows[0].line}: the tags are in column {column + 1}, and the "
                f"last column has {rows[0].tag!r}. Put the word first and the entity tag last."
            )


def _look_like_tags(values: Iterable[str]) -> bool:
    """Whether a fifth are O, as no column of words has, or all the others have a prefix."""
    counts = Counter(values)
    return 5 * counts[OUTSIDE] >= counts.total() or all(map(has_prefix, counts.keys() - {OUTSIDE}))


def _is_prefixed(sentences: list[list[_Row]], source: Source) -> bool:
    tags: dict[str, _Row] = {}
    for rows in sentences:
        for row in rows:
            tags.setdefault(row.tag, row)
    _refuse_other_spellings(tags, source)
    first: dict[bool, _Row] = {}
    for tag, row in tags.items():
        if tag != OUTSIDE:
            first.setdefault(has_prefix(tag), row)
    if len(first) == 2:
        bare, prefixed = first[False], first[True]
        raise DataError(
            f"{source.path}, line {bare.line}: the tag {bare.tag!r} has no prefix, but "
            f"{prefixed.tag!r} on line {prefixed.line} has one. Use one scheme, and O for none."
        )
    return True in first


def _refuse_other_spellings(tags: dict[str, _Row], source: Source) -> None:
    """B_city beside I_city, or 0 for O, would otherwise pass for the names of I/O types."""
    lowered = {tag.lower() for tag in tags}
    for tag, row in tags.items():
        if len(tag) > 2 and tag[0] == tag[-1] == '"':
            raise DataError(
                f"{source.path}, line {row.line}: the tag {tag} is in quotes, which CoNLL takes "
                "as text. Save the file without quoting."
            )
        inside = re.sub(r"^b(?=[-_]|$)|(?<=[-_])b$", "i", tag.lower())
        if not has_prefix(tag) and inside != tag.lower() and inside in lowered:
            raise DataError(
                f"{source.path}, line {row.line}: the tag {tag!r} is in no known scheme. "
                "Write tags as B-type and I-type."
            )
    if OUTSIDE not in tags and (odd := [tags[tag] for tag in _OTHER_OUTSIDE if tag in tags]):
        raise DataError(
            f"{source.path}, line {odd[0].line}: found the tag {odd[0].tag!r}, and no O. "
            "Put the entity tag last, with the capital letter O for none."
        )
