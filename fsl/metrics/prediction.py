"""What a learner says of a query document, and the JSONL file that keeps it."""

import json
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import StrictInt

from fsl.data.document import Document, Entity
from fsl.data.record import EntityRecord, Shape, checked, entity_record, read_entities
from fsl.data.repairs import Repairs
from fsl.data.sources import Source
from fsl.episodes.episode import Episode
from fsl.errors import DataError, suggest
from fsl.files import atomic, check_format

PREDICTIONS_FORMAT = 1


@dataclass(frozen=True)
class Prediction:
    entities: tuple[Entity, ...]
    background: tuple[float, ...] | None = None
    """For each word, a score that is higher the likelier the word is background."""
    detected: tuple[tuple[int, int], ...] | None = None
    """The spans that a detector proposed, before they were typed or rejected."""


Outcome = tuple[Episode, Sequence[Prediction]]
"""An episode, and a prediction for each of its query documents."""


class _Line(Shape):
    episode: StrictInt
    document: str
    entities: list[EntityRecord]
    background: list[float] | None = None
    detected: list[tuple[StrictInt, StrictInt]] | None = None


_Lines = dict[tuple[int, str], list[tuple[str, _Line]]]
"""Lines with their places, by episode and id. Documents that share an id take them in order."""


def write_predictions(path: Path, outcomes: Iterable[Outcome]) -> None:
    """Write a line for each episode and query document."""
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        for episode, predictions in outcomes:
            for example, prediction in zip(episode.query, predictions, strict=True):
                line = _to_line(episode.index, example.document, prediction)
                print(json.dumps(line, ensure_ascii=False), file=file)


def read_predictions(
    path: Path, episodes: Iterable[Episode], unscored: Container[int] = ()
) -> list[Outcome]:
    """Each episode with its predictions.

    The file must answer every query once, and no other but those of the `unscored` episodes.
    """
    lines = _read_lines(path)
    outcomes: list[Outcome] = []
    asked, missing = set(), []
    with Repairs() as repairs:
        for episode in episodes:
            predictions = []
            for document in (example.document for example in episode.query):
                asked.add(key := (episode.index, document.id))
                if lines[key]:
                    place, line = lines[key].pop(0)
                    predictions.append(_from_line(line, document, episode.labels, place, repairs))
                else:
                    missing.append(key)
            outcomes.append((episode, predictions))
        for key, left in lines.items():
            if left and key[0] not in unscored:
                raise _surplus(*left[0], key in asked, outcomes)
        if missing:
            raise DataError(
                f"{path} has no line for episode {missing[0][0]}, document {missing[0][1]!r} "
                f'({len(missing)} missing in all). Where nothing was found, write "entities": []. '
                "To score only the first episodes, set eval.episodes."
            )
    return outcomes


def _to_line(episode: int, document: Document, prediction: Prediction) -> dict[str, Any]:
    line = {
        "format": PREDICTIONS_FORMAT,
        "episode": episode,
        "document": document.id,
        "entities": [entity_record(document, entity) for entity in prediction.entities],
        "background": prediction.background,
        "detected": prediction.detected,
    }
    return {key: value for key, value in line.items() if value is not None}


def _read_lines(path: Path) -> _Lines:
    lines: _Lines = defaultdict(list)
    places = {}
    for number, value in Source.open(path).json_lines():
        place = f"{path}, line {number}"
        if isinstance(value, dict) and "format" in value:
            check_format(path, value["format"], PREDICTIONS_FORMAT, DataError)
        line = checked(_Line, value, place, "a prediction")
        lines[line.episode, line.document].append((place, line))
        places[line.background is not None] = place
    if len(places) == 2:  # AUROC over some of the documents would pass for that of all
        raise DataError(
            f'{places[False]}: "background" is missing, but other lines have it. '
            "Give it on every line or on none."
        )
    return lines


def _from_line(
    line: _Line, document: Document, labels: Sequence[str], place: str, repairs: Repairs
) -> Prediction:
    length = len(document.offsets)
    for entity in line.entities:
        if entity.label not in labels:
            raise DataError(
                f"{place}: {entity.label!r} is not a type of episode {line.episode}. "
                f"{suggest(entity.label, labels)}"
            )
    if line.background is not None and len(line.background) != length:
        raise DataError(
            f"{place}: document {document.id!r} has {length} words but {len(line.background)} "
            "background scores. Give one a word."
        )
    if not all(0 <= start < end <= length for start, end in line.detected or ()):
        raise DataError(f'{place}: "detected" must hold spans of the document\'s {length} words.')
    return Prediction(
        read_entities(line.entities, document, place, repairs),
        None if line.background is None else tuple(line.background),
        None if line.detected is None else tuple(line.detected),
    )


def _surplus(place: str, line: _Line, repeated: bool, outcomes: Sequence[Outcome]) -> DataError:
    queries = {e.index: [example.document.id for example in e.query] for e, _ in outcomes}
    if repeated:
        problem = (
            f"episode {line.episode}, document {line.document!r} has a line already. Keep one."
        )
    elif line.episode in queries:
        advice = suggest(line.document, queries[line.episode])
        problem = f"episode {line.episode} has no query document {line.document!r}. {advice}"
    else:
        problem = f"there is no episode {line.episode}. The {len(queries)} scored count from 0."
    return DataError(f"{place}: {problem}")
