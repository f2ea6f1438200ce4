"""Rebuild a paper's table, with the published figures beside ours.

usage: python -m fsl.reproduce table=fewvex data.root=DIR [learners=[NAME,...]] [key=value ...]

Other keys, such as encoder=bert or train.steps=3000, hold for every cell that has them. Finished
cells stay in out= and are never computed again. Models train side by side on Ray, or in turn
with workers=0.
"""

import logging
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import Any

from fsl.cli.command import Command
from fsl.config.overrides import Values, validate
from fsl.config.section import AbsolutePath, Section, Stage, setting
from fsl.errors import ConfigError, suggest
from fsl.files import atomic, claiming
from fsl.tables.markdown import markdown
from fsl.tables.table import Cell, Table

log = logging.getLogger("fsl.reproduce")  # under -m, __name__ is __main__


class _Options(Section, frozen=True):
    table: str = setting("fewvex", "fewvex: Tables 3 and 4 of the FewVEX paper.", Stage.RUN)
    learners: tuple[str, ...] = setting((), "Compute only these rows; [] is all.", Stage.RUN)
    columns: tuple[str, ...] = setting((), "Compute only these columns; [] is all.", Stage.RUN)
    out: AbsolutePath | None = setting(None, "The table's folder; null is runs/TABLE.", Stage.RUN)


def run(values: Values) -> dict[str, Any]:
    known = _Options().flat()
    own = {key: values.pop(key) for key in known if key in values}
    own |= {k: [v] for k, v in own.items() if isinstance(known[k], list) and isinstance(v, str)}
    options = validate(_Options, {"out": f"runs/{own.get('table', known['table'])}"} | own, known)
    assert options.out is not None
    if values.get("workers", 1) not in (0, 1):
        raise ConfigError("Each model of a table trains on one worker. Set workers to 1 or 0.")
    table = Table.load(options.table, values, options.out)
    cells = _chosen(_chosen(table.cells, "learner", options.learners), "column", options.columns)
    missing = [cell for cell in table.cells if cell.result() is None and cell in cells]
    log.info(f"{table.title}: {len(missing)} of {len(cells)} cells are left to compute.")

    path = options.out / "table.md"
    with claiming(options.out) as lock, lock:
        try:
            for cell in chain.from_iterable(_computed(missing)):
                log.info(f"{cell.learner}, {cell.title}: F1 {(cell.result() or {})['f1']:.3f}")
        finally:
            with atomic(path) as scratch:
                scratch.write_text(f"# {table.title}\n\n{markdown(table)}", encoding="utf-8")
    finished = sum(cell.result() is not None for cell in table.cells)
    return {"table": str(path), "cells": len(table.cells), "finished": finished}


def _chosen(cells: list[Cell], field: str, names: Iterable[str]) -> list[Cell]:
    valid = {getattr(cell, field) for cell in cells}
    for name in set(names) - valid:
        raise ConfigError(f"The table has no {field} {name!r}. {suggest(name, valid)}")
    return [cell for cell in cells if getattr(cell, field) in (names or valid)]


def _computed(cells: list[Cell]) -> Iterator[list[Cell]]:
    if not cells:
        return

    # Imported late, so that --help and a finished table do not wait for torch.
    from fsl.cli import runs
    from fsl.episodes.benchmark import Benchmark
    from fsl.tables.compute import compute

    for cell in {cell.column: cell for cell in cells}.values():  # bad input fails before training
        Benchmark.load(cell.testing, runs.fetch_encoder(cell.testing), ["test"])
    by_model = [list(group) for _, group in groupby(cells, lambda cell: cell.training)]
    for settings in (group[0].training for group in by_model):
        steps = f"{settings.train.steps} steps of {settings.train.batch} episode(s)"
        log.info(f"To train: {settings.learner.name} on {settings.data.name}, {steps}.")
    if cells[0].training.workers:
        from fsl.distributed.tasks import side_by_side

        yield from side_by_side(compute, by_model, cells[0].training)
        return
    for group in by_model:
        compute(group)
        yield group


main = Command(__doc__, lambda values: _Options().entries(), run)

if __name__ == "__main__":
    sys.exit(main())
