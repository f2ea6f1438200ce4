"""The exceptions that fsl raises on purpose. Each message says what was found and what to do."""

import difflib
from collections.abc import Iterable


class FslError(Exception):
    """A problem that the user can mend. Commands print the message and exit with `status`."""

    status = 2


class ConfigError(FslError):
    """A key, value or search space is wrong."""


class DataError(FslError):
    """An input file is missing or malformed."""


class EpisodeError(FslError):
    """The data cannot give the episodes that were asked for."""


class ModelError(FslError):
    """An encoder or a saved model cannot be loaded."""


class ResourceError(FslError):
    """The machine or cluster lacks what the run needs."""


class RunError(FslError):
    """A run folder cannot be used."""


class TrainingError(FslError):
    """The input was accepted, but training or every trial failed."""

    status = 1


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or lists them all."""
    names = sorted(valid)
    nearest = difflib.get_close_matches(name, names, n=1, cutoff=0.75)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(names)}."
