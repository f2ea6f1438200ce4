import json
import shutil

import pytest

from fsl import evaluate, export, score, train
from tests.engine.helpers import (
    PAGES,
    SENTENCES,
    SMALL,
    outer_steps,
    read,
    rewrite,
    run,
    write_tiny_corpus,
)


@pytest.fixture(scope="module")
def small(tiny_encoder):
    return [*SMALL, f"encoder={tiny_encoder}"]


@pytest.fixture(scope="module")
def trained(small, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    assert run(train, *small, *PAGES, f"out={out}").result["f1"] > 0
    return out


@pytest.fixture
def copied(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "copy")


def test_a_run_folder_holds_its_settings_model_and_results(trained):
    files = {str(path.relative_to(trained)) for path in trained.rglob("*")}

    assert files >= {"settings.json", "history.json", "predictions.jsonl", "report.html"}
    assert files >= {"model/fsl.json", "model/README.md", "model/weights.safetensors"}
    assert not [f for f in files if f.endswith((".pt", ".bin", ".pkl", ".partial", "checkpoints"))]
    assert read(trained / "settings.json")["train"]["steps"] == 4
    assert read(trained / "model" / "fsl.json")["format"] == 1


def test_the_result_has_the_fields_that_users_script_against(trained):
    result = read(trained / "result.json")
    precision, recall, (low, high) = result["precision"], result["recall"], result["f1_interval"]

    assert result["f1"] == pytest.approx(2 * precision * recall / (precision + recall))
    assert 0 <= low <= result["f1"] <= high <= 1
    assert result["per_type"]
    assert all({"precision", "recall", "f1"} <= s.keys() for s in result["per_type"].values())
    assert (result["format"], result["episodes"], result["seed"]) == (1, 4, 0)
    assert result["fingerprint"]
    assert {"fsl", "python", "torch", "transformers"} <= result["versions"].keys()


def test_evaluating_a_run_repeats_its_result(trained):
    assert {"format": 1} | run(evaluate, f"model={trained}").result == read(trained / "result.json")


def test_starting_from_a_model_of_another_encoder_is_refused(small, trained):
    ran = run(train, *small, *PAGES, "encoder=bert", f"train.start_from={trained}")

    assert "holds a model with encoder=" in ran.refusal


def test_a_fine_tuning_learner_repeats_its_predictions_after_a_warm_start(small, tmp_path):
    first, again = tmp_path / "first", tmp_path / "again"

    ran = run(train, *small, *SENTENCES, "train.warm_start_steps=2", f"out={first}")
    evaluated = run(evaluate, f"model={first}/model", f"out={again}").result

    assert evaluated["f1"] == ran.result["f1"]
    assert "model-labelled" in ran.err
    assert '"label"' in (first / "predictions.jsonl").read_text()
    assert (again / "predictions.jsonl").read_text() == (first / "predictions.jsonl").read_text()


def test_scoring_a_runs_predictions_repeats_its_scores(trained, tmp_path):
    assert run(export, f"config={trained}", f"out={tmp_path}").status == 0

    scored = run(score, f"episodes={tmp_path}", f"predictions={trained}").result

    result = read(trained / "result.json")
    for key in ("precision", "recall", "f1", "fingerprint"):
        assert scored[key] == result[key]


def test_seqeval_agrees_with_the_fast_scorer(trained):
    theirs = run(evaluate, f"model={trained}", "eval.scorer=seqeval").result

    for key in ("precision", "recall", "f1"):
        assert theirs[key] == pytest.approx(read(trained / "result.json")[key])


def test_test_episodes_follow_the_eval_seed_and_not_the_training_seed(small, trained, tmp_path):
    retrained = run(train, *small, *PAGES, "seed=1", "train.steps=0", f"out={tmp_path}").result
    resampled = run(evaluate, f"model={trained}", "eval.seed=1").result

    fingerprint = read(trained / "result.json")["fingerprint"]
    assert retrained["fingerprint"] == fingerprint != resampled["fingerprint"]


def test_a_finished_run_is_printed_again_without_training(small, copied):
    with outer_steps() as taken:
        again = run(train, *small, *PAGES, f"out={copied}").result

    assert (taken, again["f1"]) == ([], read(copied / "result.json")["f1"])


def test_the_same_folder_with_other_settings_is_refused_and_left_alone(small, copied, trained):
    ran = run(train, *small, *PAGES, "train.steps=6", f"out={copied}")

    assert "train.steps was 4 and is now 6" in ran.refusal
    assert read(copied / "settings.json") == read(trained / "settings.json")


@pytest.mark.parametrize("file", ["result.json", "settings.json", "run.json"])
def test_a_run_from_a_newer_fsl_is_refused(file, small, copied):
    rewrite(copied / file, format=99)

    assert f"{file} has format 99" in run(train, *small, *PAGES, f"out={copied}").refusal


def test_a_model_from_a_newer_fsl_is_refused(copied):
    rewrite(copied / "model" / "fsl.json", format=99)

    assert "fsl.json has format 99" in run(evaluate, f"model={copied}").refusal


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("", "Give model=RUN"),
        ("model={run}/absent", "There is no model in"),
        ("model={run} train.lr=0.5", "train.lr was fixed by training"),
        ("model={run} learner=protonet", "was fixed by training"),
        ("model={run} eval.episode=3", "Did you mean eval.episodes?"),
        ("model={run} out={run}", "holds another run"),
    ],
)
def test_evaluation_refuses_what_it_cannot_do(words, said, trained):
    assert said in run(evaluate, *(word.format(run=trained) for word in words.split())).refusal


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("train.step=1", "train.step"),
        ("learner=oracle", "oracle"),
        ("data=files", "data.path"),
        ("data=files data.path=absent.jsonl", "absent.jsonl"),
        ("data=files data.path=broken.jsonl", "broken.jsonl, line 2"),
        ("episode.test_file=broken.jsonl", "broken.jsonl, line 1"),
        ("episode.ways=50", "50"),
        ("episode.shots=500", "500"),
        ("encoder=./empty", "empty"),
        ("tune.trials=3", "a setting of sweeps"),
        ("data.split_seed=1", "Unset data.split_seed"),
        ("encoder=~nobody-at-all/x", "Cannot load the encoder"),
        ("train.start_from=empty", "There is no model in"),
        ("out=.", "holds other files"),
        ("out=broken.jsonl", "Cannot use"),
    ],
)
def test_bad_input_gets_one_message_before_any_training(words, said, small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "broken.jsonl").write_text('{"id": "a", "text": "Oslo", "entities": []}\n{"id": \n')

    with outer_steps() as taken:
        ran = run(train, *small, *words.split())

    assert said in ran.refusal
    assert not taken
    assert {path.name for path in tmp_path.iterdir()} == {"empty", "broken.jsonl"}


def test_training_that_diverges_fails_with_advice_and_no_result(small, tmp_path):
    ran = run(train, *small, *PAGES, "train.lr=1e30", f"out={tmp_path}")

    assert (ran.status, ran.out) == (1, "")
    assert "Lower" in ran.err.splitlines()[-1]
    assert not (tmp_path / "result.json").exists()


def test_episode_files_that_differ_in_one_line_have_different_fingerprints(trained, tmp_path):
    def episode(city):
        support = {"word": [["to", "Oslo"]], "label": [["O", "city"]]}
        query = {"word": [["from", city]], "label": [["O", "city"]]}
        return json.dumps({"types": ["city"], "support": support, "query": query}) + "\n"

    def fingerprint(name, *cities):
        (tmp_path / name).write_text("".join(map(episode, cities)))
        ran = run(evaluate, f"model={trained}", f"episode.test_file={tmp_path / name}")
        return ran.result["fingerprint"]

    first = fingerprint("a.jsonl", "Rome", "Bern")

    assert first == fingerprint("b.jsonl", "Rome", "Bern") != fingerprint("c.jsonl", "Rome", "Riga")


def test_a_relative_path_means_the_folder_where_it_was_typed(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tiny_corpus(tmp_path / "tiny.jsonl")
    words = [*small, "learner=protonet_eod", "data=files", "data.path=./tiny.jsonl", "out=run"]
    result = run(train, *words).result

    monkeypatch.chdir(tmp_path / "run")
    assert run(evaluate, "model=.").result["fingerprint"] == result["fingerprint"]

    monkeypatch.chdir(tmp_path)
    corpus = tmp_path / "tiny.jsonl"
    corpus.write_text(corpus.read_text().replace("was", "is", 1))
    assert "the data is not the same" in run(train, *words).refusal
