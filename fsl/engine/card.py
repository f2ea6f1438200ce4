"""The model card."""

from fsl import __version__
from fsl.config.settings import Settings

_FEW_NERD = "Few-NERD (Ding et al. 2021), CC BY-SA 4.0"
_CORD = "CORD (Park et al. 2019), CC BY 4.0"
_CORD_R = "CORD-r (Zhang et al. 2023, on Park et al. 2019), CC BY 4.0"
_FUNSD = "FUNSD (Jaume et al. 2019), for non-commercial research and education only"
_SAMPLE = "fsl's model-labelled sample, which is for trying commands and says nothing of quality"
CREDITS = {
    "sample": _SAMPLE,
    "sample_pages": _SAMPLE,
    "few_nerd_inter": _FEW_NERD,
    "few_nerd_intra": _FEW_NERD,
    "fewvex_s": _CORD,
    "fewvex_m": f"{_CORD}; {_FUNSD}",
    "fewvex_ocr": _CORD_R,
    "cord": _CORD,
    "cord_r": _CORD_R,
    "funsd": _FUNSD,
    "files": "its owner's files",
}


def model_card(settings: Settings, step: int, validation_f1: float | None) -> str:
    train = settings.train
    chosen = "not measured" if validation_f1 is None else f"{validation_f1:.4f}"
    return f"""\
---
library_name: fsl
tags: [few-shot, token-classification]
---
# `{settings.learner.name}` on `{settings.data.name}`

A few-shot entity extractor, trained by fsl {__version__}. It has no types of its own: it adapts to
a few labelled examples of each. Score it with `python -m fsl.evaluate model=FOLDER`.

| | |
|---|---|
| encoder | `{settings.encoder.source}`, under its own licence |
| data | {CREDITS[settings.data.name]} |
| training | {train.warm_start_steps} warm-start steps, then step {step} of {train.steps}, \
each of {train.batch} episodes, with seed {settings.seed} |
| validation F1 | {chosen} |

`fsl.json` has every setting, and the run's `result.json` has the test scores. Expect lower scores
on text or pages unlike the training data.
"""
