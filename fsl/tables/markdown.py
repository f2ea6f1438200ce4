"""A table as Markdown, with the published figures beside ours."""

from collections.abc import Iterable, Sequence
from typing import Any

from fsl.tables.table import Cell, Table

_HEADER = ("learner", "P", "R", "F1", "95% interval", "AUROC", "paper's F1", "paper's AUROC")


def markdown(table: Table) -> str:
    parts = [grid(("learner", "data", "encoder", "steps × episodes", "rate"), _budgets(table))]
    for title in dict.fromkeys(cell.title for cell in table.cells):
        results = [(cell, cell.result()) for cell in table.cells if cell.title == title]
        tasks = {
            f" ({r['episodes']} tasks, {r['distinct_documents']} distinct query documents, "
            f"fingerprint `{r['fingerprint']}`)"
            for _, r in results
            if r is not None
        }
        parts += [f"**{title}**{''.join(sorted(tasks))}", grid(_HEADER, map(_row, results))]
    return "\n\n".join(parts) + "\n"


def _budgets(table: Table) -> Iterable[Sequence[str]]:
    budgets: dict[tuple[str, ...], dict[str, None]] = {}
    for settings in (cell.training for cell in table.cells):
        train = settings.train
        budget = (settings.encoder.name, f"{train.steps} × {train.batch}", f"{train.lr:g}")
        budgets.setdefault((settings.learner.name, *budget), {})[settings.data.name] = None
    return ([f"`{name}`", ", ".join(data), *rest] for (name, *rest), data in budgets.items())


def _row(pair: tuple[Cell, dict[str, Any] | None]) -> list[str]:
    cell, result = pair
    ours = ["", "", "not run", "", ""]
    if result is not None:
        ours = [_figure(result[key]) for key in ("precision", "recall", "f1")]
        ours += ["–".join(map(_figure, result["f1_interval"])), _figure(result["auroc"])]
    return [f"`{cell.learner}`", *ours, _figure(cell.published.f1), _figure(cell.published.auroc)]


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"


def grid(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
