"""Training one model, and testing it for each cell that it serves."""

from collections.abc import Sequence

from fsl.cli import runs
from fsl.config.section import Stage
from fsl.engine.device import tune_process
from fsl.engine.jobs import Test
from fsl.engine.run_folder import RunFolder
from fsl.engine.training import train
from fsl.engine.worker import Worker
from fsl.episodes.benchmark import Benchmark
from fsl.seeds import digest
from fsl.tables.table import Cell


def compute(cells: Sequence[Cell]) -> None:
    """`cells` share their training settings. Each leaves its predictions and report in `runs`."""
    settings = cells[0].training
    tune_process(settings.cpus)
    name = f"{settings.learner.name}-{settings.data.name}-{digest(settings.flat(Stage.TRAIN))}"
    folder = RunFolder(cells[0].out / "runs" / name)
    benchmark = Benchmark.load(settings, runs.fetch_encoder(settings))
    worker = Worker(benchmark, benchmark.stream)
    history = train(worker, settings, folder.path, folder.warm_starts)
    for cell in cells:
        tested = Test(cell.testing, folder.model)(worker)
        result = runs.conclude(
            RunFolder(folder.path / cell.column), tested, benchmark, cell.testing
        )
        cell.finish(result | {"training_seconds": round(history[-1].seconds)})
