"""Small files and corpora for the tests of data, episodes and scores."""

import io
import json
import tarfile
import zipfile

from fsl.data.catalog import read_documents
from fsl.data.corpus import Corpus, to_table
from fsl.data.document import Document, Entity
from fsl.data.sources import Source


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def read(text, name="in.conll"):
    return list(read_documents([Source(name, text.encode())]))


def read_record(**record):
    return read(jsonl([record]), "in.jsonl")[0]


def spans(entities):
    return [(entity.start, entity.end, entity.label) for entity in entities]


def documents_of(corpus):
    return [corpus[row][0] for row in range(len(corpus))]


def labelled(name, labels):
    """A document with a one-word entity for each of `labels`, and background between them."""
    words = [name, *(word for label in labels for word in (label.lower(), "and"))]
    entities = [Entity(1 + 2 * i, 2 + 2 * i, label) for i, label in enumerate(labels)]
    return Document.from_words(name, words, entities)


def corpus_of(*documents):
    """Each document is a `Document`, or its labels as letters: "AAB" has two A and one B."""
    made = [labelled(f"d{i}", d) if isinstance(d, str) else d for i, d in enumerate(documents)]
    return Corpus.of(to_table(made, None))


def lay_out(root, files, archive=None):
    """Write `files`, text or bytes by path, under `root`: loose, or inside a zip or tar.gz."""
    files = {name: c.encode() if isinstance(c, str) else c for name, c in files.items()}
    root.mkdir(parents=True, exist_ok=True)
    if archive is None:
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)
    elif archive.endswith(".zip"):
        with zipfile.ZipFile(root / archive, "w") as zipped:
            for name, content in files.items():
                zipped.writestr(name, content)
    else:
        with tarfile.open(root / archive, "w:gz") as tar:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
    return root
