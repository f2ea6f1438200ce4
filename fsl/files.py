"""Writing files so that a crash leaves the old one or the new one, and reading them by version."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fsl.errors import FslError, RunError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or a new folder, and rename it to `path` once it is whole."""
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        for written in scratch.rglob("*") if scratch.is_dir() else [scratch]:
            if written.is_file():
                with written.open("rb+") as file:
                    os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch, ignore_errors=True)
        elif scratch.exists():
            scratch.unlink()


@contextmanager
def claiming(folder: Path) -> Iterator[FileLock]:
    """Yield the lock of the folder `out=`, and explain a failure to take it or use the folder."""
    try:
        yield FileLock(folder / ".lock", timeout=0)
    except Timeout:
        raise RunError(f"Another fsl is running in {folder}. Choose another out=.") from None
    except OSError as error:
        raise RunError(f"Cannot use {folder} as out=: {error.strerror}.") from error


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    with atomic(path) as scratch:
        text = json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False)
        scratch.write_text(text + "\n", encoding="utf-8")


def read_json(path: Path, newest: int, error: type[FslError] = RunError) -> dict[str, Any]:
    """Read a file of ours whose `format` is at most `newest`."""
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as cause:
        raise error(f"Cannot read {path}: {cause}.") from cause
    check_format(path, content.get("format") if isinstance(content, dict) else None, newest, error)
    return content


def check_format(path: Path, found: object, newest: int, error: type[FslError] = RunError) -> None:
    if not isinstance(found, int):
        raise error(f"{path} has no format version, so fsl did not write it.")
    if found > newest:
        raise error(f"{path} has format {found}, but this fsl reads up to {newest}. Upgrade fsl.")
