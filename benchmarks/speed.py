"""Time `maml_proto`'s meta-training against the textbook's, on the same real episodes.

usage: python -m benchmarks.speed [--json] [--save] [--precision fp32] [KEY ...]

The data is Few-NERD INTER, from FSL_DATA or the hub. The sides take turns, so that a machine whose
speed drifts treats them alike.
"""

import argparse
import json
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch

from benchmarks.machine import machine, save
from benchmarks.textbook import TextbookMamlProto
from fsl.config.overrides import resolve
from fsl.engine.device import tune_process
from fsl.engine.model import Model
from fsl.engine.optimiser import OuterOptimiser
from fsl.episodes.benchmark import Benchmark
from fsl.episodes.episode import Episode
from fsl.group import Team

ENCODER_OF = {"train_bert": "bert", "train_minilm": "minilm"}
ROUNDS, EPISODES_PER_ROUND = 3, 2

Step = Callable[[Sequence[Episode]], object]


def time_training(encoder: str, precision: str) -> dict[str, Any]:
    values = {"data.name": "few_nerd_inter", "preset": "paper", "encoder.name": encoder}
    settings = resolve(values | {"train.batch": EPISODES_PER_ROUND, "precision": precision})
    model = Model.create(settings)
    tokenizer = model.collator.tokenizer
    optimiser = OuterOptimiser(model.learner, settings.train, Team())
    sides: dict[str, Step] = {
        "fsl": lambda episodes: optimiser.step(
            0, (model.collator.training_task(episode, episode.index) for episode in episodes)
        ),
        "textbook": TextbookMamlProto(settings, tokenizer, pad_to=128).step,
        "textbook_longest": TextbookMamlProto(settings, tokenizer, pad_to=None).step,
    }
    source = Benchmark.load(settings, tokenizer, ["train"]).episodes(settings, "train")
    timed = ROUNDS * EPISODES_PER_ROUND
    for step in sides.values():
        step([source[timed]])  # the first step allocates
    seconds = dict.fromkeys(sides, 0.0)
    for first in range(0, timed, EPISODES_PER_ROUND):
        episodes = [source[index] for index in range(first, first + EPISODES_PER_ROUND)]
        for name, step in sides.items():
            started = time.perf_counter()
            step(episodes)
            seconds[name] += (time.perf_counter() - started) / timed
    return {
        "ratio": seconds["textbook"] / seconds["fsl"],
        "ratio_to_longest": seconds["textbook_longest"] / seconds["fsl"],
        "seconds_per_episode": seconds,
        "episodes": timed,
        "dtype": str(model.device.dtype).removeprefix("torch."),
        "threads": torch.get_num_threads(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("keys", nargs="*", metavar="KEY", help=f"of {', '.join(ENCODER_OF)}")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--save", action="store_true", help="keep the figures for the docs")
    parser.add_argument("--precision", choices=["auto", "fp32"], default="auto")
    arguments = parser.parse_args()
    if unknown := set(arguments.keys) - set(ENCODER_OF):
        parser.error(f"there is no benchmark called {', '.join(sorted(unknown))}")
    tune_process(None)  # the allocator's settings serve both sides
    keys = arguments.keys or ENCODER_OF
    measured = {key: time_training(ENCODER_OF[key], arguments.precision) for key in keys}
    dtype = next(iter(measured.values()))["dtype"]
    for key, figures in measured.items():
        if arguments.save:
            save(f"speed/{key}.{dtype}", figures)
        if not arguments.json:
            print(f"{key}: {figures['ratio']:.1f}x the textbook, in {dtype} on {machine()}")
    if arguments.json:
        print(json.dumps(measured | {"dtype": dtype}, indent=2))


if __name__ == "__main__":
    main()
