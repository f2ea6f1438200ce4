import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from huggingface_hub import constants

from fsl.data.few_nerd import load_few_nerd, part_of
from fsl.errors import DataError
from tests.data.helpers import documents_of, lay_out

FILES = {
    "inter/train.txt": "Up\tart-film\n\nHyde\tlocation-GPE\nPark\tlocation-GPE\n\nKia\tart-film",
    "inter/dev.txt": "Hyde\tlocation-park\nPark\tlocation-park",
    "inter/test.txt": "Kia\tproduct-car\n\nAnn\tperson-actor\nacts\tO",
}
EXPECTED = [
    [("Up", ["art-film"])],
    [("Hyde Park", ["location-park"])],
    [("Kia", ["product-car"]), ("Ann acts", ["person-actor"])],
]


def contents(splits):
    return [
        [(d.text, [e.label for e in d.entities]) for d in documents_of(corpus)]
        for corpus in (splits.train, splits.validation, splits.test)
    ]


@pytest.mark.parametrize("packing", [None, "gz", "inter.zip", "few-nerd.tar.gz"])
def test_packed_or_not_the_files_are_read_without_leaked_training_sentences(tmp_path, packing):
    if packing == "gz":
        lay_out(tmp_path, {f"{n}.gz": gzip.compress(text.encode()) for n, text in FILES.items()})
    else:
        lay_out(tmp_path, FILES, packing)
    assert contents(load_few_nerd("inter", tmp_path, None)) == EXPECTED


def test_absent_files_are_derived_by_the_official_rule(tmp_path, caplog):
    sentences = [
        "a\tlocation-GPE\nb\tevent-war\nc\tart-film",
        "d\tlocation-GPE\ne\tevent-war",
        "f\tlocation-GPE",
        "g\tO",
    ]
    lay_out(tmp_path, {"supervised/train.txt": "\n\n".join(sentences)})
    assert contents(load_few_nerd("intra", tmp_path, None)) == [
        [("a b c", ["art-film"])],
        [("d e", ["event-war"])],
        [("f", ["location-GPE"])],
    ]
    assert "derived by the official rule" in caplog.text


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "has no inter/train.txt, inter/dev.txt, inter/test.txt"),
        (FILES | {"inter/dev.txt": "Oslo\tB-LOC"}, "dev.txt, sentence dev:1: 'LOC' is not a type"),
        (FILES | {"inter/dev.txt": "Up\tart-film"}, "dev split .* none of its types"),
        ({"inter.zip": "cut short"}, "Cannot read .*inter.zip"),
    ],
)
def test_a_wrong_folder_is_refused(tmp_path, files, message):
    with pytest.raises(DataError, match=message):
        load_few_nerd("inter", lay_out(tmp_path, files), None)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty Hugging Face cache, offline."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    return tmp_path


def hub_parquet(text):
    sentences = [[line.split("\t") for line in s.splitlines()] for s in text.split("\n\n")]
    names = sorted({tag for sentence in sentences for _, tag in sentence})
    rows = [
        {"id": str(i), "tokens": [w for w, _ in s], "fine_ner_tags": [names.index(t) for _, t in s]}
        for i, s in enumerate(sentences)
    ]
    info = {"info": {"features": {"fine_ner_tags": {"feature": {"names": names}}}}}
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(rows, metadata={"huggingface": json.dumps(info)}), sink)
    return sink.getvalue().to_pybytes()


def test_without_a_root_the_hubs_copy_is_read(hub):
    commit = "a" * 40
    files = {
        f"snapshots/{commit}/inter/{part}/0000.parquet": hub_parquet(text)
        for part, text in zip(("train", "validation", "test"), FILES.values(), strict=True)
    }
    lay_out(hub / "datasets--DFKI-SLT--few-nerd", files | {"refs/refs/convert/parquet": commit})
    assert contents(load_few_nerd("inter", None, None)) == EXPECTED
    with pytest.raises(DataError, match=r"intra.*set data\.root"):
        load_few_nerd("intra", None, None)


def test_offline_the_error_says_what_to_do(hub):
    with pytest.raises(DataError, match=r"Cannot download DFKI-SLT/few-nerd.*set data\.root"):
        load_few_nerd("inter", None, None)


@pytest.mark.parametrize("mode", ["inter", "intra"])
def test_the_split_of_types_is_the_published_one(real_data, mode):
    published = json.loads((real_data / "few-nerd" / mode / "labels.jsonl").read_text())
    parts = {label: part for part in ("train", "dev", "test") for label in published[part]}
    assert len(parts) == 66
    assert {label: part_of(label, mode) for label in parts} == parts


def sizes(corpus):
    return len(corpus), len(corpus.types), corpus.counts.sum()


def test_real_inter_has_its_known_counts_and_no_leak(real_data, caplog):
    splits = load_few_nerd("inter", real_data, None)
    assert sizes(splits.validation) == (18_817, 13, 34_830)
    assert sizes(splits.test) == (14_007, 17, 28_342)
    assert len(splits.train.types) == 36
    assert "train: 12,896 sentences" in caplog.text
    train, dev, test = (
        set(splits[s].table["text"].to_pylist()) for s in ("train", "validation", "test")
    )
    assert len(train) >= 12_896 - 23 - 17 and not train & (dev | test)


def test_real_intra_is_derived_with_its_known_counts(real_data):
    splits = load_few_nerd("intra", real_data, None)
    assert sizes(splits.train) == (9_946, 35, 20_707)
    assert sizes(splits.validation) == (1_884, 14, 2_794)
    assert sizes(splits.test) == (4_361, 17, 10_545)
