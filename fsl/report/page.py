"""Putting the report together."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fsl.config.settings import Settings
from fsl.files import atomic
from fsl.metrics.embedding import TaskEmbedding
from fsl.metrics.prediction import Outcome


def write_report(
    path: Path,
    result: Mapping[str, Any],
    outcomes: Sequence[Outcome],
    embedding: TaskEmbedding | None,
    settings: Settings,
) -> None:
    """Write the report of a run whose `result.json` holds `result`."""
    with atomic(path) as scratch:
        scratch.write_text(f"<!doctype html><title>fsl</title>F1 {result['f1']:.3f}")
