"""`maml_proto` as a textbook would write it, on stock Hugging Face models.

It runs in fp32, pads every sentence, and gives each episode a deep copy of each model and a fresh
unfused AdamW. Apart from that it does the same work as fsl: embeddings are frozen here too.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AutoModel

from fsl.config.learners import MamlProtoSettings
from fsl.config.settings import Settings
from fsl.data.tokenizer import Tokenizer
from fsl.episodes.episode import Episode, Example
from fsl.nn.bioes import OUTSIDE, TAGS, span_tags


@dataclass(frozen=True)
class Sentences:
    tokens: Tensor
    mask: Tensor
    first_tokens: list[list[int]]
    tags: list[Tensor]
    spans: list[tuple[int, int, int]]  # sentence, first word, end word
    types: Tensor


class Tagger(nn.Module):
    def __init__(self, source: str) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained(source, add_pooling_layer=False).train()
        self.encoder.embeddings.requires_grad_(False)
        self.linear = nn.Linear(self.encoder.config.hidden_size, TAGS)

    def words(self, batch: Sentences) -> list[Tensor]:
        hidden = self.encoder(batch.tokens, batch.mask).last_hidden_state
        return [row[firsts] for row, firsts in zip(hidden, batch.first_tokens, strict=True)]

    def detection_loss(self, batch: Sentences, weight: float) -> Tensor:
        losses = [
            F.cross_entropy(self.linear(words), tags, reduction="none")
            for words, tags in zip(self.words(batch), batch.tags, strict=True)
        ]
        return torch.stack([loss.mean() + weight * loss.max() for loss in losses]).mean()

    def spans(self, batch: Sentences) -> Tensor:
        words = self.words(batch)
        spans = torch.stack([words[row][start:end].mean(0) for row, start, end in batch.spans])
        return F.layer_norm(spans, spans.shape[1:])

    def typing_loss(self, support: Sentences, query: Sentences) -> Tensor:
        known = self.spans(support)
        spans = known if query is support else self.spans(query)
        means = torch.stack([known[support.types == t].mean(0) for t in support.types.unique()])
        return F.cross_entropy(10 * spans @ means.T / spans.shape[1], query.types)


class TextbookMamlProto:
    def __init__(self, settings: Settings, tokenizer: Tokenizer, pad_to: int | None) -> None:
        """`pad_to=None` pads only to the longest sentence."""
        assert isinstance(settings.learner, MamlProtoSettings)
        self.settings, self.lr = settings.learner, settings.train.lr
        self.tokenizer, self.pad_to = tokenizer, pad_to
        self.detector, self.typer = Tagger(settings.encoder.source), Tagger(settings.encoder.source)
        self.outer = torch.optim.AdamW(_weights(self.detector) + _weights(self.typer), self.lr)

    def step(self, episodes: Sequence[Episode]) -> None:
        self.outer.zero_grad()
        for episode in episodes:
            self._episode(episode, 1 / len(episodes))
        self.outer.step()

    def _episode(self, episode: Episode, share: float) -> None:
        support, query = (self._batch(s, episode.labels) for s in (episode.support, episode.query))
        self._first_order(
            self.detector,
            lambda model: model.detection_loss(support, self.settings.support_lambda),
            lambda model: share * model.detection_loss(query, self.settings.query_lambda),
        )
        self._first_order(
            self.typer,
            lambda model: model.typing_loss(support, support),
            lambda model: share * model.typing_loss(support, query),
        )

    def _first_order(
        self, model: Tagger, inner: Callable[[Tagger], Tensor], outer: Callable[[Tagger], Tensor]
    ) -> None:
        adapted = copy.deepcopy(model)
        adamw = torch.optim.AdamW(_weights(adapted), self.lr, weight_decay=0.01)
        for _ in range(self.settings.inner_steps):
            inner(adapted).backward()
            adamw.step()
            adamw.zero_grad()
        outer(adapted).backward()
        for weight, moved in zip(_weights(model), _weights(adapted), strict=True):
            if moved.grad is not None:
                weight.grad = moved.grad if weight.grad is None else weight.grad + moved.grad

    def _batch(self, examples: Sequence[Example], labels: Sequence[str]) -> Sentences:
        rows, first_tokens, tags, spans, types = [], [], [], [], []
        for number, example in enumerate(examples):
            row, firsts = list(self.tokenizer.opening), []
            for pieces in example.pieces:
                firsts.append(len(row))
                row += pieces
            rows.append(row + self.tokenizer.closing)
            first_tokens.append(firsts)
            tags.append(torch.full([len(firsts)], OUTSIDE))
            for entity in example.document.entities:
                length = entity.end - entity.start
                tags[-1][entity.start : entity.end] = torch.tensor(span_tags(length))
                spans.append((number, entity.start, entity.end))
                types.append(labels.index(entity.label))
        width = max(self.pad_to or 0, *map(len, rows))
        tokens = torch.tensor([row + [self.tokenizer.padding] * (width - len(row)) for row in rows])
        mask = (tokens != self.tokenizer.padding).long()
        return Sentences(tokens, mask, first_tokens, tags, spans, torch.tensor(types))


def _weights(model: nn.Module) -> list[nn.Parameter]:
    return [weight for weight in model.parameters() if weight.requires_grad]
