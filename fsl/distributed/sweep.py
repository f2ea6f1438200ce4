"""A sweep: a shared warm start, trials ranked on validation episodes, and one test of the best."""

import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from fsl.config.overrides import Values, override
from fsl.config.search import SearchSpace
from fsl.config.settings import Settings
from fsl.distributed.executor import Executor
from fsl.distributed.study import Study, TrialSummary, best_trial
from fsl.engine.jobs import Test, Tested, Train, WarmStart
from fsl.engine.run_folder import RunFolder
from fsl.engine.worker import Listener
from fsl.episodes.benchmark import Benchmark
from fsl.errors import TrainingError

TrialsListener = Callable[[list[TrialSummary], int], None]
"""Hears of all trials whenever one changes, and that one's number."""


@dataclass(frozen=True)
class Sweep:
    settings: Settings
    space: SearchSpace
    folder: RunFolder
    executor: Executor

    def search(
        self, benchmark: Benchmark, listener: Listener, on_trials: TrialsListener
    ) -> dict[str, Any]:
        """Run the trials that are left, and give the `trials` and `best` of `result.json`."""

        def on_change(trials: list[TrialSummary], number: int) -> None:
            self._drop_beaten(trials)
            on_trials(trials, number)

        job_of = partial(_trial_job, self.settings, self.folder)
        study = Study(self.folder.path / "study.db", self.space, self.settings, on_change)
        first = job_of(0, self.space.first()).settings
        warm = not any(key.startswith("train.warm_start_") for key in self.space.axes)
        if study.remaining and warm and first.train.warm_start_steps:
            # Made now by every trial's workers, or the first trial would make it while others wait.
            warm_start = WarmStart(first, self.folder.warm_starts)
            self.executor.run(warm_start, benchmark, listener, first.train.warm_start_batch)
        if study.remaining:
            self.executor.run_trials(study, job_of, benchmark)

        trials = study.summaries()
        if (best := best_trial(trials)) is None:
            raise TrainingError(
                f"All {len(trials)} trials failed, so there is no model. "
                f"The first: {trials[0].error} Once that is mended, start again with another out=."
            )
        return {"trials": list(map(asdict, trials)), "best": asdict(best)}

    def test(
        self, best: dict[str, Any], searched: Benchmark, whole: Benchmark, listener: Listener
    ) -> Tested:
        """Test the best trial's model; or, if trials had types held out, one trained on all."""
        settings, folder = override(self.settings, best["params"]), self.folder
        if whole.corpora.train.types != searched.corpora.train.types:
            final = Train(settings, folder.path, folder.warm_starts)
            self.executor.run(final, whole, listener, settings.train.batch)
        elif not folder.model.exists():
            (folder.trial(best["number"]) / "model").rename(folder.model)
        test = Test(settings, folder.model)
        return self.executor.run(test, whole, listener, whole.count(settings, "test"))

    def _drop_beaten(self, trials: list[TrialSummary]) -> None:
        """A grid of hundreds of models would fill the disk. Their histories stay."""
        best = best_trial(trials)
        for trial in trials:
            if trial.state != "running" and trial is not best:
                for heavy in ("model", "checkpoints"):
                    shutil.rmtree(self.folder.trial(trial.number) / heavy, ignore_errors=True)


def _trial_job(settings: Settings, folder: RunFolder, number: int, params: Values) -> Train:
    settings = override(settings, params | {"data.hold_out": True})
    return Train(settings, folder.trial(number), folder.warm_starts)
