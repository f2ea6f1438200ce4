"""Score any system's predictions on a file of episodes.

usage: python -m fsl.score episodes=FILE predictions=FILE [key=value ...]

Predictions are JSONL, with a line for each episode and query document:
{"episode": 0, "document": "a", "entities": [{"word_start": 3, "word_end": 4, "label": "city"}]}
"""

import sys
from pathlib import Path
from typing import Any, Literal

from fsl.cli.command import Command
from fsl.config.overrides import Values, validate
from fsl.config.section import AbsolutePath, Section, Stage, setting
from fsl.config.settings import EvalSettings
from fsl.errors import ConfigError


class _Eval(Section, frozen=True):
    episodes: int | None = setting(None, "Score the first so many; null is all.", Stage.TEST, ge=1)
    scorer: Literal["fast", "seqeval"] = setting("fast", "fast or seqeval; they agree.", Stage.TEST)
    merge_adjacent: bool | None = setting(
        None, "Adjacent entities of one type are one; null is as the file says.", Stage.TEST
    )


class _Options(Section, frozen=True):
    episodes: AbsolutePath | None = setting(None, "A file or folder from fsl.export.", Stage.TEST)
    predictions: AbsolutePath | None = setting(None, "A JSONL file, or a run folder.", Stage.TEST)
    eval: _Eval = _Eval()


def run(values: Values) -> dict[str, Any]:
    options = validate(_Options, values, _Options().flat())
    if options.episodes is None or options.predictions is None:
        raise ConfigError("Give episodes=FILE and predictions=FILE. See --help.")

    # Imported late, so that --help and a mistyped key do not wait for Arrow.
    from fsl.episodes.benchmark import read_episodes
    from fsl.metrics.prediction import read_predictions
    from fsl.metrics.summary import summarise

    episodes = read_episodes(_file(options.episodes, "test.parquet"), None)
    count = min(options.eval.episodes or episodes.size, episodes.size)
    merge = options.eval.merge_adjacent
    merge = bool(episodes.merge_adjacent) if merge is None else merge
    scored = (episodes[index] for index in range(count))
    path = _file(options.predictions, "predictions.jsonl")
    outcomes = read_predictions(path, scored, range(count, episodes.size))
    settings = EvalSettings(scorer=options.eval.scorer, merge_adjacent=merge)
    return summarise(outcomes, settings) | {"merge_adjacent": merge}


def _file(path: Path, name: str) -> Path:
    return path / name if path.is_dir() else path


main = Command(__doc__, lambda values: _Options().entries(), run)

if __name__ == "__main__":
    sys.exit(main())
