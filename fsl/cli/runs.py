"""The steps that training, sweeping and evaluating have in common."""

import logging
from typing import Any

from fsl.config.settings import Settings
from fsl.data.tokenizer import Tokenizer
from fsl.engine.jobs import Tested
from fsl.engine.model import model_folder
from fsl.engine.results import outcomes_of, result_of
from fsl.engine.run_folder import RunFolder
from fsl.episodes.benchmark import Benchmark
from fsl.metrics.prediction import write_predictions
from fsl.nn.encoder import load_pretrained

log = logging.getLogger(__name__)

HEADLINE = ("precision", "recall", "f1", "f1_interval", "auroc", "episodes", "fingerprint")


def announce(settings: Settings) -> None:
    log.info(
        f"{settings.learner.name} on {settings.data.name}, with the encoder "
        f"{settings.encoder.source} and preset={settings.preset}."
    )
    if settings.data.name.startswith("sample"):
        log.info(
            "The data is the small model-labelled sample that ships with fsl, so the scores say "
            "nothing of quality. For Few-NERD, add data=few_nerd_inter: it is downloaded, unless "
            "data.root=DIR holds it."
        )


def fetch_encoder(settings: Settings) -> Tokenizer:
    """Make sure that the encoder loads, so that no worker has to download it or fail on it."""
    if settings.train.start_from is not None:
        return Tokenizer(str(model_folder(settings.train.start_from) / "tokenizer"))
    load_pretrained(settings.encoder.source)
    return Tokenizer(settings.encoder.source)


def conclude(
    folder: RunFolder, tested: Tested, benchmark: Benchmark, settings: Settings, **more: Any
) -> dict[str, Any]:
    """Write the run's results. `result.json` marks the run as finished; only pictures follow."""
    from fsl.report import write_report  # late: matplotlib is slow to import

    outcomes = outcomes_of(tested, benchmark, settings)
    result = result_of(outcomes, tested.dtype, settings) | more
    write_predictions(folder.path / "predictions.jsonl", outcomes)
    folder.finish(result)
    write_report(folder.path / "report.html", result, outcomes, tested.embedding, settings)
    return result


def headline(result: dict[str, Any]) -> dict[str, Any]:
    return {key: result[key] for key in HEADLINE}
