"""Pre-training an encoder, with layout, on documents without labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fsl.config.settings import Settings
from fsl.data.tokenizer import Tokenizer
from fsl.engine.checkpoints import Checkpoints, Milestone
from fsl.engine.device import Device
from fsl.engine.loop import fit
from fsl.engine.model import new_weights
from fsl.engine.optimiser import OuterOptimiser
from fsl.engine.pretrained import load_encoder, save_encoder
from fsl.engine.worker import Worker
from fsl.episodes.episode import Example
from fsl.nn.collate import Collator
from fsl.nn.masked_tokens import Cloze, MaskedTokens, cloze
from fsl.seeds import derive_seed

DOCUMENTS_PER_TASK = 8


@dataclass(frozen=True)
class Pretrain:
    """Trains on the documents of the training corpus, and leaves `folder/encoder`."""

    settings: Settings
    folder: Path

    def __call__(self, worker: Worker) -> list[Milestone]:
        settings, corpus = self.settings, worker.benchmark.corpora.train
        device, tokenizer = Device.of(settings), Tokenizer(settings.encoder.source)
        encoder = load_encoder(settings.encoder.source, settings.encoder, device)
        with new_weights(settings.seed):
            objective = MaskedTokens(encoder).to(device.where)
        collator = Collator(tokenizer, encoder.window, encoder.packed)

        def tasks_at(indices: Iterator[int]) -> Iterator[Cloze]:
            for seed in (derive_seed(settings.seed, "cloze", index) for index in indices):
                count = min(DOCUMENTS_PER_TASK, len(corpus))
                rows = np.random.default_rng(seed).choice(len(corpus), count, replace=False)
                batch = collator.batch([Example(*corpus[row]) for row in rows])
                yield cloze(batch, tokenizer, seed, device.where)

        optimiser = OuterOptimiser(objective, settings.train, worker.team)
        checkpoints = Checkpoints(self.folder / "checkpoints")
        history = fit(worker, optimiser, tasks_at, lambda: None, checkpoints)
        if worker.team.leads and not (self.folder / "encoder").exists():
            save_encoder(encoder, tokenizer, self.folder / "encoder")
        return history
