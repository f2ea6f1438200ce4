"""The steps that training, sweeping and evaluating have in common."""

import logging
from typing import Any

from fsl.config.settings import Settings
from fsl.data.tokenizer import Tokenizer
from fsl.engine.jobs import Tested
from fsl.engine.model import model_folder, saved_settings
from fsl.engine.results import outcomes_of, result_of
from fsl.engine.run_folder import RunFolder
from fsl.episodes.benchmark import Benchmark
from fsl.errors import ConfigError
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


def warn_of_idle_workers(settings: Settings) -> None:
    if settings.train.batch < (groups := settings.workers // settings.shards):
        log.warning(
            f"train.batch={settings.train.batch} leaves some of {settings.workers} workers idle in "
            f"training. Set train.batch={groups}, or a multiple."
        )


def fetch_encoder(settings: Settings) -> Tokenizer:
    """Make sure that the encoder loads, so that no worker has to download it or fail on it."""
    if settings.train.start_from is not None:
        saved, wanted = saved_settings(settings.train.start_from).flat(), settings.flat()
        for key in ("learner.name", "encoder.name"):
            if saved[key] != wanted[key]:
                choice = f"{key.removesuffix('.name')}={saved[key]}"
                raise ConfigError(f"train.start_from holds a model with {choice}. Add {choice}.")
        return Tokenizer(str(model_folder(settings.train.start_from) / "tokenizer"))
    load_pretrained(settings.encoder.source)
    return Tokenizer(settings.encoder.source)


def conclude(
    folder: RunFolder, tested: Tested, benchmark: Benchmark, settings: Settings, **more: Any
) -> dict[str, Any]:
    """Write the run's results. `result.json` comes last, since it marks the run as finished."""
    from fsl.report import write_report  # late: matplotlib is slow to import

    outcomes = outcomes_of(tested, benchmark, settings)
    result = result_of(outcomes, tested.dtype, settings) | more
    write_predictions(folder.path / "predictions.jsonl", outcomes)
    try:
        write_report(folder.path / "report.html", result, outcomes, tested.embedding, settings)
    except Exception as error:  # no picture is worth the scores
        log.warning(f"There is no report.html: {error!r}")
    folder.finish(result)
    return result


def headline(result: dict[str, Any]) -> dict[str, Any]:
    return {key: result[key] for key in HEADLINE}
