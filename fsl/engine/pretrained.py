"""A pre-trained encoder: a Hugging Face model, and the layout embedding that fsl.pretrain adds."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from fsl import __version__
from fsl.config.settings import EncoderSettings
from fsl.data.tokenizer import Tokenizer
from fsl.engine.device import Device
from fsl.errors import ModelError
from fsl.files import atomic, read_json, write_json
from fsl.nn.encoder import Encoder, load_pretrained

ENCODER_FORMAT = 1
MANIFEST = "fsl_encoder.json"
LAYOUT = "layout.safetensors"


def load_encoder(source: str, settings: EncoderSettings, device: Device) -> Encoder:
    with torch.random.fork_rng([]):  # so that new heads do not depend on the loader
        encoder = Encoder(load_pretrained(source), settings, device.packs, device.dtype)
    manifest, layout = Path(source, MANIFEST), Path(source, LAYOUT)
    has_layout = manifest.is_file() and read_json(manifest, ENCODER_FORMAT, ModelError)["layout"]
    if has_layout and encoder.layout is not None:
        try:
            encoder.layout.load_state_dict(load_file(layout))
        except (OSError, SafetensorError) as error:
            raise ModelError(f"Cannot read {layout}: {error}.") from error
    return encoder


def save_encoder(encoder: Encoder, tokenizer: Tokenizer, folder: Path) -> None:
    with atomic(folder) as scratch:
        encoder.model.save_pretrained(scratch)
        tokenizer.save(scratch)
        if encoder.layout is not None:
            save_file(encoder.layout.state_dict(), scratch / LAYOUT)
        manifest = {"format": ENCODER_FORMAT, "fsl": __version__}
        write_json(scratch / MANIFEST, manifest | {"layout": encoder.layout is not None})
