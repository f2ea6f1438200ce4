"""Words to sub-tokens, with any Hugging Face tokenizer."""

import logging
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import tokenizers

from fsl.errors import ModelError
from fsl.seeds import digest

log = logging.getLogger(__name__)

Pieces = tuple[tuple[int, ...], ...]
"""The sub-token ids of each word of a document. Every word has at least one."""


def from_pretrained(load: Callable[..., Any], source: str, **options: Any) -> Any:
    """Call a Hugging Face loader. The network is used only for what is not in the cache."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        try:
            return load(source, local_files_only=True, trust_remote_code=False, **options)
        except (OSError, ValueError):
            log.info(f"Looking for {source} on the Hugging Face hub.")
            return load(source, trust_remote_code=False, **options)
    except Exception as error:  # The hub, its HTTP client and each file format raise their own.
        raise ModelError(
            f"Cannot load the encoder {source!r}: {str(error).strip().splitlines()[0]} "
            "Give encoder=minilm, encoder=bert, a Hugging Face name (its first use needs the "
            "network), or a folder."
        ) from error


class Tokenizer:
    def __init__(self, source: str) -> None:
        from transformers import AutoTokenizer

        self.pretrained = from_pretrained(AutoTokenizer.from_pretrained, source)
        if not hasattr(self.pretrained, "backend_tokenizer"):
            raise ModelError(f"The encoder {source!r} has no fast tokenizer, which fsl needs.")
        if len(self.pretrained) <= len(self.pretrained.all_special_ids):
            raise ModelError(f"The encoder {source!r} has no vocabulary. Save its tokenizer there.")
        self._backend = tokenizers.Tokenizer.from_str(self.pretrained.backend_tokenizer.to_str())
        self._backend.no_padding()
        self._backend.no_truncation()
        self._backend.encode_special_tokens = True  # "[SEP]" in a document is only text
        framed = self._backend.encode("a")
        inside = [i for i, special in enumerate(framed.special_tokens_mask) if not special]
        self.opening: list[int] = framed.ids[: inside[0]]
        self.closing: list[int] = framed.ids[inside[-1] + 1 :]
        self.padding: int = self.pretrained.pad_token_id or 0
        self.unknown: int = self.pretrained.unk_token_id or 0

    @cached_property
    def fingerprint(self) -> str:
        return digest(self._backend.to_str(), self.unknown)

    def vocabulary(self, words: Iterable[str]) -> dict[str, tuple[int, ...]]:
        """The sub-tokens of each distinct word. One with none, such as U+200B, is `unknown`."""
        distinct = list(set(words))
        # The space marks the start of a word for byte-level tokenizers; the others ignore it.
        spaced = [f" {word}" for word in distinct]
        encodings = self._backend.encode_batch_fast(spaced, add_special_tokens=False)
        return {
            word: tuple(encoding.ids) or (self.unknown,)
            for word, encoding in zip(distinct, encodings, strict=True)
        }

    def split(self, words: list[str]) -> Pieces:
        vocabulary = self.vocabulary(words)
        return tuple(vocabulary[word] for word in words)

    def save(self, folder: Path) -> None:
        self.pretrained.save_pretrained(folder)
