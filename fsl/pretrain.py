"""Pre-train an encoder and its layout embedding on pages, by masking tokens. Labels are not read.

usage: python -m fsl.pretrain [key=value ...]
       python -m fsl.pretrain data=files data.path=pages.jsonl out=RUN

Then give other commands encoder=RUN/encoder. A step takes train.batch × 8 documents.
"""

import sys
from collections.abc import Iterable
from typing import Any

from fsl.cli.command import Command
from fsl.config.overrides import Values, resolve
from fsl.config.section import Entry
from fsl.errors import ConfigError, suggest

_DEFAULTS = {
    "data.name": "sample_pages",
    "encoder.window": 512,
    "train.steps": 500,
    "train.batch": 1,
    "train.lr": 2e-4,
    "train.warmup": 0.1,
    "train.validate_every": 100,
}
_KEYS = (
    *_DEFAULTS,
    *("data.root", "data.path", "encoder.", "train.weight_decay", "train.max_gradient_norm"),
    *("seed", "workers", "cpus", "device", "precision", "out"),
)


def keys(values: Values) -> Iterable[Entry]:
    return (e for e in resolve(_DEFAULTS | values).entries() if e.key.startswith(_KEYS))


def run(values: Values) -> dict[str, Any]:
    known = [entry.key for entry in keys(values)]
    for key in values.keys() - set(known):
        raise ConfigError(f"Pre-training does not use {key}. {suggest(key, known)}")
    settings = resolve(_DEFAULTS | values | {"samplers": 0})
    if not settings.train.steps:
        raise ConfigError("There is nothing to do with train.steps=0. Raise it.")

    # Imported late, so that --help and a mistyped key do not wait for torch.
    from fsl.cli import runs
    from fsl.cli.progress import Display
    from fsl.data.catalog import load_unlabelled
    from fsl.data.splits import Splits
    from fsl.distributed.executor import start_executor
    from fsl.engine.checkpoints import Checkpoints
    from fsl.engine.pretraining import Pretrain
    from fsl.engine.results import versions
    from fsl.engine.run_folder import RunFolder
    from fsl.episodes.benchmark import Benchmark

    runs.warn_of_idle_workers(settings)
    corpus = load_unlabelled(settings.data, runs.fetch_encoder(settings))
    benchmark = Benchmark(Splits(corpus, None, corpus), {})
    with (
        start_executor(settings) as executor,
        RunFolder.open(settings, "pretrain", data=corpus.fingerprint()) as folder,
    ):
        if (result := folder.result()) is None:
            with Display() as display:
                job = Pretrain(settings, folder.path)
                history = executor.run(job, benchmark, display.on_progress)
            result = {
                "documents": len(corpus),
                "losses": [{"step": m.step, "loss": m.loss} for m in history],
                "versions": versions(),
            }
            folder.finish(result)
            Checkpoints(folder.path / "checkpoints").remove()
    return {
        "documents": result["documents"],
        "loss": result["losses"][-1]["loss"],
        "encoder": str(folder.path / "encoder"),
    }


main = Command(__doc__, keys, run)

if __name__ == "__main__":
    sys.exit(main())
