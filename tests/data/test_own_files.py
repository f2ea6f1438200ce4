import gzip

import pytest

from fsl.config.settings import DataSettings
from fsl.data.catalog import load_splits
from fsl.data.record import to_record
from fsl.data.splits import novel_types
from fsl.errors import ConfigError, DataError
from tests.data.helpers import corpus_of, jsonl, labelled, lay_out

# A is in 12 documents, B in 11, and so on down to L in one.
LETTERS = "ABCDEFGHIJKL"
DOCUMENTS = [labelled(f"d{n}", LETTERS[:n]) for n in range(1, 13)]


def load(path, **more):
    return load_splits(DataSettings(name="files", path=path, **more), None)


def types(splits):
    return ["".join(c.types) if c else None for c in (splits.train, splits.validation, splits.test)]


def test_one_file_is_split_by_type(tmp_path):
    path = tmp_path / "mine.jsonl.gz"
    path.write_bytes(gzip.compress(jsonl(map(to_record, DOCUMENTS)).encode()))
    assert types(load(path, min_documents=4)) == ["ABCDE", "FGHI", "JKL"]
    assert types(load(path, test_types=("A",))) == ["BCDEFG", "HIJKL", "A"]
    assert types(load(path, min_documents=4, hold_out=False)) == ["ABCDEFGHI", None, "JKL"]


@pytest.mark.parametrize("other", ["CAFÉ", "cafe\u0301", "café "])
def test_two_spellings_of_a_type_are_pointed_out(tmp_path, other, caplog):
    path = tmp_path / "mine.jsonl"
    path.write_text(jsonl([to_record(labelled("d", ["café", other, "A", "B"]))]))
    load(path)
    assert caplog.text.count("count as two types") == 1 and ascii(other) in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("CORD.zip", b"PK\3\4\0", r"CORD.zip is not JSONL or CoNLL.*data\.root"),
        ("test.parquet", b"PAR1\0", r"test.parquet is not JSONL or CoNLL.*episode\.test_file"),
        ("01.json", '{"form": []}', '01.json, line 1: .*"words", but has form'),
    ],
)
def test_a_file_of_another_kind_is_refused(tmp_path, name, content, message):
    with pytest.raises(DataError, match=message):
        load(lay_out(tmp_path, {name: content}) / name)


def test_a_seeded_share_of_the_types_is_novel_and_includes_the_rare_ones():
    def novel(seed):
        settings = DataSettings(novel_share=0.5, min_documents=3, split_seed=seed)
        return frozenset(novel_types(corpus_of(*DOCUMENTS), settings))

    assert all(len(novel(seed)) == 6 and {"K", "L"} < novel(seed) for seed in range(5))
    assert novel(0) == novel(0) != novel(1)


def test_a_corpus_of_only_rare_types_is_still_split(caplog):
    assert len(novel_types(corpus_of(*DOCUMENTS), DataSettings())) == 3
    assert "12 of 12 types are in fewer than data.min_documents=20" in caplog.text


def test_too_few_types_and_unknown_test_types_are_refused():
    with pytest.raises(DataError, match=r"2 types \(A, B\)"):
        novel_types(corpus_of("AB"), DataSettings())
    with pytest.raises(DataError, match="there is no 'Z'"):
        novel_types(corpus_of("ABC"), DataSettings(test_types=("Z",)))


@pytest.mark.parametrize(
    "names",
    [
        ("train.txt", "dev.txt", "test.txt"),
        ("wnut17train.conll", "my_val.conll", "TEST-set.conll"),
        ("devices_training.txt", "latest.validation.txt", "devices_test.txt"),
    ],
)
def test_a_folder_is_split_by_the_names_of_its_files(tmp_path, names, caplog):
    files = {name: f"word\t{label}\n" for name, label in zip(names, "ABC", strict=True)}
    assert types(load(lay_out(tmp_path, files | {"more.txt": "word\tD\n"}))) == ["A", "B", "C"]
    assert "more.txt" in caplog.text


def test_a_folder_without_validation_holds_types_out_and_warns_of_seen_ones(tmp_path, caplog):
    lay_out(tmp_path, {"train.txt": "a\tA\n\nb\tA\nc\tB\n", "test.txt": "d\tA\n"})
    assert types(load(tmp_path)) == ["A", "B", "A"]
    assert "also trained on, so not novel: A" in caplog.text


@pytest.mark.parametrize(
    ("files", "path", "message"),
    [
        ({}, "absent.jsonl", "Cannot read .*absent.jsonl"),
        ({"a.jsonl.gz": "not gzip"}, "a.jsonl.gz", "Cannot read .*a.jsonl.gz"),
        ({"a.jsonl": ""}, "a.jsonl", "a.jsonl: 0 documents and no entities"),
        ({"a.jsonl": '{"text": "a"}'}, "a.jsonl", "a.jsonl: 1 documents and no entities"),
        ({"train.txt": "a\tA\n"}, ".", "no file with 'test' in its name"),
        ({"train_test.txt": "a\tA\n"}, ".", "train_test.txt.* both train and test"),
    ],
)
def test_unusable_input_is_refused_by_name(tmp_path, files, path, message):
    with pytest.raises(DataError, match=message):
        load(lay_out(tmp_path, files) / path)


def test_a_setting_that_would_be_ignored_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="Add data=files"):
        load_splits(DataSettings(path=tmp_path), None)
    with pytest.raises(ConfigError, match=r"data\.test_types"):
        load_splits(DataSettings(test_types=("A",)), None)
    with pytest.raises(ConfigError, match=r"data\.test_types"):
        load(tmp_path, test_types=("A",))


@pytest.mark.parametrize("name", ["sample", "sample_pages"])
def test_the_samples_have_disjoint_types_and_need_no_repairs(name, caplog):
    splits = load_splits(DataSettings(name=name), None)
    labels = [*splits.train.types, *splits.validation.types, *splits.test.types]
    assert len(labels) == len(set(labels))
    assert not caplog.text
