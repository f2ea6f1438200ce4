"""What every group of settings has in common."""

from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BaseModel, Field


class Stage(StrEnum):
    """The earliest work that a setting changes. Stored work is keyed by the stages that made it."""

    TRAIN = "train"
    ADAPT = "adapt"
    DECODE = "decode"
    TEST = "test"  # which validation and test episodes are scored, when, and how
    SEARCH = "search"  # which trials a sweep runs
    RUN = "run"  # where the work runs; it changes results by rounding at most


def setting(default: Any, description: str, stage: Stage = Stage.TRAIN, **limits: Any) -> Any:
    return Field(default, description=description, json_schema_extra={"stage": stage}, **limits)


def absolute(path: Path | str) -> Path:
    """Workers run in another folder, so paths are made absolute where the command was typed."""
    with suppress(RuntimeError):  # as in a shell, ~nobody is only a name
        path = Path(path).expanduser()
    return Path(path).absolute()


AbsolutePath = Annotated[Path, AfterValidator(absolute)]


class Entry(NamedTuple):
    key: str
    value: Any
    description: str
    stage: Stage


class Section(
    BaseModel, frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
):
    def entries(self, prefix: str = "") -> Iterator[Entry]:
        """Every setting under this section, by dotted key, with its value as JSON."""
        values = self.model_dump(mode="json")
        for name, field in type(self).model_fields.items():
            if isinstance(section := getattr(self, name), Section):
                yield from section.entries(f"{prefix}{name}.")
            else:
                extra: Any = field.json_schema_extra
                yield Entry(prefix + name, values[name], field.description or "", extra["stage"])

    def flat(self, *stages: Stage) -> dict[str, Any]:
        """The values by dotted key: all of them, or those of `stages`."""
        return {e.key: e.value for e in self.entries() if not stages or e.stage in stages}
