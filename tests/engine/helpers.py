"""Running the commands in this process, on runs of a few steps."""

import io
import json
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

import torch
from safetensors.torch import load_file

from fsl.engine.optimiser import OuterOptimiser

# Every size is given, so that no test depends on a tuned default.
SMALL = [
    "workers=0",
    "precision=fp32",
    "train.steps=4",
    "train.batch=2",
    "train.lr=1e-3",
    "train.validate_every=2",
    "train.warm_start_steps=0",
    "eval.episodes=4",
    "eval.validation_episodes=2",
]
SENTENCES = [
    "learner=maml_proto",
    "data=sample",
    "learner.inner_steps=1",
    "learner.detector_steps=1",
    "learner.typer_steps=1",
    "learner.threshold=-10",
]
# Even with a random encoder, this learner finds some entities.
PAGES = ["learner=protonet_eod", "data=sample_pages"]


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def result(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def refusal(self):
        """The one message of a command that refused its input."""
        assert (self.status, self.out) == (2, ""), self.err
        assert "Traceback" not in self.err
        (message,) = (line for line in self.err.splitlines() if line.startswith("error: "))
        return message


def run(command, *arguments):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = command.main(list(arguments))
    return Ran(status, out.getvalue(), err.getvalue())


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def rewrite(path, **changes):
    path.write_text(json.dumps(read(path) | changes), encoding="utf-8")


def weights(folder):
    model = folder / "model"
    found = {
        f"{file.relative_to(model)}:{name}": tensor
        for file in model.rglob("*.safetensors")
        for name, tensor in load_file(file).items()
    }
    assert found
    return found


def assert_same_weights(one, other, atol=0):
    # The true gradient of attention's key bias is zero, so Adam turns its rounding into steps.
    compared = (
        {name: w for name, w in weights(folder).items() if not (atol and name.endswith("key.bias"))}
        for folder in (one, other)
    )
    torch.testing.assert_close(*compared, rtol=0, atol=atol)


@contextmanager
def outer_steps(interrupt_after=None):
    """List the numbers, from 1, of the outer steps taken. After so many, press Ctrl-C."""
    taken, step = [], OuterOptimiser.step

    def counted(self, number, tasks):
        if len(taken) == interrupt_after:
            raise KeyboardInterrupt
        taken.append(number + 1)
        return step(self, number, tasks)

    with patch.object(OuterOptimiser, "step", counted):
        yield taken


def search_file(folder, space):
    (folder / "space.json").write_text(json.dumps(space))
    return f"search={folder / 'space.json'}"


def write_tiny_corpus(path):
    """Thirty sentences for each of eight types."""
    labels = ["ant", "bee", "cat", "dog", "elk", "fox", "gnu", "hen"]
    records = (
        {
            "id": f"{label}{number}",
            "words": ["the", label, "was", str(number)],
            "entities": [{"word_start": 1, "word_end": 2, "label": label}],
        }
        for label in labels
        for number in range(30)
    )
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
