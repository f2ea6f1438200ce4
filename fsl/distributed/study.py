"""A sweep's Optuna study. It is the only record of the trials, so a sweep resumes from it alone."""

import math
import random
import sqlite3
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from fsl.config.overrides import Values
from fsl.config.search import Axis, SearchSpace
from fsl.config.settings import Settings
from fsl.engine.worker import Progress
from fsl.errors import RunError
from fsl.files import check_format
from fsl.seeds import derive_seed

STUDY_FORMAT = 1
RANDOM_TRIALS = 4  # before TPE takes over
TPE_DRAWS, MOST_DRAWS = 3, 100  # in search of an untried point; the later draws are random
UNPRUNED_TRIALS = 2  # that must finish before any is stopped early


@dataclass(frozen=True)
class TrialSummary:
    number: int
    params: Values
    state: str  # running, complete, pruned or failed
    value: float | None  # the best validation F1 so far
    step: int | None
    error: str | None


class Study:
    def __init__(
        self,
        path: Path,
        space: SearchSpace,
        settings: Settings,
        on_change: Callable[[list[TrialSummary], int], None] = lambda trials, number: None,
    ) -> None:
        self.space, self.seed, self.on_change = space, settings.seed, on_change
        self.wanted = space.trials(settings)
        self.planned = [space.first()]
        if settings.tune.sampler == "grid":
            rest = list(space.grid())[1:]
            self.planned += random.Random(settings.seed).sample(rest, self.wanted - 1)

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        pruner = optuna.pruners.MedianPruner(UNPRUNED_TRIALS)
        try:
            # Given apart from the URL, in which a ? or % of the path would mean something else.
            connect = partial(sqlite3.connect, path, check_same_thread=False)
            storage = optuna.storages.RDBStorage("sqlite:///study.db", {"creator": connect})
        except Exception as error:  # SQLAlchemy's, or Optuna's own about its schema
            raise RunError(f"Cannot open the study {path}: {str(error).splitlines()[0]}") from error
        self.study = optuna.create_study(
            storage=storage,
            study_name="fsl",
            direction="maximize",
            pruner=pruner if settings.tune.early_stopping else optuna.pruners.NopPruner(),
            load_if_exists=True,
        )
        check_format(path, self.study.user_attrs.get("format", STUDY_FORMAT), STUDY_FORMAT)
        self.study.set_user_attr("format", STUDY_FORMAT)
        # Trials that a killed sweep left running go on, under their own numbers and parameters.
        study_id = storage.get_study_id_from_name("fsl")
        self.interrupted = [
            optuna.Trial(
                self.study, storage.get_trial_id_from_study_id_trial_number(study_id, t.number)
            )
            for t in self.study.get_trials(states=[TrialState.RUNNING])
        ]
        self.running: dict[int, optuna.Trial] = {}

    @property
    def remaining(self) -> int:
        """The trials that `ask` has yet to give."""
        return self.wanted - len(self.summaries()) + len(self.interrupted)

    def ask(self) -> tuple[int, Values] | None:
        """The next trial's number and parameters; None once there are enough."""
        if self.remaining <= 0:
            return None
        number = self.interrupted[0].number if self.interrupted else len(self.summaries())
        if self.interrupted:
            trial = self.interrupted.pop(0)
        else:
            if not self.study.get_trials(states=[TrialState.WAITING]):
                self.study.enqueue_trial(self._propose(number))
            trial = self.study.ask()
        params = self._params(trial)
        self.running[number] = trial
        self.on_change(self.summaries(), number)
        return number, params

    def continues(self, number: int, progress: Progress) -> bool:
        """Record a validation score, if there is one, and say whether the trial may go on."""
        if progress.f1 is None:
            return True
        trial = self.running[number]
        with warnings.catch_warnings(action="ignore"):  # a resumed trial may repeat a step
            trial.report(progress.f1, progress.done)
        self.on_change(self.summaries(), number)
        return progress.done == progress.total or not trial.should_prune()

    def complete(self, number: int, value: float | None) -> None:
        if value is None or not math.isfinite(value):
            self.fail(number, f"Its validation F1 is {value}.")
        else:
            self._end(number, value, TrialState.COMPLETE)

    def prune(self, number: int) -> None:
        self._end(number, None, TrialState.PRUNED)

    def fail(self, number: int, error: str) -> None:
        self.running[number].set_user_attr("error", error)
        self._end(number, None, TrialState.FAIL)

    def summaries(self) -> list[TrialSummary]:
        trials = self.study.get_trials(deepcopy=False)
        return [_summary(trial) for trial in trials if trial.state != TrialState.WAITING]

    def _propose(self, number: int) -> Values:
        """A point not yet tried, if one is found. TPE favours its best, which would only repeat."""
        planned = self.planned[number] if number < len(self.planned) else {}
        if planned.keys() == self.space.axes.keys():
            return planned
        trials = self.study.get_trials(deepcopy=False)
        scratch = optuna.create_study(direction="maximize")
        scratch.add_trials(trial for trial in trials if trial.state.is_finished())
        for draw in range(MOST_DRAWS):
            # Seeded by trial, so that a resumed sweep does not repeat its first points.
            seed = derive_seed(self.seed, "trial", number, draw) % 2**32
            scratch.sampler = (
                optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed)
                if draw < TPE_DRAWS
                else optuna.samplers.RandomSampler(seed)
            )
            params = self._params(scratch.ask()) | planned
            if all(params != trial.params for trial in trials):
                break
        return params

    def _params(self, trial: optuna.Trial) -> Values:
        return {key: _suggest(trial, key, axis) for key, axis in self.space.axes.items()}

    def _end(self, number: int, value: float | None, state: TrialState) -> None:
        self.study.tell(self.running.pop(number), value, state)
        self.on_change(self.summaries(), number)


def best_trial(trials: list[TrialSummary]) -> TrialSummary | None:
    """The first of the complete trials with the highest value."""
    complete = [trial for trial in trials if trial.state == "complete"]
    return max(complete, key=lambda trial: trial.value or 0, default=None)


def _suggest(trial: optuna.Trial, key: str, axis: Axis) -> Any:
    if isinstance(axis, list):
        return trial.suggest_categorical(key, axis)
    if axis.is_whole:
        return trial.suggest_int(key, int(axis.low), int(axis.high), log=axis.log)
    return trial.suggest_float(key, axis.low, axis.high, log=axis.log)


def _summary(trial: FrozenTrial) -> TrialSummary:
    failed = trial.state == TrialState.FAIL
    so_far = None if failed else max(trial.intermediate_values.values(), default=None)
    return TrialSummary(
        trial.number,
        trial.params,
        "failed" if failed else trial.state.name.lower(),
        trial.value if trial.state == TrialState.COMPLETE else so_far,
        trial.last_step,
        trial.user_attrs.get("error"),
    )
