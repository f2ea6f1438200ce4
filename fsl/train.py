"""Meta-train one learner, keep its best checkpoint, and score it on the test episodes.

usage: python -m fsl.train [key=value ...]
       python -m fsl.train learner=maml_proto data=files data.path=my.jsonl out=RUN

config=FILE loads a saved run's settings. The same out= with the same settings resumes.
"""

import sys
from collections.abc import Iterable
from typing import Any

from fsl.cli.command import Command
from fsl.config.overrides import Values, resolve
from fsl.config.section import Entry, Stage
from fsl.errors import ConfigError


def keys(values: Values) -> Iterable[Entry]:
    entries = resolve(values).entries()
    return (e for e in entries if e.stage != Stage.SEARCH and not e.key.startswith("tune."))


def run(values: Values) -> dict[str, Any]:
    settings = resolve(values)
    for key in sorted(values.keys() - {entry.key for entry in keys(values)} - {"config"}):
        raise ConfigError(f"{key} is a setting of sweeps. Leave it out, or run fsl.tune.")

    # Imported late, so that --help and a mistyped key do not wait for torch.
    from fsl.cli import runs
    from fsl.cli.progress import Display
    from fsl.distributed.executor import start_executor
    from fsl.engine.jobs import Test, Train
    from fsl.engine.run_folder import RunFolder
    from fsl.episodes.benchmark import Benchmark

    runs.announce(settings)
    runs.warn_of_idle_workers(settings)
    benchmark = Benchmark.load(settings, runs.fetch_encoder(settings))
    with (
        start_executor(settings) as executor,
        RunFolder.open(settings, "train", data=benchmark.fingerprint()) as folder,
    ):
        if (result := folder.result()) is None:
            job = Test(settings, folder.model, Train(settings, folder.path, folder.warm_starts))
            with Display() as display:
                tested = executor.run(job, benchmark, display.on_progress)
            result = runs.conclude(folder, tested, benchmark, settings)
            folder.tidy()
    return runs.headline(result) | {"out": str(folder.path)}


main = Command(__doc__, keys, run)

if __name__ == "__main__":
    sys.exit(main())
