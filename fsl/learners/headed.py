"""What ANIL and Reptile have in common: an encoder under a linear head."""

from typing import ClassVar

import torch
from torch import Tensor

from fsl.config.learners import GradientSettings
from fsl.learners.base import Encoders, Scores
from fsl.learners.words import WordLearner, background_odds
from fsl.nn.batch import BACKGROUND
from fsl.nn.heads import Head


class HeadedLearner(WordLearner[GradientSettings]):
    head_kind: ClassVar[type[Head]] = Head

    def __init__(self, settings: GradientSettings, encoders: Encoders) -> None:
        super().__init__(settings, encoders)
        self.head = self.head_kind(self.encoder.width)

    def scores_under(self, rows: Tensor, words: Tensor) -> Scores:
        logits = self.head(rows, words)
        return Scores(logits, words, background_odds(logits))

    def classify(self, scores: Scores) -> Tensor:
        if (threshold := self.settings.background_threshold) is None:
            return super().classify(scores)
        is_background = scores.logits[:, BACKGROUND].exp() >= threshold
        return torch.where(is_background, BACKGROUND, 1 + scores.logits[:, 1:].argmax(-1))
