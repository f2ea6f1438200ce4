"""Finding and opening input files, whether loose, gzipped or inside an archive."""

import gzip
import json
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fsl.errors import DataError

ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz")
_UNREADABLE = (OSError, EOFError, zlib.error, tarfile.TarError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Source:
    """A file's bytes, and the path that messages call it by."""

    path: str
    content: bytes

    @classmethod
    def open(cls, path: Path) -> "Source":
        try:
            content = path.read_bytes()
            return cls(str(path), gzip.decompress(content) if path.suffix == ".gz" else content)
        except _UNREADABLE as error:
            raise _unreadable(path, error) from error

    @property
    def stem(self) -> str:
        return Path(self.path.removesuffix(".gz")).stem

    def text(self) -> str:
        if b"\0" in self.content[:100]:  # UTF-16 can pass for UTF-8 that is full of NULs
            raise DataError(f"{self.path}, line 1: not UTF-8 text. Save it as UTF-8.")
        try:
            return self.content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = self.content.count(b"\n", 0, error.start) + 1
            raise DataError(f"{self.path}, line {line}: not UTF-8. Save it as UTF-8.") from None

    def lines(self) -> list[str]:
        # Not str.splitlines, which also breaks at characters that may occur inside a word.
        return re.split(r"\r\n?|\n", self.text())

    def json(self) -> Any:
        return parse_json(self.text(), self.path)

    def json_lines(self) -> Iterator[tuple[int, Any]]:
        """Each value with its line number, from 1."""
        for number, line in enumerate(self.lines(), 1):
            if line.strip():
                yield number, parse_json(line, self.path, number)


def parse_json(text: str, path: str, line: int | None = None) -> Any:
    """Parse a whole file, or one `line` of it."""
    start = path if line is None else f"{path}, line {line}"
    try:
        value = json.loads(text)
        # JSON can escape half a character, which Arrow cannot hold.
        if "\\ud" in text or "\\uD" in text:
            json.dumps(value, ensure_ascii=False).encode()
        return value
    except json.JSONDecodeError as error:
        place = f"{path}, line {line or error.lineno}, column {error.colno}"
        advice = "" if line is None else " JSONL has one whole object a line."
        raise DataError(f"{place}: not valid JSON ({error.msg}).{advice}") from None
    except UnicodeEncodeError as error:
        half = ascii(error.object[error.start])
        raise DataError(f"{start}: the text has half a character, {half}. Remove it.") from None
    except ValueError:
        raise DataError(f"{start}: not valid JSON (a number is too long).") from None
    except RecursionError:
        raise DataError(f"{start}: the JSON is nested too deeply.") from None


def find(
    root: Path, pattern: str, archives: str | None, load: Callable[[Path], Source] = Source.open
) -> list[Source]:
    """The files under `root` whose path ends with the expression `pattern`, in order of that end.

    Archives are searched too, if their own path under `root` holds the expression `archives`.
    A file that is there both packed and unpacked is taken once. `load` opens an unpacked one.
    """
    if not root.is_dir():
        raise DataError(f"data.root (or FSL_DATA) is {root}, which is not a folder.")
    ending = re.compile(rf"(?:^|/)({pattern})$")
    found: dict[str, Source] = {}
    for folder, folders, names in os.walk(root, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(folder, name) for name in sorted(names)):
            if not path.name.endswith(ARCHIVES):
                if match := ending.search(path.as_posix().removesuffix(".gz")):
                    found[match[1]] = load(path)
            elif archives and re.search(
                archives, str(path.relative_to(root.parent)), re.IGNORECASE
            ):
                found = _members(path, ending) | found
    return [found[key] for key in sorted(found)]


def _members(archive: Path, ending: re.Pattern[str]) -> dict[str, Source]:
    found = {}
    try:
        if archive.suffix == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                for name in zipped.namelist():
                    if match := ending.search(name):
                        found[match[1]] = Source(f"{archive}/{name}", zipped.read(name))
        else:
            with tarfile.open(archive) as tar:
                for member in tar:
                    match = ending.search(member.name) if member.isfile() else None
                    if match and (file := tar.extractfile(member)):
                        found[match[1]] = Source(f"{archive}/{member.name}", file.read())
    except _UNREADABLE as error:
        raise _unreadable(archive, error) from error
    return found


def _unreadable(path: Path, error: Exception) -> DataError:
    return DataError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.")
