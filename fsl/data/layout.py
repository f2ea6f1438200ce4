"""Checking the boxes and page sizes that a reader found."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from fsl.data.document import Box, Document, Entity, Page
from fsl.data.repairs import Repairs
from fsl.errors import DataError

# A box may leave its page by this share of the page. More suggests other units or another page.
OVERSHOOT = 0.1


class Field(NamedTuple):
    """A run of words, each with its box. It is background if `label` is None."""

    label: str | None
    words: Sequence[tuple[str, Sequence[float]]]


def from_fields(
    id: str, fields: Iterable[Field], page: Page, place: str, repairs: Repairs
) -> Document:
    """A page whose words are those of `fields`, in their order."""
    words: list[str] = []
    boxes, entities = [], []
    for field in fields:
        start = len(words)
        for text, box in field.words:
            if text.strip():
                words.append(text)
                boxes.append(box)
            else:  # No OCR would give it, and its box would point at a label.
                repairs.add("Empty words dropped", place)
        if field.label is not None and start == len(words):
            repairs.add("Entities dropped, having no word of their own", place)
        elif field.label is not None:
            entities.append(Entity(start, len(words), field.label))
    document = Document.from_words(id, words, entities)
    return with_layout(document, boxes, [page], None, place, repairs)


def with_layout(
    document: Document,
    boxes: Sequence[Sequence[float]],
    pages: Sequence[Page],
    word_pages: Sequence[int] | None,
    place: str,
    repairs: Repairs,
) -> Document:
    """`document` with its words placed on `pages`; all on the first if `word_pages` is None."""
    words = document.words
    word_pages = [0] * len(words) if word_pages is None else word_pages
    for name, values in (("boxes", boxes), ("word_pages", word_pages)):
        if len(values) != len(words):
            raise DataError(
                f"{place}: there are {len(words)} words but {len(values)} {name}. Give one a word."
            )
    for number, page in enumerate(pages):
        checked_page(page, f"{place}, page {number}")
    checked = []
    for index, (box, number) in enumerate(zip(boxes, word_pages, strict=True)):
        where = f"{place}, page {number}, word {index} ({words[index]!r})"
        if not 0 <= number < len(pages):
            raise DataError(f"{where}: there are {len(pages)} pages, and they count from 0.")
        checked.append(on_page(box, pages[number], where, repairs))
    return replace(document, boxes=tuple(checked), word_pages=tuple(word_pages), pages=tuple(pages))


def enclose(boxes: Sequence[Sequence[float]]) -> Box:
    x0, y0, x1, y1 = zip(*boxes, strict=True)
    return min(x0), min(y0), max(x1), max(y1)


def checked_page(page: Page, where: str) -> Page:
    if not all(0 < side < math.inf for side in page):
        raise DataError(
            f"{where}: the size is {page.width:g} by {page.height:g}. "
            "Give the page's width and height in the units of its boxes."
        )
    return page


def on_page(box: Sequence[float], page: Page, where: str, repairs: Repairs) -> Box:
    """`box`, clipped to `page`."""
    if len(box) != 4 or not (box[0] <= box[2] and box[1] <= box[3]):
        raise DataError(f"{where}: the box {list(box)} is not [x0, y0, x1, y1] with x0≤x1, y0≤y1.")
    if box[0] >= 0 and box[1] >= 0 and box[2] <= page.width and box[3] <= page.height:
        return float(box[0]), float(box[1]), float(box[2]), float(box[3])
    sides = (*page, *page)
    if not all(-OVERSHOOT <= v / side <= 1 + OVERSHOOT for v, side in zip(box, sides, strict=True)):
        raise DataError(
            f"{where}: the box {list(box)} lies far outside the page of {page.width:g} by "
            f"{page.height:g}. Give boxes and page size in the same units."
        )
    x0, y0, x1, y1 = (float(min(max(v, 0), side)) for v, side in zip(box, sides, strict=True))
    repairs.add("Boxes clipped to their page", where)
    return x0, y0, x1, y1
