"""What a learner says of a query document."""

from dataclasses import dataclass

from fsl.data.document import Entity


@dataclass(frozen=True)
class Prediction:
    entities: tuple[Entity, ...]
    background: tuple[float, ...] | None = None
    """For each word, a score that is higher the likelier the word is background."""
    detected: tuple[tuple[int, int], ...] | None = None
    """The spans that a detector proposed, before they were typed or rejected."""
