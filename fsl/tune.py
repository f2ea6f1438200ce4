"""Sweep a learner's settings, rank the trials on validation episodes, and test the best once.

usage: python -m fsl.tune [key=value ...]
       python -m fsl.tune learner=maml_proto data=few_nerd_inter tune.trials=8 out=RUN

config=FILE loads a saved run's settings. The same out= with the same settings resumes.
A searched key that you set yourself is left out of the search.
"""

import shlex
import sys
from typing import Any

from fsl.cli.command import Command
from fsl.config.overrides import Values, as_arguments, override, resolve
from fsl.config.search import load_search
from fsl.errors import ConfigError


def run(values: Values) -> dict[str, Any]:
    settings, space = load_search(resolve(values), given=values)

    # Imported late, so that --help and a mistyped key do not wait for torch.
    from fsl.cli import runs
    from fsl.cli.progress import Display
    from fsl.distributed.executor import start_executor
    from fsl.distributed.sweep import Sweep
    from fsl.engine.run_folder import RunFolder
    from fsl.episodes.benchmark import Benchmark

    if not settings.eval.validation_episodes:
        raise ConfigError("A sweep ranks trials by validation F1. Raise eval.validation_episodes.")
    runs.announce(settings)
    runs.warn_of_idle_workers(settings)
    tokenizer = runs.fetch_encoder(settings)
    benchmark = Benchmark.load(override(settings, {"data.hold_out": True}), tokenizer)
    whole = benchmark if settings.data.hold_out else Benchmark.load(settings, tokenizer)
    inputs = {"data": whole.fingerprint(), "search space": space.as_json()}
    with (
        start_executor(settings, space.trials(settings)) as executor,
        RunFolder.open(settings, "tune", **inputs) as folder,
    ):
        if (result := folder.result()) is None:
            sweep = Sweep(settings, space, folder, executor)
            with Display() as display:
                record = sweep.search(benchmark, display.on_progress, display.on_trials)
                tested = sweep.test(record["best"], benchmark, whole, display.on_progress)
            result = runs.conclude(folder, tested, whole, settings, **record)
            folder.tidy()

    best = result["best"]
    rerun = as_arguments({"config": str(folder.settings_file)} | best["params"])
    return runs.headline(result) | {
        "best": {"trial": best["number"], "validation_f1": best["value"], "params": best["params"]},
        "rerun": shlex.join(["python", "-m", "fsl.train", *rerun]),
        "out": str(folder.path),
    }


main = Command(__doc__, lambda values: resolve(values).entries(), run)

if __name__ == "__main__":
    sys.exit(main())
