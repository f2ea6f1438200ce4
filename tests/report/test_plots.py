import matplotlib
import numpy as np
import pytest

from fsl.data.document import Entity
from fsl.metrics.embedding import TaskEmbedding
from fsl.metrics.prediction import Prediction
from fsl.report import plots, projection
from fsl.report.projection import project
from fsl.report.roc import TASK_POINTS, roc_of
from tests.report.helpers import clustered, episode_of, sentence


def words(count, *entities):
    return sentence(" ".join(["w"] * count), *entities)


def test_a_curve_ranks_low_background_scores_first_and_skips_masked_words():
    episode = episode_of(words(5, Entity(0, 2, "a")), masked=[Entity(4, 5, "a")])
    all_background = episode_of(words(1), index=1)

    roc = roc_of(
        [(episode, [Prediction((), (1, 3, 2, 4, -9))]), (all_background, [Prediction((), (0,))])]
    )

    assert roc.available == 1
    assert roc.tasks[0].points.tolist() == [[0, 0], [0, 0.5], [0.5, 0.5], [0.5, 1], [1, 1]]
    assert roc.pooled.area == pytest.approx(3 / 6)


def test_a_thinned_curve_keeps_its_ends_and_its_area():
    scores = np.random.default_rng(0).normal(size=2000) + (np.arange(2000) >= 500)
    outcome = episode_of(words(2000, Entity(0, 500, "a"))), [Prediction((), scores)]

    (curve,) = roc_of([outcome]).tasks

    false, true = curve.points.T
    pairs_in_order = (scores[:500, None] < scores[500:]).mean()
    assert len(false) <= TASK_POINTS
    assert curve.points[[0, -1]].tolist() == [[0, 0], [1, 1]]
    assert curve.area == pytest.approx(pairs_in_order)
    assert np.diff(false) @ (true[1:] + true[:-1]) / 2 == pytest.approx(pairs_in_order, abs=0.005)


def test_each_prototype_lands_among_its_own_words():
    classes = [-1] * 40 + [0] * 10 + [-1] * 40 + [2] * 10 + [1] * 10
    documents = words(50, Entity(40, 50, "c")), words(60, Entity(40, 50, "a"), Entity(50, 60, "b"))
    episode = episode_of(*documents, labels="cba")

    found = project(episode, TaskEmbedding(0, *clustered(classes)))

    assert found.classes.tolist() == classes
    assert list(found.prototypes) == [0, 1, 2]
    for index, point in found.prototypes.items():
        nearest = np.linalg.norm(found.words - point, axis=1).argsort()[:5]
        assert found.classes[nearest].tolist() == [index] * 5


def test_masked_words_and_broken_vectors_are_left_out():
    episode = episode_of(words(8, Entity(0, 1, "a")), masked=[Entity(1, 3, "a")])
    vectors, prototypes = clustered([0, 0, 0, -1, -1, -1, -1, 1])
    vectors[7, 0], prototypes[0, 0] = np.nan, np.inf

    found = project(episode, TaskEmbedding(0, vectors, prototypes))

    assert found.classes.tolist() == [0, -1, -1, -1, -1]
    assert list(found.prototypes) == [1]


def test_a_large_task_is_sampled_and_keeps_its_rare_type(monkeypatch):
    monkeypatch.setattr(projection, "MAX_WORDS", 30)
    episode = episode_of(words(1000, Entity(0, 300, "a"), Entity(998, 1000, "b")))

    found = project(episode, TaskEmbedding(0, clustered([0] * 1000)[0], None))

    assert (len(found.words), found.available) == (30, 1000)
    assert (found.classes == 1).sum() == 2
    assert (found.classes == -1).sum() >= 15


def test_vectors_of_another_episode_are_refused():
    with pytest.raises(ValueError, match="5 query words, but its embedding has 6"):
        project(episode_of(words(5)), TaskEmbedding(0, np.zeros((6, 2)), None))


def test_many_types_look_different_whatever_the_users_matplotlib_settings():
    episode = episode_of(words(5), labels=[f"type {n}" for n in range(20)])
    found = project(episode, TaskEmbedding(0, *clustered([0, 1, 2, 3, 19])))

    plot = plots.type_plot(found)

    assert len({symbol for symbol, _ in plot.legend}) == 20
    with matplotlib.rc_context({"axes.facecolor": "black"}):
        assert plots.type_plot(found) == plot
