"""The data of a run, and the streams of episodes that settings make of it."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fsl.config.settings import Settings, SplitName
from fsl.data.catalog import load_splits
from fsl.data.sources import Source
from fsl.data.splits import Splits
from fsl.data.tokenizer import Tokenizer
from fsl.episodes.episode import Episode, Episodes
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
        corpora = load_splits(settings.data, tokenizer, keep_leaked=files.get("train") is not None)
        fixed = {
            split: _read_episodes(file, corpora, split, tokenizer)
            for split, file in files.items()
            if file is not None
        }
        benchmark = cls(corpora, fixed)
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
        if isinstance(episodes, Sampler):
            corpus = episodes.corpus
            log.info(
                f"{split}: {len(corpus):,} documents, {len(corpus.types)} types, "
                f"{episodes.ways}-way {settings.episode.shots}-shot"
            )
            episodes.check()
        else:
            log.info(f"{split}: {episodes.size:,} episodes from a file")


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


def _read_episodes(
    path: Path, corpora: Splits, split: SplitName, tokenizer: Tokenizer | None
) -> FixedEpisodes:
    episodes = FixedEpisodes(read_published(Source.open(path), corpora[split]), tokenizer)
    if not episodes.size:
        raise DataError(f"{path} holds no episodes.")
    return episodes
