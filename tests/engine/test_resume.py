import shutil

import pytest
import torch

from fsl import train
from fsl.engine import checkpoints, training
from fsl.engine.checkpoints import Checkpoints, Milestone
from fsl.errors import RunError
from tests.engine.helpers import (
    PAGES,
    SENTENCES,
    SMALL,
    assert_same_weights,
    outer_steps,
    read,
    run,
    weights,
)


@pytest.fixture(scope="module")
def words(tiny_encoder):
    """Six steps with dropout. Without validation the last is kept, so every step counts."""
    sizes = ["train.steps=6", "eval.validation_episodes=0", "eval.episodes=1"]
    return [*SMALL, *SENTENCES, *sizes, f"encoder={tiny_encoder}", "encoder.dropout=0.1"]


@pytest.fixture(scope="module")
def unbroken(words, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    assert run(train, *words, f"out={out}").result
    return out


@pytest.fixture(scope="module")
def interrupted(words, tmp_path_factory):
    out = tmp_path_factory.mktemp("interrupted")
    with outer_steps(interrupt_after=5):
        ran = run(train, *words, f"out={out}")
    assert (ran.status, ran.out) == (130, "")
    assert f"To resume, run the same command with out={out}" in ran.err
    return out


def damage(path):
    path.write_bytes(path.read_bytes()[:-8])


def save(folder, *scores):
    history = []
    for step, f1 in enumerate(scores, 1):
        history.append(Milestone(step, 0.0, f1, 0.0))
        Checkpoints(folder).save({"step": torch.tensor([step])}, history)


@pytest.mark.parametrize(("damaged", "resumes_at"), [(0, 5), (1, 3), (2, 1)])
def test_a_run_resumes_from_its_last_sound_checkpoint_to_identical_weights(
    damaged, resumes_at, words, unbroken, interrupted, tmp_path
):
    out = shutil.copytree(interrupted, tmp_path / "run")
    for path in sorted(out.glob("checkpoints/*"), reverse=True)[:damaged]:
        damage(path)

    with outer_steps() as taken:
        ran = run(train, *words, f"out={out}")

    assert ran.result
    assert taken == list(range(resumes_at, 7))
    assert ran.err.count("warning: Cannot read the checkpoint") == damaged
    assert_same_weights(out, unbroken)


def test_the_model_is_the_checkpoint_that_validated_best(tiny_encoder, tmp_path, monkeypatch):
    scores, seen = iter([0.2, 0.9, 0.5, 0.1, 0.3]), []

    def validate(worker, model):
        model.save(tmp_path / str(len(seen)) / "model", "")
        seen.append(next(scores))
        return seen[-1]

    monkeypatch.setattr(training, "_validate", validate)
    sizes = ["train.steps=5", "train.validate_every=1", "eval.episodes=1"]
    out = tmp_path / "run"

    assert run(train, *SMALL, *PAGES, *sizes, f"encoder={tiny_encoder}", f"out={out}").result

    assert [milestone["f1"] for milestone in read(out / "history.json")["milestones"]] == seen
    assert_same_weights(out, tmp_path / "1")
    last = weights(tmp_path / "4")
    assert any(not weight.equal(last[name]) for name, weight in weights(out).items())


def test_only_the_best_and_the_last_two_checkpoints_are_kept(tmp_path):
    save(tmp_path, 0.1, 0.9, 0.2, 0.3, 0.4)

    assert sorted(int(path.stem[-1]) for path in tmp_path.iterdir()) == [2, 4, 5]


def test_a_run_does_not_resume_past_a_best_checkpoint_that_is_damaged(tmp_path):
    save(tmp_path, 0.1, 0.9, 0.2)
    damage(tmp_path / "step-0000002.safetensors")

    assert Checkpoints(tmp_path).latest() == ({}, [])


def test_a_checkpoint_from_a_newer_fsl_is_refused_and_not_trained_over(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "CHECKPOINT_FORMAT", 99)
        save(tmp_path, 0.1)

    with pytest.raises(RunError, match="has format 99"):
        Checkpoints(tmp_path).latest()
