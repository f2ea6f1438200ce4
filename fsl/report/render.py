"""Filling the templates, so that whatever a user's strings hold is shown as text."""

import json
import re
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

# Controls that browsers drop, surrogates that UTF-8 cannot hold, and the direction overrides
# that would reorder the report's own words.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]"
)


def render(template: str, **context: Any) -> str:
    html = _environment().get_template(template).render(context)
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], html)


@cache
def _environment() -> Environment:
    loader = PackageLoader("fsl.report")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"score": _score, "counted": _counted, "as_typed": _as_typed}
    return environment


def _score(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _as_typed(value: Any) -> str:
    """A setting's value as the command line takes it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
