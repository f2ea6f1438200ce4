"""What the learners that classify each word have in common."""

from itertools import groupby

from torch import Tensor

from fsl.learners.base import Decoded, Encoders, Learner, S, Scores, by_document
from fsl.nn.batch import BACKGROUND, Batch


def background_odds(logits: Tensor) -> Tensor:
    """Log-odds, since log P(background) rounds to 0 for many words and would tie them."""
    return logits[:, BACKGROUND] - logits[:, 1:].logsumexp(-1)


class WordLearner(Learner[S]):
    """One encoder, and logits over the background and the types. Tags are I/O."""

    def __init__(self, settings: S, encoders: Encoders) -> None:
        super().__init__(settings, encoders)
        self.encoder = encoders("encoder")

    def classify(self, scores: Scores) -> Tensor:
        """Each word's class."""
        return scores.logits.argmax(-1)

    def decode(self, scores: Scores, query: Batch) -> list[Decoded]:
        """Each run of words of one type is an entity."""
        decoded = []
        chances = by_document(scores.logits.softmax(-1), query)
        for classes, chance in zip(by_document(self.classify(scores), query), chances, strict=True):
            entities, end = [], 0
            for kind, run in groupby(classes.tolist()):
                start, end = end, end + len(list(run))
                if kind != BACKGROUND:
                    entities.append((start, end, kind - 1, float(chance[start:end, kind].mean())))
            decoded.append(Decoded(entities))
        return decoded
