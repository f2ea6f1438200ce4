"""Laying out one document with marked spans: as running text, or as drawn pages."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fsl.data.document import Box, Document, Entity
from fsl.data.layout import enclose

WIDTH = 1000  # of every drawing, whatever the page's own units
MARGIN = 40
_ADVANCE = 0.6  # a monospaced character's width, in font sizes
_STRETCH = 1.15  # how far letters may be widened or narrowed to fit their box


class Mark(NamedTuple):
    entity: Entity
    kind: str
    """The CSS class that styles it."""


class Word(NamedTuple):
    text: str
    x: float
    baseline: float
    size: float
    length: float


class Outline(NamedTuple):
    """A mark on one page, with a box for each line that it touches."""

    mark: Mark
    boxes: list[Box]


class Sheet(NamedTuple):
    """One page, cropped to its words and scaled to WIDTH."""

    height: float
    words: list[Word]
    boxes: dict[int, Box]
    """By the word's index in the document."""
    width: float = WIDTH

    def outlines(self, marks: Sequence[Mark]) -> list[Outline]:
        found = []
        for mark in marks:
            indices = range(mark.entity.start, mark.entity.end)
            if boxes := [self.boxes[index] for index in indices if index in self.boxes]:
                found.append(Outline(mark, _lines(boxes)))
        return found


def passages(document: Document, marks: Sequence[Mark]) -> Iterator[tuple[str, Mark | None]]:
    """The whole text in pieces, each with its mark if it has one. Marks must not overlap."""
    done = 0
    for mark in sorted(marks):
        start, end = document.characters(mark.entity)
        yield document.text[done:start], None
        yield document.text[start:end], mark
        done = end
    yield document.text[done:], None


def sheets(document: Document) -> list[Sheet]:
    """A sheet for every page, blank ones included."""
    by_page: list[dict[int, Box]] = [{} for _ in document.pages]
    for index, (box, page) in enumerate(zip(document.boxes, document.word_pages, strict=True)):
        by_page[page][index] = box
    words = document.words
    return [
        _sheet(words, boxes, page.width)
        for boxes, page in zip(by_page, document.pages, strict=True)
    ]


def _sheet(words: Sequence[str], boxes: dict[int, Box], page_width: float) -> Sheet:
    if not boxes:
        return Sheet(0, [], {})
    # A photographed receipt is mostly margin. The floor keeps a lone word from filling the screen.
    left, top, right, bottom = enclose(list(boxes.values()))
    scale = (WIDTH - 2 * MARGIN) / max(right - left, page_width / 2)

    def placed(box: Box) -> Box:
        origin = (left, top, left, top)
        x0, y0, x1, y1 = (MARGIN + (v - o) * scale for v, o in zip(box, origin, strict=True))
        return x0, y0, x1, y1

    boxes = {index: placed(box) for index, box in boxes.items()}
    fitted = [_fitted(words[index], box) for index, box in boxes.items()]
    return Sheet((bottom - top) * scale + 2 * MARGIN, fitted, boxes)


def _fitted(text: str, box: Box) -> Word:
    x0, y0, x1, y1 = box
    ems = _ADVANCE * max(len(text), 1)
    # A box may have no width or height; its word must still be there to find.
    width, height = max(x1 - x0, 4), max(y1 - y0, 4)
    room = width - min(0.25 * height, 0.2 * width)  # boxes often touch, and words should not
    size = min(0.8 * height, _STRETCH * room / ems)
    length = min(room, _STRETCH * size * ems)
    return Word(text, (x0 + x1 - length) / 2, (y0 + y1) / 2 + 0.3 * size, size, length)


def _lines(boxes: Sequence[Box]) -> list[Box]:
    """Neighbours on a line, joined. One box around all would cover other words."""
    lines = [boxes[0]]
    for box in boxes[1:]:
        x0, y0, x1, y1 = lines[-1]
        gap = max(box[0] - x1, x0 - box[2])
        if y0 <= (box[1] + box[3]) / 2 <= y1 and gap <= 2 * (box[3] - box[1]):
            lines[-1] = enclose([lines[-1], box])
        else:
            lines.append(box)
    return lines
