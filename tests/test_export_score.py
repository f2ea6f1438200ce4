import json
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from fsl import export, score
from fsl.config.overrides import parse, resolve
from fsl.episodes.benchmark import SPLITS, Benchmark, read_episodes
from fsl.errors import DataError
from fsl.metrics.prediction import Prediction, read_predictions, write_predictions
from fsl.metrics.summary import summarise
from tests.data.helpers import jsonl

SIZES = ["episode.train_tasks=5", "eval.validation_episodes=2", "eval.episodes=4"]
PAGES = parse(["data=sample_pages", "episode.rho=1", "eval.merge_adjacent=true", *SIZES])


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    return export.run(PAGES | {"out": tmp_path_factory.mktemp("episodes")})


@pytest.fixture(scope="module")
def episodes():
    return list(Benchmark.load(resolve(PAGES), None, []).stream(resolve(PAGES), "test", range(4)))


@pytest.fixture
def gold_lines(exported):
    """What a perfect system would write, knowing only the Parquet file."""
    return [
        {"episode": row["episode"], "document": row["id"], "entities": row["entities"]}
        for row in pq.read_table(exported["test"]["file"]).to_pylist()
        if row["role"] == "query"
    ]


@pytest.fixture
def run_score(exported, tmp_path, capsys):
    def run(lines, *more):
        (tmp_path / "theirs.jsonl").write_text(jsonl(lines))
        files = [f"episodes={exported['test']['file']}", f"predictions={tmp_path}/theirs.jsonl"]
        status = score.main([*files, *more])
        printed = capsys.readouterr()
        return (status, printed.err) if status else (status, json.loads(printed.out))

    return run


@pytest.mark.parametrize("values", [PAGES, parse(SIZES)], ids=["pages", "sentences"])
def test_exported_episodes_come_back_the_same_without_the_corpus(values, tmp_path):
    written = export.run(values | {"out": tmp_path})
    settings = resolve(values)
    files = {f"episode.{split}_file": written[split]["file"] for split in SPLITS}
    from_files = resolve(values | files | {"data.name": "cord"})  # which is not on this machine
    sampled, stored = Benchmark.load(settings, None, []), Benchmark.load(from_files, None)
    assert [written[split]["episodes"] for split in SPLITS] == [5, 2, 4]
    for split, count in (("train", 7), ("validation", 2), ("test", 4)):
        ours = list(sampled.stream(settings, split, range(count)))
        back = list(stored.stream(from_files, split, range(count)))
        assert back == ours
        assert [e.fingerprint() for e in back] == [e.fingerprint() for e in ours]
    assert stored.fingerprint()


def test_a_benchmark_without_validation_needs_only_its_two_files(exported, caplog):
    files = {f"episode.{split}_file": exported["test"]["file"] for split in ("train", "test")}
    settings = resolve(files | {"data.name": "fewvex_s", "eval.merge_adjacent": False})
    assert Benchmark.load(settings, None).count(settings, "validation") == 0
    assert "These test types are also trained on" in caplog.text
    assert "scored with eval.merge_adjacent=true" in caplog.text


def test_without_train_tasks_as_many_are_written_as_a_run_takes(tmp_path, capsys):
    sizes = ["train.steps=2", "train.batch=3", "train.warm_start_steps=0", "eval.episodes=1"]
    assert export.main([*sizes, "eval.validation_episodes=0", f"out={tmp_path}"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert {split: printed[split]["episodes"] for split in printed} == {"train": 6, "test": 1}


def test_the_counts_per_type_match_a_plain_count(exported, episodes):
    expected = Counter()
    for episode in episodes:
        expected.update((label, "episodes") for label in episode.labels)
        for role in ("support", "query"):
            for example in getattr(episode, role):
                expected.update((entity.label, role) for entity in example.document.entities)
                expected.update((entity.label, "masked") for entity in example.masked)
    per_type = exported["test"]["per_type"]
    assert Counter({(t, key): n for t in per_type for key, n in per_type[t].items()}) == expected
    assert any(counts["masked"] for counts in per_type.values())


@pytest.mark.parametrize(
    ("header", "change", "message"),
    [
        (None, lambda table: table, "no format version"),
        ({"format": 2}, lambda table: table, "format 2.*Upgrade"),
        ({"format": 1}, lambda table: table.drop_columns("masked"), "not a whole file"),
        ({"format": 1}, lambda table: table.sort_by([("episode", "descending")]), "episode 0"),
    ],
)
def test_another_parquet_file_is_refused(exported, tmp_path, header, change, message):
    table = change(pq.read_table(exported["test"]["file"]))
    metadata = header and {"fsl": json.dumps(header)}
    pq.write_table(table.replace_schema_metadata(metadata), tmp_path / "other.parquet")
    with pytest.raises(DataError, match=f"other.parquet.*{message}"):
        read_episodes(tmp_path / "other.parquet", None)


def test_a_file_cut_short_is_refused(tmp_path):
    (tmp_path / "cut.parquet").write_bytes(b"PAR1" + bytes(100))
    with pytest.raises(DataError, match=r"cut\.parquet is not a whole file"):
        read_episodes(tmp_path / "cut.parquet", None)


def test_a_runs_predictions_score_the_same_from_their_file(episodes, tmp_path, run_score):
    def guess(document):
        entities = tuple(replace(entity, score=0.5) for entity in document.entities[::2])
        background = tuple(len(word) / 7 for word in document.words)
        return Prediction(entities, background, tuple((e.start, e.end) for e in entities))

    outcomes = [(e, [guess(example.document) for example in e.query]) for e in episodes]
    write_predictions(tmp_path / "ours.jsonl", outcomes)
    assert read_predictions(tmp_path / "ours.jsonl", episodes) == outcomes
    expected = summarise(outcomes, resolve(PAGES).eval) | {"merge_adjacent": True}
    lines = map(json.loads, (tmp_path / "ours.jsonl").read_text(encoding="utf-8").splitlines())
    assert run_score(lines) == (0, expected)


def test_query_documents_that_share_an_id_take_their_lines_in_order(episodes, tmp_path):
    query = [replace(e, document=replace(e.document, id="same")) for e in episodes[0].query]
    episode = replace(episodes[0], query=tuple(query))
    outcomes = [(episode, [Prediction(example.document.entities) for example in query])]
    write_predictions(tmp_path / "ours.jsonl", outcomes)
    assert read_predictions(tmp_path / "ours.jsonl", [episode]) == outcomes


def test_another_systems_lines_need_no_version_and_no_order(exported, gold_lines, run_score):
    _, result = run_score(gold_lines[::-1])
    assert (result["f1"], result["fingerprint"]) == (1, exported["test"]["fingerprint"])
    first = [line | {"entities": []} for line in gold_lines if line["episode"] == 0]
    _, result = run_score(first, "eval.episodes=1", "eval.merge_adjacent=false")
    assert (result["f1"], result["episodes"], result["merge_adjacent"]) == (0, 1, False)


def test_folders_stand_for_their_test_episodes_and_predictions(exported, gold_lines, tmp_path):
    (tmp_path / "predictions.jsonl").write_text(jsonl(gold_lines))
    folder = Path(exported["test"]["file"]).parent
    assert score.run({"episodes": folder, "predictions": tmp_path})["f1"] == 1


def test_lines_past_the_episodes_asked_for_are_left_unscored(gold_lines, run_score):
    lines = [line | {"entities": []} if line["episode"] >= 2 else line for line in gold_lines]
    assert run_score(lines, "eval.episodes=2")[1]["f1"] == 1 > run_score(lines)[1]["f1"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"episode": 4}, "line 1: there is no episode 4"),
        ({"document": "nobody"}, "line 1: episode 0 has no query document 'nobody'"),
        ({"entities": [{"word_start": 0, "word_end": 1, "label": "x"}]}, "'x' is not a type"),
        ({"entities": None}, "line 1: not a prediction (entities"),
        ({"background": [0.5]}, '"background" is missing, but other lines have it'),
        ({"detected": [[0, 9999]]}, 'line 1: "detected" must hold spans'),
        ({"format": 2}, "has format 2"),
    ],
)
def test_a_wrong_line_is_refused(gold_lines, run_score, change, message):
    status, error = run_score([gold_lines[0] | change, *gold_lines[1:]])
    assert status == 2 and message in error


def test_missing_and_repeated_lines_and_miscounted_scores_are_refused(gold_lines, run_score):
    named = f"episode 0, document {gold_lines[0]['document']!r}"
    assert f"no line for {named} (1 missing" in run_score(gold_lines[1:])[1]
    assert f"line 2: {named} has a line already" in run_score([gold_lines[0], *gold_lines])[1]
    assert "but 1 background" in run_score([line | {"background": [0]} for line in gold_lines])[1]


def test_both_commands_name_the_argument_that_is_missing(capsys):
    assert (export.main([]), score.main([])) == (2, 2)
    error = capsys.readouterr().err
    assert "out=DIR" in error and "episodes=FILE" in error


def test_help_loads_no_arrow_and_exporting_no_torch(tmp_path):
    code = f"""
import sys
from fsl import export, score
assert export.main(["--help"]) == score.main(["--help"]) == 0 and "pyarrow" not in sys.modules
assert export.main({[*SIZES, f"out={tmp_path}"]}) == 0
assert not {{"torch", "transformers"}} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "episode.shots=1" in done.stdout and "predictions=null" in done.stdout
