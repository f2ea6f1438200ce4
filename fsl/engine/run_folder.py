"""A run's folder: its settings, its model and its results."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from fsl.config.overrides import SETTINGS_FORMAT, as_saved, differences, from_saved
from fsl.config.settings import Settings
from fsl.errors import RunError
from fsl.files import claiming, read_json, write_json

log = logging.getLogger(__name__)

RESULT_FORMAT = 1


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    @contextmanager
    def open(cls, settings: Settings, command: str, **inputs: Any) -> Iterator["RunFolder"]:
        """Hold the folder `settings.out`, or a new one, for `command`.

        A folder in use is resumed only by the same command with the same settings and `inputs`.
        """
        name = f"{command}-{settings.learner.name}-{settings.data.name}"
        folder = cls(settings.out or _new_folder(name))
        with claiming(folder.path) as lock:
            folder._refuse_foreign()
            lock.acquire()
        try:
            folder._claim(settings, {"command": command, **inputs})
            yield folder
        except KeyboardInterrupt:
            log.warning(f"Stopped. To resume, run the same command with out={folder.path}")
            raise
        finally:
            lock.release()

    @property
    def settings_file(self) -> Path:
        return self.path / "settings.json"

    @property
    def model(self) -> Path:
        return self.path / "model"

    @property
    def warm_starts(self) -> Path:
        return self.path / "warm_start"

    def trial(self, number: int) -> Path:
        return self.path / "trials" / f"{number:04}"

    def result(self) -> dict[str, Any] | None:
        """None until the run has finished."""
        path = self.path / "result.json"
        return read_json(path, RESULT_FORMAT) if path.exists() else None

    def finish(self, result: dict[str, Any]) -> None:
        write_json(self.path / "result.json", {"format": RESULT_FORMAT} | result)

    def tidy(self) -> None:
        """Once the run has its result, remove every model but its own. Their histories stay."""
        for pattern in ("trials/*/model", "trials/*/checkpoints", "warm_start/*/model"):
            for heavy in list(self.path.glob(pattern)):
                shutil.rmtree(heavy, ignore_errors=True)

    def _refuse_foreign(self) -> None:
        if not self.path.exists() or (self.path / "run.json").exists():
            return
        if any(not entry.name.startswith(".") for entry in self.path.iterdir()):
            raise RunError(f"{self.path} holds other files. Give out= a new or empty folder.")

    def _claim(self, settings: Settings, inputs: dict[str, Any]) -> None:
        identity = self.path / "run.json"
        if not (identity.exists() and self.settings_file.exists()):
            write_json(identity, {"format": RESULT_FORMAT} | inputs)
            write_json(self.settings_file, as_saved(settings))
            log.info(f"Writing to {self.path}")
            return
        saved = from_saved(read_json(self.settings_file, SETTINGS_FORMAT), self.settings_file)
        before = read_json(identity, RESULT_FORMAT)
        changes = differences(saved, settings) or [
            f"the {key} is not the same"
            for key, value in inputs.items()
            if before.get(key) != value
        ]
        if changes:
            raise RunError(
                f"{self.path} holds another run: {'; '.join(changes[:5])}. "
                "Choose another out=, or repeat that run's command to resume it."
            )
        log.info(f"Resuming {self.path}")


def _new_folder(name: str) -> Path:
    """A folder under `runs` that no other command gets, even one started in the same second."""
    first = Path("runs", f"{name}-{datetime.now():%Y%m%d-%H%M%S}").absolute()
    path, numbers = first, count(2)
    while True:
        try:
            path.mkdir(parents=True)
            return path
        except OSError as error:
            if not path.exists():
                raise RunError(f"Cannot make {path}: {error.strerror}. Give out=FOLDER.") from error
            path = first.with_name(f"{first.name}-{next(numbers)}")
