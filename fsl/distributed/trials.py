"""Ray Tune runs a study's trials. The study chooses their parameters and when to stop them."""

import os
import tempfile
from dataclasses import asdict
from typing import Any
from unittest.mock import patch

import ray
from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from fsl.distributed.executor import JobOf, Pruned, reason
from fsl.distributed.study import Study
from fsl.distributed.workers import Workers
from fsl.engine.worker import Progress
from fsl.group import Team

_TUNE_ENVIRONMENT = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Ctrl-C stops the whole command
    "RAY_AIR_NEW_OUTPUT": "0",
}
# A trial that only waits for its own workers must leave them every CPU, but reserve something.
_SUPERVISOR = {"CPU": 0.0, "memory": 2**20}


def run_trials(study: Study, job_of: JobOf, workers: Workers, teams: int) -> None:
    alone = workers.count == 1  # the trial is then its own worker, and starts far sooner
    stop_list: Any = None if alone else ray.remote(num_cpus=0)(_StopList).remote()

    def trial(config: dict[str, Any]) -> dict[str, Any]:
        def listen(progress: Progress) -> None:
            if progress.f1 is not None:
                tune.report({"progress": asdict(progress)})
                if stop_list is not None and ray.get(stop_list.holds.remote(config["number"])):
                    raise Pruned

        try:
            job = job_of(config["number"], config["params"])
            return {
                "value": workers.run_here(job, Team(), listen)
                if alone
                else workers.run(job, listen)
            }
        except Pruned:
            return {"pruned": True}
        except Exception as error:  # whatever went wrong, the other trials go on
            return {"failure": reason(error)}

    resources = tune.PlacementGroupFactory([workers.resources if alone else _SUPERVISOR])
    searcher = _StudySearcher(study)
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as storage,
        patch.dict(os.environ, _TUNE_ENVIRONMENT),
    ):
        tune.Tuner(
            tune.with_resources(trial, resources),
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                scheduler=_StudyScheduler(study, stop_list),
                num_samples=study.remaining,
                max_concurrent_trials=teams,
                reuse_actors=alone,
            ),
            run_config=tune.RunConfig(name="fsl", storage_path=storage, verbose=0),
        ).fit()


class _StopList:
    """Trials with workers of their own stop themselves: killed by Tune, they keep the CPUs."""

    def __init__(self) -> None:
        self.numbers: set[int] = set()

    def add(self, number: int) -> None:
        self.numbers.add(number)

    def holds(self, number: int) -> bool:
        return number in self.numbers


class _InDriverOnly:
    """Tune pickles these into snapshots. A sweep resumes from its study, so they stay empty."""

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _StudySearcher(_InDriverOnly, Searcher):
    """Tune's own OptunaSearch records stopped trials as complete, and cannot resume one."""

    def __init__(self, study: Study) -> None:
        super().__init__()
        self.study = study
        self.numbers: dict[str, int] = {}

    def suggest(self, trial_id: str) -> Any:
        if (trial := self.study.ask()) is None:
            return Searcher.FINISHED
        self.numbers[trial_id] = trial[0]
        return {"number": trial[0], "params": trial[1]}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        number = self.numbers.pop(trial_id)
        if error or "failure" in result:
            died = "Its process died, perhaps for lack of memory."
            self.study.fail(number, died if error else result["failure"])
        elif "value" in result:
            self.study.complete(number, result["value"])
        else:
            self.study.prune(number)


class _StudyScheduler(_InDriverOnly, FIFOScheduler):
    def __init__(self, study: Study, stop_list: Any) -> None:
        super().__init__()
        self.study, self.stop_list = study, stop_list

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        prefix = "progress/"  # Tune has flattened the report
        values = {k.removeprefix(prefix): v for k, v in result.items() if k.startswith(prefix)}
        number = trial.config["number"]
        if not values or self.study.continues(number, Progress(**values)):
            return self.CONTINUE
        if self.stop_list is None:
            return self.STOP
        ray.get(self.stop_list.add.remote(number))
        return self.CONTINUE
