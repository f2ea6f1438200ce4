from pathlib import Path

import pytest

from fsl.config.learners import LEARNERS
from fsl.config.overrides import override, parse, resolve
from fsl.config.search import Range, load_search
from fsl.errors import ConfigError

SHIPPED = Path(__file__).parents[2] / "search_spaces"


def search(*words):
    values = parse(words)
    return load_search(resolve(values), given=values)


@pytest.fixture
def own(tmp_path):
    def load(text, *words):
        (tmp_path / "space.yaml").write_text(text)
        return search(f"search={tmp_path}/space.yaml", *words)

    return load


@pytest.mark.parametrize("preset", ["quick", "small", "paper", "release"])
@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_has_a_space_that_loads(learner, preset):
    settings, space = search(f"learner={learner}", f"preset={preset}")

    assert override(settings, space.first()).flat().items() >= space.first().items()


def test_every_shipped_space_is_some_learners_default():
    used = {
        resolve({"learner.name": learner, "preset": preset}).search
        for learner in LEARNERS
        for preset in ("quick", "small", "paper")
    }

    assert used == {path.stem for path in SHIPPED.glob("*.yaml")}


def test_the_default_space_adds_inner_steps_and_rho_on_soft_episodes():
    settings, space = search("learner=maml_proto")

    assert {"learner.inner_steps", "episode.train_rho"} <= space.axes.keys()
    assert (settings.episode.train_sampler, settings.episode.sampler) == ("soft", "greedy")


def test_the_papers_grid_has_its_450_points_and_starts_at_its_winner():
    settings, space = search("preset=paper", "data=few_nerd_inter", "tune.sampler=grid")

    assert {key: sorted(axis) for key, axis in space.axes.items()} == {
        "train.lr": [1e-5, 3e-5, 1e-4],
        "learner.detector_steps": [3, 5, 10, 20, 30],
        "learner.support_lambda": [0, 1, 2, 5, 10],
        "learner.threshold": [1, 2.5, 5],
        "train.batch": [16, 32],
    }
    assert len({tuple(point.values()) for point in space.grid()}) == space.trials(settings) == 450
    assert override(settings, space.first()) == settings


def test_lists_ranges_and_fixed_values_may_be_nested_or_dotted(own):
    settings, space = own("train: {lr: {low: 1e-5, high: 1e-3, log: true}, steps: 7}\nseed: [1, 2]")

    assert space.axes == {"train.lr": Range(low=1e-5, high=1e-3, log=True), "seed": [1, 2]}
    assert settings.train.steps == 7


def test_a_key_on_the_command_line_is_not_searched(own):
    text = "train.lr: [0.1, 0.2]\nseed: [1, 2]\ntrain.steps: 7"

    settings, space = own(text, "train.lr=0.5", "train.steps=9")

    assert list(space.axes) == ["seed"]
    assert (settings.train.lr, settings.train.steps) == (0.5, 9)


@pytest.mark.parametrize(
    ("text", "words", "said"),
    [
        ("learner.inner_steps: [1, 2]", "learner=protonet", "does not use learner.inner_steps"),
        ("episode.train_rho: [2, 3]", "episode.sampler=greedy", "no effect.*greedy"),
        ("train.warm_start_lr: [0.1, 0.2]", "train.warm_start_steps=0", "no warm start"),
        ("learner.average_every: [1, 2]", "", "one shard"),
        ("episode.shots: [1, 2]", "", "episode.shots cannot be searched"),
        ("train.rate: [1, 2]", "", "no setting called train.rate"),
        ("train.batch: [2, 0]", "", "train.batch=0 is not valid"),
        ("train.batch: {low: 1.0, high: 4.0}", "", "train.batch=.* is not valid"),
        ("seed: [1, 1]", "", "distinct"),
        ("seed: []", "", "distinct"),
        ("train.lr: {low: 0.2, high: 0.1}", "", "low < high"),
        ("train.lr: {low: 0.1, high: 0.2}", "tune.sampler=grid", "needs a list"),
        ("seed: [1, 2]", "seed=3", "Nothing is left to search"),
    ],
)
def test_a_space_that_cannot_work_is_refused_with_its_file(own, text, words, said):
    with pytest.raises(ConfigError, match=f"space.yaml: .*{said}"):
        own(text, *words.split())


def test_an_unknown_space_is_answered_with_the_nearest():
    with pytest.raises(ConfigError, match="Did you mean paper"):
        search("search=papers")
