"""Checkpoints: one atomic safetensors file each, with the history so far in its metadata."""

import json
import logging
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from fsl.errors import RunError
from fsl.files import atomic, check_format

log = logging.getLogger(__name__)

CHECKPOINT_FORMAT = 1


@dataclass(frozen=True)
class Milestone:
    """Training at one checkpoint. `loss` is the mean since the one before."""

    step: int
    loss: float | None
    f1: float | None
    seconds: float


def best_of(history: list[Milestone]) -> Milestone:
    """The highest validation F1, and the latest among equals or if nothing was validated."""
    return max(history, key=lambda milestone: (milestone.f1 or 0, milestone.step))


@dataclass(frozen=True)
class Checkpoints:
    folder: Path

    def save(self, tensors: dict[str, Tensor], history: list[Milestone]) -> None:
        """Write the last milestone's checkpoint. Keep the one before, and the best as of each."""
        metadata = {"format": CHECKPOINT_FORMAT, "history": list(map(asdict, history))}
        with atomic(self._path(history[-1].step)) as scratch:
            try:
                save_file(tensors, scratch, {"fsl": json.dumps(metadata)})
            except SafetensorError as error:
                raise OSError(str(error)) from error
        kept = [*history[-2:], best_of(history), best_of(history[:-1] or history)]
        for path in set(self.folder.iterdir()) - {self._path(m.step) for m in kept}:
            path.unlink()

    def load(self, step: int) -> tuple[dict[str, Tensor], list[Milestone]]:
        path = self._path(step)
        try:
            with safe_open(path, "pt") as file:
                metadata = json.loads(file.metadata()["fsl"])
                check_format(path, metadata.get("format"), CHECKPOINT_FORMAT)
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return tensors, [Milestone(**milestone) for milestone in metadata["history"]]
        except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
            raise DamagedCheckpoint(f"Cannot read the checkpoint {path}: {error}.") from error

    def latest(self) -> tuple[dict[str, Tensor], list[Milestone]]:
        """The newest checkpoint that can be read, as can the best before it; empty if none."""
        steps = [int(p.stem.removeprefix("step-")) for p in self.folder.glob("step-*.safetensors")]
        for step in sorted(steps, reverse=True):
            try:
                tensors, history = self.load(step)
                if (best := best_of(history).step) != step:
                    self.load(best)  # or the run would train to its end, and then have no model
                return tensors, history
            except DamagedCheckpoint as error:
                log.warning(f"{error} Going back to the one before.")
        return {}, []

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _path(self, step: int) -> Path:
        return self.folder / f"step-{step:07}.safetensors"


class DamagedCheckpoint(RunError):
    pass
