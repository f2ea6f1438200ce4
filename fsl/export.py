"""Write a benchmark's episodes to Parquet files that need no corpus to be read.

usage: python -m fsl.export data=NAME out=DIR [key=value ...]
       python -m fsl.export data=fewvex_s episode.ways=4 episode.shots=1 out=DIR

episode.train_file, episode.validation_file and episode.test_file read them back.
"""

import logging
import sys
from collections.abc import Iterable
from typing import Any

from fsl.cli.command import Command
from fsl.config.overrides import Values, resolve
from fsl.config.section import Entry, Stage
from fsl.errors import ConfigError

log = logging.getLogger("fsl.export")  # under -m, __name__ is __main__

_CHOOSE_EPISODES = ("data.", "episode.", "eval.", "seed")


def keys(values: Values) -> Iterable[Entry]:
    yield Entry("out", None, "The folder for train, validation and test.parquet.", Stage.RUN)
    entries = resolve(values).entries()
    yield from (e for e in entries if e.key.startswith((*_CHOOSE_EPISODES, "preset")))


def run(values: Values) -> dict[str, Any]:
    settings = resolve(values)
    if settings.out is None:
        raise ConfigError("Give out=DIR: the folder to write the episodes to.")

    # Imported late, so that --help and a mistyped key do not wait for Arrow.
    from fsl.episodes.benchmark import SPLITS, Benchmark
    from fsl.episodes.parquet import write_episodes

    benchmark = Benchmark.load(settings, None)
    chosen = {
        key: value
        for key, value in settings.flat(Stage.TRAIN, Stage.TEST).items()
        if key.startswith(_CHOOSE_EPISODES) and not key.endswith(("_file", ".path"))
    }
    result: dict[str, Any] = {}
    for split in SPLITS:
        path, count = settings.out / f"{split}.parquet", benchmark.count(settings, split)
        if split == "train":
            count = benchmark.episodes(settings, split).size or count
        if count:
            log.info(f"Writing {count:,} episodes to {path}.")
            episodes = benchmark.stream(settings, split, range(count))
            census = write_episodes(path, episodes, split=split, settings=chosen)
            result[split] = {"file": str(path)} | census
        elif path.exists():
            log.warning(f"There are no {split} episodes, so {path} is an earlier export's.")
    return result


main = Command(__doc__, keys, run)

if __name__ == "__main__":
    sys.exit(main())
