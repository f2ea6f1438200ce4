"""From examples to tensors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from fsl.data.document import Document
from fsl.data.tokenizer import Tokenizer
from fsl.episodes.episode import Episode, Example
from fsl.nn.batch import BACKGROUND, IGNORE, Batch, Labels, Task, TrainingTask
from fsl.nn.bioes import OUTSIDE, span_tags
from fsl.nn.windows import windows

NO_BOX = (0.0, 0.0, 0.0, 0.0)


def exact(size: int) -> int:
    return max(size, 1)


def power_of_two(size: int) -> int:
    """Few distinct shapes, for devices that compile each one."""
    return 1 << (exact(size) - 1).bit_length()


@dataclass(frozen=True)
class Collator:
    tokenizer: Tokenizer
    window: int
    packed: bool
    round_up: Callable[[int], int] = exact

    def task(self, episode: Episode, seed: int) -> Task:
        labels = self.labels(episode.support, episode.labels)
        return Task(self.batch(episode.support), labels, len(episode.types), seed)

    def training_task(self, episode: Episode, seed: int) -> TrainingTask:
        return TrainingTask(
            **vars(self.task(episode, seed)),
            query=self.batch(episode.query),
            query_labels=self.labels(episode.query, episode.labels),
        )

    def batch(self, examples: Sequence[Example]) -> Batch:
        opening, closing = self.tokenizer.opening, self.tokenizer.closing
        capacity = self.window - len(opening) - len(closing)
        rows: list[list[int]] = []
        row_boxes: list[list[Sequence[float]]] = []
        firsts: list[tuple[int, int]] = []  # each word's row and column
        for example in examples:
            pieces = [word[:capacity] for word in example.pieces]
            boxes = _page_shares(example.document)
            for window in windows(list(map(len, pieces)), example.document.word_pages, capacity):
                row, row_box = list(opening), [NO_BOX] * len(opening)
                for word in window.words:
                    if word in window.owned:
                        firsts.append((len(rows), len(row)))
                    row += pieces[word]
                    row_box += [boxes[word]] * len(pieces[word])
                rows.append(row + closing)
                row_boxes.append([*row_box, *[NO_BOX] * len(closing)])
        if not rows:
            rows, row_boxes = [[self.tokenizer.padding]], [[NO_BOX]]

        lengths = np.array(list(map(len, rows)))
        if self.packed:
            shape, starts = (1, int(lengths.sum())), lengths.cumsum() - lengths
        else:
            shape = (self.round_up(len(rows)), min(self.round_up(int(lengths.max())), self.window))
            starts = np.arange(len(rows)) * shape[1]
        positions = np.concatenate([np.arange(length) for length in lengths])
        slots = np.repeat(starts, lengths) + positions

        def laid_out(values: np.ndarray, fill: float) -> Tensor:
            grid = np.full((shape[0] * shape[1], *values.shape[1:]), fill, values.dtype)
            grid[slots] = values
            return torch.from_numpy(grid).unflatten(0, shape)

        token_mask = laid_out(np.ones(len(slots), bool), False)
        token_mask[:, 0] = True  # attention over a row with no token at all would be NaN
        has_boxes = any(example.document.boxes for example in examples)
        counts = tuple(len(example.pieces) for example in examples)
        return Batch(
            tokens=laid_out(np.concatenate(rows), self.tokenizer.padding),
            positions=laid_out(positions, 0),
            token_mask=token_mask,
            boxes=laid_out(np.concatenate(row_boxes), 0).float() if has_boxes else None,
            packed_lengths=tuple(lengths.tolist()) if self.packed else None,
            first_tokens=self._padded([int(starts[row]) + column for row, column in firsts], 0),
            document_words=self._by_document(counts).clamp(min=0),
            documents=tuple(Example(replace(e.document, entities=()), e.pieces) for e in examples),
        )

    def labels(self, examples: Sequence[Example], types: Sequence[str]) -> Labels:
        counts = [len(example.pieces) for example in examples]
        classes, tags = [BACKGROUND] * sum(counts), [OUTSIDE] * sum(counts)
        words: list[int] = []
        word_spans: list[int] = []
        span_types: list[int] = []
        offset = 0
        for example, count in zip(examples, counts, strict=True):
            for entity in example.masked:
                covered = slice(offset + entity.start, offset + entity.end)
                classes[covered] = tags[covered] = [IGNORE] * (entity.end - entity.start)
            for entity in example.document.entities:
                start, end, kind = (
                    offset + entity.start,
                    offset + entity.end,
                    types.index(entity.label),
                )
                classes[start:end] = [1 + kind] * (end - start)
                tags[start:end] = span_tags(end - start)
                words += range(start, end)
                word_spans += [len(span_types)] * (end - start)
                span_types.append(kind)
            offset += count
        padded_classes, grid = self._padded(classes, IGNORE), self._by_document(counts)
        return Labels(
            classes=padded_classes,
            tags=self._padded(tags, IGNORE),
            document_mask=(grid >= 0) & (padded_classes[grid] != IGNORE),
            entity_words=self._padded(words, 0),
            entity_word_types=self._padded([span_types[span] for span in word_spans], IGNORE),
            entity_word_spans=self._padded(word_spans, IGNORE),
            span_types=self._padded(span_types, IGNORE),
        )

    def _padded(self, values: list[int], fill: int) -> Tensor:
        return torch.tensor(values + [fill] * (self.round_up(len(values)) - len(values)))

    def _by_document(self, counts: Sequence[int]) -> Tensor:
        """Word indices, a row for each document, with -1 as padding."""
        grid = np.full((self.round_up(len(counts)), self.round_up(max(counts, default=0))), -1)
        offset = 0
        for row, count in enumerate(counts):
            grid[row, :count] = range(offset, offset + count)
            offset += count
        return torch.from_numpy(grid)


def _page_shares(document: Document) -> list[tuple[float, float, float, float]]:
    if not document.boxes:
        return [NO_BOX] * len(document.offsets)
    sizes = (document.pages[page] for page in document.word_pages)
    return [
        (x0 / width, y0 / height, x1 / width, y1 / height)
        for (x0, y0, x1, y1), (width, height) in zip(document.boxes, sizes, strict=True)
    ]
