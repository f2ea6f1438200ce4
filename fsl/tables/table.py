"""A table's cells, and the small JSON file that each finished one leaves."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from fsl.config.learners import LEARNERS
from fsl.config.overrides import Values, as_saved, differences, from_saved, override, resolve
from fsl.config.settings import Settings
from fsl.errors import ConfigError, RunError, suggest
from fsl.files import read_json, write_json

CELL_FORMAT = 1


class Figures(NamedTuple):
    precision: float
    recall: float
    f1: float
    auroc: float | None


@dataclass(frozen=True)
class Cell:
    column: str
    title: str
    training: Settings
    testing: Settings
    published: Figures
    out: Path

    @property
    def learner(self) -> str:
        return self.training.learner.name

    @property
    def file(self) -> Path:
        return self.out / "cells" / f"{self.learner}.{self.column}.json"

    def result(self) -> dict[str, Any] | None:
        """None until the cell is finished."""
        if not self.file.exists():
            return None
        saved = read_json(self.file, CELL_FORMAT)
        if changes := differences(from_saved(saved.get("settings"), self.file), self.testing):
            raise RunError(
                f"{self.file} was made with other settings: {'; '.join(changes[:5])}. "
                "Choose another out=, or delete that file to compute the cell again."
            )
        return saved

    def finish(self, result: dict[str, Any]) -> None:
        anywhere = override(self.testing, {"data.root": None, "out": None})
        write_json(self.file, {"format": CELL_FORMAT} | result | {"settings": as_saved(anywhere)})


@dataclass(frozen=True)
class Table:
    title: str
    cells: list[Cell]

    @classmethod
    def load(cls, name: str, values: Values, out: Path) -> "Table":
        """`values` change the settings of every cell."""
        files = {path.stem: path for path in Path(__file__).parent.glob("*.yaml")}
        if name not in files:
            raise ConfigError(f"There is no table called {name!r}. {suggest(name, files)}")
        spec = yaml.safe_load(files[name].read_text(encoding="utf-8"))
        cells = []
        for learner, published in spec["published"].items():
            for (key, column), figures in zip(spec["columns"].items(), published, strict=True):
                own = {"learner.name": learner, "data.name": column["data"]} | spec["training"]
                for fixed in values.keys() & {*own, *column["test"]}:
                    raise ConfigError(f"The table {name} sets {fixed} itself. Leave it out.")
                training = resolve(own | _meant_for(learner, values))
                testing = override(training, column["test"])
                cells.append(Cell(key, column["title"], training, testing, Figures(*figures), out))
        return cls(spec["title"], cells)


def _meant_for(learner: str, values: Values) -> Values:
    """`values`, without the settings that only other learners have."""
    others = {key for kind in LEARNERS.values() for key in kind.model_fields}
    others -= LEARNERS[learner].model_fields.keys()
    return {
        key: value for key, value in values.items() if key.removeprefix("learner.") not in others
    }
