import gzip
import json
import re

import pytest

from fsl.config.overrides import resolve
from fsl.config.settings import EvalSettings
from fsl.episodes.benchmark import Benchmark
from fsl.errors import DataError
from fsl.metrics.prediction import Prediction
from fsl.metrics.summary import summarise
from tests.data.helpers import jsonl, lay_out, spans

SENTENCES = {
    "inter/train.txt": "Kia\tart-film\n\nUp\tart-film\n\nJaws\tart-film",
    "inter/dev.txt": "Hyde\tlocation-park",
    "inter/test.txt": "Kia\tproduct-car\n\nAnn\tperson-actor\nin\tO\nFord\tproduct-car",
}
WHOLE = {
    "types": ["product-car"],
    "support": {"word": [["Kia"]], "label": [["product-car"]]},
    "query": {"word": [["Ann", "in", "Ford"]], "label": [["person-actor", "O", "product-car"]]},
}
NUMBERED = {"target_classes": ["product-car"], "support_idx": [0], "query_idx": [1]}


def episodes_of(root, file, split="test"):
    values = {"data.name": "few_nerd_inter", "data.root": root, f"episode.{split}_file": file}
    settings = resolve(values)
    return Benchmark.load(settings, None, [split]).episodes(settings, split)


def load(root, lines, split="test"):
    lay_out(root, SENTENCES | {"episodes.jsonl": jsonl(lines)})
    return episodes_of(root, root / "episodes.jsonl", split)


def test_both_formats_give_the_same_episode(tmp_path):
    episodes = load(tmp_path, [WHOLE, NUMBERED])
    assert episodes[0].fingerprint() == episodes[1].fingerprint()
    [query] = episodes[0].query
    assert query.document.words == ["Ann", "in", "Ford"]
    assert spans(query.document.entities) == [(2, 3, "product-car")]
    assert (episodes.size, episodes[2].index, episodes[2].query) == (2, 2, (query,))


def test_entities_of_types_that_the_line_does_not_list_are_reported(tmp_path, caplog):
    load(tmp_path, [WHOLE])
    assert re.search(r"taken as background.*: 1, .*line 1 \('person-actor'\)", caplog.text)


def test_training_numbers_count_the_sentences_that_sampling_would_drop(tmp_path):
    line = {"target_classes": ["art-film"], "support_idx": [1], "query_idx": [0, 2]}
    episode = load(tmp_path, [line], "train")[0]
    assert [e.document.text for e in (*episode.support, *episode.query)] == ["Up", "Kia", "Jaws"]


def test_files_that_differ_in_one_line_give_different_fingerprints(tmp_path):
    swapped = NUMBERED | {"support_idx": [1], "query_idx": [0]}
    files = [load(tmp_path, [WHOLE, last]) for last in (NUMBERED, NUMBERED, swapped)]
    results = [
        summarise([(file[i], [Prediction(())]) for i in (0, 1)], EvalSettings())["fingerprint"]
        for file in files
    ]
    assert results[0] == results[1] != results[2]
    assert files[0].fingerprint() == files[1].fingerprint() != files[2].fingerprint()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ({"text": "a document"}, "not a Few-NERD episode"),
        (NUMBERED | {"query_idx": [2]}, "not all among the split's 2"),
        (NUMBERED | {"query_idx": [-1]}, "not all among the split's 2"),
        (NUMBERED | {"query_idx": []}, "needs distinct types and a query"),
        (NUMBERED | {"target_classes": ["person-actor"]}, "the support has no person-actor"),
        (WHOLE | {"query": {"word": [["a"]], "label": [[]]}}, "one label for each word"),
    ],
)
def test_a_malformed_episode_is_refused_by_file_and_line(tmp_path, line, message):
    with pytest.raises(DataError, match=f"episodes.jsonl, line 2: .*{message}"):
        load(tmp_path, [WHOLE, line])


def test_an_empty_file_is_refused(tmp_path):
    with pytest.raises(DataError, match="holds no episodes"):
        load(tmp_path, [])


@pytest.mark.parametrize(("split", "name"), [("validation", "dev"), ("test", "test")])
def test_the_published_numbers_point_at_sentences_of_their_types(real_data, split, name):
    file = real_data / "few-nerd" / "episode-inter" / f"{name}_5_1_id.jsonl"
    episodes = episodes_of(real_data, file, split)
    text = gzip.decompress((real_data / "few-nerd" / "inter" / f"{name}.txt.gz").read_bytes())
    sentences = text.decode().split("\n\n")
    for index, line in enumerate(file.read_text().splitlines()):
        published = json.loads(line)
        for role in ("support", "query"):
            documents = [example.document for example in getattr(episodes[index], role)]
            expected = [re.findall(r"(?m)^(.*)\t", sentences[n]) for n in published[f"{role}_idx"]]
            assert [document.words for document in documents] == expected
            labels = {entity.label for document in documents for entity in document.entities}
            assert labels == set(published["target_classes"])
