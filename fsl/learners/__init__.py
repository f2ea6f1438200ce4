"""One file for each method. `fsl.config.learners` has their settings and the table of names."""

from importlib import import_module

from fsl.config.learners import LearnerSettings
from fsl.learners.base import Encoders, Learner


def build_learner(settings: LearnerSettings, encoders: Encoders) -> Learner:
    return import_module(f"{__name__}.{settings.name}").LEARNER(settings, encoders)
