"""Run an fsl command, and keep its result, time and peak memory for the docs.

usage: python -m benchmarks.record NAME VERB [key=value ...]

The run goes to runs/NAME, and the figures to benchmarks/results/NAME.json. Corpora come from
FSL_DATA.
"""

import json
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.machine import save

SECONDS_BETWEEN_SAMPLES = 5


def megabytes(root: psutil.Process) -> tuple[float, float]:
    """The whole tree's memory, with shared pages counted once, and its largest process's."""
    sizes = [0]
    with suppress(psutil.NoSuchProcess):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                memory = process.memory_full_info()
                sizes.append(getattr(memory, "pss", memory.uss))
    return sum(sizes) / 1e6, max(sizes) / 1e6


def main(name: str, verb: str, *arguments: str) -> None:
    out = Path("runs", name)
    if out.exists():
        sys.exit(f"{out} exists, and a resumed run's time would be wrong. Remove it.")
    command = ["-m", f"fsl.{verb}", *arguments]
    started, peaks = time.monotonic(), [(0.0, 0.0)]
    with subprocess.Popen([sys.executable, *command, f"out={out}"]) as process:
        tree = psutil.Process(process.pid)
        while process.returncode is None:
            peaks.append(megabytes(tree))
            with suppress(subprocess.TimeoutExpired):
                process.wait(SECONDS_BETWEEN_SAMPLES)
    if process.returncode:
        sys.exit(process.returncode)
    total, largest = map(max, zip(*peaks, strict=True))
    measured = {
        "command": shlex.join(["python", *command]),
        "seconds": round(time.monotonic() - started),
        "peak_megabytes": round(total),
        "largest_process_megabytes": round(largest),
        "result": json.loads((out / "result.json").read_text(encoding="utf-8")),
    }
    save(name, measured)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
