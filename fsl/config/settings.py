"""The settings of a run. `defaults.yaml` adjusts these defaults by data, learner and preset."""

from typing import Any, Literal, Self

from pydantic import SerializeAsAny, field_validator, model_validator

from fsl.config.learners import LEARNERS, LearnerSettings, MamlProtoSettings
from fsl.config.section import AbsolutePath, Section, Stage, setting

SplitName = Literal["train", "validation", "test"]
SamplerName = Literal["greedy", "soft"]
DataName = Literal[
    "sample",
    "sample_pages",
    "few_nerd_inter",
    "few_nerd_intra",
    "fewvex_s",
    "fewvex_m",
    "fewvex_ocr",
    "cord",
    "cord_r",
    "funsd",
    "files",
]

ENCODERS = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "bert": "google-bert/bert-base-uncased",
}


class DataSettings(Section, frozen=True):
    name: DataName = setting("sample", "The corpus and its split of types.")
    root: AbsolutePath | None = setting(
        None, "A folder of corpora as their publishers ship them; also FSL_DATA.", Stage.RUN
    )
    path: AbsolutePath | None = setting(
        None, "For data=files: one file, or a folder with train, dev and test files."
    )
    novel_share: float = setting(0.25, "γ: the share of types kept for testing.", gt=0, lt=1)
    min_documents: int = setting(20, "U: types in fewer documents are kept for testing.", ge=0)
    split_seed: int = setting(0, "Seed of the draw of test types.")
    test_types: tuple[str, ...] = setting((), "Test types by name, in place of the draw.")
    hold_out: bool = setting(
        True, "Where a corpus has no validation types, hold the rarest training types out."
    )


class EncoderSettings(Section, frozen=True):
    name: str = setting("minilm", "minilm, bert, a Hugging Face name, or a folder.", min_length=1)
    window: int = setting(128, "Tokens read at once; longer input takes several windows.", ge=8)
    dropout: float = setting(0.1, "Dropout while training and fine-tuning.", ge=0, lt=1)
    freeze_embeddings: bool = setting(True, "Leave the encoder's embedding layer as it is.")
    layout: bool = setting(True, "Give the encoder each word's box, where there are boxes.")

    @property
    def source(self) -> str:
        return ENCODERS.get(self.name, self.name)


class EpisodeSettings(Section, frozen=True):
    ways: int | None = setting(5, "N: types per episode; null takes up to 5.", ge=1)
    shots: int = setting(1, "K: least occurrences of each type in the support.", ge=1)
    query_shots: int | None = setting(
        None, "The same for the query; null is K if greedy, 4 if soft.", ge=1
    )
    sampler: SamplerName = setting("greedy", "greedy (K~2K) or soft (K~ρK).")
    rho: float = setting(3.0, "ρ: soft episodes mask occurrences past ρK.", ge=1)
    train_sampler: SamplerName | None = setting(None, "Another sampler for training episodes.")
    train_rho: float | None = setting(None, "Another ρ for training episodes.", ge=1)
    train_mask_others: bool = setting(
        False, "In training episodes, mask other training types and do not call them background."
    )
    train_tasks: int | None = setting(None, "Cycle through this many training episodes.", ge=1)
    train_file: AbsolutePath | None = setting(None, "Read training episodes from this file.")
    validation_file: AbsolutePath | None = setting(
        None, "Read validation episodes from this file.", Stage.TEST
    )
    test_file: AbsolutePath | None = setting(None, "Read test episodes from this file.", Stage.TEST)


class TrainSettings(Section, frozen=True):
    steps: int = setting(1000, "Outer updates.", ge=0)
    batch: int = setting(32, "Episodes per outer update, over all workers.", ge=1)
    lr: float = setting(3e-5, "Peak rate of AdamW; it then falls linearly to 0.", gt=0)
    warmup: float = setting(0.01, "Share of the steps over which the rate rises.", ge=0, le=1)
    weight_decay: float = setting(0.01, "AdamW's weight decay; 0 is Adam.", ge=0)
    max_gradient_norm: float | None = setting(None, "Clip the meta-gradient to this norm.", gt=0)
    validate_every: int = setting(
        100, "Steps between validations and checkpoints.", Stage.TEST, ge=1
    )
    start_from: AbsolutePath | None = setting(None, "Start from this saved model's weights.")
    warm_start_steps: int = setting(0, "Supervised updates before meta-training.", ge=0)
    warm_start_batch: int = setting(2, "Episodes per warm-start update.", ge=1)
    warm_start_lr: float = setting(2e-4, "Peak rate of the warm start.", gt=0)


class EvalSettings(Section, frozen=True):
    episodes: int = setting(5000, "Test episodes.", Stage.TEST, ge=1)
    validation_episodes: int = setting(
        1000, "Validation episodes; 0 keeps the last step.", Stage.TEST, ge=0
    )
    seed: int = setting(0, "Seed of validation and test episodes.", Stage.TEST)
    scorer: Literal["fast", "seqeval"] = setting("fast", "fast or seqeval; they agree.", Stage.TEST)
    merge_adjacent: bool = setting(
        False, "Score as I/O tags do: adjacent entities of one type are one.", Stage.TEST
    )


class TuneSettings(Section, frozen=True):
    trials: int | None = setting(
        None, "Trials; null is 8 for TPE, or the whole grid.", Stage.SEARCH, ge=1
    )
    sampler: Literal["tpe", "grid"] = setting("tpe", "tpe or grid.", Stage.SEARCH)
    early_stopping: bool = setting(
        True, "Stop a trial that validates below the median.", Stage.SEARCH
    )
    concurrency: int | None = setting(
        None, "Trials at once; null is all that fit, and for TPE at most half.", Stage.RUN, ge=1
    )


class Settings(Section, frozen=True):
    learner: SerializeAsAny[LearnerSettings] = MamlProtoSettings()
    data: DataSettings = DataSettings()
    encoder: EncoderSettings = EncoderSettings()
    episode: EpisodeSettings = EpisodeSettings()
    train: TrainSettings = TrainSettings()
    eval: EvalSettings = EvalSettings()
    tune: TuneSettings = TuneSettings()
    search: str = setting("maml_proto", "A search space by name, or a YAML file.", Stage.SEARCH)
    preset: Literal["quick", "small", "paper", "release"] = setting(
        "small", "A set of defaults: quick, small, paper or release.", Stage.RUN
    )
    seed: int = setting(0, "Seed of new weights, training episodes, dropout and the search.")
    shards: int = setting(1, "Workers that share each episode.", ge=1)
    workers: int = setting(1, "Ray workers per run or trial; 0 runs without Ray.", Stage.RUN, ge=0)
    cpus: float | None = setting(
        None, "CPUs per worker; null is an even share of the free ones.", Stage.RUN, gt=0
    )
    samplers: int = setting(1, "Ray actors that prefetch episodes.", Stage.RUN, ge=0)
    device: Literal["cpu", "cuda"] = setting("cpu", "cpu or cuda.", Stage.RUN)
    precision: Literal["auto", "fp32", "bf16"] = setting(
        "auto", "auto is bf16 where the hardware has it, else fp32.", Stage.RUN
    )
    out: AbsolutePath | None = setting(None, "The run folder; null is a new one.", Stage.RUN)

    @field_validator("learner", mode="before")
    @classmethod
    def _typed_by_name(cls, value: Any) -> Any:
        return LEARNERS[value["name"]](**value) if isinstance(value, dict) else value

    @model_validator(mode="after")
    def _shards_divide_workers(self) -> Self:
        if max(self.workers, 1) % self.shards:
            raise ValueError(
                f"shards={self.shards} does not divide workers={self.workers}. "
                f"Set workers to a multiple of {self.shards}"
            )
        return self
