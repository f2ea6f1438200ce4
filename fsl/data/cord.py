"""CORD's receipts (Park et al. 2019, CC BY 4.0): the first release's JSON, or v2's Parquet."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from fsl.data.document import Box, Document, Page
from fsl.data.layout import Field, from_fields
from fsl.data.record import PageSize, Shape, checked
from fsl.data.repairs import Repairs
from fsl.data.sources import Source, find
from fsl.errors import DataError

_JSON = r"(?:train|dev|valid|validation|test)/json/receipt_\d+\.json"
# Every data set on the hub names its Parquet files alike, so a folder above must say CORD.
_PARQUET = r"(?i:(?:[^/]*[-_])?cord(?:[-_/].*)?)/(?:train|validation|test)-\d+-of-[^/]+\.parquet"


class _Quad(Shape):
    x1: float
    y1: float
    x2: float
    y2: float
    x3: float
    y3: float
    x4: float
    y4: float

    @property
    def box(self) -> Box:
        xs, ys = (self.x1, self.x2, self.x3, self.x4), (self.y1, self.y2, self.y3, self.y4)
        return min(xs), min(ys), max(xs), max(ys)


class _Word(Shape):
    text: str
    quad: _Quad


class _Line(Shape):
    category: str
    words: list[_Word]


class _Meta(Shape):
    split: str
    image_id: int
    image_size: PageSize


class _Receipt(Shape):
    valid_line: list[_Line]
    meta: _Meta


def find_cord(root: Path) -> list[Source]:
    return find(root, _JSON, "cord") or find(root, _PARQUET, None, _ground_truth)


def read_cord(sources: Sequence[Source]) -> Iterator[Document]:
    """The receipts in order of id, so that every packaging gives the same episodes."""
    documents: dict[str, Document] = {}
    with Repairs() as repairs:
        for place, value in _values(sources):
            receipt = checked(_Receipt, value, place, "a CORD receipt")
            meta = receipt.meta
            id = f"cord/{meta.split}_{meta.image_id:04}"
            if id in documents:
                raise DataError(f"{place}: {id} was read already. Keep one CORD under data.root.")
            fields = [
                Field(first_release_name(line.category), [(w.text, w.quad.box) for w in line.words])
                for line in receipt.valid_line
            ]
            page = Page(meta.image_size.width, meta.image_size.height)
            documents[id] = from_fields(id, fields, page, place, repairs)
    return (documents[id] for id in sorted(documents))


def first_release_name(category: str) -> str:
    return category.replace("menu.sub.", "menu.sub_")


def _values(sources: Sequence[Source]) -> Iterator[tuple[str, object]]:
    for source in sources:
        if source.path.endswith(".parquet"):
            yield from ((f"{source.path}, row {row}", value) for row, value in source.json_lines())
        else:
            yield source.path, source.json()


def _ground_truth(path: Path) -> Source:
    """That one column, a row a line. The images beside it are gigabytes, and are not read."""
    try:
        rows = pq.read_table(path, columns=["ground_truth"])[0].to_pylist()
        return Source(str(path), "\n".join(row.replace("\n", " ") for row in rows).encode())
    except (OSError, pa.ArrowException, AttributeError):
        raise DataError(
            f"{path} is not CORD's Parquet, with JSON in a ground_truth column. Download it again."
        ) from None
