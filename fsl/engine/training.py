"""The training loop. It never asks which learner it has, or how many workers."""

import statistics
import time
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path

from fsl.config.overrides import override
from fsl.config.section import Stage
from fsl.config.settings import Settings
from fsl.engine.card import model_card
from fsl.engine.checkpoints import Checkpoints, Milestone, best_of
from fsl.engine.evaluation import predict_split
from fsl.engine.model import Model
from fsl.engine.optimiser import OuterOptimiser
from fsl.engine.worker import Progress, Worker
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
    history = _fit(worker, model, checkpoints)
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


def _fit(worker: Worker, model: Model, checkpoints: Checkpoints) -> list[Milestone]:
    """Leave the best weights in the leader's `model`."""
    settings, team = model.settings.train, worker.team
    if not settings.steps:
        return [Milestone(0, None, _validate(worker, model), 0.0)]
    optimiser = OuterOptimiser(model.learner, settings, team)
    tensors, history = checkpoints.latest()
    optimiser.restore(tensors)
    del tensors
    team.wait()  # everyone has read the checkpoint before the leader can replace it

    done, seconds = (history[-1].step, history[-1].seconds) if history else (0, 0.0)
    started, losses = time.monotonic() - seconds, []
    tasks = _tasks(worker, model, done)
    for step in range(done + 1, settings.steps + 1):
        losses.append(
            optimiser.step(step - 1, islice(tasks, len(team.share(range(settings.batch)))))
        )
        progress = Progress("training", step, settings.steps, losses[-1])
        if step % settings.validate_every == 0 or step == settings.steps:
            f1 = _validate(worker, model)
            history.append(
                Milestone(step, statistics.fmean(losses), f1, time.monotonic() - started)
            )
            if team.leads:
                checkpoints.save(optimiser.tensors(), history)
            progress, losses = replace(progress, f1=f1), []
        worker.report(progress)

    if team.leads and best_of(history) != history[-1]:
        optimiser.restore(checkpoints.load(best_of(history).step)[0])
    return history


def _tasks(worker: Worker, model: Model, first_step: int) -> Iterator[TrainingTask]:
    settings, team = model.settings, worker.team
    batch, rank = settings.train.batch, team.group.rank
    indices = (
        index
        for step in range(first_step, settings.train.steps)
        for index in team.share(range(step * batch, (step + 1) * batch))
    )
    for episode in worker.stream(settings, "train", indices):
        seed = derive_seed(settings.seed, "dropout", episode.index, rank)
        task = model.collator.training_task(episode.shard(rank, team.group.size), seed)
        yield task.to(model.device.where)


def _validate(worker: Worker, model: Model) -> float | None:
    settings = model.settings
    count = worker.benchmark.count(settings, "validation")
    if not count:
        return None
    predictions = predict_split(model, worker.stream, "validation", count, worker.team)
    episodes = worker.stream(settings, "validation", range(count))
    return pooled_f1(zip(episodes, predictions, strict=True), settings.eval)
