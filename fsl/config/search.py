"""Search spaces: YAML keyed by setting.

A list gives choices, `{low, high, log}` a range, and any other value holds for every trial.
"""

import logging
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from fsl.config.overrides import Values, override, read_yaml
from fsl.config.section import Section, absolute
from fsl.config.settings import Settings
from fsl.errors import ConfigError, suggest

log = logging.getLogger(__name__)

DEFAULT_TRIALS = 8
# Anything else would change the validation episodes, or the data that all trials share.
SEARCHABLE = ("learner.", "train.", "episode.train_", "encoder.", "seed")
SENTENCE_CORPORA = ("sample", "few_nerd_inter", "few_nerd_intra")
NOT_SEARCHABLE = ("learner.name", "encoder.name", "episode.train_file")


class Range(Section, frozen=True):
    low: int | float
    high: int | float
    log: bool = False

    @property
    def is_whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)


Axis = list[Any] | Range


@dataclass(frozen=True)
class SearchSpace:
    axes: dict[str, Axis]
    fixed: Values

    def first(self) -> Values:
        """The first value of each list. A sweep tries these before any others."""
        return {key: axis[0] for key, axis in self.axes.items() if isinstance(axis, list)}

    @property
    def size(self) -> float:
        return math.prod(len(a) if isinstance(a, list) else math.inf for a in self.axes.values())

    def grid(self) -> Iterator[Values]:
        return (dict(zip(self.axes, point, strict=True)) for point in product(*self.axes.values()))

    def trials(self, settings: Settings) -> int:
        if settings.tune.sampler == "tpe":
            return settings.tune.trials or DEFAULT_TRIALS
        return int(min(settings.tune.trials or self.size, self.size))

    def corners(self) -> Iterator[Values]:
        """Each listed value and each end of a range, alone."""
        for key, axis in self.axes.items():
            for value in axis if isinstance(axis, list) else (axis.low, axis.high):
                yield {key: value}

    def as_json(self) -> dict[str, Any]:
        return {k: a if isinstance(a, list) else a.model_dump() for k, a in self.axes.items()}


def load_search(settings: Settings, given: Collection[str]) -> tuple[Settings, SearchSpace]:
    """The space, less the keys that the user has `given`, and `settings` with its fixed values."""
    path = _locate(settings.search)
    try:
        space = _parse(read_yaml(path), given)
        settings = override(settings, space.fixed)
        _check(space, settings)
    except ConfigError as error:
        raise ConfigError(f"Search space {path}: {error}") from None
    return settings, space


def _locate(search: str) -> Path:
    if search.endswith((".yaml", ".yml", ".json")) or "/" in search:
        return absolute(search)
    package = Path(__file__).parents[1]
    folder = package / "search_spaces"  # in a wheel; a checkout keeps them beside the package
    folder = folder if folder.is_dir() else package.parent / "search_spaces"
    names = [path.stem for path in folder.glob("*.yaml")]
    if search not in names:
        raise ConfigError(f"There is no search space called {search!r}. {suggest(search, names)}")
    return folder / f"{search}.yaml"


def _parse(content: dict[str, Any], given: Collection[str]) -> SearchSpace:
    axes: dict[str, Axis] = {}
    fixed = {}
    for key, value in _dotted(content):
        if key in given:
            log.info(f"{key} is set on the command line, so the search space's is not used.")
        elif isinstance(value, list):
            if not value or any(
                v in value[:i] or isinstance(v, list | dict) for i, v in enumerate(value)
            ):
                raise ConfigError(f"{key} needs a list of distinct single values, not {value}.")
            axes[key] = value
        elif isinstance(value, dict):
            axes[key] = _range(key, value)
        else:
            fixed[key] = value
    return SearchSpace(axes, fixed)


def _dotted(content: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in content.items():
        if isinstance(value, dict) and not prefix and "." not in str(name) and "low" not in value:
            yield from _dotted(value, f"{name}.")
        else:
            yield f"{prefix}{name}", value


def _range(key: str, value: dict[str, Any]) -> Range:
    try:
        axis = Range.model_validate(value)
        if axis.low < axis.high and (axis.low > 0 or not axis.log):
            return axis
    except ValidationError:
        pass
    raise ConfigError(
        f"{key}: {value} is not {{low, high, log}} with low < high, and 0 < low if log."
    )


def _check(space: SearchSpace, settings: Settings) -> None:
    if not space.axes:
        raise ConfigError("Nothing is left to search. Give a setting a list of values.")
    for corner in space.corners():
        override(settings, corner)
    for key, axis in space.axes.items():
        if isinstance(axis, Range) and not axis.is_whole:  # 1.0 to 4.0 is no range for a count
            override(settings, {key: axis.low + (axis.high - axis.low) / math.pi})
        if not key.startswith(SEARCHABLE) or key in NOT_SEARCHABLE:
            raise ConfigError(
                f"{key} cannot be searched: every trial is ranked on the same data and validation "
                "episodes. For training episodes, search episode.train_rho or train_sampler."
            )
        if settings.tune.sampler == "grid" and isinstance(axis, Range):
            raise ConfigError(f"tune.sampler=grid needs a list of values for {key}, not a range.")
        if reason := _why_unused(key, space, settings):
            raise ConfigError(f"{key} is searched, but it has no effect: {reason}.")


def _why_unused(key: str, space: SearchSpace, settings: Settings) -> str | None:
    episode, searched = settings.episode, space.axes.keys()
    if key.startswith("episode.train_") and episode.train_file:
        return "training episodes come from episode.train_file. Set it, or take it out"
    greedy = (episode.train_sampler or episode.sampler) == "greedy"
    if key == "episode.train_rho" and greedy and "episode.train_sampler" not in searched:
        return "training episodes are greedy. Set episode.train_sampler=soft"
    cold = not settings.train.warm_start_steps and "train.warm_start_steps" not in searched
    if key.startswith("train.warm_start_") and cold:
        return "there is no warm start. Set train.warm_start_steps"
    if key == "learner.average_every" and settings.shards == 1:
        return "there is one shard. Set shards"
    if key == "learner.typer_every" and 0 not in _values("learner.inner_steps", space, settings):
        return "no trial is supervised. Set learner.inner_steps=0"
    if key == "encoder.layout" and settings.data.name in SENTENCE_CORPORA:
        return "sentences have no boxes. Take it out"
    return None


def _values(key: str, space: SearchSpace, settings: Settings) -> list[Any]:
    searched = [corner[key] for corner in space.corners() if key in corner]
    return searched or [settings.flat()[key]]
