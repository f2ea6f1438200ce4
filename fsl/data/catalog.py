"""What each `data=` name loads."""

import logging
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from fsl.config.settings import DataSettings
from fsl.data.cache import cached_table
from fsl.data.conll import read_conll
from fsl.data.corpus import Corpus
from fsl.data.document import Document
from fsl.data.few_nerd import load_few_nerd
from fsl.data.fewvex import load_fewvex, load_pages
from fsl.data.record import read_records
from fsl.data.sources import ARCHIVES, Source
from fsl.data.splits import Splits, novel_types, split_types, with_validation
from fsl.data.tokenizer import Tokenizer
from fsl.errors import ConfigError, DataError

log = logging.getLogger(__name__)

SAMPLE = Path(__file__).with_name("sample")
SAMPLE_NOVEL = ("card_number", "discount", "service_charge", "tax", "tip")
_PART_NAMES = {
    "train": "train(ing)?",
    "validation": "dev|val|valid|validation",
    "test": "test(ing)?",
}


def load_splits(
    settings: DataSettings, tokenizer: Tokenizer | None, keep_leaked: bool = False
) -> Splits:
    """With `keep_leaked`, no training sentence is dropped, so each keeps its published number."""
    if settings.path is not None and settings.name != "files":
        raise ConfigError(f"data={settings.name} does not read data.path. Add data=files.")
    for key in ("test_types", "novel_share", "min_documents", "split_seed"):
        changed = getattr(settings, key) != getattr(DataSettings(), key)
        if changed and not _draws_its_split(settings):
            raise ConfigError(f"data={settings.name} has its test types already. Unset data.{key}.")
    match settings.name:
        case "sample":
            train, validation, test = (
                _corpus([SAMPLE / f"sentences.{part}.jsonl"], tokenizer) for part in _PART_NAMES
            )
            return Splits(train, validation, test)
        case "sample_pages":
            receipts = _corpus([SAMPLE / "receipts.jsonl"], tokenizer)
            return split_types(receipts, SAMPLE_NOVEL, settings.hold_out)
        case "few_nerd_inter":
            return load_few_nerd("inter", settings.root, tokenizer, keep_leaked)
        case "few_nerd_intra":
            return load_few_nerd("intra", settings.root, tokenizer, keep_leaked)
        case "fewvex_s" | "fewvex_m" | "fewvex_ocr":
            return load_fewvex(settings, tokenizer)
        case "cord" | "cord_r" | "funsd":
            corpus = load_pages(settings.name, settings.root, tokenizer)
            return split_types(corpus, novel_types(corpus, settings), settings.hold_out)
        case "files":
            return _own_files(settings, tokenizer)


def load_unlabelled(settings: DataSettings, tokenizer: Tokenizer) -> Corpus:
    """The documents to pre-train on: a corpus's training documents, or all the user's files."""
    if settings.name != "files" or (path := settings.path) is None:
        corpus = load_splits(settings, tokenizer).train
    else:
        files = sorted(f for f in path.glob("[!.]*") if f.is_file()) if path.is_dir() else [path]
        corpus = Corpus.of(cached_table(read_documents, list(map(Source.open, files)), tokenizer))
    corpus = corpus.where(corpus.word_counts > 0)
    if not len(corpus):
        raise DataError(f"{settings.path} holds no document with words in it.")
    return corpus


def may_validate(settings: DataSettings) -> bool:
    """False if it is plain, without reading anything, that there are no validation types."""
    one_corpus = settings.name.startswith(("fewvex", "sample_pages")) or _draws_its_split(settings)
    return settings.hold_out or not one_corpus


def read_documents(sources: Sequence[Source]) -> Iterator[Document]:
    """JSONL records or CoNLL columns, told apart by the file's name or else its first line."""
    for source in sources:
        if source.path.endswith((*ARCHIVES, ".parquet")):
            raise DataError(
                f"{source.path} is not JSONL or CoNLL. Unpack it; or give a published corpus as "
                "data=NAME data.root=FOLDER, and exported episodes as episode.test_file=FILE."
            )
        named_json = source.path.removesuffix(".gz").endswith((".jsonl", ".json", ".ndjson"))
        is_json = named_json or re.match(r'\s*\{\s*".*":', source.text())
        yield from read_records(source) if is_json else read_conll(source)


def _draws_its_split(settings: DataSettings) -> bool:
    if settings.name == "files":
        return settings.path is None or not settings.path.is_dir()
    return settings.name in ("cord", "cord_r", "funsd")


def _corpus(paths: Sequence[Path], tokenizer: Tokenizer | None) -> Corpus:
    corpus = Corpus.of(cached_table(read_documents, [Source.open(p) for p in paths], tokenizer))
    if not corpus.types:
        raise DataError(
            f"{', '.join(map(str, paths))}: {len(corpus)} documents and no entities. Label them "
            'under "entities" in JSONL, or in the last column of CoNLL.'
        )
    spelt: dict[str, str] = {}
    for label in corpus.types:
        first = spelt.setdefault(unicodedata.normalize("NFKC", label).casefold().strip(), label)
        if first != label:
            log.warning(f"{first!a} and {label!a} count as two types. Spell one type one way.")
    return corpus


def _own_files(settings: DataSettings, tokenizer: Tokenizer | None) -> Splits:
    path = settings.path
    if path is None:
        raise ConfigError("data=files needs data.path=FILE_OR_FOLDER.")
    if not path.is_dir():
        corpus = _corpus([path], tokenizer)
        return split_types(corpus, novel_types(corpus, settings), settings.hold_out)

    files = sorted(f for f in path.iterdir() if f.is_file() and not f.name.startswith("."))
    part_of = {file: _part_named_by(file) for file in files}
    parts = {}
    for part in _PART_NAMES:
        if named := [file for file in files if part_of[file] == part]:
            log.info(f"{part}: {', '.join(file.name for file in named)}")
            parts[part] = _corpus(named, tokenizer)
        elif part != "validation":
            raise DataError(
                f"{path} has no file with {part!r} in its name. Add one, or give a file."
            )
    if unread := [file.name for file in files if part_of[file] is None]:
        log.warning(f"Not read, as not named train, dev or test: {', '.join(unread)}.")
    if seen := sorted(set(parts["train"].types) & set(parts["test"].types)):
        log.warning(f"These test types are also trained on, so not novel: {', '.join(seen)}.")
    splits = Splits(parts["train"], parts.get("validation"), parts["test"])
    return with_validation(splits) if settings.hold_out else splits


def _part_named_by(file: Path) -> str | None:
    # Whole words only: "devices" is not dev, and "latest" is not test.
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", file.name)]
    parts = [
        part
        for part, names in _PART_NAMES.items()
        if any(re.fullmatch(f"({names})(set)?", word) for word in words)
    ]
    if len(parts) > 1:
        raise DataError(f"{file} is named both {parts[0]} and {parts[1]}. Rename it.")
    return parts[0] if parts else None
