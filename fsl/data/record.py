"""The JSONL record: one document a line, in and out."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, StringConstraints, ValidationError

from fsl.data.document import Document, Entity, Page
from fsl.data.layout import enclose, with_layout
from fsl.data.repairs import Repairs
from fsl.data.sources import Source
from fsl.errors import DataError


class Shape(BaseModel, coerce_numbers_to_str=True, allow_inf_nan=False):
    """The expected shape of some JSON. Keys that it does not name are ignored."""


S = TypeVar("S", bound=Shape)


def checked(shape: type[S], value: Any, place: str, expected: str) -> S:
    """`value` as a `shape`, or an error that says where it is not `expected`."""
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        problem = f"{key}: {first['msg'].lower()}" if key else "it is not a JSON object"
        raise DataError(f"{place}: not {expected} ({problem}).") from None


class EntityRecord(Shape):
    label: Annotated[str, StringConstraints(min_length=1)]
    start: int | None = None
    end: int | None = None
    word_start: int | None = None
    word_end: int | None = None
    text: str | None = None
    score: float | None = None


class PageSize(Shape):
    width: float
    height: float


class _Record(Shape):
    id: str | None = None
    text: str | None = None
    words: list[str] | None = None
    entities: list[EntityRecord] = []
    boxes: list[list[float]] | None = None
    width: float | None = None
    height: float | None = None
    pages: list[PageSize] | None = None
    word_pages: list[int] | None = None


def read_records(source: Source) -> Iterator[Document]:
    with Repairs() as repairs:
        for line, value in source.json_lines():
            yield from_record(
                value, f"{source.stem}:{line}", f"{source.path}, line {line}", repairs
            )


def from_record(value: Any, default_id: str, place: str, repairs: Repairs) -> Document:
    if isinstance(value, dict) and value.get("id") is not None:
        place = f"{place} (document {value['id']!r})"
    record = checked(_Record, value, place, "a document record")
    if record.text is None and record.words is None:
        found = ", ".join(key for key in value if value[key] is not None) or "nothing"
        raise DataError(f'{place}: the record needs "text" or "words", but has {found}.')
    document = _words(record, default_id if record.id is None else record.id, place)
    document = replace(document, entities=read_entities(record.entities, document, place, repairs))
    if record.boxes is None:
        return document
    return with_layout(
        document, record.boxes, _pages(record, place), record.word_pages, place, repairs
    )


def read_entities(
    records: list[EntityRecord], document: Document, place: str, repairs: Repairs
) -> tuple[Entity, ...]:
    entities = sorted(_entity(record, document, place, repairs) for record in records)
    for first, second in pairwise(entities):
        if first == second:
            repairs.add("Repeated entities taken once", place)
        elif second.start < first.end:
            one, other = (entity_record(document, entity) for entity in (first, second))
            raise DataError(
                f"{place}: {one['text']!r} ({first.label}) and {other['text']!r} ({second.label}) "
                "share a word. Entities cannot overlap: keep one of them."
            )
    return tuple(dict.fromkeys(entities))


def to_record(document: Document) -> dict[str, Any]:
    record: dict[str, Any] = {"id": document.id, "text": document.text, "words": document.words}
    if document.pages:
        record["boxes"] = [list(box) for box in document.boxes]
    if len(document.pages) == 1:
        record |= document.pages[0]._asdict()
    elif document.pages:
        record["pages"] = [page._asdict() for page in document.pages]
        record["word_pages"] = list(document.word_pages)
    return record | {"entities": [entity_record(document, entity) for entity in document.entities]}


def entity_record(document: Document, entity: Entity) -> dict[str, Any]:
    start, end = document.characters(entity)
    record: dict[str, Any] = {
        "label": entity.label,
        "text": document.text[start:end],
        "start": start,
        "end": end,
        "word_start": entity.start,
        "word_end": entity.end,
    }
    if entity.score is not None:
        record["score"] = round(entity.score, 4)
    if document.pages:
        page = document.word_pages[entity.start]
        on_page = [i for i in range(entity.start, entity.end) if document.word_pages[i] == page]
        record |= {"box": list(enclose([document.boxes[i] for i in on_page])), "page": page}
    return record


def _words(record: _Record, id: str, place: str) -> Document:
    if record.words is None:
        assert record.text is not None
        if record.boxes is not None:
            raise DataError(f'{place}: "boxes" need "words", one box for each.')
        if any(e.word_start is not None and e.start is None for e in record.entities):
            raise DataError(f'{place}: word offsets need "words". Or give "start" and "end".')
        return Document.from_text(id, record.text)
    if record.text in (None, " ".join(record.words)):
        return Document.from_words(id, record.words)
    text, offsets, end = str(record.text), [], 0
    for index, word in enumerate(record.words):
        if (start := text.find(word, end)) < 0:
            raise DataError(f'{place}: word {index} ({word!r}) is not in "text" in that order.')
        end = start + len(word)
        offsets.append((start, end))
    return Document(id, text, tuple(offsets))


def _pages(record: _Record, place: str) -> list[Page]:
    if record.pages is None:
        if record.width is None or record.height is None:
            raise DataError(f'{place}: boxes need a page size. Add "width" and "height".')
        return [Page(record.width, record.height)]
    if len(record.pages) > 1 and record.word_pages is None:
        raise DataError(f'{place}: with several pages, give each word\'s page in "word_pages".')
    return [Page(page.width, page.height) for page in record.pages]


def _entity(record: EntityRecord, document: Document, place: str, repairs: Repairs) -> Entity:
    where = f"{place}, entity {record.label!r}"
    if record.word_start is not None and record.word_end is not None:
        _check_range(record.word_start, record.word_end, len(document.offsets), "words", where)
        entity = Entity(record.word_start, record.word_end, record.label, record.score)
        start, end = document.characters(entity)
        if record.start not in (None, start) or record.end not in (None, end):
            raise DataError(
                f"{where}: its offsets disagree. Words {entity.start} to {entity.end} are "
                f"characters {start} to {end}, not {record.start} to {record.end}. Give one kind."
            )
        _check_text(record, document.text[start:end], where)
        return entity
    if record.start is None or record.end is None:
        raise DataError(f'{where}: give "start" and "end", or "word_start" and "word_end".')
    _check_range(record.start, record.end, len(document.text), "characters", where)
    covered = document.text[record.start : record.end]
    _check_text(record, covered, where)
    first = bisect_right(document.offsets, record.start, key=lambda word: word[1])
    last = bisect_left(document.offsets, record.end, key=lambda word: word[0])
    if first >= last:
        raise DataError(f"{where}: characters {record.start} to {record.end} hold no word.")
    entity = Entity(first, last, record.label, record.score)
    if document.characters(entity) != (record.start, record.end):
        repairs.add("Entities moved to word boundaries", f"{where} ({covered!r})")
    return entity


def _check_range(start: int, end: int, length: int, unit: str, where: str) -> None:
    if not 0 <= start < end <= length:
        raise DataError(
            f"{where}: {unit} {start} to {end} are not a span of the document's {length}. "
            "Offsets count from 0, and the end is not included."
        )


def _check_text(record: EntityRecord, covered: str, where: str) -> None:
    if record.text is not None and record.text != covered:
        raise DataError(f"{where}: its text is {record.text!r}, but its offsets give {covered!r}.")
