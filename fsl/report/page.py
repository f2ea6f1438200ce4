"""Putting the report together."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fsl.config.section import Entry
from fsl.config.settings import Settings
from fsl.files import atomic
from fsl.metrics.embedding import TaskEmbedding
from fsl.metrics.prediction import Outcome
from fsl.metrics.summary import CONFIDENCE
from fsl.report import comparisons, documents, plots
from fsl.report.projection import project
from fsl.report.render import render
from fsl.report.roc import roc_of

MAX_ROWS = 200  # of types, and of trials


def write_report(
    path: Path,
    result: Mapping[str, Any],
    outcomes: Sequence[Outcome],
    embedding: TaskEmbedding | None,
    settings: Settings,
) -> None:
    """Write the report of a run whose `result.json` holds `result`."""
    projection = None
    if embedding is not None:
        episodes = {episode.index: episode for episode, _ in outcomes}
        projection = project(episodes[embedding.episode], embedding)
    roc = roc_of(outcomes)
    best = result.get("best")
    html = render(
        "report.html",
        result=result,
        settings=settings,
        confidence=CONFIDENCE,
        max_rows=MAX_ROWS,
        types=sorted(result["per_type"].items(), key=lambda item: -item[1]["gold"]),
        trials=sorted(result.get("trials", ()), key=_rank),
        best=best,
        roc=roc,
        roc_plot=roc and plots.roc_plot(roc),
        embedded=embedding is not None,
        projection=projection,
        in_task_plot=projection and plots.in_task_plot(projection),
        type_plot=projection and plots.type_plot(projection),
        selection=comparisons.select(outcomes, settings.eval.merge_adjacent),
        max_characters=comparisons.MAX_CHARACTERS,
        layout=documents,
        sections=_sections(settings, best["params"] if best else {}),
    )
    with atomic(path) as scratch:
        scratch.write_text(html, encoding="utf-8")


def _rank(trial: Mapping[str, Any]) -> tuple[bool, bool, float]:
    """Complete trials first: a pruned trial's value is from fewer steps, and cannot win."""
    return trial["state"] != "complete", trial["value"] is None, -(trial["value"] or 0)


def _sections(settings: Settings, chosen: Mapping[str, Any]) -> dict[str, list[Entry]]:
    """The settings of the tested model, which in a sweep has the best trial's values."""
    sections: dict[str, list[Entry]] = {}
    for entry in settings.entries():
        section = entry.key.partition(".")[0] if "." in entry.key else "run"
        shown = entry._replace(value=chosen.get(entry.key, entry.value))
        sections.setdefault(section, []).append(shown)
    return sections
