"""Running a command: progress to stderr, the result to stdout, and bad input as one message."""

import json
import logging
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

from fsl.config.overrides import Values, as_arguments, parse
from fsl.config.section import Entry
from fsl.errors import FslError

INTERRUPTED = 130


@dataclass(frozen=True)
class Command:
    usage: str
    keys: Callable[[Values], Iterable[Entry]]
    """The keys for `--help`, with the defaults that follow from the other arguments."""
    run: Callable[[Values], dict[str, Any]]

    def __call__(self, arguments: Sequence[str] | None = None) -> int:
        arguments = sys.argv[1:] if arguments is None else arguments
        words = [word for word in arguments if word not in ("-h", "--help")]
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        log, handler = logging.getLogger("fsl"), _ToStderr()
        log.setLevel(logging.INFO)
        log.addHandler(handler)
        try:
            if len(words) < len(arguments):
                print(self.usage, *map(_help_line, self.keys(parse(words))), sep="\n", flush=True)
                return 0
            with redirect_stdout(sys.stderr):  # whatever a library prints is no result
                result = self.run(parse(words))
            print(json.dumps(result, indent=2, ensure_ascii=False), flush=True)
            return 0
        except FslError as error:
            print(f"error: {error}", file=sys.stderr)
            return error.status
        except KeyboardInterrupt:
            return INTERRUPTED
        except BrokenPipeError:  # as under `| head`; Python would complain again when it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
        finally:
            log.removeHandler(handler)


class _ToStderr(logging.Handler):
    """Says each thing once, on whatever `sys.stderr` is now: a live display replaces it."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        line = ("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()
        if line not in self.said:
            self.said.add(line)
            print(line, file=sys.stderr, flush=True)


def _help_line(entry: Entry) -> str:
    return f"  {as_arguments({entry.key: entry.value})[0]:<36} {entry.description}"
