"""Any Hugging Face encoder, as a function from a batch to one vector a word."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from fsl.config.settings import EncoderSettings
from fsl.data.tokenizer import from_pretrained
from fsl.nn.batch import Batch
from fsl.nn.kernels import PACKED_ATTENTION, set_dropout
from fsl.nn.layout import LayoutEmbedding

BOX_SCALE = 1000  # LayoutLM and LiLT take whole thousandths of the page

# Their positions are absolute and their attention has no local or relative part, so windows
# can lie end to end in one row. Other architectures are padded.
PACKABLE = {"bert", "camembert", "distilbert", "electra", "roberta", "xlm-roberta"}


class Encoder(nn.Module):
    """A word's vector is that of its first sub-token."""

    def __init__(
        self,
        model: transformers.PreTrainedModel,
        settings: EncoderSettings,
        pack: bool = True,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        super().__init__()
        self.model: Any = model.eval()
        self.dtype = dtype
        self.width: int = model.config.hidden_size
        self.uses_layout = settings.layout
        self.reads_boxes = "bbox" in inspect.signature(model.forward).parameters
        self.packed = pack and model.config.model_type in PACKABLE
        if self.packed:
            model.set_attn_implementation(PACKED_ATTENTION)
        set_dropout(model, settings.dropout)

        embeddings = getattr(model, "embeddings", model.get_input_embeddings())
        embeddings.requires_grad_(not settings.freeze_embeddings)
        if isinstance(pooler := getattr(model, "pooler", None), nn.Module):
            pooler.requires_grad_(False)
        # RoBERTa and its kin count positions from just after the padding token's id.
        reserved = getattr(getattr(embeddings, "position_embeddings", None), "padding_idx", None)
        self.first_position: int = 0 if reserved is None else reserved + 1
        positions = getattr(model.config, "max_position_embeddings", None) or 0
        longest = positions - self.first_position if positions > 0 else settings.window
        self.window: int = min(settings.window, longest)

        adds_layout = settings.layout and not self.reads_boxes
        token_width = self.model.get_input_embeddings().embedding_dim
        self.layout = LayoutEmbedding(token_width) if adds_layout else None
        self.stand_in: Callable[[Batch], Tensor] | None = None  # a cache, while testing

    def forward(self, batch: Batch, dropout_seed: int | None = None) -> Tensor:
        """[words, width] in fp32. Dropout is on only if it is given a seed."""
        if self.stand_in is not None and dropout_seed is None:
            return self.stand_in(batch)
        return self.encode(batch, dropout_seed)

    def encode(self, batch: Batch, dropout_seed: int | None = None) -> Tensor:
        device = batch.tokens.device
        with (
            self._dropout(dropout_seed, device),
            torch.autocast(device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16),
        ):
            hidden = self.model(**self.inputs(batch)).last_hidden_state
        return hidden.flatten(0, 1).index_select(0, batch.first_tokens).float()

    def inputs(self, batch: Batch) -> dict[str, Any]:
        inputs: dict[str, Any] = {"input_ids": batch.tokens}
        if batch.boxes is not None and self.layout is not None:
            embedded = self.model.get_input_embeddings()(batch.tokens)
            inputs = {"inputs_embeds": embedded + self.layout(batch.boxes)}
        elif batch.boxes is not None and self.reads_boxes and self.uses_layout:
            inputs["bbox"] = (batch.boxes * BOX_SCALE).round().long()
        if not self.packed:
            return inputs | {"attention_mask": batch.token_mask.long()}
        positions = batch.positions + self.first_position
        return inputs | {"position_ids": positions, "packed_lengths": batch.packed_lengths}

    @contextmanager
    def _dropout(self, seed: int | None, device: torch.device) -> Iterator[None]:
        if seed is None:
            yield
            return
        gpus = [device.index] if device.type == "cuda" else []
        with torch.random.fork_rng(gpus):
            generator = torch.cuda.default_generators[gpus[0]] if gpus else torch.default_generator
            generator.manual_seed(seed)
            self.model.train()
            try:
                yield
            finally:
                self.model.eval()


def load_pretrained(source: str) -> transformers.PreTrainedModel:
    config = from_pretrained(transformers.AutoConfig.from_pretrained, source)
    has_decoder = config.is_encoder_decoder or config.model_type in ("t5", "mt5", "umt5")
    kind = transformers.AutoModelForTextEncoding if has_decoder else transformers.AutoModel
    return from_pretrained(kind.from_pretrained, source, dtype=torch.float32)
