"""From `key=value` words to typed settings. Commands, sweeps and saved runs all come this way."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import ValidationError

from fsl.config.learners import LEARNERS
from fsl.config.section import Section, Stage, absolute
from fsl.config.settings import ENCODERS, Settings
from fsl.errors import ConfigError, suggest
from fsl.files import check_format

SETTINGS_FORMAT = 1
CHOSEN_BY_NAME = ("learner", "data", "encoder")
_PATH_KEY = re.compile(r"config|model|out|.+\.(root|path|start_from|\w+_file)")

Values = dict[str, Any]
"""Settings as plain data, by dotted key."""

S = TypeVar("S", bound=Section)


def parse(arguments: Sequence[str]) -> Values:
    values: Values = {}
    for argument in arguments:
        key, equals, text = argument.partition("=")
        if not equals or not key:
            raise ConfigError(f"Expected key=value, but found {argument!r}. See --help.")
        if _PATH_KEY.fullmatch(key) and text not in ("", "null") and text[0] not in "'\"":
            values[key] = text  # YAML would read out=007 as the number 7
            continue
        try:
            values |= flatten({key: _plain(OmegaConf.from_dotlist([f"value={text}"]))["value"]})
        except (OmegaConfBaseException, yaml.YAMLError) as error:
            raise ConfigError(f"Cannot read the value of {key}: {text!r}. Quote it.") from error
    return values


def flatten(nested: Mapping[str, Any], prefix: str = "") -> Values:
    values: Values = {}
    for name, value in nested.items():
        key = f"{prefix}{name}"
        if isinstance(value, Mapping):
            values |= flatten(value, f"{key}.")
        else:
            values[f"{key}.name" if key in CHOSEN_BY_NAME else key] = value
    return values


def read_yaml(path: Path) -> dict[str, Any]:
    """A YAML or JSON file that holds a mapping."""
    try:
        content = OmegaConf.load(path)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (OmegaConfBaseException, yaml.YAMLError, UnicodeDecodeError) as error:
        raise ConfigError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, DictConfig):
        raise ConfigError(f"{path} must map keys to values, but holds a list.")
    return _plain(content)


def resolve(overrides: Mapping[str, Any]) -> Settings:
    """The defaults, then the file named by `config`, then the other overrides."""
    given = dict(overrides)
    if (file := given.pop("config", None)) is not None:
        given = _saved_values(absolute(str(file)), given) | given
    defaults = {"learner.name": "maml_proto", "data.name": "sample", "preset": "small"}
    for rule in _rules():
        chosen = defaults | given
        if all(chosen[key] in names for key, names in flatten(rule["when"]).items()):
            defaults |= rule["set"]
    return build(defaults | {"data.root": os.environ.get("FSL_DATA") or None} | given)


def override(settings: Settings, values: Mapping[str, Any]) -> Settings:
    return build(settings.flat() | dict(values))


def build(values: Mapping[str, Any]) -> Settings:
    values = dict(values)
    learner = str(values["learner.name"])
    if learner not in LEARNERS:
        raise ConfigError(f"There is no learner called {learner!r}. {suggest(learner, LEARNERS)}")
    encoder = values.get("encoder.name")
    if encoder and encoder not in ENCODERS and absolute(str(encoder)).is_dir():
        values["encoder.name"] = str(absolute(str(encoder)))
    known = Settings(learner=LEARNERS[learner](name=learner)).flat()
    for key in values:
        if key.startswith("learner.") and key not in known:
            own = [name for name in known if name.startswith("learner.")]
            raise ConfigError(f"The learner {learner} does not use {key}. {suggest(key, own)}")
    return validate(Settings, values, known)


def validate(section: type[S], values: Mapping[str, Any], known: Mapping[str, Any]) -> S:
    """Type `values`, all of whose keys must be among `known`."""
    nested = OmegaConf.create()
    for key, value in values.items():
        if key not in known:
            nearby = [name for name in known if name.startswith(key.split(".")[0] + ".")]
            raise ConfigError(f"There is no setting called {key}. {suggest(key, nearby or known)}")
        try:
            OmegaConf.update(nested, key, str(value) if isinstance(value, Path) else value)
        except OmegaConfBaseException as error:
            raise ConfigError(f"Cannot read the value of {key}: {value!r}.") from error
    try:
        return section(**_plain(nested))
    except ValidationError as error:
        raise ConfigError(" ".join(map(_explain, error.errors()))) from None


def as_saved(settings: Settings) -> dict[str, Any]:
    return {"format": SETTINGS_FORMAT} | settings.model_dump(mode="json")


def from_saved(content: Any, path: Path) -> Settings:
    """The settings that `as_saved` wrote to `path`."""
    content = dict(content) if isinstance(content, dict) else {}
    check_format(path, content.pop("format", None), SETTINGS_FORMAT, ConfigError)
    try:
        return build({"learner.name": None} | flatten(content))
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


def as_arguments(values: Mapping[str, Any]) -> list[str]:
    """The `key=value` words that `parse` reads back as `values`."""
    texts = {
        key.removesuffix(".name"): yaml.safe_dump([value], default_flow_style=True, width=1 << 20)
        for key, value in values.items()
    }
    return [f"{key}={text.strip()[1:-1]}" for key, text in texts.items()]


def differences(old: Settings, new: Settings) -> list[str]:
    """The settings in which two runs differ, apart from where they run."""
    stages = [stage for stage in Stage if stage is not Stage.RUN]
    before, after = old.flat(*stages), new.flat(*stages)
    return [
        f"{key} was {before[key]} and is now {after[key]}"
        for key in before
        if key in after and before[key] != after[key]
    ]


def _saved_values(path: Path, given: Mapping[str, Any]) -> Values:
    path = path / "settings.json" if path.is_dir() else path
    content = read_yaml(path)
    check_format(path, content.pop("format", SETTINGS_FORMAT), SETTINGS_FORMAT, ConfigError)
    saved = flatten(content)
    saved.pop("out", None)
    if saved.get("data.root") is None:
        saved.pop("data.root", None)  # so that FSL_DATA still counts
    if "learner.name" in saved and given.get("learner.name") not in (None, saved["learner.name"]):
        saved = {key: value for key, value in saved.items() if not key.startswith("learner.")}
    return saved


@cache
def _rules() -> list[dict[str, Any]]:
    return yaml.safe_load(Path(__file__).with_name("defaults.yaml").read_text(encoding="utf-8"))


def _plain(config: Any) -> Any:
    return OmegaConf.to_container(config, resolve=False)


def _explain(error: Any) -> str:
    message = error["msg"].removeprefix("Value error, ")
    if not error["loc"]:
        return f"{message}."
    key = ".".join(map(str, error["loc"])).removesuffix(".name")
    return f"{key}={error['input']} is not valid: {message[0].lower()}{message[1:]}."
