"""Where a learner puts the words of one task."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class TaskEmbedding:
    episode: int
    """The index of the test episode."""
    vectors: np.ndarray
    """[words, width]: every query word, masked or not, with the documents end to end."""
    prototypes: np.ndarray | None
    """[ways, width], in the order of the episode's labels; None if the learner has none."""
