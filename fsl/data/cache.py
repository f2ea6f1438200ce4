"""Files are read and tokenised once, and kept as Parquet under a hash of their content."""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from logging.handlers import BufferingHandler
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from fsl import __version__
from fsl.data import repairs
from fsl.data.corpus import SCHEMA, to_table
from fsl.data.document import Document
from fsl.data.sources import Source
from fsl.data.tokenizer import Tokenizer
from fsl.errors import RunError
from fsl.files import atomic
from fsl.seeds import digest

log = logging.getLogger(__name__)

Reader = Callable[[Sequence[Source]], Iterable[Document]]
_ABSENT_OR_DAMAGED = (OSError, pa.ArrowException, KeyError, TypeError, ValueError)


def cache_folder() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("FSL_CACHE") or caches / "fsl")


def cached_table(read: Reader, sources: Sequence[Source], tokenizer: Tokenizer | None) -> pa.Table:
    """The table of `read(sources)`. The reader's warnings are repeated on every use."""
    contents = [(source.path, hashlib.sha256(source.content).hexdigest()) for source in sources]
    key = digest(__version__, read.__name__, contents, tokenizer and tokenizer.fingerprint)
    path = cache_folder() / f"{key}.parquet"
    with suppress(*_ABSENT_OR_DAMAGED):  # then the files are read again
        table = pq.read_table(path, page_checksum_verification=True)
        for warning in json.loads(table.schema.metadata[b"warnings"]):
            repairs.log.warning(warning)
        return table.cast(SCHEMA)

    heard = BufferingHandler(capacity=1000)
    repairs.log.addHandler(heard)
    try:
        table = to_table(list(read(sources)), tokenizer)
    finally:
        repairs.log.removeHandler(heard)
    warnings = json.dumps([record.getMessage() for record in heard.buffer])
    try:
        with atomic(path) as scratch:
            noted = table.replace_schema_metadata({"warnings": warnings})
            pq.write_table(noted, scratch, write_page_checksum=True)
    except RunError as error:
        log.warning(f"{error} Going on without a cache; set FSL_CACHE to a writable folder.")
    return table
