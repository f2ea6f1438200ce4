"""The data of a run, and the streams of episodes that settings make of it."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from fsl.config.settings import Settings, SplitName
from fsl.data.catalog import load_splits, may_validate
from fsl.data.corpus import Corpus, to_table
from fsl.data.sources import Source
from fsl.data.splits import Splits
from fsl.data.tokenizer import Tokenizer
from fsl.episodes.episode import Episode, Episodes
from fsl.episodes.parquet import is_parquet, read_header, read_parquet
from fsl.episodes.published import read_published
from fsl.episodes.rules import Greedy, Soft
from fsl.episodes.sampler import Protocol, Sampler
from fsl.episodes.stored import FixedEpisodes
from fsl.errors import DataError
from fsl.seeds import digest

log = logging.getLogger(__name__)

SPLITS: tuple[SplitName, ...] = ("train", "validation", "test")
SOFT_QUERY_SHOTS = 4


@dataclass(frozen=True)
class Benchmark:
    """What is loaded once, and then shared by every worker, sampler and trial."""

    corpora: Splits
    fixed: dict[SplitName, FixedEpisodes]

    @classmethod
    def load(
        cls, settings: Settings, tokenizer: Tokenizer | None, splits: Sequence[SplitName] = SPLITS
    ) -> "Benchmark":
        """Read the data, and make sure that `splits` can give the episodes asked for."""
        files = {split: getattr(settings.episode, f"{split}_file") for split in splits}
        keep_leaked = files.get("train") is not None
        corpora = cache(lambda: load_splits(settings.data, tokenizer, keep_leaked))
        fixed = {
            split: read_episodes(file, tokenizer, partial(lambda name: corpora()[name], split))
            for split, file in files.items()
            if file is not None
        }
        sampled = set(splits) - set(fixed)
        if not (settings.eval.validation_episodes and may_validate(settings.data)):
            sampled.discard("validation")
        # Where files give every episode, the corpus need not be on this machine.
        benchmark = cls(_no_corpora() if fixed and not sampled else corpora(), fixed)
        for split in splits:
            if benchmark.count(settings, split):
                benchmark._describe(settings, split)
        return benchmark

    def count(self, settings: Settings, split: SplitName) -> int:
        """How many episodes of `split` a run takes."""
        if split == "train":
            train = settings.train
            return train.steps * train.batch + train.warm_start_steps * train.warm_start_batch
        wanted = settings.eval.episodes if split == "test" else settings.eval.validation_episodes
        if split in self.fixed:
            return min(wanted, self.fixed[split].size)
        return 0 if self.corpora[split] is None else wanted

    def episodes(self, settings: Settings, split: SplitName) -> Episodes:
        if split in self.fixed:
            return self.fixed[split]
        corpus = self.corpora[split]
        assert corpus is not None
        protocol = protocol_of(settings, split)
        if split == "train":
            return Sampler(corpus, protocol, split, settings.seed, settings.episode.train_tasks)
        return Sampler(corpus, protocol, split, settings.eval.seed)

    def stream(
        self, settings: Settings, split: SplitName, indices: Iterable[int]
    ) -> Iterator[Episode]:
        """The episodes at `indices`, sampled in this process."""
        return map(self.episodes(settings, split).__getitem__, indices)

    def fingerprint(self) -> str:
        """A hash of the data, so that a run does not resume on other data than it began with."""
        corpora = [self.corpora[split] for split in SPLITS]
        fixed = {split: episodes.fingerprint() for split, episodes in self.fixed.items()}
        return digest([corpus.fingerprint() for corpus in corpora if corpus is not None], fixed)

    def _describe(self, settings: Settings, split: SplitName) -> None:
        episodes = self.episodes(settings, split)
        seen = sorted(self._types(split) & self._types("train"))
        if seen and split != "train" and self.fixed.keys() & {"train", split}:
            log.warning(
                f"These {split} types are also trained on, so not novel: {', '.join(seen)}."
            )
        if isinstance(episodes, Sampler):
            corpus = episodes.corpus
            log.info(
                f"{split}: {len(corpus):,} documents, {len(corpus.types)} types, "
                f"{episodes.ways}-way {settings.episode.shots}-shot"
            )
            episodes.check()
            return
        file = self.fixed[split]
        taken = self.count(settings, split)
        log.info(f"{split}: a file of {file.size:,} episodes, of which a run takes {taken:,}")
        if split != "train" and file.merge_adjacent not in (None, settings.eval.merge_adjacent):
            log.warning(
                f"The {split} file is meant to be scored with eval.merge_adjacent="
                f"{str(file.merge_adjacent).lower()}. Set that, or the scores will not compare."
            )

    def _types(self, split: SplitName) -> set[str]:
        holder = self.fixed[split] if split in self.fixed else self.corpora[split]
        return set() if holder is None else set(holder.types)


def protocol_of(settings: Settings, split: SplitName) -> Protocol:
    episode = settings.episode
    soft = episode.sampler == "soft"
    query_shots = episode.query_shots or (SOFT_QUERY_SHOTS if soft else episode.shots)
    protocol = Protocol(
        Soft(episode.rho) if soft else Greedy(), episode.ways, episode.shots, query_shots
    )
    if split != "train":
        return protocol
    soft = (episode.train_sampler or episode.sampler) == "soft"
    rule = Soft(episode.train_rho or episode.rho) if soft else Greedy()
    return replace(protocol, rule=rule, mask_others=episode.train_mask_others)


def read_episodes(
    path: Path, tokenizer: Tokenizer | None, corpus: Callable[[], Corpus | None] = lambda: None
) -> FixedEpisodes:
    """The episodes of an exported Parquet file, or of one that Few-NERD's publishers wrote."""
    source = Source.open(path)
    if is_parquet(source):
        merge_adjacent = read_header(source).get("settings", {}).get("eval.merge_adjacent")
        episodes = FixedEpisodes(read_parquet(source), tokenizer, merge_adjacent)
    else:
        episodes = FixedEpisodes(read_published(source, corpus), tokenizer)
    if not episodes.size:
        raise DataError(f"{path} holds no episodes.")
    return episodes


def _no_corpora() -> Splits:
    empty = Corpus.of(to_table([], None))
    return Splits(empty, None, empty)
