"""Measure the peak memory of one `maml_proto` update at several meta-batches.

usage: python -m benchmarks.memory [ENCODER]
"""

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor

from benchmarks.machine import save
from fsl.config.overrides import resolve
from fsl.engine.device import tune_process
from fsl.engine.model import Model
from fsl.engine.optimiser import OuterOptimiser
from fsl.episodes.benchmark import Benchmark
from fsl.group import Team

BATCHES = (2, 16)
EPISODES = 32  # the same ones at every batch


def peak_megabytes(encoder: str, batch: int) -> int:
    tune_process(1)
    settings = resolve(
        {"data.name": "few_nerd_inter", "encoder.name": encoder, "train.batch": batch}
    )
    model = Model.create(settings)
    benchmark = Benchmark.load(settings, model.collator.tokenizer, ["train"])
    optimiser = OuterOptimiser(model.learner, settings.train, Team())
    for first in range(0, EPISODES, batch):
        episodes = benchmark.stream(settings, "train", range(first, first + batch))
        optimiser.step(0, (model.collator.training_task(e, e.index) for e in episodes))
    unit = 1 if sys.platform == "darwin" else 1024
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6)


def main(encoder: str = "minilm") -> None:
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(2, spawn, max_tasks_per_child=1) as pool:
        peaks = list(pool.map(peak_megabytes, [encoder] * len(BATCHES), BATCHES))
    by_batch = dict(zip(map(str, BATCHES), peaks, strict=True))
    print(f"Peak MB by meta-batch, {encoder}: {by_batch}")
    save(f"memory/{encoder}", {"episodes": EPISODES, "peak_megabytes": by_batch})


if __name__ == "__main__":
    main(*sys.argv[1:])
