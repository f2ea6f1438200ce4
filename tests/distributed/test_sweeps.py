"""Sweeps in this process: with scripted scores, and then with real training."""

import math
import shlex
from itertools import product

import optuna
import pytest

from fsl import evaluate, train, tune
from fsl.config.overrides import parse, resolve
from fsl.config.search import Range, SearchSpace
from fsl.distributed.executor import InProcess
from fsl.distributed.study import Study, best_trial
from fsl.engine.worker import Progress
from fsl.episodes.benchmark import Benchmark
from fsl.errors import RunError
from tests.engine.helpers import (
    PAGES,
    SMALL,
    assert_same_weights,
    outer_steps,
    read,
    run,
    search_file,
)

SEEDS = {"seed": list(range(10))}


@pytest.fixture
def scripted(tmp_path):
    """Run a study whose trials validate with the scores in `curves`, a list for each."""

    def sweep(curves, *words, axes=SEEDS, name="study"):
        def job_of(number, params):
            def job(worker):
                for step, f1 in enumerate(curves[number], 1):
                    if isinstance(f1, BaseException):
                        raise f1
                    worker.report(Progress("training", step, len(curves[number]), f1=f1))
                return max(curves[number])

            return job

        settings = resolve(parse([f"tune.trials={len(curves)}", *words]))
        study = Study(tmp_path / f"{name}.db", SearchSpace(axes, {}), settings)
        InProcess().run_trials(study, job_of, Benchmark(None, {}))
        return study.summaries()

    return sweep


@pytest.fixture(scope="module")
def small(tiny_encoder):
    return [*SMALL, *PAGES, f"encoder={tiny_encoder}"]


@pytest.fixture(scope="module")
def swept(small, tmp_path_factory):
    """The first trial diverges. The folder's name needs quoting in a shell."""
    folder = tmp_path_factory.mktemp("swept")
    out = folder / "it's a #1 run"
    space = {"train.lr": [1e30, 1e-5, 3e-3], "episode.train_rho": [2.0], "train.warmup": 0.5}
    words = [word for word in small if not word.startswith("train.lr=")]
    words += [search_file(folder, space), "tune.sampler=grid", "tune.trials=null", f"out={out}"]
    return out, run(tune, *words)


def test_a_nan_trial_fails_and_the_highest_score_wins(scripted):
    trials = scripted([[math.nan], [0.4], [0.6]])

    assert [(t.state, t.value) for t in trials] == [
        ("failed", None),
        ("complete", 0.4),
        ("complete", 0.6),
    ]
    assert best_trial(trials).number == 2


def test_a_trial_that_raises_is_recorded_and_the_sweep_goes_on(scripted):
    failed, after = scripted([[0.9, MemoryError("no\nroom")], [0.1]])

    assert (failed.state, failed.value, failed.error) == ("failed", None, "MemoryError: no room")
    assert best_trial([failed, after]) == after


@pytest.mark.parametrize(("on", "state", "step"), [(True, "pruned", 1), (False, "complete", 2)])
def test_a_trial_below_the_median_is_stopped_early_if_allowed(on, state, step, scripted):
    curves = [[0.5, 0.6], [0.5, 0.7], [0.1, 0.2], [0.8, 0.9]]

    *_, poor, good = scripted(curves, f"tune.early_stopping={on}")

    assert (poor.state, poor.step, good.state) == (state, step, "complete")


@pytest.mark.parametrize("sampler", ["grid", "tpe"])
def test_no_point_is_tried_twice_and_the_first_values_go_first(sampler, scripted):
    axes = {"seed": [3, 1, 2], "train.max_gradient_norm": [None, 1.0, 2.0]}

    trials = scripted([[n / 10] for n in range(9)], f"tune.sampler={sampler}", axes=axes)

    points = [tuple(trial.params[key] for key in axes) for trial in trials]
    assert points[0] == (3, None)
    assert set(points) == set(product(*axes.values()))


def test_a_resumed_study_tries_the_points_of_an_unbroken_one(scripted):
    axes = {"train.lr": Range(low=1e-5, high=1e-3, log=True), "seed": Range(low=0, high=99)}
    curves = [[n / 10] for n in range(7)]
    with pytest.raises(KeyboardInterrupt):
        scripted([*curves[:5], [KeyboardInterrupt()], *curves[6:]], axes=axes)

    resumed = scripted(curves, axes=axes)

    assert resumed == scripted(curves, axes=axes, name="unbroken")
    assert all(1e-5 <= trial.params["train.lr"] <= 1e-3 for trial in resumed)


def test_a_study_from_a_newer_fsl_is_refused(scripted, tmp_path):
    scripted([[0.1]])
    stored = optuna.load_study(study_name="fsl", storage=f"sqlite:///{tmp_path}/study.db")
    stored.set_user_attr("format", 99)

    with pytest.raises(RunError, match="has format 99"):
        scripted([[0.1]])


def test_a_study_is_stored_at_its_path_whatever_that_holds(scripted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    scripted([[0.1]], name="why?100%25")

    assert [path.name for path in tmp_path.iterdir()] == ["why?100%25.db"]


def test_a_sweep_records_every_trial_and_keeps_only_the_best_model(swept):
    out, ran = swept
    result = read(out / "result.json")
    failed, *complete = result["trials"]

    assert (failed["state"], failed["value"]) == ("failed", None)
    assert f"Trial 0 failed: {failed['error']}" in ran.err
    assert len({trial["value"] for trial in complete}) == 2
    assert result["best"] == max(complete, key=lambda trial: trial["value"])
    assert ran.result["best"]["params"] == result["best"]["params"]
    assert list(out.rglob("fsl.json")) == [out / "model" / "fsl.json"]
    assert run(evaluate, f"model={out}").result["f1"] == result["f1"]


def test_the_printed_command_reruns_the_best_trial(swept, tmp_path):
    out, ran = swept
    python, flag, module, *words = shlex.split(ran.result["rerun"])

    again = run(train, *words, f"out={tmp_path}").result

    assert (python, flag, module) == ("python", "-m", "fsl.train")
    assert again["f1"] == ran.result["f1"]
    assert_same_weights(tmp_path, out)


def test_a_sweep_of_nothing_but_nan_is_a_clear_failure(small, tmp_path):
    words = [search_file(tmp_path, SEEDS), "train.lr=1e30", "tune.trials=2"]

    ran = run(tune, *small, *words, f"out={tmp_path}/run")

    assert (ran.status, ran.out) == (1, "")
    assert ran.err.splitlines()[-1].startswith("error: All 2 trials failed")
    assert not (tmp_path / "run" / "result.json").exists()


def test_a_sweep_without_validation_episodes_is_refused(small, tmp_path):
    words = [search_file(tmp_path, SEEDS), "eval.validation_episodes=0", f"out={tmp_path}/run"]

    assert "eval.validation_episodes" in run(tune, *small, *words).refusal


def test_a_sweep_stopped_after_three_of_eight_trials_reruns_none_of_them(small, tmp_path):
    words = [*small, search_file(tmp_path, SEEDS), "tune.trials=8", "tune.early_stopping=false"]
    words += ["train.steps=2", "train.validate_every=1", f"out={tmp_path}/run"]
    with outer_steps(interrupt_after=3 * 2 + 1):
        assert run(tune, *words).status == 130

    with outer_steps() as taken:
        assert run(tune, *words).result

    assert taken == [2] + [1, 2] * 4
    stored = optuna.load_study(study_name="fsl", storage=f"sqlite:///{tmp_path}/run/study.db")
    assert [trial.state.name for trial in stored.trials] == ["COMPLETE"] * 8
    assert len(read(tmp_path / "run" / "result.json")["trials"]) == 8


def test_a_sweep_that_had_to_hold_types_out_retrains_on_all_of_them(small, tmp_path):
    words = [*small, "learner=anil_hc", "learner.inner_steps=2", "train.steps=2"]
    out = tmp_path / "sweep"

    with outer_steps() as taken:
        ran = run(tune, *words, "data.hold_out=false", "tune.trials=2", f"out={out}")
    rerun = shlex.split(ran.result["rerun"])[3:]
    assert run(train, *rerun, "data.hold_out=false", f"out={tmp_path}/whole").result

    assert taken == [1, 2] * 3
    assert_same_weights(out, tmp_path / "whole")
