import base64
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder, fromstring

import numpy as np

from fsl.config.overrides import resolve
from fsl.data.document import Document, Page
from fsl.episodes.episode import Episode, Example, types_of
from fsl.metrics.summary import summarise
from fsl.report import write_report


def sentence(text, *entities, id="d"):
    return Document.from_words(id, text.split(" ") if text else [], entities)


def on_pages(document, boxes=None, word_pages=None, pages=1, size=(200, 100)):
    length = len(document.offsets)
    return replace(
        document,
        boxes=tuple(boxes or [(10, 10 * i, 60, 10 * i + 8) for i in range(length)]),
        word_pages=tuple(word_pages or [0] * length),
        pages=(Page(*size),) * pages,
    )


def episode_of(*documents, labels=("a", "b"), masked=(), index=0):
    query = tuple(Example(document, None, tuple(masked)) for document in documents)
    return Episode(index, types_of(labels), (), query)


def clustered(classes, width=256):
    """Noisy vectors around a centre for each class, and the centres; class -1 has the last."""
    random = np.random.default_rng(0)
    centres = 0.6 * random.normal(size=(max(classes) + 2, width))
    return centres[classes] + random.normal(size=(len(classes), width)), centres[:-1]


def report(folder, outcomes, embedding=None, values=None, **extra):
    """Write a report, and return it as a tree."""
    settings = resolve(values or {})
    result = summarise(outcomes, settings.eval) | extra
    write_report(folder / "report.html", result, outcomes, embedding, settings)
    return parse(folder / "report.html")


def parse(path):
    parser = _Parser()
    parser.feed(path.read_text(encoding="utf-8"))
    return parser.tree.close()


def text_of(element):
    return " ".join("".join(element.itertext()).split())


def section(page, name):
    return page.find(f".//*[@id='{name}']")


def rows(element):
    return [[text_of(cell) for cell in row] for row in element.findall(".//tr[td]")]


def images(page):
    return [fromstring(base64.b64decode(i.get("src").split(",")[1])) for i in page.iter("img")]


class _Parser(HTMLParser):
    """Stricter than a browser: every element must be closed, and in order."""

    def __init__(self):
        super().__init__()
        self.tree = TreeBuilder()

    def handle_starttag(self, tag, attrs):
        self.tree.start(tag, dict(attrs))
        if tag in ("meta", "img", "wbr"):
            self.tree.end(tag)

    def handle_endtag(self, tag):
        assert self.tree.end(tag).tag == tag

    def handle_data(self, data):
        self.tree.data(data)
