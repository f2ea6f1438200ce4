"""A learner with all that it needs to read episodes, and its folder on disk.

The folder holds `fsl.json`, a card, the tokenizer, each encoder as a Hugging Face model under
`encoders/ROLE`, and every other weight in `weights.safetensors`. Loading it runs no code from it.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from fsl import __version__
from fsl.config.overrides import as_saved, from_saved
from fsl.config.settings import Settings
from fsl.data.tokenizer import Tokenizer
from fsl.engine.device import Device
from fsl.engine.pretrained import load_encoder
from fsl.errors import ModelError
from fsl.files import atomic, read_json, write_json
from fsl.learners import build_learner
from fsl.learners.base import Learner
from fsl.nn.collate import Collator
from fsl.nn.encoder import Encoder
from fsl.seeds import derive_seed, digest

MODEL_FORMAT = 1
MANIFEST = "fsl.json"
WEIGHTS = "weights.safetensors"


@dataclass(frozen=True)
class Model:
    settings: Settings
    learner: Learner
    encoders: dict[str, Encoder]
    collator: Collator
    device: Device

    @classmethod
    def create(cls, settings: Settings) -> "Model":
        """The pre-trained encoder, with new heads."""
        source = settings.encoder.source
        return cls._assemble(settings, source, lambda role: source)

    @classmethod
    def load(cls, path: Path, settings: Settings | None = None) -> "Model":
        """A saved model, or that of a run, under its own settings unless others are given."""
        folder = model_folder(path)
        own = saved_settings(folder)
        if settings is not None and settings.learner.name != own.learner.name:
            raise ModelError(f"{path} holds a {own.learner.name}, not a {settings.learner.name}.")
        model = cls._assemble(
            settings or own, str(folder / "tokenizer"), lambda r: str(folder / "encoders" / r)
        )
        try:
            weights = load_file(folder / WEIGHTS)
        except (OSError, SafetensorError) as error:
            raise ModelError(f"Cannot read {folder / WEIGHTS}: {error}.") from error
        if odd := sorted(weights.keys() ^ model._own_weights().keys()):
            raise ModelError(f"{folder / WEIGHTS} does not fit these settings: {', '.join(odd)}.")
        model.learner.load_state_dict(weights, strict=False)
        return model

    def save(self, folder: Path, card: str) -> None:
        with atomic(folder) as scratch:
            scratch.mkdir()
            self.collator.tokenizer.save(scratch / "tokenizer")
            for role, encoder in self.encoders.items():
                encoder.model.save_pretrained(scratch / "encoders" / role)
            save_file(self._own_weights(), scratch / WEIGHTS)
            (scratch / "README.md").write_text(card, encoding="utf-8")
            manifest = {"format": MODEL_FORMAT, "fsl": __version__}
            write_json(scratch / MANIFEST, manifest | {"settings": as_saved(self.settings)})

    @classmethod
    def _assemble(
        cls, settings: Settings, tokenizer_source: str, source_of: Callable[[str], str]
    ) -> "Model":
        device, encoders = Device.of(settings), {}

        def make_encoder(role: str) -> Encoder:
            encoders[role] = load_encoder(source_of(role), settings.encoder, device)
            return encoders[role]

        tokenizer = Tokenizer(tokenizer_source)
        with new_weights(settings.seed):
            learner = build_learner(
                settings.learner.with_outer_rate(settings.train.lr), make_encoder
            )
        first = next(iter(encoders.values()))
        collator = Collator(tokenizer, first.window, first.packed)
        return cls(settings, learner.to(device.where), encoders, collator, device)

    def _own_weights(self) -> dict[str, Tensor]:
        """The weights that are in no Hugging Face model."""
        modules = self.learner.named_modules()
        theirs = tuple(f"{name}.model." for name, m in modules if isinstance(m, Encoder))
        return {k: w for k, w in self.learner.state_dict().items() if not k.startswith(theirs)}


@contextmanager
def new_weights(seed: int) -> Iterator[None]:
    """Modules made in the block depend on `seed` alone, and torch's generator stays as it was."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(derive_seed(seed, "weights"))
        yield


def model_folder(path: Path) -> Path:
    for folder in (path, path / "model"):
        if (folder / MANIFEST).is_file():
            return folder
    raise ModelError(f"There is no model in {path}. Give a finished run, or its model folder.")


def fingerprint(folder: Path) -> str:
    """A hash of a saved model's weights."""
    hashes = []
    for path in sorted(folder.rglob("*.safetensors")):
        with path.open("rb") as file:
            hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest(hashes)


def saved_settings(path: Path) -> Settings:
    manifest = model_folder(path) / MANIFEST
    return from_saved(read_json(manifest, MODEL_FORMAT, ModelError).get("settings"), manifest)
