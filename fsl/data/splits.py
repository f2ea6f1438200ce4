"""Dividing a corpus's types among training, validation and testing."""

import logging
import random
from collections.abc import Collection
from dataclasses import dataclass

from fsl.config.settings import DataSettings, SplitName
from fsl.data.corpus import Corpus
from fsl.errors import DataError, suggest

log = logging.getLogger(__name__)

HELD_OUT = 5


@dataclass(frozen=True)
class Splits:
    train: Corpus
    validation: Corpus | None
    test: Corpus

    def __getitem__(self, name: SplitName) -> Corpus | None:
        return getattr(self, name)


def split_types(corpus: Corpus, novel: Collection[str], hold_out: bool) -> Splits:
    """Test on the `novel` types and train on the others. All splits share the documents."""
    splits = Splits(
        corpus.with_types(set(corpus.types) - set(novel)), None, corpus.with_types(novel)
    )
    return with_validation(splits) if hold_out else splits


def with_validation(splits: Splits) -> Splits:
    """If there are no validation types, take the rarest training types: five, or at most half."""
    if splits.validation is not None:
        return splits
    documents = splits.train.document_counts()
    by_rarity = sorted(documents, key=lambda label: (documents[label], label))
    held = min(HELD_OUT, len(by_rarity) // 2)
    if not held:
        raise DataError(
            f"There is one training type ({', '.join(by_rarity)}), so none can be held out for "
            "validation. Add types, or train with data.hold_out=false."
        )
    train = splits.train
    return Splits(
        train.with_types(by_rarity[held:]), train.with_types(by_rarity[:held]), splits.test
    )


def novel_types(corpus: Corpus, settings: DataSettings) -> list[str]:
    """The FewVEX paper's split: a share γ of the types, with all that are in under U documents."""
    for label in settings.test_types:
        if label not in corpus.types:
            raise DataError(
                f"data.test_types: there is no {label!r}. {suggest(label, corpus.types)}"
            )
    most = len(corpus.types) - (2 if settings.hold_out else 1)
    if most < max(1, len(settings.test_types)):
        raise DataError(
            f"The corpus has {len(corpus.types)} types ({', '.join(corpus.types) or 'none'}),"
            " too few to train, validate and test on different ones. Add types, or give data.path "
            "a folder with train, dev and test files."
        )
    if settings.test_types:
        return list(settings.test_types)
    rare = [label for label, n in corpus.document_counts().items() if n < settings.min_documents]
    if len(rare) > most:
        log.warning(
            f"{len(rare)} of {len(corpus.types)} types are in fewer than data.min_documents="
            f"{settings.min_documents} documents, so test types are drawn regardless of that."
        )
        rare = []
    wanted = min(most, max(1, round(settings.novel_share * len(corpus.types))))
    others = [label for label in corpus.types if label not in rare]
    return rare + random.Random(settings.split_seed).sample(others, max(0, wanted - len(rare)))
