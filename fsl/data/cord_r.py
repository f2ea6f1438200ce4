"""CORD-r (Zhang et al. 2023, CC BY 4.0): CORD's receipts as an OCR engine read them.

Its labels are on characters. Words are made from the OCR alone, and the labels fitted to them.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from fsl.data.cord import first_release_name
from fsl.data.document import Document, Entity, Page
from fsl.data.layout import checked_page, enclose, on_page, with_layout
from fsl.data.record import PageSize, Shape, checked
from fsl.data.repairs import Repairs
from fsl.data.sources import Source, find
from fsl.errors import DataError


class _Character(Shape):
    id: int
    text: str
    box: list[float]


class _Segment(Shape):
    words: list[_Character]


class _Label(Shape):
    label: str
    word_idx: list[int]


class _Receipt(Shape):
    document: list[_Segment]
    label_entities: list[_Label]
    img: PageSize


def find_cord_r(root: Path) -> list[Source]:
    return find(root, r"jsons/(?:train|valid|test)_\d+\.json", r"cord[-_]r\b|token-path")


def read_cord_r(sources: Sequence[Source]) -> Iterator[Document]:
    with Repairs() as repairs:
        for source in sources:
            place = source.path
            receipt = checked(_Receipt, source.json(), place, "a CORD-r receipt")
            words = [
                list(characters)
                for segment in receipt.document
                for is_word, characters in groupby(segment.words, lambda c: bool(c.text.strip()))
                if is_word
            ]
            texts = ["".join(character.text for character in word) for word in words]
            entities = _entities(receipt, words, place, repairs)
            document = Document.from_words(f"cord_r/{source.stem}", texts, entities)
            # Checked one by one, since the box around a word would hide a character's broken one.
            page = checked_page(Page(receipt.img.width, receipt.img.height), place)
            boxes = [
                enclose([on_page(c.box, page, f"{place}, character {c.id}", repairs) for c in word])
                for word in words
            ]
            yield with_layout(document, boxes, [page], None, place, repairs)


def _entities(
    receipt: _Receipt, words: list[list[_Character]], place: str, repairs: Repairs
) -> list[Entity]:
    """A word goes to the entity that has most of it. Each run of an entity's words is one span."""
    labels = receipt.label_entities
    owner = {id: number for number, label in enumerate(labels) for id in label.word_idx}
    if unknown := owner.keys() - {c.id for segment in receipt.document for c in segment.words}:
        raise DataError(f"{place}: an entity lists character {min(unknown)}, which is not there.")
    winners, cutting = [], set()
    for word in words:
        shares = Counter(owner[c.id] for c in word if c.id in owner)
        winners.append(shares.most_common(1)[0][0] if shares else None)
        cutting |= {number for number, share in shares.items() if share < len(word)}

    entities, start = [], 0
    runs: Counter[int] = Counter()
    for winner, run in groupby(winners):
        end = start + len(list(run))
        if winner is not None:
            entities.append(Entity(start, end, first_release_name(labels[winner].label)))
            runs[winner] += 1
        start = end
    for number, label in enumerate(labels):
        where = f"{place}, entity {number} ({label.label})"
        if not runs[number]:
            repairs.add("Entities dropped, having no word of their own", where)
        elif number in cutting:
            repairs.add("Entities moved to word boundaries", where)
        if runs[number] > 1:
            repairs.add("Entities split into runs of words", where)
    return entities
