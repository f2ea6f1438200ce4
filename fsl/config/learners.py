"""The settings of each learner, and the table of learners' names."""

from typing import Self

from fsl.config.section import Section, Stage, setting


class LearnerSettings(Section, frozen=True):
    name: str = setting("maml_proto", "The method.")

    def with_outer_rate(self, lr: float) -> Self:
        """These settings, with every rate that follows `train.lr` filled in."""
        return self

    def for_warm_start(self) -> Self:
        """The settings under which `train.warm_start_steps` are taken."""
        return self


class SteppedSettings(LearnerSettings, frozen=True):
    average_every: int | None = setting(
        None, "Average the shards' weights every so many steps, and not only at the end.", ge=1
    )


class MamlProtoSettings(SteppedSettings, frozen=True):
    """Defaults follow Ma et al. 2022, §4.1.3 and appendix A.3."""

    inner_steps: int = setting(2, "Support updates per training episode; 0 is supervised.", ge=0)
    inner_lr: float | None = setting(None, "Rate of support updates; null follows train.lr.", gt=0)
    typer_lr: float | None = setting(None, "The typer's own inner and outer rate.", gt=0)
    tagger_lr: float | None = setting(None, "Outer rate of the detector's linear layer.", gt=0)
    support_lambda: float = setting(5.0, "Weight of the largest word loss on the support.", ge=0)
    query_lambda: float = setting(2.0, "Weight of the largest word loss on the query.", ge=0)
    typer_every: int = setting(1, "With inner_steps=0, the typer sees 1 episode in so many.", ge=1)
    detector_steps: int = setting(30, "Detector updates at test time.", Stage.ADAPT, ge=0)
    typer_steps: int = setting(3, "Typer updates at test time.", Stage.ADAPT, ge=0)
    threshold: float = setting(2.5, "Similarity, up to 10, that a span must pass.", Stage.DECODE)

    def with_outer_rate(self, lr: float) -> Self:
        return self.model_copy(update={"inner_lr": self.inner_lr or lr})

    def for_warm_start(self) -> Self:
        # A new tagger learns slowly at the encoder's rate. The typer is at its best after a few
        # hundred episodes, while the detector gains for thousands.
        return type(self)(
            name=self.name, inner_steps=0, tagger_lr=3e-3, typer_lr=5e-5, typer_every=8
        )


class GradientSettings(SteppedSettings, frozen=True):
    """ANIL and Reptile. Defaults follow the FewVEX paper, §5."""

    inner_steps: int = setting(15, "SGD updates on the support, in training and testing.", ge=1)
    inner_lr: float = setting(0.015, "Constant rate of those updates.", gt=0)
    background_threshold: float | None = setting(
        None,
        "P(background) that rejects a word; null takes the likeliest class.",
        Stage.DECODE,
        gt=0,
        le=1,
    )


class ContrastProtoSettings(LearnerSettings, frozen=True):
    """The paper gives none of these."""

    temperature: float | None = setting(
        0.1, "Dot products are cosines divided by this; null leaves them raw.", gt=0
    )
    shrinkage: float = setting(
        0.5, "Share of a type's covariance that is spherical.", Stage.ADAPT, gt=0, le=1
    )
    divide_covariance: bool = setting(
        True, "Divide a type's scatter by its words; the paper does not.", Stage.ADAPT
    )
    quantile: float = setting(
        0.9, "The radius is this quantile of leave-one-out distances.", Stage.ADAPT, ge=0, le=1
    )
    threshold_factor: float = setting(
        1.5, "A word this many radii from every type is background.", Stage.DECODE, gt=0
    )


# The learner called `name` is the class that `fsl/learners/name.py` exports as `LEARNER`.
LEARNERS: dict[str, type[LearnerSettings]] = {
    "maml_proto": MamlProtoSettings,
    "protonet": LearnerSettings,
    "protonet_eod": LearnerSettings,
    "contrast_proto": ContrastProtoSettings,
    "reptile": GradientSettings,
    "anil": GradientSettings,
    "reptile_hc": GradientSettings,
    "anil_hc": GradientSettings,
}
