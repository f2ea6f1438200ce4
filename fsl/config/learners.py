"""The settings of each learner, and the table of learners' names."""

from typing import Self

from fsl.config.section import Section, Stage, setting


class LearnerSettings(Section):
    name: str = setting("maml_proto", "The method.")

    def with_outer_rate(self, lr: float) -> Self:
        """These settings, with every rate that follows `train.lr` filled in."""
        return self

    def for_warm_start(self) -> Self:
        """The settings under which `train.warm_start_steps` are taken."""
        return self


class MamlProtoSettings(LearnerSettings):
    """Defaults follow Ma et al. 2022, §4.1.3 and appendix A.3."""

    inner_steps: int = setting(2, "Support updates per training episode; 0 is supervised.", ge=0)
    inner_lr: float | None = setting(None, "Rate of support updates; null follows train.lr.", gt=0)
    typer_lr: float | None = setting(None, "The typer's own inner and outer rate.", gt=0)
    tagger_lr: float | None = setting(None, "Outer rate of the detector's linear layer.", gt=0)
    support_lambda: float = setting(5.0, "Weight of the largest word loss on the support.", ge=0)
    query_lambda: float = setting(2.0, "Weight of the largest word loss on the query.", ge=0)
    average_every: int | None = setting(
        None, "Average the shards' weights every so many steps, and not only at the end.", ge=1
    )
    detector_steps: int = setting(30, "Detector updates at test time.", Stage.ADAPT, ge=0)
    typer_steps: int = setting(3, "Typer updates at test time.", Stage.ADAPT, ge=0)
    threshold: float = setting(2.5, "Similarity, up to 10, that a span must pass.", Stage.DECODE)

    def with_outer_rate(self, lr: float) -> Self:
        return self.model_copy(update={"inner_lr": self.inner_lr or lr})

    def for_warm_start(self) -> Self:
        # A new tagger learns slowly at the encoder's rate, and slower still under the max loss.
        return type(self)(name=self.name, inner_steps=0, query_lambda=0, tagger_lr=3e-3)


# The learner called `name` is the class that `fsl/learners/name.py` exports as `LEARNER`.
LEARNERS: dict[str, type[LearnerSettings]] = {
    "maml_proto": MamlProtoSettings,
}
