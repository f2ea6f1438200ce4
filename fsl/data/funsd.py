"""FUNSD's forms (Jaume, Ekenel and Thiran 2019; for non-commercial research and education only)."""

import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from fsl.data.document import Document, Page
from fsl.data.layout import Field, from_fields
from fsl.data.record import Shape, checked
from fsl.data.repairs import Repairs
from fsl.data.sources import Source, find
from fsl.errors import DataError

_FILES = r"(?:training|testing)_data/(?:annotations/\w+\.json|images/\w+\.png)"
_PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"  # the width and height follow


class _Word(Shape):
    text: str
    box: list[float]


class _Entity(Shape):
    label: Literal["question", "answer", "header", "other"]
    words: list[_Word]


class _Form(Shape):
    form: list[_Entity]


def find_funsd(root: Path) -> list[Source]:
    return find(root, _FILES, r"funsd|/dataset\.zip")


def read_funsd(sources: Sequence[Source]) -> Iterator[Document]:
    images = {source.stem: source for source in sources if source.path.endswith(".png")}
    with Repairs() as repairs:
        for source in sources:
            if source.path.endswith(".png"):
                continue
            form = checked(_Form, source.json(), source.path, "a FUNSD form").form
            fields = [
                Field(None if e.label == "other" else e.label, [(w.text, w.box) for w in e.words])
                for e in form
            ]
            page = _page(images.get(source.stem), source)
            yield from_fields(f"funsd/{source.stem}", fields, page, source.path, repairs)


def _page(image: Source | None, form: Source) -> Page:
    if image is None:
        raise DataError(
            f"{form.path}: the page has no size, since FUNSD keeps it in images/{form.stem}.png. "
            "Put the images under data.root too."
        )
    size = image.content[len(_PNG_START) :][:8]
    if not image.content.startswith(_PNG_START) or len(size) < 8:
        raise DataError(f"{image.path} is not a PNG image, so its form has no size. Replace it.")
    return Page(*struct.unpack(">II", size))
