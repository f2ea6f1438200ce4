import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fsl.data.cache import cached_table
from fsl.data.catalog import read_documents
from fsl.data.corpus import Corpus
from fsl.data.document import Entity, Page
from fsl.data.sources import Source
from tests.data.helpers import corpus_of, documents_of, jsonl, labelled, read_record

PAGE = read_record(
    words=["a", "b"],
    boxes=[[0, 0, 1, 1], [1, 1, 2, 2]],
    pages=[{"width": 5, "height": 5}] * 2,
    word_pages=[0, 0],
    entities=[{"word_start": 0, "word_end": 1, "label": "A"}],
)
CLIPPED = {"words": ["a"], "boxes": [[-0.1, 0, 1, 1]], "width": 5, "height": 5}
FILE = Source("in.jsonl", jsonl([{"text": "Oslo is here"}, {"text": ""}, CLIPPED]).encode())


def test_documents_come_out_as_they_went_in():
    documents = [labelled("a", "AB"), read_record(text=""), PAGE]
    assert documents_of(corpus_of(*documents)) == documents


def test_types_outside_a_split_are_background():
    corpus = corpus_of("AAB", "", "CB").with_types("CA")
    assert corpus.counts.tolist() == [[2, 0], [0, 0], [0, 1]]
    assert [entity.label for entity in corpus[2][0].entities] == ["C"]


def test_only_the_first_copy_of_a_text_is_marked():
    corpus = corpus_of(*(labelled(name, "A") for name in "abacb"))
    assert corpus.is_first_copy.tolist() == [True, True, False, True, False]


@pytest.mark.parametrize(
    "change",
    [
        {"text": "a c"},
        {"offsets": ((0, 2), (2, 3))},
        {"entities": (Entity(0, 2, "A"),)},
        {"boxes": ((0, 0, 1, 1), (1, 1, 2, 3))},
        {"word_pages": (0, 1)},
        {"pages": (Page(5, 6), Page(5, 5))},
    ],
    ids=lambda change: next(iter(change)),
)
def test_any_change_of_content_changes_the_fingerprint(change):
    assert corpus_of(replace(PAGE, **change)).fingerprint() != corpus_of(PAGE).fingerprint()


def test_the_fingerprint_ignores_ids_and_how_arrow_holds_the_rows():
    whole = corpus_of("AA", PAGE, labelled("x", "A"))
    sliced = Corpus(whole.table.slice(1), whole.types)
    joined = pa.concat_tables([corpus_of(replace(PAGE, id="other")).table, whole.table.slice(2)])
    assert sliced.fingerprint() == Corpus(joined, whole.types).fingerprint()


def test_a_corpus_of_few_nerds_size_is_hashed_and_deduplicated_quickly():
    table = corpus_of("ABCABCABCABC").table.take(np.zeros(130_000, int))
    texts = pa.array([f"{i} {'word ' * 25}" for i in range(130_000)], pa.large_string())
    corpus = Corpus.of(table.set_column(1, "text", texts))
    start = time.process_time()
    assert corpus.fingerprint() and corpus.is_first_copy.all()
    assert time.process_time() - start < 1.5


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FSL_CACHE", str(tmp_path / "cache"))
    reads = []

    def read(sources):
        reads.append(sources)
        return read_documents(sources)

    def load(source=FILE, tokenizer=None):
        return cached_table(read, [source], tokenizer)

    return SimpleNamespace(folder=tmp_path / "cache", reads=reads, load=load)


def test_a_file_is_read_once_and_its_warnings_are_repeated(cache, caplog):
    assert cache.load().equals(cache.load())
    assert len(cache.reads) == 1
    assert caplog.text.count("Boxes clipped to their page: 1") == 2


def test_other_content_or_another_tokenizer_is_read_again(cache):
    by_length = SimpleNamespace(
        fingerprint="lengths", vocabulary=lambda words: {word: (len(word),) for word in words}
    )
    cache.load()
    assert cache.load(Source(FILE.path, b'{"text": "new"}'))["text"].to_pylist() == ["new"]
    assert Corpus.of(cache.load(tokenizer=by_length))[0][1] == ((4,), (2,), (4,))


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(path.read_bytes()[:100]),
        lambda path: path.write_bytes(path.read_bytes().replace(b"Oslo", b"Oslx", 1)),
        lambda path: pq.write_table(pa.table({"other": [1]}), path),
    ],
    ids=["cut short", "one byte changed", "another table"],
)
def test_a_damaged_cache_is_rebuilt(cache, damage):
    expected = cache.load()
    damage(next(cache.folder.iterdir()))
    assert cache.load().equals(expected) and cache.load().equals(expected)
    assert len(cache.reads) == 2


def test_an_unwritable_cache_is_only_a_warning(cache, caplog):
    cache.folder.write_text("a file in the folder's place")
    assert cache.load().num_rows == 3
    assert "set FSL_CACHE" in caplog.text
