"""What ANIL and Reptile have in common: an encoder under a linear head."""

from typing import ClassVar

import torch
from torch import Tensor

from fsl.config.learners import GradientSettings
from fsl.learners.base import Encoders, Scores
from fsl.learners.words import WordLearner
from fsl.nn.batch import BACKGROUND
from fsl.nn.heads import Head


class HeadedLearner(WordLearner[GradientSettings]):
    head_kind: ClassVar[type[Head]] = Head

    def __init__(self, settings: GradientSettings, encoders: Encoders) -> None:
        super().__init__(settings, encoders)
        self.head = self.head_kind(self.encoder.width)

    def scores_under(self, rows: Tensor, words: Tensor) -> Scores:
        logits = self.head(rows, words)
        # As log-odds, since log P(background) rounds to 0 for many words and would tie them.
        return Scores(logits, words, logits[:, BACKGROUND] - logits[:, 1:].logsumexp(-1))

    def classify(self, scores: Scores) -> Tensor:
        if (threshold := self.settings.background_threshold) is None:
            return super().classify(scores)
        is_background = scores.logits[:, BACKGROUND].exp() >= threshold
        return torch.where(is_background, BACKGROUND, 1 + scores.logits[:, 1:].argmax(-1))
