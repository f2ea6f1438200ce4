"""The corpora of receipts and forms, and the FewVEX benchmark's splits of their types."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from fsl.config.settings import DataSettings
from fsl.data.cache import Reader, cached_table
from fsl.data.cord import find_cord, read_cord
from fsl.data.cord_r import find_cord_r, read_cord_r
from fsl.data.corpus import Corpus
from fsl.data.funsd import find_funsd, read_funsd
from fsl.data.sources import Source
from fsl.data.splits import Splits, split_types
from fsl.data.tokenizer import Tokenizer
from fsl.errors import DataError

log = logging.getLogger(__name__)


class _Release(NamedTuple):
    title: str
    documents: int
    find: Callable[[Path], list[Source]]
    read: Reader
    where: str


_RELEASES = {
    "cord": _Release(
        "CORD",
        1000,
        find_cord,
        read_cord,
        "train/json/receipt_*.json and so on from https://github.com/clovaai/cord, or the folder "
        "cord-v2 from https://huggingface.co/datasets/naver-clova-ix/cord-v2",
    ),
    "cord_r": _Release(
        "CORD-r",
        1000,
        find_cord_r,
        read_cord_r,
        "CORD-r/jsons from https://github.com/chongzhangFDU/Token-Path-Prediction-Datasets",
    ),
    "funsd": _Release(
        "FUNSD",
        199,
        find_funsd,
        read_funsd,
        "dataset.zip from https://guillaumejaume.github.io/FUNSD (non-commercial use only)",
    ),
}

# The paper does not list its types. These are the 23 that are in six or more receipts.
_RECEIPT_BASE = """menu.cnt menu.nm menu.num menu.price menu.sub_cnt menu.sub_nm menu.sub_price
    menu.unitprice sub_total.service_price sub_total.subtotal_price sub_total.tax_price
    total.cashprice total.changeprice total.creditcardprice total.emoneyprice total.menuqty_cnt
    total.menutype_cnt total.total_price"""
_RECEIPT_NOVEL = """menu.discountprice menu.sub_unitprice sub_total.discount_price sub_total.etc
    total.total_etc"""
_BASE = {"cord": _RECEIPT_BASE, "cord_r": _RECEIPT_BASE, "funsd": "answer question"}
_NOVEL = {"cord": _RECEIPT_NOVEL, "cord_r": _RECEIPT_NOVEL, "funsd": "header"}
_CORPORA = {"fewvex_s": ["cord"], "fewvex_m": ["cord", "funsd"], "fewvex_ocr": ["cord_r"]}


def load_fewvex(settings: DataSettings, tokenizer: Tokenizer | None) -> Splits:
    names = _CORPORA[settings.name]
    corpus = Corpus.of(*(load_pages(name, settings.root, tokenizer).table for name in names))
    base, novel = ([t for name in names for t in types[name].split()] for types in (_BASE, _NOVEL))
    if absent := sorted({*base, *novel} - set(corpus.types)):
        raise DataError(
            f"data={settings.name} needs types that the {len(corpus)} documents in {settings.root} "
            f"lack: {', '.join(absent)}. Put the whole corpus there."
        )
    return split_types(corpus.with_types(base + novel), novel, settings.hold_out)


def load_pages(name: str, root: Path | None, tokenizer: Tokenizer | None) -> Corpus:
    """All of cord, cord_r or funsd. The publishers' splits of documents are pooled."""
    release = _RELEASES[name]
    if root is None:
        raise DataError(
            f"{release.title} does not ship with fsl. Get {release.where}, and set data.root (or "
            "FSL_DATA) to the folder that you put it in."
        )
    corpus = Corpus.of(cached_table(release.read, release.find(root), tokenizer))
    if not len(corpus):
        raise DataError(f"{root} holds no {release.title}. Put there {release.where}.")
    if len(corpus) != release.documents:
        log.warning(
            f"{root} holds {len(corpus):,} documents of {release.title}, which has "
            f"{release.documents:,}. Scores will not compare with those on the whole corpus."
        )
    return corpus
