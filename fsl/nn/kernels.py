"""Cheaper parts for Hugging Face encoders: attention without padding, and dropout for CPUs."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AttentionInterface

PACKED_ATTENTION = "fsl_packed"


def dropout(values: Tensor, p: float) -> Tensor:
    """Dropout that cuts four masks from each 64-bit random number: on a CPU, drawing is slow."""
    if not p or values.device.type != "cpu":
        return F.dropout(values, p)
    count = values.numel()
    bits = torch.empty((count + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    kept = bits.view(torch.int16)[:count].view(values.shape) >= round(p * 2**16) - 2**15
    return values * kept.to(values.dtype).div_(1 - p)


class Dropout(nn.Dropout):
    def forward(self, values: Tensor) -> Tensor:
        return dropout(values, self.p) if self.training else values


def set_dropout(model: nn.Module, p: float) -> None:
    for name, module in list(model.named_modules()):
        if isinstance(module, nn.Dropout):
            model.set_submodule(name, Dropout(p).train(module.training))
        # T5, ModernBERT and others keep some rates as plain numbers.
        for key, value in list(vars(module).items()):
            if key.endswith("dropout") and isinstance(value, float):
                setattr(module, key, p)


def _packed_attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: None, **options: Any
) -> tuple[Tensor, None]:
    """Attention within each of the windows that lie end to end in [1, heads, tokens, width]."""
    lengths, p = options["packed_lengths"], options.get("dropout", 0.0)
    scale = options.get("scaling") or query.shape[-1] ** -0.5
    parts = (tensor.squeeze(0).split(lengths, 1) for tensor in (query * scale, key, value))
    mixed = [
        torch.bmm(dropout(torch.bmm(q, k.mT).softmax(-1), p), v).transpose(0, 1)
        for q, k, v in zip(*parts, strict=True)
    ]
    return torch.cat(mixed)[None], None


AttentionInterface.register(PACKED_ATTENTION, _packed_attention)
