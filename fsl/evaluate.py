"""Score a saved model on test episodes.

usage: python -m fsl.evaluate model=RUN [key=value ...]
       python -m fsl.evaluate model=RUN eval.episodes=1000 episode.shots=5 out=DIR

Settings default to the model's own. Those that only training reads cannot be changed. Another
data= brings its own episodes; the learner keeps its test-time steps. Without out=, the result is
only printed.
"""

import sys
from collections.abc import Iterable
from typing import Any

from fsl.cli.command import Command
from fsl.config.overrides import Values, override, resolve
from fsl.config.section import Entry, Stage, absolute
from fsl.config.settings import Settings
from fsl.errors import ConfigError

_TEST_DATA = (
    "data.",
    "episode.",
    "eval.episodes",
    "eval.merge_adjacent",
    "encoder.window",
    "shards",
)
_NOT_READ = (
    "episode.train_",
    "episode.validation_",
    "eval.validation_",
    "train.",
    "tune.",
    "preset",
)


def keys(values: Values) -> Iterable[Entry]:
    values.pop("model", None)
    yield Entry("model", None, "A run folder, or its model folder.", Stage.RUN)
    yield from filter(_can_change, resolve({"workers": 0} | values).entries())


def run(values: Values) -> dict[str, Any]:
    if values.get("model") is None:
        raise ConfigError("Give model=RUN: the folder of a finished fsl.train or fsl.tune.")
    path = absolute(str(values.pop("model")))

    # Imported late, so that --help does not wait for torch.
    from fsl.cli import runs
    from fsl.cli.progress import Display
    from fsl.data.tokenizer import Tokenizer
    from fsl.distributed.executor import start_executor
    from fsl.engine.jobs import Test
    from fsl.engine.model import fingerprint, model_folder, saved_settings
    from fsl.engine.results import outcomes_of, result_of
    from fsl.engine.run_folder import RunFolder
    from fsl.episodes.benchmark import Benchmark

    model = model_folder(path)
    settings = for_evaluation(saved_settings(model), values)
    runs.announce(settings)
    benchmark = Benchmark.load(settings, Tokenizer(str(model / "tokenizer")), ["test"])
    job = Test(settings, model)
    with start_executor(settings) as executor, Display() as display:
        if settings.out is None:
            tested = executor.run(job, benchmark, display.on_progress)
            return result_of(outcomes_of(tested, benchmark, settings), tested.dtype, settings)
        inputs = {"model": fingerprint(model), "data": benchmark.fingerprint()}
        with RunFolder.open(settings, "evaluate", **inputs) as folder:
            return folder.result() or runs.conclude(
                folder, executor.run(job, benchmark, display.on_progress), benchmark, settings
            )


def for_evaluation(saved: Settings, values: Values) -> Settings:
    """The model's settings, run as a new command would be, with the user's changes."""
    data = values.get("data.name", saved.data.name)
    fresh = resolve({"learner.name": saved.learner.name, "data.name": data}).flat()
    reset = {*saved.flat(Stage.RUN), "shards"} - {"preset"}
    if fresh["data.root"] is None:
        reset.remove("data.root")
    if data != saved.data.name:
        reset |= {key for key in fresh if key.startswith(_TEST_DATA)}
    settings = override(saved, {key: fresh[key] for key in reset} | {"workers": 0} | values)
    for entry in saved.entries():
        if not _can_change(entry) and values.get(entry.key, entry.value) != entry.value:
            raise ConfigError(f"{entry.key} was fixed by training, as {entry.value}. Leave it out.")
    return settings


def _can_change(entry: Entry) -> bool:
    is_later = entry.stage not in (Stage.TRAIN, Stage.SEARCH)
    return (is_later or entry.key.startswith(_TEST_DATA)) and not entry.key.startswith(_NOT_READ)


main = Command(__doc__, keys, run)

if __name__ == "__main__":
    sys.exit(main())
