"""Few-NERD (Ding et al. 2021, CC BY-SA 4.0): its INTER and INTRA splits."""

import json
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fsl.data.cache import cached_table
from fsl.data.conll import read_conll
from fsl.data.corpus import Corpus
from fsl.data.document import Document
from fsl.data.sources import Source, find
from fsl.data.splits import Splits
from fsl.data.tags import from_tags
from fsl.data.tokenizer import Tokenizer
from fsl.errors import DataError

log = logging.getLogger(__name__)

Mode = Literal["inter", "intra"]
PARTS = ("train", "dev", "test")
HUB_REPOSITORY = "DFKI-SLT/few-nerd"
HUB_REVISION = "refs/convert/parquet"
_ARCHIVES = r"nerd|inter|intra|supervised"

# Every other type trains. INTRA divides by the coarse type alone.
_INTRA = {"building": "dev", "event": "dev", "location": "test", "organization": "test"}
_INTER_DEV = """art-painting building-library building-other event-other location-park
    organization-religion organization-showorganization other-chemicalthing other-currency
    person-other person-scholar product-game product-train"""
_INTER_TEST = """art-music art-writtenart building-hospital building-theater event-election
    event-sportsevent location-bodiesofwater location-other
    organization-government/governmentagency organization-politicalparty other-educationaldegree
    other-livingthing other-medical person-actor person-athlete product-car product-weapon"""
_INTER = dict.fromkeys(_INTER_DEV.split(), "dev") | dict.fromkeys(_INTER_TEST.split(), "test")
_COARSE = {"art", "other", "person", "product", *_INTRA}


def part_of(label: str, mode: Mode) -> str:
    """Whether the publisher puts this type in train, dev or test."""
    return _INTER.get(label, "train") if mode == "inter" else _INTRA.get(_coarse(label), "train")


def load_few_nerd(
    mode: Mode, root: Path | None, tokenizer: Tokenizer | None, keep_leaked: bool = False
) -> Splits:
    parts = _from_hub(mode, tokenizer) if root is None else _from_folder(mode, root, tokenizer)
    train, dev, test = (
        parts[part].with_types(t for t in parts[part].types if part_of(t, mode) == part)
        for part in PARTS
    )
    for part, corpus in zip(PARTS, (train, dev, test), strict=True):
        if not corpus.types:
            raise DataError(
                f"The {part} split of Few-NERD {mode} in {root or HUB_REPOSITORY} holds none of "
                f"its types. Check that {mode}/{part}.txt is the publisher's file."
            )
    if keep_leaked:
        return Splits(train, dev, test)
    leaked = train.recurs_in(dev) | train.recurs_in(test)
    if leaked.any():
        log.info(f"Dropped {leaked.sum()} training sentences that recur in dev or test.")
    return Splits(train.where(~leaked), dev, test)


def read_sentences(sources: Sequence[Source]) -> Iterator[Document]:
    for source in sources:
        for document in read_conll(source):
            for entity in document.entities:
                if "-" not in entity.label or _coarse(entity.label) not in _COARSE:
                    raise DataError(
                        f"{source.path}, sentence {document.id}: {entity.label!r} is not a type of "
                        "Few-NERD, such as person-actor. For another corpus use data=files."
                    )
            yield document


def read_hub_parquet(sources: Sequence[Source]) -> Iterator[Document]:
    for source in sources:
        try:
            table = pq.read_table(pa.BufferReader(source.content))
            features = json.loads(table.schema.metadata[b"huggingface"])["info"]["features"]
            names = features["fine_ner_tags"]["feature"]["names"]
            rows = table.select(["id", "tokens", "fine_ner_tags"]).to_pylist()
        except (pa.ArrowException, KeyError, TypeError) as error:
            raise DataError(f"{source.path} is not Few-NERD's Parquet: {error!r}.") from error
        for row in rows:
            entities = from_tags([names[tag] for tag in row["fine_ner_tags"]], prefixed=False)
            yield Document.from_words(str(row["id"]), row["tokens"], entities)


def _from_folder(mode: Mode, root: Path, tokenizer: Tokenizer | None) -> dict[str, Corpus]:
    parts = {
        source.stem: Corpus.of(cached_table(read_sentences, [source], tokenizer))
        for source in find(root, rf"{mode}/(?:train|dev|test)\.txt", _ARCHIVES)
    }
    absent = [part for part in PARTS if part not in parts]
    if not absent:
        return parts
    names = ", ".join(f"{mode}/{part}.txt" for part in absent)
    sources = find(root, r"supervised/(?:train|dev|test)[^/]*\.txt", _ARCHIVES)
    if not sources:
        raise DataError(
            f"{root} has no {names} of Few-NERD, and no supervised/*.txt to derive them from. "
            "Add the files, or leave data.root and FSL_DATA unset to download them."
        )
    whole = Corpus.of(cached_table(read_sentences, sources, tokenizer))
    # The official rule: a sentence goes to the first of train, dev and test that it has a type of.
    free = np.ones(len(whole), bool)
    for part in PARTS:
        holds = whole.counts[:, [part_of(t, mode) == part for t in whole.types]].any(1)
        parts.setdefault(part, whole.where(free & holds))
        free &= ~holds
    sizes = ", ".join(f"{part}: {len(parts[part]):,} sentences" for part in absent)
    log.warning(
        f"Found no {names}; derived by the official rule from "
        f"{', '.join(source.path for source in sources)} ({sizes})."
    )
    return parts


def _from_hub(mode: Mode, tokenizer: Tokenizer | None) -> dict[str, Corpus]:
    from huggingface_hub import snapshot_download

    log.info(f"No data.root is set: taking Few-NERD from the Hugging Face hub ({HUB_REPOSITORY}).")
    advice = "Connect to the network, or set data.root to a folder that holds Few-NERD."
    try:
        folder = snapshot_download(
            HUB_REPOSITORY, repo_type="dataset", revision=HUB_REVISION, allow_patterns=f"{mode}/*"
        )
    except Exception as error:  # The hub and its HTTP client each raise their own.
        reason = type(error).__name__
        raise DataError(f"Cannot download {HUB_REPOSITORY} ({reason}). {advice}") from error
    parts = {}
    for part, name in zip(PARTS, ("train", "validation", "test"), strict=True):
        files = sorted(Path(folder, mode, name).glob("*.parquet"))
        if not files:
            raise DataError(f"The copy of {HUB_REPOSITORY} lacks {mode}/{name}. {advice}")
        sources = [Source.open(file) for file in files]
        parts[part] = Corpus.of(cached_table(read_hub_parquet, sources, tokenizer))
    return parts


def _coarse(label: str) -> str:
    return label.partition("-")[0]
