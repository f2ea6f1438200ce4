"""Write the tables of docs/results.md from benchmarks/results.

usage: python -m benchmarks.docs
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.machine import RESULTS, load
from fsl.tables.markdown import grid, markdown
from fsl.tables.table import Table

PAGE = Path(__file__).parents[1] / "docs" / "results.md"


def sweep() -> str:
    run = load("few_nerd_sweep")
    result, best = run["result"], run["result"]["best"]
    states = [trial["state"] for trial in result["trials"]]
    rows = [
        ("Test F1, and 95% interval", f"{_f1(result)}, on {result['episodes']} episodes"),
        ("Precision, recall", f"{result['precision']:.3f}, {result['recall']:.3f}"),
        ("Detector F1", f"{result['detector']['f1']:.3f}"),
        ("Trials", ", ".join(f"{states.count(state)} {state}" for state in sorted(set(states)))),
        ("Best settings", " ".join(f"`{key}={value}`" for key, value in best["params"].items())),
        ("Their validation F1", f"{best['value']:.3f}"),
        ("Time", f"{run['seconds'] / 60:.0f} minutes on {run['machine']}, in {result['dtype']}"),
        ("Peak memory", _memory(run)),
    ]
    return f"```\n{run['command']}\n```\n\n{grid(('', ''), rows)}"


def default_sweep() -> str:
    run = load("default_sweep")
    return (
        f"`{run['command']}` takes {run['seconds']} seconds on {run['machine']}, "
        f"in {run['result']['dtype']}. Peak memory is {_memory(run)}."
    )


def speed() -> str:
    rows = [
        [
            f"`{name.partition('.')[0]}`",
            f"{run['dtype']}, {run['machine']}",
            *(f"{seconds:.2f}" for seconds in run["seconds_per_episode"].values()),
            f"**{run['ratio']:.1f}x**",
            f"{run['ratio_to_longest']:.1f}x",
        ]
        for name, run in _all("speed").items()
    ]
    seconds = ("fsl, s", "textbook, s", "padded to the longest, s")
    return grid(("key", "on", *seconds, "against the textbook", "against the longest"), rows)


def memory() -> str:
    rows = [
        [encoder, batch, f"{megabytes:,}"]
        for encoder, run in _all("memory").items()
        for batch, megabytes in run["peak_megabytes"].items()
    ]
    return grid(("encoder", "meta-batch", "peak MB"), rows)


TABLES: dict[str, Callable[[], str]] = {
    "sweep": sweep,
    "default sweep": default_sweep,
    "speed": speed,
    "memory": memory,
    "fewvex": lambda: markdown(Table.load("fewvex", {}, RESULTS / "fewvex")).strip(),
}


def rebuilt(text: str) -> str:
    """`text`, with each table written anew between `<!-- NAME -->` and `<!-- end -->`."""
    return re.sub(
        r"<!-- ([a-z ]+) -->\n.*?<!-- end -->",
        lambda match: f"<!-- {match[1]} -->\n{TABLES[match[1]]()}\n<!-- end -->",
        text,
        flags=re.DOTALL,
    )


def _all(folder: str) -> dict[str, dict[str, Any]]:
    names = sorted(path.stem for path in (RESULTS / folder).glob("*.json"))
    return {name: load(f"{folder}/{name}") for name in names}


def _f1(result: dict[str, Any]) -> str:
    return "{:.3f} ({:.3f}–{:.3f})".format(result["f1"], *result["f1_interval"])


def _memory(run: dict[str, Any]) -> str:
    total, largest = run["peak_megabytes"] / 1000, run["largest_process_megabytes"] / 1000
    return f"{total:.1f} GB over all processes, and {largest:.1f} GB in the largest"


if __name__ == "__main__":
    PAGE.write_text(rebuilt(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
