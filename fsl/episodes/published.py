"""Few-NERD's published episode files, read as they are.

A line holds either the sentences themselves (Ding et al. 2021), or their numbers in the split's
sentence file (Ma et al. 2024).
"""

from collections.abc import Callable, Iterator

from fsl.data.corpus import Corpus
from fsl.data.document import Document
from fsl.data.record import Shape, checked
from fsl.data.sources import Source
from fsl.data.tags import from_tags
from fsl.episodes.stored import Documents, StoredEpisode
from fsl.errors import DataError


class _Sentences(Shape):
    word: list[list[str]]
    label: list[list[str]]


class _Whole(Shape):
    types: list[str]
    support: _Sentences
    query: _Sentences


class _Numbered(Shape):
    target_classes: list[str]
    support_idx: list[int]
    query_idx: list[int]


def read_published(source: Source, corpus: Callable[[], Corpus | None]) -> Iterator[StoredEpisode]:
    """`corpus` is called only for lines that give sentences by number."""
    for line, value in source.json_lines():
        place = f"{source.path}, line {line}"
        if isinstance(value, dict) and "support_idx" in value:
            numbered = checked(_Numbered, value, place, "a Few-NERD episode")
            labels = numbered.target_classes
            support = _by_number(numbered.support_idx, corpus(), place)
            query = _by_number(numbered.query_idx, corpus(), place)
        else:
            whole = checked(_Whole, value, place, "a Few-NERD episode")
            labels = whole.types
            support = _written_out(whole.support, f"{line}:support", place)
            query = _written_out(whole.query, f"{line}:query", place)
        yield StoredEpisode(place, labels, support, query)


def _by_number(rows: list[int], corpus: Corpus | None, place: str) -> Documents:
    if corpus is None:
        raise DataError(
            f"{place}: sentences are given by number, and there is no corpus to count them in. "
            "Write them out with fsl.export data=NAME episode.test_file=FILE."
        )
    if not all(0 <= row < len(corpus) for row in rows):
        raise DataError(
            f"{place}: sentences {rows} are not all among the split's {len(corpus)}. "
            "Set data= and data.root to the corpus that these numbers count in."
        )
    return [(corpus[row][0], ()) for row in rows]


def _written_out(sentences: _Sentences, name: str, place: str) -> Documents:
    if list(map(len, sentences.word)) != list(map(len, sentences.label)):
        raise DataError(f"{place}: each sentence needs one label for each word.")
    return [
        (Document.from_words(f"{name}:{number}", words, from_tags(tags, prefixed=False)), ())
        for number, (words, tags) in enumerate(zip(sentences.word, sentences.label, strict=True))
    ]
