"""Whole pieces of work. A team's workers all run the same job, and the leader's result counts."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from fsl.config.settings import Settings
from fsl.engine.checkpoints import best_of
from fsl.engine.evaluation import embed, predict_split
from fsl.engine.model import Model
from fsl.engine.training import train, warm_start
from fsl.engine.worker import Progress, Worker
from fsl.metrics.embedding import TaskEmbedding
from fsl.metrics.prediction import Prediction

T_co = TypeVar("T_co", covariant=True)


class Job(Protocol[T_co]):
    def __call__(self, worker: Worker) -> T_co: ...


@dataclass(frozen=True)
class WarmStart:
    settings: Settings
    warm_starts: Path

    def __call__(self, worker: Worker) -> None:
        warm_start(worker, self.settings, self.warm_starts)


@dataclass(frozen=True)
class Train:
    """Leaves the model in `folder/model`, and gives its validation F1 if there is one."""

    settings: Settings
    folder: Path
    warm_starts: Path

    def __call__(self, worker: Worker) -> float | None:
        return best_of(train(worker, self.settings, self.folder, self.warm_starts)).f1


@dataclass(frozen=True)
class Tested:
    predictions: list[list[Prediction]]
    embedding: TaskEmbedding
    dtype: str


@dataclass(frozen=True)
class Test:
    """Predicts the test episodes with a saved model, or with the one that `after` trains."""

    settings: Settings
    model: Path
    after: Train | None = None

    def __call__(self, worker: Worker) -> Tested:
        if self.after is not None:
            self.after(worker)
        model = Model.load(self.model, self.settings)
        count = worker.benchmark.count(self.settings, "test")

        def report(index: int) -> None:
            worker.report(Progress("testing", index + 1, count))

        predictions = predict_split(model, worker.stream, "test", count, worker.team, report)
        (first,) = worker.stream(self.settings, "test", [0])
        embedding = embed(model, first, worker.team.group)
        return Tested(predictions, embedding, str(model.device.dtype).removeprefix("torch."))
