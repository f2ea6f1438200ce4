"""What a run reports of its test episodes."""

import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from fsl import __version__
from fsl.config.settings import Settings
from fsl.engine.jobs import Tested
from fsl.episodes.benchmark import Benchmark
from fsl.metrics.prediction import Outcome
from fsl.metrics.summary import summarise

_LIBRARIES = ("torch", "transformers", "tokenizers", "numpy", "ray", "optuna")


def outcomes_of(tested: Tested, benchmark: Benchmark, settings: Settings) -> list[Outcome]:
    episodes = benchmark.stream(settings, "test", range(len(tested.predictions)))
    return list(zip(episodes, tested.predictions, strict=True))


def result_of(outcomes: list[Outcome], dtype: str, settings: Settings) -> dict[str, Any]:
    return summarise(outcomes, settings.eval) | {
        "learner": settings.learner.name,
        "data": settings.data.name,
        "encoder": settings.encoder.source,
        "dtype": dtype,
        "seed": settings.seed,
        "eval_seed": settings.eval.seed,
        "versions": versions(),
    }


def versions() -> dict[str, str]:
    found = {"fsl": __version__, "python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(PackageNotFoundError):
            found[library] = version(library)
    return found
