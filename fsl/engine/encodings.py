"""Encoding each distinct document once, for learners that leave the encoder alone."""

from collections import ChainMap
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.nn import functional as F

from fsl.engine.model import Model
from fsl.episodes.episode import Example
from fsl.nn.batch import Batch
from fsl.nn.collate import Collator
from fsl.nn.encoder import Encoder

MOST_BYTES = 2 << 30  # past this, further documents are encoded each time


class EncodingCache:
    def __init__(self, encoder: Encoder, collator: Collator) -> None:
        self.encoder, self.collator = encoder, collator
        self.vectors: MutableMapping[Example, Tensor] = {}
        self.bytes = 0

    def __call__(self, batch: Batch) -> Tensor:
        known = self.vectors
        if missing := [d for d in dict.fromkeys(batch.documents) if d not in known]:
            fresh = self.collator.batch(missing).to(batch.tokens.device)
            words = self.encoder.encode(fresh)[: sum(fresh.word_counts)]
            if self.bytes >= MOST_BYTES:
                known = ChainMap({}, known)
            known.update(zip(missing, words.split(list(fresh.word_counts)), strict=True))
            self.bytes += words.nbytes
        none = torch.zeros(0, self.encoder.width, device=batch.tokens.device)
        words = torch.cat([none, *(known[document] for document in batch.documents)])
        return F.pad(words, (0, 0, 0, len(batch.first_tokens) - len(words)))


@contextmanager
def cached_encodings(model: Model) -> Iterator[None]:
    """The model's weights must stay as they are inside the block."""
    encoders = [] if model.learner.adapts_encoder else list(model.encoders.values())
    for encoder in encoders:
        encoder.stand_in = EncodingCache(encoder, model.collator)
    try:
        yield
    finally:
        for encoder in encoders:
            encoder.stand_in = None
