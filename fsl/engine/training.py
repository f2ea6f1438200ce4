"""Meta-training a model: its warm start, its episodes, and its selection on validation."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from fsl.config.overrides import override
from fsl.config.section import Stage
from fsl.config.settings import Settings
from fsl.engine.card import model_card
from fsl.engine.checkpoints import Checkpoints, Milestone, best_of
from fsl.engine.evaluation import predict_split
from fsl.engine.loop import fit
from fsl.engine.model import Model
from fsl.engine.optimiser import OuterOptimiser
from fsl.engine.worker import Worker
from fsl.files import read_json, write_json
from fsl.metrics.summary import pooled_f1
from fsl.nn.batch import TrainingTask
from fsl.seeds import derive_seed, digest

HISTORY_FORMAT = 1
WARM_START_CHECKPOINTS = 4


def train(worker: Worker, settings: Settings, folder: Path, warm_starts: Path) -> list[Milestone]:
    """Train or resume, and leave the best model in `folder/model`. Returns the history."""
    history_file = folder / "history.json"
    if (folder / "model").exists():
        return [Milestone(**m) for m in read_json(history_file, HISTORY_FORMAT)["milestones"]]
    start = warm_start(worker, settings, warm_starts)
    model = Model.create(settings) if start is None else Model.load(start, settings)
    checkpoints = Checkpoints(folder / "checkpoints")
    optimiser = OuterOptimiser(model.learner, settings.train, worker.team)
    tasks_at, validate = partial(_tasks, worker, model), partial(_validate, worker, model)
    history = fit(worker, optimiser, tasks_at, validate, checkpoints)
    if worker.team.leads:
        milestones = list(map(asdict, history))
        write_json(history_file, {"format": HISTORY_FORMAT, "milestones": milestones})
        best = best_of(history)
        model.save(folder / "model", model_card(settings, best.step, best.f1))
        checkpoints.remove()
    worker.team.wait()
    return history


def warm_start(worker: Worker, settings: Settings, warm_starts: Path) -> Path | None:
    """The model that meta-training starts from. Runs with the same warm start share it."""
    if not settings.train.warm_start_steps:
        return settings.train.start_from
    warm = warm_start_settings(settings)
    folder = warm_starts / digest(warm.flat(Stage.TRAIN))
    renamed = replace(worker, listener=lambda p: worker.listener(replace(p, phase="warm start")))
    with worker.team.leader_holds(folder.with_suffix(".lock")):
        train(renamed, warm, folder, warm_starts)
    return folder


def warm_start_settings(settings: Settings) -> Settings:
    """A warm start is a short run of its own, which ignores most of what sweeps search."""
    train = settings.train
    return override(
        settings.model_copy(update={"learner": settings.learner.for_warm_start()}),
        {
            "train.steps": train.warm_start_steps,
            "train.batch": train.warm_start_batch,
            "train.lr": train.warm_start_lr,
            "train.warmup": 0.05,
            "train.validate_every": -(-train.warm_start_steps // WARM_START_CHECKPOINTS),
            "train.warm_start_steps": 0,
            "episode.train_sampler": None,
            "episode.train_rho": None,
            "eval.validation_episodes": 0,
        },
    )


def _tasks(worker: Worker, model: Model, indices: Iterator[int]) -> Iterator[TrainingTask]:
    group = worker.team.group
    for episode in worker.stream(model.settings, "train", indices):
        seed = derive_seed(model.settings.seed, "dropout", episode.index, group.rank)
        task = model.collator.training_task(episode.shard(group.rank, group.size), seed)
        yield task.to(model.device.where)


def _validate(worker: Worker, model: Model) -> float | None:
    settings = model.settings
    count = worker.benchmark.count(settings, "validation")
    if not count:
        return None
    predictions = predict_split(model, worker.stream, "validation", count, worker.team)
    episodes = worker.stream(settings, "validation", range(count))
    return pooled_f1(zip(episodes, predictions, strict=True), settings.eval)
