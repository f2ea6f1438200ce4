"""Masked-token pre-training (Devlin et al. 2019). A masked token keeps its box."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fsl.data.tokenizer import Tokenizer
from fsl.group import Group
from fsl.nn.batch import Batch
from fsl.nn.encoder import Encoder
from fsl.nn.inner_loop import trainable

CHOSEN_SHARE = 0.15
MASKED, REPLACED = 0.8, 0.1  # of the chosen tokens; the others stay as they are


@dataclass(frozen=True)
class Cloze:
    batch: Batch  # its `first_tokens` are the chosen tokens
    answers: Tensor
    seed: int


def cloze(batch: Batch, tokenizer: Tokenizer, seed: int, device: torch.device) -> Cloze:
    random = torch.Generator().manual_seed(seed)
    tokens = batch.tokens.flatten().clone()
    framing = torch.tensor([*tokenizer.opening, *tokenizer.closing, tokenizer.padding])
    candidates = torch.isin(tokens, framing, invert=True).nonzero()[:, 0]
    count = max(1, round(CHOSEN_SHARE * len(candidates)))
    chosen = candidates[torch.randperm(len(candidates), generator=random)[:count]]
    answers = tokens[chosen]

    draw = torch.rand(len(chosen), generator=random)
    others = torch.randint(len(tokenizer.pretrained), chosen.shape, generator=random)
    mask = tokenizer.pretrained.mask_token_id
    tokens[chosen] = torch.where(draw < MASKED + REPLACED, others, answers)
    tokens[chosen[draw < MASKED]] = tokenizer.unknown if mask is None else mask
    batch = replace(batch, tokens=tokens.view_as(batch.tokens), first_tokens=chosen)
    return Cloze(batch.to(device), answers.to(device), seed)


class MaskedTokens(nn.Module):
    """A new head tied to the token embeddings, since many encoders ship without theirs."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder
        vocabulary, width = encoder.model.get_input_embeddings().weight.shape
        self.head = nn.Sequential(nn.Linear(encoder.width, width), nn.GELU(), nn.LayerNorm(width))
        self.bias = nn.Parameter(torch.zeros(vocabulary))

    def forward(self, task: Cloze) -> Tensor:
        hidden = self.head(self.encoder(task.batch, task.seed))
        logits = F.linear(hidden, self.encoder.model.get_input_embeddings().weight, self.bias)
        return F.cross_entropy(logits, task.answers)

    def meta_gradient(self, tasks: Iterable[Cloze], group: Group) -> float:
        total = 0.0
        for task in tasks:
            (loss := self(task)).backward()
            total += loss.item()
        return total

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": list(trainable(self).values())}]
