"""Progress on stderr: a live bar and table on a terminal, and plain lines in a log."""

import logging
import time
from types import TracebackType
from typing import TYPE_CHECKING

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from fsl.distributed.study import TrialSummary
    from fsl.engine.worker import Progress

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 20
MOST_LIVE_ROWS = 16


class Display:
    def __init__(self) -> None:
        self.console = Console(stderr=True)
        self.live = Live(console=self.console, auto_refresh=False, transient=True)
        self.trials: list[TrialSummary] = []
        self.last_line = -float("inf")

    def __enter__(self) -> "Display":
        if self.console.is_terminal:
            self.live.start()
        return self

    def __exit__(self, kind: type | None, error: object, trace: TracebackType | None) -> None:
        self.live.stop()
        if self.trials:
            width = None if self.console.is_terminal else 200
            Console(stderr=True, width=width).print(_table(self.trials))

    def on_progress(self, progress: "Progress") -> None:
        line = f"{progress.phase} {progress.done}/{progress.total}"
        line += "" if progress.loss is None else f", loss {progress.loss:.3f}"
        line += "" if progress.f1 is None else f", validation F1 {progress.f1:.4f}"
        due = not self.live.is_started and time.monotonic() > self.last_line + SECONDS_BETWEEN_LINES
        if due or progress.f1 is not None or progress.done == progress.total:
            self.last_line = time.monotonic()
            log.info(line)
        self._show(Text(line), ProgressBar(progress.total, progress.done, width=40))

    def on_trials(self, trials: "list[TrialSummary]", number: int) -> None:
        self.trials, trial = trials, trials[number]
        if trial.error:
            log.warning(f"Trial {number} failed: {trial.error}")
        elif not self.live.is_started:
            params = " ".join(f"{key}={value}" for key, value in trial.params.items())
            score = f"step {trial.step}, best validation F1 {trial.value or 0:.4f}"
            log.info(f"trial {number} {trial.state}: {params if trial.value is None else score}")
        self._show()

    def _show(self, *status: Text | ProgressBar) -> None:
        if self.live.is_started:
            table = [_table(self.trials[-MOST_LIVE_ROWS:])] if self.trials else []
            self.live.update(Group(*table, *status), refresh=True)


def _table(trials: "list[TrialSummary]") -> Table:
    keys = list(trials[0].params)
    table = Table(
        "trial", "state", "step", "val. F1", box=None, padding=(0, 1, 0, 0), pad_edge=False
    )
    for key in keys:
        # A word on each line keeps the columns narrow, so that they fit and do not jump.
        table.add_column(key.rpartition(".")[2].replace("_", "\n"), overflow="fold")
    for trial in trials:
        values = [trial.params.get(key) for key in keys]
        table.add_row(
            str(trial.number),
            trial.state,
            str(trial.step or ""),
            "" if trial.value is None else f"{trial.value:.4f}",
            *(f"{value:.3g}" if isinstance(value, float) else str(value) for value in values),
        )
    return table
