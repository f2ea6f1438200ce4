"""Between tags and entities."""

from collections.abc import Iterable, Sequence

from fsl.data.document import Entity

OUTSIDE = "O"


def has_prefix(tag: str) -> bool:
    return len(tag) > 2 and tag[0] in "BIESLU" and tag[1] == "-"


def from_tags(tags: Sequence[str], prefixed: bool = True) -> list[Entity]:
    """Entities from IOB1, IOB2, BIOES or BILOU tags, or from bare I/O labels if not `prefixed`."""
    entities: list[Entity] = []
    continuable = False
    for index, tag in enumerate(tags):
        if tag == OUTSIDE:
            continuable = False
            continue
        prefix, label = (tag[0], tag[2:]) if prefixed else ("I", tag)
        continues = continuable and prefix in "IEL" and entities[-1].label == label
        entities.append(Entity(entities.pop().start if continues else index, index + 1, label))
        continuable = prefix in "BI"
    return entities


def to_iob2(entities: Iterable[Entity], length: int) -> list[str]:
    tags = [OUTSIDE] * length
    for entity in entities:
        tags[entity.start : entity.end] = [f"I-{entity.label}"] * (entity.end - entity.start)
        tags[entity.start] = f"B-{entity.label}"
    return tags
