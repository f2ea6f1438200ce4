"""Counting correct, predicted and gold entities, as seqeval does."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from fsl.data.document import Entity
from fsl.data.tags import OUTSIDE, from_tags, to_iob2


@dataclass
class Counts:
    """Entities by label."""

    correct: Counter[str] = field(default_factory=Counter)
    predicted: Counter[str] = field(default_factory=Counter)
    gold: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Counts") -> None:
        self.correct += other.correct
        self.predicted += other.predicted
        self.gold += other.gold

    def totals(self, label: str | None = None) -> tuple[int, int, int]:
        """Correct, predicted and gold entities of one label, or of all."""
        correct, predicted, gold = (
            counter.total() if label is None else counter[label]
            for counter in (self.correct, self.predicted, self.gold)
        )
        return correct, predicted, gold

    def scores(self, label: str | None = None) -> dict[str, float]:
        correct, predicted, gold = self.totals(label)
        return {
            "precision": correct / max(predicted, 1),
            "recall": correct / max(gold, 1),
            "f1": 2 * correct / max(predicted + gold, 1),
        }


def as_scored(
    entities: Iterable[Entity], length: int, masked: Iterable[Entity], merge_adjacent: bool
) -> list[Entity]:
    """`entities` without their masked words, and if asked, merged as I/O tags would merge them."""
    tags = to_iob2(entities, length)
    for entity in masked:
        tags[entity.start : entity.end] = [OUTSIDE] * (entity.end - entity.start)
    if merge_adjacent:
        tags = [tag if tag == OUTSIDE else f"I{tag[1:]}" for tag in tags]
    return from_tags(tags)


def count(gold: Sequence[Entity], predicted: Sequence[Entity]) -> Counts:
    correct = set(gold) & set(predicted)
    return Counts(*(Counter(e.label for e in entities) for entities in (correct, predicted, gold)))


def seqeval_scores(pairs: Iterable[tuple[Sequence[Entity], Sequence[Entity]]]) -> dict[str, float]:
    """The pooled scores of (gold, predicted) pairs, from seqeval itself."""
    from seqeval.metrics.sequence_labeling import precision_recall_fscore_support

    gold_tags, predicted_tags = [], []
    for gold, predicted in pairs:
        length = max((entity.end for entity in (*gold, *predicted)), default=1)
        gold_tags.append(to_iob2(gold, length))
        predicted_tags.append(to_iob2(predicted, length))
    scores = precision_recall_fscore_support(
        gold_tags, predicted_tags, average="micro", zero_division=0
    )
    return dict(zip(("precision", "recall", "f1"), map(float, scores[:3]), strict=True))
